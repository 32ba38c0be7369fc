"""Parquet files, read a batch at a time."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from manyhead.errors import DataError
from manyhead.io import limits
from manyhead.io.table import Reading, RowStream, Run

_RUN_ROWS, _RUN_BYTES = 128, 2 << 20
_SMALL_GROUP = 32 << 20


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    import pyarrow

    try:
        yield
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise DataError(
            f"{path} is not a readable Parquet file ({cause}). Fetch it again."
        ) from error


@contextmanager
def open_parquet(path: Path, reading: Reading) -> Iterator[RowStream]:
    import pyarrow.parquet

    with _explained(path):
        file = pyarrow.parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False)
    with file:
        groups = [file.metadata.row_group(i) for i in range(file.num_row_groups)]
        most = limits.most_unpacked(path.stat().st_size)
        stated = max(sum(group.total_byte_size for group in groups), 8 * file.metadata.num_rows)
        if stated > most and not reading.streaming:
            raise DataError(limits.unpacks_too_far(path))

        def rows() -> Iterator[Run]:
            done = size = 0
            with _explained(path):
                for batch in chain.from_iterable(map(_runs, _batches(path, file))):
                    columns = [_plain(column).to_pylist() for column in batch.columns]
                    # A repeated value is stored once, so the stated size may be far too low.
                    for column in () if reading.streaming else columns:
                        size += sum(len(v) for v in column if isinstance(v, str | bytes))
                    if size > most:
                        raise DataError(limits.unpacks_too_far(path))
                    yield Run(done + 1, columns)
                    done += len(batch)

        schema = file.schema_arrow
        yield RowStream(str(path), list(schema.names), "parquet", rows(), schema, unit="row")


def _batches(path: Path, file: Any) -> Iterator[Any]:
    """Keep repeated texts packed, in row groups small enough that their dictionary may be held."""
    import pyarrow.parquet

    texts = [column.path for column in file.schema if column.physical_type == "BYTE_ARRAY"]
    texts = [name for name in texts if file.schema_arrow.names.count(name) == 1]
    with pyarrow.parquet.ParquetFile(path, metadata=file.metadata, read_dictionary=texts) as packed:
        for number in range(file.num_row_groups):
            group = file.metadata.row_group(number)
            source, rows = packed, 1 << 14
            if group.total_byte_size > _SMALL_GROUP:
                fitting = _RUN_BYTES * group.num_rows // group.total_byte_size
                source, rows = file, min(max(fitting, 1), _RUN_ROWS)
            yield from source.iter_batches(rows, [number], use_threads=False)


def _runs(batch: Any) -> Iterator[Any]:
    """Cut a batch by the size that its rows have once they are unpacked."""
    import pyarrow.compute

    sizes = np.full(len(batch), _RUN_BYTES // _RUN_ROWS)
    for column in batch.columns:
        if hasattr(column, "dictionary") and re.search("string|binary", str(column.type)):
            lengths = pyarrow.compute.binary_length(column.dictionary).take(column.indices)
            sizes += lengths.fill_null(0).to_numpy()
    starts = np.unique((sizes.cumsum() - sizes) // (2 * _RUN_BYTES), return_index=True)[1].tolist()
    for start, end in pairwise([*starts, len(batch)]):
        yield batch.slice(start, end - start)


def _plain(column: Any) -> Any:
    return column.dictionary_decode() if hasattr(column, "dictionary") else column
