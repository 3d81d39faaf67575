"""Exact Hessians of simulated networks."""

from typing import Any

import numpy as np
import xarray as xr

from plateaux.kernels import derivatives
from plateaux.kernels.compiler import aligned
from plateaux.kernels.newton import newton_distance
from plateaux.simulation.trained import Networks, measure, weights_at
from plateaux.validate import type_checked
from plateaux.variables import labelled

MOST_PARAMETERS = 5000

_SCALARS = ("min_diagonal", "min_eigenvalue", "max_eigenvalue", "gradient_norm", "newton_distance")
_MATRICES = ("hessian", "gauss_newton", "residual")


@type_checked
def hessian(runs: xr.Dataset, time: Any = None, *, matrix: bool = False) -> xr.Dataset:
    """Return the exact Hessian of each run's loss: its diagonal, spectrum and gradient norm.

    The loss is the mean of ``½·error²`` plus ``½·weight_decay·|w|²``, as in training. The mean is
    over the problem's fixed sample, the same for every seed: all patterns; 256 evenly spaced
    quantiles of a map's input; or a series' examples, at most 1,024 at evenly spaced ranks of the
    target. Diverged runs give NaN, and a smaller network has NaN for the parameters and the last
    modes that it lacks.

    A minimum needs a zero gradient too. ``newton_distance`` says how far that is: the length of
    the Newton step ``H⁻¹g`` as a share of that of the weights.

    Parameters
    ----------
    runs
        The result of a simulation, in memory or lazy.
    time
        None for the final weights, ``"all"`` for every recorded time, or one or more such times.
    matrix
        Also return `hessian` itself, as the sum of `gauss_newton` (with the weight decay) and
        `residual`, over `parameter` and `other_parameter`.

    Examples
    --------
    >>> from plateaux import simulate_patterns
    >>> curvature = hessian(simulate_patterns("xor", seeds=1, hidden_size=4)).squeeze()
    >>> int(curvature["n_parameters"]), bool(curvature["min_eigenvalue"] < 0)
    (17, True)
    """
    weights = weights_at(runs, time)
    size = weights.sizes["parameter"]
    if size > MOST_PARAMETERS:  # Smaller networks that were selected from a sweep need less.
        weights = weights.dropna("parameter", how="all")
        size = weights.sizes["parameter"]
    if not 0 < size <= MOST_PARAMETERS:
        raise ValueError(
            f"The networks have {size:,} parameters, and full Hessians stop at "
            f"{MOST_PARAMETERS:,}; select smaller hidden sizes."
        )
    layout: dict[str, dict[str, int]] = {
        "hessian_diagonal": {"parameter": size},
        "hessian_eigenvalues": {"mode": size},
        **{name: {} for name in (*_SCALARS, "n_parameters", "n_data")},
        **{name: {"parameter": size, "other_parameter": size} for name in _MATRICES if matrix},
    }
    result = measure(runs, weights, lambda networks: _describe(networks, size, matrix), layout)
    labels = weights["parameter"].values
    result = result.assign_coords(parameter=labels, mode=np.arange(size))
    if matrix:
        result = result.assign_coords(other_parameter=labels)
    if "converged" in runs:
        result["converged"] = runs["converged"].variable.compute()
    return labelled(result).assign_attrs(source="hessian")


def _describe(networks: Networks, size: int, matrix: bool) -> dict[str, Any]:
    count, columns = networks.architecture.n_parameters, networks.columns
    gradient, full = _derivatives(networks, with_error=True)
    finite = np.isfinite(full).all(axis=(1, 2))  # LAPACK may fail on NaN, or hide it.
    diagonal, spectrum = np.full((2, len(full), size), np.nan)
    diagonal[:, columns] = np.einsum("nii->ni", full)
    sound, distance = full if finite.all() else full[finite], np.full(len(full), np.nan)
    spectrum[finite, :count] = np.linalg.eigvalsh(sound)
    distance[finite] = newton_distance(
        sound,
        gradient[finite],
        np.abs(spectrum[finite, :count]).max(axis=1),
        np.linalg.norm(networks.weights[finite], axis=1),
    )
    found = {
        "hessian_diagonal": diagonal,
        "hessian_eigenvalues": spectrum,
        "min_diagonal": diagonal[:, columns].min(axis=1),
        "min_eigenvalue": spectrum[:, 0],
        "max_eigenvalue": spectrum[:, count - 1],
        "gradient_norm": np.hypot.reduce(gradient, axis=1),
        "newton_distance": distance,
        "n_parameters": count,
        "n_data": len(networks.sample) * networks.architecture.sizes[-1],
    }
    if matrix:
        gauss_newton = _derivatives(networks, with_error=False)[1]
        for name, values in zip(_MATRICES, (full, gauss_newton, full - gauss_newton), strict=True):
            found[name] = padded = np.full((len(full), size, size), np.nan)
            padded[:, columns[:, None], columns] = (values + values.mT) / 2
    return found


def _derivatives(networks: Networks, *, with_error: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean loss's gradient and Hessian for each network."""
    architecture, packing, table = networks.architecture, networks.packing, networks.sample
    slots, count = architecture.slots, architecture.n_parameters
    gradients, matrices = (
        np.empty(networks.weights.shape),
        np.empty((*networks.weights.shape, count)),
    )
    sums = aligned(count + 2, architecture.n_slots, packing.lanes)
    direction, gradient, rows = sums[0], sums[1], sums[2:]
    for chosen, weights in networks.batches():
        sums[...], used = 0, chosen.stop - chosen.start
        derivatives.curvature(
            (architecture, packing),
            *(weights, table, len(table), int(with_error), slots, count),
            *(direction, gradient, rows),
        )
        gradients[chosen] = gradient[slots, :used].T
        matrices[chosen] = rows[:, slots, :used].transpose(2, 0, 1)
    decay = networks.settings["weight_decay"]
    matrices /= len(table)
    np.einsum("nii->ni", matrices)[...] += decay
    return gradients / len(table) + decay * networks.weights, matrices
