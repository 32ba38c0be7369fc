"""A teacher's answers on raw text, as further rows for the tasks that it has."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from manyhead.arrays import Array
from manyhead.data.cells import is_missing
from manyhead.data.column_inference import HEADED, inputs_of, no_inputs, remembered_columns
from manyhead.data.dataset import Dataset, Examples, PseudoLabelled
from manyhead.data.digests import identity
from manyhead.data.features import found_in, with_features
from manyhead.data.targets import encode
from manyhead.errors import DataError, SettingError, listed
from manyhead.inputs import Inputs, Texts
from manyhead.io.readers.frames import read_frame
from manyhead.io.readers.headerless import is_text_name
from manyhead.io.readers.memory import are_records, as_inputs, as_sequence, frame_of, wide_frame
from manyhead.io.table import ABSENT, Frame
from manyhead.model.calibration import plain_head
from manyhead.model.head import Head
from manyhead.model.model import Model
from manyhead.progress import Report, log
from manyhead.runtime.records import TextWithFeatures
from manyhead.schema import Columns

_BLOCK, _TRIED = 2048, 500
_FILE_NAME = re.compile(r"(?i)\S+\.(txt|csv|tsv|jsonl?|ndjson|parquet|xlsx|gz)")
_NEAR_CHANCE = 0.85  # Of the error of the same answers in a random order.


def with_pseudo_labels(
    datasets: Sequence[Dataset], teacher: Model, raw: Any, report: Report
) -> list[Dataset]:
    heads = _heads(datasets, teacher)
    shared = [_with_features_of(heads[d.name], d) for d in datasets if d.name in heads]
    inputs, taught = new_inputs(raw, shared), []
    for dataset in datasets:
        if items := inputs.get(dataset.name):
            head, blocks = heads[dataset.name], []
            _check(dataset, teacher, head, items)
            for first in range(0, len(items), _BLOCK):
                report(f"Labelling {len(items):,} rows for {dataset.name}", first / len(items))
                blocks += teacher.scores(items[first : first + _BLOCK], [head])
            dataset = replace(dataset, pseudo=_lesson(dataset, head, items, np.concatenate(blocks)))
            if not dataset.dev:
                log.info(
                    f"Task {dataset.name!r} has no dev split, so its reported score and its "
                    "calibration are those without the teacher. Give one to see the gain."
                )
        else:
            log.info(f"Task {dataset.name!r} learns nothing from the teacher.")
        taught.append(dataset)
    return taught


def new_inputs(raw: Any, datasets: Sequence[Dataset]) -> dict[str, Inputs]:
    inputs = {name: _new(items, datasets) for name, items in _raw_inputs(raw, datasets).items()}
    if not any(inputs.values()):
        raise DataError("Every unlabelled row is blank or in the labelled data. Give other text.")
    return inputs


def _heads(datasets: Sequence[Dataset], teacher: Model) -> dict[str, Head]:
    """Tasks go by name, unless each side has only one."""
    theirs = teacher.heads
    if len(datasets) == len(theirs) == 1:
        theirs = {datasets[0].name: next(iter(theirs.values()))}
    heads = {dataset.name: theirs[dataset.name] for dataset in datasets if dataset.name in theirs}
    if not heads:
        raise SettingError(
            f"The teacher has {listed(theirs)}, but none of {listed(d.name for d in datasets)}. "
            "Give the data the teacher's names, as NAME=PATH."
        )
    for dataset in (dataset for dataset in datasets if dataset.name in heads):
        head = heads[dataset.name]
        kinds = {kind.replace("ordinal", "single-label") for kind in (head.kind, dataset.kind)}
        same = len(head.labels) == len(dataset.labels) and not _places(dataset, head)[1]
        if len(kinds) > 1 or head.pair != dataset.pair or not same:
            raise SettingError(
                f"The teacher's {head.name!r} is {_described(head)}, and task {dataset.name!r} is "
                f"{_described(dataset)}. Train the teacher on the same task."
            )
    return heads


def _with_features_of(head: Head, dataset: Dataset) -> Dataset:
    """Only the teacher reads a raw row's features, and the student may have others."""
    theirs = head.columns.model_dump(include={"features", "numbers"})
    return replace(dataset, columns=dataset.columns.model_copy(update=theirs))


def _described(task: Head | Dataset) -> str:
    labels = f" with {listed(task.labels, 6)}" if task.labels else ""
    return f"{task.kind} on {'pairs' if task.pair else 'texts'}{labels}"


def _places(dataset: Dataset, head: Head) -> tuple[Array, list[Any]]:
    return encode(dataset.labels, "single-label", head.labels, head.name)


def _check(dataset: Dataset, teacher: Model, head: Head, raw: Inputs) -> None:
    """Refuse a teacher whose answers fit the labelled rows little better than shuffled ones do.

    It is judged as it will teach: with those of its features that the raw rows have.
    """
    rng, labelled = np.random.default_rng(0), dataset.dev or dataset.train
    if not len(labelled):
        return
    rows = labelled.take(rng.permutation(len(labelled))[:_TRIED])
    inputs, used = rows.inputs, _features_in(raw, head)
    if head.columns.features:
        inputs = Texts([_with_only(used, text) for text in inputs])
    answers = _lesson(dataset, head, inputs, teacher.scores(inputs, [head])[0])
    theirs, gold = answers.rows.targets, rows.targets
    ours = plain_head(dataset)
    score = ours.score(gold, theirs, rows.topics)[ours.metric]
    result = f"{ours.metric} of {score:.3g} on {len(rows):,} labelled rows of {dataset.name!r}"

    def error(decided: Array) -> float:
        return np.mean(np.abs(decided - gold) if dataset.kind == "regression" else decided != gold)

    chance = np.mean([error(rng.permutation(theirs)) for _ in range(20)])
    if error(theirs) <= _NEAR_CHANCE * chance:
        log.info(f"The teacher has a {result}.")
    elif lacking := sorted({*used} - {*_features_in(inputs, head)}):
        log.warning(
            f"The teacher has only a {result}, but those lack its features {listed(lacking)}. "
            "Add these columns to have it checked."
        )
    else:
        remedy = "Give one that was trained on this task, with the same labels or units."
        if unused := [name for name in head.columns.features if name not in used]:
            remedy = f"Give the unlabelled rows its features {listed(unused)}, or another teacher."
        raise SettingError(f"The teacher is near chance, with a {result}. {remedy}")


