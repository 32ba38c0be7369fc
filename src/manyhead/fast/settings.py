"""The settings of the `fast` family."""

from typing import Literal

from pydantic import Field

from manyhead.settings import Settings


class FastSettings(Settings):
    """Each is described in docs/training.md. The defaults were chosen on dev splits."""

    sharing: Literal["private", "none"] = "private"
    cost: float | None = Field(None, ge=1e-4, le=100)
    vector_weight: float | None = Field(None, ge=0, le=100)
    word_weight: float | None = Field(None, ge=0, le=100)
    character_weight: float | None = Field(None, ge=0, le=100)
    naive_bayes: bool | None = None
    max_weights: int = Field(30_000_000, ge=1000)
    hidden: int = Field(128, ge=1, le=4096)
    epochs: int | None = Field(None, ge=1, le=1000)
    max_pair_words: int = Field(4096, ge=1, le=100_000)
