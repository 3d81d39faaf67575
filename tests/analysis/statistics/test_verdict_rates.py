"""A quick, seeded part of the calibration of verdicts, held to the same limits."""

import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[3] / "analyses"))

from coverage_study import verdicts

NO_DIFFERENCE = {
    "3 against 3, labelled": 3000,
    "5 seeds, pairing −0.8": 3000,
    "12 seeds, pairing −0.8": 1000,
    "3 wide runs against 12": 3000,
    "3 against 30, two humps": 500,
    "4 cells of 3, labelled": 3000,
    "10 seeds, the slowest 80% pruned": 200,
    "5 seeds, logged every 10 and 1,000": 500,
}
DIFFERENCES = {
    "1.5× over 4 cells of 3": 1000,
    "the same, labelled": 3000,
    "3×, 3 against 3": 2000,
    "3×, 3 against 3, labelled": 3000,
    "1.3×, 5 seeds, pairing 0.98": 200,
    "1.3×, 100 seeds, logged every half median": 200,
    "15% against 45% of 60 learn, horizon 3,000": 200,
}


@pytest.mark.parametrize(("name", "studies"), NO_DIFFERENCE.items())
def test_false_verdicts_are_rare(name, studies):
    assert verdicts.measure(verdicts.NO_DIFFERENCE[name], studies)["any"] <= verdicts.MOST_FALSE


@pytest.mark.parametrize(("name", "studies"), DIFFERENCES.items())
def test_true_differences_are_found(name, studies):
    design, verdict, power = verdicts.DIFFERENCES[name]
    assert verdicts.measure(design, studies)[verdict] >= power


def test_more_learners_by_a_near_horizon_are_rarely_called_faster():
    design, _, _ = verdicts.DIFFERENCES["30% against 80% of 10 learn, horizon 2,000"]
    assert verdicts.measure(design, 1000)["faster"] <= verdicts.MOST_FALSE


def test_the_fastest_level_stays_a_contender():
    share, _ = verdicts.kept(verdicts.FIELDS["6 equal levels, 3 seeds"], 1000)
    assert share >= 0.94
