"""Cheap vectors by which to compare a task's inputs with each other."""

import numpy as np

from manyhead.arrays import Array
from manyhead.data.dataset import Inputs
from manyhead.embeddings.mean_pooling import MeanPooling
from manyhead.model.batches import map_batches
from manyhead.model.family import Family, Staged


def first_stage_of(family: Family) -> Family:
    return family.first_stage()[0] if isinstance(family, Staged) else family


def input_vectors(family: Family | MeanPooling, inputs: Inputs) -> Array:
    """Return a row of length one for each input. A pair's is those of its texts, side by side."""
    if inputs and not isinstance(inputs[0], str):
        sides = input_vectors(family, [text for pair in inputs for text in pair])
        return sides.reshape(len(inputs), -1) * np.float32(0.5**0.5)
    return np.concatenate([*map_batches(lambda batch: family.embed(batch, True), inputs)])
