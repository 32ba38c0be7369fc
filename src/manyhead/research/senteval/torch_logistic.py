"""`Logistic` on a GPU, for encoders that are thousands of numbers wide."""

from collections import deque
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any, ClassVar, TypeAlias

import torch
from torch import Tensor

from manyhead.arrays import Array
from manyhead.logistic import MOST_STEPS, TOLERANCE, Logistic, Loss

_Change: TypeAlias = tuple[Tensor, Tensor, Tensor]  # A step, its change of gradient, their product.
_HISTORY = 10
_ENOUGH = 1e-4  # The share of its slope that a step must gain.


class TorchLogistic(Logistic):
    xp: ClassVar[ModuleType] = torch

    def __init__(self, features: Array, wanted: Array, loss: Loss, device: Any = "cuda") -> None:
        self._device = device
        super().__init__(features, wanted, loss)

    def logits(self, weights: Any) -> Array:
        return torch.as_tensor(super().logits(weights)).cpu().numpy()

    def _array(self, values: Any, dtype: str = "float32") -> Any:
        return torch.as_tensor(values, dtype=getattr(torch, dtype), device=self._device)

    def _minimum(self, loss: Callable[[Any], tuple[Any, Any]], start: Any) -> Any:
        """L-BFGS that waits for the GPU once a step, where PyTorch's waits some 25 times.

        The loss is convex, so halving the step is all the line search that it needs.
        """
        point, (value, gradient) = start, loss(start)
        history, size = deque[_Change](maxlen=_HISTORY), 1.0
        for _ in range(MOST_STEPS):
            step = -size * _direction(gradient, history)
            next_value, next_gradient = loss(point + step)
            before, after, slope = torch.stack([value, next_value, gradient @ step]).tolist()
            if -slope <= TOLERANCE / 10 * max(before, 1):
                break
            if after < before + _ENOUGH * slope:
                change = next_gradient - gradient
                history.append((step, change, (step @ change).clamp(min=1e-30)))
                point, value, gradient, size = point + step, next_value, next_gradient, 1.0
            else:
                size /= 2
        return point


def _direction(gradient: Tensor, history: Sequence[_Change]) -> Tensor:
    """Divide the gradient by the curvature that the latest steps showed."""
    shares = []
    for step, change, product in reversed(history):
        shares.append(share := step @ gradient / product)
        gradient = gradient.addcmul(share, change, value=-1)
    if history:
        _, change, product = history[-1]
        gradient = gradient * (product / (change @ change).clamp(min=1e-30))
    for (step, change, product), share in zip(history, reversed(shares), strict=True):
        gradient = gradient.addcmul(share - change @ gradient / product, step)
    return gradient
