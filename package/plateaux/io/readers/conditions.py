"""Work out the condition and the seed of each run from all that is known of it."""

import itertools
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from plateaux.io.readers import vocabulary as usual
from plateaux.io.readers.names import Names, is_made_up, read_names, without_seed
from plateaux.io.readers.runs import Options, Run
from plateaux.io.tables.cells import number
from plateaux.variables.metrics import is_outcome, words
from plateaux.variables.names import answers_to, find_column, name_key

NAME = "condition"  # of the condition that only the names of runs tell
_RESULTS = {"final", "best", "took", "duration", "elapsed", "runtime", "seconds", "solved"}
_RESULTS |= {"converged", "diverged", "grokked", "done", "finished"}
_ID = 10**6  # A larger number that no two runs share is a job's number or a time.


class Source(IntEnum):
    """Where a value comes from. A later source shows more surely that it was set, not measured."""

    CURVE = 0  # a logged number that never changes
    NAME = 1  # the part of a name that is no setting
    FACT = 2  # a column of a table, or a value beside the records
    KEY = 3  # lr_0.1 in a name
    STATED = 4
    USER = 5


class Setting(NamedTuple):
    values: list[Any]  # for each run; None if it has none
    source: Source


class Labels(NamedTuple):
    conditions: dict[str, list[Any]]
    seeds: list[Any]
    are_seeds: bool  # False: they only count the runs or name them, so runs do not pair by them
    others: dict[str, list[Any]]  # settings that differ, but make no further conditions
    fixed: dict[str, Any]


def label_runs(runs: list[Run], judged: list[str], options: Options) -> Labels:
    """Return the labels of `runs`. No two of them get the same condition and seed."""
    known, fixed = _known(runs, judged)
    stated = _stated_seeds(known, fixed, len(runs), options)
    names = read_names([run.name for run in runs], set(stated) - {None})
    is_overridden = len(set(stated)) == 1 and len(set(names.seeds)) > 1 and not options.seed
    seeds = [
        b if a is None or is_overridden else a for a, b in zip(stated, names.seeds, strict=True)
    ]
    _add_names(known, fixed, names)
    asked = _asked(known, fixed, len(runs), options)
    own = [
        (seed if seed is not None else run.name, run.attempt)
        for seed, run in zip(seeds, runs, strict=True)
    ]
    if options.by is not None and options.narrow:
        chosen = asked
        if needed := _needed(known, asked, own, names):
            raise _indistinct(needed, known, options)
    else:
        chosen = asked + _designed(known, asked, seeds)
        if not chosen and not fixed and None in seeds:
            chosen = _by_names_alone(known, names)
        chosen += _needed(known, chosen, own, names)
    dims = _fewest(known, chosen)
    first = asked if options.narrow else [n for n in asked if n in runs[0].fields]
    dims = first + sorted(set(dims) - set(first), key=name_key)
    conditions = _rows(known, dims, len(runs))
    seeds, are_seeds = _seeds(runs, seeds, names, conditions)
    others = {
        name: values
        for name, (values, source) in known.items()
        if name not in dims
        and source in (Source.FACT, Source.STATED)
        and not (usual.is_incidental(name) or usual.is_secret(name))
        and (name in chosen or _is_numeric(values) or len(set(values)) < len(runs))
    }
    return Labels({name: known[name].values for name in dims}, seeds, are_seeds, others, fixed)


def _known(runs: list[Run], judged: list[str]) -> tuple[dict[str, Setting], dict[str, Any]]:
    """Return the settings that differ between runs, and those that do not."""
    known: dict[str, Setting] = {}
    fixed: dict[str, Any] = {}
    for name in dict.fromkeys(name for run in runs for name in run.curves):
        if name not in judged and not is_outcome(name) and not usual.is_counter(name):
            curves = [run.curves[name].values if name in run.curves else None for run in runs]
            if all(c is not None and len(c) > 1 and (c == c[0]).all() for c in curves):
                values = [curve[0].item() for curve in curves if curve is not None]
                known |= {name: Setting(values, Source.CURVE)} if len(set(values)) > 1 else {}
    for source, stated in (
        (Source.FACT, [run.facts for run in runs]),
        (Source.STATED, [run.settings for run in runs]),
        (Source.USER, [run.fields for run in runs]),
    ):
        for name in dict.fromkeys(name for own in stated for name in own):
            values = [_label(own.get(name), source) for own in stated]
            # A run that has saved no settings at all does not make every setting differ.
            distinct = {value for value, own in zip(values, stated, strict=True) if own}
            if len(distinct) > 1 or source == Source.USER:
                if (other := find_column(list(known), name)) and source == Source.USER:
                    del known[other]
                known[name] = Setting(values, source)
            elif name not in known:
                fixed[name] = next(own[name] for own in stated if name in own)
    return known, {name: value for name, value in fixed.items() if name not in known}


def _label(value: Any, source: Source) -> Any:
    if isinstance(value, list | tuple | dict | set) or not isinstance(
        value, str | int | float | None
    ):
        return str(value)
    if source == Source.USER and isinstance(value, str) and not value.isalpha():
        return value if number(value) is None else number(value)
    return None if value != value else value


