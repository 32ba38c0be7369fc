"""Which tasks `manyhead explain` and the server explain."""

from collections.abc import Sequence
from typing import Any

from manyhead.data.targets import encode
from manyhead.data.task import Label
from manyhead.errors import SettingError
from manyhead.model.model import Model, heads_of


def explanations(
    model: Model,
    item: str | tuple[str, str] | None,
    tasks: Sequence[str] | None,
    label: Label | None,
) -> dict[str, dict[str, Any]]:
    """By default, explain each task that takes the input and has the label."""
    if not tasks:
        heads = [h for h in heads_of(model).values() if h.pair == isinstance(item, tuple)]
        having = [
            h
            for h in heads
            if not encode(["" if label is None else label], "ordinal", h.labels, h.name)[1]
        ]
        if label is not None and not having:
            having = [head for head in heads if head.labels]
        tasks = [head.name for head in having or heads] or model.tasks[:1]
    found = {task: model.explain(item or "", task, label=label) for task in tasks}
    if item is None and label is not None:
        for task in found.values():
            task["strongest"] = [e for e in task["strongest"] if e["label"] == task["label"]]
    if item is None and not all(task["strongest"] for task in found.values()):
        raise SettingError("Only a fast model lists its strongest words. Give a text to explain.")
    return found
