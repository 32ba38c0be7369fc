"""A task's logits, from its own scores, those of its source tasks, and its features."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from manyhead.arrays import Array
from manyhead.kernels.jit import affords, interpreting, is_cold
from manyhead.kernels.matrix import Matrix
from manyhead.parallel import cached_property
from manyhead.schema import Kind

if TYPE_CHECKING:
    from manyhead.runtime.records import Feature


def own_width(kind: Kind, labels: int) -> int:
    """Return how many scores a task learns.

    Ordered labels, and any two, get one score for each step from a label to the next.
    """
    if kind == "regression":
        return 1
    return labels - 1 if kind == "ordinal" or (kind, labels) == ("single-label", 2) else labels


def as_logits(scores: Array, width: int) -> Array:
    """Return one score for each label. A label's score is the sum of the steps up to it."""
    if scores.shape[1] == width:
        return scores
    logits = np.zeros((len(scores), width), scores.dtype)
    for step in range(width - 1):
        np.add(logits[:, step], 2 * scores[:, step], out=logits[:, step + 1])
    return logits


class SourceTask(NamedTuple):
    """A source task's own scores for the input, or for the text at `side` of a pair."""

    task: str
    side: int | None = None


def tokens_of(features: Iterable["Feature"], texts: Sequence[str]) -> dict["Feature", Array]:
    return {f: np.fromiter(map(f.token, texts), np.int64, len(texts)) for f in features}


@dataclass(frozen=True)
class Stacker:
    gain: float
    bias: Array
    sources: tuple[SourceTask, ...]
    matrix: Array  # From the sources' scores, side by side, to logits.
    # What each token adds to the logits. A last row of zeros is for the token -1.
    features: Mapping["Feature", Array] = field(default_factory=dict)

    @cached_property
    def _product(self) -> Matrix:
        return Matrix(self.matrix)

    def apply(
        self,
        scores: Array,
        by_source: Mapping[SourceTask, Array],
        tokens: Mapping["Feature", Array] | None = None,
    ) -> Array:
        logits = as_logits(scores, len(self.bias)) * np.float32(self.gain)
        logits += self.bias
        if self.sources:
            logits += self._transferred(np.hstack([by_source[source] for source in self.sources]))
        if tokens:
            for feature, weights in self.features.items():
                logits += weights[tokens[feature]]
        return logits

    def _transferred(self, scores: Array) -> Array:
        if is_cold() and affords(len(self.matrix) * (2e-5 + 2e-8 * len(scores) * len(self.bias))):
            with interpreting():
                return self._product.apply(scores)
        return self._product.apply(scores)
