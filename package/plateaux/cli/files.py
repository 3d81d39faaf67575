"""The commands that make a netCDF file from other files."""

import ast
import re
import runpy
import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from plateaux.cli.parsing import Overwrite, given, names, new_file, option, output_option
from plateaux.cli.printing import write

_TEXT = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_OPTION = re.compile(
    r"(?P<comma>, )?(?<!\S)"
    r"(?P<name>by|pattern|step|seed|metrics?|repeated|decimal|columns|line|reader|settings)="
    rf"(?:(?P<value>{_TEXT}|\[(?:{_TEXT}(?:, )?)*\])|(?=[\s.,;]))"
)

Pattern = Annotated[
    str | None, option("Seed and conditions from log paths: '{optimizer}_s{seed}'.", "TEXT")
]
Step = Annotated[str | None, option("The logs' step column, if its name is unusual.")]
Seed = Annotated[str | None, option("The logs' seed column, if its name is unusual.")]
Repeated = Annotated[
    str | None,
    option("If a log starts over: keep its last values, or split it into runs.", "last|split"),
]
Columns = Annotated[str | None, option("The columns of logs that have no header.", "NAMES")]
Line = Annotated[
    list[str] | None,
    option("A pattern for printed lines: 'step {step} * loss {loss}'. May be repeated.", "TEXT"),
]
Reader = Annotated[
    str | None, option("Your function from a log's path to a DataFrame.", "FILE.py:NAME")
]
Settings = Annotated[
    str | None, option("Text settings to keep, although all runs share them.", "NAMES")
]
Decimal = Annotated[str | None, option("The logs' decimal mark, if it is unclear.", ".|,")]


def log_options(typed: dict[str, Any]) -> dict[str, Any]:
    """Return the options of `read_logs` among the parameters of a command."""
    from plateaux.io.sources import LOG_OPTIONS

    options = {name: typed.get(name) for name in LOG_OPTIONS}
    options |= {name: names(typed.get(name)) for name in ("by", "columns", "settings")}
    options |= {"line": typed.get("line") or None, "reader": _function(typed.get("reader"))}
    return given(options)


def _function(place: str | None) -> Any:
    if place is None:
        return None
    file, _, name = place.rpartition(":")
    function = runpy.run_path(file).get(name) if file else None
    if not callable(function):
        raise ValueError(f"{place!r} names no function; write it as in my_logs.py:read.")
    return function


def as_typed(message: str) -> str:
    """Spell the options of `read_logs` in a message as the command line takes them.

    >>> as_typed("Give step='frames', repeated='last', by=['lr', 'wd'] or a reader=.")
    'Give --step frames --repeated last --by lr,wd or a --reader.'
    """

    def respelt(found: re.Match[str]) -> str:
        name = found["name"].replace("metrics", "metric")  # which every command takes
        space = " " if found["comma"] else ""
        if not found["value"]:
            return f"{space}--{name}"
        try:
            value = ast.literal_eval(found["value"])
        except (SyntaxError, ValueError):
            return found[0]
        if isinstance(value, str):
            value = [value]
        elif name != "line":  # That one is repeated; the others take lists with commas.
            value = [",".join(value)]
        return space + " ".join(f"--{name} {_quoted(one)}" for one in value)

    return _OPTION.sub(respelt, message)


def _quoted(text: str) -> str:
    """Quote `text` for a shell, readably even if it has apostrophes."""
    return f'"{text}"' if "'" in text and not re.search(r'["$`\\!]', text) else shlex.quote(text)


def import_logs(
    logs: Annotated[list[str], typer.Argument(metavar="LOGS...", help="Files, folders or globs.")],
    output: Annotated[Path, output_option("The netCDF file.")] = Path("runs.nc"),
    by: Annotated[str | None, option("The columns that hold the conditions.", "NAMES")] = None,
    metrics: Annotated[
        str | None, option("The metrics to keep; by default all.", "NAMES", "--metrics", "--metric")
    ] = None,
    pattern: Pattern = None,
    step: Step = None,
    seed: Seed = None,
    repeated: Repeated = None,
    decimal: Decimal = None,
    columns: Columns = None,
    line: Line = None,
    reader: Reader = None,
    settings: Settings = None,
    overwrite: Overwrite = False,
) -> None:
    """Turn training logs into a dataset of runs.

    It reads the folders of TensorBoard, Lightning, Hugging Face, Keras, Stable-Baselines3, Ray
    Tune, MLflow, Weights & Biases, Sacred, DVCLive and Hydra, and plain CSV, JSON, JSON Lines,
    Parquet, npy and npz.
    """
    options = log_options(locals())
    from plateaux.io.readers.pipeline import read_logs

    new_file(output, overwrite, ".nc")
    runs = read_logs(logs, metrics=names(metrics), **options)
    write(runs, output)


def combine(
    sources: Annotated[list[Path], typer.Argument(metavar="FILES.nc...")],
    output: Annotated[Path, output_option("The netCDF file.")],
    overwrite: Overwrite = False,
) -> None:
    """Join the seeds and grid points of several files.

    A repeated run counts once, holes are marked as missing, and clashing settings are refused.
    """
    from plateaux.io import combining

    new_file(output, overwrite, ".nc")
    with combining.combine(sources) as joined:
        write(joined, output)
