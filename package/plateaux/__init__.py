"""Statistics of abrupt learning.

Names are imported when first used, so that ``import plateaux`` costs next to nothing.
"""

from importlib import import_module
from typing import Any

from plateaux._version import __version__
from plateaux.report import report  # Now, or the subpackage of that name would hide the function.

_MODULES = {
    "experiments": ["simulate", "simulate_series", "simulate_patterns"],
    "simulation.maps": ["learned_map"],
    "simulation.lesions": ["lesion"],
    "simulation.hessian": ["hessian"],
    "analysis.transitions": ["critical_time"],
    "analysis.events": ["event_times"],
    "analysis.survival": ["summarize", "survival"],
    "analysis.comparison": ["compare"],
    "analysis.scaling": ["scaling"],
    "analysis.planning": ["seeds_needed"],
    "analysis.estimation": ["estimate"],
    "analysis.alignment": ["align"],
    "analysis.trajectories": ["coherence", "direction_cosine", "principal_components"],
    "analysis.peaks": ["coherence_peak"],
    "analysis.curvature": ["hessian_statistics"],
    "io.sources": ["analyze"],
    "io.netcdf": ["save", "load"],
    "io.combining": ["combine"],
    "io.study_files": ["read_study", "study_toml"],
    "io.logs": ["read_logs"],
    "io.recorder": ["Recorder"],
    "io.tidy": ["to_table", "write_csv"],
    "studies.reproduction": ["reproduce"],
}
_HOME = {name: module for module, names in _MODULES.items() for name in names}

__all__ = ["__version__", "plots", "report", *_HOME]


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module("plateaux.plots")
    if name in _HOME:
        return getattr(import_module(f"plateaux.{_HOME[name]}"), name)
    raise AttributeError(f"module 'plateaux' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
