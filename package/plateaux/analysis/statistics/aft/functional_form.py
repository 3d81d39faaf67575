"""Which form the times have along one continuous term, where a straight line was rejected.

Each other form is fitted by one step of weighted least squares from the line. The rules are ours.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from plateaux.analysis._arrays import ratio
from plateaux.analysis.statistics.aft import lognormal, sandwich
from plateaux.analysis.statistics.aft.lack_of_fit import REJECTED, shares_differ
from plateaux.analysis.statistics.aft.likelihood import OPEN, Bounds
from plateaux.analysis.statistics.aft.matrices import over_seeds
from plateaux.analysis.statistics.aft.model_choice import ChosenFit
from plateaux.analysis.statistics.aft.sandwich import Projection, Scores

_KNOTS = 7  # places at which a break is tried
_ONE_SIDED = 0.025
_STRETCHES = np.exp(np.linspace(-0.7, 0.7, 57))  # of a logarithm's rise, against the line's


class _BrokenLine(NamedTuple):
    deviance: np.ndarray
    slopes: np.ndarray  # (cell, 2): before and after the break
    bends: np.ndarray  # whether they differ
    turns: np.ndarray  # whether each has a clear sign, and the signs differ


def functional_form(
    bounds: Bounds, fit: ChosenFit, design: np.ndarray, term: int, diverged: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Name the form in each cell, and return the slopes on the two sides of its bend.

    It is "optimum" if time falls and then rises, or the reverse; "logarithm" if time itself is
    linear in the term, as a + b log(N) is in log(N); "linear" if nothing shows a bend along this
    term; and otherwise "curved".
    """
    fit = _counting_failures(bounds, fit, design, diverged)
    scores, slope = fit.scores(bounds), fit.coefficients[:, term]
    x, others = design[:, term], np.delete(design, term, axis=1)
    inner = np.unique(x)[1:-1]
    knots = np.unique(np.quantile(inner, np.linspace(0, 1, _KNOTS), method="nearest"))
    lines = [_broken_line(scores, others, x, slope, knot) for knot in knots]
    best = np.argmin([line.deviance for line in lines], axis=0), np.arange(len(slope))
    line = _BrokenLine(*(np.array(field)[best] for field in zip(*lines, strict=True)))

    # Try times that are linear in x, and whose logarithm rises by about as much as the line's.
    along, least = (x - x.min()) / np.ptp(x), np.full(len(slope), np.inf)
    for stretch in _STRETCHES:
        rise = np.clip(stretch * slope * np.ptp(x), -30, 30)[:, None]
        offset = np.log1p(np.expm1(rise) * along) - slope[:, None] * x
        least = np.minimum(least, _deviance(scores, others, offset))
    # The logarithm must beat the straight line, and not be rejected against the broken one.
    n = np.count_nonzero(scores.used, axis=(1, 2))
    residual_df = np.maximum(n - design.shape[1] - 2, 1)
    variance = np.maximum(n + line.deviance, 0) / residual_df
    allowed = 2 * special.fdtri(2, residual_df, 1 - REJECTED) * variance
    straight = _deviance(scores, design, np.zeros(len(x)))
    logarithm = (least < straight) & (least < line.deviance + allowed)
    cases = {"linear": ~line.bends, "optimum": line.turns, "logarithm": logarithm}
    return np.select(list(cases.values()), list(cases), "curved"), line.slopes


def _counting_failures(
    bounds: Bounds, fit: ChosenFit, design: np.ndarray, diverged: np.ndarray
) -> ChosenFit:
    """Where runs stop learning in part of the range, refit with that part as the slow one."""
    cells = np.flatnonzero(shares_differ(bounds, fit, design, diverged) < REJECTED)
    if not cells.size:
        return fit
    lower, upper = bounds.select(cells)
    longest = np.max(np.where(upper < OPEN, upper, lower), axis=(1, 2), keepdims=True)
    waiting = Bounds(np.where(diverged[cells], longest, lower), upper)
    fit = ChosenFit(*map(np.copy, fit))
    fit.put(cells, ChosenFit.of(waiting, lognormal.fit(waiting, design)))
    return fit


def _broken_line(
    scores: Scores, others: np.ndarray, x: np.ndarray, slope: np.ndarray, knot: float
) -> _BrokenLine:
    before, after = np.minimum(x - knot, 0), np.maximum(x - knot, 0)
    design = np.column_stack([others, before, after])
    slopes, p_values = _last_two_terms(scores, design, slope[:, None])
    _, p_bend = _last_two_terms(scores, np.column_stack([others, x, after]), 0)
    turns = (slopes.prod(axis=-1) < 0) & (p_values < _ONE_SIDED).all(axis=-1)
    return _BrokenLine(
        _deviance(scores, design, np.zeros(len(x))), slopes, p_bend[:, 1] < REJECTED, turns
    )


def _last_two_terms(
    scores: Scores, design: np.ndarray, start: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the last two coefficients after a step from `start`, and their one-sided p-values."""
    step, variance, df = sandwich.variances(scores, design)
    value = start + step.coefficients[:, -2:]
    return value, special.stdtr(df[:, -2:], -np.abs(ratio(value, np.sqrt(variance[:, -2:]))))


def _deviance(scores: Scores, design: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """Return the change in deviance, to second order, if μ moves by `offset` and along `design`."""
    moved = scores._replace(score=scores.score - scores.weight * offset[..., None])
    shift = offset + Projection.of(moved, design).shift
    return np.sum(scores.total_weight * shift**2 - 2 * over_seeds(scores.score) * shift, axis=-1)
