"""The problems of `logistic.py` on a GPU, for encoders that are thousands of numbers wide."""

from collections import deque
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from manyhead.arrays import Array
from manyhead.research.senteval.logistic import CURVATURE

_TOLERANCE, _MOST_STEPS, _STEPS_BETWEEN_CHECKS, _HISTORY = 1e-6, 500, 5, 8
_STRIDES = 0, 1 / 64, 1 / 8, 1 / 2, 1, 2, 4


class TorchLogistic:
    def __init__(self, features: Array, targets: Array, device: torch.device | str) -> None:
        rows = torch.tensor(features, dtype=torch.float32, device=device)
        rows -= rows.mean(dim=0)
        if rows.shape[1] <= len(rows):
            squares, axes = torch.linalg.eigh((rows.T @ rows).double())
            rows = rows @ axes.float()
        else:
            squares, axes = torch.linalg.eigh((rows @ rows.T).double())
            rows = (axes * squares.clamp(min=0).sqrt()).float()
        self._rows = functional.pad(rows, (0, 1), value=1)
        self._squares = functional.pad(squares.clamp(min=0).float(), (0, 1), value=len(rows))
        self._penalised = functional.pad(torch.ones_like(self._squares[1:]), (0, 1))
        wanted = functional.one_hot(torch.tensor(targets, device=device).long()).T.float()
        self._wanted = wanted[1:] if len(wanted) == 2 else wanted

    def path(self, masks: Array, costs: Sequence[float]) -> Iterator[Array]:
        """For each C in turn, give each problem's answers for all rows. `masks` marks its own."""
        shares = torch.tensor(masks[:, None], device=self._rows.device).float()
        weights = shares.new_zeros(len(masks), len(self._wanted), len(self._squares))
        for cost in costs:
            weights = self._solve(weights, shares, self._penalised / cost)
            logits = weights @ self._rows.T
            answers = logits.argmax(dim=1) if logits.shape[1] > 1 else (logits[:, 0] > 0).long()
            yield answers.cpu().numpy()

    def _solve(self, weights: Tensor, shares: Tensor, penalty: Tensor) -> Tensor:
        """L-BFGS for each problem. All strides are tried at once, so no step waits for the GPU."""
        inverse = 1 / (CURVATURE * shares.mean() * self._squares + penalty)
        strides = weights.new_tensor(_STRIDES)[:, None, None, None]
        history = deque[tuple[Tensor, Tensor, Tensor]](maxlen=_HISTORY)
        logits, scale = weights @ self._rows.T, weights.new_ones(1)
        before = scale * torch.inf
        gradient = self._gradient(logits, shares) + penalty * weights
        for step in range(1, _MOST_STEPS + 1):
            direction = -_newton_step(gradient, history, scale * inverse)
            change = direction @ self._rows.T
            values = (self._losses(logits + strides * change) * shares[:, 0]).sum(dim=2)
            values += (penalty * (weights + strides * direction).square()).sum(dim=(2, 3)) / 2
            value, best = values.min(dim=0)
            stride = strides[best, 0]
            moved, last = stride * direction, gradient
            weights, logits = weights + moved, logits + stride * change
            gradient = self._gradient(logits, shares) + penalty * weights
            turned = gradient - last
            curved = (product := _dot(moved, turned)) > 1e-12
            history.append((moved, turned, torch.where(curved, 1 / product, 0)))
            scale = torch.where(curved, product / _dot(turned, inverse * turned), scale / 8)
            if step % _STEPS_BETWEEN_CHECKS == 0:
                if (before - value <= _STEPS_BETWEEN_CHECKS * _TOLERANCE * value).all():
                    break
                before = value
        return weights

    def _losses(self, logits: Tensor) -> Tensor:
        if len(self._wanted) == 1:
            return functional.softplus(logits * (1 - 2 * self._wanted))[..., 0, :]
        return -(logits.log_softmax(dim=-2) * self._wanted).sum(dim=-2)

    def _gradient(self, logits: Tensor, shares: Tensor) -> Tensor:
        chances = logits.sigmoid() if len(self._wanted) == 1 else logits.softmax(dim=1)
        return ((chances - self._wanted) * shares) @ self._rows


def _dot(first: Tensor, second: Tensor) -> Tensor:
    return (first * second).sum(dim=(1, 2), keepdim=True)


def _newton_step(
    gradient: Tensor, history: Sequence[tuple[Tensor, Tensor, Tensor]], diagonal: Tensor
) -> Tensor:
    """The two-loop recursion of L-BFGS."""
    step, factors = gradient, []
    for moved, turned, reciprocal in reversed(history):
        factors.append(reciprocal * _dot(moved, step))
        step = step.addcmul(factors[-1], turned, value=-1)
    step = step * diagonal
    for moved, turned, reciprocal in history:
        step = step.addcmul(factors.pop() - reciprocal * _dot(turned, step), moved)
    return step
