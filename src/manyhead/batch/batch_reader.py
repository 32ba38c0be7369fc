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

from manyhead.errors import DataError, SettingError, unknown
from manyhead.inputs import Inputs, Texts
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
    columns: list[list[Any]]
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
            log.info("Type one text a line, and end with Ctrl-D.")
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
            if full.lines:
                self.count += len(full.lines)
                handle(self._batch(full))

        self._flush = flush
        for part in self.stream.parts:
            if isinstance(part, Run):
                pending.add_run(part)
            else:
                pending.add_row(part)
            most = min(_ROWS, _CELLS // len(self.stream.header))
            if len(pending.lines) >= most or pending.size >= _CHARACTERS:
                flush()
        flush()

    def _batch(self, pending: "_Pending") -> Batch:
        columns, errors = pending.columns(len(self.stream.header)), pending.faults
        inputs: dict[View, Inputs]
        if self.stream.format == "lines" and {*self.views.values()} == {_LINES} and not errors:
            inputs = {_LINES: Texts(columns[0])}
        else:
            from manyhead.batch.views import inputs_at

            frame = self.stream.frame(columns, pending.lines)
            inputs = {v: inputs_at(v, frame, errors) for v in dict.fromkeys(self.views.values())}
        errors = {i: self._skipped(pending.lines[i], errors[i]) for i in sorted(errors)}
        if inputs and not (view := next(iter(inputs))).pair:
            self._blank += inputs[view].texts.count("") - sum(
                not inputs[view][row] for row in errors
            )
        return Batch(len(pending.lines), columns, inputs, errors, pending.empty)

    def _skipped(self, line: int, cause: str) -> str:
        if not self._source.skip_errors:
            raise DataError(f"{self.stream.at(line)}: {cause} Or pass --on-error skip.")
        self.skipped += 1
        return f"{self.stream.unit} {line}: {cause}"


class _Pending:
    """The next batch, as it grows."""

    def __init__(self) -> None:
        self.lines: list[int] = []
        self.faults: dict[int, str] = {}
        self.empty: list[int] = []
        self.size = 0
        self._columns: list[list[Any]] = []
        self._rows: list[list[Any]] = []  # Not yet in the columns.
        self._done = 0

    def add_row(self, row: Row) -> None:
        line, cells = row
        if isinstance(cells, Fault):
            self.faults[len(self.lines)], cells = cells.cause, []
        if isinstance(cells, EmptyRow):
            self.empty.append(len(self.lines))
        self.lines.append(line)
        cells = cells.whole() if isinstance(cells, WideRow) else cells
        self._rows.append(cells)
        self.size += sum(map(length_hint, cells))

    def add_run(self, run: Run) -> None:
        self._settle()
        self._extend(run.columns, count := len(run.columns[0]))
        self.lines += range(run.first, run.first + count)
        self.size += run.size or sum(map(length_hint, chain.from_iterable(run.columns)))

    def columns(self, width: int) -> list[list[Any]]:
        self._settle()
        self._extend([()] * width, 0)
        return self._columns

    def _settle(self) -> None:
        if self._rows:
            self._extend(list(zip_longest(*self._rows, fillvalue=ABSENT)), len(self._rows))
            self._rows = []

    def _extend(self, columns: Sequence[Sequence[Any]], count: int) -> None:
        self._columns += [[ABSENT] * self._done for _ in columns[len(self._columns) :]]
        for column, more in zip_longest(self._columns, columns):
            column.extend([ABSENT] * count if more is None else more)
        self._done += count
