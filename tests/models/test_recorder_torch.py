import itertools
from functools import partial

import numpy as np
import pytest
import xarray as xr

import plateaux as plx

torch = pytest.importorskip("torch")
nn = torch.nn

MEASURES = ["step_size", "coherence", "weight_norm"]


class Awkward(nn.Module):
    """Tied weights, a spectral norm, a batch norm, a mask and a moving average."""

    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(4, 4), nn.Linear(4, 4)
        self.second.weight = self.first.weight
        self.norm, self.out = nn.BatchNorm1d(4), nn.utils.spectral_norm(nn.Linear(4, 2))
        self.register_buffer("mask", torch.tensor([0, -torch.inf]))
        self.register_buffer("average", torch.zeros(2))

    def forward(self, x):
        y = self.out(self.norm(self.second(self.first(x).tanh())))
        self.average += y.detach().abs().mean(0)
        return y


def in_double(tensors):
    return np.concatenate([tensor.detach().double().numpy().ravel() for tensor in tensors])


def train(model, x, form=lambda model: model, steps=6, **options):
    """Return a recorder, and its twin that got the parameters as NumPy's doubles."""
    optimizer = torch.optim.Adam(model.parameters(), 0.05)
    recorder = plx.Recorder(form(model), record_every=3, **options)
    twin = plx.Recorder(in_double(model.parameters()), record_every=3)
    for _ in range(steps):
        loss = (model(x) - 1).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        recorder.step(loss, form(model))
        twin.step(loss.item(), in_double(model.parameters()))
    return recorder, twin


def assert_alike(recorder, twin, rtol=1e-5):
    found, expected = (one.to_dataset()[["loss", *MEASURES]] for one in (recorder, twin))
    xr.testing.assert_allclose(found, expected, rtol=rtol, atol=0)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(
    "form",
    [
        lambda model: model,
        lambda model: model.parameters(),
        lambda model: model.named_parameters(),
        lambda model: torch.optim.SGD(model.parameters()).param_groups,
        lambda model: model.state_dict(),
        lambda model: {"net": dict(model.state_dict())},
        lambda model: [model.first, model.second, model.norm, model.out],
        lambda model: itertools.chain(*(part.named_parameters() for part in model.children())),
        lambda model: {
            "model": nn.Sequential(model.first, model.norm, model.out),
            "temperature": model.second.bias,
        },
    ],
)
def test_each_parameter_counts_once_and_nothing_else(form):
    assert_alike(*train(Awkward(), torch.randn(8, 4), form))


def test_a_copied_state_dict_loses_its_masks_and_statistics():
    state = {name: tensor.clone() for name, tensor in Awkward().state_dict().items()}
    names = set(plx.Recorder(state).parameters)
    assert "first.weight" in names
    assert not names & {"mask", "norm.running_mean", "norm.num_batches_tracked"}


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
def test_large_layers_of_any_precision_keep_six_digits(dtype):
    model = nn.Sequential(nn.Linear(700, 400), nn.Linear(400, 300), nn.Linear(300, 40)).to(dtype)
    rtol = 1e-12 if dtype == torch.float64 else 1e-5
    assert_alike(*train(model, torch.randn(2, 700, dtype=dtype), steps=3), rtol)


def test_a_model_may_be_compiled_wrapped_or_converted_later():
    model = nn.Linear(2, 1)
    recorder, twin = plx.Recorder(model), plx.Recorder(in_double(model.parameters()))
    changes = [
        partial(torch.compile, backend="eager"),
        nn.DataParallel,
        nn.Module.parameters,
        lambda model: model.double(),
    ]
    for change in changes:
        nn.init.normal_(model.weight)
        recorder.step(1.0, change(model))
        twin.step(1.0, in_double(model.parameters()))
    assert_alike(recorder, twin)


def test_another_model_is_refused():
    recorder = plx.Recorder(nn.Linear(2, 1))
    with pytest.raises(ValueError, match="changed form"):
        recorder.step(1.0, nn.Linear(3, 1).parameters())


