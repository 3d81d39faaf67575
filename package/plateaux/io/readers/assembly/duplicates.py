"""Count a run once, however many files hold it."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable

import numpy as np

from plateaux.io.readers.assembly.joining import merged, settings_differ
from plateaux.io.readers.name_parts import seed_in, seeds_in, without_step
from plateaux.io.readers.options import Options
from plateaux.io.readers.runs import Run, Skipped
from plateaux.variables.metrics import is_outcome

_RANK = re.compile(r"(?i).*(?<![a-z])rank[-_]?(\d+)")  # the last in a path
_COPY = re.compile(r" \(\d+\)(?=/|$)")  # as a browser names a second download
_TELLING = 5  # distinct values; two runs do not share so many by chance
_MOST_ALIKE = 200  # runs that begin alike, with which a run is compared


def drop_duplicates(runs: list[Run], options: Options, skipped: list[Skipped]) -> list[Run]:
    """Join the runs that have the same curve, and lie where one expects a copy.

    Equal curves are not enough, as a setting that has no effect gives them too.
    """
    n_runs_in = Counter(run.source for run in runs)
    if len(n_runs_in) == 1:
        return runs
    runs = _of_first_processes(runs, skipped)
    n_named = Counter(run.basename for run in runs)
    in_names = zip(runs, seeds_in([run.name for run in runs]), strict=True)
    seeds = {run: run.settings.get("seed", in_name) for run, in_name in in_names}
    stem = {run: _COPY.sub("", without_step(run.name)) for run in runs}
    folder = {run: f"{run.source.parent.as_posix()}/" for run in runs}
    is_in_table = {run: n_runs_in[run.source] > 1 for run in runs}

    def may_be_copy(run: Run, group: list[Run]) -> bool:
        first, name = group[0], run.basename
        if all((run.kind, is_in_table[run]) != (copy.kind, is_in_table[copy]) for copy in group):
            # It is in another format, or in a table of all.
            return seeds[run] == seeds[first] or None in (seeds[run], seeds[first])
        is_moved = name == first.basename and n_named[name] == 2 and seed_in(name) is not None
        is_below = folder[run] != folder[first] and folder[run].startswith(folder[first])
        is_snapshot = run.name != first.name and stem[run] == stem[first]
        return seeds[run] == seeds[first] and (is_moved or is_below or is_snapshot)

    copies: dict[Run, list[Run]] = {}  # of each original, with itself
    by_first_value: dict[Hashable, list[Run]] = defaultdict(list)  # spares comparing all pairs
    for run in sorted(runs, key=lambda run: (is_in_table[run], len(run.source.parts))):
        metrics = _compared(run, options)
        starts = [(name, f"{run.curves[name].values[0]:.3g}") for name in metrics]
        alike = (other for start in starts for other in by_first_value[start][:_MOST_ALIKE])
        for original in dict.fromkeys(alike):
            if may_be_copy(run, copies[original]) and _is_copy(run, original, metrics):
                copies[original].append(run)
                break
        else:
            copies[run] = [run]
            for start in starts:
                by_first_value[start].append(run)
    for original, group in copies.items():
        if len(group) > 1:
            original.name = stem[original]
    return [merged(copies[run], options, skipped) for run in runs if run in copies]


def _of_first_processes(runs: list[Run], skipped: list[Skipped]) -> list[Run]:
    """In distributed training each process logs the run, under ``rank0``, ``rank1`` and so on."""
    ranks = {run: int(found[1]) for run in runs if (found := _RANK.match(run.name))}
    distinct = set(ranks.values())
    if len(distinct) < 2 or distinct != set(range(len(distinct))):
        return runs
    reason = "is another process of the run that rank 0 logged."
    skipped += [Skipped(run.source, f"{run.source} {reason}") for run in ranks if ranks[run]]
    return [run for run in runs if not ranks.get(run)]


def _compared(run: Run, options: Options) -> list[str]:
    outcomes = [name for name in run.curves if is_outcome(name) or options.asks_for(name)]
    return outcomes or run.metrics


def _is_copy(one: Run, other: Run, metrics: list[str]) -> bool:
    """Say whether two runs are equal as far as both go, in too much for it to be chance."""
    if settings_differ(one, other):
        return False
    n_values = 0
    for name in other.curves.keys() & metrics:
        first, second = one.curves[name].values, other.curves[name].values
        n = min(len(first), len(second))
        if not np.allclose(first[:n], second[:n], rtol=1e-5, atol=0, equal_nan=True):
            return False
        n_values = max(n_values, len(np.unique(first[:n])))
    stated = one.settings.keys() & other.settings.keys()
    is_stated_alike = "seed" in stated and len(stated) > 1
    return n_values >= _TELLING or is_stated_alike
