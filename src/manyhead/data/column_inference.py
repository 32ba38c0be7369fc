"""Finding which columns of a table hold the inputs, and which the labels."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from manyhead.data import cells
from manyhead.data.dataset import Inputs
from manyhead.data.label_inference import LabelColumn
from manyhead.errors import DataError, listed, unknown
from manyhead.io import column_names, limits
from manyhead.io.table import ABSENT, Columns, Frame, RowStream

HEADED = ("csv", "tsv", "xlsx")  # The formats whose first row is the header.

_NEVER_A_TASK = re.compile(
    r"(^|[^a-z])(id|ids|idx|index|key|uuid|guid|url|date|time|timestamp|datetime|created|updated"
    r"|unnamed|split|fold|email|phone|zip|postcode|no|nr|number|row)\d*($|[^a-z])|^[qp]id\d*$|_at$"
)
_DATE = re.compile(
    r"\d{4}[-/.]\d\d?([-/.]\d\d?)|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d\d?:\d\d"
    r"|(\d\d?[ -])?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?[ -]\d",
    re.IGNORECASE,
)


def find(table: RowStream | Frame, name: str) -> int | None:
    """Return a column's place. Its exact name wins; otherwise case and spacing do not count."""
    places = [i for i, column in enumerate(table.header) if column == name]
    wanted = column_names.plain(name)
    places = places or [
        i for i, column in enumerate(table.header) if column_names.plain(column) == wanted
    ]
    if len(places) > 1:
        raise DataError(f"{table.source} has {len(places)} columns named {name!r}. Rename one.")
    return places[0] if places else None


def require(table: RowStream | Frame, name: str) -> int:
    if (place := find(table, name)) is None:
        raise DataError(f"{table.source}: " + unknown("column", name, map(str, table.header)))
    return place


def find_all(table: RowStream | Frame, wanted: Sequence[str]) -> list[int]:
    places = [find(table, name) for name in wanted]
    return [] if None in places else [place for place in places if place is not None]


def _usual_pair(table: RowStream | Frame) -> list[int]:
    suggested = [table.suggested.pair] if table.suggested and table.suggested.pair else []
    return next(
        (found for pair in (*suggested, *column_names.PAIRS) if (found := find_all(table, pair))),
        [],
    )


def _usual_text(table: RowStream | Frame, labels: Sequence[str]) -> list[int]:
    taken = {*map(column_names.plain, labels)}
    texts, titles = (
        next(
            (found for name in group if name not in taken and (found := find_all(table, [name]))),
            [],
        )
        for group in (column_names.TEXTS, column_names.TITLES)
    )
    if texts and titles and isinstance(table, Frame) and not _is_prose(table.columns[titles[0]]):
        return texts  # A subject such as "maths" is a label.
    return (
        texts if texts and column_names.plain(table.header[texts[0]]) == "text" else titles + texts
    )


