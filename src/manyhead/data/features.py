"""A task's `features` in a table: columns of categories or numbers, beside the text."""

from collections.abc import Callable, Sequence
from typing import Any

from manyhead.data import cells
from manyhead.data.column_inference import find
from manyhead.data.task_options import TaskOptions
from manyhead.errors import DataError, SettingError, listed
from manyhead.inputs import Inputs, Texts
from manyhead.io.table import Frame
from manyhead.runtime.records import TextWithFeatures, Value
from manyhead.schema import Columns

_MOSTLY = 0.9  # Of the filled cells. The rest of such a column of numbers are mistakes.


def named_in(frame: Frame, columns: Columns, options: TaskOptions, place: str) -> Columns:
    """Return the columns with the features that the options name, unless they have them."""
    if columns.features or not options.features:
        return columns
    if columns.pair:
        raise SettingError(f"{place} is on pairs, and features are for single texts. Drop them.")
    names = tuple(dict.fromkeys(frame.header[_place(frame, name)] for name in options.features))
    if both := [name for name in names if name in (*columns.text, *columns.label)]:
        raise SettingError(f"{place}: {listed(both)} cannot be a feature and its text or label.")
    numbers = []
    for name in names:
        column = _cells(frame, name, lambda row, cause: None)
        read = _numbers(column, frame, options.decimal)
        filled = [read[cell] for cell in column if read[cell] != ""]
        if sum(number is not None for number in filled) > _MOSTLY * len(filled):
            numbers.append(name)
    return columns.model_copy(update={"features": names, "numbers": tuple(numbers)})


def with_features(
    frame: Frame,
    inputs: Inputs,
    tasks: Sequence[Columns],
    decimal: str | None = None,
    refuse: Callable[[int, str], object] | None = None,
) -> Inputs:
    """Give each row's text the features of these tasks. A bad cell goes to `refuse`."""

    def stop(row: int, cause: str) -> None:
        raise DataError(f"{frame.at(frame.lines[row])}: {cause}")

    if not (kinds := Columns.features_of(tasks)) or inputs.pair:
        return inputs
    refuse, columns = refuse or stop, []
    for name, number in kinds.items():
        column: list[Any] = _cells(frame, name, refuse)
        if number:
            read = _numbers(column, frame, decimal)
            for row in (row for row, cell in enumerate(column) if read[cell] is None):
                refuse(row, f"{name!r} holds {column[row]!r:.60}. Give a number, or a blank.")
            column = ["" if read[cell] is None else read[cell] for cell in column]
        columns.append(column)
    rows = (dict(zip(kinds, row, strict=True)) for row in zip(*columns, strict=True))
    return Texts([*map(TextWithFeatures.of, inputs, rows)])


def found_in(frame: Frame, tasks: Sequence[Columns]) -> list[Columns]:
    """Return the tasks' columns, without the features that the table lacks."""
    found = (tuple(n for n in own.features if find(frame, n) is not None) for own in tasks)
    return [own.model_copy(update={"features": n}) for own, n in zip(tasks, found, strict=True)]


def _place(frame: Frame, name: str) -> int:
    if (place := find(frame, name)) is None:
        raise DataError(
            f"{frame.source} lacks the feature {name!r}, among {listed(frame.header)}. Add that "
            "column, with blanks where it is not known."
        )
    return place


def _cells(frame: Frame, name: str, refuse: Callable[[int, str], object]) -> list[Value]:
    column: list[Value] = []
    for row, cell in enumerate(frame.columns[_place(frame, name)]):
        try:
            label = cells.as_label(cell)
        except cells.CellError:
            label = ()
        if isinstance(label, tuple):
            refuse(row, f"{name!r} holds {cell!r:.60}. Give one category or number.")
        blank = label is None or isinstance(label, tuple)
        column.append("" if blank else label if isinstance(label, float) else str(label))
    return column


def _numbers(column: list[Value], frame: Frame, decimal: str | None) -> dict[Value, Value | None]:
    """Read each distinct cell by the decimal mark that suits most. `None` is no number."""
    distinct = {*column}
    blank = {c for c in distinct if c == "" or str(c).lower() in cells.NOT_A_NUMBER}
    marks = decimal or (",." if frame.delimiter == ";" else ".,")
    ways = [{cell: cells.as_number(cell, mark) for cell in distinct - blank} for mark in marks]
    best = min(ways, key=lambda read: [*read.values()].count(None))
    return {**best, **dict.fromkeys(blank, "")}
