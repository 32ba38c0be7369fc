"""Tables as the readers give them: a stream of rows, or whole columns."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice, repeat, zip_longest
from operator import setitem
from typing import Any, NamedTuple, TypeAlias

from manyhead.errors import DataError
from manyhead.progress import log
from manyhead.settings import Settings


class Columns(Settings):
    """Where a task's inputs and labels stand in a table. A model keeps this for prediction."""

    text: tuple[str, ...] = ()
    pair: tuple[str, str] | None = None
    label: tuple[str, ...] = ()
    separator: str | None = None
    topic: str | None = None


class _Absent:
    def __repr__(self) -> str:
        return "ABSENT"


ABSENT = _Absent()  # The cell of a key that a JSON object lacks.


class Fault(NamedTuple):
    """In place of a row's cells: why the row cannot be read. Reading can go on after it."""

    cause: str


Row: TypeAlias = tuple[int, list[Any] | Fault]


class Run(NamedTuple):
    """Sound rows with consecutive numbers, as columns. They need no loop in Python."""

    first: int
    columns: list[list[Any]]


@dataclass(frozen=True)
class Reading:
    """What a reader is told."""

    wanted: tuple[str, ...] = ()  # Column names that mark the header, beside the usual ones.
    format: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    streaming: bool = False  # For prediction: plain lines will do, and size does not matter.
    pairs: bool = False  # Plain lines hold two texts, parted by a tab.
    on_idle: Callable[[], None] | None = None  # Called before waiting on an empty pipe.


@dataclass
class _Layout:
    source: str
    header: list[str]
    format: str
    unit: str = field(default="line", kw_only=True)
    delimiter: str = field(default="", kw_only=True)
    suggested: Columns | None = field(default=None, kw_only=True)  # By a known layout.

    def at(self, line: int) -> str:
        return f"{self.source}, {self.unit} {line}"


@dataclass
class RowStream(_Layout):
    """Rows with their line numbers. In JSON the header may grow, and earlier rows are shorter."""

    parts: Iterator[Row | Run]
    schema: Any = None  # Of a Parquet file.

    @cached_property
    def rows(self) -> Iterator[Row]:
        return chain.from_iterable(map(_rows_of, self.parts))


def _rows_of(part: Row | Run) -> Iterable[Row]:
    if not isinstance(part, Run):
        return (part,)
    return enumerate(map(list, zip(*part.columns, strict=True)), part.first)


@dataclass
class Frame(_Layout):
    columns: list[list[Any]]
    lines: list[int]

    @classmethod
    def of(cls, sheet: RowStream) -> "Frame":
        columns: list[list[Any]] = []
        lines: list[int] = []
        while block := list(islice(sheet.rows, 10_000)):
            rows = []
            for line, cells in block:
                if isinstance(cells, Fault):
                    raise DataError(f"{sheet.at(line)}: {cells.cause}")
                if sheet.delimiter and cells == sheet.header and len(cells) > 1:
                    log.warning(f"{sheet.at(line)} repeats the header, and is left out.")
                    continue
                rows.append(cells)
                lines.append(line)
            before = len(lines) - len(rows)
            columns += [[ABSENT] * before for _ in sheet.header[len(columns) :]]
            for column, values in zip(
                columns, zip_longest(sheet.header, *rows, fillvalue=ABSENT), strict=True
            ):
                column.extend(values[1:])
        if not lines:
            raise DataError(f"{sheet.source} has no rows. Give data with at least a few.")
        layout = sheet.source, sheet.header, sheet.format, columns, lines
        return cls(*layout, unit=sheet.unit, delimiter=sheet.delimiter, suggested=sheet.suggested)


def dicts(keys: Sequence[str], columns: Sequence[Sequence[Any]]) -> list[dict[str, Any]]:
    """Return a dict for each row of the columns, with no loop over the rows in Python."""
    rows: list[dict[str, Any]] = list(map(dict.copy, repeat({}, len(columns[0]))))
    for key, column in zip(keys, columns, strict=True):
        deque(map(setitem, rows, repeat(key), column), maxlen=0)
    return rows
