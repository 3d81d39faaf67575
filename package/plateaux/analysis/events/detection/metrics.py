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
_RISE_OF_A_FRACTION = 0.3  # A percentage that stays at chance moves by less.


class Metric(NamedTuple):
    """Which way a variable improves, and how far it can go."""

    direction: str
    kind: Literal["loss", "score", "unbounded"]
    best: float  # NaN if unbounded
    min_change: float | None  # as the user gave it
    named: bool = False  # whether the best level is known from the name or the user, not guessed

    @property
    def is_loss(self) -> bool:
        return self.kind == "loss"

    @property
    def sign(self) -> int:
        """The factor that makes learning lower the values."""
        return 1 if self.direction == "down" else -1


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
    if direction == "down" or (direction is None and _is_plain_loss(curves)):
        return Metric("down", "loss", best or 0.0, min_change)

    survey = by_rows(_survey, curves)
    start, end, noise = (survey[name] for name in ("start", "end", "noise"))
    logged = np.isfinite(start)
    start, end, noise = (x[logged] if logged.any() else np.zeros(1) for x in (start, end, noise))
    if (direction or _direction(kind, start, end, noise, threshold)) == "down":
        return Metric("down", "loss", best or 0.0, min_change)
    named = best is not None or kind == "share"
    if best is None and kind != "reward" and (np.minimum(start, end) > -0.1).all():
        top = 100.0 if named and (survey["highest"] > 1.5).any() else 1.0
        if top == 100 and threshold is None:
            _require_one_scale(curves, end - start, survey["highest"][logged])
        if (end - noise <= 1.05 * top).all() and (named or end.max() > 0.1):
            best = top
    if best is None:
        return Metric("up", "unbounded", np.nan, min_change)
    return Metric("up", "score", best, min_change, named)


def _require_one_scale(curves: xr.DataArray, rise: np.ndarray, highest: np.ndarray) -> None:
    """Refuse percentages beside runs that cover much of the way from 0 to 1, and stay within it."""
    if n_fractions := np.count_nonzero((highest <= 1) & (rise > _RISE_OF_A_FRACTION)):
        raise ValueError(
            f"{curves.name} seems to be a fraction in {n_fractions:,} of {len(rise):,} runs, and a "
            "percentage in others. Bring the runs to one scale or, if all are percentages, give "
            "best=100."
        )


def _is_plain_loss(curves: xr.DataArray) -> bool:
    """Spare a large study the survey: one positive value shows that a loss was not negated."""
    first_run = curves.isel({dim: 0 for dim in curves.dims if dim != "time"})
    return kind_of(curves.name) in ("loss", "error") and bool((first_run.values > 0).any())


def _survey(rows: Rows) -> dict[str, np.ndarray]:
    """Return each run's first and highest value, and the level and scatter of its last tenth."""
    logged = np.isfinite(rows.values)
    first, last = logged.argmax(axis=1), last_true(logged)
    index = last[:, None] - np.outer(last - first, np.linspace(0, 0.1, 32)).astype(int)
    low, end, high = quantiles(bounded(at(rows.values, index)), at(logged, index), 0.16, 0.5, 0.84)
    start = np.where(last < 0, np.nan, bounded(at(rows.values, first)))
    highest = rows.values.max(axis=1, where=logged, initial=-np.inf)
    noise = np.minimum(high - end, end - low)
    return {"start": start, "highest": highest, "end": end, "noise": noise}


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
        # An error rate starts near 1 or 100, while a percentage at chance is a little above 1.
        near_top = (start > 0.75).all() and not 1 < np.median(start) < 75
        return "down" if near_top and fell.any() and not rose.any() else "up"
    if kind == "reward":
        return "up"
    if kind == "score":  # some fall, as the Brier and in-context learning scores do
        return "down" if fell.mean() > 0.25 and not rose.any() else "up"
    if threshold is not None and (threshold > start).all() and not (end < start / 3).all():
        return "up"
    # Shares are compared as they are: at chance they drift by large factors but small amounts.
    votes = change[moved] / (1 if size.max() <= 1.05 else size[moved])
    return "up" if votes.sum() > 0 else "down"
