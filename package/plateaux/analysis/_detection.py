"""Decide what became of each run: a transition, smooth progress, or nothing."""

import numpy as np
import xarray as xr

from plateaux.analysis._metrics import Metric
from plateaux.analysis._plateaus import Fall, Shoulders
from plateaux.analysis._rows import at, quantiles
from plateaux.analysis._smoothing import OCTAVE, Curves, groups
from plateaux.variables import STATUSES

LEARNED, NO_PLATEAU, CENSORED, DIVERGED, MISSING = range(len(STATUSES))
MEASURES = ("critical_time", "resolution", "level_before", "level_after", "width", "relapsed")


def detect(
    values: np.ndarray,
    time: np.ndarray,
    metric: Metric,
    *,
    logged: np.ndarray,
    stopped: np.ndarray,
    diverged: np.ndarray,
    chance: np.ndarray,
    most: int,
) -> dict[str, np.ndarray]:
    """Return the status and measures of the first `most` transitions, as (runs, most).

    Levels are gaps. A run without a transition has the measures of its whole fall, whatever its
    status, and `by_shape` says if that status rests on the shape of the curve alone.
    """
    result: dict[str, np.ndarray] = {
        name: np.full((len(values), most), np.nan) for name in MEASURES
    }
    result["status"] = np.full((len(values), most), CENSORED, np.int8)
    result["by_shape"] = np.zeros(len(values), bool)
    result["first_time"] = np.full(len(values), np.nan)
    for rows, columns in groups(logged):
        whole = len(rows) * len(columns) == values.size
        pick = np.s_[:] if whole else np.ix_(rows, columns)
        # Losses on their way to overflow must survive being squared.
        gaps = metric.gap(np.clip(values[pick].astype(float, copy=False), -1e100, 1e100))
        count = np.count_nonzero(logged[pick], axis=1)
        curves = Curves(gaps, time[columns], count, stopped[rows], metric.kind == "loss")
        shoulders = Shoulders(curves, metric)
        fall, status, by_shape = _first_fall(
            curves, shoulders, metric, chance[rows], diverged[rows]
        )
        result["by_shape"][rows], result["first_time"][rows] = by_shape, curves.time[0]
        for rank in range(most):
            measures, middle = _measure(curves, fall)
            for name, measure in (measures | {"status": status}).items():
                result[name][rows[fall.found], rank] = measure[fall.found]
            if rank + 1 == most or not fall.found.any():
                break
            fall = _next_fall(curves, shoulders, metric, fall, middle)
            status = np.full_like(status, LEARNED)
    return result


