"""Let each real producer write a small sweep, offline, and read it back: ``make producers``.

Every sweep has two learning rates and two seeds. The usual tests imitate these folders instead,
as the producers take gigabytes to install.
"""

import itertools
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from log_files import points, write

import plateaux as plx

os.environ |= {
    "DO_NOT_TRACK": "1",
    "DVC_NO_ANALYTICS": "1",
    "DVC_STUDIO_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "KERAS_BACKEND": "torch",
    "MLFLOW_ALLOW_FILE_STORE": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "RAY_USAGE_STATS_ENABLED": "0",
    "WANDB_ERROR_REPORTING": "false",
    "WANDB_MODE": "offline",
}
pytestmark = pytest.mark.filterwarnings("ignore")

GRID = list(itertools.product([0.01, 0.1], [0, 1]))
STEPS = range(0, 100, 10)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def loss(lr, seed, step):
    return (1 + seed) / (1 + lr * step)


def assert_sweep(metric, expected, setting="lr", unit="step"):
    """Read the working folder with no options; `expected` gives each run's values by step."""
    runs = plx.read_logs(".")
    assert runs[metric].dims == (setting, "seed", "time")
    assert runs[metric].shape[:2] == (2, 2)
    assert runs["time"].attrs["time_unit"] == unit
    for lr, seed in GRID:
        found = points(runs, metric, **{setting: lr, "seed": seed})
        assert found == pytest.approx(expected(lr, seed), rel=1e-5)
    assert str(Path.cwd()) not in str(runs.to_dict())


def at(steps):
    return lambda lr, seed: {step: loss(lr, seed, step) for step in steps}


@pytest.mark.parametrize("library", ["torch.utils.tensorboard", "tensorboardX"])
def test_tensorboard(library):
    writer_class = pytest.importorskip(library).SummaryWriter
    for i, (lr, seed) in enumerate(GRID):
        with writer_class(f"runs/try{i}") as crashed:
            for step in range(0, 80, 10):
                crashed.add_scalar("loss", loss(lr, seed, step) if step < 50 else np.nan, step)
        with writer_class(f"runs/try{i}", purge_step=50, filename_suffix=".2") as resumed:
            for step in STEPS[5:]:
                resumed.add_scalar("loss", loss(lr, seed, step), step)
                resumed.add_scalars("acc", {"train": 1, "test": loss(lr, seed, step)}, step)
            resumed.add_hparams({"lr": lr, "seed": seed}, {"final_loss": 0.5})
    assert_sweep("loss", at(STEPS))
    assert_sweep("acc/test", at(STEPS[5:]))


@pytest.mark.parametrize("loggers", [["CSV"], ["TensorBoard"], ["CSV", "TensorBoard"]])
def test_lightning(loggers):
    import lightning
    import torch

    class Model(lightning.LightningModule):
        def __init__(self, lr, seed, activation=torch.nn.ReLU, data=Path.home() / "data"):  # noqa: B008
            super().__init__()
            self.save_hyperparameters()
            self.weight = torch.nn.Parameter(torch.ones(1))

        def training_step(self, batch):
            self.log("loss", loss(self.hparams.lr, self.hparams.seed, self.global_step))
            return self.weight.sum()

        def test_step(self, batch):
            self.log("test_loss", 0.5)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), self.hparams.lr)

    def trainer(epochs):
        chosen = [getattr(lightning.pytorch.loggers, f"{n}Logger")(".", name=n) for n in loggers]
        quiet = {"enable_progress_bar": False, "enable_model_summary": False}
        return lightning.Trainer(logger=chosen, max_epochs=epochs, log_every_n_steps=10, **quiet)

    data = torch.utils.data.DataLoader(torch.zeros(20, 1))
    for lr, seed in GRID:
        first = trainer(2 if seed else 4)
        first.fit(Model(lr, seed), data)
        if seed:
            saved = first.checkpoint_callback.best_model_path
            trainer(4).fit(Model(lr, seed), data, ckpt_path=saved, weights_only=False)
    trainer(1).test(Model(*GRID[0]), data)
    assert_sweep("loss", at(range(9, 80, 10)))


