import numpy as np
import xarray as xr

import plateaux as plx
from plateaux.plots.forests import effects

LABELS = {"optimizer": ["adamw", "muon", "sgd"], "lr": [0.1, 0.2, 0.4], "seed": range(4)}
NOISE = xr.DataArray(np.random.default_rng(0).lognormal(7, 0.2, (3, 3, 4)), LABELS)
TIMES = plx.event_times(NOISE * xr.DataArray([1, 0.3, 2], dims="optimizer") / NOISE["lr"])


def rows(ax):
    bars = [np.reshape(line.get_xdata(), (-1, 3))[:, :2] for line in ax.lines if has_gaps(line)]
    return [label.get_text() for label in ax.get_yticklabels()], np.concatenate(bars)


def has_gaps(line):
    return np.isnan(line.get_xdata()).any()


def test_common_speedups_are_drawn_without_the_baseline():
    result = plx.compare(TIMES, "optimizer", across="lr")
    ax = effects(result)
    names, bars = rows(ax)
    assert names == ["muon", "sgd"]
    np.testing.assert_allclose(bars, result["speedup_ci"][1:])
    assert [text.get_text().split()[1] for text in ax.texts] == ["faster", "slower"]


def test_coefficients_are_drawn_without_the_intercept():
    result = plx.regress(TIMES, "log(lr) + optimizer")
    names, bars = rows(effects(result))
    assert names == result["term"].values[1:].tolist()
    np.testing.assert_allclose(bars, result["coefficient_ci"][1:])
