"""Telling when two inputs are the same."""

import unicodedata
import zlib
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from manyhead.arrays import Array


def identity(item: Any) -> Hashable:
    """Return what repeats of an input share: its text without regard to case or spacing.

    A pair is the same in either order.
    """
    if isinstance(item, str):
        return " ".join(unicodedata.normalize("NFKC", item).lower().split())
    return "\n".join(sorted(map(str, map(identity, item))))


def digests(inputs: Iterable[Any]) -> Array:
    """Return a checksum of each input's identity. Saved models hold these."""
    spelled = (str(identity(item)).encode("utf-8", "replace") for item in inputs)
    return np.fromiter(map(zlib.crc32, spelled), np.uint32)
