import numpy as np
import pytest
import xarray as xr
from scipy import stats

import plateaux as plx
from plateaux.analysis.statistics.contenders import contenders

RUNS = {"a": [100, 130, 150, 170], "b": [120, 150, 190, 200], "c": [260, 300, 410, 450]}


def test_a_level_is_ruled_out_by_a_one_sided_test_against_its_best_rival():
    result = contenders(plx.event_times(RUNS), "condition")
    logs = {name: np.log(runs) for name, runs in RUNS.items()}
    test = stats.ttest_ind(logs["c"], logs["a"], equal_var=False, alternative="greater")
    assert result["adjusted_p_value"][2] == pytest.approx(2 * test.pvalue)
    assert result["contender"].values.tolist() == [True, True, False]
    ranks = stats.rankdata(list(RUNS.values())).reshape(3, 4)
    np.testing.assert_allclose(result["mean_rank"], (ranks.mean(axis=1) - 0.5) / 12)


def test_levels_that_never_learn_or_have_no_runs_are_no_contenders():
    times = plx.event_times(RUNS | {"never": [np.inf] * 6, "absent": []}, last_time=1e5)
    assert not contenders(times, "condition")["contender"][3:].any()


def test_a_level_that_is_early_because_it_does_less_beats_no_other():
    times = plx.event_times(RUNS)
    final = xr.DataArray([1.5, 1.5, 0.05], dims="condition") + 0 * times["critical_time"]
    result = contenders(times.assign(final_level=final, level_before=0 * final + 2.3), "condition")
    assert result["contender"].values.tolist() == [False, False, True]
    assert result["ends_worse"].values.tolist() == [True, True, False]


def test_tasks_together_rule_out_what_no_task_does_alone():
    time = xr.DataArray([[100, 130, 170], [125, 170, 220]], dims=("method", "seed"))
    times = plx.event_times(time * xr.DataArray(np.geomspace(1, 1e3, 8), dims="task"))
    assert contenders(times, "method")["contender"].all()
    assert contenders(times, "method", across="task")["contender"].values.tolist() == [True, False]
