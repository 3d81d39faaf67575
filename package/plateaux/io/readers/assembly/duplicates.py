"""Count a run once, however many files hold it."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable

import numpy as np

from plateaux.io.readers.assembly.joining import merged, settings_differ
from plateaux.io.readers.name_parts import seed_in, without_step
from plateaux.io.readers.runs import Options, Passed, Run
from plateaux.io.readers.vocabulary import is_counter
from plateaux.variables.metrics import is_outcome

_RANK = re.compile(r"(?i)(?<![a-z])rank[-_]?(\d+)")
_TELLING = 5  # distinct values; two runs do not share so many by chance
_MOST_ALIKE = 200  # runs that begin alike, with which a run is compared


def without_copies(runs: list[Run], options: Options, passed: list[Passed]) -> list[Run]:
    """Join the runs that have the same curve, and lie where one expects a copy.

    Equal curves are not enough, as a setting that has no effect gives them too.
    """
    n_runs = Counter(run.source for run in runs)
    if len(n_runs) == 1:
        return runs
    runs = _of_first_processes(runs, passed)
    n_named = Counter(_last_part(run) for run in runs)
    form = {run: (run.kind, n_runs[run.source] > 1) for run in runs}

    def may_be_copy(run: Run, group: list[Run]) -> bool:
        """It is in another format, in a folder below, under the same name, or saved earlier."""
        first, name = group[0], _last_part(run)
        is_moved = name == _last_part(first) and n_named[name] == 2 and seed_in(name) is not None
        is_below = first.source.parent in run.source.parent.parents
        return (
            all(form[run] != form[copy] for copy in group)
            or is_moved
            or (is_below and seed_in(run.name) == seed_in(first.name))
            or (run.name != first.name and without_step(run.name) == without_step(first.name))
        )

    groups: dict[Run, list[Run]] = {}
    by_start: dict[Hashable, list[Run]] = defaultdict(list)
    for run in sorted(runs, key=lambda run: (form[run][1], len(run.source.parts))):
        metrics = _compared(run, options)
        starts = [(name, f"{run.curves[name].values[0]:.3g}") for name in metrics]
        for first in dict.fromkeys(r for start in starts for r in by_start[start][:_MOST_ALIKE]):
            if may_be_copy(run, groups[first]) and _is_copy(run, first, metrics):
                groups[first].append(run)
                break
        else:
            groups[run] = [run]
            for start in starts:
                by_start[start].append(run)
    for first, group in groups.items():
        first.name = without_step(first.name) if len(group) > 1 else first.name
    return [merged(groups[run], options, passed) for run in runs if run in groups]


def _of_first_processes(runs: list[Run], passed: list[Passed]) -> list[Run]:
    """In distributed training each process logs the run, under ``rank0``, ``rank1`` and so on."""
    ranks = {run: int(found[1]) for run in runs if (found := _RANK.search(run.name))}
    distinct = set(ranks.values())
    if len(distinct) < 2 or distinct != set(range(len(distinct))):
        return runs
    reason = "is another process of the run that rank 0 logged."
    passed += [Passed(run.source, f"{run.source} {reason}") for run in ranks if ranks[run]]
    return [run for run in runs if not ranks.get(run)]


def _last_part(run: Run) -> str:
    return run.name.rpartition("/")[2]


def _compared(run: Run, options: Options) -> list[str]:
    outcomes = [name for name in run.curves if is_outcome(name) or options.asks_for(name)]
    return outcomes or [name for name in run.curves if not is_counter(name)]


def _is_copy(one: Run, other: Run, metrics: list[str]) -> bool:
    seeds = {run.settings.get("seed", seed_in(run.name)) for run in (one, other)} - {None}
    if len(seeds) > 1 or settings_differ(one, other):
        return False
    n_values = 0
    for name in other.curves.keys() & metrics:
        first, second = one.curves[name].values, other.curves[name].values
        n = min(len(first), len(second))
        if not np.allclose(first[:n], second[:n], rtol=1e-5, atol=0, equal_nan=True):
            return False
        n_values = max(n_values, len(np.unique(first[:n])))
    is_stated_alike = bool(seeds) and len(one.settings.keys() & other.settings.keys()) > 1
    return n_values >= _TELLING or is_stated_alike
