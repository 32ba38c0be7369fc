"""The one way from inputs to answers: scores, thresholds and novelty. All else is a view of it."""

import gc
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import repeat
from numbers import Integral, Real
from operator import setitem
from typing import Any, NamedTuple

import numpy as np

from manyhead.arrays import Array
from manyhead.errors import SettingError
from manyhead.inputs import Inputs
from manyhead.model.family import Family
from manyhead.model.head import Head
from manyhead.model.novelty import novelty_of
from manyhead.parallel import importing
from manyhead.schema import Label

_MANY_RECORDS = 20_000


@dataclass(frozen=True)
class PredictOptions:
    """What a caller asks for. `None` leaves a choice to the model."""

    tasks: Sequence[str] | None = None
    top_k: int = 1
    min_confidence: float | None = None
    max_novelty: float | None = None
    escalate: float | None = None
    truncation: bool = True  # Whether to find out which inputs were read only in part.

    def __post_init__(self) -> None:
        check_share("min_confidence", self.min_confidence)
        check_share("max_novelty", self.max_novelty)
        check_count("top_k", self.top_k)

    def applied_to(self, head: Head) -> Head:
        """Return the head with the caller's thresholds in place of its own."""
        given = {"min_confidence": self.min_confidence, "max_novelty": self.max_novelty}
        update: dict[str, Any] = {name: to for name, to in given.items() if to is not None}
        if self.min_confidence is not None:
            update |= {"label_confidences": (), "parent_confidence": None}
        return head.model_copy(update=update) if update else head


class Answers(NamedTuple):
    """One task's arrays for some inputs. The head has the thresholds that apply."""

    head: Head
    scores: Array
    novelties: Array | None = None  # Only where a `max_novelty` applies, or the head needs them.
    truncated: Array | None = None
    offsets: Array | None = None  # For the head's `out_of_scope`, where it needs novelty.

    @classmethod
    def joined(cls, batches: Sequence["Answers"]) -> "Answers":
        heads, *columns = zip(*batches, strict=True)
        arrays: list[Any] = [None if c[0] is None else np.concatenate(c) for c in columns]
        return cls(heads[0], *arrays)

    def probabilities(self) -> Array:
        return self.head.probabilities(self.scores, self.offsets)

    def values(self) -> list[Any]:
        """Return a label, a list of labels or a number for each input, or `None` to abstain."""
        if self.head.needs_confidence:
            return self.rated()[0]
        return self._unless_novel(self.head.decide(self.scores, self.offsets))

    def rated(self) -> tuple[list[Any], list[Any], Array]:
        """Return the values, their confidences, and all probabilities."""
        head = self.head
        values = self._unless_novel(decided := head.decide(self.scores, self.offsets))
        if head.kind == "regression":
            return values, [None] * len(values), self.scores[:, :0]
        probabilities = self.probabilities()
        confidences = head.confidences(probabilities, decided)
        for row in (confidences < head.least_confidences(decided)).nonzero()[0].tolist():
            values[row] = None
        return values, confidences.tolist(), probabilities

    def paths(self, values: list[Any], probabilities: Array) -> list[list[Label]]:
        """Return each answer's path. Without a value, it stops at the last parent that is sure."""
        with importing:
            from manyhead.model.paths import parent_confidences

        head, decided = self.head, self.head.decide(self.scores, self.offsets)
        least = head.min_confidence if head.parent_confidence is None else head.parent_confidence
        depths = (parent_confidences(head.paths, probabilities, decided) >= least).sum(axis=1)
        depths[self._novel()] = 0
        return [
            [*head.paths[label][: depth if value is None else None]]
            for label, depth, value in zip(decided.tolist(), depths.tolist(), values, strict=True)
        ]

    def _novel(self) -> list[int]:
        if self.novelties is None or self.head.max_novelty is None:
            return []
        return (self.novelties > self.head.max_novelty).nonzero()[0].tolist()

    def _unless_novel(self, decided: Array) -> list[Any]:
        values = self.head.named(decided)
        for row in self._novel():
            values[row] = None
        return values

    def records(self, top_k: int) -> list[dict[str, Any]]:
        head, (values, confidences, probabilities) = self.head, self.rated()
        may_abstain = head.needs_confidence or self.novelties is not None
        if top_k == 1 and head.exclusive and not may_abstain:
            records = [
                {"value": value, "confidence": confidence, "top": [[value, confidence]]}
                for value, confidence in zip(values, confidences, strict=True)
            ]
        else:
            tops = head.likeliest(probabilities, top_k).tolist()
            records = [
                {"value": value, "confidence": confidence, "top": top}
                for value, confidence, top in zip(values, confidences, tops, strict=True)
            ]
        if head.paths:
            for record, path in zip(records, self.paths(values, probabilities), strict=True):
                record["path"] = path
        if self.novelties is not None:
            for record, novelty in zip(records, self.novelties.tolist(), strict=True):
                record["novelty"] = novelty
        if self.truncated is not None:
            for row in self.truncated.nonzero()[0].tolist():
                records[row]["truncated"] = True
        return records


def answer(
    family: Family, heads: Sequence[Head], batch: Inputs, options: PredictOptions
) -> list[Answers]:
    answers = []
    for head, scores in zip(heads, family.scores(batch, [h.name for h in heads]), strict=True):
        head = options.applied_to(head)
        # A limit of 1 never abstains, so it also suits a task that cannot measure novelty.
        limit = head.max_novelty
        measures = limit is not None and (limit < 1 or family.novelty_scale(head.name))
        novelties = offsets = None
        if measures or head.needs_novelty:
            novelties, vectors = novelty_of(family, head.name, batch, scores)
            if head.out_of_scope and head.needs_novelty:
                offsets = head.out_of_scope.offsets(novelties, vectors)
        truncated = family.truncated(batch, head.name) if options.truncation else None
        answers.append(Answers(head, scores, novelties, truncated, offsets))
    return answers


def records_by_task(answers: Sequence[Answers], top_k: int) -> list[dict[str, Any]]:
    """Return `{task: record}` for each input. The dicts are filled with no loop in Python."""
    rows: list[dict[str, Any]] = list(map(dict.copy, repeat({}, len(answers[0].scores))))
    for task in answers:
        deque(map(setitem, rows, repeat(task.head.name), task.records(top_k)), maxlen=0)
    return rows


@contextmanager
def building(records: int) -> Iterator[None]:
    """Pause the cycle collector for a large result, which it would scan again and again in vain.

    Only a caller that finds it running touches it, so two threads can never leave it off.
    """
    if pauses := records >= _MANY_RECORDS and gc.isenabled():
        gc.disable()
    try:
        yield
    finally:
        if pauses:
            gc.enable()


def check_count(name: str, count: int) -> None:
    if not isinstance(count, int | Integral) or count < 1:
        raise SettingError(f"{name} cannot be {count!r}. Give a whole number of 1 or more.")


def check_share(name: str, share: float | None) -> None:
    if share is not None and not (isinstance(share, Real) and 0 <= float(share) <= 1):
        raise SettingError(f"{name} cannot be {share!r}. Give a number from 0 to 1.")
