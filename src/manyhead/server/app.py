"""The routes, and their OpenAPI schema."""

import base64
import hashlib
import re
import time
from collections.abc import Awaitable, Callable
from importlib import resources
from typing import Any

import prometheus_client
from fastapi import FastAPI, Request, Response
from fastapi.openapi.utils import get_openapi
from fastapi.responses import HTMLResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from manyhead.errors import ManyheadError
from manyhead.model.model import Model, heads_of
from manyhead.progress import log
from manyhead.server import schemas
from manyhead.server.handlers import Handlers
from manyhead.server.middleware import OPEN, Metrics, Middleware, refused
from manyhead.server.schemas import Refusal
from manyhead.version import __version__

_ERRORS: dict[int | str, Any] = {"4XX": {"model": schemas.Error, "description": "A bad request"}}


def application(model: Model, name: str, key: str | None) -> ASGIApp:
    metrics = Metrics()
    answers = Handlers(model, name, metrics)
    # FastAPI's own pages of documentation would load scripts from another site.
    app = FastAPI(docs_url=None, redoc_url=None, redirect_slashes=False, responses=_ERRORS)
    app.add_exception_handler(HTTPException, _no_route)
    tasks = {
        task: schemas.TaskInfo(kind=head.kind, pair=head.pair, labels=list(head.labels))
        for task, head in heads_of(model).items()
    }
    info = schemas.ModelInfo(id=name, created=int(time.time()), tasks=tasks, **answers.identity)
    html = resources.files(__package__).joinpath("page.html").read_text("utf-8")

    @app.get("/v1/models", summary="List the one model, with its tasks")
    async def models() -> schemas.Models:
        return schemas.Models(data=[info])

    @app.get("/v1/models/{asked:path}", include_in_schema=False)
    async def one_model(asked: str) -> schemas.ModelInfo:
        if asked != name:
            raise HTTPException(404, f"This server has only the model {name!r}")
        return info

    @app.head("/healthz", include_in_schema=False)
    @app.get("/healthz", summary="Answer as long as the server runs")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/metrics", include_in_schema=False)
    async def measured() -> Response:
        text = prometheus_client.generate_latest(metrics.registry)
        return Response(text, media_type=prometheus_client.CONTENT_TYPE_LATEST)

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return HTMLResponse(html, headers={"Content-Security-Policy": _policy(html)})

    posts = {
        "/v1/predict": _Post(answers.predict, "Label texts or pairs with every task that fits"),
        "/v1/explain": _Post(answers.explain, "Give each word's part in the answers to one input"),
        "/v1/embeddings": _Post(answers.embeddings, "Embed texts, as OpenAI's API does"),
    }
    bodies: dict[str, tuple[type[BaseModel], type[BaseModel]]] = {
        "/v1/predict": (schemas.PredictRequest, schemas.Predictions),
        "/v1/explain": (schemas.ExplainRequest, schemas.Explanations),
        "/v1/embeddings": (schemas.EmbeddingsRequest, schemas.Embeddings),
    }
    described = FastAPI(responses=_ERRORS)
    for path, post in posts.items():
        app.add_route(path, post, ["POST"])  # type: ignore[arg-type]
        described.post(path, summary=post.summary)(_signature(*bodies[path]))
    schema = get_openapi(
        title="manyhead", version=__version__, routes=[*described.routes, *app.routes]
    )
    app.openapi = lambda: _guarded(schema) if key else schema  # type: ignore[method-assign]

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        # FastAPI's layers cost as much as a small request's whole answer.
        direct = posts.get(scope["path"]) if "body" in scope else None
        await (direct or app)(scope, receive, send)

    return Middleware(route, key, metrics)


class _Post:
    def __init__(self, answer: Callable[[bytes], Awaitable[bytes]], summary: str) -> None:
        self._answer, self.summary = answer, summary

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = Response(await self._answer(scope["body"]), media_type="application/json")
        except Refusal as refusal:
            response = refused(refusal)
        except ManyheadError as error:
            response = refused(Refusal(400, str(error).replace(" (in Python, 2-tuples)", "")))
        except Exception:
            log.exception(f"A request to {scope['path']} failed.")
            response = refused(Refusal(500, "The server failed. Its log has the cause."))
        await response(scope, receive, send)


def _signature(takes: type[BaseModel], gives: type[BaseModel]) -> Callable[..., Any]:
    """Return a function from whose annotations FastAPI describes a route."""

    def post(body: Any) -> Any: ...

    post.__annotations__ = {"body": takes, "return": gives}
    return post


def _guarded(schema: dict[str, Any]) -> dict[str, Any]:
    schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for path in schema["paths"].keys() - OPEN:
        for operation in schema["paths"][path].values():
            operation["security"] = [{"key": []}]
    return schema


async def _no_route(request: Request, error: Any) -> Response:
    message = f"{error.detail}. The routes are described at /openapi.json."
    return refused(Refusal(error.status_code, message), error.headers)


def _policy(html: str) -> str:
    """Allow the page's own style and script, and requests to this server."""
    sources = (
        f"{tag}-src 'sha256-{base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()}'"
        for tag, code in re.findall(r"(?s)<(style|script)>(.*?)</\1>", html)
    )
    return "; ".join(["default-src 'none'", "connect-src 'self'", "img-src data:", *sources])
