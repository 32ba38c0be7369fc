"""Tables as the readers give them: a stream of rows, or whole columns."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, groupby, islice, repeat, zip_longest
from typing import Any, NamedTuple, TypeAlias, cast

from manyhead.errors import DataError
from manyhead.progress import log
from manyhead.schema import Columns

_SPARSE_CELLS = 1 << 21
_SAMPLE = 256  # Rows


class _Absent:
    def __repr__(self) -> str:
        return "ABSENT"


ABSENT = _Absent()  # The cell of a key that a JSON object lacks.


class Fault(NamedTuple):
    """In place of a row's cells: why the row cannot be read. Reading can go on after it."""

    cause: str


class EmptyRow(list[Any]):
    """The cells of a row that has nothing in it."""


class WideRow(list[Any]):
    """A row's first cells, with those that it has of a great many further columns, by place."""

    more: dict[int, Any]

    def whole(self) -> list[Any]:
        return [*self, *map(self.more.get, range(len(self), max(self.more) + 1), repeat(ABSENT))]


Row: TypeAlias = tuple[int, list[Any] | Fault]


class Run(NamedTuple):
    """Sound rows with consecutive numbers, as columns. They need no loop in Python."""

    first: int
    columns: Sequence[Sequence[Any]]  # A column of texts may be a `StringArray`.
    size: int | None = None  # About how many characters they hold, where that is known.


@dataclass(frozen=True)
class Reading:
    """What a reader is told."""

    wanted: tuple[str, ...] = ()  # Column names that mark the header, beside the usual ones.
    format: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    given: tuple[str, ...] = ()  # The columns that the user has named.
    streaming: bool = False  # For prediction: plain lines will do, and size does not matter.
    empty_rows: bool = False  # Keep them, so that answers line up with the table's rows.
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

    def sample(self) -> "Frame":
        """Return the first rows, if they may hold nested values. They stay in the stream."""
        ahead: list[Row | Run] = []
        for part in islice(self.parts, 100) if self.format in ("jsonl", "parquet") else ():
            ahead.append(part)
            if not isinstance(part[1], Fault):
                break
        self.parts = chain(ahead, self.parts)
        rows = [cells for part in ahead[-1:] for _, cells in _rows_of(_start_of(part))]
        cells = zip_longest(
            self.header, *(r for r in rows if isinstance(r, list)), fillvalue=ABSENT
        )
        frame = self.frame([list(column[1:]) for column in cells], [])
        frame.header, frame.whole = list(self.header), False
        return frame

    def first_rows(self, count: int) -> "Frame":
        """Return about so many sound rows. They stay in the stream."""
        ahead: list[Row | Run] = []
        rows: list[Row] = []
        while len(rows) < count and (part := next(self.parts, None)):
            ahead.append(part)
            rows += [row for row in _rows_of(part) if isinstance(row[1], list)]
        self.parts = chain(ahead, self.parts)
        cells = zip_longest(self.header, *(cells for _, cells in rows), fillvalue=ABSENT)
        frame = self.frame([list(column[1:]) for column in cells], [line for line, _ in rows])
        frame.header = list(self.header)
        return frame

    def frame(self, columns: list[list[Any]], lines: list[int]) -> "Frame":
        layout = self.source, self.header[: len(columns)], self.format, list(columns), lines
        return Frame(*layout, unit=self.unit, delimiter=self.delimiter, suggested=self.suggested)


def _start_of(part: Row | Run) -> Row | Run:
    return Run(part.first, [c[:_SAMPLE] for c in part.columns]) if isinstance(part, Run) else part


def _rows_of(part: Row | Run) -> Iterable[Row]:
    if not isinstance(part, Run):
        return (part,)
    return enumerate(map(list, zip(*part.columns, strict=True)), part.first)


@dataclass
class Frame(_Layout):
    columns: list[list[Any]]
    lines: list[int]
    derived: list[str] = field(default_factory=list)  # The columns that were made from others.
    whole: bool = True

    def get(self, name: str) -> list[Any] | None:
        return self.columns[self.header.index(name)] if name in self.header else None

    def put(self, name: str, column: list[Any]) -> str:
        """Add a column that is made from others, in place of any of that name."""
        if name not in self.header:
            self.header.append(name)
            self.columns.append(column)
        self.columns[self.header.index(name)] = column
        self.derived.append(name)
        return name

    @classmethod
    def of(cls, table: RowStream) -> "Frame":
        columns: list[list[Any]] = []
        lines: list[int] = []
        sparse: dict[int, dict[int, Any]] = defaultdict(dict)
        for block in _blocks(table):
            if isinstance(block, Run):
                columns += [[ABSENT] * len(lines) for _ in block.columns[len(columns) :]]
                lines += range(block.first, block.first + len(block.columns[0]))
                for column, cells_ in zip(columns, block.columns, strict=True):
                    column += cells_
                continue
            rows = []
            for line, cells in block:
                if isinstance(cells, Fault):
                    raise DataError(f"{table.at(line)}: {cells.cause}")
                if (table.delimiter or table.format == "xlsx") and _repeats(table.header, cells):
                    log.info(f"{table.at(line)} repeats the header, and is left out.")
                    continue
                if isinstance(cells, WideRow):
                    for place, cell in cells.more.items():
                        sparse[place][len(lines)] = cell
                rows.append(cells)
                lines.append(line)
            before = len(lines) - len(rows)
            width = max([len(columns), *map(len, rows)])
            columns += [[ABSENT] * before for _ in range(len(columns), width)]
            values = zip_longest(range(width), *rows, fillvalue=ABSENT)
            for column, more in zip(columns, values, strict=True):
                column.extend(more[1:])
        if not lines:
            raise DataError(f"{table.source} has no rows. Give data with at least a few.")
        frame = table.frame(columns, lines)
        # Rows that each have keys of their own would take memory in the square of their number.
        most = max(_SPARSE_CELLS, 16 * sum(map(len, sparse.values()))) // len(lines)
        for place in sorted(sorted(sparse, key=lambda place: -len(sparse[place]))[:most]):
            frame.header.append(table.header[place])
            frame.columns.append([*map(sparse[place].get, range(len(lines)), repeat(ABSENT))])
        if len(sparse) > most:
            log.info(f"{table.source}: its {len(sparse) - most:,} rarest keys are left out.")
        return frame


def _repeats(header: list[str], cells: list[Any]) -> bool:
    """Files that were joined each bring their header, and maybe a byte order mark before it."""
    if len(cells) < 2 or (cells[-1] or "") != header[-1]:
        return False
    first = str(cells[0] or "").removeprefix("\ufeff").strip('"')
    return [first, *(cell or "" for cell in cells[1:])] == header


def _blocks(table: RowStream) -> Iterator[list[Row] | Run]:
    """Yield rows many at a time. A CSV's run stays whole, unless it may repeat the header."""

    def whole(part: Row | Run) -> bool:
        if not (isinstance(part, Run) and table.delimiter):
            return False
        return table.header[-1] not in part.columns[-1]

    def listed(part: Row | Run) -> Row | Run:
        return Run(part.first, [*map(list, part.columns)]) if isinstance(part, Run) else part

    for runs, parts in groupby(map(listed, table.parts), whole):
        if runs:
            yield from cast("Iterator[Run]", parts)
            continue
        rows = chain.from_iterable(map(_rows_of, parts))
        while block := list(islice(rows, 10_000)):
            yield block
