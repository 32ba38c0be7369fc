"""Arrow and Feather files, saved Hugging Face data sets, and any Arrow batches as rows."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from manyhead.arrays import StringArray
from manyhead.errors import DataError
from manyhead.io import limits
from manyhead.io.readers import hugging_face
from manyhead.io.table import Reading, RowStream, Run

RUN_ROWS, RUN_BYTES = 128, 2 << 20
_CELL_BYTES = 32


@contextmanager
def explained(path: Path, form: str) -> Iterator[None]:
    import pyarrow

    try:
        yield
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise DataError(
            f"{path} is not a readable {form} file ({cause}). Fetch it again."
        ) from error


@contextmanager
def open_arrow(path: Path, reading: Reading) -> Iterator[RowStream]:
    shards, features = hugging_face.saved_in(path) if path.is_dir() else ([path], {})
    if not shards:
        raise DataError(f"{path} has no rows. Give data with at least a few.")
    schema, _ = _opened(shards[0])

    def batches() -> Iterator[Any]:
        for shard in shards:
            with explained(shard, "Arrow"):
                for batch in _opened(shard)[1]:
                    if batch.schema != schema:
                        raise DataError(f"{shard} has other columns than {shards[0]}.")
                    batch.validate(full=True)  # Arrow trusts a file's offsets, and would crash.
                    yield batch

    size = sum(shard.stat().st_size for shard in shards)
    with explained(path, "Arrow"):
        table = stream_of_batches(path, "Arrow", schema, batches(), size, reading, features)
    yield table


def _opened(path: Path) -> tuple[Any, Iterable[Any]]:
    import pyarrow.ipc

    with explained(path, "Arrow"):
        file = pyarrow.memory_map(str(path))
        if file.read_at(6, 0) != b"ARROW1":
            reader = pyarrow.ipc.open_stream(file)
            return reader.schema, reader
        reader = pyarrow.ipc.open_file(file)
        return reader.schema, map(reader.get_batch, range(reader.num_record_batches))


def stream_of_batches(
    path: Path,
    form: str,
    schema: Any,
    batches: Iterable[Any],
    packed: int,
    reading: Reading,
    features: dict[str, Any] | None = None,
) -> RowStream:
    """`packed` is the size of the files that the batches come from."""
    import pyarrow

    features = features or hugging_face.features_in(schema)
    classes = [hugging_face.class_names(features.get(name)) for name in schema.names]
    for place, field in enumerate(schema):
        if classes[place]:
            kind = _as_text(field.type, pyarrow.types.is_integer)
            schema = schema.set(place, field.with_type(kind))

    def named(column: Any, name: str, names: list[str]) -> Sequence[Any]:
        if reading.streaming and (strings := strings_of(column)):
            return strings
        return hugging_face.with_class_names(values_of(column), names, f"{path}: {name!r}")

    def rows() -> Iterator[Run]:
        done = size = 0
        with explained(path, form):
            for batch in chain.from_iterable(map(_runs, batches)):
                columns = list(map(named, batch.columns, schema.names, classes))
                # A repeated value is stored once, so the stated size may be far too low.
                for column in () if reading.streaming else columns:
                    size += sum(len(v) for v in column if isinstance(v, str | bytes))
                if size > limits.most_unpacked(packed):
                    raise DataError(limits.unpacks_too_far(path))
                yield Run(done + 1, columns)
                done += len(batch)

    if not schema.names:
        raise DataError(f"{path} has no columns. Give a table with a text in each row.")
    return RowStream(str(path), list(schema.names), "parquet", rows(), schema, unit="row")


def strings_of(column: Any) -> StringArray | None:
    """Return an array of strings with no Python object for each, unless it holds anything else."""
    import pyarrow as pa
    import pyarrow.compute

    column = column.dictionary_decode() if hasattr(column, "dictionary") else column
    if column.type not in (pa.string(), pa.large_string()) or column.null_count or not len(column):
        return None
    column.validate(full=True)  # Kernels trust that it is UTF-8.
    empty, zero = (pa.scalar(text, pa.large_string()) for text in ("", "\0"))
    ended = pyarrow.compute.binary_join_element_wise(column.cast(empty.type), empty, zero)
    ended = ended.combine_chunks() if isinstance(ended, pa.ChunkedArray) else ended
    _, offsets, values = ended.buffers()
    starts = np.frombuffer(offsets, np.int64, len(ended) + 1)
    return StringArray(np.frombuffer(values, np.uint8, starts[-1]), starts)


def values_of(column: Any) -> list[Any]:
    """Return Python's values. Times that it cannot hold, such as nanoseconds, become text."""
    import pyarrow

    column = column.dictionary_decode() if hasattr(column, "dictionary") else column
    try:
        return column.to_pylist()
    except (ValueError, OverflowError):
        return column.cast(_as_text(column.type, pyarrow.types.is_temporal)).to_pylist()


def _as_text(kind: Any, is_changed: Any) -> Any:
    """Return an Arrow type with strings in place of some of the types inside it."""
    import pyarrow as pa

    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_as_text(field.type, is_changed)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(_as_text(kind.key_type, is_changed), _as_text(kind.item_type, is_changed))
    if hasattr(kind, "value_field"):
        return pa.list_(_as_text(kind.value_type, is_changed))
    return pa.string() if is_changed(kind) else kind


def _runs(batch: Any) -> Iterator[Any]:
    """Cut a batch by the size that its rows have once they are unpacked."""
    import pyarrow.compute

    sizes, unknown = np.full(len(batch), _CELL_BYTES * batch.num_columns), False
    for column in batch.columns:
        packed = hasattr(column, "dictionary")
        values = column.dictionary if packed else column
        if re.fullmatch("(large_)?(string|binary)", str(values.type)):
            lengths = pyarrow.compute.binary_length(values)
            sizes += (lengths.take(column.indices) if packed else lengths).fill_null(0).to_numpy()
        else:
            unknown |= not pyarrow.types.is_primitive(values.type)
    sizes += unknown * RUN_BYTES // RUN_ROWS
    starts = np.unique((sizes.cumsum() - sizes) // (2 * RUN_BYTES), return_index=True)[1].tolist()
    for start, end in pairwise([*starts, len(batch)]):
        yield batch.slice(start, end - start)
