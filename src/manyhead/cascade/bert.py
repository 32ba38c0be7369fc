"""The shared encoder on PyTorch, for fine-tuning. `graph.py` is the same function on ONNX Runtime.

The linear layers, which are nearly all of the work, see the tokens as one run with no padding.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from manyhead.arrays import Array, Ragged, Tensors
from manyhead.cascade.adapter import Adapter, private_matrices
from manyhead.cascade.checkpoint import EMBEDDINGS, Sizes
from manyhead.cascade.encoder import SharedEncoder
from manyhead.neural.encoders.pooling import pooled, projected
from manyhead.neural.ragged import indices, length_groups, padded, pick, pool, ungrouped

_RANK = 16
_DROPPED = 26  # Of 256: a dropout of 0.1.
# PyTorch compiles a CPU's bfloat16 product anew for each shape, so spare tokens make shapes repeat.
_BF16_TOKENS = 64


class _Group(NamedTuple):
    """Windows of similar lengths, padded to a matrix for attention and pooling."""

    windows: Array
    places: Tensor  # Of their tokens in the run.
    mask: Tensor
    bias: Tensor  # On the attention's scores.


class LowRank(nn.Module):
    """A task's private adapter as it is trained: LoRA (Hu et al. 2021). It starts as no change."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.left, self.right = nn.ParameterDict(), nn.ParameterDict()
        for name, (outputs, inputs) in private_matrices(sizes).items():
            self.left[key := name.replace(".", "_")] = nn.Parameter(torch.zeros(outputs, _RANK))
            self.right[key] = nn.Parameter(torch.randn(_RANK, inputs) / inputs**0.5)

    def forward(self, inputs: Tensor, outputs: Tensor, name: str) -> Tensor:
        if name not in self.left:
            return outputs
        return torch.addmm(outputs, inputs @ self.right[name].T, self.left[name].T)

    def adapter(self) -> Adapter:
        return Adapter(
            {
                f"{name.replace('_', '.')}.{side}": factor.detach().half().cpu().numpy()
                for side, factors in (("left", self.left), ("right", self.right))
                for name, factor in factors.items()
            }
        )


