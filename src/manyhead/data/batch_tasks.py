"""Joining a file from `suggest` or `predict` to the task that it is for."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from manyhead.data import batch_files, corrections
from manyhead.data import column_inference as finding
from manyhead.data.concatenate import joined
from manyhead.data.dataset import Dataset
from manyhead.data.label_inference import LabelColumn
from manyhead.data.labelled_rows import dataset_of
from manyhead.data.scoped_options import ScopedOptions
from manyhead.data.source_table import SourceTable, dev_frame, placed
from manyhead.errors import DataError, SettingError, listed
from manyhead.io.column_names import plain
from manyhead.progress import log
from manyhead.schema import Columns


def answered_tasks(table: SourceTable, scoped: ScopedOptions) -> list[str]:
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


def with_batch(
    tasks: Mapping[str, Dataset], table: SourceTable, task: str, scoped: ScopedOptions, seed: int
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
    dataset = placed(replace(dataset, table=name), table, dev_frame(table, options, columns), seed)
    return joined([old, dataset]) if old else dataset


def _namesake(task: str, known: Sequence[str]) -> str:
    """A spreadsheet may have changed the case of a header."""
    return task if task in known else next((k for k in known if plain(k) == plain(task)), task)


def refuse_namesakes(batch: Dataset, others: Iterable[Dataset], named: bool) -> None:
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
