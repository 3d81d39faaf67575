import inspect
import itertools
import re

import numpy as np
import pytest
import xarray as xr

import plateaux as plx
from plateaux.simulation.conditions import COMMON
from plateaux.simulation.problems.catalogue import BUILT_IN
from plateaux.simulation.recording import RecordSettings


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"r": 2.1}, r"r must be a number in \(0, 2\].*2.1"),
        ({"r": [1.9, np.nan]}, "r must be"),
        ({"r": "1.9"}, "r must be"),
        ({"r": []}, "empty list"),
        ({"r": [1.9, 1.9000000000000001]}, "1.9 more than once"),
        ({"seeds": 0}, "seeds must be a whole number from 1"),
        ({"seeds": []}, "empty list"),
        ({"seeds": [-1]}, "from 0"),
        ({"seeds": True}, "whole number"),
        ({"seeds": 10**12}, "10,000,000"),
        ({"input_type": "random"}, "choose from tent, uniform"),
        ({"hidden_size": 2.5}, "whole number"),
        ({"steps": [10, 20]}, "one value"),
        ({"steps": np.inf}, "whole number"),
        ({"record": ["wieghts"]}, "unknown"),
        ({"weight_group": "layer9"}, "layer3"),
        ({"momentum": 1}, r"\[0, 1\)"),
        ({"workers": 0}, "workers"),
        ({"initial_weights": [1, 2]}, "give 17 values"),
        ({"initial_weights": [np.nan] * 17}, "NaN"),
        ({"initial_weights": xr.DataArray([1.0], dims="unit")}, "must cover"),
        ({"seeds": 10**6, "steps": 10**8}, "GB of memory.*output="),
        ({"hidden_size": range(1, 1001), "seeds": 10**4}, "GB of memory"),
        ({"steps": 10**10, "record_every": 1}, "raise record_every"),
        ({"hidden_size": 1000, "record_every": 1, "window": 10**6, "seeds": 1}, "shorter windows"),
    ],
)
def test_bad_settings_are_refused_with_the_cause(settings, message):
    with pytest.raises(ValueError, match=message):
        plx.simulate(**settings)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plx.simulate_series([1.0, np.nan, 2]), r"position \[1\]"),
        (lambda: plx.simulate_series([2.0] * 9), "never changes"),
        (lambda: plx.simulate_series(np.eye(3)), "single column"),
        (lambda: plx.simulate_series([1, 2], embedding=2), "longer series"),
        (lambda: plx.simulate_series(["a"]), "array of numbers"),
        (lambda: plx.simulate_series(np.ma.masked_equal([1, -99, 2], -99)), r"position \[1\]"),
        (lambda: plx.simulate_series(np.array([1j, 2, 3])), "complex"),
        (lambda: plx.simulate_series(np.arange(9).astype("datetime64[D]")), "dates"),
        (lambda: plx.simulate(overwrite="no"), "true or false"),
        (lambda: plx.simulate_series([1, 2, 3], r=2), "no setting 'r'.*problem.*TentMap"),
        (lambda: plx.simulate_patterns(targets="y"), "goes with a file as data or patterns"),
        (lambda: plx.simulate_series([1, 2, 3], optimizer="adam"), "simulate_problem"),
        (lambda: plx.simulate_patterns("and"), "parity16"),
        (lambda: plx.simulate_patterns((np.eye(3), [0, 1])), "3 rows of inputs but 2"),
        (lambda: plx.simulate(executor="dask"), "concurrent.futures"),
    ],
)
def test_bad_data_is_refused_with_the_cause(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_targets_out_of_reach_are_pointed_out():
    with pytest.warns(UserWarning, match="cannot reach"):
        plx.simulate_patterns(([0, 1], [-1, 1]), seeds=1, steps=1)


def test_lists_become_dimensions_that_computed_values_select():
    runs = plx.simulate([7, 3], 1e3, np.linspace(1.5, 2, 6), learning_rate=(0.1,), bias="unit")
    assert runs["loss"].dims == ("r", "input_type", "hidden_size", "learning_rate", "seed", "time")
    assert runs.sel(r=1.8)["seed"].values.tolist() == [7, 3]
    assert '"bias": "unit"' in runs.attrs["settings"]


def test_single_precision_values_select_as_typed():
    assert plx.simulate(1, 1, np.float32([1.9]))["r"] == 1.9


def test_parity_has_every_pattern():
    runs = plx.simulate_patterns("parity3", seeds=1, steps=1)
    assert len(np.unique(runs["pattern_inputs"], axis=0)) == 8
    assert (runs["pattern_inputs"].sum("input_unit") % 2 == runs["pattern_targets"]).all()


def test_labelled_initial_weights_are_matched_by_label():
    first = plx.simulate(3, 100, hidden_size=[2, 3])["final_weights"]
    options = {"hidden_size": [3, 2], "learning_rate": 1e-300, "initial_weights": first.T}
    again = plx.simulate([2, 0], 1, **options)["final_weights"]
    np.testing.assert_array_equal(again, first.sel(seed=[2, 0], hidden_size=[3, 2]))


def test_weights_from_one_condition_start_any_other():
    first = plx.simulate(2, 100, 1.9, "tent")["final_weights"]
    again = plx.simulate(2, 1, [1.8, 2], "uniform", learning_rate=1e-300, initial_weights=first)
    np.testing.assert_array_equal(again["final_weights"], [first[0], first[0]])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"hidden_size": 2}, "larger network"),
        ({"hidden_size": 4}, r"lacks parameter=L1.W\[003,000\]"),
        ({"seeds": 3}, "lacks seed=2"),
        ({"learning_rate": 0.1}, "select one value"),
        ({"learning_rate": [0.05, 30]}, "seed=0.*learning_rate=30.*diverged"),
    ],
)
def test_initial_weights_that_do_not_fit_are_refused(settings, message):
    first = plx.simulate(2, 1000, learning_rate=[0.05, 30])["final_weights"]
    study = {"seeds": 2, "learning_rate": [0.05]} | settings
    with pytest.raises(ValueError, match=message):
        plx.simulate(steps=1, initial_weights=first.squeeze(), **study)


def test_every_network_of_a_sweep_finds_its_parameters():
    table, sweep = (np.eye(5)[:, :2], np.eye(5)), {"hidden_size": [3, 1], "hidden_layers": [1, 2]}
    whole = plx.simulate_patterns(table, 1, 2, **sweep)["final_weights"]
    for size, layers in itertools.product(*sweep.values()):
        alone = plx.simulate_patterns(table, 1, 2, size, hidden_layers=layers)["final_weights"]
        part = whole.sel(hidden_size=[size], hidden_layers=layers, drop=True)
        xr.testing.assert_equal(part.dropna("parameter"), alone)


def test_each_setting_is_explained_in_a_docstring():
    owners = {kind: kind.declared() for kind in BUILT_IN.values()}
    owners[plx.simulate_problem] = COMMON | RecordSettings.declared()
    for owner, settings in owners.items():
        headings = re.findall(r"^(\w+(?:, \w+)*)(?: : .*)?\n    ", inspect.getdoc(owner), re.M)
        assert set(settings) <= set(", ".join(headings).split(", ")), owner
