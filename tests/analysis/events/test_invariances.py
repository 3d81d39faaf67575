"""Units change nothing."""

import numpy as np
import pytest
from curve_shapes import T, curves, noisy, stairs, step
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import plateaux as plx

FACTORS = st.floats(1e-9, 1e9)
FEW = settings(max_examples=settings().max_examples * 4 // 5)


@st.composite
def studies(draw):
    """Noisy losses of two conditions with three seeds, each of a random shape."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    at, depth = rng.uniform(500, 9000), rng.uniform(0.02, 0.9)
    shapes = [
        step(at, after=depth),
        1 - (1 - depth) * expit((T - at) / (0.05 * at)),
        depth + np.exp(-T / at),
        stairs([at / 3, at], [1, 0.5, depth / 2]),
        1 + 5 * np.exp(-T / 25),
        np.ones_like(T),
    ]
    clean = rng.choice(shapes, 6)
    values = clean * rng.lognormal(0, rng.uniform(0.001, 0.15), clean.shape)
    values[rng.random(values.shape) < rng.choice([0, 0.3])] = np.nan
    return curves(values).coarsen(seed=3).construct(seed=("arm", "seed"))


def assert_same(times, expected, factor=1):
    assert times["status"].values.tolist() == expected["status"].values.tolist()
    for name in ("critical_time", "resolution", "width"):
        np.testing.assert_allclose(times[name], factor * expected[name], rtol=1e-5)


@FEW
@given(studies(), FACTORS)
def test_the_unit_of_time(loss, factor):
    rescaled = loss.assign_coords(time=factor * T)
    assert_same(plx.critical_time(rescaled), plx.critical_time(loss), factor)


@FEW
@given(studies(), FACTORS)
def test_the_unit_of_a_loss(loss, factor):
    assert_same(plx.critical_time(factor * loss), plx.critical_time(loss))


@FEW
@given(studies(), FACTORS, st.floats(-1e3, 1e3))
def test_the_unit_and_offset_of_a_reward(loss, factor, offset):
    reward = -loss.rename("reward")
    assert_same(plx.critical_time(factor * (reward + offset)), plx.critical_time(reward))


@pytest.mark.parametrize(("factor", "offset"), [(1, 0), (1e-3, 0), (0.1, 0.3), (7.3, -1e4)])
def test_a_clean_or_a_flat_reward_in_any_unit(factor, offset):
    reward = np.array([step(3000, T, 0, 1), np.zeros_like(T), noisy(np.ones_like(T), 1)[0]])
    times = plx.critical_time(curves(factor * reward + offset, name="reward", dim="task"))
    assert times["critical_time"].values.tolist() == [3000, np.inf, np.inf]
