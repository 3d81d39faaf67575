"""Take apart the names of a study's runs together: ``adam/lr=0.1/frac_0.3_seed2``.

Runs are repeats of each other only if their names differ in nothing but a seed, a count, a date,
an id, or a name that a tracker made up. Any other difference is a setting.
"""

import re
from collections import Counter
from typing import Any

from plateaux.io.readers.names import SEED, SHORT_SEED, WHOLE, tidy, without_stamps
from plateaux.io.readers.vocabulary import is_usual_setting
from plateaux.io.tables.cells import number

NUMBER = "number"  # the setting that a bare number is, as in ``mlp_64``

_HOME = re.compile(r"/(home|Users)/[^/]+")
_PLAIN_FILE = re.compile(r"/(logs?|metrics|history|progress|results?)$")

# Names that say nothing.
_MADE_UP = re.compile(r"([a-z]+)-([a-z]+)(-\d+)?")  # brisk-sun-7
_LETTER = re.compile("[a-z]")
_ID = re.compile(r"[a-z\d]{8}")  # 3k2j4h1x, of Weights & Biases
_ENDING = re.compile(r"[-_/]([\da-f]{4,})$")  # adam_3fa9c1

# Numbers that may count runs.
_COUNTED = "run|version|trial|rep|repeat|fold|job|slurm|try"
_REPEAT = re.compile(rf"(?i)(?:(?<![a-z])(?:{_COUNTED})[-_= ]?| \((?=\d+\))){WHOLE}\)?")
_NOUN = re.compile("(?i)r|v|exp|experiment|model|log|train|results?|metrics|history|out(put)?")
_UNIT = "%|[-_](?:layer|head|shot|bit|way|epoch|step|percent|pct)"  # 2_layer is no count
_BARE = re.compile(rf"(?i)(?<![\d.])(?<!\de)(?<!\de-){WHOLE}(?!{_UNIT})")  # adam_3
_DECIMAL_AS_NAMED = re.compile(r"(?<![\d.])0_[1-9]")  # wd_0_1 may be 0.1, or run 1 of 0
_USUAL_SEEDS = {42, 123, 1234, 1337}
_LEAST_JOB_NUMBER = 10_000

# Settings.
_DECIMAL = r"(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?(?![a-z\d]|\.\d)"
_FIRST_WORD = "(?:(?:weight|learning|batch|hidden|train|data|embed|init|num|max|n|d)[-_])?"
_KEY = rf"(?<![a-z])({_FIRST_WORD}[a-z][a-z.]*"
_STATED = re.compile(  # lr=0.1, opt=sgd
    rf"(?i){_KEY}\d*)=(-?{_DECIMAL}|[^,/=]+?(?=[-_ ]+{_FIRST_WORD}[a-z.]+=|[,/]|$))"
)
_NUMBERED = re.compile(rf"(?i)(?<![\d.]){_KEY})[-_ ]?({_DECIMAL})")  # lr_0.1, lr0.1


