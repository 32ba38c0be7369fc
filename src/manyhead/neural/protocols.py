"""What an encoder or a loss of the user's own must do, and what it is given."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from torch import Tensor

    from manyhead.arrays import Array


class Encoder(Protocol):
    """A `torch.nn.Module` that reads texts. Its class is called as `Class(inputs, hidden)`.

    `inputs` is the width of a word vector, and `hidden` the setting of that name.
    """

    width: int

    def __call__(self, words: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Return a state for each word, `(texts, length, width)`, and a vector for each text.

        `words` is `(texts, length, inputs)`. `mask` is true at real words, which come first. Every
        text has at least one. The results must not depend on the amount of padding.
        """


class Loss(Protocol):
    """A term that is added to the task's loss. Its class is called as `Class(layout)`.

    If it is a `torch.nn.Module`, its parameters are trained too, but not saved with the model.
    """

    def __call__(self, step: Step) -> Tensor | None:
        """Return the term as a mean over the step's rows, already weighted, or `None`."""


@dataclass(frozen=True)
class Shape:
    """What a task takes and gives."""

    kind: str
    pair: bool
    outputs: int


@dataclass(frozen=True)
class Layout:
    """The network that a loss will serve."""

    tasks: Mapping[str, Shape]  # Those with a weight above zero. Others get no extra losses.
    main: str | None
    width: int  # Of the shared encoder's vectors.


@dataclass(frozen=True)
class Encoded:
    """What one encoder made of a batch. For pairs, all first texts come before all second ones."""

    vectors: Tensor  # One for each text; `dan` and `conditional` give one for each pair.
    first: Tensor  # For each row, the encoding of its first or only text.
    states: Tensor  # One for each word, text after text, with no padding.
    lengths: Array  # How many of the states belong to each text.


@dataclass(frozen=True)
class Step:
    """One batch of one task, after the forward pass."""

    task: str
    epoch: int  # From zero.
    rows: Array  # Numbers of the rows, among those that the task trains on.
    logits: Tensor
    targets: Tensor  # Shaped like the logits: 0 or 1 for each label, or a standard score.
    shared: Encoded
    private: Encoded | None
    logits_of: Callable[[str], Tensor]  # Runs another task's head on this batch.
