"""Follow the weights' path, and keep a snapshot only where a coherence window starts.

Over a window of T steps that ends at t, the coherence is the net displacement over the path length:
``|w(t) − w(t − T)| / Σ |w(s) − w(s − 1)|``.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from plateaux.kernels.formulas import coherence_ratio
from plateaux.models.frameworks import Snapshot
from plateaux.models.parameters import Shapes, named_arrays, parameter_names, real_shape
from plateaux.models.recorder.layout import Layout, unflatten
from plateaux.models.recorder.metrics import running_sum
from plateaux.models.recorder.options import Options

MOST_KEPT_PARAMETERS = 5_000_000  # each needs a label


@dataclass
class _WindowStart:
    weights: Snapshot
    path_length: np.ndarray  # summed afresh from each start, so that late, small steps are not lost


class Trajectory:
    """Measures step sizes, norms and windows, for each seed and weight group.

    Snapshots stay on the weights' device, and so do the squared lengths of steps until `flush`.
    """

    layout: Layout  # once it has begun
    _latest: Snapshot

    def __init__(self, options: Options) -> None:
        self._options = options
        self._starts: dict[int, _WindowStart] = {}
        self._buffered_steps: list[Any] = []
        self._given_order: list[str] = []  # the parameters' names, in the order that they came in
        self._aliases: dict[str, str] = {}
        self.has_begun = False
        self.framework = "numpy"  # the model's, also while restored snapshots are on the host

    @property
    def shapes(self) -> Shapes:
        """The shapes of one seed's parameters."""
        first = 0 if self._options.n_stacked is None else 1
        return {name: shape[first:] for name, shape in self.layout.shapes.items()}

    def vector(self) -> np.ndarray:
        """Return the latest weights, as (seed, parameter)."""
        return self.layout.to_vector(self._latest)

    def begin(self, weights: Any) -> None:
        arrays, layout = self.read(weights)
        assert layout is not None
        self.change_layout(layout)
        self.move(0, arrays)

    def read(self, weights: Any) -> tuple[dict[str, Any], Layout | None]:
        """Check `weights`, and return their arrays; also their layout, if that is a new one."""
        arrays = self._with_first_names(named_arrays(weights))
        if self.has_begun and self.layout.fits(arrays):
            return arrays, None
        parameters = set(parameter_names(arrays))
        names = [name for name in arrays if name in parameters]
        if self._are_renamed(names, arrays):
            self._aliases = dict(zip(names, self._given_order, strict=True))
            arrays, names = self._with_first_names(arrays), self._given_order
        layout = Layout(arrays, sorted(names), self._options)
        self._check(layout)
        self._given_order = names
        return arrays, layout

    def change_layout(self, layout: Layout) -> None:
        """Convert all snapshots: the model has a new device or precision, or was resumed."""
        if self.has_begun:
            self._latest = layout.from_vector(self.vector())
            for start in self._starts.values():
                start.weights = layout.from_vector(self.layout.to_vector(start.weights))
        self.layout, self.framework = layout, layout.framework

    def move(self, time: int, arrays: Mapping[str, Any]) -> None:
        """Go to `arrays`, and keep them if a window starts there."""
        if self.has_begun:
            self._latest, squares = self.layout.advance(self._latest, arrays)
            self._buffered_steps.append(squares)
        else:
            self._latest, self.has_begun = self.layout.snapshot(arrays), True
        if self._starts_open_window(time, time):
            self._starts = {
                began: start
                for began, start in self._starts.items()
                if self._starts_open_window(began, time)
            }
            zeros = np.zeros((self._options.n_seeds, 1 + len(self._options.groups)))
            self._starts[time] = _WindowStart(self.layout.snapshot(arrays), zeros)

    def flush(self, time: int) -> np.ndarray | None:
        """Return the lengths of the buffered steps, up to `time`, and add them to the paths."""
        if not self._buffered_steps:
            return None
        lengths = self.layout.distances(self._buffered_steps)
        self._buffered_steps = []
        for began, start in self._starts.items():
            steps_before_it = max(0, began - (time - len(lengths)))
            start.path_length = running_sum(start.path_length, lengths[steps_before_it:])
        return lengths

    def measures(self, time: int) -> dict[str, np.ndarray]:
        """Return the measures at `time`, after `flush`, on (seed, [window,] group)."""
        windows = self._options.windows
        full = {
            i: self._starts[time - T] for i, T in enumerate(windows) if time - T in self._starts
        }
        origins = [None, *(start.weights for start in full.values())]
        squares = [self.layout.squared_distances(self._latest, origin) for origin in origins]
        norm, *distances = self.layout.distances(squares)
        net, path = np.full((2, len(norm), len(windows), norm.shape[1]), np.nan)
        for (i, start), distance in zip(full.items(), distances, strict=True):
            net[:, i], path[:, i] = distance, start.path_length
        measures = {"weight_norm": norm, "coherence": coherence_ratio(net, path)}
        if "displacement" in self._options.record:
            measures["displacement"] = net / np.array(windows)[:, None]
        return measures

    def state(self) -> tuple[dict[str, Any], list[np.ndarray]]:
        """Return what `restore` needs: facts that JSON can hold, and the snapshots as vectors."""
        saved = {
            "shapes": self.layout.shapes,
            "listed": self._given_order,
            "paths": [(time, start.path_length.tolist()) for time, start in self._starts.items()],
            "framework": self.framework,
        }
        snapshots = [self._latest, *(start.weights for start in self._starts.values())]
        return saved, list(map(self.layout.to_vector, snapshots))

    def restore(self, saved: Mapping[str, Any], vectors: list[np.ndarray]) -> None:
        """Take up a `state`. Its snapshots stay on the host until a step shows their device."""
        shapes = {name: tuple(shape) for name, shape in saved["shapes"].items()}
        self.layout = Layout(unflatten(vectors[0], shapes), list(shapes), self._options)
        self.framework, self._given_order = saved["framework"], saved["listed"]
        self._latest, *snapshots = map(self.layout.from_vector, vectors)
        self._starts = {
            time: _WindowStart(weights, np.array(path_length))
            for (time, path_length), weights in zip(saved["paths"], snapshots, strict=True)
        }
        self.has_begun = True

    def _starts_open_window(self, start: int, now: int) -> bool:
        """Say whether a window from the step `start` ends with a record, `now` or later."""
        for window in self._options.windows:
            if start + window >= now and self._options.ends_record(start + window):
                return True
        return False

    def _with_first_names(self, arrays: dict[str, Any]) -> dict[str, Any]:
        if not self._aliases:
            return arrays
        return {self._aliases.get(name, name): array for name, array in arrays.items()}

    def _are_renamed(self, names: list[str], arrays: Mapping[str, Any]) -> bool:
        """Say whether the same parameters come under other names.

        They do from a wrapper such as DistributedDataParallel, or from ``model.parameters()``.
        """
        if not self.has_begun or not self.layout.shapes.keys().isdisjoint(names):
            return False
        known = [self.layout.shapes[name] for name in self._given_order]
        return known == [real_shape(arrays[name]) for name in names]

    def _check(self, layout: Layout) -> None:
        seeds = self._options.n_stacked
        for name, shape in layout.shapes.items():
            if seeds is not None and shape[:1] != (seeds,):
                raise ValueError(
                    f"{name or 'The array'} has the shape {shape}; with {seeds} seeds, the "
                    f"first axis of every array must be of that length."
                )
        if self._options.keeps_weights and layout.size > MOST_KEPT_PARAMETERS:
            raise ValueError(
                f"The dataset can hold {MOST_KEPT_PARAMETERS:,} weights, not {layout.size:,}; "
                "leave them out of record=, or give a part of the model."
            )
        if self.has_begun and layout.shapes != (known := self.layout.shapes):
            name = next(n for n in known | layout.shapes if known.get(n) != layout.shapes.get(n))
            raise ValueError(
                f"The weights have changed form: {name or 'the array'} had the shape "
                f"{known.get(name)} and now has {layout.shapes.get(name)}; "
                "give them alike at every step."
            )
