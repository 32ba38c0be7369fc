"""Bounded caches of what is known about words, one for each thread that is at work."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, Protocol, TypeVar

MOST_WORDS = 250_000
MOST_BYTES = 64 << 20  # Of word rows in one cache.
_MOST_IDLE = 6


class _Cache(Protocol):
    def full(self) -> bool: ...


_C = TypeVar("_C", bound=_Cache)


class CachePool(Generic[_C]):
    """Lends each caller a cache of its own, so that kernels need no locks."""

    def __init__(self, make: Callable[[], _C]) -> None:
        self._make = make
        self._idle: deque[_C] = deque(maxlen=_MOST_IDLE)

    def __reduce__(self) -> tuple[Any, ...]:
        return CachePool, (self._make,)  # A pickled model leaves its caches behind.

    @contextmanager
    def borrowed(self) -> Iterator[_C]:
        try:
            cache = self._idle.pop()
        except IndexError:
            cache = self._make()
        yield cache
        # A full cache is dropped, as is one that an error may have left half filled.
        if not cache.full():
            self._idle.append(cache)
