"""What kind of metric a variable is: which way it improves, and how far it can go."""

from typing import Literal, NamedTuple

import numpy as np
import xarray as xr

from plateaux.analysis._arrays import at, last_true, quantiles
from plateaux.analysis._rows import Rows, by_rows
from plateaux.variables.metrics import kind_of

_DIRECTIONS = dict.fromkeys(["down", "falling", "decreasing"], "down") | dict.fromkeys(
    ["up", "rising", "increasing"], "up"
)


class Metric(NamedTuple):
    """How the values of a variable become gaps, which learning brings down towards 0."""

    direction: str
    kind: Literal["loss", "score", "unbounded", "logarithm"]
    best: float  # the level at which the gap is 0
    min_change: float  # the share of the gap that a transition closes
    solved: float = -np.inf  # a run that holds a gap this small has learned

    @property
    def sign(self) -> int:
        return 1 if self.direction == "down" else -1

    @property
    def caution(self) -> float:
        """A factor on the noise: where 0 means nothing, only the noise says what is large."""
        return 1.5 if self.kind == "unbounded" else 1.0

    def gap(self, level: np.ndarray) -> np.ndarray:
        return level - self.best if self.direction == "down" else self.best - level

    def level(self, gap: np.ndarray) -> np.ndarray:
        return self.best + self.sign * gap

    def least_fall(self, gap: np.ndarray) -> np.ndarray:
        """Return the smallest fall from `gap` that counts as learning."""
        if self.kind == "logarithm":  # of a loss, which must fall by min_change three times over
            return np.full_like(gap, -3 * np.log1p(-self.min_change))
        fall = self.min_change * np.abs(gap)
        # Near the best level any wobble is a large share of the gap, so the metric's size counts.
        if self.kind == "score":
            return np.maximum(fall, self.min_change / 4 * abs(self.best))
        if self.kind == "unbounded":
            return np.maximum(fall, self.min_change / 2 * np.abs(self.level(gap)))
        return fall


def bounded(values: np.ndarray) -> np.ndarray:
    """Return float64 values that can be squared, even those of a loss about to overflow."""
    return np.clip(values, -1e100, 1e100, dtype=float)


def choose_metric(
    curves: xr.DataArray,
    direction: str | None,
    best: float | None = None,
    min_change: float | None = None,
    threshold: float | None = None,
) -> Metric:
    """Decide, once for all runs, what the user has left open."""
    if direction not in (None, "auto", *_DIRECTIONS):
        raise ValueError(f"direction={direction!r} is unknown; choose 'down', 'up' or None.")
    direction = _DIRECTIONS.get(direction or "")
    kind = kind_of(curves.name)
    if direction != "up" and best is None and _is_simulated_loss(curves):
        return Metric("down", "loss", 0.0, min_change or 0.3)

    survey = by_rows(_survey, curves)
    start, end, noise = (survey[name].values.ravel() for name in ("start", "end", "noise"))
    logged = np.isfinite(start)
    start, end, noise = (x[logged] if logged.any() else np.zeros(1) for x in (start, end, noise))
    direction = direction or _direction(kind, start, end, noise, threshold)
    low, high = np.minimum(start, end), np.maximum(start, end)
    signed = bool((low < -0.5 * np.abs(high) - 3 * noise).any())

    if direction == "down":
        if best is None and signed:
            return Metric("down", "unbounded", float(low.min()), min_change or 0.2)
        return Metric("down", "loss", best or 0.0, min_change or 0.3)
    named = best is not None or kind == "share"
    if best is None and (low > -0.1).all():
        ceilings = (1.0, 100.0) if named else (1.0,) if high.max() > 0.1 else ()
        best = next((top for top in ceilings if (end - noise <= 1.05 * top).all()), None)
    if best is None:
        return Metric("up", "unbounded", float(high.max()), min_change or 0.2)
    return Metric("up", "score", best, min_change or 0.2, 0.1 * best if named else -np.inf)


def _is_simulated_loss(curves: xr.DataArray) -> bool:
    """Spare a large study the survey; one run shows whether its loss has been transformed."""
    if curves.name != "loss" or "chance_loss" not in curves.coords:
        return False
    return not (curves.isel({dim: 0 for dim in curves.dims if dim != "time"}).values < 0).any()


def _survey(rows: Rows) -> dict[str, np.ndarray]:
    """Return each run's first value, and the level and scatter of the last tenth of its records."""
    logged = np.isfinite(rows.values)
    first, last = logged.argmax(axis=1), last_true(logged)
    index = last[:, None] - np.outer(last - first, np.linspace(0, 0.1, 32)).astype(int)
    low, end, high = quantiles(bounded(at(rows.values, index)), at(logged, index), 0.16, 0.5, 0.84)
    start = np.where(last < 0, np.nan, bounded(at(rows.values, first)))
    return {"start": start, "end": end, "noise": np.minimum(high - end, end - low)}


def _direction(
    kind: str | None, start: np.ndarray, end: np.ndarray, noise: np.ndarray, threshold: float | None
) -> str:
    """Go by the name, unless arithmetic has turned the metric over; else by how the runs move."""
    change, size = end - start, np.maximum(np.abs(start), np.abs(end))
    moved = (np.abs(change) > 5 * noise) & (np.abs(change) > 0.2 * size)
    rose, fell = moved & (change > 0), moved & (change < 0)
    if kind in ("loss", "error"):
        return "up" if (start < 0).all() and rose.any() and not fell.any() else "down"
    if kind == "share":
        return "down" if (start > 0.75).all() and fell.any() and not rose.any() else "up"
    if kind == "reward":
        return "up"
    if kind == "score":  # some fall, as the Brier and in-context learning scores do
        return "down" if fell.mean() > 0.25 and not rose.any() else "up"
    if threshold is not None and (threshold > start).all() and not (end < start / 3).all():
        return "up"
    # Shares are compared as they are: at chance they drift by large factors but small amounts.
    votes = change[moved] / (1 if size.max() <= 1.05 else size[moved])
    return "up" if votes.sum() > 0 else "down"