def _stated_seeds(
    known: dict[str, Setting], fixed: dict[str, Any], n_runs: int, options: Options
) -> list[Any]:
    """Take the seed out of the settings."""
    if options.seed:
        name = find_column([*known, *fixed], options.seed) or find_column([*known, *fixed], "seed")
        if name is None:
            choices = [*known, *fixed]
            raise ValueError(f"The logs have no column {options.seed!r}; choose from {choices}.")
    else:
        free = [name for name in known if not find_column(options.by or (), name)]
        candidates = usual.named_as(free, usual.SEEDS) + usual.named_as(fixed, usual.SEEDS)
        name = next(iter(candidates), None)
    if name in known:
        return [_label(seed, Source.USER) for seed in known.pop(name).values]
    return [_label(fixed.pop(name), Source.USER) if name else None] * n_runs


def _add_names(known: dict[str, Setting], fixed: dict[str, Any], names: Names) -> None:
    """Add the settings in names, and the rest of them as far as runs share it."""
    for key, values in names.settings.items():
        fixed.pop(key, None)  # A file that all runs share has the default, which they overrode.
        known[f"{key}_in_name" if key in known else key] = Setting(values, Source.KEY)
    shared = names.rests
    while len(set(shared)) == len(shared) > 1 and any("/" in rest for rest in shared):
        shared = [rest.rpartition("/")[0] for rest in shared]
    if 1 < len(set(shared)) < len(shared):
        known[_free_name(known)] = Setting([rest or "unnamed" for rest in shared], Source.NAME)


def _free_name(known: dict[str, Setting]) -> str:
    return next(name for name in (NAME, "name", "path", "full_path") if name not in known)


def _asked(
    known: dict[str, Setting], fixed: dict[str, Any], n_runs: int, options: Options
) -> list[str]:
    """Return the conditions of the user's `pattern` and `by`, in the user's spelling."""
    asked = [name for name, setting in known.items() if setting.source == Source.USER]
    for name in options.by or ():
        choices = [*known, *fixed]
        nested = [choice for choice in choices if answers_to(choice, name)]
        found = find_column(choices, name) or (nested[0] if len(nested) == 1 else None)
        if found is None:
            raise ValueError(
                f"by={name!r} is not a column or a setting; choose from {choices[:40]}, "
                "or take it from the names of files with pattern=."
            )
        values = (
            known.pop(found).values
            if found in known
            else [_label(fixed.pop(found), Source.STATED)] * n_runs
        )
        spelt = name if options.narrow else found
        known[spelt] = Setting(values, Source.USER)
        asked = [other for other in asked if other != found] + [spelt]
    return asked


def _rows(known: dict[str, Setting], names: Iterable[str], n_runs: int) -> list[tuple[Any, ...]]:
    return list(zip(*(known[name].values for name in names), strict=True)) or [()] * n_runs


def _count(known: dict[str, Setting], names: Iterable[str], *more: Sequence[Any]) -> int:
    """Count the combinations of the settings `names` and `more`."""
    return len(set(zip(*(known[name].values for name in names), *more, strict=True))) or 1


def _is_numeric(values: list[Any]) -> bool:
    return all(isinstance(value, int | float | None) for value in values)


def _may_be_condition(name: str, setting: Setting) -> bool:
    """Rule out where and when a run took place, and how it went."""
    is_unsure = setting.source < Source.KEY or len(set(setting.values)) == len(setting.values)
    is_result = words(name) & _RESULTS or (is_outcome(name) and _is_numeric(setting.values))
    return not (usual.is_incidental(name) or usual.is_secret(name) or (is_result and is_unsure))


def _designed(known: dict[str, Setting], asked: list[str], seeds: list[Any]) -> list[str]:
    """Return the settings that were varied on purpose, whether or not the seeds tell runs apart."""
    chosen, own, unsure = [], [], []
    for name, setting in known.items():
        values, source = setting
        counts, is_text = Counter(values), not _is_numeric(values)
        if (
            name in asked
            or not _may_be_condition(name, setting)
            or _follows_seed(name, values, seeds)
        ):
            continue
        if len(counts) == len(values) and (is_text or not usual.is_usual_setting(name)):
            # A value for each run may be a setting of a search, or just its name or its number.
            is_setting = (
                usual.is_usual_setting(name) and len(set(seeds)) == 1
                if is_text
                else source >= Source.KEY and all(abs(value or 0) < _ID for value in values)
            )
            own += [name] if is_setting else []
        elif source >= Source.KEY or is_text or usual.is_usual_setting(name):
            chosen.append(name)
        elif len(set(counts.values())) == 1 and not isinstance(values[0], bool):
            unsure.append(name)
    is_replicated = len(set(seeds)) < len(seeds) == _count(known, asked + chosen, seeds)
    if own and not (is_replicated and len(set(seeds)) > 1):
        chosen += own
    return chosen or (unsure if not asked and len(set(seeds)) == len(seeds) else [])


