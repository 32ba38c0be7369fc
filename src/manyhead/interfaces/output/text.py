"""CSV, TSV and JSON, for a file or a terminal."""

import csv
import gzip
import io
import json
import re
from typing import BinaryIO

from manyhead.data.sheet import ABSENT, Sheet
from manyhead.interfaces.output.columns import (
    Column,
    cell_text,
    distinct_names,
    finite,
    same_columns,
)
from manyhead.progress import inert

# A spreadsheet runs a cell that begins so, unless it is a plain number.
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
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
        text = io.StringIO()
        # The csv module quotes a lone CR only if the line end holds one, so write CRLF and mend it.
        rows = csv.writer(text, delimiter=self._delimiter, lineterminator="\r\n")
        if self._names is None:
            rows.writerow(self._guarded([column.name for column in columns]))
        self._names = same_columns(self._names, columns, self._sheet)
        rows.writerows(zip(*map(self._cells, columns), strict=True))
        parts = text.getvalue().split('"')
        parts[0::2] = [part.replace("\r\n", "\n") for part in parts[0::2]]
        _emit(self._file, '"'.join(parts), self._terminal)

    def _cells(self, column: Column) -> list[str]:
        if not isinstance(column.example, float):
            return self._guarded([v if type(v) is str else cell_text(v) for v in column.values])
        style = ".4f" if column.rounded else ".10g"
        cells = ["" if value is None else format(value, style) for value in column.values]
        # Where semicolons part the cells, spreadsheets expect decimal commas.
        return [cell.replace(".", ",") for cell in cells] if self._delimiter == ";" else cells

    def _guarded(self, cells: list[str]) -> list[str]:
        if self._exact:
            return cells
        return [
            f"'{c}" if not c[:1].isalnum() and _FORMULA.match(c) and not _NUMBER.fullmatch(c) else c
            for c in cells
        ]

    def finish(self) -> None:
        pass

    def close(self) -> None:
        pass


class JsonWriter:
    def __init__(self, file: BinaryIO, terminal: bool, array: bool) -> None:
        self._file, self._array, self._begun = file, array, False
        self._encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=str).encode
        self._terminal = terminal

    def write(self, columns: list[Column]) -> None:
        names = distinct_names(columns)
        lines = []
        for row in zip(*(column.values for column in columns), strict=True):
            item = {name: v for name, v in zip(names, row, strict=True) if v is not ABSENT}
            try:
                line = self._encode(item)
            except ValueError:  # JSON has no NaN.
                line = self._encode(finite(item))
            lines.append((",\n" if self._begun else "[\n") + line if self._array else line + "\n")
            self._begun = True
        _emit(self._file, "".join(lines), self._terminal)

    def finish(self) -> None:
        if self._array:
            _emit(self._file, "\n]\n" if self._begun else "[]\n", self._terminal)

    def close(self) -> None:
        pass
