"""Settle steps that a run logged twice, and join a resumed run to the one that it continues."""

import re
import warnings
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from itertools import pairwise
from operator import itemgetter

import numpy as np

from plateaux.io.readers.name_parts import without_stamps
from plateaux.io.readers.options import Options
from plateaux.io.readers.runs import ROW, Curve, Run, grouped
from plateaux.io.readers.vocabulary import is_counter, is_incidental
from plateaux.variables.metrics import is_outcome
from plateaux.variables.names import natural

_ATTEMPT = re.compile(r"(?i)[-_]?((?<![a-z])(version|part|attempt)[-_]?\d+|resumed?[-_]?\d*)")
# Settings that people change to resume a run.
_LENGTH = re.compile(r"(?i).*(epochs|steps|iters|iterations|ckpt|checkpoint|init_from)")
_NEAR_START = 0.05  # A run that goes back to within this share of its length has started over.
_MOST_ATTEMPTS = 1000  # that void earlier records; each costs a pass over the run


def concatenated(parts: list[Run]) -> Run:
    """Return one run with the records of `parts`, one after another."""
    pieces = defaultdict(list)
    for part in parts:
        for name, curve in part.curves.items():
            pieces[name].append(curve)
    curves = {
        name: Curve(*map(np.concatenate, zip(*own, strict=True))) for name, own in pieces.items()
    }
    problems = {name: text for part in parts for name, text in part.problems.items()}
    return replace(parts[0], curves=curves, problems=problems)


def join_resumed(runs: list[Run]) -> list[Run]:
    """Join each run that begins late to an earlier one with its settings, which got that far."""
    if len({at.item(0) for run in runs for at, _ in run.curves.values()}) == 1:
        return runs
    joined = []
    for attempts in grouped(sorted(runs, key=lambda run: natural(run.name)), _identity).values():
        steps = {run: _steps(run) for run in attempts}
        beginning = min(own[0] for own in steps.values())
        chains: list[list[Run]] = []
        for run in attempts:
            start, gap = steps[run][0], _regular_gap(steps[run])
            ends = [
                (abs(steps[chain[-1]][-1] - start), chain)
                for chain in (reversed(chains) if beginning + 1.5 * gap <= start else ())
                if steps[chain[0]][0] + 1.5 * gap <= start <= steps[chain[-1]][-1] + 2 * gap
            ]
            if ends:  # the one that ended nearest, and of those the latest
                min(ends, key=itemgetter(0))[1].append(run)
            else:
                chains.append([run])
        joined += [concatenated(chain) if len(chain) > 1 else chain[0] for chain in chains]
    return joined


def _regular_gap(steps: np.ndarray) -> float:
    """Return the steps between records, or NaN for a log of episodes, which begins at any step."""
    gaps = np.diff(steps[:6])
    return gaps[0] if len(gaps) and np.ptp(gaps) == 0 else np.nan


def _identity(run: Run) -> Hashable:
    """Return what the attempts at one run have in common."""
    stated = {k: v for k, v in run.settings.items() if not (is_incidental(k) or _LENGTH.match(k))}
    name = _ATTEMPT.sub("", without_stamps(run.name))
    if "seed" in run.fields:
        name = str(run.fields)
    elif "seed" in stated:
        name = re.sub(r"/\d+(?=/|$)", "", name)  # as Sacred numbers its folders
    labels_in_table = run.keys if run.kind.startswith(".") else ()
    return name, labels_in_table, str(sorted(stated.items(), key=str))


def _steps(run: Run) -> np.ndarray:
    return max((run.curves[name].steps for name in run.metrics or run.curves), key=len)


def settle_repeated_steps(runs: list[Run], judged: list[str], options: Options) -> list[Run]:
    """Return the runs with one value for each step, in order.

    A later attempt replaces the steps that it covers. If the `judged` metrics start over, the
    records may as well be two runs, so `repeated` must say which they are.
    """
    steps = np.concatenate([_steps(run) for run in runs[:100]])
    if len(steps) > 20 and np.mean(np.diff(steps) < 0) > 1 / 3:  # The rows were shuffled.
        runs = [replace(run, curves=_sorted_unless_repeated(run.curves)) for run in runs]
    clocks = {id(at): at for run in runs for at, _ in run.curves.values()}
    disordered = {key for key, at in clocks.items() if not _rises(at)}
    if not disordered:
        return runs
    settled = []
    replaced_from: dict[Run, float] = {}
    for run in runs:
        if disordered.isdisjoint(id(at) for at, _ in run.curves.values()):
            settled.append(run)
            continue
        for part in _split(run, judged) if options.repeated == "split" else [run]:
            for name, curve in part.curves.items():
                if name in judged and options.repeated != "last" and _starts_over(curve):
                    raise _two_runs(part, name)
                if (name in judged or is_outcome(name)) and len(clashes := _clashes(curve)):
                    replaced_from.setdefault(part, clashes[0])
            latest = {name: _latest(curve) for name, curve in part.curves.items()}
            settled.append(replace(part, curves=latest))
    if replaced_from and options.repeated != "last":
        run, step = next(iter(replaced_from.items()))
        warnings.warn(
            f"{len(replaced_from)} run(s) logged some steps twice, as after a restart, such as "
            f"{run.source} from step {step:.15g}. The later values were kept.",
            stacklevel=5,
        )
    return settled


def _rises(steps: np.ndarray) -> bool:
    return bool((steps[1:] > steps[:-1]).all())


