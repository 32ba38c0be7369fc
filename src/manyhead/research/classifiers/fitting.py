"""Training a small network until its dev score stops rising."""

import copy
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from manyhead.arrays import Array
from manyhead.neural.devices import chosen_device

_MOST_EPOCHS, _PATIENCE = 30, 3
_FEWEST_STEPS = 60  # Between two looks at dev.


def standardised(rows: Array, like: Array) -> Array:
    """Give each column the mean and spread 0 and 1 on `like`, but magnify none by much."""
    spread = like.std(axis=0)
    return (rows - like.mean(axis=0)) / np.maximum(spread, spread.mean() / 10 or 1)


def on_device(values: Array) -> Tensor:
    """Return them on a GPU, if there is one."""
    return torch.from_numpy(values).to(chosen_device(), non_blocking=True)


def fit(
    network: nn.Module,
    loss: Callable[[Tensor], Tensor],
    rows: int,
    batch: int,
    dev_score: Callable[[], float],
) -> None:
    """`loss` takes the numbers of some training rows. The best weights are kept."""
    network.to(device := chosen_device())
    optimizer = torch.optim.Adam(network.parameters(), 2e-3, fused=True)
    best, best_epoch, best_weights = -np.inf, 0, network.state_dict()
    for epoch in range(_MOST_EPOCHS):
        network.train()
        passes = -(-_FEWEST_STEPS * batch // rows)
        order = torch.cat([torch.randperm(rows) for _ in range(passes)])
        for some in order.to(device).split(batch):
            optimizer.zero_grad()
            torch.autograd.backward(loss(some))
            optimizer.step()
        network.eval()
        with torch.no_grad():
            score = dev_score()
        if score > best:
            best, best_epoch, best_weights = score, epoch, copy.deepcopy(network.state_dict())
        elif epoch - best_epoch >= _PATIENCE:
            break
    network.load_state_dict(best_weights)
