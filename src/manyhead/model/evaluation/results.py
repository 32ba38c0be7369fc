"""A model's answers beside the truth: scores, classes, confusions, and another model's."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from manyhead import metrics
from manyhead.arrays import Array
from manyhead.data.dataset import Examples
from manyhead.data.folds import units_of
from manyhead.data.targets import encode
from manyhead.data.task_options import TaskOptions
from manyhead.data.taxonomy import Names
from manyhead.errors import SettingError, listed
from manyhead.model.answers import Answers, PredictOptions
from manyhead.model.evaluation.bootstrap import Bootstrap, verdict
from manyhead.model.evaluation.gate import Delivery, Given, broken, gate
from manyhead.model.evaluation.levels import gold_paths, level_scores
from manyhead.model.head import Head
from manyhead.model.model import Model
from manyhead.progress import log
from manyhead.schema import Label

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
    novelties: Array | None = None  # If the task's answers depend on them.
    offsets: Array | None = None  # As in `Answers`.
    options: TaskOptions = field(default_factory=TaskOptions)  # Given with the data.
    trained_on: int = 0  # How many of the given rows the task was trained on.
    given: "Evaluation | None" = None  # All given rows, if those were left out.

    def without(self, trained_on: Array) -> "Evaluation":
        """Leave out the marked rows, unless that leaves none."""
        if not (count := int(trained_on.sum())):
            return self
        task = f"Task {self.head.name!r} was trained on"
        if count == len(self.rows):
            log.warning(f"{task} every row of {self.source}, so new rows will score lower.")
            return replace(self, trained_on=count)
        log.info(f"{task} {count:,} of the {len(self.rows):,} rows, which are counted apart.")
        return replace(self._take(~trained_on), trained_on=count, given=self)

    def _take(self, marked: Array) -> "Evaluation":
        rows = replace(self.rows.take(np.flatnonzero(marked)), ids=None)
        novelties, offsets = (a if a is None else a[marked] for a in (self.novelties, self.offsets))
        scores = self.scores[marked]
        return replace(self, rows=rows, scores=scores, novelties=novelties, offsets=offsets)

    @property
    def _answers(self) -> Answers:
        return Answers(self.head, self.scores, self.novelties, offsets=self.offsets)

    def values(self) -> list[Any]:
        """Return what `predict` gives for the rows."""
        return self._answers.values()

    @property
    def labels(self) -> tuple[Label, ...]:
        return *self.head.labels, *self.unknown

    @cached_property
    def decided(self) -> Array:
        known = self.head.decide(self.scores, self.offsets)
        return np.pad(known, [(0, 0), (0, len(self.unknown))]) if known.ndim == 2 else known

    @cached_property
    def confidences(self) -> Array:
        head, given = self.head, (self.scores, self.offsets)
        return head.confidences(head.probabilities(*given), head.decide(*given))

    @cached_property
    def right(self) -> Array:
        return metrics.right(self.rows.targets, self.decided)

    @cached_property
    def delivery(self) -> Delivery:
        return self._delivery(self._answers, self.decided)

    def _delivery(self, answers: Answers, decided: Array) -> Delivery:
        """Judge any model's answers for these rows. `decided` has them in this one's labels."""
        values, _, probabilities = answers.rated()
        answered = np.array([value is not None for value in values], bool)
        labels = Given(answered, metrics.right(self.rows.targets, decided))
        if not answers.head.paths:
            return Delivery(labels, labels, decided, answered.astype(int))
        paths, truths = answers.paths(values, probabilities), gold_paths(self.head, self.labels)
        names = Names({name for path in truths for name in path}, self.head.aliases)
        ends = {path[-1] for path in paths if path}
        found = {end: names.find(end) for end in ends}
        under = [
            bool(path) and found[path[-1]] in truths[gold]
            for path, gold in zip(paths, self.rows.targets.tolist(), strict=True)
        ]
        depths = np.array([*map(len, paths)])
        given = Given(depths > 0, np.where(answered, labels.right, under))
        return Delivery(labels, given, decided, depths)

    def result(self, details: bool) -> dict[str, Any]:
        head, gold, topics = self.head, self.rows.targets, self.rows.topics
        result: dict[str, Any] = dict(head.score(gold, self.decided, topics))
        by_novelty = self.novelties is not None and head.max_novelty is not None
        if head.needs_confidence or head.promise or by_novelty:
            kinds = {"": self.delivery.labels}
            kinds |= {"path_": self.delivery.paths} if head.paths else {}
            for kind, given in kinds.items():
                result[f"{kind}coverage"] = given.coverage
                if head.labels and given.precision is not None:
                    result[f"{kind}precision"] = given.precision
        if not details:
            return result
        if head.promise:
            result["broken"] = broken(head, self.delivery)
        if head.paths:
            paths = gold_paths(head, self.labels)
            result["levels"] = level_scores(paths, gold, self.delivery, head.catch_all)
        result |= {"rows": len(gold), "baseline": head.baseline(gold, topics)}
        result["trained_on"] = self.trained_on
        if self.given:
            result["with_trained_on"] = self.given.result(details)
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

    def against(self, model: Model, lost: list[str]) -> dict[str, Any]:
        """Compare with another model on this task, by this one's metric.

        Only the rows count that are new to both, and whose labels both know. `lost` names what
        the new model lacks elsewhere, which makes it worse.
        """
        head, old = self.head, model.heads[self.head.name]
        forms = [(h.pair, h.kind == "regression", h.kind == "multi-label") for h in (head, old)]
        if forms[0] != forms[1]:
            raise _incomparable(head, "takes other inputs or gives other answers in the old model")
        names = Names(head.labels, {**head.aliases, **self.options.aliases})
        renamed, _ = names.renamed([(label,) for label in old.labels], "multi-label")
        numbers, lacking = encode(renamed, "multi-label", head.labels, "")
        if lacking:
            raise _incomparable(
                head, f"lacks the old model's labels {listed(lacking)}, even as aliases"
            )
        shared, gold = np.flatnonzero(numbers.any(axis=0)), self.rows.targets
        fair = np.isin(gold, shared) if head.labels and gold.ndim == 1 else np.ones(len(gold), bool)
        if not fair.any():
            raise _incomparable(head, "has no rows of the old model's labels")
        seen, new = old.seen.holds(self.rows.inputs), np.ones(len(gold), bool)
        if len(head.seen.keys) and len(old.seen.keys):  # A compact file cannot tell.
            # Where the new model was trained on every row, the old one must have been too.
            new = seen == bool(self.trained_on and not self.given)
        elif (fair & ~seen).any():
            new = ~seen
        fair &= new
        if not fair.any():
            raise SettingError(
                f"Only one of the two models was trained on the rows of {self.source}, which "
                "flatters it. Give rows that are new to both."
            )
        # Rows of labels that a model lacks count for its precision, as they would in use.
        both = self._take(new)
        (answers,) = model.answers(both.rows.inputs, PredictOptions([old.name], truncation=False))
        values = old.named(old.decide(answers.scores, answers.offsets))
        theirs, _ = encode(names.renamed(values, head.kind)[0], head.kind, self.labels, self.source)
        checks: dict[str, Any] = {"abstention": {}, "failed": [], "excused": []}
        if _abstains_by(head) or _abstains_by(old):
            checks = gate(head, both.delivery, both._delivery(answers, theirs))
        compared, theirs = self._take(fair), theirs[fair[new]]
        rows, ours = compared.rows, compared.decided
        if len(shared) < len(head.labels) and gold.ndim == 2:
            known = np.isin(np.arange(gold.shape[1]), shared)
            rows, ours = replace(rows, targets=rows.targets & known), ours & known
        elif len(shared) < len(head.labels) and head.metric in ("macro_f1", "class_f1"):
            classes = np.intersect1d(head.classes or rows.targets, shared).tolist() or head.classes
            head = head.model_copy(update={"metric": "class_f1", "classes": tuple(classes)})
        bootstrap = Bootstrap(head, rows, units_of(rows))
        now, before = bootstrap.estimate(ours), bootstrap.estimate(theirs)
        gain = verdict(bootstrap.gain(now, before), "better", "worse")
        fallen = bootstrap.fallen(ours, theirs, len(self.labels)) if head.labels else {}
        fell = [{"label": self.labels[number], **change} for number, change in fallen.items()]
        lost = [*sorted(_abstains_by(old) - _abstains_by(head)), *lost]
        gain |= {"verdict": "worse"} if lost or checks["failed"] else {}
        result = {"metric": self.head.metric, "rows": len(rows), "old": before.score, **gain}
        return result | {"fell": fell, "lost": lost, **checks}


def _incomparable(head: Head, cause: str) -> SettingError:
    return SettingError(
        f"Task {head.name!r} {cause}, so the scores cannot be compared. Evaluate the two models "
        "one at a time."
    )


def _abstains_by(head: Head) -> set[str]:
    """Name the task's thresholds. One from `min_precision` may be 0, where all rows meet it."""
    confidence = head.min_confidence or head.promise
    novelty = head.max_novelty is not None and head.max_novelty < 1
    kinds = ("confidence", confidence), ("novelty", novelty)
    return {f"a {kind} threshold" for kind, applies in kinds if applies}


def results_of(
    model: Model, evaluated: Mapping[str, Evaluation], details: bool, old: Model | None
) -> dict[str, dict[str, Any]]:
    """Return each task's result, with a comparison if an older model has the task too."""
    if not isinstance(old, Model | None):
        raise SettingError("against must be a model. Open it with manyhead.load.")
    results = {name: task.result(details) for name, task in evaluated.items()}
    if old is None:
        return results
    if evaluated.keys().isdisjoint(old.heads):
        raise SettingError(
            f"The old model has {listed(old.heads)}, but none of {listed(evaluated)}. Give a model "
            "with the same tasks."
        )
    lost = [f"the task {name!r}" for name in old.heads if name not in model.heads]
    for name, task in evaluated.items():
        if name in old.heads:
            results[name]["against"] = task.against(old, lost)
        else:
            log.info(f"The old model has no task {name!r}, so that one is not compared.")
    return results
