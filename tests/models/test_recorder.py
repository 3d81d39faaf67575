import dataclasses
import tracemalloc
from collections import namedtuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import plateaux as plx


def walk(steps, size=3, seed=0):
    return np.random.default_rng(seed).normal(0.2, 1, (steps + 1, size)).cumsum(axis=0)


def recorded(points, form=lambda point: point, **options):
    recorder = plx.Recorder(form(points[0]), **options)
    for t, point in enumerate(points[1:], 1):
        recorder.step(t, form(point))
    return recorder.to_dataset()


class Tensor:
    """Like PyTorch's, it gives up its numbers only when detached."""

    def __init__(self, values):
        self.values = np.asarray(values)

    def __array__(self):
        raise RuntimeError("Can't call numpy() on a tensor that requires grad.")

    def detach(self):
        return self

    def cpu(self):
        return self

    def is_floating_point(self):
        return self.values.dtype.kind == "f"

    def element_size(self):
        return self.values.itemsize

    def numpy(self):
        return self.values


Pair = namedtuple("Pair", "w b")
Layer = dataclasses.make_dataclass("Layer", ["w", "activation", "size"])
FORMS = {
    "list": lambda p: p.tolist(),
    "nest": lambda p: {"b": [(p[:1], None)], "a": {"w": p[1:].reshape(1, 2)}},
    "changing order": lambda p: dict([("a", p[:1]), ("b", p[1:])][:: 1 if p[0] > 1 else -1]),
    "named tuple": lambda p: Pair(p[:2], p[2]),
    "dataclass": lambda p: Layer(p, np.tanh, 3),
    "complex": lambda p: np.array([p[0] + 1j * p[1], p[2]]),
    "parameters": lambda p: (Tensor(part) for part in (p[:1], p[1:])),
    "named parameters": lambda p: iter([("w", Tensor(p[:1])), ("b", Tensor(p[1:]))]),
    "state dict": lambda p: {
        "w": Tensor(p),
        "norm.running_mean": Tensor(p),
        "norm.num_batches_tracked": Tensor(int(9 * p[0])),
    },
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
        recorder.step(Tensor([1.0]), [t], **{"grad/norm": t, "skipped": None})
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
    for last in (run["loss"][-1], run["coherence"][-1], run["final_weights"]):
        assert np.isnan(last) == np.isfinite(diverged_at)
    assert recorder.to_dataset().squeeze().identical(run)


def test_memory_does_not_grow_with_the_steps_between_records():
    weights = np.zeros(5000)
    recorder = plx.Recorder(weights, record_every=400, window=[100, 800])
    tracemalloc.start()
    for _ in range(2000):
        weights += 1
        recorder.step(1.0, weights)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12 * weights.nbytes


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
        ({"record": "hessian"}, "Cannot record"),
        ({"weights": "model"}, "must be arrays"),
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
    ],
)
def test_a_refused_step_leaves_no_trace(loss, weights, metrics, message):
    recorder = plx.Recorder([0, 0])
    with pytest.raises((TypeError, ValueError), match=message):
        recorder.step(loss, weights, **metrics)
    with pytest.raises(ValueError, match="Nothing has been recorded"):
        recorder.to_dataset()
