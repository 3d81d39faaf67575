"""Interval censoring: a run's time is known only to lie in the gap between two records.

Arrays end in (level, seed), and any axes before those are cells of their own. The rules are ours.
"""

import numpy as np

from plateaux.analysis.statistics.sample import Sample

# Gaps within this factor of each other are spread evenly, and need no rounding to one grid.
_WIDER = 1.9
_ROUNDING = 1e-12  # a time at the edge of a gap must stay on its side


def moved_back(sample: Sample, share: np.ndarray | float) -> Sample:
    """Put each run a `share` of its gap before the record that saw it learn; ½ is the midpoint."""
    return sample._replace(duration=np.maximum(sample.duration - share * sample.resolution, 0))


def rounding_variance(sample: Sample) -> np.ndarray:
    """Return the variance in log time that its gap leaves to each run: width² / 12 (Sheppard)."""
    middle = np.where(sample.resolution > 0, sample.duration - sample.resolution / 2, 1)
    return (sample.resolution / middle) ** 2 / 12


def spread_evenly(sample: Sample) -> tuple[Sample, np.ndarray]:
    """Spread the k runs of a level that share a gap over it, at (i + ½) / k for i from 0.

    The second result gives each run the seed position of one run of its tie.
    """
    order = np.lexsort((sample.resolution, sample.event, sample.duration), axis=-1)
    starts_a_tie = np.zeros(order.shape, bool)
    starts_a_tie[..., 0] = True
    for key in sample.duration, sample.resolution, sample.event:
        ordered = np.take_along_axis(key, order, -1)
        starts_a_tie[..., 1:] |= ordered[..., 1:] != ordered[..., :-1]
    starts = np.flatnonzero(starts_a_tie)
    sizes = np.diff(starts, append=order.size)
    first = starts.repeat(sizes)
    places = (np.arange(order.size) - first + 0.5) / sizes.repeat(sizes)
    share, tie = np.empty(order.shape), np.empty_like(order)
    np.put_along_axis(share, order, places.reshape(order.shape), -1)
    np.put_along_axis(tie, order, order.take(first).reshape(order.shape), -1)
    return moved_back(sample, share), tie


def without_too_fast(sample: Sample, others_needed: int) -> Sample:
    """Leave out the groups that are too fast for their records, if enough others remain.

    Arrays are (row, group, level, seed). A group is too fast if most runs of one of its levels had
    learned by their first record. Their times are only bounds, which would shrink a factor or
    flatten a slope.
    """
    too_fast = (sample.n_left_censored > sample.n / 2).any(axis=-1)
    usable = sample.all_levels_learn & ~too_fast
    enough = usable.sum(axis=-1, keepdims=True) >= others_needed
    return sample.without((too_fast & enough)[..., None, None])


def on_common_grid(sample: Sample) -> Sample:
    """Give each run the gap of any much coarser log that holds it, so that the two runs tie.

    Without this the same runs would seem to differ when one level is logged less often.
    """
    sample = _without_zeros(sample)
    duration, resolution = sample.duration.copy(), sample.resolution.copy()
    finest = np.min(resolution, axis=(-2, -1), where=sample.event, initial=np.inf)
    for cell in map(tuple, np.argwhere(resolution.max(axis=(-2, -1)) > _WIDER * finest)):
        _coarsen(duration[cell], resolution[cell], sample.event[cell])
    return sample._replace(duration=duration, resolution=resolution)


def _without_zeros(sample: Sample) -> Sample:
    """A time of 0 has no logarithm, so make it a gap that ends before every other run."""
    duration = sample.duration
    positive = np.isfinite(duration) & (duration > 0)
    earliest = np.min(duration, axis=(-2, -1), where=positive, initial=np.inf, keepdims=True)
    before_all = np.where(np.isfinite(earliest), earliest / 4, 1)
    zero = sample.event & (duration == 0)
    return sample._replace(
        duration=np.where(duration == 0, before_all, duration),
        resolution=np.where(zero, before_all, np.fmin(sample.resolution, duration)),
    )


def _coarsen(duration: np.ndarray, resolution: np.ndarray, event: np.ndarray) -> None:
    """Round the runs of one cell, in place."""
    # The gaps that lie within no other gap, in order.
    ends, starts = duration[event], (duration - resolution)[event]
    order = np.lexsort((-ends, starts))
    ends, starts = ends[order], starts[order]
    outermost = ends > np.append(0, np.maximum.accumulate(ends)[:-1])
    ends, starts = ends[outermost], starts[outermost]

    # The one of them that holds each run, if it is much wider than the run's own.
    middle = (duration - resolution / 2) * (1 - _ROUNDING)
    gap = np.maximum(starts.searchsorted(middle) - 1, 0)
    start, end = starts[gap], ends[gap]
    held = (start < middle) & (middle <= end) & (end - start > _WIDER * resolution)

    learned = held & event
    stopped_within = held & ~event & (duration < end * (1 - _ROUNDING))
    duration[learned], resolution[learned] = end[learned], (end - start)[learned]
    duration[stopped_within] = np.maximum(start * (1 + _ROUNDING), _ROUNDING * end)[stopped_within]
