"""Label runs with their conditions, by as few settings as will do, and with their seeds."""

import itertools
import math
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from plateaux.io.readers.conditions.names import NUMBER
from plateaux.io.readers.conditions.roles import choose_conditions, may_count_repeats
from plateaux.io.readers.conditions.settings import CONDITION, Origin, StudySettings
from plateaux.io.readers.options import Options
from plateaux.io.readers.runs import Run
from plateaux.io.readers.vocabulary import is_incidental, is_secret, is_usual_setting
from plateaux.variables.names import name_key


class Labels(NamedTuple):
    """The labels of a study, each as a list over its runs."""

    conditions: dict[str, list[Any]]
    seeds: list[Any]
    are_seeds: bool  # False: they only count the runs or name them, so runs do not pair by them
    others: dict[str, list[Any]]  # settings that differ, but make no further conditions
    fixed: dict[str, Any]


def label_runs(runs: list[Run], judged: list[str], options: Options) -> Labels:
    """Return the labels of `runs`. No two of them get the same condition and seed."""
    study = StudySettings(runs, judged, options)
    varying = study.varying
    by = [study.take(name, rename=not options.keep_others) for name in options.by or ()]
    in_pattern = [
        name for name in varying if varying[name].origin == Origin.USER and name not in by
    ]
    chosen, unclear = choose_conditions(runs, study, in_pattern + by, options)
    if options.by is None and options.pattern is None:
        _refuse_if_ambiguous(study, chosen, unclear)
    first = in_pattern if options.keep_others else in_pattern + by
    dims = first + sorted(set(_fewest(study, chosen)) - set(first), key=name_key)
    seeds, are_seeds = _seeds(runs, study, study.rows(dims))
    others = {
        name: setting.values
        for name, setting in varying.items()
        if name not in dims
        and setting.origin in (Origin.METADATA, Origin.KEY_IN_NAME, Origin.STATED)
        and not (is_incidental(name) or is_secret(name) or name.endswith("_in_name"))
        and (name in chosen or (name != NUMBER and (setting.is_numeric or not setting.is_unique)))
    }
    conditions = {name: varying[name].values for name in dims}
    return Labels(conditions, seeds, are_seeds, others, study.fixed)


def _refuse_if_ambiguous(study: StudySettings, chosen: list[str], unclear: list[str]) -> None:
    """Ask the user if runs that differ in only one thing may or may not be repeats."""
    for name in unclear:
        if study.count([*chosen, name]) > study.count(chosen):
            dims = _fewest(study, chosen)
            raise _ambiguous(
                name, dims, study, f"seed={name!r}" if name == NUMBER else f"by={dims}"
            )
    if set(study.seeds) == {None} and study.count(chosen) == study.n_runs:  # No run has a repeat.
        for name in chosen:
            rest = [other for other in chosen if other != name]
            if may_count_repeats(name, study.varying[name]) and study.count(rest) < study.n_runs:
                raise _ambiguous(name, _fewest(study, rest), study, f"seed={name!r}")


def _ambiguous(name: str, dims: list[str], study: StudySettings, as_repeats: str) -> ValueError:
    run_with_value: dict[tuple[Any, ...], dict[Any, str]] = defaultdict(dict)
    for *condition, value, run in study.rows([*dims, name], study.names.short):
        run_with_value[tuple(condition)][value] = run
    one, other, *_ = max(run_with_value.values(), key=len).values()
    some = f"Runs such as {one!r} and {other!r}" if one != other else f"Some runs in {one!r}"
    what = "their names" if study.varying[name].origin == Origin.NAME else repr(name)
    return ValueError(
        f"{some} differ only in {what}. If they are repeats, give {as_repeats}; "
        f"if they are different conditions, give by={[*dims, name]}."
    )


def _fewest(study: StudySettings, chosen: list[str]) -> list[str]:
    """Leave out the settings that follow from the others, as a model's size from its width."""
    varying = study.varying

    def likelihood(name: str) -> tuple[int, ...]:
        """Of settings that follow from each other, keep the one that the user most likely set."""
        setting = varying[name]
        has_a_key = setting.origin > Origin.NAME
        return (
            has_a_key,
            -setting.n_levels,
            has_a_key and is_usual_setting(name),
            not setting.is_numeric,
            setting.origin,
            -len(name),
        )

    dims, n_conditions = list(chosen), study.count(chosen)
    asked = [name for name in chosen if varying[name].origin == Origin.USER]
    for name in sorted(chosen, key=likelihood):
        rest = [other for other in dims if other != name]
        if name not in asked and study.count(rest) == n_conditions:
            dims = rest
    is_sparse = math.prod(varying[name].n_levels for name in dims) >= 2 * n_conditions
    if is_sparse and not asked and CONDITION in chosen and study.count([CONDITION]) == n_conditions:
        return [CONDITION]  # Hand-picked conditions form no grid, and go by their names.
    numeric = {name: varying[name].values for name in chosen if varying[name].is_numeric}
    numeric = {name: values for name, values in numeric.items() if None not in values}
    if len(dims) == 1 and dims[0] in numeric:
        # In a random search, any one setting tells the conditions apart but does not explain them.
        order = np.argsort(numeric[dims[0]])
        dims += [name for name in numeric if not _is_monotonic(np.take(numeric[name], order))]
    return dims


def _is_monotonic(values: np.ndarray) -> bool:
    return bool((values[1:] >= values[:-1]).all() or (values[1:] <= values[:-1]).all())


def _seeds(
    runs: list[Run], study: StudySettings, conditions: list[tuple[Any, ...]]
) -> tuple[list[Any], bool]:
    """Return the seeds, or else the numbers or the names of runs, and whether they are seeds."""

    def tell_apart(labels: list[Any]) -> bool:
        return None not in labels and study.count([], conditions, labels) == len(runs)

    if tell_apart(study.seeds):
        return study.seeds, True
    rows = study.rows([], conditions, study.seeds)
    n_runs = Counter(row for row in rows if row[1] is not None)
    repeated = [run for run, row in zip(runs, rows, strict=True) if n_runs[row] > 1]
    if repeated and not any(run.attempt for run in runs):
        warnings.warn(
            f"{repeated[0].source} has the seed and the settings of another run. Both count, and "
            "the runs were numbered; if one repeats the other, leave it out.",
            stacklevel=6,
        )
    counts, names = study.names.counts, study.names.short
    if tell_apart(counts) and len(set(counts)) < len(runs):
        return counts, False
    if len(set(names)) == len(runs) > 1:
        return names, False
    counters: dict[tuple[Any, ...], Iterator[int]] = defaultdict(itertools.count)
    return [next(counters[condition]) for condition in conditions], False
