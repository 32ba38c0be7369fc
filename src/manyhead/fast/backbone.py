"""Every task's own scores, before the tasks borrow from each other."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial

import numpy as np

from manyhead.arrays import Array
from manyhead.data.dataset import Inputs
from manyhead.embeddings.static import EmbeddingTable
from manyhead.fast.linear_head import LinearHead
from manyhead.fast.pair_features import AlignedPairs, UnitWords
from manyhead.fast.pair_head import PairHead
from manyhead.fast.scorer import Scorer
from manyhead.fast.stacker import SourceTask
from manyhead.model.batches import map_batches
from manyhead.parallel import cached_property
from manyhead.text.caches import CachePool


class Backbone:
    def __init__(
        self, table: EmbeddingTable, heads: Mapping[str, LinearHead | PairHead], max_pair_words: int
    ) -> None:
        self.table, self.heads, self.max_pair_words = table, heads, max_pair_words
        self.linear = {name: h for name, h in heads.items() if isinstance(h, LinearHead)}
        self._words = CachePool(partial(UnitWords, table))

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(list(self.linear.values()), self.table)

    def scores(self, inputs: Inputs, wanted: Iterable[SourceTask]) -> dict[SourceTask, Array]:
        """Return at least the wanted scores. Each text is read once, however many heads use it."""
        found: dict[SourceTask, Array] = {}
        pair_features = None
        for source in wanted:
            head = self.heads[source.task]
            if source in found:
                continue
            if isinstance(head, LinearHead):
                texts = inputs if source.side is None else [pair[source.side] for pair in inputs]
                sources = (SourceTask(name, source.side) for name in self.linear)
                found.update(zip(sources, self._scorer.scores(texts), strict=True))
                continue
            if pair_features is None:
                with self._words.borrowed() as words:
                    pairs = AlignedPairs(inputs, words, self.max_pair_words)
                    pair_features = (
                        pairs.dense(np.arange(pairs.count)),
                        pairs.sparse(0, pairs.count),
                    )
            found[source] = head.scores(*pair_features)
        return found

    def all_scores(self, inputs: Inputs, sources: Sequence[SourceTask]) -> dict[SourceTask, Array]:
        """Like `scores`, for any number of inputs."""
        batches = list(map_batches(lambda batch: self.scores(batch, sources), inputs))
        return {source: np.concatenate([batch[source] for batch in batches]) for source in sources}

    def takes_pairs(self, task: str) -> bool:
        return task not in self.linear

    def offers(self, borrower: str, pair: bool) -> list[SourceTask]:
        """List what other tasks can say about the borrower's inputs."""
        if not pair:
            return [SourceTask(name) for name in self.linear if name != borrower]
        pairs = [
            SourceTask(name) for name in self.heads if name not in self.linear and name != borrower
        ]
        return pairs + [SourceTask(name, side) for name in self.linear for side in (0, 1)]