class Bert(nn.Module):
    def __init__(self, encoder: SharedEncoder, frozen: bool = False) -> None:
        super().__init__()
        self._sizes, self._pooling = encoder.config.sizes, encoder.config.modules
        self._window, self.weights = encoder.windows.window, nn.ParameterDict()
        for name, array in encoder.weights.items():
            values = torch.from_numpy(array.astype(np.float32))
            trained = not (frozen or name in EMBEDDINGS)
            self.weights[name.replace(".", "_")] = nn.Parameter(values, trained)

    def tuned(self) -> Tensors:
        """Return the weights that training changes, as the shared encoder keeps them."""
        return {
            name.replace("_", "."): weights.detach().half().cpu().numpy()
            for name, weights in self.weights.items()
            if weights.requires_grad
        }

    def forward(self, tokens: Ragged, private: LowRank | None = None) -> Tensor:
        """Return a vector for each input, from its tokens as `windows.py` gives them."""
        return self.at_exits(tokens, private, ())[0]

    def at_exits(
        self, tokens: Ragged, private: LowRank | None, early: Sequence[int]
    ) -> list[Tensor]:
        """Return the inputs' mean states after each `early` count of layers, then the vectors."""
        device = self.weights["words"].device
        positions = np.concatenate([np.arange(length) for length in tokens.lengths]) % self._window
        lengths = np.diff(np.flatnonzero(positions == 0), append=len(positions))  # Of the windows.
        similar = [np.arange(len(lengths))] if device.type == "cuda" else length_groups(lengths)
        groups = [self._group(lengths, windows) for windows in similar]
        real = torch.cat([group.mask.flatten() for group in groups]).nonzero()[:, 0]
        back = real[torch.cat([group.places.flatten() for group in groups])[real].argsort()]

        spare = 0, -len(positions) % _BF16_TOKENS if torch.is_autocast_enabled("cpu") else 0
        states = self._embedded(np.pad(tokens.values, spare), np.pad(positions, spare))
        back, means = functional.pad(back, spare), []
        for number in range(self._sizes.layers):
            states = self._layer(states, number, groups, back, private)
            if number + 1 in early:
                means.append(pool(states[: len(positions)], tokens.lengths, "mean"))
        return [*means, self._vectors(states, groups, lengths, tokens.lengths)]

    def _group(self, lengths: Array, windows: Array) -> _Group:
        places, mask = padded(lengths, windows, self.weights["words"].device)
        bias = torch.where(mask, 0.0, -torch.inf)[:, None, None]
        if self._sizes.relative:
            by_distance, positions = self.weights["distances"], np.arange(mask.shape[1])
            distances = positions - positions[:, None] + len(by_distance) // 2
            bias = bias + pick(by_distance, distances).permute(2, 0, 1)
        return _Group(windows, places, mask, bias)

    def _embedded(self, tokens: Array, positions: Array) -> Tensor:
        ids = indices(tokens, self.weights["words"].device)
        states = pick(self.weights["words"], ids >> 1) + pick(self.weights["types"], ids & 1)
        return self._norm(states + pick(self.weights["positions"], positions), "norm")

    def _layer(
        self, states: Tensor, n: int, groups: list[_Group], back: Tensor, private: LowRank | None
    ) -> Tensor:
        """`back` leads from the groups' padded tokens to the run."""

        def linear(inputs: Tensor, part: str) -> Tensor:
            matrix, bias = (self.weights[f"{n}_{part}_{end}"] for end in ("weight", "bias"))
            outputs = functional.linear(inputs, matrix, bias)
            return private(inputs, outputs, f"{n}_{part}_weight") if private else outputs

        joined = linear(states, "qkv")
        attended = pick(torch.cat([self._attend(joined, group) for group in groups]), back)
        states = self._norm(states + self._dropout(linear(attended, "output")), f"{n}_norm1")
        inner = functional.gelu(linear(states, "up"))
        return self._norm(states + self._dropout(linear(inner, "down")), f"{n}_norm2")

    def _attend(self, joined: Tensor, group: _Group) -> Tensor:
        by_head = pick(joined, group.places).unflatten(2, (3, self._sizes.heads, -1))
        query, key, value = by_head.permute(2, 0, 3, 1, 4)
        # On short texts, the fused kernel's backward pass costs as much as all the rest.
        shares = (query @ key.mT * query.shape[-1] ** -0.5 + group.bias).softmax(dim=-1)
        return (shares @ value).transpose(1, 2).reshape(-1, self._sizes.width)

    def _vectors(
        self, states: Tensor, groups: list[_Group], window_lengths: Array, input_lengths: Array
    ) -> Tensor:
        """Pool each window, and then an input's windows, which weigh by their tokens."""
        parts = [pooled(self._pooling, pick(states, group.places), group.mask) for group in groups]
        of_windows = ungrouped(parts, [group.windows for group in groups])
        counts = -(-input_lengths // self._window)
        shares = states.new_tensor(window_lengths * np.repeat(counts / input_lengths, counts))
        vectors = pool(of_windows * shares[:, None], counts, "mean")
        return projected(self._pooling, vectors, self.weights)

    def _norm(self, states: Tensor, name: str) -> Tensor:
        scale, bias = self.weights[f"{name}_weight"], self.weights[f"{name}_bias"]
        return functional.layer_norm(states, scale.shape, scale, bias, self._sizes.epsilon)

    def _dropout(self, states: Tensor) -> Tensor:
        if not self.training:
            return states
        # PyTorch's dropout makes a draw for each number. One draw has a byte for each of eight.
        draws = torch.empty(-(-states.numel() // 8), dtype=torch.int64, device=states.device)
        lots = draws.random_(-(2**63), None).view(torch.uint8)[: states.numel()].view(states.shape)
        return states * (lots >= _DROPPED) * (256 / (256 - _DROPPED))
