"""Elementary functions, activations and losses against NumPy, SciPy and finite differences."""

import numpy as np
import pytest
from scipy import special

from plateaux.kernels import functions
from plateaux.kernels.activations import ACTIVATIONS
from plateaux.kernels.compiler import traced
from plateaux.kernels.losses import LOSSES, is_correct
from plateaux.kernels.packing import Packing
from plateaux.kernels.tracing import loop


@traced
def apply(kernel, values, packs):
    function, _ = kernel
    for i in loop(0, packs):
        values.store(8 * i, function(values.load(8 * i, 8)))


def applied(function, x, dtype="float64"):
    values = np.array(x, dtype)
    apply((function, dtype), values, len(values) // 8)
    return values


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("name", "reference", "x"),
    [
        ("exp", np.exp, np.linspace(-8, 8, 8000)),
        ("tanh", np.tanh, np.geomspace(1e-20, 1e6, 8000)),
        ("log", np.log, np.geomspace(1e-30, 1e30, 8000)),
        ("scaled_erf", lambda x: special.erf(x / np.sqrt(2)), -np.geomspace(1e-20, 1e30, 8000)),
    ],
)
def test_functions_are_within_a_few_roundings(name, reference, x, dtype):
    expected = reference(x.astype(dtype).astype(float))
    found = applied(getattr(functions, name), x, dtype)
    np.testing.assert_allclose(found, expected, rtol=6 * np.finfo(dtype).eps)


@pytest.mark.parametrize(("side", "reference"), [(0, np.sin), (1, np.cos)])
def test_sine_and_cosine_over_half_a_turn(side, reference):
    x = np.linspace(-np.pi / 2, np.pi / 2, 800)
    found = applied(lambda x: functions.sine_and_cosine(x)[side], x)
    np.testing.assert_allclose(found, reference(x), rtol=0, atol=5e-7)


def test_tanh_is_within_four_ulp_from_tiny_to_saturated():
    magnitudes = np.concatenate([np.geomspace(1e-300, 1e15, 40_000), np.linspace(0.01, 3, 40_000)])
    x = np.concatenate([magnitudes, -magnitudes])
    errors = np.abs(applied(functions.tanh, x) - np.tanh(x))
    assert (errors <= 4 * np.spacing(np.tanh(abs(x)))).all()


def test_logistic_keeps_its_relative_accuracy_in_the_tail():
    x = np.linspace(-40, 40, 80_000)
    np.testing.assert_allclose(applied(functions.logistic, x), special.expit(x), rtol=3e-15)


@pytest.mark.parametrize(("name", "low", "middle"), [("tanh", -1, 0), ("logistic", 0, 0.5)])
def test_extremes_saturate_and_nan_stays_nan(name, low, middle):
    found = applied(getattr(functions, name), [-1e60, -1e16, -800, 0, 800, 1e16, 1e60, np.nan])
    np.testing.assert_allclose(found, [low] * 3 + [middle, 1, 1, 1, np.nan], atol=3e-16)


@traced
def with_derivatives(_, x, out):
    field = x.load(0, 8)
    for row, activation in enumerate(ACTIVATIONS.values()):
        output = activation.function(field)
        found = output, activation.slope(field, output), activation.curvature(field, output)
        for order, value in enumerate(found):
            out.store((3 * row + order) * 8, value)


def test_slopes_and_curvatures_are_finite_differences():
    x, step = np.linspace(-2, 2.5, 8), 1e-5
    below, at, above = found = np.empty((3, len(ACTIVATIONS), 3, 8))
    for shift, out in zip((-step, 0, step), found, strict=True):
        with_derivatives(None, x + shift, out)
    np.testing.assert_allclose(at[:, 1:], (above - below)[:, :2] / (2 * step), atol=1e-7)


@traced
def score(size, outputs, targets, out):
    packing = Packing(lanes=1, span=4)
    units = packing.units(outputs, size), packing.units(targets, size)
    out.store(0, LOSSES["cross_entropy"](*units).value.first)
    out.store(1, is_correct(*units).first)


@pytest.mark.parametrize(
    ("outputs", "targets", "loss", "right"),
    [
        ([1000, 0, 2000], [1, 0, 0], 1000, 0),
        ([5, 5, -900], [1, 0, 0], np.log(2), 0),
        ([-900, -901, -5000], [1, 0, 0], np.log1p(np.exp(-1)), 1),
        ([-1000], [1], 1000, 0),
        ([0], [-1], np.log(2), 0),
        ([-1], [-1], np.log1p(np.exp(-1)), 1),
    ],
)
def test_huge_outputs_do_not_overflow_and_a_tie_counts_as_wrong(outputs, targets, loss, right):
    padded = (np.pad(np.array(one, float), (0, 4 - len(one))) for one in (outputs, targets))
    found = np.empty(2)
    score(len(outputs), *padded, found)
    assert found == pytest.approx([loss, right])
