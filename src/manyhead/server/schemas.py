"""What the routes take and give, and their limits."""

import re
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import from_json

from manyhead.schema import Label

MOST_BYTES = 8 << 20
MOST_INPUTS = 2048
MOST_EXPLAINED = 2000  # Characters.
_MOST_VALUES = 32 * MOST_INPUTS  # Only records with many keys come near it.

_TOKEN_IDS = (
    "input holds token ids, which belong to another model's tokenizer. Send text. In LangChain, "
    "pass check_embedding_ctx_length=False."
)


class Refusal(Exception):
    """A request that is answered with an error."""

    def __init__(self, status: int, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.status, self.param = status, param


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


_Record = Annotated[
    dict[str, Any], Field(description="A task's columns, or a pair as text_a and text_b.")
]


def _list_of(kind: Any) -> Any:
    return Annotated[list[kind], Field(min_length=1, max_length=MOST_INPUTS, fail_fast=True)]


_Texts: Any = _list_of(str)
_Records: Any = _list_of(_Record)
_Names: Any = _list_of(str)
_Ignored = Annotated[str | None, Field(description="Ignored: a server has one model.")]


class PredictRequest(_Body):
    input: str | _Record | _Texts | _Records = Field(examples=["Where is my card?"])
    tasks: _Names | None = Field(None, description="By default all that fit the input.")
    top_k: int = Field(1, ge=1, strict=True)
    min_confidence: float | None = Field(None, ge=0, le=1, strict=True)
    max_novelty: float | None = Field(None, ge=0, le=1, strict=True)
    escalate: float | None = Field(
        None, ge=0, le=1, strict=True, description="For a cascade: the share of its encoder's work."
    )
    model: _Ignored = None


class ExplainRequest(_Body):
    input: str | _Record = Field(examples=["Where is my card?"])
    tasks: _Names | None = Field(None, description="By default all that fit the input.")
    label: Label | None = Field(None, description="By default the likeliest.")
    model: _Ignored = None


class EmbeddingsRequest(_Body):
    input: str | _Texts = Field(examples=["Where is my card?"])
    encoding_format: Literal["float", "base64"] | None = "float"
    dimensions: int | None = Field(None, ge=1, strict=True)
    part: str = Field("shared", description="shared, all, or a task's name.")
    model: _Ignored = None
    user: str | None = Field(None, description="Ignored.")


class _Identified(BaseModel):
    fingerprint: str = Field(description="A digest of the shared part.")
    revision: str = Field(description="A digest of the whole model.")


class Record(BaseModel):
    value: Label | list[Label] | None
    confidence: float | None
    top: list[tuple[Label, float]]
    path: list[Label] | None = Field(None, description="Only where labels have parents.")
    novelty: float | None = Field(None, description="Only where the answer depends on it.")
    truncated: bool | None = Field(None, description="Only where just the start was read.")


class Predictions(_Identified):
    predictions: list[dict[str, Record]]


class Explanations(_Identified):
    explanations: dict[str, dict[str, Any]]


class EmbeddingRow(BaseModel):
    object: Literal["embedding"]
    index: int
    embedding: list[float] | str


class Usage(BaseModel):
    prompt_tokens: int
    total_tokens: int


class Embeddings(_Identified):
    object: Literal["list"]
    model: str
    usage: Usage
    data: list[EmbeddingRow]


class TaskInfo(BaseModel):
    kind: str
    pair: bool
    text: list[str] = Field(description="The keys of a record's texts.")
    features: list[str] = Field(description="Those of its features.")
    labels: list[Label]
    min_confidence: float
    max_novelty: float | None
    label_confidences: list[float] = Field(
        description="Each label's own threshold, if any has one."
    )
    parent_confidence: float | None
    paths: list[list[Label]] = Field(description="Each label's, if any has a parent.")


class ModelInfo(_Identified):
    id: str
    object: Literal["model"] = "model"
    created: int
    owned_by: str = "manyhead"
    tasks: dict[str, TaskInfo]


class Models(BaseModel):
    object: Literal["list"] = "list"
    data: list[ModelInfo]


class ErrorDetail(BaseModel):
    message: str
    type: str
    param: str | None
    code: str | None


class Error(BaseModel):
    error: ErrorDetail


_Request = TypeVar("_Request", bound=_Body)


def _check_values(body: bytes) -> None:
    """Count values by their marks, since parsing a million of them would hold the GIL for long."""
    parts = body.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"', 4 * _MOST_VALUES)
    if sum(map(b"".join(parts[::2]).count, b",[{")) > _MOST_VALUES:
        if re.search(rb'"input"\s*:\s*\[[\s\[]*+\d', body):
            raise Refusal(400, _TOKEN_IDS, "input")
        raise Refusal(400, "The body has too many values. Send fewer inputs, or fewer keys.")


def parsed(kind: type[_Request], body: bytes) -> _Request:
    if len(body) > _MOST_VALUES:
        _check_values(body)
    try:
        return kind.model_validate(from_json(body))
    except ValidationError as error:
        faults = error.errors(include_url=False, include_context=False)
    except ValueError as error:
        raise Refusal(400, f"Invalid JSON: {error}. Send one JSON object, in UTF-8.") from error
    if not faults[0]["loc"]:
        raise Refusal(400, "The body is no object. Send one JSON object, in UTF-8.")
    if extra := [f for f in faults if f["type"] == "extra_forbidden" and len(f["loc"]) == 1]:
        name, known = str(extra[0]["loc"][0])[:60], ", ".join(kind.model_fields)
        raise Refusal(400, f"Unknown key {name!r}. Choose from: {known}.", name)
    name, first = str(faults[0]["loc"][0]), faults[0]
    if name == "input" and first["type"] != "missing":
        raise Refusal(400, _wrong_input(kind, first["input"]), name)
    raise Refusal(400, f"{name}: {first['msg']}.", name)


def _wrong_input(kind: type[_Body], given: Any) -> str:
    pair = '{"text_a": "...", "text_b": "..."}'
    if kind is ExplainRequest:
        return f"input must be one text, one record, or one pair as {pair}."
    if isinstance(given, list) and len(given) > MOST_INPUTS and type(given[0]) is not int:
        return (
            f"input has {len(given):,} items, and the limit is {MOST_INPUTS:,}. Send it in parts."
        )
    if kind is PredictRequest:
        return (
            f"input must be a text, an object (a record, or a pair as {pair}), or a list of one "
            "or more of either kind."
        )
    while isinstance(given, list) and given:
        given = given[0]
        if type(given) is int:
            return _TOKEN_IDS
    return "input must be a text, or a list of one or more texts."
