"""Decide which metrics the runs are judged by, and which logs are runs of the study."""

import re
import warnings
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from plateaux.io.folding import stem
from plateaux.io.readers.name_parts import seed_in
from plateaux.io.readers.runs import CHECKPOINTS, ROW, Options, Passed, Run
from plateaux.io.readers.vocabulary import is_counter
from plateaux.io.tables import read_bytes
from plateaux.variables.metrics import is_outcome, named_metric, usual_metric, words

_CURVE = 5  # records, beside which a single one is a final score and no run
_MEANS = {"mean", "avg", "average", "averaged", "aggregate", "aggregated", "summary", "std"}

Verdict = tuple[list[Run], str]  # the runs to leave out, and why


def with_fields(parts: list[Run], options: Options) -> list[Run]:
    """Give each part what the user's pattern finds in its name, if it fits."""
    for part in parts if options.pattern else ():
        assert options.pattern is not None
        found = options.pattern.match(part.name) or options.pattern.match(part.source.as_posix())
        part.fields = part.fields or (found.groupdict() if found else {})
    return parts


def judged_metrics(runs: list[Run], passed: list[Passed], options: Options) -> list[str]:
    """Return the metrics that were asked for, or else the usual one. Their logs must be sound."""
    records: dict[str, int] = {}
    for name, length in dict.fromkeys(
        (n, len(c[0])) for run in runs for n, c in run.curves.items()
    ):
        if not is_counter(name) or options.asks_for(name):
            records[name] = max(records.get(name, 0), length)
    problems = {name: text for run in reversed(runs) for name, text in run.problems.items()}
    records |= {name: _CURVE for name in problems if name not in records}
    if not records:
        raise _likeliest(passed, options)
    try:
        stems = {name: stem(name) for name in records}
        asked = [named_metric([*dict.fromkeys(stems.values())], name) for name in options.metrics]
    except ValueError:
        if any(_mentions(file.path, options.metrics) for file in passed):
            raise _likeliest(passed, options) from None
        raise
    judged = [name for name in records if stems[name] in asked]
    if not judged:
        usual = usual_metric(records)
        judged = [usual] if usual else list(filter(is_outcome, records)) or list(records)
    for file in passed:
        if file.is_fault and _mentions(file.path, judged):
            raise ValueError(file.reason)
    for name in (name for name in judged if name in problems):
        raise ValueError(problems[name])
    return judged


def _mentions(path: Path, metrics: Sequence[str]) -> bool:
    """Say whether a file that could not be read may hold one of `metrics`."""
    try:
        text = path.as_posix() + read_bytes(path)[: 2**20].decode(errors="replace")
    except (OSError, ValueError):
        return False
    found = set(re.findall(r"[^\W_]+", text.lower()))
    return (
        any(words(name.rpartition("/")[2]) <= found for name in metrics) or "tfevents" in path.name
    )


def _likeliest(passed: list[Passed], options: Options) -> ValueError:
    """Return the refusal of the file that was most likely meant as a log."""
    if not passed:
        return ValueError(
            "There is no log in a known format; check the path, or give a function from a file's "
            "path to a DataFrame as reader=."
        )

    def likelihood(file: Passed) -> tuple[bool, bool]:
        names_an_option = bool(re.search(r"\w=", file.reason.replace(str(file.path), "")))
        return file.is_fault or names_an_option, _mentions(file.path, options.metrics)

    return ValueError(max(passed[:1000], key=likelihood).reason)


def runs_of_study(
    runs: list[Run], judged: list[str], options: Options, passed: list[Passed]
) -> list[Run]:
    """Leave out the logs that are no runs of the study, and name the runs that lack the metric."""
    logs = [run for run in runs if not run.curves.keys().isdisjoint(judged)]
    for rule in (_misfits, _scores, _side_tables, _means, _clockless, _unrelated):
        unwanted, why = rule(runs, logs, options)
        passed += [Passed(run.source, f"{_describe(run)} {why}.") for run in unwanted]
        if left_out := set(unwanted):
            runs, logs = ([run for run in own if run not in left_out] for own in (runs, logs))
        if not logs:
            raise ValueError(passed[-1].reason)
    if lacking := [_describe(run) for run in runs if run.curves.keys().isdisjoint(judged)]:
        names = ", ".join(lacking[:5])
        warnings.warn(f"{len(lacking)} run(s) have no {judged[0]}: {names}.", stacklevel=5)
    for problem in list(dict.fromkeys(p for run in runs for p in run.problems.values()))[:3]:
        warnings.warn(f"A column was left out. {problem}", stacklevel=5)
    return runs


