import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from result_strategies import KINDS, assert_unchanged, results

import plateaux as plx
from plateaux import combine, load, pieces, save
from plateaux.io.readers.privacy import kept_settings
from plateaux.simulation.simulate import SIMULATIONS
from plateaux.variables import fixed_settings, labelled, provenance
from plateaux.variables.defaults import implied_settings


def study(seeds=(0, 1), *, records=3, source="simulate", **settings):
    """Runs whose values depend only on seed and settings; a list is swept."""
    settings = {"r": [1.9], "rate": 0.5} | settings
    swept = {name: value for name, value in settings.items() if isinstance(value, list)}
    grid = xr.Dataset(coords=swept | {"seed": list(seeds), "time": np.arange(1, records + 1)})
    per_run = sum(xr.ones_like(grid[dim], float) for dim in [*swept, "seed"]) * 0
    value = per_run + grid["r"] + grid.get("rate", settings["rate"]) * (grid["seed"] % 1000 + 1)
    runs = xr.Dataset(
        {
            "loss": value / grid["time"],
            "converged": per_run == 0,
            "status": xr.full_like(per_run, "ok", "U2"),
            "n_parameters": xr.full_like(per_run, 8, int),
        }
    ).assign_coords(last_time=per_run + records, diverged_at=per_run * np.nan)
    fixed = {name: value for name, value in settings.items() if name not in swept}
    return labelled(runs.assign_attrs(provenance(source, fixed)))


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=settings().max_examples // 2)
@given(data=st.data(), on_disk=st.booleans())
def test_parts_of_any_result_combine_to_the_whole(tmp_path_factory, kind, data, on_disk):
    whole = data.draw(results(kind))
    dim = data.draw(st.sampled_from([d for d in ("r", "input_type", "seed", "time") if d in whole]))
    end = data.draw(st.integers(1, whole.sizes[dim]))
    start = data.draw(st.integers(0, end))
    parts = [whole.isel({dim: slice(end)}), whole.isel({dim: slice(start, None)})]
    if on_disk:
        save(parts[0], path := tmp_path_factory.getbasetemp() / "part.nc")
        parts[0] = path
    with combine(parts) as joined:
        assert_unchanged(joined, whole)


def test_more_seeds_come_in_order_and_stay_exact_integers():
    seeds = [0, 1, 2**63 - 2, 2**63 - 1]
    unsigned = study(seeds[1::2]).assign_coords(seed=lambda runs: runs["seed"].astype("u8"))
    assert_unchanged(combine(unsigned, study(seeds[::2]).transpose()), study(seeds))


def test_holes_are_marked_missing_and_can_be_filled_later():
    joined = combine(study([0], r=[1.9]), study([1], r=[2.0]))
    hole = joined.sel(r=1.9, seed=1)
    assert hole["status"] == "missing"
    assert hole["converged"].item() is False
    assert all(hole[name].isnull().all() for name in ["loss", "last_time", "n_parameters"])
    whole = study(r=[1.9, 2.0])
    xr.testing.assert_identical(combine(joined, whole), whole)
    xr.testing.assert_identical(combine(whole, joined), whole)


def test_a_setting_fixed_in_one_and_swept_in_another_is_swept():
    joined = combine(study(rate=0.5), study(rate=[0.25]), study(rate=1.0))
    assert_unchanged(joined, study(rate=[0.25, 0.5, 1.0]))
    assert fixed_settings(joined) == {}


@pytest.mark.parametrize("dim", ["r", "rate", "seed"])
def test_scalar_coordinates_become_dimensions_again(dim):
    whole = study(r=[1.9, 2.0], rate=[0.25, 0.5]).assign(series=("sample", [1.0, 2.0]))
    assert_unchanged(combine(whole.isel({dim: i}) for i in range(2)), whole)
    assert_unchanged(combine(whole.isel({dim: 0}), whole.isel({dim: [1]})), whole)


