"""Join the files that are parts of one run."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import replace
from itertools import combinations

import numpy as np

from plateaux.io.readers.assembly.restarts import concatenated
from plateaux.io.readers.runs import CHECKPOINTS, ROW, Curve, Options, Passed, Run
from plateaux.io.readers.vocabulary import SPLITS, is_counter
from plateaux.variables.metrics import is_outcome, usual_metric
from plateaux.variables.names import name_key

# Words in a path that say which of a run's files it is, and not which run.
_PARTS = SPLITS | {"log", "logs", "metrics", "history", "progress", "result", "results", "stats"}
_PARTS |= {"curves", "scalars", "summaries", "records", "data", "evaluation", "evaluations"}
_PARTS |= {"csv", "json", "tb", "tensorboard", "copy", "backup"}
_WORD = re.compile(r"[^\W_]+(?:[-_](?:frac\w*?|size|ratio|every)(?![a-z]))?")  # train_frac is one
_ROUNDING = {"rtol": 1e-3, "atol": 1e-4}  # what two copies of a value may differ by


def joined(parts: list[Run], options: Options, passed: list[Passed]) -> list[Run]:
    """Return the runs that `parts` make.

    Parts are one run if their paths differ only in words such as ``train``, ``test`` or the name
    of a metric, and they do not contradict each other.
    """
    parts = _with_checkpoints_joined(_with_one_spelling(parts))
    if len({part.name for part in parts}) == 1 and len({part.keys for part in parts}) == len(parts):
        return parts  # the runs of one table
    groups, marks = _groups(parts)
    # The `loss` of train.csv and that of test.csv are two metrics, in every run.
    shared = {
        name
        for group in groups
        for one, other in combinations(group, 2)
        if _split(one, marks) != _split(other, marks)
        for name in _metrics(one) & _metrics(other)
    }
    runs = []
    for group in groups:
        for part in group:
            if split := _split(part, marks):
                part.curves = {
                    f"{split}/{n}" if n in shared else n: c for n, c in part.curves.items()
                }
                part.problems = {
                    f"{split}/{n}" if n in shared else n: p for n, p in part.problems.items()
                }
            part.name = _without(part.name, marks)
        run = merged(group, options, passed)
        if options.pattern and any(part.fields != run.fields or not part.fields for part in group):
            found = options.pattern.match(run.name)  # It is for the run, not for its parts.
            run.fields = found.groupdict() if found else run.fields
        runs.append(run)
    return runs


def _with_one_spelling(parts: list[Run]) -> list[Run]:
    """``Train/Loss`` in one file is ``train_loss`` in another."""
    names = dict.fromkeys(name for part in parts for name in part.curves)
    usual = {name_key(name): name for name in reversed(names)}
    for part in parts if len(usual) < len(names) else ():
        respelt = {usual[name_key(name)]: curve for name, curve in part.curves.items()}
        part.curves = respelt if len(respelt) == len(part.curves) else part.curves
    return parts


def _with_checkpoints_joined(parts: list[Run]) -> list[Run]:
    records = [part for part in parts if part.kind == CHECKPOINTS]
    records.sort(key=lambda part: int(part.fields.pop("step")))
    runs = _grouped(records, ((part.name, part.keys) for part in records))
    return [part for part in parts if part.kind != CHECKPOINTS] + list(map(concatenated, runs))


def _grouped(parts: list[Run], keys: Iterable[Hashable]) -> list[list[Run]]:
    groups = defaultdict(list)
    for part, key in zip(parts, keys, strict=True):
        groups[key].append(part)
    return list(groups.values())


def _groups(parts: list[Run]) -> tuple[list[list[Run]], set[str]]:
    """Group the parts by run; also return the words that mark the parts of one run.

    A word that would join parts which contradict each other marks runs instead, wherever it is.
    """
    names = {name for part in parts for name in part.curves}
    marks = _PARTS | {word for name in names for word in _words(name) if is_outcome(word)}
    # The folder of each run may have the same side files, under any names.
    places = {(part.source, part.name) for part in parts}
    files = {(file.parent, name.rpartition("/")[2]) for file, name in places}
    for stem, n_folders in Counter(stem for _, stem in files).items():
        if (n_folders > 1 or stem in names) and re.fullmatch(r"\D+", stem):
            marks |= _words(stem)
    marks -= {"seed", "s", "run"}
    while True:
        plain = {name: _without(name, marks) for name in {part.name for part in parts}}
        groups = _grouped(parts, ((plain[part.name], part.keys) for part in parts))
        fitting = [_fit(group, marks) for group in groups]
        misfits = [group for group, fits in zip(groups, fitting, strict=True) if not fits]
        if not (blamed := marks & _differing_words(misfits)):
            break
        marks -= blamed
    groups = [group for group, fits in zip(groups, fitting, strict=True) if fits]
    alone = [[part] for group in misfits for part in group]
    return groups + alone, marks & _differing_words(groups)


def _words(name: str) -> set[str]:
    return set(_WORD.findall(name.lower()))


def _without(name: str, marks: set[str]) -> str:
    """Return a path without the words in `marks`, and without the separators that they leave."""
    if not marks or marks.isdisjoint(_words(name)):
        return name.rstrip("/")
    name = _WORD.sub(lambda word: "" if word[0].lower() in marks else word[0], name)
    return re.sub(
        r"[-_. ]*/[-_. /]*|[-_. ]+(?=[-_. ])", lambda m: "/" if "/" in m[0] else "", name
    ).rstrip("-_. /")


def _differing_words(groups: list[list[Run]]) -> set[str]:
    differing: set[str] = set()
    for group in (group for group in groups if len(group) > 1):
        counts = [Counter(_WORD.findall(part.name.lower())) for part in group]
        differing |= {
            word for own in counts for word in own if any(c[word] != own[word] for c in counts)
        }
    return differing


def _split(part: Run, marks: set[str]) -> str | None:
    """Return "test" for ``test.csv``, ``test_log.csv`` or ``test/log.csv``."""
    if marks.isdisjoint(SPLITS):
        return None
    own = _WORD.findall("/".join(part.name.lower().split("/")[-3:]))
    return next((word for word in reversed(own) if word in SPLITS and word in marks), None)


def _metrics(part: Run) -> set[str]:
    return {name for name in part.curves if not is_counter(name)}


def _fit(group: list[Run], marks: set[str]) -> bool:
    """Say whether no two parts contradict each other."""
    for one, other in combinations(group, 2):
        if settings_differ(one, other):
            return False
        shared = _metrics(one) & _metrics(other)
        splits = _split(one, marks), _split(other, marks)
        if splits[0] != splits[1]:
            # Without a file for training, "test" and "eval" are names of runs.
            if shared and not any(
                _split(part, marks) in (None, "train", "training") for part in group
            ):
                return False
            continue
        is_one_place = one.kind != other.kind and _without(one.name, _PARTS) == _without(
            other.name, _PARTS
        )
        for name in list(filter(is_outcome, shared)) or shared:
            agree = _agree(one.curves[name], other.curves[name]) if one.unit == other.unit else None
            if not (agree or (is_one_place and agree is None)):
                return False
    return True


def settings_differ(one: Run, other: Run) -> bool:
    """Say whether two logs state other values for a setting."""
    shared = one.settings.keys() & other.settings.keys()
    return any(
        str(one.settings[n]) != str(other.settings[n]) and one.settings[n] != other.settings[n]
        for n in shared
    )


def _agree(one: Curve, other: Curve) -> bool | None:
    """Say whether two curves have the same values at the steps that they share, if any."""
    _, here, there = np.intersect1d(one.steps, other.steps, return_indices=True)
    if not len(here):
        return None
    first, second = (
        np.nan_to_num(v, nan=np.inf, posinf=np.inf) for v in (one.values[here], other.values[there])
    )
    return bool(np.allclose(first, second, **_ROUNDING))  # type: ignore[arg-type]


def merged(parts: list[Run], options: Options, passed: list[Passed]) -> Run:
    """Make one run of parts. Its clock is that of the part with the metric that matters most."""
    if len(parts) == 1:
        return parts[0]
    records = {name: len(curve.steps) for part in parts for name, curve in part.curves.items()}
    wanted = set(filter(options.asks_for, records)) or {usual_metric(records) or ""}
    parts = sorted(
        parts, key=lambda p: (wanted.isdisjoint(p.curves), p.unit == ROW, "Board" in p.kind)
    )
    run = replace(parts[0], curves={})
    for part in parts:
        run.settings, run.facts = part.settings | run.settings, part.facts | run.facts
        run.problems = part.problems | run.problems
        if part.unit == run.unit:
            run.curves |= {
                name: curve
                for name, curve in part.curves.items()
                if name not in run.curves or len(curve.steps) > len(run.curves[name].steps)
            }
        elif part.source != run.source and not part.curves.keys() <= run.curves.keys():
            reason = f"{part.source} counts {part.unit}s, and the rest of its run {run.unit}s."
            passed.append(Passed(part.source, reason))
    return run
