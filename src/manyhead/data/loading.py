"""From sources to data sets. The test split is never opened here."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from manyhead.arrays import Array
from manyhead.data import batch_files, label_names
from manyhead.data import column_inference as finding
from manyhead.data.cells import as_time, is_missing
from manyhead.data.concatenate import joined
from manyhead.data.dataset import Dataset, Examples, Inputs, places_in
from manyhead.data.label_inference import LabelColumn
from manyhead.data.metric_inputs import chosen_classes, topic_column, topics_in
from manyhead.data.negatives import with_negatives
from manyhead.data.row_weights import rescaled, weights_in
from manyhead.data.sources import Source, name_of
from manyhead.data.splits import has_splits, split_of
from manyhead.data.targets import answers_in, encode, label_list
from manyhead.data.task import Kind, Label, TaskOptions
from manyhead.data.task_columns import likely_labels, unused_columns, usual_label
from manyhead.errors import DataError, SettingError, listed, unknown
from manyhead.io.readers.formats import read_frame
from manyhead.io.table import Columns, Frame, Reading
from manyhead.metrics import METRICS
from manyhead.progress import log

_FLAG_COLUMNS = 3  # So many full 0/1 columns are taken as one multi-label task.
Scoped: TypeAlias = Mapping[str, Mapping[str, Any]]  # Options by task, and under "" for all.


class Labelled(NamedTuple):
    """The rows of a table that have an answer for one task."""

    rows: list[int]
    inputs: Inputs
    answers: list[Any]


def load_datasets(sources: Sequence[Source], given: Mapping[str, Any], seed: int) -> list[Dataset]:
    """`given` holds task options: as `option` for all tasks, or as `TASK.option` for one."""
    scoped: dict[str, dict[str, Any]] = {"": {}}
    for key, value in given.items():
        scope, _, option = key.rpartition(".")
        scoped.setdefault(scope, {})[option] = value
    parts: dict[Hashable, list[tuple[Source, Dataset]]] = {}
    batches = []
    if not sources and (names := scoped[""].get("labels")) is not None:
        sources = [Source(name_of(names), False, None, None, {})]
    for number, source in enumerate(sources):
        options = _options(scoped, source, source.name)
        if source.data is None:
            own = [_of_names(source, options, seed)]
        elif task := batch_files.task_of_batch(frame := train_frame(source, options)):
            batches.append((source, frame, task))
            continue
        else:
            own = _datasets(source, frame, scoped, seed)
        for dataset in own:
            # Only a name that the user repeats joins data sets; that of two files does not.
            identity = source.name if source.named else number, dataset.name
            parts.setdefault(identity, []).append((source, dataset))
    found = [
        (same[0][0], joined([d for _, d in same]) if same[1:] else same[0][1])
        for same in parts.values()
    ]
    uses = Counter(dataset.name for _, dataset in found)
    datasets = [
        d if uses[d.name] == 1 or d.name == s.name else replace(d, name=f"{s.name}_{d.name}")
        for s, d in found
    ]
    for name, count in Counter(dataset.name for dataset in datasets).items():
        if count > 1:
            raise SettingError(f"Two tasks would be named {name!r}. Name them, as in NAME=PATH.")
    tasks = {dataset.name: dataset for dataset in datasets}
    for source, frame, task in batches:
        dataset = _with_batch(tasks, source, frame, task, scoped, seed)
        if dataset.name not in tasks and not source.named:
            _warn_of_namesakes(dataset, tasks.values())
        tasks[dataset.name] = replace(dataset, suggested=True)
    known = {"", *uses, *tasks, *(source.name for source in sources)}
    for task in (task for task in scoped if task not in known):
        if "labels" not in scoped[task]:
            raise SettingError(unknown("task", task, tasks))
        source = Source(task, True, None, None, {})
        tasks[task] = _of_names(source, _options(scoped, source, task), seed)
    return [label_names.checked(rescaled(dataset)) for dataset in tasks.values()]


def reading_for(options: TaskOptions, *known: Columns) -> Reading:
    wanted = [name for c in (options.columns, *known) for name in (*c.text, *(c.pair or ()))]
    given = *options.text, *(options.pair or ()), *options.label
    return Reading(tuple(wanted), options.format, options.encoding, options.sheet, given)


def train_frame(source: Source, options: TaskOptions) -> Frame:
    data = source.data
    train = split_of(data, "train") if has_splits(data) else data
    if train is None:
        raise DataError(
            f"{data!s:.200} has no train split. Put a file such as train.csv in it, "
            "or a folder of texts for each class; or give a file's path."
        )
    return read_frame(train, reading_for(options), f"Task {source.name!r}")


def _options(scoped: Scoped, source: Source, name: str) -> TaskOptions:
    merged = {**scoped[""], **source.options, **scoped.get(source.name, {})}
    options = TaskOptions.parse({**merged, **scoped.get(name, {})}, f"Task {name!r}: ")
    return label_names.with_names_read(options)


def _of_names(source: Source, options: TaskOptions, seed: int) -> Dataset:
    dataset = label_names.of_names(source.name, options)
    if source.dev is None:
        return dataset
    frame = read_frame(source.dev, reading_for(options), f"The dev data of {source.name!r}")
    return replace(dataset, dev=_dev_examples(frame, dataset, seed))


def _with_batch(
    tasks: Mapping[str, Dataset], source: Source, frame: Frame, task: str, scoped: Scoped, seed: int
) -> Dataset:
    """Add a file from `suggest` to the task that it was written for. Its guesses are not read."""
    name = source.name if source.named else task
    old = tasks.get(name)
    options = old.options if old else _options(scoped, source, name)
    usual = (*options.label, *(old.columns.label if old else ()))
    label = batch_files.label_column(frame, task, usual if len({*usual}) == 1 else ())
    batch_files.unguard(frame)
    columns = old.columns if old and len(old.train) else None
    if not (columns and finding.remembered_columns(frame, columns, Columns())):
        reserved = [label, task + batch_files.GUESS, task + batch_files.CONFIDENCE]
        columns = finding.input_columns(frame, options.columns, reserved)
    places = finding.remembered_columns(frame, columns, Columns())
    inputs = finding.inputs_of(frame, places, columns.pair is not None)
    group = [LabelColumn(frame, finding.require(frame, label))]
    if not (group[0].counts or old or options.labels):
        raise DataError(f"{frame.source} has no labels yet. Fill in its column {label!r}.")
    if old and not group[0].counts:
        log.warning(f"{frame.source} has no labels yet in its column {label!r}, so it is not used.")
        return old
    if old:
        plain: dict[str, Any] = {"kind": old.kind, "labels": None, "negatives": 0}
        if options.row_weight and finding.find(frame, options.row_weight) is None:
            plain["row_weight"] = None
        options = options.model_copy(update=plain)
    dataset = _dataset(
        name, frame, inputs, group, columns, options, seed, old.labels if old else ()
    )
    dataset = replace(dataset, table=name, origin=source.data)
    if source.dev is not None:
        dev = read_frame(source.dev, reading_for(options, columns), f"The dev data of {name!r}")
        dataset = replace(dataset, dev=_dev_examples(dev, dataset, seed))
    return joined([old, dataset]) if old else dataset


def _warn_of_namesakes(batch: Dataset, others: Iterable[Dataset]) -> None:
    for other in others:
        if 2 * len({*batch.labels} & {*other.labels}) > len(batch.labels):
            log.warning(
                f"{batch.source} is for the task {batch.name!r}, so it is trained apart from "
                f"{other.name!r}, whose labels are alike. To join them, give "
                f"{batch.name}={other.source}."
            )


def _datasets(source: Source, frame: Frame, scoped: Scoped, seed: int) -> list[Dataset]:
    options, dev = _options(scoped, source, source.name), source.dev
    if dev is None and has_splits(source.data):
        dev = split_of(source.data, "dev")
    # A task that one of several label columns makes may have its own column of weights.
    asked = [options.row_weight, *(own.get("row_weight") for own in scoped.values())]
    weights = [frame.header[p] for w in asked if w and (p := finding.find(frame, w)) is not None]
    reserved = [name for name in (*options.label, options.group, options.time, *weights) if name]
    columns = finding.input_columns(frame, options.columns, reserved)
    places = finding.remembered_columns(frame, columns, columns)
    inputs = finding.inputs_of(frame, places, columns.pair is not None)
    dev_frame = None
    if dev is not None:
        dev_frame = read_frame(
            dev, reading_for(options, columns), f"The dev data of {source.name!r}"
        )

    groups = _label_groups(frame, source, options, columns, weights)
    used = {*columns.text, *(columns.pair or ()), options.group, options.time, options.topic}
    used |= {*weights}
    used |= {column.name for group in groups for column in group}
    unused = unused_columns(frame, used)
    datasets = []
    for group in groups:
        name = source.name if len(groups) == 1 or len(group) > 1 else group[0].name.strip()
        task_options = _options(scoped, source, name)
        if len(groups) > 1 and len(group) > 1:
            task_options = task_options.model_copy(update={"kind": "multi-label"})
        dataset = _dataset(name, frame, inputs, group, columns, task_options, seed)
        if dev_frame is not None:
            dataset = replace(dataset, dev=_dev_examples(dev_frame, dataset, seed))
        datasets.append(replace(dataset, unused=unused, table=source.name, origin=source.data))
    return datasets


def _label_groups(
    frame: Frame, source: Source, options: TaskOptions, columns: Columns, weights: Sequence[str]
) -> list[list[LabelColumn]]:
    """Return the label columns of each task in the table."""
    taken = [*columns.text, *(columns.pair or ()), *weights]
    named = options.group, options.time, options.topic
    taken += [frame.header[finding.require(frame, name)] for name in named if name]
    own = finding.find(frame, source.name) if source.named else None
    if options.label:
        found = [LabelColumn(frame, finding.require(frame, name)) for name in options.label]
        if both := [column.name for column in found if column.name in taken]:
            raise SettingError(f"{frame.source}: {listed(both)} cannot be the label and an input.")
    elif own is not None and frame.header[own] not in taken:
        found = [LabelColumn(frame, own)]
    else:
        found = usual_label(frame, taken)
        if not found and options.negatives:
            return [[]]
        found = found or likely_labels(frame, taken)
    if not found:
        raise DataError(
            f"{frame.source}: no column looks like labels, among {listed(frame.header)}. Name it "
            "with --label (label= in Python), or for pairs that all match, set negatives=1."
            + " Give raw text as --unlabelled (unlabelled= in Python)."
            * bool(options.labels)
        )
    flags = [column for column in found if column.binary or (options.kind and column.ticks)]
    if options.kind == "multi-label" and len(flags) > 1:
        return [found if options.label else flags]
    flags = [column for column in flags if None not in column.values]
    if options.kind is None and not options.label and len(flags) >= _FLAG_COLUMNS:
        return [flags, *([column] for column in found if column not in flags)]
    return [[column] for column in found]


def _dataset(
    name: str,
    frame: Frame,
    inputs: Inputs,
    group: list[LabelColumn],
    columns: Columns,
    options: TaskOptions,
    seed: int,
    known: tuple[Label, ...] = (),
) -> Dataset:
    place = f"Task {name!r}" + ("" if frame.unit == "position" else f" ({frame.source})")
    kind = _kind(group, options, place)
    separator = None
    if kind == "multi-label" and len(group) == 1:
        separator = options.separator or group[0].likeliest_separator()
    names, topic = tuple(column.name for column in group), topic_column(options, columns, place)
    columns = columns.model_copy(update={"label": names, "separator": separator, "topic": topic})
    rows, inputs, answers = labelled(inputs, group, kind, columns, options, seed, place)
    weights = None
    if options.row_weight:  # A row without weight is left out, like one without a label.
        weights = weights_in(frame, options.row_weight, rows, options.decimal)
        rows, inputs, answers = ([*compress(part, weights)] for part in (rows, inputs, answers))
        weights = weights[weights > 0]
    occurring = label_names.with_names(answers, kind, known or options.labels, place, bool(known))
    labels = label_list(occurring, kind, options.order, place)
    if len(group) > 1:
        labels = tuple(column.name.strip() for column in group)
    groups: list[Any] | None = rows if options.negatives else None
    if options.group:
        cells = frame.columns[finding.require(frame, options.group)]
        alone = [is_missing(cell) or not str(cell).strip() for cell in cells]
        groups = [row if alone[row] else str(cells[row]).strip() for row in rows]
    topics, places = topics_in(frame, rows, inputs, columns), places_in(frame, rows)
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
        lines=[frame.lines[row] for row in rows],
        positions=np.array(rows, np.int64),
        unit=frame.unit,
        unlabelled=len(frame.lines) - len(set(rows)),
    )


def _kind(group: list[LabelColumn], options: TaskOptions, place: str) -> Kind:
    kind = options.kind
    if kind is None and (len(group) > 1 or options.separator):
        kind = "multi-label"
    if kind is None:
        kind = "ordinal" if options.order else group[0].kind() if group else "single-label"
        kind = "single-label" if options.labels and kind == "regression" else kind
        kind = "ordinal" if (kind, options.metric) == ("single-label", "topic_mae") else kind
    if options.metric not in (None, *METRICS[kind]):
        raise SettingError(
            f"{place} is {kind}. " + unknown("metric", options.metric, METRICS[kind])
        )
    if kind == "regression" and (options.min_confidence or options.min_precision):
        raise SettingError(f"{place} predicts numbers, which have no confidence. Remove the floor.")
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
    rows = [row for row, answer in enumerate(answers) if answer is not None]
    if len(rows) < len(inputs):
        inputs, answers = [inputs[row] for row in rows], [answers[row] for row in rows]
    if not (options.negatives and rows):
        return Labelled(rows, inputs, answers)
    if columns.pair is None or kind != "single-label":
        raise SettingError(f"{place}: negatives are for pairs with one label. Leave them out.")
    origins, inputs, answers = with_negatives(inputs, answers, options.negatives, seed, place)
    return Labelled([rows[origin] for origin in origins], inputs, answers)


def labelled_like(
    frame: Frame, name: str, kind: Kind, known: Columns, options: TaskOptions, seed: int
) -> Labelled:
    """Read a further table for a task whose kind and columns are known."""
    places = finding.remembered_columns(frame, known, options.columns)
    if not places:
        raise DataError(finding.no_inputs(frame, name, known))
    taken = [frame.header[place] for place in places]
    wanted = options.label if len(options.label) == len(known.label) else ()
    if wanted and wanted != known.label:
        group = [LabelColumn(frame, finding.require(frame, column)) for column in wanted]
    elif found := finding.find_all(frame, known.label):
        group = [LabelColumn(frame, place) for place in found]
    elif not known.label and options.negatives:
        group = []
    else:
        own = [p for p in finding.find_all(frame, [name]) if p not in places]
        group = [LabelColumn(frame, p) for p in own] or usual_label(frame, taken)
        if len(group) != 1:
            raise DataError(
                f"{frame.source} has no column {listed(known.label or ['label'])} for task "
                f"{name!r}, among {listed(frame.header)}. Name its labels with --label."
            )
    if kind == "multi-label" and len(group) == 1 and not known.separator:
        known = known.model_copy(update={"separator": group[0].separator})
    inputs = finding.inputs_of(frame, places, known.pair is not None)
    return labelled(inputs, group, kind, known, options, seed, frame.source)


def _dev_examples(frame: Frame, dataset: Dataset, seed: int) -> Examples | None:
    options = dataset.options.model_copy(update={"text": (), "pair": None, "label": ()})
    rows, inputs, answers = labelled_like(
        frame, dataset.name, dataset.kind, dataset.columns, options, seed
    )
    targets, new = encode(answers, dataset.kind, dataset.labels, frame.source)
    topics = topics_in(frame, rows, inputs, dataset.columns)
    examples = Examples(inputs, targets, topics, places=places_in(frame, rows))
    if new:
        log.warning(
            f"{frame.source} has labels that {dataset.name!r} is not trained on, which are left "
            f"out of its dev score: {listed(new)}."
        )
        if dataset.kind == "multi-label":
            return replace(examples, targets=targets[:, : len(dataset.labels)])
        examples = examples.take(np.flatnonzero(targets < len(dataset.labels)))
    return examples if len(examples) else None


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
