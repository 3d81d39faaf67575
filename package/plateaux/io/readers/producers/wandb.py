"""Weights & Biases: the folder of a run on disk, and charts that were exported as CSV."""

import json
import re
import struct
import warnings
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from plateaux.io.readers.config_files import flat_settings
from plateaux.io.readers.options import Options
from plateaux.io.readers.parsing.nested import runs_in_nest
from plateaux.io.readers.parsing.tabular import runs_in_table
from plateaux.io.readers.runs import Run
from plateaux.io.readers.vocabulary import is_counter
from plateaux.io.tables import NoData, Table

NAME = "Weights & Biases"
_IN_A_RUN = re.compile(r"(.*)/(?:offline-)?run-\d{8}_\d{6}-([^/]+)/")
_DEBUG_LOG = re.compile(r".*/wandb/debug[\w.-]*\.log")
# A .wandb file is a LevelDB log: blocks of pieces, each with a checksum, a length and a kind.
_FILE_HEADER, _BLOCK, _PIECE = 7, 2**15, struct.Struct("<IHB")
_ENDS_A_RECORD = (1, 4)  # the kinds FULL and LAST


def home(path: Path) -> Path | None:
    """A resumed run has a new folder with the same id at its end."""
    text = path.as_posix()
    if path.suffix == ".wandb" or _DEBUG_LOG.fullmatch(text):
        found = _IN_A_RUN.match(text)
        return Path(found[1], found[2]) if found else path
    found = _IN_A_RUN.match(text)
    return Path(found[1], found[2]) if found and any(Path(found[0]).glob("*.wandb")) else None


def read(home: Path, files: list[Path], options: Options) -> list[Run]:
    """Read the history and the settings, from the file that ``wandb sync`` would upload."""
    files = [file for file in files if file.suffix == ".wandb"]
    if not files:
        return []
    history, name = [], ""
    settings: dict[str, Any] = {}
    for record in (record for file in files for record in _records(file)):
        if record.HasField("history"):
            history.append({"_step": record.history.step.num} | _values(record.history.item))
        elif record.HasField("run"):
            settings |= _values(record.run.config.update)
            name = record.run.display_name or name
        elif record.HasField("config"):
            settings |= _values(record.config.update)
    stated = {k: v for k, v in flat_settings(settings).items() if not k.startswith("_wandb")}
    name = f"{home.parent.as_posix()}/{name or 'id ' + home.name}"
    run = Run(files[0], name, {}, kind=NAME, settings=stated, keys=(home.name,))
    return runs_in_nest(history, run, options)


def _values(items: Any) -> dict[str, Any]:
    return {"/".join(item.nested_key) or item.key: json.loads(item.value_json) for item in items}


def _records(path: Path) -> Iterator[Any]:
    try:
        decode = import_module("wandb.proto.wandb_internal_pb2").Record.FromString
    except ImportError:
        raise ImportError(f"To read {path}, run `pip install wandb`.") from None
    data, at, pieces = path.read_bytes(), _FILE_HEADER, []
    while at + _PIECE.size <= len(data):
        if (left := -at % _BLOCK) and left < _PIECE.size:  # padding
            at += left
            continue
        checksum, length, kind = _PIECE.unpack_from(data, at)
        at += _PIECE.size + length
        pieces.append(data[at - length : at])
        if zlib.crc32(pieces[-1], zlib.crc32(bytes([kind]))) != checksum:
            warnings.warn(f"{path}: the end is cut off or damaged, and was left out.", stacklevel=2)
            return
        if kind in _ENDS_A_RECORD:
            yield decode(b"".join(pieces))
            pieces.clear()


def exported_runs(table: Table, run: Run, options: Options) -> list[Run]:
    """Read a chart with the columns ``run - metric``, or return nothing if `table` is none."""
    plain = [j for j, name in enumerate(table.names) if " - " not in name]
    clocks = [j for j in plain if is_counter(table.names[j])] or plain
    if not plain or len(plain) > min(2, len(table.names) - len(plain)):
        return []
    clock, steps = table.names[clocks[0]], table.columns[clocks[0]]
    folder, _, stem = run.name.rpartition("/")
    run = replace(run, name=folder) if stem.startswith("wandb_export") else run
    columns: dict[tuple[str, int], dict[str, np.ndarray]] = defaultdict(dict)
    seen: Counter[str] = Counter()
    for name, column in zip(table.names, table.columns, strict=True):
        if " - " in name:
            label, metric = name.rsplit(" - ", 1)
            columns[label, seen[name]][metric] = column
            seen[name] += 1  # Runs may share a name.
    runs, averaged = [], []
    for (label, count), own in columns.items():
        metrics = [m for m in own if not (m.upper().endswith(("__MIN", "__MAX")) or is_counter(m))]
        if any(_has_spread(own.get(f"{m}__MIN"), own.get(f"{m}__MAX")) for m in metrics):
            averaged.append(label)
        part = Table([clock, *metrics], [steps, *(own[m] for m in metrics)], table.lines)
        with suppress(NoData):
            own_run = replace(run.within(label), keys=(count,))
            runs += runs_in_table(part, own_run, options._replace(step=clock))
    if groups := [label for label in averaged if ": " in label]:
        raise ValueError(
            f"{run.source}: {groups[0]!r} is the mean of a group of runs, which hides "
            "their spread; export the chart again without grouping."
        )
    if averaged:
        warnings.warn(
            f"{run.source}: the values of {averaged[0]!r} are means over steps or runs, as their "
            "__MIN and __MAX differ.",
            stacklevel=2,
        )
    return runs


def _has_spread(low: np.ndarray | None, high: np.ndarray | None) -> bool:
    if low is None or high is None or "O" in (low.dtype.kind, high.dtype.kind):
        return False
    return bool((low < high).any())
