"""From a table's inputs and one task's label columns to its data set."""

from collections.abc import Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from manyhead.arrays import Array
from manyhead.data import column_inference as finding
from manyhead.data import features, label_names
from manyhead.data.cells import as_time, is_missing, key_of
from manyhead.data.dataset import Dataset, Examples, places_in
from manyhead.data.label_inference import LabelColumn, joining_mark
from manyhead.data.label_spellings import respelled
from manyhead.data.metric_inputs import chosen_classes, topic_column, topics_in
from manyhead.data.negatives import with_negatives
from manyhead.data.row_weights import weights_in
from manyhead.data.targets import answers_in, are_flags, encode, label_list
from manyhead.data.task_options import TaskOptions
from manyhead.data.taxonomy import classes_of, conformed, names_of
from manyhead.errors import DataError, SettingError, listed, unknown
from manyhead.inputs import Inputs
from manyhead.io.table import Frame
from manyhead.schema import METRICS, Columns, Kind, Label


class Labelled(NamedTuple):
    """The rows of a table that have a text, and an answer for one task."""

    rows: list[int]
    inputs: Inputs
    answers: list[Any]

    def keeping(self, marked: Any) -> "Labelled":
        inputs = self.inputs.take(np.flatnonzero(marked))
        return Labelled([*compress(self.rows, marked)], inputs, [*compress(self.answers, marked)])


def dataset_of(
    name: str,
    frame: Frame,
    inputs: Inputs,
    group: list[LabelColumn],
    columns: Columns,
    options: TaskOptions,
    seed: int,
    known: tuple[Label, ...] = (),
    others: Sequence[Columns] = (),
) -> Dataset:
    """The inputs also get those features of `others` that the table has."""
    place = f"Task {name!r}" + ("" if frame.unit == "position" else f" ({frame.source})")
    kind = _kind(group, options, place)
    separator = None
    if kind == "multi-label" and len(group) == 1:
        separator = options.separator or group[0].likeliest_separator()
    names, topic = tuple(column.name for column in group), topic_column(options, columns, place)
    columns = columns.model_copy(update={"label": names, "separator": separator, "topic": topic})
    columns = features.named_in(frame, columns, options, place)
    wanted = [*features.found_in(frame, others), columns]
    given = inputs = features.with_features(frame, inputs, wanted, options.decimal)
    rows, inputs, answers = labelled(inputs, group, kind, columns, options, seed, place)
    blank = 0 if inputs is given else _have_text(given).count(False)
    if blank == len(frame.lines):
        texts = listed(columns.pair or columns.text)
        raise DataError(f"{place} has no text in {texts}. Name the text's column with --text.")
    answers, kept = conformed(answers, kind, options, frame, rows)
    if strays := kept.count(False):
        rows, inputs, answers = Labelled(rows, inputs, answers).keeping(kept)
    weights = None
    if options.row_weight:  # A row without weight is left out, like one without a label.
        weights = weights_in(frame, options.row_weight, rows, options.decimal)
        rows, inputs, answers = Labelled(rows, inputs, answers).keeping(weights > 0)
        weights = weights[weights > 0]
    flags, doubt = are_flags(group), ""
    if not flags:
        answers, doubt = respelled(answers, kind, options, place)
    occurring = label_names.with_names(answers, kind, known or classes_of(options), place)
    labels = label_list(occurring, kind, options.order, place)
    if flags:
        (labels,), unlisted = names_of(options).renamed([[c.name.strip() for c in group]], kind)
        labels = tuple(label for label in labels if not (options.labels and label in unlisted))
    groups: list[Any] | None = rows if options.negatives else None
    if options.group:
        cells = frame.columns[finding.require(frame, options.group)]
        alone = [is_missing(cell) or not str(cell).strip() for cell in cells]
        groups = [row if alone[row] else str(cells[row]).strip() for row in rows]
    positions = np.array(rows, np.int64)
    topics, places = topics_in(frame, rows, inputs, columns), places_in(frame, positions)
    targets = encode(answers, kind, labels, place)[0]
    return Dataset(
        name=name,
        source=frame.source,
        kind=kind,
        labels=labels,
        columns=columns,
        options=options,
        train=Examples(inputs, targets, topics, places=places, weights=weights),
        classes=chosen_classes(options, labels, place),
        groups=groups,
        times=_times(frame, options.time, rows) if options.time else None,
        lines=places[:, 2].tolist(),
        positions=positions,
        unit=frame.unit,
        unlabelled=len(frame.lines)
        - int(np.count_nonzero(np.bincount(positions)))
        - blank
        - strays,
        blank=blank,
        doubt=doubt
        or (_doubt(group[0], labels, options, place) if kind == "single-label" and group else ""),
    )


