"""Feeding a file's rows to a model in batches, without holding the file.

Plain lines need none of the code that finds a table's columns, so that is imported on first use.
"""

import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from operator import length_hint
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from manyhead.arrays import StringArray
from manyhead.errors import DataError, SettingError, unknown
from manyhead.inputs import ROW_CHARACTERS, ArrayTexts, Inputs, Texts
from manyhead.io.readers.formats import open_rows
from manyhead.io.table import ABSENT, EmptyRow, Fault, Reading, Row, Run, WideRow
from manyhead.io.text_stream import STDIN
from manyhead.progress import log
from manyhead.schema import Columns

_ROWS = 1 << 15
_CHARACTERS = 4 << 20
_CELLS = 1 << 18


@dataclass(frozen=True)
class InputFile:
    path: Path
    skip_errors: bool
    columns: Columns  # Those that the user has named.
    reading: Reading

    @classmethod
    def of(cls, path: Path, options: Mapping[str, Any], on_error: str) -> Self:
        if on_error not in ("stop", "skip"):
            raise SettingError(unknown("--on-error", on_error, ("stop", "skip")))
        if not options:
            return cls(path.expanduser(), on_error == "skip", Columns(), Reading())
        from manyhead.data.task_options import TaskOptions

        given = TaskOptions.parse(options)
        return cls(path.expanduser(), on_error == "skip", given.columns, given.reading())

    def wanted(self, tasks: Mapping[str, Columns]) -> tuple[str, ...]:
        """Return the names that mark a row as the header."""
        return *self.reading.wanted, *(n for c in tasks.values() for n in c.pair or c.text)


class View(NamedTuple):
    """The columns that make one kind of input."""

    places: tuple[int | str, ...]  # A string is the path to a nested value.
    pair: bool
    features: Columns | None = None  # Those of a task that has any.


_LINES = View((0,), False)


class Batch(NamedTuple):
    rows: int
    columns: Sequence[Sequence[Any]]
    inputs: dict[View, Inputs]  # Empty texts stand in for a row that was skipped.
    errors: dict[int, str]  # By place in the batch.
    empty: Sequence[int] = ()  # The places of rows that have nothing in them.


