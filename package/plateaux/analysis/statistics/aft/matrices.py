"""Linear algebra on design matrices, for many cells at once.

Designs keep each column contiguous, as NumPy is several times slower along a short last axis.
"""

from itertools import combinations

import numpy as np

_MOST_PRODUCTS = 15  # of pairs of terms; more would cost time and blunt a test


def over_seeds(values: np.ndarray) -> np.ndarray:
    """Sum over the last axis; for a short one this is several times as quick as `sum`."""
    return values[..., 0] if values.shape[-1] == 1 else np.einsum("...s->...", values)


def weighted_products(left: np.ndarray, weights: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return the cross products ``left.T @ diag(w) @ right`` for each row w of `weights`."""
    return (left.T * weights[:, None, :]) @ right


def inverse(information: np.ndarray) -> np.ndarray:
    """Invert symmetric matrices, taking each eigenvalue as positive so that steps go uphill."""
    sizes = np.abs(information.diagonal(0, 1, 2))
    scale = 1 / np.sqrt(np.where(sizes > 1e-30, sizes, 1))  # a term without runs has the size 0
    scales = scale[:, :, None] * scale[:, None, :]
    values, vectors = np.linalg.eigh(information * scales)
    return (vectors / np.maximum(np.abs(values), 1e-12)[:, None, :]) @ vectors.mT * scales


def joined(*designs: np.ndarray) -> np.ndarray:
    """Put designs side by side."""
    return np.vstack([design.T for design in designs]).T


def standardised(design: np.ndarray) -> np.ndarray:
    """Return the columns that vary, with mean 0 and variance 1."""
    columns = design.T[np.ptp(design, axis=0) > 0]
    columns -= columns.mean(axis=-1, keepdims=True)
    return (columns / np.sqrt(np.vecdot(columns, columns) / len(design))[:, None]).T


def orthonormal(design: np.ndarray) -> np.ndarray:
    """Return uncorrelated columns with a mean square of 1 that span those of about that size."""
    variances, directions = np.linalg.eigh(design.T @ design / len(design))
    kept = variances > 1e-8
    return ((directions[:, kept] / np.sqrt(variances[kept])).T @ design.T).T


def second_order(design: np.ndarray) -> np.ndarray:
    """Return an orthonormal basis for what squares and products of the terms add to `design`."""
    columns = standardised(design).T
    pairs = list(combinations(columns, 2))
    products = [a * b for a, b in pairs] if len(pairs) <= _MOST_PRODUCTS else []
    extra = np.vstack([np.ones(len(design)), *columns**2, *products])
    extra -= extra @ design @ inverse((design.T @ design)[None])[0] @ design.T
    return orthonormal(extra.T)


def rank(normal: np.ndarray) -> np.ndarray:
    """Return the rank of each of the matrices XᵀWX, whatever the scales of the columns."""
    return np.round(np.sum(inverse(normal) * normal, axis=(1, 2))).astype(int)