def _first_fall(
    curves: Curves, shoulders: Shoulders, metric: Metric, chance: np.ndarray, diverged: np.ndarray
) -> tuple[Fall, np.ndarray, np.ndarray]:
    """Return each run's first fall, its status, and whether only its shape speaks for that."""
    start = curves.held[:, 0]
    # A loss that has been rescaled, or that goes on from a trained network, says nothing of chance.
    far_below = start < chance / 50
    chance = np.where(far_below, np.nan, chance)
    known = np.isfinite(chance)
    # What little is left after a deep, smooth fall holds no first transition.
    remnant = start * (1 / 300 if metric.kind == "loss" else 0.1)
    allowed = known[:, None] | (curves.held > remnant[:, None])
    fall = shoulders.first(allowed)
    to_chance = (fall.after > chance - metric.least_fall(chance) / 2) & (fall.after < 2.5 * chance)
    cut_short = (fall.after > chance) & (fall.stop > curves.last_bin)
    start_up = fall.found & (to_chance | cut_short)
    if start_up.any():
        bins = np.arange(allowed.shape[1])
        fall = shoulders.first(bins >= fall.stop[:, None] - OCTAVE // 4).where(start_up, fall)

    whole, improved = _whole_fall(curves, metric, chance)
    at_once = curves.bin_of(np.minimum(4, curves.count - 1))
    beat_chance = at(curves.held, at_once) < chance - metric.least_fall(chance)
    fall = fall._replace(found=fall.found & ~beat_chance)
    sure = known | (whole.after <= metric.solved)
    smooth = np.where(known, improved, improved & ~_stuck(curves, metric, whole, diverged))
    smooth |= (whole.after <= metric.solved) | far_below
    status = np.select([fall.found, smooth], [LEARNED, NO_PLATEAU], CENSORED)
    return fall.where(fall.found, whole), status, ~fall.found & ~sure


def _whole_fall(curves: Curves, metric: Metric, chance: np.ndarray) -> tuple[Fall, np.ndarray]:
    """Return the fall from the first level, or from chance, and whether it is real progress."""
    bins = np.arange(curves.held.shape[1])
    known = np.isfinite(chance)
    before = np.where(known, chance, curves.held[:, 0])
    # Noise is given the benefit of the doubt, so that no lucky stretch passes for the best level.
    error = curves.noise / np.sqrt(
        np.maximum(OCTAVE / 2 * np.diff(curves.edges) / curves.memory, 1)
    )
    doubted = np.where(bins < curves.last_bin[:, None], curves.held + 2 * error, np.inf)
    end = curves.held[:, -1] + 2 * at(curves.noise, curves.last_bin)
    stop = np.where(end < doubted.min(axis=1), curves.last_bin, doubted.argmin(axis=1))
    below = curves.held < (chance - metric.least_fall(chance))[:, None]
    stop = np.where(below.any(axis=1), np.minimum(stop, below.argmax(axis=1) + 2 * OCTAVE), stop)
    after = at(curves.held, stop)
    size = before - after
    real = size > np.where(known, 3 * at(error, stop), 4 * curves.noise[:, 0])
    improved = real & (size >= metric.least_fall(before))
    found = np.ones(len(size), bool)
    return Fall(found, before, after, 0 * stop, np.where(improved, stop + 1, 0)), improved


def _stuck(curves: Curves, metric: Metric, whole: Fall, diverged: np.ndarray) -> np.ndarray:
    """Tell which falls look like a start-up: modest, over at once, and followed by a plateau."""
    half = whole.passing(curves, 0.5)
    spent, length = (curves.elapsed[i] - curves.elapsed[0] for i in (half, curves.count - 1))
    small = whole.before < 3 * whole.after
    modest = whole.before < (20 if metric.kind == "loss" else 3) * whole.after
    brief = (spent <= length / 40) | (small & (half <= 2) & (spent <= length / 4))
    settled, later = (at(curves.held, curves.bin_of(half) + n * OCTAVE) for n in (3, 6))
    allowance = metric.least_fall(settled)
    wobble = 2 * at(curves.noise, curves.bin_of(half) + 3 * OCTAVE)
    flat = (settled - later < allowance / 3 + wobble) & (settled - whole.after < allowance + wobble)
    return modest & (diverged | (brief & flat))


def _next_fall(
    curves: Curves, shoulders: Shoulders, metric: Metric, last: Fall, middle: np.ndarray
) -> Fall:
    bins = np.arange(curves.held.shape[1])
    below = curves.held < (last.after + (last.before - last.after) / 4)[:, None]
    allowed = last.found[:, None] & (bins >= curves.bin_of(middle)[:, None]) & below
    fall = shoulders.first(allowed & (curves.held > 1e-9 * curves.held[:, :1]))
    return fall._replace(found=fall.found & (fall.passing(curves, 0.5) > middle))


def _measure(curves: Curves, fall: Fall) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Return the `MEASURES` of a fall, and the record at which it is half over."""
    time, size = curves.time, fall.before - fall.after

    def moment(share: float) -> np.ndarray:
        record = fall.passing(curves, share)
        above, below = at(curves.records, record - 1), at(curves.records, record)
        part = (fall.before - share * size - below) / np.where(above > below, above - below, np.inf)
        return time[record] - np.clip(part, 0, 1) * (time[record] - time[np.maximum(record - 1, 0)])

    middle = fall.passing(curves, 0.5)
    bins = np.arange(curves.held.shape[1])
    back = (bins >= fall.stop[:, None]) & (curves.held > (fall.before - size / 2)[:, None])
    measures = {
        "critical_time": time[middle],
        "resolution": np.diff(time, prepend=min(time[0], 0))[middle],
        "level_before": fall.before,
        "level_after": fall.after,
        "width": np.maximum(moment(0.9) - moment(0.1), 0),
        "relapsed": back.any(axis=1) & (fall.stop > 0),
    }
    return measures, middle


def consult_other_runs(found: xr.Dataset, metric: Metric) -> None:
    """Judge by level the runs whose shape left room for doubt, if others show the plateau."""
    doubtful = found["by_shape"].values
    status, before, after, time, resolution = (
        found[name].values[..., 0]
        for name in ("status", "level_before", "level_after", "critical_time", "resolution")
    )
    learned = status == LEARNED
    if not doubtful.any() or not learned.any():
        return
    seed = found["by_shape"].get_axis_num("seed") if "seed" in found.dims else None
    # Other conditions may have another plateau, so they only vouch for a run that ends as they do.
    plateau, floor = _shared_levels(before, after, learned, None)
    low = after <= floor + (plateau - floor) / 10
    high = np.zeros_like(low)
    if seed is not None:
        own_plateau, own_floor = _shared_levels(before, after, learned, seed)
        shown = np.isfinite(own_plateau)
        plateau = np.where(shown, own_plateau, plateau)
        low = np.where(shown, after <= (own_plateau + own_floor) / 2, low)
        high = after > own_plateau - metric.least_fall(own_plateau)
    status[doubtful & low] = NO_PLATEAU
    status[doubtful & high] = CENSORED
    at_once = doubtful & low & (before <= (plateau + after) / 2)
    time[at_once] = found["first_time"].values[at_once]
    resolution[at_once] = np.maximum(time[at_once], 0)


def _shared_levels(
    before: np.ndarray, after: np.ndarray, learned: np.ndarray, axis: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the median levels of the learned runs along `axis`; NaN if their plateaus differ."""
    shape = [1 if axis in (None, i) else n for i, n in enumerate(before.shape)]
    before, after, learned = (
        x.reshape(1, -1) if axis is None else np.moveaxis(x, axis, -1).reshape(-1, x.shape[axis])
        for x in (before, after, learned)
    )
    low, plateau, high = quantiles(before, learned, 0.25, 0.5, 0.75)
    plateau = np.where(high - low <= plateau / 5, plateau, np.nan)
    return plateau.reshape(shape), quantiles(after, learned, 0.5)[0].reshape(shape)
