import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import plateaux as plx
from plateaux.analysis.statistics.aft.formulas import Formula

SETTINGS = {
    "lr": np.array([1.0, 2, 4, 8]),
    "opt": np.array(["sgd", "adam", "sgd", "muon"]),
    "model/width": np.array([8, 8, 16, 16]),
    "data.size": np.array([1, 3, 5, 7]),
    "scale": np.array([0.0, 1, 2, 3]),
}


def design(text, **baseline):
    formula = Formula(text, list(SETTINGS))
    return formula.design({name: SETTINGS[name] for name in formula.settings}, baseline)


@pytest.mark.parametrize(
    ("text", "last", "values"),
    [
        ("log2(lr)", "log2(lr)", [0, 1, 2, 3]),
        ("time ~ np.log2(lr)", "np.log2(lr)", [0, 1, 2, 3]),
        ("I(log2(lr) ** 2)", "I(log2(lr) ** 2)", [0, 1, 4, 9]),
        ("log2(`model/width` / lr)", "log2(`model/width` / lr)", [3, 2, 2, 1]),
        ("center(data.size)", "center(data.size)", [-3, -1, 1, 3]),
        ("`model/width`:lr", "model/width:lr", [8, 16, 64, 128]),
        ("opt", "opt[T.muon]", [0, 0, 0, 1]),
        ("scale * opt", "scale:opt[T.muon]", [0, 0, 0, 3]),
        ("(lr + scale) ** 2", "lr:scale", [0, 2, 8, 24]),
        ("C(`model/width`)", "C(`model/width`)[T.16]", [0, 0, 1, 1]),
        ("I(opt == 'sgd')", "I(opt == 'sgd')", [1, 0, 1, 0]),
        ("poly(lr, 2, raw=True)", "poly(lr, 2, raw=True)[1]", [1, 4, 16, 64]),
    ],
)
def test_terms_are_named_as_in_the_formula(text, last, values):
    matrix, terms, *_ = design(text)
    assert terms[-1] == last
    np.testing.assert_allclose(matrix[:, -1], values)


def test_the_baseline_is_the_first_level_unless_another_is_given():
    assert design("opt").terms[1:] == ["opt[T.adam]", "opt[T.muon]"]
    assert design("opt", opt="muon").terms[1:] == ["opt[T.sgd]", "opt[T.adam]"]
    assert design("C(lr)", lr=4).terms[1] == "C(lr)[T.1.0]"
    assert design("C(opt, Treatment('adam'))").terms[1].endswith("[T.sgd]")


@pytest.mark.parametrize(
    "text",
    [
        "open('{path}', 'w')",
        "I(open('{path}', 'w').write('x') + lr)",
        "{{np.save('{path}', lr)}}",
        "I(lr.to_csv('{path}'))",
        "log([open('{path}', 'w') for lr in 'a'])",
    ],
)
def test_a_formula_runs_no_code(text, tmp_path):
    with pytest.raises(ValueError, match=r"not allowed|names"):
        design(text.format(path=tmp_path / "written"))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rate", "names 'rate', but the settings are"),
        ("lr +", "Cannot read"),
        ("log(lr", "Cannot read"),
        ("", "sum of terms"),
        ("lr ~ opt", "without '~'"),
        ("log(opt)", "Cannot use"),
        ("log(lr) ** 2", "write a square as"),
        ("(lr + opt) ** 99", "too many interactions"),
        (" * ".join(["lr"] * 30), "too many interactions"),
        ("I(2) + lr", "depends on no setting"),
        ("(]r + lr)", "Cannot read"),
        ("log(`no such`)", "names 'no such'"),
        ("poly(lr, 10 ** 9)", "degree"),
        ("lr + " * 1000 + "lr", "characters"),
    ],
)
def test_bad_formulas_are_named(text, message):
    with pytest.raises(ValueError, match=message):
        design(text)


def test_a_setting_out_of_range_is_named():
    times = plx.event_times(xr.DataArray([[1, 2], [3, 4]], {"decay": [0, 1]}, ("decay", "seed")))
    with pytest.raises(ValueError, match="no value where decay = 0"):
        plx.regress(times, "log(decay)")


def test_the_width_of_a_transition_is_not_taken_for_a_setting():
    with pytest.raises(ValueError, match="names 'width'"):
        plx.regress(plx.event_times([1, 2, 3]).assign(width=("seed", [4, 5, 6])), "log(width)")


@pytest.mark.parametrize("name", ["lambda", "β₁", "µ", "lr-decay", "a:b", "a*b", "a b", "log"])
@pytest.mark.parametrize("quote", ["", "`"])
def test_any_name_of_a_setting_gives_its_exponent(name, quote):
    x = np.arange(1.0, 7)
    labels = {name: ("condition", x), "lr": ("condition", x[::-1])}
    times = plx.event_times(
        xr.DataArray(np.outer(x**2, [9, 10, 11]), labels, ("condition", "seed"))
    )
    fit = plx.regress(times, f"log({quote}{name}{quote})").isel(term=1)
    assert fit["coefficient"] == pytest.approx(2) and fit["form"] == "power"
    assert name in fit["term"].item()


def test_a_name_with_a_dash_is_not_read_as_a_difference():
    assert Formula("lr-decay", ["lr", "lr-decay"]).settings == ["lr-decay"]


PIECES = [*SETTINGS, "log(", "C(", "I(", "poly(", "**", "==", "True", "1e999", "'sgd'", "lambda"]


@settings(max_examples=10 * settings().max_examples)
@given(st.lists(st.sampled_from([*PIECES, *"()))++-*:/~|,012`{}[].= \n\\é"]), max_size=8))
def test_stray_text_gives_a_design_or_a_short_error(pieces):
    try:
        matrix, terms, *_ = design("".join(pieces))
    except ValueError as error:
        assert "formula" in str(error) and len(str(error)) < 400
    else:
        assert matrix.shape[1] == len(terms)
