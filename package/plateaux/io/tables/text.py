"""Read a file, which may be compressed, as bytes or as text."""

import bz2
import gzip
import lzma
import zlib
from io import BytesIO, TextIOWrapper
from pathlib import Path
from typing import Any

COMPRESSIONS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma}
_MAX_UNPACKED = 4 * 2**30  # bytes


class NoData(ValueError):
    """A file holds nothing of the kind that was asked for."""


def read_bytes(path: Path) -> bytes:
    """Return the content of a file, unpacked if its name ends in ``.gz``, ``.bz2`` or ``.xz``."""
    module = COMPRESSIONS.get(path.suffix.lower())
    if module is None:
        return path.read_bytes()
    data = bytearray()
    try:
        with module.open(path) as file:
            while len(data) <= _MAX_UNPACKED and (piece := file.read(2**24)):
                data += piece
    except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
        raise NoData(f"{path} cannot be unpacked ({error}); check that it is whole.") from None
    if len(data) > _MAX_UNPACKED:
        raise ValueError(f"{path} unpacks to over {_MAX_UNPACKED >> 30} GiB; split it.")
    return bytes(data)


def read_text(path: Path) -> str:
    """Return the text of a UTF-8 file, with the line ends of Unix."""
    return decoded(read_bytes(path), path)


def decoded(data: bytes, path: Path, errors: str = "strict") -> str:
    """Return the content of the file `path` as `read_text` does."""
    try:
        return TextIOWrapper(BytesIO(data), encoding="utf-8-sig", errors=errors).read()
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text; save it again in UTF-8.") from None
