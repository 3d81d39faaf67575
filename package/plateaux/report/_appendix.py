"""The end of a report: runs that did not learn, settings, and how to remake it."""

import inspect
import json
import re
import shlex
from collections.abc import Hashable
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from plateaux.analysis.overview import Overview
from plateaux.io.tidy import to_table
from plateaux.report import _phrases as say
from plateaux.report import report
from plateaux.report._parts import Request
from plateaux.report._sources import paths_in
from plateaux.report.document import Block, Code, Paragraph, Section, Table
from plateaux.report.tables import MOST_ROWS
from plateaux.variables import VARIABLES, fixed_settings

_MOST_VALUES = 12
_LONGEST_LINE = 400
_SIMULATIONS = ("simulate", "simulate_series", "simulate_patterns")
# A log may repeat its whole configuration, and a report goes to others.
_SECRET = re.compile(r"api.?key|secret|password|(hub|hf|auth|access).?token|^token$", re.IGNORECASE)
_FATES = {"censored": "not by the end", "diverged": "diverged", "missing": "no records"}


def is_simulated(runs: xr.Dataset) -> bool:
    return runs.attrs.get("source") in _SIMULATIONS


def doubts(runs: xr.Dataset) -> list[str]:
    """Repeat what the simulation warned of, such as an orbit that collapses, for the reader."""
    if not is_simulated(runs):
        return []
    from plateaux.simulation.lessons import lesson_of  # Numba is slow to import.
    from plateaux.simulation.study import SWEEPABLE

    swept = {name: np.atleast_1d(runs[name]).tolist() for name in SWEEPABLE if name in runs.coords}
    grid = (dict(zip(swept, values, strict=True)) for values in product(*swept.values()))
    try:
        lesson, fixed = lesson_of(runs), fixed_settings(runs)
        return list(dict.fromkeys(filter(None, (lesson.doubt(fixed | one) for one in grid))))
    except (KeyError, ValueError):  # A selection may have dropped a setting, or the patterns.
        return []


def unlearned(overview: Overview) -> Section:
    """List by name the runs that never learned, diverged or are missing."""
    learn, _ = say.verb(overview)
    title = f"Runs that did not {learn}"
    if not overview.times:
        return Section(title, [])
    times, dims = overview.times, say.varied(overview.summary["n_runs"])
    status = times["status"].where(overview.summary["n_runs"] > 0, "")
    runs = to_table(xr.Dataset({"status": status, "last_time": times["last_time"].variable}))
    runs = runs[runs["status"].isin(list(_FATES))]
    groups = runs.groupby([*dims, "status"], sort=False, dropna=False)
    rows = [
        [*map(say.value, key[:-1]), _FATES[key[-1]], f"{len(group):,}", *_seeds_and_end(group)]
        for (key, group), _ in zip(groups, range(MOST_ROWS), strict=False)
    ]
    note = "Each keeps its place in the statistics, except those without records."
    if groups.ngroups > MOST_ROWS or (groups.size() > _MOST_VALUES).any():
        note += " The table as CSV names every run."
    header = [*map(say.setting, dims), "outcome", "runs", "seeds", f"last {overview.unit}"]
    return Section(title, [Table(title, header, rows, note, "unlearned", runs)] if rows else [])


def _seeds_and_end(runs: pd.DataFrame) -> list[str]:
    ends = dict.fromkeys(f"{end:,.10g}" for end in runs["last_time"].agg(["min", "max"]).dropna())
    return [_values(runs["seed"].tolist()), " to ".join(ends) or "–"]


def _values(values: list[Any]) -> str:
    if len(values) > 3 and isinstance(values[0], int) and (np.diff(values) == 1).all():
        return f"{values[0]} to {values[-1]}"
    more = len(values) - _MOST_VALUES
    return ", ".join(map(say.value, values[:_MOST_VALUES])) + f" and {more:,} more" * (more > 0)


