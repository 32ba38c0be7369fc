"""What one cell means: a text, a label, a list of labels, a number or a time."""

import ast
import json
import math
import re
import unicodedata
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

import numpy as np

from manyhead.data.task import Label
from manyhead.io import limits
from manyhead.io.table import ABSENT

# In a column of numbers these are missing values. Anywhere else they are labels like any other.
NOT_A_NUMBER = frozenset(("na", "n/a", "nan", "null", "none", "-", "?", "#n/a"))
SPREADSHEET_ERRORS = frozenset(("#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!"))

_WHOLE = r"(0|[1-9]\d*|[1-9]\d{{0,2}}([{group} ']\d{{3}})+)"
_NUMBER = r"[-+]?(" + _WHOLE + r"({point}\d*)?|{point}\d+)([eE][-+]?\d+)?"
_NUMBERS = {
    ".": re.compile(_NUMBER.format(group=",", point=r"\."), re.ASCII),
    ",": re.compile(_NUMBER.format(group=".", point=","), re.ASCII),
}


class CellError(Exception):
    """Why a cell cannot be used. Whoever knows its place reports it."""


def is_missing(cell: Any) -> bool:
    if isinstance(cell, float | np.floating):
        return math.isnan(cell)
    return cell is None or cell is ABSENT or type(cell).__name__ in ("NAType", "NaTType")


def as_text(cell: Any) -> str:
    if isinstance(cell, str):
        if len(cell) > limits.ROW_CHARACTERS:
            raise CellError(f"has over {limits.ROW_CHARACTERS:,} characters. Split it.")
        return cell
    if cell is ABSENT:
        raise CellError("is missing. Add it, or remove the row.")
    if isinstance(cell, list | tuple | dict | bytes | np.ndarray):
        raise CellError(f"holds a {type(cell).__name__}, not a text. Give a string.")
    return "" if is_missing(cell) else str(cell)


def as_label(cell: Any) -> Label | tuple[Label, ...] | None:
    """Return the label as given, less outer spaces; a tuple for a list; `None` for nothing."""
    if isinstance(cell, str):
        return unicodedata.normalize("NFC", cell.strip()) or None
    if isinstance(cell, np.generic | np.ndarray):
        return as_label(cell.tolist())
    if is_missing(cell):
        return None
    if isinstance(cell, bool | int):
        return cell
    if isinstance(cell, float | Decimal):
        return float(cell) if math.isfinite(cell) else str(cell)
    if isinstance(cell, date):
        return cell.isoformat()
    if isinstance(cell, list | tuple | set | frozenset):
        items = sorted(cell, key=str) if isinstance(cell, set | frozenset) else cell
        if not any(isinstance(item, list | tuple | set | np.ndarray) for item in items):
            return tuple(label for label in map(as_label, items) if label is not None)  # type: ignore[misc]
    raise CellError(f"holds {cell!r:.60}. Give a label, a number, or a flat list of labels.")


def key_of(label: Label) -> str:
    """Return a label's spelling in a text file, by which 1, 1.0 and "1" are the same label."""
    return str(int(label)) if isinstance(label, float) and label.is_integer() else str(label)


def as_number(label: Any, point: str = ".") -> float | None:
    """Return a finite number, or `None`. `007` is a name, not a number."""
    if isinstance(label, str):
        text = unicodedata.normalize("NFKC", label[:400]).replace("\u2212", "-")
        if not _NUMBERS[point].fullmatch(text):
            return None
        label = float(re.sub(rf"[^-+eE\d{point}]", "", text).replace(",", "."))
    if isinstance(label, bool) or not isinstance(label, int | float) or abs(label) > 1e150:
        return None
    return float(label)


def as_listed(text: str) -> tuple[Label, ...] | None:
    """Return the labels of a JSON or Python list that was written into a text cell."""
    if not (text.startswith("[") and text.endswith("]")) or text.count("[") > 20:
        return None
    if re.fullmatch(r"\[('[^']*'\s+)+'[^']*'\]", text):  # As NumPy prints one.
        return tuple(re.findall("'([^']*)'", text))
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError, CellError):
            if isinstance(labels := as_label(parse(text)), tuple):
                return labels
    return None


def as_time(cell: Any) -> float | None:
    """Return a number that sorts as the time does, for a date, an ISO date or a number."""
    if isinstance(cell, str):
        if (number := as_number(cell.strip())) is not None:
            return number
        text = re.sub(r"^(\d{4})[/.](\d\d)[/.]", r"\1-\2-", cell.strip().removesuffix(" UTC"))
        with suppress(ValueError):
            cell = datetime.fromisoformat(text)
    if is_missing(cell):
        return None
    if isinstance(cell, datetime):
        return (cell if cell.tzinfo else cell.replace(tzinfo=UTC)).timestamp()
    if isinstance(cell, date):
        return datetime(cell.year, cell.month, cell.day, tzinfo=UTC).timestamp()
    return None if isinstance(cell, str) else as_number(cell)
