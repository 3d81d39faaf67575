"""Tell apart versions of a user's problem, whose code a result cannot hold."""

import hashlib
import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from plateaux.simulation.conditions import Condition


def problem_digest(conditions: Iterable[Condition], seed: int) -> str:
    """Return a digest of what the problem's methods give for one seed, at each of its settings."""
    digest = hashlib.sha256()
    for condition in {tuple(one.problem.settings.values()): one for one in conditions}.values():
        for values in _outputs(condition, seed):
            with np.errstate(over="ignore"):  # The last bits of a double depend on the processor.
                digest.update(np.asarray(values, np.float32).tobytes())
    return digest.hexdigest()[:16]


def _outputs(condition: Condition, seed: int) -> Iterator[np.ndarray]:
    problem, architecture = condition.problem, condition.architecture
    yield from problem.test_set(seed)
    if problem.training_size:
        yield from problem.training_set(seed)
    elif problem.generator() is None:  # Compiled code draws as it does for the test set.
        yield from next(problem.stream(seed))
    rng = np.random.default_rng(0)
    sizes = itertools.pairwise(architecture.sizes)
    matrices = [rng.normal(size=(units, inputs)) for inputs, units in sizes]
    problem.adjust_first_weights(matrices, condition.network, seed)
    yield from matrices
    if problem.measures(architecture):
        yield from problem.measure([matrix[None] for matrix in matrices], seed).values()
