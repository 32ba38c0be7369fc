"""The one list of a task's options, with their checks."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import Field, GetPydanticSchema, field_validator, model_validator

from manyhead.io.table import Reading
from manyhead.schema import Columns, Kind, Label
from manyhead.settings import Settings

Format: TypeAlias = Literal[
    "csv", "tsv", "json", "jsonl", "parquet", "xlsx", "fasttext", "rasa", "lines"
]


def _kept_as(kind: Any) -> GetPydanticSchema:
    """Type checkers go by what a user may give, and pydantic by what the validators make of it."""
    return GetPydanticSchema(lambda _, schema_of: schema_of(kind))


_Names: TypeAlias = Annotated[Sequence[str], _kept_as(tuple[str, ...])]
_Labels: TypeAlias = Annotated[Sequence[Label], _kept_as(tuple[Label, ...])]
_Described: TypeAlias = Annotated[
    Iterable[Label] | os.PathLike[str], _kept_as(dict[Label, str] | str)
]


class TaskOptions(Settings):
    """The options of `Task`, which describes them. On the command line, they come as strings."""

    labels: _Described | None = None  # A path, until the data is loaded.
    parents: Mapping[Any, Label] = Field(default={})
    aliases: Mapping[Any, Label] = Field(default={})
    strays: Literal["error", "skip"] = "error"
    catch_all: Label | None = None
    text: _Names = ()
    pair: tuple[str, str] | None = None
    features: _Names = ()
    label: _Names = ()
    kind: Kind | None = None
    order: _Labels | None = None
    separator: str | None = Field(default=None, min_length=1)
    decimal: Literal[".", ","] | None = None
    merge_labels: bool | None = None
    negatives: int = Field(default=0, ge=0, le=100)
    group: str | None = None
    time: str | None = None
    split: str | None = None
    metric: str | None = None
    classes: _Labels = ()
    topic: str | None = None
    weight: float = Field(default=1.0, ge=0, le=100)
    row_weight: str | None = None
    balance: bool | None = None
    name_weight: float = Field(default=3.0, ge=0, le=100)
    min_confidence: float | None = Field(default=None, ge=0, le=1)
    min_precision: float | None = Field(default=None, gt=0, le=1)
    per_label: bool | None = None
    max_novelty: float | None = Field(default=None, ge=0, le=1)
    format: Format | None = None
    encoding: str | None = None
    sheet: str | None = None

    @property
    def columns(self) -> Columns:
        return Columns(text=tuple(self.text), pair=self.pair, label=tuple(self.label))

    def reading(self, *known: Columns) -> Reading:
        """Say how to read a table that may have these options' columns, or the known ones."""
        wanted = [name for c in (self.columns, *known) for name in (*c.text, *(c.pair or ()))]
        given = *self.text, *(self.pair or ()), *self.label
        return Reading(tuple(wanted), self.format, self.encoding, self.sheet, given)

    @field_validator("labels", mode="before")
    @classmethod
    def _described(cls, value: Any) -> Any:
        if isinstance(value, str | os.PathLike):
            return os.fspath(value)
        if not isinstance(value, Iterable):
            return value
        names: Any = value.tolist() if hasattr(value, "tolist") else [*value]
        if not names or not all(isinstance(n, Label) and str(n).strip() for n in names):
            raise ValueError("Give the names as strings or numbers, and none blank")
        about = value if isinstance(value, Mapping) else {}
        return {n.strip() if isinstance(n, str) else n: about.get(n) or "" for n in names}

    @field_validator("parents", "aliases", "catch_all")
    @classmethod
    def _not_blank(cls, value: Any) -> Any:
        names = [*value, *value.values()] if isinstance(value, Mapping) else [value]
        if value is not None and not all(isinstance(n, Label) and str(n).strip() for n in names):
            raise ValueError("Give the names as strings or numbers, and none blank")
        return value

    @field_validator("text", "label", mode="before")
    @classmethod
    def _one_or_several(cls, value: Any) -> Any:
        return (value,) if isinstance(value, str) else value

    @field_validator("pair", "features", "order", "classes", mode="before")
    @classmethod
    def _comma_separated(cls, value: Any) -> Any:
        return [part.strip() for part in value.split(",")] if isinstance(value, str) else value

    @model_validator(mode="after")
    def _not_both(self) -> Self:
        for one, other in ("text", "pair"), ("group", "time"), ("min_confidence", "min_precision"):
            if getattr(self, one) and getattr(self, other):
                raise ValueError(f"Give either {one} or {other}, not both.")
        return self
