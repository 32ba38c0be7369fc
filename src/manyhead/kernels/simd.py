"""SIMD registers, for loops too short for LLVM to vectorise by itself: eight float32, or 64 bytes.

These bodies are what is interpreted, and `intrinsics` has what is compiled. Lanes support `+`, `-`,
`*` and `/`. An array is C-contiguous, and is addressed by flat position.
"""

from typing import Any

import numpy as np

from manyhead.arrays import Array
from manyhead.kernels.jit import intrinsic

LANES = 8
SLACK = 64  # The spare bytes that must follow a text.
BUCKET = 4  # The slots of a hash table that fill a cache line.


def padded(width: int) -> int:
    """Round a row's width up to whole registers."""
    return -(-width // LANES) * LANES


def fused(left: Any, right: Array, addend: Array) -> Array:
    """Return `left * right + addend` in float32, rounded once, as compiled lanes give it.

    The product is exact in float64. An inexact sum is made odd, so that rounding it again is right.
    """
    product = np.float64(left) * right
    result = product + addend
    added = result - product
    error = (product - (result - added)) + (addend - added)
    even = (error != 0) & (result.view(np.int64) & 1 == 0)
    np.nextafter(result, np.copysign(np.inf, error), out=result, where=even)
    return np.asarray(result, np.float32)


@intrinsic
def load(array: Array, at: Any) -> Any:
    return array.ravel()[at : at + LANES].copy()


@intrinsic
def load_halves(array: Array, at: Any) -> Any:
    """Read finite float16, given as int16."""
    return load(array, at).view(np.float16).astype(np.float32)


@intrinsic
def store(array: Array, at: Any, lanes: Any) -> None:
    array.ravel()[at : at + LANES] = lanes


@intrinsic
def prefetch(array: Array, at: Any) -> None:
    """Ask for memory ahead of need."""


@intrinsic
def short_loop() -> None:
    """Keep the loop around this call from being unrolled, which costs a short one more branches."""


@intrinsic
def splat(number: Any) -> Any:
    return np.full(LANES, number, np.float32)


@intrinsic
def total(lanes: Any) -> Any:
    while half := len(lanes) // 2:
        lanes = lanes[:half] + lanes[half:]
    return lanes[0]


@intrinsic
def root(lanes: Any) -> Any:
    return np.sqrt(lanes)


@intrinsic
def larger(left: Any, right: Any) -> Any:
    return np.where(left > right, left, right)


@intrinsic
def eight_bytes(text: Array, at: Any) -> Any:
    """Read a little-endian number."""
    return np.uint64(int.from_bytes(text[at : at + 8].tobytes(), "little"))


@intrinsic
def bytes_in(text: Array, at: Any, first: Any, count: Any) -> Any:
    """Set a bit for each of the next `SLACK` bytes that is one of `count` values from `first`."""
    found = text[at : at + SLACK] - np.uint8(first) < count
    return np.packbits(found, bitorder="little").view("<u8")[0]


@intrinsic
def key_or_zero(slots: Array, at: Any, key: Any) -> Any:
    """Count the rows from `at`, up to `BUCKET`, that begin with neither `key` nor zero."""
    keys = [*slots[at : at + BUCKET, 0].tolist(), 0]
    return np.uint64(next(i for i, found in enumerate(keys) if found in (key, 0)))


@intrinsic
def trailing_zeros(bits: Any) -> Any:
    return (int(bits) & -int(bits)).bit_length() - 1 if bits else 64


@intrinsic
def count_ones(bits: Any) -> Any:
    return int(bits).bit_count()
