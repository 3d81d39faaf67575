"""Decide which metrics the runs are judged by, and which logs are runs of the study."""

import re
import warnings
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import mode

import numpy as np

from plateaux.formatting import listed
from plateaux.io.folding import stem
from plateaux.io.readers.name_parts import seeds_in
from plateaux.io.readers.options import Options
from plateaux.io.readers.runs import CHECKPOINTS, ROW, UNNAMED_METRIC, Run, Skipped
from plateaux.io.readers.vocabulary import INTERVALS, MEANS, is_counter, named_as
from plateaux.io.tables import read_bytes
from plateaux.variables.metrics import is_outcome, named_metric, usual_metric, words
from plateaux.variables.names import natural

_CURVE = 5  # records, beside which a single one is a final score and no run


def judged_metrics(runs: list[Run], options: Options, skipped: list[Skipped]) -> list[str]:
    """Return the metrics that were asked for, or else the usual one. Their logs must be sound."""
    n_records: dict[str, int] = {}
    lengths = dict.fromkeys((n, len(own.steps)) for run in runs for n, own in run.curves.items())
    for name, length in lengths:
        if not is_counter(name) or options.asks_for(name):
            n_records[name] = max(n_records.get(name, 0), length)
    problems = {name: text for run in reversed(runs) for name, text in run.problems.items()}
    n_records |= {name: _CURVE for name in problems if name not in n_records}
    if not n_records:
        raise _likeliest_cause(skipped, options)
    stems = list(dict.fromkeys(map(stem, n_records)))  # An array has a column for each entry.
    try:
        asked = [named_metric(stems, name) for name in options.metrics]
    except ValueError:
        if any(_mentions(file.path, options.metrics) for file in skipped):
            raise _likeliest_cause(skipped, options) from None
        if stems != [UNNAMED_METRIC] or len(options.metrics) > 1 or problems:
            raise
        for run in runs:  # The logs hold only bare values, and the user says what they are.
            if UNNAMED_METRIC in run.curves:
                run.curves[options.metrics[0]] = run.curves.pop(UNNAMED_METRIC)
        return list(options.metrics)
    if asked:
        judged = [name for name in n_records if stem(name) in asked]
    elif usual := usual_metric(n_records):
        judged = [usual]
    else:
        judged = list(filter(is_outcome, n_records)) or list(n_records)
    for file in skipped:
        if file.may_be_a_log and _mentions(file.path, judged):
            raise ValueError(file.reason)
    for name in judged:
        if name in problems:
            raise ValueError(problems[name])
    return judged


def _mentions(path: Path, metrics: Sequence[str]) -> bool:
    """Say whether a file that could not be read may hold one of `metrics`."""
    try:
        start = read_bytes(path)[: 2**20].decode(errors="replace")
    except (OSError, ValueError):
        return False
    text = f"{path} {start}".replace("\0", "")  # If it is UTF-16, that is why it was not read.
    found = set(re.findall(r"[^\W_]+", text.lower()))
    return "tfevents" in path.name or any(
        words(name.rpartition("/")[2]) <= found for name in metrics
    )


def _likeliest_cause(skipped: list[Skipped], options: Options) -> ValueError:
    """Return the refusal of the file that was most likely meant as a log."""
    if not skipped:
        return ValueError(
            "There is no log in a known format; check the path, or give a function from a file's "
            "path to a DataFrame as reader=."
        )

    def likelihood(file: Skipped) -> tuple[bool, bool]:
        names_an_option = bool(re.search(r"\w=", file.reason.replace(str(file.path), "")))
        return file.may_be_a_log or names_an_option, _mentions(file.path, options.metrics)

    return ValueError(max(skipped[:1000], key=likelihood).reason)


def select_runs(
    runs: list[Run], judged: list[str], options: Options, skipped: list[Skipped]
) -> tuple[list[Run], list[Run]]:
    """Return the runs of the study, and the other logs. Name the runs that lack the metric."""
    with_metric = [run for run in runs if not run.curves.keys().isdisjoint(judged)]
    others: list[Run] = []

    def leave_out(unwanted: list[Run], reason: str) -> None:
        nonlocal runs, with_metric
        others.extend(unwanted)
        skipped.extend(Skipped(run.source, f"{_describe(run)} {reason}.") for run in unwanted)
        if gone := set(unwanted):
            runs = [run for run in runs if run not in gone]
            with_metric = [run for run in with_metric if run not in gone]
        if not with_metric:
            raise ValueError(skipped[-1].reason)

    if options.pattern:
        misfits = [run for run in runs if not run.fields and run.kind != CHECKPOINTS]
        leave_out(misfits, f"does not fit pattern={options.pattern.text!r}")
    leave_out(_final_scores(runs, with_metric), "holds no curve")
    leave_out(_side_tables(runs, with_metric), "is a side table")
    leave_out(_means(runs, with_metric), "sums up other runs")
    leave_out(_without_steps(runs, with_metric), "has no column of steps")
    _require_one_unit(with_metric)
    leave_out(_unrelated(runs, with_metric, options), "lacks the metric")

    if lacking := [_describe(run) for run in _lacking(runs, with_metric)]:
        names = ", ".join(lacking[:5])
        warnings.warn(f"{len(lacking)} run(s) have no {judged[0]}: {names}.", stacklevel=5)
    problems = dict.fromkeys(text for run in runs for text in run.problems.values())
    for problem in list(problems)[:3]:
        warnings.warn(f"A column was left out. {problem}", stacklevel=5)
    return runs, others


