"""Hypothesis strategies for datasets of every kind that plateaux produces, with any values."""

import numpy as np
import xarray as xr
from hypothesis import strategies as st

from plateaux.variables import STATUSES, labelled, provenance

# For each kind: the dimensions that a variable has beyond the run's, and its type.
KINDS = {
    "simulate": {
        "loss": ("time", float),
        "coherence": ("time window", float),
        "direction_cosine": ("time cosine", np.float32),
        "weights": ("weights_time parameter", float),
        "converged": ("", bool),
    },
    "read_logs": {"train/loss": ("time", float), "val acc (%) ": ("time", float)},
    "critical_time": {"critical_time": ("", float), "status": ("", str), "relapsed": ("", bool)},
    "hessian": {"hessian_eigenvalues": ("mode", float), "n_parameters": ("", int)},
    "summarize": {"median_time_ci": ("ci_bound", float), "n_runs": ("", int)},
}
AXES = {
    "time": [500, 1000, 1200],
    "weights_time": [1200],
    "window": [500, 50],
    "cosine": [-0.5, 0.5],
    "parameter": ["L1.W[000,000]", "L1.b", "L2.W[000,000]"],
    "ci_bound": ["lower", "upper"],
}

words = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=5)
attributes = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=2),
    max_leaves=3,
)


def labels(elements):
    return st.lists(elements, min_size=1, max_size=3, unique=True)


@st.composite
def results(draw, kind):
    coords = {"r": sorted(draw(labels(st.floats(0.1, 2)))), "input_type": draw(labels(words))}
    if kind != "summarize":
        numbers = labels(st.integers(0, 2**63 - 1)).map(sorted)
        coords["seed"] = draw(numbers | labels(words) if kind == "read_logs" else numbers)
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    run_dims = list(coords)

    def variable(inner, dtype):
        dims = run_dims + inner.split()
        coords.update({dim: AXES[dim] for dim in dims if dim in AXES})
        shape = [len(coords.get(dim, "abc")) for dim in dims]
        pools = {str: STATUSES, bool: [True, False], int: [0, -1, 2**62 + 1]}
        pool = pools.get(dtype, [*rng.normal(size=9), np.nan, np.inf, -np.inf, -0.0])
        return dims, rng.choice(np.array(pool, dtype), shape)

    variables = {name: variable(*layout) for name, layout in KINDS[kind].items()}
    if "seed" in coords:
        coords |= {name: variable("", float) for name in ("last_time", "diverged_at")}
    if kind == "simulate":
        variables["series"] = "sample", rng.random(4)
    attrs = draw(st.dictionaries(words, attributes, max_size=3))
    attrs |= provenance(kind, {"learning_rate": 0.05, "stop_below": None, "record": ["loss"]})
    return labelled(xr.Dataset(variables, coords | {"bias": "shared"}, attrs))


def assert_unchanged(actual, expected):
    """Also compare what xarray's own check passes over: types, and the bits of numbers."""
    xr.testing.assert_identical(actual, expected)
    for name, variable in expected.variables.items():
        got, wanted = actual[name].to_numpy(), variable.to_numpy()
        if wanted.dtype.kind in "biufc":
            assert (got.dtype, got.tobytes()) == (wanted.dtype, wanted.tobytes()), name
