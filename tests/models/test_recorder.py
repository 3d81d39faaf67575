import dataclasses
import subprocess
import sys
import tracemalloc
from collections import namedtuple

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import plateaux as plx
from plateaux.analysis.geometry.movement import displacement, displacement_sources


def walk(steps, size=3, seed=0):
    return np.random.default_rng(seed).normal(0.2, 1, (steps + 1, size)).cumsum(axis=0)


def recorded(points, form=lambda point: point, **options):
    recorder = plx.Recorder(form(points[0]), **options)
    for t, point in enumerate(points[1:], 1):
        recorder.step(t, form(point))
    return recorder.to_dataset()


Pair = namedtuple("Pair", "w b")
Layer = dataclasses.make_dataclass("Layer", ["w", "activation", "size"])
FORMS = {
    "list": lambda p: p.tolist(),
    "nest": lambda p: {"b": [(p[:1], None)], "a": {"w": p[1:].reshape(1, 2)}},
    "changing order": lambda p: dict([("a", p[:1]), ("b", p[1:])][:: 1 if p[0] > 1 else -1]),
    "named tuple": lambda p: Pair(p[:2], p[2]),
    "dataclass": lambda p: Layer(p, np.tanh, 3),
    "collections": lambda p: {
        "params": {"layer": {"w": p[:2]}},
        "average": {"layer": {"w": 9 * p}},
        "batch_stats": {"norm": 9 * p},
        "head": {"b": p[2]},
    },
    "complex": lambda p: np.array([p[0] + 1j * p[1], p[2]]),
}


@given(st.integers(1, 30), st.integers(1, 8), st.sets(st.integers(1, 20), min_size=1, max_size=3))
def test_records_match_the_definitions(steps, every, windows):
    points = walk(steps)
    options = {"record": ["displacement", "weights"], "steps": steps}
    run = recorded(points, record_every=every, window=list(windows), **options).squeeze("seed")
    lengths = np.linalg.norm(np.diff(points, axis=0), axis=1)
    ends = [*range(every, steps, every), steps]
    assert run["time"].values.tolist() == ends
    np.testing.assert_array_equal(run["weights"], points[ends])
    for i, (start, end) in enumerate(zip([0, *ends], ends, strict=False)):
        assert run["loss"].values[i] == (start + 1 + end) / 2
        assert run["weight_norm"].values[i] == pytest.approx(np.linalg.norm(points[end]))
        assert run["step_size"].values[i] == pytest.approx(lengths[start:end].mean())
        for j, window in enumerate(sorted(windows)):
            net = np.linalg.norm(points[end] - points[end - window]) if window <= end else np.nan
            path = lengths[max(0, end - window) : end].sum()
            np.testing.assert_allclose(run["coherence"].values[i, j], net / path)
            np.testing.assert_allclose(run["displacement"].values[i, j], net / window)


@pytest.mark.parametrize("form", FORMS)
def test_weights_may_come_in_any_form(form):
    points = walk(12)
    found, expected = (
        recorded(points, FORMS[form], record_every=4),
        recorded(points, record_every=4),
    )
    for name in ("step_size", "coherence"):
        np.testing.assert_allclose(found[name], expected[name])


def test_weights_that_change_in_place_are_copied():
    points, weights = walk(8), np.empty(3)

    def in_place(point):
        weights[:] = point
        return weights

    options = {"record_every": 2, "record": "weights"}
    assert recorded(points, in_place, **options).identical(recorded(points, **options))


def test_parameters_are_labelled_in_sorted_order():
    run = recorded(walk(1), FORMS["nest"], record="final_weights")
    assert run["parameter"].values.tolist() == ["a.w[000,000]", "a.w[000,001]", "b.000.000[000]"]
    np.testing.assert_array_equal(run["final_weights"][0], walk(1)[1, [1, 2, 0]])


def test_without_initial_weights_the_first_window_is_unknown():
    recorder = plx.Recorder(record_every=2)
    for x in (1.0, 3.0, 6.0, 5.0):
        recorder.step(0.1, x)
    run = recorder.to_dataset()
    assert run["step_size"].values.tolist() == [[2, 2]]
    np.testing.assert_equal(run["coherence"].values.ravel(), [np.nan, 0.5])


def test_small_steps_after_large_ones_keep_their_precision():
    points = np.r_[np.tile([0, 1e12], 50), np.arange(101) * 1e-9][:, None]
    assert recorded(points, record_every=50)["coherence"].values[0, -1, 0] == pytest.approx(1)


