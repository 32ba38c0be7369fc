"""CSV, TSV and JSON, for a file or a terminal."""

import gzip
import json
import re
from functools import partial
from itertools import chain, compress, repeat
from operator import contains, itemgetter, not_
from typing import Any, BinaryIO

from pydantic_core import to_json

from manyhead.io.table import ABSENT, Sheet
from manyhead.io.writers.columns import Column, cell_texts, distinct_names, finite, same_columns
from manyhead.model.batches import dicts
from manyhead.progress import inert

# A spreadsheet runs a cell that begins so, unless it is a plain number.
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_RISKY = "\t\r=+-@\uff1d\uff0b\uff0d\uff20"
_NUMBER = re.compile(r"\s*[-+]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?%?\s*", re.ASCII)


def _emit(file: BinaryIO, text: str, terminal: bool) -> None:
    file.write((inert(text, keep="\n\t") if terminal else text).encode("utf-8", "backslashreplace"))
    if not isinstance(file, gzip.GzipFile):
        file.flush()


class DelimitedWriter:
    def __init__(
        self, file: BinaryIO, terminal: bool, delimiter: str, exact: bool, sheet: Sheet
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
        _emit(self._file, "\n".join([*lines, ""]), self._terminal)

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


def _with_care(row: dict[str, Any]) -> bytes:
    try:
        return _to_json(row)
    except ValueError:  # Half a surrogate pair.
        return json.dumps(finite(row), separators=(",", ":")).encode()


class JsonWriter:
    def __init__(self, file: BinaryIO, terminal: bool, array: bool) -> None:
        self._file, self._array, self._begun = file, array, False
        self._terminal = terminal

    def write(self, columns: list[Column]) -> None:
        rows = dicts(distinct_names(columns), [column.values for column in columns])
        if any(ABSENT in column.values for column in columns):
            rows = [{name: v for name, v in row.items() if v is not ABSENT} for row in rows]
        try:
            lines = list(map(_to_json, rows))
        except ValueError:
            lines = list(map(_with_care, rows))
        if lines:
            start = (",\n" if self._begun else "[\n") if self._array else ""
            text = b",\n".join(lines) if self._array else b"\n".join([*lines, b""])
            _emit(self._file, start + text.decode(), self._terminal)
            self._begun = True

    def finish(self) -> None:
        if self._array:
            _emit(self._file, "\n]\n" if self._begun else "[]\n", self._terminal)

    def close(self) -> None:
        pass
