"""A bidirectional LSTM over texts of unequal length, with one bias as in the papers."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn

from manyhead.arrays import Array, starts_of
from manyhead.neural.devices import without_tf32
from manyhead.neural.ragged import Texts, indices, pick

Memory: TypeAlias = tuple[Tensor, Tensor]  # Hidden and cell states, each (2, texts, hidden).


class BiLSTM(nn.Module):
    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(inputs, hidden, batch_first=True, bidirectional=True)
        for second_bias in self._both("bias_hh"):
            nn.init.zeros_(second_bias).requires_grad_(False)

    def forward(self, texts: Texts, start: Memory | None = None) -> tuple[Tensor, Memory]:
        """Return each word's state, and each direction's memory once it has read the text."""
        if start is None:
            shape = 2, len(texts.lengths), self.lstm.hidden_size
            start = (torch.zeros(shape, device=texts.ids.device),) * 2
        kind = texts.ids.device.type
        dtype = torch.bfloat16 if torch.is_autocast_enabled(kind) else torch.float32
        run = self.by_library if kind == "cuda" else self._by_steps
        # Autocast would give cuDNN float16, in which small gradients vanish.
        with torch.autocast(kind, enabled=False), without_tf32():
            return run(texts, start, dtype)

    def by_library(
        self, texts: Texts, start: Memory, dtype: torch.dtype = torch.float32
    ) -> tuple[Tensor, Memory]:
        """Run PyTorch's own LSTM, which on a GPU is cuDNN's, on words packed with no padding."""
        lengths, device = texts.lengths, texts.ids.device
        order, sizes, ahead = _packing(lengths)
        ranks = order.argsort()
        slots = starts_of(sizes)[ahead] + ranks.repeat(lengths)
        words = pick(texts.vectors.to(dtype), pick(texts.ids, slots.argsort()))
        first = [memory.to(dtype).index_select(1, indices(order, device)) for memory in start]
        shape = {"num_layers": 1, "has_biases": True, "bidirectional": True, "dropout": 0.0}
        states, *end = torch.lstm(  # type: ignore[call-overload]
            words,
            indices(sizes, "cpu"),
            first,
            self._weights(dtype),
            train=torch.is_grad_enabled(),
            **shape,
        )
        state, cell = (memory.index_select(1, indices(ranks, device)) for memory in end)
        return pick(states, slots), (state, cell)

    def _weights(self, dtype: torch.dtype) -> list[Tensor]:
        """Return them as views of one buffer in cuDNN's order: all matrices, then all biases."""
        own = dict(self.lstm.named_parameters())
        if dtype == torch.float32:
            return [*own.values()]
        names = sorted(own, key=lambda name: name.startswith("bias"))
        flat = torch.cat([own[name].to(dtype).flatten() for name in names])
        views = dict(zip(names, flat.split([own[name].numel() for name in names]), strict=True))
        return [views[name].view_as(weights) for name, weights in own.items()]

    def _by_steps(self, texts: Texts, start: Memory, dtype: torch.dtype) -> tuple[Tensor, Memory]:
        """Project each distinct word once, and step both directions together.

        A step is a block of rows: the texts that are still being read, longest first, once for
        each direction. `slots` holds the two rows of every word. Only matrix products are in
        `dtype`, since rounding errors in the cells would build up along a text.
        """
        lengths, starts = texts.lengths, starts_of(texts.lengths)
        order, sizes, ahead = _packing(lengths)
        blocks = 2 * starts_of(sizes)
        back = lengths.repeat(lengths) - 1 - ahead
        slots = np.stack([blocks[ahead], blocks[back] + sizes[back]], axis=1)
        slots += order.argsort().repeat(lengths)[:, None]
        sources = np.empty(slots.size, np.int64)
        sources[slots] = 2 * texts.ids.numpy()[:, None] + [0, 1]

        weights, biases = (torch.cat(self._both(name)) for name in ("weight_ih", "bias_ih"))
        projected = texts.vectors.to(dtype) @ weights.to(dtype).T + biases
        states, cells = _Recurrence.apply(  # type: ignore[no-untyped-call]
            projected.view(2 * len(texts.vectors), -1),
            torch.stack(self._both("weight_hh")).to(dtype),
            *(memory.index_select(1, torch.from_numpy(order)) for memory in start),
            torch.from_numpy(sources),
            sizes.tolist(),
        )
        last = np.stack([slots[starts[1:] - 1, 0], slots[starts[:-1], 1]])
        return pick(states, slots).flatten(1), (pick(states, last), pick(cells, last))

    def _both(self, name: str) -> list[Tensor]:
        return [getattr(self.lstm, f"{name}_l0{direction}") for direction in ("", "_reverse")]