def _doubt(column: LabelColumn, labels: Sequence[Label], options: TaskOptions, place: str) -> str:
    """Say why the column could as well be another kind of task."""
    if options.kind or options.order or options.labels or options.separator:
        return ""
    if column.are_codes is None and not options.metric:
        return (
            f"{place} has the values {listed(labels, 5)}, which could be amounts or codes. Give "
            "--kind regression or --kind single-label, or for one task --set TASK.kind=..."
        )
    if mark := joining_mark({*map(key_of, labels)}):
        return (
            f"{place} has labels that are others joined by {mark!r}. If a row can have several, "
            f"give --set 'separator={mark}'. If not, give --kind single-label."
        )
    return ""


def _kind(group: list[LabelColumn], options: TaskOptions, place: str) -> Kind:
    kind = options.kind
    if kind is None and (len(group) > 1 or options.separator):
        kind = "multi-label"
    if kind is None:
        kind = "ordinal" if options.order else group[0].kind() if group else "single-label"
        if kind == "single-label" and group and group[0].are_codes is None:
            kind = (
                "regression" if options.decimal or options.metric in METRICS["regression"] else kind
            )
        kind = "single-label" if options.labels and kind == "regression" else kind
        kind = "ordinal" if (kind, options.metric) == ("single-label", "topic_mae") else kind
    if options.metric not in (None, *METRICS[kind]):
        raise SettingError(
            f"{place} is {kind}. " + unknown("metric", options.metric, METRICS[kind])
        )
    if kind == "regression" and (options.min_confidence or options.min_precision):
        raise SettingError(
            f"{place} predicts numbers, which have no confidence. Remove the threshold."
        )
    if options.order and kind != "ordinal":
        raise SettingError(f"{place} is {kind}, so it has no order. Set its kind to ordinal.")
    return kind


def labelled(
    inputs: Inputs,
    group: Sequence[LabelColumn],
    kind: Kind,
    columns: Columns,
    options: TaskOptions,
    seed: int,
    place: str,
) -> Labelled:
    answers: list[Any] = [True] * len(inputs)
    if group:
        answers = answers_in(group, kind, options.separator or columns.separator, options.decimal)
    filled = compress(range(len(inputs)), _have_text(inputs))
    rows = [row for row in filled if answers[row] is not None]
    if len(rows) < len(inputs):
        inputs, answers = inputs.take(rows), [answers[row] for row in rows]
    if not (options.negatives and rows):
        return Labelled(rows, inputs, answers)
    if columns.pair is None or kind != "single-label":
        raise SettingError(f"{place}: negatives are for pairs with one label. Leave them out.")
    origins, inputs, answers = with_negatives(inputs, answers, options.negatives, seed, place)
    return Labelled([rows[origin] for origin in origins], inputs, answers)


def _have_text(inputs: Inputs) -> list[bool]:
    return list(map(bool, map(str.strip, map("".join, inputs) if inputs.pair else inputs)))


def _times(frame: Frame, column: str, rows: list[int]) -> Array:
    cells = frame.columns[finding.require(frame, column)]
    times = [as_time(cells[row]) for row in rows]
    if None in times:
        row = rows[times.index(None)]
        raise DataError(
            f"{frame.at(frame.lines[row])}: {column!r} holds {cells[row]!r:.60}. Write times with "
            "the year first, as 2024-02-01 or 2024-02-01T09:30, or as numbers."
        )
    return np.array(times)
