"""Turn a table into runs: find its clock, the columns that tell its runs apart, and its curves."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from plateaux.io.readers import vocabulary as usual
from plateaux.io.readers.parsing.clocks import find_clock
from plateaux.io.readers.parsing.row_groups import Column, group_rows, labelling_columns, labels_of
from plateaux.io.readers.runs import ROW, Curve, Options, Run
from plateaux.io.tables import UNNAMED, NoData, Table, not_a_number
from plateaux.io.tables.cells import is_number
from plateaux.variables.metrics import is_outcome, words
from plateaux.variables.names import find_column, name_key

UNNAMED_METRIC = "value"
_SHORT = 1000  # rows of a run
# What stands before the number of a run, that number, and what stands after it.
_NUMBERED_RUN = re.compile(
    r"(?i)(.*?)[-_/ ]*(?<![a-z])((?:seed|run|trial|(?<=.)s)[-_= ]?\d+|^\d+$)(?:[-_/ ]+(.+))?"
)
_SUMMARIES = {"mean", "avg", "median", "std", "min", "max", UNNAMED_METRIC}

_OF_METRICS = _SUMMARIES | usual.SPLITS | {"step", "epoch", "best", "final", "ema", "class"}

Columns = dict[str, np.ndarray]


def runs_in_table(table: Table, run: Run, options: Options) -> list[Run]:
    """Return the runs in `table`. They inherit their name and settings from `run`."""
    table = _with_steps_in_rows(table)
    run = replace(run, problems=dict(run.problems), facts=dict(run.facts))
    columns: Columns = {}
    for name, column in zip(table.names, table.columns, strict=True):
        if name in columns and not pd.Series(column).equals(pd.Series(columns[name])):
            run.problems[name] = f"{run.source} has two columns called {name!r}; rename one."
        columns.setdefault(name, column)
    if "step" in run.fields:  # one file for each checkpoint
        steps: np.ndarray | None = np.full(len(table.lines), run.fields["step"], float)
    else:
        steps, run.unit = find_clock(columns, table.lines, run, options)
    columns.pop(UNNAMED, None)
    lines = table.lines
    if steps is not None and not np.isfinite(steps).all():
        steps, placed = _place_rows(steps, columns, lines, run)
        steps, lines = steps[placed], lines[placed]
        columns = {name: c[placed] for name, c in columns.items() if _filled(c[placed]).any()}
    parts = _by_run_columns(columns, run, options) or [(run, columns)]
    runs = [one for part, own in parts for one in _split(own, steps, lines, part, options)]
    if not runs:
        raise NoData(f"{run.source} has no values of a metric, only the columns {table.names}.")
    return runs


def _with_steps_in_rows(table: Table) -> Table:
    """Turn a table that has a row for each run, with its labels, and a column for each step."""
    steps = {j: int(name) for j, name in enumerate(table.names) if name.isdecimal()}
    labels = [j for j, name in enumerate(table.names) if j not in steps and name != UNNAMED]
    if len(steps) < 5 or not labels or any(table.columns[j].dtype.kind == "O" for j in steps):
        return table
    if usual.named_as(table.names, usual.CLOCKS + usual.OTHER_CLOCKS):
        return table
    columns = [np.repeat(table.columns[j], len(steps)) for j in labels]
    columns.append(np.tile(list(steps.values()), len(table.lines)))
    columns.append(np.column_stack([table.columns[j] for j in steps]).ravel())
    names = [*(table.names[j] for j in labels), "step", UNNAMED_METRIC]
    return Table(names, columns, np.repeat(table.lines, len(steps)))


def unnamed_columns(n_columns: int, run: Run, options: Options) -> NoData:
    """Return the refusal of a table without a header."""
    names = ["step", *options.metrics]
    names += [f"column{j + 1}" for j in range(len(names), n_columns)]
    return NoData(
        f"{run.source} has no header; name its {n_columns} columns in their order, as in "
        f"columns={names[:n_columns]}."
    )


def _place_rows(
    steps: np.ndarray, columns: Columns, lines: np.ndarray, run: Run
) -> tuple[np.ndarray, np.ndarray]:
    """Deal with the rows that have no step; return the steps, and which rows have one."""
    placed = np.isfinite(steps)
    latest = np.maximum.accumulate(np.where(placed, np.arange(len(steps)), 0))
    for name in usual.named_as(columns, ("epoch",)):  # An epoch's results belong to its last step.
        steps = np.where(_filled(columns[name]), steps[latest], steps)
    placed = np.isfinite(steps)
    above = ~np.logical_or.accumulate(placed)
    below = ~np.logical_or.accumulate(placed[::-1])[::-1]
    for name, column in columns.items():
        filled = _filled(column)
        is_logged = (filled & placed).any()
        if not is_logged and (filled & above).any() and not is_outcome(name):
            run.facts[name] = column[filled & above].tolist()[-1]
        elif (lost := filled & ~placed & ~below).any() and column.dtype.kind != "O":
            run.problems[name] = (
                f"{run.source}, line {lines[lost][0]}: the step is blank or not finite; fill it "
                f"in, or count the rows with step={ROW!r}."
            )
        elif is_logged and is_outcome(name) and (filled & below).any():
            message = f"{run.source}: the last rows have no step, and were left out."
            warnings.warn(message, stacklevel=2)
    return steps, placed


def _filled(column: np.ndarray) -> np.ndarray:
    if column.dtype.kind != "O":
        return column == column
    codes, labels = labels_of(column)
    return codes != labels.index(None) if None in labels else np.ones(len(codes), bool)


def _by_run_columns(columns: Columns, run: Run, options: Options) -> list[tuple[Run, Columns]]:
    """Take apart a table that has a column for each run, as ``loss_s0`` or ``seed 1``."""
    names = [n for n, c in columns.items() if c.dtype.kind != "O" and not usual.is_counter(n)]
    if len(names) < 2 or usual.named_as(columns, usual.SEEDS + usual.RUNS):
        return []
    # In a table that is named after the metric asked for, other names can only be those of runs.
    is_of_one_metric = options.asks_for(_metric_in_name(run, options)) and not any(
        is_outcome(name) or words(name) & (usual.SPLITS | _SUMMARIES) for name in names
    )
    runs: dict[str, Columns] = defaultdict(dict) | by_condition(columns, options)
    for name in [] if runs else names:
        numbered = _NUMBERED_RUN.fullmatch(name)
        if numbered and numbered[3]:
            runs[name[: numbered.end(2)]][numbered[3]] = columns[name]
        elif numbered and (is_outcome(numbered[1]) or options.asks_for(numbered[1])):
            runs[numbered[2]][numbered[1]] = columns[name]
        elif numbered or is_of_one_metric or (options.pattern and _fits(name, run, options)):
            runs[name][UNNAMED_METRIC] = columns[name]
        elif not words(name) & _SUMMARIES:
            return []
    texts = {name: column for name, column in columns.items() if column.dtype.kind == "O"}
    return [(run.within(name), own | texts) for name, own in runs.items()] if len(runs) > 1 else []


def by_condition(series: dict[str, Any], options: Options) -> dict[str, dict[str, Any]]:
    """Take apart ``adam_test_acc`` and ``test_acc_sgd``, if ``test_acc`` is asked for and absent.

    Names such as ``train_acc`` and ``acc_std`` are other metrics, and no conditions.
    """
    found: dict[str, dict[str, Any]] = defaultdict(dict)
    for metric in options.metrics if not any(map(options.asks_for, series)) else ():
        asked = r"[\W_]+".join(map(re.escape, name_key(metric).split("_")))
        for name in series:
            label, n_found = re.subn(rf"(?i)^{asked}[\W_]+|[\W_]+{asked}$", "", name)
            if n_found and not is_outcome(label) and not words(label) & _OF_METRICS:
                found[label][metric] = series[name]
    return found if len(found) > 1 and all(words(m) & usual.SPLITS for m in options.metrics) else {}


def _fits(column: str, run: Run, options: Options) -> bool:
    """Say whether the user's pattern is meant for the names of columns, not of files."""
    assert options.pattern is not None
    is_meant = options.pattern.match(column) and not options.pattern.match(run.name)
    return bool(is_meant) and not is_outcome(column)


