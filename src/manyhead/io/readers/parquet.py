"""Parquet files, read a batch at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from manyhead.errors import DataError
from manyhead.io import limits
from manyhead.io.table import Reading, RowStream, Run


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
                for batch in file.iter_batches(128, use_threads=False):
                    columns = [column.to_pylist() for column in batch.columns]
                    # A repeated value is stored once, so the stated size may be far too low.
                    for column in () if reading.streaming else columns:
                        size += sum(len(v) for v in column if isinstance(v, str | bytes))
                    if size > most:
                        raise DataError(limits.unpacks_too_far(path))
                    yield Run(done + 1, columns)
                    done += len(batch)

        schema = file.schema_arrow
        yield RowStream(str(path), list(schema.names), "parquet", rows(), schema, unit="row")
