"""Cutting lines into cells, and joining cells into lines."""

from collections.abc import Sequence

import numpy as np

from manyhead.arrays import Array, StringArray
from manyhead.kernels.jit import affords, interpreting, kernel

QUOTE = 0x22
_SECONDS_A_BYTE = 1e-6  # If interpreted.


def split_lines(lines: StringArray, delimiter: str, quoting: bool, width: int) -> list[StringArray]:
    """Return the columns, or none unless each line is plainly a row of so many cells."""
    rows, text = len(lines), lines.values
    if rows * width > len(text):
        return []
    cells, out = (
        StringArray(np.empty_like(text), np.empty(rows * width + 1, np.int64)) for _ in range(2)
    )
    marks = ord(delimiter), QUOTE if quoting else -1
    with interpreting(affords(_SECONDS_A_BYTE * len(text))):
        if not split_cells(text, lines.starts, *marks, cells.values, cells.starts):
            return []
        by_column(cells.values, cells.starts, width, out.values, out.starts)
    return [out[first : first + rows] for first in range(0, len(out), rows)]


def join_columns(columns: Sequence[StringArray], marked: Array, delimiter: str) -> bytes:
    """Return the rows as lines. The `marked` cells, column after column, get an apostrophe."""
    cells = StringArray.joined(columns)
    out = np.empty(2 * (len(cells.values) + len(cells)), np.uint8)
    with interpreting(affords(_SECONDS_A_BYTE * len(cells.values))):
        size = join_cells(cells.values, cells.starts, marked, len(columns[0]), ord(delimiter), out)
    return out[:size].tobytes()


@kernel
def split_cells(
    text: Array, starts: Array, delimiter: int, quote: int, cells: Array, cell_starts: Array
) -> bool:
    """List the cells, row after row, if each line is one whole row by RFC 4180 and is not blank."""
    one, width = np.uint64(1), (len(cell_starts) - 1) // (len(starts) - 1)
    count, cell = np.uint64(0), 0
    cell_starts[0] = 0
    for line in range(len(starts) - 1):
        at, end, filled = np.uint64(starts[line]), np.uint64(starts[line + 1] - 1), False
        for _ in range(width):
            if at > end:
                return False
            quoted = text[at] == quote
            at, stop = at + np.uint64(quoted), quote if quoted else delimiter
            while at < end:
                byte = text[at]
                if byte == stop:
                    if not quoted or text[at + one] != quote:
                        break
                    at += one
                filled |= (byte > 0x20) & (byte != 0xC2) & (byte != 0xA0)  # No-break space.
                cells[count], count, at = byte, count + one, at + one
            at += np.uint64(quoted)
            if at > end or (at < end and text[at] != delimiter):
                return False
            cells[count], count, at, cell = 0, count + one, at + one, cell + 1
            cell_starts[cell] = count
        if at <= end or not filled:
            return False
    return True


@kernel
def by_column(cells: Array, starts: Array, width: int, out: Array, out_starts: Array) -> None:
    """Copy cells that stand row after row, so that they stand column after column."""
    count = place = out_starts[0] = 0
    for column in range(width):
        for cell in range(column, len(starts) - 1, width):
            source, target = cells[starts[cell] : starts[cell + 1]], out[count:]
            for i in range(len(source)):
                target[i] = source[i]
            count, place = count + len(source), place + 1
            out_starts[place] = count


@kernel
def join_cells(
    cells: Array, starts: Array, marked: Array, rows: int, delimiter: int, out: Array
) -> int:
    """Write the lines, with quotes where they are needed. Returns the number of bytes."""
    count = 0
    for row in range(rows):
        for cell in range(row, len(starts) - 1, rows):
            source, quoted = cells[starts[cell] : starts[cell + 1] - 1], False
            out[count] = 0x27
            target = out[count + marked[cell] :]
            for i in range(len(source)):
                target[i] = byte = source[i]
                quoted |= (byte == delimiter) | (byte == QUOTE) | (byte == 0x0A) | (byte == 0x0D)
            if quoted:
                out[count], out[count + 1] = QUOTE, 0x27
                at = np.uint64(count + 1 + marked[cell])
                for byte in source:
                    out[at], out[at + np.uint64(1)] = byte, QUOTE
                    at += np.uint64(1 + (byte == QUOTE))
                out[at], count = QUOTE, int(np.int64(at)) + 1
            else:
                count += marked[cell] + len(source)
            out[count], count = delimiter, count + 1
        out[count - 1] = 0x0A
    return int(count)
