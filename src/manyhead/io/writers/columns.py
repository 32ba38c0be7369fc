"""A batch of output, and what all writers do with it."""

import errno
import gzip
import json
import math
import sys
from collections import Counter
from collections.abc import Sequence
from typing import Any, BinaryIO, NamedTuple

from manyhead.errors import DataError, listed
from manyhead.io.table import ABSENT, RowStream
from manyhead.progress import escape_controls


class Column(NamedTuple):
    name: str
    values: Sequence[Any]
    example: Any = None  # A value of its type, where that is known beforehand.
    rounded: bool = False  # Four decimals will do in a text file.


def cell_text(value: Any) -> str:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None or value is ABSENT else str(value)


def cell_texts(values: Sequence[Any]) -> list[str]:
    plain = {*map(type, values)} <= {str, int, float, bool}
    return list(map(str if plain else cell_text, values))


def same_columns(names: list[str] | None, columns: list[Column], table: RowStream) -> list[str]:
    now = [column.name for column in columns]
    if names not in (None, now):
        late = [name for name in now if name not in (names or ())]
        raise DataError(
            f"{table.source} has the new keys {listed(late)} late. Use --keep or --json."
        )
    return now


def distinct_names(columns: list[Column]) -> list[str]:
    uses = Counter[str]()
    names = []
    for column in columns:
        uses[column.name] += 1
        names.append(column.name + f"_{uses[column.name]}" * (uses[column.name] > 1))
    return names


def json_values(values: Sequence[Any]) -> Sequence[Any]:
    """Write dates, durations and the like as text, just as CSV has them."""
    if {*map(type, values)} <= {str, int, float, bool, type(None), type(ABSENT)}:
        return values
    plain = json.loads(json.dumps(finite([*values]), default=str))
    return [ABSENT if old is ABSENT else new for old, new in zip(values, plain, strict=True)]


def finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def encoded(text: str) -> bytes:
    return text.encode("utf-8", "backslashreplace")


def emit(file: BinaryIO, data: bytes, terminal: bool) -> None:
    try:
        file.write(encoded(escape_controls(str(data, "utf-8"), keep="\n\t")) if terminal else data)
        if not isinstance(file, gzip.GzipFile):
            file.flush()
    except OSError as error:
        if sys.platform == "win32" and error.errno == errno.EINVAL and not file.seekable():
            raise BrokenPipeError(errno.EPIPE, "The reader has left") from error
        raise
