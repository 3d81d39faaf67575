import numpy as np
import pytest
from scipy.special import expit

from plateaux.kernels.activations import ACTIVATIONS
from plateaux.kernels.compiler import traced
from plateaux.kernels.tracing import loop


@traced
def apply_activation(name, values, packs):
    for i in loop(0, packs):
        values.store(8 * i, ACTIVATIONS[name].function(values.load(8 * i, 8)))


def applied(name, x):
    values = np.array(x, dtype=float)
    apply_activation(name, values, len(values) // 8)
    return values


def test_tanh_is_within_four_ulp_from_tiny_to_saturated():
    magnitudes = np.concatenate([np.geomspace(1e-300, 1e15, 40_000), np.linspace(0.01, 3, 40_000)])
    x = np.concatenate([magnitudes, -magnitudes])
    assert (np.abs(applied("tanh", x) - np.tanh(x)) <= 4 * np.spacing(np.tanh(abs(x)))).all()


def test_logistic_keeps_its_relative_accuracy_in_the_tail():
    x = np.linspace(-40, 40, 80_000)
    np.testing.assert_allclose(applied("logistic", x), expit(x), rtol=3e-15)


@pytest.mark.parametrize(("name", "low", "middle"), [("tanh", -1, 0), ("logistic", 0, 0.5)])
def test_extremes_saturate_and_nan_stays_nan(name, low, middle):
    x = [-1e60, -1e16, -800, 0, 800, 1e16, 1e60, np.nan]
    np.testing.assert_allclose(applied(name, x), [low] * 3 + [middle, 1, 1, 1, np.nan], atol=3e-16)
