"""Finding the texts that share many shingles, without comparing all pairs (MinHash LSH).

It is compiled here because every training runs it. MinHash libraries take each shingle, or give
each hash, as a Python object, which alone would take longer than the fit.
"""

from collections.abc import Sequence

import numpy as np

from manyhead.arrays import Array, aligned_zeros, starts_of
from manyhead.kernels.minhash import HASHES, band_keys, search_band, sign
from manyhead.parallel import thread_map

# Texts meet if all hashes of one band agree. The last band finds equal texts in any crowd.
_BANDS = [*(range(first, first + 3) for first in range(0, HASHES - 2, 3)), range(HASHES)]
_FEWEST_AGREEING = 28
_REACH, _CANDIDATES = 64, 4  # These bound the work on texts that are all alike.
_BLOCK = 8192


def candidate_pairs(texts: Sequence[str], limit: int) -> tuple[Array, Array]:
    """Return rows, and for each an earlier one that is alike and has the same digits.

    Only the rows from `limit` on are paired, with those before it, unless `limit` is all of them.
    """
    rng, count = np.random.default_rng(0), len(texts)
    factors = rng.integers(1 << 63, size=HASHES, dtype=np.uint64) << np.uint64(1) | np.uint64(1)
    signatures, digits = _signatures(texts, factors.astype(np.uint32))
    candidates = np.full((count, _CANDIDATES), count, np.int32)
    agreements = np.zeros(candidates.shape, np.uint8)
    agreements[:, 0] = _FEWEST_AGREEING

    def buckets(band: range) -> Array:
        """With the row in its low bits, a plain sort orders the keys by bucket and then by row."""
        keys = np.empty(count, np.uint64)
        band_keys(signatures, digits, factors, band.start, band.stop, keys)
        keys.sort()
        return keys

    for keys in thread_map(buckets, _BANDS, _threads(texts)):
        search_band(keys, signatures, limit, _REACH, candidates, agreements)
    candidates[(candidates[:, 1:] == candidates[:, :1]).any(axis=1), 0] = count
    later, places = np.nonzero(candidates < count)
    return later, candidates[later, places].astype(np.int64)


def _signatures(texts: Sequence[str], factors: Array) -> tuple[Array, Array]:
    signatures = aligned_zeros(len(texts), HASHES, dtype=np.uint16)
    digits = np.empty(len(texts), np.uint64)

    def sign_block(first: int) -> None:
        block = texts[first : first + _BLOCK]
        points = np.frombuffer("".join(block).encode("utf-32-le", "replace"), "<u4")
        starts = starts_of(np.fromiter(map(len, block), np.int64, len(block)))
        lowest = np.full((len(block), HASHES), 0xFFFFFFFF, np.uint32)
        sign(points, starts, factors, lowest, digits[first : first + _BLOCK])
        signatures[first : first + _BLOCK] = lowest  # Its low bits suffice to tell hashes apart.

    list(thread_map(sign_block, range(0, len(texts), _BLOCK), _threads(texts)))
    return signatures, digits


def _threads(texts: Sequence[str]) -> int:
    """More would only wait for the search, or for the GIL."""
    return min(len(texts) // _BLOCK + 1, 3)
