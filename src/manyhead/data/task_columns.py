"""Finding which columns of a table are tasks."""

import re
from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple

from manyhead.data.cells import as_listed
from manyhead.data.column_inference import expand, find, require
from manyhead.data.corrections import added_columns, guessed_tasks, refuse_guesses, remedy
from manyhead.data.label_inference import LabelColumn
from manyhead.data.label_series import are_slots, grouped, series_of
from manyhead.data.task_options import TaskOptions
from manyhead.errors import DataError, SettingError, listed
from manyhead.io import column_names
from manyhead.io.column_names import AGREED, DATE, LABEL_LIKE, plain, words_of
from manyhead.io.nested import objects_in
from manyhead.io.table import Frame

# Cells that identify or measure a row: a hash, a user's handle, or a duration.
_NO_LABEL = re.compile(
    r"[\da-f-]{24,}|\S*@\w\S*|pt?\d[\d.dthms]*|\d+ \w+ ago|\d+[dhm]( ?\d+[hms])+",
    re.IGNORECASE,
)
# Addresses and articles' numbers are labels only under a name that says so.
_REFERENCE = re.compile(r"https?://\S+|(?=.*\d{2})(?=.*[A-Z])[A-Z\d]{10,}")
_VOTES = re.compile("helpful(ness)?|useful|funny|cool|vote")
_AGREED_LABEL = re.compile(f"({AGREED})(labels?|class)|(labels?|class)({AGREED})")
_TITLE = re.compile(f"(^|_)({'|'.join(column_names.TITLES)}|summary)(_line)?$")
_FLAG_COLUMNS = 3  # So many full 0/1 columns are taken as one multi-label task.
_LAST_RESORT = re.compile("author|year|verified|(category|intent|topic|sentiment)(id|idx|index|no)")
_NUMBERED = re.compile(r"(class|label)_(id|idx|index|no|nr|number)")


class TaskColumns(NamedTuple):
    groups: list[list[LabelColumn]]  # The label columns of each task.
    inferred: bool = False  # From their cells, since neither the user nor a usual name chose them.


def task_columns(
    frame: Frame, task: str | None, options: TaskOptions, taken: Sequence[str]
) -> TaskColumns:
    """`task` is the user's name for the table. The columns in `taken` have other uses."""
    namesake, inferred = find(frame, task) if task else None, False
    if options.label:
        columns = [LabelColumn(frame, require(frame, name)) for name in options.label]
        if both := [column.name for column in columns if column.name in taken]:
            raise SettingError(f"{frame.source}: {listed(both)} cannot be the label and an input.")
        refuse_guesses(frame, columns)
        together = options.kind == "multi-label"
        return TaskColumns([columns] if together else [[column] for column in columns])
    if namesake is not None and frame.header[namesake] not in taken:
        refuse_guesses(frame, columns := [LabelColumn(frame, namesake)])
    elif not (columns := usual_label(frame, taken)):
        if options.negatives:
            return TaskColumns([[]])
        columns, inferred = likely_labels(frame, [*taken, *added_columns(frame)]), True
        names = {plain(column.name) for column in columns}
        if (advice := remedy(frame)) and names.isdisjoint(map(plain, guessed_tasks(frame))):
            raise DataError(
                f"{frame.source} has a model's guesses, which are never taken for labels.{advice} "
                "Or name a column of labels with --label (label= in Python)."
            )
    if not columns:
        raise DataError(
            f"{frame.source}: no column looks like labels, among {listed(frame.header)}. Name it "
            "with --label (label= in Python), or for pairs that all match, set negatives=1."
            + " Give raw text as --unlabelled (unlabelled= in Python)."
            * bool(options.labels)
        )
    if inferred:
        groups = grouped(columns, taken)
    elif len(columns) == 1 and are_slots(series := series_of(frame, columns[0].name, taken)):
        groups = [series]
    else:
        groups = [[column] for column in columns]
    if options.kind not in (None, "multi-label"):
        groups = [[column] for group in groups for column in group]
    single = [column for column, *others in groups if not others]
    flags = [column for column in single if column.binary or (options.kind and column.ticks)]
    if options.kind == "multi-label" and len(flags) > 1:
        return TaskColumns([flags])
    flags = [column for column in flags if None not in column.values]
    if options.kind is None and len(flags) >= _FLAG_COLUMNS:
        groups = [flags, *(group for group in groups if group[0] not in flags)]
    return TaskColumns(groups, inferred)


def usual_label(frame: Frame, taken: Sequence[str]) -> list[LabelColumn]:
    """Return the columns that a known layout, or else a usual name, marks as the labels."""
    if frame.suggested and (names := [n for n in frame.suggested.label if n not in taken]):
        return [LabelColumn(frame, require(frame, name)) for name in names]
    agreed = [name for name in frame.header if _AGREED_LABEL.fullmatch(plain(name))]
    places = (
        find(frame, name) for name in (*column_names.LABELS[:1], *agreed, *column_names.LABELS)
    )
    place = next((at for at in places if at is not None and frame.header[at] not in taken), None)
    if place is None:
        return []
    column = LabelColumn(frame, place)
    if column.name in agreed and plain(column.name) != "goldlabel":
        draft = find(frame, "label")
        if draft is not None and LabelColumn(frame, draft).counts.total() > column.counts.total():
            raise DataError(
                f"{frame.source} has labels in {frame.header[draft]!r} and, for fewer rows, in "
                f"{column.name!r}. Name the column to use with --label (label= in Python)."
            )
    return [column]


