"""Both papers, from the runs to the page."""

from pathlib import Path

from plateaux.io.atomic import PathLike, with_home
from plateaux.report.writing import check_output, write
from plateaux.simulation.settings import checks
from plateaux.studies import design
from plateaux.studies.evidence import Evidence
from plateaux.studies.page import document
from plateaux.validate import type_checked

__all__ = ["reproduce"]

MOST_SEEDS = 4096  # The runs are analysed in memory, at about 2 MB a seed.


@type_checked
def reproduce(
    directory: PathLike,
    *,
    seeds: int = design.SEEDS,
    markdown: bool = False,
    overwrite: bool = False,
    workers: int | None = None,
) -> Path:
    """Run both papers, judge their claims, and return the path of the page.

    Parameters
    ----------
    directory
        Where the netCDF files and the page go; it is made if need be. The same call resumes after
        an interruption, and reuses the files that are finished.
    seeds
        Runs in each condition of the first paper, up to 4,096. The second gets 1,000 for every 256.
    markdown
        Write ``reproduction.md``, with figures in ``reproduction_files``, instead of
        ``reproduction.html``.
    overwrite
        Replace the netCDF files, as is needed if they hold another number of seeds, and any other
        file in the page's place.
    workers
        Threads to use, by default one for each core.

    Examples
    --------
    >>> reproduce("papers").name  # doctest: +SKIP
    'reproduction.html'
    """
    seeds = checks.whole(1, MOST_SEEDS)("seeds", seeds)
    directory = with_home(directory)
    if directory.is_file():
        raise NotADirectoryError(f"{directory} is a file; name a folder for the runs and the page.")
    directory.mkdir(parents=True, exist_ok=True)

    path = check_output(directory / f"reproduction.{'md' if markdown else 'html'}", None, overwrite)
    runs = design.run_all(directory, seeds, overwrite=overwrite, workers=workers)
    command = f"plateaux reproduce --seeds {seeds}{' --markdown' if markdown else ''} -o DIRECTORY"
    return write(document(Evidence(runs), command), path, overwrite=overwrite)
