"""Take apart the names of a study's runs together: ``adam/lr=0.1/frac_0.3_seed2``.

First goes what marks a repeat: a seed, a count, a date, an id, or a name that a tracker made up.
Whatever still differs is a setting.
"""

import re
from collections import Counter
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from plateaux.io.readers.name_parts import SEED, SHORT_SEED, WHOLE, tidy, without_stamps
from plateaux.io.readers.vocabulary import is_quantity
from plateaux.io.tables.cells import number_or_text

NUMBER = "number"  # what a number is called that may be a count or a setting, as in ``mlp_3``

_HOME = re.compile(r"/(home|Users)/[^/]+")
_PLAIN_FILE = re.compile(r"/(logs?|metrics|history|progress|results?)$")

# Names that say nothing.
_MADE_UP = re.compile(r"([a-z]+)-[a-z]+(-\d+)?")  # brisk-sun-7
_FANCIFUL = re.compile(  # Without its number, only this tells brisk-sun from walker-run.
    "brisk|calm|bold|brave|cool|dark|pale|warm|wild|wise|odd|keen|fresh|fine|fair|swift|quiet"
    "|gentle|golden|red|blue|green|amber|icy|misty|lucky|sunny|happy|[a-z]+(ful|ous)"
)
_RERUN = re.compile(r"(?i)[-_](rerun|retry)\d*(?![^-_/])")
_TRACKER_ID = re.compile(r"[a-z\d]{8}")  # 3k2j4h1x, of Weights & Biases
_ID = re.compile(r"(?<![^-_/])([\da-f]{5,})(?![^-_/])")  # adam_3fa9c1, or a job

# Numbers that may count runs.
_COUNTED = "run|version|trial|rep|repeat|fold|job|slurm|try"
_COUNT = re.compile(rf"(?i)(?:\(?(?<![a-z])(?:{_COUNTED})[-_= ]?| \((?=\d+\))){WHOLE}\)?")
_UNIT = "%|[-_](?:layer|head|shot|bit|way|epoch|step|percent|pct)"  # 2_layer is no count
_WHOLE = re.compile(rf"(?i)(?<![\d.=])(?<!\de)(?<!\de-){WHOLE}(?!{_UNIT})")
_NOUN = re.compile("(?i)r|s|sd|rs|exp(eriment)?|model|log|train|results?|metrics|history|out(put)?")
_ENDS_IN_NUMBER = re.compile(r"[-_]\d+$")
_NUMBER_THEN_SEED = re.compile(r"(?i)(?<![a-z\d.])(\d+)[-_]?seed(?![a-z])")  # 3seed_adam
_USUAL_SEEDS = {42, 123, 1234, 1337}

# Settings.
_DECIMAL = r"(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?(?![a-z\d]|\.\d)"
_FIRST_WORD = "(?:(?:weight|learning|batch|hidden|train|data|embed|init|num|max|n|d)[-_])?"
_KEY = rf"(?<![a-z])({_FIRST_WORD}[a-z][a-z.]*"
_STATED = re.compile(  # lr=0.1, opt=sgd
    rf"(?i){_KEY}\d*)=(-?{_DECIMAL}|[^,/=]+?(?=[-_ ]+{_FIRST_WORD}[a-z.]+=|[,/]|$))"
)
_NUMBERED = re.compile(  # lr_0.1, lr0.1, shift_-1, bias_True
    rf"(?i)(?<![\d.]){_KEY})[-_ ]?((?:(?<=_)-)?{_DECIMAL}|(?:true|false)(?![a-z]))"
)
_ENVIRONMENT = re.compile(r"(?<![A-Za-z\d])([A-Z][A-Za-z\d]*)-v\d+(?![A-Za-z\d])")  # Hopper-v4

Meaning = Literal["count", "setting", "unclear"]


class Names(NamedTuple):
    """What the names of runs tell, each as a list over the runs."""

    short: list[str]  # without the folders that all of them share
    seeds: list[int | None]
    counts: list[int | None]  # as in ``run3``
    labels: list[str]  # without what marks a repeat
    settings: dict[str, list[Any]]  # those that differ
    rests: list[str]  # what is left: the name of a condition