class Names:
    """What the names of runs tell, each as a list over the runs. Only what differs counts.

    `stated` has the seed in each run's log, or None. With `has_settings`, the logs show how the
    runs differ.

    >>> paths = [f"/{arm}/lr_{lr}_s{seed}" for arm in "ab" for lr in (1, 3) for seed in (0, 7)]
    >>> names = Names(paths, [None] * 8)
    >>> names.settings["lr"][:4], names.seeds[:4], names.rests[3:5]
    ([1, 1, 3, 3], [0, 7, 0, 7], ['a', 'b'])
    """

    short: list[str]  # without what all of them share
    seeds: list[int | None]
    repeats: list[int | None]  # numbers that count runs, as in ``run3``; empty if there are none
    settings: dict[str, list[Any]]
    rests: list[str]  # what is left: the name of a condition
    are_open: bool  # They were taken as those of repeats, but may be those of conditions.

    def __init__(self, paths: list[str], stated: list[Any], *, has_settings: bool = False) -> None:
        self._stated, self._has_settings = stated, has_settings
        self.short = _shortened([_HOME.sub("", path) for path in paths])
        self.rests, self.are_open = _without_made_up(self.short)
        self._take_seeds()
        self.repeats, self.rests = _taken(self.rests, _REPEAT)
        if len(self._known_seeds) > 1:
            self.rests = _without_short_ids(self.rests)
        assigned, self.rests = _keyed(self.rests, _STATED)
        numbered, self.rests = _keyed(self.rests, _NUMBERED)
        self.settings = assigned | numbered
        self._take_bare_count()
        for key in numbered:
            self._take_keyed_count(key)
        if not (self._known_seeds or has_settings or self.repeats):
            self._take_unclear_number()
        left = {rest: tidy(_PLAIN_FILE.sub("", rest)) for rest in set(self.rests)}
        self.rests = _shortened([left[rest] for rest in self.rests], least=0)

    def _take_seeds(self) -> None:
        seeds, rests = _taken(self.rests, SEED, everywhere=False)
        plain = {rest: without_stamps(rest) for rest in set(rests)}
        self.rests = [plain[rest] for rest in rests]
        if not seeds:
            seeds, self.rests = _taken(self.rests, SHORT_SEED)
        self.seeds = seeds or [None] * len(self.rests)
        self._known_seeds = set(seeds or self._stated) - {None}

    def _counts_runs(self, numbers: list[Any]) -> bool:
        """Beside seeds or another count, only a number that no two runs share can be one."""
        if not all(isinstance(n, int) for n in numbers):
            return False
        if len(set(numbers)) == len(numbers):
            is_job = min(numbers) >= _LEAST_JOB_NUMBER and not _are_round(numbers)
            are_explained = self._has_settings or len(self._known_seeds) > 1
            if is_job or (are_explained and _is_dense(numbers)):
                return True
        is_first = not (self._known_seeds or self.repeats)
        return numbers == self._stated or (is_first and _is_a_count(numbers))

    def _take_bare_count(self) -> None:
        """Take out the last number that counts runs, as in ``ppo_1`` and ``dqn_2``."""
        for position in (1, 2, 3):
            numbers, rests = _bare(self.rests, position, self.settings)
            if numbers and self._counts_runs(numbers):
                self.repeats, self.rests = self.repeats or numbers, rests
                if not self._known_seeds and any(map(_DECIMAL_AS_NAMED.search, self.short)):
                    self.are_open = True
                return

    def _take_keyed_count(self, key: str) -> None:
        """``exp1`` and ``exp2`` count runs, ``ppo_1`` and ``ppo_2`` may, and ``L1`` does not."""
        numbers, is_noun = self.settings[key], _NOUN.fullmatch(key)
        is_a_symbol = len(key) == 1 and not self._has_settings
        if (is_noun or not (is_a_symbol or is_usual_setting(key))) and self._counts_runs(numbers):
            is_sure = is_noun or self._has_settings or self._known_seeds or 0 in numbers
            self.are_open |= not is_sure
            self.repeats = self.repeats or numbers
            del self.settings[key]

    def _take_unclear_number(self) -> None:
        """A round number is a setting. Others are seeds, if every name has the same ones."""
        numbers, rests = _bare(self.rests, 1, self.settings)
        if numbers and _are_round(numbers):
            self.settings[NUMBER], self.rests = numbers, rests
        elif numbers and min(Counter(numbers).values()) == len(set(rests)):
            self.repeats, self.rests, self.are_open = numbers, rests, True


def _shortened(paths: list[str], least: int = 1) -> list[str]:
    """Cut off the first and the last parts that all paths share."""
    parts = {path: path.strip("/").split("/") for path in paths}
    for end in (0, -1):
        while min(map(len, parts.values())) > least and len({p[end] for p in parts.values()}) == 1:
            for own in parts.values():
                del own[end]
    return ["/".join(parts[path]) for path in paths]


def _without_made_up(names: list[str]) -> tuple[list[str], bool]:
    """Leave out the last parts if all are ids, letters, or like ``brisk-sun-7``.

    Also say whether that is in doubt: without its number, such a name is like ``walker-run``.
    """
    folders, _, lasts = map(list, zip(*(name.rpartition("/") for name in names), strict=True))
    if len(set(names)) < max(2, len(names)):
        return names, False
    are_mixed = 2 * sum(bool(re.search(r"\d[a-z]", last)) for last in lasts) >= len(lasts)
    if all(map(_LETTER.fullmatch, lasts)) or (
        are_mixed and all(map(_ID.fullmatch, lasts)) and _are_unrelated([n[:3] for n in lasts])
    ):
        return folders, False
    found = [match for match in map(_MADE_UP.fullmatch, lasts) if match]
    if len(found) < len(names):
        return names, False
    if all(match[3] for match in found):
        return folders if _are_unrelated([match.group(1, 2) for match in found]) else names, False
    are_made_up = all(_are_unrelated([match[word] for match in found]) for word in (1, 2))
    return folders if are_made_up else names, are_made_up