def test_metrics_may_come_at_any_step_and_recording_goes_on():
    recorder = plx.Recorder([0.0], record_every=2, record="weights")
    recorder.log(acc=0.1)
    for t in (1, 2, 3):
        recorder.step(np.ones(1), [t], **{"grad/norm": t, "skipped": None})
    early = recorder.to_dataset()
    recorder.step(3.0, [4])
    recorder.log(acc=0.9)
    run = recorder.to_dataset()
    assert (early["time"].values.tolist(), run["time"].values.tolist()) == ([0, 2, 3], [0, 2, 4])
    np.testing.assert_equal(run["acc"].values, [[0.1, np.nan, 0.9]])
    np.testing.assert_equal(run["grad/norm"].values, [[np.nan, 1.5, 3]])
    np.testing.assert_equal(run["loss"].values, [[np.nan, 1, 2]])


@pytest.mark.parametrize(
    ("losses", "weights", "diverged_at"),
    [
        ([1, 1, np.nan, np.nan, np.inf, np.inf], range(6), 4),
        ([1] * 6, [1, 2, 3, np.inf, np.inf, np.nan], 4),
        ([1, 1, np.inf, 1, 1, 1], range(6), np.nan),
    ],
)
def test_a_run_diverges_only_for_good(losses, weights, diverged_at):
    recorder = plx.Recorder(-1.0, record_every=2, record="final_weights")
    for loss, weight in zip(losses, weights, strict=True):
        recorder.step(loss, float(weight), grad_norm=np.nan)
    run = recorder.to_dataset().squeeze()
    np.testing.assert_equal(run["diverged_at"].item(), diverged_at)
    assert np.isnan(run["loss"][-1]) == np.isfinite(diverged_at)
    np.testing.assert_equal(run["final_weights"].item(), weights[-1])
    assert recorder.to_dataset().squeeze().identical(run)


@pytest.mark.parametrize("weights", [False, True])
def test_a_loss_that_overflows_now_and_then_leaves_the_curve(weights):
    steps = np.arange(1, 10_001)
    losses = np.where(steps % 400, np.where(steps < 6000, 2.0, 0.1), np.nan)
    recorder = plx.Recorder(0.0 if weights else None)
    for step, loss in zip(steps, losses, strict=True):
        recorder.step(loss, float(step) if weights else None)
    run = recorder.to_dataset()
    np.testing.assert_allclose(run["loss"][0], np.nanmean(losses.reshape(20, 500), axis=1))
    assert plx.critical_time(run["loss"])["status"].item() == "learned"


def test_a_last_nan_is_a_divergence_until_something_shows_otherwise():
    alone, followed = plx.Recorder(record_every=2), plx.Recorder(0.0, record="final_weights")
    for weight, loss in enumerate([1.0, 2.0, 3.0, np.inf]):
        alone.step(loss)
        followed.step(loss, float(weight))
    assert alone.to_dataset()["diverged_at"].item() == 4
    alone.step(5.0)
    assert alone.to_dataset()["loss"].values.tolist() == [[1.5, 3, 5]]
    run = followed.to_dataset().squeeze()
    assert (run["loss"], run["final_weights"], run["diverged_at"].isnull()) == (2, 3, True)


@pytest.mark.parametrize(
    ("losses", "weights", "has_diverged"),
    [
        ([1, 1, 1, np.nan], [0, 0, 0, 0], False),
        ([1, 1, np.nan, np.nan], [0, 0, 0, 0], True),
        ([1, 1, 1, 1], [0, 0, 0, np.inf], True),
        ([1, 1, 1, np.nan], [None] * 4, True),
        ([1, np.nan, 1, np.nan], [None] * 4, False),
    ],
)
@pytest.mark.parametrize("resumed_at", [(), (1, 2, 3)])
def test_the_end_of_a_record_decides_divergence_wherever_it_was_resumed(
    losses, weights, has_diverged, resumed_at
):
    recorder = plx.Recorder(record_every=4)
    for loss, weight in zip(losses, weights, strict=True):
        recorder.step(loss, weight)
        if recorder.time in resumed_at:
            recorder.load_state_dict(recorder.state_dict())
    assert recorder.to_dataset()["diverged_at"].notnull().item() == has_diverged


