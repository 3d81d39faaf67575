"""The soft committee machine, whose plateau lasts until its units specialise."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from plateaux.kernels.architecture import Architecture
from plateaux.kernels.generators import NormalInputs
from plateaux.simulation.problems.base import Measures
from plateaux.simulation.problems.generated import Generated, orthonormal_rows
from plateaux.simulation.settings.checks import whole
from plateaux.simulation.settings.declaration import setting
from plateaux.simulation.settings.network import ACTIVATION, UNITS, Network


@dataclass(frozen=True)
class SoftCommittee(Generated):
    """A student learns the sum of a teacher's erf units, and waits until its own specialise.

    Inputs are normal with variance 1/N. The teacher's units ``erf(b·x/√2)`` are orthogonal, of
    length √N. With the overlaps ``Q = W·Wᵀ/N`` and ``R = W·Bᵀ/N``, which ``record="overlaps"``
    keeps, two erf units have the covariance ``(2/π)·asin(C₁₂/√((1 + C₁₁)·(1 + C₂₂)))``. That makes
    ``test_loss`` exact. Other students and teachers are tested on 1,024 examples.

    By default the student has as many units as the teacher, no biases, output weights frozen at 1
    and normal initial weights of deviation 0.1. It learns by online SGD at rate 0.5.

    Parameters
    ----------
    inputs
        The number N of inputs.
    teachers
        The number of the teacher's hidden units, up to 100.
    teacher_activation
        Their transfer function: any ``activation`` of `simulate_problem`.

    References
    ----------
    D. Saad and S. A. Solla (1995), "On-line learning in soft committee machines", Physical Review E
    52, 4225.

    Examples
    --------
    >>> from plateaux import problems, simulate_problem
    >>> runs = simulate_problem(problems.SoftCommittee(inputs=20), seeds=2, record="overlaps")
    >>> runs["teacher_overlap"].dims
    ('seed', 'time', 'hidden_unit', 'teacher_unit')
    """

    inputs: int = setting(100, "The number of inputs.", UNITS)
    teachers: int = setting(2, "The teacher's hidden units.", whole(1, 100))
    teacher_activation: str = setting("erf", "The teacher's transfer function.", ACTIVATION)

    title = "The soft committee machine"
    description = (
        "A student learns the sum over a teacher's orthogonal units, from normal inputs (Saad and "
        "Solla, 1995). Its output weights start at 1."
    )
    published: ClassVar[Mapping[str, Any]] = {
        "hidden_size": lambda problem: problem.teachers,
        "activation": lambda problem: problem.teacher_activation,
        "bias": "none",
        "init": "normal",
        "init_scale": 0.1,
        "frozen": "output",
        "batch_size": 1,
        "learning_rate": 0.5,
        "steps": lambda problem: 100 * problem.teachers**2 * problem.inputs,
        "record_every": lambda problem: problem.inputs,
    }

    def sizes(self) -> tuple[int, int]:
        return self.inputs, 1

    def generator(self) -> NormalInputs:
        return NormalInputs(1 / math.sqrt(self.inputs), self.teachers, self.teacher_activation)

    def generator_source(self, seed: int) -> np.ndarray:
        """Return the teacher's weights, as (unit, input)."""
        return math.sqrt(self.inputs) * orthonormal_rows(seed, 0, self.teachers, self.inputs)

    def check(self, network: Network) -> None:
        super().check(network)
        if self.teachers > self.inputs:
            raise ValueError(
                f"{self.teachers} teachers cannot be orthogonal in {self.inputs} inputs; use fewer."
            )

    def adjust_first_weights(self, matrices: list[np.ndarray], network: Network, seed: int) -> None:
        matrices[-1][...] = 1

    def measures(self, architecture: Architecture) -> Measures:
        units = architecture.sizes[1]
        measures = {
            "teacher_overlap": {"hidden_unit": units, "teacher_unit": self.teachers},
            "student_overlap": {"hidden_unit": units, "other_hidden_unit": units},
        }
        kinds = (self.teacher_activation, *architecture.activations, *architecture.biases)
        is_exact = kinds == ("erf", "erf", "linear", "none", "none")
        return measures | {"test_loss": {}} if is_exact else measures

    def measure(self, matrices: list[np.ndarray], seed: int) -> dict[str, np.ndarray]:
        weights, outputs = matrices[0], matrices[-1][:, 0]
        q = weights @ weights.mT / self.inputs
        r = weights @ self.generator_source(seed).T / self.inputs
        measures = {"teacher_overlap": r, "student_overlap": q}
        if len(matrices) > 2:
            return measures
        # ½·⟨(student − teacher)²⟩, term by term; each teacher unit alone gives ½·⅓.
        spread = np.sqrt(1 + np.einsum("tii->ti", q))[..., None]
        among_students = np.arcsin(q / (spread * spread.mT)) * outputs[:, None]
        with_teachers = np.arcsin(r / (spread * math.sqrt(2)))
        by_unit = among_students.sum(axis=2) - 2 * with_teachers.sum(axis=2)
        loss = (by_unit * outputs).sum(axis=1) / math.pi + self.teachers / 6
        return measures | {"test_loss": np.maximum(loss, 0)}  # Rounding can take it below.

    def chance_loss(self, loss_function: str) -> float:
        if self.teacher_activation == "erf":
            return self.teachers / 6
        return super().chance_loss(loss_function)
