"""A trained `fast` model: each task's own scores, then a small mixing matrix."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field

from manyhead.arrays import Array, Tensors
from manyhead.data.dataset import Inputs
from manyhead.fast.backbone import Backbone
from manyhead.fast.embedder import Embedder
from manyhead.fast.linear import LinearHead
from manyhead.fast.mixing import Loan, Mixer
from manyhead.fast.network import PairHead
from manyhead.fast.objective import as_logits, own_width
from manyhead.model.family import WordVectors, in_units, no_context
from manyhead.model.head import Head
from manyhead.settings import Settings
from manyhead.tensors import Stored, prefixed, require
from manyhead.text.table import Table


class _TaskConfig(Settings):
    gain: float = Field(gt=0, le=1e6)
    loans: tuple[tuple[str, Literal[0, 1] | None], ...]
    centre: float
    spread: float


class _Config(Settings):
    table: str
    max_pair_words: int = Field(ge=1, le=100_000)
    tasks: dict[str, _TaskConfig]


class FastFamily:
    encoder = "fast"

    def __init__(
        self,
        backbone: Backbone,
        mixers: Mapping[str, Mixer],
        units: Mapping[str, tuple[float, float]],
    ) -> None:
        """`units` holds the centre and spread of each regression task."""
        self._backbone, self._mixers, self._units = backbone, mixers, units
        self._embedder = Embedder(backbone.table)

    @property
    def fingerprint(self) -> str:
        return self._backbone.table.fingerprint

    @property
    def private_parts(self) -> dict[str, bool]:
        return {name: isinstance(head, PairHead) for name, head in self._backbone.heads.items()}

    def scores(self, inputs: Inputs, tasks: Sequence[str]) -> list[Array]:
        loans = [loan for task in tasks for loan in (Loan(task), *self._mixers[task].loans)]
        found = self._backbone.scores(inputs, loans)
        mixed = {task: self._mixers[task].apply(found[Loan(task)], found) for task in tasks}
        return [in_units(mixed[task], self._units.get(task)) for task in tasks]

    def embed(self, texts: list[str], normalize: bool) -> Array:
        return self._embedder.embed(texts, normalize)

    def embed_private(self, inputs: Inputs, tasks: Sequence[str]) -> list[Array]:
        found = self._backbone.scores(inputs, map(Loan, tasks))
        return [as_logits(found[Loan(task)], len(self._mixers[task].bias)) for task in tasks]

    def embed_words(self, texts: list[str], parts: Sequence[str | None]) -> list[WordVectors]:
        raise no_context(self.encoder)

    def state(self) -> tuple[dict[str, Any], Tensors]:
        table = self._backbone.table
        tensors = prefixed("table", table.tensors())
        tasks = {}
        for number, (name, mixer) in enumerate(self._mixers.items()):
            centre, spread = self._units.get(name, (0.0, 1.0))
            tasks[name] = {"gain": mixer.gain, "loans": mixer.loans}
            tasks[name] |= {"centre": centre, "spread": spread}
            tensors |= prefixed(f"task{number}", self._backbone.heads[name].tensors())
            tensors |= prefixed(f"task{number}.mix", {"bias": mixer.bias, "matrix": mixer.matrix})
        words = self._backbone.max_pair_words
        return {"table": table.pieces.kind, "max_pair_words": words, "tasks": tasks}, tensors

    @classmethod
    def restore(cls, saved: Any, stored: Stored, heads: Sequence[Head]) -> Self:
        config = _Config.model_validate(saved)
        require({*config.tasks} == {head.name for head in heads}, "its lists of tasks differ")
        table = Table.restore(stored.under("table"), config.table)
        widths = {head.name: own_width(head.kind, len(head.labels)) for head in heads}
        parts = {head.name: stored.under(f"task{number}") for number, head in enumerate(heads)}
        own: dict[str, LinearHead | PairHead] = {}
        for head in heads:
            kind = PairHead if head.pair else LinearHead
            own[head.name] = kind.restore(parts[head.name], widths[head.name], table)
        backbone = Backbone(table, own, config.max_pair_words)

        mixers, units = {}, {}
        for head in heads:
            task, mix = config.tasks[head.name], parts[head.name].under("mix")
            loans = tuple(Loan(*loan) for loan in task.loans)
            require({*loans} <= {*backbone.offers(head.name)}, "a task borrows from an unknown one")
            lent = sum(widths[loan.task] for loan in loans)
            matrix = mix.array("matrix", np.float32, lent, head.width)
            bias = mix.array("bias", np.float32, head.width)
            mixers[head.name] = Mixer(task.gain, bias, loans, matrix)
            if head.kind == "regression":
                units[head.name] = task.centre, task.spread
        return cls(backbone, mixers, units)
