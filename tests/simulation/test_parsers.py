"""Any option or study file gives the value that was meant, or a short error of our own."""

import contextlib
import json
import warnings

import pytest
import xarray as xr
from hypothesis import example, given
from hypothesis import strategies as st
from typer.testing import CliRunner

import plateaux as plx
from plateaux.cli import app
from plateaux.cli.parsing import parsed
from plateaux.simulation.conditions import COMMON
from plateaux.simulation.problems.catalogue import BUILT_IN
from plateaux.simulation.recording import RecordSettings
from plateaux.simulation.simulate import design, simulation_for

SHARED = [*COMMON, *RecordSettings.declared(), "seeds", "initial_weights"]
OF_DATA = ["series", "column", "patterns", "data", "test_data", "inputs", "targets", "decimal"]
WORDS = ["none", "full", "adam", "tanh", "xor", "shuffled", "output", "sphere", "balanced", "all"]
WORDS += ["3x2", "10000x1", "1x10000", "weights", "x", "y", "t.csv", "regression", ",", ""]
EXTREMES = [0, -1, 1e308, 1e-308, 5e-324, 2**63, 10**400, float("nan"), float("inf")]

# Valid sizes are kept small, since this is about reading them.
numbers = st.integers(0, 9) | st.floats(0, 2) | st.sampled_from(EXTREMES)
words = st.sampled_from(WORDS) | st.text(st.characters(codec="utf-8"), max_size=6)
tables = st.sampled_from(["dims", "data", "coords", "x"])
toml_values = st.recursive(
    numbers | words | st.booleans() | st.dates(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(tables, inner, max_size=3),
    max_leaves=6,
)
typed_items = numbers.map(str) | words | st.from_regex(r"[0-9.e+-]{0,2}\.\.[0-9]?", fullmatch=True)
typed_values = st.lists(typed_items, min_size=1, max_size=3).map(",".join)


@st.composite
def studies(draw, values):
    """Draw a sound start, and up to three settings with any values."""
    starts = [{}, {"series": "t.csv", "column": "x"}, {"patterns": "t.csv", "targets": "y"}]
    starts += [{"data": "t.csv", "targets": "y"}, *({"problem": name} for name in BUILT_IN)]
    start = draw(st.sampled_from(starts))
    own = list(BUILT_IN[start["problem"]].declared()) if "problem" in start else OF_DATA
    names = st.sampled_from(own) | st.sampled_from([*SHARED, "problem", "output"])
    return start | draw(st.dictionaries(names, values, min_size=1, max_size=3))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    (folder / "t.csv").write_text("x,y\n" + "".join(f"{i / 9},{i % 2}\n" for i in range(10)))
    return folder


@contextlib.contextmanager
def only_our_errors():
    """Let through an error that the package raises itself, or the system for a file's name."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            yield
    except (OSError, ValueError, TypeError) as error:
        last = pytest.ExceptionInfo.from_exception(error).traceback[-1]
        is_ours = "plateaux" in str(last.path) and str(last.statement).lstrip().startswith("raise")
        assert is_ours or getattr(error, "filename", None) or "null byte" in str(error)
        assert len(str(error)) < 1500


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(toml, value))}]"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str | bool) else str(value)


@given(studies(toml_values))
@example({"problem": "DeepLinear", "singular_values": [1e308, 1e-308]})
@example({"problem": "SparseParity", "widths": ["10000x1", "1x10000"]})
@example({"initial_weights": {"dims": 1, "data": []}})
@example({"patterns": "t.csv", "targets": 1.5})
def test_any_study_file_is_read_or_explained(folder, study):
    path = folder / "study.toml"
    path.write_text("".join(f"{name} = {toml(one)}\n" for name, one in study.items()), "utf-8")
    with only_our_errors():
        arguments = plx.read_study(path)
        planned, _ = design(simulation_for(arguments), arguments)
        assert planned.n_runs > 0


@given(studies(typed_values))
def test_any_options_are_read_or_explained(folder, study):
    words = [f"--{name.replace('_', '-')}={text}" for name, text in study.items()]
    with contextlib.chdir(folder), only_our_errors():
        result = CliRunner().invoke(app, ["simulate", "--dry-run", *words], catch_exceptions=False)
        assert "The result takes" in result.output


@given(st.text("0123456789.,eE+-_ ab") | st.text())
def test_any_text_is_a_value_or_a_list_or_explained(text):
    with only_our_errors():
        assert isinstance(parsed(text[:6]), list) == ("," in text[:6] or ".." in text[:6])


@given(
    st.lists(
        st.integers(-(10**30), 10**30)
        | st.floats(allow_nan=False)
        | st.sampled_from(["tent", "64x32", "layer1+output"])
        | st.builds(lambda a, n: range(a, a + n), st.integers(0, 2**63), st.integers(1, 5)),
        min_size=2,
    ),
    st.sampled_from([",", ", ", " , "]),
)
def test_a_typed_list_comes_back(items, comma):
    texts = [f"{one[0]}..{one[-1]}" if isinstance(one, range) else str(one) for one in items]
    expected = [x for one in items for x in (one if isinstance(one, range) else [one])]
    found = parsed(comma.join(texts))
    assert found == expected and list(map(type, found)) == list(map(type, expected))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,000", "commas separate values"),
        ("0,05", "commas separate values"),
        ("0.1..0.5", "no range of whole numbers"),
        ("5..4", "must rise"),
        ("0..10000000", "must rise, by less than"),
        (",".join(["0..9999999"] * 50), "give fewer"),
    ],
)
def test_an_unclear_or_huge_list_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        parsed(text)


def swept(values):
    return values | st.lists(values, min_size=1, max_size=2, unique_by=lambda x: f"{x:.14g}")


@given(
    st.fixed_dictionaries(
        {
            "seeds": st.integers(1, 2)
            | st.lists(st.integers(0, 2**63 - 1), max_size=2, min_size=1, unique=True)
        },
        optional={
            "r": swept(st.floats(1.5, 2)),
            "learning_rate": swept(st.floats(1e-300, 1e300)),
            "init_scale": swept(st.floats(0, 9)),
            "stop_below": st.none() | swept(st.floats(1e-9, 1)),
            "window": swept(st.integers(1, 30)),
            "record_every": st.integers(1, 30),
            "weights_every": st.integers(1, 30),
        },
    )
)
def test_the_printed_study_of_any_sweep_remakes_it(folder, settings):
    runs, path = plx.simulate(steps=20, **settings), folder / "study.toml"
    path.write_text(plx.study_toml(runs))
    xr.testing.assert_identical(plx.simulate(**plx.read_study(path)), runs)
