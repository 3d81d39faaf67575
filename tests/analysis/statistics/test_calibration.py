"""A quick, seeded part of analyses/calibration.py, held to the same limits."""

import sys
from pathlib import Path

import pandas as pd
import pytest

sys.path.append(str(Path(__file__).parents[3] / "analyses"))

from coverage_study import experiments, models
from coverage_study.design import measure
from coverage_study.populations import Cell
from coverage_study.scoring import WIDEST, excess


@pytest.mark.parametrize(
    ("experiment", "cell"),
    [
        ("summaries", Cell(3, "skewed")),
        ("summaries", Cell(12, "two-humped", "uneven")),
        ("summaries", Cell(30, "tied", "30%")),
        ("summaries", Cell(1000, "log-normal", "both")),
        ("differences", Cell(5, "skewed", "30%", "unpaired")),
        ("differences", Cell(8, "tied", "70%")),
        ("differences", Cell(30, "two-humped", "both", "partly shared")),
        ("rounded", Cell(30, "log-normal", pairing="unpaired")),
        ("no_differences", Cell(5, "tied", "uneven", "unpaired")),
        ("no_differences", Cell(12, "skewed", "30%")),
        ("exponents", Cell(3, "log-normal", "30%", "unpaired")),
        ("exponents", Cell(30, "log-normal", "diverged", "partly shared")),
        ("exponents", Cell(30, "tied", "70%")),
        ("estimates", Cell(5, "normal")),
        ("estimates", Cell(30, "two-humped")),
        ("bands", Cell(30, "normal")),
        ("plans", Cell(12, "skewed")),
        ("curvatures", Cell(8, "log-normal")),
        ("grids", Cell(5, "log-normal", "30%", "unpaired", "unequal")),
        ("two_groups", Cell(5, "log-normal", pairing="opposed")),
        ("searches", Cell(5, "log-normal", "never", "unpaired")),
        ("searches", Cell(3, "log-normal", "70%", "unpaired")),
        ("between_records", Cell(30, "log-normal")),
        ("delays", Cell(30, "tied", "30%")),
        ("foretelling", Cell(12, "log-normal", "30%")),
    ],
)
def test_intervals_hold_without_being_useless(experiment, cell):
    for row in measure((vars(experiments) | vars(models))[experiment], cell, effort=0.5):
        assert excess(row) <= 0, row
        assert not row.get("width", 0) > WIDEST, row


def test_the_calibration_can_tell_a_method_that_fails():
    rows = pd.DataFrame(measure(experiments.rivals, Cell(30, "tied"), effort=0.1))
    assert rows.set_index("name")["rate"]["SciPy BCa bootstrap, median"] < 0.5
