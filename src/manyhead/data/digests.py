"""Checksums by which repeats of an input are told."""

import unicodedata
import zlib
from collections.abc import Hashable, Iterable, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from manyhead.arrays import Array
from manyhead.inputs import Inputs
from manyhead.text.canonical import canonical_forms


def identity(item: Any) -> Hashable:
    """Return an input without regard to case or spacing. A pair is the same in either order."""
    if isinstance(item, str):
        return " ".join(unicodedata.normalize("NFKC", item).lower().split())
    return "\n".join(sorted(map(str, map(identity, item))))


def checksums(texts: Iterable[str]) -> Array:
    encoded = map(str.encode, texts, repeat("utf-8"), repeat("replace"))
    return np.fromiter(map(zlib.crc32, encoded), np.uint32)


def digests(inputs: Sequence[Any]) -> Array:
    """Return a checksum of each input's canonical form. A pair's is the same in either order."""
    if not (rows := Inputs.of(inputs)).pair:
        return checksums(canonical_forms(rows.texts))
    return of_pairs(digests(rows.texts).reshape(-1, 2))


def of_pairs(sides: Array) -> Array:
    return sides.min(axis=1) * np.uint32(0x9E3779B1) + sides.max(axis=1)
