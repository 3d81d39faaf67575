"""Decide which of the settings are the conditions, and give each run its seed."""

import itertools
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from plateaux.io.readers import vocabulary as usual
from plateaux.io.readers.names import without_seed
from plateaux.io.readers.naming import NUMBER, Names
from plateaux.io.readers.runs import Options, Run
from plateaux.io.readers.settings import Setting, Settings, Source
from plateaux.variables.metrics import is_outcome, words
from plateaux.variables.names import name_key

_ID = 10**6  # A larger number that no two runs share is a job's number or a time.

Known = dict[str, Setting]


class Labels(NamedTuple):
    conditions: dict[str, list[Any]]
    seeds: list[Any]
    are_seeds: bool  # False: they only count the runs or name them, so runs do not pair by them
    others: dict[str, list[Any]]  # settings that differ, but make no further conditions
    fixed: dict[str, Any]


def label_runs(runs: list[Run], judged: list[str], options: Options) -> Labels:
    """Return the labels of `runs`. No two of them get the same condition and seed."""
    settings = Settings(runs, judged, options)
    known = settings.differ
    by = [settings.take(name, respelt=options.narrow) for name in options.by or ()]
    in_pattern = [n for n in known if known[n].source == Source.USER and n not in by]
    asked = in_pattern + by
    identities = [
        (run.name if seed is None else seed, run.attempt)
        for seed, run in zip(settings.seeds, runs, strict=True)
    ]
    if options.by is not None and options.narrow:
        chosen = asked
        if needed := _needed(settings, asked, identities):
            raise _indistinct(needed, known, options)
    else:
        chosen = asked + _designed(known, asked, settings.seeds)
        needed = _needed(settings, chosen, identities)
        chosen += [name for name in needed if not _is_a_seed(name)]
        if more_seeds := list(filter(_is_a_seed, needed)):  # as data_seed beside seed
            rows = _rows(known, more_seeds, settings.seeds)
            settings.seeds = ["-".join(str(n) for n in row if n is not None) for row in rows]
        _warn_of_open_names(settings, chosen)
    first = asked if options.narrow else in_pattern
    dims = first + sorted(set(_fewest(known, chosen)) - set(first), key=name_key)
    conditions = _rows(known, dims) or [()] * len(runs)
    seeds, are_seeds = _seeds(runs, settings.seeds, settings.names, conditions)
    others = {
        name: setting.values
        for name, setting in known.items()
        if name not in dims
        and setting.source in (Source.FACT, Source.KEY, Source.STATED)
        and not (usual.is_incidental(name) or usual.is_secret(name) or name.endswith("_in_name"))
        and (name in chosen or setting.is_numeric or not setting.is_unique)
    }
    labels = {name: known[name].values for name in dims}
    return Labels(labels, seeds, are_seeds, others, settings.fixed)


def _rows(known: Known, names: Iterable[str], *more: Sequence[Any]) -> list[tuple[Any, ...]]:
    return list(zip(*(known[name].values for name in names), *more, strict=True))


def _count(known: Known, names: Iterable[str], *more: Sequence[Any]) -> int:
    """Count the combinations of the settings `names` and `more`."""
    return len(set(_rows(known, names, *more))) or 1


def _may_be_condition(name: str, setting: Setting) -> bool:
    """Rule out where and when a run took place, what it recorded, and how it went."""
    is_unsure = setting.source < Source.KEY or setting.is_unique
    is_named_so = usual.is_result(name) and (setting.is_numeric or not is_outcome(name))
    is_result = is_unsure and is_named_so  # but loss="mse" is a setting
    is_aside = usual.is_bookkeeping(name) and setting.source != Source.KEY
    return not (usual.is_incidental(name) or usual.is_secret(name) or is_aside or is_result)


def _designed(known: Known, asked: list[str], seeds: list[Any]) -> list[str]:
    """Return the settings that were varied on purpose, whether or not the seeds tell runs apart."""
    chosen: list[str] = []
    searched: list[str] = []
    logged: list[str] = []
    seeds_recur = 1 < len(set(seeds)) < len(seeds)
    for name, setting in known.items():
        values, source = setting
        is_usual = usual.is_usual_setting(name)
        if name in asked or not _may_be_condition(name, setting):
            continue
        if _follows_seed(name, values, seeds):
            continue
        if source == Source.NAME or (is_usual and setting.is_numeric):
            chosen.append(name)
        elif not setting.is_unique:
            (chosen if source >= Source.KEY or is_usual else logged).append(name)
        elif setting.is_numeric:
            if source >= Source.KEY and all(abs(value or 0) < _ID for value in values):
                searched.append(name)
        elif is_usual and len(set(seeds)) == 1:  # Other such text is the name of the run.
            searched.append(name)
    # A value for each run is a setting of a search, unless the seeds already form a grid.
    is_grid = seeds_recur and len(seeds) == _count(known, asked + chosen, seeds)
    chosen += [] if is_grid else searched
    return chosen + [n for n in logged if _was_set(n, known, asked + chosen, seeds_recur)]


