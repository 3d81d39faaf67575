"""TensorBoard: a run is a folder of event files, one for each time that a writer was opened."""

import re
import struct
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from plateaux.io.readers.config_files import from_text
from plateaux.io.readers.options import Options
from plateaux.io.readers.parsing.tabular import runs_in_table
from plateaux.io.readers.runs import Run, curves_from
from plateaux.io.tables import NoData, Table
from plateaux.io.tables.cells import typed
from plateaux.variables.names import name_key, natural

NAME = "TensorBoard"
_HPARAMS_FOLDER = re.compile(r"\d{10}\.\d+")  # as add_hparams names it, by the time
_HOST = re.compile(r"tfevents\.\d+\.(.+?)(\.\d+)*(\.v2)?$")
_SUFFIX = re.compile(r"tfevents\.\d+\..+\.[\d_-]*([A-Za-z][\w=-]*)$")  # filename_suffix
_DOWNLOAD = re.compile(r"run[-_](.*)[-_]tag[-_](.+?)( ?\(\d+\))?")
_HEADER, _FOOTER = struct.Struct("<QI"), 4  # around a record: its length, and two checksums


@dataclass
class Events:
    """What the event files of one folder hold."""

    scalars: list[tuple[str, float, float]] = field(default_factory=list)  # tag, step and value
    settings: dict[str, Any] = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)


def is_events(path: Path) -> bool:
    """Say whether `path` is named as an event file."""
    return "tfevents" in path.name


def home(path: Path) -> Path | None:
    """Folders below a run's own may hold its settings, or the lines of one chart."""
    if not is_events(path):
        return None
    folder = path.parent
    for above in (folder.parent, folder.parent.parent):
        if any(above.glob("*tfevents*")) and _is_a_part(path, above):
            return above
    return folder


def _is_a_part(path: Path, above: Path) -> bool:
    """``add_scalars("loss", {"test": x})`` writes the tag ``loss`` to the folder ``loss_test``."""
    events = read_events([path])
    tags = {name_key(tag) for tag, _, _ in events.scalars}
    below = name_key(path.parent.relative_to(above).as_posix())
    if len(tags) == 1 and below.startswith(f"{min(tags)}_"):
        return True
    is_summary = bool(events.settings) and len({step for _, step, _ in events.scalars}) < 2
    return path.parent.parent == above and (
        is_summary or bool(_HPARAMS_FOLDER.fullmatch(path.parent.name))
    )


def read(home: Path, files: list[Path], options: Options) -> list[Run]:
    """Read the run in a folder, or with ``repeated="split"`` each that begins with a new file."""
    attempts: list[list[Path]] = []
    firsts: dict[str, float] = {}  # the step at which the latest attempt began each tag
    if options.repeated == "split" and all(file.parent == home for file in files):
        for file in sorted(files, key=natural):
            own = {tag: step for tag, step, _ in reversed(read_events([file]).scalars)}
            if not attempts or any(step <= firsts.get(tag, -1) for tag, step in own.items()):
                attempts.append([])
                firsts = {}
            attempts[-1].append(file)
            firsts = own | firsts
    if len(attempts) < 2:
        return [_run(home, files)]
    runs = []
    for i, attempt in enumerate(attempts):
        suffix = _SUFFIX.search(attempt[0].name)
        runs.append(replace(_run(home, attempt).within(suffix[1] if suffix else ""), keys=(i,)))
    return runs


def _run(home: Path, files: list[Path]) -> Run:
    """Read the scalars and the hyperparameters of one run."""
    folders = defaultdict(list)
    for file in files:
        folders[file.parent].append(file)
    events = read_events(folders.pop(home, []))
    for folder, own in folders.items():
        part = read_events(own)
        events.settings |= part.settings
        below = folder.relative_to(home).as_posix()
        if not (part.settings or _HPARAMS_FOLDER.fullmatch(below)):
            events.scalars += [(f"{t}/{below[len(t) + 1 :]}", s, v) for t, s, v in part.scalars]
    # CleanRL, and much that derives from it, writes its settings as a Markdown table.
    rows = re.findall(r"(?m)^\|(\w+)\|(.*)\|$", events.texts.get("hyperparameters", ""))
    stated = {name: from_text(text) for name, text in rows[1:]}
    return as_run(home, files, events.scalars, stated | events.settings)


