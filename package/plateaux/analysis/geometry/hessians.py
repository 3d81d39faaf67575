"""The forms in which Hessians come: whole spectra or their ends, alone or among a run's curves."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import xarray as xr

from plateaux.io.combining import combine, is_dataset_or_recorder
from plateaux.io.folding import SECOND_NAMES
from plateaux.validate import require_dim, require_dims
from plateaux.variables.geometry import OF_A_HESSIAN

ENDS = ("min_eigenvalue", "max_eigenvalue")


def holds_hessians(data: xr.Dataset) -> bool:
    """Say whether `data` has the spectrum, or both its ends, for each run."""
    return "hessian_eigenvalues" in data or all(name in data for name in ENDS)


def only_hessians(data: xr.Dataset) -> bool:
    """Say whether `data` has Hessians, and no curves beside them."""
    curves = {name for name, array in data.data_vars.items() if "time" in array.dims}
    return holds_hessians(data) and curves <= set(OF_A_HESSIAN)


def mode_of(data: xr.Dataset | xr.DataArray) -> str:
    """Return the dimension of a spectrum: ``mode``, unless a condition has that name."""
    others = (SECOND_NAMES["mode"], "hessian_eigenvalues_index")
    return next((name for name in others if name in data.dims), "mode")


def as_hessians(data: Any, dim: str = "seed") -> xr.Dataset:
    """Return what `data` holds of Hessians. Of runs, only the times with a Hessian are kept."""
    data = _as_dataset(data, dim)
    if not holds_hessians(data):
        raise ValueError(
            f"The data has no hessian_eigenvalues, only {list(data)}; call hessian(runs) or "
            "model_hessian first."
        )
    require_dim(data, dim)
    if "hessian_eigenvalues" in data:
        require_dims(data["hessian_eigenvalues"], dim, mode_of(data))
    wanted = (*OF_A_HESSIAN, "converged", "last_time", "diverged_at")
    hessians = data[[name for name in wanted if name in data.variables]]
    if "time" in hessians.dims and not only_hessians(data):
        found = _measured(hessians)
        times = found.any([one for one in found.dims if one != "time"]).values
        hessians = hessians.isel(time=times if times.any() else [-1])
    return hessians


def last_hessians(runs: xr.Dataset) -> xr.Dataset:
    """Return the last Hessian that each of the `runs` logged; NaN for one that then diverged."""
    hessians = as_hessians(runs).compute()
    if "time" not in hessians.dims:
        return hessians
    hessians = hessians.sortby("time", ascending=False)
    last = hessians.isel(time=_measured(hessians).argmax("time"))
    last = last.drop_vars(["time", "step"], errors="ignore")
    return last.where(last["diverged_at"].isnull()) if "diverged_at" in last.coords else last


def _measured(hessians: xr.Dataset) -> xr.DataArray:
    if "min_eigenvalue" in hessians:
        return hessians["min_eigenvalue"].notnull()
    return hessians["hessian_eigenvalues"].notnull().any(mode_of(hessians))


def _as_dataset(data: Any, dim: Hashable) -> xr.Dataset:
    if hasattr(data, "to_dataset") and not isinstance(data, xr.DataArray):  # a Recorder
        return data.to_dataset()
    if isinstance(data, list | tuple) and data and all(map(is_dataset_or_recorder, data)):
        parts = [_as_dataset(one, dim) for one in data]
        if any(dim in part.coords for part in parts):
            return combine(parts)
        return xr.concat(parts, dim, data_vars="all", join="outer")
    if isinstance(data, list | tuple | np.ndarray):
        data = _padded(data, dim)
    if isinstance(data, xr.Dataset):
        is_lone = dim not in data.dims and data.attrs.get("source") == "model_hessian"
        return data.expand_dims(dim) if is_lone else data
    require_dim(data, str(dim))
    if data.ndim == 2 and mode_of(data) not in data.dims and data.name != "hessian_diagonal":
        data = data.rename({other: "mode" for other in data.dims if other != dim})
    return data.to_dataset(name="hessian_eigenvalues")


def _padded(listed: Any, dim: Hashable) -> xr.DataArray:
    spectra = [np.asarray(spectrum) for spectrum in listed]
    if not spectra or any(one.ndim != 1 or one.dtype.kind not in "iuf" for one in spectra):
        raise ValueError("Give a list of real eigenvalues for each run, as in [[0.1, 2.0], ...].")
    size = max(map(len, spectra))
    padded = [np.append(one, np.full(size - len(one), np.nan)) for one in spectra]
    return xr.DataArray(padded, dims=(dim, "mode"))
