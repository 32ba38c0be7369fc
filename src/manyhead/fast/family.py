"""A trained `fast` model: each task's own scores, then a small mixing matrix."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field

from manyhead.arrays import Array, Tensors
from manyhead.data.dataset import Inputs
from manyhead.embeddings.mean_pooling import Embedder
from manyhead.embeddings.static import Table
from manyhead.fast.attributions import word_parts
from manyhead.fast.backbone import Backbone
from manyhead.fast.linear_head import LinearHead
from manyhead.fast.objective import as_logits, own_width
from manyhead.fast.pair_head import PairHead
from manyhead.fast.stacking import Loan, Mixer
from manyhead.model.family import WordParts, WordVectors, in_units, no_context
from manyhead.model.head import Head
from manyhead.settings import Settings
from manyhead.storage.tensors import Stored, prefixed, require
from manyhead.text.words import Lexicon


class _TaskConfig(Settings):
    gain: float = Field(gt=0, le=1e6)
    loans: tuple[tuple[str, Literal[0, 1] | None], ...]
    centre: float
    spread: float
    weight: float = Field(ge=0, le=100)


class _RetiredConfig(Settings):
    pair: bool
    width: int = Field(ge=1)


class _Config(Settings):
    table: str
    max_pair_words: int = Field(ge=1, le=100_000)
    tasks: dict[str, _TaskConfig]
    retired: dict[str, _RetiredConfig]


class Trained(NamedTuple):
    """What a task has besides its own head. The last two serve tasks that are added later."""

    mixer: Mixer
    units: tuple[float, float] | None  # A regression's centre and spread.
    weight: float  # As a lender.
    seen: Array  # The digests of its training inputs.


class FastFamily:
    encoder = "fast"

    def __init__(self, backbone: Backbone, tasks: Mapping[str, Trained]) -> None:
        """The backbone may also hold retired heads: replaced tasks that others still borrow."""
        self._backbone, self._tasks = backbone, tasks
        self.table, self.max_pair_words = backbone.table, backbone.max_pair_words
        self._embedder = Embedder(backbone.table)

    @property
    def fingerprint(self) -> str:
        return self.table.fingerprint

    @property
    def private_parts(self) -> dict[str, bool]:
        return {name: self._backbone.takes_pairs(name) for name in self._tasks}

    def scores(self, inputs: Inputs, tasks: Sequence[str]) -> list[Array]:
        chosen = [(Loan(name), self._tasks[name]) for name in tasks]
        loans = [loan for own, task in chosen for loan in (own, *task.mixer.loans)]
        found = self._backbone.scores(inputs, loans)
        return [in_units(task.mixer.apply(found[own], found), task.units) for own, task in chosen]

    def embed(self, texts: list[str], normalize: bool) -> Array:
        return self._embedder.embed(texts, normalize)

    def embed_private(self, inputs: Inputs, tasks: Sequence[str]) -> list[Array]:
        found = self._backbone.scores(inputs, map(Loan, tasks))
        return [as_logits(found[Loan(t)], len(self._tasks[t].mixer.bias)) for t in tasks]

    def embed_words(self, texts: list[str], parts: Sequence[str | None]) -> list[WordVectors]:
        raise no_context(self.encoder)

    def word_parts(self, text: str, task: str) -> WordParts:
        mixer, units = self._tasks[task][:2]
        ids, words = Lexicon().split([text])
        rows = {}  # The biases, and then those with each word added.
        for loan in (Loan(task), *mixer.loans):
            head = self._backbone.linear[loan.task]
            rows[loan] = np.vstack([0 * head.bias, word_parts(head, self.table, ids, words)])
            rows[loan] = (rows[loan] + head.bias).astype(np.float32)
        scores = in_units(mixer.apply(rows[Loan(task)], rows), units).astype(np.float64)
        spelled = words.strings()
        return WordParts([spelled[word] for word in ids.values], scores[1:] - scores[0], scores[0])

    def common_words(self, task: str) -> list[str]:
        return self._backbone.linear[task].common.tobytes().decode("utf-8", "replace").split()

    def without(
        self, names: Collection[str]
    ) -> tuple[dict[str, LinearHead | PairHead], dict[str, Trained]]:
        """Return the other tasks, and all heads that they need, under names that are free."""
        kept = {name: task for name, task in self._tasks.items() if name not in names}
        free = (name for n in count() if (name := f"retired {n}") not in {*names, *kept})
        needed = dict.fromkeys([*kept, *(n for t in kept.values() for n, _ in t.mixer.loans)])
        keys = {name: name if name in kept else next(free) for name in needed}
        for name, task in kept.items():
            loans = tuple(Loan(keys[lender], side) for lender, side in task.mixer.loans)
            kept[name] = task._replace(mixer=replace(task.mixer, loans=loans))
        return {key: self._backbone.heads[name] for name, key in keys.items()}, kept

    def state(self) -> tuple[dict[str, Any], Tensors]:
        tensors, heads = prefixed("table", self.table.tensors()), self._backbone.heads
        tasks, retired = {}, {}
        for number, (name, (mixer, units, weight, seen)) in enumerate(self._tasks.items()):
            centre, spread = units or (0.0, 1.0)
            tasks[name] = {"gain": mixer.gain, "loans": mixer.loans, "weight": weight}
            tasks[name] |= {"centre": centre, "spread": spread}
            tensors |= prefixed(f"task{number}", {**heads[name].tensors(), "seen": seen})
            tensors |= prefixed(f"task{number}.mix", {"bias": mixer.bias, "matrix": mixer.matrix})
        for number, name in enumerate(name for name in heads if name not in tasks):
            pair, width = self._backbone.takes_pairs(name), len(heads[name].bias)
            retired[name] = {"pair": pair, "width": width}
            tensors |= prefixed(f"retired{number}", heads[name].tensors())
        config = {"table": self.table.kind, "max_pair_words": self.max_pair_words}
        return {**config, "tasks": tasks, "retired": retired}, tensors

    @classmethod
    def restore(cls, saved: Any, stored: Stored, heads: Sequence[Head]) -> Self:
        config = _Config.model_validate(saved)
        require({*config.tasks} == {head.name for head in heads}, "its lists of tasks differ")
        require(config.tasks.keys().isdisjoint(config.retired), "a task is also retired")
        table = Table.restore(stored.under("table"), config.table)
        shapes = {
            head.name: (f"task{number}", head.pair, own_width(head.kind, len(head.labels)))
            for number, head in enumerate(heads)
        }
        for number, (name, old) in enumerate(config.retired.items()):
            shapes[name] = f"retired{number}", old.pair, old.width
        own: dict[str, LinearHead | PairHead] = {}
        for name, (prefix, pair, width) in shapes.items():
            kind = PairHead if pair else LinearHead
            own[name] = kind.restore(stored.under(prefix), width, table)
        backbone = Backbone(table, own, config.max_pair_words)

        tasks = {}
        for head in heads:
            task, arrays = config.tasks[head.name], stored.under(shapes[head.name][0])
            loans = tuple(Loan(*loan) for loan in task.loans)
            offers = backbone.offers(head.name, head.pair)
            require({*loans} <= {*offers}, "a task borrows from an unknown one")
            lent = sum(len(own[loan.task].bias) for loan in loans)
            matrix = arrays.array("mix.matrix", np.float32, lent, head.width)
            bias = arrays.array("mix.bias", np.float32, head.width)
            units = (task.centre, task.spread) if head.kind == "regression" else None
            mixer, seen = (
                Mixer(task.gain, bias, loans, matrix),
                arrays.array("seen", np.uint32, None),
            )
            tasks[head.name] = Trained(mixer, units, task.weight, seen)
        return cls(backbone, tasks)
