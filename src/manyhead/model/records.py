"""The door for tables, columns, and records such as `{"subject": ..., "body": ...}`."""

from collections.abc import Mapping, Sequence
from typing import Any

from manyhead.errors import DataError, listed
from manyhead.inputs import PLACE, Inputs, Pairs, Texts, checked
from manyhead.model.head import Head
from manyhead.parallel import importing
from manyhead.runtime.records import TextWithFeatures, has_keys, read, text_keys
from manyhead.schema import Columns


def inputs_of(given: Any, columns: Mapping[str, Columns]) -> Inputs:
    """`columns` are those of each task that is asked for."""
    if not isinstance(given, list):
        with importing:
            from manyhead.data.column_inference import inputs_for
            from manyhead.data.features import with_features
            from manyhead.io.readers.memory import arrow_texts, as_sequence, wide_frame

        if texts := arrow_texts(given, columns.values()):
            return texts
        if (frame := wide_frame(given, PLACE)) is not None:
            return with_features(frame, inputs_for(frame, columns), [*columns.values()])
        given = as_sequence(given, "texts or pairs", PLACE)
    if given and isinstance(given[0], Mapping):
        return _inputs_in(given, [*columns.values()])
    return checked(given)


def _inputs_in(records: list[Any], tasks: Sequence[Columns]) -> Inputs:
    """The first record shows which of the tasks' columns they have."""
    wanted = {columns.pair or columns.text: bool(columns.pair) for columns in tasks}
    single = not any(wanted.values()) and any(has_keys(records[0], keys) for keys in wanted)
    if not single and has_keys(records[0], ("text_a", "text_b")):
        return checked(records)
    rows: list[Any] = []
    try:
        keys, features = text_keys(records[0], wanted), Columns.features_of(tasks)
        for record in records:
            if wanted[keys]:
                rows.append(tuple(read(record, [key], {}) for key in keys))
            else:
                rows.append(read(record, keys, features))
    except ValueError as error:
        raise DataError(f"{PLACE}: position {len(rows)} {error}") from None
    return Pairs(rows) if wanted[keys] else Texts(rows)


def require_features(head: Head, inputs: Inputs) -> None:
    """Refuse bare texts. Rows have features all or none, so the first shows it."""
    if inputs and not isinstance(inputs[0], TextWithFeatures):
        raise DataError(
            f"Task {head.name!r} keeps its precision of {head.promise:g} only with the features "
            f"{listed(head.columns.features)}. Give records or a table with those, blank where "
            "they are not known. To go by text alone with no promise, give min_confidence."
        )
