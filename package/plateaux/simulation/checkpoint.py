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
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import filelock
import numpy as np
import xarray as xr
from rich.filesize import decimal as size_text

from plateaux._version import __version__
from plateaux.io._lazy import OnDemand, picked
from plateaux.io.atomic import replacing
from plateaux.simulation.study import Field
from plateaux.variables import GIVEN, fixed_settings


def fingerprint(runs: xr.Dataset) -> str:
    """Return a digest of the settings, labels and given data that `runs` come from."""
    labels = {str(dim): _digest(runs[dim].values) for dim in runs.indexes}
    given = {name: (runs[name].dims, _digest(runs[name].values)) for name in GIVEN if name in runs}
    described = [runs.attrs.get("source"), fixed_settings(runs), sorted(map(str, runs))]
    return _digest(np.array(json.dumps([described, labels, given], sort_keys=True)))


def _digest(values: np.ndarray) -> str:
    is_text = values.dtype.kind in "OU"
    content = "\n".join(values.ravel().tolist()).encode() if is_text else values.tobytes()
    return hashlib.sha256(repr(values.shape).encode() + content).hexdigest()


class Checkpoint:
    def __init__(self, output: Path, shape: tuple[int, ...], layout: Mapping[str, Field]) -> None:
        self.folder = output.with_name(f"{output.name}.parts")
        self._output, self._runs, self.arrays = output, math.prod(shape), {}
        self._rows: dict[str, _Rows] = {}
        offset = 0
        for name, field in layout.items():
            self._rows[name] = rows = _Rows(self.folder / "rows", offset, shape, field)
            self.arrays[name] = rows.lazily()
            offset += self._runs * rows.row_bytes

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other processes out. The folder goes when the block ends, unless it holds work."""
        self.folder.mkdir(exist_ok=True)
        lock = filelock.FileLock(self.folder / "lock", timeout=0)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise OSError(
                f"Another process is writing {self._output}; wait for it, or choose another output."
            ) from None
        try:
            yield
        finally:
            empty = not self.done().any()
            if empty:
                self.clear()
                with contextlib.suppress(OSError):  # Windows cannot delete a held lock.
                    (self.folder / "lock").unlink()
            lock.release()
            if empty:
                with contextlib.suppress(OSError):
                    self.folder.rmdir()

    def open(self, study: str, *, overwrite: bool) -> np.ndarray:
        """Start or resume the study with this fingerprint; return which runs are done."""
        if not self.holds(study):
            if self.done().any() and not overwrite:
                raise FileExistsError(
                    f"{self.folder} holds unfinished work with other settings, or of another "
                    "version. Resume that study, choose another output, or discard it with "
                    "overwrite=True (--overwrite)."
                )
            self.clear()
            (self.folder / "rows").touch()
            (self.folder / "done").write_bytes(bytes(self._runs))
            with replacing(self.folder / "study") as temporary:
                temporary.write_text(f"{__version__} {study}")
        done = self.done()
        needed = (~done).sum() * sum(rows.row_bytes for rows in self._rows.values())
        if needed > (free := shutil.disk_usage(self.folder).free):
            raise OSError(
                f"The study needs {size_text(needed)} of disk, and {size_text(free)} are "
                "free. Record less often, run fewer seeds, or choose an output elsewhere."
            )
        return done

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
                (rows.offset + int(runs[span.start]) * rows.row_bytes, results[name][span])
                for name, rows in self._rows.items()
                for span in spans
            ],
        )
        self._write("done", [(int(runs[s.start]), np.ones_like(runs[s], np.bool_)) for s in spans])

    def clear(self) -> None:
        for name in ("done", "study", "rows"):  # `done` first: without it the rest means nothing.
            (self.folder / name).unlink(missing_ok=True)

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


class _Rows(OnDemand):
    """One variable of `rows`, read on demand, so that the study never has to fit in memory."""

    def __init__(self, path: Path, offset: int, runs: tuple[int, ...], field: Field) -> None:
        self._path, self.offset, self._runs, self._inner = path, offset, runs, field.shape
        self.shape, self.dtype, self.row_bytes = (*runs, *field.shape), field.dtype, field.nbytes

    def read(self, wanted: Sequence[np.ndarray]) -> np.ndarray:
        outer = wanted[: len(self._runs)]
        runs = np.ravel_multi_index(np.ix_(*outer), self._runs).ravel()
        values = np.empty((len(runs), *self._inner), self.dtype)
        with self._path.open("rb") as file:
            for span in _spans(runs):
                file.seek(self.offset + int(runs[span.start]) * self.row_bytes)
                if file.readinto(values[span].data) != values[span].nbytes:
                    raise OSError(f"{self._path} is cut short; delete its folder and start again.")
        held = [*outer, *map(np.arange, self._inner)]
        return picked(values.reshape([len(axis) for axis in held]), held, wanted)
