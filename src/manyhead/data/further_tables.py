"""Reading a further table, such as a dev split, for a task that is known."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from manyhead.data import column_inference as finding
from manyhead.data import corrections, features
from manyhead.data.dataset import Dataset, Examples, places_in
from manyhead.data.label_inference import LabelColumn
from manyhead.data.label_series import series_of, stem_of
from manyhead.data.labelled_rows import Labelled, labelled
from manyhead.data.metric_inputs import topics_in
from manyhead.data.targets import are_flags, encode
from manyhead.data.task_columns import usual_label
from manyhead.data.task_options import TaskOptions
from manyhead.data.taxonomy import conformed
from manyhead.errors import DataError, SettingError, listed
from manyhead.io.readers.frames import read_frame
from manyhead.io.table import Frame
from manyhead.progress import log
from manyhead.schema import Columns, Kind

_UNKNOWN_IN_DEV = 0.1  # The share of a dev split's labels that training may lack.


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
        tasks[task.name] = with_dev(task, frame, seed, others)
    return [*tasks.values()]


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


def with_dev(dataset: Dataset, frame: Frame, seed: int, others: Sequence[Columns]) -> Dataset:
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
