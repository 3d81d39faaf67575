"""Exact Hessians of simulated networks."""

import itertools
import math
from typing import Any

import numpy as np
import xarray as xr

from plateaux.kernels import derivatives, lanczos
from plateaux.kernels.compiler import aligned
from plateaux.kernels.newton import DOUBLE, least_curvature, newton_distance, relative
from plateaux.simulation.inspection.networks import Networks, measure, weights_at
from plateaux.validate import type_checked
from plateaux.variables import labelled

MOST_PARAMETERS = 5000

_SCALARS = (
    "min_eigenvalue",
    "max_eigenvalue",
    "gradient_norm",
    "newton_distance",
    "n_parameters",
    "n_data",
)
_LANCZOS_RESULTS = (*_SCALARS, "eigenvalue_uncertainty")
_MATRICES = ("hessian", "gauss_newton", "residual")

# Of the Lanczos method
_TOLERANCE = 1e-3  # the relative error of each end
_NOISE = 1e-12  # the rounding in a product, as a share of the largest eigenvalue
_MOST_PRODUCTS = 300
_BASIS_ROWS = 20


@type_checked
def hessian(
    runs: xr.Dataset, time: Any = None, *, matrix: bool = False, exact: bool | None = None
) -> xr.Dataset:
    """Return the exact Hessian of each run's loss: its diagonal, spectrum and gradient norm.

    The loss is what training lowers: the mean over the problem's fixed sample, plus
    ``½·weight_decay·|w|²`` unless the optimizer is AdamW. The sample is the training set, or at
    most 4,096 of its examples; for fresh examples the test set; or a series' examples, at most
    1,024 at evenly spaced ranks of the target. Frozen layers are left out, and weights on a sphere
    have the Hessian on that sphere. Diverged runs give NaN, and a smaller network has NaN for the
    parameters and the last modes that it lacks.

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
    exact
        False finds just both ends of the spectrum, to 0.1%, by the Lanczos method, and a lower
        bound on ``newton_distance``. That is the default above 5,000 parameters.

    Returns
    -------
    xarray.Dataset
        For each run and time: ``hessian_eigenvalues`` (ascending, along ``mode``),
        ``hessian_diagonal``, ``min_diagonal``, ``min_eigenvalue``, ``max_eigenvalue``,
        ``gradient_norm``, ``newton_distance``, ``n_parameters``, and ``n_data``, the number of
        target values. The Lanczos method gives ``eigenvalue_uncertainty`` in place of the first
        three. The result goes into `hessian_statistics`.

    References
    ----------
    B. A. Pearlmutter (1994), "Fast exact multiplication by the Hessian", Neural Computation 6, 147.
    Each row of the Hessian is such a product. ``newton_distance`` is our own measure.

    Examples
    --------
    >>> from plateaux import hessian, simulate_patterns
    >>> curvature = hessian(simulate_patterns("xor", seeds=1, hidden_size=4)).squeeze()
    >>> int(curvature["n_parameters"]), bool(curvature["min_eigenvalue"] < 0)
    (17, True)
    """
    if matrix and exact is False:
        raise ValueError("matrix=True needs the whole Hessian; leave exact out.")
    weights = weights_at(runs, time)
    if weights.sizes["parameter"] > MOST_PARAMETERS:  # Networks selected from a sweep need less.
        weights = weights.dropna("parameter", how="all")
    if not (size := weights.sizes["parameter"]):
        raise ValueError("Every run has diverged, so there are no weights to take a Hessian at.")
    if size > MOST_PARAMETERS and (exact or matrix):
        raise ValueError(
            f"The networks have {size:,} parameters, and whole Hessians stop at "
            f"{MOST_PARAMETERS:,}; leave out exact and matrix, or select smaller networks."
        )
    if exact is False or size > MOST_PARAMETERS:
        result = measure(runs, weights, _lanczos, {name: {} for name in _LANCZOS_RESULTS})
    else:
        result = _exact_hessians(runs, weights, matrix)
    if "converged" in runs:
        result["converged"] = runs["converged"].variable.compute()
    return labelled(result).assign_attrs(source="hessian")


def _exact_hessians(runs: xr.Dataset, weights: xr.DataArray, matrix: bool) -> xr.Dataset:
    labels, size = weights["parameter"].values, weights.sizes["parameter"]
    layout: dict[str, dict[str, int]] = {
        "hessian_diagonal": {"parameter": size},
        "hessian_eigenvalues": {"mode": size},
        **{name: {} for name in ("min_diagonal", *_SCALARS)},
        **{name: {"parameter": size, "other_parameter": size} for name in _MATRICES if matrix},
    }
    result = measure(runs, weights, lambda networks: _exact(networks, size, matrix), layout)
    result = result.assign_coords(parameter=labels, mode=np.arange(size))
    return result.assign_coords(other_parameter=labels) if matrix else result


def _exact(networks: Networks, size: int, matrix: bool) -> dict[str, Any]:
    loss = _Objective(networks)
    count, columns = len(loss.trained), networks.columns[loss.trained]
    identity = np.eye(count)
    gradient, full = loss.products(identity)
    finite = np.isfinite(full).all(axis=(1, 2))  # LAPACK may fail on NaN, or hide it.
    diagonal, spectrum = np.full((2, len(full), size), np.nan)
    diagonal[:, columns] = np.einsum("nii->ni", full)
    usable, distance = full if finite.all() else full[finite], np.full(len(full), np.nan)
    spectrum[finite, :count] = np.linalg.eigvalsh(usable)
    distance[finite] = newton_distance(
        usable,
        gradient[finite],
        np.abs(spectrum[finite, :count]).max(axis=1),
        np.linalg.norm(loss.weights[finite], axis=1),
    )
    found = loss.counts | {
        "hessian_diagonal": diagonal,
        "hessian_eigenvalues": spectrum,
        "min_diagonal": diagonal[:, columns].min(axis=1),
        "min_eigenvalue": spectrum[:, 0],
        "max_eigenvalue": spectrum[:, count - 1],
        "gradient_norm": np.hypot.reduce(gradient, axis=1),
        "newton_distance": distance,
    }
    if matrix:
        gauss_newton = loss.products(identity, with_error=False)[1]
        for name, values in zip(_MATRICES, (full, gauss_newton, full - gauss_newton), strict=True):
            found[name] = padded = np.full((len(full), size, size), np.nan)
            padded[:, columns[:, None], columns] = (values + values.mT) / 2
    return found


