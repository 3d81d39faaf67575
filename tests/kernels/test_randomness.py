import numpy as np
from scipy import stats

from plateaux.kernels.compiler import traced
from plateaux.kernels.normals import normal_pairs
from plateaux.kernels.randomness import Purpose, permutations, stream_keys, uniform, words
from plateaux.kernels.tracing import loop


def test_words_are_splitmix64():
    state, expected = 1234567, []
    for _ in range(5):
        state = z = (state + 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        expected.append(z ^ z >> 31)
    assert words(1234567, np.arange(5)).tolist() == expected


def test_neighbouring_seeds_draw_independent_uniform_numbers():
    draws = uniform(stream_keys(np.arange(20), Purpose.UNIFORM)[:, None], np.arange(10_000))
    assert stats.kstest(draws.ravel(), "uniform").pvalue > 0.01
    assert np.abs(np.corrcoef(draws) - np.eye(20)).max() < 0.04


def test_every_permutation_is_equally_likely():
    orders = permutations(stream_keys(np.arange(24_000), Purpose.SHUFFLE), 4)
    distinct, counts = np.unique(orders, axis=0, return_counts=True)
    assert (np.sort(distinct) == np.arange(4)).all()
    assert len(counts) == 24
    assert stats.chisquare(counts).pvalue > 0.01


@traced
def draw_pairs(width, drawn, packs, out):
    for i in loop(0, packs):
        for side, normal in enumerate(normal_pairs(drawn.load(i * width, width))):
            out.store((2 * i + side) * width, normal.to("float64"))


def test_a_word_gives_two_independent_normal_numbers():
    found = np.empty((10_000, 2, 8))
    draw_pairs(8, words(1, np.arange(80_000)), len(found), found)
    x, y = found[:, 0].ravel(), found[:, 1].ravel()
    assert stats.kstest(x**2 + y**2, "chi2", (2,)).pvalue > 0.01
    assert stats.kstest(np.arctan2(y, x), "uniform", (-np.pi, 2 * np.pi)).pvalue > 0.01
