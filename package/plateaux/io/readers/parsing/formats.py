"""Read a file of plain data, or a data frame, by its format."""

import json
import re
import zipfile
from collections.abc import Callable
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from plateaux.io.readers.config_files import assigned_in, holds_settings
from plateaux.io.readers.dataset.divergence import with_lost_nans
from plateaux.io.readers.name_parts import step_in, without_stamps, without_step
from plateaux.io.readers.options import Options
from plateaux.io.readers.parsing import printed, records
from plateaux.io.readers.parsing.layouts import no_header
from plateaux.io.readers.parsing.nested import runs_in_nest
from plateaux.io.readers.parsing.tabular import runs_in_table
from plateaux.io.readers.patterns import PathPattern
from plateaux.io.readers.producers import huggingface, keras, tensorboard, wandb
from plateaux.io.readers.runs import CHECKPOINTS, UNNAMED_METRIC, Run
from plateaux.io.tables import UNNAMED, NoData, Table, load_table, parse_table, read_bytes
from plateaux.io.tables.cells import column_of
from plateaux.io.tables.text import COMPRESSIONS, decoded
from plateaux.variables.metrics import is_outcome

_DELIMITED = {".csv", ".tsv"}
_JSON = {".json", ".jsonl", ".ndjson"}
_NUMPY = {".npy", ".npz"}
_PARQUET = {".parquet", ".pq"}
ANY_TEXT = {".log", ".txt", ".out"}  # a table, JSON Lines, or whatever a program printed
SUFFIXES = {".dat"} | _DELIMITED | _JSON | _NUMPY | _PARQUET | ANY_TEXT
_BEGINS_AS_JSON = re.compile(rb'\W{,9}?(\{\s*"|\[\s*\{)')
_SMALL_ARRAY = 2**24  # bytes; a larger one is only read under the name of a metric


def split_suffix(path: Path) -> tuple[str, str]:
    """Return a path as text without its suffixes, and the suffix that tells its format.

    >>> split_suffix(Path("a/log.CSV.gz")), split_suffix(Path("lr_0.1"))
    (('a/log', '.csv'), ('lr_0.1', ''))
    """
    if path.suffix.lower() in COMPRESSIONS:
        path = path.with_suffix("")
    suffix = path.suffix if path.suffix[1:2].isalpha() else ""
    return path.as_posix().removesuffix(suffix), suffix.lower()


def read_file(path: Path, options: Options) -> list[Run]:
    """Return the runs in one file."""
    name, suffix = split_suffix(path)
    run = Run(path, name, {}, kind=suffix)
    if options.pattern and "step" in options.pattern.fields:
        run = _checkpoint_by_pattern(path, options.pattern)
    if options.reader:
        return _read_by_function(options.reader, run, options)
    if suffix in _NUMPY:
        return _read_numpy(run, options)
    if suffix in _PARQUET:
        return read_frame(_load_parquet(path), run, options)
    if suffix in _JSON:
        return _read_json(read_bytes(path), run, options)
    if options.line:
        return runs_in_table(printed.printed_table(path, options.line), run, options)
    if suffix in _DELIMITED:
        return _read_table(load_table(path, options.decimal, growing=True), run, options)
    return _read_any_text(read_bytes(path), run, options)


def read_frame(frame: pd.DataFrame, run: Run, options: Options) -> list[Run]:
    """Return the runs in a data frame, in which NaN is a blank unless it ends a loss."""
    if levels := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(levels)
    if frame.empty:
        raise NoData(f"{run.source} has no values.")
    if any(_holds_collections(cells) for _, cells in frame.items()):
        rows = json.loads(frame.to_json(orient="records", double_precision=15))
        return runs_in_nest(rows, run, options)
    names = [str(name).strip() for name in frame]
    table = Table(names, [column_of(cells) for _, cells in frame.items()], np.arange(len(frame)))
    runs = wandb.exported_runs(table, run, options) or runs_in_table(table, run, options)
    for own in runs:
        own.curves = with_lost_nans(own.curves)
    return runs


