"""CSV and TSV as people save them."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from manyhead.errors import DataError
from manyhead.io import column_names, limits
from manyhead.io.readers.header import (
    SAMPLE,
    body,
    filled,
    guess_header,
    locate,
    names_input,
    names_of,
)
from manyhead.io.readers.headerless import LOOK_AHEAD, has_labels, starts_with_data
from manyhead.io.readers.stray_quotes import merges_rows
from manyhead.io.table import EmptyRow, Fault, Reading, Row, RowStream, Run
from manyhead.io.text_stream import TOO_LONG, LineBlock, TextStream, first_line
from manyhead.kernels.delimited import split_lines

DELIMITERS = ",\t;|"
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')
_UNCLOSED = (
    'a quote opens and does not close properly. Close it, and write a quote inside a text as "".'
)


def like_table(head: str, reading: Reading) -> bool:
    """Tell a table from plain lines, where those would do too."""
    first = first_line(head)
    # Plain text may begin with "Question, ...", so a header must look like nothing but names.
    if delimiter := evident_delimiter(first, DELIMITERS, reading.wanted):
        cells = first.split(delimiter)
        exact = {cell.strip(' "') for cell in cells} & {*reading.wanted, "text"}
        tidy = all(re.fullmatch(r'"?\w*"?', cell) for cell in cells)
        if exact or tidy or {*map(column_names.plain, cells)} & {*column_names.LABELS}:
            return True
    return _has_labelled_rows(head, reading)


def _has_labelled_rows(head: str, reading: Reading) -> bool:
    """Tell lines such as `label<TAB>text` from sentences, whose commas have a space after them."""
    lines = [line for line in io.StringIO(head, newline="").readlines() if line.strip()]
    lines = (lines[:-1] if len(head) > 4000 else lines)[:LOOK_AHEAD]  # The last may be cut.
    for delimiter in DELIMITERS if lines and not reading.pairs else ():
        rows = _split(lines, delimiter, spaced=False)
        even = len({*map(len, rows)}) == 1 and len(rows[0]) > 1
        spaced = delimiter != "\t" and any(c.startswith(" ") for row in rows for c in row[1:])
        table = even and not spaced and has_labels(rows)
        texts = table and len(rows) > 3 and any(map(column_names.is_prose, zip(*rows, strict=True)))
        if texts or (table and starts_with_data(rows, reading)):
            return True
    return False


def read_tsv(stream: TextStream, reading: Reading) -> RowStream:
    return read_delimited(stream, reading, tabs=True)


def read_delimited(stream: TextStream, reading: Reading, tabs: bool = False) -> RowStream:
    csv.field_size_limit(max(csv.field_size_limit(), limits.ROW_CHARACTERS))
    lines = stream.lines()
    ahead = deque(islice(lines, 1))
    delimiters: Sequence[str] = sorted(DELIMITERS, key=lambda d: d != ("\t" if tabs else ","))
    if ahead and (stated := re.fullmatch(r'"?sep=(.)"?\s*', ahead[0][1], re.IGNORECASE)):
        delimiters, ahead = stated[1], deque(islice(lines, 1))
    # A plain header on the first line needs no look further, which matters on a slow pipe.
    delimiter = ahead and evident_delimiter(ahead[0][1], delimiters, reading.wanted)
    at, evident = 0, bool(delimiter)
    if not delimiter:
        if ahead and (fault := stream.fault_in(ahead[0][1])):
            raise DataError(f"{stream.source}, line 1: {fault.cause}")
        ahead.extend(islice(lines, SAMPLE))
        if not any(line.strip() for _, line in ahead):
            raise DataError(f"{stream.source} is empty. Give a file with a header and some rows.")
        delimiter, at = _layout([line[:100_000] for _, line in ahead], delimiters, reading.wanted)
    kind = "tsv" if delimiter == "\t" else "csv"
    if delimiter in ahead[at][1]:
        # A pipe may be slow, so of that only the lines that have come are looked at.
        most = LOOK_AHEAD if stream.regular else max(stream.head.count("\n") - len(ahead) - 1, 0)
        ahead.extend(islice(lines, min(most, SAMPLE if evident else LOOK_AHEAD)))

    def rows_from(first: int) -> list[list[str]]:
        return _split([line for _, line in islice(ahead, first, None)], delimiter, spaced=True)

    start = next(i for i in range(at + 1) if i == at or _is_split(ahead[i][1], delimiter))
    at, height = locate(rows_from, start, at, reading)
    rows = rows_from(at)
    above = [_cells(ahead.popleft()[1], delimiter) for _ in range(at)]
    place = f"{stream.source}, line {ahead[0][0]}"
    if height:
        line = ahead.popleft()[1]
        if fault := stream.fault_in(line):
            raise DataError(f"{place}: {fault.cause}")
        while _cells(line, delimiter)[-1].endswith(("\n", "\r")) and len(line) < 10_000:
            if not (more := ahead.popleft() if ahead else next(lines, None)):
                raise DataError(f"{place}: {_UNCLOSED}")
            line += more[1]  # A column's name runs over a line break.
        rows[:1] = [_cells(line, delimiter)]
    else:
        line = '"' * (ahead[0][1].count('"') >= 2 * len(rows[0]))
    header = names_of(rows, height, above, place, reading)
    parser = _Parser(stream, ahead, lines, delimiter, line, len(header))
    parts = body(parser.parts(), max(height - 1, 0), reading)
    return RowStream(stream.source, header, kind, parts, delimiter=delimiter)


def _is_split(line: str, delimiter: str) -> bool:
    return delimiter in line and bool(filled(line.split(delimiter)))


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []) or [""]


def _split(lines: list[str], delimiter: str, spaced: bool) -> list[list[str]]:
    """Split a sample of lines roughly, to see what its columns hold."""
    if delimiter == "\t":
        return [[*map(_bare, line.rstrip("\r\n").split("\t"))] for line in lines if line.strip()]
    with suppress(csv.Error):
        rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=spaced)
        return [row for row in rows if filled(row)]
    return []


def evident_delimiter(line: str, delimiters: Sequence[str], wanted: Sequence[str]) -> str | None:
    """Return the delimiter by which this line is clearly a header of several columns."""
    for delimiter in delimiters:
        cells = _cells(line, delimiter)
        if filled(cells) > 1 and names_input(cells, wanted):
            return delimiter
    return None


def _layout(lines: list[str], delimiters: Sequence[str], wanted: Sequence[str]) -> tuple[str, int]:
    """Return the likeliest delimiter, and the header's place among the lines."""
    first = next(i for i, line in enumerate(lines) if line.strip())
    trials = []
    for rank, delimiter in enumerate(delimiters):
        rows = [_cells(line, delimiter) for line in lines]
        guess = guess_header(rows, wanted)
        width = len(rows[guess.row])
        below = [len(row) == width for row in rows[guess.row :] if filled(row)]
        several = filled(rows[guess.row]) > 1
        share = sum(below) / max(len(below), 1) if several else 0
        trials.append(((guess.named and several, share, guess.named, -rank), delimiter, guess.row))
    (named, *_), delimiter, at = max(trials)
    if not named and names_input([lines[first]], wanted) and filled(_cells(lines[first], ",")) == 1:
        return delimiters[0], first  # One column, whose texts may hold any delimiter.
    return delimiter, at


