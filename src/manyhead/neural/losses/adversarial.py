"""The loss that hides the task from the shared features: Ahmad et al., section 3.3."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from manyhead.neural.protocols import Layout, Step
from manyhead.neural.ragged import scaled_gradient

_FEWEST, _MOST = 128, 256  # Of each task's latest vectors, to fit the discriminator on.
_ITERATIONS, _DECAY = 10, 0.01


class Discriminator(nn.Module):
    """A softmax over tasks, which is fitted anew at each step on every task's latest vectors.

    With only one gradient step a batch it lags behind. The encoder then fools it by swapping the
    tasks' places, and they end up further apart than without it.
    """

    latest: Tensor
    counts: Tensor
    weights: Tensor

    def __init__(self, tasks: int, width: int) -> None:
        super().__init__()
        self.register_buffer("latest", torch.zeros(tasks, _MOST, width))
        self.register_buffer("counts", torch.zeros(tasks, dtype=torch.long))
        self.register_buffer("weights", torch.zeros(width + 1, tasks))  # The bias comes last.

    def forward(self, vectors: Tensor, task: int) -> Tensor:
        """Learn from these vectors of one task, and return their logits."""
        new = vectors.detach()[:: -(-len(vectors) // _MOST)]
        kept = torch.cat([new, self.latest[task, : self.counts[task]]])[: max(len(new), _FEWEST)]
        self.latest[task, : len(kept)], self.counts[task] = kept, len(kept)
        filled = torch.arange(_MOST, device=vectors.device) < self.counts[:, None]
        seen, owners = self.latest[filled], filled.nonzero()[:, 0]
        spread, centre = torch.std_mean(seen, dim=0, correction=0)

        def standard(rows: Tensor) -> Tensor:
            return functional.pad((rows - centre) / (spread + 1e-3), (0, 1), value=1)

        return standard(vectors) @ self._fitted(standard(seen), owners)

    def _fitted(self, inputs: Tensor, owners: Tensor) -> Tensor:
        """On the CPU: the problem is small, and L-BFGS would wait for a GPU hundreds of times."""
        inputs, owners, shares = inputs.cpu(), owners.cpu(), 1 / self.counts.cpu().clamp(min=1)
        weights = self.weights.to("cpu", copy=True).requires_grad_()
        solver = torch.optim.LBFGS([weights], max_iter=_ITERATIONS, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            solver.zero_grad()
            value = functional.cross_entropy(inputs @ weights, owners, shares)
            (value := value + _DECAY / 2 * weights.square().sum()).backward()
            return value.detach()

        solver.step(loss)
        self.weights.copy_(weights.detach())
        return self.weights.clone()


class Adversarial(nn.Module):
    """The discriminator's loss, which the encoder climbs with the weight `beta`."""

    def __init__(self, layout: Layout, beta: float) -> None:
        super().__init__()
        self.discriminator = Discriminator(len(layout.tasks), layout.width)
        self._tasks, self._beta = list(layout.tasks), beta

    def forward(self, step: Step) -> Tensor:
        task = self._tasks.index(step.task)
        vectors = scaled_gradient(step.shared.vectors.float(), -self._beta)
        surprise = -functional.log_softmax(self.discriminator(vectors, task), dim=1)[:, task]
        return surprise.sum() / len(step.rows)
