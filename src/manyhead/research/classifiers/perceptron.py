"""The two-layer classifier of the probes."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from manyhead.arrays import Array
from manyhead.neural.devices import seeded
from manyhead.research.classifiers.fitting import fit, on_device

_HIDDEN, _BATCH = 128, 256


def accuracy_of(
    features: Callable[[Tensor], Tensor], labels: Array, splits: Sequence[Array], seed: int
) -> float:
    """Return the test accuracy. `splits` holds the numbers of the train, dev and test cases."""
    gold, train, dev, test = map(on_device, (labels, *splits))

    def loss(rows: Tensor) -> Tensor:
        return nn.functional.cross_entropy(network(features(train[rows])), gold[train[rows]])

    @torch.no_grad()
    def accuracy(cases: Tensor) -> float:
        answers = torch.cat([network(features(some)).argmax(dim=1) for some in cases.split(4096)])
        return int((answers == gold[cases]).sum()) / len(cases)

    with seeded(seed, "perceptron"):
        width, classes = features(train[:1]).shape[1], int(labels.max()) + 1
        network = nn.Sequential(nn.Linear(width, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, classes))
        fit(network, loss, len(train), _BATCH, lambda: accuracy(dev))
    return accuracy(test)
