"""What a head reads of the encoder. An input runs through only the layers that some head needs."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from manyhead.arrays import Array, unit_rows
from manyhead.cascade.encoder import Private, SharedEncoder, States, in_chunks
from manyhead.inputs import Inputs

_Result = TypeVar("_Result")


class Reading(NamedTuple):
    """By default that is the shared encoder's vector."""

    sides: bool = False  # A pair's texts one by one.
    middle: bool = False  # The mean of the lower layers' states too, and both at length one.
    private: Private = None
    layers: int = 0  # At an early exit, only the mean state after so many.

    def width(self, encoder: SharedEncoder) -> int:
        states = encoder.config.sizes.width
        if self.layers:
            return states
        return 4 * encoder.width + 1 if self.sides else encoder.width + self.middle * states


class LinearHead(NamedTuple):
    reading: Reading
    matrix: Array
    bias: Array


class Reader:
    """Serves any number of heads on a few inputs, and does no work twice."""

    def __init__(self, encoder: SharedEncoder, inputs: Inputs, sides: dict[str, Array]) -> None:
        """`sides` keeps the vectors of pairs' texts, for other readers too."""
        self._encoder, self._rows, self._sides = encoder, [*inputs.rows()], sides
        self._states = [States(encoder, texts) for texts in self._rows]

    def features(self, reading: Reading, rows: Sequence[int] | Array) -> Array:
        """There must be at least one row."""
        if reading.sides:
            return self._compared([text for row in rows for text in self._rows[row]])
        states = [self._states[row] for row in rows]
        if reading.layers:
            return np.array([one.mean(reading.layers) for one in states])
        vectors = np.array([one.vector(reading.private) for one in states])
        if not reading.middle:
            return vectors
        means = np.array([one.mean(self._encoder.config.sizes.top.start) for one in states])
        return np.hstack([unit_rows(vectors), unit_rows(means)])

    def _compared(self, texts: list[str]) -> Array:
        """An encoder that was not tuned on pairs cannot compare the sides of a joined text."""
        for text in texts:
            if text not in self._sides:
                self._sides[text] = States(self._encoder, (text,)).vector(None)
        vectors = unit_rows(np.array([self._sides[text] for text in texts]))
        u, v = vectors[::2], vectors[1::2]
        products, scale = u * v, np.float32(u.shape[1] ** 0.5)
        cosines = products.sum(axis=1, keepdims=True)
        return np.hstack([u, v, np.abs(u - v), products * scale, 2 * cosines])


def read(
    encoder: SharedEncoder, inputs: Inputs, work: Callable[[Reader, range], _Result]
) -> list[_Result]:
    """Give `work` a reader for each chunk of the inputs, and that chunk's places."""
    inputs, sides = Inputs.of(inputs), dict[str, Array]()
    return in_chunks(
        lambda rows: work(Reader(encoder, inputs.take(rows), sides), rows), len(inputs)
    )


def features_by(encoder: SharedEncoder, inputs: Inputs, readings: Sequence[Reading]) -> list[Array]:
    found = [np.empty((len(inputs), one.width(encoder)), np.float32) for one in readings]

    def fill(reader: Reader, rows: range) -> None:
        for features, reading in zip(found, readings, strict=True):
            features[rows] = reader.features(reading, range(len(rows)))

    read(encoder, inputs, fill)
    return found


def unreadable(encoder: SharedEncoder, inputs: Inputs) -> Array:
    return Inputs.of(inputs).any_text(encoder.windows.unreadable)
