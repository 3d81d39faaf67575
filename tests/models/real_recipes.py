"""The manual's recipes for Lightning and the Hugging Face Trainer, run as they are printed.

Both libraries are heavy, so `make producers` runs this file and `make test` does not.
"""

import os
import re
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import plateaux as plx

os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1")
torch, lightning, transformers = map(pytest.importorskip, ["torch", "lightning", "transformers"])
pytestmark = pytest.mark.filterwarnings("ignore")

X = torch.randn(16, 3, generator=torch.Generator().manual_seed(0))
Y = X.sum(1, keepdim=True)
RATE = 0.01


def run_recipe(mark, replacements=(), **names):
    """Run the block of the manual that holds `mark`, and return its Recorder's dataset."""
    pages = (Path(__file__).parents[2] / "docs").rglob("*.md")
    text = "\n".join(page.read_text("utf-8") for page in pages)
    (code,) = (block for block in re.findall(r"```py\w*\n(.*?)```", text, re.S) if mark in block)
    for old, new in replacements:
        assert old in code
        code = code.replace(old, new)
    names |= {"plx": plx, "torch": torch}
    exec(code, names)
    return names["record"].recorder.to_dataset()


def linear():
    torch.manual_seed(0)
    return torch.nn.Linear(3, 1)


def by_hand(steps):
    """Record plain gradient descent on all examples, which each recipe below amounts to."""
    model = linear()
    optimizer = torch.optim.SGD(model.parameters(), RATE)
    recorder = plx.Recorder(model, record_every=10, seed=0)
    for _ in range(steps):
        loss = (model(X) - Y).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        recorder.step(loss, model)
    return recorder.to_dataset()


def assert_as_by_hand(run, steps):
    expected, read = by_hand(steps), plx.read_logs("runs")
    for name in ("loss", "step_size", "coherence", "weight_norm"):
        found = run[name].sel(time=expected["time"])
        xr.testing.assert_allclose(found, expected[name], rtol=1e-4)
    np.testing.assert_array_equal(read["loss"].dropna("time"), run["loss"].dropna("time"))


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Module(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = linear()

    def training_step(self, batch, index):
        return (self.net(batch[0]) - batch[1]).square().mean()

    def validation_step(self, batch, index):
        self.log("val_acc", (self.net(batch[0]) * batch[1] > 0).float().mean())

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), RATE)


def test_lightning_with_accumulated_batches_and_a_resume():
    def fit(steps, checkpoint):
        loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(X, Y), batch_size=8)
        options = f"max_steps={steps}, accumulate_grad_batches=2, logger=False"
        names = {"train_loader": loader, "val_loader": loader, "checkpoint": checkpoint}
        return run_recipe(
            "lightning.Callback", [("max_steps=400", options)], module=Module(), **names
        )

    fit(15, None)
    run = fit(40, next(Path().rglob("*.ckpt")))
    assert_as_by_hand(run, 40)
    assert run["val_acc"].count() == 40


class Regression(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.net = linear()

    def forward(self, x, labels):
        return {"loss": (self.net(x) - labels).square().mean()}


def test_the_trainer_with_accumulated_batches_and_a_resume():
    def train(checkpoint):
        arguments = transformers.TrainingArguments(
            "out",
            max_steps=40,
            per_device_train_batch_size=8,
            gradient_accumulation_steps=2,
            optim="sgd",
            learning_rate=RATE,
            lr_scheduler_type="constant",
            max_grad_norm=1e9,
            eval_strategy="steps",
            eval_steps=5,
            save_steps=15,
            seed=0,
            use_cpu=True,
            report_to="none",
        )
        examples = [{"x": x, "labels": y} for x, y in zip(X, Y, strict=True)]
        names = {"arguments": arguments, "train": examples, "test": examples}
        return run_recipe("RecordedTrainer(", model=Regression(), checkpoint=checkpoint, **names)

    unbroken, resumed = train(None), train("out/checkpoint-15")
    assert_as_by_hand(resumed, 40)
    xr.testing.assert_allclose(resumed, unbroken)
    assert resumed["eval_loss"].count() == 8
