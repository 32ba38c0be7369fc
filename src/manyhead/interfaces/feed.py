"""Feeding a file's rows to a model in batches, without holding the file."""

import re
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, Self

from manyhead.data.columns import HEADED, inputs_in, lacks_header, no_inputs, remembered_columns
from manyhead.data.dataset import Inputs
from manyhead.data.header import names_input
from manyhead.data.loading import reading_for
from manyhead.data.reading import open_sheet
from manyhead.data.sheet import Fault, Reading, Row
from manyhead.data.streams import STDIN
from manyhead.data.task import Columns, TaskOptions
from manyhead.errors import DataError, SettingError, unknown
from manyhead.progress import log

_ROWS = 8192
_CHARACTERS = 4 << 20
_CELLS = 1 << 18
_LINE_END = re.compile(r"\r\n?|\n")
_SIZED = str, bytes, list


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
        self.count = self.skipped = self._blank = self._passed = 0
        self._last: Row | None = None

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
        if self._blank:
            log.warning(f"{self._blank:,} of {self.count:,} rows have no text.")
        if self._passed:
            log.warning(f"The output lacks {self._passed:,} empty or header rows of the input.")

    def _find_views(self) -> None:
        unfit = []
        for name, columns in self.tasks.items():
            if places := remembered_columns(self.sheet, columns, self._source.options.columns):
                self.views[name] = View(tuple(places), columns.pair is not None)
            else:
                unfit.append(name)
        if unfit and (self._all_needed or not self.views):
            raise DataError(no_inputs(self.sheet, unfit[0], self.tasks[unfit[0]]))
        sheet, name = self.sheet, str(self.sheet.header[0])
        if (
            len(sheet.header) == 1
            and sheet.format in HEADED
            and not names_input([name], self._reading().wanted)
        ):
            remedy = "If it is a text, add a row that names the column, or pass --format lines."
            if lacks_header(sheet, name):
                raise DataError(f"{sheet.source} begins with {name!r:.60}, not a header. {remedy}")
            log.warning(f"{sheet.source}: {name!r} is taken as the header. {remedy}")

    def run(self, handle: Callable[[Batch], None]) -> None:
        """Hand over full batches, and a part of one whenever a pipe has nothing more just now."""
        pending: list[Row] = []

        def flush() -> None:
            if pending:
                self.count += len(pending)
                handle(self._batch(pending))
                pending.clear()

        self._flush = flush
        most = max(min(_ROWS, _CELLS // len(self.sheet.header)), 1)
        size = 0
        for row in self.sheet.rows:
            pending.append(row)
            for cell in row[1]:
                if isinstance(cell, _SIZED):
                    size += len(cell)
            if len(pending) >= most or size >= _CHARACTERS:
                flush()
                size = 0
        flush()

    def _batch(self, pending: list[Row]) -> Batch:
        errors = {i: cells.cause for i, (_, cells) in enumerate(pending) if type(cells) is Fault}
        rows = [[] if isinstance(cells, Fault) else cells for _, cells in pending]
        inputs = {}
        for view in dict.fromkeys(self.views.values()):
            inputs[view] = inputs_in(rows, *view, self.sheet.header, errors.setdefault)
        errors = {i: self._skipped(pending[i][0], errors[i]) for i in sorted(errors)}
        self._count_gaps(pending)
        if inputs and not (view := next(iter(inputs))).pair:
            self._blank += sum(n not in errors for n, text in enumerate(inputs[view]) if not text)
        return Batch(rows, inputs, errors)

    def _count_gaps(self, pending: list[Row]) -> None:
        """Count the rows that the reader passed over, since answers no longer line up with them."""
        rows, self._last = [*filter(None, [self._last]), *pending], pending[-1]
        if self.sheet.format in HEADED and rows[-1][0] - rows[0][0] >= len(rows):
            for (line, cells), (following, _) in pairwise(rows):
                if following > line + 1 and not isinstance(cells, Fault):
                    text = "" if self.sheet.format == "xlsx" else ",".join(map(str, cells))
                    self._passed += max(following - line - len(_LINE_END.split(text)), 0)

    def _skipped(self, line: int, cause: str) -> str:
        if not self._source.skip_errors:
            raise DataError(f"{self.sheet.at(line)}: {cause} Or pass --on-error skip.")
        self.skipped += 1
        return f"{self.sheet.unit} {line}: {cause}"
