"""The door for inputs that are records, such as `{"subject": ..., "body": ...}`."""

from collections.abc import Sequence
from typing import Any

from manyhead.errors import DataError, listed
from manyhead.inputs import PLACE, Inputs, Pairs, Texts, checked
from manyhead.model.head import Head
from manyhead.runtime.records import TextWithFeatures, has_keys, read, text_keys
from manyhead.schema import Columns


def inputs_in(records: list[Any], tasks: Sequence[Columns]) -> Inputs:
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