def read_names(paths: list[str], stated: list[Any], *, of_rewards: bool = False) -> Names:
    """Return what `paths` tell. `stated` has the seed in each run's log, or None.

    In runs `of_rewards`, an id of Gymnasium such as ``Hopper-v4`` is the setting ``env``.

    >>> paths = [f"/{arm}/lr_{lr}_s{seed}" for arm in "ab" for lr in (1, 3) for seed in (0, 7)]
    >>> names = read_names(paths, [None] * 8)
    >>> names.settings["lr"][:4], names.seeds[:4], names.rests[3:5]
    ([1, 1, 3, 3], [0, 7, 0, 7], ['a', 'b'])
    """
    n_runs = len(paths)
    if len(set(paths)) == 1:  # as for the runs of one table
        short, blank = _shortened(paths[:1]), [""] * n_runs
        seeds, _ = _take_number(short, SEED)
        return Names(short * n_runs, seeds * n_runs, [None] * n_runs, blank, {}, blank)
    short = _shortened([_HOME.sub("", path) for path in paths])

    seeds, rests = _take_number(_without_made_up(short), SEED)
    rests = [without_stamps(_RERUN.sub("", _PLAIN_FILE.sub("", rest))) for rest in rests]
    if any(re.search(r"(?<!\d)0p\d", rest) for rest in rests):  # 0p1 is 0.1
        rests = [re.sub(r"(?<=\d)p(?=\d)", ".", rest) for rest in rests]
    for form in (SHORT_SEED, _NUMBER_THEN_SEED):
        if set(seeds) == {None}:
            seeds, rests = _take_if_usual(rests, form, lambda name: True)
    # The 1 of cheetah-run_1 is no number of a run if there is a cheetah-jump_1.
    counts, rests = _take_if_usual(_without_ids(rests), _COUNT, _ENDS_IN_NUMBER.search)

    settings: dict[str, list[Any]] = {}
    repeats = next((own for own in (seeds, stated, counts) if len(set(own)) > 1), [None] * n_runs)
    if bare := _bare_number(rests, repeats):
        meaning, numbers, rests = bare
        if meaning == "unclear":
            settings[NUMBER] = numbers
        elif len(set(counts)) == 1:
            counts = numbers
    labels = list(map(tidy, rests))

    keyed, rests = _take_settings(rests, _STATED)
    environments, rests = _take_environments(rests) if of_rewards else ({}, rests)
    numbered, rests = _take_settings(rests, _NUMBERED)
    settings = numbered | environments | keyed | settings
    return Names(
        short, seeds, counts, labels, settings, _shortened(list(map(tidy, rests)), least=0)
    )


def _bare_number(names: list[str], seeds: list[Any]) -> tuple[Meaning, list[Any], list[str]] | None:
    """Take out the one of the last three whole numbers that counts runs, or else may do so."""
    unclear = None
    for position in (1, 2, 3):
        numbers, rests = _take_number(names, _WHOLE, position)
        meaning = _meaning(numbers, names, rests, seeds)
        if meaning == "count":
            return meaning, numbers, rests
        if meaning == "unclear" and unclear is None:
            unclear = meaning, numbers, rests
    return unclear


