"""A trained cascade: a whole `fast` model, the shared encoder, and each task's route."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from manyhead.arrays import Array, Tensors, unit_rows
from manyhead.cascade.checkpoint import EMBEDDINGS
from manyhead.cascade.encoder import EncoderConfig, SharedEncoder
from manyhead.cascade.origin import Origin
from manyhead.cascade.reading import Reader, read, unreadable
from manyhead.cascade.routing import Route, RouteConfig, calibrated, staying
from manyhead.errors import require_extra
from manyhead.fast.family import FastFamily
from manyhead.fast.family import restore as restore_fast
from manyhead.inputs import Inputs, Texts
from manyhead.model.family import Family
from manyhead.model.head import Head
from manyhead.model.novelty import NoveltyScale
from manyhead.settings import Settings
from manyhead.storage.tensors import Stored, prefixed, require


class _SavedUntuned(Settings):
    quantized: bool  # Its other settings are the shared encoder's.


class _SavedCascade(Settings):
    fast: Any
    shared: EncoderConfig
    routes: dict[str, RouteConfig]
    untuned: _SavedUntuned | None = None
    origin: Origin | None = None


@dataclass(eq=False)
class CascadeFamily(Family):
    fast: FastFamily
    shared: SharedEncoder
    routes: Mapping[str, Route]
    untuned: SharedEncoder | None = None  # The encoder before tuning, if some task reads that.
    origin: Origin | None = None  # If the encoder was tuned.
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
        return self._routed(inputs, tasks)[0]

    def _routed(self, inputs: Inputs, tasks: Sequence[str]) -> tuple[list[Array], Array]:
        """Return each task's scores, and the exit that each row took, where fast is -1."""
        routes, first = [self.routes[task] for task in tasks], self.fast.scores(inputs, tasks)
        marks, exits = self._escalated(inputs, tasks, first), np.full((len(tasks), len(inputs)), -1)
        configs = [route.config for route in routes]
        logits = [staying(c.fast, s, c.smoothing) for c, s in zip(configs, first, strict=True)]

        def send(encoder: SharedEncoder, numbers: list[int]) -> None:
            def follow(reader: Reader, chunk: range) -> None:
                for n in numbers:
                    places, share = np.flatnonzero(marks[n][sent[chunk]]), self._share(tasks[n])
                    rows = sent[chunk.start + places]
                    alone = calibrated(configs[n].fast, first[n][rows])
                    found = routes[n].follow(reader, places, alone, share)
                    logits[n][rows], exits[n, rows] = found

            sent = np.flatnonzero(np.any([marks[n] for n in numbers], axis=0))
            read(encoder, inputs.take(sent), follow)

        send(self.shared, [n for n, route in enumerate(routes) if not route.config.untuned])
        if self.untuned:
            send(self.untuned, [n for n, route in enumerate(routes) if route.config.untuned])
        return logits, exits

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
        routes = {task: r if share else r.smoothed_as_fast() for task, r in self.routes.items()}
        return replace(self, share=share, routes=routes)

    def escalates(self, inputs: Inputs, task: str) -> Array:
        return self._escalated(inputs, [task], self.fast.scores(inputs, [task]))[0]

    def on_route_of(self, row: Inputs, task: str) -> Self:
        number = int(self._routed(row, [task])[1][0, 0])
        return replace(self, routes={task: self.routes[task].only(number)}, share=1)

    def _share(self, task: str) -> float:
        return self.routes[task].config.escalate if self.share is None else self.share

    def _escalated(self, inputs: Inputs, tasks: Sequence[str], scores: list[Array]) -> list[Array]:
        routes = [self.routes[task] for task in tasks]
        unsure = [
            route.escalates(of_task, self._share(task))
            for route, task, of_task in zip(routes, tasks, scores, strict=True)
        ]
        rows, stays = np.flatnonzero(np.any(unsure, axis=0)), np.zeros(len(inputs), bool)
        stays[rows] = unreadable(self.shared, inputs.take(rows))
        return [
            marks & ~stays if route.config.keeps_unreadable else marks
            for route, marks in zip(routes, unsure, strict=True)
        ]

    def truncated(self, inputs: Inputs, task: str) -> Array:
        marks, cut = self.fast.truncated(inputs, task), self.shared.windows.truncated
        if not (inputs and self._share(task)):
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
        encoder = (self.untuned if config.untuned and self.untuned else self.shared).config
        return {
            "escalate": config.escalate,
            "escalation": points,
            "exits": [*(early.layers for early in config.early), encoder.sizes.layers],
            "quantized": encoder.quantized,
        }

    def _config(self, task: str) -> RouteConfig:
        return self.routes[task].config.model_copy(update={"escalate": self._share(task)})

    def state(self) -> tuple[dict[str, Any], Tensors]:
        fast, tensors = self.fast.state()
        tensors = prefixed("fast", tensors) | prefixed("shared", self.shared.tensors())
        for number, route in enumerate(self.routes.values()):
            tensors |= prefixed(f"route{number}", route.tensors())
        routes = {task: self._config(task).model_dump(mode="json") for task in self.routes}
        saved = {"fast": fast, "shared": self.shared.config.model_dump(), "routes": routes}
        if self.origin:
            saved["origin"] = self.origin.model_dump()
        if self.untuned:
            saved["untuned"] = {"quantized": self.untuned.config.quantized}
            tensors |= prefixed("untuned", _tunable(self.untuned.weights))
        return saved, tensors


def _tunable(weights: Tensors) -> Tensors:
    return {name: array for name, array in weights.items() if name not in EMBEDDINGS}


def restore(
    encoder: str, saved: Any, stored: Stored, heads: Sequence[Head], _: Any
) -> CascadeFamily:
    require_runtime()
    config = _SavedCascade.model_validate(saved)
    require({*config.routes} == {head.name for head in heads}, "its lists of tasks differ")
    shared, untuned = SharedEncoder.restore(config.shared, stored.under("shared")), None
    if config.untuned:
        layers = {
            name: stored.array(f"untuned.{name}", np.float16, *array.shape)
            for name, array in _tunable(shared.weights).items()
        }
        untuned = shared.changed(layers, quantized=config.untuned.quantized, joins_pairs=False)
    routes = {}
    for number, head in enumerate(heads):
        route = config.routes[head.name]
        same = (route.fast.kind, route.fast.labels) == (head.kind, head.labels)
        require(
            same and route.sides <= (head.pair and not route.private),
            "its two stages have different tasks",
        )
        require(untuned or not route.untuned, "it lacks its untuned encoder")
        routes[head.name] = Route.restore(route, stored.under(f"route{number}"), shared)
    fast = restore_fast("fast", config.fast, stored.under("fast"), heads, None)
    return CascadeFamily(fast, shared, routes, untuned, config.origin)


def require_runtime() -> None:
    require_extra("cascade", "The encoder 'cascade'", "onnx", "onnxruntime")
