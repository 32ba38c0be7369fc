"""Parquet output."""

from contextlib import suppress
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from manyhead.arrays import StringArray
from manyhead.errors import DataError
from manyhead.io.table import ABSENT, RowStream
from manyhead.io.writers.columns import Column, cell_text, distinct_names, encoded, same_columns

_STRINGS = pa.string(), pa.large_string()


class ParquetWriter:
    """Input columns keep their types if they came from Parquet, or else take the first batch's."""

    def __init__(self, file: BinaryIO, table: RowStream) -> None:
        self._file, self._table = file, table
        self._names: list[str] | None = None
        self._writer: Any = None

    def write(self, columns: list[Column]) -> None:
        self._names = same_columns(self._names, columns, self._table)
        try:
            self._write(columns)
        except UnicodeError:
            self._write([Column(*map(_encodable, column)) for column in columns])

    def _write(self, columns: list[Column]) -> None:
        if self._writer is None:
            schema = pa.schema(zip(distinct_names(columns), map(self._type, columns), strict=True))
            self._writer = pyarrow.parquet.ParquetWriter(self._file, schema)
        arrays = []
        for column, field in zip(columns, self._writer.schema, strict=True):
            if isinstance(column.values, StringArray) and field.type in _STRINGS:
                arrays.append(_arrow_of(column.values).cast(field.type))
                continue
            kinds = {*map(type, values := list(column.values))}
            if type(ABSENT) in kinds:
                values = [None if value is ABSENT else value for value in values]
            if field.type == pa.string() and kinds != {str}:
                values = [None if value is None else cell_text(value) for value in values]
            try:
                if pa.types.is_integer(field.type):  # Arrow would cut 1.5 to 1 without a word.
                    arrays.append(
                        pa.array(values, None if float in kinds else field.type).cast(field.type)
                    )
                elif pa.types.is_timestamp(field.type) and str in kinds:  # Too fine for Python.
                    arrays.append(pa.array(values).cast(field.type))
                else:
                    arrays.append(pa.array(values, field.type))
            except (pa.ArrowException, OverflowError) as error:
                raise DataError(
                    f"{self._table.source}: the column {column.name!r} is not all {field.type}, as "
                    "Parquet needs. Write JSON Lines, or leave it out with --keep."
                ) from error
        self._writer.write_table(pa.table(arrays, schema=self._writer.schema))

    def _type(self, column: Column) -> Any:
        if column.example is not None:
            return pa.array([column.example]).type
        if self._table.schema is not None:
            return self._table.schema.types[self._table.header.index(column.name)]
        with suppress(pa.ArrowException, OverflowError):
            inferred = pa.array(
                [None if value is ABSENT else value for value in column.values]
            ).type
            if not (
                pa.types.is_null(inferred) or "struct" in str(inferred) or "null" in str(inferred)
            ):
                return inferred
        return pa.string()

    def finish(self) -> None:
        self._writer.close()

    def close(self) -> None:
        if self._writer is not None:
            with suppress(OSError):
                self._writer.close()


def _arrow_of(strings: StringArray) -> Any:
    offsets = strings.starts - np.arange(len(strings.starts))
    values = np.delete(strings.values, strings.starts[1:] - 1)
    return pa.LargeStringArray.from_buffers(len(strings), *map(pa.py_buffer, (offsets, values)))


def _encodable(value: Any) -> Any:
    """Spell out half a surrogate pair, as the other formats do. UTF-8 cannot hold one."""
    if isinstance(value, dict):
        return {_encodable(key): _encodable(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_encodable, value))
    return encoded(value).decode() if isinstance(value, str) else value
