"""The curvature of a user's own loss.

The methods here need only the Hessian-vector products that `derivatives` declares, and that
`of_torch` and `of_jax` provide. `cut_graphs` checks that PyTorch's gradient can give them.
"""

import math
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import xarray as xr

from plateaux.kernels import lanczos
from plateaux.kernels.newton import least_curvature, newton_distance, relative
from plateaux.models.frameworks import framework_of, to_numpy
from plateaux.models.hessian.derivatives import SINGLE, Batches, Derivatives
from plateaux.models.parameters import is_inexact, named_arrays, parameter_labels, parameter_names
from plateaux.validate import require_fraction, require_positive, type_checked
from plateaux.variables import labelled, provenance

__all__ = ["model_hessian"]

SMALL_MODEL = 1000  # parameters, whose whole Hessian takes about a second
MOST_EXACT = 10_000  # The matrix and its copies then take 4 GB.

_NEWTON_PRODUCTS = 4  # Twice as many raised the bound by under a fifth in trials.
# The Lanczos vectors that are kept: more cost as much time as they save, or over 64 MB.
_BASIS_ROWS, _BASIS_ENTRIES = 32, 2**24

Loss = Callable[..., Any]


@type_checked
def model_hessian(
    loss: Loss | Iterable[Loss],
    weights: Any,
    *,
    batch_sizes: Sequence[float] | None = None,
    exact: bool | None = None,
    matrix: bool = False,
    tolerance: float = 1e-3,
    max_products: int = 1000,
    keep_graph: bool | None = None,
    rng: Any = 0,
) -> xr.Dataset:
    """Return the extreme eigenvalues of the Hessian of a PyTorch or JAX loss, and its gradient.

    One run of the Lanczos method gives both ends of the spectrum. A small model gets all of it,
    from the exact matrix. The model, its gradients, its buffers and the random state stay as they
    were, and dropout has the same masks throughout.

    Parameters
    ----------
    loss
        In PyTorch ``loss()``, and in JAX ``loss(weights)``: the loss on fixed data, with any
        penalty such as the weight decay. A list of such is of batches, and stands for their mean.
        JAX compiles each on its own, unless they are ``jax.tree_util.Partial`` of one function.
    weights
        A model or its parameters, as for `Recorder`. PyTorch's frozen parameters are left out.
    batch_sizes
        The weight of each batch in the mean, if they differ.
    exact
        Whether to take the whole matrix; by default for up to 1,000 parameters.
    matrix
        Also return that matrix, as ``hessian``.
    tolerance
        The relative error allowed in each end. An end within 1% of the other's size from 0 is
        found to `tolerance` times that 1%.
    max_products
        The most Hessian-vector products to spend on the ends. Running out gives a warning.
    keep_graph
        Whether to keep the gradient's graph between products, which saves time and costs memory.
        By default that is done for one batch, and of many only one is in memory at a time.
    rng
        The seed or generator of the first Lanczos vector.

    Returns
    -------
    xarray.Dataset
        ``min_eigenvalue``, ``max_eigenvalue``, the ``eigenvalue_uncertainty`` of the lowest,
        ``gradient_norm``, ``n_parameters``, and ``newton_distance``: the length of the Newton step
        ``H⁻¹g`` as a share of that of the weights, or without `exact` a lower bound on it. With
        `exact`, also ``hessian_eigenvalues``, ``hessian_diagonal`` and ``min_diagonal``. A model
        that has diverged gives NaN.

    Notes
    -----
    The Lanczos method stops once both residuals meet the tolerance. It can, rarely, settle on the
    second of two close eigenvalues; another `rng` shows that. ``torch.autocast``, ``torch.compile``
    and fused attention are turned off meanwhile. Where half precision remains, the eigenvalues are
    good only to its ε times the largest, and a warning says so.

    References
    ----------
    B. A. Pearlmutter (1994), "Fast exact multiplication by the Hessian", Neural Computation 6, 147.

    C. Lanczos (1950), "An iteration method for the solution of the eigenvalue problem of linear
    differential and integral operators", Journal of Research of the National Bureau of Standards
    45, 255.

    ``newton_distance`` is our own measure.

    Examples
    --------
    >>> import torch
    >>> from plateaux import model_hessian
    >>> w = torch.tensor([3.0, 4.0], requires_grad=True)
    >>> saddle = model_hessian(lambda: w[0] ** 2 - w[1] ** 2 / 2, w)
    >>> saddle["hessian_eigenvalues"].values, round(saddle["newton_distance"].item(), 3)
    (array([-1.,  2.]), 1.0)
    """
    require_fraction(tolerance, "tolerance", 0.001)
    require_positive(max_products=max_products)
    if matrix and exact is False:
        raise ValueError("matrix=True needs the exact Hessian; leave exact out.")
    batches = _batches(loss, batch_sizes)
    keep_graph = len(batches) == 1 if keep_graph is None else keep_graph
    with _differentiated(batches, weights, keep_graph) as derivatives:
        size = sum(map(math.prod, derivatives.shapes.values()))
        if exact or matrix or (exact is None and size <= SMALL_MODEL):
            result = _exact(derivatives, size, matrix)
        else:
            result = _lanczos(
                derivatives, _first_vector(derivatives, rng), tolerance, math.ceil(max_products)
            )
        result = result.assign(
            gradient_norm=lanczos.norm(derivatives.gradient), n_parameters=float(size)
        )
    if derivatives.precision > SINGLE and derivatives.noise > tolerance:
        warnings.warn(
            f"The loss is computed in half precision, so the eigenvalues are known only to "
            f"{derivatives.noise:.1%} of the largest. Compute it in single precision, or give "
            "a tolerance above that.",
            stacklevel=3,
        )
    return labelled(result).assign_attrs(provenance("model_hessian", {}))


