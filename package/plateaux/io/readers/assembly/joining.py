"""Join the files that are parts of one run, such as ``train.csv`` and ``test.csv``."""

import re
from collections import Counter
from dataclasses import replace
from itertools import combinations

import numpy as np

from plateaux.io.readers.assembly.restarts import concatenated
from plateaux.io.readers.options import Options
from plateaux.io.readers.runs import CHECKPOINTS, ROW, Run, Skipped, grouped
from plateaux.io.readers.vocabulary import FILE_WORDS, SPLITS
from plateaux.variables.metrics import is_outcome, usual_metric, usual_spelling

_WORD = re.compile(r"[^\W_]+(?:[-_](?:frac\w*?|size|ratio|every)(?![a-z]))?")  # train_frac is one


def join_parts(parts: list[Run], options: Options, skipped: list[Skipped]) -> list[Run]:
    """Return the runs that `parts` make, each with what the user's pattern finds in its name.

    Parts are one run if their paths differ only in file words, such as ``train``, ``log`` or the
    name of a metric, and they do not contradict each other.
    """
    pattern = options.pattern
    for part in parts:
        if pattern and not part.fields:
            found = pattern.match(part.name) or pattern.match(part.source.as_posix())
            part.fields = found.groupdict() if found else {}
    _use_one_spelling(parts)
    parts = _with_checkpoints_joined(parts)
    if len({part.name for part in parts}) == 1 and len({part.keys for part in parts}) == len(parts):
        return parts  # the runs of one table
    groups, file_words = _parts_by_run(parts)
    _name_metrics_by_split(groups, file_words)
    runs = []
    for group in groups:
        for part in group:
            part.name = _without(part.name, file_words)
        run = merged(group, options, skipped)
        is_labelled = run.fields and all(part.fields == run.fields for part in group)
        if pattern and not is_labelled and (found := pattern.match(run.name)):
            run.fields = found.groupdict()  # The pattern is for the run, not for its parts.
        runs.append(run)
    return runs


def _use_one_spelling(parts: list[Run]) -> None:
    """``Valid/Accuracy`` in one file is ``val_acc`` in another."""
    names = dict.fromkeys(name for part in parts for name in part.curves)
    first_spelling = {usual_spelling(name): name for name in reversed(names)}
    if len(first_spelling) == len(names):
        return
    for part in parts:
        respelt = {first_spelling[usual_spelling(name)]: own for name, own in part.curves.items()}
        if len(respelt) == len(part.curves):
            part.curves = respelt


def _with_checkpoints_joined(parts: list[Run]) -> list[Run]:
    records = [part for part in parts if part.kind == CHECKPOINTS]
    records.sort(key=lambda part: int(part.fields["step"]))
    runs = [concatenated(own) for own in grouped(records, lambda r: (r.name, r.keys)).values()]
    for run in runs:
        run.fields = {name: value for name, value in run.fields.items() if name != "step"}
    return [part for part in parts if part.kind != CHECKPOINTS] + runs


def _parts_by_run(parts: list[Run]) -> tuple[list[list[Run]], set[str]]:
    """Group the parts by run; also return the file words in which the parts of a run differ.

    A word that would join parts which contradict each other names runs instead, wherever it is.
    """
    file_words = _possible_file_words(parts)
    while True:
        stems = {name: _without(name, file_words) for name in {part.name for part in parts}}
        keys = {part: (stems[part.name], part.keys) for part in parts}
        consistent: list[list[Run]] = []
        clashing: list[list[Run]] = []
        for group in grouped(parts, keys.get).values():
            (consistent if _are_consistent(group, file_words) else clashing).append(group)
        run_words = file_words & _differing_words(clashing)
        if not run_words:
            alone = [[part] for group in clashing for part in group]
            return consistent + alone, file_words & _differing_words(consistent)
        file_words -= run_words


def _possible_file_words(parts: list[Run]) -> set[str]:
    metrics = {name for part in parts for name in part.curves}
    words = FILE_WORDS | {word for name in metrics for word in _words(name) if is_outcome(word)}
    # The folder of each run may have the same side files, under any names.
    files = {(source.parent, name) for source, name in {(p.source, p.basename) for p in parts}}
    for name, n_folders in Counter(name for _, name in files).items():
        if (n_folders > 1 or name in metrics) and not re.search(r"\d", name):
            words.update(_words(name))
    return words - {"seed", "s", "run"}


def _words(name: str) -> list[str]:
    return _WORD.findall(name.lower())


def _without(name: str, words: set[str]) -> str:
    """Return a path without some `words`, and without the separators that they leave.

    >>> _without("/adam_log_s0/train", {"log", "train"})
    '/adam_s0'
    """
    if not words or words.isdisjoint(_words(name)):
        return name.rstrip("/")
    name = _WORD.sub(lambda word: "" if word[0].lower() in words else word[0], name)
    name = re.sub(r"[-_. /]+", lambda run: "/" if "/" in run[0] else run[0][-1], name)
    return name.rstrip("-_. /")


