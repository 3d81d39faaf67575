"""How far weights are from a stationary point, for simulated and users' models alike.

The gradient's norm depends on the units of the loss and of the weights, and is small on any
plateau. The Newton step ``H⁻¹g`` leads to the stationary point of the loss's quadratic model, and
its length over that of the weights has no units. Weights shorter than 1 count as 1, so that a
minimum at 0 can be reached.

A flat direction would turn rounding errors in ``g`` into a long step. So each curvature λ counts
as ``√(λ² + μ²)``, where μ is ``√ε`` times the largest magnitude and ε the arithmetic's precision.
This measure is our own.
"""

from typing import Any

import numpy as np

DOUBLE = float(np.finfo(float).eps)


def least_curvature(sharpest: Any, precision: float) -> np.ndarray:
    """Return μ, which is above 0 even if the Hessian is 0."""
    return np.maximum(np.sqrt(precision) * sharpest, np.sqrt(np.finfo(float).tiny))


def relative(step: Any, weight_norm: Any) -> np.ndarray:
    return step / np.maximum(weight_norm, 1)


def newton_distance(
    hessian: np.ndarray,
    gradient: np.ndarray,
    sharpest: Any,
    weight_norm: Any,
    precision: float = DOUBLE,
) -> np.ndarray:
    """Return ``|H⁻¹g| / |w|``, for one Hessian or a stack of them.

    >>> newton_distance(np.diag([2.0, -0.5]), np.array([6.0, 2.0]), 2.0, 10.0).round(9)
    np.float64(0.5)
    """
    # |λ + iμ| is √(λ² + μ²), so one complex solve gives the length without any eigenvectors.
    damped = hessian.astype(complex)
    np.einsum("...ii->...i", damped)[...] += 1j * least_curvature(sharpest, precision)[..., None]
    step = np.linalg.solve(damped, gradient[..., None])[..., 0]
    return relative(np.hypot.reduce(np.abs(step), axis=-1), weight_norm)
