"""Tables that have no column for each metric: wide ones, with a column for each run or each step,
and long ones, with a column that says which metric a row holds."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from plateaux.io.readers import vocabulary
from plateaux.io.readers.options import Options
from plateaux.io.readers.runs import UNNAMED_METRIC, Run
from plateaux.io.readers.vocabulary import SPLITS, SUMMARIES, is_counter, named_as
from plateaux.io.tables import UNNAMED, NoData, Table
from plateaux.io.tables.cells import Levels, levels
from plateaux.variables.metrics import is_outcome, words
from plateaux.variables.names import find_column, name_key

_LEAST_STEPS = 5  # columns with a number for a name that make a curve
_RUN_COLUMN = re.compile(  # loss_s1, adam_seed1_loss, adam (run 1), or 1
    r"""(?P<before>.*?) [-_/ ]* (?<![a-z])
    (?P<run> \(?(seed|run|trial|(?<=.)s)[-_= ]?\d+\)? | ^\d+$ ) ([-_/ ]+(?P<after>.+))?""",
    re.IGNORECASE | re.VERBOSE,
)
# Beside the name of a metric, these make another metric, and name no condition.
_QUALIFIERS = SUMMARIES | SPLITS | {UNNAMED_METRIC, "step", "epoch", "ema", "class"}

Columns = dict[str, np.ndarray]


def no_header(n_columns: int, run: Run, options: Options) -> NoData:
    """Return the refusal of a table without a header."""
    names = ["step", *options.metrics]
    names += [f"column{j + 1}" for j in range(len(names), n_columns)]
    return NoData(
        f"{run.source} has no header; name its {n_columns} columns in their order, as in "
        f"columns={names[:n_columns]}."
    )


def with_steps_in_rows(table: Table) -> Table:
    """Melt a table that has a row for each run, with its labels, and a column for each step."""
    steps = {j: int(name) for j, name in enumerate(table.names) if name.isdecimal()}
    labels = [j for j, name in enumerate(table.names) if j not in steps and name != UNNAMED]
    if (
        len(steps) < _LEAST_STEPS
        or not labels
        or any(table.columns[j].dtype.kind == "O" for j in steps)
        or named_as(table.names, vocabulary.CLOCKS + vocabulary.OTHER_CLOCKS)
    ):
        return table
    columns = [np.repeat(table.columns[j], len(steps)) for j in labels]
    columns.append(np.tile(list(steps.values()), len(table.lines)))
    columns.append(np.column_stack([table.columns[j] for j in steps]).ravel())
    names = [*(table.names[j] for j in labels), "step", UNNAMED_METRIC]
    return Table(names, columns, np.repeat(table.lines, len(steps)))


def by_run(columns: Columns, run: Run, options: Options) -> dict[str, Columns]:
    """Take apart a table that has a column for each run. Return nothing for any other table."""
    names = [name for name in columns if columns[name].dtype.kind != "O" and not is_counter(name)]
    if len(names) < 2 or named_as(columns, vocabulary.SEEDS + vocabulary.RUNS):
        return {}
    runs = by_condition(columns, options) or _by_run_name(columns, names, run, options)
    if len(runs) < 2:
        return {}
    for name, problem in run.problems.items():
        if name in runs:  # Two runs have one name, as under a header of two rows.
            raise ValueError(problem)
    texts = {name: column for name, column in columns.items() if column.dtype.kind == "O"}
    return {name: own | texts for name, own in runs.items()}


def _by_run_name(
    columns: Columns, names: list[str], run: Run, options: Options
) -> dict[str, Columns]:
    """Group the columns of numbers by run, if all `names` but summaries are those of runs."""
    # In a table that is named after the metric asked for, other names can only be those of runs.
    is_of_one_metric = (
        options.metrics
        and options.asks_for(metric_in_name(run, options))
        and not any(is_outcome(name) or words(name) & (SPLITS | SUMMARIES) for name in names)
    )
    is_pattern_for_columns = options.pattern and not options.pattern.match(run.name)
    runs: dict[str, Columns] = defaultdict(dict)
    for name in names:
        found = _RUN_COLUMN.fullmatch(name)
        fits_pattern = options.pattern and options.pattern.match(name) and not is_outcome(name)
        if found and found["after"]:
            runs[name[: found.end("run")]][found["after"]] = columns[name]
        elif found and (is_outcome(found["before"]) or options.asks_for(found["before"])):
            runs[found["run"]][found["before"]] = columns[name]
        elif found or is_of_one_metric or (is_pattern_for_columns and fits_pattern):
            runs[name][UNNAMED_METRIC] = columns[name]
        elif not words(name) & {UNNAMED_METRIC, *SUMMARIES}:
            return {}
    return runs


def by_condition(series: Mapping[str, Any], options: Options) -> dict[str, dict[str, Any]]:
    """Take apart ``adam_test_acc`` and ``test_acc_sgd``, if ``test_acc`` is asked for and absent.

    The metric must name its split: beside ``acc``, a word such as ``probe`` may make another one.
    """
    if not all(words(metric) & SPLITS for metric in options.metrics):
        return {}
    if any(map(options.asks_for, series)):
        return {}
    conditions: dict[str, dict[str, Any]] = defaultdict(dict)
    for metric in options.metrics:
        spelt = r"[\W_]+".join(map(re.escape, name_key(metric).split("_")))
        for name in series:
            label = re.sub(rf"(?i)^{spelt}[\W_]+|[\W_]+{spelt}$", "", name)
            if label != name and not is_outcome(label) and not words(label) & _QUALIFIERS:
                conditions[label][metric] = series[name]
    return conditions if len(conditions) > 1 else {}


def metric_in_name(run: Run, options: Options) -> str:
    """Name a column of bare values after its file or its key: ``test_acc`` in ``test_acc_s0``."""
    for part in reversed(run.name.split("/")[-2:]):
        own = re.findall(r"[^\W_]+", part)
        outcomes = [word for word in own if is_outcome(word)]
        metric = "_".join(word for word in own if word in outcomes or word in SPLITS)
        phrases = ("_".join(own[i:j]) for i in range(len(own)) for j in range(len(own), i, -1))
        asked = next(filter(options.asks_for, phrases), None) if options.metrics else None
        if asked and (not is_outcome(asked) or words(metric) <= words(asked)):
            return asked
        if outcomes:  # All of ``loss_smooth`` is the metric, but not of ``loss_s0``.
            is_all = part.lower().startswith(outcomes[0]) and not any(map(str.isdigit, part))
            return part if is_all else metric
    return UNNAMED_METRIC


def take_tags(columns: Columns, options: Options) -> Levels | None:
    """Take out the columns that say what a row holds: a metric's name, or train and test."""
    texts = [
        name
        for name, column in columns.items()
        if column.dtype.kind == "O"
        and not (is_counter(name) or find_column(options.by or (), name))
    ]
    values, names = (
        named_as(columns, ("(metric_?)?value",)),
        named_as(texts, vocabulary.METRIC_NAMES),
    )
    tags = None
    if values and names:
        columns[UNNAMED_METRIC] = columns.pop(values[0])
        tags = levels(columns.pop(names[0]))
        texts = [name for name in texts if name in columns]
    for name in texts:
        if _holds_splits(columns[name]):
            splits = levels(columns.pop(name))
            return splits if tags is None else _nested(splits, tags)
        if not vocabulary.is_usual_setting(name) and _marks_kinds_of_row(columns, name):
            del columns[name]
    return tags


def _holds_splits(column: np.ndarray) -> bool:
    if str(column[0]).strip().lower() not in SPLITS:  # which spares a look at every cell
        return False
    labels = levels(column).labels
    return len(labels) > 1 and all(str(label).lower() in SPLITS for label in labels)


def _nested(outer: Levels, inner: Levels) -> Levels:
    labels = [f"{first}/{second}" for first in outer.labels for second in inner.labels]
    return Levels(outer.codes.astype(np.uint32) * len(inner.labels) + inner.codes, labels)


def _marks_kinds_of_row(columns: Columns, name: str) -> bool:
    """Say whether each loss and score is in rows with one value of the column `name` only."""
    outcomes = [c for other, c in columns.items() if is_outcome(other) and c.dtype.kind != "O"]
    if not outcomes or not all(np.isnan(column).any() for column in outcomes):
        return False
    codes, labels = levels(columns[name])
    return len(labels) > 1 and all(len(np.unique(codes[~np.isnan(c)])) < 2 for c in outcomes)
