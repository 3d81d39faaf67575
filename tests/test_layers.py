"""Imports go one way through the layers."""

import ast
from pathlib import Path

import plateaux

LAYERS = [
    *("_version", "validate", "variables", "formatting", "pieces", "resources", "kernels", "io"),
    *(
        "simulation",
        "problems",
        "models",
        "analysis",
        "plots",
        "report",
        "studies",
        "cli",
        "__main__",
    ),
]
ROOT = Path(plateaux.__file__).parent
HOMES = {
    node.names[0].name: f"plateaux.{node.module}"
    for node in ast.parse((ROOT / "__init__.pyi").read_text()).body
    if node.module
}


def imported_modules(path):
    """Yield what a file imports from the package, with public names traced to their modules."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            if node.module == "plateaux":
                yield from (HOMES.get(a.name, f"plateaux.{a.name}") for a in node.names)
            else:
                yield node.module


def test_no_layer_imports_a_later_one():
    wrong = []
    for path in set(ROOT.rglob("*.py")) - {ROOT / "__init__.py"}:
        layer = path.relative_to(ROOT).parts[0].removesuffix(".py")
        allowed = set(LAYERS[: LAYERS.index(layer) + 1])
        if layer == "analysis":
            allowed.remove("simulation")
        for module in imported_modules(path):
            top, _, rest = module.partition(".")
            if top == "plateaux" and (rest.split(".")[0] or "cli") not in allowed:
                wrong.append(f"{path.relative_to(ROOT).as_posix()} imports {module}")
    # A Recorder shows itself in a notebook by calling `analyze`, as a user would.
    assert wrong == ["models/recorder/__init__.py imports plateaux.analysis.analyze"]


def test_kernels_know_no_labels():
    for path in (ROOT / "kernels").glob("*.py"):
        assert not {"xarray", "pandas", "plateaux.variables"} & set(imported_modules(path))


def test_every_public_name_exists():
    for name in set(plateaux.__all__) - {"__version__"}:
        assert getattr(plateaux, name).__name__.rpartition(".")[2] == name
