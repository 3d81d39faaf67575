"""Replace a file all at once, or not at all."""

import glob
import os
import platform
import secrets
import shutil
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield an empty temporary file that takes the place of `path` if the block succeeds.

    Readers see the old file or the whole new one. After an error or Ctrl-C the old file is
    untouched and the temporary one is gone. The new file keeps the old one's permissions, and a
    symbolic link keeps pointing to it.

    Examples
    --------
    >>> path = Path("note.txt")
    >>> with replacing(path) as temporary:
    ...     _ = temporary.write_text("done")
    >>> path.read_text()
    'done'
    """
    target = writable(path)
    prefix = _temporary_prefix(target)
    _remove_abandoned(target.parent, prefix)
    # The suffix stays, since some writers choose their format by it.
    temporary = target.with_name(f"{prefix}{os.getpid()}-{secrets.token_hex(4)}{target.suffix}")
    try:
        temporary.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, temporary)
        yield temporary
        _sync(temporary, os.O_WRONLY)
        temporary.replace(target)
    except OSError as error:
        if error.strerror is None or error.filename not in (None, str(temporary)):
            raise
        raise type(error)(f"Could not write {path}: {error.strerror}.") from error
    finally:
        with suppress(OSError):
            temporary.unlink()
    with suppress(OSError):  # Not every file system can sync a folder.
        _sync(target.parent, os.O_RDONLY)


def replace_together(contents: Mapping[Path, bytes]) -> None:
    """Replace several files or, after an error or Ctrl-C, none of them.

    All are on disk before the first takes its place, and they do so in the order given.
    """
    before = {path: path.read_bytes() if path.is_file() else None for path in contents}
    try:
        with ExitStack() as staged:
            for path in reversed(list(contents)):  # The last in is the first out.
                temporary = staged.enter_context(replacing(path))
                temporary.write_bytes(contents[path])
                _sync(temporary, os.O_WRONLY)
    except BaseException:
        for path, old in before.items():
            if path.is_file() and path.read_bytes() != old:
                _restore(path, old)
        raise


def _restore(path: Path, content: bytes | None) -> None:
    if content is None:
        path.unlink()
        return
    with replacing(path) as temporary:
        temporary.write_bytes(content)


def writable(path: PathLike) -> Path:
    """Return the file that `path` stands for, or say why it cannot be written.

    Call it before long work whose result goes there.
    """
    target = absolute(path)
    if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
        raise IsADirectoryError(f"{path} names a folder; give the name of a file in it.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"The folder {target.parent} does not exist; create it first.")
    if not os.access(target.parent, os.W_OK | os.X_OK):
        raise PermissionError(f"The folder {target.parent} is read-only; choose another.")
    if target.exists() and not target.is_file():
        raise OSError(f"{path} is not an ordinary file; choose another name.")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(f"{path} is read-only; choose another name.")
    return target


def with_home(path: PathLike) -> Path:
    """Expand ``~``. Unlike `Path.expanduser`, take "~old.nc" for a file if no such user exists."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def absolute(path: PathLike) -> Path:
    """Return `path` from the root, with ``~`` and symbolic links followed."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"Expected the path of a file, not {type(path).__name__}.")
    whole = Path(os.path.realpath(with_home(path)))
    if any(part.is_symlink() for part in (whole, *whole.parents)):
        raise OSError(f"{path} is a link that leads back to itself; mend or remove the link.")
    return whole


def _temporary_prefix(target: Path) -> str:
    """Tell the temporary files of this target and this machine from all others."""
    owner = zlib.crc32(os.fsencode(f"{platform.node()}:{target.name}"))
    return f".{target.name[:32]}.partial-{owner:08x}-"


def _remove_abandoned(folder: Path, prefix: str) -> None:
    """Delete what killed processes left behind; it can be as large as the result."""
    if os.name != "posix":
        return
    for leftover in folder.glob(f"{glob.escape(prefix)}*"):
        with suppress(OSError, ValueError):
            try:
                os.kill(int(leftover.name.removeprefix(prefix).split("-")[0]), 0)  # Only asks.
            except ProcessLookupError:
                leftover.unlink()


def _sync(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
