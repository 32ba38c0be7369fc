"""The label transfer network of Augenstein et al. (2018)."""

from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from manyhead.arrays import Array, Ragged
from manyhead.errors import SettingError
from manyhead.neural.protocols import Layout, Step

_HIDDEN = 100
_EXCLUSIVE = ("single-label", "ordinal")


class LabelTransfer(nn.Module):
    """Learns the main task's label from the other tasks' answers, and then labels their rows.

    Its inputs are constants. Only the main head's squared error on those labels trains the model.
    """

    def __init__(
        self,
        layout: Layout,
        words: Mapping[str, Ragged],
        embeddings: Callable[[str], Tensor],
        pretrain_epochs: int,
    ) -> None:
        """`embeddings` gives a task's label embeddings, one row for each label."""
        super().__init__()
        main = layout.tasks.get(layout.main or "")
        alike = [n for n, s in layout.tasks.items() if main and s.pair == main.pair]
        self._others = [n for n in alike if n != layout.main and layout.tasks[n].kind in _EXCLUSIVE]
        if not (layout.main and main and main.kind in _EXCLUSIVE and self._others):
            raise SettingError(
                "label_transfer needs a main task and another in one network, each with one label "
                "a row, and both on pairs or both on single texts. Set main, or leave it out."
            )
        self._main, self._embeddings, self._begins = layout.main, embeddings, pretrain_epochs
        features = {task: diversity(words[task]) for task in (self._main, *self._others)}
        pooled = np.concatenate(list(features.values()))
        centre, spread = pooled.mean(axis=0), pooled.std(axis=0).clip(1e-9)
        self._features = {
            t: ((f - centre) / spread).astype(np.float32) for t, f in features.items()
        }
        inputs = sum(embeddings(task).shape[1] for task in self._others) + pooled.shape[1]
        self.layers = nn.Sequential(
            nn.Linear(inputs, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, main.outputs)
        )

    def forward(self, step: Step) -> Tensor | None:
        if step.task == self._main:
            return functional.cross_entropy(self.layers(self._inputs(step)), step.targets)
        if step.epoch < self._begins or step.task not in self._others:
            return None
        with torch.no_grad():
            labels = self.layers(self._inputs(step)).softmax(dim=1)
        return (step.logits_of(self._main).softmax(dim=1) - labels).square().sum(dim=1).mean()

    def _inputs(self, step: Step) -> Tensor:
        with torch.no_grad():
            answers = [step.logits_of(t).softmax(dim=1) @ self._embeddings(t) for t in self._others]
        features = torch.from_numpy(self._features[step.task][step.rows]).to(step.logits.device)
        return torch.cat([*answers, features], dim=1)


def diversity(texts: Ragged) -> Array:
    """Return each text's types, type-token ratio, entropy, Simpson's index and Rényi entropy.

    Sums run over its distinct words, with their frequencies in all these texts.
    """
    frequencies = np.bincount(texts.values) / len(texts.values)
    owners = np.arange(texts.rows).repeat(texts.lengths)
    owners, words = np.divmod(np.unique(owners * len(frequencies) + texts.values), len(frequencies))
    p = frequencies[words]
    types, entropy, simpson, powers = (
        np.bincount(owners, values) for values in (np.ones(len(p)), -p * np.log(p), p**2, p**0.99)
    )
    return np.stack([types, types / texts.lengths, entropy, simpson, np.log(powers) / 0.01], axis=1)
