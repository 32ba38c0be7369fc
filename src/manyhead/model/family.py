"""What a family of models supplies to `Model`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from manyhead.arrays import Array, Tensors
from manyhead.errors import SettingError
from manyhead.inputs import Inputs
from manyhead.model.head import Head

if TYPE_CHECKING:
    from manyhead.data.dataset import Dataset, Examples
    from manyhead.embeddings.static import EmbeddingTable
    from manyhead.model.novelty import NoveltyScale

WordVectors: TypeAlias = tuple[list[str], Array]  # A text's words, and a row for each.


class WordParts(NamedTuple):
    """A text's scores, as a base and a row for each word."""

    words: list[str]
    parts: Array
    base: Array


class Family(ABC):
    """Its methods may be called from several threads at once, with inputs already checked.

    The defaults are those of a family with one stage, which reads whole texts and adds nothing.
    """

    encoder: str
    table: EmbeddingTable
    only_predicts = False  # It lacks what embedding, saving and further training need.
    truncates_texts = False  # Whether an ordinary long text may be cut, and not only a huge pair.

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """A digest that changes whenever the shared embedding does."""

    @abstractmethod
    def scores(self, inputs: Inputs, tasks: Sequence[str]) -> list[Array]:
        """Return each task's scores before calibration.

        That is one logit for each label, or for regression one column in the task's own units.
        """

    @abstractmethod
    def state(self) -> tuple[dict[str, Any], Tensors]:
        """Return all that is needed to restore it, as JSON values and arrays."""

    @property
    def private_parts(self) -> Mapping[str, bool]:
        """The tasks that have a private embedding, and whether it is one of pairs."""
        return {}

    def embed(self, texts: list[str], normalize: bool) -> Array:
        """Return the shared embedding, with no columns if there is none."""
        return np.zeros((len(texts), 0), np.float32)

    def embed_private(self, inputs: Inputs, tasks: Sequence[str]) -> list[Array]:
        """Return the private embedding of each of these `private_parts`."""
        return []

    def embed_others(self, inputs: Inputs) -> list[Array]:
        """Return what follows the shared embedding in the part `all`."""
        return self.embed_private(inputs, [t for t, pair in self.private_parts.items() if not pair])

    def embed_words(self, texts: list[str], parts: Sequence[str | None]) -> list[WordVectors]:
        """Return each text's contextual vectors from these encoders; `None` is the shared one."""
        raise no_context(self.encoder)

    def word_parts(self, text: str, task: str) -> WordParts | None:
        """Return the terms of a single text's scores, if they are a sum over its words."""
        return None

    def common_words(self, task: str) -> list[str]:
        """Return words that were frequent in the training rows of a task on single texts."""
        return []

    def truncated(self, inputs: Inputs, task: str) -> Array:
        """Mark the inputs whose answer is from only the start of a text."""
        return np.zeros(len(inputs), bool)

    def novelty_scale(self, task: str) -> NoveltyScale | None:
        """Return what measures novelty by the first stage's vectors and scores, if anything."""
        return None

    def first_stage(self) -> tuple[Family, Mapping[str, Head]]:
        """Return the quick model that reads every row, with any calibration of its own.

        A family that sends some rows on from it gives calibrated logits, whichever way a row went.
        """
        return self, {}

    def escalating(self, share: float) -> Family:
        """Return the same family, spending this share of its encoder's full work."""
        raise SettingError(
            f"escalate is for a cascade, and this model's encoder is {self.encoder!r}. Leave it "
            "out, or train with encoder=cascade."
        )

    def escalates(self, inputs: Inputs, task: str) -> Array:
        """Mark the inputs that are sent on."""
        return np.zeros(len(inputs), bool)

    def on_route_of(self, row: Inputs, task: str) -> Family:
        """Return a family that answers every input where it answers this one, which it sends on."""
        return self

    def routing(self, task: str) -> dict[str, Any]:
        """Return what `Model.summary` says about the task's routes."""
        return {}


class Refitter(Protocol):
    """Trains many models that differ in their data, from several threads or processes."""

    @property
    def shares_memory(self) -> bool:
        """Whether it reuses work between calls, and so must run on threads."""

    def running(self) -> AbstractContextManager[Any]:
        """The context to hold while any call runs."""

    def run(
        self, main: Dataset, others: Sequence[Dataset], inputs: Inputs, seed: int
    ) -> tuple[Head, Array]:
        """Train, and score the inputs. One `main` always comes with the same inputs and seed."""

    def forget(self, dataset: Dataset) -> None:
        """Drop whatever is kept about a data set."""


class Scored(NamedTuple):
    """Scores for rows that the scoring weights were not fitted on."""

    rows: Examples
    scores: Array


class HeldOut(NamedTuple):
    """What training hands over for one task's calibration and report."""

    folds: Scored  # Training rows, each scored while it was held out. May be empty.
    dev: Scored | None
    borrows_from: tuple[str, ...] = ()
    method: str = "folds"  # How training rows were held out: in "folds", or as one "sample".
    calibrated: bool = False  # Whether the scores need no temperature.
    smoothing: float = 0.0  # That which calibrated scores still need.
    settings: dict[str, bool | float] | None = None  # Those that a task chooses for itself.

    def pooled(self) -> Scored:
        if self.dev is None:
            return self.folds
        parts = self.folds, self.dev
        scores = np.concatenate([part.scores for part in parts])
        return Scored(self.folds.rows.joined([part.rows for part in parts]), scores)


def in_units(scores: Array, units: tuple[float, float] | None) -> Array:
    """Turn a regression's standard scores into the task's own units."""
    return scores if units is None else scores.astype(np.float64) * units[1] + units[0]


def no_shared() -> SettingError:
    return SettingError(
        "This model has no shared embedding, since it was trained with vectors='none' or as "
        "separate networks. Give a task's name as the part."
    )


def no_context(encoder: str) -> SettingError:
    return SettingError(
        f"The encoder {encoder!r} has no contextual word vectors. Train with biattention, bilstm "
        "or transformer."
    )
