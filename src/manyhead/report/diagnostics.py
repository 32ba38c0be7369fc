"""What the page says about one task."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from manyhead.arrays import Array
from manyhead.model.evaluation.results import Judged

_MISTAKES, _CHARACTERS = 20, 400
_MATRIX_LABELS = 12
_BINS = 10


class Calibration(NamedTuple):
    """For each tenth of confidence that has rows."""

    confidence: Array
    right: Array
    rows: Array

    @property
    def error(self) -> float:
        return float(np.average(np.abs(self.confidence - self.right), weights=self.rows))


class Mistake(NamedTuple):
    texts: list[str]
    gold: str
    predicted: str
    confidence: float | None


@dataclass(frozen=True)
class Section:
    judged: Judged
    searched: Judged  # The rows among which to look for mistakes.
    curve: list[dict[str, Any]]
    against: Mapping[str, Any] | None = None

    @cached_property
    def result(self) -> dict[str, Any]:
        return self.judged.result(details=True)

    @cached_property
    def calibration(self) -> Calibration:
        confidences = self.judged.confidences
        bins = np.minimum((confidences * _BINS).astype(int), _BINS - 1)
        _, which, rows = np.unique(bins, return_inverse=True, return_counts=True)
        means = (np.bincount(which, values) / rows for values in (confidences, self.judged.right))
        return Calibration(next(means), next(means), rows)

    @cached_property
    def matrix(self) -> list[list[int]]:
        """Gold by predicted, where that is small enough to read."""
        gold, size = self.judged.rows.targets, len(self.judged.labels)
        if gold.ndim == 2 or not 0 < size <= _MATRIX_LABELS:
            return []
        cells = np.bincount(gold * size + self.judged.decided, minlength=size**2)
        return cells.reshape(size, size).tolist()

    @cached_property
    def mistakes(self) -> list[Mistake]:
        """The most confident ones, or a regression's largest."""
        judged, labels = self.searched, self.searched.labels
        gold, decided = judged.rows.targets, judged.decided
        badness = judged.confidences if labels else np.abs(gold - decided)
        wrong = np.flatnonzero(~judged.right)

        def named(answer: Any) -> str:
            if gold.ndim == 2:
                return ", ".join(str(labels[n]) for n in np.flatnonzero(answer)) or "(none)"
            return str(labels[answer]) if labels else f"{answer:.4g}"

        found = []
        for row in wrong[np.argsort(-badness[wrong], kind="stable")[:_MISTAKES]].tolist():
            item = judged.rows.inputs[row]
            texts = [
                text[:_CHARACTERS] + "…" * (len(text) > _CHARACTERS)
                for text in (item if judged.head.pair else [item])
            ]
            confidence = float(badness[row]) if labels else None
            found.append(Mistake(texts, named(gold[row]), named(decided[row]), confidence))
        return found