def likely_labels(frame: Frame, taken: Sequence[str]) -> list[LabelColumn]:
    """Return the columns that look like labels, or if none does, what does inside of objects."""
    spent = {
        *frame.derived,
        *taken,
        *column_names.survey_records(frame.header),
        *(n.partition(".")[0] for n in taken if n in frame.derived),
    }
    free = [name for name in frame.header if name not in spent]
    likely = _label_like(frame, [name for name in free if _may_be_task(frame, name)])
    if not any(len(column.counts) > 1 for column in likely):
        expand(frame)
        constant = likely
        inner = [name for name in frame.derived if name not in taken and _may_be_task(frame, name)]
        outer = [name for name in inner if not name.startswith(tuple(f"{n}." for n in inner))]
        likely = usual_label(frame, taken) or _label_like(frame, outer) or _label_like(frame, inner)
        rest = [n for n in free if _LAST_RESORT.fullmatch(plain(n)) or _TITLE.search(words_of(n))]
        likely = likely or _label_like(frame, rest) or constant
    return [column for column in likely if not _are_subject_lines(column)] or likely


def _are_subject_lines(column: LabelColumn) -> bool:
    """Tell a great many phrases, under any name, by what holds for any number of rows."""
    texts = [value for value in column.values if isinstance(value, str)]
    wordy = column_names.mean_words(column_names.sample_of(texts)) >= 3
    phrases = wordy and column_names.variety(texts) > 50
    several = phrases and (column.has_lists or column.separator)
    return phrases and not several and not LABEL_LIKE.search(plain(column.name))


def unused_columns(frame: Frame, used: Set[str | None]) -> tuple[str, ...]:
    """Return the table's own columns that are neither input nor task."""
    outer = {name.partition(".")[0] for name in frame.derived if name in used}
    return tuple(n for n in frame.header if n and n not in {*used, *outer, *frame.derived})


def _may_be_task(frame: Frame, name: str) -> bool:
    words = words_of(key := name.rpartition(".")[2] if name in frame.derived else name)
    if words in ("title", "summary", "headline"):
        return False
    if _TITLE.search(words) and column_names.is_title(frame.get(name) or []):
        return False
    if numbered := _NUMBERED.fullmatch(words):  # Unless another column has the labels' names.
        return sum(numbered[1] in plain(other) for other in frame.header) == 1
    return any(map(str.isalnum, words)) and not column_names.is_bookkeeping(key)


def _label_like(frame: Frame, names: Sequence[str]) -> list[LabelColumn]:
    columns, wanted = [], {*names}
    for place, name in enumerate(frame.header):
        if name not in wanted or _holds_other_objects(name, frame.columns[place]):
            continue
        try:
            column = LabelColumn(frame, place)
        except DataError:  # It holds nested objects.
            continue
        if column.counts and _looks_like_labels(column):
            require(frame, name)
            columns.append(column)
    return [column for column in columns if len(column.counts) > 1] or columns


def _holds_other_objects(name: str, cells: list[object]) -> bool:
    """An object with a name is a label under `intent`, but not under `repository`."""
    objects = [cell for cell in cells[:1000] if isinstance(cell, Mapping) or objects_in(cell)]
    chosen = any(isinstance(cell, Mapping) and {"choices", "label"} & {*cell} for cell in objects)
    chosen |= any({"rating", "taxonomy"} & {*item} for cell in objects for item in objects_in(cell))
    return bool(objects) and not chosen and not LABEL_LIKE.search(plain(name))


def _are_votes(column: LabelColumn) -> bool:
    """A lone `helpful` of yes and no is a judgement, but with larger numbers it counts readers."""
    if not _VOTES.fullmatch(plain(column.name)):
        return False
    several = sum(bool(_VOTES.fullmatch(plain(name))) for name in column.frame.header) > 2
    return several or (not column.holds_flags and bool(column.mostly_numbers or column.has_lists))


def _looks_like_labels(column: LabelColumn) -> bool:
    distinct, rows = len(column.counts), column.counts.total()
    texts = [value for value in column.counts if isinstance(value, str)][:1000]
    named = LABEL_LIKE.search(plain(column.name))
    odd = (
        re.match(DATE, t) or _NO_LABEL.fullmatch(t) or (not named and _REFERENCE.fullmatch(t))
        for t in texts
    )
    if 2 * sum(map(bool, odd)) > min(distinct, 1000):
        return False
    if _are_votes(column):
        return False
    if numbers := column.mostly_numbers:
        whole = all(number.is_integer() for number in numbers)
        if whole and min(numbers) >= 1e8 and 2 * distinct > rows:  # Ids, or times in seconds.
            return False
        serial = numbers == sorted(numbers) or max(numbers) - min(numbers) < 2 * rows
        alike = serial or len({len(str(abs(n))) for n in numbers}) == 1
        return not (whole and distinct == rows > 10 and alike)
    if column.has_lists:  # Those that hold an item twice, as [3, 3] does, are measurements.
        lists = (as_listed(v) if isinstance(v, str) else v for v in column.counts)
        repeats = (len({*items}) < len(items) for items in lists if isinstance(items, tuple))
        return bool(named) or 5 * sum(repeats) < distinct
    free = 2 * distinct > rows or (not named and column_names.is_prose(column.values))
    if free and sum(len(text.split()) for text in texts) > 4 * len(texts):
        return bool(column.separator) and all("." not in text for text in texts)
    return bool(column.separator) or distinct <= max(rows / 2, 10)
