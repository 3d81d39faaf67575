"""The commands that make a netCDF file from other files."""

from pathlib import Path
from typing import Annotated, Any

import typer

from plateaux.cli.parsing import Overwrite, given, names, new_file, option, output_option
from plateaux.cli.printing import write

Pattern = Annotated[
    str | None, option("Seed and conditions from log paths: '{optimizer}_s{seed}'.", "TEXT")
]
Step = Annotated[str | None, option("The logs' step column, if its name is unusual.")]
Seed = Annotated[str | None, option("The logs' seed column, if its name is unusual.")]
Repeated = Annotated[
    str | None, option("Keep the later value where a step is logged again.", "last")
]
Decimal = Annotated[str | None, option("The logs' decimal mark, if it is unclear.", ".|,")]


def log_options(typed: dict[str, Any]) -> dict[str, Any]:
    from plateaux.io.sources import LOG_OPTIONS

    return given({name: typed[name] for name in LOG_OPTIONS} | {"by": names(typed["by"])})


def import_logs(
    logs: Annotated[list[str], typer.Argument(metavar="LOGS...", help="Files, folders or globs.")],
    output: Annotated[Path, output_option("The netCDF file.")] = Path("runs.nc"),
    by: Annotated[str | None, option("The columns that hold the conditions.", "NAMES")] = None,
    metrics: Annotated[str | None, option("The metrics to keep; by default all.", "NAMES")] = None,
    pattern: Pattern = None,
    step: Step = None,
    seed: Seed = None,
    repeated: Repeated = None,
    decimal: Decimal = None,
    overwrite: Overwrite = False,
) -> None:
    """Turn training logs into a dataset of runs.

    It reads CSV, TSV, JSON, JSON Lines and TensorBoard event files, as Weights & Biases, Lightning,
    Keras, Stable-Baselines3, Hugging Face or your own code write them.
    """
    options = log_options(locals())
    from plateaux.io.readers import read_logs

    new_file(output, overwrite, ".nc")
    runs = read_logs(logs, metrics=names(metrics), **options)
    write(runs, output)
    typer.echo(f"Runs: {int(runs['last_time'].count()):,}. Metrics: {', '.join(map(str, runs))}.")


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
