import numpy as np
import pytest

import plateaux as plx
from plateaux.simulation.study_files import remade


@pytest.fixture(scope="module")
def runs():
    return plx.simulate(4, 3000, learning_rate=[0.05, 30])  # The second diverges.


@pytest.mark.parametrize(
    ("change", "is_same"),
    [
        (lambda runs: runs, True),
        (lambda runs: runs.sel(seed=[3, 1], learning_rate=0.05), True),
        (lambda runs: runs[["loss"]].transpose(), True),
        (lambda runs: runs.sel(time=slice(0, 2000)), False),
        (lambda runs: runs.isel(time=slice(None, None, 2)), False),
        (lambda runs: runs.assign(loss=np.log(runs["loss"])), False),
        (lambda runs: runs.where(runs["time"] < 2000), False),
        (lambda runs: runs.where(runs["seed"] > 0), False),
        (lambda runs: runs.reindex(seed=range(5)), False),
        (lambda runs: runs.expand_dims(machine=["a"]), False),
    ],
)
def test_a_study_is_offered_only_for_runs_that_it_would_give(runs, change, is_same):
    assert (remade(change(runs).assign_attrs(runs.attrs)) is not None) == is_same


def test_runs_on_patterns_that_stop_early_are_as_simulated():
    assert remade(plx.simulate_patterns("xor", 4, initial_weights=np.arange(9) / 9))


def test_the_report_of_a_stretch_of_time_gives_no_study(runs, tmp_path):
    page = plx.report(runs[["loss"]].sel(time=slice(0, 2000)), tmp_path / "page.md").read_text(
        "utf-8"
    )
    assert "plateaux simulate" not in page
    assert "plx.report(data" in page


def test_the_report_of_some_variables_selects_them_again(runs, tmp_path):
    page = plx.report(runs[["loss"]], tmp_path / "page.md").read_text("utf-8")
    assert """plx.report(plx.load("runs.nc")[['loss']], "page.md")""" in page
