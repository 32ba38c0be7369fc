"""Unigram generative regularisation: Ebner et al., sections 2.3 and 3.2."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from manyhead.arrays import Ragged
from manyhead.neural.protocols import Layout, Step
from manyhead.neural.ragged import indices

_LABEL_WIDTH = 64


class Unigram(nn.Module):
    """One decoder predicts the second text's words from the task, the label and the first text.

    A single text is predicted from its own encoding. Without that, no gradient would reach the
    encoder, since the decoder shares no weights with it.
    """

    def __init__(
        self,
        layout: Layout,
        betas: Mapping[str, float],
        words: Mapping[str, Ragged],
        first_width: int,
        most: int,
    ) -> None:
        """`words` holds each task's texts to predict. Beyond the `most` frequent, all are one."""
        super().__init__()
        self._tasks, self._betas = list(layout.tasks), betas
        counts = np.bincount(np.concatenate([ids.values for ids in words.values()]))
        size = min(most, int(np.count_nonzero(counts)))
        ranks = np.argsort(-counts, kind="stable").argsort().clip(max=size)
        self._words = {task: ids._replace(values=ranks[ids.values]) for task, ids in words.items()}
        self.labels = nn.ModuleList(
            nn.Linear(shape.outputs, _LABEL_WIDTH, bias=False) for shape in layout.tasks.values()
        )
        inputs = len(self._tasks) + _LABEL_WIDTH + first_width
        self.decoder = nn.Linear(inputs, int(ranks[counts > 0].max()) + 1)
        # Starting from the words' frequencies, the encoder is not bent to learn those first.
        with torch.no_grad():
            frequencies = np.bincount(ranks, counts)[: self.decoder.out_features]
            self.decoder.bias.copy_(torch.from_numpy(np.log(frequencies / counts.sum())))

    def forward(self, step: Step) -> Tensor | None:
        if not self._betas[step.task]:
            return None
        number = self._tasks.index(step.task)
        task = step.targets.new_zeros(len(step.rows), len(self._tasks))
        task[:, number] = 1
        given = torch.cat([task, self.labels[number](step.targets), step.shared.first.float()], 1)
        likelihoods = self.decoder(given).log_softmax(dim=1)
        ids = self._words[step.task].take(step.rows)
        places = np.arange(ids.rows).repeat(ids.lengths) * likelihoods.shape[1] + ids.values
        total = likelihoods.flatten().index_select(0, indices(places, given.device)).sum()
        return -self._betas[step.task] * total / ids.rows