def test_single_runs_and_bare_arrays_join():
    whole = study(r=[1.9, 2.0])
    singles = [whole.isel(r=i, seed=j) for i in range(2) for j in range(2)]
    assert_unchanged(combine(singles), whole)
    bare = [single["loss"].drop_vars(["last_time", "diverged_at"]) for single in singles]
    assert combine(bare)["loss"].variable.identical(whole["loss"].variable)


def test_a_scalar_coordinate_that_agrees_stays_one():
    joined = combine(study([0], rate=[0.5]).sel(rate=0.5), study([1], rate=0.5))
    xr.testing.assert_equal(joined, study(rate=[0.5]).sel(rate=0.5))


def test_clashing_settings_are_all_named_and_the_advice_works():
    one, other = study(rate=0.5, steps=3), study(rate=0.25, steps=4)
    with pytest.raises(ValueError, match=r"rate is 0.5 in dataset 1 but 0.25 in .*; steps is 3"):
        combine(one, other)
    joined = combine(one.assign_coords(rate=0.5), study(rate=0.25, steps=3))
    xr.testing.assert_equal(joined, study(rate=[0.25, 0.5]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda runs: runs.assign(loss=runs["loss"] + 1e-15), "'loss' differs .* seed=1, time=1"),
        (lambda runs: runs.assign(converged=~runs["converged"]), "'converged' differs"),
        (lambda runs: runs.assign_coords(diverged_at=runs["last_time"]), "'diverged_at' differs"),
        (lambda runs: runs.assign(series=("sample", [1.0])), "Only one .* has 'series'"),
        (lambda runs: runs.assign_attrs(source="hessian"), "source is 'simulate' in dataset 1"),
        (lambda runs: runs.drop_vars("seed"), "does not say which 'seed'"),
        (lambda runs: runs.assign_coords(seed=[7, 7]), "has seed=7 twice"),
        (lambda runs: runs.mean("time", keep_attrs=True), r"'loss' lies on \['r', 'seed'\]"),
        (lambda runs: runs.expand_dims(gain=[2]), "dataset 1 does not say which 'gain'"),
    ],
)
def test_what_does_not_belong_together_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        combine(study([0, 1]), change(study([1, 2])))


@pytest.mark.parametrize("series", [[1.0, 3.0], [1.0, 2.0, 3.0], [1.0, np.nan]])
def test_runs_on_different_series_are_refused(series):
    with pytest.raises(ValueError, match="'series' differs"):
        combine(
            study([0]).assign(series=("sample", [1.0, 2.0])),
            study([1]).assign(series=("sample", series)),
        )


def test_a_run_that_differs_is_refused_before_anything_is_saved(tmp_path):
    runs = study(r=[1.9, 2.0])
    save(runs, tmp_path / "a.nc")
    runs["loss"][1, 1, 2] = 9
    save(runs, tmp_path / "b.nc")
    with pytest.raises(ValueError, match=r"a\.nc and .*b\.nc at r=2.0, seed=1, time=3"):
        combine(tmp_path.glob("a.nc"), tmp_path / "b.nc")


def test_smaller_networks_are_padded_and_parameters_keep_their_order():
    def network(size, labels):
        variables = {
            "hessian_diagonal": (("seed", "parameter"), [np.ones(len(labels))]),
            "hessian_eigenvalues": (("seed", "mode"), [np.arange(len(labels), dtype=float)]),
        }
        return xr.Dataset(variables, {"seed": [0], "parameter": labels, "hidden_size": size})

    joined = combine(
        network(1, ["L1.W[000,000]", "L1.b"]),
        network(2, ["L1.W[000,000]", "L1.W[001,000]", "L1.b"]),
    )
    assert joined["parameter"].values.tolist() == ["L1.W[000,000]", "L1.W[001,000]", "L1.b"]
    np.testing.assert_equal(joined["hessian_diagonal"].values[:, 0], [[1, np.nan, 1], [1, 1, 1]])
    np.testing.assert_equal(joined["hessian_eigenvalues"].values[:, 0], [[0, 1, np.nan], [0, 1, 2]])


