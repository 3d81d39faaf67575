"""Follow a path through weight space, keeping only the points at which windows start."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from plateaux.kernels.formulas import coherence_ratio
from plateaux.models.parameters import Shapes, named_arrays, parameter_names, real_shape
from plateaux.models.recorder.schedule import Schedule
from plateaux.models.recorder.space import Groups, Point, Space, split
from plateaux.models.recorder.tally import running_sum

MOST_KEPT_PARAMETERS = 5_000_000  # each needs a label


@dataclass
class _Start:
    point: Point
    path: np.ndarray  # summed afresh from each start, so that late, small steps are not lost


class Trail:
    """Measures `windows` that end with the records of a `schedule`, for each seed and group.

    The points stay on the weights' device, and so do the squared lengths of the steps until
    `settle`. `seeds` is None if the weights have no axis of seeds.
    """

    def __init__(
        self, schedule: Schedule, windows: list[int], groups: Groups, seeds: int | None, kept: bool
    ) -> None:
        self._schedule, self._windows, self._groups = schedule, windows, groups
        self._seeds, self._kept = seeds, kept
        self._starts: dict[int, _Start] = {}
        self._waiting: list[Any] = []
        self._listed: list[str] = []  # the parameters, in the order that they came in
        self._aliases: dict[str, str] = {}
        self.space: Space
        self.point: Point = None
        self.framework = "numpy"  # that of the model, also while restored points are on the host

    @property
    def shapes(self) -> Shapes:
        """The shapes of one seed's parameters."""
        first = 0 if self._seeds is None else 1
        return {name: shape[first:] for name, shape in self.space.shapes.items()}

    def read(self, weights: Any) -> tuple[dict[str, Any], Space | None]:
        """Check `weights`, and return their arrays; also their space, if that is a new one."""
        arrays = self._renamed(named_arrays(weights))
        if self.point is not None and self.space.fits(arrays):
            return arrays, None
        chosen = set(parameter_names(arrays))
        listed = [name for name in arrays if name in chosen]
        if self._is_renamed(listed, arrays):
            self._aliases = dict(zip(listed, self._listed, strict=True))
            arrays, listed = self._renamed(arrays), self._listed
        space = Space(arrays, sorted(listed), self._groups, self._seeds or 1)
        self._check(space)
        self._listed = listed
        return arrays, space

    def enter(self, space: Space) -> None:
        """Take all points to `space`: the model was moved, or the run has been resumed."""
        if self.point is not None:
            self.point = space.from_vector(self.space.to_vector(self.point))
            for start in self._starts.values():
                start.point = space.from_vector(self.space.to_vector(start.point))
        self.space, self.framework = space, space.framework

    def move(self, time: int, arrays: Mapping[str, Any]) -> None:
        """Go to `arrays`, and keep them if a window starts there."""
        if self.point is None:
            self.point = self.space.copy(arrays)
        else:
            self.point, squares = self.space.advance(self.point, arrays)
            self._waiting.append(squares)
        if self._needed(time, time):
            self._starts = {t: start for t, start in self._starts.items() if self._needed(t, time)}
            path = np.zeros((self.space.seeds, 1 + len(self._groups)))
            self._starts[time] = _Start(self.space.copy(arrays), path)

    def settle(self, time: int) -> np.ndarray | None:
        """Return the lengths of the steps that wait, up to `time`, and add them to the paths."""
        if not self._waiting:
            return None
        lengths, before = self.space.distances(self._waiting), time - len(self._waiting)
        self._waiting = []
        for began, start in self._starts.items():
            start.path = running_sum(start.path, lengths[max(0, began - before) :])
        return lengths

    def measures(self, time: int) -> dict[str, np.ndarray]:
        """Return those of a record that has settled, on (seed, window, group) or (seed, group)."""
        begins = {i: time - window for i, window in enumerate(self._windows)}
        ending = {i: self._starts[begin] for i, begin in begins.items() if begin in self._starts}
        origins = [None, *(start.point for start in ending.values())]
        norm, *nets = self.space.distances([self.space.squares(self.point, one) for one in origins])
        net, path = np.full((2, len(norm), len(self._windows), norm.shape[1]), np.nan)
        for (i, start), distance in zip(ending.items(), nets, strict=True):
            net[:, i], path[:, i] = distance, start.path
        return {
            "weight_norm": norm,
            "coherence": coherence_ratio(net, path),
            "displacement": net / np.array(self._windows)[:, None],
        }

    def state(self) -> tuple[dict[str, Any], list[np.ndarray]]:
        """Return what `restore` needs: facts that JSON can hold, and the points."""
        paths = [(time, start.path.tolist()) for time, start in self._starts.items()]
        points = [self.point, *(start.point for start in self._starts.values())]
        facts = {
            "shapes": self.space.shapes,
            "listed": self._listed,
            "paths": paths,
            "framework": self.framework,
        }
        return facts, list(map(self.space.to_vector, points))

    def restore(self, facts: Mapping[str, Any], vectors: list[np.ndarray]) -> None:
        """Take up a `state`. Its points stay on the host until a step shows where they belong."""
        shapes = {name: tuple(shape) for name, shape in facts["shapes"].items()}
        self.space = Space(split(vectors[0], shapes), list(shapes), self._groups, self._seeds or 1)
        self.framework, self._listed = facts["framework"], facts["listed"]
        self.point, *points = map(self.space.from_vector, vectors)
        self._starts = {
            time: _Start(point, np.array(path))
            for (time, path), point in zip(facts["paths"], points, strict=True)
        }

    def _needed(self, start: int, time: int) -> bool:
        """Say whether a window from `start` ends with a record, at `time` or later."""
        ends = (start + window for window in self._windows)
        return any(end >= time and self._schedule.ends_record(end) for end in ends)

    def _renamed(self, arrays: dict[str, Any]) -> dict[str, Any]:
        if not self._aliases:
            return arrays
        return {self._aliases.get(name, name): one for name, one in arrays.items()}

    def _is_renamed(self, listed: list[str], arrays: Mapping[str, Any]) -> bool:
        """Say whether the same parameters come under other names.

        They do from a wrapper such as DistributedDataParallel, or from ``model.parameters()``.
        """
        if self.point is None or not self.space.shapes.keys().isdisjoint(listed):
            return False
        known = [self.space.shapes[name] for name in self._listed]
        return known == [real_shape(arrays[name]) for name in listed]

    def _check(self, space: Space) -> None:
        for name, shape in space.shapes.items():
            if self._seeds is not None and shape[:1] != (self._seeds,):
                raise ValueError(
                    f"{name or 'The array'} has the shape {shape}; with {self._seeds} seeds, the "
                    f"first axis of every array must be of that length."
                )
        if self._kept and space.size > MOST_KEPT_PARAMETERS:
            raise ValueError(
                f"The dataset can hold {MOST_KEPT_PARAMETERS:,} weights, not {space.size:,}; "
                "leave them out of record=, or give a part of the model."
            )
        if self.point is not None and space.shapes != (known := self.space.shapes):
            name = next(n for n in known | space.shapes if known.get(n) != space.shapes.get(n))
            raise ValueError(
                f"The weights have changed form: {name or 'the array'} had the shape "
                f"{known.get(name)} and now has {space.shapes.get(name)}; "
                "give them alike at every step."
            )
