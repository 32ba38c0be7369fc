"""One step of an LSTM in both directions, and its gradient: all but the matrix products.

The texts are sorted from the longest down, so a step concerns the first `len(words)` of them.
`words` holds the place of the word that each reads, in each direction. Memory is indexed by
direction and text, and the rest by text or word first. The gates are in PyTorch's order.

Each loop touches few arrays, or LLVM would not vectorise it.
"""

import math

import numpy as np

from manyhead.arrays import Array
from manyhead.kernels.jit import helper, kernel

_ONE, _TWO = np.float32(1), np.float32(2)
_LIMIT = np.float32(60)  # Smaller gates would make subnormal products, which are slow.
_TO_BITS = np.float32(-1 / math.log(2))
# Adding this rounds to a whole number, and leaves that number's float32 exponent in the low bits.
_ROUNDER = np.float32(3 * 2**22 + 127)
_TAYLOR = tuple(np.float32(math.log(2) ** n / math.factorial(n)) for n in range(6, -1, -1))


@helper
def _sigmoid(x: np.float32) -> np.float32:
    """Within 2e-7 of the true one. A call of `exp` could not be vectorised."""
    bits = x * _TO_BITS
    bits = _LIMIT if bits > _LIMIT else bits  # NaN passes both.
    bits = -_LIMIT if bits < -_LIMIT else bits
    rounded = np.float32(bits + _ROUNDER)
    rest, power = bits - (rounded - _ROUNDER), _TAYLOR[0]
    for n in range(1, len(_TAYLOR)):
        power = power * rest + _TAYLOR[n]
    return _ONE / (_ONE + power * np.int32(rounded.view(np.int32) << 23).view(np.float32))


@helper
def _tanh(x: np.float32) -> np.float32:
    return _TWO * _sigmoid(_TWO * x) - _ONE


@helper
def _quarters(row: Array) -> tuple[Array, Array, Array, Array]:
    size = len(row) // 4
    return row[:size], row[size : 2 * size], row[2 * size : 3 * size], row[3 * size :]


@kernel
def forward(
    words: Array,
    ids: Array,
    projected: Array,
    recurrent: Array,
    state: Array,
    cell: Array,
    gates: Array,
    cells: Array,
    states: Array,
) -> None:
    """Advance `state` and `cell`. Fill in the `gates`, the `cells` as they were, and `states`."""
    for text in range(len(words)):
        for way in range(2):
            word, gate = words[text, way], gates[text, way]
            read, recalled = projected[ids[word], way], recurrent[way, text]
            enter, keep, news, show = _quarters(gate)
            for i in range(len(gate)):
                gate[i] = read[i] + recalled[i]
            for part in (enter, keep, show):
                for i in range(len(part)):
                    part[i] = _sigmoid(part[i])
            for i in range(len(news)):
                news[i] = _tanh(news[i])
            now, before = cell[way, text], cells[text, way]
            for i in range(len(now)):
                before[i] = now[i]
            for i in range(len(now)):
                now[i] = keep[i] * now[i] + enter[i] * news[i]
            latest, kept = state[way, text], states[word, way]
            for i in range(len(now)):
                latest[i] = kept[i] = show[i] * _tanh(now[i])


@kernel
def backward(
    words: Array,
    ids: Array,
    gates: Array,
    cells: Array,
    to_states: Array,
    to_state: Array,
    to_cell: Array,
    to_gates: Array,
    to_projected: Array,
) -> None:
    """Take `to_cell` a step back, fill in `to_gates`, and add them to `to_projected`.

    `to_state` is used up: its next value is a matrix product of `to_gates`.
    """
    for text in range(len(words)):
        for way in range(2):
            word, to_gate = words[text, way], to_gates[way, text]
            enter, keep, news, show = _quarters(gates[text, way])
            to_enter, to_keep, to_news, to_show = _quarters(to_gate)
            before, given = cells[text, way], to_states[word, way]
            to_latest, to_now = to_state[way, text], to_cell[way, text]
            squashed = to_show
            for i in range(len(before)):
                to_latest[i] = (to_latest[i] + given[i]) * show[i]
            for i in range(len(before)):
                squashed[i] = _tanh(keep[i] * before[i] + enter[i] * news[i])
            for i in range(len(before)):
                to_now[i] += to_latest[i] * (_ONE - squashed[i] * squashed[i])
            for i in range(len(before)):
                to_show[i] *= to_latest[i] * (_ONE - show[i])
            for i in range(len(before)):
                to_enter[i] = to_now[i] * news[i] * enter[i] * (_ONE - enter[i])
            for i in range(len(before)):
                to_news[i] = to_now[i] * enter[i] * (_ONE - news[i] * news[i])
            for i in range(len(before)):
                to_now[i] *= keep[i]
            for i in range(len(before)):
                to_keep[i] = to_now[i] * before[i] * (_ONE - keep[i])
            to_read = to_projected[ids[word], way]
            for i in range(len(to_gate)):
                to_read[i] += to_gate[i]
