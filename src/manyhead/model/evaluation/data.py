"""Finding the rows that labelled data has for each task, and scoring them."""

from collections.abc import Mapping
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from manyhead import metrics
from manyhead.arrays import Array
from manyhead.data.column_inference import find_all, inputs_of, remembered_columns
from manyhead.data.corrections import checked_tasks, remedy
from manyhead.data.dataset import Examples, places_in
from manyhead.data.further_tables import labelled_like
from manyhead.data.held_out import held_out
from manyhead.data.labelled_rows import Labelled
from manyhead.data.metric_inputs import chosen_classes, topic_column, topics_in
from manyhead.data.near_duplicates import matches
from manyhead.data.sources import Source, resolve
from manyhead.data.targets import encode
from manyhead.data.task_options import TaskOptions
from manyhead.data.taxonomy import Names, conformed
from manyhead.errors import DataError, SettingError, listed, unknown
from manyhead.inputs import Inputs
from manyhead.io.column_names import LABELS, plain
from manyhead.io.table import Frame
from manyhead.model.answers import PredictOptions
from manyhead.model.evaluation.results import Evaluation
from manyhead.model.head import Head
from manyhead.model.model import Model
from manyhead.progress import log
from manyhead.schema import Label

_REPEATS = 0.2  # Live traffic may well repeat this share of its inputs.


class _LabelledPart(NamedTuple):
    """The labelled rows that one data set has for a task."""

    head: Head
    inputs: Inputs
    answers: list[Any]
    topics: Array | None
    source: str
    split: str | None
    places: Array
    seen: Array  # Marks those that the task was trained on.
    options: TaskOptions


def evaluations_of(
    model: Model,
    data: Any,
    given: Mapping[str, Any],
    tuning: bool = False,
    against: Model | None = None,
) -> dict[str, Evaluation]:
    """`tuning` says that the rows are for calibrating, and not for a score.

    They get the features that the model `against` reads too.
    """
    heads, old = model.heads, against.heads if isinstance(against, Model) else {}
    parts_of: dict[str, list[_LabelledPart]] = {}
    for source in resolve(data).sources:
        options = TaskOptions.parse({**given, **source.options})
        known = [head.columns for head in heads.values()]
        remembered = [(head.options or {}).get("split") for head in heads.values()]
        split, frame, train = held_out(source, options, known, remembered, tuning)
        if split == "dev" and not tuning:
            log.info(f"{source.name!r} has no test split, so its dev split is scored.")
        for head in _heads_for(source, frame, heads, options):
            if head.name in parts_of and not source.named:
                raise SettingError(
                    f"Two data sets are for task {head.name!r}. Score one at a time, or to pool "
                    f"them give each as {head.name}=PATH."
                )
            head = _with_metrics(head, options, frame)
            others = [old[head.name].columns] if head.name in old else []
            rows, inputs, answers = labelled_like(
                frame, head.name, head.kind, head.columns, options, 0, others
            )
            if not inputs:
                raise DataError(f"{frame.source} has no labels for {head.name!r}. Give other data.")
            if skipped := len(frame.lines) - len({*rows}):
                log.info(
                    f"{frame.source}: {skipped:,} of {len(frame.lines):,} rows lack a text or a "
                    f"label for {head.name!r}, and are not scored."
                )
            rows, inputs, answers = _renamed(Labelled(rows, inputs, answers), head, options, frame)
            topics = topics_in(frame, rows, inputs, head.columns)
            seen = head.seen.holds(inputs)
            if train is not None and not head.pair:
                seen[_near_duplicates(inputs, train, head, options)] = True
            places = places_in(frame, rows)
            part = _LabelledPart(
                head, inputs, answers, topics, frame.source, split, places, seen, options
            )
            parts_of.setdefault(head.name, []).append(part)

    results = {}
    for name, parts in parts_of.items():
        head, place = parts[0].head, " and ".join(part.source for part in parts)
        inputs = Inputs.of((item for part in parts for item in part.inputs), head.pair)
        gold, new = encode([a for p in parts for a in p.answers], head.kind, head.labels, place)
        _check_new_labels(head, new, gold, place, tuning)
        if head.catch_all is not None:
            gold, new = np.where(gold < head.width, gold, head.catch_all), []
        if not tuning and (used := head.calibrated_on.holds(inputs).sum()) > _REPEATS * len(gold):
            log.warning(
                f"Task {name!r} was calibrated on {used:,} of the {len(inputs):,} rows of {place}, "
                "which flatters its precision. Give new rows."
            )
        given_topics = [part.topics for part in parts if part.topics is not None]
        topics = np.concatenate(given_topics) if len(given_topics) == len(parts) else None
        split = " and ".join(dict.fromkeys(part.split for part in parts if part.split))
        places = np.concatenate([part.places for part in parts])
        examples = Examples(inputs, gold, topics, places=places)
        (answered,) = model.answers(inputs, PredictOptions([name], truncation=False))
        more = answered.novelties, answered.offsets, parts[0].options
        everything = Evaluation(
            head, examples, answered.scores, place, split or None, (*new,), *more
        )
        results[name] = everything.without(np.concatenate([part.seen for part in parts]))
    return results


