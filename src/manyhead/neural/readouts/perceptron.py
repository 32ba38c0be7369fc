"""The two-layer classifier of the probes."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from manyhead.arrays import Array
from manyhead.neural.devices import seeded
from manyhead.neural.readouts.fitting import fit, standardised

_HIDDEN, _BATCH = 128, 256


class Cases(NamedTuple):
    inputs: Array  # For each case, the number of a row in each table.
    labels: Array


def accuracy_of(tables: Sequence[Array], splits: Sequence[Cases], seed: int) -> float:
    """Train on rows of the tables, side by side. `splits` are train, dev and test."""
    train, dev, test = splits
    scaled = [standardised(t, t[train.inputs[:20_000, n]]) for n, t in enumerate(tables)]

    def logits(cases: Cases, rows: Tensor) -> Tensor:
        numbers = torch.from_numpy(cases.inputs)[rows].T
        return network(torch.cat([t[n] for t, n in zip(scaled, numbers, strict=True)], dim=1))

    def loss(rows: Tensor) -> Tensor:
        return nn.functional.cross_entropy(
            logits(train, rows), torch.from_numpy(train.labels)[rows]
        )

    @torch.no_grad()
    def accuracy(cases: Cases) -> float:
        blocks = torch.arange(len(cases.labels)).split(4096)
        answers = torch.cat([logits(cases, rows).argmax(dim=1) for rows in blocks])
        return float((answers.numpy() == cases.labels).mean())

    with seeded(seed, "perceptron"):
        width, classes = sum(t.shape[1] for t in tables), int(train.labels.max()) + 1
        network = nn.Sequential(nn.Linear(width, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, classes))
        fit(network, loss, len(train.labels), _BATCH, lambda: accuracy(dev))
    return accuracy(test)
