"""Say in a line or two what an import read, and what it passed over."""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np
import xarray as xr

from plateaux.formatting import count, listed
from plateaux.io.readers.runs import CHECKPOINTS, Run, Skipped

_SHOWN = 3  # names in a list
_LONGEST = 78  # characters of a list of conditions


def describe(
    data: xr.Dataset,
    runs: list[Run],
    judged: list[str],
    skipped: list[Skipped],
    roots: Collection[Path],
) -> str:
    """Return the lines. They travel with the dataset, so they name no folder above the logs."""
    kinds = {run.kind for run in runs} - {CHECKPOINTS}
    producers = {re.sub(r" (events|\.csv|TensorBoard)$", "", k) for k in kinds if k[:1].isalpha()}
    first = f"Read {count(len(runs), 'run')}"
    if producers:
        first += f" of {listed(sorted(producers))}"
    first += f": {_conditions_and_seeds(data)}, by {runs[0].unit}. "
    first += f"Metric{'s' if len(judged) > 1 else ''}: {_some(judged)}"
    if others := [str(name) for name in data.data_vars if name not in judged]:
        first += f"; also {_some(others)}"
    second = []
    if lacking := [run.source for run in runs if run.curves.keys().isdisjoint(judged)]:
        second.append(f"Without {judged[0]}: {_some_files(lacking, roots)}.")
    if skipped:
        second.append(f"Passed over: {_some_files([file.path for file in skipped], roots)}.")
    return f"{_printable(first)}.\n{_printable(' '.join(second))}".strip()


def _conditions_and_seeds(data: xr.Dataset) -> str:
    dims = [str(dim) for dim in data["last_time"].dims if dim != "seed"]
    sizes = data["last_time"].count("seed").values
    fewest, most = sizes[sizes > 0].min(), sizes.max()
    are_numbered = "numbered" in data["seed"].attrs
    seeds = count(most, "run" if are_numbered else "seed")
    text = count(np.count_nonzero(sizes), "condition")
    if not dims:
        return text if are_numbered else f"{text}, {seeds}"
    if dims != ["condition"]:
        text += f" ({', '.join(dims)})"
    elif len(labels := "; ".join(map(str, data["condition"].values))) < _LONGEST:
        text += f" ({labels})"
    return f"{text}, {seeds} each" if fewest == most else f"{text}, {fewest:,} to {seeds} each"


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)


def _some_files(paths: list[Path], roots: Collection[Path]) -> str:
    return _some([_relative(path, roots) for path in dict.fromkeys(paths)])


def _some(names: list[str]) -> str:
    if len(names) > _SHOWN + 1:
        names = [*names[:_SHOWN], f"{len(names) - _SHOWN:,} more"]
    return listed(names)


def _relative(path: Path, roots: Collection[Path]) -> str:
    """Name a file from the folder that was given, without the host in an event file's name."""
    above = [root for root in roots if root in path.parents]
    name = path.relative_to(above[0]).as_posix() if above else path.name
    return re.sub(r"(?<=tfevents)[^/]*|(?<=\d\d_\d\d-\d\d-\d\d)_[^/]*", "", name)
