"""Take seeds and settings from the paths and names of runs: ``adam/lr=0.1/frac_0.3_seed2``.

Runs are repeats of each other only if their names differ in nothing but a seed, a count, a date,
an id, or a name that a tracker made up. Any other difference is a setting.
"""

import re
from collections import Counter
from typing import Any, NamedTuple

from plateaux.io.readers.vocabulary import is_usual_setting
from plateaux.io.tables.cells import number

NUMBER = "number"  # the setting that a bare number is, as in ``mlp_64``

_STAMP = re.compile(
    r"""(?<![A-Za-z\d.])(
    (20\d\d[-_.]?[01]\d[-_.]?[0-3]\d | [A-Z][a-z]{2}\d\d(?=_\d\d-))  # a date, perhaps with a time
        ([-_T/ ][0-2]\d[-_:.]?[0-5]\d([-_:.]?[0-5]\d(\.\d+)?)?)?
    | [0-2]\d[-:][0-5]\d[-:][0-5]\d | 1\d{9}(\.\d+)?  # a time of day; one of Unix
    | [\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}  # a UUID
    | (?=[a-f]*\d)(?=\d*[a-f])([\da-f]{8,}|[\da-f]{5}_\d{5}) | id\ \w+  # another id
    )(?![A-Za-z\d])""",
    re.VERBOSE,
)
_CHECKPOINT = re.compile(r"(?i)^(.*(?<![a-z])(step|iter|epoch|checkpoint|ckpt)s?[-_=]?)(\d+)(.*)")
_HOME = re.compile(r"/(home|Users)/[^/]+")
_MADE_UP = re.compile(r"([a-z]+)-([a-z]+)(-\d+)?")
_LETTER, _ID = re.compile("[a-z]"), re.compile(r"[a-z\d]{8}")  # as Weights & Biases has them
_PLAIN_FILE = re.compile(r"/(logs?|metrics|history|progress|results?)$")

_WHOLE = r"(\d+)(?![a-z\d]|\.\d)"
_SEED = re.compile(rf"(?i)(?<![a-z])seed[-_=: ]?{_WHOLE}")
_SHORT_SEED = re.compile(rf"(?i)(?<![a-z])s{_WHOLE}")
_COUNTED = "run|version|trial|rep|repeat|fold|job|slurm|try"
_REPEAT = re.compile(rf"(?i)(?<![a-z])(?:{_COUNTED})[-_= ]?{_WHOLE}")
_NOUN = re.compile("(?i)r|v|exp|experiment|model|log|train|results?|metrics|history|out(put)?")
_BARE = re.compile(rf"(?i)(?<![\d.])(?<!\de)(?<!\de-){_WHOLE}")
_DECIMAL_AS_NAMED = re.compile(r"(?<![\d.])0_[1-9]")  # wd_0_1 may be 0.1, or run 1 of 0
_USUAL_SEEDS = {42, 123, 1234, 1337}
_LEAST_JOB_NUMBER = 10_000

_DECIMAL = r"(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?(?![a-z\d]|\.\d)"
_FIRST_WORD = "(?:(?:weight|learning|batch|hidden|train|data|embed|init|num|max|n|d)[-_])?"
_KEY = rf"(?<![a-z])({_FIRST_WORD}[a-z][a-z.]*"
_STATED = re.compile(  # lr=0.1, opt=sgd
    rf"(?i){_KEY}\d*)=(-?{_DECIMAL}|[^,/=]+?(?=[-_ ]+{_FIRST_WORD}[a-z.]+=|[,/]|$))"
)
_NUMBERED = re.compile(rf"(?i)(?<![\d.]){_KEY})[-_ ]?({_DECIMAL})")  # lr_0.1, lr0.1


class Names(NamedTuple):
    """What the names of runs tell, each as a list over the runs."""

    short: list[str]  # without what all of them share
    seeds: list[int | None]
    repeats: list[int | None]  # numbers that count runs, as in ``run3``
    settings: dict[str, list[Any]]
    rests: list[str]  # what is left: the name of a condition
    are_open: bool  # They were taken as those of repeats, but may be those of conditions.


def without_stamps(name: str) -> str:
    """Return `name` without dates, times and ids."""
    return _STAMP.sub("", name)


def step_in(name: str) -> tuple[int, str] | None:
    """Return the step and its unit in the name of a checkpoint."""
    found = _CHECKPOINT.fullmatch(name)
    return (int(found[3]), "epoch" if found[2].lower() == "epoch" else "step") if found else None


def without_step(name: str) -> str:
    """Return the name of a checkpoint without its step."""
    return _CHECKPOINT.sub(r"\1\4", name)


def seed_in(name: str) -> int | None:
    """Return the seed that a name states."""
    seeds = _SEED.findall(name) or _SHORT_SEED.findall(name)
    return int(seeds[-1]) if seeds else None


def without_seed(name: str) -> str:
    """Return `name` without the seed that it states."""
    return _tidy(_SHORT_SEED.sub("", _SEED.sub("", name)))


