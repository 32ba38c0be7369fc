"""The two-layer classifier of the probes."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from manyhead.arrays import Array
from manyhead.neural.devices import seeded
from manyhead.research.classifiers.fitting import fit

_HIDDEN, _BATCH = 128, 256


def accuracy_of(
    features: Callable[[Array], Array], labels: Array, splits: Sequence[Array], seed: int
) -> float:
    """Return the test accuracy. `splits` holds the numbers of the train, dev and test cases."""
    train, dev, test = splits

    def logits(cases: Array) -> Tensor:
        return network(torch.from_numpy(features(cases)))

    def loss(rows: Tensor) -> Tensor:
        cases = train[rows.numpy()]
        return nn.functional.cross_entropy(logits(cases), torch.from_numpy(labels[cases]))

    @torch.no_grad()
    def accuracy(cases: Array) -> float:
        blocks = np.array_split(cases, len(cases) // 4096 + 1)
        answers = torch.cat([logits(block).argmax(dim=1) for block in blocks])
        return float((answers.numpy() == labels[cases]).mean())

    with seeded(seed, "perceptron"):
        width, classes = features(train[:1]).shape[1], int(labels.max()) + 1
        network = nn.Sequential(nn.Linear(width, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, classes))
        fit(network, loss, len(train), _BATCH, lambda: accuracy(dev))
    return accuracy(test)
