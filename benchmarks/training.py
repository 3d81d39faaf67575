"""`simulate` beside JAX and C, and what its options cost. Compilation is left out."""

import ctypes
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from harness import in_process, print_table, race

import plateaux as plx
from plateaux.kernels.compiler import register_width, traced
from plateaux.kernels.tracing import Cell, Memory, Value, loop

AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}
C_FLAGS = "-O3 -ffast-math -march=native -mprefer-vector-width=512 -fopenmp-simd -shared -fPIC"


def in_c(seeds: int, steps: int, size: int, lanes: int) -> Callable[[], np.ndarray]:
    source = Path(__file__).parent / "peers" / "tent.c"
    with tempfile.TemporaryDirectory() as folder:
        options = [*C_FLAGS.split(), f"-DH={size}", f"-DLANES={lanes}"]
        subprocess.run(
            ["cc", *options, source, "-o", f"{folder}/c.so", "-lmvec", "-lm"], check=True
        )
        library = ctypes.CDLL(f"{folder}/c.so")

    def run() -> np.ndarray:
        records = np.empty((seeds, steps // 500, 3))
        library.train(seeds, steps // 500, ctypes.c_void_p(records.ctypes.data))
        return records

    return run


def rates(peer: str, seeds: int, steps: int, size: int, every: int = 500) -> list[float]:
    """Return our and the peer's million steps a second. C takes its best number of lanes."""
    contenders = {
        "ours": partial(
            plx.simulate, seeds, steps, hidden_size=size, record_every=every, window=every
        )
    }
    if peer == "JAX":
        import jax
        from peers import with_jax

        def in_jax() -> Any:
            return jax.block_until_ready(with_jax.tent(np.arange(seeds), steps, size, every))

        contenders["JAX"] = in_jax
    else:
        contenders |= {f"C{n}": in_c(seeds, steps, size, n) for n in (8, 16, 32, 64)}
    ours, *others = race(contenders, rounds=3).values()
    return [seeds * steps / time / 1e6 for time in (ours, min(others))]


def against_peers() -> Iterator[list[str]]:
    jobs: list[tuple[str, tuple[Any, ...], dict[str, Any], str]] = [
        ("One core, size 3", ("JAX", 256, 200_000, 3), {"cores": 1}, "8"),
        ("One core, size 10", ("JAX", 256, 200_000, 10), {"cores": 1}, "12"),
        ("One core, size 10, short runs", ("JAX", 256, 40_000, 10), {"cores": 1}, "10"),
        ("One core, size 32", ("JAX", 64, 20_000, 32), {"cores": 1}, "9"),
        ("Two cores, size 3", ("JAX", 256, 200_000, 3), {"cores": 2}, "10"),
        ("One core, size 3", ("C", 256, 200_000, 3), {"cores": 1}, "2"),
        ("One core, size 10", ("C", 256, 200_000, 10), {"cores": 1}, "2"),
        (
            "One core, AVX2, size 3",
            ("JAX", 256, 200_000, 3),
            {"cores": 1, "environment": AVX2},
            "3",
        ),
        ("33 seeds, size 5", ("JAX", 33, 300_000, 5), {}, ""),
        ("A record at every step", ("JAX", 64, 100_000, 3, 1), {}, "3"),
    ]
    for size in (1, 2, 3, 10, 23, 32, 128):
        steps = 500 * (400_000 // (200 + size * size))
        jobs.append((f"One seed, size {size}", ("JAX", 1, steps, size), {}, "1"))
    for job, arguments, options, target in jobs:
        ours, theirs = in_process("training", f"rates{arguments}", **options)
        yield [job, arguments[0], f"{ours:.3g}", f"{theirs:.3g}", f"{ours / theirs:.1f}", target]


def option_costs() -> Iterator[list[str]]:
    usual = {"seeds": 256, "steps": 400_000}
    orbit = plx.simulate(1, 30_011, record_every=1, record="input")["input"]
    options: dict[str, tuple[dict[str, Any], str]] = {
        "One worker, not two": ({"workers": 1}, "at least 1.7"),
        "8 seeds at 32 values of r": ({"seeds": 8, "r": np.linspace(1.6, 2, 32)}, "1.3"),
        "Five windows": ({"window": [100, 230, 500, 1700, 5000]}, "1.5"),
        **{
            f"`{kind}`": ({"input_type": kind}, "1.5")
            for kind in ("uniform", "shuffled", "reversed")
        },
        "Direction cosines": ({"record": "direction_cosine"}, "4"),
        "Momentum": ({"momentum": 0.3}, ""),
        "`stop_below`, a ninth of the steps": ({"stop_below": 0.02}, ""),
    }
    contenders = {
        name: partial(plx.simulate, **usual | given) for name, (given, _) in options.items()
    }
    for kind in ("ordered", "shuffled"):
        contenders[f"A series, `{kind}`"] = partial(plx.simulate_series, orbit, kind, **usual)
    times = race({"usual": partial(plx.simulate, **usual)} | contenders, rounds=3)
    for name in contenders:
        yield [name, f"{times[name] / times['usual']:.2f}", options.get(name, ("", ""))[1]]


@traced
def multiply_add(width: int, sums: Memory, turns: Value) -> None:
    """Keep the multipliers busy, with twelve independent vectors of `width` numbers."""
    cells = [Cell(sums.load(i * width, width)) for i in range(12)]
    for _ in loop(0, turns):
        for cell in cells:
            cell.value = cell.value.fma(0.5, 1)
    for i, cell in enumerate(cells):
        sums.store(i * width, cell.value)


def near_the_limit() -> Iterator[list[str]]:
    """Set a step's multiplications beside the most that one core can do."""
    width, turns, seeds, steps = register_width(), 50_000_000, 64, 500_000
    for size in (3, 10, 20):
        multiplications = 3 * size**2 + 31 * size + 9  # of which 9 in each tanh
        peak, ours = race(
            {
                "peak": partial(multiply_add, width, np.zeros(12 * width), turns),
                "ours": partial(plx.simulate, seeds, steps, hidden_size=size, workers=1),
            },
            rounds=3,
        ).values()
        limit, rate = 12 * width * turns / peak / multiplications, seeds * steps / ours
        yield [str(size), f"{multiplications:,}", f"{limit / 1e6:.3g}", f"{rate / limit:.0%}"]


def main() -> None:
    print_table(
        ["Job", "Peer", "plateaux (M steps/s)", "Peer (M steps/s)", "Ratio", "Target"],
        against_peers(),
    )
    print_table(["Option", "Time over the default's", "Limit"], option_costs())
    print_table(["Size", "Multiplications", "Limit (M steps/s)", "Reached"], near_the_limit())


if __name__ == "__main__":
    main()
