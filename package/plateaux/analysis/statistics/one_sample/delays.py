"""Kaplan–Meier for delays, which may be negative and are uncertain in both directions."""

from collections.abc import Sequence

import numpy as np

from plateaux.analysis.statistics.one_sample.kaplan_meier import KaplanMeier
from plateaux.analysis.statistics.results import Interval
from plateaux.analysis.statistics.sample import Sample


class DelayCurves:
    """What `KaplanMeier` gives, from three curves that are moved to start above 0.

    Estimates come from the delays as recorded. Each limit comes from the curve that puts every
    delay at the end of its range that is the worst for that limit. The method is ours.
    """

    def __init__(self, recorded: Sample, earliest: Sample, latest: Sample) -> None:
        unknown = np.isneginf(latest.duration)  # censored before any time
        recorded = recorded._replace(duration=np.where(unknown, -np.inf, recorded.duration))
        delays = np.append(earliest.duration, recorded.duration)
        least = np.min(delays, initial=0, where=np.isfinite(delays))
        # Everything at or above the least delay moves to `margin` or more, and −inf to 0.
        self.margin = float(np.ceil(-least) + 1)
        self.shift = self.margin - np.floor(least)
        self.unbounded = (np.isneginf(earliest.duration) & earliest.event).any(axis=-1)
        self.recorded, self.earliest, self.latest = map(self._curve, (recorded, earliest, latest))
        self.n = self.recorded.n
        # Where an estimate or a limit steps.
        self.time = np.hstack([recorded.duration, latest.duration])
        horizon = self._back(self.recorded.horizon)
        self.horizon = np.where(np.isneginf(horizon), 0, horizon)

    def _curve(self, sample: Sample) -> KaplanMeier:
        duration = np.maximum(sample.duration + self.shift, 0)
        exact = np.zeros(duration.shape)
        return KaplanMeier(Sample(duration, sample.event, exact, sample.last_time + self.shift))

    def _back(self, time: np.ndarray) -> np.ndarray:
        return np.where(time < self.margin, -np.inf, time - self.shift)

    def quantiles(self, shares: Sequence[float], alpha: float, exact: bool) -> list[Interval]:
        curves = (self.recorded, self.earliest, self.latest)
        result = zip(*(curve.quantiles(shares, alpha, exact) for curve in curves), strict=True)
        return [
            middle._replace(
                value=self._back(middle.value),
                lower=self._back(np.minimum(early.lower, middle.lower)),
                upper=self._back(np.maximum(late.upper, middle.upper)),
            )
            for middle, early, late in result
        ]

    def fraction(self, time: np.ndarray, alpha: float) -> Interval:
        moved = np.maximum(time + self.shift, self.margin / 2)
        middle = self.recorded.fraction(moved, alpha)
        early, late = (curve.fraction(moved, alpha) for curve in (self.earliest, self.latest))
        result = middle._replace(
            lower=np.fmin(late.lower, middle.lower), upper=np.fmax(early.upper, middle.upper)
        )
        return result.where(~np.isnan(middle.value))

    def restricted_mean(self, horizon: np.ndarray, alpha: float) -> Interval:
        moved = np.maximum(horizon + self.shift, 0)
        middle = self.recorded.restricted_mean(moved, alpha)
        early, late = (
            curve.restricted_mean(moved, alpha) for curve in (self.earliest, self.latest)
        )
        lower = np.where(self.unbounded, -np.inf, np.fmin(early.lower, middle.lower) - self.shift)
        upper = np.fmax(late.upper, middle.upper) - self.shift
        result = middle._replace(value=middle.value - self.shift, lower=lower, upper=upper)
        return result.where(~np.isnan(middle.value))
