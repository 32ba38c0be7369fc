"""From sources to data sets. A test split is never trained on."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from manyhead.data import batch_files, corrections, features, label_names
from manyhead.data import column_inference as finding
from manyhead.data.concatenate import joined, matched
from manyhead.data.dataset import Dataset, Examples, places_in
from manyhead.data.label_inference import LabelColumn
from manyhead.data.label_series import series_of, stem_of
from manyhead.data.labelled_rows import Labelled, dataset_of, labelled
from manyhead.data.metric_inputs import topics_in
from manyhead.data.row_weights import rescaled
from manyhead.data.scoped_options import ScopedOptions
from manyhead.data.sources import Source, name_of
from manyhead.data.split_column import SplitColumn, only_label, split_column
from manyhead.data.splits import has_splits, split_of
from manyhead.data.targets import are_flags, encode
from manyhead.data.task_columns import task_columns, unused_columns, usual_label
from manyhead.data.task_options import TaskOptions
from manyhead.data.taxonomy import conformed
from manyhead.errors import DataError, SettingError, listed, unknown
from manyhead.io.column_names import plain
from manyhead.io.readers.frames import read_frame
from manyhead.io.table import Frame
from manyhead.progress import log
from manyhead.schema import Columns, Kind

_UNKNOWN_IN_DEV = 0.1  # The share of a dev split's labels that training may lack.


class _Table(NamedTuple):
    """A source's first table, and its training rows as `frame`."""

    source: Source
    whole: Frame
    split: SplitColumn | None
    frame: Frame
    others: Sequence[Columns]


def load_datasets(
    sources: Sequence[Source],
    given: Mapping[str, Any],
    seed: int,
    inherited: Mapping[str, Mapping[str, Any]] | None = None,
    others: Sequence[Columns] = (),
) -> list[Dataset]:
    """See `ScopedOptions` for `given` and `inherited`, and `dataset_of` for `others`."""
    scoped = ScopedOptions(given, inherited or {})
    if not sources and (names := scoped.scopes[""].get("labels")) is not None:
        sources = [Source(name_of(names), False, None, None, {})]
    # Only a name that the user repeats joins data sets; that of two files does not.
    tables: dict[Hashable, list[tuple[Source, list[Dataset]]]] = {}
    batches = []
    for number, source in enumerate(sources):
        if source.data is None:
            of_table = [_of_names(source, scoped.of(source, source.name), seed, others)]
        elif answered := _answered_tasks(table := _table(source, scoped, others), scoped):
            batches += [(table, task) for task in answered]
            continue
        else:
            of_table = _datasets(table, scoped, seed)
        tables.setdefault(source.name if source.named else number, []).append((source, of_table))
    parts: dict[Hashable, list[tuple[Source, Dataset]]] = {}
    for key, namesakes in tables.items():
        source = namesakes[0][0]
        for dataset in chain(*matched(source.name, [of_table for _, of_table in namesakes])):
            if scoped.names(dataset.name) or (source.named and dataset.name == source.name):
                dataset = replace(dataset, inferred=False)
            parts.setdefault((key, dataset.name), []).append((source, dataset))
    whole = [
        (same[0][0], joined([d for _, d in same]) if same[1:] else same[0][1])
        for same in parts.values()
    ]
    uses = Counter(dataset.name for _, dataset in whole)
    datasets = [
        d if uses[d.name] == 1 or d.name == s.name else replace(d, name=f"{s.name}_{d.name}")
        for s, d in whole
    ]
    for name, count in Counter(dataset.name for dataset in datasets).items():
        if count > 1:
            raise SettingError(f"Two tasks would be named {name!r}. Name them, as in NAME=PATH.")
    tasks = {dataset.name: dataset for dataset in datasets}
    earlier = [*tasks.values()]
    for table, task in batches:
        dataset = _with_batch(tasks, table, task, scoped, seed)
        if dataset.name not in tasks:
            _refuse_namesakes(dataset, earlier, table.source.named)
        suggested = dataset.suggested or bool(batch_files.task_of_batch(table.frame))
        tasks[dataset.name] = replace(dataset, suggested=suggested, inferred=False)
    known = {"", *uses, *tasks, *(source.name for source in sources)}
    for task in (task for task in scoped.scopes if task not in known):
        if "labels" not in scoped.scopes[task]:
            raise SettingError(unknown("task", task, tasks))
        source = Source(task, True, None, None, {})
        tasks[task] = _of_names(source, scoped.of(source, task), seed, others)
    return [label_names.checked(rescaled(dataset)) for dataset in tasks.values()]


