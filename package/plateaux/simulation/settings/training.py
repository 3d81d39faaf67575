"""The settings of training: what it lowers, when it stops, and how it steps."""

from dataclasses import dataclass
from typing import Any

from plateaux.kernels.losses import LOSSES
from plateaux.simulation.settings.checks import BELOW_ONE, NOT_NEGATIVE, POSITIVE, choice, whole
from plateaux.simulation.settings.declaration import Part, setting

MOST_BATCH = 1_000_000

_ADAM = ("optimizer", "adam", "adamw")


def _batch_size(name: str, value: Any) -> int | str:
    text = value.lower() if isinstance(value, str) else ""
    if text == "full":
        return text
    try:  # Beside "full", a result's labels are all text.
        return int(whole(1, MOST_BATCH)(name, int(text) if text.isdecimal() else value))
    except ValueError:
        raise ValueError(
            f'{name} must be "full" or a whole number from 1 to {MOST_BATCH:,}, not {value!r:.60}.'
        ) from None


@dataclass(frozen=True)
class Loss(Part):
    loss_function: str = setting(
        "squared", "An example's loss: squared (½·error²), hinge or cross_entropy.", choice(*LOSSES)
    )
    stop_below: float | None = setting(
        None, "A run ends once its loss is below this.", POSITIVE, by_lane=True
    )
    stop_on: str = setting(
        "loss",
        "What stop_below applies to: loss, test_loss or test_error (1 − accuracy).",
        choice("loss", "test_loss", "test_error"),
        needs=("stop_below",),
    )


@dataclass(frozen=True)
class Optimizer(Part):
    optimizer: str = setting(
        "sgd", "The update rule: sgd, adam or adamw.", choice("sgd", "adam", "adamw")
    )
    batch_size: int | str = setting(32, "Examples in an update, or full for all.", _batch_size)
    learning_rate: float = setting(0.1, "The size of an update.", POSITIVE, by_lane=True)
    momentum: float = setting(
        0.0,
        "The share of the last update that is added to the next.",
        BELOW_ONE,
        by_lane=True,
        needs=("optimizer", "sgd"),
    )
    beta1: float = setting(0.9, "Adam's memory of the gradient.", BELOW_ONE, needs=_ADAM)
    beta2: float = setting(0.999, "Adam's memory of its square.", BELOW_ONE, needs=_ADAM)
    epsilon: float = setting(1e-8, "What Adam adds to its divisor.", POSITIVE, needs=_ADAM)
    weight_decay: float = setting(
        0.0,
        "The factor λ of the penalty ½·λ·|w|²; AdamW shrinks weights by rate·λ instead.",
        NOT_NEGATIVE,
        by_lane=True,
    )
    constraint: str = setting(
        "none",
        "With sphere, the weights of each unit of the first layer keep length 1.",
        choice("none", "sphere"),
    )

    @property
    def has_velocity(self) -> bool:
        """Whether a step of SGD is more than a multiple of the gradient."""
        return bool(self.momentum or self.weight_decay)