def _follows_seed(name: str, values: list[Any], seeds: list[Any]) -> bool:
    """Say whether a setting is another seed, or a number that was counted up with the seed."""
    if "seed" in words(name) or usual.named_as([name], usual.REPEATS):
        return True
    if usual.is_usual_setting(name) or not all(type(v) in (int, float) for v in values + seeds):
        return False
    return len({value - seed for value, seed in zip(values, seeds, strict=True)}) == 1


def _by_names_alone(known: dict[str, Setting], names: Names) -> list[str]:
    """With nothing else to go by, ``adam.csv`` and ``sgd.csv`` are conditions."""
    rests = names.rests
    if len(set(rests)) == 1 or all(is_made_up(rest.rpartition("/")[2]) for rest in rests):
        return []
    known[name := _free_name(known)] = Setting([rest or "unnamed" for rest in rests], Source.NAME)
    return [name]


def _needed(
    known: dict[str, Setting], chosen: list[str], own: list[Any], names: Names
) -> list[str]:
    """Return what else it takes to tell apart the runs that have the same seed."""
    n_runs = len(own)
    needed: list[str] = []
    if _count(known, chosen, own) == n_runs:
        return []
    labels = names.rests if len(set(names.rests)) > 1 else list(map(without_seed, names.short))
    if len(set(labels)) < n_runs or not all(map(is_made_up, names.rests)):
        known[_free_name(known)] = Setting([label or "unnamed" for label in labels], Source.NAME)
    doubtful = {
        n for n, s in known.items() if s.source == Source.NAME or not _may_be_condition(n, s)
    }
    for name in sorted(known, key=lambda name: (name in doubtful, -known[name].source)):
        # What differs in every run is no condition, unless all runs have one seed.
        is_shared = len(set(known[name].values)) < n_runs
        if is_shared or (len(set(own)) == 1 and _may_be_condition(name, known[name])):
            gain = _count(known, [*chosen, *needed, name], own) - _count(
                known, chosen + needed, own
            )
            # One run that was done twice does not make its host or its name a condition.
            if gain > (n_runs / 4 if name in doubtful else 0):
                needed.append(name)
    return needed


def _fewest(known: dict[str, Setting], chosen: list[str]) -> list[str]:
    """Leave out the settings that follow from the others, as a model's size from its width."""

    def rank(name: str) -> tuple[Any, ...]:
        values, source = known[name]
        is_named = source > Source.NAME
        is_usual = is_named and usual.is_usual_setting(name)
        is_word = not _is_numeric(values) and len(set(values)) <= 8
        return (
            is_named,
            -len(set(values)),
            is_usual,
            source >= Source.FACT,
            is_word,
            source,
            -len(name),
        )

    dims, n_conditions = list(chosen), _count(known, chosen)
    for name in sorted(chosen, key=rank):
        rest = [other for other in dims if other != name]
        if known[name].source != Source.USER and _count(known, rest) == n_conditions:
            dims = rest
    if len(dims) == 1 and _is_numeric(first := known[dims[0]].values) and None not in first:
        # In a random search, any one setting tells the conditions apart but does not explain them.
        order = np.argsort(first)
        for name in chosen:
            values = known[name].values
            if name not in dims and _is_numeric(values) and None not in values:
                changes = np.diff(np.array(values, float)[order])
                dims += [name] if changes.min() < 0 < changes.max() else []
    return dims


def _seeds(
    runs: list[Run], seeds: list[Any], names: Names, conditions: list[tuple[Any, ...]]
) -> tuple[list[Any], bool]:
    """Return the seeds, or else the numbers or the names of runs, and whether they are seeds."""

    def are_distinct(labels: list[Any]) -> bool:
        return None not in labels and len(set(zip(conditions, labels, strict=True))) == len(runs)

    if are_distinct(seeds):
        return seeds, True
    stated = Counter(pair for pair in zip(conditions, seeds, strict=True) if pair[1] is not None)
    again = [
        run for run, row, seed in zip(runs, conditions, seeds, strict=True) if stated[row, seed] > 1
    ]
    if again and not any(run.attempt for run in runs):
        warnings.warn(
            f"{again[0].source} has the seed and the settings of another run. Both count, and the "
            "runs were numbered; if one repeats the other, leave it out.",
            stacklevel=5,
        )
    if are_distinct(names.repeats) and len(set(names.repeats)) < len(runs):
        return names.repeats, False
    if len(set(names.short)) == len(runs) > 1:
        return names.short, False
    counters: dict[tuple[Any, ...], Iterator[int]] = defaultdict(itertools.count)
    return [next(counters[condition]) for condition in conditions], False


def _indistinct(needed: list[str], known: dict[str, Setting], options: Options) -> ValueError:
    by = [*(options.by or ()), *needed]
    if any(known[name].source == Source.NAME for name in needed):
        remedy = "only their names differ, so leave out by="
    else:
        remedy = f"they differ in {needed}, so give by={by}"
    return ValueError(f"Several runs have the same seed and conditions; {remedy}.")
