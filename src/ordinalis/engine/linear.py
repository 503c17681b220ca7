"""Constant linear maps of graph nodes."""

from collections.abc import Iterable, Sequence

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.engine import arithmetic
from ordinalis.engine.graph import (
    Addresses,
    Instructions,
    Node,
    copy_adjoints_back,
    copy_inputs,
)
from ordinalis.engine.instructions import Instruction
from ordinalis.engine.operands import Data, index_data, require_shape

Entries = tuple[Node, Ints, Ints, Floats]


class Linear(Node):
    """A sum of constant linear maps of other nodes.

    `gathers` are (x, index), giving x[index]. `matrices` are (x, M), giving M @ x. `entries` are
    (x, row, column, weight), a sparse matrix times x. `base` is added as it is.
    """

    def __init__(
        self,
        size: int,
        gathers: Sequence[tuple[Node, Ints]] = (),
        matrices: Sequence[tuple[Node, Floats]] = (),
        entries: Sequence[Entries] = (),
        base: Node | None = None,
    ) -> None:
        inputs = [x for x, _ in (*gathers, *matrices)] + [x for x, *_ in entries]
        super().__init__(size, inputs if base is None else [*inputs, base])
        if base is not None:
            require_shape("the base", base.size, size)
        for x, matrix in matrices:
            require_shape("a matrix", matrix.shape, (size, x.size))
        self._base = base
        indexed = [(x, index_data(index, x.size, size)) for x, index in gathers]
        # One kernel does the first two gathers, and spares clearing the result.
        paired = 2 if len(indexed) > 1 and base is None else 0
        self._pair, self._gathers = indexed[:paired], indexed[paired:]
        # The longer side lies along memory, where the kernels' inner loops run.
        self._matrices = [
            (x, Data(matrix.T if size >= x.size else matrix, float)) for x, matrix in matrices
        ]
        self._entries = [_sparse_operands(size, *each) for each in entries]
        self.work += size * len(gathers) + sum(matrix.size for _, matrix in matrices) // 2

    def copied_inputs(self) -> Iterable[tuple[Node, int]]:
        return [] if self._base is None else [(self._base, 0)]

    def forward(self, at: Addresses) -> Instructions:
        out = at.value(self)
        if self._pair:
            pair = (word for x, index in self._pair for word in (index.address, at.value(x)))
            yield arithmetic.gather_pair(self.size, *pair, out)
        elif self._base is not None:
            yield from copy_inputs(at, self)
        else:
            yield arithmetic.clear(self.size, out)
        for x, index in self._gathers:
            yield arithmetic.add_gathered(self.size, index.address, at.value(x), out)
        for x, rows in self._matrices:
            tall = self.size >= x.size
            kernel = arithmetic.add_combination if tall else arithmetic.add_projections
            yield kernel(*rows.array.shape, rows.address, at.value(x), out)
        for x, row, column, weight in self._entries:
            places = (row.address, column.address, weight.address)
            yield arithmetic.add_sparse(weight.array.size, *places, at.value(x), out)

    def backward(self, at: Addresses) -> Instructions:
        own = at.adjoint(self)
        yield from copy_adjoints_back(at, self)
        if self._pair:
            pair = (word for x, index in self._pair for word in (index.address, at.adjoint(x)))
            yield arithmetic.scatter_pair(self.size, *pair, own)
        for x, index in self._gathers:
            yield arithmetic.add_scattered(self.size, index.address, own, at.adjoint(x))
        for x, rows in self._matrices:
            tall = self.size >= x.size
            kernel = arithmetic.add_projections if tall else arithmetic.add_combination
            yield kernel(*rows.array.shape, rows.address, own, at.adjoint(x))
        for x, row, column, weight in self._entries:
            places = (column.address, row.address, weight.address)
            yield arithmetic.add_sparse(weight.array.size, *places, own, at.adjoint(x))


def _sparse_operands(
    size: int, x: Node, row: Ints, column: Ints, weight: Floats
) -> tuple[Node, Data, Data, Data]:
    count = np.size(weight)
    return x, index_data(row, size, count), index_data(column, x.size, count), Data(weight, float)


class Affine(Node):
    """x * scale + shift. On long vectors it is twice as quick as with constants in lanes."""

    def __init__(self, x: Node, scale: Floats, shift: Floats) -> None:
        super().__init__(x.size, [x])
        require_shape("the scale", scale.shape, (x.size,))
        require_shape("the shift", shift.shape, (x.size,))
        self._scale, self._shift = Data(scale, float), Data(shift, float)

    def forward(self, at: Addresses) -> Instructions:
        x, known = at.value(self.inputs[0]), (self._scale.address, self._shift.address)
        yield arithmetic.scale_and_shift(self.size, x, *known, at.value(self))

    def backward(self, at: Addresses) -> Instructions:
        own, d_x = at.adjoint(self), at.adjoint(self.inputs[0])
        yield arithmetic.add_scaled(self.size, own, self._scale.address, d_x)


def matmul(matrix: Floats, x: Node) -> Node:
    """Return matrix @ x."""
    return Linear(len(matrix), matrices=[(x, matrix)])


def placed(x: Node, index: Ints) -> Entries:
    """Return the entries that add x[i] to the element numbered index[i]."""
    return x, index, np.arange(x.size), np.ones(x.size)


def sum_into(size: int, index: Ints, x: Node) -> Node:
    """Return `size` sums: x[i] is added to the one numbered index[i]."""
    return Linear(size, entries=[placed(x, index)])


class RunningSums(Node):
    """A copy of x, after out[child[i]] += out[parent[i]] for each i in turn."""

    def __init__(self, x: Node, child: Ints, parent: Ints) -> None:
        super().__init__(x.size, [x])
        if np.any(child == parent):
            raise ValueError("an element cannot be its own parent")
        # The derivative is the same sweep in reverse, from children to parents.
        self._pairs = [
            index_data(index, x.size, len(child))
            for index in (child, parent, parent[::-1], child[::-1])
        ]
        self._ones = Data(np.ones(len(child)), float)

    def _sweep(self, pairs: Sequence[Data], values: int) -> Instruction:
        places = (pairs[0].address, pairs[1].address, self._ones.address)
        return arithmetic.add_sparse(self._ones.array.size, *places, values, values)

    def copied_inputs(self) -> Iterable[tuple[Node, int]]:
        return [(self.inputs[0], 0)]

    def forward(self, at: Addresses) -> Instructions:
        yield from copy_inputs(at, self)
        yield self._sweep(self._pairs[:2], at.value(self))

    def backward(self, at: Addresses) -> Instructions:
        yield self._sweep(self._pairs[2:], at.adjoint(self))
        yield from copy_adjoints_back(at, self)


def cumsum(x: Node, length: int | None = None) -> Node:
    """Return running sums, which start afresh after every `length` elements."""
    child = np.flatnonzero(np.arange(x.size) % (length or x.size))
    return RunningSums(x, child, child - 1) if len(child) else x