def _meaning(numbers: list[Any], names: list[str], rests: list[str], seeds: list[Any]) -> Meaning:
    """Say what a whole number in the `names` is, judging by those that differ only in it."""
    stems = list(map(tidy, rests))
    n_names = Counter(stem for stem, _ in set(zip(stems, names, strict=True)))
    rows = [i for i, stem in enumerate(stems) if n_names[stem] > 1]
    values = {1 if numbers[i] is None else numbers[i] for i in rows}  # train, train2, train3
    if len(values) < 2:
        return "setting"
    # Where seeds recur, only an index of the runs gives each another number, with few gaps.
    is_index = len(set(numbers)) == len(numbers) and is_dense(values)
    if numbers == seeds or (is_index and 1 < len(set(seeds)) < len(seeds)):
        return "count"
    has_seeds = len(set(seeds)) > 1
    before = {_before(names[i], rests[i]) for i, number in enumerate(numbers) if number in values}
    keys = {re.findall(r"(?i)([a-z]*)[-_ ]?$", text)[0] for text in before}
    is_noun = all(map(_NOUN.fullmatch, keys))  # model3

    if not is_noun and all(map(is_quantity, keys)):  # depth3
        is_a_letter = len(min(keys)) == 1 and min(keys) != "v"
        may_count = is_a_letter and not has_seeds and values >= {0, 1, 2}  # t0, t1, t2
        return "unclear" if may_count else "setting"

    if has_seeds:  # Beside seeds, it can only be another name for each single run.
        is_id = min(values) > 999 and any(n % 10 for n in values) and not _are_sizes(values)
        is_serial = is_index or (is_id and len(set(numbers)) == len(numbers))
        is_redundant = len(set(zip(stems, seeds, strict=True))) == len(set(names)) == len(names)
        return "count" if is_serial or (is_redundant and _are_counts(values)) else "setting"

    has_key = len(keys) == 1 and keys != {""} and not is_noun
    is_attached = all(text[-1:].isalpha() for text in before)
    if _are_counts(values) or _are_counts(set(numbers) - {None}):
        may_be_decimal = all(re.search(r"(?<![\d.])0_$", text) for text in before)  # wd_0_1
        may_be_setting = may_be_decimal or (has_key and is_attached)  # arm1, arm2
        return "unclear" if may_be_setting and 0 not in values else "count"

    is_round = _are_sizes(values) or (has_key and all(n % 5 == 0 for n in values))
    recurs = len(keys) > 1 and len({names[i] for i in rows}) >= len(keys) * len(values)
    is_a_name = is_attached and not (is_noun or recurs)  # resnet18, but not adam7 beside sgd7
    return "setting" if is_round or is_a_name else "unclear"


def _before(name: str, rest: str) -> str:
    """Return the text before the number that was taken out of `name` to leave `rest`."""
    return next(
        name[: found.start()]
        for found in reversed(list(_WHOLE.finditer(name)))
        if name[: found.start()] + name[found.end() :] == rest
    )


def _are_counts(numbers: set[int]) -> bool:
    """Say whether numbers count from 0 or 1, as in ``ppo_1``, or are the seeds that people like."""
    begins = numbers >= {0, 1} or numbers >= {1, 2, 3} or numbers == {1, 2}
    goes_on = len(numbers) > 2 and min(numbers) > 4  # 5, 6, 7, but not 2, 3, 4 layers
    return ((begins or goes_on) and is_dense(numbers)) or not numbers.isdisjoint(_USUAL_SEEDS)


def _are_sizes(numbers: set[int]) -> bool:
    return all(n % 8 == 0 for n in numbers) or all(n.bit_count() == 1 for n in numbers)


def is_dense(numbers: set[Any]) -> bool:
    """Say whether `numbers` are whole, and leave few gaps."""
    return set(map(type, numbers)) == {int} and 1.5 * len(numbers) > max(numbers) - min(numbers)


def _take_number(
    names: list[str], form: re.Pattern[str], position: int = 1
) -> tuple[list[Any], list[str]]:
    """Take a number of a form out of each name that has one, at a `position` from the end."""
    numbers, rests = [], []
    for name in names:
        matches = list(form.finditer(name))
        found = matches[-position] if len(matches) >= position else None
        numbers.append(int(found[1]) if found else None)
        rests.append(name[: found.start()] + name[found.end() :] if found else name)
    return numbers, rests


def _take_if_usual(
    names: list[str], form: re.Pattern[str], should_have_one: Callable[[str], object]
) -> tuple[list[Any], list[str]]:
    """Take a number as `_take_number` does, unless a name lacks it that should have one.

    A first run may lack it, as ``adam`` beside ``adam_s2``.
    """
    numbers, rests = _take_number(names, form)
    stems = {tidy(rest) for rest, n in zip(rests, numbers, strict=True) if n is not None}
    lacking = (name for name, n in zip(names, numbers, strict=True) if n is None)
    if not stems or any(should_have_one(name) and tidy(name) not in stems for name in lacking):
        return [None] * len(names), names
    return numbers, rests


