import numpy as np
import pytest
import xarray as xr

from plateaux.studies import findings
from plateaux.studies import hessian_claims as claims

SEEDS, SIZES = 1000, [2, 4, 10]


def curvature(
    converged=(0.8, 1, 1), diagonal=(0, 0.1, 0.9), indefinite=(0, 1, 1), moving=(0, 0, 0)
):
    """Make up Hessians with these shares of runs at each size."""
    rank = xr.DataArray((np.arange(SEEDS) + 0.5) / SEEDS, {"seed": np.arange(SEEDS)})
    converged, diagonal, indefinite, moving = (
        rank < xr.DataArray(list(shares), {"hidden_size": SIZES})
        for shares in (converged, diagonal, indefinite, moving)
    )
    lowest = xr.where(indefinite, -0.01, 0.01)
    highest = xr.ones_like(lowest)
    return xr.Dataset(
        {
            "hessian_eigenvalues": xr.concat([lowest, highest], "mode"),
            "min_diagonal": xr.where(diagonal, -0.001, 0.02),
            "min_eigenvalue": lowest,
            "max_eigenvalue": highest,
            "newton_distance": xr.where(moving, 0.1, 1e-9),
            "converged": converged,
        }
    )


@pytest.mark.parametrize(
    ("rule", "name", "false", "undecidable"),
    [
        (claims.all_converge, "converged", (1, 0.9, 1), (1, 1, 0.99)),
        (claims.smallest_passes, "diagonal", (0.1, 0.1, 0.9), (0.008, 0.1, 0.9)),
        (claims.failures_rise, "diagonal", (0.3, 0.4, 0.4), (0, 0.1, 0.2)),
        (claims.criterion_is_no_minimum, "indefinite", (0, 0, 0), (0, 0, 0.01)),
        (claims.diagonal_finds_them, "diagonal", (0, 0.1, 0.4), (0, 0.1, 0.8)),
    ],
)
def test_a_rule_follows_the_data(rule, name, false, undecidable):
    assert rule(curvature()).verdict == "supported"
    assert rule(curvature(**{name: false})).verdict == "not supported"
    assert rule(curvature(**{name: undecidable})).verdict == "inconclusive"


def test_a_gradient_alone_rules_out_a_minimum():
    sloping = curvature(indefinite=(0, 0, 0), moving=(1, 1, 1))
    assert claims.criterion_is_no_minimum(sloping).verdict == "supported"
    assert not claims.at_a_minimum(sloping).any()
    assert claims.at_a_minimum(curvature()).all("seed").values.tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("moving", "gain", "verdict"),
    [(0, 1, "supported"), (1, 1, "not supported"), (0, 400, "not supported")],
)
def test_passing_shows_a_minimum_only_if_training_gains_nothing(scatter, moving, gain, verdict):
    claim = claims.passing_shows_a_minimum(curvature(moving=(moving, 0, 0)), gain * scatter(SEEDS))
    assert claim.verdict == verdict


@pytest.mark.parametrize(
    ("factor", "minima", "verdict"),
    [
        (2, 200, "supported"),
        (0.5, 200, "supported"),
        (1, 200, "not supported"),
        (1.25, 200, "inconclusive"),
        (2, 3, "inconclusive"),
    ],
)
def test_lesions_are_set_against_those_of_true_minima(scatter, factor, minima, verdict):
    claim = claims.lesions_differ(factor * scatter(SEEDS, 0.2), scatter(minima, 0.2))
    assert claim.verdict == verdict


def test_what_the_diagonal_misses_is_read_from_the_data():
    assert findings.missed_saddles(curvature()).startswith("The diagonal test finds most")
    blind = findings.missed_saddles(curvature(diagonal=(0, 0.1, 0.4)))
    assert blind.startswith("Passing the diagonal test does not show a minimum. At 4 hidden")
    assert "misses 90%" in blind
    assert "misses 60%" in blind
    assert "misses none" in findings.missed_saddles(curvature(indefinite=(0, 0, 0)))
