import os

import pytest

import plateaux as plx
from plateaux import resources

GROUPS = {
    "version 2": {
        "own": "0::/slurm/job_7/step_0",
        "slurm/job_7/step_0/memory.max": "max",
        "slurm/job_7/step_0/memory.stat": "anon 1000",
        "slurm/job_7/step_0/cpu.max": "max 100000",
        "slurm/job_7/memory.max": "9000000",
        "slurm/job_7/memory.stat": "anon 2000000\nfile 6000000",
        "slurm/job_7/cpu.max": "250000 100000",
    },
    "version 1, in a container": {
        "own": "5:memory:/docker/abc\n4:cpu,cpuacct:/docker/abc\n1:name=systemd:/",
        "memory/memory.limit_in_bytes": "9000000",
        "memory/memory.stat": "rss 5\ntotal_rss 2000000",
        "cpu,cpuacct/cpu.cfs_quota_us": "250000",
        "cpu,cpuacct/cpu.cfs_period_us": "100000",
    },
}


@pytest.fixture(autouse=True)
def large_host(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(resources, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(resources, "_GROUPS_ROOT", tmp_path)
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)


@pytest.mark.parametrize("kind", GROUPS)
def test_the_limits_of_a_control_group_bind(tmp_path, kind):
    assert resources.available_cores() == 64
    for name, text in GROUPS[kind].items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert (resources.available_cores(), resources.available_memory()) == (3, 7_000_000)
    with pytest.raises(ValueError, match="of memory"):
        plx.simulate(1000)


@pytest.mark.parametrize("memory", [{"SLURM_MEM_PER_NODE": "8"}, {"SLURM_MEM_PER_CPU": "2"}])
def test_a_slurm_allocation_binds(monkeypatch, memory):
    for name, value in (memory | {"SLURM_CPUS_PER_TASK": "4"}).items():
        monkeypatch.setenv(name, value)
    assert (resources.available_cores(), resources.available_memory()) == (4, 0)
