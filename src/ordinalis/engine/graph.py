"""Vectors as nodes of a graph, each of which knows the kernel calls for its value and derivative.

Densities are written with these as they would be with NumPy arrays. Nothing is computed until a
`Program` lays the graph out in memory. Kernels check nothing, so whatever they would get wrong is
refused here, as each node is made.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate, count
from typing import Any, Protocol

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.engine import arithmetic
from ordinalis.engine.instructions import Instruction
from ordinalis.engine.lanes import BYTES, allocate
from ordinalis.engine.operands import Data, selected_places

Instructions = Iterator[Instruction]
serials = count()


class Addresses(Protocol):
    """Where a program keeps each node's value, and its adjoint: the total's derivative in it."""

    def value(self, node: Node) -> int: ...

    def adjoint(self, node: Node) -> int: ...


class Node:
    """A vector. A bare Node is an input; subclasses compute theirs from `inputs`."""

    __array_ufunc__ = None  # so that `array * node` comes here
    spare = 0  # working space after the value, in Lanes
    differentiated = True  # False where its readers never touch its adjoint
    # A fused node adds its derivatives to its inputs' adjoints while it computes its value. That is
    # right only if its own adjoint is 1: it may be added to a log density once, and nothing else.
    is_fused = False

    def __init__(self, size: int, inputs: Sequence[Node] = ()) -> None:
        self.size = size
        self.inputs = inputs
        self.serial = next(serials)
        self.work = size  # roughly, in nanoseconds, with the derivative
        # The serials of the fused nodes of which this node is a sum.
        self.fused_terms: list[int] = [n for x in inputs for n in x.fused_terms]
        if self.fused_terms and not self._adds_fused_terms_once():
            raise ValueError("a fused log likelihood can only be added to a log density, once")
        if self.is_fused:
            self.fused_terms = [self.serial]

    def __reduce__(self) -> Any:
        raise TypeError("a graph holds addresses, so it cannot be copied or pickled")

    def _adds_fused_terms_once(self) -> bool:
        unchanged = [n for x in self._summands() for n in x.fused_terms]
        return self.size == 1 and len(set(unchanged)) == len(self.fused_terms)

    def _summands(self) -> Iterable[Node]:
        """Return the inputs that this node adds up, each with a weight of 1."""
        return ()

    def forward(self, at: Addresses) -> Iterable[Instruction]:
        """Return the calls that compute the value."""
        return ()

    def backward(self, at: Addresses) -> Iterable[Instruction]:
        """Return the calls that add this node's share to the adjoints of its inputs."""
        return ()

    def copied_inputs(self) -> Iterable[tuple[Node, int]]:
        """Return the inputs that this node begins by copying, each with the place of its copy.

        If nothing else reads such an input, a program computes it in that place and skips the copy.
        """
        return ()

    def __add__(self, other: Operand) -> Node:
        other = as_node(other)
        if other is ZERO or self is ZERO:
            return self if other is ZERO else other
        if isinstance(self, _Total) and isinstance(other, _Total):
            return _Total([*self.pairs, *other.pairs])
        for product, rest in ((self, other), (other, self)):
            if isinstance(product, _MultiplyAdd) and product.inputs[2] is ZERO:
                return _MultiplyAdd(product.inputs[0], product.inputs[1], rest)
        return _MultiplyAdd(self, ONE, other)

    def __mul__(self, other: Operand) -> Node:
        other = as_node(other)
        if other is ONE or self is ONE:
            return self if other is ONE else other
        return _MultiplyAdd(self, other, ZERO)

    def __neg__(self) -> Node:
        return self * -1.0

    def __sub__(self, other: Operand) -> Node:
        return self if other is ZERO else -other + self

    def __rsub__(self, other: Operand) -> Node:
        return -self + other

    __radd__ = __add__
    __rmul__ = __mul__

    def __getitem__(self, index: int | slice | list[int] | np.ndarray) -> Node:
        """Select as NumPy does, by an integer, a slice, a mask or a vector of indices.

        Consecutive elements share this node's memory. Any others are copied.
        """
        if isinstance(index, bool | tuple):
            raise IndexError(f"a vector cannot be indexed by {index!r}")
        if isinstance(index, int | np.integer):
            start, size = range(self.size)[index], 1
        elif isinstance(index, slice) and index.step in (None, 1):
            run = range(self.size)[index]
            start, size = run.start, len(run)
        else:
            listed = np.arange(self.size)[index] if isinstance(index, slice) else index
            places = selected_places(listed, self.size)
            if len(places) == 0 or (np.diff(places) != 1).any():
                return _Gather(self, places)
            start, size = int(places[0]), len(places)
        return self if size == self.size else View(self, start, size)

    def dot(self, other: Operand) -> Node:
        """Return the sum of the elementwise product."""
        return _Total([(self, as_node(other))])

    def sum(self) -> Node:
        return self.dot(ONE)


Operand = Node | float | np.ndarray


class Constant(Node):
    """Known numbers, the same in every lane."""

    def __init__(self, values: Any) -> None:
        column = np.asarray(values, dtype=float).reshape(-1, 1)
        super().__init__(len(column))
        self.storage = allocate(len(column))
        self.storage[:] = column
        self.address = self.storage.ctypes.data

    @cached_property
    def sink(self) -> Floats:
        """Where a kernel may write the derivative that nobody reads."""
        return allocate(self.size)


ZERO: Any = Constant(0.0)
ONE: Any = Constant(1.0)


@lru_cache(maxsize=256)
def _number(value: float) -> Constant:
    return ZERO if value == 0 else ONE if value == 1 else Constant(value)


