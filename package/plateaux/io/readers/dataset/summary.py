"""Say in a line or two what an import read, and what it passed over."""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np
import xarray as xr

from plateaux.formatting import count, listed
from plateaux.io.readers.runs import CHECKPOINTS, Run, Skipped

_SHOWN = 3  # names in a list


def describe(
    data: xr.Dataset,
    runs: list[Run],
    judged: list[str],
    skipped: list[Skipped],
    roots: Collection[Path],
) -> str:
    """Return the lines. They travel with the dataset, so they name no folder above the logs."""
    dims = [str(dim) for dim in data["last_time"].dims if dim != "seed"]
    sizes = data["last_time"].count("seed").values
    low, high = sizes[sizes > 0].min(), sizes.max()
    noun = "run" if "numbered" in data["seed"].attrs else "seed"
    each = count(high, noun) if low == high else f"{low:,} to {count(high, noun)}"
    if (
        dims == ["condition"]
        and sum(len(str(label)) + 2 for label in data["condition"].values) < 80
    ):
        named = f" ({'; '.join(map(str, data['condition'].values))})"
    else:
        named = f" ({', '.join(dims)})" if dims not in ([], ["condition"]) else ""
    seeds = f", {each} each" if dims else f", {each}" if noun == "seed" else ""
    kinds = {run.kind for run in runs if run.kind[:1].isalpha() and run.kind != CHECKPOINTS}
    producers = sorted({re.sub(r" (events|\.csv|TensorBoard)$", "", kind) for kind in kinds})
    text = (
        f"Read {count(len(runs), 'run')}{f' of {listed(producers)}' if producers else ''}: "
        f"{count(np.count_nonzero(sizes), 'condition')}{named}{seeds}, by {runs[0].unit}. "
        f"Metric{'s' if len(judged) > 1 else ''}: {_some(judged)}"
    )
    if others := [str(name) for name in data.data_vars if name not in judged]:
        text += f"; also {_some(others)}"
    lacking = [run.source for run in runs if run.curves.keys().isdisjoint(judged)]
    notes = [
        f"{label}: {_some([_relative(path, roots) for path in dict.fromkeys(paths)])}."
        for label, paths in {
            f"Without {judged[0]}": lacking,
            "Passed over": [file.path for file in skipped],
        }.items()
        if paths
    ]
    lines = [f"{text}.", " ".join(notes)]
    return "\n".join("".join(c if c.isprintable() else " " for c in line) for line in lines).strip()


def _some(names: list[str]) -> str:
    if len(names) > _SHOWN + 1:
        names = [*names[:_SHOWN], f"{len(names) - _SHOWN:,} more"]
    return listed(names)


def _relative(path: Path, roots: Collection[Path]) -> str:
    """Name a file from the folder that was given, without the host in an event file's name."""
    above = [root for root in roots if root in path.parents]
    name = path.relative_to(above[0]).as_posix() if above else path.name
    return re.sub(r"(?<=tfevents)[^/]*|(?<=\d\d_\d\d-\d\d-\d\d)_[^/]*", "", name)