def _differing_words(groups: list[list[Run]]) -> set[str]:
    """Return the words in which the paths within a group differ."""
    differing: set[str] = set()
    for first, *others in groups:
        for other in others:
            one, two = Counter(_words(first.name)), Counter(_words(other.name))
            differing.update(one - two, two - one)
    return differing


def _split_of(part: Run, file_words: set[str]) -> str | None:
    """Return "test" for ``test.csv``, ``test_log.csv`` or ``test/log.csv``."""
    splits = SPLITS & file_words
    last_words = _words("/".join(part.name.split("/")[-3:])) if splits else []
    return next((word for word in reversed(last_words) if word in splits), None)


def _name_metrics_by_split(groups: list[list[Run]], file_words: set[str]) -> None:
    """The ``loss`` of ``train.csv`` and that of ``test.csv`` are two metrics, in every run."""
    split = {part: _split_of(part, file_words) for group in groups for part in group}
    shared = {
        name
        for group in groups
        for one, other in combinations(group, 2)
        if split[one] != split[other]
        for name in set(one.metrics) & set(other.metrics)
    }
    for part in filter(split.get, split):
        renamed = {name: f"{split[part]}/{name}" for name in shared}
        part.curves = {renamed.get(name, name): curve for name, curve in part.curves.items()}
        part.problems = {renamed.get(name, name): text for name, text in part.problems.items()}


def _are_consistent(group: list[Run], file_words: set[str]) -> bool:
    """Say whether no two parts contradict each other."""
    if len(group) == 1:
        return True
    split = {part: _split_of(part, file_words) for part in group}
    # Without a file for training, "test" and "eval" are names of runs.
    has_training = not {None, "train", "training"}.isdisjoint(split.values())
    for one, other in combinations(group, 2):
        shared = [name for name in one.metrics if name in other.curves]
        if split[one] == split[other]:
            fits = _curves_agree(one, other, list(filter(is_outcome, shared)) or shared)
        else:
            fits = has_training or not shared
        if not fits or settings_differ(one, other):
            return False
    return True


def _curves_agree(one: Run, other: Run, names: list[str]) -> bool:
    """Curves that share no step agree only as two formats of one log, which may differ so."""
    is_one_log = _without(one.name, FILE_WORDS) == _without(other.name, FILE_WORDS)
    for name in names:
        first, second = one.curves[name], other.curves[name]
        shared, here, there = np.intersect1d(first.steps, second.steps, return_indices=True)
        if one.unit == other.unit and len(shared):
            agree = _are_close(first.values[here], second.values[there])
        else:
            agree = is_one_log and one.kind != other.kind
        if not agree:
            return False
    return True


def _are_close(first: np.ndarray, second: np.ndarray) -> bool:
    """Say whether values are equal, but for the rounding of a log."""
    both_broken = ~np.isfinite(first) & ~np.isfinite(second)
    return bool((np.isclose(first, second, rtol=1e-3, atol=1e-4) | both_broken).all())


def settings_differ(one: Run, other: Run) -> bool:
    """Say whether two logs state other values for a setting."""
    shared = one.settings.keys() & other.settings.keys()
    pairs = ((one.settings[name], other.settings[name]) for name in shared)
    return any(first != second and str(first) != str(second) for first, second in pairs)


def merged(parts: list[Run], options: Options, skipped: list[Skipped]) -> Run:
    """Make one run of parts. Its clock is that of the part with the metric that matters most."""
    if len(parts) == 1:
        return parts[0]
    records = {name: len(curve.steps) for part in parts for name, curve in part.curves.items()}
    wanted = set(filter(options.asks_for, records)) or {usual_metric(records) or ""}

    def drawbacks(part: Run) -> tuple[bool, ...]:
        is_rounded = "TensorBoard" in part.kind  # to float32
        return wanted.isdisjoint(part.curves), part.unit == ROW, is_rounded

    parts = sorted(parts, key=drawbacks)
    run = replace(parts[0], curves={})
    for part in parts:
        run.settings, run.metadata = part.settings | run.settings, part.metadata | run.metadata
        run.problems = part.problems | run.problems
        if part.unit == run.unit:
            for name, curve in part.curves.items():
                if name not in run.curves or len(curve.steps) > len(run.curves[name].steps):
                    run.curves[name] = curve
        elif part.source != run.source and not part.curves.keys() <= run.curves.keys():
            reason = f"{part.source} counts {part.unit}s, and the rest of its run {run.unit}s."
            skipped.append(Skipped(part.source, reason))
    return run
