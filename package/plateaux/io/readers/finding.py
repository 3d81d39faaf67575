"""Find the files under paths, folders and globs: each once, whatever links lead to it."""

import glob
import os
import stat
from collections.abc import Iterable, Iterator
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from plateaux.io.atomic import with_home
from plateaux.variables.names import natural

_NO_LOGS = {"__pycache__", "node_modules", "site-packages"}


class Found(NamedTuple):
    files: list[Path]  # absolute, but with links as they are, since their names label the runs
    named: set[Path]  # the files that were given by their own names
    roots: set[Path]  # the folders at which the search began
    broken: dict[Path, OSError]


def find_files(paths: Iterable[str | os.PathLike[str]]) -> Found:
    """Return the files that `paths` name or hold, in natural order."""
    found = Found([], set(), set(), {})
    seen = set()
    for given in paths:
        path = Path(os.path.abspath(with_home(given)))  # noqa: PTH100
        is_glob = not os.path.lexists(path)
        matches = expand(path) if is_glob else [path]
        if not matches:
            raise FileNotFoundError(f"There is no file or folder {str(given)!r}; check the path.")
        if is_glob:
            found.roots.add(Path(*takewhile(lambda part: glob.escape(part) == part, path.parts)))
        elif path.is_dir():
            found.roots.add(path)
        else:
            found.roots.add(path.parent)
            found.named.add(path)
        files = [file for match in matches for file in _files_in(match, found.broken)]
        # A file goes by its own name rather than by a link such as `latest`.
        for file in sorted(files, key=lambda file: (file.is_symlink(), natural(file))):
            try:
                status = file.stat()
            except OSError as error:
                found.broken[file] = error
                continue
            identity = (status.st_dev, status.st_ino) if status.st_ino else file
            if identity not in seen and (stat.S_ISREG(status.st_mode) or file == path):
                seen.add(identity)
                found.files.append(file)
    return found


def expand(pattern: Path) -> list[Path]:
    """Return what a glob matches. Its ``**`` follows links, but enters no folder twice."""
    if "**" not in pattern.parts:
        return sorted(map(Path, glob.glob(str(pattern))))  # noqa: PTH207
    at = pattern.parts.index("**")
    tops, rest = expand(Path(*pattern.parts[:at])), pattern.parts[at + 1 :]
    if not rest:
        return tops
    folders = [folder for top in tops for folder, _ in _walk(top, {})]
    matches = (match for folder in folders for match in expand(Path(glob.escape(folder), *rest)))
    return list(dict.fromkeys(matches))


def _files_in(path: Path, broken: dict[Path, OSError]) -> list[Path]:
    if not path.is_dir():
        return [path]
    return [Path(folder, name) for folder, names in _walk(path, broken) for name in names]


def _walk(top: Path, broken: dict[Path, OSError]) -> Iterator[tuple[str, list[str]]]:
    """Yield each folder with its visible files. Links to folders wait until all else is seen."""

    def note(error: OSError) -> None:
        broken[Path(error.filename)] = error

    seen, waiting = set(), [top]
    for start in waiting:
        for folder, folders, names in os.walk(start, onerror=note):
            if (real := os.path.realpath(folder)) in seen:
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(name for name in folders if name[0] != "." and name not in _NO_LOGS)
            links = filter(Path.is_symlink, (Path(folder, name) for name in folders))
            # A link back up would bring in all that lies beside `top`.
            waiting += [link for link in links if not top.resolve().is_relative_to(link.resolve())]
            yield folder, [name for name in names if name[0] != "."]
