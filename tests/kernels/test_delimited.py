"""The kernels of CSV, held to Python's `csv`."""

import csv
import io

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from manyhead.arrays import StringArray
from manyhead.kernels.delimited import join_columns, split_lines


def by_csv(line, quoting):
    try:
        return next(csv.reader([line], strict=True, quoting=0 if quoting else csv.QUOTE_NONE))
    except csv.Error:
        return []


@given(st.lists(st.text('"",,aé\0', max_size=7).map("{},b".format), min_size=1, max_size=2))
def test_lines_are_split_as_csv_splits_them_or_not_at_all(lines):
    for quoting in True, False:
        rows = [by_csv(line, quoting) for line in lines]
        for width in 1, 2, 3, 4:
            whole = {*map(len, rows)} == {width}
            columns = split_lines(StringArray.of(lines), ",", quoting, width)
            assert [*map(tuple, columns)] == [*zip(*rows, strict=False)] * whole


@given(st.lists(st.tuples(*[st.text("\"',;\r\n\0 aé", max_size=40)] * 2), min_size=1), st.randoms())
def test_joined_cells_are_read_back_with_their_marks(rows, rng):
    columns = [*zip(*rows, strict=True)]
    marked = np.array([[rng.random() < 0.5 for _ in column] for column in columns])
    content = join_columns([*map(StringArray.of, columns)], marked.ravel(), ";").decode()
    assert [*csv.reader(io.StringIO(content, newline=""), delimiter=";", strict=True)] == [
        ["'" * bool(mark) + cell for cell, mark in zip(row, marks, strict=True)]
        for row, marks in zip(rows, marked.T, strict=True)
    ]
