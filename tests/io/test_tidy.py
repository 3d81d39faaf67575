import csv
import io
import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from plateaux.io.tidy import to_table, write_csv, write_csv_to


@pytest.fixture
def summary():
    return xr.Dataset(
        {
            "median_time": (("r", "input_type"), [[1.0, 2.0], [3.0, np.inf]]),
            "n_runs": (("input_type", "r"), [[5, 6], [7, 8]]),
            "median_time_ci": (("ci_bound", "r", "input_type"), np.arange(8.0).reshape(2, 2, 2)),
        },
        {"r": [1.9, 2.0], "input_type": ["tent", "uniform"], "ci_bound": ["lower", "upper"]},
    ).assign_coords(bias="unit")


def cells(path, delimiter=","):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file, delimiter=delimiter))


def test_a_row_for_each_cell_with_bounds_beside_their_estimate(summary, tmp_path):
    write_csv(summary, tmp_path / "x.csv")
    assert (tmp_path / "x.csv").read_text().splitlines() == [
        "r,input_type,bias,median_time,median_time_lower,median_time_upper,n_runs",
        "1.9,tent,unit,1.0,0.0,4.0,5",
        "1.9,uniform,unit,2.0,1.0,5.0,7",
        "2.0,tent,unit,3.0,2.0,6.0,6",
        "2.0,uniform,unit,inf,3.0,7.0,8",
    ]


def test_a_single_cell_and_no_cell(summary):
    table = to_table(summary.sel(r=2.0, input_type="tent"))
    assert table[["r", "input_type", "median_time_upper"]].values.tolist() == [[2.0, "tent", 6.0]]
    assert to_table(summary.isel(r=[])).shape == (0, 7)


def test_an_array_keeps_its_per_run_coordinates():
    loss = xr.DataArray([[1.0, np.nan]], {"seed": [2**63 - 1], "time": [5, 10]}, name="loss")
    table = to_table(loss.assign_coords(last_time=("seed", [5.0])))
    assert list(table) == ["seed", "time", "last_time", "loss"]
    assert table["seed"].tolist() == [2**63 - 1] * 2


def test_a_table_too_large_is_refused():
    wide = xr.Dataset({name: (f"{name}_axis", np.zeros(1000)) for name in "abc"})
    with pytest.raises(ValueError, match="save the data as netCDF"):
        to_table(wide)


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", "\r=1", " =1", "-1+1"])
@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_formulas_stay_text_in_cells_headers_and_the_index(text, dtype, tmp_path):
    table = pd.DataFrame({text: [text]}, pd.Index([text], name="run"), dtype=dtype)
    write_csv(table, tmp_path / "x.csv")
    (_, header), row = cells(tmp_path / "x.csv")
    for cell in [header, *row]:
        assert cell[0] == "'"
        assert cell.replace("'", "") == text
    assert table.iloc[0, 0] == text


def test_no_formula_appears_where_semicolons_separate_cells(tmp_path):
    write_csv(pd.DataFrame({"n": [1], "run": ["a;=1+1"]}), tmp_path / "x.csv")
    assert cells(tmp_path / "x.csv", ";")[1] == ["1,a", "'=1+1"]


def test_numbers_among_text_stay_numbers(tmp_path):
    write_csv(pd.DataFrame({"x": [-1, "-2.5e-3", None, "a-b"], "y": 0}), tmp_path / "x.csv")
    assert [row[0] for row in cells(tmp_path / "x.csv")] == ["x", "-1", "-2.5e-3", "", "a-b"]


@pytest.mark.parametrize("name", ["x.csv", "x.csv.gz"])
def test_accents_are_marked_as_utf8(name, tmp_path):
    write_csv(pd.DataFrame({"run": ["é, ü"]}), tmp_path / name)
    assert pd.read_csv(tmp_path / name)["run"].tolist() == ["é, ü"]
    assert (tmp_path / name).read_bytes().startswith(b"\xef\xbb\xbf") == (name == "x.csv")


@given(st.lists(st.floats(), min_size=1))
def test_numbers_keep_every_digit(tmp_path_factory, numbers):
    path = tmp_path_factory.getbasetemp() / "digits.csv"
    write_csv(pd.DataFrame({"n": 0, "x": numbers}), path)
    np.testing.assert_array_equal([float(x or "nan") for _, x in cells(path)[1:]], numbers)


@given(st.text("=+-@;,\"' \t\r\n1aé", min_size=1, max_size=6), st.sampled_from(",;\t"))
def test_no_cell_is_a_formula_whichever_separator_a_spreadsheet_uses(text, separator):
    file = io.BytesIO()
    write_csv_to(file, pd.DataFrame({"run": [text], f"{text}!": ["x"]}))
    lines = io.StringIO(file.getvalue().decode("utf-8-sig"), newline="")
    for cell in (cell for row in csv.reader(lines, delimiter=separator) for cell in row):
        is_number = re.fullmatch(r"[+-]1+(,x)?", cell)
        assert is_number or not cell.lstrip().startswith(("=", "+", "-", "@"))
