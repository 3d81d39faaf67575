"""Decide which of the differences between runs make conditions.

Whatever differs, in their logs or their names, has one of three roles. A learning rate makes
conditions, and a host or a final score is ignored. Where its name does not tell, the seeds do:
two runs with one seed must differ in a condition, and a value that only varies among the seeds
of a full grid is none. What they cannot decide stays unclear, and if it matters the user is asked.
"""

import re
from collections import Counter
from enum import Enum, auto

from plateaux.io.readers import vocabulary
from plateaux.io.readers.conditions.names import NUMBER, is_dense
from plateaux.io.readers.conditions.settings import CONDITION, Origin, Setting, StudySettings
from plateaux.io.readers.name_parts import without_seed, without_stamps
from plateaux.io.readers.options import Options
from plateaux.io.readers.runs import Run
from plateaux.io.readers.vocabulary import is_usual_setting
from plateaux.variables.metrics import is_outcome, words

_ID = 10**6  # A larger number that no two runs share is a job's number or a time.


class Role(Enum):
    CONDITION = auto()
    IGNORED = auto()
    UNCLEAR = auto()


def choose_conditions(
    runs: list[Run], study: StudySettings, asked: list[str], options: Options
) -> tuple[list[str], list[str]]:
    """Return all that makes conditions, with what the user `asked` for, and what stays unclear."""
    roles = {name: _role_by_name(name, own) for name, own in study.varying.items()}
    if options.by is not None and not options.keep_others:
        if needed := _needed_to_tell_apart(runs, study, asked, roles):
            raise _indistinct(needed, study, options)
        return asked, []
    chosen = asked + [name for name in roles if roles[name] is Role.CONDITION and name not in asked]
    needed = _needed_to_tell_apart(runs, study, chosen, roles)
    chosen += [name for name in needed if not _is_a_seed(name)]
    if more_seeds := list(filter(_is_a_seed, needed)):  # as data_seed beside seed
        rows = study.rows(more_seeds, study.seeds)
        study.seeds = ["-".join(str(seed) for seed in row if seed is not None) for row in rows]
    undecided = [name for name in roles if roles[name] is Role.UNCLEAR and name not in chosen]
    unclear = []
    for name in sorted(undecided, key=lambda name: study.varying[name].n_levels):
        role = _role_by_seeds(name, study, chosen)
        if role is Role.CONDITION:
            chosen.append(name)
        elif role is Role.UNCLEAR:
            unclear.append(name)
    return chosen, unclear


def _role_by_name(name: str, setting: Setting) -> Role:
    """Return the role that its name and its origin give to something that differs."""
    origin = setting.origin
    if origin == Origin.NAME:  # A name that no two runs share may be no more than a name.
        return Role.UNCLEAR if setting.is_unique else Role.CONDITION
    if vocabulary.is_incidental(name) or vocabulary.is_secret(name) or _is_a_seed(name):
        return Role.IGNORED
    if setting.is_numeric and vocabulary.named_as([name], vocabulary.RUNS):
        return Role.IGNORED
    if origin == Origin.KEY_IN_NAME and not (setting.is_unique and is_outcome(name)):  # acc0.93
        return Role.UNCLEAR if name == NUMBER else Role.CONDITION
    is_result = vocabulary.is_result(name, surely=origin == Origin.STATED)
    if is_result and (setting.is_numeric or not is_outcome(name)):  # but loss="mse" is a setting
        return Role.IGNORED
    if is_usual_setting(name) and (setting.is_numeric or not setting.is_unique):
        return Role.CONDITION
    if vocabulary.is_bookkeeping(name) or _are_stamps(setting):
        return Role.IGNORED
    return Role.UNCLEAR


def _are_stamps(setting: Setting) -> bool:
    """Say whether values are times of day, or ids: large numbers, or text with a hash in it."""
    if setting.is_numeric:
        return setting.is_unique and any(abs(value or 0) >= _ID for value in setting.values)
    texts = set(map(str, setting.values))
    has_ids = setting.is_unique and all(without_stamps(text) != text for text in texts)
    return has_ids or all(re.search(r"\d:\d\d:\d\d", text) for text in texts)


def _is_a_seed(name: str) -> bool:
    is_named_so = any(word.endswith("seed") for word in words(name))
    return is_named_so or bool(vocabulary.named_as([name], vocabulary.SEEDS + vocabulary.REPEATS))