def _batches(loss: Any, sizes: Sequence[float] | None) -> Batches:
    several = isinstance(loss, Iterable) and not (callable(loss) or hasattr(loss, "shape"))
    losses = list(loss) if several else [loss]
    if not losses or not all(map(callable, losses)):
        raise TypeError(
            "loss must be a function that computes the loss, or a list of such: "
            "lambda: criterion(model(x), y) in PyTorch, and loss(weights) in JAX."
        )
    shares = np.ones(len(losses)) if sizes is None else np.array(list(sizes), float)
    if shares.shape != (len(losses),) or not (np.isfinite(shares) & (shares > 0)).all():
        raise ValueError(f"batch_sizes must be {len(losses)} numbers above 0, one for each loss.")
    return list(zip(losses, (shares / shares.sum()).tolist(), strict=True))


@contextmanager
def _differentiated(batches: Batches, weights: Any, keep_graph: bool) -> Iterator[Derivatives]:
    arrays = named_arrays(weights)
    parameters = {name: arrays[name] for name in parameter_names(arrays)}
    for name, array in parameters.items():
        if not is_inexact(array) or "complex" in str(array.dtype):
            raise TypeError(
                f"A Hessian needs real floating-point weights, and {name or 'the array'} is of "
                f"{array.dtype}."
            )
    if any(framework_of(array) == "torch" for array in parameters.values()):
        from plateaux.models.hessian.of_torch import torch_derivatives

        with torch_derivatives(batches, weights, parameters, keep_graph) as derivatives:
            yield derivatives
    elif jax := sys.modules.get("jax"):
        from plateaux.models.hessian.of_jax import JaxDerivatives

        with jax.default_matmul_precision("highest"):  # Accelerators round to fewer digits.
            yield JaxDerivatives(batches, weights, keep_graph)
    else:
        raise TypeError("The weights must be of PyTorch or JAX; for a simulation, call hessian.")


