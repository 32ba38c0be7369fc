"""Data that is already in memory: sequences, arrays, frames and Hugging Face data sets.

Their libraries are recognised by what the objects can do, so that none has to be imported.
"""

from collections.abc import Collection, Mapping, Set
from typing import Any

from manyhead.errors import DataError
from manyhead.inputs import ArrayTexts, Inputs, checked
from manyhead.io.readers.arrow import strings_of, values_of
from manyhead.io.readers.hugging_face import class_names, features_in, with_class_names
from manyhead.io.readers.json_rows import stream_of_objects
from manyhead.io.table import Frame, Reading
from manyhead.schema import Columns

_FORMS = "a path, a frame, a list of dicts, or a tuple of (texts, labels)"


def is_table(data: Any) -> bool:
    return any(hasattr(type(data), name) for name in ("column_names", "columns"))


def as_list(values: Any) -> list[Any]:
    """Return plain Python values. The rows of a table or of a 2-d array become sequences."""
    if isinstance(values, list):
        return values
    if is_table(values):
        _, columns = _columns_of(values)
        return columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))
    if hasattr(values, "toarray"):  # A sparse matrix.
        values = values.toarray()
    for method in ("to_pylist", "to_list", "tolist"):
        if hasattr(values, method):
            items = getattr(values, method)()
            if not isinstance(items, list):
                raise DataError(
                    "Expected a list of values, but got a single one. Put it in a list."
                )
            return items
    return list(values)


def as_inputs(inputs: Any, place: str) -> Inputs:
    return checked(as_sequence(inputs, "texts or pairs", place), place)


def as_sequence(values: Any, what: str, place: str) -> list[Any]:
    iterable = hasattr(values, "__iter__") or hasattr(values, "__getitem__")
    if isinstance(values, str | bytes | Mapping | Set) or not iterable:
        raise DataError(
            f"{place}: expected a list of {what}, but got one {type(values).__name__}. "
            "Put even a single one in a list."
        )
    return as_list(values)


def arrow_texts(data: Any, tasks: Collection[Columns]) -> ArrayTexts | None:
    """Return a column that Arrow, polars or pandas holds as Arrow strings, if the tasks read that.

    Of a table, it must be the one that they were trained on. All else goes through Python's values.
    """
    if is_table(data) and hasattr(data, "__arrow_c_stream__"):
        names = {columns.text for columns in tasks}
        given = data.column_names if hasattr(type(data), "column_names") else data.columns
        header = [name for name in given if isinstance(name, str)]
        plain = len(names) == 1 and not any(c.pair or c.features for c in tasks)
        if not plain or len(name := names.pop()) != 1 or header.count(name[0]) != 1:
            return None
        data = data[name[0]]
    kind = None if is_table(data) else getattr(data, "dtype", getattr(data, "type", None))
    if str(kind).lower().removesuffix("[pyarrow]") not in ("str", "string", "large_string"):
        return None
    import pyarrow

    if hasattr(type(data), "to_arrow"):  # polars
        data = data.to_arrow()
    elif getattr(kind, "storage", "") == "pyarrow":  # pandas
        data = pyarrow.array(data)
    strings = isinstance(data, pyarrow.Array | pyarrow.ChunkedArray) and strings_of(data)
    return ArrayTexts(strings) if strings else None


def wide_frame(data: Any, name: str) -> Frame | None:
    """Return a table of several columns as a frame. Anything else is taken by position."""
    header, columns = _columns_of(data) if is_table(data) else ([], [])
    if len(header) < 2:
        return None
    return Frame(name, header, "memory", columns, [*range(len(columns[0]))], unit="position")


def frame_of(data: Any, reading: Reading, name: str) -> Frame:
    suggested = None
    if is_table(data):
        header, columns = _columns_of(data)
    elif isinstance(data, Mapping):
        header = [str(key) for key in data]
        columns = [
            as_sequence(values, "values", f"{name}, column {key!r}") for key, values in data.items()
        ]
    elif isinstance(data, list) and data and isinstance(data[0], Mapping):
        table = stream_of_objects(name, enumerate(data), reading)
        table.unit = "position"
        return Frame.of(table)
    elif isinstance(data, tuple | list) and len(data) == 2 and are_records(data[0]):
        records, (more, values) = frame_of(data[0], reading, name), _label_columns(data[1], name)
        kept = [place for place, key in enumerate(records.header) if key not in more]
        header = [records.header[place] for place in kept] + more
        columns = [records.columns[place] for place in kept] + values
        suggested = Columns(label=tuple(more))
    elif isinstance(data, tuple | list) and len(data) == 2:
        inputs, labels = as_inputs(data[0], name), data[1]
        header = ["text_a", "text_b"] if inputs.pair else ["text"]
        columns = [*map(inputs.side, range(len(header)))]
        more, values = _label_columns(labels, name)
        place = {"pair" if inputs.pair else "text": header}
        suggested = Columns.model_validate({**place, "label": more})
        header, columns = header + more, columns + values
    else:
        raise DataError(f"{name}: cannot read a {type(data).__name__}. Give {_FORMS}.")
    if len(lengths := set(map(len, columns))) > 1:
        sizes = ", ".join(f"{len(c):,} of {n!r}" for n, c in zip(header, columns, strict=True))
        raise DataError(f"{name} has {sizes}. Give as many of each.")
    if not any(lengths):
        raise DataError(f"{name} has no rows. Give data with at least a few.")
    rows = list(range(len(columns[0])))
    return Frame(name, header, "memory", columns, rows, unit="position", suggested=suggested)


def are_records(inputs: Any) -> bool:
    first = inputs[0] if isinstance(inputs, list) and inputs else None
    return isinstance(first, Mapping) and not first.keys() >= {"text_a", "text_b"}


def _label_columns(labels: Any, name: str) -> tuple[list[str], list[list[Any]]]:
    if labels is None:
        return [], []
    if is_table(labels):
        return _columns_of(labels)
    values = as_sequence(labels, "labels", name)
    if getattr(labels, "ndim", 1) == 2:
        if labels.shape[1] == 1:
            values = [row[0] for row in values]
        elif all(cell in (0, 1) for row in values for cell in row):  # As scikit-learn has them.
            values = [[column for column, cell in enumerate(row) if cell] for row in values]
    return ["label"], [values]


def _columns_of(table: Any) -> tuple[list[str], list[list[Any]]]:
    if hasattr(type(table), "column_names"):  # Hugging Face and Arrow
        if not hasattr(table, "__len__") or isinstance(table, Mapping):
            raise DataError(f"Cannot read a {type(table).__name__} here. Give one loaded split.")
        if hasattr(table, "features"):
            features, columns = table.features.to_dict(), [*table.to_dict().values()]
        else:
            features, columns = features_in(table.schema), list(map(values_of, table.columns))
        return list(table.column_names), [
            with_class_names(cells, class_names(features.get(name)), f"The column {name!r}")
            for name, cells in zip(table.column_names, columns, strict=True)
        ]
    if hasattr(table, "collect_schema") and not hasattr(table, "get_columns"):  # A lazy frame
        table = table.collect()
    if hasattr(table, "get_columns"):  # polars
        return list(table.columns), [column.to_list() for column in table.get_columns()]
    return [str(name) for name in table.columns], [column.tolist() for _, column in table.items()]
