"""A task's logits, from its own scores and those of its source tasks."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from manyhead.arrays import Array
from manyhead.fast.objective import as_logits
from manyhead.kernels.matrix import Matrix
from manyhead.parallel import cached_property


class SourceTask(NamedTuple):
    """A lender's own scores for the input, or for the text at `side` of a pair."""

    task: str
    side: int | None = None


@dataclass(frozen=True)
class Stacker:
    gain: float
    bias: Array
    sources: tuple[SourceTask, ...]
    matrix: Array  # From the loans' scores, side by side, to logits.

    @cached_property
    def _product(self) -> Matrix:
        return Matrix(self.matrix)

    def apply(self, own: Array, borrowed: Mapping[SourceTask, Array]) -> Array:
        logits = as_logits(own, len(self.bias)) * np.float32(self.gain)
        logits += self.bias
        if self.sources:
            logits += self._product.apply(np.hstack([borrowed[source] for source in self.sources]))
        return logits
