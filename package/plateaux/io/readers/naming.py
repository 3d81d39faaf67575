"""Take seeds and conditions from the paths of logs and the names of runs."""

import re
from itertools import takewhile

import pandas as pd

from plateaux.io.readers.log import FILE, SEED
from plateaux.io.readers.patterns import Pattern


def _numbered(mark: str) -> re.Pattern[str]:
    """Split a name around the last whole number that follows `mark`."""
    return re.compile(rf"(.*)({mark})(\d+)(?![a-z\d]|\.\d)(.*)", re.IGNORECASE)


_SEED = _numbered(r"(?<![a-z])(?:seed[-_= ]?|s)")
# run3, version_3 or a folder called 3; a seed only if several groups of runs count so.
_REPEAT = _numbered(r"/(?=\d+(?:/|$))|(?<![a-z])(?:run|version|trial|rep)[-_= ]?")
# Any other, as in ppo_3 but not 0.3 or 1e-3, if those groups also hold two runs or more.
_NUMBER = _numbered(r"(?<![\d.])(?<!\de)(?<!\de-)")


def labels_from_names(
    paths: list[str], runs: list[str], pattern: Pattern | None, *, has_seed: bool
) -> pd.DataFrame:
    """Return labels for each pair of a path and a run name, which may be empty.

    They hold a seed, the fields of `pattern`, and under `FILE` whatever else differs in the names.
    """
    names = _short_names(paths, runs)
    forms = (_SEED, _REPEAT) if has_seed else (_SEED, _REPEAT, _NUMBER)
    splits = (_seeds_in(names, form) for form in forms)
    seeds, rests = next(filter(None, splits), (None, names if has_seed else _folders(names)))
    if pattern is None:
        if seeds is not None and len(set(rests)) == len(set(seeds)) == len(names):
            rests = names if has_seed else [""] * len(names)  # as with a date in each name
        return pd.DataFrame({FILE: rests, SEED: seeds or (names if len(names) > 1 else 0)})
    fields = [_fields(pattern, path, run) for path, run in zip(paths, runs, strict=True)]
    labels = pd.DataFrame(fields).rename(columns={"seed": SEED})
    if SEED in labels:
        # Files with the same fields are parts of one run, but named runs are not.
        return labels.assign(**{FILE: runs})
    numbered = seeds is not None and not labels.assign(**{SEED: seeds}).duplicated().any()
    alone = not labels.duplicated().any()
    labels[SEED] = seeds if numbered else 0 if alone else names
    return labels.assign(**{FILE: names}) if has_seed else labels


def _fields(pattern: Pattern, path: str, run: str) -> dict[str, str]:
    fields = pattern.match(f"{path}/{run}" if run else path)
    if fields is None:
        raise ValueError(
            f"{run or path!r} does not fit pattern={pattern.text!r}; "
            "change the pattern, or give only the logs that fit."
        )
    return fields


def _seeds_in(names: list[str], form: re.Pattern[str]) -> tuple[list[int], list[str]] | None:
    """Split names such as ``adam_seed3`` into their seeds and the rest, if all are like that."""
    found = [match for name in names if (match := form.fullmatch(name))]
    seeds = [int(match[3]) for match in found]
    rests = [re.sub(r"[-_ /]+(?=[-_/])", "", match[1] + match[4]).strip("-_ /") for match in found]
    rests = ["/" * m[1].startswith("/") + rest for m, rest in zip(found, rests, strict=True)]
    if len(set(zip(seeds, rests, strict=True))) < len(names):
        return None
    if form is not _SEED and len(set(seeds)) == len(seeds):
        return None
    if form is _NUMBER and 2 * len(set(rests)) > len(names):
        return None
    # An "s5" that never changes may be anything.
    return (seeds, rests) if len(set(seeds)) > 1 or found[0][2].lower() != "s" else None


def _folders(names: list[str]) -> list[str]:
    """Return the folders that group runs, as in ``adam/calm-sea``; a date makes no group."""
    folders = [name.rpartition("/")[0] for name in names]
    return [folder if re.search(r"[^\W\d_]", folder) else "" for folder in folders]


def _short_names(paths: list[str], runs: list[str]) -> list[str]:
    """Return a different name for each pair, without what all of them share."""
    if all(runs) and len(set(runs)) == len(runs):
        return runs
    plain = [re.sub(r"\.[A-Za-z]+$", "", path) for path in paths]
    parts = [path.split("/") for path in (plain if len(set(plain)) == len(set(paths)) else paths)]
    for _ in ("folders", "file names"):
        shared = takewhile(lambda names: len(set(names)) == 1, zip(*parts, strict=False))
        common = [names[0] for names in shared]
        # Paths that share only the root stay absolute, so that they are seen to be private.
        cut = min(len(common), min(map(len, parts)) - 1) if any(common) else 0
        parts = [path[cut:][::-1] for path in parts]
    if len(set(runs)) > 1:
        parts = [[*path, run] if run else path for path, run in zip(parts, runs, strict=True)]
    return ["/".join(path) for path in parts]
