"""Writing tables a batch at a time, so that text stays text wherever it is opened."""

import csv
import gzip
import io
import json
import math
import re
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import date, datetime, time
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Protocol, Self

from manyhead.data.reading import format_by_name
from manyhead.data.sheet import ABSENT, Sheet
from manyhead.errors import DataError, ManyheadError, SettingError, listed
from manyhead.files import written_whole
from manyhead.progress import inert

# A spreadsheet runs a cell that begins so, unless it is a plain number.
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_NUMBER = re.compile(r"\s*[-+]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?%?\s*", re.ASCII)
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_XLSX_ROWS, _XLSX_CHARACTERS = 1_048_576, 32_767


class Column(NamedTuple):
    name: str
    values: list[Any]
    example: Any = None  # A value of its type, where that is known beforehand.
    rounded: bool = False  # Four decimals will do in a text file.


@dataclass(frozen=True)
class Target:
    path: Path | None
    form: str | None
    exact: bool

    @classmethod
    def of(cls, path: Path | None, as_json: bool, exact: bool) -> Self:
        path = None if path in (None, Path("-")) else Path(str(path)).expanduser()
        form = format_by_name(path) if path else None
        if as_json and form not in (None, "json", "jsonl"):
            raise SettingError(
                f"--json does not fit {path}. Name the file .jsonl, or leave it out."
            )
        return cls(path, form or ("jsonl" if as_json else None), exact)

    def form_for(self, input_form: str) -> str:
        """Where the name says nothing, follow the input."""
        return self.form or {"tsv": "tsv", "jsonl": "jsonl", "lines": "tsv"}.get(input_form, "csv")


class Writer(Protocol):
    def write(self, columns: list[Column]) -> None: ...

    def finish(self) -> None: ...

    def close(self) -> None:
        """Let go of what is held, finished or not."""


@contextmanager
def output_file(path: Path) -> Iterator[BinaryIO]:
    try:
        with written_whole(path.expanduser()) as file:
            yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise ManyheadError(
            f"Cannot write {path}: {error.strerror}. Any earlier file of that name is unchanged."
        ) from error


@contextmanager
def open_writer(target: Target, form: str, sheet: Sheet) -> Iterator[Writer]:
    with ExitStack() as stack:
        file: Any = (
            stack.enter_context(output_file(target.path)) if target.path else sys.stdout.buffer
        )
        terminal = file.isatty()
        if target.path and target.path.suffix.lower() == ".gz":
            file = stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0))
        writer: Writer
        if form == "parquet":
            writer = _Parquet(file, sheet)
        elif form == "xlsx":
            writer = _Workbook(file, sheet)
        elif form in ("json", "jsonl"):
            writer = _Json(file, terminal, array=form == "json")
        else:
            delimiter = "\t" if form == "tsv" else ";" if sheet.delimiter == ";" else ","
            writer = _Delimited(file, terminal, delimiter, target.exact or terminal, sheet)
        with closing(writer):
            yield writer
            writer.finish()


def _emit(file: BinaryIO, text: str, terminal: bool) -> None:
    file.write((inert(text, keep="\n\t") if terminal else text).encode("utf-8", "backslashreplace"))
    if not isinstance(file, gzip.GzipFile):
        file.flush()


def _text(value: Any) -> str:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None or value is ABSENT else str(value)


def _same_columns(names: list[str] | None, columns: list[Column], sheet: Sheet) -> list[str]:
    now = [column.name for column in columns]
    if names not in (None, now):
        late = [name for name in now if name not in (names or ())]
        raise DataError(
            f"{sheet.source} has the new keys {listed(late)} late. Use --keep or --json."
        )
    return now


class _Delimited:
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
        self._names = _same_columns(self._names, columns, self._sheet)
        rows.writerows(zip(*map(self._cells, columns), strict=True))
        parts = text.getvalue().split('"')
        parts[0::2] = [part.replace("\r\n", "\n") for part in parts[0::2]]
        _emit(self._file, '"'.join(parts), self._terminal)

    def _cells(self, column: Column) -> list[str]:
        if not isinstance(column.example, float):
            return self._guarded([v if type(v) is str else _text(v) for v in column.values])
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


def _distinct_names(columns: list[Column]) -> list[str]:
    uses = Counter[str]()
    names = []
    for column in columns:
        uses[column.name] += 1
        names.append(column.name + f"_{uses[column.name]}" * (uses[column.name] > 1))
    return names


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


