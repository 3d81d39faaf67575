"""Read a file of plain data, or a data frame, by its format."""

import json
import re
import zipfile
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd

from plateaux.io.readers.config_files import assigned_in
from plateaux.io.readers.dataset.divergence import with_lost_nans
from plateaux.io.readers.name_parts import step_in, without_stamps, without_step
from plateaux.io.readers.parsing.nested import (
    long_table,
    parse_json,
    runs_in_document,
    runs_in_record,
)
from plateaux.io.readers.parsing.printed import pattern_of_header, printed_table, proposed_patterns
from plateaux.io.readers.parsing.tabular import UNNAMED_METRIC, runs_in_table, unnamed_columns
from plateaux.io.readers.producers import huggingface, keras, tensorboard, wandb
from plateaux.io.readers.runs import CHECKPOINTS, Options, Run
from plateaux.io.tables import (
    COMPRESSIONS,
    UNNAMED,
    NoData,
    Table,
    parse_table,
    read_bytes,
    read_text,
)
from plateaux.io.tables.parsing import column_of
from plateaux.variables.metrics import is_outcome

PROSE = {".log", ".txt", ".out"}  # a table, JSON Lines, or whatever a program printed
_JSON = {".json", ".jsonl", ".ndjson"}
_ARRAYS = {".npy", ".npz"}
_PARQUET = {".parquet", ".pq"}
SUFFIXES = {".csv", ".tsv", ".dat"} | _JSON | _ARRAYS | _PARQUET | PROSE
_SMALL_ARRAY = 2**24  # bytes; a larger one is only read under the name of a metric


def split_suffix(path: Path) -> tuple[str, str]:
    """Return a path as text without its suffixes, and the suffix that tells its format."""
    if path.suffix.lower() in COMPRESSIONS:
        path = path.with_suffix("")
    suffix = path.suffix if path.suffix[1:2].isalpha() else ""
    return path.as_posix().removesuffix(suffix), suffix.lower()


def read_file(path: Path, options: Options) -> list[Run]:
    """Return the runs in one file."""
    name, suffix = split_suffix(path)
    run = Run(path, name, {}, kind=suffix)
    if options.pattern and "step" in options.pattern.fields:
        run = _at_step_of_pattern(run, options)
    if options.reader:
        return _read_by_function(run, options)
    if suffix in _ARRAYS:
        return [] if path in _clock_files(path, options) else _read_arrays(run, options)
    if suffix in _PARQUET:
        return read_frame(_parquet(path), run, options)
    data = read_bytes(path)
    if options.line and suffix not in _JSON:
        text = data.decode(errors="replace")
        return runs_in_table(printed_table(text, path, options.line), run, options)
    if suffix in _JSON or re.match(rb'\W{,9}?(\{\s*"|\[\s*\{)', data):
        return _read_json(run, options)
    may_be_printed = suffix not in (".csv", ".tsv") and not options.columns
    if may_be_printed and (lines := proposed_patterns(data, options)):
        line = lines[0] if len(lines) == 1 else lines
        raise NoData(f"{path} is a printed log; read it with line={line!r}.")
    try:
        table = parse_table(data, path, options.decimal, growing=True)
        if comments := re.match(rb"(#.*\n){1,100}", data):
            run.facts = assigned_in(comments[0].decode(errors="replace"))
        if len(table.lines) == 1:
            run = _as_checkpoint(run) or run
        return _read_table(table, run, options)
    except ValueError:
        if may_be_printed and (pattern := pattern_of_header(data)):
            raise NoData(f"{path} is a printed table; read it with line={pattern!r}.") from None
        raise


def read_frame(frame: pd.DataFrame, run: Run, options: Options) -> list[Run]:
    """Return the runs in a data frame, in which NaN is a blank unless it ends a loss."""
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    frame = frame.reset_index(levels) if levels else frame
    nested = (cells.dropna() for _, cells in frame.items() if cells.dtype == object)
    if any(isinstance(cell, list | dict | np.ndarray) for cells in nested for cell in cells[:1]):
        records = json.loads(frame.to_json(orient="records", double_precision=15))
        return runs_in_document(records, run, options)
    columns = [column_of(frame.iloc[:, j]) for j in range(frame.shape[1])]
    table = Table([str(name).strip() for name in frame], columns, np.arange(len(frame)))
    if frame.empty:
        raise NoData(f"{run.source} has no values.")
    runs = wandb.exported_runs(table, run, options) or runs_in_table(table, run, options)
    return [replace(run, curves=with_lost_nans(run.curves)) for run in runs]


def _read_table(table: Table, run: Run, options: Options) -> list[Run]:
    names = table.names
    if all(name.isdecimal() for name in names):
        given = list(options.columns or [UNNAMED_METRIC])
        if all(column.dtype.kind == "O" for column in table.columns) and run.kind in PROSE:
            raise NoData(f"{run.source} holds no table; if it is a printed log, give line=.")
        if len(given) != len(names):
            raise unnamed_columns(len(names), run, options)
        names = given
    elif not any(name.lstrip("_")[:1].islower() or " - " in name for name in names):
        # A header with a capital on every name has a style, which is no part of the names.
        plain = [n if n == UNNAMED else re.sub(r"\s+", "_", n.lower()) for n in names]
        names = plain if len(set(plain)) == len(set(names)) else names
    table = table._replace(names=names)
    return (
        wandb.exported_runs(table, run, options)
        or tensorboard.exported_runs(table, run)
        or runs_in_table(table, run, options)
    )


