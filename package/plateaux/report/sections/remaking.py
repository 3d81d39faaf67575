"""The section that says how to make a report again, without the author's own folders."""

import inspect
import json
import os
import re
import shlex
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from plateaux.formatting import shortened
from plateaux.io.atomic import with_home
from plateaux.io.sources import paths_in
from plateaux.report import report
from plateaux.report.document import Block, Code, Paragraph, Section
from plateaux.variables import is_simulated

_WILDCARD = re.compile(r"[*?[{]")


def remaking(runs: xr.Dataset, data: Any, path: Path, options: dict[str, Any]) -> Section:
    """Give the study and the commands, or else the call, for these arguments of `report`."""
    options, sources = _chosen(options), _portable(paths_in(data))
    blocks: list[Block] = []
    commands = []
    study, selection = _study(runs)
    if study:
        text = "Save this study as study.toml. It gives the same runs on any number of cores."
        lines = [shortened(line) for line in study.splitlines()]
        if lines != study.splitlines():
            text += " Its data is cut short here; plateaux.study_toml(runs) gives all of it."
        blocks += [Paragraph(text), Code("\n".join(lines), "toml")]
        sources = [Path(sources[0]).name.lstrip("-") if sources else "runs.nc"]
        commands.append(["plateaux", "simulate", "study.toml", "-o", *sources])
    typed = [*sources, path.name, *options.values()]
    as_command = bool(sources) and not selection and all(map(_can_be_typed, typed))
    if as_command:
        commands.append(["plateaux", "report", *sources, "-o", path.name, *_flags(options)])
    blocks.append(Paragraph("Then run:" if study else "With the same data, run:"))
    if commands:
        blocks.append(Code("\n".join(map(shlex.join, commands)), "sh"))
    if not as_command:
        source = _literal(sources[0] if len(sources) == 1 else sources) if sources else "data"
        source = f"plx.load({source}){selection}" if selection else source
        keywords = (f"{name}={_literal(value)}" for name, value in options.items())
        call = ", ".join([source, _literal(path.name), *keywords])
        blocks.append(Code(f"import plateaux as plx\nplx.report({call})", "python"))
    return Section("How to remake this report", blocks, folded=True)


def _study(runs: xr.Dataset) -> tuple[str, str]:
    """Return the study that makes these very runs, if any, and what selects their variables."""
    if not is_simulated(runs):
        return "", ""
    from plateaux.simulation.study_files import remade, study_toml  # slow to import

    if (whole := remade(runs)) is None:
        return "", ""
    return study_toml(runs), "" if set(whole) == set(runs) else f"[{list(runs)}]"


def _chosen(options: dict[str, Any]) -> dict[str, Any]:
    """Return the options that differ from the defaults, as plain values."""
    usual = {name: one.default for name, one in inspect.signature(report).parameters.items()}
    plain = {name: _plain(value) for name, value in options.items()}
    if plain.get("pattern") and Path(plain["pattern"]).is_absolute():
        plain["pattern"] = _portable([Path(plain["pattern"])])[0]
    return {name: value for name, value in plain.items() if value != usual.get(name)}


def _plain(value: Any) -> Any:
    if callable(value) or (isinstance(value, xr.DataArray) and value.ndim > 0):
        return ...  # A function or a clock's array is for the reader to fill in.
    return np.asarray(value, dtype=object).tolist()


def _portable(paths: list[Path]) -> list[str]:
    """Start `paths` at the working folder or, if they lie elsewhere, at the last shared one."""
    if not paths:
        return []
    here, whole = Path.cwd(), [Path(os.path.normpath(with_home(p).absolute())) for p in paths]
    if here in Path.home().parents or not all(path.is_relative_to(here) for path in whole):
        fixed = (Path(_WILDCARD.split(str(path))[0] + "_").parent for path in whole)
        here = Path(os.path.commonpath(list(fixed)))
    relative = [path.relative_to(here).as_posix() for path in whole]
    return [f"./{name}" if name.startswith("-") else name for name in relative]  # and no option


def _can_be_typed(value: Any) -> bool:
    if isinstance(value, list):
        names = [name for name in value if isinstance(name, str) and "," not in name]
        return bool(value) and names == value and all(map(_can_be_typed, names))
    return isinstance(value, str | int | float) and str(value).isprintable()


def _flags(options: dict[str, Any]) -> list[str]:
    words = []
    for name, value in options.items():
        words.append(f"--{name.replace('_', '-')}")
        if name == "sustained" and value is True:
            words.append("end")
        elif not isinstance(value, bool):
            words.append(",".join(value) if isinstance(value, list) else str(value))
    return words


def _literal(value: Any) -> str:
    if value is ...:
        return "..."
    is_plain = isinstance(value, str) and value.isprintable()
    return json.dumps(value, ensure_ascii=False) if is_plain else repr(value)
