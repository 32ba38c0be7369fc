"""What each kind of task asks of its scores: targets, weights and the loss."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from manyhead.arrays import Array
from manyhead.data.dataset import Dataset
from manyhead.fast.stacker import own_width
from manyhead.schema import Kind

# How far a stacker balances. In full, it buys rare classes' recall with too much precision.
BALANCE = 0.6


@dataclass(frozen=True)
class Objective:
    kind: Kind
    width: int  # Of the logits.
    balanced: bool
    counts: Array  # Of each label in the training rows, by their weights.
    rows: int
    centre: float = 0.0  # A regression is learned in standard units.
    spread: float = 1.0
    for_f1: bool = False  # Whether its classes are to be balanced for an F1 score.

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        targets = dataset.train.targets
        units = (targets.mean(), targets.std()) if dataset.kind == "regression" else (0, 1)
        counts = dataset.label_counts(weighted=True)
        width, rows = len(counts) or 1, len(targets)
        if dataset.pseudo and dataset.options.labels and dataset.kind != "multi-label":
            # A label with few rows would otherwise give each of its many raw rows a huge weight.
            counts = counts + np.bincount(dataset.pseudo.rows.targets, minlength=width)
            rows += len(dataset.pseudo.rows)
        balanced = dataset.balanced and rows > 0
        centre, spread = map(float, units)
        exclusive = dataset.kind in ("single-label", "ordinal")
        for_f1 = exclusive and dataset.balanced and dataset.metric.endswith("_f1")
        return cls(dataset.kind, width, balanced, counts, rows, centre, spread, for_f1)

    @property
    def own_width(self) -> int:
        return own_width(self.kind, self.width)

    @property
    def units(self) -> tuple[float, float] | None:
        return (self.centre, self.spread) if self.kind == "regression" else None

    @property
    def exclusive(self) -> bool:
        return self.kind in ("single-label", "ordinal")

    @property
    def margin_gain(self) -> float:
        """The usual factor from a hinge's margins to logits."""
        return 2.0 if self.own_width == self.width else 1.2

    def own_scores(self, logits: Array) -> Array:
        """Undo `as_logits`. Where labels compete, what all of them have in common is dropped."""
        if self.own_width < self.width:
            return np.diff(logits, axis=1) / 2
        return logits - logits.mean(axis=1, keepdims=True) * self.exclusive

    def row_weights(self, targets: Array, power: float = 1.0) -> Array:
        """Weigh rows by their class's rarity to this power, with a mean of one in training."""
        if not (self.exclusive and self.balanced):
            return np.ones(len(targets), np.float32)
        weights = np.maximum(self.counts, 1.0) ** -power
        return (weights * self.rows / (weights @ self.counts)).astype(np.float32)[targets]

    def problem(self, targets: Array, column: int) -> tuple[Array, Array]:
        """Return the targets and row weights of one own score, as a problem by itself."""
        if self.kind == "regression":
            return (targets - self.centre) / self.spread, np.ones(len(targets))
        if self.exclusive:
            positive = targets == column if self.own_width == self.width else targets > column
            return np.where(positive, 1, -1), self.row_weights(targets)
        positive = targets[:, column]
        return np.where(positive, 1, -1), self._label_weights(positive, self.counts[column])

    def output_weights(self, targets: Array) -> Array:
        """Weigh the error of each row's logits: all alike, or for multi-label each by itself."""
        if self.kind == "multi-label":
            return self._label_weights(targets, self.counts).astype(np.float32)
        return self.row_weights(targets)[:, None]

    def _label_weights(self, positive: Array, counts: Array) -> Array:
        """If balanced, the rows that have a label weigh as much in all as those that lack it."""
        share = np.clip(counts / self.rows, 0.01, 0.99) if self.balanced else 0.5
        return np.where(positive, 0.5 / share, 0.5 / (1 - share))

    def sureness(self, probabilities: Array | None, column: int) -> Array | float:
        """Return how far a teacher's probabilities bear out its answers to that problem."""
        if probabilities is None:
            return 1.0
        if not self.exclusive:
            return np.abs(2 * probabilities[:, column] - 1)
        if self.own_width < self.width:
            return np.abs(2 * probabilities[:, column + 1 :].sum(axis=1) - 1)
        best = probabilities.max(axis=1)
        return np.where(
            probabilities.argmax(axis=1) == column, best, 1 - probabilities[:, column] / best
        )

    def wanted(self, targets: Array) -> Array:
        """Return the ideal output for each row, one column for each logit."""
        if self.kind == "regression":
            return ((targets - self.centre) / self.spread)[:, None]
        return targets[:, None] == np.arange(self.width) if self.exclusive else targets

    def respond(self, logits: Array) -> tuple[Array, Array]:
        """Return the expected output, and each row's log partition function.

        The loss is that function minus `logits · wanted`, so its gradient is expected - wanted.
        """
        if self.kind == "regression":
            return logits, logits[:, 0] ** 2 / 2
        if self.kind == "multi-label":
            partitions = np.logaddexp(0, logits)
            return np.exp(logits - partitions), partitions.sum(axis=1)
        highest = logits.max(axis=1, keepdims=True)
        powers = np.exp(logits - highest)
        totals = powers.sum(axis=1, keepdims=True)
        return powers / totals, (highest + np.log(totals))[:, 0]

    def losses(self, logits: Array, targets: Array) -> Array:
        """Return each row's loss, up to a constant."""
        return self.respond(logits)[1] - (logits * self.wanted(targets)).sum(axis=1)

    def own_gradient(self, gradient: Array) -> Array:
        """Carry a gradient back through `as_logits`."""
        if self.own_width == self.width:
            return gradient
        return 2 * np.cumsum(gradient[:, :0:-1], axis=1)[:, ::-1]
