"""Which inputs a task was trained on, in a form that cannot give them back.

Whole checksums could: whoever knows a row but for a name or a number tries every value. So a
checksum is cut until about one wrong guess in a thousand fits too.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, Self

import numpy as np

from manyhead.arrays import Array, Tensors
from manyhead.inputs import Inputs
from manyhead.storage.tensors import Stored

_BUCKETS_A_KEY, _MOST_BUCKETS = 1024, 2**32 - 1
_SIGNIFICANCE = 1e-3
_MOST_OF_A_SAMPLE = 0.8


@dataclass(frozen=True, eq=False)
class SeenInputs:
    keys: Array = field(default_factory=lambda: np.zeros(0, np.uint32))
    buckets: int = 0  # With none, the keys are those of formats 1 and 2: whole, and of `identity`.
    sampled: bool = False  # Their neural models have the keys of only a few texts.

    @classmethod
    def of(cls, *checksums: Array) -> Self:
        # With counts, NumPy sorts, which is ten times as fast as its hash table.
        distinct = np.unique_counts(np.concatenate([part.ravel() for part in checksums])).values
        if not (buckets := min(len(distinct) * _BUCKETS_A_KEY, _MOST_BUCKETS)):
            return cls()
        return cls(np.unique_counts(distinct % np.uint32(buckets)).values, buckets)

    def may_hold(self, inputs: Sequence[Any]) -> Array:
        """Mark the inputs that were trained on, and by chance a few others."""
        from manyhead.data.digests import checksums, digests, identity  # Loading needs none.

        if not len(self.keys):
            return np.zeros(len(inputs), bool)
        if not self.buckets:
            return np.isin(checksums(str(identity(item)) for item in inputs), self.keys)
        return np.isin(digests(inputs) % np.uint32(self.buckets), self.keys)

    def holds(self, inputs: Sequence[Any]) -> Array:
        """Like `may_hold`, but mark none where chance alone would mark as many.

        A sample can tell only whether the inputs are the training rows, so it marks all or none.
        """
        from manyhead.data.digests import digests

        if self.sampled:
            return np.full(len(inputs), self.overlap(Inputs.of(inputs).texts) > _MOST_OF_A_SAMPLE)
        marks = self.may_hold(inputs)
        if not (self.buckets and marks.any()):
            return marks
        count = len(np.unique(digests([*compress(inputs, marks)])))
        expected = len(inputs) * len(self.keys) / self.buckets
        # The Poisson probability of so many, which is most of that of so many or more.
        chance = count * math.log(expected) - expected - math.lgamma(count + 1)
        return marks & (count > expected and chance < math.log(_SIGNIFICANCE))

    def overlap(self, texts: Sequence[str]) -> float:
        """Return the share of the texts, or of the keys if those are fewer, that both have."""
        if self.sampled:
            return float(self.may_hold([*{*texts}]).sum() / len(self.keys))
        return float(self.holds(texts).sum() / max(min(len(self.keys), len(texts)), 1))

    def tensors(self) -> Tensors:
        return {"keys": self.keys, "buckets": np.array([self.buckets, self.sampled], np.uint32)}

    @classmethod
    def restore(cls, stored: Stored, number: int | str, sample: Sequence[int] = ()) -> Self:
        """Formats 1 and 2 have a `sample` for each task, and for `fast` all of its checksums."""
        if f"seen{number}.keys" in stored:
            buckets, sampled = stored.array(f"seen{number}.buckets", np.uint32, 2).tolist()
            keys = stored.array(f"seen{number}.keys", np.uint32, None)
            return cls(keys, buckets, bool(sampled and len(keys)))
        names = (
            name for name in (f"task{number}.seen", f"fast.task{number}.seen") if name in stored
        )
        parts = [stored.array(name, np.uint32, None) for name in names]
        keys = np.unique(np.concatenate([*parts, np.array(sample, np.uint32)]))
        return cls(keys, sampled=bool(sample and not parts))
