import numpy as np
import pytest
import xarray as xr

import plateaux as plx
from plateaux import pieces
from plateaux.analysis.geometry import movement

TIME = xr.DataArray(np.arange(1, 101) * 10, {"time": np.arange(1, 101) * 10})


def test_phases_are_the_middle_of_the_wait_and_the_records_beside_the_critical_time(monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 1000)
    critical = xr.DataArray([400, 800, np.nan], dims="seed")
    runs = (TIME + xr.zeros_like(critical)).to_dataset(name="clock")
    phases = movement.by_phase(lambda piece: piece["clock"], runs, critical)
    np.testing.assert_allclose(phases["plateau"], critical / 2)
    np.testing.assert_allclose(phases["critical"], critical)
    np.testing.assert_allclose(phases["growth"], [2, 2, np.nan])


def test_the_displacement_is_derived_only_where_that_gives_the_recorded_one():
    runs = plx.simulate(2, 3000, window=[200, 500], record=["displacement"])
    others = runs.drop_vars("displacement")
    derived = movement.displacement(movement.displacement_sources(others, 500))
    np.testing.assert_allclose(derived, runs["displacement"].sel(window=500), rtol=1e-5)
    assert not movement.displacement_sources(others, 200)


def test_an_offset_on_a_grid_never_has_a_closed_interval():
    result = movement.median_offset(xr.DataArray([750.0] * 20, dims="seed"), 500, 0.95)
    assert result["estimate_ci"].values.tolist() == pytest.approx([250, 1250])
