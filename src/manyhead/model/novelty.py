"""Asking a model for novelty, and abstaining above a limit."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from manyhead.arrays import Array
from manyhead.data.dataset import Inputs
from manyhead.errors import SettingError
from manyhead.model.batches import map_batches
from manyhead.model.familiarity import FEWEST, Familiarity
from manyhead.model.family import Family, Remembering
from manyhead.model.head import Head
from manyhead.model.input_vectors import first_stage_of, input_vectors


class Screened(NamedTuple):
    """Some inputs' novelties, and the positions of those above the limit."""

    novelties: list[float]
    novel: list[int]

    def withhold(self, values: list[Any]) -> None:
        for row in self.novel:
            values[row] = None

    def mark(self, records: list[dict[str, Any]]) -> None:
        for record, novelty in zip(records, self.novelties, strict=True):
            record["novelty"] = novelty
        for row in self.novel:
            records[row]["value"] = None


def familiarity_of(family: Family, task: str) -> Familiarity | None:
    first = first_stage_of(family)
    return first.familiarity(task) if isinstance(first, Remembering) else None


def novelties(family: Family, head: Head, inputs: Inputs) -> Array:
    """A cascade asks its first stage, so that its encoder need not read every row."""
    if not (familiarity := familiarity_of(family, head.name)):
        raise SettingError(
            f"Task {head.name!r} cannot measure novelty. Train it with the encoder fast or "
            f"cascade, on enough labelled rows to hold out {FEWEST}, and use the model's folder."
        )
    measure = partial(_of_batch, first_stage_of(family), familiarity, head.name)
    return np.concatenate([*map_batches(measure, inputs, max(head.width, len(familiarity.kept)))])


def screen(family: Family, head: Head, inputs: Inputs, limit: float | None) -> Screened | None:
    """`limit` overrules the task's own. A limit of 1 suits any task, since it never abstains."""
    limit = head.max_novelty if limit is None else limit
    if limit is None or (limit == 1 and not familiarity_of(family, head.name)):
        return None
    found = novelties(family, head, inputs)
    return Screened(found.tolist(), np.flatnonzero(found > limit).tolist())


def _of_batch(family: Family, familiarity: Familiarity, task: str, batch: Inputs) -> Array:
    if not batch:
        return np.zeros(0)
    return familiarity.novelty(input_vectors(family, batch), family.scores(batch, [task])[0])