def _holds_collections(cells: pd.Series) -> bool:
    first = cells.dropna().head(1) if cells.dtype == object else []
    return any(isinstance(cell, list | dict | np.ndarray) for cell in first)


def _read_any_text(data: bytes, run: Run, options: Options) -> list[Run]:
    """Read JSON or a table. For what a program printed, propose the `line` that reads it."""
    path = run.source
    if _BEGINS_AS_JSON.match(data):
        return _read_json(data, run, options)
    if not options.columns and (lines := printed.proposed_patterns(data, path, options)):
        line = lines[0] if len(lines) == 1 else lines
        raise NoData(f"{path} is a printed log; read it with line={line!r}.")
    try:
        table = parse_table(decoded(data, path), path, options.decimal, growing=True)
        return _read_table(table, run, options)
    except ValueError:
        if not options.columns and (line := printed.pattern_of_header(data, path)):
            raise NoData(f"{path} is a printed table; read it with line={line!r}.") from None
        raise


def _read_table(table: Table, run: Run, options: Options) -> list[Run]:
    run.metadata = assigned_in(table.comments)
    if len(table.lines) == 1:
        run = _checkpoint_by_name(run) or run
    table = table._replace(names=_column_names(table, run, options))
    return (
        wandb.exported_runs(table, run, options)
        or tensorboard.exported_runs(table, run)
        or runs_in_table(table, run, options)
    )


def _column_names(table: Table, run: Run, options: Options) -> list[str]:
    """Return the names in the header, or those that the user gave to a table without one."""
    if all(name.isdecimal() for name in table.names):
        if run.kind in ANY_TEXT and all(column.dtype.kind == "O" for column in table.columns):
            raise NoData(f"{run.source} holds no table; if it is a printed log, give line=.")
        given = list(options.columns or [UNNAMED_METRIC])
        if len(given) != len(table.names):
            raise no_header(len(table.names), run, options)
        return given
    if any(name.lstrip("_")[:1].islower() or " - " in name for name in table.names):
        return table.names
    # A header with a capital on every name has a style, which is no part of the names.
    plain = [name if name == UNNAMED else "_".join(name.lower().split()) for name in table.names]
    return plain if len(set(plain)) == len(set(table.names)) else table.names


def _read_json(content: bytes, run: Run, options: Options) -> list[Run]:
    is_lines = run.kind not in (".json", CHECKPOINTS)
    if is_lines and (table := records.table_by_arrow(content)):
        return runs_in_table(table, run, options)
    data = records.parse_json(decoded(content, run.source), run.source)
    if exported := tensorboard.exported_json(data, run) or huggingface.saved_history(data, run):
        return exported
    if not isinstance(data, dict):
        return runs_in_nest(data, run, options)
    if _is_split_frame(data):
        return read_frame(pd.DataFrame(data["data"], columns=data["columns"]), run, options)
    if run.kind == CHECKPOINTS:
        return _read_checkpoint(data, run, options)
    if is_lines:  # but it has only one so far
        return runs_in_nest([data], run, options)
    try:
        return keras.in_epochs(data, runs_in_nest(data, run, options))
    except NoData:
        if checkpoint := _checkpoint_by_name(run, data.get("step")):
            return _read_checkpoint(data, checkpoint, options)
        raise


def _is_split_frame(data: dict[str, Any]) -> bool:
    """Say whether pandas wrote `data` with ``orient="split"``."""
    names, rows = data.get("columns"), data.get("data")
    if not (isinstance(names, list) and isinstance(rows, list)):
        return False
    return all(isinstance(row, list) and len(row) == len(names) for row in rows)


def _read_checkpoint(record: dict[str, Any], run: Run, options: Options) -> list[Run]:
    columns = records.flat_columns([record], [key for key in record if not holds_settings(key)])
    return runs_in_table(records.as_table(columns, np.ones(1, int)), run, options)


