"""The commands that run simulations."""

import contextlib
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from plateaux.cli.parsing import Overwrite, given, names, option, output_option, parsed

Workers = Annotated[int | None, option("Threads to use; by default one for each core.", "N")]
Text = str | None

INTERRUPTED = 130  # the exit status after Ctrl-C
_AS_TYPED = ("series", "column", "patterns", "decimal", "output", "workers", "overwrite")


def simulate(
    study_file: Annotated[
        Path | None, typer.Argument(metavar="STUDY.toml", help="Settings; options override them.")
    ] = None,
    output: Annotated[Path | None, output_option("The netCDF file. [default: runs.nc]")] = None,
    seeds: Annotated[Text, option("How many, or which: 3,5,8 or 256..511.", "N")] = None,
    steps: Annotated[Text, option("Updates in a run; epochs for patterns.", "N")] = None,
    r: Annotated[Text, option("The tent map's slope, in (0, 2].", "LIST", "--r")] = None,
    input_type: Annotated[
        Text, option("tent, uniform, shuffled, reversed; a series has ordered for tent.", "LIST")
    ] = None,
    hidden_size: Annotated[Text, option("Units in each hidden layer.", "LIST")] = None,
    hidden_layers: Annotated[Text, option("The number of hidden layers.", "LIST")] = None,
    activation: Annotated[Text, option("tanh or logistic.", "LIST")] = None,
    bias: Annotated[Text, option("shared (one a layer) or unit.", "LIST")] = None,
    learning_rate: Annotated[Text, option("The factor on the gradient.", "LIST")] = None,
    init_scale: Annotated[Text, option("Initial weights lie within ± this.", "LIST")] = None,
    momentum: Annotated[Text, option("The share of the last update kept.", "LIST")] = None,
    weight_decay: Annotated[Text, option("λ in the penalty ½·λ·|w|².", "LIST")] = None,
    stop_below: Annotated[Text, option("End each run below this loss, or none.", "LIST")] = None,
    initial_weights: Annotated[Text, option("One value for each parameter.", "LIST")] = None,
    record_every: Annotated[Text, option("Steps in a record.", "N")] = None,
    record: Annotated[
        Text, option("Also keep: weights, input, displacement, direction_cosine.", "LIST")
    ] = None,
    window: Annotated[Text, option("Windows T of the coherence, in steps.", "LIST")] = None,
    weight_group: Annotated[
        Text, option("Coherence over: all, matrices, biases, layer1, ...", "LIST")
    ] = None,
    weights_every: Annotated[Text, option("Record weights at this interval.", "N")] = None,
    cosine_window: Annotated[Text, option("The direction cosines' window.", "N")] = None,
    series: Annotated[Text, option("Learn a column of this table instead.", "FILE")] = None,
    column: Annotated[Text, option("That column, by name or number from 1.")] = None,
    embedding: Annotated[Text, option("Past values that predict the next.", "LIST")] = None,
    scale: Annotated[Text, option("unit maps the series onto [0, 1]; or none.", "LIST")] = None,
    patterns: Annotated[
        Text, option("Learn xor, parity3, ... or the rows of a table instead.", "NAME|FILE")
    ] = None,
    targets: Annotated[Text, option("The table's target columns.", "NAMES")] = None,
    inputs: Annotated[Text, option("Its input columns; by default the rest.", "NAMES")] = None,
    decimal: Annotated[Text, option("A table's decimal mark, if unclear.", ".|,")] = None,
    update: Annotated[Text, option("batch, or after each pattern.", "LIST")] = None,
    output_activation: Annotated[Text, option("For patterns; also linear.", "LIST")] = None,
    workers: Workers = None,
    scheduler: Annotated[Text, option("Run on this Dask scheduler's workers.", "ADDRESS")] = None,
    overwrite: Overwrite = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only give the study's size.")] = False,
) -> None:
    """Train an ensemble on the tent map, a series or patterns.

    A LIST is one value or several, such as 1.9,1.999 or 2..10; several make a dimension of the
    result. Finished runs are kept on disk, and the same command resumes after an interruption.

    \b
    plateaux simulate --seeds 256 --r 1.9,1.999 --input-type tent,uniform -o runs.nc
    plateaux simulate --series sunspots.csv --column count --embedding 4 -o series.nc
    plateaux simulate --patterns xor --seeds 1000 --hidden-size 2..10 -o xor.nc
    """
    typed = given(locals())
    from rich.filesize import decimal as size_text

    from plateaux.io.atomic import writable
    from plateaux.simulation import presets
    from plateaux.simulation.running import into_file
    from plateaux.simulation.study_files import read_study, with_tables

    arguments = {
        name: _argument(name, text)
        for name, text in typed.items()
        if text is not False and name not in ("study_file", "scheduler", "dry_run")
    }
    arguments = read_study(study_file, **arguments) if study_file else with_tables(arguments)
    kind = next((f"_{name}" for name in ("series", "patterns") if name in arguments), "")
    plan, execution = presets.design(f"simulate{kind}", arguments)
    path = execution.pop("output") or "runs.nc"
    if not str(path).lower().endswith(".nc"):
        raise ValueError(f"The output {path} must end in .nc.")
    grid = " × ".join(f"{size:,} {dim}" for dim, size in zip(plan.dims, plan.shape, strict=True))
    if dry_run:
        size = size_text(plan.n_runs * plan.run_bytes)
        typer.echo(f"{plan.n_runs:,} runs ({grid}) of {plan.recording.steps:,} steps.")
        typer.echo(f"The result takes {size} before compression.")
        return
    start = time.monotonic()
    try:
        with _executor(scheduler) as executor:
            found = into_file(plan, writable(path), **execution | {"executor": executor})
    except KeyboardInterrupt:
        typer.echo("Stopped. The same command goes on from the runs that were finished.", err=True)
        raise typer.Exit(INTERRUPTED) from None
    earlier = f", {found:,} of them finished earlier" * bool(found)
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


class WithDefaults(TyperCommand):
    """Takes the defaults in its help from the library, which is imported only if help is asked."""

    def format_help(self, ctx: Any, formatter: Any) -> None:
        from plateaux.simulation.presets import SIMULATIONS, defaults

        tables = {name.partition("_")[2]: defaults(name) for name in SIMULATIONS}
        for parameter in self.params:
            shown: dict[Any, str] = {}
            for kind, table in tables.items():
                default = table.get(parameter.name or "")
                if default and parameter.name not in _AS_TYPED:
                    shown.setdefault(default, f"{kind}: {default}".removeprefix(": "))
            if shown and hasattr(parameter, "help"):
                parameter.help = f"{parameter.help} [{'; '.join(shown.values())}]"
        super().format_help(ctx, formatter)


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