def _needed_to_tell_apart(
    runs: list[Run], study: StudySettings, chosen: list[str], roles: dict[str, Role]
) -> list[str]:
    """Return what it takes beyond the `chosen` to tell apart the runs with one seed or one name.

    Settings are added greedily: first the likeliest, and of those the one with the most seeds.
    """
    pairs = zip(study.seeds, runs, strict=True)
    identities = [(run.name if seed is None else seed, run.attempt) for seed, run in pairs]
    if study.count(chosen, identities) == len(runs):
        return []
    paths = list(map(without_seed, study.names.short))
    if len(set(paths)) < len(runs):  # as for run1/seed0, run1/seed1, run2/seed0
        study.add_name_part("path" if CONDITION in study.varying else CONDITION, paths)
    ignored = {name for name in study.varying if roles.get(name, Role.IGNORED) is Role.IGNORED}

    def is_candidate(name: str) -> bool:
        setting = study.varying[name]
        if name in ignored:  # Only a stated seed proves that something else must differ.
            return None not in study.seeds and not setting.is_unique
        # What differs in every run is a mere label, unless all have one seed.
        return not setting.is_unique or len(set(identities)) == 1 or setting.origin == Origin.NAME

    candidates = list(filter(is_candidate, study.varying))
    needed: list[str] = []
    while True:
        n_apart = study.count(chosen + needed, identities)
        worth = {}
        for name in candidates:
            origin, names = study.varying[name].origin, [*chosen, *needed, name]
            n_now_apart = study.count(names, identities)
            # One run that was done twice does not make its host or its name a condition.
            least_gain = len(runs) / 4 if name in ignored or origin == Origin.NAME else 0
            if n_now_apart - n_apart > least_gain:
                seeds_each = n_now_apart / study.count(names)
                worth[name] = (name not in ignored, origin != Origin.NAME, seeds_each, origin)
        if not worth:
            return needed
        needed.append(max(worth, key=worth.__getitem__))


def _role_by_seeds(name: str, study: StudySettings, chosen: list[str]) -> Role:
    """Return the role of something unclear, given the conditions that were `chosen` so far."""
    setting = study.varying[name]
    is_in_path = setting.origin in (Origin.NAME, Origin.KEY_IN_NAME)
    is_a_name = is_in_path or (setting.is_unique and not setting.is_numeric)
    if study.count([*chosen, name]) == study.count(chosen):
        if name == NUMBER:  # The others explain the runs, so it only counts them.
            return Role.IGNORED
        # It splits nothing, but may be the best name for the conditions.
        is_poor = is_a_name or (setting.is_numeric and setting.origin <= Origin.METADATA)
        is_good = is_in_path or is_usual_setting(name) or not is_poor
        return Role.CONDITION if is_good else Role.IGNORED
    if not is_a_name:
        return _role_of_value(name, study, chosen)
    # A name is a condition only if nothing else says how the runs differ.
    is_explained = any(study.varying[other].origin != Origin.NAME for other in chosen)
    has_settings = is_explained or bool(study.fixed if is_in_path else chosen)
    if has_settings and len(set(study.seeds)) > 1:
        return Role.IGNORED
    is_all_we_know = not is_explained and study.seeds == study.names.seeds
    return Role.CONDITION if is_all_we_know and name != NUMBER else Role.UNCLEAR


def _role_of_value(name: str, study: StudySettings, chosen: list[str]) -> Role:
    """Judge a value that would split the `chosen` conditions.

    What was set has several runs for each value, and often equally many. Results scatter.
    """
    setting = study.varying[name]
    sizes = Counter(study.rows([*chosen, name])).values()
    is_stated = setting.origin == Origin.STATED
    is_shared = min(sizes) > 1
    is_balanced = is_shared and min(sizes) == max(sizes)
    has_seeds = len(set(study.seeds)) > 1
    seeds = set(study.seeds if has_seeds else study.names.counts)
    if is_stated and is_shared:
        return Role.CONDITION

    if 1 < len(seeds) < study.n_runs:  # The same seeds recur, so the grid needed no help.
        if is_stated:
            is_full_grid = study.count(chosen) * len(seeds) == study.n_runs
            return Role.IGNORED if is_full_grid or setting.is_unique else Role.UNCLEAR
        is_a_number = type(setting.values[0]) in (int, float)
        return Role.UNCLEAR if is_balanced and is_a_number else Role.IGNORED

    if has_seeds and is_dense(seeds):  # They count repeats, or the trials of a search.
        if is_balanced:
            return Role.CONDITION
        is_scattered = setting.is_numeric and not is_shared and not is_stated
        return Role.IGNORED if is_scattered else Role.UNCLEAR

    # There are no seeds, or random ones. People set round numbers, and measure others.
    is_measured = setting.is_numeric and any(v and float(f"{v:.5g}") != v for v in setting.values)
    if is_stated:
        return Role.UNCLEAR if is_measured and setting.is_unique else Role.CONDITION
    if is_shared or not setting.is_numeric:
        return Role.CONDITION
    return Role.IGNORED if is_measured else Role.UNCLEAR


def may_count_repeats(name: str, setting: Setting) -> bool:
    """Say whether a column or a setting under an unknown name goes 0, 1, 2 or 1, 2, 3."""
    values = set(setting.values)
    counts = len(values) > 2 and values in ({*range(len(values))}, {*range(1, len(values) + 1)})
    is_in_log = setting.origin in (Origin.METADATA, Origin.STATED)
    is_index = "id" in words(name) and setting.is_unique  # even `model_id`
    return counts and is_in_log and (is_index or not any(map(vocabulary.is_quantity, words(name))))


def _indistinct(needed: list[str], study: StudySettings, options: Options) -> ValueError:
    if any(study.varying[name].origin == Origin.NAME for name in needed):
        remedy = "only their names differ, so leave out by="
    else:
        remedy = f"they differ in {needed}, so give by={[*(options.by or ()), *needed]}"
    if len(needed) == 1 and set(study.seeds) == {None}:
        remedy = f"if {needed[0]!r} only counts repeats, give seed={needed[0]!r}. Else {remedy}"
    return ValueError(f"Several runs have the same seed and conditions; {remedy}.")
