"""Keep a study's finished runs on disk until they become one netCDF file.

The folder ``NAME.nc.parts`` holds `study`, a digest of the settings; `rows`, each variable's values
run after run; and `done`, a byte for each run that is set only once its rows are safely on disk.
"""

import contextlib
import hashlib
import json
import math
import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from rich.filesize import decimal as size_text

from plateaux._version import __version__
from plateaux.io import blocks
from plateaux.io.atomic import replacing
from plateaux.simulation.study import RunVariable
from plateaux.variables import GIVEN, fixed_settings


def fingerprint(runs: xr.Dataset) -> str:
    """Return a digest of the settings, labels, given data and user's problem behind `runs`."""
    labels = {str(dim): _digest(runs[dim].values) for dim in runs.indexes}
    given = {name: (runs[name].dims, _digest(runs[name].values)) for name in GIVEN if name in runs}
    described = [runs.attrs.get("source"), fixed_settings(runs), sorted(map(str, runs))]
    if "problem_digest" in runs.attrs:
        described.append(runs.attrs["problem_digest"])
    return _digest(np.array(json.dumps([described, labels, given], sort_keys=True)))


def _digest(values: np.ndarray) -> str:
    is_text = values.dtype.kind in "OU"
    content = "\n".join(values.ravel().tolist()).encode() if is_text else values.tobytes()
    return hashlib.sha256(repr(values.shape).encode() + content).hexdigest()


class Checkpoint:
    """The caller holds the claim on `output`, which keeps other processes out of the folder."""

    def __init__(
        self, output: Path, shape: tuple[int, ...], layout: Mapping[str, RunVariable]
    ) -> None:
        self.folder = output.with_name(f"{output.name}.parts")
        self._runs = math.prod(shape)
        self._rows: dict[str, _Rows] = {}
        offset = 0
        for name, variable in layout.items():
            self._rows[name] = _Rows(self.folder / "rows", offset, shape, variable)
            offset += self._runs * variable.nbytes
        self._run_bytes = offset // self._runs

    def arrays(self) -> dict[str, Any]:
        """Return each variable of the finished study; a large one is read only when needed."""
        return {name: rows.array() for name, rows in self._rows.items()}

    def open(self, study: str, *, overwrite: bool) -> np.ndarray:
        """Start or resume the study with this fingerprint; return which runs are done.

        A refusal changes nothing.
        """
        if self.holds(study):
            done = self.done() & self._within_file()
            self._require_room(int((~done).sum()) * self._run_bytes)
            self._write("done", [(0, done)])
            return done
        if self.done().any() and not overwrite:
            raise FileExistsError(
                f"{self.folder} holds unfinished work with other settings, or of another "
                "version. Resume that study, choose another output, or discard it with "
                "overwrite=True (--overwrite)."
            )
        self._require_room(self._runs * self._run_bytes)
        self.remove()
        self.folder.mkdir(exist_ok=True)
        (self.folder / "rows").touch()
        (self.folder / "done").write_bytes(bytes(self._runs))
        with replacing(self.folder / "study") as temporary:
            temporary.write_text(f"{__version__} {study}")
        return self.done()

    def _within_file(self) -> np.ndarray:
        """Say for each run whether the file reaches to the end of its last variable."""
        *_, last = self._rows.values()
        size = last.path.stat().st_size if last.path.exists() else 0
        return last.offset + (np.arange(self._runs) + 1) * last.variable.nbytes <= size

    def _require_room(self, needed: int) -> None:
        if needed > (free := shutil.disk_usage(self.folder.parent).free):
            raise OSError(
                f"The study needs {size_text(needed)} of disk, and {size_text(free)} are "
                "free. Record less often, run fewer seeds, or choose an output elsewhere."
            )

    def holds(self, study: str) -> bool:
        label = self.folder / "study"
        whole = label.exists() and len(self.done()) == self._runs
        return whole and label.read_text() == f"{__version__} {study}"

    def done(self) -> np.ndarray:
        path = self.folder / "done"
        return np.fromfile(path, np.bool_) if path.exists() else np.zeros(0, np.bool_)

    def keep(self, runs: np.ndarray, results: Mapping[str, np.ndarray]) -> None:
        spans = _spans(runs)
        self._write(
            "rows",
            [
                (rows.offset + int(runs[span.start]) * rows.variable.nbytes, results[name][span])
                for name, rows in self._rows.items()
                for span in spans
            ],
        )
        self._write("done", [(int(runs[s.start]), np.ones_like(runs[s], np.bool_)) for s in spans])

    def remove(self) -> None:
        # `done` first: without it the rest means nothing. Release 0.1.0 left a `lock` here too.
        for name in ("done", "study", "rows", "lock"):
            (self.folder / name).unlink(missing_ok=True)
        with contextlib.suppress(OSError):  # It is not there, or holds someone's own files.
            self.folder.rmdir()

    def _write(self, name: str, pieces: list[tuple[int, np.ndarray]]) -> None:
        try:
            with (self.folder / name).open("r+b") as file:
                for offset, values in pieces:
                    file.seek(offset)
                    file.write(values.data)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise OSError(
                f"Could not write to {self.folder}: {error.strerror}. Finished runs are kept; "
                "make room and run the same study again."
            ) from error


def _spans(runs: np.ndarray) -> list[slice]:
    """Cut `runs` into stretches of consecutive numbers."""
    edges = [0, *np.flatnonzero(np.diff(runs) != 1) + 1, len(runs)]
    return list(map(slice, edges[:-1], edges[1:]))


class _Rows(NamedTuple):
    """One variable in the file `rows`."""

    path: Path
    offset: int
    runs: tuple[int, ...]  # the shape of the study
    variable: RunVariable

    def array(self) -> Any:
        shape, dtype = (*self.runs, *self.variable.shape), self.variable.dtype
        if math.prod(self.runs) * self.variable.nbytes <= blocks.BLOCK_BYTES:
            return self.read(tuple(slice(0, size) for size in shape))
        of_runs = blocks.block_shape(
            dict(enumerate(self.runs)), self.variable.nbytes, blocks.BLOCK_BYTES
        )
        return blocks.read_in_blocks(self.read, shape, dtype, (*of_runs, *self.variable.shape))

    def read(self, block: blocks.Block) -> np.ndarray:
        """Return a block of whole runs."""
        outer = [np.arange(span.start, span.stop) for span in block[: len(self.runs)]]
        runs = np.ravel_multi_index(np.ix_(*outer), self.runs).ravel()
        values = np.empty((len(runs), *self.variable.shape), self.variable.dtype)
        with self.path.open("rb") as file:
            for span in _spans(runs):
                file.seek(self.offset + int(runs[span.start]) * self.variable.nbytes)
                if file.readinto(values[span].data) != values[span].nbytes:
                    raise OSError(f"{self.path} is cut short; delete its folder and start again.")
        return values.reshape(*map(len, outer), *self.variable.shape)
