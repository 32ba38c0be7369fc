"""The vectors of a model's parts: the shared one, a task's private one, or all."""

from itertools import chain

import numpy as np

from manyhead.arrays import Array, unit_rows
from manyhead.errors import DataError, SettingError, unknown
from manyhead.inputs import Inputs
from manyhead.model.family import WordVectors, no_shared
from manyhead.model.model import PARTS, Model
from manyhead.schema import Columns


def embed(model: Model, inputs: Inputs, part: str, normalize: bool) -> Array:
    model.require_whole("embed texts")
    family, tasks = model.family, _private(model, part, inputs)

    def embedded(batch: Inputs) -> Array:
        if part == "shared":
            return family.embed(batch.texts, normalize)
        parts = family.embed_others(batch) if part == "all" else family.embed_private(batch, tasks)
        parts = [unit_rows(array) if normalize else array for array in parts]
        if part == "all":
            parts.insert(0, family.embed(batch.texts, normalize))
        if len(parts) == 1:
            return parts[0]
        return unit_rows(np.hstack(parts)) if normalize else np.hstack(parts)

    nothing = Inputs.of([], _takes_pairs(model, part))
    vectors, done = np.empty((len(inputs), embedded(nothing).shape[1]), np.float32), 0
    if not vectors.shape[1]:
        raise no_shared()
    for block in inputs.map_batches(embedded) if inputs else ():
        vectors[done : done + len(block)] = block
        done += len(block)
    return vectors


def embed_words(model: Model, inputs: Inputs, part: str) -> list[WordVectors]:
    parts = [*([None] if part in PARTS else []), *_private(model, part, inputs)]
    batches = inputs.map_batches(lambda batch: model.family.embed_words(batch.texts, parts))
    return list(chain.from_iterable(batches))


def text_columns(model: Model, part: str) -> dict[str, Columns]:
    """Return the columns in which to look for what this part embeds."""
    tasks = {n: head.columns.without_features() for n, head in model.heads.items() if not head.pair}
    if part in tasks or _takes_pairs(model, part):
        return {part: model.heads[part].columns.without_features()}
    return tasks or {part: Columns(text=("text",))}


def _takes_pairs(model: Model, part: str) -> bool:
    return part not in PARTS and model.family.private_parts.get(part, False)


def _private(model: Model, part: str, inputs: Inputs) -> list[str]:
    """Return the tasks whose private parts belong to this part."""
    of_pairs = model.family.private_parts
    if part not in (*PARTS, *model.heads):
        raise SettingError(unknown("part", part, [*PARTS, *of_pairs]))
    if part not in (*PARTS, *of_pairs):
        raise SettingError(
            f"Task {part!r} has no encoder of its own. Use the part 'shared', or train with "
            "sharing='private'."
        )
    if _takes_pairs(model, part):
        return [model.head_for(part, inputs).name]
    if inputs and inputs.pair:
        raise DataError(f"The {part!r} part embeds single texts, but these are pairs.")
    if part not in PARTS:
        return [part]
    return [name for name, pair in of_pairs.items() if part == "all" and not pair]
