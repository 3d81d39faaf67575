"""The second paper's experiment, 9 sizes × 1,000 runs with spectra, beside JAX."""

import tempfile

import numpy as np
from harness import in_process, print_table, seconds

SIZES, SEEDS = range(2, 11), 1000


def with_plateaux() -> None:
    import plateaux as plx

    plx.hessian(plx.simulate_patterns("xor", SEEDS, hidden_size=SIZES))


def with_jax() -> None:
    import jax
    from peers.with_jax import xor

    jax.block_until_ready([xor(np.arange(SEEDS), size) for size in SIZES])


def first_and_best(name: str) -> list[float]:
    """The first time includes imports and compilation."""
    first, *later = (seconds(globals()[name]) for _ in range(3))
    return [first, min(later)]


def main() -> None:
    with tempfile.TemporaryDirectory() as cache:
        ours, theirs = (
            in_process("xor", f"first_and_best({name!r})", environment={"NUMBA_CACHE_DIR": cache})
            for name in ("with_plateaux", "with_jax")
        )
    jobs = zip(("First run", "Once compiled"), ours, theirs, (1, 5), strict=True)
    print_table(
        ["XOR with spectra", "plateaux (s)", "JAX (s)", "Ratio", "Target"],
        ([job, f"{a:.2f}", f"{b:.2f}", f"{b / a:.1f}", target] for job, a, b, target in jobs),
    )


if __name__ == "__main__":
    main()
