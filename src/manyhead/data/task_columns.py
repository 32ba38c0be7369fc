"""Finding which columns of a table are tasks, where the user does not name them."""

import re
from collections.abc import Mapping, Sequence, Set

from manyhead.data.column_inference import expand, find, require
from manyhead.data.label_inference import LabelColumn
from manyhead.errors import DataError
from manyhead.io import column_names
from manyhead.io.column_names import DATE, plain, split_in, words_of
from manyhead.io.nested import objects_in
from manyhead.io.table import Frame

# Cells that identify or measure a row: a hash, an address, a user's handle, or a duration.
_NO_LABEL = re.compile(
    r"[\da-f-]{24,}|\S*@\w\S*|https?://\S+|pt?\d[\d.dthms]*|\d+ \w+ ago|\d+[dhm]( ?\d+[hms])+",
    re.IGNORECASE,
)
_LAST_RESORT = re.compile("author|year|(category|intent|topic|sentiment)(id|idx|index|no)")
_NUMBERED = re.compile(r"(class|label)_(id|idx|index|no|nr|number)")


def usual_label(frame: Frame, taken: Sequence[str]) -> list[LabelColumn]:
    """Return the columns that a known layout, or else a usual name, marks as the labels."""
    if frame.suggested and (names := [n for n in frame.suggested.label if n not in taken]):
        return [LabelColumn(frame, require(frame, name)) for name in names]
    for name in column_names.LABELS:
        place = find(frame, name)
        if place is not None and frame.header[place] not in taken:
            return [LabelColumn(frame, place)]
    return []


def likely_labels(frame: Frame, taken: Sequence[str]) -> list[LabelColumn]:
    """Return the columns that look like labels, or if none does, what does inside of objects."""
    spent = {*frame.derived, *taken, *(n.partition(".")[0] for n in taken if n in frame.derived)}
    own = [name for name in frame.header if name not in spent]
    found = _label_like(frame, [name for name in own if _may_be_task(frame, name)])
    if not any(len(column.counts) > 1 for column in found):
        expand(frame)
        constant = found
        inner = [name for name in frame.derived if name not in taken and _may_be_task(frame, name)]
        outer = [name for name in inner if not name.startswith(tuple(f"{n}." for n in inner))]
        found = usual_label(frame, taken) or _label_like(frame, outer) or _label_like(frame, inner)
        rest = [name for name in own if _LAST_RESORT.fullmatch(plain(name))]
        found = found or _label_like(frame, rest) or constant
    return found


def unused_columns(frame: Frame, used: Set[str | None]) -> tuple[str, ...]:
    """Return the table's own columns that are neither input nor task."""
    outer = {name.partition(".")[0] for name in frame.derived if name in used}
    unused = tuple(n for n in frame.header if n and n not in {*used, *outer, *frame.derived})
    for name in unused:
        if plain(name) in ("split", "set", "subset", "partition"):
            splits = {split_in(cell) for cell in {*map(str, frame.get(name) or [])}}
            if "train" in splits and splits & {"dev", "test"}:
                frame.warn_once(
                    f"{frame.source}: all rows are trained on, whatever {name!r} says. To hold "
                    "some out, give a folder with a file for each split."
                )
    return unused


def _may_be_task(frame: Frame, name: str) -> bool:
    words = words_of(name.rpartition(".")[2] if name in frame.derived else name)
    if numbered := _NUMBERED.fullmatch(words):  # Unless another column has the labels' names.
        return sum(numbered[1] in plain(other) for other in frame.header) == 1
    return any(map(str.isalnum, words)) and not column_names.is_bookkeeping(words)


def _label_like(frame: Frame, names: Sequence[str]) -> list[LabelColumn]:
    found, wanted = [], {*names}
    for place, name in enumerate(frame.header):
        if name not in wanted or _holds_other_objects(name, frame.columns[place]):
            continue
        try:
            column = LabelColumn(frame, place)
        except DataError:  # It holds nested objects.
            continue
        if column.counts and _looks_like_labels(column):
            require(frame, name)
            found.append(column)
    return [column for column in found if len(column.counts) > 1] or found


def _holds_other_objects(name: str, cells: list[object]) -> bool:
    """An object with a name is a label under `intent`, but not under `repository`."""
    objects = [cell for cell in cells[:1000] if isinstance(cell, Mapping) or objects_in(cell)]
    chosen = any(isinstance(cell, Mapping) and {"choices", "label"} & {*cell} for cell in objects)
    chosen |= any({"rating", "taxonomy"} & {*item} for cell in objects for item in objects_in(cell))
    return bool(objects) and not chosen and not column_names.LABEL_LIKE.search(plain(name))


def _looks_like_labels(column: LabelColumn) -> bool:
    distinct, rows = len(column.counts), column.counts.total()
    texts = [value for value in column.counts if isinstance(value, str)][:1000]
    if 2 * sum(bool(DATE.match(t) or _NO_LABEL.fullmatch(t)) for t in texts) > min(distinct, 1000):
        return False
    if numbers := column.mostly_numbers:
        whole = all(number.is_integer() for number in numbers)
        if whole and min(numbers) >= 1e8 and 2 * distinct > rows:  # Ids, or times in seconds.
            return False
        serial = numbers == sorted(numbers) or max(numbers) - min(numbers) < 2 * rows
        alike = serial or len({len(str(abs(n))) for n in numbers}) == 1
        return not (whole and distinct == rows > 10 and alike)
    if column.has_lists:
        return True
    if 2 * distinct > rows and sum(len(text.split()) for text in texts) > 4 * len(texts):
        return bool(column.separator) and all("." not in text for text in texts)
    return bool(column.separator) or distinct <= max(rows / 2, 10)