def _metric_in_name(run: Run, options: Options) -> str:
    """Name a column of bare values after its file or its key: ``test_acc`` in ``test_acc_s0``."""
    for part in reversed(run.name.split("/")[-2:]):
        own = re.findall(r"[^\W_]+", part)
        spans = ("_".join(own[i:j]) for i in range(len(own)) for j in range(len(own), i, -1))
        asked = next(filter(options.asks_for, spans), None) if options.metrics else None
        measures = [word for word in own if is_outcome(word)]
        telling = [word for word in own if word in measures or word in usual.SPLITS]
        if asked and (not is_outcome(asked) or words("_".join(telling)) <= words(asked)):
            return asked
        if measures and not any(map(str.isdigit, part)) and part.lower().startswith(measures[0]):
            return part
        if measures:
            return "_".join(telling)
    return UNNAMED_METRIC


def _split(
    columns: Columns, steps: np.ndarray | None, lines: np.ndarray, run: Run, options: Options
) -> list[Run]:
    """Group the rows into runs, and take the curves of each."""
    columns = dict(columns)
    tags = _tags(columns, options)
    if tags and None in tags.labels:
        _refuse_blanks({"metric": None}, lines[tags.codes == tags.labels.index(None)][0], run)
    known = _known_columns(columns, lines, run, options)
    for name in [name for name, column in columns.items() if column.dtype.kind == "O"]:
        if (
            name not in known.values()
            and not usual.is_counter(name)
            and _holds_numbers(columns[name], name)
        ):
            run.problems[name] = not_a_number(columns.pop(name), name, lines, run.source)
    may_label = {
        n: c for n, c in columns.items() if n != UNNAMED_METRIC and not options.asks_for(n)
    }
    labels = labelling_columns(may_label, list(known.values()), steps, tags)
    varying = [name for name, column in labels.items() if len(column.labels) > 1]
    order, stretches = group_rows([labels[name] for name in varying], len(lines))
    firsts = np.arange(len(lines))[order][[rows.start for rows in stretches]]
    cells = {n: [c.labels[code] for code in c.codes[firsts].tolist()] for n, c in labels.items()}
    keys = list(zip(*(cells[name] for name in varying), strict=True)) or [()]
    names, seeds = (cells.pop(known[role]) if role in known else None for role in ("run", "seed"))
    numbers = {
        name: column[order].astype(float, copy=False)
        for name, column in columns.items()
        if name not in labels and column.dtype.kind != "O"
    }
    steps = None if steps is None else steps[order]
    tags = tags and Column(tags.codes[order], tags.labels)
    is_unnamed = UNNAMED_METRIC in numbers and not options.asks_for(UNNAMED_METRIC)
    runs = []
    for i, curves in enumerate(_curves(numbers, steps, tags, stretches)):
        if stretches[i].stop - stretches[i].start == 1 and len(lines) > 2 * len(labels) + 1:
            _refuse_blanks(dict(zip(varying, keys[i], strict=True)), lines[firsts[i]], run)
        name = f"{run.name}/{usual.label_text(names[i])}" if names else run.name
        settings = run.settings | {"seed": seeds[i]} if seeds else run.settings
        facts = dict(run.facts)
        for label, values in cells.items():
            facts[label] = values[i]
        stated = settings, facts, run.fields, run.keys + keys[i], run.problems
        own = Run(run.source, name, curves, run.unit, run.kind, *stated)
        if is_unnamed and UNNAMED_METRIC in curves:
            curves[_metric_in_name(own, options)] = curves.pop(UNNAMED_METRIC)
        if own.problems or not all(map(usual.is_counter, curves)):
            runs.append(own)
    return runs


