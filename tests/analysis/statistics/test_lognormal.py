import numpy as np
import pytest
from scipy import optimize

from plateaux.analysis.statistics.aft import lognormal
from plateaux.analysis.statistics.aft.likelihood import OPEN, Bounds, run_terms
from plateaux.analysis.statistics.aft.lognormal import Model

DESIGN = np.array([[1.0, 0], [1, 1], [1, 2]])
# Exact times, gaps between records, a run that had learned at its first record, and censored runs.
LOWER = [[0, 100, 250, 300], [200, 400, 610, 900], [500, 800, 1000, 1000]]
UPPER = [[100, 200, 250, 400], [300, 500, 610, 1000], [600, 900, np.inf, np.inf]]
with np.errstate(divide="ignore"):
    BOUNDS = Bounds(*np.log([[LOWER], [UPPER]]).clip(-OPEN, OPEN))


def test_the_fit_is_that_of_survreg():
    """R: survreg(Surv(lower, upper, type = "interval2") ~ x, dist = "lognormal")."""
    found = lognormal.fit(BOUNDS, DESIGN)
    np.testing.assert_allclose(found.parameters[0], [5.2252591, 0.88996645, -0.6246649], rtol=1e-5)
    errors = np.sqrt(np.diag(found.covariance[0]))
    np.testing.assert_allclose(errors, [0.25726581, 0.21022117, 0.24981666], rtol=1e-5)


def test_cells_are_fitted_as_they_would_be_alone():
    fewer = BOUNDS.without(np.arange(4) == 1)
    together = lognormal.fit(Bounds(*np.concatenate([BOUNDS, fewer], axis=1)), DESIGN)
    alone = [lognormal.fit(one, DESIGN).parameters[0] for one in (BOUNDS, fewer)]
    np.testing.assert_allclose(together.parameters, alone)


@pytest.mark.parametrize("parts", [2, 3])
def test_derivatives_match_finite_differences(parts):
    model = Model([DESIGN] * parts, np.zeros(2 * parts))
    point = np.array([5.5, 0.6, -0.5, 0.2, -1, 0.3])[: 2 * parts]

    def terms(parameters):
        return run_terms(BOUNDS, model.predictors(parameters[None]))

    score, information = lognormal.totals(model, terms(point))
    slope = optimize.approx_fprime(point, lambda x: terms(x).log_likelihood.sum())
    bend = optimize.approx_fprime(point, lambda x: lognormal.totals(model, terms(x))[0][0])
    np.testing.assert_allclose(score[0], slope, atol=1e-4)
    np.testing.assert_allclose(information[0], -bend, atol=1e-4)