# Each rule takes all `runs`, and those `with_metric`, and returns the ones to leave out.


def _final_scores(runs: list[Run], with_metric: list[Run]) -> list[Run]:
    """Beside files of long curves, a single record is a final score, unless it diverged."""
    if len({run.source for run in runs}) == 1 and len(with_metric) == len(runs):
        return []
    long = {run.source for run in with_metric if _n_records(run) >= _CURVE}
    single = [run for run in runs if run.source not in long and _n_records(run) < 2]
    return [run for run in single if not run.curves or (long and _is_finite(run))]


def _side_tables(runs: list[Run], with_metric: list[Run]) -> list[Run]:
    """If each run's folder has a log, tables by class beside it, or logs below it, are no runs."""
    n_logs_in = Counter(run.source.parent for run in with_metric if not run.keys)
    if not n_logs_in:
        return []
    beside = [run for run in runs if run.keys and n_logs_in[run.source.parent] == 1]
    n_folders = Counter(source.name for source in {run.source for run in beside})
    side = [run for run in beside if n_folders[run.source.name] > 1]

    logs = {run.source for run in with_metric if n_logs_in[run.source.parent] == 1}
    names = [log.name for log in logs]
    usual_name = mode(names) if names else ""
    if names.count(usual_name) > max(1, len(logs) / 2):
        homes = {log.parent for log in logs if log.name == usual_name}
        unusual = [run for run in with_metric if run.source.name != usual_name]
        side += [run for run in unusual if not homes.isdisjoint(run.source.parent.parents)]
    return side


def _means(runs: list[Run], with_metric: list[Run]) -> list[Run]:
    """Beside runs with seeds, one without that is called ``mean`` sums them up."""
    unstated = [run for run in runs if "seed" not in run.settings]
    seeds = seeds_in([run.name for run in unstated])
    seedless = [run for run, seed in zip(unstated, seeds, strict=True) if seed is None]
    if set(seedless).issuperset(with_metric):
        return []
    return [run for run in seedless if words(run.basename) & MEANS]


def _without_steps(runs: list[Run], with_metric: list[Run]) -> list[Run]:
    """Beside logs with steps, those in rows and the files of checkpoints are by-products."""
    stepless = [run for run in runs if run.unit == ROW or run.kind == CHECKPOINTS]
    return [] if set(stepless).issuperset(with_metric) else stepless


def _unrelated(runs: list[Run], with_metric: list[Run], options: Options) -> list[Run]:
    """A run may lack the metric because it diverged or has only begun. It then has the others."""
    if len(with_metric) == len(runs):
        return []
    outcomes = {name for run in with_metric for name in run.curves if is_outcome(name)}

    def is_related(run: Run) -> bool:
        if run.unit != with_metric[0].unit:
            return False
        has_own_outcome = not options.metrics and any(map(is_outcome, run.curves))
        return has_own_outcome or not outcomes.isdisjoint(run.curves)

    return [run for run in _lacking(runs, with_metric) if not is_related(run)]


def _require_one_unit(runs: list[Run]) -> None:
    by_unit = {run.unit: run for run in runs}
    if len(by_unit) > 1:
        one, other = (by_unit[unit] for unit in sorted(by_unit)[:2])
        raise ValueError(
            f"{one.source} counts {one.unit}s, but {other.source} counts {other.unit}s. If all "
            f"have one of these columns, name it, as in step={one.unit!r}; else add it to them."
        )


def require_comparable_rows(runs: list[Run], options: Options) -> None:
    """Refuse to count rows, unless asked to, if the runs state that they log at different rates."""
    if runs[0].unit != ROW or options.step == ROW:
        return
    stated = [run.metadata | run.settings for run in runs]
    for name in named_as({name for own in stated for name in own}, INTERVALS):
        if len(intervals := {str(own[name]) for own in stated if name in own}) > 1:
            raise ValueError(
                f"The logs have no steps, and {name} differs between them "
                f"({listed(sorted(intervals, key=natural)[:3])}), so their rows do not compare. "
                f"Add the steps to the logs or, to count the rows anyway, give step={ROW!r}."
            )


def _lacking(runs: list[Run], with_metric: list[Run]) -> list[Run]:
    having = set(with_metric)
    return [run for run in runs if run not in having]


def _n_records(run: Run) -> int:
    return max((len(curve.steps) for curve in run.curves.values()), default=0)


def _is_finite(run: Run) -> bool:
    outcomes = filter(is_outcome, run.curves)
    return all(np.isfinite(run.curves[name].values).all() for name in outcomes)


def _describe(run: Run) -> str:
    """Name a run by its file, and by its own name if the file holds others."""
    is_inside = run.keys or run.name.startswith(run.source.with_suffix("").as_posix() + "/")
    has_own_name = is_inside and run.basename != run.source.stem
    return f"{run.source} ({run.basename})" if has_own_name else str(run.source)
