import numpy as np
import pandas as pd
import pytest
import xarray as xr

import plateaux as plx
from plateaux.io.sources import opened, refuse_as_output


@pytest.fixture
def log():
    step = np.arange(10, 1000, 10)
    return pd.concat(
        pd.DataFrame({"step": step, "Test/Acc": 1.0 * (step > at / lr + 10 * seed)}).assign(
            Optimizer=name, lr=lr, seed=seed
        )
        for name, at in {"adam": 200, "sgd": 600}.items()
        for lr in (1, 2)
        for seed in range(3)
    )


def test_logs_files_and_datasets_take_the_same_spellings(log, tmp_path):
    plx.save(plx.read_logs(log), tmp_path / "runs.nc")
    options = {"metric": "test_acc", "by": "optimizer", "baseline": {"OPTIMIZER": "SGD"}}
    first, *others = (
        plx.analyze(data, **options) for data in (log, plx.read_logs(log), tmp_path / "runs.nc")
    )
    assert [(one.by, one.baseline) for one in first.comparisons] == [("Optimizer", "sgd")]
    assert first.summary.sizes["lr"] == 2
    for other in others:
        xr.testing.assert_equal(other.by_condition(), first.by_condition())


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [({"by": "width"}, ValueError, "not a column"), ({"treshold": 1}, TypeError, "'treshold'")],
)
def test_unknown_names_are_refused(log, options, error, message):
    with pytest.raises(error, match=message):
        plx.analyze(log, **options)


@pytest.mark.parametrize("source", ["logs", "logs/a.csv", "*/*.csv", "link.csv"])
def test_an_input_is_no_output(tmp_path, source):
    (tmp_path / "logs").mkdir()
    (log := tmp_path / "logs/a.csv").write_text("step,loss")
    (tmp_path / "link.csv").symlink_to(log)
    with pytest.raises(FileExistsError, match="among the inputs"):
        refuse_as_output(log, tmp_path / source)
    refuse_as_output(tmp_path / "logs/new.csv", tmp_path / source)


def test_text_that_all_recorders_share_stays_out():
    def recorded(seed, lr):
        recorder = plx.Recorder(seed=seed, record_every=1, conditions={"lr": lr, "note": "hush"})
        recorder.step(1.0)
        return recorder

    with opened([recorded(seed, lr) for seed in (0, 1) for lr in (0.1, 0.2)]) as runs:
        assert runs["loss"].dims == ("lr", "seed", "time")
        assert "hush" not in str(runs.to_dict())


def test_logs_that_are_too_large_are_read_for_the_metric_alone(monkeypatch):
    monkeypatch.setattr("plateaux.io.readers.dataset.grid.MAX_BYTES", 40)
    log = pd.DataFrame({"step": [0, 1, 2], "loss": [3, 2, 1], "norm": [1, 2, 4]})
    with pytest.raises(ValueError, match=r"metrics='loss'\.$"), opened(log):
        pass
    with opened(log, metric="loss") as runs:
        assert list(runs) == ["loss"]