def _known_columns(
    columns: Columns, lines: np.ndarray, run: Run, options: Options
) -> dict[str, str]:
    """Return the columns of the seed, the run's name and the conditions that the user gave."""
    known = {f"by {name}": find_column(list(columns), name) for name in options.by or ()}
    free = [name for name in columns if name not in known.values()]
    seeds = usual.named_as(free, usual.SEEDS + usual.REPEATS)
    known["seed"] = find_column(free, options.seed) if options.seed else next(iter(seeds), None)
    names = usual.named_as(free, usual.RUNS)
    if not names and not known["seed"]:  # These may also name a row.
        names = usual.named_as(free, ("name", "id"))
        names = [name for name in names if 2 * len(labels_of(columns[name]).labels) <= len(lines)]
    known["run"] = next((name for name in names if name != known["seed"]), None)
    for role in ("seed", "run"):
        if (name := known[role]) and not (filled := _filled(columns[name])).all():
            if filled.any():
                _refuse_blanks({name: None}, lines[~filled][0], run)
            known[role] = None
    return {role: name for role, name in known.items() if name}


def _refuse_blanks(labels: dict[str, Any], line: int, run: Run) -> None:
    for name, label in labels.items():
        if label is None or label == np.inf:
            raise ValueError(
                f"{run.source}, line {line}: {name!r} is blank or not finite, so the row belongs "
                "to no run; fill it in."
            )


