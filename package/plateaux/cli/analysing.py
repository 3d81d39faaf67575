"""The commands that analyse runs or logs."""

from pathlib import Path
from typing import Annotated, Any

import typer

from plateaux.cli.files import (
    Columns,
    Decimal,
    Line,
    Pattern,
    Reader,
    Repeated,
    Seed,
    Settings,
    Step,
    log_options,
)
from plateaux.cli.parsing import Overwrite, check_result_file, given, option, output_option, parsed
from plateaux.cli.printing import show, write

Sources = Annotated[
    list[str],
    typer.Argument(metavar="DATA...", help="A netCDF file, or logs: files, folders, globs."),
]
Metric = Annotated[str | None, option("The curve to judge; by default the one on test data.")]
Threshold = Annotated[
    float | None, option("Count the first step at or past this level as learning.", "LEVEL")
]
Direction = Annotated[str | None, option("Which way learning goes, if not as guessed.", "up|down")]
Sustained = Annotated[
    str | None, option("Stay past the threshold for N records, or to the end.", "N|end")
]
MinChange = Annotated[
    float | None,
    option("The share of the way to the best value that a transition must cover.", "SHARE"),
]
Best = Annotated[
    float | None, option("The metric's best possible value, if not as guessed.", "LEVEL")
]
Transition = Annotated[
    str | None, option("Which transition to time; by default the last.", "first|last")
]
AllTransitions = Annotated[bool, typer.Option("--all-transitions", help="Time each transition.")]
Clock = Annotated[str | None, option("Give times in this logged measure, such as tokens.")]
By = Annotated[str | None, option("The conditions to compare; by default all.", "NAMES")]
Baseline = Annotated[
    str | None, option("The condition that the others are compared with.", "LABEL")
]
Level = Annotated[float | None, option("Of every interval, in place of 0.95.", "LEVEL")]

_AS_TYPED = (
    *("metric", "threshold", "direction", "best", "min_change", "transition", "all_transitions"),
    *("clock", "baseline", "confidence_level"),
)


def _analysis_options(typed: dict[str, Any]) -> dict[str, Any]:
    options = {name: typed[name] for name in _AS_TYPED}
    if typed["sustained"] is not None:
        options["sustained"] = typed["sustained"] == "end" or parsed(typed["sustained"])
    return given(options) | log_options(typed)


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
    metric: Metric = None,
    threshold: Threshold = None,
    direction: Direction = None,
    sustained: Sustained = None,
    best: Best = None,
    min_change: MinChange = None,
    transition: Transition = None,
    all_transitions: AllTransitions = False,
    clock: Clock = None,
    by: By = None,
    baseline: Baseline = None,
    confidence_level: Level = None,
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
    """Print when runs learn, and which condition is faster.

    \b
    plateaux analyze runs.nc -o results.csv
    plateaux analyze logs/ --metric test_acc --threshold 0.95
    """
    typed = dict(locals())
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


def report(
    sources: Sources,
    output: Annotated[Path, output_option("The page: .html, or .md.")] = Path("report.html"),
    metric: Metric = None,
    threshold: Threshold = None,
    direction: Direction = None,
    sustained: Sustained = None,
    best: Best = None,
    min_change: MinChange = None,
    transition: Transition = None,
    all_transitions: AllTransitions = False,
    clock: Clock = None,
    by: By = None,
    baseline: Baseline = None,
    confidence_level: Level = None,
    title: Annotated[str | None, option("The page's heading.", "TEXT")] = None,
    figures: Annotated[str | None, option("Also save each figure.", "pdf|svg|png")] = None,
    tables: Annotated[bool, typer.Option("--tables", help="Also save each table as CSV.")] = False,
    latex: Annotated[
        bool, typer.Option("--latex", help="Also save tables and text as LaTeX.")
    ] = False,
    pattern: Pattern = None,
    step: Step = None,
    seed: Seed = None,
    repeated: Repeated = None,
    decimal: Decimal = None,
    columns: Columns = None,
    line: Line = None,
    reader: Reader = None,
    settings: Settings = None,
    overwrite: Annotated[
        bool,
        typer.Option("--overwrite", help="Replace the output even if it is no report, or edited."),
    ] = False,
) -> None:
    """Write one page with findings, figures, tables and methods.

    \b
    plateaux report runs.nc -o report.html
    plateaux report logs/ --metric test_acc --pattern '{optimizer}_s{seed}'
    """
    typed = dict(locals())
    import plateaux

    options = {name: typed[name] for name in ("title", "figures", "tables", "latex", "overwrite")}
    page = plateaux.report(sources, output, **_analysis_options(typed), **options)
    typer.echo(f"The report is {page}")
