"""JSON and JSON Lines, for a file or a terminal."""

import json
from collections import deque
from collections.abc import Sequence
from functools import partial
from itertools import repeat
from operator import setitem
from typing import Any, BinaryIO

from pydantic_core import to_json

from manyhead.io.table import ABSENT
from manyhead.io.writers.columns import Column, distinct_names, emit, finite

_to_json = partial(to_json, inf_nan_mode="null")


def _with_care(row: dict[str, Any]) -> bytes:
    try:
        return _to_json(row)
    except ValueError:  # Half a surrogate pair.
        return json.dumps(finite(row), separators=(",", ":")).encode()


def _dicts(keys: Sequence[str], columns: Sequence[Sequence[Any]]) -> list[dict[str, Any]]:
    """Return a dict for each row of the columns, with no loop over the rows in Python."""
    rows: list[dict[str, Any]] = list(map(dict.copy, repeat({}, len(columns[0]))))
    for key, column in zip(keys, columns, strict=True):
        deque(map(setitem, rows, repeat(key), column), maxlen=0)
    return rows


class JsonWriter:
    def __init__(self, file: BinaryIO, terminal: bool, array: bool) -> None:
        self._file, self._array, self._begun = file, array, False
        self._terminal = terminal

    def write(self, columns: list[Column]) -> None:
        values = [list(column.values) for column in columns]
        rows = _dicts(distinct_names(columns), values)
        if any(ABSENT in cells for cells in values):
            rows = [{name: v for name, v in row.items() if v is not ABSENT} for row in rows]
        try:
            lines = list(map(_to_json, rows))
        except ValueError:
            lines = list(map(_with_care, rows))
        if lines:
            start = (b",\n" if self._begun else b"[\n") if self._array else b""
            text = b",\n".join(lines) if self._array else b"\n".join([*lines, b""])
            emit(self._file, start + text, self._terminal)
            self._begun = True

    def finish(self) -> None:
        if self._array:
            emit(self._file, b"\n]\n" if self._begun else b"[]\n", self._terminal)

    def close(self) -> None:
        pass