def test_logged_values_and_running_counts_keep_their_own_steps():
    recorder = plx.Recorder()
    for step in range(1, 2001):
        recorder.step(1.0, tokens=1000 * step, tokens_per_second=step)
        if step % 10 == 0:
            recorder.log(test_acc=float(step >= 550), flops=6 * step)
    run = recorder.to_dataset().squeeze()
    assert plx.critical_time(run["test_acc"], threshold=0.5)["critical_time"] == 550
    at_500 = [run[name].sel(time=500) for name in ("tokens", "flops", "tokens_per_second")]
    assert at_500 == [500_000, 3000, 250.5]


def test_values_logged_at_one_step_are_averaged():
    recorder = plx.Recorder()
    recorder.step(1.0)
    for accuracy in (0.5, 0.75, 1.0):
        recorder.log(test_acc=accuracy)
    assert recorder.to_dataset()["test_acc"].item() == 0.75


def test_metrics_may_be_logged_as_a_dict_but_not_under_a_conditions_name():
    recorder = plx.Recorder(conditions={"lr": 0.1})
    recorder.step(1.0)
    recorder.log({"val/acc": 0.5}, f1=0.25)
    assert [recorder.to_dataset()[name].item() for name in ("val/acc", "f1")] == [0.5, 0.25]
    with pytest.raises(ValueError, match="is a condition"):
        recorder.log(lr=0.05)


def test_logarithmic_records_measure_their_own_windows():
    points = walk(150)
    run = recorded(points, records_per_decade=3, window=4, steps=150).squeeze()
    ends = np.array([1, 2, 5, 10, 22, 46, 100, 150])
    np.testing.assert_array_equal(run["time"], ends)
    np.testing.assert_array_equal(run["loss"], (np.r_[0, ends[:-1]] + 1 + ends) / 2)
    lengths = np.linalg.norm(np.diff(points, axis=0), axis=1)
    ratios = [
        np.linalg.norm(points[t] - points[t - 4]) / lengths[t - 4 : t].sum() for t in ends[2:]
    ]
    np.testing.assert_allclose(run["coherence"], [np.nan, np.nan, *ratios])


def test_each_group_is_measured_as_if_alone_though_groups_overlap():
    points = walk(9, size=4)

    def form(p):
        return {"blocks": {"1": {"w": p[:1], "b": p[1:2]}, "10": {"w": p[2:3]}}, "out": p[3:]}

    groups = {"first, 1": "blocks.1", "some": ["blocks.*.w", "out"]}
    run = recorded(points, form, record_every=3, weight_group=groups)
    for group, chosen in {"all": [0, 1, 2, 3], "first, 1": [0, 1], "some": [0, 2, 3]}.items():
        alone = recorded(points[:, chosen], record_every=3)
        xr.testing.assert_allclose(run.sel(weight_group=group, drop=True), alone)


def test_metrics_may_be_arrays():
    recorder = plx.Recorder(record_every=2, dims={"score": ["layer", "head"]})
    scores = np.arange(24.0).reshape(2, 12)
    for factor in (1, 3):
        recorder.step(1.0, score=factor * scores, per_task=[factor, 0])
    recorder.log(recall=xr.DataArray([0.1, 0.9], {"animal": ["cat", "[dog]"]}))
    run = recorder.to_dataset().squeeze()
    np.testing.assert_array_equal(run["score"].transpose("layer", "head"), 2 * scores)
    assert run["per_task"].sel(per_task_index=0) == 2
    assert run["recall"].sel(animal="[dog]") == 0.9
    with pytest.raises(ValueError, match="give it alike"):
        recorder.log(per_task=[1, 2, 3])


def test_a_users_own_weight_norm_takes_the_place_of_ours():
    recorder = plx.Recorder([3.0], record_every=1)
    recorder.step(1.0, [4.0])
    recorder.log(weight_norm=16)
    recorder.step(1.0, [5.0])
    np.testing.assert_equal(recorder.to_dataset()["weight_norm"].values, [[16, np.nan]])


def test_a_condition_keeps_its_name():
    conditions = {"width": 64, "window": 8, "mode": "causal"}
    run = recorded(walk(4), record_every=2, conditions=conditions)
    assert run["coherence"].dims == (*conditions, "seed", "time", "coherence_window")
    assert {name: run[name].item() for name in conditions} == conditions
    assert run["window"].attrs == {"long_name": "window"}


def test_runs_join_along_a_condition_called_window():
    parts = [recorded(walk(4), record_every=2, seed=0, conditions={"window": n}) for n in (8, 16)]
    runs = plx.combine(parts)
    assert runs["last_time"].dims == ("window", "seed")
    assert displacement(displacement_sources(runs, 2)).dims == ("window", "seed", "time")


