"""A run's records as a dataset, like the one that `read_logs` makes of its file."""

from collections import defaultdict

import numpy as np
import xarray as xr

from plateaux.io.folding import folded
from plateaux.io.readers.dataset.divergence import settle_divergence
from plateaux.io.readers.runs import Curve
from plateaux.models.parameters import parameter_labels
from plateaux.models.recorder.history import History
from plateaux.models.recorder.log_file import Row
from plateaux.variables import labelled, provenance, with_travelling_settings


def as_dataset(run: History) -> xr.Dataset:
    """Return `run` as it is if it stops now, on (conditions, ``seed``, ``time``)."""
    options, rows = run.options, run.close()
    seeds = np.atleast_1d(0 if options.seed is None else options.seed)
    curves, diverged_at = _curves(rows, len(seeds))
    data = xr.Dataset(
        {name: (("seed", "time"), values) for name, values in curves.items()},
        {"seed": seeds, "time": list(rows)},
    )
    if options.keeps_weights and run.trajectory.has_begun:
        data = data.merge(_weights(run, list(rows)))
    facts = {"last_time": np.full(len(seeds), float(run.time)), "diverged_at": diverged_at}
    data = data.assign({name: ("seed", values) for name, values in facts.items()})
    data = data.expand_dims({name: np.array([one]) for name, one in options.conditions.items()})
    data = labelled(data.set_coords(list(facts)))
    # A user's `loss` or `r` is not what a simulation means by that name.
    for name in {*run.metrics.columns, *options.conditions, "seed"} & set(data.variables):
        data.variables[name].attrs = {"long_name": name}
    if options.seed is None:
        data["seed"].attrs["numbered"] = "by position"
    # The diagonal of a logged Hessian is on `parameter` too, and may lack the frozen ones.
    weights = data[[name for name in ("final_weights", "weights") if name in data]]
    curves_alone = folded(data.drop_dims("parameter", errors="ignore"))
    data = curves_alone.merge(weights, join="outer", compat="override")
    return with_travelling_settings(data.copy(deep=True).assign_attrs(provenance("Recorder", {})))


def _curves(rows: dict[int, Row], seeds: int) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Return each column as (seed, time), and the step at which each seed diverged."""
    by_column: dict[str, dict[int, list[float | None]]] = defaultdict(dict)
    for time, row in rows.items():
        for name, values in row.items():
            by_column[name][time] = values
    times, diverged_at = np.array(list(rows)), np.full(seeds, np.nan)
    arrays = {name: np.full((seeds, len(rows)), np.nan) for name in by_column}
    for seed in range(seeds):
        curves = {}
        for name, column in by_column.items():
            own = {time: one[seed] for time, one in column.items() if one[seed] is not None}
            curves[name] = Curve(np.array(list(own), float), np.array(list(own.values()), float))
        diverged_at[seed], curves = settle_divergence(curves)
        for name, curve in curves.items():
            arrays[name][seed, np.searchsorted(times, curve.steps)] = curve.values
    return arrays, diverged_at


def _weights(run: History, times: list[int]) -> xr.Dataset:
    final = run.trajectory.vector()
    weights = xr.Dataset(
        {"final_weights": (("seed", "parameter"), final)},
        {"parameter": parameter_labels(run.trajectory.shapes)},
    )
    if "weights" in run.options.record:
        by_step, absent = run.recorded_weights | {run.time: final}, np.full_like(final, np.nan)
        stacked = np.stack([by_step.get(time, absent) for time in times], axis=1)
        weights["weights"] = ("seed", "time", "parameter"), stacked
    return weights.sortby("parameter")
