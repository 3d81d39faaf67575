import numpy as np
import pytest

from plateaux.kernels.lanczos import extreme_eigenvalues


@pytest.mark.parametrize("rows", [0, 3, 32])
@pytest.mark.parametrize("lowest", [-0.01, 0.0, 1.0])
def test_a_long_run_in_single_precision_stays_inside_the_spectrum(lowest, rows):
    spectrum = np.float32(lowest + np.append(np.linspace(0, 1, 2000), 1.5 ** np.arange(1, 9)))
    start = np.random.default_rng(0).standard_normal(len(spectrum), np.float32)
    start, basis = start / np.linalg.norm(start), np.empty((rows, len(start)), np.float32)
    ends = extreme_eigenvalues(spectrum.__mul__, start, 1e-5, 1e-6, 3000, basis)
    assert ends.converged
    np.testing.assert_allclose([ends.lowest, ends.highest], spectrum[[0, -1]], 1e-5, 3e-5)
