"""Checking inputs, and working through them in batches."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import Any, TypeVar

from manyhead.data.dataset import Inputs
from manyhead.io import limits
from manyhead.io.readers.memory import as_inputs, as_sequence
from manyhead.parallel import thread_map

_Result = TypeVar("_Result")

_PLACE = "The inputs"
_ROWS, _PAIRS = 8192, 512
_CHARACTERS = 1 << 19
_CELLS = 1 << 20  # Rows times labels.
# Turning strings into bytes and back holds the GIL, so more threads would only wait.
_THREADS = 6
_MANY_RECORDS = 20_000


def accepted(inputs: Any) -> Inputs:
    """Return the inputs as a list. Pairs are checked now, and texts by `map_batches`.

    A pass of its own over a long list of texts would fetch each from memory once more.
    """
    items = as_sequence(inputs, "texts or pairs", _PLACE)
    return items if items and type(items[0]) is str else as_inputs(items, _PLACE)


def map_batches(
    function: Callable[[Inputs], _Result], inputs: Inputs, width: int = 1
) -> Iterator[_Result]:
    """Apply a function to batches of bounded size, in order; to one empty batch if need be."""
    pairs = bool(inputs) and not isinstance(inputs[0], str)
    rows = max(min(_PAIRS if pairs else _ROWS, _CELLS // width), 1)

    halved = partial(_halved, inputs, pairs)
    if len(inputs) <= rows and len(batches := list(halved(inputs))) == 1:
        return map(function, batches)
    slices = (inputs[first : first + rows] for first in range(0, len(inputs), rows))
    return thread_map(function, chain.from_iterable(map(halved, slices)), _THREADS)


@contextmanager
def building(records: int) -> Iterator[None]:
    """Pause the cycle collector for a large result, which it would scan again and again in vain.

    Only a caller that finds it running touches it, so two threads can never leave it off.
    """
    if pauses := records >= _MANY_RECORDS and gc.isenabled():
        gc.disable()
    try:
        yield
    finally:
        if pauses:
            gc.enable()


def _halved(inputs: Inputs, pairs: bool, batch: Inputs) -> Iterator[Inputs]:
    if not pairs and not all(issubclass(kind, str) for kind in set(map(type, batch))):
        as_inputs(inputs, _PLACE)  # Raises, with the position.
    size = sum(map(len, chain.from_iterable(batch) if pairs else batch))
    if size > _CHARACTERS and len(batch) > 1:
        yield from _halved(inputs, pairs, batch[: len(batch) // 2])
        yield from _halved(inputs, pairs, batch[len(batch) // 2 :])
        return
    if size > limits.ROW_CHARACTERS and not pairs:
        as_inputs(inputs, _PLACE)
    yield batch
