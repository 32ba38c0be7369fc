"""The routes, and their OpenAPI schema."""

import asyncio
import base64
import hashlib
import re
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from importlib import resources
from typing import Any, get_type_hints

import prometheus_client
from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse
from fastapi.routing import APIRoute
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from manyhead.errors import ManyheadError
from manyhead.model.model import Model, heads_of
from manyhead.progress import log
from manyhead.server import schemas
from manyhead.server.handlers import Handlers
from manyhead.server.middleware import OPEN, Metrics, Middleware, refused
from manyhead.server.schemas import Refusal, parsed
from manyhead.version import __version__

_ERRORS: dict[int | str, Any] = {"4XX": {"model": schemas.Error, "description": "A bad request"}}
_PARSED_AT_ONCE = 1 << 16  # Bytes. Larger bodies are parsed on one thread, which bounds the memory.
_parser = ThreadPoolExecutor(1, "manyhead-parse")


def application(model: Model, name: str, key: str | None) -> ASGIApp:
    metrics = Metrics()
    answers = Handlers(model, name, metrics)
    # FastAPI's own pages of documentation would load scripts from another site.
    app = FastAPI(
        title="manyhead",
        version=__version__,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        responses=_ERRORS,
    )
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
        await answers.novelty.update()
        text = prometheus_client.generate_latest(metrics.registry)
        return Response(text, media_type=prometheus_client.CONTENT_TYPE_LATEST)

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return HTMLResponse(html, headers={"Content-Security-Policy": _policy(html)})

    def post(path: str, answer: Callable[..., Any], gives: type[BaseModel]) -> None:
        app.router.add_api_route(
            path, answer, methods=["POST"], response_model=gives, route_class_override=_Post
        )

    post("/v1/predict", answers.predict, schemas.Predictions)
    post("/v1/explain", answers.explain, schemas.Explanations)
    post("/v1/embeddings", answers.embeddings, schemas.Embeddings)
    if key:
        _describe_key(app.openapi())
    posts = {route.path: route for route in app.routes if isinstance(route, _Post)}

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        # FastAPI's layers would add half to what a small request costs.
        if "body" in scope and (direct := posts.get(scope["path"])):
            await (await direct.respond(Request(scope, receive)))(scope, receive, send)
        else:
            await app(scope, receive, send)

    return Middleware(route, key, metrics)


class _Post(APIRoute):
    """A route that reads JSON of any content type, and whose endpoint returns JSON as bytes."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        self._takes = get_type_hints(self.endpoint)["request"]
        return self.respond

    async def respond(self, http: Request) -> Response:
        try:
            if len(body := http.scope["body"]) <= _PARSED_AT_ONCE:
                request = parsed(self._takes, body)
            else:
                request = await asyncio.wrap_future(_parser.submit(parsed, self._takes, body))
            return Response(await self.endpoint(request, http), media_type="application/json")
        except Refusal as refusal:
            return refused(refusal)
        except ManyheadError as error:
            return refused(Refusal(400, str(error).replace(" (in Python, 2-tuples)", "")))
        except Exception:
            log.exception(f"A request to {self.path} failed.")
            return refused(Refusal(500, "The server failed. Its log has the cause."))


def _describe_key(schema: dict[str, Any]) -> None:
    schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for path in schema["paths"].keys() - OPEN:
        for operation in schema["paths"][path].values():
            operation["security"] = [{"key": []}]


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
