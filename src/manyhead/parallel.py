"""Threads, within the cores that this process may use."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

_In = TypeVar("_In")
_Out = TypeVar("_Out")


@cache
def usable_cores() -> int:
    """Count cores, heeding the affinity mask, a container's quota and LOKY_MAX_CPU_COUNT."""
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