def _without_short_ids(names: list[str]) -> list[str]:
    """Leave out an ending such as ``_3fa9c1``, if every run has another."""
    endings = {found[1] for found in map(_ENDING.search, names) if found}
    numbers = [int(ending) for ending in endings if ending.isdecimal()]
    if len(endings) < len(names) or (len(numbers) == len(names) and _are_round(numbers)):
        return names
    return [_ENDING.sub("", name) for name in names]


def _are_unrelated(words: list[Any]) -> bool:
    """Say whether `words` recur no more than by chance."""
    return len(set(words)) >= 0.9 * len(words)


def _taken(
    names: list[str], form: re.Pattern[str], *, everywhere: bool = True, position: int = 1
) -> tuple[list[Any], list[str]]:
    """Take a number of a form out of each name, at a `position` counted from the end.

    It must vary and be `everywhere`, but for a first run such as ``adam`` beside ``adam_run2``.
    """
    if len(set(names)) == 1 and everywhere:  # as for the runs of one table
        return [], names
    numbers, rests = [], []
    for name in names:
        matches = list(form.finditer(name))
        found = matches[-position] if len(matches) >= position else None
        numbers.append(int(found[1]) if found else None)
        rests.append(name[: found.start()] + name[found.end() :] if found else name)
    if set(numbers) == {None}:
        return [], names
    if everywhere:
        stems = [(tidy(rest), n is None) for rest, n in zip(rests, numbers, strict=True)]
        numbered = {stem for stem, is_lacking in stems if not is_lacking}
        if len(set(numbers)) == 1 or any(stem not in numbered for stem, _ in stems):
            return [], names
    return numbers, rests


def _bare(
    names: list[str], position: int, settings: dict[str, list[Any]]
) -> tuple[list[Any], list[str]]:
    """Take out a number without a key, if it is all that some of the names differ in."""
    numbers, rests = _taken(names, _BARE, position=position)
    before, after = (set(zip(own, *settings.values(), strict=True)) for own in (names, rests))
    is_all = numbers and None not in numbers and len(after) < len(before)
    return (numbers, rests) if is_all else ([], names)


def _keyed(names: list[str], form: re.Pattern[str]) -> tuple[dict[str, list[Any]], list[str]]:
    """Take out the settings that every name has once, with differing values."""
    pairs = {name: form.findall(name) for name in set(names)}
    counts = [Counter(key for key, _ in own) for own in pairs.values()]
    keys = sorted(key for key in counts[0] if all(own[key] == 1 for own in counts))
    stated = {name: {key: _value(text) for key, text in own} for name, own in pairs.items()}
    settings = {key: [stated[name][key] for name in names] for key in keys}
    settings = {key: values for key, values in settings.items() if len(set(values)) > 1}
    rests = {name: form.sub(lambda m: "" if m[1] in settings else m[0], name) for name in pairs}
    return settings, [rests[name] for name in names]


def _value(text: str) -> object:
    text = text.strip("-_ ") if number(text) is None else text
    return text if text.isalpha() or number(text) is None else number(text)


def _is_a_count(numbers: list[Any]) -> bool:
    """Say whether numbers count from 0 or 1, as in ``ppo_1``, or are the seeds that people like."""
    distinct = set(numbers)
    begins = distinct >= {0, 1} or distinct >= {1, 2, 3} or distinct == {1, 2}
    goes_on = len(distinct) > 2 and min(distinct) > 4  # 5, 6, 7, but not 2, 3, 4 layers
    return ((begins or goes_on) and _is_dense(numbers)) or not distinct.isdisjoint(_USUAL_SEEDS)


def _are_round(numbers: list[int]) -> bool:
    """Say whether numbers are like sizes: all multiples of 5 or of 8, or all powers of 2."""
    are_multiples = all(n % 5 == 0 for n in numbers) or all(n % 8 == 0 for n in numbers)
    return are_multiples or all(n.bit_count() == 1 for n in numbers)


def _is_dense(numbers: list[int]) -> bool:
    return 2 * len(set(numbers)) > max(numbers) - min(numbers)