@pytest.mark.parametrize(("save", "metric"), [("steps", "loss"), ("no", "train/loss")])
def test_hugging_face(save, metric):
    import torch
    import transformers

    class Model(torch.nn.Linear):
        def forward(self, x, labels):
            return {"loss": (super().forward(x) - labels).square().mean()}

    data = [{"x": torch.ones(1), "labels": torch.zeros(1)}] * 8
    logged = {}
    for i, (lr, seed) in enumerate(GRID):
        every = {"logging_steps": 5, "eval_steps": 10, "save_steps": 20, "max_steps": 50}
        arguments = transformers.TrainingArguments(
            f"out/{'abcd'[i]}",
            **every,
            **{"learning_rate": lr, "seed": seed, "save_strategy": save},
            **{"eval_strategy": "steps", "report_to": "tensorboard", "disable_tqdm": True},
        )
        trainer = transformers.Trainer(
            Model(1, 1), arguments, train_dataset=data, eval_dataset=data
        )
        trainer.train()
        if seed and save == "steps":  # as if it had been killed after its first checkpoint
            for later in ("checkpoint-40", "checkpoint-50"):
                shutil.rmtree(Path(arguments.output_dir, later))
            time.sleep(1)  # Folders of events are named by the second.
            trainer = transformers.Trainer(
                Model(1, 1), arguments, train_dataset=data, eval_dataset=data
            )
            trainer.train(resume_from_checkpoint=True)
        trainer.save_metrics("eval", trainer.evaluate())
        history = trainer.state.log_history
        logged[lr, seed] = {row["step"]: row["loss"] for row in history if "loss" in row}
    assert_sweep(metric, lambda lr, seed: logged[lr, seed], setting="learning_rate")


@pytest.mark.parametrize("form", ["CSVLogger", "history"])
def test_keras(form):
    import keras

    logged = {}
    for lr, seed in GRID:
        model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
        model.compile(keras.optimizers.SGD(lr), "mse")
        folder = Path(f"lr_{lr}/seed{seed}")
        folder.mkdir(parents=True)
        callbacks = [keras.callbacks.CSVLogger(folder / "training.log")]
        data = np.ones((8, 1)), np.zeros(8)
        history = model.fit(*data, epochs=5, validation_data=data, callbacks=callbacks, verbose=0)
        logged[lr, seed] = dict(enumerate(history.history["val_loss"]))
        if form == "history":
            (folder / "training.log").unlink()
            write(folder / "history.json", history.history)
    assert_sweep("val_loss", lambda lr, seed: logged[lr, seed], unit="epoch")


def test_stable_baselines():
    from stable_baselines3 import PPO
    from stable_baselines3.common import callbacks, env_util, logger, monitor, results_plotter

    episodes, evaluations = {}, {}
    for lr, seed in GRID:
        folder = f"lr={lr}/seed={seed}"
        envs = env_util.make_vec_env("CartPole-v1", n_envs=2, seed=seed, monitor_dir=folder)
        model = PPO("MlpPolicy", envs, lr, n_steps=32, n_epochs=1, seed=seed)
        model.set_logger(logger.configure(folder, ["csv", "json", "log", "tensorboard"]))
        judge = callbacks.EvalCallback(
            env_util.make_vec_env("CartPole-v1"), eval_freq=64, log_path=folder, verbose=0
        )
        model.learn(512, judge)
        envs.close()
        model.logger.close()
        steps, rewards = results_plotter.ts2xy(monitor.load_results(folder), "timesteps")
        episodes[lr, seed] = dict(zip(steps, rewards, strict=True))
        means = np.mean(judge.evaluations_results, axis=1)
        evaluations[lr, seed] = dict(zip(judge.evaluations_timesteps, means, strict=True))
    assert_sweep("r", lambda lr, seed: episodes[lr, seed])
    assert_sweep("eval/mean_reward", lambda lr, seed: evaluations[lr, seed])


