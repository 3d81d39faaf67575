"""Runs whose times are known only to lie in the gap between two records.

Arrays end in (level, seed), and any axes before those are cells of their own.
"""

import numpy as np

from plateaux.analysis.statistics.sample import Sample

# Gaps within this factor of each other are spread evenly, and need no rounding to one grid.
_WIDER = 1.9
_ROUNDING = 1e-12  # a time at the edge of a gap must stay on its side


def on_common_grid(sample: Sample) -> Sample:
    """Give each run the gap of any much coarser log that holds it, so that the two runs tie.

    Without this the same runs would seem to differ when one level is logged less often. A time of
    0 becomes a gap that ends before every other run.
    """
    sample = _without_zeros(sample)
    duration, resolution = sample.duration.copy(), sample.resolution.copy()
    finest = np.min(resolution, axis=(-2, -1), where=sample.event, initial=np.inf)
    for cell in map(tuple, np.argwhere(resolution.max(axis=(-2, -1)) > _WIDER * finest)):
        _coarsen(duration[cell], resolution[cell], sample.event[cell])
    return sample._replace(duration=duration, resolution=resolution)


def _without_zeros(sample: Sample) -> Sample:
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
    ends, starts = duration[event], (duration - resolution)[event]
    order = np.lexsort((-ends, starts))
    ends, starts = ends[order], starts[order]
    outermost = ends > np.append(0, np.maximum.accumulate(ends)[:-1])
    ends, starts = ends[outermost], starts[outermost]
    middle = (duration - resolution / 2) * (1 - _ROUNDING)
    gap = np.maximum(starts.searchsorted(middle) - 1, 0)
    start, end = starts[gap], ends[gap]
    held = (start < middle) & (middle <= end) & (end - start > _WIDER * resolution)
    learned, waiting = held & event, held & ~event & (duration < end * (1 - _ROUNDING))
    duration[learned], resolution[learned] = end[learned], (end - start)[learned]
    duration[waiting] = np.maximum(start * (1 + _ROUNDING), _ROUNDING * end)[waiting]


def moved_back(sample: Sample, share: np.ndarray | float) -> Sample:
    """Put each run a `share` of its gap before the record that saw it learn."""
    return sample._replace(duration=np.maximum(sample.duration - share * sample.resolution, 0))


def spread_evenly(sample: Sample) -> tuple[Sample, np.ndarray]:
    """Spread the tied runs of each level evenly over their gap.

    The second result gives each run the seed position of one run of its tie.
    """
    order = np.lexsort((sample.resolution, sample.event, sample.duration), axis=-1)
    new = np.zeros(order.shape, bool)
    new[..., 0] = True
    for key in sample.duration, sample.resolution, sample.event:
        ordered = np.take_along_axis(key, order, -1)
        new[..., 1:] |= ordered[..., 1:] != ordered[..., :-1]
    starts = np.flatnonzero(new)
    sizes = np.diff(starts, append=new.size)
    first = starts.repeat(sizes)
    places = (np.arange(new.size) - first + 0.5) / sizes.repeat(sizes)
    share, tie = np.empty(order.shape), np.empty_like(order)
    np.put_along_axis(share, order, places.reshape(order.shape), -1)
    np.put_along_axis(tie, order, order.take(first).reshape(order.shape), -1)
    return moved_back(sample, share), tie


def rounding_variance(sample: Sample) -> np.ndarray:
    """Return the variance in log time that its gap leaves to each run: width² / 12 (Sheppard)."""
    middle = np.where(sample.resolution > 0, sample.duration - sample.resolution / 2, 1)
    return (sample.resolution / middle) ** 2 / 12
