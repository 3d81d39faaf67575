import numpy as np
import pandas as pd
import pytest
import xarray as xr

import plateaux as plx
from plateaux.analysis.events.times import as_times, seeds_pair

INF, NAN = np.inf, np.nan


def test_each_kind_of_run_keeps_its_place():
    times = plx.event_times([30, 100, NAN, INF], [True, False, NAN, False], last_time=100)
    assert times["status"].values.tolist() == ["learned", "censored", "missing", "censored"]
    np.testing.assert_array_equal(times["critical_time"], [30, INF, NAN, INF])


def test_a_run_without_a_time_that_is_said_not_to_learn_is_censored():
    summary = plx.summarize(plx.event_times([30, 50, None], [True, True, False]))
    assert (summary["n_censored"], summary["n_missing"], summary["horizon"]) == (1, 0, 50)


@pytest.mark.parametrize(
    "time",
    [
        {"a": [1, 2, 3], "b": [4, 5]},
        pd.DataFrame({"a": [1, 2, 3], "b": [4, 5, None]}),
        pd.DataFrame(
            {"condition": list("aaabb"), "seed": [0, 1, 2, 0, 1], "t": [1, 2, 3, 4, 5]}
        ).set_index(["condition", "seed"])["t"],
    ],
)
def test_conditions_may_differ_in_their_number_of_runs(time):
    summary = plx.summarize(plx.event_times(time))
    assert summary["median_time"].to_series().to_dict() == {"a": 2, "b": 4.5}
    assert summary["n_missing"].values.tolist() == [0, 1]


def test_flags_are_matched_by_label():
    times = plx.event_times({"a": [1, 2], "b": [4]}, {"b": [False], "a": [True, True]})
    assert times["status"].values.tolist() == [["learned", "learned"], ["censored", "missing"]]


@pytest.mark.parametrize(
    ("time", "resolution"), [([500, 500, 1500, 2000], 500), ([500, 700, 1500], 0), ([0, 0], 0)]
)
def test_ties_show_the_logging_grid(time, resolution):
    assert (plx.event_times(time)["resolution"] == resolution).all()


@pytest.mark.parametrize(("source", "resolution"), [("simulate", 30), ("simulate_patterns", 0)])
def test_runs_that_stop_at_a_criterion_become_times(source, resolution):
    runs = xr.Dataset(
        {"converged": ("seed", [1, 0, 0, NAN]), "stop_time": ("seed", [40, 90, 10, NAN])},
        {"time": [10, 40, 90], "diverged_at": ("seed", [NAN, NAN, 10, NAN])},
        {"source": source},
    )
    times = as_times(runs)
    assert times["status"].values.tolist() == ["learned", "censored", "diverged", "missing"]
    assert times["resolution"][0] == resolution
    assert plx.summarize(runs)["fraction_learned"] == pytest.approx(1 / 3)


def test_a_bare_array_gives_the_same_summary():
    times = plx.event_times([5, 5, 10, 20, 40], [1, 1, 1, 1, 0])
    xr.testing.assert_equal(plx.summarize(times["critical_time"]), plx.summarize(times))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([],), "empty"),
        (([-1, 2],), "negative"),
        (([1, 2], None, -1), "negative"),
        ((["soon"],), "one number for each run"),
        (([[1, 2], [3, 4]],), "unnamed dimensions"),
        (([1, 2], [True]), "same runs"),
        (([1, 2], [1, 2]), "True or False"),
        (([1, INF], [1, 1]), "no finite time"),
        (({"a": [1]}, {"b": [True]}), "other labels"),
    ],
)
def test_bad_times_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        plx.event_times(*arguments)


def test_curves_are_not_taken_for_times():
    loss = xr.DataArray(np.ones((2, 3)), dims=("seed", "time"), name="loss")
    for data in (loss, loss.to_dataset()):
        with pytest.raises(ValueError, match="critical_time"):
            as_times(data)
    with pytest.raises(TypeError, match="event_times"):
        as_times([1, 2])


def test_the_columns_of_a_long_table_are_not_taken_for_conditions():
    table = pd.DataFrame({"lr": [1, 1, 2], "seed": [0, 1, 0], "time": [5, 6, 7]})
    with pytest.raises(ValueError, match="set_index"):
        plx.event_times(table)
    times = plx.event_times(table.set_index(["lr", "seed"])["time"])
    np.testing.assert_equal(times["critical_time"].values, [[5, 6], [7, np.nan]])


@pytest.mark.parametrize(
    ("time", "paired"),
    [
        ({"a": [1, 2], "b": [3, 4]}, False),
        (pd.DataFrame({"a": [1, 2], "b": [3, 4]}), False),
        (xr.DataArray([[1, 2], [3, 4]], dims=("condition", "seed")), False),
        (pd.DataFrame({"a": [1, 2], "b": [3, 4], "seed": [0, 1]}).set_index("seed"), True),
        ({"a": {7: 1, 8: 2}, "b": {8: 3, 7: 4}}, True),
        (xr.DataArray([[1, 2], [3, 4]], {"condition": ["a", "b"], "seed": [0, 1]}), True),
    ],
)
def test_only_labelled_seeds_pair(time, paired):
    assert seeds_pair(plx.event_times(time)) == paired
