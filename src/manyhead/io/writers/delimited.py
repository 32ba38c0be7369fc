"""CSV and TSV, for a file or a terminal."""

import re
from functools import partial
from itertools import chain, compress, repeat
from operator import contains, itemgetter, not_
from typing import BinaryIO

from pydantic_core import to_json

from manyhead.io.table import RowStream
from manyhead.io.writers.columns import Column, cell_texts, emit, same_columns

# A spreadsheet runs a cell that begins so, unless it is a plain number.
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_RISKY = "\t\r=+-@\uff1d\uff0b\uff0d\uff20"
_NUMBER = re.compile(r"\s*[-+]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?%?\s*", re.ASCII)


class DelimitedWriter:
    def __init__(
        self, file: BinaryIO, terminal: bool, delimiter: str, exact: bool, sheet: RowStream
    ) -> None:
        self._file, self._terminal, self._delimiter = file, terminal, delimiter
        self._exact, self._sheet = exact, sheet
        self._names: list[str] | None = None

    def write(self, columns: list[Column]) -> None:
        lines = []
        if self._names is None:
            lines.append(self._delimiter.join(self._escaped([column.name for column in columns])))
        self._names = same_columns(self._names, columns, self._sheet)
        lines += map(self._delimiter.join, zip(*map(self._cells, columns), strict=True))
        emit(self._file, "\n".join([*lines, ""]), self._terminal)

    def _cells(self, column: Column) -> list[str]:
        values = column.values
        if not isinstance(column.example, float):
            return self._escaped(cell_texts(values))
        style = ".4f" if column.rounded else ".10g"
        if None in values:
            cells = ["" if value is None else format(value, style) for value in values]
        else:
            cells = list(map(format, values, repeat(style)))
        # Where semicolons part the cells, spreadsheets expect decimal commas.
        return [cell.replace(".", ",") for cell in cells] if self._delimiter == ";" else cells

    def _escaped(self, cells: list[str]) -> list[str]:
        """Guard and quote the cells that need it. Python looks at only those."""
        cells, text, rows = cells.copy(), "".join(cells), range(len(cells))
        if not self._exact and any(mark in text for mark in _RISKY):
            starts = map(itemgetter(slice(1)), cells)
            for row in compress(rows, map(not_, map(str.isalnum, starts))):
                if _FORMULA.match(cells[row]) and not _NUMBER.fullmatch(cells[row]):
                    cells[row] = f"'{cells[row]}"
        marks = (mark for mark in (self._delimiter, '"', "\r", "\n") if mark in text)
        for row in {*chain(*(compress(rows, map(contains, cells, repeat(m))) for m in marks))}:
            cells[row] = '"' + cells[row].replace('"', '""') + '"'
        return cells

    def finish(self) -> None:
        pass

    def close(self) -> None:
        pass


_to_json = partial(to_json, inf_nan_mode="null")
