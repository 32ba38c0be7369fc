"""MinHash signatures of character shingles, and the search of their bands."""

from typing import Any

import numpy as np

from manyhead.arrays import Array
from manyhead.kernels.hashing import GRAM_SEED, absorb, finish
from manyhead.kernels.jit import helper, kernel
from manyhead.kernels.simd import prefetch

SHINGLE, HASHES = 4, 64
_AHEAD = 24  # How many rows before its turn one's signature is asked for.


@kernel
def sign(points: Array, starts: Array, factors: Array, out: Array, digits: Array) -> None:
    """Write each text's lowest hashes of its shingles, and a hash of its digits in their order."""
    for text in range(len(starts) - 1):
        lowest, shingle, state = out[text], np.uint64(0), GRAM_SEED
        for at in range(starts[text], starts[text + 1] + SHINGLE - 1):
            point = np.uint64(points[at] if at < starts[text + 1] else 0)
            if 0x30 <= point <= 0x39:
                state = absorb(state, point)
            shingle = (shingle << np.uint64(64 // SHINGLE)) ^ point
            key = np.uint32(finish(finish(shingle)))
            for n in range(HASHES):
                lowest[n] = min(lowest[n], np.uint32(key * factors[n]))
        digits[text] = finish(state)


@kernel
def band_keys(
    signatures: Array, digits: Array, factors: Array, first: int, end: int, out: Array
) -> None:
    """Hash each row's digits and a range of its signature. The low bits hold the row's number."""
    row_mask = _row_mask(len(out))
    for row in range(len(out)):
        key = digits[row]
        for n in range(first, end):
            key += signatures[row, np.uint64(n)] * factors[np.uint64(n)]
        out[row] = key & ~row_mask | np.uint64(row)


@helper
def _row_mask(count: int) -> Any:
    mask = 0
    while mask < count:
        mask = 2 * mask + 1
    return np.uint64(mask)


@kernel
def search_band(
    keys: Array, signatures: Array, limit: int, reach: int, candidates: Array, agreements: Array
) -> None:
    """Compare each row with the first `reach` rows of its bucket that are under `limit`.

    `keys` are those of `band_keys`, sorted. A row's first candidate is the earliest that has the
    agreement in that place. The others are those that agree best, and beat what was there.
    """
    first, row_mask = 0, _row_mask(len(keys))
    for at in range(1, len(keys)):
        ahead = min(at + _AHEAD, len(keys) - 1)
        if keys[ahead] ^ keys[ahead - 1] <= row_mask:
            for later in keys[ahead - 1] & row_mask, keys[ahead] & row_mask:
                prefetch(signatures, np.int64(later) * HASHES)
                prefetch(signatures, np.int64(later) * HASHES + HASHES // 2)
                prefetch(agreements, np.int64(later) * agreements.shape[1])
        if keys[at] ^ keys[first] > row_mask:
            first = at
        row = np.uint32(keys[at] & row_mask)
        if row < limit < len(keys):
            continue
        for other_at in range(first, min(at, first + reach)):
            other = np.uint32(keys[other_at] & row_mask)
            if other >= limit:
                break
            agreement = np.uint8(0)
            for n in range(HASHES):
                agreement = np.uint8(agreement + (signatures[row, n] == signatures[other, n]))
            if agreement < agreements[row, 0]:
                continue
            candidates[row, 0] = min(candidates[row, 0], other)
            worst, known = 1, False
            for place in range(1, candidates.shape[1]):
                known |= candidates[row, place] == other
                if agreements[row, place] < agreements[row, worst]:
                    worst = place
            if not known and agreement > agreements[row, worst]:
                candidates[row, worst], agreements[row, worst] = other, agreement
