"""Small operations on each row of a table."""

from typing import Any

import numpy as np


def ratio(top: Any, bottom: Any) -> np.ndarray:
    """Divide, where 0/0 = NaN and 1/0 = inf are the right answers."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.divide(top, bottom)


def at(table: np.ndarray, index: np.ndarray) -> np.ndarray:
    """Return ``table[i, index[i]]`` for each row i; an index beyond an end means that end."""
    length = table.shape[1]
    offset = np.arange(len(table)).reshape(-1, *[1] * (index.ndim - 1)) * length
    return table.take(np.minimum(np.maximum(index, 0), length - 1) + offset)


def last_true(mask: np.ndarray) -> np.ndarray:
    """Return the position of the last True in each row, or −1."""
    return np.where(mask.any(axis=1), mask.shape[1] - 1 - mask[:, ::-1].argmax(axis=1), -1)


def quantiles(values: np.ndarray, keep: np.ndarray, *shares: float) -> list[np.ndarray]:
    """Return, for each share, that quantile of the kept values of each row; NaN if none is kept."""
    ordered = np.where(keep, values, np.nan)
    ordered.sort(axis=1)
    top = np.count_nonzero(keep, axis=1) - 1
    return [
        at(ordered, np.floor(share * top).astype(int)) / 2
        + at(ordered, np.ceil(share * top).astype(int)) / 2
        for share in shares
    ]


def weighted_median(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the value of each row that has half of the weight at or below it."""
    order = values.argsort(axis=1)
    passed = np.cumsum(at(weights, order), axis=1)
    return at(values, at(order, (2 * passed < passed[:, -1:]).sum(axis=1)))
