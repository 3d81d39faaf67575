"""The shift in log time between two arms: a test, and the estimate and limits that invert it.

Arrays are (row, cell, arm, seed), as in `contrasts`. The shift is the log of the speed-up, and is
common to the cells of a row. From 8 runs an arm the test is on ranks, and assumes no shape. With
fewer, ranks say too little (3 against 3 cannot give less than p = 0.1), so it is on mean log times.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from plateaux.analysis._arrays import quantiles, ratio
from plateaux.analysis.statistics.inference import contrasts, lognormal
from plateaux.analysis.statistics.inference.contrasts import Contrast, Variance
from plateaux.analysis.statistics.inference.gaps import moved_back, rounding_variance
from plateaux.analysis.statistics.inference.gehan import ARMS, RANKS_FROM, LogTimes, centred
from plateaux.analysis.statistics.inference.rank_tests import permuted
from plateaux.analysis.statistics.inference.sample import Sample

_TOLERANCE = 1e-8  # of the search, on the scale of log time
_NO_SHIFT = 1e-7  # a smaller one is rounding
_NO_DIFFERENCE, _ANY_DIFFERENCE = 1e-13, 1e9  # stand for 0 and infinity in the search
_FARTHEST = 30  # ranges of the log times; a t limit on 1 degree of freedom lies within this
_FEWEST_PAIRS = 4  # for the paired test to stand alone
_FEWEST_RANKS = 4  # runs an arm, for their order alone to reach p = 0.05
_OUTLYING = 5  # median distances from the median: 3.4 σ
_NEGATIVE = 1.5  # the variance of pairs over that without them, at a correlation of −0.5
_SHARED_SEED_LEVEL = 0.05  # of the test of whether a seed favours one arm in every cell
# A grid is coarse if its rounding is more than this share of the variance: a gap of 0.77 σ.
_COARSE = 0.05
_WIDEST_FIT = np.log(10)  # a wider interval means that the gaps leave the fit undetermined


class Design(NamedTuple):
    labelled: bool  # whether the runs at one place along the seed axis share a seed
    rankable: bool = True  # False if the "seeds" are cells, whose times are on different scales


class Shift(NamedTuple):
    value: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    heterogeneity: np.ndarray  # the p-value of one shift for all cells


def has_ranks(sample: Sample, design: Design) -> np.ndarray:
    """Say which rows have enough runs for ranks, in the smaller arm of their average cell."""
    fewest = sample.n.min(axis=-1)
    cells = np.maximum(np.count_nonzero(fewest, axis=-1), 1)
    return design.rankable & (fewest.sum(axis=-1) >= RANKS_FROM * cells)


def has_few_pairs(present: np.ndarray) -> np.ndarray:
    """Say which rows have too few seeds for a paired test alone."""
    return np.maximum(present.sum(axis=-1).min(axis=-1) - 1, 0).sum(axis=-1) < _FEWEST_PAIRS - 1


def is_coarse(sample: Sample) -> np.ndarray:
    """Say in which rows the gaps between records hide much of an arm's spread."""
    learned = LogTimes.of(moved_back(sample, 0.5))._replace(present=sample.event)
    squares = centred(np.where(sample.event, learned.value, 0), learned) ** 2
    rounding = rounding_variance(sample).sum(axis=(1, 3))
    return (rounding > _COARSE * squares.sum(axis=(1, 3))).any(axis=-1)


def test(sample: Sample, design: Design) -> tuple[np.ndarray, np.ndarray]:
    """Return the p-value of no shift, and the sign of the difference."""
    p_value, sign = np.ones((2, len(sample.duration)))
    for rows, method in _methods(sample, design):
        p_value[rows], sign[rows] = method.test()
    return p_value, sign


def rank_estimate(sample: Sample) -> np.ndarray:
    """Return the shift at which Gehan's scores balance; without censoring, Hodges and Lehmann's."""
    return Ranks(sample, labelled=False).estimate()


def estimate(sample: Sample, design: Design, alpha: float) -> Shift:
    """Return the shift with its limits. Every row needs a cell with learners in both arms."""
    found = np.empty((4, len(sample.duration)))
    for rows, method in _methods(sample, design):
        found[:, rows] = method.shift(alpha)
    found[:3] = np.where(np.abs(found[:3]) < _NO_SHIFT, 0, found[:3])
    value, lower, upper, heterogeneity = found
    return Shift(value, np.fmin(lower, value), np.fmax(upper, value), heterogeneity)


