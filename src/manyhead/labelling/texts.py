"""The texts and the model that searching is given."""

from typing import Any

from manyhead.data.column_inference import inputs_for
from manyhead.errors import DataError
from manyhead.io.readers.memory import as_inputs, wide_frame
from manyhead.io.table import Columns
from manyhead.model.loading import opened
from manyhead.model.model import Model
from manyhead.training.train import train

TEXT = Columns(text=("text",))


def texts_in(given: Any, place: str) -> list[str]:
    frame = wide_frame(given, place)
    texts = as_inputs(given, place) if frame is None else inputs_for(frame, {place: TEXT})
    if texts and not isinstance(texts[0], str):
        raise DataError(f"{place} must be single texts. Join each pair, or give one of its sides.")
    return texts


def embedder_of(model: Any) -> Model:
    return train({}) if model is None else opened(model, "model")
