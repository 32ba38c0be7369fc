"""A weight matrix laid out for the compiled product."""

import numpy as np

from manyhead.arrays import Array, aligned_zeros
from manyhead.kernels.matmul import add_product
from manyhead.kernels.simd import LANES, padded

_PANEL = 2 * LANES


class Matrix:
    def __init__(self, weights: Array) -> None:
        self._depth, self._width = weights.shape
        count = -(-self._width // _PANEL)
        whole = np.zeros((self._depth, count * _PANEL), np.float32)
        whole[:, : self._width] = weights
        self._panels = aligned_zeros(count, self._depth, _PANEL)
        self._panels[:] = whole.reshape(self._depth, count, _PANEL).transpose(1, 0, 2)

    def apply(self, rows: Array) -> Array:
        """Return `rows @ weights`."""
        if rows.shape[1] != self._depth:
            raise ValueError(f"Expected rows of {self._depth} numbers, not {rows.shape[1]}.")
        out = np.zeros((len(rows), padded(self._width)), np.float32)
        add_product(np.ascontiguousarray(rows, np.float32), self._panels, out)
        return out[:, : self._width]
