"""The file: safetensors, in which each tensor is the bytes of one compressed array."""

import json
import sys
import zlib
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from typing import Any

FORMAT, VERSIONS = "manyhead-compact", ("1", "2")
START_BYTES = 128


class ModelError(ValueError):
    """A file that is no compact model, is damaged, or needs a newer runtime."""


@contextmanager
def reporting_damage(name: str) -> Iterator[None]:
    try:
        yield
    except ModelError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, zlib.error) as error:
        fault = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ModelError(f"{name} is damaged: {fault}. Copy it afresh, or export again.") from error


def require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def is_compact(start: bytes) -> bool:
    """Tell a compact file by its first `START_BYTES`."""
    return start[8:9] == b"{" and f'"{FORMAT}"'.encode() in start[:START_BYTES]


class Container:
    def __init__(self, data: bytes, name: str) -> None:
        if not is_compact(data):
            raise ModelError(
                f"{name} is not a compact model, or its start is damaged. "
                "Write one with: manyhead export MODEL --format compact"
            )
        end = 8 + int.from_bytes(data[:8], "little")
        require(end <= len(data), "it is cut short")
        self._places = json.loads(data[8:end])
        if (version := self._places.pop("__metadata__")["version"]) not in VERSIONS:
            raise ModelError(
                f"{name} has format version {version}, and this runtime reads up to version "
                f"{VERSIONS[-1]}. Upgrade it."
            )
        self._data = memoryview(data)[end:]
        size = max(place["data_offsets"][1] for place in self._places.values())
        require(size == len(self._data), f"it has {len(data):,} bytes and not {end + size:,}")
        self.manifest: dict[str, Any] = json.loads(self.inflated("manifest"))

    def inflated(self, name: str) -> bytes:
        first, end = self._places[name]["data_offsets"]
        try:
            return zlib.decompress(self._data[first:end])
        except zlib.error as error:
            raise ValueError(f"'{name}' does not match its checksum") from error

    def integers(self, name: str) -> "array[int]":
        """Return 32-bit numbers, which are stored as all first bytes, all second bytes, and on."""
        planes = self.inflated(name)
        count, numbers = len(planes) // 4, bytearray(len(planes))
        for byte in range(4):
            numbers[byte::4] = planes[byte * count : (byte + 1) * count]
        values = array("I", numbers)
        if sys.byteorder == "big":
            values.byteswap()
        return values

    def ascending(self, name: str) -> "array[int]":
        """Return numbers that are stored as the gaps between them."""
        return array("I", accumulate(self.integers(name)))
