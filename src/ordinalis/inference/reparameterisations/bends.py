"""Maps that let one of a level's coordinates set the width and the centre of another.

An item's scale decides how well its location is known, and where the answers crowd one end, where
it lies too. No linear map removes that, and with thousands of items it would set the step size.
"""

from itertools import combinations

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.elementary import exp
from ordinalis.engine.graph import Addresses, Instructions, Node, add, copy
from ordinalis.engine.instructions import Kernel
from ordinalis.engine.lanes import Doubles, Indices, Vector
from ordinalis.engine.operands import Data, index_data
from ordinalis.engine.program import Graph
from ordinalis.inference.curvature import Curvature, Differentiable, Structure

_REACH = 1.3  # sds from the centre at which a bend is measured
_WORTH_MENDING = 0.04  # the typical size, over the levels
_STRONGEST = 0.6
_MOST_TERMS = 3


@Kernel
def _forward(
    size: int, leading: Indices, led: Indices, shapes: Doubles, x: Vector, out: Vector
) -> None:
    for i in range(size):
        lead, widening, curve = x[leading[i]], shapes[i], shapes[size + i]
        out[led[i]] = x[led[i]] * exp(widening * lead) + curve * lead * lead


@Kernel
def _backward(
    size: int,
    leading: Indices,
    led: Indices,
    shapes: Doubles,
    x: Vector,
    d_x: Vector,
    d_out: Vector,
) -> None:
    for i in range(size):
        lead, widening, curve = x[leading[i]], shapes[i], shapes[size + i]
        slope, width = d_out[led[i]], exp(widening * lead)
        d_x[leading[i]] += slope * (x[led[i]] * width * widening + 2.0 * curve * lead)
        d_x[led[i]] += slope * (width - 1.0)  # less what the copy has passed back


class Bent(Node):
    """x, with x[led] * exp(widening * x[leading]) + curve * x[leading]**2 in place of x[led]."""

    def __init__(self, x: Node, leading: Ints, led: Ints, widening: Floats, curve: Floats) -> None:
        super().__init__(x.size, [x])
        indices = (index_data(index, x.size, len(widening)) for index in (leading, led))
        self._known = *indices, Data(np.stack([widening, curve]), float)
        self._levels, self.work = len(led), x.size + 10 * len(led)

    def _arguments(self, at: Addresses) -> list[int]:
        return [self._levels, *(each.address for each in self._known), at.value(self.inputs[0])]

    def forward(self, at: Addresses) -> Instructions:
        yield from copy(self.size, at.value(self.inputs[0]), at.value(self))
        yield _forward(*self._arguments(at), at.value(self))

    def backward(self, at: Addresses) -> Instructions:
        d_x, d_out = at.adjoint(self.inputs[0]), at.adjoint(self)
        yield from add(self.size, d_out, d_x)
        yield _backward(*self._arguments(at), d_x, d_out)


def _bend(size: int, leading: Ints, led: Ints, widening: Floats, curve: Floats) -> Graph:
    x = Node(size)
    return Graph(x, [x[leading].dot(widening)], output=Bent(x, leading, led, widening, curve))


def _measured(program: Differentiable, size: int, leading: Ints, led: Ints) -> Floats:
    """Return the widening and the curve of each level."""
    modes, log_precisions = [], []
    for position in (-_REACH, 0.0, _REACH):
        point = np.zeros(size)
        point[leading] = position
        # Half of the levels go each way, so that together they move nothing else.
        point[leading[::4]] *= -1
        point[leading[1::4]] *= -1
        curvature = Curvature(program, point, Structure(size, led[:0], [led[None]]))
        precision = np.clip(np.nan_to_num(curvature.among(led[:, None]).ravel(), nan=1), 0.1, 10)
        modes.append(np.nan_to_num(curvature.gradient[led]) / precision)
        log_precisions.append(np.log(precision))
    widening = (log_precisions[0] - log_precisions[2]) / (4 * point[leading])
    curve = (modes[0] - 2 * modes[1] + modes[2]) / (2 * _REACH**2)
    return np.clip([widening, curve], -_STRONGEST, _STRONGEST)


def measured_bends(program: Differentiable, structure: Structure) -> list[Graph]:
    """Return the bends that matter, between the terms of each small block."""
    small = (block for block in structure.blocks if len(block) <= _MOST_TERMS)
    bends = []
    for leading, led in (pair for block in small for pair in combinations(block, 2)):
        widening, curve = _measured(program, structure.size, leading, led)
        if np.mean(widening**2 + curve**2) > _WORTH_MENDING**2:
            bends.append(_bend(structure.size, leading, led, widening, curve))
    return bends
