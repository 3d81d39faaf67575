"""Analyse whatever a user hands over, with names as people type them."""

from collections.abc import Mapping, Sequence
from typing import Any

import xarray as xr

from plateaux.analysis.overview import Overview, survey
from plateaux.analysis.overview.steps import holds_curves
from plateaux.io.sources import Names, find_dimension, opened
from plateaux.validate import as_names, type_checked
from plateaux.variables.metrics import find_metric

__all__ = ["analyze"]


@type_checked
def analyze(
    data: Any,
    *,
    metric: str | None = None,
    threshold: float | Sequence[float] | None = None,
    direction: str | None = None,
    sustained: bool | int = False,
    all_transitions: bool = False,
    best: float | None = None,
    min_change: float | None = None,
    transition: str = "last",
    clock: xr.DataArray | str | None = None,
    by: Names = None,
    baseline: Any = None,
    confidence_level: float = 0.95,
    **log_options: Any,
) -> Overview:
    """Find when runs learn, summarise that, and compare the conditions.

    Parameters
    ----------
    data
        Runs, an array of curves, times, or the result of `hessian`; or the path of a netCDF file,
        which is read in pieces; or logs, as `read_logs` takes them. Runs on patterns are judged
        by when they converged, unless there is a threshold.
    metric
        The curve to judge; by default the test or validation curve, or else the training loss, or
        the only loss or score. In its name and in those of dimensions, case and separators do not
        matter.
    threshold, direction, sustained, all_transitions, best, min_change, transition, clock
        As for `critical_time`. `clock` may name any variable of the runs.
    by
        The dimensions to compare along; by default every one with several values, but for a
        ``task``, ``env``, ``game``, ``dataset`` or ``benchmark``. Each is compared across all the
        others. In logs these are the columns that hold the conditions, and any others that tell
        runs apart are kept.
    baseline
        A label of one of them, also as text, or a mapping of dimensions to labels. By default
        ``baseline``, ``control``, ``base``, ``default``, ``vanilla``, ``none``, ``False``,
        ``uniform`` or ``shuffled``, or a label with the word "baseline" in it, or else the first
        that learns in full. If it never learns or ends worse, the levels that do better are also
        compared among themselves.
    confidence_level
        The level wanted for every interval and test.
    **log_options
        For `read_logs`, such as ``pattern``.

    Returns
    -------
    Overview
        Its ``headline`` and ``findings`` are the answer in sentences, with their numbers, and its
        ``times``, ``summary``, ``effects`` and so on are the results that they rest on. Printed,
        or in a notebook, it shows its findings.

    Notes
    -----
    Every claim is the ``verdict`` of `compare` or `regress`, after Holm's adjustment over the tests
    of its table and over the settings compared. A second question about one setting, such as its
    exponent, has its p-value doubled. Runs that never learn are censored, and none is dropped.

    References
    ----------
    Holm (1979), "A simple sequentially rejective multiple test procedure", Scandinavian Journal of
    Statistics 6. The choice of questions for each design of study is ours.

    Examples
    --------
    >>> from plateaux import analyze, event_times
    >>> times = event_times({"adam": [100, 130, 150, 175], "control": [400, 520, 610, 700]})
    >>> overview = analyze(times)
    >>> overview.comparisons[0].baseline, overview.to_dataset()["speedup"].values.round(1)
    ('control', array([4., 1.]))
    """
    with opened(data, by, metric, **log_options) as runs:
        if isinstance(baseline, Mapping):
            baseline = {find_dimension(runs, name): label for name, label in baseline.items()}
        if by is not None:
            by = list(dict.fromkeys(find_dimension(runs, name) for name in as_names(by)))
        return survey(
            runs,
            metric=find_metric(runs, metric) if holds_curves(runs) else metric,
            threshold=threshold,
            direction=direction,
            sustained=sustained,
            all_transitions=all_transitions,
            best=best,
            min_change=min_change,
            transition=transition,
            clock=clock,
            by=by,
            baseline=baseline,
            confidence_level=confidence_level,
        )
