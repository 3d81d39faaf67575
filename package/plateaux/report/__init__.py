"""Results and figures as a page to send to a co-author.

``import plateaux`` imports this module, so everything slow is imported when a report is made.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

__all__ = ["report"]


def report(
    data: Any,
    path: str | os.PathLike[str] = "report.html",
    *,
    metric: str | None = None,
    threshold: float | None = None,
    direction: str | None = None,
    sustained: bool | int = False,
    by: str | Sequence[str] | None = None,
    baseline: Any = None,
    confidence_level: float = 0.95,
    title: str | None = None,
    figures: str | None = None,
    tables: bool | None = None,
    command: str | None = None,
) -> Path:
    """Write a report: the findings, then figures and tables, methods, and how to remake it.

    It has a section for each kind of variable in the data. Files are read in pieces, so they may
    be larger than memory.

    Parameters
    ----------
    data
        Runs, an array of curves, times or Hessians; or the path of a netCDF file; or logs, as
        `read_logs` takes them.
    path
        ``NAME.html`` for one file that needs no network, or ``NAME.md`` for Markdown with its
        figures in the folder ``NAME_files``.
    metric
        The curve to judge; by default the training loss.
    threshold, direction, sustained
        As for `critical_time`. The report shows how the result moves with the threshold.
    by
        The dimensions to compare along; by default every one with several values.
    baseline
        A label of one of them, or a mapping of dimensions to labels. By default a label such as
        ``uniform``, ``baseline`` or ``control``, or else the first.
    confidence_level
        The level wanted for every interval and test.
    title
        The heading; by default one that names what is compared.
    figures
        ``"pdf"``, ``"svg"`` or ``"png"``: also save every figure in ``NAME_files``.
    tables
        Whether to save every table there too, as CSV with all digits.
    command
        The command line to show for remaking the report, in place of the Python call.

    Returns
    -------
    pathlib.Path
        The report. An older one is replaced, and stays whole if anything fails.

    Examples
    --------
    >>> from plateaux import event_times
    >>> times = event_times({"sgd": [400, 520, 610, 700], "adam": [100, 130, 150, 175]})
    >>> path = report(times, getfixture("tmp_path") / "report.md")
    >>> print(path.read_text(encoding="utf-8").splitlines()[8])
    - All 8 runs learned.
    """
    from plateaux.report._composition import compose
    from plateaux.report._parts import Request
    from plateaux.report._sources import opened
    from plateaux.report.writing import check_output, write

    options: dict[str, Any] = {"metric": metric, "threshold": threshold, "direction": direction}
    options |= {"sustained": sustained, "by": by, "baseline": baseline}
    options |= {"confidence_level": confidence_level}
    request = Request(data, check_output(path, figures), options, title, figures, tables, command)
    with opened(data) as runs:
        document = compose(runs, request)
    return write(document, path, figures, tables)
