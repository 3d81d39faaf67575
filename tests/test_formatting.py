import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plateaux import formatting

SUFFIXES = {"−": "-", ",": "", "∞": "inf", "k": "e3", "M": "e6", "B": "e9", "T": "e12", "%": "e-2"}
positive = st.floats(1e-300, 1e300)


def read(text):
    return float(text.translate(str.maketrans(SUFFIXES)))


@given(st.floats(allow_nan=False) | st.floats(99, 1e16) | st.integers(-(10**13), 10**13))
def test_a_number_reads_back_to_three_digits_and_is_short(value):
    text = formatting.number(value)
    assert len(text) <= 10 and (abs(value) > 1e308 or read(text) == pytest.approx(value, rel=5e-3))


@pytest.mark.parametrize(
    ("value", "text"),
    [
        *((99.96, "100"), (999_999, "999,999"), (999_999.6, "1M"), (1_234_567, "1.23M")),
        *((999_600_000, "1B"), (1.5e12, "1.5T"), (2e15, "2e+15"), (-math.inf, "−∞"), (-0.0, "0")),
    ],
)
def test_numbers_at_the_ends_of_each_notation(value, text):
    assert formatting.number(value) == text


@given(positive, positive, st.integers(1, 4))
def test_rounded_limits_hold_the_interval_and_little_more(lower, upper, digits):
    low, high = formatting.outwards(lower, upper, digits)
    assert lower / (1 + 10 ** (1 - digits)) <= low * (1 + 1e-8) and low <= lower * (1 + 1e-8)
    assert upper <= high * (1 + 1e-8) and high <= upper * (1 + 10 ** (1 - digits)) * (1 + 1e-8)
    assert low == pytest.approx(formatting.significant(low, digits), rel=1e-12)


@given(st.floats(1e-9, 1 - 1e-9))
def test_a_share_is_never_rounded_to_all_or_none(share):
    assert 0 < (shown := read(formatting.percent(share))) < 1 and abs(shown - share) <= 0.00501


@given(st.floats(0.5, 1))
def test_a_confidence_level_is_never_overstated(level):
    assert level - 0.001 < read(formatting.confidence(level)) <= level + 1e-8


@given(st.lists(st.floats(), max_size=4))
def test_any_ticks_can_be_written(values):
    assert len(formatting.numbers(values)) == len(values)


@pytest.mark.parametrize(
    ("count", "text"),
    [(0, ""), (1, "a"), (2, "a or b"), (6, "a, b, c, d, e or f"), (7, "a, b, c, d, e or 2 more")],
)
def test_lists(count, text):
    assert formatting.some("abcdefg"[:count], "or") == text
