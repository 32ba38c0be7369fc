"""Threads, within the cores that this process may use."""

import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

_In = TypeVar("_In")
_Out = TypeVar("_Out")


_importing = threading.RLock()  # A child that is forked during an import could never finish it.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_importing.acquire,
        after_in_parent=_importing.release,
        after_in_child=_importing.release,
    )


def cached_property(function: Callable[..., _Out]) -> "functools.cached_property[_Out]":
    """Python 3.11's holds a lock while it works, which a forked child would wait on for ever."""
    cached = functools.cached_property(function)
    if hasattr(cached, "lock") and hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: setattr(cached, "lock", threading.RLock()))
    return cached


@functools.cache
def usable_cores() -> int:
    """Count cores, heeding the affinity mask, a container's quota and LOKY_MAX_CPU_COUNT."""
    with _importing:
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
