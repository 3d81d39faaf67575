"""Take seeds and settings from the paths and names of runs: ``adam/lr=0.1/frac_0.3_seed2``."""

import re
from collections import Counter
from typing import NamedTuple

from plateaux.io.readers.vocabulary import is_usual_setting
from plateaux.io.tables.cells import number

_STAMP = re.compile(
    r"""(?<![A-Za-z\d.])(
    (20\d\d[-_.]?[01]\d[-_.]?[0-3]\d | [A-Z][a-z]{2}\d\d(?=_\d\d-))  # a date, perhaps with a time
        ([-_T/ ][0-2]\d[-_:.]?[0-5]\d([-_:.]?[0-5]\d(\.\d+)?)?)?
    | [0-2]\d[-:][0-5]\d[-:][0-5]\d | 1\d{9}(\.\d+)?  # a time of day; one of Unix
    | (?=[a-f]*\d)(?=\d*[a-f])([\da-f]{8,}|[\da-f]{5}_\d{5}) | id\ \w+  # an id
    )(?![A-Za-z\d])""",
    re.VERBOSE,
)
_HOME = re.compile(r"/(home|Users)/[^/]+")
_WHOLE = r"(\d+)(?![a-z\d]|\.\d)"
_SEED = re.compile(rf"(?i)(?<![a-z])seed[-_=: ]?{_WHOLE}")
_SHORT_SEED = re.compile(rf"(?i)(?<![a-z])s{_WHOLE}")
_COUNTED = "(?:run|version|trial|rep|repeat|job|slurm|try)[-_= ]?"
_REPEAT = re.compile(rf"(?i)(?:(?<![a-z]){_COUNTED}|(?<![^/])(?=\d+(?:/|$))){_WHOLE}")
_BARE = re.compile(rf"(?i)(?<![\d.])(?<!\de)(?<!\de-){_WHOLE}")
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?(?![a-z\d]|\.\d)"
_FIRST_WORD = "(?:(?:weight|learning|batch|hidden|train|data|embed|init|num|max|n|d)[-_])?"
_KEY = rf"(?<![a-z])({_FIRST_WORD}[a-z][a-z.]*"
_STATED = re.compile(
    rf"(?i){_KEY}\d*)=(-?{_NUMBER}|[^,/=]+?(?=[-_ ]+{_FIRST_WORD}[a-z.]+=|[,/]|$))"
)
_NUMBERED = re.compile(rf"(?i)(?<![\d.]){_KEY})[-_ ]?({_NUMBER})")
# As trackers make them up, or a letter.
_MADE_UP = re.compile(r"[a-z]+-[a-z]+(-\d+)?|[a-zA-Z]?|[-_\d]*")
_PLAIN_FILE = re.compile(r"/(logs?|metrics|history|progress|results?)$")


class Names(NamedTuple):
    """What the names of runs tell, each as a list over the runs."""

    short: list[str]  # without what all of them share
    seeds: list[int | None]
    repeats: list[int | None]  # numbers that count runs, as in ``run3``
    settings: dict[str, list[object]]
    rests: list[str]  # what is left: perhaps the name of a condition


def without_stamps(name: str) -> str:
    """Return `name` without dates, times and ids."""
    return _STAMP.sub("", name)


def seed_in(name: str) -> int | None:
    """Return the seed that a name states."""
    seeds = _SEED.findall(name) or _SHORT_SEED.findall(name)
    return int(seeds[-1]) if seeds else None


def without_seed(name: str) -> str:
    """Return `name` without the seed that it states."""
    return _tidy(_SHORT_SEED.sub("", _SEED.sub("", name)))


def is_made_up(name: str) -> bool:
    """Say whether `name` can tell nothing about its run, as ``brisk-sun-7``."""
    return bool(_MADE_UP.fullmatch(name))


