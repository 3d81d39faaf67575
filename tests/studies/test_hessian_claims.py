import numpy as np
import pytest
import xarray as xr

from plateaux.studies import findings
from plateaux.studies import hessian_claims as claims

SEEDS, SIZES = 1000, [2, 4, 10]


def curvature(converged=(0.8, 1, 1), diagonal=(0, 0.1, 0.9), indefinite=(0, 1, 1)):
    """Make up Hessians with these shares of runs at each size."""
    rank = xr.DataArray((np.arange(SEEDS) + 0.5) / SEEDS, {"seed": np.arange(SEEDS)})
    converged, diagonal, indefinite = (
        rank < xr.DataArray(list(shares), {"hidden_size": SIZES})
        for shares in (converged, diagonal, indefinite)
    )
    lowest = xr.where(indefinite, -0.01, 0.01)
    highest = xr.ones_like(lowest)
    return xr.Dataset(
        {
            "hessian_eigenvalues": xr.concat([lowest, highest], "mode"),
            "min_diagonal": xr.where(diagonal, -0.001, 0.02),
            "max_eigenvalue": highest,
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


@pytest.mark.parametrize(
    ("factor", "failing", "verdict"),
    [
        (2, 0.4, "supported"),
        (0.5, 0.4, "supported"),
        (1, 0.4, "not supported"),
        (1.25, 0.4, "inconclusive"),
        (2, 0, "inconclusive"),
    ],
)
def test_lesions_differ(scatter, factor, failing, verdict):
    one_size = curvature(diagonal=(0, 0, failing)).sel(hidden_size=10)
    loss = scatter(SEEDS, 0.2) * xr.where(one_size["min_diagonal"] < 0, factor, 1)
    damage = loss.expand_dims(lesion=2).to_dataset(name="lesion_loss")
    assert claims.lesions_differ(one_size, damage).verdict == verdict


def test_what_the_diagonal_misses_is_read_from_the_data():
    assert findings.missed_saddles(curvature()).startswith("The diagonal test finds most")
    blind = findings.missed_saddles(curvature(diagonal=(0, 0.1, 0.4)))
    assert blind.startswith("Passing the diagonal test does not show a minimum. At 4 hidden")
    assert "misses 90%" in blind
    assert "misses 60%" in blind
    assert "misses none" in findings.missed_saddles(curvature(indefinite=(0, 0, 0)))
