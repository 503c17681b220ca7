"""Runs the shards of one gradient on the calling thread, and on any helpers that are free.

Waking a thread takes as long as a small shard, so a helper waits a moment for the next
gradient before it leaves. The caller never waits for a helper that has not taken a shard.
"""

import ctypes
import time
from collections.abc import Sequence
from concurrent.futures import Executor
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types

from ordinalis.arrays import Ints
from ordinalis.engine.compiler import inner
from ordinalis.engine.instructions import Instruction, Kernel, assemble, execute
from ordinalis.engine.lanes import primitive

_PATIENCE = 400_000  # looks at the board
_NAP = 5e-5  # seconds, which free the core for a helper that the system has set aside
# The board, in words: the next shard to take, those finished, the helpers that are called or at
# work, and then each shard's code and length.
_NEXT, _FINISHED, _HELPERS, _SHARDS = range(4)


class Helpers(NamedTuple):
    """Threads that may take shards."""

    pool: Executor
    threads: int


def _word(builder: Any, board: Any, index: Any) -> Any:
    return builder.gep(builder.inttoptr(board, ir.IntType(64).as_pointer()), [index])


@primitive
def _read(_: Any, board: Any, index: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.load_atomic(_word(builder, *values), "seq_cst", 8)

    return types.int64(types.int64, types.int64), emit


def _atomic(operation: str) -> Any:
    """Return the compiled function that changes a word of the board, and returns what it was."""

    def change(_: Any, board: Any, index: Any, value: Any) -> Any:
        def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
            return builder.atomic_rmw(operation, _word(builder, *values[:2]), values[2], "seq_cst")

        return types.int64(types.int64, types.int64, types.int64), emit

    return primitive(change)


_add, _replace = _atomic("add"), _atomic("xchg")


@inner
def _took_a_shard(board: int, count: int) -> bool:
    if _read(board, _NEXT) >= count:
        return False
    shard = _add(board, _NEXT, 1)
    if shard < count:
        execute(_read(board, _SHARDS + 2 * shard), _read(board, _SHARDS + 2 * shard + 1))
        _add(board, _FINISHED, 1)
    return bool(shard < count)


@Kernel
def _lead(board: int, count: int, wake: int, wait: int) -> None:
    _replace(board, _FINISHED, 0)
    _replace(board, _NEXT, 0)
    if _read(board, _HELPERS) == 0:
        execute(wake, 1)
    while _took_a_shard(board, count):
        pass
    looks = 0
    while _read(board, _FINISHED) < count:
        looks += 1
        if looks > _PATIENCE:
            execute(wait, 1)


@Kernel
def _help(board: int, count: int) -> None:
    looks = 0
    while looks < _PATIENCE:
        looks = 0 if _took_a_shard(board, count) else looks + 1
    _add(board, _HELPERS, -1)


class SharedShards:
    """Lists of calls that may run side by side. `call` runs them all."""

    def __init__(self, bodies: Sequence[Sequence[Instruction]], helpers: Helpers) -> None:
        count, codes = len(bodies), [assemble(body) for body in bodies]
        places = (word for code in codes for word in (code.ctypes.data, len(code)))
        board = np.array([count, count, 0, *places], np.int64)

        def help_out() -> None:
            _help.run(board.ctypes.data, count)

        def wake() -> None:
            board[_HELPERS] = wanted = min(helpers.threads, count - 1)
            for _ in range(wanted):
                helpers.pool.submit(help_out)

        self._codes = codes
        self._callbacks = [ctypes.CFUNCTYPE(None)(f) for f in (wake, lambda: time.sleep(_NAP))]
        addresses = (ctypes.cast(each, ctypes.c_void_p).value or 0 for each in self._callbacks)
        self._calls: list[Ints] = [assemble([(address,)]) for address in addresses]
        self.call = _lead(board.ctypes.data, count, *(each.ctypes.data for each in self._calls))
