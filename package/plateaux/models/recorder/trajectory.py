"""Follow the weights' path, and keep a snapshot only where a coherence window starts.

Over a window of T steps that ends at t, the coherence is the net displacement over the path length:
``|w(t) − w(t − T)| / Σ |w(s) − w(s − 1)|``.
"""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from plateaux.kernels.formulas import coherence_ratio
from plateaux.models.frameworks.with_numpy import Snapshot
from plateaux.models.parameters import Shapes, named_arrays, parameter_names, real_shape
from plateaux.models.recorder.layout import Layout, unflatten
from plateaux.models.recorder.metrics import running_sum
from plateaux.models.recorder.options import Options

MOST_KEPT_PARAMETERS = 5_000_000  # each needs a label


class Trajectory:
    """Measures step sizes, norms and windows, for each seed and weight group.

    Snapshots stay on the weights' device, and so do the squared lengths of steps until `flush`.
    """

    layout: Layout  # once it has begun
    _latest: Snapshot

    def __init__(self, options: Options) -> None:
        self._options = options
        self._starts: dict[int, Snapshot] = {}  # of the windows under way, by step
        # Summed afresh from each of those starts, so that late, small steps are not lost.
        self._path_lengths = np.zeros((0, options.n_seeds, 1 + len(options.groups)))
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
            for time, start in self._starts.items():
                self._starts[time] = layout.from_vector(self.layout.to_vector(start))
        self.layout, self.framework = layout, layout.framework

    def move(self, time: int, arrays: Mapping[str, Any]) -> None:
        """Go to `arrays`, and keep them if a window starts there."""
        if self.has_begun:
            self._latest, squares = self.layout.operations.advance(self._latest, arrays)
            self._buffered_steps.append(squares)
        else:
            self._latest, self.has_begun = self.layout.operations.snapshot(arrays), True
        if self._starts_open_window(time, time):
            is_open = [self._starts_open_window(began, time) for began in self._starts]
            self._starts = dict(itertools.compress(self._starts.items(), is_open))
            self._starts[time] = self.layout.operations.snapshot(arrays)
            new_path = np.zeros((1, *self._path_lengths.shape[1:]))
            self._path_lengths = np.vstack([self._path_lengths[np.array(is_open, bool)], new_path])

    def flush(self, time: int) -> np.ndarray | None:
        """Return the lengths of the buffered steps, up to `time`, and add them to the paths."""
        if not self._buffered_steps:
            return None
        lengths = self.layout.distances(self._buffered_steps)
        self._buffered_steps = []
        steps = np.arange(time - len(lengths), time) + 1
        is_on_path = steps[:, None] > np.array(list(self._starts))  # (step, start)
        terms = np.where(is_on_path[..., None, None], lengths[:, None], 0)
        self._path_lengths = running_sum(self._path_lengths, terms)
        return lengths

    def measures(self, time: int) -> dict[str, np.ndarray]:
        """Return the measures at `time`, after `flush`, on (seed, [window,] group)."""
        windows = self._options.windows
        full = {i: time - size for i, size in enumerate(windows) if time - size in self._starts}
        origins = [None, *(self._starts[began] for began in full.values())]
        squares = [
            self.layout.operations.squared_distances(self._latest, origin) for origin in origins
        ]
        norm, *distances = self.layout.distances(squares)
        net, path = np.full((2, len(norm), len(windows), norm.shape[1]), np.nan)
        for (i, began), distance in zip(full.items(), distances, strict=True):
            net[:, i], path[:, i] = distance, self._path_lengths[list(self._starts).index(began)]
        measures = {"weight_norm": norm, "coherence": coherence_ratio(net, path)}
        if "displacement" in self._options.record:
            measures["displacement"] = net / np.array(windows)[:, None]
        return measures

    def state(self) -> tuple[dict[str, Any], list[np.ndarray]]:
        """Return what `restore` needs: facts that JSON can hold, and the snapshots as vectors."""
        saved = {
            "shapes": self.layout.shapes,
            "listed": self._given_order,
            "paths": list(zip(self._starts, self._path_lengths.tolist(), strict=True)),
            "framework": self.framework,
        }
        snapshots = [self._latest, *self._starts.values()]
        return saved, list(map(self.layout.to_vector, snapshots))

    def restore(self, saved: Mapping[str, Any], vectors: list[np.ndarray]) -> None:
        """Take up a `state`. Its snapshots stay on the host until a step shows their device."""
        shapes = {name: tuple(shape) for name, shape in saved["shapes"].items()}
        self.layout = Layout(unflatten(vectors[0], shapes), list(shapes), self._options)
        self.framework, self._given_order = saved["framework"], saved["listed"]
        self._latest, *snapshots = map(self.layout.from_vector, vectors)
        self._starts = dict(zip([time for time, _ in saved["paths"]], snapshots, strict=True))
        lengths = [length for _, length in saved["paths"]]
        self._path_lengths = np.reshape(lengths, (-1, *self._path_lengths.shape[1:]))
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
