"""Read the scalars and hyperparameters of a TensorBoard event file."""

import warnings
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from plateaux.io.readers.log import METRIC, VALUE, Log
from plateaux.io.tables import NoData

_FRAME_BYTES = 16  # a record's length and two checksums


def is_events(path: Path) -> bool:
    """Say whether `path` is named as an event file."""
    return "tfevents" in path.name


def read_events(path: Path) -> Log:
    """Read the scalars in an event file, whether stored as numbers or as tensors."""
    rows = list(_scalars(path))
    if not rows:
        raise NoData(f"{path} holds no scalars; give the event file that the training wrote.")
    table = pd.DataFrame(rows, columns=["step", METRIC, VALUE]).rename_axis("scalar")
    table[VALUE] = table[VALUE].fillna(np.inf)  # logged, so not a blank
    return Log(str(path), table)


def read_hparams(path: Path) -> dict[str, Any]:
    """Read the settings that ``add_hparams`` wrote."""
    metadata = _tensorboard("plugins.hparams.metadata", path)
    settings: dict[str, Any] = {}
    for _, value in _values(path):
        if value.tag == metadata.SESSION_START_INFO_TAG:
            start = metadata.parse_session_start_info_plugin_data(
                value.metadata.plugin_data.content
            )
            settings |= {name: v.ListFields()[0][1] for name, v in start.hparams.items()}
    return settings


def _scalars(path: Path) -> Iterator[tuple[int, str, float]]:
    make_ndarray = _tensorboard("util.tensor_util", path).make_ndarray
    plugins: dict[str, str] = {}  # only the first value of a tag names its plugin
    for step, value in _values(path):
        plugin = plugins.setdefault(value.tag, value.metadata.plugin_data.plugin_name)
        if value.HasField("simple_value"):
            yield step, value.tag, value.simple_value
        elif value.HasField("tensor") and plugin in ("", "scalars"):
            tensor = make_ndarray(value.tensor)
            if tensor.size == 1 and tensor.dtype.kind not in "OSU":
                yield step, value.tag, float(tensor.item())


def _values(path: Path) -> Iterator[tuple[int, Any]]:
    """Yield every summary value in a file, with its step."""
    loader = _tensorboard("backend.event_processing.event_file_loader", path).RawEventFileLoader
    decode = _tensorboard("compat.proto.event_pb2", path).Event.FromString
    unread = path.stat().st_size
    for record in loader(str(path.resolve())).Load():
        unread -= len(record) + _FRAME_BYTES
        event = decode(record)
        for value in event.summary.value:
            yield event.step, value
    if unread > 0:
        warnings.warn(
            f"{path}: the last {unread} bytes are cut off or damaged, and were left out.",
            stacklevel=2,
        )


def _tensorboard(module: str, path: Path) -> Any:
    try:
        return import_module(f"tensorboard.{module}")
    except ImportError:
        raise ValueError(
            f"{path} is a TensorBoard event file; to read those, run `pip install tensorboard`."
        ) from None
