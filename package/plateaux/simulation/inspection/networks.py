"""Select the trained networks of a result, and hand them to a measure in batches."""

import functools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from plateaux.kernels import derivatives
from plateaux.kernels.architecture import Architecture
from plateaux.kernels.compiler import aligned
from plateaux.pieces import by_pieces
from plateaux.resources import available_cores, require_memory
from plateaux.simulation.conditions import Condition
from plateaux.simulation.engine.execution import threads
from plateaux.simulation.provenance import problem_of, require_settings, shaping_settings
from plateaux.simulation.settings.network import parameter_labels
from plateaux.validate import require_dims
from plateaux.variables import fixed_settings, labelled, on_time

# A batch has at most this many networks, and this many entries of their Hessians or examples.
_BATCH_NETWORKS, _BATCH_ENTRIES = 512, 2**20
_TIMES = ("weights_time", "time")


@dataclass
class Networks:
    """Networks that share their settings and examples. Those with NaN weights are left out."""

    condition: Condition
    weights: np.ndarray  # (network, parameter)
    seeds: np.ndarray
    rows: np.ndarray  # where the networks lie among all that are measured
    columns: np.ndarray  # and their parameters along the result's `parameter`

    @functools.cached_property
    def architecture(self) -> Architecture:
        return self.condition.architecture

    @functools.cached_property
    def sample(self) -> np.ndarray:
        """The examples that stand for the training loss, as rows of inputs and targets."""
        problem = self.condition.problem
        return problem.as_rows(problem.sample(int(self.seeds[0])))

    @property
    def kernel(self) -> derivatives.Evaluation:
        packing = self.architecture.packing
        return derivatives.Evaluation(self.architecture, packing, self.condition.loss.loss_function)

    def in_lanes(self, weights: np.ndarray) -> np.ndarray:
        """Return `weights` as kernels take them: (vector, slot, lane), a network in each lane."""
        architecture, lanes = self.architecture, self.kernel.packing.lanes
        vector, lane = np.divmod(np.arange(len(weights)), lanes)
        memory = aligned(vector[-1] + 1, architecture.n_slots, lanes)
        memory[vector[:, None], architecture.slots, lane[:, None]] = weights
        return memory

    def outputs(self, table: np.ndarray) -> np.ndarray:
        """Return the outputs for a `table` like `sample`, as (network, row, output)."""
        kernel, vectors = self.kernel, self.in_lanes(self.weights)
        shape = (len(table), self.architecture.sizes[-1])
        outputs = np.empty((len(vectors), *shape, kernel.packing.lanes))
        for weights, out in zip(vectors, outputs, strict=True):
            derivatives.respond(kernel, weights, table, len(table), out)
        return np.moveaxis(outputs, -1, 1).reshape(-1, *shape)[: len(self.weights)]

    def loss(self, weights: np.ndarray) -> np.ndarray:
        """Return each network's mean loss on the sample, if it had these `weights`."""
        vectors, rows = self.in_lanes(weights), len(self.sample)
        count, stride = len(vectors), vectors[0].size
        sums = np.empty((count, self.kernel.packing.lanes))
        derivatives.summed_losses(
            self.kernel, vectors, stride, np.arange(count), count, self.sample, rows, sums
        )
        return sums.ravel()[: len(self.weights)] / rows


def weights_at(runs: xr.Dataset, time: Any) -> xr.DataArray:
    """Return the final weights, those of every record (``"all"``), or those at given times.

    Of runs with recorded weights from which one time was selected, that time is the default.
    """
    problem_of(runs)  # It refuses data that no simulation made.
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
    values_each = sum(math.prod(sizes.values()) for sizes in layout.values())
    result_bytes = 8 * values_each * (weights.size // weights.sizes["parameter"])
    require_memory(2 * result_bytes, "The result", "Select fewer runs or times.")

    def measure_piece(piece: xr.DataArray) -> xr.Dataset:
        piece = piece.transpose(..., "parameter")
        grid = piece.isel(parameter=0, drop=True)
        flat = piece.values.reshape(grid.size, -1)
        found = {
            name: np.full((grid.size, *sizes.values()), np.nan) for name, sizes in layout.items()
        }

        def fill(batch: Networks) -> None:
            for name, values in function(batch).items():
                found[name][batch.rows] = values

        with threads(available_cores()) as pool:
            list(pool.map(fill, _batches(runs, grid, piece.indexes["parameter"], flat)))
        variables = {
            name: ((*grid.dims, *layout[name]), values.reshape(grid.shape + values.shape[1:]))
            for name, values in found.items()
        }
        return xr.Dataset(variables, grid.coords)

    result = by_pieces(measure_piece, weights, whole=["parameter"])
    return labelled(result).assign_attrs(runs.attrs)


def _batches(
    runs: xr.Dataset, grid: xr.DataArray, parameters: pd.Index, flat: np.ndarray
) -> Iterator[Networks]:
    """Split the networks of a `grid`, whose weights are `flat` as (network, parameter)."""
    problem, fixed = problem_of(runs), fixed_settings(runs)
    swept = sorted(shaping_settings(runs) & set(map(str, grid.coords)))
    require_settings(runs, {*swept, *fixed})
    if "seed" not in grid.coords:
        raise ValueError("The runs have lost ['seed']; select without drop=True.")
    labels = {
        name: grid[name].variable.set_dims(grid.sizes).values.ravel() for name in ("seed", *swept)
    }
    seeds = labels.pop("seed")

    @functools.cache
    def columns_of(architecture: Architecture) -> np.ndarray:
        columns = parameters.get_indexer(parameter_labels(architecture))
        if (columns < 0).any():
            raise ValueError("Some weights are lacking; pass runs with all of `parameter`.")
        return columns

    for rows in _groups(np.arange(grid.size), list(labels.values())):
        own = {name: values.item(rows[0]) for name, values in labels.items()}
        condition = Condition.of(problem, fixed | own)
        columns = columns_of(condition.architecture)
        rows = rows[np.isfinite(flat[np.ix_(rows, columns)]).all(axis=1)]
        size = _batch_size(condition, len(rows))
        for alike in _groups(rows, [seeds[rows]] if problem.seeded else []):
            for first in range(0, len(alike), size):
                chosen = alike[first : first + size]
                weights = flat[np.ix_(chosen, columns)]
                yield Networks(condition, weights, seeds[chosen], chosen, columns)


def _groups(rows: np.ndarray, keys: list[np.ndarray]) -> list[np.ndarray]:
    """Split `rows` into those that agree in all `keys`."""
    if not keys:
        return [rows]
    return [rows[positions] for positions in pd.Series(rows).groupby(keys).indices.values()]


def _batch_size(condition: Condition, networks: int) -> int:
    architecture, problem = condition.architecture, condition.problem
    lanes = architecture.packing.lanes
    if networks <= lanes:
        return lanes
    entries = max(architecture.n_parameters**2, problem.as_rows(problem.sample(0)).size)
    return max(lanes, min(_BATCH_NETWORKS, _BATCH_ENTRIES // entries))
