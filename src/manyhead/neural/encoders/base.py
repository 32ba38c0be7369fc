"""The encoders that read word vectors."""

import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from manyhead.arrays import Array
from manyhead.errors import SettingError
from manyhead.neural.encoders.lstm import BiLSTM
from manyhead.neural.plugins import imported, name_of
from manyhead.neural.protocols import Encoded
from manyhead.neural.ragged import Texts, in_groups, pick, pool


class TextEncoder(nn.Module):
    """Its `forward` takes `Texts` and returns `Encoded`."""

    width: int
    joins_pairs = False  # Whether a pair gets one vector, and not one for each text.

    @property
    def first_width(self) -> int:
        return self.width


def text_by_text(texts: Texts, states: Tensor, vectors: Tensor, lengths: Array) -> Encoded:
    first = vectors[: len(vectors) // 2] if texts.pairs else vectors
    return Encoded(vectors, first, states, lengths)


class MaxBiLSTM(TextEncoder):
    """Ahmad et al., section 3.1."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.reader, self.width = BiLSTM(inputs, hidden), 2 * hidden

    def forward(self, texts: Texts) -> Encoded:
        states, _ = self.reader(texts)
        return text_by_text(texts, states, pool(states, texts.lengths, "max"), texts.lengths)


class DeepAveraging(TextEncoder):
    """Ebner et al., section 2.1. A single text stands where a pair's second would."""

    joins_pairs = True

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.layer, self.width = nn.Linear(4 * inputs, hidden), hidden

    @property
    def first_width(self) -> int:
        return self.layer.in_features // 2

    def forward(self, texts: Texts) -> Encoded:
        modes = "max", "mean"
        pools = torch.cat([pool(texts.vectors, texts.lengths, m, texts.ids) for m in modes], dim=1)
        if texts.pairs:
            first, second = pools.chunk(2)
            vectors = self.layer(torch.cat([first, second], dim=1)).relu()
        else:
            first, weights = pools, self.layer.weight[:, self.first_width :]
            vectors = nn.functional.linear(pools, weights, self.layer.bias).relu()
        # A bag has no states for its words. Its rows stand in, as the words of one text.
        return Encoded(vectors, first, vectors, np.array([len(vectors)]))


class Conditional(TextEncoder):
    """Augenstein et al.: the memory of the first text starts the reading of the second."""

    joins_pairs = True

    def __init__(self, inputs: int, hidden: int, pairs: bool) -> None:
        super().__init__()
        self.second, self.width = BiLSTM(inputs, hidden), 2 * hidden
        self.first = BiLSTM(inputs, hidden) if pairs else None

    def forward(self, texts: Texts) -> Encoded:
        memory = None
        if texts.pairs and self.first is not None:
            first, texts = texts.halves()
            _, memory = self.first(first)
        states, (last, _) = self.second(texts, memory)
        vectors = torch.cat(last.unbind(), dim=1)
        of_first = vectors if memory is None else torch.cat(memory[0].unbind(), dim=1)
        return Encoded(vectors, of_first, states, texts.lengths)


class Outside(TextEncoder):
    """The user's own `Encoder`."""

    def __init__(self, given: Any, inputs: int, hidden: int) -> None:
        super().__init__()
        self._name = name_of(given)
        found = imported(given, "encoder")
        try:
            self.own = (
                copy.deepcopy(found) if isinstance(found, nn.Module) else found(inputs, hidden)
            )
        except TypeError as error:
            raise SettingError(
                f"Cannot make the encoder {self._name} as Class(inputs, hidden): {error}. Give it "
                "those two arguments, or in Python pass an object as encoder=."
            ) from error
        width = getattr(self.own, "width", None)
        if not isinstance(self.own, nn.Module) or not isinstance(width, int):
            raise SettingError(
                f"The encoder {self._name} must be a torch.nn.Module, with the length of its "
                "vectors as `width`."
            )
        self.width = width

    def forward(self, texts: Texts) -> Encoded:
        def encode(ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
            result = self.own(pick(texts.vectors, ids) * mask[..., None], mask)
            parts = result if isinstance(result, tuple | list) else [result]
            shapes = [tuple(getattr(part, "shape", ())) for part in parts]
            if shapes != (wanted := [(*ids.shape, self.width), (len(ids), self.width)]):
                raise SettingError(
                    f"The encoder {self._name} returned the shapes {shapes}. It must return its "
                    f"states and vectors, here {wanted}."
                )
            return parts[0], parts[1]

        return text_by_text(texts, *in_groups(texts, encode), texts.lengths)