class _Json:
    def __init__(self, file: BinaryIO, terminal: bool, array: bool) -> None:
        self._file, self._array, self._begun = file, array, False
        self._encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=str).encode
        self._terminal = terminal

    def write(self, columns: list[Column]) -> None:
        names = _distinct_names(columns)
        lines = []
        for row in zip(*(column.values for column in columns), strict=True):
            item = {name: v for name, v in zip(names, row, strict=True) if v is not ABSENT}
            try:
                line = self._encode(item)
            except ValueError:  # JSON has no NaN.
                line = self._encode(_finite(item))
            lines.append((",\n" if self._begun else "[\n") + line if self._array else line + "\n")
            self._begun = True
        _emit(self._file, "".join(lines), self._terminal)

    def finish(self) -> None:
        if self._array:
            _emit(self._file, "\n]\n" if self._begun else "[]\n", self._terminal)

    def close(self) -> None:
        pass


class _Parquet:
    """Input columns keep their types if they came from Parquet, or else take the first batch's."""

    def __init__(self, file: BinaryIO, sheet: Sheet) -> None:
        self._file, self._sheet = file, sheet
        self._names: list[str] | None = None
        self._writer: Any = None

    def write(self, columns: list[Column]) -> None:
        import pyarrow as pa
        import pyarrow.parquet

        self._names = _same_columns(self._names, columns, self._sheet)
        if self._writer is None:
            schema = pa.schema(zip(_distinct_names(columns), map(self._type, columns), strict=True))
            self._writer = pyarrow.parquet.ParquetWriter(self._file, schema)
        arrays = []
        for column, field in zip(columns, self._writer.schema, strict=True):
            values = [None if value is ABSENT else value for value in column.values]
            if field.type == pa.string():
                values = [None if value is None else _text(value) for value in values]
            try:
                if pa.types.is_integer(field.type):  # Arrow would cut 1.5 to 1 without a word.
                    arrays.append(
                        pa.array(values, None if float in map(type, values) else field.type).cast(
                            field.type
                        )
                    )
                else:
                    arrays.append(pa.array(values, field.type))
            except (pa.ArrowException, OverflowError, UnicodeError) as error:
                raise DataError(
                    f"{self._sheet.source}: the column {column.name!r} is not all {field.type}, as "
                    "Parquet needs. Write JSON Lines, or leave it out with --keep."
                ) from error
        self._writer.write_table(pa.table(arrays, schema=self._writer.schema))

    def _type(self, column: Column) -> Any:
        import pyarrow as pa

        if column.example is not None:
            return pa.array([column.example]).type
        if self._sheet.schema is not None:
            return self._sheet.schema.types[self._sheet.header.index(column.name)]
        with suppress(pa.ArrowException, OverflowError, UnicodeError):
            found = pa.array([None if value is ABSENT else value for value in column.values]).type
            if not (pa.types.is_null(found) or "struct" in str(found) or "null" in str(found)):
                return found
        return pa.string()

    def finish(self) -> None:
        self._writer.close()

    def close(self) -> None:
        if self._writer is not None:
            with suppress(OSError):
                self._writer.close()


class _Workbook:
    def __init__(self, file: BinaryIO, sheet: Sheet) -> None:
        import openpyxl

        self._file, self._sheet = file, sheet
        self._book = openpyxl.Workbook(write_only=True)
        self._page = self._book.create_sheet("predictions")
        self._names: list[str] | None = None
        self._rows = 0

    def write(self, columns: list[Column]) -> None:
        header = [[column.name for column in columns]] if self._names is None else []
        self._names = _same_columns(self._names, columns, self._sheet)
        for row in [*header, *zip(*(column.values for column in columns), strict=True)]:
            self._rows += 1
            if self._rows > _XLSX_ROWS:
                raise DataError(f"An xlsx sheet holds {_XLSX_ROWS:,} rows. Write CSV or Parquet.")
            self._page.append([self._cell(value) for value in row])

    def _cell(self, value: Any) -> Any:
        from openpyxl.cell import WriteOnlyCell

        # A text file has no types, so what is plainly a number there becomes one.
        if (
            isinstance(value, str)
            and self._sheet.delimiter
            and re.fullmatch(r"-?(0|[1-9]\d{0,10})(\.\d{0,3}[1-9])?", value, re.ASCII)
        ):
            return float(value) if "." in value else int(value)
        if (isinstance(value, int) and abs(value) < 10**15) or isinstance(value, float):
            return _finite(value)
        if isinstance(value, date | time) and not (
            isinstance(value, datetime | time) and value.tzinfo
        ):
            return value
        text = _NOT_XML.sub(
            lambda match: inert(match[0]) if match[0] < "\ufffe" else "\ufffd", _text(value)
        )
        if len(text) > _XLSX_CHARACTERS:
            raise DataError(
                f"Row {self._rows} of the output has a text over the {_XLSX_CHARACTERS:,} characters "
                "that an xlsx cell holds. Write CSV, or leave the column out with --keep."
            )
        cell = WriteOnlyCell(self._page, text or None)
        if text:
            cell.data_type = "s"  # Otherwise "=..." would be stored as a formula.
        return cell

    def finish(self) -> None:
        self._book.save(self._file)

    def close(self) -> None:
        if not self._page.closed:
            with suppress(OSError):
                self._page.close()
