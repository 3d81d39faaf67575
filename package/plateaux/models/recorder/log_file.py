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
        self.path = _resolved(output, options.labels)
        self._seeds = options.seed if options.n_stacked else None
        self._header = _line({"config": options.conditions if self._seeds else options.labels})
        self._overwrite = overwrite
        self._size = 0  # of the file after the last write; 0 if it is to be written whole
        # Only the row of the latest step can still change. Its lines begin at this offset.
        self._latest_step = self._latest_offset = 0
        self.is_open = self._resumed = False

    def resume(self, *, same_labels: bool) -> None:
        """Go on from a state. The next `write` may replace the file only if that is of its run."""
        self.is_open, self._resumed = False, same_labels

    def rewrite(self) -> None:
        """Let the next `write` write all rows, since earlier ones have changed."""
        self._latest_step, self._latest_offset = 0, len(self._header)

    def has_another_writer(self) -> bool:
        """Say whether something else has written to the file since our last write."""
        return bool(self._size) and self.path.is_file() and self.path.stat().st_size != self._size

    def write(self, rows: dict[int, Row], now: int) -> None:
        """Bring the file up to `rows`, at the step `now`."""
        if not self.is_open:
            self._refuse_another_run(rows)
            self._write_all(rows, now)
            if earlier := _WRITERS.get(self.path):
                earlier.is_open = earlier._resumed = False
            self.is_open, _WRITERS[self.path] = True, self
            return
        try:
            if self._size and self.path.exists():
                self._write_end(rows, now)
            else:
                self._write_all(rows, now)
        except OSError as error:  # A full disk should not end the training.
            self._size = 0
            warnings.warn(f"{error} The next record will try again.", stacklevel=2)

    def _refuse_another_run(self, rows: dict[int, Row]) -> None:
        if self._overwrite or not self.path.exists() or not self.path.stat().st_size:
            return
        if not (self._resumed and self._begins_like(rows)):
            raise FileExistsError(
                f"{self.path} holds another run. Give each run its own seed, conditions or file; "
                "resume that run from its own state with load_state_dict; or give overwrite=True."
            )

    def _begins_like(self, rows: dict[int, Row]) -> bool:
        """Say whether the file has our labels, and the first loss of `rows` if they have one."""
        text = self.path.read_bytes()
        step = next((step for step, row in rows.items() if "loss" in row), None)
        lines = b"" if step is None else self._lines(step, {"loss": rows[step]["loss"]})
        starts = [line.removesuffix(b"}") for line in lines.splitlines()]  # Other columns follow.
        return text.startswith(self._header) and all(start in text for start in starts)

    def _write_all(self, rows: dict[int, Row], now: int) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.rewrite()
        with replacing(self.path) as temporary:
            temporary.write_bytes(self._header + self._unsettled_lines(rows, now))

    def _write_end(self, rows: dict[int, Row], now: int) -> None:
        if self.has_another_writer():
            raise RuntimeError(
                f"Something else writes to {self.path}; give each run its own seed or file, and "
                "in distributed training record in one process only."
            )
        with self.path.open("r+b") as file:
            file.seek(self._latest_offset)
            file.write(self._unsettled_lines(rows, now))
            file.truncate()

    def _unsettled_lines(self, rows: dict[int, Row], now: int) -> bytes:
        """Return the lines from the last write's step on, and note where those of `now` begin."""
        steps = list(takewhile(lambda step: step >= self._latest_step, reversed(rows)))
        settled = b"".join(self._lines(step, rows[step]) for step in steps[::-1] if step < now)
        latest = self._lines(now, rows[now]) if now in rows else b""
        self._latest_step, self._latest_offset = now, self._latest_offset + len(settled)
        self._size = self._latest_offset + len(latest)
        return settled + latest

    def _lines(self, step: int, row: Row) -> bytes:
        labels = [{}] if self._seeds is None else [{"seed": seed} for seed in self._seeds]
        lines = []
        for i, label in enumerate(labels):
            values = {name: one[i] for name, one in row.items() if one[i] is not None}
            lines.append(_line({"step": step} | label | values))
        return b"".join(lines)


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
