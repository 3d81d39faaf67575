"""The two trainers. A condition's settings alone decide which one it gets."""

from plateaux.simulation.conditions import Condition
from plateaux.simulation.engine.trainers.base import Trainer
from plateaux.simulation.engine.trainers.lanes import LaneTrainer
from plateaux.simulation.engine.trainers.matrices import MatrixTrainer

__all__ = ["LaneTrainer", "Trainer", "trainer_class"]


def trainer_class(condition: Condition) -> type[LaneTrainer | MatrixTrainer]:
    return LaneTrainer if condition.runs_in_lanes else MatrixTrainer
