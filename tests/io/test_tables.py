import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plateaux.io.tables import read_columns, read_table
from plateaux.io.tables.cells import seems_cut

CLEAN = "name,step,loss\na,0,2.5\na,1000,0.125\nb,2000,1e-05\n"
SEMICOLONS = CLEAN.replace(",", ";")
VARIANTS = {
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "   "),
    "padding": CLEAN.replace(",", " , "),
    "quotes": '"' + CLEAN.rstrip().replace(",", '","').replace("\n", '"\n"') + '"',
    "decimal commas": SEMICOLONS.replace(".", ","),
    "quoted decimal commas": CLEAN.replace("2.5", '"2,5"').replace("0.125", '"0,125"'),
    "thousands points": SEMICOLONS.replace(".", ",").replace("000", ".000"),
    "thousands spaces": SEMICOLONS.replace(".", ",").replace("000", "\u00a0000"),
    "thousands commas": SEMICOLONS.replace("000", ",000"),
    "title": "Runs of 3 May, second try\n\n" + CLEAN,
    "title with an open quote": '"Runs of 3 May\n' + CLEAN,
    "details": "Exported,2027-01-01\nRows,3\n,,\n" + CLEAN,
    "separator line": "sep=;\n" + SEMICOLONS,
    "units": CLEAN.replace("loss\n", "loss\n,(updates),(nats)\n"),
    "empty rows": CLEAN.replace("\nb", "\n\n,,\n  \nb") + ",,\n\n",
    "last separator": CLEAN.replace("\n", ",\n"),
    "repeated header": CLEAN.replace("\nb", "\nname,step,loss\nb"),
    "comment": CLEAN.replace("\nb", "\n# resumed\nb"),
    "savetxt": "# " + CLEAN.replace(",", " "),
    "total": CLEAN + "Total,3000,2.625\n",
    "tensors": CLEAN.replace("2.5", "\"tensor(2.5, device='cuda:0')\""),
    "percent": CLEAN.replace("0.125", "12.5%"),
}


@pytest.fixture
def saved(tmp_path):
    def save(text):
        path = tmp_path / "tablé 表.csv"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return path

    return save


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_table_reads_the_same_however_it_was_saved(saved, variant):
    assert read_table(saved(VARIANTS[variant])).to_dict("list") == {
        "name": ["a", "a", "b"],
        "step": [0, 1000, 2000],
        "loss": [2.5, 0.125, 1e-5],
    }


@pytest.mark.parametrize("n_rows", [3, 1500, 20_000], ids="each size has a parser: {}".format)
@pytest.mark.parametrize("label", ["7", "adam"])
@pytest.mark.parametrize("between", ["", "\n", ",,\n", "# resumed\n", "name,step,loss\n"])
def test_tables_of_every_size_read_alike(saved, n_rows, label, between):
    rows = [f"{label},{i},{'nan' if i == 1 else i / 8}\n" for i in range(n_rows)]
    table = read_table(saved("".join(["name,step,loss\n", *rows[:2], between, *rows[2:]])))
    assert set(map(str, table["name"])) == {label}
    assert table["step"].tolist() == list(range(n_rows))
    assert table["loss"].tolist() == [np.inf if i == 1 else i / 8 for i in range(n_rows)]
    assert table.index[-1] == n_rows + 1 + bool(between)


@given(
    st.lists(st.tuples(*[st.floats(-1e6, 1e6)] * 2), min_size=1, max_size=8),
    st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("\t", ",")]),
    st.booleans(),
)
def test_what_pandas_writes_comes_back(tmp_path_factory, rows, marks, header):
    path = tmp_path_factory.mktemp("table") / "x.csv"
    table = pd.DataFrame([(0.5, 0.25), *rows], columns=["x", "y"])
    table.to_csv(path, sep=marks[0], decimal=marks[1], header=header, index=False)
    np.testing.assert_allclose(read_columns(path), table, rtol=1e-12, atol=1e-300)


@pytest.mark.parametrize("word", ["nan", "NaN", "-nan", " NAN ", "inf"])
def test_a_written_nan_stays_apart_from_a_blank(saved, word):
    table = read_table(saved(f"run,loss\nbanana,1.5\nb,\nb,NA\nb,{word}\n"))
    np.testing.assert_equal(table["loss"].to_numpy(), [1.5, np.nan, np.nan, np.inf])
    assert table["run"].iloc[0] == "banana"


def test_large_seeds_and_late_text_are_read_exactly(saved):
    rows = f"{2**63 - 1},0.10\n" * 300 + f"\n{2**63 - 2},auto\n"
    table = read_table(saved("seed,rate\n" + rows))
    assert table["seed"].unique().tolist() == [2**63 - 1, 2**63 - 2]
    assert table["rate"].unique().tolist() == ["0.10", "auto"]


