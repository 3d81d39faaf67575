"""Follow a path through weight space, keeping only the points at which windows start."""

import math
from dataclasses import dataclass

import numpy as np


@dataclass
class _Start:
    point: np.ndarray
    needed_until: int
    path: float = 0.0  # summed afresh from each start, so that late, small steps are not lost


class Trail:
    """Measures windows that end at multiples of `every`, and at the step `last`."""

    def __init__(self, every: int, windows: list[int], last: int | None) -> None:
        self._every, self._windows, self._last = every, windows, last
        self._starts: dict[int, _Start] = {}
        self._recent = 0.0  # the path since it was last added to the starts
        self.point: np.ndarray | None = None

    def move(self, time: int, point: np.ndarray) -> float | None:
        """Go to `point`, and return the length of the step unless it is the first point."""
        length = None if self.point is None else _distance(point, self.point)
        self.point = point
        self._recent += length or 0.0
        ends = [time + window for window in self._windows]
        if ends := [end for end in ends if end % self._every == 0 or end == self._last]:
            self._starts = {t: s for t, s in self._starts.items() if s.needed_until >= time}
            for start in self._starts.values():
                start.path += self._recent
            self._starts[time], self._recent = _Start(point, max(ends)), 0.0
        return length

    def measure(self, time: int) -> np.ndarray:
        """Return the displacement and the path of each window that ends now, as (2, windows)."""
        measures = np.full((2, len(self._windows)), np.nan)
        for i, window in enumerate(self._windows):
            if (start := self._starts.get(time - window)) and self.point is not None:
                measures[:, i] = _distance(self.point, start.point), start.path + self._recent
        return measures


@np.errstate(invalid="ignore", over="ignore")
def _distance(a: np.ndarray, b: np.ndarray) -> float:
    step = a - b
    # Both sum in double precision; dot is quicker, but would need a copy of float32 weights.
    square = step.dot(step) if step.dtype == float else np.einsum("i,i", step, step, dtype=float)
    return math.sqrt(square)
