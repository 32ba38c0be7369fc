"""Logits from the cosine of a text and each label's name, which the same encoder reads.

So what the encoder learns about one task's labels holds for any label that is named alike.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from manyhead.arrays import Array, Ragged
from manyhead.cascade.windows import Windows
from manyhead.data.dataset import Dataset
from manyhead.data.label_names import wordings
from manyhead.inputs import Texts
from manyhead.neural.ragged import indices

_SCALE = 20.0  # From a cosine to a logit.
_MOST_NAMES = 20  # That a step encodes, unless its rows have more labels.


class LabelEmbedding:
    def __init__(self, dataset: Dataset, windows: Windows) -> None:
        of_labels = wordings(dataset)
        self.tokens = windows.read(Texts([text for texts in of_labels for text in texts]))
        self._counts = np.array([*map(len, of_labels)])

    def drawn(self, targets: Array) -> tuple[Array, Ragged]:
        """Return the labels of a step's rows and some others, and one wording of each."""
        draws, firsts = (
            torch.rand(len(self._counts) + 1).numpy(),
            self._counts.cumsum() - self._counts,
        )
        present = np.isin(np.arange(len(self._counts)), targets)
        labels = np.argsort(draws[1:] - present)[: max(_MOST_NAMES, present.sum())]
        wording = int(draws[0] * self._counts.max()) % self._counts[labels]
        return labels, self.tokens.take(firsts[labels] + wording)

    def logits(self, texts: Tensor, names: Tensor, labels: Array) -> Tensor:
        """The labels that were not drawn are ruled out."""
        cosines = functional.normalize(texts) @ functional.normalize(names).T
        others = cosines.new_full((len(texts), len(self._counts)), -1e4)
        return others.index_copy(1, indices(labels, texts.device), _SCALE * cosines)

    def matrix(self, names: Tensor) -> Tensor:
        """Return about the same as a linear layer, given the vectors of all of `tokens`."""
        units = functional.normalize(names).split(self._counts.tolist())
        means = torch.stack([of_label.mean(dim=0) for of_label in units])
        return _SCALE * (means - means.mean(dim=0)).T / names.norm(dim=1).mean()
