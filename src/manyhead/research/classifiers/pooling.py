"""Ways to pool vectors, learned on a transfer task together with a linear classifier."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from manyhead.arrays import Array
from manyhead.neural.devices import seeded
from manyhead.research.classifiers.fitting import on_device

_BATCH, _EPOCHS = 64, 3
_FEWEST_STEPS, _MOST_STEPS = 100, 400


def attended(states: Sequence[Array], inputs: Array, wanted: Array, seed: int) -> Array:
    """Return each text's words, pooled by a self-attention that these rows taught."""
    width = states[0].shape[1]
    sample = np.concatenate(states[:: max(len(states) // 500, 1)]).astype(np.float32)
    centre, spread = _scale(sample)
    query = nn.Parameter(centre.new_zeros(width))

    def pooled(texts: Array) -> Tensor:
        lengths = np.array([len(states[text]) for text in texts])
        words = on_device(np.concatenate([states[text] for text in texts])).float()
        owners = on_device(np.arange(len(texts)).repeat(lengths))
        powers = (20 * ((words - centre) @ query / (20 * spread)).tanh()).exp()  # Cannot overflow.
        shares = powers / words.new_zeros(len(texts)).index_add(0, owners, powers)[owners]
        return words.new_zeros(len(texts), width).index_add(0, owners, words * shares[:, None])

    _learn(
        query,
        0.1 / width**0.5,
        lambda texts: (pooled(texts) - centre) / spread,
        inputs,
        wanted,
        seed,
    )
    with torch.no_grad():
        blocks = np.array_split(np.arange(len(states)), len(states) // 512 + 1)
        return torch.cat([pooled(block).cpu() for block in blocks]).numpy()


def part_weights(parts: Sequence[Array], inputs: Array, wanted: Array, seed: int) -> Array:
    """Return the weights, which sum to one, with which these rows would add the parts up."""
    stacked = torch.stack([*map(on_device, parts)], dim=2)
    centre, spread = stacked.mean(dim=0), _scale(np.hstack(parts))[1]
    logits = nn.Parameter(centre.new_zeros(len(parts)))

    def summed(texts: Array) -> Tensor:
        return (stacked[on_device(texts)] - centre) @ logits.softmax(dim=0) / spread

    _learn(logits, 0.02, summed, inputs, wanted, seed)
    return logits.detach().softmax(dim=0).cpu().numpy()


def _scale(rows: Array) -> tuple[Tensor, float]:
    centre = rows.mean(axis=0)
    return on_device(centre), float((rows - centre).std()) or 1.0


def _learn(
    parameter: nn.Parameter,
    rate: float,
    pool: Callable[[Array], Tensor],
    inputs: Array,
    wanted: Array,
    seed: int,
) -> None:
    def features(rows: Array) -> Tensor:
        first, *second = (pool(side) for side in inputs[rows].T)
        return torch.cat([(first - second[0]).abs(), first * second[0]], dim=1) if second else first

    rng, width = np.random.default_rng(seed), features(np.arange(1)).shape[1]
    with seeded(seed, "pooling"):
        classifier = nn.Linear(width, wanted.shape[1]).to(parameter.device)
    groups: list[dict[str, Any]] = [
        {"params": [parameter], "lr": rate},
        {"params": [*classifier.parameters()]},
    ]
    optimizer = torch.optim.Adam(groups, 0.05 / width**0.5)
    for _ in range(np.clip(_EPOCHS * len(inputs) // _BATCH, _FEWEST_STEPS, _MOST_STEPS)):
        rows = rng.integers(len(inputs), size=_BATCH)
        loss = nn.functional.cross_entropy(classifier(features(rows)), on_device(wanted[rows]))
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