class _Parser:
    """Splits lines into rows. Quotes may join lines into one row, but a stray one never does."""

    def __init__(
        self,
        stream: TextStream,
        ahead: deque[tuple[int, str]],
        lines: Iterator[tuple[int, str]],
        delimiter: str,
        header: str,
        width: int,
    ) -> None:
        self._stream, self._ahead, self._lines = stream, ahead, lines
        self._delimiter, self._width = delimiter, width
        self._spaced = f"{delimiter} " in _QUOTED.sub("", header)
        self._quotes_all = '"' in header
        self._quotes_nothing = False
        # Python's csv module ends lines so on Windows, unless its file is opened with newline="".
        # Once an editor has mended those line ends, a blank line follows every row.
        top = re.split("\r\n?|\n", _QUOTED.sub('""', stream.head[:20_000]), maxsplit=20)[:20]
        self._double_spaced = "\r\r\n" in stream.head or (len(top) > 4 and not any(top[1::2]))
        # GLUE's SNLI puts up to five annotators' labels under one heading, before the gold one.
        self._ends_in_votes = header.rstrip().endswith("\tlabel1\tgold_label")

    def _next(self) -> tuple[int, str] | None:
        return self._ahead.popleft() if self._ahead else next(self._lines, None)

    def parts(self) -> Iterator[Row | Run]:
        yield from self._rows()
        for block in self._stream.blocks():
            if run := self._run(block):
                yield run
            else:
                self._ahead.extend(block.numbered())
                yield from self._rows()

    def _run(self, block: LineBlock) -> Run | None:
        """Return the block's rows if each line is plainly one, as `_rows` would also read it."""
        text, lines, quoting = block.text, block.sound_lines, True
        if not lines or self._spaced or not self._delimiter.isascii():
            return None
        if self._delimiter == "\t" and '"' in text:
            # The last quote must not open a cell, which might go on in the next block.
            before, quote, _ = text.replace('""', "").rpartition('"')
            if not self._quotes_nothing or (quote and before[-1:] in "\t\r\n"):
                return None
            quoting = False
        columns = split_lines(lines, self._delimiter, quoting, self._width)
        return Run(block.first, columns, len(text)) if columns else None

    def _rows(self) -> Iterator[Row]:
        """Read the lines that are ahead, and any that a quote joins to them."""
        delimiter, width = self._delimiter, self._width
        blank = delimiter + " \t\r\n\u00a0"
        while self._ahead:
            number, line = self._ahead.popleft()
            if not line.strip(blank):
                if not (self._double_spaced and not line.strip("\r\n")):
                    yield number, EmptyRow([""] * width)
                continue
            cells: list[str] | Fault
            if '"' in line:
                cells = self._quoted(line)
            else:
                cells = line.rstrip("\r\n").split(delimiter)
                if self._spaced:
                    cells = [cell.lstrip(" ") for cell in cells]
                if not line.isascii():
                    cells = self._stream.fault_in(line) or cells
            if not isinstance(cells, Fault):
                if len(cells) != width:
                    cells = self._fitted(cells, line)
                elif width > 1 and not cells[0] and not any(cells):
                    cells = EmptyRow(cells)
            yield number, cells

    def _fitted(self, cells: list[str], line: str) -> list[str] | Fault:
        width = self._width
        if width == 1 and '"' not in line:
            return [line.rstrip("\r\n")]
        if len(cells) > width and not filled(cells[width:]):
            return cells[:width]
        if self._ends_in_votes and width < len(cells) < width + 5:
            return [*cells[: width - 1], cells[-1]]
        if 1 < len(cells) < width:  # Some programs leave out empty cells at the end.
            return cells + [""] * (width - len(cells))
        return Fault(
            f"the header has {width} columns and this row has {len(cells)}. Put quotes around a "
            f"text that holds a {self._delimiter!r} or a line break, or mend the row."
        )

    def _quoted(self, line: str) -> list[str] | Fault:
        literal = line.rstrip("\r\n").split(self._delimiter)
        cells, more = self._strictly(line)
        fault = self._stream.fault_in(line)
        if self._delimiter == "\t" and self._width > 1 and len(literal) == self._width:
            # Most TSV is not quoted at all. Lines that are whole rows by themselves stay so.
            whole = all(text.count("\t") == self._width - 1 for _, text in more if text.strip())
            if cells is None or len(cells) != self._width or whole:
                self._ahead.extendleft(reversed(more))
                return fault or self._unquoted(literal)
        if cells is not None and (not more or len(cells) <= self._width):
            lines = [line, *(text for _, text in more)]
            if more and merges_rows(lines, cells, self._delimiter, self._width):
                self._ahead.extendleft(reversed(more))
                return Fault(
                    f"a quote here and one in line {more[-1][0]} make one row of lines that each "
                    "look like a row. If they are rows, remove the two quotes. If they are one, "
                    "put quotes around its other cells too."
                )
            return fault or self._stream.fault_in("".join(lines[1:])) or cells
        self._ahead.extendleft(reversed(more))
        if fault or self._width == 1:
            return fault or [line.rstrip("\r\n")]
        if line.count('"') % 2 == 0:  # Quotes that close too early, as in `"Hi" she said,x`.
            lenient = _cells(line, self._delimiter)
            if len(lenient) == self._width:
                return lenient if len(literal) != self._width else [*map(_bare, literal)]
        too_long = sum(len(text) for _, text in more) + len(line) > limits.ROW_CHARACTERS
        return Fault(f"{_UNCLOSED} Or else {TOO_LONG}" if too_long else _UNCLOSED)

    def _strictly(self, line: str) -> tuple[list[str] | None, list[tuple[int, str]]]:
        """Parse the row that begins here by RFC 4180. Also return the further lines it took."""
        more: list[tuple[int, str]] = []

        def feed() -> Iterator[str]:
            yield line
            size = len(line)
            while size <= limits.ROW_CHARACTERS and (entry := self._next()):
                more.append(entry)
                size += len(entry[1])
                yield entry[1]

        rows = csv.reader(
            feed(), delimiter=self._delimiter, skipinitialspace=self._spaced, strict=True
        )
        try:
            return next(rows), more
        except csv.Error:
            return None, more

    def _unquoted(self, cells: list[str]) -> list[str]:
        """Undo a TSV's quoting where a program would have put it there, and only there."""
        if any('"' in cell and not _QUOTED.fullmatch(cell) for cell in cells):
            self._quotes_nothing = True
        if self._quotes_nothing:
            return cells
        return [_bare(c) if self._quotes_all or '""' in c or "," in c else c for c in cells]


def _bare(cell: str) -> str:
    text = cell.strip()
    return text[1:-1].replace('""', '"') if _QUOTED.fullmatch(text) else cell
