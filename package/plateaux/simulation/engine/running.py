"""Run a study into memory, or through a checkpoint into a file."""

from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from plateaux.io.atomic import PathLike, writable
from plateaux.io.locking import claimed
from plateaux.io.netcdf import load, save
from plateaux.pieces import PIECE_BYTES
from plateaux.resources import require_memory
from plateaux.simulation.engine.checkpoint import Checkpoint, fingerprint
from plateaux.simulation.engine.execution import execute, progress_bar
from plateaux.simulation.study import Study


def run(study: Study, *, output: PathLike | None, overwrite: bool, **execution: Any) -> xr.Dataset:
    if output is None:
        return _into_memory(study, execution)
    path = writable(output)
    into_file(study, path, overwrite=overwrite, **execution)
    return load(path, lazy=study.n_runs * study.run_bytes > 8 * PIECE_BYTES)


def _into_memory(study: Study, execution: dict[str, Any]) -> xr.Dataset:
    require_memory(
        study.n_runs * study.run_bytes,
        f"The result of {study.n_runs:,} runs",
        "Write it to a file with output=, record less often, or run fewer seeds.",
    )
    arrays = {
        name: np.empty((*study.shape, *shape), kind)
        for name, (_, shape, kind) in study.layout.items()
    }

    def keep(runs: np.ndarray, results: dict[str, np.ndarray]) -> None:
        for name, values in results.items():
            arrays[name].reshape(study.n_runs, *values.shape[1:])[runs] = values

    execute(study, np.ones(study.n_runs, bool), keep, **execution)
    return study.dataset(arrays)


def into_file(study: Study, path: Path, *, overwrite: bool, **execution: Any) -> int:
    """Finish `study` at `path`; return how many of its runs were already there."""
    checkpoint = Checkpoint(path, study.shape, study.layout)
    identity = fingerprint(study.dataset(study.placeholders()))
    with claimed(path):
        if path.exists() and not overwrite:
            _require_same(path, identity)
            if checkpoint.holds(identity):  # A kill came between saving and tidying up.
                checkpoint.remove()
            return study.n_runs
        done = checkpoint.open(identity, overwrite=overwrite)
        try:
            execute(study, ~done, checkpoint.keep, **execution)
        finally:
            if not checkpoint.done().any():
                checkpoint.remove()
        with progress_bar("Saving", None, execution["progress"]):
            save(study.dataset(checkpoint.arrays()), path)
        checkpoint.remove()
    return int(done.sum())


def _require_same(path: Path, identity: str) -> None:
    try:
        with load(path, lazy=True) as existing:
            same = fingerprint(existing) == identity and existing["last_time"].notnull().all()
    except (OSError, ValueError, TypeError):
        same = False
    if not same:
        raise FileExistsError(
            f"{path} exists and holds something else than this study. Choose another output, "
            "or replace it with overwrite=True (--overwrite)."
        )