def _shortened(paths: list[str], least: int = 1) -> list[str]:
    """Cut off the first and the last parts that all paths share."""
    parts = {path: path.strip("/").split("/") for path in paths}
    for end in (0, -1):
        while min(map(len, parts.values())) > least and len({p[end] for p in parts.values()}) == 1:
            for own in parts.values():
                del own[end]
    return ["/".join(parts[path]) for path in paths]


def _without_made_up(names: list[str]) -> list[str]:
    """Leave out the last parts if all are letters, a tracker's ids, or like ``brisk-sun-7``."""

    def are_unrelated(words: list[str]) -> bool:
        return len(set(words)) >= 0.9 * len(words)

    def are_most(form: str | re.Pattern[str], words: list[str]) -> bool:
        return 2 * sum(bool(re.fullmatch(form, word)) for word in words) >= len(words)

    folders, _, lasts = map(list, zip(*(name.rpartition("/") for name in names), strict=True))
    found = [match for match in map(_MADE_UP.fullmatch, lasts) if match]
    if len(set(names)) < len(names):
        return names
    if len(found) == len(names) and all(match[2] for match in found):
        are_made_up = are_unrelated([last.rpartition("-")[0] for last in lasts])
    elif len(found) == len(names):
        are_made_up = are_most(_FANCIFUL, [match[1] for match in found])
    elif all(map(_TRACKER_ID.fullmatch, lasts)):
        are_made_up = are_most(r".*\d[a-z].*", lasts) and are_unrelated([n[:3] for n in lasts])
    else:
        are_made_up = all(re.fullmatch("[a-z]", last) for last in lasts)
    return folders if are_made_up else names


def _without_ids(names: list[str]) -> list[str]:
    """Leave out a hash or a job's number, if every run has another."""
    ids = [found[-1] for found in map(_ID.findall, names) if found]
    if len(set(ids)) < len(names) or all(map(str.isalpha, ids)):
        return names
    if all(map(str.isdecimal, ids)):
        numbers = set(map(int, ids))
        are_close = max(numbers) < 1.2 * min(numbers)  # as those of one sweep are
        are_jobs = min(numbers) > (10**4 if are_close else 10**5)
        if not are_jobs or _are_sizes(numbers) or all(n % 50 == 0 for n in numbers):
            return names
    return ["".join(name.rsplit(own, 1)) for name, own in zip(names, ids, strict=True)]


def _take_settings(
    names: list[str], form: re.Pattern[str]
) -> tuple[dict[str, list[Any]], list[str]]:
    """Take out the settings that every name has once, with differing values."""
    pairs = {name: form.findall(name) for name in set(names)}
    counts = [Counter(key for key, _ in own) for own in pairs.values()]
    keys = sorted(key for key in counts[0] if all(own[key] == 1 for own in counts))
    stated = {name: {key: _value(text) for key, text in own} for name, own in pairs.items()}
    settings = {key: [stated[name][key] for name in names] for key in keys}
    settings = {key: values for key, values in settings.items() if len(set(values)) > 1}
    rests = {name: form.sub(lambda m: "" if m[1] in settings else m[0], name) for name in pairs}
    return settings, [rests[name] for name in names]


def _take_environments(names: list[str]) -> tuple[dict[str, list[Any]], list[str]]:
    """Take out the environment, if each name has one and they differ in more than the version."""
    found = [list(_ENVIRONMENT.finditer(name)) for name in names]
    if set(map(len, found)) != {1} or len({match[1] for (match,) in found}) == 1:
        return {}, names
    return {"env": [match[0] for (match,) in found]}, [_ENVIRONMENT.sub("", n) for n in names]


def _value(text: str) -> object:
    value = number_or_text(text)
    return number_or_text(text.strip("-_ ")) if isinstance(value, str) else value