def test_an_ambiguous_comma_needs_the_decimal_mark(saved):
    path = saved("step;loss\n1;1,234\n2;2,345\n")
    with pytest.raises(ValueError, match=r"line 2.*'1,234'.*for decimals or"):
        read_table(path)
    assert read_table(path, decimal=",")["loss"].tolist() == [1.234, 2.345]
    assert read_table(path, decimal=".")["loss"].tolist() == [1234, 2345]


def test_a_last_line_that_a_crash_cut_off_is_left_out(saved):
    with pytest.warns(UserWarning, match="cut off"):
        table = read_table(saved("step,loss,acc\n1,9.5,0\n2,8.5,0\n3,7.5,0\n4,0"))
    assert table["loss"].tolist() == [9.5, 8.5, 7.5]


@pytest.mark.parametrize(
    "text",
    ["0.5\n1.5\n2\n", "my series\n0.5\n1.5\n2\n", "x\n0,5\n1,5\n2\n", ",x\n0,0.5\n1,1.5\n2,2\n"],
)
def test_a_single_column_needs_no_header(saved, text):
    assert read_columns(saved(text)).tolist() == [[0.5], [1.5], [2]]


def test_columns_are_found_by_name_or_position(saved):
    path = saved("Date, X ,x2\n2027-01-01,1,2\n2027-01-02,3,4\n")
    assert read_columns(path, ["3", "x"]).tolist() == [[2, 1], [4, 3]]
    with pytest.raises(ValueError, match=r"no column 'y'.*'x2'"):
        read_columns(path, "y")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("x,y\n", "no rows"),
        ("x,y\n1,2\n\n3,\n", "line 4: column 'y' is blank"),
        ("x,y\n1,2\n3,nan\n", "line 3: column 'y' is nan"),
        ("title\nx,y\n1,2\n3,#DIV/0!\n", "line 4: '#DIV/0!' in column 'y'"),
        ("1,oops\n3,4\n5,6\n", "line 1: 'oops'"),
        ("x;y\n1;0.5\n2;0,25\n", "line 3: '0,25'.*another decimal mark"),
        ("x\n1\n\nNA\n2\n", "line 4: column 'x' is blank"),
        ('x\n1\n""\n2\n', "line 3: column 'x' is blank"),
        ("x\n#DIV/0!\n1\n2\n", "line 2: '#DIV/0!'"),
        ("#DIV/0!,1\n1,2\n3,4\n", "line 1: '#DIV/0!'"),
        ("x,y\n#DIV/0!,#REF!\n1,2\n3,4\n", "line 2: '#DIV/0!' in column 'x'"),
        ("about 0.5\n1\n2\n", "line 1: 'about 0.5'"),
        ("x,x\n1,2\n", "2 columns called 'x'"),
        ("x,y\n1,0,5\n2,0,25\n", "line 2: column 3 has a value but no name"),
        ("x,y\n" + "1,2\n" * 300 + "1,2,3\n", "line 302: column 3 has a value but no name"),
        ('x,y\n1,2\n"3,4\n5,6\n', "quotation mark"),
        ("x,y\n1,2\n".encode("utf-16"), "not UTF-8"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_tables_are_refused_with_the_cause(saved, text, message):
    with pytest.raises(ValueError, match=message):
        read_columns(saved(text))


@pytest.mark.parametrize(
    ("late_line", "value"),
    [("7,nan", np.inf), ("7,", np.nan), ("7", np.nan), ("7,NA", np.nan), ("7, 2", 2), ("", None)],
)
@pytest.mark.parametrize(("first", "end"), [("1", "\n"), ("", "\n"), ("", "\r\n")])
def test_a_large_file_tells_a_late_blank_from_nan(tmp_path, late_line, value, first, end):
    rows = "".join(f"{i},0.123456\n" for i in range(1, 20_000))
    text = f"step,loss\n0,{first}\n{rows}{late_line}\n8,1.5\n"
    (tmp_path / "x.csv").write_text(text, newline=end)
    table = read_table(tmp_path / "x.csv")
    expected = {20_003: 1.5} if value is None else {20_002: value, 20_003: 1.5}
    assert table["loss"].loc[20_002:].to_dict() == pytest.approx(expected, nan_ok=True)


def test_a_small_table_of_numbers_keeps_a_large_seed(saved):
    assert read_table(saved(f"seed,loss\n{2**53 + 3},0.5\n"))["seed"].item() == 2**53 + 3


def test_a_last_number_with_all_its_digits_is_not_cut():
    assert not seems_cut("0.11", ["2.51", "2.48"])
