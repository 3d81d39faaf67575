"""What a Recorder adds to a step of AdamW at batch 32, with the weights and a file to write.

It makes a record every 100 steps.
"""

import tempfile
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import jax
import optax
import torch
from harness import print_table, race
from torch import nn

import plateaux as plx

BATCH, RECORD_EVERY = 32, 100
# The widths of the layers, how often a record's steps are timed, and the target for PyTorch.
SIZES = [((20, 64, 10), 50, 1.4), ((1000, 1400, 1400, 460), 4, 1.15)]

Step = Callable[[], tuple[Any, Any]]  # It makes one update, and gives the loss and the weights.


def torch_step(widths: tuple[int, ...]) -> Step:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
    model = nn.Sequential(*layers[:-1])
    optimizer = torch.optim.AdamW(model.parameters())
    x, y = torch.randn(BATCH, widths[0]), torch.randn(BATCH, widths[-1])

    def step() -> tuple[Any, Any]:
        loss = nn.functional.mse_loss(model(x), y + torch.randn(1))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss, model

    return step


def jax_step(widths: tuple[int, ...]) -> Step:
    def normal(*shape: int) -> jax.Array:
        return jax.random.normal(jax.random.key(sum(shape)), shape)

    weights = [{"w": normal(a, b) / a**0.5, "b": normal(b)} for a, b in pairwise(widths)]
    optimizer, x, y = optax.adamw(1e-3), normal(BATCH, widths[0]), normal(BATCH, widths[-1])
    state = weights, optimizer.init(weights)

    def loss(weights: list, x: jax.Array) -> jax.Array:
        for layer in weights:
            x = jax.nn.relu(x) @ layer["w"] + layer["b"]
        return ((x - y) ** 2).mean()

    @jax.jit(donate_argnums=(0, 1))
    def update(weights: list, moments: Any, x: jax.Array) -> tuple[Any, Any]:
        value, gradient = jax.value_and_grad(loss)(weights, x)
        change, moments = optimizer.update(gradient, moments, weights)
        return value, (optax.apply_updates(weights, change), moments)

    def step() -> tuple[Any, Any]:
        nonlocal state
        value, state = update(*state, x)
        return value, state[0]

    return step


def row(framework: str, step: Step, rounds: int, target: str) -> list[str]:
    def bare() -> None:
        for _ in range(RECORD_EVERY):
            loss, _ = step()
        loss.item()  # JAX would return before it is done.

    def recorded() -> None:
        for _ in range(RECORD_EVERY):
            recorder.step(*step())

    with tempfile.TemporaryDirectory() as folder:
        recorder = plx.Recorder(step()[1], record_every=RECORD_EVERY, output=folder)
        times = race({"bare": bare, "recorded": recorded}, rounds)
        recorder.close()
    size = sum(torch.Size(shape).numel() for shape in recorder.parameters.values())
    each = [f"{1e3 * time / RECORD_EVERY:.3g}" for time in times.values()]
    return [framework, f"{size:,}", *each, f"{times['recorded'] / times['bare']:.2f}×", target]


def main() -> None:
    rows = [row("PyTorch", torch_step(widths), n, f"{target}×") for widths, n, target in SIZES]
    rows += [row("JAX, compiled", jax_step(widths), n, "") for widths, n, _ in SIZES]
    header = ["Framework", "Parameters", "Bare step (ms)", "Recorded (ms)", "Ratio", "Target"]
    print_table(header, rows)


if __name__ == "__main__":
    main()
