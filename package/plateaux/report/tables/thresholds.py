"""The medians and the speed-ups at other levels that might count as learning."""

from dataclasses import replace

import numpy as np
import xarray as xr

from plateaux import formatting
from plateaux.analysis.overview import Overview
from plateaux.analysis.wording import describe_speedup
from plateaux.report.document import Table, Verdict
from plateaux.report.tables.tabulation import Column, tabulate, verdict


def medians_table(overview: Overview, summary: xr.Dataset) -> Table:
    def median(cell: xr.Dataset) -> str:
        time, short, runs = (
            cell.variables[name].values.item() for name in ("time", "short", "runs")
        )
        text = formatting.number(time) if time < np.inf else "–"
        return f"{text} ({runs - short:,}/{runs:,})" if short else text

    short = summary["n_censored"] + summary["n_diverged"]
    shown = xr.Dataset({"time": summary["median_time"], "short": short, "runs": summary["n_runs"]})
    columns = {"runs": lambda cell: f"{int(cell['runs'][0]):,}", **_each(overview, summary, median)}
    title = f"Median {overview.unit}s until {overview.metric} reaches each level"
    note = "In brackets, how many runs reach the level, where not all do."
    ran = overview.summary["n_runs"] > 0
    return replace(tabulate(title, "thresholds", shown, ran, columns, note), data=summary)


def speedups_table(overview: Overview, results: xr.Dataset) -> Table:
    def speedup(cell: xr.Dataset) -> str | Verdict:
        found = verdict(cell)
        text = (
            describe_speedup(cell, interval=False)
            if float(cell.variables["speedup"]) >= 0
            else found.text
        )
        return text if found.tone == "open" else Verdict(text, found.tone)

    main = overview.comparisons[0]
    title = f"Speed-up over {formatting.condition({main.by: main.baseline})} at each level"
    note = "Marked cells have a verdict. A speed-up above 1 is faster than the baseline."
    tested, columns = main.result["p_value"].notnull(), _each(overview, results, speedup)
    return tabulate(title, "speedup_by_threshold", results, tested, columns, note)


def _each(overview: Overview, result: xr.Dataset, column: Column) -> dict[str, Column]:
    """Repeat `column` for each threshold."""

    def at(index: int) -> Column:
        return lambda cell: column(cell.isel(threshold=index))

    return {
        formatting.value(level) + (" (chosen)" if level == overview.threshold else ""): at(index)
        for index, level in enumerate(result["threshold"].values.tolist())
    }
