"""From columns of UTF-8 cells to the lines of a CSV file."""

import numpy as np

from manyhead.arrays import Array
from manyhead.kernels.jit import kernel

_QUOTE, _APOSTROPHE, _CR, _LF = b"\"'\r\n"


@kernel
def join(cells: Array, starts: Array, guarded: Array, rows: int, delimiter: int, out: Array) -> int:
    """Write the lines, and return their size. The cells run column by column.

    Each is followed by one byte that is no part of it. A guarded cell gets an apostrophe in front.
    """
    at = 0
    for row in range(rows):
        for cell in range(row, len(guarded), rows):
            text, quoted = cells[starts[cell] : starts[cell + 1] - 1], 0
            for i in range(len(text)):
                byte = text[i]
                quoted += (byte == delimiter) | (byte == _QUOTE) | (byte == _CR) | (byte == _LF)
            out[at] = _QUOTE
            at += quoted > 0
            out[at] = _APOSTROPHE
            at += guarded[cell]
            for i in range(len(text)):
                out[np.uint64(at)] = out[np.uint64(at + 1)] = byte = text[i]
                at += 1 + (byte == _QUOTE)
            out[at] = _QUOTE
            at += quoted > 0
            out[at] = delimiter
            at += 1
        out[at - 1] = _LF
    return at
