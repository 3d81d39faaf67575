import numpy as np
import pytest
from scipy import special

from plateaux.kernels import functions
from plateaux.kernels.compiler import traced
from plateaux.kernels.tracing import loop


@traced
def apply(kernel, values, packs):
    for i in loop(0, packs):
        values.store(8 * i, getattr(functions, kernel[0])(values.load(8 * i, 8)))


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
    values = x.astype(dtype)
    expected = reference(values.astype(float))
    apply((name, dtype), values, len(values) // 8)
    np.testing.assert_allclose(values, expected, rtol=6 * np.finfo(dtype).eps)