def _packing(lengths: Array) -> tuple[Array, Array, Array]:
    """Return the texts from the longest down, how many last to each step, and each word's step."""
    starts = starts_of(lengths)
    sizes = len(lengths) - np.cumsum(np.bincount(lengths))[:-1]
    steps = np.arange(starts[-1]) - starts[:-1].repeat(lengths)
    return np.argsort(-lengths, kind="stable"), sizes, steps


def _steps(rows: Tensor, sizes: Sequence[int]) -> list[Tensor]:
    return [block.unflatten(0, (2, -1)) for block in rows.split([2 * size for size in sizes])]


class _Recurrence(torch.autograd.Function):
    """The steps, with their gradient written out.

    On a CPU, autograd through a packed sequence spends much of its time on filling and adding
    whole-batch gradients for each step's slice.
    """

    @staticmethod
    def forward(
        context: Any,
        projected: Tensor,
        weights: Tensor,
        state: Tensor,
        cell: Tensor,
        sources: Tensor,
        sizes: list[int],
    ) -> tuple[Tensor, Tensor]:
        gates = projected.index_select(0, sources)
        states, cells = (gates.new_empty(len(gates), state.shape[2]) for _ in range(2))
        context.save_for_backward(weights, state, cell, sources, gates, states, cells)
        context.sizes, context.rows = sizes, len(projected)
        context.set_materialize_grads(False)
        across = weights.mT.contiguous()
        blocks = (_steps(rows, sizes) for rows in (gates, states, cells))
        for size, gate, new_state, new_cell in zip(sizes, *blocks, strict=True):
            gate.add_(state[:, :size].to(across.dtype) @ across)
            enter, keep, news, show = gate.chunk(4, dim=2)
            news.mul_(2)
            gate.sigmoid_()
            news.mul_(2).sub_(1)  # tanh(x) = 2 sigmoid(2x) - 1
            cell = torch.mul(keep, cell[:, :size], out=new_cell).addcmul_(enter, news)
            state = torch.tanh(cell, out=new_state).mul_(show)
        return states, cells

    @staticmethod
    def backward(context: Any, *given: Tensor | None) -> tuple[Tensor | None, ...]:
        weights, first_state, first_cell, sources, gates, states, cells = context.saved_tensors
        sizes = context.sizes
        to_states, to_cells = (
            _steps(torch.zeros_like(states) if rows is None else rows.clone(), sizes)
            for rows in given
        )
        to_states.insert(0, torch.zeros_like(first_state))
        to_cells.insert(0, torch.zeros_like(first_cell))
        to_projected = gates.new_zeros(context.rows, gates.shape[1])
        to_gates, earlier = [], []
        sources, gates = _steps(sources, sizes), _steps(gates, sizes)
        states, cells = [first_state, *_steps(states, sizes)], [first_cell, *_steps(cells, sizes)]
        through_sigmoid = torch.ops.aten.sigmoid_backward.grad_input
        through_tanh = torch.ops.aten.tanh_backward

        for step, size in reversed(list(enumerate(sizes))):
            enter, keep, news, show = gates[step].chunk(4, dim=2)
            to_gate = torch.empty_like(gates[step])
            to_enter, to_keep, to_news, to_show = to_gate.chunk(4, dim=2)
            to_state, squashed = to_states[step + 1], cells[step + 1].tanh()
            to_cell = to_cells[step + 1].add_(through_tanh(to_state * show, squashed))
            through_sigmoid(to_state * squashed, show, grad_input=to_show)
            through_sigmoid(to_cell * news, enter, grad_input=to_enter)
            through_sigmoid(to_cell * cells[step][:, :size], keep, grad_input=to_keep)
            through_tanh.grad_input(to_cell * enter, news, grad_input=to_news)
            to_cells[step][:, :size].addcmul_(to_cell, keep)
            to_gates.append(to_gate.to(weights.dtype))
            earlier.append(states[step][:, :size])
            to_states[step][:, :size].add_(to_gates[-1] @ weights)
            to_projected.index_add_(0, sources[step].flatten(), to_gate.flatten(0, 1))
        to_weights = torch.cat(to_gates, dim=1).mT @ torch.cat(earlier, dim=1).to(weights.dtype)
        return to_projected, to_weights, to_states[0], to_cells[0], None, None
