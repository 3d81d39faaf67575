"""Read every scalar of a TensorBoard event file."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from plateaux.io.logs.log import METRIC, VALUE, Log
from plateaux.io.tables import NoData

_FRAME_BYTES = 16  # a record's length and two checksums


def read_events(path: Path) -> Log:
    """Read the scalars in an event file, whether stored as numbers or as tensors."""
    rows = [(step, tag, value) for step, tag, value in _scalars(path)]
    if not rows:
        raise NoData(f"{path} holds no scalars; give the event file that the training wrote.")
    table = pd.DataFrame(rows, columns=["step", METRIC, VALUE]).rename_axis("scalar")
    table[VALUE] = table[VALUE].fillna(np.inf)  # logged, so not a blank
    return Log(str(path), table)


def _scalars(path: Path) -> Iterator[tuple[int, str, float]]:
    try:
        from tensorboard.backend.event_processing.event_file_loader import RawEventFileLoader
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.util.tensor_util import make_ndarray
    except ImportError:
        raise ValueError(
            f"{path} is a TensorBoard event file; to read those, install 'plateaux[tensorboard]'."
        ) from None
    plugins: dict[str, str] = {}  # only the first value of a tag names its plugin
    unread = path.stat().st_size
    for record in RawEventFileLoader(str(path.resolve())).Load():
        unread -= len(record) + _FRAME_BYTES
        event = Event.FromString(record)
        for value in event.summary.value:
            plugin = plugins.setdefault(value.tag, value.metadata.plugin_data.plugin_name)
            if value.HasField("simple_value"):
                yield event.step, value.tag, value.simple_value
            elif value.HasField("tensor") and plugin in ("", "scalars"):
                tensor: Any = make_ndarray(value.tensor)
                if tensor.size == 1 and tensor.dtype.kind not in "OSU":
                    yield event.step, value.tag, float(tensor.item())
    if unread > 0:
        warnings.warn(
            f"{path}: the last {unread} bytes are cut off or damaged, and were left out.",
            stacklevel=2,
        )