def _sorted_unless_repeated(curves: dict[str, Curve]) -> dict[str, Curve]:
    clocks = {id(at): at for at, _ in curves.values()}
    orders = {key: np.argsort(at) for key, at in clocks.items()}
    in_order = {key: at[orders[key]] for key, at in clocks.items()}
    if not all(map(_rises, in_order.values())):
        return curves
    return {name: Curve(in_order[id(at)], v[orders[id(at)]]) for name, (at, v) in curves.items()}


def _clashes(curve: Curve) -> np.ndarray:
    """Return the steps that have two different values."""
    order = np.argsort(curve.steps, kind="stable")
    steps, values = curve.steps[order], curve.values[order]
    differ = (values[1:] != values[:-1]) & (np.isfinite(values[1:]) | np.isfinite(values[:-1]))
    return np.unique(steps[1:][(steps[1:] == steps[:-1]) & differ])


def _attempts(steps: np.ndarray) -> np.ndarray:
    """Return where the steps go back, unless they do so often that the rows are out of order."""
    backs = np.flatnonzero(np.diff(steps) < 0) + 1
    return backs if len(backs) <= len(steps) / 4 else backs[:0]


def _fresh_starts(steps: np.ndarray) -> np.ndarray:
    """Return where the steps go back to before the second record, or nearly to the beginning."""
    backs = np.flatnonzero(np.diff(steps) < 0) + 1
    beginning = max(steps[:2].max(), steps.min() + _NEAR_START * np.ptp(steps))
    return backs[steps[backs] < beginning]


def _starts_over(curve: Curve) -> bool:
    """Say whether the records are those of several runs, rather than of one that was resumed."""
    steps, clashes = curve.steps, _clashes(curve)
    n_steps = len(np.unique(steps))
    if 2 * len(clashes) > n_steps and (np.diff(steps) >= 0).all():  # runs whose rows take turns
        return True
    # With no step twice, it takes two long stretches to show that rows are not just out of order.
    is_apart = n_steps == len(steps) and np.diff([0, *_attempts(steps), len(steps)]).min() > 2
    is_doubled = len(clashes) or (is_apart and len(_attempts(steps)) and not _sorted_as_text(steps))
    return bool(is_doubled and len(_fresh_starts(steps)))


def _sorted_as_text(steps: np.ndarray) -> bool:
    """Say whether the steps go 100, 1000, 200, as from a listing of checkpoints."""
    return all(f"{one:.15g}" < f"{other:.15g}" for one, other in pairwise(steps))


def _latest(curve: Curve) -> Curve:
    """Keep the last attempt at each stretch of steps, and of its records the last for each step."""
    steps, values = curve
    if _rises(steps):
        return curve
    keep = np.ones(len(steps), bool)
    if len(_clashes(curve)) or _starts_over(curve):
        for start, end in pairwise([*_attempts(steps)[-_MOST_ATTEMPTS:], len(steps)]):
            keep[:start] &= (steps[:start] < steps[start]) | (steps[:start] > steps[end - 1])
    backwards = np.flatnonzero(keep)[::-1]
    kept = backwards[np.unique(steps[backwards], return_index=True)[1]]
    return Curve(steps[kept], values[kept])


def _split(run: Run, judged: list[str]) -> list[Run]:
    """Begin a new run wherever the steps start over, or with each row of a step."""
    pieces = {}
    for name, (steps, values) in run.curves.items():
        if len(starts := _fresh_starts(steps)):
            attempt = np.searchsorted(starts, np.arange(len(steps)), side="right")
        elif _starts_over(Curve(steps, values)) or 2 * len(np.unique(steps)) <= len(steps):
            attempt = np.arange(len(steps)) - np.searchsorted(steps, steps)
        else:
            attempt = np.zeros(len(steps), int)
        order, ends = np.argsort(attempt, kind="stable"), np.cumsum(np.bincount(attempt))
        pieces[name] = [Curve(steps[rows], values[rows]) for rows in np.split(order, ends[:-1])]
    n_runs = max((len(pieces[name]) for name in judged if name in pieces), default=1)
    # A metric with fewer pieces does not show which runs they belong to.
    whole = {name: own for name, own in pieces.items() if len(own) == n_runs}
    for name in pieces.keys() - whole.keys():
        if name in judged or is_outcome(name):
            message = f"{run.source}: {name!r} is not in every run, and was left out."
            warnings.warn(message, stacklevel=6)
    return [
        replace(run, curves={name: own[i] for name, own in whole.items()}, attempt=i)
        for i in range(n_runs)
    ]


def _two_runs(run: Run, name: str) -> ValueError:
    """Return the refusal of a metric that starts over."""
    steps = run.curves[name].steps
    for other, (own, counts) in run.curves.items():
        is_outer = is_counter(other) and len(own) == len(steps) >= 2 * len(set(counts))
        if is_outer and len(set(zip(own, counts, strict=True))) == len(steps):
            return ValueError(
                f"{run.source}: the steps start again with each {other!r}. Keep the last of each "
                f"with step={other!r}, repeated='last', or count the rows with step={ROW!r}."
            )
    return ValueError(
        f"{run.source} seems to hold more than one run: {name!r} is logged again from step "
        f"{steps[1:][np.diff(steps) <= 0][0]:.15g}. If a column tells the runs apart, name it "
        f"with by=. If it is one run, give step={ROW!r} if only its count started over, and "
        "repeated='last' if its training did. For a new run at each start, give repeated='split'."
    )