class BatchReader:
    """An open input, with the view that each task takes of it."""

    def __init__(self, source: InputFile, tasks: Mapping[str, Columns], all_needed: bool) -> None:
        self._source, self.tasks, self._all_needed = source, tasks, all_needed
        self._flush: Callable[[], None] = lambda: None
        self.views: dict[str, View] = {}
        self.count = self.skipped = self._blank = 0

    def _reading(self) -> Reading:
        return replace(
            self._source.reading,
            wanted=self._source.wanted(self.tasks),
            streaming=True,
            empty_rows=True,
            pairs=all(columns.pair for columns in self.tasks.values()),
            on_idle=lambda: self._flush(),
        )

    def complete_header(self) -> None:
        """Read a file through once, for the columns that only later rows have."""
        path, header = self._source.path, self.stream.header
        if self.stream.format in ("jsonl", "xlsx") and path != STDIN and path.is_file():
            with open_rows(path, self._reading()) as ahead:
                deque(ahead.parts, maxlen=0)
            header.extend(ahead.header[len(header) :])

    @contextmanager
    def opened(self) -> Iterator[Self]:
        source = self._source
        if source.path == STDIN and sys.stdin.isatty():
            end = "Ctrl-Z and Enter" if sys.platform == "win32" else "Ctrl-D"
            log.info(f"Type one text a line, and end with {end}.")
        with open_rows(source.path, self._reading()) as self.stream:
            self.views = self._find_views()
            for name in self.views if self.stream.format == "lines" else ():
                if self.tasks[name].features:
                    log.warning(f"Plain lines have no features, so {name!r} goes by text alone.")
            yield self
        if self.skipped:
            log.warning(f"Skipped {self.skipped:,} of {self.count:,} rows as unreadable.")
        if self._blank:
            log.info(f"{self._blank:,} of {self.count:,} rows have no text.")

    def _find_views(self) -> dict[str, View]:
        single = {name: _LINES for name, columns in self.tasks.items() if not columns.pair}
        enough = len(single) == len(self.tasks) or not self._all_needed
        if self.stream.format == "lines" and single and enough and not self._source.reading.given:
            return single
        from manyhead.batch.views import find_views

        return find_views(self.stream, self._source, self.tasks, self._all_needed)

    def run(self, handle: Callable[[Batch], None]) -> None:
        """Hand over full batches, and a part of one whenever a pipe has nothing more just now."""
        pending = _Pending()

        def flush() -> None:
            nonlocal pending
            full, pending = pending, _Pending()
            if full.rows:
                self.count += full.rows
                handle(self._batch(full))

        self._flush = flush
        for part in self.stream.parts:
            if isinstance(part, Run):
                pending.add_run(part)
            else:
                pending.add_row(part)
            most = min(_ROWS, _CELLS // len(self.stream.header))
            if pending.rows >= most or pending.size >= _CHARACTERS:
                flush()
        flush()

    def _batch(self, pending: "_Pending") -> Batch:
        columns, errors = pending.columns(len(self.stream.header)), pending.faults
        views = dict.fromkeys(self.views.values())
        plain = {view: texts for view in views if (texts := self._as_they_are(view, columns))}
        inputs: dict[View, Inputs] = {**plain}
        if errors or len(plain) < len(views):
            from manyhead.batch.views import inputs_at

            lines, cells = pending.lines(), list(map(list, columns))
            frame, columns = self.stream.frame(cells, lines), [*cells]
            inputs = {view: inputs_at(view, frame, errors) for view in views}
            errors = {row: self._skipped(lines[row], errors[row]) for row in sorted(errors)}
        if isinstance(first := next(iter(inputs.values()), None), Texts):
            self._blank += first.blanks() - sum(not first[row] for row in errors)
        return Batch(pending.rows, columns, inputs, errors, pending.empty)

    def _as_they_are(self, view: View, columns: list[Sequence[Any]]) -> Texts | None:
        """Return the texts of a view that is one column which needs no check or repair."""
        place, header = view.places[0], self.stream.header
        if len(view.places) > 1 or view.features or not isinstance(place, int):
            return None
        column = columns[place]
        if not isinstance(column, StringArray):
            return Texts(list(column)) if self.stream.format == "lines" else None
        spills = header[place + 1 : place + 2] in ([""], [f"Unnamed: {place + 1}"])
        too_long = np.diff(column.starts).max() > ROW_CHARACTERS
        return None if spills or too_long else ArrayTexts(column)

    def _skipped(self, line: int, cause: str) -> str:
        if not self._source.skip_errors:
            raise DataError(f"{self.stream.at(line)}: {cause} Or pass --on-error skip.")
        self.skipped += 1
        return f"{self.stream.unit} {line}: {cause}"


class _Pending:
    """The next batch, as it grows."""

    def __init__(self) -> None:
        self.faults: dict[int, str] = {}
        self.empty: list[int] = []
        self.rows = self.size = 0
        self._parts: list[tuple[Sequence[int], Sequence[Sequence[Any]]]] = []  # Lines and columns.
        self._rows: list[tuple[int, list[Any]]] = []  # Not yet among those.

    def add_row(self, row: Row) -> None:
        line, cells = row
        if isinstance(cells, Fault):
            self.faults[self.rows], cells = cells.cause, []
        if isinstance(cells, EmptyRow):
            self.empty.append(self.rows)
        cells = cells.whole() if isinstance(cells, WideRow) else cells
        self._rows.append((line, cells))
        self.rows, self.size = self.rows + 1, self.size + _size_of(cells)

    def add_run(self, run: Run) -> None:
        self._settle()
        lines = range(run.first, run.first + len(run.columns[0]))
        self._parts.append((lines, run.columns))
        self.rows += len(lines)
        self.size += run.size or sum(map(_size_of, run.columns))

    def lines(self) -> list[int]:
        return list(chain.from_iterable(lines for lines, _ in self._parts))

    def columns(self, width: int) -> list[Sequence[Any]]:
        self._settle()
        width = max([width, *(len(columns) for _, columns in self._parts)])
        parts = (
            [*columns, *[[ABSENT] * len(lines)] * (width - len(columns))]
            for lines, columns in self._parts
        )
        return list(map(_joined, zip(*parts, strict=True)))

    def _settle(self) -> None:
        if self._rows:
            lines, rows = zip(*self._rows, strict=True)
            self._parts.append((lines, list(zip_longest(*rows, fillvalue=ABSENT))))
            self._rows = []


def _size_of(cells: Sequence[Any]) -> int:
    return len(cells.values) if isinstance(cells, StringArray) else sum(map(length_hint, cells))


def _joined(parts: Sequence[Any]) -> Sequence[Any]:
    if all(isinstance(part, StringArray) for part in parts):
        return StringArray.joined(parts)
    return list(chain.from_iterable(parts))
