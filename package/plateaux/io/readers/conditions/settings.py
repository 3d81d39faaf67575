"""Collect all that is known of each run, from its log, its files of settings and its name."""

import math
from collections import Counter
from collections.abc import Iterable
from enum import IntEnum
from itertools import chain, compress
from typing import Any, NamedTuple

from plateaux.io.readers.conditions.names import NUMBER, read_names
from plateaux.io.readers.options import Options
from plateaux.io.readers.runs import Run
from plateaux.io.readers.vocabulary import SEEDS, is_counter, is_incidental, named_as
from plateaux.io.tables.cells import number_or_text
from plateaux.variables.metrics import is_outcome, kind_of, words
from plateaux.variables.names import answers_to, find_column

CONDITION = "condition"  # what a condition is called that only the names of runs tell
_RUN_NAMES = {"name", "tag", "label", "title", "id", "hash"}  # words for what a run is called
_SCALARS = {str, int, float, bool, type(None)}


class Origin(IntEnum):
    """Where a value comes from. A later origin shows more surely that it was set, not measured."""

    CURVE = 0  # a logged number that never changes
    NAME = 1  # the part of a name that has no key
    METADATA = 2  # a column of a table, or a value beside the records
    KEY_IN_NAME = 3  # lr_0.1
    STATED = 4  # in a file of settings, or as such in the log
    USER = 5  # named by `by` or `pattern`


class Setting(NamedTuple):
    """Something that differs between runs. It may yet turn out to be a result, or an id."""

    values: list[Any]  # for each run; None if it has none
    origin: Origin

    @property
    def is_numeric(self) -> bool:
        return str not in set(map(type, self.values))

    @property
    def n_levels(self) -> int:
        return len(set(self.values))

    @property
    def is_unique(self) -> bool:
        """No two runs share a value."""
        return self.n_levels == len(self.values)


