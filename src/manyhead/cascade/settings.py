"""The settings of the `cascade` family."""

import os
from pathlib import Path
from typing import Any

from pydantic import Field, field_validator

from manyhead.fast.settings import FastSettings


class CascadeSettings(FastSettings):
    """Each is described in docs/cascade.md. `epochs` counts the encoder's passes."""

    pretrained: str = "sentence-transformers/all-MiniLM-L6-v2"
    tune: bool = True
    escalate: float | None = Field(None, ge=0, le=1)
    quantize: bool | None = None
    max_tokens: int = Field(1024, ge=16, le=1_000_000)
    tune_rate: float | None = Field(None, gt=0, le=1e35)
    learning_rate: float = Field(3e-3, gt=0, le=1e35)
    batch_size: int = Field(32, ge=1)

    device: str | None = Field(None, pattern=r"^(cpu|cuda(:\d+)?)$")
    bf16: bool | None = None
    checkpoints: Path | None = None
    checkpoint_seconds: float = Field(60.0, ge=0)
    resume: bool = False

    @property
    def fast(self) -> FastSettings:
        given = self.model_fields_set & FastSettings.model_fields.keys() - {"epochs"}
        return FastSettings(**{name: getattr(self, name) for name in given})

    @field_validator("pretrained", mode="before")
    @classmethod
    def _name_or_path(cls, value: Any) -> Any:
        return str(Path(value).expanduser().absolute()) if isinstance(value, os.PathLike) else value
