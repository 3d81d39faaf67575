import numpy as np
from scipy import stats

from plateaux.kernels.randomness import Purpose, permutations, stream_keys, uniform, words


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
