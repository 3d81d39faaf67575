import numpy as np
import pytest
import xarray as xr

from plateaux import estimate
from plateaux.studies.verdicts import JOINT_LEVEL, Check, Claim, Variation, joint


def interval(lower, upper, level=0.95, n=100):
    numbers = {"estimate": (lower + upper) / 2, "estimate_confidence": level, "n_runs": n}
    return xr.Dataset(numbers | {"estimate_ci": ("ci_bound", [lower, upper])})


@pytest.mark.parametrize(
    ("limits", "margins", "verdict"),
    [
        ((3, 4), {"above": 2}, "supported"),
        ((3, np.inf), {"above": 2}, "supported"),
        ((1, 4), {"above": 2}, "inconclusive"),
        ((1, 1.9), {"above": 2}, "not supported"),
        ((1, 1.9), {"below": 2}, "supported"),
        ((0.9, 1.1), {"above": 0.8, "below": 1.25}, "supported"),
        ((0.5, 2), {"above": 0.8, "below": 1.25}, "inconclusive"),
        ((0.9, 1.1), {"above": 0.8, "below": 1.25, "outside": True}, "not supported"),
        ((0.5, 0.7), {"above": 0.8, "below": 1.25, "outside": True}, "supported"),
        ((0.5, 2), {"above": 0.8, "below": 1.25, "outside": True}, "inconclusive"),
        ((np.nan, np.nan), {"above": 2}, "inconclusive"),
    ],
)
def test_a_verdict_needs_the_whole_interval_on_one_side(limits, margins, verdict):
    assert Check("", interval(*limits), **margins).verdict == verdict


@pytest.mark.parametrize("weakness", [{"level": 0.875}, {"level": np.nan}, {"n": 5}])
def test_a_weak_interval_decides_nothing(weakness):
    assert Check("", interval(3, 4, **weakness), above=2).verdict == "inconclusive"


def test_a_claim_is_as_good_as_its_worst_check():
    passed, narrowly, unsure, failed = (
        Check("", interval(*limits), above=2) for limits in [(8, 9), (3, 4), (1, 30), (0, 1)]
    )
    assert Claim("", "", [passed, narrowly]).verdict == "supported"
    assert Claim("", "", [passed, unsure]).verdict == "inconclusive"
    assert Claim("", "", [passed, unsure, failed]).verdict == "not supported"
    assert [failed.room, unsure.room, narrowly.room, passed.room] == sorted(
        check.room for check in (passed, narrowly, unsure, failed)
    )


def test_rules_are_worded_from_their_margins():
    effect = interval(0, 1)
    assert Check("", effect, above=0.8, share=True).rule == "above 80%"
    assert Check("", effect, below=1.25).rule == "below 1.25"
    assert Check("", effect, 0.8, 1.25, outside=True).rule == "outside 0.8 to 1.25"


def test_a_joint_interval_covers_the_ratio_even_if_its_parts_move_against_each_other():
    scores = xr.DataArray(np.random.default_rng(0).normal(size=(200, 30)), dims=("trial", "seed"))
    top, bottom = (
        estimate(values, "median", confidence_level=JOINT_LEVEL)
        for values in (3 * np.exp(scores), np.exp(-scores))
    )
    ratios = [joint(np.divide, top.isel(trial=i), bottom.isel(trial=i)) for i in range(200)]
    lower, upper = np.transpose([ratio["estimate_ci"].values for ratio in ratios])
    assert np.mean((lower <= 3) & (upper >= 3)) >= 0.94
    assert ratios[0]["estimate_confidence"] == 0.95


def test_a_claim_turns_on_a_setting_only_if_it_is_both_supported_and_refuted():
    def claims(**values):
        effects = {name: interval(value, value + 0.1) for name, value in values.items()}
        return [Claim("", name, [Check("", one, above=1)]) for name, one in effects.items()]

    at = {"low": claims(a=2, b=2, c=0), "high": claims(a=0, b=0.96, c=0)}
    assert Variation("the scale", at, "").turning == {"a"}
