"""Rows that are too alike to be tested on each other.

Taking two rows for copies costs a held-out score little, where it would cost `dedupe` a row. So
here they may also differ in their numbers, @names and links, or in a signature or a greeting.
"""

import re
from collections.abc import Sequence

import numpy as np

from manyhead.arrays import Array
from manyhead.data.near_duplicates import THRESHOLD, matches
from manyhead.parallel import importing, thread_map
from manyhead.text.canonical import canonical

_INCIDENTAL = re.compile(r"\d+|@[\w.]+|https?://[!-~]+")
# Texts are variants if one is an end of the other, or with more letters, if both begin alike.
_SHARED_END, _SHARED_START, _SHARED_PART = 20, 35, 0.6
_SLIGHT = 0.96  # From this similarity on, what differs does not matter.
# A cluster of more rows, and of a larger share, is a template. New inputs will follow it too.
_MOST_ROWS, _MOST_SHARE = 20, 0.02
_BLOCK = 4096  # Pairs that are compared while their texts are in the processor's cache.


def clusters(texts: Sequence[str], forms: Sequence[str]) -> Array:
    """Return for each text the first of its cluster. `forms` are the texts' canonical forms."""
    cores = [
        form
        if form.isalpha() and "@" not in text and "//" not in text  # Quicker than the search.
        else canonical(_INCIDENTAL.sub("", text)) or form
        for text, form in zip(texts, forms, strict=True)
    ]
    numbers, distinct = _numbered(cores)
    linked = _linked(np.array(cores, object)[distinct], np.array(texts, object)[distinct])
    leaders = distinct[linked][numbers]

    most = max(_MOST_ROWS, _MOST_SHARE * len(texts))
    if len(templated := np.flatnonzero(np.bincount(leaders)[leaders] > most)):
        leaders[templated] = templated
        for row, other, _ in matches([texts[row] for row in templated.tolist()]):
            leaders[templated[row]] = templated[other]
    return leaders


def _numbered(texts: list[str]) -> tuple[Array, Array]:
    """Number texts in order of first sight, by their 64-bit hashes. Also list the first ones."""
    from manyhead.kernels.hashing import KeyIndex

    hashes = np.fromiter(map(hash, texts), np.int64, len(texts)).view(np.uint64)
    return KeyIndex(len(texts)).add_new(hashes | np.uint64(1 << 63))


def _linked(cores: Array, texts: Array) -> Array:
    """Return for each the first that a chain of variants links it to."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    from manyhead.text.minhash import candidate_pairs

    if len(cores) < 2:
        return np.arange(len(cores))
    pairs = np.stack(candidate_pairs(cores.tolist(), len(cores)))
    blocks = np.split(pairs, range(_BLOCK, pairs.shape[1], _BLOCK), axis=1)
    marks = thread_map(lambda block: _are_variants(block, cores, texts), blocks, 2)
    alike = np.concatenate([*marks])
    links = coo_array((alike[alike], (*pairs[:, alike],)), shape=(len(cores), len(cores)))
    components = connected_components(links, directed=False)[1]
    return np.unique(components, return_index=True)[1][components]


def _are_variants(rows: Array, cores: Array, texts: Array) -> Array:
    """`rows` has a line of later rows, and one of earlier ones."""
    with importing:
        from rapidfuzz.distance import Indel, Postfix, Prefix
        from rapidfuzz.process import cpdist

        from manyhead.text.edits import is_minor_edit

    pairs = cores[rows].tolist()
    lengths = np.array([np.fromiter(map(len, side), np.int64, len(side)) for side in pairs])
    start, end = (cpdist(*pairs, scorer=side.similarity) for side in (Prefix, Postfix))
    shared = np.maximum(start, end)
    alike = (shared == lengths.min(axis=0)) & (shared >= _SHARED_END) | (start >= _SHARED_START)
    alike &= shared >= _SHARED_PART * lengths.max(axis=0)
    similarities = cpdist(*pairs, scorer=Indel.normalized_similarity, score_cutoff=THRESHOLD - 1e-6)
    alike |= similarities >= _SLIGHT
    # In the rest, an edit keeps nearly all of the shorter text.
    lost = lengths.min(axis=0) - similarities * lengths.sum(axis=0) / 2
    for pair in np.flatnonzero(~alike & (lost < 1.5)).tolist():
        alike[pair] = is_minor_edit(*texts[rows[::-1, pair]])
    return alike
