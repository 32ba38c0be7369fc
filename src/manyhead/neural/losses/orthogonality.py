"""The loss that keeps shared and private features apart: Ahmad et al., section 3.3."""

import torch
from torch import Tensor, nn

from manyhead.neural.protocols import Step
from manyhead.neural.ragged import length_groups, padded, pick


class Orthogonality(nn.Module):
    """The squared Frobenius norm of `Hs.T @ Hp`, for each text.

    That equals the sum of `(Hs @ Hs.T) * (Hp @ Hp.T)`, whose matrices are only words by words.
    """

    def __init__(self, gamma: float) -> None:
        super().__init__()
        self._gamma = gamma

    def forward(self, step: Step) -> Tensor | None:
        if step.private is None:
            return None
        lengths, device = step.shared.lengths, step.logits.device
        layouts = [padded(lengths, group, device) for group in length_groups(lengths, device)]
        places = torch.cat([places.flatten() for places, _ in layouts])
        sizes = [mask.numel() for _, mask in layouts]
        blocks = (pick(p.states.float(), places).split(sizes) for p in (step.shared, step.private))
        total = torch.zeros((), device=device)
        for (_, mask), *both in zip(layouts, *blocks, strict=True):
            shared, private = (states.view(*mask.shape, -1) for states in both)
            real = mask[:, :, None] & mask[:, None, :]
            total = total + ((shared @ shared.mT) * (private @ private.mT) * real).sum()
        return self._gamma * total / len(step.rows)
