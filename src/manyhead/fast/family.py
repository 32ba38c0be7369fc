"""A trained `fast` model: each task's own scores, then a small stacking matrix."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from manyhead.arrays import Array, Tensors
from manyhead.embeddings.static import EmbeddingTable
from manyhead.fast.backbone import Backbone
from manyhead.fast.linear_head import LinearHead
from manyhead.fast.stacker import SourceTask, Stacker, as_logits, own_width, tokens_of
from manyhead.inputs import Inputs
from manyhead.model.family import Family, WordParts, in_units
from manyhead.model.head import Head
from manyhead.model.novelty import NoveltyScale
from manyhead.model.seen import SeenInputs
from manyhead.parallel import cached_property, importing
from manyhead.schema import Label
from manyhead.settings import Settings
from manyhead.storage.tensors import Stored, prefixed, require
from manyhead.text.words import Lexicon, has_more_words

if TYPE_CHECKING:  # Labelling single texts needs neither, so they are imported on first use.
    from manyhead.embeddings.mean_pooling import MeanPooling
    from manyhead.fast.pair_head import PairHead


class _FeatureConfig(Settings):
    name: str
    values: tuple[str, ...]
    edges: tuple[float, ...] | None


class _TaskConfig(Settings):
    gain: float = Field(gt=0, le=1e6)
    sources: tuple[tuple[str, Literal[0, 1] | None], ...] = Field(alias="loans")
    centre: float
    spread: float
    weight: float = Field(ge=0, le=100)
    features: tuple[_FeatureConfig, ...] = ()


class _RetiredConfig(Settings):
    pair: bool
    width: int = Field(ge=1)


class _SavedFast(Settings):
    table: str
    max_pair_words: int = Field(ge=1, le=100_000)
    tasks: dict[str, _TaskConfig]
    retired: dict[str, _RetiredConfig]


class FastTask(NamedTuple):
    """What a task has besides its own head. `weight`, `labels` and `seen` serve later tasks."""

    stacker: Stacker
    units: tuple[float, float] | None  # A regression's centre and spread.
    weight: float  # As a source task.
    labels: Sequence[Label]
    seen: SeenInputs
    novelty: NoveltyScale | None


class FastFamily(Family):
    encoder = "fast"

    def __init__(self, backbone: Backbone, tasks: Mapping[str, FastTask]) -> None:
        """The backbone may also hold retired heads: replaced tasks that are still sources."""
        self._backbone, self._tasks = backbone, tasks
        self.table, self.max_pair_words = backbone.table, backbone.max_pair_words

    @cached_property
    def _embedder(self) -> MeanPooling:
        with importing:
            from manyhead.embeddings.mean_pooling import MeanPooling
        return MeanPooling(self.table)

    @property
    def fingerprint(self) -> str:
        return self.table.fingerprint

    @property
    def private_parts(self) -> dict[str, bool]:
        return {name: self._backbone.takes_pairs(name) for name in self._tasks}

    def scores(self, inputs: Inputs, tasks: Sequence[str]) -> list[Array]:
        chosen = [(SourceTask(name), self._tasks[name]) for name in tasks]
        sources = [source for key, task in chosen for source in (key, *task.stacker.sources)]
        raw = self._backbone.scores(inputs, sources)
        return [
            in_units(stacker.apply(raw[key], raw, tokens_of(stacker.features, inputs)), units)
            for key, (stacker, units, *_) in chosen
        ]

    def embed(self, texts: list[str], normalize: bool) -> Array:
        return self._embedder.embed(texts, normalize)

    def embed_private(self, inputs: Inputs, tasks: Sequence[str]) -> list[Array]:
        raw = self._backbone.scores(inputs, map(SourceTask, tasks))
        return [as_logits(raw[SourceTask(t)], len(self._tasks[t].stacker.bias)) for t in tasks]

    def word_parts(self, text: str, task: str) -> WordParts:
        from manyhead.fast.attributions import word_parts

        stacker, units = self._tasks[task][:2]
        ids, words = Lexicon().split([text])
        rows = {}  # The biases, and then those with each word added.
        for source in (SourceTask(task), *stacker.sources):
            head = self._backbone.linear[source.task]
            rows[source] = np.vstack([0 * head.bias, word_parts(head, self.table, ids, words)])
            rows[source] = (rows[source] + head.bias).astype(np.float32)
        scores = in_units(stacker.apply(rows[SourceTask(task)], rows), units).astype(np.float64)
        spelled = words.strings()
        return WordParts([spelled[word] for word in ids.values], scores[1:] - scores[0], scores[0])

    def common_words(self, task: str) -> list[str]:
        return self._backbone.linear[task].common.tobytes().decode("utf-8", "replace").split()

    def truncated(self, inputs: Inputs, task: str) -> Array:
        if not inputs.pair:
            return super().truncated(inputs, task)
        return inputs.any_text(partial(has_more_words, limit=self.max_pair_words))

    def novelty_scale(self, task: str) -> NoveltyScale | None:
        return self._tasks[task].novelty

    def without(
        self, names: Collection[str]
    ) -> tuple[dict[str, LinearHead | PairHead], dict[str, FastTask]]:
        """Return the other tasks, and all heads that they need, under names that are free."""
        kept = {name: task for name, task in self._tasks.items() if name not in names}
        free = (name for n in count() if (name := f"retired {n}") not in {*names, *kept})
        needed = dict.fromkeys([*kept, *(n for t in kept.values() for n, _ in t.stacker.sources)])
        keys = {name: name if name in kept else next(free) for name in needed}
        for name, task in kept.items():
            sources = tuple(SourceTask(keys[source], side) for source, side in task.stacker.sources)
            kept[name] = task._replace(stacker=replace(task.stacker, sources=sources))
        return {key: self._backbone.heads[name] for name, key in keys.items()}, kept

    def state(self) -> tuple[dict[str, Any], Tensors]:
        tensors, heads = prefixed("table", self.table.tensors()), self._backbone.heads
        tasks, retired = dict[str, dict[str, Any]](), {}
        for number, (name, task) in enumerate(self._tasks.items()):
            stacker, units, weight, _, _, novelty = task
            centre, spread = units or (0.0, 1.0)
            tasks[name] = {"gain": stacker.gain, "loans": stacker.sources, "weight": weight}
            tasks[name] |= {"centre": centre, "spread": spread}
            tensors |= prefixed(f"task{number}", heads[name].tensors())
            tensors |= prefixed(
                f"task{number}.mix", {"bias": stacker.bias, "matrix": stacker.matrix}
            )
            for place, (f, weights) in enumerate(stacker.features.items()):
                described = {"name": f.name, "values": f.values, "edges": f.edges}
                tasks[name].setdefault("features", []).append(described)
                tensors[f"task{number}.feature{place}"] = weights
            if novelty:
                tensors |= prefixed(f"task{number}.familiarity", novelty.tensors())
        for number, name in enumerate(name for name in heads if name not in tasks):
            pair, width = self._backbone.takes_pairs(name), len(heads[name].bias)
            retired[name] = {"pair": pair, "width": width}
            tensors |= prefixed(f"retired{number}", heads[name].tensors())
        config = {"table": self.table.kind, "max_pair_words": self.max_pair_words}
        return {**config, "tasks": tasks, "retired": retired}, tensors


def restore(encoder: str, saved: Any, stored: Stored, heads: Sequence[Head], _: Any) -> FastFamily:
    config = _SavedFast.model_validate(saved)
    require({*config.tasks} == {head.name for head in heads}, "its lists of tasks differ")
    require(config.tasks.keys().isdisjoint(config.retired), "a task is also retired")
    table = EmbeddingTable.restore(stored.under("table"), config.table)
    shapes = {
        head.name: (f"task{number}", head.pair, own_width(head.kind, len(head.labels)))
        for number, head in enumerate(heads)
    }
    for number, (name, old) in enumerate(config.retired.items()):
        shapes[name] = f"retired{number}", old.pair, old.width
    weights: dict[str, LinearHead | PairHead] = {}
    for name, (prefix, pair, width) in shapes.items():
        if pair:
            from manyhead.fast.pair_head import PairHead
        weights[name] = (PairHead if pair else LinearHead).restore(
            stored.under(prefix), width, table
        )
    backbone = Backbone(table, weights, config.max_pair_words)

    tasks = {}
    for head in heads:
        task, arrays = config.tasks[head.name], stored.under(shapes[head.name][0])
        sources = tuple(SourceTask(*source) for source in task.sources)
        offers = backbone.offers(head.name, head.pair)
        require({*sources} <= {*offers}, "a task has an unknown source task")
        columns = sum(len(weights[source.task].bias) for source in sources)
        matrix = arrays.array("mix.matrix", np.float32, columns, head.width)
        bias = arrays.array("mix.bias", np.float32, head.width)
        units = (task.centre, task.spread) if head.kind == "regression" else None
        features = {}
        for place, own in enumerate(task.features):
            from manyhead.runtime.records import Feature

            feature = Feature(own.name, own.values, own.edges)
            shape = feature.count + 1, head.width
            features[feature] = arrays.array(f"feature{place}", np.float32, *shape)
        stacker = Stacker(task.gain, bias, sources, matrix, features)
        width = table.dimensions * (1 + head.pair)
        novelty = NoveltyScale.restore(arrays.under("familiarity"), head.kind, width)
        tasks[head.name] = FastTask(stacker, units, task.weight, head.labels, head.seen, novelty)
    return FastFamily(backbone, tasks)
