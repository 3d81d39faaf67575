"""What the name of one run or file states: a seed, a step, a date or an id."""

import os
import re

_STAMP = re.compile(
    r"""(?<![A-Za-z\d.])(
    (20\d\d[-_.]?[01]\d[-_.]?[0-3]\d | [0-3]\d[-_.][0-3]\d[-_.]20\d\d  # a date, perhaps with a time
        | [A-Z][a-z]{2}\d\d(?=_\d\d-)
        | (2\d|(?!1024))(0[1-9]|1[0-2])(?!00)[0-3]\d(?=[-_][0-2]\d[0-5]\d)
    )([-_T/ ][0-2]\d[-_:.]?[0-5]\d([-_:.]?[0-5]\d(\.\d+)?)?)?
    | [0-2]\d[-:][0-5]\d[-:][0-5]\d | 1\d{9}(\.\d+)?  # a time of day; one of Unix
    | [\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}  # a UUID
    | (?=\d*[a-f])[\da-f]{8,} | (?<!=)\d{8,}(?<!000) | [\da-f]{5}_0\d{4} | id\ \w+  # another id
    )(?![A-Za-z\d])""",
    re.VERBOSE,
)
_CHECKPOINT = re.compile(r"(?i)^(.*(?<![a-z])(step|iter|epoch|checkpoint|ckpt)s?[-_=]?)(\d+)(.*)")
WHOLE = r"(\d+)(?![a-z\d]|\.\d)"  # a whole number that ends a word
SEED = re.compile(rf"(?i)(?<![a-z])seed[-_=: ]?{WHOLE}")
# These are seeds only if all runs have one: s3, rng3, adamSeed3.
SHORT_SEED = re.compile(rf"(?i)(?:(?<![a-z])(?:s|rng_?)|seed[-_=]?){WHOLE}")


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
    seeds = SEED.findall(name) or SHORT_SEED.findall(name)
    return int(seeds[-1]) if seeds else None


def seeds_in(paths: list[str]) -> list[int | None]:
    """Return the seed in each path. The folders above them all, such as ``/mnt/s3``, have none."""
    shared = os.path.commonprefix(paths).rfind("/") + 1  # noqa: RUF071
    return [seed_in(path[shared:]) for path in paths]


def without_seed(name: str) -> str:
    """Return `name` without the seed that it states."""
    return tidy(SHORT_SEED.sub("", SEED.sub("", name)))


def tidy(rest: str) -> str:
    """Return what is left of a name without the separators that lead nowhere."""
    rest = re.sub(r"\(\)|\[\]", "", rest)
    parts = (re.sub(r"[-_, ]+(?=[-_,])", "", part).strip("-_,=. ") for part in rest.split("/"))
    return "/".join(filter(None, parts))
