"""Results and figures as a page to send to a co-author.

Read the modules in this order:

document
    What a page holds: sections of plain blocks.
composition
    Which sections a dataset gets, and their order.
sections, tables
    Each section and table. `trained` computes what they need of simulated networks.
writing
    A document as HTML or Markdown, by the `templates`, and as `latex`. `ownership` keeps it from
    replacing someone's work.

``import plateaux`` imports this module, so everything slow is imported when a report is made.
"""

import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import lazy_loader

from plateaux.validate import type_checked

__all__ = ["report"]

_NOT_OPTIONS = ("data", "path", "overwrite", "log_options")
_OF_THE_PAGE = ("title", "figures", "tables", "latex")


@type_checked
def report(
    data: Any,
    path: str | os.PathLike[str] = "report.html",
    *,
    metric: str | None = None,
    threshold: float | None = None,
    direction: str | None = None,
    sustained: bool | int = False,
    all_transitions: bool = False,
    best: float | None = None,
    min_change: float | None = None,
    transition: str = "last",
    clock: Any = None,
    by: str | Sequence[str] | None = None,
    baseline: Any = None,
    confidence_level: float = 0.95,
    title: str | None = None,
    figures: str | None = None,
    tables: bool = False,
    latex: bool = False,
    overwrite: bool = False,
    **log_options: Any,
) -> Path:
    """Write a report: the answer, then figures and tables, methods, and how to remake it.

    It has a section for each kind of variable in the data.

    Parameters
    ----------
    data
        As for `analyze`, or the result of `lesion`.
    metric, threshold, direction, sustained, all_transitions, best, min_change, transition, clock
        What counts as learning, as for `analyze`. The report shows how the result moves with a
        threshold.
    by, baseline, confidence_level, **log_options
        As for `analyze`.
    path
        ``NAME.html`` for one file that needs no network, or ``NAME.md`` for Markdown with its
        figures in the folder ``NAME_files``.
    title
        The heading; by default one that names what is compared.
    figures
        ``"pdf"``, ``"svg"`` or ``"png"``: also save every figure in ``NAME_files``.
    tables
        Whether to save every table there too, as CSV with all digits.
    latex
        Whether to save there each table as LaTeX, and the whole page as ``report.tex``.
    overwrite
        Replace a file at `path` even if it is no report of plateaux, or was edited.

    Returns
    -------
    pathlib.Path
        The report. An older one is replaced, and stays whole if anything fails. In a notebook it
        shows its page.

    Examples
    --------
    >>> import plateaux as plx
    >>> times = plx.event_times({"sgd": [400, 520, 610, 700], "adam": [100, 130, 150, 175]})
    >>> path = plx.report(times, "report.md")
    >>> print(path.read_text(encoding="utf-8").splitlines()[5])
    - All 8 runs learned.
    """
    given = {name: value for name, value in locals().items() if name not in _NOT_OPTIONS}
    from plateaux.io.locking import claimed
    from plateaux.io.sources import opened
    from plateaux.plots import theme
    from plateaux.report.composition import compose
    from plateaux.report.sections.remaking import remaking
    from plateaux.report.writing import check_output, write

    analysis = {name: value for name, value in given.items() if name not in _OF_THE_PAGE}
    with claimed(path):
        path = check_output(path, figures, overwrite)
        with opened(data, by, metric, **log_options) as runs, theme():
            recipe = remaking(runs, data, path, given | log_options)
            document = compose(runs, analysis, title, recipe, phone=path.suffix.lower() != ".md")
        return write(document, path, figures, tables, overwrite, latex=latex)


class _CallablePackage(ModuleType):
    """Lets ``plateaux.report(...)`` and ``plateaux.report.writing`` both work."""

    __call__ = staticmethod(report)

    def __reduce__(self) -> tuple[Any, ...]:  # for process pools
        return import_module, (__name__,)


__wrapped__ = report  # whose signature editors and notebooks show
__getattr__, _, _ = lazy_loader.attach(__name__, ["document", "findings", "tables", "writing"])
sys.modules[__name__].__class__ = _CallablePackage
