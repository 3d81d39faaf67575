"""Every public function refuses an argument of the wrong type, and names it."""

import inspect

import numpy as np
import pytest
import xarray as xr

import plateaux as plx

TIMES = plx.event_times({"a": [10, 20, 30], "b": [40, 50, 60]})
CURVES = xr.DataArray([[9.0, 8, 1], [9, 1, 1]], {"seed": [0, 1], "time": [10, 20, 30]})
# These check their settings together with those of study files and logs.
OWN_CHECKS = ("simulate", "read_")
FUNCTIONS = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (plx, plx.plots)
    for name in module.__all__
    if callable(getattr(module, name)) and not name.startswith(OWN_CHECKS)
}


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_text_flags_and_numbers_are_held_to_their_annotations(function):
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.annotation in (str, bool, int, float, str | None, float | None):
            for wrong in (np.ones(2), xr.Dataset()):
                with pytest.raises(TypeError, match=f"^{name} must be .*, not "):
                    function(**{name: wrong})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plx.compare(TIMES, ["condition"]), "by must be text"),
        (lambda: plx.compare(TIMES, "condition", TIMES), "baseline=this Dataset is not known"),
        (lambda: plx.analyze(TIMES, by=3), "by must be text or a list"),
        (lambda: plx.analyze(TIMES, baseline=np.ones(2)), "none of the conditions"),
        (lambda: plx.survival(TIMES, at=["soon"]), "at must be a number or a list"),
        (lambda: plx.hessian_statistics([[1]], tolerance="tiny"), "tolerance must be a number"),
        (lambda: plx.estimate(CURVES, rng=-1), "rng must be a whole number"),
        (lambda: plx.principal_components(np.eye(3), True), "components must be a whole number"),
        (lambda: plx.simulate(initial_weights=TIMES), "initial_weights must be one array"),
        (lambda: plx.simulate(progress="no"), "progress must be true or false"),
        (lambda: plx.Recorder(record=None), "record must be text or a list"),
        (lambda: plx.plots.figure(width=np.nan), "width=nan must be a finite number"),
    ],
)
def test_a_wrong_argument_is_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_a_cell_of_a_result_serves_as_a_number():
    times = xr.DataArray([30, 20], {"seed": [0, 1]})
    aligned = plx.align(CURVES, times, before=times.chunk().min(), after=np.int8(0), step=times[1])
    assert aligned["lag"].values.tolist() == [-20, 0]


def test_a_list_of_the_annotated_type_passes():
    assert plx.survival(TIMES, at=[15, np.float64(45)])["time"].values.tolist() == [15, 45]


@pytest.mark.parametrize("level", [0, 1])
def test_a_fraction_lies_strictly_between_0_and_1(level):
    with pytest.raises(ValueError, match="between 0 and 1"):
        plx.summarize(TIMES, confidence_level=level)