def test_logs_of_other_lengths_steps_metrics_and_names_join():
    short = study([0], records=2, source="read_logs").assign_coords(time=[15, 20])
    long = study([1], source="Recorder").assign_coords(time=[10, 20, 30], seed=["wandb-7"])
    joined = combine(short, long.assign(accuracy=long["loss"])).squeeze("r")
    assert joined["seed"].values.tolist() == ["0", "wandb-7"]
    assert joined["time"].values.tolist() == [10, 15, 20, 30]
    assert joined["loss"].notnull().values.astype(int).tolist() == [[0, 1, 1, 0], [1, 0, 1, 1]]
    assert joined["accuracy"].notnull().any("time").values.tolist() == [False, True]


def test_the_settings_of_a_condition_stay_along_it():
    whole = study(condition=["a", "b"]).squeeze("r", drop=True)
    whole = whole.assign_coords(lr=("condition", [0.1, 0.2]), optimizer=("condition", ["x", "yy"]))
    assert_unchanged(combine(whole.isel(condition=i) for i in range(2)), whole)


def test_notes_and_versions_are_all_kept():
    joined = combine(study([0]).assign_attrs(note="mine"), study([1]).assign_attrs(note="yours"))
    assert combine(joined, study([2]).assign_attrs(note="mine")).attrs["note"] == "mine; yours"


def test_a_random_search_joins_along_one_condition():
    trials = np.random.default_rng(0).uniform(1, 2, (20, 3)).round(4).tolist()
    parts = [study(r=[r], rate=[rate], gain=[gain]) for r, rate, gain in trials]
    joined = combine(parts)
    assert dict(joined["loss"].sizes) == {"condition": 20, "seed": 2, "time": 3}
    assert joined["condition"].values[0] == "r={}, rate={}, gain={}".format(*trials[0])
    assert np.column_stack([joined[name] for name in ("r", "rate", "gain")]).tolist() == trials
    np.testing.assert_equal(joined["loss"].values, [part["loss"].squeeze() for part in parts])
    assert_unchanged(combine(combine(parts[:15]), *parts[14:]), joined)
    assert_unchanged(combine(combine(parts[:10]), combine(parts[10:])), joined)


def test_a_random_search_of_simulations_is_no_grid_to_run_again():
    joined = combine(plx.simulate(1, 500, r=2 - i / 10, momentum=[i / 10]) for i in range(5))
    assert "momentum = 0.2" in plx.study_toml(joined.isel(condition=2))
    with pytest.raises(ValueError, match="no grid"):
        plx.study_toml(joined)


def test_an_almost_empty_grid_of_seeds_is_refused():
    with pytest.raises(ValueError, match="almost empty grid"):
        combine(study(range(i * 9000, i * 9000 + 9000), r=[float(i)]) for i in range(20))


@pytest.mark.parametrize("name", ["optimizer", "momentum"])
def test_a_dimension_from_expand_dims_joins(name):
    parts = [plx.simulate(2, 1000, momentum=0.5 * (name == "momentum") * i) for i in range(2)]
    parts[1] = parts[1].assign_coords(last_time=parts[1]["last_time"] - 1)
    joined = combine(part.expand_dims({name: [i / 2]}) for i, part in enumerate(parts))
    assert joined["last_time"].squeeze().transpose(name, "seed").values.tolist() == [
        [1000, 1000],
        [999, 999],
    ]
    assert plx.critical_time(joined)["status"].sizes[name] == 2


