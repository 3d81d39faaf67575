"""The commands that analyse runs or logs."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from plateaux.cli import files
from plateaux.cli.parsing import Overwrite, check_result_file, given, option, output_option, parsed
from plateaux.cli.printing import show, write

Sources = Annotated[
    list[str],
    typer.Argument(metavar="DATA...", help="A netCDF file, or logs: files, folders, globs."),
]


def _shared(
    metric: Annotated[str | None, option("The curve to judge; by default the one on test data.")],
    threshold: Annotated[
        float | None, option("Count the first step at or past this level as learning.", "LEVEL")
    ],
    direction: Annotated[
        str | None, option("Which way learning goes, if not as guessed.", "up|down")
    ],
    sustained: Annotated[
        str | None, option("Stay past the threshold for N records, or to the end.", "N|end")
    ],
    best: Annotated[
        float | None, option("The metric's best possible value, if not as guessed.", "LEVEL")
    ],
    min_change: Annotated[
        float | None,
        option("The share of the way to the best value that a transition must cover.", "SHARE"),
    ],
    transition: Annotated[
        str | None, option("Which transition to time; by default the last.", "first|last")
    ],
    all_transitions: Annotated[
        bool | None, typer.Option("--all-transitions", help="Time each transition.")
    ],
    clock: Annotated[str | None, option("Give times in this logged measure, such as tokens.")],
    by: Annotated[str | None, option("The conditions to compare; by default all.", "NAMES")],
    baseline: Annotated[
        str | None, option("The condition that the others are compared with.", "LABEL")
    ],
    confidence_level: Annotated[
        float | None, option("Of every interval, in place of 0.95.", "LEVEL")
    ],
    pattern: files.Pattern,
    step: files.Step,
    seed: files.Seed,
    repeated: files.Repeated,
    decimal: files.Decimal,
    columns: files.Columns,
    line: files.Line,
    reader: files.Reader,
    settings: files.Settings,
) -> None:
    """The options that both commands take. Each is None unless it is typed."""


def _with_shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the `_shared` options in place of the command's ``**typed``."""
    *own, _ = inspect.signature(command).parameters.values()
    shared = [one.replace(default=None) for one in inspect.signature(_shared).parameters.values()]
    command.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    return command


def _analysis_options(typed: dict[str, Any]) -> dict[str, Any]:
    from plateaux.io.sources import LOG_OPTIONS

    options = given({name: value for name, value in typed.items() if name not in LOG_OPTIONS})
    if "sustained" in options:
        options["sustained"] = options["sustained"] == "end" or parsed(options["sustained"])
    return options | files.log_options(typed)


@_with_shared_options
def analyze(
    sources: Sources,
    output: Annotated[
        Path | None, output_option("Save all results (.nc), or a row for each condition (.csv).")
    ] = None,
    times: Annotated[
        Path | None, option("Save each run's time and status (.csv or .nc).", "FILE")
    ] = None,
    details: Annotated[
        bool, typer.Option("--details", help="Print every table, cell by cell.")
    ] = False,
    overwrite: Overwrite = False,
    **typed: Any,
) -> None:
    """Print when runs learn, and which condition is faster.

    \b
    plateaux analyze runs.nc -o results.csv
    plateaux analyze logs/ --metric test_acc --threshold 0.95
    """
    import plateaux
    from plateaux.report.tables import brief_tables, overview_tables

    for path in (output, times):
        check_result_file(path, sources, overwrite)
    if output and times and output.resolve() == times.resolve():
        raise ValueError("--output and --times name the same file; give two.")
    overview = plateaux.analyze(sources, **_analysis_options(typed))
    if not (overview.times or (overview.curvature and not times)):
        raise ValueError("This data has no times to learn; plateaux report shows what it holds.")
    if output:
        is_table = output.suffix.lower() == ".csv"
        write(overview.by_condition() if is_table else overview.to_dataset(), output)
    if times:
        write(overview.times, times)
    tables = overview_tables(overview) if details else brief_tables(overview)
    show(overview.headline, tables, overview.worded.rest)  # Last, since a pipe may close early.


@_with_shared_options
def report(
    sources: Sources,
    output: Annotated[Path, output_option("The page: .html, or .md.")] = Path("report.html"),
    title: Annotated[str | None, option("The page's heading.", "TEXT")] = None,
    figures: Annotated[str | None, option("Also save each figure.", "pdf|svg|png")] = None,
    tables: Annotated[bool, typer.Option("--tables", help="Also save each table as CSV.")] = False,
    latex: Annotated[
        bool, typer.Option("--latex", help="Also save tables and text as LaTeX.")
    ] = False,
    overwrite: Annotated[
        bool,
        typer.Option("--overwrite", help="Replace the output even if it is no report, or edited."),
    ] = False,
    **typed: Any,
) -> None:
    """Write one page with findings, figures, tables and methods.

    \b
    plateaux report runs.nc -o report.html
    plateaux report logs/ --metric test_acc --pattern '{optimizer}_s{seed}'
    """
    import plateaux

    options = _analysis_options(typed)
    options.update(title=title, figures=figures, tables=tables, latex=latex, overwrite=overwrite)
    page = plateaux.report(sources, output, **options)
    typer.echo(f"The report is {page}")