class StudySettings:
    """The settings that are `varying` between the runs, those that are `fixed`, and the `seeds`."""

    def __init__(self, runs: list[Run], judged: list[str], options: Options) -> None:
        self.varying: dict[str, Setting] = {}
        self.fixed: dict[str, Any] = {}
        self.n_runs = len(runs)
        self._add_constant_curves(runs, judged)
        self._add([run.metadata for run in runs], Origin.METADATA)
        self._add([run.settings for run in runs], Origin.STATED)
        self._add([run.fields for run in runs], Origin.USER)
        seeds_in_text = self._read_text_as_names(options)
        stated_seeds = self._take_stated_seeds(options) or seeds_in_text or [None] * len(runs)
        of_rewards = "reward" in map(kind_of, judged)
        self.names = read_names([run.name for run in runs], stated_seeds, of_rewards=of_rewards)
        for key, values in self.names.settings.items():
            self.fixed.pop(key, None)  # A file that all runs share has the default, not the value.
            self._add_from_name(key, Setting(values, Origin.KEY_IN_NAME))
        self.seeds = self._seeds(stated_seeds, options)  # None where a run has none
        self._add_rests_of_names()
        self._use_one_spelling()

    def count(self, names: Iterable[str], *columns: list[Any]) -> int:
        """Count the combinations that occur of the settings in `names` and any other `columns`."""
        return len(set(self.rows(names, *columns)))

    def rows(self, names: Iterable[str], *columns: list[Any]) -> list[tuple[Any, ...]]:
        """Return for each run its values of the settings in `names`, and of other `columns`."""
        values = [*(self.varying[name].values for name in names), *columns]
        return list(zip(*values, strict=True)) if values else [()] * self.n_runs

    def take(self, name: str, *, rename: bool) -> str:
        """Mark the setting that the user means by `name` as a condition, and return its name."""
        choices = [*self.varying, *self.fixed]
        nested = [choice for choice in choices if answers_to(choice, name)]
        found = find_column(choices, name) or (nested[0] if len(nested) == 1 else None)
        if found is None:
            raise ValueError(
                f"by={name!r} is not a column or a setting; choose from {choices[:40]}, "
                "or take it from the names of files with pattern=."
            )
        name = name if rename else found
        self.varying[name] = Setting(self._pop(found), Origin.USER)
        return name

    def add_name_part(self, name: str, labels: Iterable[str]) -> None:
        """Add a part of the names of runs as a setting."""
        self._add_from_name(name, Setting([label or "unnamed" for label in labels], Origin.NAME))

    def _add_from_name(self, name: str, setting: Setting) -> None:
        is_taken = name in self.varying or name in self.fixed
        self.varying[f"{name}_in_name" if is_taken else name] = setting

    def _pop(self, name: str) -> list[Any]:
        if name in self.varying:
            return self.varying.pop(name).values
        return _comparable([self.fixed.pop(name)]) * self.n_runs

    def _add_constant_curves(self, runs: list[Run], judged: list[str]) -> None:
        for name in runs[0].curves:
            if name in judged or is_outcome(name) or is_counter(name):
                continue
            curves = [run.curves[name].values for run in runs if name in run.curves]
            if len(curves) == len(runs) and all(len(c) > 1 and (c == c[0]).all() for c in curves):
                setting = Setting([curve[0].item() for curve in curves], Origin.CURVE)
                if setting.n_levels > 1:
                    self.varying[name] = setting

    def _add(self, stated: list[dict[str, Any]], origin: Origin) -> None:
        """Add what each run has `stated`. It replaces what came from an earlier origin."""
        for name in dict.fromkeys(chain.from_iterable(stated)):
            values = _comparable([own.get(name) for own in stated])
            # A run that has saved no settings at all does not make every setting differ.
            distinct = set(compress(values, stated))
            if not any(distinct):  # Older runs lack a switch that is off.
                distinct.discard(None)
            if origin == Origin.USER:
                self.varying.pop(find_column(list(self.varying), name) or name, None)
            if len(distinct) > 1 or origin == Origin.USER:
                self.varying[name] = Setting(values, origin)
                self.fixed.pop(name, None)
            elif name not in self.varying:
                self.fixed[name] = next(own[name] for own in stated if name in own)

    def _read_text_as_names(self, options: Options) -> list[Any]:
        """Take what marks a repeat out of text such as ``tag="adam_seed3"``; return any seeds."""
        seeds: list[Any] = []
        for name, setting in list(self.varying.items()):
            values, origin = setting
            is_asked = origin == Origin.USER or find_column(options.by or (), name)
            if is_asked or is_incidental(name) or set(map(type, values)) != {str}:
                continue
            is_a_name = words(name) & _RUN_NAMES and setting.is_unique
            if is_a_name or all("seed" in value.lower() for value in values):
                names = read_names(values, [None] * self.n_runs)
                if None not in names.seeds:
                    seeds = names.seeds
                if NUMBER not in names.settings:
                    del self.varying[name]
                    self._add([{name: label} for label in names.labels], origin)
        return seeds

    def _take_stated_seeds(self, options: Options) -> list[Any]:
        """Take the seeds out of the settings, if they are among them."""
        if options.seed:
            choices = [*self.varying, *self.fixed]
            name = find_column(choices, options.seed) or find_column(choices, "seed")
        else:
            free = [name for name in self.varying if not find_column(options.by or (), name)]
            name = next(iter(named_as(free, SEEDS) or named_as(self.fixed, SEEDS)), None)
        return self._pop(name) if name else []

    def _seeds(self, stated: list[Any], options: Options) -> list[Any]:
        """Choose between the seeds that the runs have `stated`, and those in their names."""
        in_names, distinct = self.names.seeds, set(stated) - {None}
        if options.seed and not distinct:  # It can only be a key in the names.
            if options.seed not in self.varying:
                choices = [*self.varying, *self.fixed]
                raise ValueError(
                    f"The logs have no column {options.seed!r}; choose from {choices}."
                )
            return self._pop(options.seed)
        if len(distinct) == 1 and len(set(in_names)) > 1 and not options.seed:
            return in_names  # The runs overrode the seed of their settings.
        return [in_names[i] if seed is None else seed for i, seed in enumerate(stated)]

    def _add_rests_of_names(self) -> None:
        """Add what is left of the names; ``sac/walk`` beside ``ppo/run`` and so on as two parts."""
        rests = self.names.rests
        n_rests = len(set(rests))
        if n_rests == 1:
            return
        folders, _, files = zip(*(rest.rpartition("/") for rest in rests), strict=True)
        n_folders, n_files = len(set(folders)), len(set(files))
        is_grid = all(folders) and min(n_folders, n_files) > 1 and 2 * n_rests > n_folders * n_files
        if is_grid or 1 < n_folders < n_rests == self.n_runs:
            self.add_name_part("folder", folders)
        if is_grid:
            self.add_name_part("name", files)
        else:
            self.add_name_part(CONDITION, rests)

    def _use_one_spelling(self) -> None:
        """Give ``Adam`` and ``adam`` their commoner spelling, if they share no seed."""
        for name, (values, origin) in self.varying.items():
            texts = Counter(value for value in values if isinstance(value, str))
            commonest = {text.casefold(): text for text, _ in reversed(texts.most_common())}
            if len(commonest) < len(texts):
                respelt = [commonest[v.casefold()] if v in texts else v for v in values]
                if self.count([], respelt, self.seeds) == self.count([name], self.seeds):
                    self.varying[name] = Setting(respelt, origin)


def _comparable(values: list[Any]) -> list[Any]:
    """Return values in the form in which they are compared: ``" 0.1"`` is 0.1, and NaN is None."""
    if not _SCALARS.issuperset(map(type, values)):  # lists and the like
        values = [v if isinstance(v, int | float | None) else str(v) for v in values]
    forms: dict[Any, Any] = {v: number_or_text(v) for v in set(values) if isinstance(v, str)}
    forms |= {v: None for v in set(values) if isinstance(v, float) and math.isnan(v)}
    return list(map(forms.get, values, values)) if forms else values