def _renamed(rows: Labelled, head: Head, options: TaskOptions, frame: Frame) -> Labelled:
    """Go through the model's aliases. A label that it lacks stays, unless strays are skipped."""
    names = Names(head.labels, {**head.aliases, **options.aliases})
    answers, _ = names.renamed(rows.answers, head.kind)
    if options.strays != "skip" or not head.labels:
        return rows._replace(answers=answers)
    known = TaskOptions(labels=head.labels, strays="skip")
    answers, kept = conformed(answers, head.kind, known, frame, rows.rows)
    return rows._replace(answers=answers).keeping(kept)


def _near_duplicates(inputs: Inputs, train: Frame, head: Head, options: TaskOptions) -> list[int]:
    """A model holds no texts to compare with. But the data's train split may be what it learned."""
    places = remembered_columns(train, head.columns, options.columns)
    texts = inputs_of(train, places, False) if places else []
    return [match.row for match in matches(inputs, [*compress(texts, head.seen.holds(texts))])]


def _with_metrics(head: Head, options: TaskOptions, frame: Frame) -> Head:
    """Take the classes and topics that are asked for now, over those of training."""
    place = f"Task {head.name!r}"
    topic = topic_column(options, head.columns, place)
    needed = options.topic or {head.metric, options.metric} & {*metrics.BY_TOPIC}
    if topic and not needed and topic not in (head.columns.pair or ()):
        topic = topic if find_all(frame, [topic]) else None
    update: dict[str, Any] = {"columns": head.columns.model_copy(update={"topic": topic})}
    if options.classes or not head.classes:
        update["classes"] = chosen_classes(options, head.labels, place)
    return head.model_copy(update=update)


def _heads_for(
    source: Source, frame: Frame, heads: Mapping[str, Head], options: TaskOptions
) -> list[Head]:
    """Match data to tasks by its name, its label columns, or its folder's name."""
    wanted = {*map(plain, options.label)}
    fitting = [
        head
        for head in heads.values()
        if find_all(frame, head.columns.label)
        and (not wanted or plain(head.columns.label[0]) in wanted)
    ]
    # A column named `labels` could be any task's, unless others of the same table stand beside it.
    tables = {head.table for head in fitting if plain(head.columns.label[0]) not in LABELS}
    by_column = [
        head
        for head in fitting
        if plain(head.columns.label[0]) not in LABELS
        or (head.table in tables and head.name == head.columns.label[0])
    ]
    if not source.named and (checked := _checked(frame, heads, wanted)):
        return checked
    if of_table := [head for head in by_column if head.table == source.name]:
        return of_table
    if source.name in heads:
        return [heads[source.name]]
    if source.named:
        raise SettingError(unknown("task", source.name, heads))
    parent = source.data.absolute().parent.name if isinstance(source.data, Path) else ""
    if parent in heads and heads[parent] not in by_column:
        return [heads[parent]]
    if len({head.columns.label for head in by_column}) == len(by_column) > 0:
        return by_column
    if parent in heads or len(heads) == 1:
        return [heads[parent] if parent in heads else next(iter(heads.values()))]
    raise SettingError(
        f"Cannot tell which of the tasks {listed(heads)} {source.name!r} is for. Give it as "
        "TASK=PATH, or in Python as {task: data}." + remedy(frame)
    )


def _checked(frame: Frame, heads: Mapping[str, Head], wanted: set[str]) -> list[Head]:
    """Return the tasks whose predictions the table has checked, or of those the wanted ones."""
    tasks = {*map(plain, checked_tasks(frame))}
    checked = [head for name, head in heads.items() if plain(name) in tasks]
    return [head for head in checked if plain(head.name) in wanted] or checked


def _check_new_labels(head: Head, new: list[Label], gold: Array, source: str, tuning: bool) -> None:
    if not new:
        return
    problem = f"{source} has labels that task {head.name!r} does not know: {listed(new)}."
    known = gold[:, : head.width].any() if gold.ndim == 2 else gold.min() < head.width
    if head.kind == "ordinal" or not (known or head.catch_all is not None):
        raise DataError(f"{problem} It knows {listed(head.labels)}. Check the data and the task.")
    if head.catch_all is not None:
        log.warning(f"{problem} They count as its catch_all, {head.labels[head.catch_all]!r}.")
    else:
        log.warning(
            f"{problem} {'It should abstain on them' if tuning else 'They count as mistakes'}."
        )
