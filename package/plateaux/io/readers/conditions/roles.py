"""Decide which runs are repeats of each other.

Whatever differs between runs, in their logs or their names, has one of three roles. A setting
makes conditions. What is aside, such as a host or a final score, does not. The rest is open, and
the seeds decide: two runs with one seed must differ in a setting, and a value that only varies
among the seeds of a full grid is none. If they cannot, and it matters, the user is asked.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from plateaux.io.readers import vocabulary as usual
from plateaux.io.readers.conditions.names import NUMBER, is_dense
from plateaux.io.readers.conditions.settings import NAME, Setting, Settings, Source
from plateaux.io.readers.name_parts import without_seed, without_stamps
from plateaux.io.readers.runs import Options, Run
from plateaux.variables.metrics import is_outcome, words

_ID = 10**6  # A larger number that no two runs share is a job's number or a time.

Known = dict[str, Setting]
Role = Literal["setting", "aside", "open"]


def columns_of(known: Known, names: Iterable[str]) -> list[list[Any]]:
    """Return the values of each setting in `names`."""
    return [known[name].values for name in names]


def n_distinct(*columns: Sequence[Any]) -> int:
    """Count the combinations of values that occur."""
    return len(set(zip(*columns, strict=True))) or 1


def sort_out(
    runs: list[Run], settings: Settings, asked: list[str], options: Options
) -> tuple[list[str], list[str]]:
    """Return all that makes conditions, with what the user `asked` for, and what stays open."""
    known = settings.differ
    roles = {name: _role(name, setting, settings.seeds) for name, setting in known.items()}
    if options.by is not None and options.narrow:
        if needed := _needed(runs, settings, asked, roles):
            raise _indistinct(needed, known, options)
        return asked, []
    chosen = asked + [name for name in known if roles[name] == "setting" and name not in asked]
    needed = _needed(runs, settings, chosen, roles)
    chosen += [name for name in needed if not _is_a_seed(name)]
    if more_seeds := list(filter(_is_a_seed, needed)):  # as data_seed beside seed
        rows = zip(*columns_of(known, more_seeds), settings.seeds, strict=True)
        settings.seeds = ["-".join(str(n) for n in row if n is not None) for row in rows]
    still_open = [name for name, role in roles.items() if role == "open" and name not in chosen]
    unsettled = []
    for name in sorted(still_open, key=lambda name: len(set(known[name].values))):
        role = _role_by_seeds(name, settings, chosen)
        chosen += [name] if role == "setting" else []
        unsettled += [name] if role == "open" else []
    return chosen, unsettled


def _role(name: str, setting: Setting, seeds: list[Any]) -> Role:
    """Return the role that its name and its source give to something that differs."""
    values, source = setting
    if source == Source.USER:
        return "setting"
    if source == Source.NAME:  # A name that no two runs share may be no more than a name.
        return "open" if setting.is_unique else "setting"
    if usual.is_incidental(name) or usual.is_secret(name) or _follows_seed(name, values, seeds):
        return "aside"
    if source == Source.KEY and not (setting.is_unique and is_outcome(name)):  # but not acc0.93
        is_serial = setting.is_unique and is_dense(set(values)) and not usual.is_usual_setting(name)
        return "open" if is_serial or name == NUMBER else "setting"
    is_result = usual.is_result(name, surely=source == Source.STATED)
    if is_result and (setting.is_numeric or not is_outcome(name)):  # but loss="mse" is a setting
        return "aside"
    if usual.is_usual_setting(name) and (setting.is_numeric or not setting.is_unique):
        return "setting"
    return "aside" if usual.is_bookkeeping(name) or _are_stamps(setting) else "open"


def _are_stamps(setting: Setting) -> bool:
    """Say whether values are times of day, or ids: large numbers, or text with a hash in it."""
    if setting.is_numeric:
        return setting.is_unique and any(abs(value or 0) >= _ID for value in setting.values)
    texts = set(map(str, setting.values))
    has_ids = setting.is_unique and all(without_stamps(text) != text for text in texts)
    return has_ids or all(re.search(r"\d:\d\d:\d\d", text) for text in texts)


def _is_a_seed(name: str) -> bool:
    is_named_so = any(word.endswith("seed") for word in words(name))
    return is_named_so or bool(usual.named_as([name], usual.REPEATS))


def _follows_seed(name: str, values: list[Any], seeds: list[Any]) -> bool:
    """Say whether a setting is another seed, or a number that was counted up with the seed."""
    if _is_a_seed(name):
        return True
    if usual.is_usual_setting(name) or not set(map(type, values + seeds)) <= {int, float}:
        return False
    return len({value - seed for value, seed in zip(values, seeds, strict=True)}) == 1


def _needed(
    runs: list[Run], settings: Settings, chosen: list[str], roles: dict[str, Role]
) -> list[str]:
    """Return what else it takes to tell apart the runs that have the same seed or name."""
    known, pairs = settings.differ, zip(settings.seeds, runs, strict=True)
    identities = [(run.name if seed is None else seed, run.attempt) for seed, run in pairs]
    if n_distinct(identities, *columns_of(known, chosen)) == len(runs):
        return []
    whole = list(map(without_seed, settings.names.short))
    if len(set(whole)) < len(runs):  # as for run1/seed0, run1/seed1, run2/seed0
        settings.add_name(whole, "path" if NAME in known else NAME)
    is_aside = {name: roles.get(name, "aside") == "aside" for name in known}
    candidates = [
        name
        for name, setting in known.items()
        # Only a stated seed proves that something else must differ.
        if not (is_aside[name] and (None in settings.seeds or setting.is_unique))
        # What differs in every run is a mere label, unless all have one seed.
        and (not setting.is_unique or len(set(identities)) == 1 or setting.source == Source.NAME)
    ]
    needed: list[str] = []
    while True:
        columns = columns_of(known, chosen + needed)
        before, worth = n_distinct(identities, *columns), {}
        for name in candidates:
            values, source = known[name]
            after, is_doubtful = n_distinct(identities, values, *columns), source == Source.NAME
            # One run that was done twice does not make its host or its name a condition.
            if after - before > (len(runs) / 4 if is_aside[name] or is_doubtful else 0):
                seeds_each = after / n_distinct(values, *columns)
                worth[name] = (not is_aside[name], not is_doubtful, seeds_each, source)
        if not worth:
            return needed
        needed.append(max(worth, key=worth.__getitem__))


def _role_by_seeds(name: str, settings: Settings, chosen: list[str]) -> Role:
    """Return the role of something open, given the conditions that were `chosen` so far."""
    known, setting = settings.differ, settings.differ[name]
    n_before = n_distinct(*columns_of(known, chosen))
    sizes = list(Counter(zip(*columns_of(known, [*chosen, name]), strict=True)).values())
    is_in_path = setting.source in (Source.NAME, Source.KEY)
    is_a_name = is_in_path or (setting.is_unique and not setting.is_numeric)
    if len(sizes) == n_before:  # It splits nothing, but may be the best name for the conditions.
        is_poor = is_a_name or (setting.is_numeric and setting.source <= Source.FACT)
        return "setting" if is_in_path or usual.is_usual_setting(name) or not is_poor else "aside"
    if not is_a_name:
        return _role_of_value(setting, settings, sizes, n_before)
    # A name is a condition only if nothing else says how the runs differ.
    is_explained = any(known[other].source != Source.NAME for other in chosen)
    is_stated = is_explained or bool(settings.fixed if is_in_path else chosen)
    if is_stated and len(set(settings.seeds)) > 1:
        return "aside"
    is_all = not is_explained and settings.seeds == settings.names.seeds
    return "setting" if is_all and name != NUMBER else "open"


def _role_of_value(setting: Setting, settings: Settings, sizes: list[int], n_before: int) -> Role:
    """Judge a value that would split `n_before` conditions into groups of these `sizes`.

    What was set has several runs for each value, and often equally many. Results scatter.
    """
    values, source = setting
    has_seeds = len(set(settings.seeds)) > 1
    seeds = set(settings.seeds if has_seeds else settings.names.counts)
    is_shared = min(sizes) > 1
    is_even = is_shared and min(sizes) == max(sizes)
    is_measured = setting.is_numeric and any(v and float(f"{v:.5g}") != v for v in values)
    if is_shared and source == Source.STATED:
        return "setting"
    if 1 < len(seeds) < len(values):  # The same seeds recur, and needed no help.
        if source == Source.STATED:
            return "aside" if n_before * len(seeds) == len(values) or setting.is_unique else "open"
        return "open" if is_even and type(values[0]) in (int, float) else "aside"
    if has_seeds and is_dense(seeds):  # They count repeats, or the trials of a search.
        is_scattered = setting.is_numeric and not is_shared and source != Source.STATED
        return "setting" if is_even else "aside" if is_scattered else "open"
    if source == Source.STATED:  # No seeds, or random ones.
        return "open" if is_measured and setting.is_unique else "setting"
    return "setting" if is_shared or not setting.is_numeric else "aside" if is_measured else "open"


def _indistinct(needed: list[str], known: Known, options: Options) -> ValueError:
    by = [*(options.by or ()), *needed]
    if any(known[name].source == Source.NAME for name in needed):
        remedy = "only their names differ, so leave out by="
    else:
        remedy = f"they differ in {needed}, so give by={by}"
    return ValueError(f"Several runs have the same seed and conditions; {remedy}.")
