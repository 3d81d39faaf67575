import numpy as np
import pytest
import xarray as xr

import plateaux as plx
from plateaux.variables import CLOCKS, VARIABLES, labelled


@pytest.fixture(scope="module")
def results():
    runs = plx.simulate(
        8, 60_000, learning_rate=[0.1, 0.2], record=["loss", "coherence", "weights"]
    )
    patterns = plx.simulate_patterns("xor", seeds=4, steps=2000)
    times = plx.critical_time(runs)
    curvature = plx.hessian(patterns, matrix=True)
    weights = runs["weights"].isel(seed=[0])
    return {
        "simulate": runs,
        "simulate_patterns": patterns,
        "simulate_series": plx.simulate_series(np.sin(np.arange(500)), seeds=2, steps=1000),
        "critical_time": times,
        "thresholds": plx.critical_time(runs, threshold=[0.01]),
        "all_transitions": plx.critical_time(runs, all_transitions=True),
        "event_times": plx.event_times({"a": [1, 2]}),
        "summarize": plx.summarize(times),
        "survival": plx.survival(times),
        "compare": plx.compare(times, "learning_rate"),
        "scaling": plx.scaling(times, "learning_rate"),
        "contenders": plx.contenders(times, "learning_rate"),
        "regress": plx.regress(times, "log(learning_rate)"),
        "delay": plx.delay(plx.critical_time(runs, threshold=0.02), times),
        "precursors": plx.precursors(runs[["loss", "coherence"]], times),
        "peak_time": plx.peak_time(runs["coherence"]),
        "seeds_needed": plx.seeds_needed(times, "learning_rate"),
        "estimate": plx.estimate(runs["loss"]),
        "align": plx.align(runs, times, before=1000, after=1000),
        "coherence_peak": plx.coherence_peak(runs),
        "coherence": plx.coherence(weights, window=5000),
        "direction_cosine": plx.direction_cosine(weights, window=5000),
        "principal_components": plx.principal_components(weights),
        "learned_map": plx.learned_map(runs),
        "lesion": plx.lesion(patterns),
        "random lesions": plx.lesion(patterns, fraction=[0.1]),
        "hessian": curvature,
        "hessian_statistics": plx.hessian_statistics(curvature),
    }


def test_everything_that_a_public_function_returns_has_a_long_name(results):
    unnamed = [
        (source, name)
        for source, result in results.items()
        for name, array in xr.merge([result]).variables.items()
        if "long_name" not in array.attrs
    ]
    assert unnamed == []


def test_a_variable_has_the_dimensions_that_it_declares(results):
    lacking = [
        (source, name, VARIABLES[name].dims)
        for source, result in results.items()
        for name, array in xr.merge([result]).data_vars.items()
        # Aligned runs have the clock `lag`, and any run may be taken at a single time.
        if name in VARIABLES
        and not set(VARIABLES[name].dims) <= {*array.coords, *array.dims, *CLOCKS}
    ]
    # The function gives the cosines themselves, and a simulation counts them in bins.
    assert lacking == [("direction_cosine", "direction_cosine", ("time", "cosine"))]


def test_an_interval_and_its_level_are_named_after_their_estimate():
    data = labelled(xr.Dataset({"speedup_ci": 1, "speedup_confidence": 1, "speedup_of_mine": 1}))
    assert [array.attrs.get("long_name") for array in data.values()] == [
        "confidence interval: speed-up",
        "confidence level: speed-up",
        None,
    ]
