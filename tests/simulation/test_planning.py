"""The split of a study into tasks."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import plateaux as plx
from plateaux.simulation.engine import execution, planning


def planned(monkeypatch, **study):
    """Return the tasks of a study, without running any."""
    tasks = []

    def plan(*arguments):
        tasks.extend(planning.plan(*arguments))
        return []

    monkeypatch.setattr(execution, "plan", plan)
    plx.simulate(**study)
    return tasks


@given(
    seeds=st.integers(1, 700),
    steps=st.sampled_from([10, 200_000, 10**7]),
    workers=st.integers(1, 5),
    stop_below=st.sampled_from([None, 0.01]),
)
def test_every_run_is_in_one_task_with_others_of_its_size(seeds, steps, workers, stop_below):
    study = {"seeds": seeds, "steps": steps, "record_every": steps, "r": [1.8, 1.9]}
    with pytest.MonkeyPatch.context() as patch:
        tasks = planned(patch, **study, hidden_size=[3, 30], workers=workers, stop_below=stop_below)
    assert sorted(np.concatenate([task.runs for task in tasks])) == list(range(4 * seeds))
    for task in tasks:
        assert len(set(task.runs // seeds % 2)) == 1


@pytest.mark.parametrize("workers", [2, 3])
def test_workers_get_equal_shares(monkeypatch, workers):
    tasks = planned(monkeypatch, seeds=32 * 12, steps=400_000, workers=workers)
    assert len(tasks) % workers == 0
    assert len({len(task.runs) for task in tasks}) <= 2
