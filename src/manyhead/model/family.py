"""What a family of models supplies to `Model`."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from manyhead.arrays import Array, Tensors
from manyhead.data.dataset import Inputs


class Family(Protocol):
    """Its methods may be called from several threads at once, with inputs already checked."""

    @property
    def encoder(self) -> str: ...

    @property
    def fingerprint(self) -> str:
        """A digest that changes whenever the shared embedding does."""

    def scores(self, inputs: Inputs, tasks: Sequence[str]) -> list[Array]:
        """Return each task's scores before calibration.

        That is one logit for each label, or for regression one column in the task's own units.
        """

    def embed(self, texts: list[str], normalize: bool) -> Array:
        """Return the shared embedding."""

    def embed_private(self, inputs: Inputs, tasks: Sequence[str]) -> list[Array]:
        """Return each task's private embedding."""

    def state(self) -> tuple[dict[str, Any], Tensors]:
        """Return all that is needed to restore it, as JSON values and arrays."""


class Scored(NamedTuple):
    """Scores for rows that the scoring weights were not fitted on."""

    scores: Array
    targets: Array


class HeldOut(NamedTuple):
    """What training hands over for one task's calibration and report."""

    folds: Scored  # Training rows, each scored while it was held out. May be empty.
    dev: Scored | None
    borrows_from: tuple[str, ...] = ()