def _methods(sample: Sample, design: Design) -> list[tuple[np.ndarray, "Method"]]:
    """Return the methods, each with its rows.

    An outlier, a second hump or a coarse grid blunts the t test, so there the ranks of few runs may
    decide too.
    """
    many, labelled = has_ranks(sample, design), design.labelled
    enough = design.rankable & (sample.n.min(axis=-1) >= _FEWEST_RANKS).any(axis=-1)
    outlying = ~many & enough & (_has_outliers(sample) | is_coarse(sample))
    if outlying.any():
        part = sample.select(outlying)
        means = Means(part, labelled)
        better = Ranks(part, False).test()[0] < means.test()[0]
        outlying[outlying] = better & ~means.pairs_negatively()
    choices = (
        (many, Ranks, labelled),
        (outlying, Ranks, False),
        (~many & ~outlying, Means, labelled),
    )
    return [(rows, kind(sample.select(rows), pair)) for rows, kind, pair in choices if rows.any()]


def _has_outliers(sample: Sample) -> np.ndarray:
    """Say in which rows a run lies far from its arm's median, against the wider arm's spread."""
    logs = LogTimes.spread(sample)
    values, present = (array.reshape(-1, array.shape[-1]) for array in (logs.value, logs.present))
    distance = np.abs(values - quantiles(values, present, 0.5)[0][:, None])
    usual = quantiles(distance, present, 0.5)[0].reshape(sample.n.shape).max(axis=-1)
    farthest = np.max(distance, axis=-1, where=present, initial=0).reshape(sample.n.shape)
    enough = sample.n.min(axis=-1) >= _FEWEST_RANKS
    return (enough & (farthest.max(axis=-1) > _OUTLYING * usual)).any(axis=-1)


class Method:
    """A studentised test of the residuals from a shift, and its inverse."""

    logs: LogTimes
    reach = 1.0  # in ranges of the log times

    def __init__(self, sample: Sample, labelled: bool) -> None:
        self.sample, self.labelled = sample, labelled

    def contrast(self, logs: LogTimes) -> Contrast:
        raise NotImplementedError

    def margin(self, contrast: Contrast, rows: np.ndarray, alpha: float) -> np.ndarray:
        raise NotImplementedError

    def test(self) -> tuple[np.ndarray, np.ndarray]:
        raise NotImplementedError

    def cells(self, contrast: Contrast) -> Variance:
        return (contrasts.paired if self.labelled else contrasts.unpaired)(contrast)

    def estimate(self) -> np.ndarray:
        """Return the middle of the shifts at which the difference is 0."""
        with np.errstate(invalid="ignore"):
            return self._edges(self.logs, self.logs, lambda *_: 0).mean(axis=0)

    def limits(self, for_lower: LogTimes, for_upper: LogTimes, alpha: float) -> np.ndarray:
        return self._edges(for_lower, for_upper, partial(self.margin, alpha=alpha))

    def shift(self, alpha: float) -> Shift:
        value = self.estimate()
        lower, upper = self.limits(self.logs, self.logs, alpha)
        return Shift(value, lower, upper, self.heterogeneity(value))

    def heterogeneity(self, shift: np.ndarray) -> np.ndarray:
        if self.logs.value.shape[1] == 1:
            return np.full(len(shift), np.nan)
        known = np.isfinite(shift)
        contrast = self.contrast(self.logs.less(np.where(known, shift, 0), ARMS))
        return np.where(known, contrasts.heterogeneity(contrast, self.cells(contrast)), np.nan)

    def _edges(self, for_lower: LogTimes, for_upper: LogTimes, margin: Callable) -> np.ndarray:
        """Find the lowest and the highest shift that leave a difference within `margin`."""
        from scipy.optimize.elementwise import find_root

        count = len(for_lower.value)
        logs = LogTimes(*map(np.concatenate, zip(for_lower, for_upper, strict=True)))
        sign = np.repeat([1, -1], count)  # the upper edge is the lower one of the mirrored problem

        def excess(shift: np.ndarray, rows: np.ndarray) -> np.ndarray:
            contrast = self.contrast(logs.select(rows).less(sign[rows] * shift, ARMS))
            allowed = np.minimum(margin(contrast, rows % count), _ANY_DIFFERENCE)
            return sign[rows] * contrast.mean - allowed - _NO_DIFFERENCE

        finite = np.isfinite(logs.value)
        top = np.max(logs.value, axis=(1, 2, 3), where=finite, initial=-np.inf)
        bottom = np.min(logs.value, axis=(1, 2, 3), where=finite, initial=np.inf)
        reach = self.reach * (np.maximum(top - bottom, 0) + 1)
        root = find_root(
            excess,
            (-reach, reach * np.sqrt(1.1)),  # lopsided, to keep off round shifts, where runs tie
            args=(np.arange(len(reach)),),
            tolerances={"xatol": _TOLERANCE, "xrtol": 0},
        )
        found = np.where(root.success, root.x, np.copysign(np.inf, root.f_bracket[0]))
        return (sign * found).reshape(2, count)


