"""A trained cascade: a whole `fast` model, the shared encoder, and each task's routes."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from manyhead.arrays import Array, Tensors, unit_rows
from manyhead.cascade.adapter import Adapter
from manyhead.cascade.encoder import EncoderConfig, SharedEncoder
from manyhead.cascade.routing import SHARES, Route, RouteConfig, calibrated, features_by, unreadable
from manyhead.errors import require_extra
from manyhead.fast.family import FastFamily
from manyhead.fast.family import restore as restore_fast
from manyhead.inputs import Inputs, Texts
from manyhead.model.family import Family
from manyhead.model.head import Head
from manyhead.model.novelty import NoveltyScale
from manyhead.settings import Settings
from manyhead.storage.tensors import Stored, prefixed, require


class _SavedCascade(Settings):
    fast: Any
    shared: EncoderConfig
    routes: dict[str, RouteConfig]


@dataclass(eq=False)
class CascadeFamily(Family):
    fast: FastFamily
    shared: SharedEncoder
    routes: Mapping[str, Route]
    share: float | None = None  # In place of each task's own.
    # Rows a second at each of a route's `scores`, as training timed them. They are not saved.
    speeds: Mapping[str, Sequence[float]] = field(default_factory=dict)

    encoder = "cascade"
    truncates_texts = True

    def __post_init__(self) -> None:
        self.table = self.fast.table

    @property
    def fingerprint(self) -> str:
        both = self.shared.fingerprint + self.fast.fingerprint
        return hashlib.sha256(both.encode()).hexdigest()[:16]

    @property
    def private_parts(self) -> Mapping[str, bool]:
        return self.fast.private_parts

    def scores(self, inputs: Inputs, tasks: Sequence[str]) -> list[Array]:
        routes, first = [self.routes[task] for task in tasks], self.fast.scores(inputs, tasks)
        marks = self._escalated(inputs, routes, first)
        logits = [calibrated(route.config.fast, s) for route, s in zip(routes, first, strict=True)]
        if len(rows := np.flatnonzero(np.any(marks, axis=0))):
            readings, sent = [route.reading for route in routes], [m[rows] for m in marks]
            for n, features in enumerate(
                features_by(self.shared, inputs.take(rows), readings, sent)
            ):
                logits[n][marks[n]] = routes[n].joined(logits[n][marks[n]], features)
        return logits

    def embed(self, texts: list[str], normalize: bool) -> Array:
        vectors = self.shared.vectors(Texts(texts))
        return unit_rows(vectors) if normalize else vectors

    def embed_private(self, inputs: Inputs, tasks: Sequence[str]) -> list[Array]:
        return self.fast.embed_private(inputs, tasks)

    def embed_others(self, inputs: Inputs) -> list[Array]:
        return [self.fast.embed(inputs.texts, False)]

    def novelty_scale(self, task: str) -> NoveltyScale | None:
        return self.fast.novelty_scale(task)

    def first_stage(self) -> tuple[FastFamily, dict[str, Head]]:
        return self.fast, {name: route.config.fast for name, route in self.routes.items()}

    def escalating(self, share: float) -> Self:
        return replace(self, share=share)

    def escalates(self, inputs: Inputs, task: str) -> Array:
        return self._escalated(inputs, [self.routes[task]], self.fast.scores(inputs, [task]))[0]

    def _escalated(self, inputs: Inputs, routes: list[Route], scores: list[Array]) -> list[Array]:
        unsure = [route.escalates(s, self.share) for route, s in zip(routes, scores, strict=True)]
        rows, stays = np.flatnonzero(np.any(unsure, axis=0)), np.zeros(len(inputs), bool)
        stays[rows] = unreadable(self.shared, inputs.take(rows))
        return [
            marks & ~stays if route.config.keeps_unreadable else marks
            for route, marks in zip(routes, unsure, strict=True)
        ]

    def truncated(self, inputs: Inputs, task: str) -> Array:
        marks, cut = self.fast.truncated(inputs, task), self.shared.windows.truncated
        if not (inputs and self._config(task).escalate):
            return marks
        rows = np.flatnonzero(self.escalates(inputs, task))
        sent = inputs.take(rows)
        if self.routes[task].config.sides:
            marks[rows] |= sent.any_text(lambda texts: cut(Texts(texts)))
        else:
            marks[rows] |= cut(sent)
        return marks

    def routing(self, task: str) -> dict[str, Any]:
        config = self._config(task)
        points = [{"escalate": share, "score": score} for share, score in config.scores]
        quantized = self.shared.config.quantized
        return {"escalate": config.escalate, "escalation": points, "quantized": quantized}

    def _config(self, task: str) -> RouteConfig:
        config = self.routes[task].config
        return config if self.share is None else config.model_copy(update={"escalate": self.share})

    def state(self) -> tuple[dict[str, Any], Tensors]:
        fast, tensors = self.fast.state()
        tensors = prefixed("fast", tensors) | prefixed("shared", self.shared.tensors())
        for number, route in enumerate(self.routes.values()):
            arrays = {"thresholds": route.thresholds, "matrix": route.matrix, "bias": route.bias}
            arrays |= prefixed("private", route.private.tensors if route.private else {})
            tensors |= prefixed(f"route{number}", arrays)
        routes = {task: self._config(task).model_dump(mode="json") for task in self.routes}
        return {"fast": fast, "shared": self.shared.config.model_dump(), "routes": routes}, tensors


def restore(
    encoder: str, saved: Any, stored: Stored, heads: Sequence[Head], _: Any
) -> CascadeFamily:
    require_runtime()
    config = _SavedCascade.model_validate(saved)
    require({*config.routes} == {head.name for head in heads}, "its lists of tasks differ")
    routes, width = {}, config.shared.modules.width(config.shared.sizes.width)
    for number, head in enumerate(heads):
        route, arrays = config.routes[head.name], stored.under(f"route{number}")
        same = (route.fast.kind, route.fast.labels) == (head.kind, head.labels)
        require(
            same and route.sides <= (head.pair and not route.private),
            "its two stages have different tasks",
        )
        inputs = 4 * width + 1 if route.sides else width + route.middle * config.shared.sizes.width
        routes[head.name] = Route(
            route,
            arrays.array("thresholds", np.float64, len(SHARES)),
            arrays.array("matrix", np.float32, inputs, head.width),
            arrays.array("bias", np.float64, head.width),
            Adapter.restore(arrays.under("private"), config.shared.sizes)
            if route.private
            else None,
        )
    fast = restore_fast("fast", config.fast, stored.under("fast"), heads, None)
    return CascadeFamily(fast, SharedEncoder.restore(config.shared, stored.under("shared")), routes)


def require_runtime() -> None:
    require_extra("cascade", "The encoder 'cascade'", "onnx", "onnxruntime")
