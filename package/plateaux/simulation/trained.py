"""Walk through the trained networks of a result, grouped by their settings."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from plateaux.kernels import derivatives
from plateaux.kernels.architecture import Architecture
from plateaux.kernels.compiler import register_width
from plateaux.kernels.packing import Packing
from plateaux.pieces import by_pieces
from plateaux.resources import available_cores, require_memory
from plateaux.simulation.execution import threads
from plateaux.simulation.networks import parameter_labels
from plateaux.simulation.problems import Problem, problem_of
from plateaux.simulation.settings import SWEEPABLE
from plateaux.validate import require_dims
from plateaux.variables import fixed_settings, labelled, on_time

_JOB_NETWORKS, _JOB_ENTRIES = 256, 2**20  # at most in a job; of their Hessians or examples
_TIMES = ("weights_time", "time")
_NEEDED = {"seed", "hidden_size", "hidden_layers", "activation", "bias", "weight_decay"}


class Networks(NamedTuple):
    """Networks that share their settings. Those with NaN weights are left out."""

    settings: dict[str, Any]
    architecture: Architecture
    sample: np.ndarray  # rows of inputs and targets
    weights: np.ndarray  # (network, parameter)
    columns: np.ndarray  # where those parameters lie along the result's `parameter`
    seeds: np.ndarray

    @property
    def packing(self) -> Packing:
        return self.architecture.packing(register_width())

    def batches(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield each batch's networks, and their weights as (slot, lane)."""
        for first in range(0, len(self.weights), self.packing.lanes):
            chosen = slice(first, min(first + self.packing.lanes, len(self.weights)))
            yield chosen, self.architecture.packed(self.weights[chosen], self.packing)

    def outputs(self) -> np.ndarray:
        """Return the outputs for the sample, as (network, row, output)."""
        shape, table = (len(self.sample), self.architecture.sizes[-1]), self.sample.copy()
        outputs, lanes = (
            np.empty((len(self.weights), *shape)),
            np.empty((*shape, self.packing.lanes)),
        )
        for chosen, weights in self.batches():
            derivatives.respond(
                (self.architecture, self.packing), weights, table, len(table), lanes
            )
            outputs[chosen] = np.moveaxis(lanes, -1, 0)[: chosen.stop - chosen.start]
        return outputs

    def loss(self) -> np.ndarray:
        errors = self.outputs() - self.sample[:, self.architecture.sizes[0] :]
        return np.square(errors).sum(axis=2).mean(axis=1) / 2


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
    problem, fixed = problem_of(runs), fixed_settings(runs)
    numbers = sum(int(np.prod(list(sizes.values()))) for sizes in layout.values())
    growth = numbers / weights.sizes["parameter"]
    require_memory(int(2 * weights.nbytes * growth), "The result", "Select fewer runs or times.")

    def measure_piece(piece: xr.DataArray) -> xr.Dataset:
        piece = piece.transpose(..., "parameter")
        grid = piece.isel(parameter=0, drop=True)
        found = {
            name: np.full((grid.size, *sizes.values()), np.nan) for name, sizes in layout.items()
        }

        def fill(job: tuple[np.ndarray, Networks]) -> None:
            for name, values in function(job[1]).items():
                found[name][job[0]] = values

        with threads(available_cores()) as pool:
            list(pool.map(fill, _jobs(piece, grid, problem, fixed)))
        variables = {
            name: ((*grid.dims, *layout[name]), values.reshape(grid.shape + values.shape[1:]))
            for name, values in found.items()
        }
        return xr.Dataset(variables, grid.coords)

    result = by_pieces(measure_piece, weights, whole=["parameter"], growth=max(1, growth))
    return labelled(result).assign_attrs(runs.attrs)


def _jobs(
    piece: xr.DataArray, grid: xr.DataArray, problem: Problem, fixed: dict[str, Any]
) -> Iterator[tuple[np.ndarray, Networks]]:
    """Yield networks that share their settings, a few at a time, after their places in `grid`."""
    flat = piece.values.reshape(grid.size, -1)
    labels = pd.DataFrame(
        {
            name: grid[name].variable.set_dims(grid.sizes).values.ravel()
            for name in ("seed", *SWEEPABLE)
            if name in grid.coords
        }
    )
    needed = {*_NEEDED, *problem.sample_settings, *["output_activation"] * problem.in_epochs}
    if lacking := needed - {*labels, *fixed}:
        raise ValueError(f"The runs have lost {sorted(lacking)}; select without drop=True.")
    swept = [name for name in labels if name in needed - {"seed"}]
    for values, group in labels.groupby(swept):
        settings = fixed | dict(zip(swept, (np.array(v).item() for v in values), strict=True))
        architecture = problem.architecture(settings)
        columns = piece.indexes["parameter"].get_indexer(parameter_labels(architecture))
        if (columns < 0).any():
            raise ValueError("Some weights are lacking; pass runs with all of `parameter`.")
        rows, sample = group.index.to_numpy(), problem.sample(settings)
        rows = rows[np.isfinite(flat[np.ix_(rows, columns)]).all(axis=1)]
        fitting = min(_JOB_ENTRIES // len(columns) ** 2, _JOB_ENTRIES // sample.size)
        size = max(architecture.packing(register_width()).lanes, min(_JOB_NETWORKS, fitting))
        for first in range(0, len(rows), size):
            part = rows[first : first + size]
            chosen, seeds = flat[np.ix_(part, columns)], labels["seed"].to_numpy()[part]
            yield part, Networks(settings, architecture, sample, chosen, columns, seeds)
