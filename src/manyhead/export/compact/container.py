"""Writing the container that `manyhead.runtime.container` reads."""

import json
import zlib
from typing import Any

import numpy as np

from manyhead.arrays import Array, Tensors
from manyhead.runtime.container import FORMAT


def gaps(ascending: Array) -> Array:
    return np.diff(ascending.astype(np.int64), prepend=0)


def stored_keys(keys: Array, bits: int = 32) -> tuple[Array, Array]:
    """Return keys as the file holds them, and which each one is. Of two alike, the first stays."""
    ascending, places = np.unique(keys & (1 << bits) - 1, return_index=True)
    return gaps(ascending), places


def packed(manifest: dict[str, Any], arrays: Tensors, version: int) -> bytes:
    """`arrays` are matrices of int8, or vectors of numbers that fit 32 bits."""
    streams = {"manifest": zlib.compress(_json(manifest), 9)}
    for name, array in arrays.items():
        rows = array if array.ndim == 2 else array.astype("<u4").view(np.uint8).reshape(-1, 4)
        streams[name] = _compressed(rows)
    # Written here, since safetensors' own writer orders the metadata anew in each process.
    header: dict[str, Any] = {"__metadata__": {"format": FORMAT, "version": str(version)}}
    end = 0
    for name, stream in streams.items():
        offsets = [end, end := end + len(stream)]
        header[name] = {"dtype": "U8", "shape": [len(stream)], "data_offsets": offsets}
    start = _json(header)
    return b"".join([len(start).to_bytes(8, "little"), start, *streams.values()])


def _compressed(rows: Array) -> bytes:
    """Give each long column a Huffman code of its own. Only runs of one byte repeat in them."""
    compressor, parts = zlib.compressobj(strategy=zlib.Z_RLE), []
    for column in rows.T:
        parts.append(compressor.compress(column.tobytes()))
        if len(column) > 1000:
            parts.append(compressor.flush(zlib.Z_BLOCK))
    return b"".join([*parts, compressor.flush()])


def _json(content: Any) -> bytes:
    return json.dumps(content, separators=(",", ":"), allow_nan=False).encode()
