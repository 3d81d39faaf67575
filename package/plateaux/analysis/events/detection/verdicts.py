"""Decide what became of each run: a transition, smooth progress, or nothing."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from plateaux.analysis._arrays import at
from plateaux.analysis.events.detection.metrics import Metric
from plateaux.analysis.events.detection.plateaus import Fall, Shoulders, nearest_level
from plateaux.analysis.events.detection.smoothing import OCTAVE, Curves
from plateaux.variables import STATUSES

LEARNED, NO_PLATEAU, CENSORED, STALLED, DIVERGED, MISSING = range(len(STATUSES))
_DEEP = 15  # a loss that falls by this factor has done more than start up
_MODEST = 4  # after so deep a fall, one by less than this factor is not the first transition


class RunFacts(NamedTuple):
    """What is known of each run besides its curve."""

    chance: np.ndarray  # the gap of predicting the mean, or NaN
    diverged: np.ndarray
    stopped: np.ndarray  # before the last time of the data, and without diverging

    def select(self, rows: np.ndarray) -> "RunFacts":
        return RunFacts(*(array[rows] for array in self))


def first_fall(
    curves: Curves, shoulders: Shoulders, metric: Metric, runs: RunFacts
) -> tuple[Fall, np.ndarray, np.ndarray]:
    """Return each run's first fall, its status, and whether only its shape speaks for that."""
    start, chance = curves.held[:, 0], runs.chance
    # A loss that goes on from a trained network says nothing of chance.
    far_below = start < chance / 50
    known = np.isfinite(chance) & ~far_below
    # What little is left after a deep, smooth fall holds no first transition.
    remnant = start * (1 / 300 if metric.kind == "loss" else 0.1)
    fall = shoulders.first(known[:, None] | (curves.held > remnant[:, None]))
    if metric.kind == "loss":
        afterthought = (start > _DEEP * fall.before) & (fall.before < _MODEST * fall.after)
        fall = fall._replace(found=fall.found & (known | ~afterthought))
    status = np.full(len(start), LEARNED)
    by_shape = ~fall.found & ~known
    if by_shape.any():
        whole, improved = _smooth_fall(curves, metric, runs.diverged)
        solved = whole.after <= metric.solved
        verdict = np.where(improved | solved | far_below, NO_PLATEAU, CENSORED)
        fall, status = whole.where(by_shape, fall), np.where(by_shape, verdict, status)
        by_shape &= ~solved
    if known.any():
        from_chance, verdict = _fall_from_chance(curves, shoulders, metric, fall, chance)
        fall, status = from_chance.where(known, fall), np.where(known, verdict, status)
    if (cut_short := known & runs.stopped & (status == CENSORED)).any():
        begun = _fall_cut_short(curves, metric, chance)
        cut_short &= begun.found
        fall, status = begun.where(cut_short, fall), np.where(cut_short, LEARNED, status)
    return fall, status, by_shape


