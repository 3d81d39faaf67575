"""Which cells are run, and how often."""

import warnings
from collections.abc import Callable, Iterator
from itertools import product

import numpy as np

from coverage_study import experiments
from coverage_study.populations import CENSORING, PAIRING, SHAPES, Cell, generator
from coverage_study.scoring import Row, excess

REPETITIONS = {3: 1000, 5: 1000, 8: 1000, 12: 1000, 30: 600, 100: 300, 1000: 200}

Experiment = Callable[[Cell, int, np.random.Generator], Iterator[Row]]


def cells() -> Iterator[tuple[Experiment, Cell]]:
    """Yield every cell. To save time the kinds of pairing take turns, and 1,000 seeds get fewer."""
    for first, n in enumerate(REPETITIONS):
        for turn, (censoring, shape) in enumerate(product(CENSORING, SHAPES), first):
            yield experiments.summaries, Cell(n, shape, censoring)
            cell = Cell(n, shape, censoring, PAIRING[turn % 3])
            slot = (turn + turn // len(SHAPES)) % 4 if n == 1000 else None
            if slot in (None, 0, 2):
                yield experiments.differences, cell
            if slot in (None, 1):
                yield experiments.no_differences, cell
            if slot in (None, 3) and censoring != "100%":
                yield experiments.exponents, cell
            if censoring in ("0%", "70%") and (n < 1000 or shape == "tied"):
                yield experiments.rivals, cell
        yield experiments.rounded, Cell(n, "log-normal", pairing="unpaired")
        for shape in ("normal", *SHAPES):
            yield experiments.estimates, Cell(n, shape)
        for shape in ("normal", "log-normal", "two-humped") if n < 1000 else ["log-normal"]:
            yield experiments.bands, Cell(n, shape)
        for shape, pairing in (("log-normal", "unpaired"), ("skewed", "paired")):
            yield experiments.plans, Cell(n, shape, pairing=pairing)
            yield experiments.curvatures, Cell(n, shape)


def measure(experiment: Experiment, cell: Cell, effort: float = 1) -> list[Row]:
    """Run one cell. If it seems past a limit, run it afresh for longer, and keep that result."""
    for factor in (1, 4, 16):
        repetitions = int(REPETITIONS[cell.n] * effort * factor)
        with warnings.catch_warnings(action="ignore"):  # of undefined results, which are scored
            found = experiment(cell, repetitions, generator(experiment.__name__, cell, factor))
            rows = [cell._asdict() | row for row in found]
        if all(excess(row) <= 0 for row in rows):
            break
    return rows
