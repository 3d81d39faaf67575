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
from plateaux.simulation.engine.measures import Arrays
from plateaux.simulation.engine.task import empty_results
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
    results = empty_results(study, study.n_runs)

    def keep(runs: np.ndarray, found: Arrays) -> None:
        for name, values in found.items():
            if not np.may_share_memory(values, results[name]):
                results[name][runs] = values

    execute(study, np.ones(study.n_runs, bool), keep, results, **execution)
    return study.dataset(
        {name: one.reshape(*study.shape, *one.shape[1:]) for name, one in results.items()}
    )


def into_file(study: Study, path: Path, *, overwrite: bool, **execution: Any) -> int:
    """Finish `study` at `path`; return how many of its runs were already there."""
    checkpoint = Checkpoint(path, study.shape, study.layout)
    planned = study.dataset(study.placeholders())
    identity = fingerprint(planned)
    with claimed(path):
        if path.exists() and not overwrite:
            _require_same(path, planned)
            if checkpoint.holds(identity):  # A kill came between saving and tidying up.
                checkpoint.remove()
            return study.n_runs
        done = checkpoint.open(identity, overwrite=overwrite)
        try:
            execute(study, ~done, checkpoint.keep, None, **execution)
        finally:
            if not checkpoint.done().any():
                checkpoint.remove()
        with progress_bar("Saving", None, execution["progress"]):
            save(study.dataset(checkpoint.arrays()), path)
        checkpoint.remove()
    return int(done.sum())


def _require_same(path: Path, planned: xr.Dataset) -> None:
    try:
        with load(path, lazy=True) as existing:
            if existing.attrs.get("source") == "simulate_series" and "test_loss" not in existing:
                planned = planned.drop_vars("test_loss", errors="ignore")  # 0.1.0 kept none.
            is_finished = existing["last_time"].notnull().all()
            same = is_finished and fingerprint(existing) == fingerprint(planned)
    except (OSError, ValueError, TypeError, KeyError):
        same = False
    if not same:
        raise FileExistsError(
            f"{path} exists and holds something else than this study. Choose another output, "
            "or replace it with overwrite=True (--overwrite)."
        )
