"""A matrix product whose every row comes out the same, bit for bit, whatever is beside it.

BLAS does not promise that, and brings threads of its own.
"""

from typing import Any

import numpy as np

from manyhead.arrays import Array, aligned_zeros
from manyhead.kernels.jit import helper, kernel, twin_of
from manyhead.kernels.simd import LANES, fused, load, padded, splat, store

_PANEL = 2 * LANES
_ROWS = 6  # With a panel, their sums fill twelve of AVX's sixteen registers.
# So much of a panel stays in the first cache, and of so many rows in the second.
_DEPTH, _BLOCK = 256, 32 * _ROWS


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


@helper
def _are_zero(left: Array, first: int, end: int) -> bool:
    for row in range(len(left)):
        for k in range(first, end):
            if left[row, k]:
                return False
    return True


@helper
def _add_tile(
    left: Array, row: int, first: int, end: int, panels: Array, panel: int, out: Array
) -> None:
    """At the end the last row is computed again in place of those that are missing."""
    last, width = len(left) - 1, out.shape[1]
    r0, r1, r2 = row, min(row + 1, last), min(row + 2, last)
    r3, r4, r5 = min(row + 3, last), min(row + 4, last), min(row + 5, last)
    x0, x1, x2, x3, x4, x5 = left[r0], left[r1], left[r2], left[r3], left[r4], left[r5]
    low = panel * _PANEL
    high = min(low + LANES, width - LANES)  # Half a panel is written over by its first half.
    a0, b0 = load(out, r0 * width + low), load(out, r0 * width + high)
    a1, b1 = load(out, r1 * width + low), load(out, r1 * width + high)
    a2, b2 = load(out, r2 * width + low), load(out, r2 * width + high)
    a3, b3 = load(out, r3 * width + low), load(out, r3 * width + high)
    a4, b4 = load(out, r4 * width + low), load(out, r4 * width + high)
    a5, b5 = load(out, r5 * width + low), load(out, r5 * width + high)
    for step in range(first, end):
        k, at = np.uint64(step), (panel * left.shape[1] + step) * _PANEL
        a, b = load(panels, at), load(panels, at + LANES)
        a0, b0 = a0 + splat(x0[k]) * a, b0 + splat(x0[k]) * b
        a1, b1 = a1 + splat(x1[k]) * a, b1 + splat(x1[k]) * b
        a2, b2 = a2 + splat(x2[k]) * a, b2 + splat(x2[k]) * b
        a3, b3 = a3 + splat(x3[k]) * a, b3 + splat(x3[k]) * b
        a4, b4 = a4 + splat(x4[k]) * a, b4 + splat(x4[k]) * b
        a5, b5 = a5 + splat(x5[k]) * a, b5 + splat(x5[k]) * b
    _put(out, r0 * width, low, high, a0, b0)
    _put(out, r1 * width, low, high, a1, b1)
    _put(out, r2 * width, low, high, a2, b2)
    _put(out, r3 * width, low, high, a3, b3)
    _put(out, r4 * width, low, high, a4, b4)
    _put(out, r5 * width, low, high, a5, b5)


@helper
def _put(out: Array, at: int, low: int, high: int, a: Any, b: Any) -> None:
    store(out, at + high, b)
    store(out, at + low, a)


@kernel
def add_product(left: Array, panels: Array, out: Array) -> None:
    """`out += left @ right`, where `panels[p]` is columns `16p` to `16p + 16` of `right`.

    Each sum takes its terms in order. A stretch of zeros, which pairs often have, is skipped.
    """
    for top in range(0, len(left), _BLOCK):
        rows, sums = left[top : top + _BLOCK], out[top : top + _BLOCK]
        for first in range(0, left.shape[1], _DEPTH):
            end = min(first + _DEPTH, left.shape[1])
            for panel in range(0 if _are_zero(rows, first, end) else len(panels)):
                for row in range(0, len(rows), _ROWS):
                    _add_tile(rows, row, first, end, panels, panel, sums)


@twin_of(add_product)
def _add_product(left: Array, panels: Array, out: Array) -> None:
    for k in range(left.shape[1]):
        out[:] = fused(left[:, k, None], panels[:, k].ravel()[: out.shape[1]], out)
