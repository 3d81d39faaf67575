"""The commands that measure trained networks."""

from pathlib import Path
from typing import Annotated

import typer

from plateaux.cli.parsing import Overwrite, check_result_file, given, option, output_option, parsed
from plateaux.cli.printing import show, write

Runs = Annotated[Path, typer.Argument(metavar="RUNS.nc", help="The result of a simulation.")]
Output = Annotated[Path | None, output_option("Save each run's values (.nc or .csv).")]
Time = Annotated[str | None, option("Recorded times, or all; by default the end.", "LIST")]


def hessian(
    runs: Runs,
    output: Output = None,
    time: Time = None,
    tolerance: Annotated[
        float | None,
        option("Negative is below −this × the top eigenvalue, in place of 1e-8.", "SHARE"),
    ] = None,
    matrix: Annotated[bool, typer.Option("--matrix", help="Save the matrices too.")] = False,
    overwrite: Overwrite = False,
) -> None:
    """Print how many runs end at a minimum, by exact Hessians."""
    import plateaux
    from plateaux.analysis.findings.curvature import curvature_findings
    from plateaux.report.tables import curvature_tables

    check_result_file(output, runs, overwrite)
    with plateaux.load(runs, lazy=True) as data:
        curvature = plateaux.hessian(data, time and parsed(time), matrix=matrix)
    statistics = plateaux.hessian_statistics(curvature, **given({"tolerance": tolerance}))
    if output:
        if output.suffix.lower() == ".csv":  # one row a run
            curvature = curvature.drop_dims(
                ["parameter", "other_parameter", "mode"], errors="ignore"
            )
        write(curvature, output)
    show(curvature_findings(statistics), curvature_tables(statistics))


def lesion(
    runs: Runs,
    output: Output = None,
    units: Annotated[
        str | None, option("Remove these together, from 0 or as L2[001]; by default each.", "LIST")
    ] = None,
    fraction: Annotated[
        str | None, option("Cut this share of connections instead.", "LIST")
    ] = None,
    repeats: Annotated[
        int | None, option("Random lesions for each run, in place of 20.", "N")
    ] = None,
    rng: Annotated[int | None, option("The seed of the random lesions.", "N")] = None,
    time: Time = None,
    overwrite: Overwrite = False,
) -> None:
    """Print the loss after removing units or connections."""
    import plateaux
    from plateaux.analysis.geometry.damage import lesion_medians
    from plateaux.report.tables import lesion_table

    check_result_file(output, runs, overwrite)
    lists = given({"units": units, "fraction": fraction, "time": time})
    options = {name: parsed(text) for name, text in lists.items()}
    with plateaux.load(runs, lazy=True) as data:
        damage = plateaux.lesion(data, **options, **given({"repeats": repeats, "rng": rng}))
    if output:
        write(damage, output)
    show([], [lesion_table(lesion_medians(damage))])
