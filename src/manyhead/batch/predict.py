"""`manyhead predict`: the input's rows, in order, with each task's answers added."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from manyhead.batch.batch_reader import Batch, BatchReader, InputFile
from manyhead.errors import DataError, listed
from manyhead.inputs import Inputs
from manyhead.io.column_names import plain
from manyhead.io.table import RowStream
from manyhead.io.writers.columns import Column, json_values
from manyhead.io.writers.destination import Target, open_writer
from manyhead.model.answers import Answers, PredictOptions, records_by_task
from manyhead.model.drift import NOVEL, Sample
from manyhead.model.head import Head
from manyhead.model.model import Model
from manyhead.parallel import in_background
from manyhead.progress import log
from manyhead.storage.guard import would_be_lost, written_back

ERROR = "manyhead_error"
RECORDS = "predictions"
_MANY = 1000  # Rows that are worth a thread to write.
_FEWEST_NOVEL, _FAR_MORE = 10, 4  # Rows, and times the share that is expected.


class OutputOptions(NamedTuple):
    json: bool
    exact: bool
    keep: Sequence[str] | None  # The input's columns to copy. By default all.


def predict(
    model: Model,
    source: InputFile,
    output: Path | None,
    asked: PredictOptions,
    shown: OutputOptions,
) -> None:
    target = Target.of(output, shown.json, shown.exact)
    columns = {name: model.head_for(name).columns for name in asked.tasks or model.heads}
    if target.path and _is_same_file(target.path, source.path):
        from manyhead.batch.in_place import require_whole

        if shown.keep:
            raise would_be_lost(target.path, "with --keep its other columns")
        written_back(target.path)
        with BatchReader(source, columns, all_needed=bool(asked.tasks)).opened() as reader:
            require_whole(target.path, reader.stream, target)
    notes: set[str] = set()  # Each batch would repeat them.
    with BatchReader(source, columns, all_needed=bool(asked.tasks)).opened() as reader:
        stream, views = reader.stream, reader.views
        form = target.form_for(stream.format)
        as_json = form in ("json", "jsonl")
        if shown.keep or not as_json:
            reader.complete_header()
        kept = _places(stream, shown.keep) if shown.keep else None
        samples = {view: Sample() for view in views.values()}

        def columns_of(batch: Batch) -> list[Column]:
            given = list(map(Column, map(str, stream.header), batch.columns))
            given = given if kept is None else [given[place] for place in kept]
            if as_json and stream.format in ("parquet", "xlsx"):
                given = [Column(column.name, json_values(column.values)) for column in given]
            answers: dict[str, Answers] = {}
            for view, inputs in batch.inputs.items():
                sharing = replace(asked, tasks=[task for task in views if views[task] == view])
                answers |= {task.head.name: task for task in model.answers(inputs, sharing)}
                samples[view].add(inputs)
            added = _added(model, [answers[task] for task in views], asked.top_k, as_json, notes)
            if unread := {*batch.errors, *batch.empty}:
                added = [_without(column, unread) for column in added]
            if source.skip_errors:
                added.append(Column(ERROR, list(map(batch.errors.get, range(batch.rows))), ""))
            return given + _renamed(added, {column.name for column in given}, stream, notes)

        # A thread that a full pipe holds up could not be interrupted.
        waits = not target.path or (target.path.exists() and not target.path.is_file())
        with open_writer(target, form, stream) as writer, in_background(writer.write) as write:
            reader.run(lambda batch: write(columns_of(batch), waits or batch.rows < _MANY))
            if not reader.count:
                nothing = {view: Inputs.of([], view.pair) for view in samples}
                writer.write(columns_of(Batch(0, [[] for _ in stream.header], nothing, {})))
    for note in sorted(notes):
        log.info(note)
    for name in columns:
        if name not in views and model.heads[name].pair in {view.pair for view in samples}:
            log.info(f"Task {name!r} was not run, since the input lacks its columns.")
    for name, view in views.items():
        _warn_of_drift(model, name, samples[view], stream.source)
    if target.path:
        log.info(f"Wrote {reader.count:,} rows to {target.path}")


def _without(column: Column, rows: set[int]) -> Column:
    return column._replace(values=[None if i in rows else v for i, v in enumerate(column.values)])


def _is_same_file(first: Path, second: Path) -> bool:
    return first.is_file() and second.is_file() and first.samefile(second)


def _places(stream: RowStream, names: Sequence[str]) -> list[int]:
    from manyhead.data.column_inference import require

    return [require(stream, name) for name in names]


def _added(
    model: Model, answers: Sequence[Answers], top_k: int, as_json: bool, notes: set[str]
) -> list[Column]:
    """JSON gets whole records, and a table gets columns for what else they hold."""
    columns = []
    for task in answers:
        head, (values, confidences, probabilities) = task.head, task.rated()
        name, example = head.name, example_of(head)
        columns.append(Column(f"{name}_predicted", values, example))
        columns.append(Column(f"{name}_confidence", confidences, 0.0, rounded=not as_json))
        if head.paths:
            paths = task.paths(values, probabilities)
            spelled = paths if as_json else [[*map(str, path)] for path in paths]
            columns.append(Column(f"{name}_path", spelled, [""]))
        if task.novelties is not None:
            columns.append(Column(f"{name}_novelty", task.novelties.tolist(), 0.0, not as_json))
        if as_json:
            continue
        if task.truncated is not None and model.family.truncates_texts:
            columns.append(Column(f"{name}_truncated", task.truncated.tolist(), False))
        elif task.truncated is not None and task.truncated.any():
            notes.add(f"{name!r} read only the start of some texts. --json marks which.")
        if top_k > 1 and head.labels:
            label = head.labels[0] if isinstance(example, list) else example
            ranks = head.likeliest(probabilities, top_k).transpose(1, 2, 0).tolist()
            for rank, (labels, chances) in enumerate(ranks, 1):
                columns.append(Column(f"{name}_top{rank}", labels, label))
                columns.append(Column(f"{name}_top{rank}_confidence", chances, 0.0, True))
    return [*columns, Column(RECORDS, records_by_task(answers, top_k))] if as_json else columns


def _renamed(
    added: list[Column], given: set[str], stream: RowStream, notes: set[str]
) -> list[Column]:
    """Make way for another tool's `predictions` or confidences, but not for our earlier ones."""
    taken = sorted(given & {column.name for column in added})
    if any(n.endswith(("_predicted", ERROR)) or f"manyhead_{n}" in given for n in taken):
        raise DataError(
            f"{stream.source} already has {listed(taken)}. Rename them, or choose the columns to "
            "copy with --keep."
        )
    marks = {plain(c.name.removesuffix("_predicted") + "_checked") for c in added}
    if stale := sorted(name for name in given if plain(name) in marks):
        raise DataError(
            f"{stream.source} has {listed(stale)}, which would mark the new predictions as "
            "checked. Rename that column, or choose the columns to copy with --keep."
        )
    if taken:
        notes.add(f"{stream.source} has {listed(taken)}, so ours begin with 'manyhead_'.")
    return [c._replace(name=f"manyhead_{c.name}") if c.name in taken else c for c in added]


def _warn_of_drift(model: Model, task: str, sample: Sample, source: str) -> None:
    count = len(sample.inputs)
    novel = count >= _FEWEST_NOVEL and sample.novel(model, task)
    if novel and novel >= max(_FEWEST_NOVEL, _FAR_MORE * (1 - NOVEL) * count):
        log.warning(
            f"{source}: about {novel / count:.0%} of the rows are unlike those that {task!r} was "
            f"trained on, where {1 - NOVEL:.0%} are expected. Label some with manyhead suggest, or "
            f"abstain on them with --max-novelty {NOVEL}."
        )


def example_of(head: Head) -> Any:
    """Return a value of the type that a head predicts."""
    if head.kind == "regression":
        return 0.0
    label = head.labels[0] if len({*map(type, head.labels)}) == 1 else ""
    return [label] if head.kind == "multi-label" else label