def with_tasks_dev(
    datasets: Sequence[Dataset], devs: Mapping[str, Any], seed: int, others: Sequence[Columns]
) -> list[Dataset]:
    """Add dev splits by the name of their task. The only task needs no name."""
    tasks = {dataset.name: dataset for dataset in datasets}
    for name, dev in devs.items():
        if not (task := datasets[0] if len(tasks) == 1 and not name else tasks.get(name)):
            raise SettingError(
                f"Say which data the dev split is for, as in --dev NAME=FILE (in Python, Task's "
                f"dev). Its name is that of a data set, or one of: {listed(tasks)}."
            )
        frame = read_frame(
            dev, task.options.reading(task.columns), f"The dev data of {task.name!r}"
        )
        tasks[task.name] = _with_dev(task, frame, seed, others)
    return [*tasks.values()]


def train_frame(source: Source, options: TaskOptions) -> Frame:
    data = source.data
    train = split_of(data, "train") if has_splits(data) else data
    if train is None:
        raise DataError(
            f"{data!s:.200} has no train split. Put a file such as train.csv in it, "
            "or a folder of texts for each class; or give a file's path."
        )
    return read_frame(train, options.reading(), f"Task {source.name!r}")


def _table(source: Source, scoped: ScopedOptions, others: Sequence[Columns]) -> _Table:
    whole = train_frame(source, scoped.of(source, source.name))
    source = scoped.for_table(source, whole)
    options = scoped.of(source, source.name)
    taken = [*options.text, *(options.pair or ()), *options.label, *[source.name] * source.named]
    taken += scoped.columns_in(source, whole, "group", "time", "topic", "row_weight", "features")
    taken += corrections.added_columns(whole)
    if not (options.label or options.negatives or whole.suggested):
        taken += only_label(whole)
    if not (split := split_column(whole, options.split, taken)):
        return _Table(source, whole, None, whole, others)
    sizes = ", ".join(f"{len(rows):,} {name}" for name, rows in sorted(split.rows.items())[::-1])
    if not (frame := split.part(whole, "train")):
        raise DataError(
            f"{whole.source} has no rows to train on, since {split.name!r} marks {sizes} rows. "
            "To use every row, give --set split=none (split= in Python)."
        )
    log.info(f"{whole.source}: {split.name!r} marks {sizes} rows.")
    return _Table(source, whole, split, frame, others)


def _dev_frame(table: _Table, options: TaskOptions, columns: Columns) -> Frame | None:
    source, dev = table.source, table.source.dev
    if dev is None and has_splits(source.data):
        dev = split_of(source.data, "dev")
    if dev is None:
        return table.split and table.split.part(table.whole, "dev")
    return read_frame(dev, options.reading(columns), f"The dev data of {source.name!r}")


def _placed(dataset: Dataset, table: _Table, dev: Frame | None, seed: int) -> Dataset:
    """Add what a task has from the rest of its source."""
    dataset = replace(dataset, origin=table.source.data, table_rows=len(table.whole.lines))
    if table.split:
        positions = np.array(table.split.rows["train"])[dataset.positions]
        dataset = replace(dataset, positions=positions)
        if test := table.split.part(table.whole, "test"):
            places = finding.remembered_columns(test, dataset.columns, Columns())
            dataset = replace(dataset, test_inputs=finding.inputs_of(test, places, dataset.pair))
    return _with_dev(dataset, dev, seed, table.others) if dev else dataset


def _of_names(
    source: Source, options: TaskOptions, seed: int, others: Sequence[Columns]
) -> Dataset:
    dataset = label_names.of_names(source.name, options)
    if source.dev is None:
        return dataset
    frame = read_frame(source.dev, options.reading(), f"The dev data of {source.name!r}")
    return _with_dev(dataset, frame, seed, others)


def _answered_tasks(table: _Table, scoped: ScopedOptions) -> list[str]:
    """Return the tasks that `suggest` wrote the table for, or whose predictions it has checked."""
    source, frame = table.source, table.frame
    if task := batch_files.task_of_batch(frame):
        return [task]
    tasks = corrections.checked_tasks(frame)
    wanted = {*map(plain, [*scoped.of(source, source.name).label, *[source.name] * source.named])}
    chosen = [task for task in tasks if {plain(task), plain(f"{task}_predicted")} & wanted]
    if source.named and len(chosen or tasks) > 1:
        raise SettingError(
            f"{frame.source} is checked for {listed(tasks)}, and {source.name!r} can be only one "
            "of them. Give it without a name, or choose with --label."
        )
    return chosen or tasks