def _checkpoint_by_name(run: Run, stated_step: object = None) -> Run | None:
    """Name a file with one record after its run, if the step is in its path."""
    if run.kind == CHECKPOINTS:
        return run
    if found := step_in(run.name):
        name, (step, unit) = without_step(run.name), found
    elif run.basename.isdecimal() and int(run.basename) == stated_step:
        name, step, unit = run.name.rpartition("/")[0], int(run.basename), "step"
    else:
        return None
    return Run(run.source, without_stamps(name), {}, unit, CHECKPOINTS, fields={"step": step})


def _checkpoint_by_pattern(path: Path, pattern: PathPattern) -> Run:
    """Name a checkpoint's file after its run, and note its step."""
    found = pattern.match(path.as_posix())
    if found is None:
        raise NoData(f"{path} does not fit pattern={pattern.text!r}.")
    labels = [label for name, label in found.groupdict().items() if name != "step"]
    name = found.string[: found.start()] + "/".join(labels)
    return Run(path, name.rstrip("/"), {}, kind=CHECKPOINTS, fields=found.groupdict())


def _read_by_function(reader: Callable[[Path], Any], run: Run, options: Options) -> list[Run]:
    try:
        frame = reader(run.source)
    except Exception as error:  # The user's function may be given files that it was not made for.
        raise NoData(f"The reader failed on {run.source}: {error!r}.") from error
    if frame is None:
        return []
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(f"reader must return a DataFrame or None, not {type(frame).__name__}.")
    return read_frame(frame, run, options)


def _load_parquet(path: Path) -> pd.DataFrame:
    try:
        return pd.read_parquet(BytesIO(read_bytes(path)))
    except (ValueError, OSError) as error:
        raise NoData(f"{path} is no whole Parquet file ({error}).") from None


def _read_numpy(run: Run, options: Options) -> list[Run]:
    step_files = [run.source.with_name(f"{n}.npy") for n in (options.step, "steps", "epochs") if n]
    if run.source in step_files:
        return []  # It is read with each array beside it.
    try:
        arrays = _load_numpy(run.source, step_files, options)
    except (ValueError, EOFError, KeyError, zipfile.BadZipFile):
        arrays = {}
    data = {}
    for name, array in arrays.items():
        if array.dtype.names:
            return read_frame(pd.DataFrame(array), run, options)
        if array.dtype.kind in "biufU":
            is_label = array.ndim == 0 or array.dtype.kind == "U"
            data[name] = array.tolist() if is_label else array.squeeze()
    is_too_deep = any(np.ndim(array) > 2 and options.asks_for(name) for name, array in data.items())
    if is_too_deep or not any(np.ndim(array) in (1, 2) for array in data.values()):
        raise NoData(
            f"{run.source} holds no curves in a small array with one or two axes, and pickles are "
            "never loaded; give a function from its path to a DataFrame as reader=."
        )
    return runs_in_nest(data, run, options)


def _load_numpy(path: Path, step_files: list[Path], options: Options) -> dict[str, np.ndarray]:
    """Return the arrays of an npz file, or that of an npy file with the steps beside it."""

    def is_worth_reading(name: str, size: int) -> bool:
        return size < _SMALL_ARRAY or is_outcome(name) or options.asks_for(name)

    arrays = {}
    file = BytesIO(read_bytes(path)) if path.suffix in COMPRESSIONS else path
    if split_suffix(path)[1] == ".npz":
        with np.load(file) as archive:
            for name in archive:
                if is_worth_reading(name, archive.zip.getinfo(f"{name}.npy").file_size):
                    with suppress(ValueError):  # a pickle
                        arrays[UNNAMED_METRIC if name == "arr_0" else name] = archive[name]
    elif is_worth_reading(path.stem, path.stat().st_size):
        arrays = {steps.stem: np.load(steps) for steps in step_files if steps.exists()}
        arrays[UNNAMED_METRIC] = np.load(file)
    return arrays
