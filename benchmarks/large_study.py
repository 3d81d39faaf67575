"""A study of over 4 GB, and a tenth of it, from simulation to report under a memory cap.

It needs 10 GB of disk. The cap is on the address space, which is stricter than one on resident
memory.
"""

import resource
import tempfile
from pathlib import Path

from harness import PLATEAUX, command_cost, print_table

CAP = 1_500_000_000
STUDY = "--steps 100000 --record-every 50 --r 1.9 --input-type tent,shuffled -o runs.nc"
RUN_BYTES = 3 * 2000 * 8


def _cap() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))


def costs(seeds: int) -> dict[str, tuple[float, float]]:
    commands = [f"simulate --seeds {seeds} {STUDY}", "analyze runs.nc", "report runs.nc"]
    with tempfile.TemporaryDirectory() as folder:
        found = {
            line.split()[0]: command_cost([*PLATEAUX, *line.split()], cwd=folder, preexec_fn=_cap)
            for line in commands
        }
        size = (Path(folder) / "runs.nc").stat().st_size
    print(
        f"{2 * seeds:,} runs: {2 * seeds * RUN_BYTES / 1e9:.2f} GB, {size / 1e9:.2f} GB on disk.\n"
    )
    return found


def main() -> None:
    small, large = costs(4_300), costs(43_000)
    print_table(
        ["Command", "A tenth (s)", "All (s)", "Ratio", "Peak, a tenth (MB)", "Peak, all (MB)"],
        (
            [f"`{name}`", f"{a:.1f}", f"{b:.1f}", f"{b / a:.1f}", f"{peak_a:.0f}", f"{peak_b:.0f}"]
            for name in small
            for (a, peak_a), (b, peak_b) in [(small[name], large[name])]
        ),
    )


if __name__ == "__main__":
    main()
