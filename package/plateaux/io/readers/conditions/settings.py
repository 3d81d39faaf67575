"""Gather all that is known of each run, from its log, its files of settings and its name."""

import math
from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple
from unicodedata import normalize

from plateaux.io.readers import vocabulary as usual
from plateaux.io.readers.conditions.names import NUMBER, Names, read_names
from plateaux.io.readers.runs import Options, Run
from plateaux.io.tables.cells import number
from plateaux.variables.metrics import is_outcome, words
from plateaux.variables.names import answers_to, find_column

_NAMES = {"name", "tag", "label", "title", "id", "hash"}  # words for what a run is called
NAME = "condition"  # of the condition that only the names of runs tell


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

    @property
    def is_numeric(self) -> bool:
        return str not in set(map(type, self.values))

    @property
    def is_unique(self) -> bool:
        """No two runs share a value."""
        return len(set(self.values)) == len(self.values)


class Settings:
    """The settings of a study: those that `differ` between its runs, and the `fixed` ones."""

    differ: dict[str, Setting]
    fixed: dict[str, Any]
    seeds: list[Any]  # None where a run states none
    names: Names

    def __init__(self, runs: list[Run], judged: list[str], options: Options) -> None:
        self.differ, self.fixed, self._n_runs = {}, {}, len(runs)
        self._add_constant_curves(runs, judged)
        self._add([run.facts for run in runs], Source.FACT)
        self._add([run.settings for run in runs], Source.STATED)
        self._add([run.fields for run in runs], Source.USER)
        self.seeds = self._take_seeds(options)
        self._add_names([run.name for run in runs], options)

    def take(self, name: str, *, respelt: bool) -> str:
        """Mark the setting that the user means by `name` as a condition, and return its name."""
        choices = [*self.differ, *self.fixed]
        nested = [choice for choice in choices if answers_to(choice, name)]
        found = find_column(choices, name) or (nested[0] if len(nested) == 1 else None)
        if found is None:
            raise ValueError(
                f"by={name!r} is not a column or a setting; choose from {choices[:40]}, "
                "or take it from the names of files with pattern=."
            )
        values = self._pop(found)
        name = name if respelt else found
        self.differ[name] = Setting(values, Source.USER)
        return name

    def add_name(self, labels: Iterable[str], name: str) -> None:
        """Add a part of the names of runs as a setting."""
        self._add_from_name(name, Setting([label or "unnamed" for label in labels], Source.NAME))

    def _pop(self, name: str) -> list[Any]:
        if name in self.differ:
            return self.differ.pop(name).values
        return [_label(self.fixed.pop(name))] * self._n_runs

    def _add_constant_curves(self, runs: list[Run], judged: list[str]) -> None:
        for name in runs[0].curves:
            if name in judged or is_outcome(name) or usual.is_counter(name):
                continue
            curves = [run.curves[name].values for run in runs if name in run.curves]
            if len(curves) == len(runs) and all(len(c) > 1 and (c == c[0]).all() for c in curves):
                values = [curve[0].item() for curve in curves]
                if len(set(values)) > 1:
                    self.differ[name] = Setting(values, Source.CURVE)

    def _add(self, stated: list[dict[str, Any]], source: Source) -> None:
        """Add what each run has `stated`. It replaces what came from an earlier source."""
        for name in dict.fromkeys(name for own in stated for name in own):
            values = [own.get(name) for own in stated]
            if set(map(type, values)) != {int}:
                values = list(map(_label, values))
            # A run that has saved no settings at all does not make every setting differ.
            distinct = {value for value, own in zip(values, stated, strict=True) if own}
            if not any(distinct) and source != Source.USER:  # Older runs lack a switch that is off.
                distinct.discard(None)
            if source == Source.USER:
                self.differ.pop(find_column(list(self.differ), name) or name, None)
            if len(distinct) > 1 or source == Source.USER:
                self.differ[name] = Setting(values, source)
                self.fixed.pop(name, None)
            elif name not in self.differ:
                self.fixed[name] = next(own[name] for own in stated if name in own)

    def _take_seeds(self, options: Options) -> list[Any]:
        """Take the seed out of the settings. Text like ``tag="adam_seed3"`` is read as a name."""
        in_text: list[Any] = []
        for name, (values, source) in list(self.differ.items()):
            if source == Source.USER or find_column(options.by or (), name):
                continue
            if set(map(type, values)) != {str} or usual.is_incidental(name):
                continue
            is_a_name = len(set(values)) == len(values) and words(name) & _NAMES
            if is_a_name or all("seed" in value.lower() for value in values):
                names = read_names(values, [None] * len(values))
                in_text = in_text if None in names.seeds else names.seeds
                if NUMBER not in names.settings:
                    del self.differ[name]
                    self._add([{name: label} for label in names.labels], source)
        free = [name for name in self.differ if not find_column(options.by or (), name)]
        choices = [*self.differ, *self.fixed]
        if options.seed:
            seed = find_column(choices, options.seed) or find_column(choices, "seed")
        else:
            usual_ones = usual.named_as(free, usual.SEEDS) + usual.named_as(self.fixed, usual.SEEDS)
            seed = next(iter(usual_ones), None)
        return self._pop(seed) if seed else in_text or [None] * self._n_runs

    def _add_names(self, paths: list[str], options: Options) -> None:
        stated = set(self.seeds) - {None}
        self.names = names = read_names(paths, self.seeds)
        for key, values in names.settings.items():
            self.fixed.pop(key, None)  # A file that all runs share has the default, not the value.
            self._add_from_name(key, Setting(values, Source.KEY))
        if options.seed and not stated:
            if options.seed not in self.differ:
                choices = [*self.differ, *self.fixed]
                raise ValueError(
                    f"The logs have no column {options.seed!r}; choose from {choices}."
                )
            self.seeds = self._pop(options.seed)
        elif len(stated) == 1 and len(set(names.seeds)) > 1 and not options.seed:
            self.seeds = names.seeds  # The runs overrode the seed of their settings.
        elif None in self.seeds:
            pairs = zip(self.seeds, names.seeds, strict=True)
            self.seeds = [in_name if seed is None else seed for seed, in_name in pairs]
        if len(set(names.rests)) == 1:
            return
        folders, _, lasts = zip(*(rest.rpartition("/") for rest in names.rests), strict=True)
        sizes = len(set(folders)), len(set(lasts))
        # sac/walk, sac/run, ppo/walk and ppo/run are two settings.
        is_grid = all(folders) and min(sizes) > 1 and 2 * len(set(names.rests)) > math.prod(sizes)
        if is_grid or 1 < sizes[0] < len(set(names.rests)) == len(paths):
            self.add_name(folders, "folder")
        self.add_name(*((lasts, "name") if is_grid else (names.rests, NAME)))

    def _add_from_name(self, name: str, setting: Setting) -> None:
        is_taken = name in self.differ or name in self.fixed
        self.differ[f"{name}_in_name" if is_taken else name] = setting


def _label(value: Any) -> Any:
    """Return a value in the form in which it is compared: ``" 0.1"`` is 0.1, and NaN is None."""
    if isinstance(value, str):
        return _from_text(value)
    if not isinstance(value, int | float | None):
        return str(value)
    return None if value != value else value


@lru_cache(maxsize=2**12)
def _from_text(text: str) -> Any:
    text = normalize("NFC", text.strip())
    return text if text.isalpha() or "," in text or number(text) is None else number(text)
