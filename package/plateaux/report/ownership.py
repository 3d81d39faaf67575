"""Tell a page as plateaux wrote it, which may be replaced, from one that holds someone's work."""

import hashlib
import re
from pathlib import Path

_SEAL = re.compile(rb"<!-- plateaux checksum ([0-9a-f]{16}) -->\s*\Z")
_ANY_SEAL = re.compile(rb"<!-- plateaux checksum [0-9a-f]{16} -->")  # also with text after it
_FOOTER = re.compile(rb"Made with plateaux \S+\.(</footer>\s*</body>\s*</html>)?\s*\Z")


def sealed(page: bytes) -> bytes:
    """Return `page` with its checksum in a last comment, which HTML and Markdown both hide."""
    page += b"\n"
    return page + f"<!-- plateaux checksum {_checksum(page)} -->\n".encode()


def is_report(path: Path) -> bool:
    """Say whether plateaux wrote the page at `path`, whatever happened to it since."""
    page = path.read_bytes() if path.is_file() else b""
    return bool(_SEAL.search(page[-200:]) or _FOOTER.search(page[-200:]))


def refuse_to_lose(path: Path) -> None:
    """Refuse to replace anything but an empty file or an unedited report."""
    page = path.read_bytes() if path.exists() else b""
    seal = _SEAL.search(page, max(0, len(page) - 200))
    if not page or (seal and seal[1].decode() == _checksum(page[: seal.start()])):
        return
    if _ANY_SEAL.search(page):
        reason = "was edited after plateaux wrote it"
    elif not is_report(path):
        reason = "exists and belongs to no report of plateaux"
    elif path.suffix.lower() == ".md":
        reason = "has no checksum to show that it was not edited"
    else:
        return  # A page of HTML from release 0.1.0.
    raise FileExistsError(
        f"{path} {reason}; choose another output, or replace it with overwrite=True (--overwrite)."
    )


def _checksum(page: bytes) -> str:
    return hashlib.sha256(page.replace(b"\r\n", b"\n")).hexdigest()[:16]  # Git may change those.
