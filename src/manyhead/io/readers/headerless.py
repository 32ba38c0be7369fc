"""Tables whose first row is data, and names for their columns."""

import re
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

from manyhead.errors import listed
from manyhead.io.column_names import INPUTS, LABELS, is_prose, plain
from manyhead.io.readers.header import filled
from manyhead.io.table import Reading
from manyhead.progress import log

LOOK_AHEAD = 2000  # Rows. Among many labels, the first may take long to come again.
BY_PLACE = re.compile(r"column\d+")
_NUMBER = re.compile(r"[-+]?\d[\d.,]*")
_BETWEEN_LABELS = re.compile(r"[|;,#\[\]'\"]")


def _columns(rows: Sequence[Sequence[Any]]) -> list[list[str]]:
    fitting = [row for row in rows[1:] if len(row) <= len(rows[0]) and row != rows[0]]
    columns = zip_longest(rows[0], *fitting)
    return [["" if cell is None else str(cell).strip() for cell in cells] for cells in columns]


def starts_with_data(rows: Sequence[Sequence[Any]], reading: Reading) -> bool:
    """Tell by a "name" that recurs in its column, or by a number above numbers beside a text."""
    columns = _columns(rows)
    names = {plain(column[0]) for column in columns}
    if asked := {*map(plain, reading.given)}:
        if asked & names:
            return False
        if any(map(BY_PLACE.fullmatch, asked)):
            return True
    numbered = [column[0] for column in columns if column[0]]
    if numbered == [*map(str, range(len(numbered)))]:  # As pandas names columns.
        return False
    usual = {*INPUTS, *LABELS, *map(plain, reading.wanted)}
    prose = [column for column in columns if is_prose(column[1:])]
    others = [column for column in columns if column not in prose and column[0]]
    recurring = [column for column in others if _recurs(column)]
    if not prose or any(plain(c[0]) in usual for c in columns if c not in recurring):
        return False
    numeric = [c for c in others if all(map(_NUMBER.fullmatch, filter(None, c[1:]))) and any(c[1:])]
    if not all(_NUMBER.fullmatch(column[0]) for column in numeric):
        return False
    return bool(recurring) or (len(numeric) == len(others) > 0 and is_prose(prose[0][:1]))


def has_labels(rows: Sequence[Sequence[Any]]) -> bool:
    return any(_may_be_labels(column) and not is_prose(column) for column in _columns(rows))


def _recurs(column: list[str]) -> bool:
    first, *below = ({*map(str.strip, _BETWEEN_LABELS.split(cell))} - {""} for cell in column)
    return any(first & labels for labels in below)


def header_for(
    rows: Sequence[Sequence[Any]], above: Sequence[Sequence[Any]], place: str, reading: Reading
) -> list[str]:
    names = names_for(rows, reading)
    title = " What stands above it is taken as a title." * any(map(filled, above))
    log.warning(f"{place} is data, not a header. The columns are read as {listed(names)}.{title}")
    return names


def names_for(rows: Sequence[Sequence[Any]], reading: Reading) -> list[str]:
    """Name columns for what they evidently hold, and otherwise by place, as `column1`."""
    columns = _columns(rows)
    names = [f"column{place + 1}" for place in range(len(columns))]
    if any(BY_PLACE.fullmatch(plain(name)) for name in (*reading.given, *reading.wanted)):
        return names
    texts = [place for place, column in enumerate(columns) if is_prose(column)]
    if len(texts) > 1:  # Several labels in a cell look like prose, but have a small vocabulary.
        texts = [place for place in texts if not _lists_labels(columns[place])]
    if len(texts) == 1:
        names[texts[0]] = "text"
    elif len(texts) == 2 and not reading.pairs and _are_titles(*(columns[at] for at in texts)):
        names[texts[0]], names[texts[1]] = "title", "description"
    rest = [at for at, column in enumerate(columns) if at not in texts and _may_be_labels(column)]
    if len(rest) == 1:
        names[rest[0]] = "label"
    return names


def _lists_labels(column: list[str]) -> bool:
    parts = [part.strip() for cell in column for part in _BETWEEN_LABELS.split(cell)]
    return 3 * len({*parts}) < len([*filter(None, parts)])


def _are_titles(first: list[str], second: list[str]) -> bool:
    """Titles are much shorter than their texts and, unlike a pair's first, are no sentences."""
    sentences = sum(text.endswith((".", "?", "!")) for text in first)
    return 3 * sum(map(len, first)) < 2 * sum(map(len, second)) and 3 * sentences < len(first)


def _may_be_labels(column: list[str]) -> bool:
    cells = [*filter(None, column)]
    parts = [part for cell in cells for part in _BETWEEN_LABELS.split(cell)]
    if sum(len(part.split()) for part in parts) > 4 * len(parts):  # Sentences recur in pairs.
        return False
    return len({*cells}) < len(cells) or any(re.fullmatch(r"-?\d+\.\d+|\D+", c) for c in cells)
