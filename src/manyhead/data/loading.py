"""From sources to data sets. A test split is never trained on."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from manyhead.data import batch_files, corrections, label_names
from manyhead.data import column_inference as finding
from manyhead.data.batch_tasks import answered_tasks, refuse_namesakes, with_batch
from manyhead.data.concatenate import joined, matched
from manyhead.data.dataset import Dataset
from manyhead.data.further_tables import with_dev
from manyhead.data.label_series import stem_of
from manyhead.data.labelled_rows import dataset_of
from manyhead.data.row_weights import rescaled
from manyhead.data.scoped_options import ScopedOptions
from manyhead.data.source_table import SourceTable, dev_frame, placed, table_of
from manyhead.data.sources import Source, name_of
from manyhead.data.targets import are_flags
from manyhead.data.task_columns import task_columns, unused_columns
from manyhead.data.task_options import TaskOptions
from manyhead.errors import SettingError, unknown
from manyhead.io.readers.frames import read_frame
from manyhead.schema import Columns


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
        elif answered := answered_tasks(table := table_of(source, scoped, others), scoped):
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
        dataset = with_batch(tasks, table, task, scoped, seed)
        if dataset.name not in tasks:
            refuse_namesakes(dataset, earlier, table.source.named)
        suggested = dataset.suggested or bool(batch_files.task_of_batch(table.frame))
        tasks[dataset.name] = replace(dataset, suggested=suggested, inferred=False)
    known = {"", *uses, *tasks, *(source.name for source in sources)}
    for task in (task for task in scoped.scopes if task not in known):
        if "labels" not in scoped.scopes[task]:
            raise SettingError(unknown("task", task, tasks))
        source = Source(task, True, None, None, {})
        tasks[task] = _of_names(source, scoped.of(source, task), seed, others)
    return [label_names.checked(rescaled(dataset)) for dataset in tasks.values()]


def _of_names(
    source: Source, options: TaskOptions, seed: int, others: Sequence[Columns]
) -> Dataset:
    dataset = label_names.of_names(source.name, options)
    if source.dev is None:
        return dataset
    frame = read_frame(source.dev, options.reading(), f"The dev data of {source.name!r}")
    return with_dev(dataset, frame, seed, others)


def _datasets(table: SourceTable, scoped: ScopedOptions, seed: int) -> list[Dataset]:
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
    dev = dev_frame(table, options, columns)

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
        datasets.append(placed(dataset, table, dev, seed))
    return datasets