def as_node(value: Operand) -> Node:
    if isinstance(value, Node):
        return value
    if not isinstance(value, np.ndarray):
        return _number(float(value))
    if value.ndim > 1:
        raise ValueError(f"a node is a vector, not an array of shape {value.shape}")
    return _number(float(value.item())) if value.size == 1 else Constant(value)


class View(Node):
    """A run of another node's elements, sharing its memory."""

    def __init__(self, whole: Node, start: int, size: int) -> None:
        super().__init__(size, whole.inputs if isinstance(whole, View) else [whole])
        self.start: int = start + (whole.start if isinstance(whole, View) else 0)


def is_constant(node: Node) -> bool:
    return isinstance(node.inputs[0] if isinstance(node, View) else node, Constant)


def step(node: Node) -> int:
    """Return a kernel's stride through a node: 0 broadcasts a single element."""
    return int(node.size != 1)


def common_size(*nodes: Node) -> int:
    """Return the length to which the nodes broadcast."""
    sizes = {node.size for node in nodes} - {1}
    if len(sizes) > 1:
        raise ValueError(f"vectors of sizes {sorted(sizes)} do not match")
    return sizes.pop() if sizes else 1


def add_to_adjoint(
    at: Addresses, node: Node, size: int, x: int, x_step: int, y: int, y_step: int
) -> Instructions:
    """Yield the call that adds the product x * y to a node's adjoint, unless it is constant."""
    if not is_constant(node):
        yield arithmetic.add_product(size, x, x_step, y, y_step, at.adjoint(node), step(node))


def copy(size: int, source: int, target: int) -> Instructions:
    """Yield the call that copies between two addresses, unless they are the same."""
    if source != target:
        yield arithmetic.multiply_add(size, source, 1, ONE.address, 0, ZERO.address, 0, target)


def add(size: int, source: int, target: int) -> Instructions:
    """Yield the call that adds to `target`, unless `source` is already that memory."""
    if source != target:
        yield arithmetic.add_product(size, source, 1, ONE.address, 0, target, 1)


def copy_inputs(at: Addresses, reader: Node) -> Instructions:
    """Yield the calls that put a node's `copied_inputs` in its value."""
    for node, start in reader.copied_inputs():
        yield from copy(node.size, at.value(node), at.value(reader) + start * BYTES)


def copy_adjoints_back(at: Addresses, reader: Node) -> Instructions:
    """Yield the derivative of `copy_inputs`."""
    for node, start in reader.copied_inputs():
        if not is_constant(node):
            yield from add(node.size, at.adjoint(reader) + start * BYTES, at.adjoint(node))


class _MultiplyAdd(Node):
    """x * y + z."""

    def __init__(self, x: Node, y: Node, z: Node) -> None:
        super().__init__(common_size(x, y, z), (x, y, z))

    def _summands(self) -> Iterable[Node]:
        x, y, z = self.inputs
        return (x, z) if y is ONE else (z,)

    def forward(self, at: Addresses) -> Instructions:
        operands = (word for node in self.inputs for word in (at.value(node), step(node)))
        yield arithmetic.multiply_add(self.size, *operands, at.value(self))

    def backward(self, at: Addresses) -> Instructions:
        x, y, z = self.inputs
        own = at.adjoint(self)
        for node, by in ((x, y), (y, x), (z, ONE)):
            yield from add_to_adjoint(at, node, self.size, own, 1, at.value(by), step(by))


class _Total(Node):
    """A sum of dot products."""

    def __init__(self, pairs: Sequence[tuple[Node, Node]]) -> None:
        self.pairs, self._sizes = pairs, [common_size(x, y) for x, y in pairs]
        super().__init__(1, [node for pair in pairs for node in pair])

    def _summands(self) -> Iterable[Node]:
        return (x for x, y in self.pairs if y is ONE)

    def forward(self, at: Addresses) -> Instructions:
        out = at.value(self)
        yield arithmetic.clear(1, out)
        for (x, y), size in zip(self.pairs, self._sizes, strict=True):
            yield arithmetic.add_product(size, at.value(x), step(x), at.value(y), step(y), out, 0)

    def backward(self, at: Addresses) -> Instructions:
        own = at.adjoint(self)
        for (x, y), size in zip(self.pairs, self._sizes, strict=True):
            for node, by in ((x, y), (y, x)):
                yield from add_to_adjoint(at, node, size, own, 0, at.value(by), step(by))


def total(terms: Iterable[Node]) -> Node:
    """Return the sum of every element of every term."""
    sums = (term if isinstance(term, _Total) else _Total([(term, ONE)]) for term in terms)
    return _Total([pair for term in sums for pair in term.pairs if pair[0] is not ZERO])


class _Concatenation(Node):
    def copied_inputs(self) -> Iterable[tuple[Node, int]]:
        starts = accumulate((piece.size for piece in self.inputs), initial=0)
        return zip(self.inputs, starts, strict=False)

    def forward(self, at: Addresses) -> Instructions:
        return copy_inputs(at, self)

    def backward(self, at: Addresses) -> Instructions:
        return copy_adjoints_back(at, self)


def concatenate(pieces: Iterable[Operand]) -> Node:
    """Return the pieces end to end."""
    nodes = [node for node in map(as_node, pieces) if node.size]
    return nodes[0] if len(nodes) == 1 else _Concatenation(sum(n.size for n in nodes), nodes)


class _Gather(Node):
    def __init__(self, x: Node, index: Ints) -> None:
        super().__init__(len(index), [x])
        self._index = Data(index, np.uint32)

    def forward(self, at: Addresses) -> Instructions:
        source = at.value(self.inputs[0])
        yield arithmetic.gather(self.size, self._index.address, source, at.value(self))

    def backward(self, at: Addresses) -> Instructions:
        source = at.adjoint(self.inputs[0])
        yield arithmetic.add_scattered(self.size, self._index.address, at.adjoint(self), source)
