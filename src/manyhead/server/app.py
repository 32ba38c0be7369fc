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
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import HTMLResponse
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException

from manyhead.errors import ManyheadError
from manyhead.model.model import Model
from manyhead.server import schemas
from manyhead.server.access import OPEN, Access
from manyhead.server.handlers import Handlers
from manyhead.server.middleware import Metrics, Middleware, refused
from manyhead.server.schemas import Refusal, parsed
from manyhead.version import __version__

_ERRORS: dict[int | str, Any] = {"4XX": {"model": schemas.Error, "description": "A bad request"}}
_PARSED_AT_ONCE = 1 << 16  # Bytes. Larger bodies are parsed on one thread, which bounds the memory.
_parser = ThreadPoolExecutor(1, "manyhead-parse")


def application(model: Model, name: str, access: Access) -> Middleware:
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
    for kind in HTTPException, Refusal, ManyheadError, Exception:
        app.add_exception_handler(kind, _error_response)
    tasks = {
        task: schemas.TaskInfo.model_validate(
            {**dict(head), "pair": head.pair, "features": head.columns.features}
            | {"text": head.columns.pair or head.columns.text}
        )
        for task, head in model.heads.items()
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

    posts = APIRouter(prefix="/v1", route_class=_JsonRoute)
    posts.post("/predict", response_model=schemas.Predictions)(answers.predict)
    posts.post("/explain", response_model=schemas.Explanations)(answers.explain)
    posts.post("/embeddings", response_model=schemas.Embeddings)(answers.embeddings)
    app.include_router(posts)
    if access.key:
        _describe_key(app.openapi())
    return Middleware(app, access, metrics)


class _JsonRoute(APIRoute):
    """Reads JSON of any content type, as `curl -d` sends it. The endpoint returns JSON as bytes."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        schema = get_type_hints(self.endpoint)["request"]

        async def respond(http: Request) -> Response:
            if len(body := http.scope["body"]) <= _PARSED_AT_ONCE:
                request = parsed(schema, body)
            else:
                request = await asyncio.wrap_future(_parser.submit(parsed, schema, body))
            return Response(await self.endpoint(request, http), media_type="application/json")

        return respond


def _describe_key(schema: dict[str, Any]) -> None:
    schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for path in schema["paths"].keys() - OPEN:
        for operation in schema["paths"][path].values():
            operation["security"] = [{"key": []}]


async def _error_response(_: Request, error: Exception) -> Response:
    match error:
        case Refusal():
            return refused(error)
        case HTTPException():
            message = f"{error.detail}. The routes are described at /openapi.json."
            return refused(Refusal(error.status_code, message), error.headers)
        case ManyheadError():
            return refused(Refusal(400, str(error).replace(" (in Python, 2-tuples)", "")))
    return refused(Refusal(500, "The server failed. Its log has the cause."))


def _policy(html: str) -> str:
    """Allow the page's own style and script, and requests to this server."""
    sources = (
        f"{tag}-src 'sha256-{base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()}'"
        for tag, code in re.findall(r"(?s)<(style|script)>(.*?)</\1>", html)
    )
    return "; ".join(["default-src 'none'", "connect-src 'self'", "img-src data:", *sources])
