"""Linear and bilinear kernels. Each also serves as the derivative of itself or of its neighbour.

A `step` is 1 for a vector and 0 for a single value that stands for every element.
"""

from ordinalis.engine.instructions import Kernel
from ordinalis.engine.lanes import Doubles, Indices, Vector, splat


@Kernel
def clear(size: int, out: Vector) -> None:
    for i in range(size):
        out[i] = 0.0


@Kernel
def multiply_add(
    size: int, x: Vector, x_step: int, y: Vector, y_step: int, z: Vector, z_step: int, out: Vector
) -> None:
    for i in range(size):
        out[i] = x[i * x_step] * y[i * y_step] + z[i * z_step]


@Kernel
def add_product(
    size: int, x: Vector, x_step: int, y: Vector, y_step: int, out: Vector, out_step: int
) -> None:
    if out_step:
        for i in range(size):
            out[i] += x[i * x_step] * y[i * y_step]
    else:
        # Two running sums hide the latency of each addition.
        total, other = splat(0.0), out[0]
        for i in range(size):
            total, other = other + x[i * x_step] * y[i * y_step], total
        out[0] = total + other


@Kernel
def scale_and_shift(size: int, x: Vector, scale: Doubles, shift: Doubles, out: Vector) -> None:
    for i in range(size):
        out[i] = x[i] * scale[i] + shift[i]


@Kernel
def add_scaled(size: int, x: Vector, scale: Doubles, out: Vector) -> None:
    for i in range(size):
        out[i] += x[i] * scale[i]


@Kernel
def add_combination(count: int, size: int, rows: Doubles, x: Vector, out: Vector) -> None:
    """out += x @ rows, where `rows` is (count, size)."""
    whole = count & ~3
    for row in range(0, whole, 4):
        a, b, c, d = x[row], x[row + 1], x[row + 2], x[row + 3]
        for i in range(size):
            at = row * size + i
            pair = a * rows[at] + b * rows[at + size]
            out[i] += pair + (c * rows[at + 2 * size] + d * rows[at + 3 * size])
    for row in range(whole, count):
        a = x[row]
        for i in range(size):
            out[i] += a * rows[row * size + i]


@Kernel
def add_projections(count: int, size: int, rows: Doubles, x: Vector, out: Vector) -> None:
    """out += rows @ x, where `rows` is (count, size)."""
    whole = count & ~3
    for row in range(0, whole, 4):
        a, b, c, d = out[row], out[row + 1], out[row + 2], out[row + 3]
        for i in range(size):
            at, value = row * size + i, x[i]
            a += value * rows[at]
            b += value * rows[at + size]
            c += value * rows[at + 2 * size]
            d += value * rows[at + 3 * size]
        out[row], out[row + 1], out[row + 2], out[row + 3] = a, b, c, d
    for row in range(whole, count):
        a, b = splat(0.0), out[row]
        for i in range(size):
            a, b = b + x[i] * rows[row * size + i], a
        out[row] = a + b


@Kernel
def add_sparse(
    size: int, row: Indices, column: Indices, weight: Doubles, x: Vector, out: Vector
) -> None:
    """Entries act in order, so with `out` as `x` this makes running sums."""
    for i in range(size):
        out[row[i]] += weight[i] * x[column[i]]


@Kernel
def gather_pair(size: int, i: Indices, x: Vector, j: Indices, y: Vector, out: Vector) -> None:
    for row in range(size):
        out[row] = x[i[row]] + y[j[row]]


@Kernel
def scatter_pair(size: int, i: Indices, x: Vector, j: Indices, y: Vector, values: Vector) -> None:
    for row in range(size):
        value = values[row]
        x[i[row]] += value
        y[j[row]] += value


@Kernel
def gather(size: int, index: Indices, x: Vector, out: Vector) -> None:
    for row in range(size):
        out[row] = x[index[row]]


@Kernel
def add_gathered(size: int, index: Indices, x: Vector, out: Vector) -> None:
    for row in range(size):
        out[row] += x[index[row]]


@Kernel
def add_scattered(size: int, index: Indices, x: Vector, out: Vector) -> None:
    for row in range(size):
        out[index[row]] += x[row]
