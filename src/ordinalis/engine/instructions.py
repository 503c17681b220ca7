"""Kernels with plain addresses for arguments, and the loop that runs a list of calls to them.

A model is a list of such calls, so a new formula needs no compiler, and each kernel compiles only
when some model first uses it.
"""

import ctypes
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from ordinalis.arrays import Ints
from ordinalis.engine.compiler import compile_pointer, inner
from ordinalis.engine.lanes import primitive

Instruction = tuple[int, ...]  # a kernel's address, then its arguments

# Every call passes this many words. In each C calling convention that Numba supports the caller
# clears the stack, so a kernel that takes fewer never notices.
_ARGUMENTS = 15
_LENGTH = 1 + _ARGUMENTS
_PADDING = (0,) * _LENGTH
_Call = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * _ARGUMENTS)


class Kernel:
    """A compiled function of whole numbers and addresses. Calling it gives an instruction."""

    def __init__(self, function: Callable[..., None]) -> None:
        self._function = function
        self.__module__ = function.__module__
        self.arity = function.__code__.co_argcount
        if self.arity > _ARGUMENTS:
            raise TypeError(f"a kernel takes at most {_ARGUMENTS} arguments, not {self.arity}")

    @cached_property
    def _compiled(self) -> Any:
        hints = [hint for name, hint in self._function.__annotations__.items() if name != "return"]
        arguments = tuple(types.int64 if hint is int else hint.__metadata__[0] for hint in hints)
        return compile_pointer(self._function, arguments)

    @cached_property
    def address(self) -> int:
        return int(self._compiled.address)

    @cached_property
    def _callable(self) -> Any:
        return _Call(self.address)

    def __call__(self, *arguments: int) -> Instruction:
        if len(arguments) != self.arity:
            name = self._function.__qualname__
            raise TypeError(f"{name} takes {self.arity} arguments, not {len(arguments)}")
        return (self.address, *arguments)

    def run(self, *arguments: int) -> None:
        """Run the kernel now, without the GIL."""
        self._callable(*(arguments + _PADDING)[:_ARGUMENTS])


def assemble(instructions: Sequence[Instruction]) -> Ints:
    """Return instructions as the table that `execute` reads."""
    rows = [(instruction + _PADDING)[:_LENGTH] for instruction in instructions]
    return np.array(rows, dtype=np.int64).reshape(len(rows), _LENGTH)


@primitive
def _call(_: Any, code: Any, start: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        word = ir.IntType(64)
        first = builder.gep(builder.inttoptr(values[0], word.as_pointer()), [values[1]])
        address, *arguments = (builder.load(builder.gep(first, [word(i)])) for i in range(_LENGTH))
        shape = ir.FunctionType(ir.VoidType(), [word] * _ARGUMENTS)
        builder.call(builder.inttoptr(address, shape.as_pointer()), arguments)
        return context.get_dummy_value()

    return types.void(types.int64, types.int64), emit


@inner
def execute(code: int, count: int) -> None:
    """Run the first `count` instructions of the table at an address."""
    for index in range(count):
        _call(code, index * _LENGTH)
