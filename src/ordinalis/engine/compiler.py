"""The ways to compile a function. Each compiles on first use."""

from collections.abc import Callable
from typing import Any

import numba
from numba.core.ccallback import CFunc

from ordinalis.engine.disk_cache import DiskCache

# Full fastmath would assume that there are no infinities or NaNs.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}}
_njit: Any = numba.njit  # whose annotations omit the options for wrappers


def compiled(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls with arrays. It releases the GIL and is cached."""
    dispatcher = _njit(nogil=True, no_cfunc_wrapper=True, **OPTIONS)(function)
    dispatcher._cache = DiskCache(function)
    return dispatcher


def outlined(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function that only other compiled functions call, and that is not inlined."""
    wrappers = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return _njit(**wrappers, **(OPTIONS | options))(function)


def inner(function: Callable[..., Any]) -> Any:
    """Compile a function to be inlined in each compiled function that calls it."""
    return outlined(function, forceinline=True)


def compile_pointer(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """Compile a function that is called through its address."""
    callback: Any = CFunc(function, (arguments, numba.types.void), locals={}, options=OPTIONS)
    callback._cache = DiskCache(function)
    callback.compile()
    return callback


def variant(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    """Name one closure among several of the same code, so that each has its own cache entry."""
    function.__qualname__ = f"{function.__name__}_{name}"
    return function