def test_a_file_from_before_a_setting_existed_has_its_default():
    older = plx.simulate([0], 1000)
    settings = {k: v for k, v in fixed_settings(older).items() if k != "momentum"}
    older.attrs |= provenance("simulate", settings)
    assert_unchanged(combine(older, plx.simulate([1], 1000)), plx.simulate(2, 1000))
    swept = combine(older, plx.simulate([0], 1000, momentum=[0.5]))
    assert swept.equals(plx.simulate([0], 1000, momentum=[0, 0.5]))
    with pytest.raises(ValueError, match=r"momentum is 0.0 in dataset 1 but 0.5"):
        combine(older, plx.simulate([1], 1000, momentum=0.5))


@pytest.mark.parametrize("simulation", SIMULATIONS)
def test_the_implied_settings_are_the_defaults_of_each_simulation(simulation):
    examples = {"series": [1, 4, 2, 8]} if simulation == "simulate_series" else {}
    fixed = fixed_settings(SIMULATIONS[simulation](seeds=1, steps=500, **examples))
    implied = implied_settings(fixed)
    always = {"steps", "record_every", "record"}
    assert {name: implied[name] for name in fixed.keys() - always} == {
        name: fixed[name] for name in fixed.keys() - always
    }


def test_more_files_than_may_be_open_are_joined(tmp_path):
    for seed in range(24):
        save(study([seed], records=50), tmp_path / f"{seed}.nc")
    script = """
import resource, sys, pathlib, plateaux
from plateaux.io.combining import files
files.MOST_OPEN, plateaux.pieces.PIECE_BYTES = 4, 1000
resource.setrlimit(resource.RLIMIT_NOFILE, (20, 20))
folder = pathlib.Path(sys.argv[1])
with plateaux.combine(folder / f"{seed}.nc" for seed in range(24)) as joined:
    assert joined["loss"].chunks
    plateaux.save(joined, folder / "all.nc")
"""
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
    assert_unchanged(load(tmp_path / "all.nc"), study(range(24), records=50))


def test_other_things_than_results_are_refused():
    with pytest.raises(ValueError, match="nothing to combine"):
        combine([])
    with pytest.raises(TypeError, match="not int"):
        combine(study(), 3)


def test_files_are_joined_and_saved_without_holding_their_curves(tmp_path, monkeypatch):
    monkeypatch.setattr("plateaux.io.blocks.BLOCK_BYTES", 2**18)
    monkeypatch.setattr(pieces, "PIECE_BYTES", 2**18)
    whole, paths = study(range(400), records=6000), [tmp_path / "a.nc", tmp_path / "b.nc"]
    save(whole.isel(seed=slice(220)), paths[0])
    save(whole.isel(seed=slice(200, None)), paths[1])
    with combine(paths) as joined:  # What the first call imports is not the curves' memory.
        save(joined.isel(seed=[0, 399]), tmp_path / "first.nc")
    tracemalloc.start()
    with combine(paths) as joined:
        save(joined, paths[0])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        key = {"seed": [399, 0, 210], "time": [5, 1]}
        assert_unchanged(joined.isel(key), whole.isel(key))
    assert peak < whole.nbytes / 4
    assert_unchanged(load(paths[0]), whole)


def test_the_result_can_be_pickled_and_shares_no_memory_with_its_parts():
    runs = study()
    joined = pickle.loads(pickle.dumps(same := combine(runs)))
    same["loss"][...] = 0
    assert_unchanged(joined, study())
    assert_unchanged(runs, study())


def test_simulations_and_their_results_join_as_if_run_together():
    def simulate(seeds, hidden_size, **more):
        return plx.simulate(seeds, 30_000, hidden_size=hidden_size, **more)

    whole = simulate(4, [2, 3])
    parts = [simulate(seeds, size) for seeds in ([2, 3], 3) for size in (3, 2)]
    assert_unchanged(combine(parts), whole)
    assert_unchanged(combine(map(plx.hessian, parts)), plx.hessian(whole))
    assert_unchanged(combine(map(plx.critical_time, parts)), plx.critical_time(whole))
    status = plx.critical_time(combine(parts[0], parts[3]))["status"].squeeze()
    assert (status == "missing").values.astype(int).tolist() == [[0, 0, 0, 1], [1, 1, 0, 0]]
    assert_unchanged(
        combine(simulate(2, 3), simulate(2, 3, momentum=[0.5])), simulate(2, 3, momentum=[0, 0.5])
    )


