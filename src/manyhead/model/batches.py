"""Working through inputs in batches."""

import gc
from collections.abc import Callable, Iterator, Mapping, Set
from contextlib import contextmanager
from itertools import chain
from typing import Any, TypeVar

from manyhead.cores import thread_map
from manyhead.data.dataset import Inputs

_Result = TypeVar("_Result")

_ROWS = 2048
_CHARACTERS = 1 << 19
_CELLS = 1 << 20  # Rows times labels.
# Turning strings into bytes and back holds the GIL, so more threads would only wait.
_THREADS = 6


def map_batches(
    function: Callable[[Inputs], _Result], inputs: Inputs, width: int = 1
) -> Iterator[_Result]:
    """Apply a function to batches of bounded size, in order; to one empty batch if need be."""
    pairs = bool(inputs) and not isinstance(inputs[0], str)
    rows = max(min(_ROWS // 4 if pairs else _ROWS, _CELLS // width), 1)
    if len(inputs) <= rows and _length(inputs) <= _CHARACTERS:
        return iter([function(inputs)])
    slices = (inputs[first : first + rows] for first in range(0, len(inputs), rows))
    return thread_map(function, chain.from_iterable(map(_halved, slices)), _THREADS)


def _halved(batch: Inputs) -> Iterator[Inputs]:
    if len(batch) == 1 or _length(batch) <= _CHARACTERS:
        yield batch
    else:
        yield from _halved(batch[: len(batch) // 2])
        yield from _halved(batch[len(batch) // 2 :])


def _length(batch: Inputs) -> int:
    single = not batch or isinstance(batch[0], str)
    return sum(map(len, batch if single else chain.from_iterable(batch)))


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pause the cycle collector, which would scan a growing result again and again in vain."""
    running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if running:
            gc.enable()