def _was_set(name: str, known: Known, chosen: list[str], seeds_recur: bool) -> bool:
    """Say whether a value beside the curves is a setting, and not a result.

    Where seeds recur, they show which settings are `_needed`. Otherwise text is a setting, and a
    number is if several runs have each value.
    """
    is_text = not known[name].is_numeric
    if seeds_recur:
        return is_text and _count(known, [*chosen, name]) == _count(known, chosen)
    is_flag = isinstance(known[name].values[0], bool)
    return is_text or (not is_flag and min(Counter(_rows(known, [*chosen, name])).values()) > 1)


def _is_a_seed(name: str) -> bool:
    is_named_so = any(word.endswith("seed") for word in words(name))
    return is_named_so or bool(usual.named_as([name], usual.REPEATS))


def _follows_seed(name: str, values: list[Any], seeds: list[Any]) -> bool:
    """Say whether a setting is another seed, or a number that was counted up with the seed."""
    if _is_a_seed(name):
        return True
    if usual.is_usual_setting(name) or not all(type(v) in (int, float) for v in values + seeds):
        return False
    return len({value - seed for value, seed in zip(values, seeds, strict=True)}) == 1


def _needed(settings: Settings, chosen: list[str], identities: list[Any]) -> list[str]:
    """Return what else it takes to tell apart the runs that have the same seed or name."""
    known, names, n_runs = settings.differ, settings.names, len(identities)
    if _count(known, chosen, identities) == n_runs:
        return []
    labels = names.rests if len(set(names.rests)) > 1 else list(map(without_seed, names.short))
    if len(set(labels)) < n_runs or any(names.rests):
        settings.add_name(labels)
    unlikely = {name for name in known if not _may_be_condition(name, known[name])}
    doubtful = unlikely | {name for name in known if known[name].source == Source.NAME}
    # Only runs with the same seed prove that something else must differ.
    candidates = known.keys() - unlikely if None in settings.seeds else known.keys()
    needed: list[str] = []
    for name in sorted(candidates, key=lambda n: (n in doubtful, -known[n].source, n)):
        # What differs in every run is a mere label, unless all have one seed or nothing else helps.
        is_a_label = len(set(identities)) > 1 and known[name].source != Source.NAME
        if known[name].is_unique and (is_a_label or name in unlikely):
            continue
        before = _count(known, chosen + needed, identities)
        gain = _count(known, [*chosen, *needed, name], identities) - before
        # One run that was done twice does not make its host or its name a condition.
        if gain > (n_runs / 4 if name in doubtful else 0):
            needed.append(name)
    return needed


def _warn_of_open_names(settings: Settings, chosen: list[str]) -> None:
    """Say how names were read that can be read in two ways, and how to have the other."""
    example = settings.names.short[0].rpartition("/")[2]
    if NUMBER in chosen and NUMBER in settings.names.settings:
        warnings.warn(
            f"The number in names such as {example!r} was read as a setting. If it only counts "
            f"the runs, give seed={NUMBER!r}.",
            stacklevel=5,
        )
    are_pooled = _count(settings.differ, chosen) < len(settings.seeds)
    if settings.are_names_open and are_pooled and None in settings.seeds:
        warnings.warn(
            f"Runs that differ only in names such as {example!r} count as repeats. If each name "
            "is a condition, give by='name'.",
            stacklevel=5,
        )


def _fewest(known: Known, chosen: list[str]) -> list[str]:
    """Leave out the settings that follow from the others, as a model's size from its width."""

    def worth(name: str) -> tuple[Any, ...]:
        """Of settings that follow from each other, keep the one that the user most likely set."""
        values, source = known[name]
        n_levels = len(set(values))
        return (
            source > Source.NAME,
            -n_levels,
            source > Source.NAME and usual.is_usual_setting(name),
            source >= Source.FACT,
            not known[name].is_numeric and n_levels <= 8,
            source,
            -len(name),
        )

    def is_all_numbers(name: str) -> bool:
        return known[name].is_numeric and None not in known[name].values

    dims, n_conditions = list(chosen), _count(known, chosen)
    for name in sorted(chosen, key=worth):
        rest = [other for other in dims if other != name]
        if known[name].source != Source.USER and _count(known, rest) == n_conditions:
            dims = rest
    if len(dims) == 1 and is_all_numbers(dims[0]):
        # In a random search, any one setting tells the conditions apart but does not explain them.
        order = np.argsort(known[dims[0]].values)
        for name in filter(is_all_numbers, chosen):
            changes = np.diff(np.array(known[name].values, float)[order])
            if name not in dims and changes.min(initial=0) < 0 < changes.max():
                dims.append(name)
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
    if names.repeats and are_distinct(names.repeats) and len(set(names.repeats)) < len(runs):
        return names.repeats, False
    if len(set(names.short)) == len(runs) > 1:
        return names.short, False
    counters: dict[tuple[Any, ...], Iterator[int]] = defaultdict(itertools.count)
    return [next(counters[condition]) for condition in conditions], False


def _indistinct(needed: list[str], known: Known, options: Options) -> ValueError:
    by = [*(options.by or ()), *needed]
    if any(known[name].source == Source.NAME for name in needed):
        remedy = "only their names differ, so leave out by="
    else:
        remedy = f"they differ in {needed}, so give by={by}"
    return ValueError(f"Several runs have the same seed and conditions; {remedy}.")