def as_run(
    home: Path, files: list[Path], scalars: list[tuple[str, float, float]], settings: dict[str, Any]
) -> Run:
    """Return a run that is named after its folder, less the host that the default name has."""
    if not scalars:
        raise NoData(f"{home} holds no scalars yet.")
    name = home.as_posix()
    for host in {found[1] for file in files if (found := _HOST.search(file.name))}:
        name = re.sub(rf"(?<=\d\d-\d\d-\d\d)_{re.escape(host)}", "", name)
    return Run(home, name, curves_from(scalars), kind=NAME, settings=settings)


def read_events(files: list[Path]) -> Events:
    """Read event files in their order. A restart with ``purge_step`` voids the steps from it on."""
    events = Events()
    if not files:
        return events
    hparams = _library("plugins.hparams.metadata", files[0])
    make_ndarray = _library("util.tensor_util", files[0]).make_ndarray
    plugins: dict[str, str] = {}  # Only the first value of a tag names its plugin.
    for event in (event for file in sorted(files, key=natural) for event in _events(file)):
        if event.HasField("session_log") and event.session_log.status == event.session_log.START:
            events.scalars = [scalar for scalar in events.scalars if scalar[1] < event.step]
        for value in event.summary.value:
            if value.HasField("simple_value"):
                events.scalars.append((value.tag, event.step, value.simple_value))
                continue
            plugin = plugins.setdefault(value.tag, value.metadata.plugin_data.plugin_name)
            if value.tag == hparams.SESSION_START_INFO_TAG:
                content = value.metadata.plugin_data.content
                stated = hparams.parse_session_start_info_plugin_data(content).hparams
                events.settings |= {name: v.ListFields()[0][1] for name, v in stated.items()}
            elif plugin == "text" and value.tensor.string_val:
                text = value.tensor.string_val[0].decode(errors="replace")
                events.texts[value.tag.removesuffix("/text_summary")] = text
            elif value.HasField("tensor") and plugin in ("", "scalars"):
                tensor = make_ndarray(value.tensor)
                if tensor.size == 1 and tensor.dtype.kind not in "OSU":
                    events.scalars.append((value.tag, event.step, float(tensor.item())))
    return events


def _events(path: Path) -> Iterator[Any]:
    """Yield the events in a file. TensorBoard's own loader spends most of its time on checksums."""
    decode = _library("compat.proto.event_pb2", path).Event.FromString
    damaged = import_module("google.protobuf.message").DecodeError
    unread = path.stat().st_size
    with path.open("rb") as file, suppress(damaged):
        while unread >= _HEADER.size:
            length, _ = _HEADER.unpack(file.read(_HEADER.size))
            if _HEADER.size + length + _FOOTER > unread:
                break
            yield decode(file.read(length + _FOOTER)[:length])
            unread -= _HEADER.size + length + _FOOTER
    if unread:
        message = f"{path}: the last {unread} bytes are cut off or damaged, and were left out."
        warnings.warn(message, stacklevel=2)


def _library(module: str, path: Path) -> Any:
    try:
        return import_module(f"tensorboard.{module}")
    except ImportError:
        raise ImportError(f"To read {path}, run `pip install tensorboard`.") from None


def exported_runs(table: Table, run: Run) -> list[Run]:
    """Read a downloaded chart, which names its run and its metric only in the name of the file."""
    folder, _, stem = run.name.rpartition("/")
    found = _DOWNLOAD.fullmatch(stem)
    columns = dict(zip(map(name_key, table.names), table.columns, strict=True))
    if not found or not {"step", "value"} <= columns.keys():
        return []
    table = Table(["step", found[2]], [columns["step"], columns["value"]], table.lines)
    return runs_in_table(table, replace(run, name=f"{folder}/{found[1]}"), Options())


def exported_json(data: Any, run: Run) -> list[Run]:
    """Read a chart that was downloaded as JSON, or those of tensorboardX under their paths."""
    if table := _chart(data, "value"):
        return exported_runs(table, run) or runs_in_table(table, run, Options())
    runs = []
    for path, rows in data.items() if isinstance(data, dict) else ():
        folder, _, tag = path.rpartition("/")
        if (table := _chart(rows, tag)) is None:
            return []
        runs += runs_in_table(table, run.within(folder), Options())
    return runs


def _chart(rows: Any, name: str) -> Table | None:
    """Return the table of a list of wall time, step and value."""
    if not (isinstance(rows, list) and rows):
        return None
    if not all(isinstance(row, list) and len(row) == 3 for row in rows):
        return None
    if not (isinstance(rows[0][0], float) and rows[0][0] > 1e9):
        return None
    _, steps, values = map(typed, zip(*rows, strict=True))
    return Table(["step", name], [steps, values], np.arange(1, len(rows) + 1))