def _read_json(run: Run, options: Options) -> list[Run]:
    text = read_text(run.source)
    if run.kind != ".json" and (table := long_table(text)):
        return runs_in_table(table, run, options)
    data = parse_json(text, run.source)
    if isinstance(data, dict) and {"columns", "data"} <= data.keys():  # pandas' orient="split"
        return read_frame(pd.DataFrame(data["data"], columns=data["columns"]), run, options)
    if exported := tensorboard.exported_json(data, run) or huggingface.saved_history(data, run):
        return exported
    if isinstance(data, dict) and "step" in run.fields:
        return runs_in_record(data, run, options)
    if isinstance(data, dict) and run.kind != ".json":  # the first of its lines
        data = [data]
    try:
        return keras.in_epochs(data, runs_in_document(data, run, options))
    except NoData:
        if isinstance(data, dict) and (record := _as_checkpoint(run, data.get("step"))):
            return runs_in_record(data, record, options)
        raise


def _as_checkpoint(run: Run, own_step: object = None) -> Run | None:
    """Name a file with one record after its run, if the step is in its path."""
    folder, _, last = run.name.rpartition("/")
    if "step" in run.fields:
        return None
    if found := step_in(run.name):
        name, (step, unit) = without_step(run.name), found
    elif last.isdecimal() and int(last) == own_step:
        name, step, unit = folder, int(last), "step"
    else:
        return None
    return Run(run.source, without_stamps(name), {}, unit, CHECKPOINTS, fields={"step": step})


def _at_step_of_pattern(run: Run, options: Options) -> Run:
    """Name a checkpoint's file after its run, and note its step."""
    assert options.pattern is not None
    found = options.pattern.match(run.source.as_posix())
    if found is None:
        raise NoData(f"{run.source} does not fit pattern={options.pattern.text!r}.")
    fields = found.groupdict()
    labels = [label for name, label in fields.items() if name != "step"]
    name = found.string[: found.start()] + "/".join(labels)
    return Run(run.source, name.rstrip("/"), {}, kind=CHECKPOINTS, fields=fields)


def _read_by_function(run: Run, options: Options) -> list[Run]:
    assert options.reader is not None
    try:
        frame = options.reader(run.source)
    except Exception as error:  # The user's function may be given files that it was not made for.
        raise NoData(f"The reader failed on {run.source}: {error!r}.") from error
    if frame is None:
        return []
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(f"reader must return a DataFrame or None, not {type(frame).__name__}.")
    return read_frame(frame, run, options)


def _parquet(path: Path) -> pd.DataFrame:
    try:
        return pd.read_parquet(BytesIO(read_bytes(path)))
    except ImportError:
        raise ImportError(f"To read {path}, run `pip install pyarrow`.") from None
    except (ValueError, OSError) as error:
        raise NoData(f"{path} is no whole Parquet file ({error}).") from None


def _read_arrays(run: Run, options: Options) -> list[Run]:
    try:
        arrays = _arrays(run, options)
    except (ValueError, EOFError, KeyError, zipfile.BadZipFile):
        arrays = {}
    for array in (array for array in arrays.values() if array.dtype.names):
        return read_frame(pd.DataFrame(array), run, options)
    plain = {
        name: array.tolist() if array.ndim == 0 or array.dtype.kind == "U" else array.squeeze()
        for name, array in arrays.items()
        if array.dtype.kind in "biufU"
    }
    is_deep = any(np.ndim(array) > 2 and options.asks_for(name) for name, array in plain.items())
    if is_deep or not any(np.ndim(array) in (1, 2) for array in plain.values()):
        raise NoData(
            f"{run.source} holds no curves in a small array with one or two axes, and pickles are "
            "never loaded; give a function from its path to a DataFrame as reader=."
        )
    return runs_in_document(plain, run, options)


def _arrays(run: Run, options: Options) -> dict[str, np.ndarray]:
    """Return the arrays of an npz file, or that of an npy file with the steps beside it."""

    def is_worth_reading(name: str, size: int) -> bool:
        return size < _SMALL_ARRAY or is_outcome(name) or options.asks_for(name)

    path, arrays = run.source, {}
    file = BytesIO(read_bytes(path)) if path.suffix in COMPRESSIONS else path
    if run.kind == ".npz":
        with np.load(file) as archive:
            for name in archive:
                if is_worth_reading(name, archive.zip.getinfo(f"{name}.npy").file_size):
                    with suppress(ValueError):  # a pickle
                        arrays[UNNAMED_METRIC if name == "arr_0" else name] = archive[name]
    elif is_worth_reading(path.stem, path.stat().st_size):
        arrays = {file.stem: np.load(file) for file in _clock_files(path, options) if file.exists()}
        arrays[UNNAMED_METRIC] = np.load(file)
    return arrays


def _clock_files(path: Path, options: Options) -> list[Path]:
    return [path.with_name(f"{name}.npy") for name in (options.step, "steps", "epochs") if name]