def _lanczos(networks: Networks) -> dict[str, Any]:
    found = [_lanczos_of_one(_Objective(networks, [i])) for i in range(len(networks.weights))]
    return {name: [one[name] for one in found] for name in _LANCZOS_RESULTS}


def _lanczos_of_one(loss: "_Objective") -> dict[str, Any]:
    def product(vector: np.ndarray) -> np.ndarray:
        return loss.products(vector[None])[1][0, 0]

    start = np.random.default_rng(0).standard_normal(len(loss.trained))
    start /= np.linalg.norm(start)
    gradient, basis = loss.products(start[None])[0][0], np.zeros((_BASIS_ROWS, len(start)))
    ends = lanczos.extreme_eigenvalues(product, start, _TOLERANCE, _NOISE, _MOST_PRODUCTS, basis)
    distance = np.nan
    if np.isfinite(sharpest := max(abs(ends.lowest), abs(ends.highest))):
        damping = float(least_curvature(sharpest, DOUBLE))
        step = lanczos.least_newton_step(product, gradient, damping, _NOISE, _BASIS_ROWS)
        distance = float(relative(step, np.linalg.norm(loss.weights)))
    return loss.counts | {
        "min_eigenvalue": ends.lowest,
        "max_eigenvalue": ends.highest,
        "eigenvalue_uncertainty": ends.errors[0],
        "gradient_norm": np.linalg.norm(gradient),
        "newton_distance": distance,
    }


class _Objective:
    """What training lowers, as a function of the parameters that are not frozen."""

    def __init__(self, networks: Networks, chosen: Any = slice(None)) -> None:
        self._networks, architecture = networks, networks.architecture
        blocks, optimizer = architecture.blocks, networks.condition.optimizer
        layers = np.repeat([b.layer for b in blocks], [b.units * b.inputs for b in blocks])
        self.trained = np.flatnonzero(np.isin(layers, networks.condition.network.trained_layers))
        self.weights = networks.weights[chosen][:, self.trained]
        self._vectors = networks.in_lanes(networks.weights[chosen])
        self.counts: dict[str, Any] = {
            "n_parameters": len(self.trained),
            "n_data": len(networks.sample) * architecture.sizes[-1],
        }
        # AdamW's decay is the gradient of no penalty.
        self._decay = 0 if optimizer.optimizer == "adamw" else optimizer.weight_decay
        self._sphere = (
            (blocks[0].units, blocks[0].inputs) if optimizer.constraint == "sphere" else None
        )

    def products(
        self, directions: np.ndarray, *, with_error: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each network's gradient, and its Hessian times each row of `directions`."""
        if self._sphere is None:
            return self._plain_products(directions, with_error)
        # On a sphere, g becomes P·g and H becomes P·(H − w·g)·P, where P removes the part along w
        # (Absil, Mahony and Sepulchre, Optimization Algorithms on Matrix Manifolds).
        tangents = self._tangent(np.tile(directions, (len(self.weights), 1, 1)))
        gradient, products = self._plain_products(tangents, with_error)
        if with_error:
            radial = (self._units(gradient) * self._units(self.weights)).sum(axis=-1, keepdims=True)
            self._units(products)[...] -= radial[:, None] * self._units(tangents)
        return self._tangent(gradient[:, None])[:, 0], self._tangent(products)

    def _units(self, vectors: np.ndarray) -> np.ndarray:
        """Return a view of the first layer's matrix in each vector."""
        assert self._sphere is not None
        return vectors[..., : math.prod(self._sphere)].reshape(*vectors.shape[:-1], *self._sphere)

    def _tangent(self, vectors: np.ndarray) -> np.ndarray:
        """Remove, in place, the part along each unit from (network, vector, parameter)."""
        units, own = self._units(self.weights)[:, None], self._units(vectors)
        own -= (own * units).sum(axis=-1, keepdims=True) * units
        return vectors

    def _plain_products(
        self, directions: np.ndarray, with_error: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        kernel, table = self._networks.kernel, self._networks.sample
        slots, count = kernel.architecture.slots[self.trained], directions.shape[-2]
        directions = np.broadcast_to(directions, (len(self.weights), count, len(slots)))
        gradients, products = np.empty(self.weights.shape), np.empty(directions.shape)
        lanes = kernel.packing.lanes
        shape = (kernel.architecture.n_slots, lanes)
        gradient, packed, sums = aligned(*shape), aligned(count, *shape), aligned(count, *shape)
        for first, weights in zip(itertools.count(0, lanes), self._vectors):
            used = min(lanes, len(self.weights) - first)
            chosen, sums[...] = slice(first, first + used), 0
            packed[:, slots, :used] = directions[chosen].transpose(1, 2, 0)
            derivatives.hessian_product(
                kernel, weights, table, len(table), int(with_error), packed, count, gradient, sums
            )
            gradients[chosen] = gradient[slots, :used].T
            products[chosen] = sums[:, slots, :used].transpose(2, 0, 1)
        products /= len(table)
        if self._decay:
            products += self._decay * directions
        return gradients / len(table) + self._decay * self.weights, products
