"""A run's records as a file of JSON Lines, which is complete after every write."""

import json
import re
import warnings
import zlib
from itertools import takewhile
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from plateaux.io.atomic import PathLike, absolute, replacing, writable
from plateaux.models.recorder.options import Options

Row = dict[str, list[float | None]]  # each column's value for each seed; None where it has none

_OTHER_FORMATS = {".csv", ".tsv", ".json", ".nc", ".parquet", ".txt", ".log", ".npz", ".pt", ".gz"}
_LONGEST_NAME = 100

# The latest writer of each file. An earlier one may live on, as in a notebook, and must not write.
_WRITERS: WeakValueDictionary[Path, "LogFile"] = WeakValueDictionary()


class LogFile:
    """Writes the settings on the first line, and then a line for each step and seed.

    Nothing is touched before the first `write`, as a run may yet be resumed.
    """

    def __init__(self, output: PathLike, options: Options, overwrite: bool) -> None:
        labels = options.conditions | ({} if options.seed is None else {"seed": options.seed})
        self.path = _resolved(output, labels)
        self._seeds = options.seed if options.n_stacked else None
        self._header = _line({"config": options.conditions if self._seeds else labels})
        self._overwrite = overwrite
        self._offsets: dict[int, int] = {}  # where the lines of each step begin
        self._size = 0  # of the file after the last write, if that succeeded
        self.is_open = self._resumed = False

    def resume(self) -> None:
        """Let the next `write` replace the file, if that is of this run."""
        self.is_open, self._resumed = False, True

    def has_another_writer(self) -> bool:
        """Say whether something else has written to the file since our last write."""
        return bool(self._size) and self.path.is_file() and self.path.stat().st_size != self._size

    def write(self, rows: dict[int, Row], since: int) -> None:
        """Bring the file up to `rows`, of which those before the step `since` have not changed."""
        if not self.is_open:
            self._refuse_another_run()
            self._write_all(rows)
            if earlier := _WRITERS.get(self.path):
                earlier.is_open = earlier._resumed = False
            self.is_open, _WRITERS[self.path] = True, self
        else:
            try:
                if self._size and self.path.exists():
                    self._rewrite_from(rows, since)
                else:
                    self._write_all(rows)
            except OSError as error:  # A full disk should not end the training.
                self._size = 0
                warnings.warn(f"{error} The next record will try again.", stacklevel=2)

    def _refuse_another_run(self) -> None:
        if self._overwrite or not self.path.exists():
            return
        with self.path.open("rb") as file:
            first = file.readline(len(self._header))
        if first and not (self._resumed and first == self._header):
            raise FileExistsError(
                f"{self.path} holds another run. Give each run its own seed, conditions or file; "
                "resume with load_state_dict; or give overwrite=True."
            )

    def _write_all(self, rows: dict[int, Row]) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._offsets = {}
        text = self._header + self._lines(rows, list(rows), len(self._header))
        with replacing(self.path) as temporary:
            temporary.write_bytes(text)
        self._size = len(text)

    def _rewrite_from(self, rows: dict[int, Row], since: int) -> None:
        if self.has_another_writer():
            raise RuntimeError(
                f"Something else writes to {self.path}; give each run its own seed or file, and "
                "in distributed training record in one process only."
            )
        start = self._size
        while self._offsets and next(reversed(self._offsets)) >= since:
            _, start = self._offsets.popitem()
        steps = list(takewhile(lambda step: step >= since, reversed(rows)))
        text = self._lines(rows, steps[::-1], start)
        with self.path.open("r+b") as file:
            file.seek(start)
            file.write(text)
            file.truncate()
        self._size = start + len(text)

    def _lines(self, rows: dict[int, Row], steps: list[int], offset: int) -> bytes:
        """Return the lines of these `steps`, and note where they lie if they begin at `offset`."""
        labels = [{}] if self._seeds is None else [{"seed": seed} for seed in self._seeds]
        text = bytearray()
        for step in steps:
            self._offsets[step] = offset + len(text)
            for i, label in enumerate(labels):
                values = {name: one[i] for name, one in rows[step].items() if one[i] is not None}
                text += _line({"step": step} | label | values)
        return bytes(text)


def _line(record: dict[str, Any]) -> bytes:
    return f"{json.dumps(record)}\n".encode()


def _resolved(output: PathLike, settings: dict[str, Any]) -> Path:
    """Return `output` if it names a file, or else a file in it that is named after the run."""
    path = absolute(output)
    if path.suffix.lower() != ".jsonl" or path.is_dir():
        if path.is_file() or (path.suffix.lower() in _OTHER_FORMATS and not path.is_dir()):
            raise ValueError(f"output must be a folder or a file ending in .jsonl, not {output}.")
        path /= _file_name(settings)
    path.parent.mkdir(parents=True, exist_ok=True)
    return writable(path)


def _file_name(settings: dict[str, Any]) -> str:
    """Name a file by the numbers among `settings`. Text may be private, and goes into a digest.

    >>> _file_name({"lr": 0.1, "seed": 3}), _file_name({"optimizer": "adam", "seed": 3})
    ('lr=0.1,seed=3.jsonl', 'seed=3,run-69d7b359.jsonl')
    """
    parts = [
        f"{name}={value}"
        for name, value in settings.items()
        if isinstance(value, int | float) and re.fullmatch(r"\w+", name, re.ASCII)
    ]
    if len(",".join(parts)) > _LONGEST_NAME:
        parts = [part for part in parts if part.startswith("seed=")]
    if len(parts) < len(settings):
        parts.append(f"run-{zlib.crc32(_line(settings)):08x}")
    return f"{','.join(parts) or 'run'}.jsonl"
