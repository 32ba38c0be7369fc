"""A task's head: from what the encoders made of a batch to its logits."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from manyhead.neural.encoders.biattention import Biattention
from manyhead.neural.protocols import Encoded, Shape
from manyhead.neural.settings import Architecture

_ACTIVATIONS = {"sigmoid": nn.Sigmoid, "tanh": nn.Tanh, "relu": nn.ReLU}


class TaskHead(nn.Module):
    """With label embeddings the output layer has no bias: its rows are the task's labels."""

    def __init__(self, architecture: Architecture, shape: Shape, inputs: int, joined: bool) -> None:
        """`joined` says that the encoder gives a pair one vector."""
        super().__init__()
        attends = architecture.encoder == "biattention"
        self.biattention = Biattention(inputs, shape.pair) if attends else None
        self._compares = shape.pair and not joined
        self._absolute = architecture.difference == "absolute"
        features = self.biattention.width if self.biattention else inputs * (1 + 3 * self._compares)
        self.dropout = nn.Dropout(architecture.dropout)
        self.hidden = nn.Linear(features, architecture.head_hidden)
        self.activation = _ACTIVATIONS[architecture.activation]()
        bias = not architecture.label_embeddings
        self.output = nn.Linear(architecture.head_hidden, shape.outputs, bias=bias)

    def forward(self, parts: Sequence[Encoded]) -> Tensor:
        hidden = self.activation(self.hidden(self.dropout(self.features(parts))))
        return self.output(hidden).float()

    def features(self, parts: Sequence[Encoded]) -> Tensor:
        if self.biattention:
            return self.biattention(torch.cat([part.states for part in parts], 1), parts[0].lengths)
        vectors = torch.cat([part.vectors for part in parts], dim=1)
        if not self._compares:
            return vectors
        u, v = vectors.chunk(2)
        return torch.cat([u, v, (u - v).abs() if self._absolute else u - v, u * v], dim=1)