def _with_batch(
    tasks: Mapping[str, Dataset], table: _Table, task: str, scoped: ScopedOptions, seed: int
) -> Dataset:
    """Add a file from `suggest` or `predict` to its task. No unchecked guess is read."""
    source, frame = table.source, table.frame
    name = source.name if source.named else _namesake(task, [*tasks, *scoped.inherited])
    old = tasks.get(name)
    options = old.options if old else scoped.of(source, name)
    had = scoped.label_of(name)
    usual = (*options.label, *(old.columns.label if old else ())) or had
    usual = usual if len({*usual}) == 1 else ()
    if batch_files.task_of_batch(frame):
        label = empty = batch_files.label_column(frame, task, usual)
        batch_files.unguard(frame)
    else:
        label = corrections.label_column(frame, task, usual)
        empty = f"{task}_checked"
    columns = old.columns if old and len(old.train) else None
    if not (columns and finding.remembered_columns(frame, columns, Columns())):
        reserved = [label, task + batch_files.GUESS, task + batch_files.CONFIDENCE]
        reserved += [*options.features, *corrections.added_columns(frame)]
        columns = finding.input_columns(frame, options.columns, reserved)
    places = finding.remembered_columns(frame, columns, Columns())
    inputs = finding.inputs_of(frame, places, columns.pair is not None)
    group = [LabelColumn(frame, finding.require(frame, label))]
    if not (group[0].counts or old or options.labels):
        raise DataError(f"{frame.source} has no labels yet. Fill in its column {empty!r}.")
    if old and not group[0].counts:
        log.info(f"{frame.source} has no labels yet in its column {empty!r}, so it is not used.")
        return old
    if old:
        same: dict[str, Any] = {"kind": old.kind, "negatives": 0}
        if options.row_weight and finding.find(frame, options.row_weight) is None:
            same["row_weight"] = None
        options = options.model_copy(update=same)
    with scoped.explained(source, name):
        known = old.labels if old else ()
        dataset = dataset_of(
            name, frame, inputs, group, columns, options, seed, known, table.others
        )
    if had and label not in options.label and (not had[1:] or dataset.kind == "multi-label"):
        update = {"label": had, "separator": None if had[1:] else dataset.columns.separator}
        dataset = replace(dataset, columns=dataset.columns.model_copy(update=update))
    dataset = _placed(
        replace(dataset, table=name), table, _dev_frame(table, options, columns), seed
    )
    return joined([old, dataset]) if old else dataset


def _namesake(task: str, known: Sequence[str]) -> str:
    """A spreadsheet may have changed the case of a header."""
    return task if task in known else next((k for k in known if plain(k) == plain(task)), task)


def _refuse_namesakes(batch: Dataset, others: Iterable[Dataset], named: bool) -> None:
    for other in others:
        if 2 * len({*batch.labels} & {*other.labels}) <= len(batch.labels):
            continue
        if other.table == batch.name:
            raise SettingError(
                f"{batch.source} is for the task {batch.name!r}, but {other.source} has several "
                f"tasks. To join them, name {listed(other.columns.label)} with --label (label= in "
                f"Python); to train them apart, give OTHER={batch.source}."
            )
        if not named:
            raise SettingError(
                f"{batch.source} is for the task {batch.name!r}, but its labels are like those of "
                f"{other.name!r}. To join them, give {batch.name}={other.source}; to train them "
                f"apart, give {batch.name}={batch.source}."
            )


def _datasets(table: _Table, scoped: ScopedOptions, seed: int) -> list[Dataset]:
    source, frame = table.source, table.frame
    options = scoped.of(source, source.name)
    others = scoped.columns_in(source, frame, "group", "time", "row_weight")
    # One task's feature may be another's label.
    asked = finding.find_all(frame, options.label)
    others += [
        name
        for name in scoped.columns_in(source, frame, "features")
        if frame.header.index(name) not in asked
    ]
    reserved = [*options.label, *others, *corrections.added_columns(frame)]
    columns = finding.input_columns(frame, options.columns, reserved)
    places = finding.remembered_columns(frame, columns, columns)
    inputs = finding.inputs_of(frame, places, columns.pair is not None)
    dev = _dev_frame(table, options, columns)

    taken = [*columns.text, *(columns.pair or ()), *others]
    taken += scoped.columns_in(source, frame, "topic")
    groups, inferred = task_columns(frame, source.name if source.named else None, options, taken)
    unused = unused_columns(frame, {*taken, *(column.name for group in groups for column in group)})
    datasets = []
    for group in groups:
        name = source.name
        if len(groups) > 1 and not are_flags(group):
            name = stem_of(group[0].name) if group[1:] else group[0].name.strip()
        task_options = scoped.of(source, name)
        if len(groups) > 1 and len(group) > 1:
            task_options = task_options.model_copy(update={"kind": "multi-label"})
        with scoped.explained(source, name):
            dataset = dataset_of(
                name, frame, inputs, group, columns, task_options, seed, (), table.others
            )
        dataset = replace(dataset, unused=unused, table=source.name, inferred=inferred)
        datasets.append(_placed(dataset, table, dev, seed))
    return datasets


