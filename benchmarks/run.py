"""Run every benchmark, or those named, each in a process of its own. Linux only."""

import os
import subprocess
import sys
from pathlib import Path

from harness import hardware

BENCHMARKS = (
    "training",
    "xor",
    "problems",
    "intervals",
    "regression",
    "detector",
    "logs",
    "recorder",
    "curvature",
    "saving",
    "growth",
    "interfaces",
    "large_study",
)
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def main() -> None:
    names = sys.argv[1:] or BENCHMARKS
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"There is no benchmark {unknown.pop()}; choose from {', '.join(BENCHMARKS)}.")
    print(hardware())
    for name in names:
        print(f"\n## {name}\n", flush=True)
        # The threads of SciPy's BLAS and of PyTorch would get in each other's way in the peer.
        threads = ONE_THREAD if name == "curvature" else {}
        script = Path(__file__).with_name(f"{name}.py")
        subprocess.run([sys.executable, script], check=True, env=os.environ | threads)


if __name__ == "__main__":
    main()
