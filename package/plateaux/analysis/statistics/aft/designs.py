"""Small operations on design matrices, which keep each column contiguous for speed."""

from itertools import combinations

import numpy as np

from plateaux.analysis.statistics.aft.lognormal import inverse

_MOST_PRODUCTS = 15  # of pairs of terms; more would cost time and blunt a test


def joined(*designs: np.ndarray) -> np.ndarray:
    return np.vstack([design.T for design in designs]).T


def standard(design: np.ndarray) -> np.ndarray:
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
    columns = standard(design).T
    pairs = list(combinations(columns, 2))
    products = [a * b for a, b in pairs] if len(pairs) <= _MOST_PRODUCTS else []
    extra = np.vstack([np.ones(len(design)), *columns**2, *products])
    extra -= extra @ design @ inverse((design.T @ design)[None])[0] @ design.T
    return orthonormal(extra.T)


def rank(normal: np.ndarray) -> np.ndarray:
    """Return the rank of each of the matrices XᵀWX, whatever the scales of the columns."""
    return np.round(np.sum(inverse(normal) * normal, axis=(1, 2))).astype(int)
