"""Which cells are run, and how often."""

import time
import warnings
from collections.abc import Callable, Iterator
from itertools import product

import numpy as np

from coverage_study import experiments, models
from coverage_study.populations import CENSORING, PAIRING, SHAPES, VERY_SKEWED, Cell, generator
from coverage_study.scoring import Row, excess

REPETITIONS = {3: 600, 5: 600, 8: 600, 12: 600, 30: 400, 100: 300, 1000: 150}

Experiment = Callable[[Cell, int, np.random.Generator], Iterator[Row]]


# Shape, censoring, pairing and spreads of the regressions.
_DESIGNS = [
    ("log-normal", "0%", "paired", "equal"),
    ("log-normal", "0%", "unpaired", "wider and fewer"),
    ("log-normal", "30%", "unpaired", "unequal"),
    ("log-normal", "70%", "unpaired", "equal"),
    ("log-normal", "never", "unpaired", "equal"),
    ("skewed", "both", "partly shared", "equal"),
    ("two-humped", "0%", "unpaired", "equal"),
    ("two-humped", "uneven", "unpaired", "equal"),
    ("tied", "30%", "unpaired", "equal"),
]


def cells() -> Iterator[tuple[Experiment, Cell]]:
    """Yield every cell. To save time, slow experiments and kinds of pairing take turns."""
    for first, n in enumerate(REPETITIONS):
        for turn, (censoring, shape) in enumerate(product(CENSORING, SHAPES), first):
            yield experiments.summaries, Cell(n, shape, censoring)
            cell = Cell(n, shape, censoring, PAIRING[turn % 3])
            slot = (turn + turn // len(SHAPES)) % (8 if n == 1000 else 4)
            if slot == 0 or (censoring == "0%" and n < 1000):
                yield experiments.differences, cell
            if slot == 1:
                yield experiments.no_differences, cell
            if slot in (2, 3) and censoring != "100%":
                yield experiments.exponents, cell
            if censoring in ("0%", "70%") and n in (5, 30):
                yield experiments.rivals, cell
        yield experiments.rounded, Cell(n, "log-normal", pairing="unpaired")
        for shape in ("normal", *SHAPES, VERY_SKEWED) if n < 1000 else ["normal", "skewed"]:
            yield experiments.estimates, Cell(n, shape)
        for shape in (
            ("normal", "log-normal", "skewed", "two-humped") if n < 100 else ["log-normal"]
        ):
            yield experiments.bands, Cell(n, shape)
        for shape, pairing in (("log-normal", "unpaired"), ("skewed", "paired")):
            if n < 1000:
                yield experiments.plans, Cell(n, shape, pairing=pairing)
            yield experiments.curvatures, Cell(n, shape)
        yield models.between_records, Cell(n, "log-normal")
        for shape, censoring in product(("log-normal", "skewed", "tied"), ("0%", "30%")):
            yield models.delays, Cell(n, shape, censoring)
            if n < 1000 and shape != "skewed":
                yield models.foretelling, Cell(n, shape, censoring)
        if n < 1000:
            yield from _regressions(n)


def _regressions(n: int) -> Iterator[tuple[Experiment, Cell]]:
    yield models.laws, Cell(n, "log-normal", pairing="unpaired")
    yield models.two_groups, Cell(n, "log-normal", pairing="opposed")
    for design in _DESIGNS:
        cell = Cell(n, *design)
        yield models.grids, cell
        yield models.two_groups, cell
        if cell.pairing == "unpaired" and cell.spreads != "wider and fewer":
            yield models.searches, cell


def measure(experiment: Experiment, cell: Cell, effort: float = 1) -> list[Row]:
    """Run one cell. If it seems past a limit, run it afresh for longer, and keep that result."""
    start = time.process_time()
    for factor in (1, 4, 12):
        repetitions = int(REPETITIONS[cell.n] * effort * factor)
        with warnings.catch_warnings(action="ignore"):  # of undefined results, which are scored
            found = experiment(cell, repetitions, generator(experiment.__name__, cell, factor))
            rows = [cell._asdict() | row for row in found]
        if not any(excess(row) > 0 for row in rows):
            break
    return [row | {"seconds": (time.process_time() - start) / len(rows)} for row in rows]
