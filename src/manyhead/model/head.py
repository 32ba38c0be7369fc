"""A task inside a model: from its scores to probabilities and decisions."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, InstanceOf, model_validator

from manyhead.arrays import Array
from manyhead.model.seen import SeenInputs
from manyhead.parallel import cached_property
from manyhead.schema import METRICS, Columns, Kind, Label
from manyhead.settings import Settings

# The fields that turn scores into answers.
DECIDING = {"sharpness", "smoothing", "shifts", "thresholds", "min_confidence"}
DECIDING |= {"label_confidences", "parent_confidence", "out_of_scope"}

_Share = Annotated[float, Field(ge=0, le=1)]


class Summary(Settings):
    """How the task's training went."""

    rows: int
    held_out: str  # "dev", "folds", "sample", "latest" or "none"
    held_out_rows: int
    score: float | None
    baseline: float | None
    borrows_from: tuple[str, ...] = ()
    settings: dict[str, bool | float] = Field(default_factory=dict)


class OutOfScope(Settings):
    """The log odds that an input fits no label."""

    biases: tuple[float, ...]  # By its likeliest label.
    lead: float  # Weighs `leads_of`.
    novelty: float = 0.0  # Weighs `surprisals_of`.
    direction: tuple[float, ...] = ()  # Weighs the input's vector.

    def offsets(self, novelties: Array, vectors: Array) -> Array:
        """Return the terms that the scores do not give."""
        along = (vectors * np.array(self.direction)).sum(axis=1) if self.direction else 0
        return self.novelty * surprisals_of(novelties) + along

    def shares(self, logits: Array, offsets: Array | None) -> Array:
        odds = np.array(self.biases)[logits.argmax(axis=1)] + self.lead * leads_of(logits)
        odds += 0 if offsets is None else offsets
        return 1 / (1 + np.exp(np.minimum(-odds, 700)))


def leads_of(logits: Array) -> Array:
    """Return how far each row's highest logit is above its mean."""
    return (_across(np.maximum, logits) - _across(np.add, logits) / logits.shape[1])[:, 0]


def surprisals_of(novelties: Array | float) -> Array:
    """Spread out the highest novelties, but keep that of 1 finite."""
    return -np.log(1.005 - novelties)


