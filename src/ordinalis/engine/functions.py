"""Elementwise functions of graph nodes. Each kernel stores its slopes beside its values."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ordinalis.arrays import Floats
from ordinalis.engine import elementary
from ordinalis.engine.compiler import variant
from ordinalis.engine.graph import Addresses, Instructions, Node, add_to_adjoint
from ordinalis.engine.instructions import Kernel
from ordinalis.engine.lanes import BYTES, WIDTH, Vector, at_least, sqrt, where


class Function:
    """An elementwise function of nodes of one size."""

    def __init__(self, kernel: Any, name: str) -> None:
        self.kernel = Kernel(variant(kernel, name))

    def _require_inputs(self, count: int) -> None:
        needed = self.kernel.arity - 2  # less the size and the output
        if count != needed:
            raise TypeError(f"this function takes {needed} inputs, not {count}")

    def __call__(self, *inputs: Node) -> Node:
        self._require_inputs(len(inputs))
        return _Applied(self.kernel, inputs)

    def of(self, *arrays: ArrayLike) -> Floats:
        """Return the function's values on NumPy arrays, which broadcast."""
        self._require_inputs(len(arrays))
        inputs = np.broadcast_arrays(*arrays)
        shape, count = inputs[0].shape, inputs[0].size
        size = -(-count // WIDTH)
        # The inputs, then room for the values and each slope.
        rows = np.ones((2 * len(inputs) + 1, size * WIDTH))
        for row, values in zip(rows, inputs, strict=False):
            row[:count].reshape(shape)[...] = values
        self.kernel.run(size, *(row.ctypes.data for row in rows[: len(inputs) + 1]))
        return rows[len(inputs), :count].reshape(shape).copy()


class _Applied(Node):
    def __init__(self, kernel: Kernel, inputs: tuple[Node, ...]) -> None:
        super().__init__(inputs[0].size, inputs)
        if any(x.size != self.size for x in inputs):
            raise ValueError(f"vectors of sizes {[x.size for x in inputs]} do not match")
        self.kernel = kernel
        self.spare = self.size * len(inputs)
        self.work = 6 * self.spare

    def forward(self, at: Addresses) -> Instructions:
        yield self.kernel(self.size, *map(at.value, self.inputs), at.value(self))

    def backward(self, at: Addresses) -> Instructions:
        for position, x in enumerate(self.inputs, start=1):
            slope = at.value(self) + position * self.size * BYTES
            yield from add_to_adjoint(at, x, self.size, at.adjoint(self), 1, slope, 1)


def unary(value_and_slope: Any, name: str) -> Function:
    """Return a compiled function of lanes, x -> (value, slope), as a function of nodes."""

    def apply(size: int, x: Vector, out: Vector) -> None:
        for i in range(size):
            out[i], out[size + i] = value_and_slope(x[i])

    return Function(apply, name)


def _exp(size: int, x: Vector, out: Vector) -> None:
    for i in range(size):
        out[i] = out[size + i] = elementary.exp(x[i])


def _log(size: int, x: Vector, out: Vector) -> None:
    for i in range(size):
        out[i], out[size + i] = elementary.log(x[i]), 1.0 / x[i]


def _inverse_root(size: int, x: Vector, out: Vector) -> None:
    for i in range(size):
        value = 1.0 / sqrt(x[i])
        out[i], out[size + i] = value, -0.5 * value * value * value


def _log_one_minus_decay(size: int, x: Vector, out: Vector) -> None:
    for i in range(size):
        rest, value = elementary.decay(x[i])
        out[i], out[size + i] = elementary.log(value), rest / value


exp = Function(_exp, "graph")
log = Function(_log, "graph")
inverse_root = Function(_inverse_root, "graph")
log_one_minus_decay = Function(_log_one_minus_decay, "graph")  # log(1 - exp(-x))
softplus = unary(elementary.softplus, "softplus")
log_gamma = unary(elementary.log_gamma, "log_gamma")


def _warp(size: int, x: Vector, out: Vector) -> None:
    for i in range(size):
        third = x[i] * (1 / 3)
        root = sqrt(1.0 + third * third)
        larger = root + abs(third)
        derivative = where(third < 0.0, larger, 1.0 / larger)  # exp(-asinh(x / 3))
        out[i], out[size + i] = (
            0.75 * (1.0 - derivative * derivative) - 1.5 * elementary.log(derivative),
            derivative,
        )


def _warp_log_slope(size: int, x: Vector, out: Vector) -> None:
    for i in range(size):
        root = sqrt(9.0 + x[i] * x[i])
        abs_asinh = elementary.log((root + abs(x[i])) * (1 / 3))
        out[i], out[size + i] = where(x[i] < 0.0, abs_asinh, -abs_asinh), -1.0 / root


# Close to x near 0, quadratic far to the left and logarithmic far to the right, so it turns a
# normal into nearly the log of a gamma variable, whatever its shape.
warp = Function(_warp, "graph")
warp_log_slope = Function(_warp_log_slope, "graph")


def _log_add_exp(size: int, x: Vector, y: Vector, out: Vector) -> None:
    for i in range(size):
        excess, share = elementary.softplus(-abs(x[i] - y[i]))
        x_share = where(x[i] > y[i], 1.0 - share, share)
        y_share = where(x[i] > y[i], share, 1.0 - share)
        out[i], out[size + i], out[2 * size + i] = at_least(x[i], y[i]) + excess, x_share, y_share


log_add_exp = Function(_log_add_exp, "graph")


def log_sum_exp(x: Node, columns: int) -> Node:
    """Return log(sum(exp(x))) down the rows of x, read as a matrix with this many columns."""
    if not 0 < columns <= x.size or x.size % columns:
        raise ValueError(f"a vector of size {x.size} is not a matrix with {columns} columns")
    rows = x.size // columns
    if rows == 1:
        return x
    half = rows // 2 * columns
    folded = log_sum_exp(log_add_exp(x[:half], x[half : 2 * half]), columns)
    return log_add_exp(folded, x[2 * half :]) if rows % 2 else folded
