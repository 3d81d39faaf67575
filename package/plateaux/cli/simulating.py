"""The commands that run simulations."""

import contextlib
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Annotated, Any

import typer

from plateaux.cli.parsing import Overwrite, given, names, option, output_option, parsed
from plateaux.cli.setting_options import TYPED_SETTINGS

Workers = Annotated[int | None, option("Threads to use; by default one for each core.", "N")]
Text = str | None

INTERRUPTED = 130  # the exit status after Ctrl-C
_TABLES = ("series", "column", "patterns", "data", "test_data", "decimal")
_AS_TYPED = (*_TABLES, "problem", "output", "workers", "overwrite")


def simulate(
    context: typer.Context,
    study_file: Annotated[
        Path | None, typer.Argument(metavar="STUDY.toml", help="Settings; options override them.")
    ] = None,
    output: Annotated[Path | None, output_option("The netCDF file. [default: runs.nc]")] = None,
    seeds: Annotated[Text, option("How many, or which: 3,5,8 or 256..511. [32]", "N")] = None,
    problem: Annotated[Text, option("Learn a standard problem; they are listed below.")] = None,
    series: Annotated[Text, option("Learn a column of this table instead.", "FILE")] = None,
    column: Annotated[Text, option("That column, by name or number from 1.")] = None,
    patterns: Annotated[
        Text, option("Learn xor, parity3, ... or the rows of a table instead.", "NAME|FILE")
    ] = None,
    data: Annotated[Text, option("Learn the rows of a table, with a test split.", "FILE")] = None,
    test_data: Annotated[Text, option("A table to test on, in place of a split.", "FILE")] = None,
    targets: Annotated[Text, option("The table's target columns.", "NAMES")] = None,
    inputs: Annotated[
        Text, option("Its input columns, by default the rest; or a problem's size.", "NAMES|LIST")
    ] = None,
    decimal: Annotated[Text, option("A table's decimal mark, if unclear.", ".|,")] = None,
    initial_weights: Annotated[Text, option("One value for each parameter.", "LIST")] = None,
    workers: Workers = None,
    scheduler: Annotated[Text, option("Run on this Dask scheduler's workers.", "ADDRESS")] = None,
    overwrite: Overwrite = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only give the study's size.")] = False,
) -> None:
    """Train an ensemble on the tent map, a standard problem, or your own data.

    A LIST is one value or several, such as 1.9,1.999 or 2..10; several make a dimension of the
    result. Finished runs are kept on disk, and the same command resumes after an interruption.

    \b
    plateaux simulate --seeds 256 --r 1.9,1.999 --input-type tent,uniform -o runs.nc
    plateaux simulate --problem modular-addition --weight-decay 0,0.3,1 -o grokking.nc
    plateaux simulate --data table.csv --targets label --optimizer sgd,adamw -o table.nc
    plateaux simulate --series sunspots.csv --column count --embedding 4 -o series.nc
    plateaux simulate --patterns xor --seeds 1000 --hidden-size 2..10 -o xor.nc
    """
    typed = given(locals() | context.meta.get(TYPED_SETTINGS, {}))
    from rich.filesize import decimal as size_text

    from plateaux.io.atomic import writable
    from plateaux.simulation.simulate import design, simulation_for
    from plateaux.simulation.study_files import read_study, resolved

    arguments = {
        name: _argument(name, text)
        for name, text in typed.items()
        if text is not False and name not in ("context", "study_file", "scheduler", "dry_run")
    }
    arguments = read_study(study_file, **arguments) if study_file else resolved(arguments)
    if inputs is not None and "inputs" in arguments:  # No table took it, so it is a problem's size.
        arguments["inputs"] = parsed(inputs)
    plan, execution = design(simulation_for(arguments), arguments)
    path = execution.pop("output") or "runs.nc"
    if not (isinstance(path, str | Path) and str(path).lower().endswith(".nc")):
        raise ValueError(f"The output {path} must end in .nc.")
    grid = " × ".join(f"{size:,} {dim}" for dim, size in zip(plan.dims, plan.shape, strict=True))
    if dry_run:
        size = size_text(plan.n_runs * plan.run_bytes)
        typer.echo(f"{plan.n_runs:,} runs ({grid}) of {plan.recording.steps:,} steps.")
        typer.echo(f"The result takes {size} before compression.")
        return
    from plateaux.simulation.engine.running import into_file

    start = time.monotonic()
    try:
        with _executor(scheduler) as executor:
            found = into_file(plan, writable(path), **execution | {"executor": executor})
    except KeyboardInterrupt:
        typer.echo("Stopped. The same command goes on from the runs that were finished.", err=True)
        raise typer.Exit(INTERRUPTED) from None
    earlier = f", {found:,} of them finished earlier" if found else ""
    typer.echo(
        f"{path} holds {plan.n_runs:,} runs ({grid}){earlier}: {time.monotonic() - start:.1f} s."
    )


def _argument(name: str, text: Any) -> Any:
    if name in ("inputs", "targets"):
        return names(text)
    return text if name in _AS_TYPED else parsed(text)


@contextlib.contextmanager
def _executor(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise ImportError(
            "--scheduler needs Dask; install plateaux with the extra [dask]."
        ) from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError):
        raise OSError(
            f"No Dask scheduler answers at {address}; start one with `dask scheduler`, "
            "and give the address that it prints."
        ) from None
    with client:
        if not client.nthreads():
            typer.echo(f"Waiting for a worker; start one with `dask worker {address}`.", err=True)
            client.wait_for_workers(1)
        try:
            yield client
        except (CancelledError, KilledWorker):
            raise OSError(
                f"The scheduler at {address} was lost, or its workers keep dying; see their logs. "
                "The same command goes on from the runs that were finished."
            ) from None


def study(runs: Annotated[Path, typer.Argument(metavar="RUNS.nc")]) -> None:
    """Print the study that made a result, as TOML to simulate."""
    from plateaux.io.netcdf import load
    from plateaux.simulation.study_files import study_toml

    with load(runs, lazy=True) as data:
        typer.echo(study_toml(data), nl=False)


def reproduce(
    output: Annotated[Path, output_option("The folder for data and page.", "DIR")] = Path("papers"),
    seeds: Annotated[
        int | None, option("Seeds for the first paper, in place of 256; the second scales.", "N")
    ] = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Write Markdown, not HTML.")] = False,
    workers: Workers = None,
    overwrite: Overwrite = False,
) -> None:
    """Run both papers, and write a page that judges their claims."""
    from plateaux.studies import reproduction

    options = given({"seeds": seeds, "workers": workers})
    page = reproduction.reproduce(output, markdown=markdown, overwrite=overwrite, **options)
    typer.echo(f"The report is {page}")
