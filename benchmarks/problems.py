"""`simulate_problem` beside the fastest form of JAX in float32. Compilation is left out.

The share of the peak counts the multiplications of plain matrix products. Parity does without
some of them, by lookup in its tests and by skipping batches whose hinge loss is 0.
"""

import itertools
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from harness import in_process, print_table, race
from training import multiply_add

import plateaux as plx
from plateaux.kernels.compiler import register_width


class Job(NamedTuple):
    problem: str
    settings: dict[str, Any]
    seeds: int
    steps: int
    peer: str
    peer_arguments: tuple[Any, ...]
    multiplications: float  # in an update's plain matrix products, with its share of the tests
    target: str


def _modular(modulus: int, units: int, fraction: float) -> float:
    """Three products for each training pair, and one for every pair at each tenth step."""
    return modulus**2 * units * modulus * (3 * fraction + 1 / 10)


LARGE = {"modulus": 97, "hidden_size": 256, "train_fraction": 0.4, "record_every": 10}
JOBS = {
    "Committee": Job("SoftCommittee", {}, 32, 40_000, "committee", (), 600, "5"),
    "Single index": Job("SingleIndex", {}, 16, 40_000, "single_index", (), 160, ""),
    "Deep linear": Job("DeepLinear", {}, 64, 8000, "deep_linear", (), 280, ""),
    "Logistic map": Job(
        "LogisticMap", {"input_type": "uniform"}, 128, 50_000, "logistic", (), 50, ""
    ),
    "Parity": Job(
        "SparseParity", {}, 32, 4000, "parity", (), 32 * 64 * 63 + 1024 * 64 * 31 / 20, "2.5"
    ),
    "Modular": Job("ModularAddition", {}, 8, 300, "modular", (), _modular(23, 128, 0.6), "2"),
    "Modular, 97": Job(
        "ModularAddition",
        LARGE,
        1,
        200,
        "modular",
        (True, 97, 256, 0.4),
        _modular(97, 256, 0.4),
        "1.5",
    ),
}


def ours(job: Job, workers: int, repeats: int = 1) -> Any:
    seeds = job.seeds * repeats
    return partial(
        plx.simulate_problem, job.problem, seeds, job.steps, workers=workers, **job.settings
    )


def one_core(name: str) -> list[float]:
    """Return our and JAX's microseconds an update, and those of its multiplications at the peak."""
    import jax
    from peers import problems_in_jax

    job, width, turns = JOBS[name], 2 * register_width(), 10_000_000

    def in_jax(*form: bool) -> Any:
        run = getattr(problems_in_jax, job.peer)
        return jax.block_until_ready(
            run(np.arange(job.seeds), job.steps, *form, *job.peer_arguments)
        )

    # Under `vmap` or in turn, and by lookup or not; at modulus 97 only lookups come close.
    forms = itertools.product([True, False], repeat=2 if name == "Modular" else 1)
    peers = {str(form): partial(in_jax, *form) for form in forms}
    trials = race(peers, rounds=1)
    peak, own, peer = race(
        {
            "peak": partial(multiply_add, width, np.zeros(12 * width, np.float32), turns),
            "ours": ours(job, workers=1),
            "JAX": peers[min(trials, key=trials.__getitem__)],
        },
        rounds=2,
    ).values()
    updates = job.seeds * job.steps
    limit = job.multiplications * peak / (12 * width * turns)
    return [1e6 * time for time in (own / updates, peer / updates, limit)]


def on_one_core() -> list[list[float]]:
    return list(map(one_core, JOBS))


def rows() -> Iterator[list[str]]:
    timings = in_process("problems", "on_one_core()", cores=1)
    for (name, job), (own, peer, limit) in zip(JOBS.items(), timings, strict=True):
        repeats = 2 if job.seeds == 1 else 4
        one, two = race({str(n): ours(job, n, repeats) for n in (1, 2)}, rounds=1).values()
        ratios = f"{peer / own:.2f}", job.target, f"{limit / own:.0%}", f"{one / two:.2f}"
        yield [name, f"{own:.4g}", f"{peer:.4g}", *ratios]


def main() -> None:
    times = ["plateaux (µs an update)", "JAX (µs)", "Ratio", "Target"]
    print_table(["One core", *times, "Share of the float32 peak", "Two cores over one"], rows())


if __name__ == "__main__":
    main()
