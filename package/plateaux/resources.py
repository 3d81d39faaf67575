"""The cores and memory of this job, which in a container or batch job are not the machine's."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

_OWN_GROUPS = Path("/proc/self/cgroup")
_GROUPS_ROOT = Path("/sys/fs/cgroup")
# Linux control groups, versions 2 and 1: the limit's file, and the entry of memory.stat that
# counts what is in use. Cached files do not count, since they give way.
_MEMORY_FILES = {"memory.max": "anon", "memory.limit_in_bytes": "total_rss"}


def available_cores() -> int:
    """Return how many threads can run at once: by affinity, CPU quota and SLURM's allocation."""
    affinity = getattr(os, "sched_getaffinity", None)
    limits = [len(affinity(0)) if affinity else os.cpu_count() or 1]
    limits += _slurm("SLURM_CPUS_PER_TASK")
    for group in _control_groups("cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):  # No such file, or "max".
                quota, period = map(int, " ".join((group / n).read_text() for n in names).split())
                limits.append(math.ceil(quota / period))
    return min(limit for limit in limits if limit > 0)


def available_memory() -> int:
    """Return how many more bytes this job may take."""
    free = [psutil.virtual_memory().available]
    for group in _control_groups("memory"):
        for limit, in_use in _MEMORY_FILES.items():
            with suppress(OSError, ValueError, KeyError):
                usage = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
                free.append(int((group / limit).read_text()) - int(usage[in_use]))
    per_core = [size * available_cores() for size in _slurm("SLURM_MEM_PER_CPU")]
    for mebibytes in _slurm("SLURM_MEM_PER_NODE") or per_core:
        free.append(mebibytes * 2**20 - psutil.Process().memory_info().rss)
    return max(0, min(free))


def require_memory(needed: float, subject: str, advice: str) -> None:
    """Refuse a job that would not fit in the memory that is free."""
    if needed > (available := available_memory()):
        raise ValueError(
            f"{subject} would need {needed / 1e9:,.1f} GB of memory, and "
            f"{available / 1e9:,.1f} GB are free. {advice}"
        )


def _control_groups(controller: str) -> Iterator[Path]:
    """Yield the folders of this process's control group and of those above it, which bind too."""
    lines = _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else []
    for line in lines:
        _, controllers, path = line.split(":", 2)  # Version 2 names no controllers.
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            yield from (_GROUPS_ROOT / controllers / group for group in (own, *own.parents))


def _slurm(variable: str) -> list[int]:
    """Return the one limit that SLURM states in `variable`, or none; 0 stands for none too."""
    text = os.environ.get(variable, "")
    return [int(text)] if text.isdecimal() and int(text) else []
