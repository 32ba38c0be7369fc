"""Feeding a file's rows to a model in batches, without holding the file."""

import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from manyhead.data.cells import CellError
from manyhead.data.columns import no_inputs, remembered_columns, row_input
from manyhead.data.dataset import Inputs
from manyhead.data.loading import reading_for
from manyhead.data.reading import open_sheet
from manyhead.data.sheet import Fault, Reading
from manyhead.data.streams import STDIN
from manyhead.data.task import Columns, TaskOptions
from manyhead.errors import DataError, SettingError, unknown
from manyhead.progress import log

_ROWS = 8192
_CHARACTERS = 4 << 20
_CELLS = 1 << 18


@dataclass(frozen=True)
class Source:
    path: Path
    options: TaskOptions
    skip_errors: bool

    @classmethod
    def of(cls, path: Path, options: Mapping[str, Any], on_error: str) -> Self:
        if on_error not in ("stop", "skip"):
            raise SettingError(unknown("--on-error", on_error, ("stop", "skip")))
        return cls(path.expanduser(), TaskOptions.parse(options), on_error == "skip")


class View(NamedTuple):
    """The columns that make one kind of input."""

    places: tuple[int, ...]
    pair: bool


class Batch(NamedTuple):
    rows: list[list[Any]]
    inputs: dict[View, Inputs]  # Empty texts stand in for a row that was skipped.
    errors: dict[int, str]  # By place in the batch.


class Feed:
    """An open input, with the view that each task takes of it."""

    def __init__(self, source: Source, tasks: Mapping[str, Columns], all_needed: bool) -> None:
        self._source, self.tasks, self._all_needed = source, tasks, all_needed
        self._flush: Callable[[], None] = lambda: None
        self.views: dict[str, View] = {}
        self.count = self.skipped = 0

    def _reading(self) -> Reading:
        return replace(
            reading_for(self._source.options, *self.tasks.values()),
            streaming=True,
            pairs=all(columns.pair for columns in self.tasks.values()),
            on_idle=lambda: self._flush(),
        )

    def complete_header(self) -> None:
        """Read a file through once, for the columns that only later rows have."""
        path, header = self._source.path, self.sheet.header
        if self.sheet.format in ("jsonl", "xlsx") and path != STDIN and path.is_file():
            with open_sheet(path, self._reading()) as ahead:
                deque(ahead.rows, maxlen=0)
            header.extend(ahead.header[len(header) :])

    @contextmanager
    def opened(self) -> Iterator[Self]:
        source = self._source
        if source.path == STDIN and sys.stdin.isatty():
            log.info("Type one text a line, and end with Ctrl-D.")
        with open_sheet(source.path, self._reading()) as self.sheet:
            self._find_views()
            yield self
        if self.skipped:
            log.warning(f"Skipped {self.skipped:,} of {self.count:,} rows as unreadable.")

    def _find_views(self) -> None:
        unfit = []
        for name, columns in self.tasks.items():
            if places := remembered_columns(self.sheet, columns, self._source.options.columns):
                self.views[name] = View(tuple(places), columns.pair is not None)
            else:
                unfit.append(name)
        if unfit and (self._all_needed or not self.views):
            raise DataError(no_inputs(self.sheet, unfit[0], self.tasks[unfit[0]]))
        for name in unfit:
            log.info(f"Task {name!r} is not run, since the input lacks its columns.")

    def run(self, handle: Callable[[Batch], None]) -> None:
        """Hand over full batches, and a part of one whenever a pipe has nothing more just now."""
        views = list(dict.fromkeys(self.views.values()))
        batch = Batch([], {view: [] for view in views}, {})
        header = self.sheet.header
        size = 0

        def flush() -> None:
            nonlocal size
            if batch.rows:
                self.count += len(batch.rows)
                handle(batch)
            for part in (batch.rows, batch.errors, *batch.inputs.values()):
                part.clear()
            size = 0

        self._flush = flush
        most = max(min(_ROWS, _CELLS // len(header)), 1)
        for line, cells in self.sheet.rows:
            try:
                if isinstance(cells, Fault):
                    raise CellError(cells.cause)
                items = [row_input(cells, places, pair, header) for places, pair in views]
            except CellError as error:
                batch.errors[len(batch.rows)] = self._skipped(line, str(error))
                cells = [] if isinstance(cells, Fault) else cells
                items = [("", "") if view.pair else "" for view in views]
            batch.rows.append(cells)
            for inputs, item in zip(batch.inputs.values(), items, strict=True):
                inputs.append(item)
            size += _characters(cells)
            if len(batch.rows) >= most or size >= _CHARACTERS:
                flush()
        flush()

    def _skipped(self, line: int, cause: str) -> str:
        if not self._source.skip_errors:
            raise DataError(f"{self.sheet.at(line)}: {cause} Or pass --on-error skip.")
        self.skipped += 1
        return f"{self.sheet.unit} {line}: {cause}"


def _characters(cells: Sequence[Any]) -> int:
    try:
        return sum(map(len, cells))
    except TypeError:
        return sum(len(cell) for cell in cells if isinstance(cell, str | bytes | list))
