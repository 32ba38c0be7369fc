"""A model's answers beside the truth: scores, classes, confusions, and another model's."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from manyhead import metrics
from manyhead.arrays import Array
from manyhead.data.dataset import Examples, Inputs
from manyhead.data.folds import units_of
from manyhead.data.targets import encode
from manyhead.data.task import Label
from manyhead.errors import SettingError, listed
from manyhead.model.evaluation.bootstrap import Bootstrap, verdict
from manyhead.model.head import Head
from manyhead.progress import log

_CONFUSIONS = 10


@dataclass(frozen=True)
class Evaluation:
    """Scores for labelled rows."""

    head: Head
    rows: Examples
    scores: Array
    source: str
    split: str | None = None
    unknown: tuple[Label, ...] = ()  # Gold labels that the model lacks, numbered after its own.
    novel: list[int] | None = None  # The rows above the task's `max_novelty`, if it has one.

    @property
    def labels(self) -> tuple[Label, ...]:
        return *self.head.labels, *self.unknown

    @cached_property
    def decided(self) -> Array:
        known = self.head.decide(self.scores)
        return np.pad(known, [(0, 0), (0, len(self.unknown))]) if known.ndim == 2 else known

    @cached_property
    def confidences(self) -> Array:
        head = self.head
        return head.confidences(head.probabilities(self.scores), head.decide(self.scores))

    @cached_property
    def right(self) -> Array:
        return metrics.right(self.rows.targets, self.decided)

    def result(self, details: bool) -> dict[str, Any]:
        head, gold, topics = self.head, self.rows.targets, self.rows.topics
        result: dict[str, Any] = dict(head.score(gold, self.decided, topics))
        if head.min_confidence or self.novel is not None:
            answered = np.ones(len(gold), bool)
            answered[self.novel or []] = False
            if head.labels:
                answered &= self.confidences >= head.min_confidence
            result["coverage"] = float(answered.mean())
            if head.labels and answered.any():
                result["precision"] = float(self.right[answered].mean())
        if not details:
            return result
        result |= {"rows": len(gold), "baseline": head.baseline(gold, topics)}
        result |= {"classes": [], "confusions": [], "split": self.split, "source": self.source}
        if head.kind != "regression":
            labels = self.labels
            counts = metrics.Counts.of(gold, self.decided, len(labels))
            columns = counts.gold, counts.precision(), counts.recall(), counts.f1()
            result["classes"] = [
                dict(zip(("label", "rows", "precision", "recall", "f1"), row, strict=True))
                for row in zip(labels, *(column.tolist() for column in columns), strict=True)
            ]
            result["confusions"] = [
                {"gold": labels[truth], "predicted": labels[answer], "rows": rows}
                for (truth, answer), rows in self.confusions().most_common(_CONFUSIONS)
            ]
        return result

    def confusions(self) -> Counter[tuple[int, int]]:
        """Count (gold, predicted). With several labels, a missed one pairs with each wrong one."""
        gold, decided = self.rows.targets[~self.right], self.decided[~self.right]
        if gold.ndim == 1:
            return Counter(zip(gold.tolist(), decided.tolist(), strict=True))
        return Counter(
            (missed, extra)
            for truth, answer in zip(gold, decided, strict=True)
            for missed in np.flatnonzero(truth & ~answer).tolist()
            for extra in np.flatnonzero(answer & ~truth).tolist()
        )

    def against(self, old: Head, score: Callable[[Inputs], Array]) -> dict[str, Any]:
        """Compare with another model's head for this task, by this one's metric."""
        head, rows = self.head, self.rows
        forms = [(h.pair, h.kind == "regression", h.kind == "multi-label") for h in (head, old)]
        answers = old.values(score(rows.inputs), 0.0) if forms[0] == forms[1] else None
        theirs, new = encode(answers or [], head.kind, self.labels, self.source)
        if answers is None or (new and head.kind == "ordinal"):
            raise SettingError(
                f"Task {head.name!r} takes other inputs or gives other answers in the old model. "
                "Evaluate the two models one at a time."
            )
        ours = self.decided
        if ours.ndim == 2:
            ours, gold = (np.pad(a, [(0, 0), (0, len(new))]) for a in (ours, rows.targets))
            rows = Examples(rows.inputs, gold, rows.topics)
        bootstrap = Bootstrap(head, rows, units_of(rows))
        now, before = bootstrap.estimate(ours), bootstrap.estimate(theirs)
        gain = verdict(bootstrap.gain(now, before), "better", "worse")
        fallen = bootstrap.fallen(ours, theirs, len(self.labels)) if head.labels else {}
        fell = [{"label": self.labels[number], **change} for number, change in fallen.items()]
        return {"metric": head.metric, "old": before.score, **gain, "fell": fell}


def compared(
    evaluated: Mapping[str, Evaluation],
    tasks: Sequence[str],
    old: Mapping[str, Head],
    score: Callable[[Head, Inputs], Array],
) -> dict[str, dict[str, Any]]:
    """Compare each task that an older model has too. `tasks` are all of the newer model's."""
    if evaluated.keys().isdisjoint(old):
        raise SettingError(
            f"The old model has {listed(old)}, but none of {listed(evaluated)}. Give a model with "
            "the same tasks."
        )
    if lost := [name for name in old if name not in tasks]:
        log.warning(f"The new model lacks {listed(lost)}, which the old one has.")
    found = {}
    for name, task in evaluated.items():
        if head := old.get(name):
            found[name] = task.against(head, partial(score, head))
        else:
            log.warning(f"The old model has no task {name!r}, so that one is not compared.")
    return found
