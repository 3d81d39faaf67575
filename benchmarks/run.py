"""Run every benchmark, or those named, each in a process of its own. Linux only."""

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
    "interfaces",
    "large_study",
)


def main() -> None:
    names = sys.argv[1:] or BENCHMARKS
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"There is no benchmark {unknown.pop()}; choose from {', '.join(BENCHMARKS)}.")
    print(hardware())
    for name in names:
        print(f"\n## {name}\n", flush=True)
        subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")], check=True)


if __name__ == "__main__":
    main()
