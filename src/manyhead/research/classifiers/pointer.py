"""The pointer network of Gong et al. (2016), which puts a story's sentences in order."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor, nn

from manyhead.arrays import Array
from manyhead.neural.devices import seeded
from manyhead.research.classifiers.fitting import fit, on_device, standardised

_HIDDEN, _BATCH, _BEAM = 128, 64, 8
_Memory: TypeAlias = tuple[Tensor, Tensor]


class Pointer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.Dropout(0.2), nn.Linear(width, _HIDDEN), nn.Tanh())
        self.encoder = nn.LSTM(_HIDDEN, _HIDDEN, batch_first=True)
        self.decoder = nn.LSTMCell(_HIDDEN, _HIDDEN)
        self.key, self.query = nn.Linear(2 * _HIDDEN, _HIDDEN), nn.Linear(_HIDDEN, _HIDDEN)
        self.energy = nn.Linear(_HIDDEN, 1, bias=False)

    def loss(self, shuffled: Tensor, order: Tensor) -> Tensor:
        """`order` holds the place of each story's first sentence, then of its second, and so on."""
        sentences, keys, memory = self._read(shuffled)
        stories, total = _numbers(order), shuffled.new_zeros(())
        for step in range(order.shape[1] - 1):  # The last has no choice.
            chances, memory = self._point(sentences, keys, memory, order[:, :step])
            total = total - chances[stories, order[:, step]].mean()
        return total

    @torch.no_grad()
    def search(self, shuffled: Tensor, beam: int) -> Tensor:
        """Return each story's likeliest order that a beam of this width finds."""
        count, length = shuffled.shape[:2]
        sentences, keys, memory = self._read(shuffled)
        orders, totals = shuffled.new_zeros(count, 0).long(), shuffled.new_zeros(count, 1)
        for step in range(length):
            chances, memory = self._point(sentences, keys, memory, orders)
            kept = totals.shape[1]
            options = (totals.view(-1, 1) + chances).view(count, -1)
            totals, best = options.topk(min(beam, kept * (length - step)))
            parents = (best // length + kept * _numbers(best)[:, None]).flatten()
            orders = torch.cat([orders[parents], best.view(-1, 1) % length], dim=1)
            sentences, keys = sentences[parents], keys[parents]
            memory = memory[0][parents], memory[1][parents]
        return orders.view(count, -1, length)[:, 0]

    def _read(self, shuffled: Tensor) -> tuple[Tensor, Tensor, _Memory]:
        sentences = self.project(shuffled)
        states, (last, cell) = self.encoder(sentences)
        return sentences, self.key(torch.cat([states, sentences], dim=2)), (last[0], cell[0])

    def _point(
        self, sentences: Tensor, keys: Tensor, memory: _Memory, used: Tensor
    ) -> tuple[Tensor, _Memory]:
        """Return the log probability that each unused sentence comes next."""
        stories = _numbers(used)
        previous = sentences[stories, used[:, -1]] if used.shape[1] else 0 * sentences[:, 0]
        memory = self.decoder(previous, memory)
        energies = self.energy((keys + self.query(memory[0])[:, None]).tanh())[..., 0]
        return energies.scatter(1, used, -torch.inf).log_softmax(dim=1), memory


def _numbers(rows: Tensor) -> Tensor:
    return torch.arange(len(rows), device=rows.device)


def learned_orders(
    vectors: Array, splits: list[Array], score: Callable[[Array], float], seed: int
) -> Array:
    """Learn from train, stop by dev's `score`, and return the test stories in the order found.

    A story is the numbers of its sentences' vectors. An order is their true places, 0, 1, ...
    """
    train, dev, test = map(on_device, splits)
    scaled = on_device(standardised(vectors, vectors[splits[0][:4000].ravel()]))

    def loss(rows: Tensor) -> Tensor:
        places = torch.rand(len(rows), train.shape[1], device=rows.device).argsort(dim=1)
        return network.loss(scaled[train[rows].gather(1, places)], places.argsort(dim=1))

    def ordered(stories: Tensor, beam: int) -> Array:
        places = on_device(np.random.default_rng(seed).random(stories.shape).argsort(axis=1))
        blocks = stories.gather(1, places).split(512)
        found = torch.cat([network.search(scaled[block], beam) for block in blocks])
        return places.gather(1, found).cpu().numpy()

    with seeded(seed, "pointer", device=scaled.device):
        network = Pointer(vectors.shape[1])
        fit(network, loss, len(train), _BATCH, lambda: score(ordered(dev, 1)))
    return ordered(test, _BEAM)
