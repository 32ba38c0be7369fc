"""The files that `manyhead predict` writes, and that come back corrected.

A prediction is a label only in a row that a person has marked in `TASK_checked`.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any

from manyhead.data import cells
from manyhead.data.batch_files import unguard
from manyhead.data.column_inference import find, require
from manyhead.data.label_inference import LabelColumn
from manyhead.errors import DataError
from manyhead.io.column_names import plain
from manyhead.io.table import Frame
from manyhead.progress import log
from manyhead.schema import Columns

# A spreadsheet may respell a header, and writes TRUE and FALSE in its own language.
_ANSWER = re.compile(r"(?is)\s*(?:manyhead_)?(.+?)[ _](predicted|confidence)\s*")
_ADDED = "predicted|confidence|path|novelty|truncated|checked|top\\d+(confidence)?"
_YES = {"x", "yes", "y", "1", "true", "ok", "✓", "✔", "✔️", "✅", "☑"}
_YES |= {"wahr", "vrai", "verdadero", "vero"}
_NO = {"", "no", "n", "0", "false", "-", "☐", "falsch", "faux", "falso"}


def _tasks(header: Iterable[Any], *endings: str) -> list[str]:
    found = (_ANSWER.fullmatch(str(name)[:300]) for name in header)
    return [*dict.fromkeys(m[1] for m in found if m and m[2].lower() in endings)]


def guessed_tasks(frame: Frame) -> list[str]:
    return _tasks(frame.header, "predicted")


def checked_tasks(frame: Frame) -> list[str]:
    return [task for task in guessed_tasks(frame) if find(frame, f"{task}_checked") is not None]


def task_for(frame: Frame, name: str, known: Columns) -> str | None:
    """Return how the table spells a task whose predictions it has checked."""
    names = [name, *(known.label if len(known.label) == 1 else ())]
    checked = {plain(task): task for task in checked_tasks(frame)}
    return next((checked[plain(name)] for name in names if plain(name) in checked), None)


def added_columns(frame: Frame) -> list[str]:
    """Return what `predict` wrote, and the marks beside it. None of those is a task."""
    tasks = "|".join(re.escape(plain(t)) for t in _tasks(frame.header, "predicted", "confidence"))
    added = re.compile(f"(manyhead)?({tasks})({_ADDED})")
    return [name for name in frame.header if tasks and added.fullmatch(plain(name))]


def remedy(frame: Frame) -> str:
    """Say, of a table in which no labels were found, how its predictions become some."""
    unchecked = [task for task in guessed_tasks(frame) if task not in checked_tasks(frame)]
    return "".join(
        f" To use corrected predictions, add a column {task + '_checked'!r} with an x in each row "
        "that you have checked."
        for task in unchecked[:1]
    )


def refuse_guesses(frame: Frame, group: Sequence[LabelColumn]) -> None:
    """Refuse a column of `predict` that is named as the label. Alone, it may be anyone's."""
    added = added_columns(frame)
    for column, task in product(group, guessed_tasks(frame) if added[1:] else ()):
        if re.fullmatch(rf"{re.escape(plain(task))}(predicted|path|top\d+)", plain(column.name)):
            raise DataError(
                f"{frame.source}: {column.name!r} holds a model's guesses, which are never taken "
                f"for labels. Add a column {task + '_checked'!r} with an x in each row that you "
                "have checked, or if it does hold labels, rename it."
            )


def label_column(frame: Frame, task: str, known: Sequence[str]) -> str:
    """Make a column of the checked predictions, and of any labels that the table has besides."""
    unguard(frame)
    guesses, marks = (require(frame, f"{task}_{end}") for end in ("predicted", "checked"))
    named = [n for n in (*known, task) if n not in added_columns(frame)]
    own = next((at for name in named if (at := find(frame, name)) is not None), None)
    name = named[0] if own is None else frame.header[own]
    labels = [None] * len(frame.lines) if own is None else [*frame.columns[own]]
    given = labels if own is None else LabelColumn(frame, own).values
    checked = [row for row in range(len(labels)) if _is_marked(frame, marks, row)]
    corrected = LabelColumn(frame, guesses).values
    for row in (row for row in checked if corrected[row] is not None):
        if given[row] is None:
            labels[row] = frame.columns[guesses][row]
        elif _meaning(given[row]) != _meaning(corrected[row]):
            raise DataError(
                f"{frame.at(frame.lines[row])} is checked, but {frame.header[guesses]!r} holds "
                f"{corrected[row]!r:.60} and {name!r} holds {given[row]!r:.60}. Make them agree, "
                "or remove the column that is wrong."
            )
    log.info(f"{frame.source}: {len(checked):,} of {len(labels):,} rows are checked for {task!r}.")
    return frame.put(name, labels)


def _meaning(label: Any) -> set[Any]:
    """Tell labels apart as far as a cell can without its column: `a; b` is `["b", "a"]`."""
    if isinstance(label, str):
        listed = cells.as_listed(label)
        label = tuple(map(str.strip, re.split("[;,|]", label))) if listed is None else listed
    return {*map(cells.folded, label if isinstance(label, tuple) else [label])}


def _is_marked(frame: Frame, column: int, row: int) -> bool:
    cell = frame.columns[column][row]
    mark = "" if cells.is_missing(cell) else re.sub(r"[.,]0$", "", str(cell).strip().lower())
    if mark not in _YES and mark not in _NO:
        raise DataError(
            f"{frame.at(frame.lines[row])}: {frame.header[column]!r} holds {cell!r:.60}. Write x "
            "in a row that you have checked, and leave the others empty."
        )
    return mark in _YES