def test_times_that_were_found_in_different_ways_are_refused():
    one, other = study([0])["loss"], study([1])["loss"]
    with pytest.raises(ValueError, match="rule is"):
        combine(plx.critical_time(one), plx.critical_time(other, threshold=1))
    with pytest.raises(ValueError, match="same 'threshold'"):
        combine(plx.critical_time(one, threshold=2), plx.critical_time(other, threshold=1))
    with pytest.raises(ValueError, match="numbers of transitions"):
        combine(one.expand_dims(transition=[1]), other.expand_dims(transition=[1, 2]))


def test_times_that_know_their_settings_are_refused_if_those_differ():
    parts = [plx.simulate([seed], 5_000, momentum=seed / 2) for seed in (0, 1)]
    one, other = (plx.analyze(runs).times for runs in parts)
    with pytest.raises(ValueError, match="momentum is 0"):
        combine(one, other)
    with pytest.raises(ValueError, match="time_unit is"):
        combine(one.assign_attrs(time_unit="step"), one.assign_attrs(time_unit="epoch"))


def test_named_runs_of_separate_imports_do_not_take_each_others_places():
    def imported(*names):
        table = {"run": names, "optimizer": ["adam", "sgd"], "step": 1, "loss": 0.5}
        return plx.read_logs(pd.DataFrame(table), by="optimizer")

    joined = combine(imported("ant", "bee"), imported("cat", "dog"), imported("ant", "bee"))
    assert joined["run"].values.tolist() == [["ant", "cat"], ["bee", "dog"]]
    assert_unchanged(combine(joined.isel(optimizer=i) for i in range(2)), joined)


def test_exact_steps_are_kept_beside_a_coarse_time():
    coarse = study([0]).squeeze("r").assign_coords(step=(("seed", "time"), [[0.5, 1.5, 2.5]]))
    joined = combine(coarse, study([1]).squeeze("r"))
    assert joined["step"].values.tolist() == [[0.5, 1.5, 2.5], [1, 2, 3]]


def test_recorded_runs_of_different_lengths_join():
    def recorded(steps, **labels):
        recorder = plx.Recorder([0.0], record_every=2, **labels)
        for step in range(1, steps + 1):
            recorder.step(1 / step, [float(step)])
        return recorder.to_dataset()

    short, long = recorded(3, seed=0), recorded(6, seed=1)
    joined = combine(short, long)
    assert joined["last_time"].values.tolist() == [3, 6]
    assert_unchanged(joined.sel(seed=[0], time=short["time"]), short)
    assert_unchanged(joined.sel(seed=[1], time=long["time"]), long)
    with pytest.raises(ValueError, match="give them different seeds"):
        combine(short, recorded(6, seed=0))


def test_times_clash_by_their_settings_even_if_taken_from_bare_arrays():
    a, b = (plx.simulate([i], 5000, learning_rate=rate) for i, rate in enumerate([0.05, 0.2]))
    for one, other in [(a, b), (a["loss"], b["loss"]), (a, 2 * b["loss"])]:
        with pytest.raises(ValueError, match=r"learning_rate is 0.05 in dataset 1 but 0.2"):
            plx.combine(plx.critical_time(one), plx.critical_time(other))


def test_runs_that_are_only_numbered_are_counted_on():
    def curvature(value):
        return xr.Dataset({"min_eigenvalue": value}, attrs=provenance("model_hessian", {}))

    joined = combine(map(curvature, [0.5, 0.5, -1.0]))
    assert joined["min_eigenvalue"].values.tolist() == [0.5, 0.5, -1.0]
    assert joined["seed"].attrs["numbered"] == "by position"


