"""One task's way through a cascade: `fast`, and then exits from the encoder, while it is unsure.

At each exit, fast's scores are joined with those of a linear head on the layers so far.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from pydantic import Field

from manyhead.arrays import Array, Tensors
from manyhead.cascade.adapter import Adapter
from manyhead.cascade.encoder import SharedEncoder
from manyhead.cascade.reading import LinearHead, Reader, Reading
from manyhead.kernels.matrix import Matrix
from manyhead.model.head import Head
from manyhead.parallel import cached_property
from manyhead.settings import Settings
from manyhead.storage.tensors import Stored, prefixed, require

SHARES = np.linspace(0, 1, 101)  # Those whose thresholds are stored.


class EarlyExit(Settings):
    layers: int
    weight: float = Field(ge=0, le=1e6)  # As in `RouteConfig`.
    factor: float = Field(gt=0, le=1e6)  # As in `sureness`.


class RouteConfig(Settings):
    fast: Head  # As the task would be without the encoder.
    weight: float = Field(ge=0, le=1e6)  # Of fast's calibrated scores, at the last exit.
    escalate: float = Field(ge=0, le=1)
    sides: bool  # Whether the last head reads a pair's texts one by one.
    scores: tuple[tuple[float, float | None], ...]  # Held out, at some values of `escalate`.
    keeps_unreadable: bool = False  # Whether rows that the encoder cannot read stay with fast.
    middle: bool = False  # As in `Reading`.
    private: bool = False  # Whether the task has an adapter of its own on the top layers.
    untuned: bool = False  # Whether it reads the encoder as it was before any tuning.
    early: tuple[EarlyExit, ...] = ()
    smoothing: float | None = Field(default=None, ge=0, lt=1)  # Of the exits, if less than fast's.

    @property
    def joined_head(self) -> Head:
        return joined_head(self.fast, self.smoothing)


@dataclass(frozen=True)
class Exit:
    head: LinearHead
    weight: float
    factor: float = 1.0

    @cached_property
    def _product(self) -> Matrix:
        return Matrix(self.head.matrix)

    def joined(self, alone: Array, features: Array) -> Array:
        """`alone` holds fast's calibrated scores."""
        return self.weight * alone + self._product.apply(features) + self.head.bias


@dataclass(frozen=True)
class Route:
    config: RouteConfig
    thresholds: Array  # Those at which the held-out rows took each of `SHARES` of the full work.
    exits: tuple[Exit, ...]

    @cached_property
    def _joined_head(self) -> Head:
        return self.config.joined_head

    def escalates(self, scores: Array, share: float) -> Array:
        """Mark the rows that go on. A regression has no confidence, so all do, or at 0 none."""
        head = self.config.fast
        if share in (0, 1) or head.kind == "regression":
            return np.full(len(scores), share > 0)
        return confidences(head, scores) < threshold(self.thresholds, share)

    def follow(
        self, reader: Reader, rows: Array, alone: Array, share: float
    ) -> tuple[Array, Array]:
        """Take rows that go on to their exits. Return their scores, and the exits' numbers."""
        logits, numbers = np.empty_like(alone), np.empty(len(rows), np.int64)
        going, last = np.arange(len(rows)), len(self.exits) - 1
        for number in range(last if share == 1 else 0, last + 1):
            if not len(going):
                break
            one = self.exits[number]
            found = one.joined(alone[going], reader.features(one.head.reading, rows[going]))
            logits[going], numbers[going] = found, number
            if number < last:
                sure = sureness(confidences(self._joined_head, found), one.factor)
                going = going[sure < threshold(self.thresholds, share)]
        return logits, numbers

    def smoothed_as_fast(self) -> Self:
        """Return the route for a task's head that has fast's smoothing."""
        return replace(self, config=self.config.model_copy(update={"smoothing": None}))

    def only(self, number: int) -> Self:
        """Return the route, for prediction, with just this exit."""
        return replace(self, exits=(self.exits[number],))

    def tensors(self) -> Tensors:
        tensors = {"thresholds": self.thresholds}
        for reading, matrix, bias in (one.head for one in self.exits):
            arrays = {"matrix": matrix, "bias": bias}
            tensors |= prefixed(f"exit{reading.layers}", arrays) if reading.layers else arrays
            tensors |= prefixed("private", reading.private.tensors if reading.private else {})
        return tensors

    @classmethod
    def restore(cls, config: RouteConfig, stored: Stored, encoder: SharedEncoder) -> Self:
        def head(reading: Reading, arrays: Stored) -> LinearHead:
            shape = reading.width(encoder), config.fast.width
            matrix = arrays.array("matrix", np.float32, *shape)
            return LinearHead(reading, matrix, arrays.array("bias", np.float64, shape[1]))

        sizes, exits = encoder.config.sizes, []
        for early in config.early:
            require(early.layers in sizes.exits and config.fast.labels, "an exit is out of place")
            of_exit = head(Reading(layers=early.layers), stored.under(f"exit{early.layers}"))
            exits.append(Exit(of_exit, early.weight, early.factor))
        private = Adapter.restore(stored.under("private"), sizes) if config.private else None
        last = Exit(head(Reading(config.sides, config.middle, private), stored), config.weight)
        return cls(config, stored.array("thresholds", np.float64, len(SHARES)), (*exits, last))


def calibrated(head: Head, scores: Array) -> Array:
    return np.multiply(scores, head.sharpness, dtype=np.float64)


def joined_head(fast: Head, smoothing: float | None) -> Head:
    """Return the head for scores that are calibrated already."""
    return fast.model_copy(update={"sharpness": 1.0, "smoothing": smoothing or fast.smoothing})


def exit_smoothing(fast: Head, rows: int) -> float | None:
    """Fast's mistakes must not cap the exits' confidence. Only the rule of succession does."""
    least = fast.width / max(fast.width - 1, 1) / (rows + 2)
    return least if fast.exclusive and least < fast.smoothing else None


def staying(fast: Head, scores: Array, smoothing: float | None) -> Array:
    """Return the scores to which `joined_head` gives fast's own probabilities."""
    if not smoothing:
        return calibrated(fast, scores)
    in_scope = fast.model_copy(update={"out_of_scope": None})
    return np.log(np.maximum(in_scope.probabilities(scores) - smoothing / fast.width, 1e-300))


def confidences(head: Head, scores: Array) -> Array:
    return head.confidences(head.probabilities(scores), head.decide(scores))


def sureness(confidences: Array, factor: float) -> Array:
    """Put an exit's confidences on fast's scale, so that one threshold serves all stages.

    `factor` says how well further layers repay a doubt here, against a doubt of fast's.
    """
    return 1 - factor * (1 - confidences)


def threshold(thresholds: Array, share: float) -> float:
    """A row goes on from any stage at which it is less sure than this."""
    return float(np.interp(share, SHARES, thresholds))
