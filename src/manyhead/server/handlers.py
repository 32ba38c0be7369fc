"""From a request's body to the JSON of its answer."""

import base64
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from fastapi import Request
from pydantic_core import to_json

from manyhead.arrays import Array, unit_rows
from manyhead.errors import DataError
from manyhead.inputs import Inputs
from manyhead.model.answers import PredictOptions
from manyhead.model.explanation import explanations
from manyhead.model.model import Model
from manyhead.model.registry import capabilities_of
from manyhead.server import schemas
from manyhead.server.batcher import Batcher
from manyhead.server.middleware import Metrics
from manyhead.server.novelty import NoveltyCounts
from manyhead.server.schemas import Refusal
from manyhead.server.workers import Workers

# A `fast` model does such a request in well under a millisecond, so the event loop can wait for it.
_SMALL_BYTES, _SMALL_ROWS = 4096, 16
_SMALL_EXPLAINED = 100  # Bytes. An explanation may score its input once for each.
_MOST_TOPS = 1 << 20
_MOST_SECONDS, _MOST_NEURAL_SECONDS = 60, 600  # Of work on one request.


class Handlers:
    def __init__(self, model: Model, name: str, metrics: Metrics) -> None:
        self._model, self._name, self._count = model, name, metrics.inputs.inc
        self.identity: dict[str, Any] = {
            "fingerprint": model.fingerprint,
            "revision": model.revision(),
        }
        self._widths = {name: head.width for name, head in model.heads.items()}
        self._fitting = [
            [name for name, head in model.heads.items() if head.pair == pair]
            for pair in (False, True)
        ]
        self.novelty = NoveltyCounts(model, metrics.registry)
        self._quick = capabilities_of(model.family.encoder).low_latency
        self._workers = Workers(_MOST_SECONDS if self._quick else _MOST_NEURAL_SECONDS)
        self._annotating, self._embedding = Batcher(model.records), Batcher(model.embed)

    async def predict(self, request: schemas.PredictRequest, http: Request) -> bytes:
        """Label texts, records or pairs with every task that fits."""
        tasks = tuple(dict.fromkeys(request.tasks or ())) or None
        inputs, top_k = self._inputs(request.input, tasks), request.top_k
        tops = len(inputs) * sum(min(top_k, self._widths.get(t, 0)) for t in tasks or self._widths)
        if tops > _MOST_TOPS:
            message = (
                f"The answer would list over {_MOST_TOPS:,} labels. Lower top_k, or send less."
            )
            raise Refusal(400, message, "top_k")
        options = PredictOptions(
            tasks, top_k, request.min_confidence, request.max_novelty, request.escalate
        )
        with _of_input():  # Here, or it would fail the requests that share its batch.
            self._model.heads_for(inputs, options)
        start = self.identity
        small = _is_small(http, inputs) and tops < _SMALL_BYTES
        if small and self._quick and not inputs.pair:
            answer = to_json(
                start | {"predictions": await self._annotating.answer(inputs, options)}
            )
        else:
            answer = await self._workers.run(
                http,
                small,
                inputs,
                lambda part: self._model.records(part, options),
                lambda rows: _with_rows(start, "predictions", rows),
            )
        self._count(len(inputs))
        self.novelty.add(tasks or self._fitting[inputs.pair], inputs)
        return answer

    async def embeddings(self, request: schemas.EmbeddingsRequest, http: Request) -> bytes:
        """Embed texts, as OpenAI's API does."""
        texts, part = self._inputs(request.input), request.part
        if (small := _is_small(http, texts)) and self._quick:
            answer = self._embeddings(request, await self._embedding.answer(texts, part))
        else:
            answer = await self._workers.run(
                http,
                small,
                texts,
                lambda some: self._model.embed(some, part),
                lambda rows: self._embeddings(request, np.stack(rows)),
            )
        self._count(len(texts))
        return answer

    async def explain(self, request: schemas.ExplainRequest, http: Request) -> bytes:
        """Give each word's attribution in the predictions for one input."""
        row = self._inputs(request.input, request.tasks)
        if len(text := "".join(row.texts)) > schemas.MOST_EXPLAINED:
            message = f"At most {schemas.MOST_EXPLAINED:,} characters are explained. Send a part."
            raise Refusal(400, message, "input")
        tasks, label = [*dict.fromkeys(request.tasks or ())], request.label
        answer = await self._workers.run(
            http,
            len(text.encode()) <= _SMALL_EXPLAINED,
            row,
            lambda _: [explanations(self._model, row[0], tasks, label)],
            lambda rows: to_json({**self.identity, "explanations": rows[0]}),
        )
        self._count()
        return answer

    def _inputs(self, given: Any, tasks: Sequence[str] | None = None) -> Inputs:
        with _of_input():
            return self._model.accepted(given if isinstance(given, list) else [given], tasks)

    def _embeddings(self, request: schemas.EmbeddingsRequest, vectors: Array) -> bytes:
        width, wanted = vectors.shape[1], request.dimensions
        if wanted and wanted > width:
            raise Refusal(
                400, f"The vectors have {width} dimensions. Ask for no more.", "dimensions"
            )
        if wanted and wanted < width:
            vectors = unit_rows(vectors[:, :wanted])
        packed = request.encoding_format == "base64"
        rows = (
            {
                "object": "embedding",
                "index": index,
                "embedding": base64.b64encode(row.astype("<f4")) if packed else row.tolist(),
            }
            for index, row in enumerate(vectors)
        )
        words = sum(len(text.split()) for text in self._inputs(request.input))
        start = {"object": "list", "model": self._name, **self.identity}
        usage = {"prompt_tokens": words, "total_tokens": words}
        return _with_rows({**start, "usage": usage}, "data", rows)


@contextmanager
def _of_input() -> Iterator[None]:
    try:
        yield
    except DataError as error:
        raise Refusal(400, str(error), "input") from error


def _is_small(http: Request, inputs: Inputs) -> bool:
    return len(http.scope["body"]) <= _SMALL_BYTES and len(inputs) <= _SMALL_ROWS


def _with_rows(start: dict[str, Any], key: str, rows: Iterable[Any]) -> bytes:
    """Write row by row, since one long call would hold the GIL against the event loop."""
    opening = to_json(start | {key: []}).removesuffix(b"]}")
    return b"".join([opening, b",".join([to_json(row) for row in rows]), b"]}"])