def test_a_recorded_vector_of_one_value_is_no_condition():
    def recorded(seed):
        recorder = plx.Recorder(seed=seed, record_every=1, dims={"score": "head"})
        for _ in range(3):
            recorder.step(1.0)
            recorder.log(score=[0.5])
        return recorder.to_dataset()

    joined = plx.combine(recorded(0), recorded(1))
    assert joined["last_time"].dims == ("seed",)
    assert joined["score"].sizes == {"seed": 2, "time": 3, "head": 1}


def test_bare_arrays_clash_by_their_settings_and_the_advice_works():
    slow, fast = (plx.simulate([s], 2_000, momentum=s / 2)["loss"] for s in (0, 1))
    with pytest.raises(ValueError, match="momentum is 0"):
        combine(slow, fast)
    joined = combine(slow.assign_coords(momentum=0.0), fast.assign_coords(momentum=0.5))
    settings = fixed_settings(plx.critical_time(joined["loss"]))
    assert settings["steps"] == 2_000 and "momentum" not in settings


@pytest.mark.parametrize("name", ["min_eigenvalue", "coherence"])
def test_the_geometry_of_a_repeated_run_may_differ_by_rounding_and_no_more(name):
    runs = study().rename(loss=name)
    assert combine(runs, runs.assign({name: runs[name] * (1 + 1e-14)})).sizes["seed"] == 2
    with pytest.raises(ValueError, match=f"'{name}' differs"):
        combine(runs, runs.assign({name: runs[name] * (1 + 1e-8)}))


def test_an_import_that_holds_its_text_joins_one_that_withholds_it():
    config = {"lr": 0.1, "task": "add", "slack_url": "https://example.org/hook"}
    older = study([0]).assign_attrs(provenance("read_logs", config))

    def newer(**changes):
        return study([1]).assign_attrs(provenance("read_logs", kept_settings(config | changes)))

    assert fixed_settings(combine(older, newer())) == kept_settings(config)
    with pytest.raises(ValueError, match=r"task is .* Import the logs together"):
        combine(older, newer(task="multiply"))


def test_curves_and_times_join_whatever_else_was_recorded():
    plain, rich = plx.simulate([0], 2_000), plx.simulate([1], 2_000, record="weights")
    loss = combine(plain["loss"], rich["loss"])["loss"]
    assert loss.equals(plx.simulate(2, 2_000)["loss"])
    times = combine(plx.critical_time(plain["loss"]), plx.critical_time(rich["loss"]))
    assert times.sizes["seed"] == 2
    with pytest.raises(ValueError, match="record is"):
        combine(plain, rich)


def test_a_third_source_does_not_take_the_places_that_the_second_moved_to():
    def numbered(seeds):
        seed = xr.Variable("seed", seeds, {"numbered": "by position"})
        return xr.Dataset({"min_eigenvalue": ("seed", np.ones(len(seeds)))}, {"seed": seed})

    assert combine(map(numbered, [[0, 1], [0, 1], [2, 3]])).sizes["seed"] == 6


def test_a_repeated_run_fills_the_gaps_of_its_copy_in_numbers_and_in_text():
    first = xr.Dataset({"loss": ("seed", [1.0, np.nan]), "note": ("seed", ["", "b"])})
    second = xr.Dataset({"loss": ("seed", [np.nan, 2.0]), "note": ("seed", ["a", ""])})
    joined = combine(part.assign_coords(seed=[0, 1]) for part in (first, second))
    assert joined["loss"].values.tolist() == [1.0, 2.0]
    assert joined["note"].values.tolist() == ["a", "b"]


def test_the_advice_on_different_steps_can_be_followed():
    parts = {steps: plx.simulate(2, steps) for steps in (500, 1000)}
    with pytest.raises(ValueError, match="Simulate them with the same settings, or in Python"):
        combine(list(parts.values()))
    joined = combine([part.assign_coords(steps=steps) for steps, part in parts.items()])
    assert joined["steps"].values.tolist() == [500, 1000]
