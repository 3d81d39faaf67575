"""Hand each file to the reader of its producer or its format, and note those that hold no log."""

import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from types import ModuleType

from plateaux.io.readers.config_files import is_config
from plateaux.io.readers.finding import Found
from plateaux.io.readers.options import Options
from plateaux.io.readers.parsing import formats
from plateaux.io.readers.producers import (
    dvclive,
    huggingface,
    keras,
    lightning,
    mlflow,
    ray_tune,
    sacred,
    stable_baselines,
    tensorboard,
    wandb,
)
from plateaux.io.readers.runs import Run, Skipped
from plateaux.io.tables import NoData

# The first to claim a file has it, so those that write event files come before TensorBoard.
PRODUCERS = (
    wandb,
    mlflow,
    huggingface,
    ray_tune,
    lightning,
    sacred,
    dvclive,
    stable_baselines,
    keras,
    tensorboard,
)
_LARGE = 2**27  # bytes of a file that alone takes seconds
_PATIENCE = 2.0  # seconds of silence before progress is shown

Job = tuple[Path, Callable[[], list[Run]]]  # a file, and the call that reads it


def read_files(found: Found, options: Options) -> tuple[list[Run], list[Skipped]]:
    """Return what the files hold, and those that were passed over."""
    runs: list[Run] = []
    skipped = [
        Skipped(path, f"{path} cannot be opened: {error.strerror}.")
        for path, error in found.broken.items()
    ]
    for path, read in _with_progress(_jobs(found, options, skipped)):
        try:
            runs += read()
        except RecursionError:
            skipped.append(Skipped(path, f"{path} is nested too deeply to be a log; flatten it."))
        except OSError as error:
            skipped.append(Skipped(path, f"{path} cannot be opened: {error.strerror or error}."))
        except (ValueError, ImportError) as error:
            may_be_notes = path.suffix.lower() in formats.ANY_TEXT and path not in found.named
            may_be_a_log = not (isinstance(error, NoData) or may_be_notes)
            skipped.append(Skipped(path, str(error), may_be_a_log))
    huggingface.use_one_spelling(runs)
    return runs, skipped


def _jobs(found: Found, options: Options, skipped: list[Skipped]) -> list[Job]:
    """Return a job for each plain file, and one for all the files of each producer's run."""
    jobs: list[Job] = []
    claimed: dict[tuple[ModuleType, Path], list[Path]] = defaultdict(list)
    for path in found.files:
        try:
            claim = None if options.reader or options.line else _claim(path)
        except (OSError, ImportError) as error:
            skipped.append(Skipped(path, str(error), isinstance(error, ImportError)))
            continue
        is_data = options.reader or formats.split_suffix(path)[1] in formats.SUFFIXES
        is_the_only_one = len(found.files) == 1 and path in found.named
        if claim:
            claimed[claim].append(path)
        elif is_the_only_one or ((is_data or path in found.named) and not is_config(path)):
            jobs.append((path, partial(formats.read_file, path, options)))
    for (producer, home), files in claimed.items():
        jobs.append((files[0], partial(producer.read, home, files, options)))
    return jobs


def _claim(path: Path) -> tuple[ModuleType, Path] | None:
    for producer in PRODUCERS:
        if (home := producer.home(path)) is not None:
            return producer, home
    return None


def _with_progress(jobs: Sequence[Job]) -> Iterator[Job]:
    """Count the jobs on the standard error, once they turn out to take long."""
    is_terminal = sys.stderr is not None and sys.stderr.isatty()
    due, shown = time.monotonic() + _PATIENCE, ""
    for number, (path, read) in enumerate(jobs, 1):
        size = path.stat().st_size if path.exists() else 0
        if time.monotonic() >= due or size > _LARGE:
            note = f" ({size / 1e6:,.0f} MB)" if size > _LARGE else ""
            shown = f"Reading logs: {number:,} of {len(jobs):,}{note}".ljust(len(shown))
            print(shown, end="\r" if is_terminal else "\n", file=sys.stderr, flush=True)
            due = time.monotonic() + (0.1 if is_terminal else 5 * _PATIENCE)
        yield path, read
    if shown and is_terminal:
        print(" " * len(shown), end="\r", file=sys.stderr)