class Ranks(Method):
    """Gehan's test within cells, studentised over seeds."""

    def __init__(self, sample: Sample, labelled: bool) -> None:
        super().__init__(sample, labelled)
        self.logs = LogTimes.spread(sample)

    def contrast(self, logs: LogTimes) -> Contrast:
        return contrasts.of_ranks(logs)

    def variance(self, contrast: Contrast) -> Variance:
        if self.labelled:
            return contrasts.by_seed(contrast)
        return contrasts.over_cells(contrasts.unpaired(contrast), contrast.weights)

    def margin(self, contrast: Contrast, rows: np.ndarray, alpha: float) -> np.ndarray:
        return self.variance(contrast).margin(alpha)

    def test(self) -> tuple[np.ndarray, np.ndarray]:
        """The studentised test is too bold in its tails, so a permutation test must agree."""
        contrast = self.contrast(self.logs)
        studentised = self.variance(contrast).p_value(contrast.mean)
        return np.maximum(studentised, permuted(self.logs, self.labelled)), np.sign(contrast.mean)

    def shift(self, alpha: float) -> Shift:
        found = np.empty((4, len(self.logs.value)))
        coarse = is_coarse(self.sample)
        for rows, invert in ((coarse, Ranks._on_coarse_grid), (~coarse, Method.shift)):
            if rows.any():
                found[:, rows] = invert(Ranks(self.sample.select(rows), self.labelled), alpha)
        return Shift(*found)

    def _on_coarse_grid(self, alpha: float) -> Shift:
        """Let a log-normal fit say where runs lie in their gaps, within what any shape allows."""
        late, early = 0.5 + ARMS[:, None], 0.5 - ARMS[:, None]  # for the level, and the reverse
        ends = (LogTimes.of(moved_back(self.sample, share)) for share in (late, early))
        least, most = self.limits(next(ends), next(ends), alpha)
        contrast, modelled = _lognormal(self.sample)
        seen = self.variance(contrast)
        # Where few gaps are occupied the scores hardly vary, and only the model knows its error.
        error = np.vecdot(contrast.weights**2, modelled)
        margin = seen._replace(value=np.maximum(seen.value, error)).margin(alpha)
        fitted = 2 * margin < np.minimum(most - least, _WIDEST_FIT)
        with np.errstate(invalid="ignore"):
            value = np.where(fitted, contrast.mean, (least + most) / 2)
        cells = self.cells(contrast)
        cells = cells._replace(value=np.maximum(cells.value, modelled))
        return Shift(
            value,
            np.where(fitted, contrast.mean - margin, least),
            np.where(fitted, contrast.mean + margin, most),
            contrasts.heterogeneity(contrast, cells),
        )


def _lognormal(sample: Sample) -> tuple[Contrast, np.ndarray]:
    """Fit each cell by interval-censored regression; return also the model's own variance."""
    shape, design = sample.duration.shape, np.column_stack([np.ones(2), ARMS])
    used = sample.n.all(axis=-1)
    bounds = lognormal.Bounds.of(sample.select(used))
    fit = lognormal.fit(bounds, design)
    by_mean, by_spread = lognormal.terms(bounds, fit.model.predictors(fit.parameters)).score
    lever = fit.covariance[:, 1]
    difference, variance, influence = np.zeros(shape[:2]), np.zeros(shape[:2]), np.zeros(shape)
    difference[used], variance[used] = fit.coefficients[:, 1], lever[:, 1]
    influence[used] = by_mean * (lever[:, :2] @ design.T)[..., None]
    influence[used] += by_spread * lever[:, 2, None, None]
    logs = LogTimes.of(sample)
    return Contrast(difference, centred(influence, logs), logs.present), variance


