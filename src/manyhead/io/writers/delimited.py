"""CSV and TSV, for a file or a terminal."""

import re
from collections.abc import Collection
from typing import BinaryIO

import numpy as np

from manyhead.arrays import Array, StringArray
from manyhead.io.table import RowStream
from manyhead.io.writers.columns import Column, cell_texts, emit, same_columns
from manyhead.kernels.delimited import join_columns

# A spreadsheet runs a cell that begins so, unless it is a plain number.
_MARKS = r"=+\-@\uff1d\uff0b\uff0d\uff20"
_FORMULA = rf"(?!(?a:\s*[-+]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?%?\s*)\Z)([\t\r]|\s*[{_MARKS}])"
# The first bytes of those marks, and of all white space.
_SUSPECT = np.isin(np.arange(256), [*range(0x21), *b"=+-@\xc2\xe1\xe2\xe3\xef"])


def delimiter_for(form: str, table: RowStream) -> str:
    return "\t" if form == "tsv" else ";" if table.delimiter == ";" else ","


class DelimitedWriter:
    def __init__(
        self,
        file: BinaryIO,
        terminal: bool,
        delimiter: str,
        exact: bool,
        table: RowStream,
        kept: Collection[str] = (),
    ) -> None:
        """The `kept` columns go back into the file that they came from, and stay as they were."""
        self._file, self._terminal, self._delimiter = file, terminal, delimiter
        self._exact, self._table, self._kept = exact, table, kept
        self._names: list[str] | None = None

    def write(self, columns: list[Column]) -> None:
        first = self._names is None
        self._names = same_columns(self._names, columns, self._table)
        if first:
            self._emit([Column(name, [name]) for name in self._names])
        if columns[0].values:
            self._emit(columns)

    def _emit(self, columns: list[Column]) -> None:
        cells = list(map(self._cells, columns))
        marked = np.zeros((len(cells), len(cells[0])), bool)
        for column, strings, marks in zip(columns, cells, marked, strict=True):
            if not (self._exact or column.name in self._kept or isinstance(column.example, float)):
                marks[_formulas(strings)] = True
        emit(self._file, join_columns(cells, marked.ravel(), self._delimiter), self._terminal)

    def _cells(self, column: Column) -> StringArray:
        if isinstance(column.example, float):
            # Where semicolons part the cells, spreadsheets expect decimal commas.
            return _numbers(column, "," if self._delimiter == ";" else ".")
        try:
            return StringArray.of(column.values)
        except TypeError:
            return StringArray.of(cell_texts(column.values))

    def finish(self) -> None:
        pass

    def close(self) -> None:
        pass


def _formulas(cells: StringArray) -> Array:
    rows = np.flatnonzero(_SUSPECT[cells.values[cells.starts[:-1]]] & (np.diff(cells.starts) > 1))
    suspects = cells.take(rows)
    return rows[[*map(bool, map(re.compile(_FORMULA).match, suspects))]]


def _numbers(column: Column, point: str) -> StringArray:
    numbers = np.array(column.values, np.float64)
    if column.rounded and ((numbers >= 0) & (numbers <= 1)).all():
        rest, digits = np.rint(numbers * 10_000).astype(np.uint16), np.zeros((len(numbers), 7), "B")
        for place in 5, 4, 3, 2, 0:
            digits[:, place], rest = rest % 10 + ord("0"), rest // 10
        digits[:, 1] = ord(point)
        return StringArray(digits.ravel(), np.arange(0, digits.size + 1, 7))
    style = ".4f" if column.rounded else ".10g"
    texts = ("" if value is None else format(value, style) for value in column.values)
    return StringArray.of([text.replace(".", point) for text in texts])
