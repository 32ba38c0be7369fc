"""doccano's exports, where an empty list marks a text that nobody has labelled yet."""

from manyhead.io.nested import parsed
from manyhead.io.table import Frame


def wrote(frame: Frame) -> bool:
    names = {*frame.header}
    return {"id", "label"} <= names and ("Comments" in names or names == {"id", "data", "label"})


def labels(frame: Frame) -> list[str]:
    column = [None if parsed(cell) == [] else cell for cell in frame.get("label") or []]
    frame.columns[frame.header.index("label")] = column
    return ["label"]
