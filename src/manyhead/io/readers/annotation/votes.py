"""One label from the answers that several people gave to a question."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from manyhead.io.column_names import is_prose
from manyhead.io.table import Frame
from manyhead.progress import log


def put_majorities(frame: Frame, rows: Iterable[Mapping[str, list[Any]]]) -> list[str]:
    """Give each question a column of its commonest answers. `rows` hold answers by question."""
    columns: dict[str, list[Any]] = {}
    tied = Counter[str]()
    for row, questions in enumerate(rows):
        for name, answers in questions.items():
            ranked = Counter(map(_vote, filter(_is_label, answers))).most_common(2)
            if len(ranked) == 2 and ranked[0][1] == ranked[1][1]:
                tied[name] += 1
            elif ranked:
                if name not in columns:
                    columns[name] = [None] * len(frame.lines)
                columns[name][row] = ranked[0][0]
    for name, count in tied.items():
        log.warning(f"{frame.source}: {count:,} rows are left out of {name!r}, as votes are tied.")
    names = [frame.put(name, column) for name, column in columns.items() if not is_prose(column)]
    # With no answers there are no labels, and the tool's other fields must not stand in for them.
    return names or [frame.put("label", [None] * len(frame.lines))]


def _is_label(answer: Any) -> bool:
    """Spans and rankings are lists of objects."""
    items = answer if isinstance(answer, list) else [answer]
    return all(isinstance(item, str | int | float) for item in items)


def _vote(answer: Any) -> Any:
    return tuple(sorted(answer, key=str)) if isinstance(answer, list) else answer
