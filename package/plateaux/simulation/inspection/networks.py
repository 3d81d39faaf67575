"""Walk through the trained networks of a result, grouped by their settings."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from plateaux.kernels import derivatives
from plateaux.kernels.architecture import Architecture
from plateaux.kernels.compiler import register_width
from plateaux.pieces import by_pieces
from plateaux.resources import available_cores, require_memory
from plateaux.simulation.catalogue import problem_of, require_settings, shaping_settings
from plateaux.simulation.conditions import Condition
from plateaux.simulation.engine.execution import threads
from plateaux.simulation.problems import Problem
from plateaux.simulation.settings.network import parameter_labels
from plateaux.validate import require_dims
from plateaux.variables import fixed_settings, labelled, on_time

_JOB_NETWORKS, _JOB_ENTRIES = 256, 2**20  # at most in a job; of their Hessians or examples
_TIMES = ("weights_time", "time")


class Networks(NamedTuple):
    """Networks that share their settings and examples. Those with NaN weights are left out."""

    condition: Condition
    architecture: Architecture
    sample: np.ndarray  # rows of inputs and targets
    weights: np.ndarray  # (network, parameter)
    columns: np.ndarray  # where those parameters lie along the result's `parameter`
    seeds: np.ndarray

    @property
    def kernel(self) -> derivatives.Evaluation:
        packing = self.architecture.packing(register_width())
        return derivatives.Evaluation(self.architecture, packing, self.condition.loss.loss_function)

    def in_lanes(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield the networks that share a vector, and their weights as (slot, lane)."""
        packing = self.kernel.packing
        for first in range(0, len(self.weights), packing.lanes):
            chosen = slice(first, min(first + packing.lanes, len(self.weights)))
            yield chosen, self.architecture.packed(self.weights[chosen], packing)

    def outputs(self) -> np.ndarray:
        """Return the outputs for the sample, as (network, row, output)."""
        kernel, shape = self.kernel, (len(self.sample), self.architecture.sizes[-1])
        outputs = np.empty((len(self.weights), *shape))
        lanes = np.empty((*shape, kernel.packing.lanes))
        for chosen, weights in self.in_lanes():
            derivatives.respond(kernel, weights, self.sample, len(self.sample), lanes)
            outputs[chosen] = np.moveaxis(lanes, -1, 0)[: chosen.stop - chosen.start]
        return outputs

    def loss(self) -> np.ndarray:
        kernel, rows, first = self.kernel, len(self.sample), np.zeros(1, np.int64)
        losses, sums = np.empty(len(self.weights)), np.empty(kernel.packing.lanes)
        for chosen, weights in self.in_lanes():
            derivatives.summed_losses(kernel, weights, 0, first, 1, self.sample, rows, sums)
            losses[chosen] = sums[: chosen.stop - chosen.start] / rows
        return losses


def weights_at(runs: xr.Dataset, time: Any) -> xr.DataArray:
    """Return the final weights, those of every record (``"all"``), or those at given times.

    Of runs with recorded weights from which one time was selected, that time is the default.
    """
    problem_of(runs)
    selected = [name for name in _TIMES if name in runs.coords and not runs[name].ndim]
    if time is None and selected and "weights" in runs:
        time = runs[selected[0]].item()
    name = "final_weights" if time is None and "final_weights" in runs else "weights"
    if name not in runs:
        raise ValueError('The runs have no recorded weights; simulate with record=["weights"].')
    weights = runs[name]
    if "parameter" not in weights.indexes or not weights.indexes["parameter"].is_unique:
        raise ValueError("The weights need all of `parameter`, each label once; select runs only.")
    require_dims(weights)
    if name == "final_weights":
        return weights.drop_vars(selected)
    if "weights_time" in weights.coords:
        weights = on_time(weights.drop_vars("time", errors="ignore"))
    if time is None or (isinstance(time, str) and time == "all"):
        return weights
    if "time" not in weights.dims:
        weights = weights.expand_dims("time")
    try:
        chosen = weights.sel(time=time)
    except (KeyError, ValueError, TypeError):
        recorded = np.array2string(weights["time"].values, threshold=6, separator=", ")
        raise ValueError(
            f'No weights were recorded at time={time!r}; give "all", or choose from {recorded}.'
        ) from None
    require_dims(chosen)
    return chosen


