"""Threads, within the cores that this process may use, and what keeps them and forks safe."""

import functools
import logging  # noqa: F401  (A fork must take its lock after ours, since an import may need it.)
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, Protocol, TypeVar

_In = TypeVar("_In")
_Out = TypeVar("_Out")

_MOST_IDLE = 6  # Caches in a pool.

importing = threading.RLock()  # A child that is forked during an import could never finish it.
# A fork waits for these locks, since a thread that holds one is not copied. Add under `importing`.
HELD_AT_FORK: list[Any] = [importing]


def _hold() -> None:
    for lock in HELD_AT_FORK:
        lock.acquire()


def _release() -> None:
    for lock in reversed(HELD_AT_FORK):
        lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_hold, after_in_parent=_release, after_in_child=_release)


def cached_property(function: Callable[..., _Out]) -> "functools.cached_property[_Out]":
    """Python 3.11's holds a lock while it works, which a forked child would wait on for ever."""
    cached = functools.cached_property(function)
    if hasattr(cached, "lock") and hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: setattr(cached, "lock", threading.RLock()))
    return cached


@functools.cache
def usable_cores() -> int:
    """Count cores, heeding the affinity mask, a container's quota and LOKY_MAX_CPU_COUNT."""
    with importing:
        from joblib import cpu_count

    return int(cpu_count())


def thread_map(
    function: Callable[[_In], _Out], items: Iterable[_In], most: int | None = None
) -> Iterator[_Out]:
    """Apply a function on several threads, in order, working only a little ahead of the reader."""
    threads = min(usable_cores(), most or usable_cores())
    if threads == 1:
        yield from map(function, items)
        return
    with importing:
        from concurrent.futures import Future, ThreadPoolExecutor

    pending: deque[Future[_Out]] = deque()
    pool = ThreadPoolExecutor(threads, "manyhead")
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


@contextmanager
def in_background(function: Callable[[_In], object]) -> Iterator[Callable[[_In, bool], None]]:
    """Give a way to call a function while the caller goes on, unless it asks to wait.

    Calls run one at a time, in order. An error is raised by the next call, or on leaving.
    """
    with importing:
        from concurrent.futures import Future, ThreadPoolExecutor

    running: list[Future[object]] = []

    def finish() -> None:
        if running:
            running.pop().result()

    def call(item: _In, wait: bool) -> None:
        finish()
        if wait or usable_cores() == 1:
            function(item)
        else:
            running.append(pool.submit(function, item))

    with ThreadPoolExecutor(1, "manyhead") as pool:
        yield call
        finish()


def started(work: Callable[[], _Out]) -> Callable[[], _Out]:
    """Start the work on a thread, and return a function that waits for its result."""
    if usable_cores() == 1:
        return functools.cache(work)
    with importing:
        from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(1, "manyhead")
    future = pool.submit(work)
    pool.shutdown(wait=False)
    return future.result


class _Bounded(Protocol):
    def full(self) -> bool: ...


_C = TypeVar("_C", bound=_Bounded)


class CachePool(Generic[_C]):
    """Gives each caller a cache of its own, so that kernels need no locks."""

    def __init__(self, make: Callable[[], _C]) -> None:
        self.make = make
        self._idle: deque[_C] = deque(maxlen=_MOST_IDLE)

    def __reduce__(self) -> tuple[Any, ...]:
        return CachePool, (self.make,)  # A pickled model leaves its caches behind.

    @contextmanager
    def borrowed(self) -> Iterator[_C]:
        try:
            cache = self._idle.pop()
        except IndexError:
            cache = self.make()
        yield cache
        # A full cache is dropped, as is one that an error may have left half filled.
        if not cache.full():
            self._idle.append(cache)