def read_names(paths: list[str], stated_seeds: set[object]) -> Names:
    """Take apart the names of all runs together, as only what differs among them counts.

    >>> paths = [f"/{arm}/lr_{lr}_s{seed}" for arm in "ab" for lr in (1, 3) for seed in (0, 7)]
    >>> names = read_names(paths, set())
    >>> names.settings["lr"][:4], names.seeds[:4], names.rests[3:5]
    ([1, 1, 3, 3], [0, 7, 0, 7], ['a', 'b'])
    """
    short = _shortened([_HOME.sub("", path) for path in paths])
    seeds, rests = _taken(short, _SEED, everywhere=False)
    rests = list(map(without_stamps, rests))
    if seeds is None:
        seeds, rests = _taken(rests, _SHORT_SEED)
    repeats, rests = _taken(rests, _REPEAT)
    is_counted = seeds is not None or repeats is not None or len(stated_seeds) == 1
    settings: dict[str, list[object]] = {}
    for form in (_STATED, _NUMBERED):
        for key, values in _keys(rests, form).items():
            if form is _NUMBERED and not is_counted and _counts_runs(key, values):
                repeats, is_counted = values, True  # type: ignore[assignment]
            else:
                settings[key] = values
            rests = [form.sub(lambda found: "" if found[1] == key else found[0], r) for r in rests]  # noqa: B023
    if not (is_counted or stated_seeds):  # ppo_1, ppo_2, dqn_1 and dqn_2
        numbers, groups = _taken(rests, _BARE)
        pairs = set(zip(groups, *settings.values(), strict=True))
        if numbers and (2 * len(pairs) <= len(paths) or all(map(is_made_up, map(_tidy, groups)))):
            repeats, rests = numbers, groups
    none: list[int | None] = [None] * len(paths)
    rests = _shortened([_tidy(_PLAIN_FILE.sub("", rest)) for rest in rests], least=0)
    return Names(short, seeds or none, repeats or none, settings, rests)


def _shortened(paths: list[str], least: int = 1) -> list[str]:
    """Cut off the first and the last parts that all paths share."""
    parts = {path: path.strip("/").split("/") for path in paths}
    for end in (0, -1):
        while min(map(len, parts.values())) > least and len({p[end] for p in parts.values()}) == 1:
            for own in parts.values():
                del own[end]
    return ["/".join(parts[path]) for path in paths]


def _taken(
    names: list[str], form: re.Pattern[str], *, everywhere: bool = True
) -> tuple[list[int | None] | None, list[str]]:
    """Take the last number of a form out of each name, if all have one and it varies."""
    numbers: list[int | None] = []
    rests = []
    for name in names:
        *_, found = None, *form.finditer(name)
        if found is None and everywhere:
            return None, names
        numbers.append(found and int(found[1]))
        rests.append(name[: found.start()] + name[found.end() :] if found else name)
    is_telling = len(set(numbers)) > 1 or (numbers[0] is not None and not everywhere)
    return (numbers, rests) if is_telling else (None, names)


def _keys(names: list[str], form: re.Pattern[str]) -> dict[str, list[object]]:
    """Return the settings that every name has once, with differing values."""
    found = {name: form.findall(name) for name in set(names)}
    once = Counter(
        k for pairs in found.values() for k, n in Counter(k for k, _ in pairs).items() if n == 1
    )
    stated = {name: {k: _value(text) for k, text in pairs} for name, pairs in found.items()}
    settings = {
        key: [stated[name][key] for name in names] for key, n in once.items() if n == len(found)
    }
    return {key: values for key, values in sorted(settings.items()) if len(set(values)) > 1}


def _value(text: str) -> object:
    text = text.strip("-_ ") if number(text) is None else text
    return text if text.isalpha() or number(text) is None else number(text)


def _counts_runs(key: str, values: list[object]) -> bool:
    """Numbers from 0 or 1 on count runs, as in ``ppo_1``, unless they follow a usual setting."""
    distinct = set(values)
    is_count = distinct in (set(range(len(distinct))), set(range(1, len(distinct) + 1)))
    return is_count and (key == "model" or not is_usual_setting(key))


def _tidy(rest: str) -> str:
    parts = (re.sub(r"[-_, ]+(?=[-_,])", "", part).strip("-_,=. ") for part in rest.split("/"))
    return "/".join(filter(None, parts))