def _fall_cut_short(curves: Curves, metric: Metric, chance: np.ndarray) -> Fall:
    """Return the fall of a run that has sunk below chance and ends on its lowest record.

    A loose stopping criterion ends runs just as they start to learn. To censor them would say that
    they were as far from it as any other.
    """
    last = at(curves.gaps, curves.count - 1)
    low = (last <= np.fmin.reduce(curves.gaps, axis=1)) & (
        last < chance - metric.least_fall(chance) / 2
    )
    # One lucky record can meet a criterion too, so those just before it must agree.
    start = np.maximum(curves.last_bin - OCTAVE // 4, 0)
    record = np.arange(curves.gaps.shape[1])
    recent = (record >= curves.edges[start, None]) & (record < curves.count[:, None] - 1)
    plateau = np.minimum(at(curves.held, curves.last_bin - OCTAVE), 1.1 * chance)
    shortfall = np.sum(plateau[:, None] - curves.gaps, axis=1, where=recent)
    error = at(curves.noise.deviation, curves.last_bin) * np.sqrt(recent.sum(axis=1))
    return Fall(low & (shortfall > 2.5 * error), chance, last, start, curves.last_bin + 1)


def _fall_from_chance(
    curves: Curves, shoulders: Shoulders, metric: Metric, fall: Fall, chance: np.ndarray
) -> tuple[Fall, np.ndarray]:
    """Return the fall by which a run first beats chance, and its status."""
    bins = np.arange(curves.held.shape[1])
    least = metric.least_fall(chance)
    doubted = curves.held + 3 * curves.held_error
    for _ in range(3):  # finely recorded, the start-up has shoulders of its own, and so has noise
        later = fall.stop + OCTAVE
        landing = np.array([fall.after, np.where(later < curves.last_bin, at(doubted, later), 0)])
        at_chance = ((landing > chance - least / 2) & (landing < 2.5 * chance)).any(axis=0)
        cut_short = (fall.after > chance) & (fall.stop > curves.last_bin)
        start_up = fall.found & (fall.after > chance / 2) & (at_chance | cut_short)
        if not start_up.any():
            break
        fall = shoulders.first(bins >= fall.stop[:, None] - OCTAVE // 4).where(start_up, fall)

    sure = (curves.held < (chance - least)[:, None]) & (doubted < chance[:, None])
    sure &= curves.held.take(bins + OCTAVE, axis=1, mode="clip") < (chance - least / 2)[:, None]
    beaten, when = sure.any(axis=1), sure.argmax(axis=1)
    # A shoulder that comes long after the run beat chance is not its first transition.
    first = fall.found & ~(beaten & (when + OCTAVE < curves.bin_of(fall.passing(curves, 0.5))))
    # Failing such a shoulder, the fall runs from chance to the first level below it.
    after, stop = nearest_level(
        curves, when, 1, chance - at(curves.held, when + OCTAVE // 2), OCTAVE // 2
    )
    direct = Fall(beaten, chance, np.minimum(after, at(curves.held, when)), 0 * stop, stop + 1)
    half = direct.passing(curves, 0.5)
    arrived = (curves.held < 2 * chance[:, None]).argmax(axis=1)
    waiting = curves.bin_of(half) - OCTAVE // 2
    rested = (half > 3) & (arrived < waiting) & (at(curves.held, waiting) > chance - least / 3)
    status = np.select([first | (beaten & rested), beaten], [LEARNED, NO_PLATEAU], CENSORED)
    return fall.where(first, direct), status


def _smooth_fall(curves: Curves, metric: Metric, diverged: np.ndarray) -> tuple[Fall, np.ndarray]:
    """Return the fall to the lowest level, and whether it is more than a start-up and noise."""
    held, error = curves.held, curves.held_error
    stop = (held + 2 * error).argmin(axis=1)  # no lucky stretch may pass for the lowest level
    first, lowest = held[:, 0], at(held, stop)
    doubt = 3 * curves.noise.deviation[:, 0]  # the first level is a single record
    if metric.kind != "unbounded":
        doubt = np.minimum(doubt, 0.6 * np.abs(first))
    noise = metric.caution * np.hypot(doubt, 3 * at(error, stop))
    fell = (first - lowest > noise) & (first - lowest >= metric.least_fall(first))
    whole = Fall(np.ones_like(fell), first, lowest, 0 * stop, np.where(fell, stop + 1, 0))

    # A start-up is a modest fall that is over at once, and is followed by a plateau.
    deep = _DEEP if metric.kind == "loss" else 3
    stuck, result = diverged & (first < deep * lowest), whole
    for brief, paused, end in _start_ups(curves, metric, whole, doubt):
        settled, later = at(held, end), at(held, end + 3 * OCTAVE)
        least, wobble = metric.least_fall(settled), 2 * at(error, end)
        start_up = brief & (first < deep * settled)
        flat = (settled - later < least / 3 + wobble) & (settled - lowest < least + wobble)
        stuck |= start_up & flat
        whole = whole._replace(after=np.where(start_up & flat, settled, whole.after))
        # If the run goes on to improve, that is its fall.
        remainder = Fall(whole.found, settled, lowest, np.minimum(end, stop), stop + 1)
        result = remainder.where(fell & start_up & paused & (settled - lowest >= least), result)
    return whole.where(stuck, result), fell & ~stuck


def _start_ups(
    curves: Curves, metric: Metric, fall: Fall, doubt: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield two readings of a fall's opening: if it is brief, if it pauses, and its last bin."""
    # A decay that is half over within a small share of the run has ended at eight times that age.
    half = fall.passing(curves, 0.5)
    spent, length = (curves.elapsed[i] - curves.elapsed[0] for i in (half, curves.count - 1))
    small = (fall.before < 3 * fall.after) & (half <= 2)
    end = curves.bin_of(half) + 3 * OCTAVE
    sooner, resting, onward = (at(curves.held, end + n * OCTAVE) for n in (-1, 0, 1))
    paused = sooner - resting + at(curves.held_error, end) < (resting - fall.after) / 6
    paused |= sooner - onward < metric.least_fall(resting) / 3
    yield spent <= length / np.where(small, 4, 40), paused, end

    # Or the first record alone holds it.
    second, eighth = at(curves.records, np.tile([1, 7], (len(half), 1))).T
    abrupt = (curves.count > 8) & (fall.before - second > np.maximum(4 * (second - eighth), doubt))
    yield abrupt, abrupt, curves.bin_of(np.full_like(half, 3))
