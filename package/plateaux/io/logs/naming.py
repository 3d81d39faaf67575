"""Take seeds and conditions from the paths of logs and the names of runs."""

import re
from itertools import takewhile

import pandas as pd

from plateaux.io.logs.log import FILE, SEED
from plateaux.io.logs.patterns import Pattern

# seed3, seed_3, seed=3 or s3; the last in a name.
_SEED = re.compile(r"(.*)(?<![a-z])(seed[-_= ]?|s)(\d+)(?![a-z\d]|\.\d)(.*)", re.IGNORECASE)
# run3, version_3 or a folder called 3; a seed only if several groups of runs count so.
_REPEAT = re.compile(r"(.*)(/|(?<![a-z])(?:run|version|trial|rep)[-_= ]?)(\d+)(?=/|$)(.*)")


def labels_from_names(
    paths: list[str], runs: list[str], pattern: Pattern | None, *, has_seed: bool
) -> pd.DataFrame:
    """Return labels for each pair of a path and a run name, which may be empty.

    They hold a seed, the fields of `pattern`, and under `FILE` whatever else differs in the names.
    """
    names = _short_names(paths, runs)
    seeds, rests = _seeds_in(names, _SEED) or _seeds_in(names, _REPEAT) or (None, names)
    if pattern is None:
        if seeds is not None and len(set(rests)) == len(set(seeds)) == len(names):
            rests = names if has_seed else [""] * len(names)  # as with a date in each name
        labels = pd.DataFrame({FILE: rests} if seeds or has_seed else {}, range(len(names)))
        return labels.assign(**{SEED: seeds or (names if len(names) > 1 else 0)})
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
    if form is _REPEAT and len(set(seeds)) == len(seeds):
        return None
    # An "s5" that never changes may be anything.
    return (seeds, rests) if len(set(seeds)) > 1 or found[0][2].lower() != "s" else None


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