class Means(Method):
    """Student's t on log times: Welch's test, or for labelled seeds the paired one."""

    reach = _FARTHEST

    def __init__(self, sample: Sample, labelled: bool) -> None:
        super().__init__(sample, labelled)
        self.logs = LogTimes.of(moved_back(sample, 0.5))
        arms = rounding_variance(sample).sum(axis=-1) / np.maximum(sample.n, 1) ** 2
        self.rounding = arms.sum(axis=-1)

    def contrast(self, logs: LogTimes) -> Contrast:
        return contrasts.of_means(logs)

    def _edges(self, for_lower: LogTimes, for_upper: LogTimes, margin: Callable) -> np.ndarray:
        """Without censoring the variance is the same at every shift, so there is no search."""
        if (for_lower.event != for_lower.present).any():
            return super()._edges(for_lower, for_upper, margin)
        low, high = self.contrast(for_lower), self.contrast(for_upper)
        return np.array([low.mean - margin(low, np.s_[:]), high.mean + margin(high, np.s_[:])])

    def pairs_negatively(self) -> np.ndarray:
        """Say in which rows a test that ignored the pairs would be too bold."""
        contrast = self.contrast(self.logs)
        own, separate = super().cells(contrast), contrasts.unpaired(contrast)
        return own.value.sum(axis=-1) > _NEGATIVE * separate.value.sum(axis=-1)

    def cells(self, contrast: Contrast) -> Variance:
        return self._guarded(super().cells(contrast), contrast, np.s_[:])

    def _guarded(self, cells: Variance, contrast: Contrast, rows: np.ndarray | slice) -> Variance:
        """Distrust a small spread: that of a few runs beside many, or of runs that share a gap.

        The variance is at least that of the rounding, and grows as if the arms had one spread
        where that is the larger. Cells with one run an arm borrow the spread of the others.
        """
        n = np.maximum(contrast.n, 1)
        parts, freedom = (contrast.influence**2).sum(axis=-1), (n - 1).sum(axis=-1)
        squares = np.sum(parts * n * (n - 1), axis=-1)
        borrowed = squares.sum(axis=-1) / np.maximum(freedom.sum(axis=-1), 1)
        spread = np.where(freedom > 0, ratio(squares, freedom), borrowed[:, None])
        pooled, separate = spread * (1 / n).sum(axis=-1), parts.sum(axis=-1)
        value = cells.value + np.maximum(pooled - separate, 0)
        return cells._replace(value=np.maximum(value, self.rounding[rows]))

    def variances(self, contrast: Contrast, rows: np.ndarray | slice) -> list[tuple[Variance, int]]:
        """Return the tests, of which any may reject, each with the factor on its p-value.

        Three pairs leave the paired test two degrees of freedom, and too little power unless the
        pairing is strong. There Welch's test may decide too, with half of any variance that the
        pairs show beyond it, and the paired test gets half the level. This rule is ours.
        """

        def pooled(cells: Variance) -> Variance:
            return contrasts.over_cells(self._guarded(cells, contrast, rows), contrast.weights)

        welch = pooled(contrasts.unpaired(contrast))
        if not self.labelled:
            return [(welch, 1)]
        pairs = pooled(contrasts.paired(contrast))
        pairs = _allowing_for_shared_seeds(pairs, contrast)
        welch = welch._replace(value=np.maximum(welch.value, (welch.value + pairs.value) / 2))
        return [(welch.where(has_few_pairs(contrast.present), pairs), 1), (pairs, 2)]

    def margin(self, contrast: Contrast, rows: np.ndarray, alpha: float) -> np.ndarray:
        tests = self.variances(contrast, rows)
        return np.min([variance.margin(alpha / factor) for variance, factor in tests], axis=0)

    def test(self) -> tuple[np.ndarray, np.ndarray]:
        contrast = self.contrast(self.logs)
        tests = self.variances(contrast, np.s_[:])
        p_values = [factor * variance.p_value(contrast.mean) for variance, factor in tests]
        return np.min(p_values, axis=0), np.sign(contrast.mean)

    def shift(self, alpha: float) -> Shift:
        """An arm that has mostly learned by its first record may be any number of times faster."""
        found, sample = super().shift(alpha), self.sample
        first = sample.event & (sample.resolution >= sample.duration)
        unseen = 2 * first.sum(axis=(1, 3)) > sample.n.sum(axis=1)
        lower = np.where(unseen[:, 1], -np.inf, found.lower)
        upper = np.where(unseen[:, 0], np.inf, found.upper)
        if unseen.any():
            late = LogTimes.of(moved_back(sample, np.where(unseen, 0, 0.5)[:, None, :, None]))
            least, most = self.limits(late, late, alpha)
            lower, upper = np.minimum(lower, least), np.maximum(upper, most)
        value = np.select([unseen.all(axis=-1), *unseen.T], [np.nan, np.inf, -np.inf], found.value)
        return Shift(value, lower, upper, found.heterogeneity)


def _allowing_for_shared_seeds(independent: Variance, contrast: Contrast) -> Variance:
    """Take each seed as one observation if it evidently favours the same arm in every cell.

    The ratio of the two variances, over the number of cells, then exceeds its beta distribution.
    """
    cells = np.count_nonzero(contrast.weights, axis=-1)
    if cells.max() < 2:
        return independent
    shared = contrasts.by_seed(contrast)
    half = shared.freedom / 2
    most = cells * special.betaincinv(half, half * (cells - 1), 1 - _SHARED_SEED_LEVEL)
    return shared.where(shared.value > most * independent.value, independent)
