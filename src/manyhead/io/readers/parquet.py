"""Parquet files, read a batch at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow.parquet

from manyhead.errors import DataError
from manyhead.io import limits
from manyhead.io.readers.arrow import RUN_BYTES, RUN_ROWS, explained, stream_of_batches
from manyhead.io.table import Reading, RowStream

_SMALL_GROUP = 32 << 20


@contextmanager
def open_parquet(path: Path, reading: Reading) -> Iterator[RowStream]:

    with explained(path, "Parquet"):
        file = pyarrow.parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False)
    with file:
        groups = [file.metadata.row_group(i) for i in range(file.num_row_groups)]
        size = path.stat().st_size
        stated = max(sum(group.total_byte_size for group in groups), 8 * file.metadata.num_rows)
        if stated > limits.most_unpacked(size) and not reading.streaming:
            raise DataError(limits.unpacks_too_far(path))
        yield stream_of_batches(
            path, "Parquet", file.schema_arrow, _batches(path, file), size, reading
        )


def _batches(path: Path, file: Any) -> Iterator[Any]:
    """Keep repeated texts packed, in row groups small enough that their dictionary may be held."""

    texts = [column.path for column in file.schema if column.physical_type == "BYTE_ARRAY"]
    texts = [name for name in texts if file.schema_arrow.names.count(name) == 1]
    with pyarrow.parquet.ParquetFile(path, metadata=file.metadata, read_dictionary=texts) as packed:
        for number in range(file.num_row_groups):
            group = file.metadata.row_group(number)
            if group.total_byte_size <= _SMALL_GROUP:
                yield from packed.iter_batches(1 << 14, [number], use_threads=False)
                continue
            rows = min(max(RUN_BYTES * group.num_rows // group.total_byte_size, 1), RUN_ROWS)
            yield from _joined(file.iter_batches(rows, [number], use_threads=False))


def _joined(batches: Iterator[Any]) -> Iterator[Any]:
    """A few rows are read at a time, since their size is unknown. Once it is, they are joined."""
    for first in batches:
        some, size = [first], first.get_total_buffer_size()
        while size < RUN_BYTES and (batch := next(batches, None)) is not None:
            some.append(batch)
            size += batch.get_total_buffer_size()
        yield from pyarrow.Table.from_batches(some).combine_chunks().to_batches()
