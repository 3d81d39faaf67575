"""Keep exceptions out of HDF5 while it writes.

HDF5 writes through Python calls. If one of them raises, as on a full disk or at Ctrl-C, it leaves
the file incomplete, may swallow the exception, and crashes the interpreter at exit.
"""

import io
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any


class DeferredErrors(io.FileIO):
    """A file that reports a failed write only at the end of its ``with`` block."""

    _error: OSError | None = None

    def write(self, content: Any) -> int:
        rest = memoryview(content)
        try:
            while rest and not self._error:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self._error = error
        return len(content)

    def truncate(self, size: int | None = None) -> int:
        return 0 if self._error else super().truncate(size)

    def __exit__(self, *_: object) -> None:
        self.close()
        if self._error:
            raise self._error


@contextmanager
def deferred_signals() -> Iterator[Callable[[], None]]:
    """Hold back Python's signal handlers until the block ends, or calls the function yielded."""
    handlers: dict[int, Any] = {}
    if threading.current_thread() is threading.main_thread():  # Only it runs handlers.
        handlers = {number: signal.getsignal(number) for number in signal.valid_signals()}
        handlers = {number: handler for number, handler in handlers.items() if callable(handler)}
    pending: list[tuple[int, FrameType | None]] = []

    def handle_pending() -> None:
        while pending:
            number, frame = pending.pop(0)
            handlers[number](number, frame)

    try:
        for number in handlers:
            signal.signal(number, lambda number, frame: pending.append((number, frame)))
        yield handle_pending
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        handle_pending()
