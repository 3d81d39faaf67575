"""The two trainers. A condition's settings alone decide which one it gets."""

from plateaux.simulation.conditions import Condition
from plateaux.simulation.engine.trainers.base import Trainer
from plateaux.simulation.engine.trainers.in_lanes import LaneTrainer
from plateaux.simulation.engine.trainers.with_matrices import MatrixTrainer
from plateaux.simulation.recording import Recording

__all__ = ["LaneTrainer", "Trainer", "step_work", "trainer_for"]


def trainer_for(condition: Condition, recording: Recording, runs: int) -> Trainer:
    return _kind(condition)(condition, recording, runs)


def step_work(condition: Condition) -> int:
    """Return a rough cost of one step of one run, in units of about 0.1 ns."""
    return _kind(condition).step_work(condition)


def _kind(condition: Condition) -> type[LaneTrainer | MatrixTrainer]:
    return LaneTrainer if condition.runs_in_lanes else MatrixTrainer