def labelled_like(
    frame: Frame,
    name: str,
    kind: Kind,
    known: Columns,
    options: TaskOptions,
    seed: int,
    others: Sequence[Columns] = (),
) -> Labelled:
    """Read a further table for a task whose kind and columns are known.

    The inputs get the features of `others` too.
    """
    places = finding.remembered_columns(frame, known, options.columns)
    if not places:
        raise DataError(finding.no_inputs(frame, name, known))
    taken = [frame.header[place] for place in places]
    wanted = options.label if len(options.label) == len(known.label) else ()
    if task := corrections.task_for(frame, name, known):
        label = corrections.label_column(
            frame, task, () if known.label[1:] else wanted or known.label
        )
        group = [LabelColumn(frame, finding.require(frame, label))]
    elif wanted and wanted != known.label:
        group = [LabelColumn(frame, finding.require(frame, column)) for column in wanted]
    elif slots := _slots_like(frame, known, taken):
        group = slots
    elif remembered := finding.find_all(frame, known.label):
        group = [LabelColumn(frame, place) for place in remembered]
    elif not known.label and options.negatives:
        group = []
    else:
        namesakes = [p for p in finding.find_all(frame, [name]) if p not in places]
        group = [LabelColumn(frame, p) for p in namesakes] or usual_label(frame, taken)
        if len(group) != 1:
            raise DataError(
                f"{frame.source} has no column {listed(known.label or ['label'])} for task "
                f"{name!r}, among {listed(frame.header)}. Name its labels with --label."
                + corrections.remedy(frame)
            )
    corrections.refuse_guesses(frame, group)
    if kind == "multi-label" and len(group) == 1 and not known.separator:
        known = known.model_copy(update={"separator": group[0].separator})
    inputs = finding.inputs_of(frame, places, known.pair is not None)
    inputs = features.with_features(frame, inputs, [*others, known], options.decimal)
    return labelled(inputs, group, kind, known, options, seed, frame.source)


def _slots_like(frame: Frame, known: Columns, taken: Sequence[str]) -> list[LabelColumn]:
    """A further table may have more slots for labels than the first, or fewer."""
    if len(known.label) < 2 or len({*map(stem_of, known.label)}) > 1:
        return []
    first = finding.find_all(frame, known.label[:1])
    slots = series_of(frame, known.label[0], taken) or [LabelColumn(frame, at) for at in first]
    return [] if are_flags(slots) or all(slot.holds_flags for slot in slots) else slots


def _with_dev(dataset: Dataset, frame: Frame, seed: int, others: Sequence[Columns]) -> Dataset:
    options = dataset.options.model_copy(update={"text": (), "pair": None, "label": ()})
    rows, inputs, answers = labelled_like(
        frame,
        dataset.name,
        dataset.kind,
        dataset.columns,
        options,
        seed,
        features.found_in(frame, others),
    )
    answers, kept = conformed(answers, dataset.kind, options, frame, rows)
    rows, inputs, answers = Labelled(rows, inputs, answers).keeping(kept)
    targets, new = encode(answers, dataset.kind, dataset.labels, frame.source)
    topics = topics_in(frame, rows, inputs, dataset.columns)
    examples = Examples(inputs, targets, topics, places=places_in(frame, rows))
    if new:
        width = len(dataset.labels)
        numbers = np.nonzero(targets)[1] if targets.ndim > 1 else targets
        count = int((numbers >= width).sum())
        problem = (
            f"{frame.source}: {dataset.name!r} has no training rows of {listed(new)}, which are "
            f"{count:,} of its {len(numbers):,} dev labels."
        )
        if count > max(1, _UNKNOWN_IN_DEV * len(numbers)):
            doubt = (
                f"{problem} A score without them would flatter. Spell the labels alike, add "
                "training rows, list all labels in a file for --labels, or set catch_all."
            )
            dataset = replace(dataset, doubt=dataset.doubt or doubt)
        else:
            log.info(f"{problem} They are left out of its dev score.")
        if targets.ndim > 1:
            examples = replace(examples, targets=targets[:, :width])
        else:
            examples = examples.take(np.flatnonzero(targets < width))
    return replace(dataset, dev=examples if len(examples) else None)
