"""The two decorators that compile kernels, and their cache on disk."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import resources
from typing import Any, TypeVar, cast

import numba
import numpy.ma  # noqa: F401  (Or the first kernel call imports it, which a fork could cut short.)
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Without Numba's runtime there is no reference counting in the hot loops, and less to compile.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
}
# Up to this version of Numba, a kernel is known to load without the compiler being set up.
_LOADS_ALONE = (0, 68)

# A fork waits for any compiling or loading, since the thread that holds the lock is not copied.
if hasattr(os, "register_at_fork"):
    _held = global_compiler_lock
    os.register_at_fork(
        before=_held.acquire, after_in_parent=_held.release, after_in_child=_held.release
    )


@cache
def _sources_digest() -> str:
    files = sorted(resources.files("manyhead.kernels").iterdir(), key=lambda file: file.name)
    sources = (file.read_bytes() for file in files if file.name.endswith(".py"))
    return hashlib.sha256(b"".join(sources)).hexdigest()


class _Cache(FunctionCache):
    def _index_key(self, *arguments: Any) -> Any:
        # Numba watches only a kernel's own file, and would miss an upgrade of its helpers.
        return super()._index_key(*arguments), _sources_digest()

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import all that it can compile, SciPy too, which doubles start-up.
        if numba.version_info.short <= _LOADS_ALONE:
            with suppress(OSError):
                return self._load_overload(signature, context)
        return super().load_overload(signature, context)

    def save_overload(self, *arguments: Any) -> None:
        with suppress(OSError):  # A full disk costs time only.
            super().save_overload(*arguments)


def kernel(function: _Function) -> _Function:
    """Compile a function that Python calls, and cache it on disk where a folder is writable."""
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # A read-only install with no home folder compiles each time.
        compiled._cache = _Cache(function)
    return cast("_Function", compiled)


def awaits_caching(compiled: Any) -> bool:
    """Tell whether a kernel has a cache on disk, and is not in it yet."""
    if compiled.signatures or not isinstance(compiled._cache, _Cache):
        return False
    with suppress(Exception):  # These are Numba's own insides, and only speed is at stake.
        return all(
            key[-1] != _sources_digest() for key in compiled._cache._cache_file._load_index()
        )
    return False


def helper(function: _Function) -> _Function:
    """Compile a function that only kernels call, into its callers."""
    options = {**_OPTIONS, "forceinline": True, "no_cpython_wrapper": True}
    return cast("_Function", numba.njit(**options)(function))