class Head(Settings):
    name: str
    table: str  # The name of its data, which may have held other tasks too.
    kind: Kind
    labels: tuple[Label, ...]
    columns: Columns
    metric: str
    usual: tuple[float, ...]  # The best constant answer on the training rows, as a target.
    bounds: tuple[float, float] = (0.0, 0.0)  # A regression stays within what it was trained on.
    sharpness: float = Field(default=1.0, gt=0, le=1e6)  # One over the temperature.
    smoothing: float = Field(default=0.0, ge=0, lt=1)  # The share of an even guess.
    shifts: tuple[float, ...] = ()  # Of each label's logit, for how often it comes in use.
    thresholds: tuple[float, ...] = ()
    classes: tuple[int, ...] = ()  # The labels that `class_f1` averages over.
    min_confidence: float = Field(default=0.0, ge=0, le=1)
    max_novelty: float | None = Field(default=None, ge=0, le=1)
    label_confidences: tuple[_Share, ...] = ()  # Each label's own, in place of `min_confidence`.
    parent_confidence: _Share | None = None  # That of parents, likewise.
    paths: tuple[tuple[Label, ...], ...] = ()  # From the top to each label, if any has a parent.
    catch_all: int | None = None
    out_of_scope: OutOfScope | None = None
    # For the first stage's scores without novelty, which is all that a compact file has.
    alone: "Head | None" = None
    seen: InstanceOf[SeenInputs] = Field(default=SeenInputs(), exclude=True)  # Saved as arrays.
    calibrated_on: InstanceOf[SeenInputs] = Field(default=SeenInputs(), exclude=True)  # Likewise.
    # Formats 1 and 2 have some checksums of training texts here, which loading moves to `seen`.
    sample: tuple[Annotated[int, Field(ge=0, lt=2**32)], ...] = Field(default=(), exclude=True)
    summary: Summary | None = None
    options: dict[str, Any] | None = None  # Those that shaped its training. Format 1 has none.

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        several = len(self.labels) if self.kind == "multi-label" else 0
        fits = len(self.thresholds) == several and len(self.usual) == max(several, 1)
        if self.exclusive:
            fits = fits and len(self.labels) > 1 and self.usual[0] in range(len(self.labels))
        fits = fits and {*self.classes} <= {*range(len(self.labels))}
        count, biases = len(self.labels) * self.exclusive, getattr(self.out_of_scope, "biases", ())
        fits = fits and {len(self.shifts), len(self.label_confidences), len(biases)} <= {0, count}
        fits = fits and self.catch_all in (None, *range(count))
        ends = [path[-1:] for path in self.paths]
        fits = fits and ends in ([], [(label,) for label in self.labels[:count]])
        fits = fits and (self.alone or self).labels == self.labels
        if not fits or self.metric not in METRICS[self.kind]:
            raise ValueError("its labels, thresholds and metric do not fit together")
        if (self.kind == "regression") != (not self.labels):
            raise ValueError("its labels do not fit its kind")
        return self

    @property
    def pair(self) -> bool:
        return self.columns.pair is not None

    @property
    def width(self) -> int:
        return len(self.labels) or 1

    @property
    def exclusive(self) -> bool:
        return self.kind in ("single-label", "ordinal")

    @property
    def promise(self) -> float | None:
        """The precision that its thresholds were set for."""
        return (self.options or {}).get("min_precision")

    @property
    def per_label(self) -> bool:
        return bool((self.options or {}).get("per_label"))

    @property
    def aliases(self) -> dict[str, Label]:
        return (self.options or {}).get("aliases", {})

    @property
    def needs_confidence(self) -> bool:
        return bool(self.min_confidence or self.label_confidences)

    @property
    def needs_features(self) -> bool:
        """Whether its thresholds keep a promise only for inputs that come with their features."""
        return bool(self.promise and self.columns.features)

    @property
    def needs_novelty(self) -> bool:
        return bool(
            self.out_of_scope and (self.out_of_scope.novelty or self.out_of_scope.direction)
        )

    def extras(self) -> dict[str, Any]:
        """Return, as JSON, what shapes its answers beyond a temperature and plain thresholds."""
        names = {"label_confidences", "parent_confidence", "paths", "catch_all", "out_of_scope"}
        return self.model_dump(mode="json", include=names, exclude_defaults=True)

    def uncalibrated(self) -> Self:
        plain = {"sharpness": 1.0, "smoothing": 0.0, "shifts": (), "out_of_scope": None}
        return self.model_copy(update=plain)

    def deciding_as(self, other: "Head", **update: Any) -> Self:
        return self.model_copy(update={name: getattr(other, name) for name in DECIDING} | update)

    @cached_property
    def _names(self) -> Array:
        return np.array(self.labels, object)

    def logits(self, scores: Array) -> Array:
        logits = np.multiply(scores, self.sharpness, dtype=np.float64)
        return logits + self.shifts if self.shifts else logits

    def probabilities(self, scores: Array, offsets: Array | None = None) -> Array:
        """The share that is out of scope goes to the catch-all, or else to no label.

        Where that share needs `offsets` and there are none, the inputs are taken to be in scope.
        """
        logits = self.logits(scores)
        if self.kind == "multi-label":
            return self.smoothed(1 / (1 + np.exp(np.minimum(-logits, 700))))
        shares = None
        if self.out_of_scope and not (self.needs_novelty and offsets is None):
            shares = self.out_of_scope.shares(logits, offsets)
        logits -= _across(np.maximum, logits)
        np.exp(logits, out=logits)
        probabilities = np.divide(logits, _across(np.add, logits), out=logits)
        if shares is not None:
            probabilities *= 1 - shares[:, None]
            if self.catch_all is not None:
                probabilities[:, self.catch_all] += shares
        return self.smoothed(probabilities)

    @property
    def least_probability(self) -> float:
        return self.smoothing / (self.width if self.exclusive else 2)

    def smoothed(self, probabilities: Array) -> Array:
        """Mix in an even guess, in place. That caps them, and keeps their order."""
        if self.smoothing:
            probabilities *= 1 - self.smoothing
            probabilities += self.least_probability
        return probabilities

    def decide(self, scores: Array, offsets: Array | None = None) -> Array:
        """Return the answers in the form of targets."""
        if self.kind == "regression":
            return scores[:, 0].astype(np.float64).clip(*self.bounds)
        if self.kind == "multi-label":
            return self.probabilities(scores) >= np.array(self.thresholds)
        if self.out_of_scope and self.catch_all is not None:
            return self.probabilities(scores, offsets).argmax(axis=1)
        return (self.logits(scores) if self.shifts else scores).argmax(axis=1)

    def least_confidences(self, decided: Array) -> Array | float:
        """Return the confidence that each of these answers needs."""
        own = self.label_confidences
        return np.array(own)[decided] if own else self.min_confidence

    def losses(self, scores: Array, gold: Array) -> Array:
        """Return each row's log loss, or for a regression its squared error."""
        if self.kind == "regression":
            return np.square(self.decide(scores) - gold)
        return -np.log(self.confidences(self.probabilities(scores), gold).clip(1e-12))

    def confidences(self, probabilities: Array, decided: Array) -> Array:
        """Return the probability that each answer is right, as a whole."""
        if self.kind == "multi-label":
            return np.where(decided, probabilities, 1 - probabilities).prod(axis=1)
        return probabilities[np.arange(len(decided)), decided]

    def named(self, decided: Array) -> list[Any]:
        if self.kind == "multi-label":
            return [self._names[row].tolist() for row in decided]
        return (decided if self.kind == "regression" else self._names[decided]).tolist()

    def likeliest(self, probabilities: Array, count: int) -> Array:
        """Return a label and its probability for each row and rank, as objects."""
        order = np.argsort(-probabilities, axis=1, kind="stable")[:, :count]
        tops = np.empty((*order.shape, 2), object)
        tops[..., 0] = self._names[order]
        tops[..., 1] = np.take_along_axis(probabilities, order, axis=1)
        return tops

    def score(self, gold: Array, decided: Array, topics: Array | None) -> dict[str, float]:
        """Return every metric that this task has."""
        from manyhead import metrics  # Prediction needs none of them.

        if self.kind == "regression":
            scores = metrics.value_scores(gold, decided)
        else:
            scores = metrics.label_scores(gold, decided, self.catch_all)
            if self.classes:
                scores["class_f1"] = metrics.class_f1(gold, decided, self.classes)
            if topics is not None:
                scores["topic_recall"] = metrics.topic_recall(gold, decided, topics, self.catch_all)
        if self.kind == "ordinal":
            gold, decided = _levels(self.labels)[np.stack([gold, decided])]
            scores["mae"] = float(np.abs(gold - decided).mean())
        if topics is not None and "mae" in scores:
            scores["topic_mae"] = metrics.topic_mae(gold, decided, topics)
        return scores

    def baseline(self, gold: Array, topics: Array | None) -> dict[str, float]:
        """Score the constant answer: the majority class, or for regression the mean."""
        usual = np.zeros(gold.shape[1:] or 1, gold.dtype)
        usual[: len(self.usual)] = self.usual
        return self.score(gold, np.broadcast_to(usual, gold.shape), topics)


def _across(operation: np.ufunc, matrix: Array) -> Array:
    """Reduce each row. NumPy is slow along a short last axis, so take those column by column."""
    if matrix.shape[1] > 12:
        return operation.reduce(matrix, axis=1, keepdims=True)
    result = matrix[:, 0].copy()
    for column in matrix.T[1:]:
        operation(result, column, out=result)
    return result[:, None]


def _levels(labels: Sequence[Label]) -> Array:
    """Return where ordinal labels lie: at their values if all are numbers, else at their ranks."""
    from manyhead.data.cells import as_number

    numbers = [as_number(label) for label in labels]
    return np.arange(len(labels)) if None in numbers else np.array(numbers)