def _features_in(inputs: Inputs, head: Head) -> list[str]:
    wanted = head.columns.features
    return [name for name in wanted if any(name in getattr(x, "features", ()) for x in inputs)]


def _with_only(names: Sequence[str], text: str) -> str:
    given = getattr(text, "features", {})
    return TextWithFeatures.of(text, {name: given[name] for name in names if name in given})


def _raw_inputs(raw: Any, datasets: Sequence[Dataset]) -> dict[str, list[Any]]:
    """Return the inputs of each task that the raw data fits."""
    by_task: dict[str, list[Any]] = {}
    for file in raw if _are_files(raw) else [raw]:
        for name, items in _read(file, datasets).items():
            by_task.setdefault(name, []).extend(items)
    return by_task


def _are_files(raw: Any) -> bool:
    """Tell a list of files from one of texts. A file that is missing is still meant as a file."""
    if not (isinstance(raw, list | tuple) and raw):
        return False
    if not all(isinstance(item, str | os.PathLike) for item in raw):
        return False
    if any(isinstance(item, os.PathLike) for item in raw):
        return True
    first = raw[:_TRIED]
    named = [_FILE_NAME.fullmatch(n) or os.path.isfile(os.path.expanduser(n)) for n in first]  # noqa: PTH111, PTH113
    return 2 * sum(map(bool, named)) >= len(first)


def _read(raw: Any, datasets: Sequence[Dataset]) -> dict[str, Inputs]:
    first, frame = datasets[0], None
    if isinstance(raw, str | os.PathLike):
        reading = first.options.reading(*(dataset.columns for dataset in datasets))
        pairs = all(dataset.pair for dataset in datasets)
        reading = replace(reading, format=None, sheet=None, streaming=True, pairs=pairs)
        frame = read_frame(Path(raw).expanduser(), reading)
    if not (frame := frame or wide_frame(raw, "unlabelled")):
        given = as_sequence(raw, "texts or pairs", "unlabelled")
        given = [item for item in given if not is_missing(item)]
        if not are_records(given):
            return _fitting(as_inputs(given, "unlabelled"), datasets)
        frame = frame_of(given, first.options.reading(), "unlabelled")
    places = {d: remembered_columns(frame, d.columns, Columns()) for d in datasets}
    if not any(places.values()):
        missing = no_inputs(frame, first.name, first.columns)
        remedy = (
            " Name it as in the labelled data." if len(first.train) else " Name it with --text."
        )
        raise DataError(missing.rpartition(" Name the")[0] + remedy)
    name, *others = frame.header
    header = is_text_name(name, (*first.columns.text, "column1"))
    if not others and frame.format in HEADED and not header:
        # It may be a text, and a name among raw texts does no harm.
        frame.columns[0].insert(0, name)
        frame.lines.insert(0, 1)
    for column in (frame.columns[at] for of_task in places.values() for at in of_task):
        column[:] = ["" if cell is ABSENT or is_missing(cell) else cell for cell in column]
    return {d.name: _inputs_in(frame, at, d) for d, at in places.items() if at}


def _fitting(items: Inputs, datasets: Sequence[Dataset]) -> dict[str, Inputs]:
    if not (fitting := {d.name: items for d in datasets if items and d.pair == items.pair}):
        wanted = "pairs" if datasets[0].pair else "single texts"
        raise DataError(f"unlabelled holds no {wanted}, which {datasets[0].name!r} takes.")
    return fitting


def _inputs_in(frame: Frame, places: Sequence[int], dataset: Dataset) -> Inputs:
    """A feature that the raw rows lack is unknown, as it is for a bare text."""
    inputs = inputs_of(frame, places, dataset.pair)
    return with_features(frame, inputs, found_in(frame, [dataset.columns]), dataset.options.decimal)


def _new(items: list[Any], datasets: Sequence[Dataset]) -> Inputs:
    """Leave out blanks, repeats, and labelled rows, which must stay unseen while held out."""
    labelled = (rows.inputs for d in datasets for rows in (d.train, d.dev) if rows)
    known = {"", "\n", *(identity(item) for inputs in labelled for item in inputs)}
    distinct = {identity(item): item for item in items}
    return Inputs.of(item for key, item in distinct.items() if key not in known)


def _lesson(dataset: Dataset, head: Head, items: Inputs, scores: Array) -> PseudoLabelled:
    decided = head.decide(scores)
    if dataset.kind == "regression":
        return PseudoLabelled(Examples(items, decided), None)
    places = _places(dataset, head)[0]
    shares = head.probabilities(scores)[:, places].astype(np.float32)
    return PseudoLabelled(
        Examples(items, decided[:, places] if decided.ndim > 1 else shares.argmax(1)), shares
    )