def _is_prose(column: Sequence[Any]) -> bool:
    texts = [
        cell for cell in column[:: max(len(column) // 500, 1)] if isinstance(cell, str) and cell
    ]
    wordy = sum(" " in text.strip() or (len(text) > 5 and not text.isascii()) for text in texts)
    return 2 * len(set(texts)) > len(texts) and 2 * wordy > len(texts)


def input_columns(frame: Frame, given: Columns, reserved: Sequence[str]) -> Columns:
    """Choose the input columns: as given, by their usual names, or as the only prose."""
    if given.pair or given.text:
        places, pair = [require(frame, n) for n in given.pair or given.text], bool(given.pair)
    elif places := _usual_pair(frame):
        pair = True
    else:
        pair, places = False, _usual_text(frame, reserved)
        prose = [i for i, column in enumerate(frame.columns) if _is_prose(column)]
        prose = [
            i
            for i in prose
            if frame.header[i] not in reserved and not _DATE.match(str(frame.columns[i][0]))
        ]
        if len(prose) == 1 and not any(
            column_names.plain(frame.header[i]) == "text" for i in places
        ):
            places = places if prose[0] in places else prose
    if not places:
        raise DataError(
            f"{frame.source}: cannot tell which column is the text, among {listed(frame.header)}. "
            "Name it with --text or --pair (text= or pair= in Python)."
        )
    found = tuple(frame.header[place] for place in places)
    if len(found) == 1 and not given.text and lacks_header(frame, found[0]):
        raise DataError(
            f"{frame.source} seems to have no header: its first row holds {found[0]!r:.60}. Add a "
            "row that names the columns, such as text,label; or name this one with --text."
        )
    return Columns.model_validate({"pair" if pair else "text": found})


def lacks_header(table: RowStream | Frame, name: str) -> bool:
    """Tell whether the name of a table's text column looks like one of its texts."""
    sentence = len(name.split()) > 3 or name.rstrip().endswith((".", "?", "!"))
    return sentence and table.format in HEADED


def remembered_columns(table: RowStream | Frame, known: Columns, given: Columns) -> list[int]:
    """Find a trained task's input columns: as given, as remembered, or by their usual names."""
    if known.pair:
        if given.pair:
            return [require(table, name) for name in given.pair]
        return find_all(table, known.pair) or _usual_pair(table)
    if given.text:
        return [require(table, name) for name in given.text]
    if found := find_all(table, known.text):
        return found
    if len(table.header) == 1:
        return [0]
    return (
        []
        if _usual_pair(table) and find(table, "text") is None
        else _usual_text(table, known.label)
    )


def no_inputs(table: RowStream | Frame, task: str, known: Columns) -> str:
    flag, what = ("--pair", "columns") if known.pair else ("--text", "column")
    return (
        f"{table.source} has no {what} {listed(known.pair or known.text)} for task {task!r}, among "
        f"{listed(table.header)}. Name the input with {flag}."
    )


def inputs_for(frame: Frame, tasks: Mapping[str, Columns]) -> Inputs:
    """Return the inputs of those tasks whose columns the table has, which must all be the same."""
    found = {name: remembered_columns(frame, known, Columns()) for name, known in tasks.items()}
    views = {(tuple(at), bool(tasks[name].pair)): name for name, at in found.items() if at}
    if len(views) != 1:
        wanted = listed(dict.fromkeys(known.pair or known.text for known in tasks.values()))
        raise DataError(
            f"{frame.source} have the columns {listed(frame.header)}, and the model reads "
            f"{wanted}. Name one task, or give the texts or pairs as a list."
        )
    return inputs_of(frame, *next(iter(views)))


def inputs_of(frame: Frame, places: Sequence[int], pair: bool) -> Inputs:
    def refuse(row: int, cause: str) -> None:
        raise DataError(f"{frame.at(frame.lines[row])}: {cause}")

    columns = [frame.columns[at] for at in places]
    return inputs_in(columns, [frame.header[at] for at in places], pair, refuse)


def inputs_in(
    columns: list[list[Any]], header: list[str], pair: bool, refuse: Callable[[int, str], object]
) -> Inputs:
    """Return each row's text, joined texts or pair. A bad cell goes to `refuse`, and is empty."""
    several = len(columns) > 1 and not pair  # Of those, a row may lack some.

    def texts(name: str, column: list[Any]) -> list[str]:
        if {*map(type, column)} == {str} and max(map(len, column)) <= limits.ROW_CHARACTERS:
            return column
        found = []
        for row, cell in enumerate(column):
            try:
                found.append("" if several and cell is ABSENT else cells.as_text(cell))
            except cells.CellError as error:
                refuse(row, f"{name!r} {error}")
                found.append("")
        return found

    parts = list(map(texts, header, columns))
    if several:
        return [" ".join(filter(None, row)) for row in zip(*parts, strict=True)]
    return list(zip(*parts, strict=True)) if pair else parts[0]


def usual_label(frame: Frame, taken: Sequence[str]) -> list[LabelColumn]:
    """Return the columns that a known layout, or else a usual name, marks as the labels."""
    if frame.suggested and frame.suggested.label:
        return [LabelColumn(frame, require(frame, name)) for name in frame.suggested.label]
    for name in column_names.LABELS:
        place = find(frame, name)
        if place is not None and frame.header[place] not in taken:
            return [LabelColumn(frame, place)]
    return []


def likely_labels(frame: Frame, taken: Sequence[str]) -> list[LabelColumn]:
    """Return the columns that look like labels. Ids, dates and free text never do."""
    found = []
    for place, name in enumerate(frame.header):
        words = re.sub("(?<=[a-z])(?=[A-Z])", "_", str(name).strip()).lower()
        if name in taken or not any(map(str.isalnum, words)) or _NEVER_A_TASK.search(words):
            continue
        try:
            column = LabelColumn(frame, place)
        except DataError:  # It holds nested objects.
            continue
        if column.counts and _looks_like_labels(column):
            require(frame, name)
            found.append(column)
    return [column for column in found if len(column.counts) > 1] or found


def _looks_like_labels(column: LabelColumn) -> bool:
    distinct, rows = len(column.counts), column.counts.total()
    texts = [value for value in column.counts if isinstance(value, str)][:1000]
    if 2 * sum(bool(_DATE.match(text)) for text in texts) > min(distinct, 1000):
        return False
    if numbers := column.mostly_numbers:
        whole = all(number.is_integer() for number in numbers) and distinct == rows > 10
        serial = numbers == sorted(numbers) or max(numbers) - min(numbers) < 2 * rows
        return not (whole and (serial or len({len(str(abs(n))) for n in numbers}) == 1))
    if column.has_lists:
        return True
    if 2 * distinct > rows and sum(len(text.split()) for text in texts) > 4 * len(texts):
        return bool(column.separator) and all("." not in text for text in texts)
    return bool(column.separator) or distinct <= max(rows / 2, 10)
