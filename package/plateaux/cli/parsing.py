"""Turn what was typed into the library's arguments."""

import re
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer

_MOST_IN_LIST = 10_000_000

UNTIL_THE_END = ExitStack()  # what the running command holds

Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the output if it exists.")]


def option(help_text: str, metavar: str = "NAME", *names: str) -> Any:
    return typer.Option(*names, help=help_text, metavar=metavar, show_default=False)


def output_option(help_text: str, metavar: str = "FILE") -> Any:
    return typer.Option("-o", "--output", help=help_text, metavar=metavar)


def parsed(text: str) -> Any:
    """Return a number or a word, or a list of them for text with commas or a range.

    >>> parsed("1e6"), parsed("tent, Uniform"), parsed("2..4,8"), parsed("7,")
    (1000000.0, ['tent', 'uniform'], [2, 3, 4, 8], [7])
    """
    if re.search(r"\d,0\d+(,|$)", text):
        raise ValueError(
            f"{text!r} reads as a list, since commas separate values; "
            "write numbers like 1000 and 0.05."
        )
    if "," not in text and ".." not in text:
        return _item(text)
    parts = [_range(part) if ".." in part else [_item(part)] for part in names(text) or ()]
    if sum(map(len, parts)) > _MOST_IN_LIST:
        raise ValueError(f"{text!r:.60} has over {_MOST_IN_LIST:,} values; give fewer.")
    return [item for part in parts for item in part]


def _range(text: str) -> range:
    ends = re.fullmatch(r"(\d{1,19}) *\.\. *(\d{1,19})", text)
    if ends is None:
        raise ValueError(
            f"{text!r:.60} is no range of whole numbers, such as 2..10; list others with commas."
        )
    first, last = map(int, ends.groups())
    if not 0 <= last - first < _MOST_IN_LIST:
        raise ValueError(f"The range {text} must rise, by less than {_MOST_IN_LIST:,}.")
    return range(first, last + 1)


def _item(text: str) -> Any:
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return text.strip().lower()


def names(text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in text.split(",") if name.strip()]


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out the options that were not typed, so that the library's defaults apply."""
    return {name: value for name, value in options.items() if value is not None}


def new_file(path: Path, overwrite: bool, *suffixes: str) -> Path:
    """Refuse, before any work, an output that cannot be written or that would replace a file.

    The output stays claimed until the command ends, so that no other command writes it meanwhile.
    """
    from plateaux.io.atomic import writable
    from plateaux.io.locking import claimed

    if path.suffix.lower() not in suffixes:
        raise ValueError(f"The output {path} must end in {' or '.join(suffixes)}.")
    UNTIL_THE_END.enter_context(claimed(path))
    if writable(path).exists() and not overwrite:
        raise FileExistsError(f"{path} exists; choose another output, or add --overwrite.")
    return path


def check_result_file(path: Path | None, inputs: Any, overwrite: bool) -> None:
    """Check an optional netCDF or CSV output, which may never replace one of the `inputs`."""
    from plateaux.io.sources import refuse_as_output

    if path:
        refuse_as_output(path, inputs)
        new_file(path, overwrite, ".nc", ".csv")
