"""The end of a report: runs that did not learn, and the settings."""

from collections.abc import Hashable
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from plateaux import formatting
from plateaux.analysis.cells import cells, setting_names, varied
from plateaux.analysis.overview import Overview
from plateaux.io.readers.privacy import public_settings
from plateaux.io.tidy import to_table
from plateaux.report.document import Block, Section, Table
from plateaux.report.sections.evidence import Evidence
from plateaux.report.tables.tabulation import MOST_ROWS
from plateaux.variables import VARIABLES, fixed_settings, is_simulated

_MOST_VALUES = 12
_FATES = {
    "censored": "not by the end",
    "stalled": "stalled at an earlier stage",
    "diverged": "diverged",
    "missing": "no records",
}


def unlearned(overview: Overview) -> Section:
    """List by name the runs that never learned, diverged or are missing."""
    title = f"Runs that did not {overview.terms.learn}"
    if not overview.times:
        return Section(title, [])
    times, ran = overview.times, overview.summary["n_runs"] > 0
    status = times["status"].where(ran, "")
    runs = to_table(xr.Dataset({"status": status, "last_time": times["last_time"].variable}))
    runs = runs[runs["status"].isin(list(_FATES))]
    groups = runs.groupby([*varied(ran), "status"], sort=False, dropna=False)
    settings = {tuple(cell.labels.values()): cell.settings.values() for cell in cells(times, ran)}
    rows = [
        [*map(formatting.value, settings[key[:-1]]), _FATES[key[-1]], *_count_seeds_and_end(group)]
        for key, group in islice(groups, MOST_ROWS)
    ]
    note = "Each keeps its place in the statistics, except those without records."
    if groups.ngroups > MOST_ROWS or (groups.size() > _MOST_VALUES).any():
        note += " The table as CSV names every run."
    names = map(formatting.setting, setting_names(ran))
    header = [*names, "outcome", "runs", "seeds", f"last {overview.unit}"]
    table = Table(title, header, rows, note, "unlearned", runs)
    return Section(title, [table] if rows else [], folded=True)


def _count_seeds_and_end(runs: pd.DataFrame) -> list[str]:
    ends = dict.fromkeys(map(formatting.number, runs["last_time"].agg(["min", "max"]).dropna()))
    return [f"{len(runs):,}", _values(runs["seed"].tolist()), " to ".join(ends) or "–"]


def _values(values: list[Any]) -> str:
    if len(values) > 3 and isinstance(values[0], int) and (np.diff(values) == 1).all():
        return f"{values[0]} to {values[-1]}"
    shown, more = ", ".join(map(formatting.value, values[:_MOST_VALUES])), values[_MOST_VALUES:]
    return f"{shown} and {len(more):,} more" if more else shown


def settings(evidence: Evidence) -> Section:
    """Tabulate what was varied, and what was fixed."""
    runs, result = evidence.runs, evidence.n_runs
    axes: list[Hashable] = [*result.dims, "seed", "window", "coherence_window", "weight_group"]
    axes += [name for name in runs.coords if runs[name].ndim == 0 and name in result.coords]
    values = {
        str(name): _values(np.atleast_1d(runs[name].values).tolist())
        for name in axes
        if name in runs.coords and runs[name].ndim <= 1 and name not in ("time", "last_time")
    }
    for name, value in public_settings(fixed_settings(runs)).items():  # A report goes to others.
        if value is not None and value != []:
            values.setdefault(name, _values(value if isinstance(value, list) else [value]))
    # A user's `r` or `bias` is not what a simulation means by that name.
    explained = is_simulated(runs) or runs.attrs.get("source") == "hessian"
    header = ["setting", "value"]
    rows = [[name, formatting.shortened(text)] for name, text in values.items()]
    if explained:
        known = {name: variable.meaning for name, variable in VARIABLES.items()}
        known |= evidence.description.meanings
        header.append("meaning")
        rows = [[*row, known.get(row[0], "")] for row in rows]
    blocks: list[Block] = [Table("", header, rows, name="settings")] if rows else []
    if legend := _legend(runs):
        blocks.append(legend)
    return Section("Settings", blocks, folded=True)


def _legend(runs: xr.Dataset) -> Table | None:
    """Spell out conditions that share one dimension, as those of a random search do."""
    names = [name for name in runs.coords if runs[name].dims == ("condition",)]
    if len(names) < 2:
        return None
    frame = pd.DataFrame({name: runs[name].values for name in ["condition", *names]})
    rows = frame.head(MOST_ROWS).astype(object).map(formatting.value).values.tolist()
    return Table("The conditions", list(map(str, frame)), rows, name="conditions", data=frame)