def settings(runs: xr.Dataset, result: xr.DataArray) -> Section:
    """Tabulate what was varied, which are the labels of `result`, and what was fixed."""
    axes: list[Hashable] = [*result.dims, "seed", "window", "weight_group"]
    axes += [name for name in runs.coords if runs[name].ndim == 0 and name in result.coords]
    values = {
        str(name): _values(np.atleast_1d(runs[name].values).tolist())
        for name in axes
        if name in runs.coords and runs[name].ndim <= 1 and name not in ("time", "last_time")
    }
    for name, value in fixed_settings(runs).items():
        if isinstance(value, str) and _SECRET.search(name):
            values[name] = "(withheld)"
        elif value is not None and value != []:
            values.setdefault(name, _values(value) if isinstance(value, list) else say.value(value))
    # A user's `r` or `bias` is not what a simulation means by that name.
    explained = is_simulated(runs) or runs.attrs.get("source") == "hessian"
    rows = [
        [
            name,
            _shortened(text),
            *[VARIABLES[name].meaning if name in VARIABLES else ""] * explained,
        ]
        for name, text in values.items()
    ]
    header = ["setting", "value", *["meaning"] * explained]
    blocks: list[Block] = [Table("", header, rows, name="settings")] if rows else []
    if legend := _legend(runs):
        blocks.append(legend)
    return Section("Settings", blocks)


def _legend(runs: xr.Dataset) -> Table | None:
    """Spell out conditions that share one dimension, as those of a random search do."""
    names = [name for name in runs.coords if runs[name].dims == ("condition",)]
    if len(names) < 2:
        return None
    frame = pd.DataFrame({name: runs[name].values for name in ["condition", *names]})
    rows = frame.head(MOST_ROWS).astype(object).map(say.value).values.tolist()
    return Table("The conditions", list(map(str, frame)), rows, name="conditions", data=frame)


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_LINE else f"{text[: _LONGEST_LINE // 2]} …"


def remaking(runs: xr.Dataset, request: Request) -> Section:
    """Give the study and the calls that make the same report again."""
    blocks: list[Block] = []
    paths = [_portable(path) for path in paths_in(request.data)]
    if study := _study(runs):
        text = "Save this study as study.toml. It gives the same runs on any number of cores."
        lines = [_shortened(line) for line in study.splitlines()]
        if lines != study.splitlines():
            text += " Its data is cut short here; plateaux.study_toml(runs) gives all of it."
        paths = paths or ["runs.nc"]
        blocks += [Paragraph(text), Code("\n".join(lines), "toml")]
        blocks.append(Code(f"plateaux simulate study.toml -o {shlex.quote(paths[0])}", "sh"))
    if request.command:
        blocks += [Paragraph("This command made the report:"), Code(request.command, "sh")]
    else:
        source = _literal(paths[0] if len(paths) == 1 else paths) if paths else "data"
        call = ", ".join([source, _literal(request.path.name), *_keywords(request)])
        text = (
            "This call makes the report:" if paths else "With the same data, this makes the report:"
        )
        blocks += [Paragraph(text), Code(f"import plateaux as plx\nplx.report({call})", "python")]
    return Section("How to remake this report", blocks)


def _study(runs: xr.Dataset) -> str:
    if not is_simulated(runs):
        return ""
    from plateaux.io.study_files import study_toml  # Numba is slow to import.

    try:
        return study_toml(runs)
    except (KeyError, ValueError):  # A selection may have dropped the series or the patterns.
        return ""


def _keywords(request: Request) -> list[str]:
    given = request.options | {n: getattr(request, n) for n in ("title", "figures", "tables")}
    usual = inspect.signature(report).parameters
    return [f"{name}={_literal(v)}" for name, v in given.items() if v != usual[name].default]


def _literal(value: Any) -> str:
    if isinstance(value, np.generic):
        value = value.item()
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)


def _portable(path: Path) -> str:
    """Keep the author's own folders out of a page that goes to others."""
    if not path.is_absolute():
        return path.as_posix()
    return path.relative_to(Path.cwd()).as_posix() if path.is_relative_to(Path.cwd()) else path.name
