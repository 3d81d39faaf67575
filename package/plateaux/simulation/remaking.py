"""Whether runs are still what their study gives, or have been cut, masked or rescaled since."""

import numpy as np
import xarray as xr

from plateaux import pieces
from plateaux.simulation.catalogue import BUILT_IN, problem_of
from plateaux.simulation.problems import Problem
from plateaux.simulation.simulate import design
from plateaux.simulation.study_files import arguments_of

_MOST_NUMBERS = 10**6  # of a user's data, for which a study is written out


def remade(runs: xr.Dataset) -> xr.Dataset | None:
    """Return the outline of what the study of `runs` gives, or None if that is not `runs`.

    It has their labels and losses, but may have variables that they have dropped.
    """
    try:
        arguments, problem = arguments_of(runs), problem_of(runs)
        if "problem" not in arguments:
            arguments |= problem.as_arguments()
        elif arguments["problem"] in BUILT_IN and _is_small(problem):
            arguments["problem"] = problem
        else:
            return None
        if "initial_weights" in arguments:
            arguments["initial_weights"] = runs["initial_weights"]
        study, _ = design(runs.attrs["source"], arguments)
    except (KeyError, TypeError, ValueError):  # A selection may have dropped the series.
        return None
    whole = study.dataset(study.placeholders())
    added = set(runs.variables) - set(whole.variables) - set(study.fixed)
    if added or "loss" not in runs:
        return None
    for name, labels in whole.indexes.items():
        is_kept = name in runs.coords or name not in (*study.dims, "time")
        if not is_kept or (name in runs.coords and not _same(runs[name], labels.to_numpy())):
            return None
    return whole if _has_its_losses(runs) else None


def _is_small(problem: Problem) -> bool:
    return sum(values.size for _, values in problem.variables().values()) <= _MOST_NUMBERS


def _same(kept: xr.DataArray, labels: np.ndarray) -> bool:
    return kept.values.ravel().tolist() == labels.tolist()


def _has_its_losses(runs: xr.Dataset) -> bool:
    """Check each run's first record and its gaps; of a large study, those of the first seeds."""
    if not {"last_time", "diverged_at", "first_loss"} <= set(runs.coords):
        return False
    loss = runs["loss"]
    seeds = max(1, int(loss.sizes["seed"] * min(1, pieces.PIECE_BYTES / loss.nbytes)))
    loss = loss.isel(seed=slice(seeds)).compute()
    recorded = (loss["time"] <= loss["last_time"]) & ~(loss["time"] >= loss["diverged_at"])
    first = loss.isel(time=0)
    return bool(
        runs["last_time"].notnull().all()
        and (loss.notnull() | ~recorded).all()
        and ((first == first["first_loss"]) | ~recorded.isel(time=0)).all()
    )