def read_names(paths: list[str], stated: list[Any], *, has_settings: bool = False) -> Names:
    """Take apart the names of all runs together, as only what differs among them counts.

    `stated` has the seed in each run's log, or None. With `has_settings`, the logs show how
    the runs differ.

    >>> paths = [f"/{arm}/lr_{lr}_s{seed}" for arm in "ab" for lr in (1, 3) for seed in (0, 7)]
    >>> names = read_names(paths, [None] * 8)
    >>> names.settings["lr"][:4], names.seeds[:4], names.rests[3:5]
    ([1, 1, 3, 3], [0, 7, 0, 7], ['a', 'b'])
    """
    if len(set(paths)) == 1 < len(paths):  # the runs of one table
        one = read_names(paths[:1], [None])
        n = len(paths)
        return Names(one.short * n, one.seeds * n, one.repeats * n, {}, [""] * n, are_open=False)
    short = _shortened([_HOME.sub("", path) for path in paths])
    rests, are_open = _without_made_up(short)
    seeds, rests = _taken(rests, _SEED, everywhere=False)
    rests = list(map(without_stamps, rests))
    if seeds is None:
        seeds, rests = _taken(rests, _SHORT_SEED)
    repeats, rests = _taken(rests, _REPEAT)
    known_seeds = set(seeds or stated) - {None}

    def counts_runs(numbers: list[Any]) -> bool:
        """Beside seeds or another count, only a number that no two runs share can be one."""
        if not all(isinstance(n, int) for n in numbers):
            return False
        if len(set(numbers)) == len(paths):
            is_job = min(numbers) >= _LEAST_JOB_NUMBER and not _are_round(numbers)
            if is_job or ((has_settings or len(known_seeds) > 1) and _is_dense(numbers)):
                return True
        return numbers == stated or (not known_seeds and not repeats and _is_a_count(numbers))

    settings, rests = _keyed(rests, _STATED)
    numbered, rests = _keyed(rests, _NUMBERED)
    settings |= numbered
    for position in (1, 2, 3):
        numbers, others = _bare(rests, position, settings)
        if numbers and counts_runs(numbers):
            repeats, rests = repeats or numbers, others
            are_open |= not known_seeds and any(map(_DECIMAL_AS_NAMED.search, short))
            break
    for key, values in numbered.items():
        is_a_symbol = len(key) == 1 and not has_settings  # L1, L2 and L3
        may_count = _NOUN.fullmatch(key) or not (is_a_symbol or is_usual_setting(key))
        if may_count and counts_runs(values):
            are_open |= not (_NOUN.fullmatch(key) or has_settings or known_seeds or 0 in values)
            repeats = repeats or values
            del settings[key]
    if not (known_seeds or has_settings or repeats):
        numbers, rests = _bare(rests, 1, settings)
        if numbers and _are_round(numbers):
            settings[NUMBER] = numbers
        elif numbers:
            repeats, are_open = numbers, True

    none: list[int | None] = [None] * len(paths)
    rests = _shortened([_tidy(_PLAIN_FILE.sub("", rest)) for rest in rests], least=0)
    return Names(short, seeds or none, repeats or none, settings, rests, are_open)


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


def _are_unrelated(words: list[Any]) -> bool:
    """Say whether `words` recur no more than by chance."""
    return len(set(words)) >= 0.9 * len(words)


def _taken(
    names: list[str], form: re.Pattern[str], *, everywhere: bool = True, position: int = 1
) -> tuple[list[Any] | None, list[str]]:
    """Take a number of a form out of each name, at a `position` counted from the end.

    It must vary and be `everywhere`, but for a first run such as ``adam`` beside ``adam_run2``.
    """
    numbers, rests = [], []
    for name in names:
        matches = list(form.finditer(name))
        found = matches[-position] if len(matches) >= position else None
        numbers.append(int(found[1]) if found else None)
        rests.append(name[: found.start()] + name[found.end() :] if found else name)
    if set(numbers) == {None}:
        return None, names
    if everywhere:
        stems = [(_tidy(rest), n is None) for rest, n in zip(rests, numbers, strict=True)]
        numbered = {stem for stem, is_lacking in stems if not is_lacking}
        if len(set(numbers)) == 1 or any(stem not in numbered for stem, _ in stems):
            return None, names
    return numbers, rests


def _bare(
    names: list[str], position: int, settings: dict[str, list[Any]]
) -> tuple[list[Any] | None, list[str]]:
    """Take out a number without a key, if it is all that some of the names differ in."""
    numbers, rests = _taken(names, _BARE, position=position)
    before, after = (set(zip(own, *settings.values(), strict=True)) for own in (names, rests))
    is_all = numbers is not None and None not in numbers and len(after) < len(before)
    return (numbers, rests) if is_all else (None, names)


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


def _tidy(rest: str) -> str:
    parts = (re.sub(r"[-_, ]+(?=[-_,])", "", part).strip("-_,=. ") for part in rest.split("/"))
    return "/".join(filter(None, parts))
