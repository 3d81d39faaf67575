"""The Lanczos method, on vectors of any framework.

Each new vector is made orthogonal to the first few, which a `basis` holds. They span the outliers
of the spectrum, whose copies would cost up to half of the products. Eigenvalues that converge later
do turn up again as copies, but the extreme ones and their residual bounds stay right (Paige).

References
----------
Golub and Van Loan, Matrix Computations, the chapter on Lanczos methods.
"""

import math
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import eigh_tridiagonal

Product = Callable[[Any], Any]

# An eigenvalue of 0 has no relative error, so one counts as at least this share of the largest.
SMALLEST_SCALE = 0.01
# So few products can miss an end of the spectrum that the first vector hardly touches.
_FEWEST_PRODUCTS = 10
# Mixed precision inside a loss explains an asymmetry of about 1%.
_MOST_ASYMMETRY = 0.03


class Ends(NamedTuple):
    lowest: float
    highest: float
    errors: np.ndarray  # of each: an eigenvalue lies this close
    converged: bool


def tridiagonals(
    product: Product, start: Any, noise: float, basis: Any = ()
) -> Iterator[tuple[list, list]]:
    """Yield the diagonal α and the entries β below it, after each product from a unit `start`.

    It stops when a product adds no more than relative `noise` to the space so far.
    """
    alphas: list[float] = []
    betas: list[float] = []
    vector, previous, beta, largest = start, start, 0.0, 0.0
    while True:
        image = product(vector)
        if not alphas:
            first_image = image
        elif len(alphas) == 1:
            asymmetry = abs(float(image @ start) - float(first_image @ vector))
            require_symmetry(asymmetry - noise * norm(image), largest, noise)
            del first_image
        rest = image - beta * previous
        alpha = float(rest @ vector)
        rest = rest - alpha * vector
        if len(alphas) < len(basis):
            basis[len(alphas)] = vector
        if len(basis):
            earlier = basis[: len(alphas) + 1]
            rest = rest - (earlier @ rest) @ earlier
        beta = norm(rest)
        alphas.append(alpha)
        betas.append(beta)
        yield alphas, betas
        largest = max(largest, abs(alpha), beta)
        if not noise * largest < beta < math.inf:
            return
        vector, previous = rest / beta, vector


def require_symmetry(asymmetry: float, size: float, noise: float) -> None:
    if asymmetry > max(_MOST_ASYMMETRY, noise) * size:
        raise ValueError(
            "The second derivatives are not symmetric. See that the loss takes the same data at "
            "every call, and that any custom gradient in it can be differentiated."
        )


def norm(vector: Any) -> float:
    return math.sqrt(float((vector * vector).sum()))


def extreme_eigenvalues(
    product: Product, start: Any, tolerance: float, noise: float, most: int, basis: Any = ()
) -> Ends:
    """Return both ends of the spectrum, each to the relative `tolerance`, in `most` products."""
    errors = np.full(2, np.inf)
    values = np.full(2, np.nan)
    for alphas, betas in islice(tridiagonals(product, start, noise, basis), most):
        if not math.isfinite(alphas[-1] + betas[-1]):
            return Ends(np.nan, np.nan, np.full(2, np.nan), True)
        for end, rank in enumerate((0, len(alphas) - 1)):
            (value,), vector = eigh_tridiagonal(
                alphas, betas[:-1], select="i", select_range=(rank, rank)
            )
            # A copy that is forming raises the residual, yet the earlier bound still holds.
            earlier = errors[end] + abs(value - values[end])
            values[end], errors[end] = value, np.fmin(betas[-1] * abs(vector[-1, 0]), earlier)
        sharpest = np.abs(values).max()
        scales = np.maximum(np.abs(values), SMALLEST_SCALE * sharpest)
        converged = bool((errors <= np.maximum(tolerance * scales, noise * sharpest)).all())
        if converged and len(alphas) >= _FEWEST_PRODUCTS:
            break
    return Ends(values[0], values[1], errors, converged)


def least_newton_step(
    product: Product, gradient: Any, damping: float, noise: float, most: int
) -> float:
    """Return a lower bound on the length of ``(H² + damping²)^(−1/2) g``, from `most` products.

    For any x, ``|x·g|`` is at most that length times ``|(H² + damping²)^(1/2) x|`` (Cauchy and
    Schwarz). This takes the best x in the Krylov space of g, where H is the tridiagonal T.
    """
    if not (length := norm(gradient)):
        return 0.0
    *_, (alphas, betas) = islice(tridiagonals(product, gradient / length, noise), most)
    size = len(alphas)
    matrix = (np.diag([*alphas, 0]) + np.diag(betas, 1) + np.diag(betas, -1))[:, :size]
    _, singular, directions = np.linalg.svd(matrix)
    return length * float(np.hypot.reduce(np.abs(directions[:, 0]) / np.hypot(singular, damping)))
