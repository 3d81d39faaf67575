"""A condition: the parts of a simulation at one point of a study's grid."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

from plateaux.kernels.architecture import Architecture
from plateaux.simulation.problems.base import Problem
from plateaux.simulation.settings.declaration import Setting
from plateaux.simulation.settings.network import (
    MOST_LANE_UNITS,
    Network,
)
from plateaux.simulation.settings.training import Loss, Optimizer

PARTS = (Network(), Loss(), Optimizer())  # those that every problem has
COMMON = {name: declared for part in PARTS for name, declared in part.declared().items()}


def declared_for(problem: Problem) -> dict[str, Setting]:
    """Return the settings of all four parts, by name."""
    return problem.declared() | COMMON


class Condition(NamedTuple):
    problem: Problem
    network: Network
    loss: Loss
    optimizer: Optimizer

    @classmethod
    def of(cls, problem: Problem, settings: Mapping[str, Any]) -> Self:
        """Take what `settings` leave out, or give as None, from the problem's published ones."""
        problem = problem.at(settings)
        given = {name: value for name, value in settings.items() if value is not None}
        chosen = problem.published_values() | given
        return cls(problem, *(part.at(chosen) for part in PARTS))  # type: ignore[arg-type]

    @property
    def settings(self) -> dict[str, Any]:
        return {name: value for part in self for name, value in part.settings.items()}

    @property
    def architecture(self) -> Architecture:
        problem = self.problem
        return self.network.architecture(*problem.sizes(), output_bias=problem.output_bias)

    @property
    def runs_in_lanes(self) -> bool:
        """Whether the lane trainer can do it, which is far faster on the smallest networks."""
        network, optimizer = self.network, self.optimizer
        return (
            self.problem.has_lane_stream
            and (optimizer.optimizer, optimizer.batch_size, network.dtype) == ("sgd", 1, "float64")
            and network.frozen == optimizer.constraint == "none"
            and max(network.hidden_sizes) <= MOST_LANE_UNITS
        )

    def check(self) -> None:
        """Refuse parts that do not go together."""
        problem, name = self.problem, type(self.problem).__name__
        problem.check(self.network)
        trained = self.network.trained_layers
        if not problem.n_classes and self.loss.loss_function != "squared":
            raise ValueError(
                f"loss_function={self.loss.loss_function!r} is for classes, and the targets of "
                f'this {name} are numbers; use "squared".'
            )
        if not problem.n_classes and self.loss.stop_on == "test_error":
            raise ValueError(f'This {name} has no classes, and so no error; use "test_loss".')
        if self.optimizer.batch_size == "full" and not problem.training_size:
            raise ValueError(
                f'batch_size="full" needs a fixed training set, and this {name} draws fresh '
                "examples; give a number."
            )
        if self.optimizer.constraint == "sphere" and (problem.one_hot_inputs or 0 not in trained):
            raise ValueError(
                'constraint="sphere" needs a first layer that learns, from inputs that are not '
                'one-hot; use "none".'
            )
        if self.optimizer.constraint == "sphere" and not self.network.init_scale:
            raise ValueError("Weights of 0 have no direction on the sphere; raise init_scale.")


def warnings_for(conditions: Iterable[Condition]) -> list[str]:
    """Return each distinct reason why a condition may not do what the user thinks."""
    texts = (condition.problem.warning(condition.network) for condition in conditions)
    return list(dict.fromkeys(filter(None, texts)))
