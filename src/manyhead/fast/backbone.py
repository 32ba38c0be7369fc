"""Every task's own scores, before any transfer between tasks."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from manyhead.arrays import Array
from manyhead.embeddings.static import EmbeddingTable
from manyhead.fast.linear_head import LinearHead
from manyhead.fast.scorer import Scorer
from manyhead.fast.stacker import SourceTask
from manyhead.inputs import Inputs
from manyhead.parallel import cached_property, importing

if TYPE_CHECKING:
    from manyhead.fast.pair_features import PairReader
    from manyhead.fast.pair_head import PairHead


class Backbone:
    def __init__(
        self,
        table: EmbeddingTable,
        heads: Mapping[str, "LinearHead | PairHead"],
        max_pair_words: int,
    ) -> None:
        self.table, self.heads, self.max_pair_words = table, heads, max_pair_words
        self.linear = {name: h for name, h in heads.items() if isinstance(h, LinearHead)}

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(list(self.linear.values()), self.table)

    @cached_property
    def _pair_reader(self) -> "PairReader":
        with importing:
            from manyhead.fast.pair_features import PairReader

        return PairReader(self.table, self.max_pair_words)

    def scores(self, inputs: Inputs, wanted: Iterable[SourceTask]) -> dict[SourceTask, Array]:
        """Return at least the wanted scores. Each text is read once, however many heads use it."""
        inputs, pair_features = Inputs.of(inputs), None
        scores: dict[SourceTask, Array] = {}
        for source in wanted:
            head = self.heads[source.task]
            if source in scores:
                continue
            if isinstance(head, LinearHead):
                texts = inputs.column(source.side or 0)
                sources = (SourceTask(name, source.side) for name in self.linear)
                scores.update(zip(sources, self._scorer.scores(texts), strict=True))
            else:
                pair_features = pair_features or self._pair_reader.features(inputs)
                scores[source] = head.scores(*pair_features)
        return scores

    def all_scores(self, inputs: Inputs, sources: Sequence[SourceTask]) -> dict[SourceTask, Array]:
        """Like `scores`, for any number of inputs."""
        batches = list(Inputs.of(inputs).map_batches(lambda batch: self.scores(batch, sources)))
        return {source: np.concatenate([batch[source] for batch in batches]) for source in sources}

    def takes_pairs(self, task: str) -> bool:
        return task not in self.linear

    def offers(self, target: str, pair: bool) -> list[SourceTask]:
        """List what other tasks can say about the target task's inputs."""
        if not pair:
            return [SourceTask(name) for name in self.linear if name != target]
        pairs = [
            SourceTask(name) for name in self.heads if name not in self.linear and name != target
        ]
        return pairs + [SourceTask(name, side) for name in self.linear for side in (0, 1)]
