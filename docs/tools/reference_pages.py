"""Write the two pages of the reference that come from the program: its names and its commands."""

import inspect
from pathlib import Path
from types import ModuleType
from typing import Any

import typer

import plateaux
from plateaux.cli import app

REFERENCE = Path(__file__).parents[1] / "reference"
_MADE_BY = "<!-- `make manual` writes this page, with docs/tools/reference_pages.py. -->"

# The names of `plateaux`, in the order in which a study meets them.
_GROUPS = {
    "Your own runs": "read_logs Recorder model_hessian",
    "Simulated runs": "simulate_problem simulate simulate_series simulate_patterns read_study "
    "study_toml reproduce",
    "The whole answer": "analyze report",
    "Times": "critical_time event_times peak_time delay align",
    "Statistics": "summarize survival compare contenders regress scaling precursors estimate "
    "seeds_needed",
    "Weights and curvature": "coherence coherence_peak direction_cosine principal_components "
    "weight_matrices learned_map hessian hessian_statistics lesion",
    "Files": "save load combine to_table write_csv",
}

_API_OPENING = """\
In the built manual each name leads to its page. In Python, `help(plx.compare)` shows the same,
after `import plateaux as plx`. [Results](results.md) has what all functions have in common, and
`plx.__version__` is the version."""

_COMMANDS_OPENING = """\
`plateaux COMMAND --help` prints the same, with defaults in brackets. Options are those of the
[Python functions](api.md), with hyphens. A list is written `1.9,1.999`, a range of whole numbers
`2..10`, and a list of one `7,`.

A netCDF or CSV file is replaced only with `--overwrite`, and never if it is an input. A report
replaces only an older report that nobody has edited. Bad input ends in one line and a non-zero
status; with `PLATEAUX_DEBUG=1` an error shows its traceback."""


def public_names() -> dict[str, Any]:
    """Return every public function and class by its name below `plateaux`, as `plots.band`."""
    found = {name: getattr(plateaux, name) for name in plateaux.__all__}
    found["report"] = inspect.unwrap(plateaux.report)  # It is a package too.
    for name in ("plots", "problems"):
        module = getattr(plateaux, name)
        found |= {f"{name}.{member}": getattr(module, member) for member in module.__all__}
    return {name: one for name, one in found.items() if not isinstance(one, ModuleType | str)}


def api_page() -> str:
    names = public_names()
    groups = {title: members.split() for title, members in _GROUPS.items()}
    for module in ("plots", "problems"):
        groups[f"`{module}`"] = [name for name in names if name.startswith(f"{module}.")]
    if ungrouped := set(names).difference(*groups.values()):
        raise ValueError(f"Add {sorted(ungrouped)} to a group in {__file__}.")
    parts = [_MADE_BY, "# Python API", _API_OPENING]
    for title, members in groups.items():
        rows = [f"| `{name}` | {_summary(names[name])} |" for name in members]
        parts += [f"## {title}", "\n".join(["| Name | Summary |", "|---|---|", *rows])]
    return "\n\n".join(parts) + "\n"


def _summary(function: Any) -> str:
    first_line = inspect.getdoc(function).splitlines()[0]
    return first_line.replace("``", "`").replace("|", r"\|")


def commands_page() -> str:
    parts = [_MADE_BY, "# Command line", _COMMANDS_OPENING]
    for name, command in typer.main.get_command(app).commands.items():
        parameters = command.get_params(typer.Context(command))
        rows = [_option_row(one) for one in parameters if "--help" not in one.opts]
        parts += [f"## plateaux {name}", *map(_paragraph, command.help.split("\n\n"))]
        parts.append("\n".join(["| Argument | Meaning |", "|---|---|", *rows]))
        if command.epilog:
            parts.append(command.epilog)
    return "\n\n".join(parts) + "\n"


def _paragraph(text: str) -> str:
    """Click marks lines that must not be rewrapped, here examples, with a backspace."""
    return f"```bash{text[1:]}\n```" if text.startswith("\b") else text


def _option_row(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        usage = parameter.metavar
    else:
        flags = ", ".join(sorted(parameter.opts, key=len))
        usage = flags if parameter.is_flag else f"{flags} {parameter.metavar}"
    meaning = (parameter.help or "").replace("*", r"\*")
    if parameter.default:
        meaning += f" [{parameter.default}]"
    cells = (f"`{usage}`", meaning)
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


GENERATED = {REFERENCE / "api.md": api_page, REFERENCE / "commands.md": commands_page}

if __name__ == "__main__":
    for path, make in GENERATED.items():
        path.write_text(make(), encoding="utf-8")
