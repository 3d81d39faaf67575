"""The ``plateaux`` command: it parses, calls the library and prints.

Commands import the library inside their bodies, so that ``--help`` is quick.
"""

import atexit
import gc
import logging
import os
import sys
import warnings
from typing import Annotated, Any

import typer

from plateaux._version import __version__
from plateaux.cli import analysing, files, networks, simulating
from plateaux.cli.parsing import UNTIL_THE_END
from plateaux.cli.printing import spell_out_missing_symbols
from plateaux.cli.setting_options import WithSettings

# More than the libraries make as they load. With Python's 700, collecting is a fifth of start-up.
_OBJECTS_BETWEEN_COLLECTIONS = 300_000

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command(cls=WithSettings)(simulating.simulate)
app.command("import")(files.import_logs)
app.command()(analysing.analyze)
app.command()(analysing.report)
app.command()(networks.hessian)
app.command()(networks.lesion)
app.command()(files.combine)
app.command()(simulating.study)
app.command()(simulating.reproduce)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"plateaux {__version__}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Statistics of abrupt learning: when runs leave their plateau, and which condition is faster.

    \b
    plateaux simulate --seeds 256 --input-type tent,uniform -o runs.nc
    plateaux report runs.nc -o report.html
    plateaux report logs/ --metric test_acc -o report.html
    """


def _show_warning(message: Any, *_: Any, **__: Any) -> None:
    typer.echo(f"Warning: {files.as_typed(str(message))}", err=True)


def main() -> None:
    """Run the command line. With PLATEAUX_DEBUG set, an error shows its traceback."""
    warnings.showwarning = _show_warning
    spell_out_missing_symbols()
    logging.getLogger("plateaux").handlers = [logging.StreamHandler(sys.stdout)]  # what was read
    logging.getLogger("plateaux").setLevel(logging.INFO)
    # Files are replaced whole, so HDF5's locks guard nothing, and some file systems have none.
    os.environ.setdefault("HDF5_USE_FILE_LOCKING", "FALSE")
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # Collecting the libraries' objects would delay the exit.
    try:
        with UNTIL_THE_END:
            app(prog_name="plateaux")
    except SystemExit as end:
        if end.code == simulating.INTERRUPTED:  # Python would wait for threads in long calls.
            sys.stdout.flush()
            os._exit(simulating.INTERRUPTED)
        raise
    except Exception as error:
        if os.environ.get("PLATEAUX_DEBUG"):
            raise
        sys.exit(f"Error: {files.as_typed(_explained(error))}")


def _explained(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if isinstance(error, MemoryError):
        return "Memory ran out; use fewer workers, seeds or records."
    if isinstance(error, ValueError | TypeError | OSError | ImportError):
        return str(error)
    return (
        f"{type(error).__name__}: {error}. This is a fault in plateaux; "
        "set PLATEAUX_DEBUG=1 to see where."
    )