def _holds_numbers(column: np.ndarray, name: str) -> bool:
    """Tell a metric with a bad cell from a setting with values such as 0.1 and "auto"."""
    sample = [str(cell) for cell in labels_of(column[:: 1 + len(column) // 200]).labels if cell]
    n_numbers = sum(map(is_number, sample))
    if is_outcome(name) or name == UNNAMED_METRIC:
        return n_numbers > 0 or len(sample) > max(10, len(column) // 2)
    return n_numbers > max(len(sample) / 2, min(len(column), 200) / 4)


def _tags(columns: Columns, options: Options) -> Column | None:
    """Take out the columns that say what a row holds: a metric's name, or train and test."""
    texts = [
        name
        for name, column in columns.items()
        if column.dtype.kind == "O" and not find_column(options.by or (), name)
    ]
    tags = None
    for value in usual.named_as(columns, ("(metric_?)?value",))[:1]:
        for name in usual.named_as(texts, usual.METRICS)[:1]:
            columns[UNNAMED_METRIC] = columns.pop(value)
            tags = labels_of(columns.pop(name))
            texts.remove(name)
    for name in texts:
        if usual.is_counter(name) or name not in columns:
            continue
        first = str(columns[name][0]).strip().lower()
        splits = labels_of(columns[name] if first in usual.SPLITS else columns[name][:1])
        if (
            len(splits.labels) > 1
            and {str(label).lower() for label in splits.labels} <= usual.SPLITS
        ):
            del columns[name]
            return splits if tags is None else _nested(splits, tags)
        if not usual.is_usual_setting(name) and _marks_kinds_of_row(columns, name):
            del columns[name]
    return tags


def _nested(outer: Column, inner: Column) -> Column:
    labels = [f"{first}/{second}" for first in outer.labels for second in inner.labels]
    return Column(outer.codes.astype(np.uint32) * len(inner.labels) + inner.codes, labels)


def _marks_kinds_of_row(columns: Columns, name: str) -> bool:
    """Say whether each loss and score is in rows with one value of the column `name` only."""
    outcomes = [c for other, c in columns.items() if is_outcome(other) and c.dtype.kind != "O"]
    if not outcomes or not all(np.isnan(column).any() for column in outcomes):
        return False
    codes, labels = labels_of(columns[name])
    return len(labels) > 1 and all(len(set(codes[~np.isnan(c)])) < 2 for c in outcomes)


def _curves(
    numbers: Columns, steps: np.ndarray | None, tags: Column | None, stretches: list[slice]
) -> Iterator[dict[str, Curve]]:
    """Yield the curves in each stretch of rows. Short runs with the same steps share one array."""
    is_long = UNNAMED_METRIC in numbers
    whole = {name for name, column in numbers.items() if not (tags or np.isnan(column).any())}
    clocks: dict[bytes, np.ndarray] = {}
    for rows in stretches:
        at = np.arange(rows.stop - rows.start, dtype=float) if steps is None else steps[rows]
        at = clocks.setdefault(at.tobytes(), at) if len(at) < _SHORT else at
        curves = {}
        for name, column in numbers.items():
            values = column[rows]
            if name in whole:
                curves[name] = Curve(at, values)
                continue
            filled = ~np.isnan(values)
            used: Any = np.flatnonzero(np.bincount(tags.codes[rows][filled])) if tags else ()
            if tags and (name == UNNAMED_METRIC or (len(used) > 1 and not is_long)):
                for code in used if not usual.is_counter(name) else []:
                    own, tag = filled & (tags.codes[rows] == code), tags.labels[code]
                    clock = at[: own.sum()] if steps is None else at[own]
                    curves[str(tag) if is_long else f"{tag}/{name}"] = Curve(clock, values[own])
            elif filled.any():
                curves[name] = Curve(at if filled.all() else at[filled], values[filled])
        yield curves
