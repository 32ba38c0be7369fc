"""The two decorators that compile kernels."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Without Numba's runtime there is no reference counting in the hot loops, and less to compile.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False}


def kernel(function: _Function) -> _Function:
    """Compile a function that Python calls, and cache it on disk where a folder is writable."""
    try:
        return cast("_Function", numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # A read-only install with no home folder: compile in each process.
        return cast("_Function", numba.njit(**_OPTIONS)(function))


def helper(function: _Function) -> _Function:
    """Compile a function that only kernels call, into its callers."""
    options = {**_OPTIONS, "forceinline": True, "no_cpython_wrapper": True}
    return cast("_Function", numba.njit(**options)(function))