def test_ray_tune():
    # The loggers are called directly, as starting Ray would probe the network.
    from ray.tune import logger

    loggers = [logger.JsonLoggerCallback(), logger.CSVLoggerCallback(), logger.TBXLoggerCallback()]

    class Trial(SimpleNamespace):
        __hash__ = object.__hash__

        def init_local_path(self):
            Path(self.local_path).mkdir(parents=True, exist_ok=True)

    for i, (lr, seed) in enumerate(GRID):
        config = {"lr": lr, "seed": seed}
        folder = f"sweep/train_5f1e2_0000{i}_{i}_lr={lr:.4f},seed={seed}_2027-01-02_10-00-00"
        Path(folder).mkdir(parents=True)
        trial = Trial(local_path=folder, config=config, evaluated_params=config, checkpoint=None)
        for callback in loggers:
            callback.log_trial_start(trial)
            for step in range(1, 11):
                result = {"loss": loss(lr, seed, step), "training_iteration": step, "pid": i}
                trial.last_result = result | {"config": config, "trial_id": f"5f1e2_0000{i}"}
                callback.log_trial_result(step, trial, trial.last_result)
            callback.log_trial_end(trial)
    assert_sweep("loss", at(range(1, 11)), unit="iteration")


@pytest.mark.parametrize("store", ["file:{}/mlruns", "sqlite:///{}/mlflow.db"])
def test_mlflow(store):
    import mlflow

    mlflow.set_tracking_uri(store.format(Path.cwd()))
    mlflow.set_experiment("sweep")
    for lr, seed in [*GRID, (1.0, 0)]:
        with mlflow.start_run() as run:
            mlflow.log_params({"lr": lr, "seed": seed})
            for step in STEPS:
                mlflow.log_metric("train/loss", loss(lr, seed, step), step)
                mlflow.log_metric("norm", np.nan if step == 20 else 1, step)
            mlflow.log_text("step,loss\n1,2\n2,1\n", "table.csv")
    mlflow.delete_run(run.info.run_id)
    assert_sweep("train/loss", at(STEPS))


def test_weights_and_biases():
    import wandb

    quiet = wandb.Settings(x_disable_stats=True, x_disable_meta=True, x_disable_machine_info=True)
    many = range(0, 10_000, 10)  # enough to fill several blocks of the file
    for lr, seed in GRID:
        with wandb.init(config={"lr": lr}, settings=quiet) as run:
            run.config.update({"seed": seed, "net": {"depth": 2}})
            for step in many:
                run.log({"train": {"loss": loss(lr, seed, step)}}, step=step)
                run.log({"norm": np.nan if step == 20 else 1}, step=step)
    wandb.teardown()
    assert_sweep("train/loss", at(many))


def test_sacred():
    import sacred

    experiment = sacred.Experiment("sweep", save_git_info=False)
    experiment.observers.append(sacred.observers.FileStorageObserver("runs"))
    experiment.add_config(lr=0.0)

    @experiment.main
    def train(_run, lr, seed):
        for step in STEPS:
            _run.log_scalar("train.loss", np.float32(loss(lr, seed, step)), step)

    for lr, seed in GRID:
        experiment.run(config_updates={"lr": lr, "seed": seed})
    assert_sweep("train.loss", at(STEPS))


def test_dvclive():
    from dvclive import Live

    for i, (lr, seed) in enumerate(GRID):
        with Live(f"exp{i}/dvclive", save_dvc_exp=False, dvcyaml=None) as live:
            live.log_params({"lr": lr, "seed": seed})
            for step in STEPS:
                live.step = step
                live.log_metric("train/loss", loss(lr, seed, step), timestamp=True)
                live.log_metric("eval/loss", 1.0)
    assert_sweep("train/loss", at(STEPS))


HYDRA_PROGRAM = """
import logging, hydra

@hydra.main(config_path=".", config_name="config", version_base=None)
def train(config):
    with open("metrics.csv", "w") as file:
        print("step,loss", file=file)
        for step in range(0, 100, 10):
            print(step, (1 + config.seed) / (1 + config.optim.lr * step), sep=",", file=file)
    logging.info("done")

train()
"""


def test_hydra():
    write(Path("train.py"), HYDRA_PROGRAM)
    write(Path("config.yaml"), "repeat: 0\nseed: ${repeat}\noptim:\n  lr: 1\n")
    sweep = ["--multirun", "optim.lr=0.01,0.1", "repeat=0,1", "hydra.job.chdir=True"]
    subprocess.run([sys.executable, "train.py", *sweep], check=True)
    assert_sweep("loss", at(STEPS), setting="optim/lr")
