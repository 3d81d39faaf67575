import numpy as np
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from plateaux.io import folding

TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=6)
LABELS = st.lists(TEXT.map("n{}".format), min_size=1, max_size=3, unique=True) | st.lists(
    st.integers(-99, 99), min_size=1, max_size=3, unique=True
).map(sorted)


def as_log(columns):
    return xr.Dataset({column: ("time", [float(i)]) for i, column in enumerate(columns)})


@given(TEXT.map("x{}".format), st.dictionaries(TEXT.map("d{}".format), LABELS, max_size=2))
def test_any_array_comes_back_from_its_columns(name, axes):
    columns = folding.columns(name, axes)
    array = folding.folded(as_log(columns))[name]
    assert {folding.stem(column) for column in columns} == {name}
    assert {dim: array[dim].values.tolist() for dim in array.dims[1:]} == axes
    assert array.values.ravel().tolist() == list(range(len(columns)))


@given(st.lists(st.from_regex(r"[ab](\[[ij]=[01](,[ij]=[01])?\])?", fullmatch=True), unique=True))
def test_no_column_is_lost_however_the_names_clash(columns):
    arrays = folding.folded(as_log(columns)).data_vars.values()
    values = [value for array in arrays for value in array.values.flat if not np.isnan(value)]
    assert sorted(values) == list(range(len(columns)))


def test_columns_that_would_fill_little_of_an_array_stay_columns():
    diagonal = [f"score[row={i},column={i}]" for i in range(17)]
    assert list(folding.folded(as_log(diagonal))) == diagonal
    assert folding.folded(as_log(diagonal[:16]))["score"].shape == (1, 16, 16)