def _misfits(runs: list[Run], logs: list[Run], options: Options) -> Verdict:
    if not options.pattern:
        return [], ""
    misfits = [run for run in runs if not run.fields and run.kind != CHECKPOINTS]
    return misfits, f"does not fit pattern={options.pattern.text!r}"


def _scores(runs: list[Run], logs: list[Run], options: Options) -> Verdict:
    """Beside long curves, a single record is a final score, unless it shows a divergence."""
    if len({run.source for run in runs}) == 1 and len(logs) == len(runs):
        return [], ""
    single = [run for run in runs if _n_records(run) < 2]
    long = {run.source for run in logs if single and _n_records(run) >= _CURVE}
    single = [run for run in single if run.source not in long]
    return [r for r in single if not r.curves or (long and _is_finite(r))], "holds no curve"


def _side_tables(runs: list[Run], logs: list[Run], options: Options) -> Verdict:
    """If each run's folder has a log, tables by class beside it, or logs below it, are no runs."""
    n_logs = Counter(run.source.parent for run in logs if not run.keys)
    inner = [run for run in runs if n_logs and run.keys and n_logs[run.source.parent] == 1]
    n_folders = Counter(source.name for source in {run.source for run in inner})
    side = [run for run in inner if n_folders[run.source.name] > 1]
    files = {file for file in {run.source for run in logs} if n_logs[file.parent] == 1}
    for usual, n in Counter(file.name for file in files).most_common(1):
        homes = {file.parent for file in files if file.name == usual and n > len(files) / 2}
        others = (run for run in logs if n > 1 and run.source.name != usual)
        side += [run for run in others if not homes.isdisjoint(run.source.parent.parents)]
    return side, "is a side table"


def _means(runs: list[Run], logs: list[Run], options: Options) -> Verdict:
    seedless = [run for run in runs if "seed" not in run.settings and seed_in(run.name) is None]
    means = [run for run in seedless if words(run.name.rpartition("/")[2]) & _MEANS]
    return means if set(logs) - set(seedless) else [], "sums up other runs"


def _clockless(runs: list[Run], logs: list[Run], options: Options) -> Verdict:
    clockless = [run for run in runs if run.unit == ROW or run.kind == CHECKPOINTS]
    return clockless if set(logs) - set(clockless) else [], "has no column of steps"


def _unrelated(runs: list[Run], logs: list[Run], options: Options) -> Verdict:
    """A run may lack the metric because it diverged or has only begun. It then has the others."""
    units = {run.unit: run for run in logs}
    if len(units) > 1:
        (unit, one), (other_unit, other), *_ = sorted(units.items())
        raise ValueError(
            f"{one.source} counts {unit}s, but {other.source} counts {other_unit}s; name one "
            f"clock for all, as in step={unit!r}."
        )
    usual = set(filter(is_outcome, set().union(*(run.curves for run in logs))))
    lacking = sorted(set(runs) - set(logs), key=lambda run: run.name)
    return [
        run
        for run in lacking
        if run.unit not in units
        or (
            usual.isdisjoint(run.curves)
            and (options.metrics or not any(map(is_outcome, run.curves)))
        )
    ], "lacks the metric"


def _n_records(run: Run) -> int:
    return max((len(curve.steps) for curve in run.curves.values()), default=0)


def _is_finite(run: Run) -> bool:
    return all(
        np.isfinite(curve.values).all() for name, curve in run.curves.items() if is_outcome(name)
    )


def _describe(run: Run) -> str:
    own = run.name.rpartition("/")[2]
    is_inside = run.name.startswith(run.source.with_suffix("").as_posix() + "/") or run.keys
    return f"{run.source} ({own})" if is_inside and own != run.source.stem else str(run.source)