def test_secrets_and_folders_stay_out_of_labels_which_stay_distinct():
    def labels(password, folder):
        conditions = {"db_pass": password, "data": f"/home/ann/{folder}/train"}
        run = recorded(walk(1), conditions=conditions)
        return [run[name].item() for name in conditions]

    one, other = labels("hunter2", "a"), labels("hunter3", "b")
    assert len({*one, *other}) == 4
    assert "hunter" not in str(one) and "ann" not in str(one)


def test_only_a_given_seed_pairs():
    assert recorded(walk(1))["seed"].attrs["numbered"] == "by position"
    assert "numbered" not in recorded(walk(1), seed=0)["seed"].attrs


def test_memory_does_not_grow_with_the_steps_between_records():
    weights = np.zeros(20_000)
    recorder = plx.Recorder(weights, record_every=4000, window=[100, 4000])
    tracemalloc.start()
    for _ in range(4000):
        weights += 1
        recorder.step(1.0, weights)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 9 * weights.nbytes


def test_runs_join_and_survive_a_file(tmp_path):
    parts = [
        recorded(walk(4 + 2 * seed), record_every=2, seed=seed, conditions={"optimizer": name})
        for name, seed in [("adam", 0), ("adam", 1), ("sgd", 1)]
    ]
    runs = plx.combine(parts)
    assert runs["coherence"].dims == ("optimizer", "seed", "time", "window")
    np.testing.assert_equal(runs["last_time"].values, [[4, 6], [np.nan, 6]])
    plx.save(runs, tmp_path / "runs.nc")
    assert plx.load(tmp_path / "runs.nc").equals(runs)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"record_every": 0}, "record_every must be"),
        ({"window": [5, 2.5]}, "window must be"),
        ({"seed": 0.5}, "seed must be"),
        ({"conditions": {"sizes": [1, 2]}}, "sizes must be one number"),
        ({"conditions": {"status": "a"}}, "cannot name a condition"),
        ({"conditions": {"seed": 1}}, "give it as Recorder"),
        ({"record": "hessian"}, "Cannot record"),
        ({"weights": "model"}, "must be arrays"),
        ({"records_per_decade": 0}, "records_per_decade must be"),
        ({"conditions": {f"c{i}": i for i in range(70)}}, "only what tells runs apart"),
        ({"seed": [1, 1]}, "distinct"),
        ({"weights": np.ones((3, 2)), "seed": [1, 2]}, "first axis"),
        ({"weights": {"a": 1.0}, "weight_group": "b"}, "No parameter fits b.*such as a"),
        ({"weight_group": {"a": 1}}, "must hold text"),
        ({"output": "run.csv"}, "folder or a file ending in .jsonl"),
    ],
)
def test_bad_options_are_explained(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        plx.Recorder(**options)


@pytest.mark.parametrize(
    ("loss", "weights", "metrics", "message"),
    [
        (np.ones(2), [1, 1], {}, "give one number"),
        (None, [1, 1], {}, "loss must be a real number"),
        (1, None, {}, "at every step or at none"),
        (1, iter([]), {}, "generator is used up"),
        (1, [1, 1, 1], {}, r"shape \(2,\) and now has \(3,\)"),
        (1, [1, 1], {"time": 3}, "rename the metric"),
        (1, [1, 1], {"logits": np.ones((101, 100))}, "up to 10,000"),
        (1, [1, 1], {"note": "good"}, "must be a real number"),
    ],
)
def test_a_refused_step_leaves_no_trace(loss, weights, metrics, message):
    recorder = plx.Recorder([0, 0])
    with pytest.raises((TypeError, ValueError), match=message):
        recorder.step(loss, weights, **metrics)
    with pytest.raises(ValueError, match="Nothing has been recorded"):
        recorder.to_dataset()


def test_neither_framework_is_imported_unasked():
    program = (
        "import sys, plateaux.models.hessian, plateaux as plx\n"
        "recorder = plx.Recorder([0.0]); recorder.step(1.0, [1.0]); recorder.to_dataset()\n"
        "assert not {'torch', 'jax', 'flax', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_notebook_shows_the_findings_once_there_are_any():
    recorder = plx.Recorder(record_every=5)
    assert recorder._repr_html_() is None
    for step in range(1, 401):
        recorder.step(1.0 if step <= 200 else 0.01)
    assert "learned" in recorder._repr_html_()
