"""Results go on working after xarray's own operations, or are refused in plain words."""

import numpy as np
import pytest
import xarray as xr

import plateaux as plx


@pytest.fixture(scope="module")
def runs():
    settings = {"r": [1.9, 1.99], "input_type": ["tent", "uniform"], "record": "weights"}
    return plx.simulate(seeds=4, steps=60_000, record_every=2000, **settings)


@pytest.fixture(scope="module")
def patterns():
    return plx.simulate_patterns("xor", seeds=6, steps=3000, hidden_size=[2, 3])


def test_masked_runs_are_missing_and_no_failures(patterns):
    curvature = plx.hessian(patterns)
    kept = curvature.sel(seed=[2, 3, 4, 5])
    wanted = plx.hessian_statistics(kept)["convergence_rate"]
    for masked in (
        curvature.where(curvature["seed"] > 1),
        kept.reindex_like(curvature),
        plx.hessian(patterns.where(patterns["seed"] > 1)),
    ):
        found = plx.analyze(masked)
        xr.testing.assert_equal(found.curvature["convergence_rate"], wanted)
        assert (found.curvature["n_missing"] == 2).all()
        assert (found.summary["n_missing"] == 2).all()


def test_stacked_conditions_give_the_same_results(runs):
    def results(data, by, baseline):
        times = plx.critical_time(data["loss"], 0.03)
        speedup = plx.compare(times, by, baseline)["speedup"]
        needed = plx.seeds_needed(plx.event_times(data["loss"].isel(time=0, drop=True)))
        return [
            plx.align(data["loss"], times),
            plx.learned_map(data),
            speedup,
            needed["seeds_needed"],
        ]

    plain = runs.sel(r=[1.99])
    stacked = results(plain.stack(cell=["r", "input_type"]), "cell", (1.99, "uniform"))
    for found, wanted in zip(stacked, results(plain, "input_type", "uniform"), strict=True):
        np.testing.assert_array_equal(found.unstack().transpose(*wanted.dims), wanted)


def test_a_stack_of_one_dimension_survives_saving(patterns, tmp_path):
    stacked = patterns.stack(cell=["hidden_size"])
    plx.save(stacked, tmp_path / "stacked.nc")
    xr.testing.assert_equal(plx.load(tmp_path / "stacked.nc"), stacked)
    with pytest.raises(ValueError, match='must be "auto", or whole numbers'):
        plx.load(tmp_path / "stacked.nc", chunks={"seeds": 2})


@pytest.mark.parametrize("dims", [["r", "seed"], ["r", "input_type"]])
def test_an_overview_takes_a_stack_apart(runs, dims):
    wanted = plx.analyze(runs).to_dataset()
    found = plx.analyze(runs.stack(cell=dims)).to_dataset()
    xr.testing.assert_allclose(found.transpose(*wanted.dims), wanted.transpose(*wanted.dims))


def test_a_plot_refuses_stacked_seeds(runs):
    with pytest.raises(ValueError, match="The seeds lie along 'all'"):
        plx.plots.learning_curves(runs.stack(all=["r", "seed"]))


@pytest.mark.parametrize(
    "function",
    [
        *(plx.coherence, plx.direction_cosine, plx.principal_components, plx.coherence_peak),
        *(plx.hessian, plx.lesion, plx.learned_map),
    ],
)
def test_an_empty_selection_is_refused(runs, function):
    with pytest.raises(ValueError, match="empty along 'r'"):
        function(runs.sel(r=slice(0, 1)))


def test_other_selections_that_leave_too_little_are_refused(runs):
    times = plx.critical_time(runs["loss"])
    with pytest.raises(ValueError, match="empty along 'seed'"):
        plx.align(runs["loss"], times.isel(seed=[]))
    with pytest.raises(ValueError, match="empty along 'time'"):
        plx.learned_map(runs, [])
    with pytest.raises(ValueError, match="each label once"):
        plx.hessian(runs.drop_vars("parameter"))
    with pytest.raises(ValueError, match="both ends of each interval"):
        plx.plots.summary(plx.summarize(times).sel(ci_bound="lower"))


def test_a_table_of_times_is_not_taken_for_curves():
    times = plx.event_times([10, 20]).expand_dims(time=[1, 2])
    with pytest.raises(ValueError, match="a table of times is read as a log"):
        plx.analyze(times)


def test_a_file_is_analysed_and_reported_without_reading_a_whole_variable(tmp_path, monkeypatch):
    runs = plx.simulate(200, 50_000, input_type=["tent", "shuffled"], output=tmp_path / "runs.nc")
    h5py = pytest.importorskip("h5py")
    sizes, read = [], h5py.Dataset.__getitem__

    def counting(self, *key, **options):
        values = read(self, *key, **options)
        sizes.append(np.size(values))
        return values

    monkeypatch.setattr(h5py.Dataset, "__getitem__", counting)
    monkeypatch.setattr("plateaux.pieces.PIECE_BYTES", runs["loss"].nbytes // 8)
    monkeypatch.setattr("plateaux.report.sections.learning._MOST_ON_SHEET", 20)
    plx.report(tmp_path / "runs.nc", tmp_path / "report.md")
    assert 0 < max(sizes) <= runs["loss"].size / 2