def _exact(derivatives: Derivatives, size: int, keep_matrix: bool) -> xr.Dataset:
    if size > MOST_EXACT:
        raise ValueError(
            f"The model has {size:,} parameters, and whole Hessians stop at {MOST_EXACT:,}; "
            "leave out exact and matrix, or give a part of the model."
        )
    hessian, gradient = (
        derivatives.matrix().astype(float),
        to_numpy(derivatives.gradient).astype(float),
    )
    spectrum, distance = np.full(size, np.nan), np.nan
    if np.isfinite(hessian).all() and np.isfinite(gradient).all():
        asymmetry, largest = np.abs(hessian - hessian.T).max(), np.abs(hessian).max()
        lanczos.require_symmetry(asymmetry, largest, derivatives.noise)
        hessian = (hessian + hessian.T) / 2
        spectrum = np.linalg.eigvalsh(hessian)
        sharpest, length = np.abs(spectrum).max(), lanczos.norm(derivatives.weights)
        distance = float(
            newton_distance(hessian, gradient, sharpest, length, derivatives.precision)
        )
    else:
        hessian[...] = np.nan
    labels = parameter_labels(derivatives.shapes)
    result = xr.Dataset(
        {
            "hessian_diagonal": ("parameter", hessian.diagonal().copy()),
            "hessian_eigenvalues": ("mode", spectrum),
            "min_diagonal": hessian.diagonal().min(),
            "min_eigenvalue": spectrum[0],
            "max_eigenvalue": spectrum[-1],
            "eigenvalue_uncertainty": derivatives.noise * np.abs(spectrum).max(),
            "newton_distance": distance,
        },
        {"parameter": labels, "mode": np.arange(size)},
    )
    if keep_matrix:
        result["hessian"] = xr.DataArray(hessian, {"parameter": labels, "other_parameter": labels})
    return result


def _first_vector(derivatives: Derivatives, rng: Any) -> Any:
    """Return a unit vector: half random, to touch every direction, and half the gradient.

    The gradient leans towards both ends, which saves products and makes a missed end rarer.
    """
    vector = derivatives.vector(
        np.random.default_rng(rng).standard_normal(len(derivatives.weights), np.float32)
    )
    if 0 < (length := lanczos.norm(derivatives.gradient)) < math.inf:
        factor = math.copysign(lanczos.norm(vector) / length, float(vector @ derivatives.gradient))
        vector = vector + factor * derivatives.gradient
    return vector / lanczos.norm(vector)


def _lanczos(derivatives: Derivatives, start: Any, tolerance: float, most: int) -> xr.Dataset:
    # A stop at the noise of half precision would come before a small end has shown itself.
    noise = min(derivatives.noise, 8 * SINGLE)
    basis = derivatives.basis(min(_BASIS_ROWS, _BASIS_ENTRIES // len(start)))
    ends = lanczos.extreme_eigenvalues(derivatives.product, start, tolerance, noise, most, basis)
    sharpest, distance = max(abs(ends.lowest), abs(ends.highest)), np.nan
    if not ends.converged:
        warnings.warn(
            f"After {most:,} products the eigenvalues {ends.lowest:.4g} and {ends.highest:.4g} are "
            f"known only to {ends.errors[0]:.1g} and {ends.errors[1]:.1g}. Raise max_products or "
            "the tolerance, and see that the loss is the same at every call.",
            stacklevel=4,
        )
    if math.isfinite(sharpest + lanczos.norm(derivatives.gradient)):
        damping = float(least_curvature(sharpest, derivatives.precision))
        step = lanczos.least_newton_step(
            derivatives.product, derivatives.gradient, damping, noise, _NEWTON_PRODUCTS
        )
        distance = float(relative(step, lanczos.norm(derivatives.weights)))
    return xr.Dataset(
        {
            "min_eigenvalue": ends.lowest,
            "max_eigenvalue": ends.highest,
            "eigenvalue_uncertainty": np.maximum(ends.errors[0], derivatives.noise * sharpest),
            "newton_distance": distance,
        }
    )