def measure(
    runs: xr.Dataset,
    weights: xr.DataArray,
    function: Callable[[Networks], Mapping[str, np.ndarray]],
    layout: Mapping[str, Mapping[str, int]],
) -> xr.Dataset:
    """Label what `function` finds in each network of `weights`; NaN where a network is missing.

    `layout` gives the sizes of each result's own dimensions.
    """
    problem = problem_of(runs)
    numbers = sum(int(np.prod(list(sizes.values()))) for sizes in layout.values())
    growth = numbers / weights.sizes["parameter"]
    require_memory(int(2 * weights.nbytes * growth), "The result", "Select fewer runs or times.")

    def measure_piece(piece: xr.DataArray) -> xr.Dataset:
        piece = piece.transpose(..., "parameter")
        grid = piece.isel(parameter=0, drop=True)
        found = {
            name: np.full((grid.size, *sizes.values()), np.nan) for name, sizes in layout.items()
        }

        flat = piece.values.reshape(grid.size, -1)

        def fill(job: _Job) -> None:
            for name, values in function(job.networks(flat)).items():
                found[name][job.rows] = values

        with threads(available_cores()) as pool:
            list(pool.map(fill, _jobs(flat, piece, runs, problem)))
        variables = {
            name: ((*grid.dims, *layout[name]), values.reshape(grid.shape + values.shape[1:]))
            for name, values in found.items()
        }
        return xr.Dataset(variables, grid.coords)

    result = by_pieces(measure_piece, weights, whole=["parameter"], growth=max(1, growth))
    return labelled(result).assign_attrs(runs.attrs)


class _Job(NamedTuple):
    """A few networks of one condition. Their weights and examples are gathered when it starts."""

    rows: np.ndarray  # their places among all networks
    columns: np.ndarray
    seeds: np.ndarray
    condition: Condition

    def networks(self, flat: np.ndarray) -> Networks:
        problem, weights = self.condition.problem, flat[np.ix_(self.rows, self.columns)]
        sample = problem.as_rows(problem.sample(int(self.seeds[0])))
        architecture = self.condition.architecture
        return Networks(self.condition, architecture, sample, weights, self.columns, self.seeds)


def _jobs(
    flat: np.ndarray, piece: xr.DataArray, runs: xr.Dataset, problem: Problem
) -> Iterator[_Job]:
    """Split the networks of `piece`, whose weights are the rows of `flat`."""
    grid, fixed = piece.isel(parameter=0, drop=True), fixed_settings(runs)
    swept = sorted(shaping_settings(runs) & set(map(str, grid.coords)))
    require_settings(runs, {*swept, *fixed})
    if "seed" not in grid.coords:
        raise ValueError("The runs have lost ['seed']; select without drop=True.")
    labels = pd.DataFrame(
        {name: grid[name].variable.set_dims(grid.sizes).values.ravel() for name in ("seed", *swept)}
    )
    all_seeds = labels["seed"].to_numpy()
    for _, group in labels.groupby(swept) if swept else [(None, labels)]:
        own = {name: group[name].iloc[:1].tolist()[0] for name in swept}
        condition = Condition.of(problem, fixed | own)
        architecture, rows = condition.architecture, group.index.to_numpy()
        columns = piece.indexes["parameter"].get_indexer(parameter_labels(architecture))
        if (columns < 0).any():
            raise ValueError("Some weights are lacking; pass runs with all of `parameter`.")
        rows = rows[np.isfinite(flat[np.ix_(rows, columns)]).all(axis=1)]
        entries = max(
            len(columns) ** 2, condition.problem.as_rows(condition.problem.sample(0)).size
        )
        lanes = architecture.packing(register_width()).lanes
        size = max(lanes, min(_JOB_NETWORKS, _JOB_ENTRIES // entries))
        alike = pd.Series(rows).groupby(all_seeds[rows] if problem.seeded else np.zeros(len(rows)))
        for same in (series.to_numpy() for _, series in alike):
            for part in np.split(same, range(size, len(same), size)):
                yield _Job(part, columns, all_seeds[part], condition)
