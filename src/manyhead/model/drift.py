"""Counting the novel inputs of a stream, from a sample whose size is bounded."""

from typing import Any

from manyhead.inputs import Inputs
from manyhead.model.model import Model

NOVEL = 0.95  # One in twenty held-out rows has a higher novelty.
_MOST_ROWS, _MOST_CHARACTERS = 1000, 1 << 20


class Sample:
    """Every input, or once there are too many every second one, every fourth, and so on."""

    def __init__(self) -> None:
        self.inputs: list[Any] = []
        self._step, self._seen, self._size = 1, 0, 0

    def add(self, inputs: Inputs) -> None:
        while self._seen + len(inputs) > _MOST_ROWS * self._step:
            self._thin()
        new = inputs[-self._seen % self._step :: self._step]
        self.inputs += new.items
        self._seen, self._size = self._seen + len(inputs), self._size + _characters(new)
        while len(self.inputs) > 1 and self._size > _MOST_CHARACTERS:
            self._thin()

    def _thin(self) -> None:
        self.inputs, self._step = self.inputs[::2], 2 * self._step
        self._size = _characters(Inputs.of(self.inputs))

    def novel(self, model: Model, task: str) -> int | None:
        """Return how many of the inputs are novel, if the task can tell."""
        if not model.family.novelty_scale(task):
            return None
        return int((model.novelty(self.inputs, task) > NOVEL).sum())


def _characters(inputs: Inputs) -> int:
    return sum(map(len, inputs.texts))
