"""What `model_hessian` asks of a framework."""

import abc
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from plateaux.models.parameters import Shapes

Batches = Sequence[tuple[Callable[..., Any], float]]  # each loss, with its share of the whole

SINGLE = float(np.finfo(np.float32).eps)


class Derivatives(abc.ABC):
    """The derivatives of a loss at one point, on flat vectors that stay on the weights' device."""

    shapes: Shapes
    precision: float  # the machine epsilon of the coarsest numbers in the loss
    weights: Any
    gradient: Any

    @property
    def noise(self) -> float:
        """A bound on the rounding in a product, as a share of the largest eigenvalue.

        In trials it was about ε, and 0.3 ε in half precision, whose sums are taken in single.
        """
        return self.precision if self.precision > SINGLE else 8 * self.precision

    @abc.abstractmethod
    def vector(self, values: np.ndarray) -> Any:
        """Return `values` as a vector of the framework."""

    def basis(self, rows: int) -> Any:
        """Return room for up to `rows` vectors, as a matrix that can be written to."""
        return ()

    @abc.abstractmethod
    def product(self, vector: Any) -> Any:
        """Return the Hessian times `vector`."""

    @abc.abstractmethod
    def matrix(self) -> np.ndarray:
        """Return the whole Hessian."""


def require_arguments(batches: Batches, count: int, advice: str) -> None:
    """Refuse a loss that cannot be called with `count` arguments."""
    for loss, _ in batches:
        try:
            inspect.signature(loss, follow_wrapped=False).bind(*[None] * count)
        except TypeError as error:
            raise TypeError(f"{advice} This one does not: {error}.") from None
        except ValueError:  # Compiled functions may have no signature.
            continue


def require_scalar(value: Any, is_array: bool, call: str) -> None:
    if not is_array or int(np.prod(value.shape)) != 1:
        found = f"the shape {tuple(value.shape)}" if is_array else f"a {type(value).__name__}"
        raise TypeError(
            f"{call} must return one number as an array of the framework, such as the mean loss "
            f"without .item(); it gave {found}."
        )
