"""One writer at a time for each output."""

import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from plateaux.io.atomic import PathLike, writable


class _Claim:
    """What the threads of this process share about one output."""

    def __init__(self) -> None:
        self.turn = threading.RLock()
        self.is_held = False


_CLAIMS: weakref.WeakValueDictionary[Path, _Claim] = weakref.WeakValueDictionary()
_CLAIMS_LOCK = threading.Lock()


@contextmanager
def claimed(path: PathLike) -> Iterator[None]:
    """Refuse other processes that want to write `path`, and make other threads wait.

    The thread that holds a claim may claim again, so a command can hold its output from the check
    that it is free until the result is in place.
    """
    target = writable(path)
    with _CLAIMS_LOCK:
        claim = _CLAIMS.setdefault(target, _Claim())
    with claim.turn:
        if claim.is_held:
            yield
            return
        with _lock_file(target):
            claim.is_held = True
            try:
                yield
            finally:
                claim.is_held = False


@contextmanager
def _lock_file(target: Path) -> Iterator[None]:
    path = target.with_name(f".{target.name[:200]}.lock")
    # The system frees its own locks after a kill. Without them, the file itself is the lock.
    by_system = _has_locks(target.parent)
    lock = (filelock.FileLock if by_system else filelock.SoftFileLock)(path, timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout:
        advice = "" if by_system else f" If it was killed, delete {path}."
        raise OSError(
            f"Another process is writing {target}; wait for it, or choose another output.{advice}"
        ) from None
    try:
        yield
    finally:
        if by_system:  # While it is held, or it could be the next writer's by then.
            with suppress(OSError):  # Windows deletes it on release.
                path.unlink()
        lock.release()


def _has_locks(folder: Path) -> bool:
    """Try a lock that nobody else can hold: some network file systems refuse them all."""
    with tempfile.TemporaryDirectory(prefix=".plateaux-", dir=folder) as private:
        try:
            with filelock.FileLock(Path(private, "lock"), timeout=0, fallback_to_soft=False):
                return True
        except OSError:  # filelock's Timeout is an OSError.
            return False