def test_arguments_in_the_wrong_place_are_explained():
    model = nn.Sequential(nn.Linear(2, 1))
    with pytest.raises(TypeError, match="loss must be a real number"):
        plx.Recorder(model).step(model, torch.ones(()))
    with pytest.raises(TypeError, match="takes no argument"):
        plx.model_hessian(lambda net: net(torch.ones(2)), model)


def test_values_are_taken_as_they_were():
    recorder, total = plx.Recorder(), torch.zeros(())
    for _ in range(3):
        total += 1
        recorder.step(total, tokens=total.long() * 10**12 + 1, ok=total > 1)
    run = recorder.to_dataset()
    assert [run[name].item() for name in ("loss", "tokens", "ok")] == [2, 3 * 10**12 + 1, 2 / 3]


class Readings(torch.overrides.TorchFunctionMode):
    """Notes the size of every tensor whose values are asked for."""

    ASKING = ("item", "tolist", "numpy", "cpu", "__array__", "__float__", "__int__", "__bool__")

    def __init__(self):
        super().__init__()
        self.sizes = []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function.__name__ in self.ASKING:
            self.sizes.append(args[0].numel())
        return function(*args, **(kwargs or {}))


def test_no_step_reads_a_value_back_and_a_record_reads_only_numbers(tmp_path):
    model = nn.Sequential(nn.Linear(50, 50), nn.Linear(50, 50))
    recorder = plx.Recorder(model, record_every=10, window=5, weight_group="0", output=tmp_path)
    with Readings() as readings:
        for _ in range(9):
            recorder.step(model(torch.ones(50)).sum(), model, heads=torch.ones(3))
        assert readings.sizes == []
        recorder.step(torch.ones(()), model, heads=torch.ones(3))
    assert 0 < max(readings.sizes) <= 30 and len(readings.sizes) < 10


def test_steps_run_on_a_device_that_has_no_values_to_give():
    model = nn.Linear(600, 600, device="meta")
    recorder = plx.Recorder(model, record_every=10, window=5)
    for _ in range(9):
        recorder.step(model.bias.sum(), model)
    with pytest.raises(NotImplementedError, match="meta"):
        recorder.step(model.bias.sum(), model)


def test_a_run_resumes_from_an_ordinary_checkpoint(tmp_path):
    def advance(model, recorder, steps):
        for step in steps:
            with torch.no_grad():
                model.first.weight.add_(0.1 * step).sin_()
            recorder.step(model.first.weight.sum(), model)

    model, options = Awkward(), {"record_every": 4, "window": 6, "record": "final_weights"}
    recorder = plx.Recorder(model, **options)
    advance(model, recorder, range(7))
    torch.save({"model": model.state_dict(), "recorder": recorder.state_dict()}, tmp_path / "7.pt")
    checkpoint, other = torch.load(tmp_path / "7.pt", weights_only=True), Awkward()
    resumed = plx.Recorder(**options)
    other.load_state_dict(checkpoint["model"])
    resumed.load_state_dict(checkpoint["recorder"])
    assert isinstance(resumed.state_dict()["weights"], torch.Tensor)
    advance(model, recorder, range(7, 13))
    advance(other, resumed, range(7, 13))
    xr.testing.assert_identical(resumed.to_dataset(), recorder.to_dataset())


def test_a_stacked_ensemble_is_one_run_for_each_seed():
    models = [nn.Linear(3, 2) for _ in range(3)]
    stacked, _ = torch.func.stack_module_state(models)
    before = {name: tensor.detach().clone() for name, tensor in stacked.items()}
    recorder = plx.Recorder(stacked, seed=range(3), record="final_weights")
    with torch.no_grad():
        stacked["bias"] += torch.tensor([[0, 0], [3, 4], [6, 8]])
    recorder.step(torch.tensor([1, 2, torch.nan]), stacked)
    run = recorder.to_dataset().squeeze()
    np.testing.assert_allclose(run["step_size"], [0, 5, 10], rtol=1e-6)
    np.testing.assert_equal(run["loss"].values, [1, 2, np.nan])
    final = run["final_weights"].sel(parameter="weight[001,002]")
    np.testing.assert_array_equal(final, before["weight"][:, 1, 2])
