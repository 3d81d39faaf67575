import numpy as np
import pytest
import xarray as xr

import plateaux as plx


@pytest.mark.parametrize(
    ("simulate", "arguments"),
    [
        (
            plx.simulate,
            {"seeds": [4, 2], "r": [1.9, 2], "weight_group": "biases", "weights_every": 3},
        ),
        (plx.simulate, {"seeds": 2, "initial_weights": np.linspace(0, 1e-7, 34).reshape(2, 17)}),
        (plx.simulate_series, {"series": [0.1, 1 / 3, 0.2], "stop_below": [0.1, 0.01]}),
        (plx.simulate_patterns, {"patterns": "parity3", "stop_below": None}),
        (plx.simulate_patterns, {"patterns": (np.eye(2), np.eye(2)), "record": "coherence"}),
    ],
)
def test_the_printed_study_remakes_the_result(simulate, arguments, tmp_path):
    runs, path = simulate(steps=20, **arguments), tmp_path / "study.toml"
    path.write_text(plx.study_toml(runs))
    xr.testing.assert_identical(simulate(**plx.read_study(path)), runs)


def test_names_may_be_typed_as_on_the_command_line(tmp_path):
    path = tmp_path / "study.toml"
    path.write_bytes(b"\xef\xbb\xbf\r\nHidden-Size = [3, 5]\r\n")
    assert plx.read_study(path) == {"hidden_size": [3, 5]}


@pytest.mark.parametrize(
    ("text", "message"), [("r: 2", "line 1"), ("r = 2\nR = 1", "twice"), ("", "no settings")]
)
def test_an_unclear_study_is_refused(text, message, tmp_path):
    (tmp_path / "study.toml").write_text(text)
    with pytest.raises(ValueError, match=message):
        plx.read_study(tmp_path / "study.toml")


def test_named_patterns_may_replace_a_studys_table(tmp_path):
    (tmp_path / "study.toml").write_text('patterns = "t.csv"\ntargets = "y"\nseeds = 3')
    assert plx.read_study(tmp_path / "study.toml", patterns="xor") == {
        "patterns": "xor",
        "seeds": 3,
    }
