"""Label runs with their conditions, by as few settings as will do, and with their seeds."""

import itertools
import math
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from plateaux.io.readers import vocabulary as usual
from plateaux.io.readers.conditions.names import NUMBER, Names
from plateaux.io.readers.conditions.roles import Known, columns_of, n_distinct, sort_out
from plateaux.io.readers.conditions.settings import NAME, Settings, Source
from plateaux.io.readers.runs import Options, Run
from plateaux.variables.names import name_key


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
    chosen, unsettled = sort_out(runs, settings, in_pattern + by, options)
    for name in unsettled if options.by is None and options.pattern is None else ():
        if n_distinct(*columns_of(known, [*chosen, name])) > n_distinct(*columns_of(known, chosen)):
            raise _unsettled(name, _fewest(known, chosen), settings)
    first = in_pattern + by if options.narrow else in_pattern
    dims = first + sorted(set(_fewest(known, chosen)) - set(first), key=name_key)
    conditions = list(zip(*columns_of(known, dims), strict=True)) or [()] * len(runs)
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

    def tell_all(names: list[str]) -> bool:
        return n_distinct(*columns_of(known, names)) == n_conditions

    dims, n_conditions = list(chosen), n_distinct(*columns_of(known, chosen))
    asked = [name for name in chosen if known[name].source == Source.USER]
    for name in sorted(chosen, key=worth):
        rest = [other for other in dims if other != name]
        if name not in asked and tell_all(rest):
            dims = rest
    is_sparse = math.prod(len(set(known[name].values)) for name in dims) >= 2 * n_conditions
    if is_sparse and not asked and NAME in chosen and tell_all([NAME]):
        return [NAME]  # Hand-picked conditions form no grid, and go by their names.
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
            stacklevel=6,
        )
    if are_distinct(names.counts) and len(set(names.counts)) < len(runs):
        return names.counts, False
    if len(set(names.short)) == len(runs) > 1:
        return names.short, False
    counters: dict[tuple[Any, ...], Iterator[int]] = defaultdict(itertools.count)
    return [next(counters[condition]) for condition in conditions], False


def _unsettled(name: str, dims: list[str], settings: Settings) -> ValueError:
    """Ask whether runs that differ only in `name` are repeats."""
    rows = zip(settings.differ[name].values, *columns_of(settings.differ, dims), strict=True)
    groups: dict[tuple[Any, ...], dict[Any, str]] = defaultdict(dict)
    for (value, *condition), run in zip(rows, settings.names.short, strict=True):
        groups[tuple(condition)][value] = run
    one, other, *_ = max(groups.values(), key=len).values()
    some = f"Runs such as {one!r} and {other!r}" if one != other else f"Some runs in {one!r}"
    what = "their names" if settings.differ[name].source == Source.NAME else repr(name)
    pooling = f"seed={NUMBER!r}" if name == NUMBER else f"by={dims}"
    return ValueError(
        f"{some} differ only in {what}. If they are repeats, give {pooling}; "
        f"if they are different conditions, give by={[*dims, name]}."
    )
