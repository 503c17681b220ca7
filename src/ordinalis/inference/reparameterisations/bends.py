"""Maps that let one of a level's coordinates set the width and the centre of another.

An item's scale decides how well its location is known, and where the answers crowd one end, where
it lies too. No linear map removes that, and with thousands of items it would set the step size.
"""

from itertools import combinations

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.functions import exp
from ordinalis.engine.graph import Node
from ordinalis.engine.linear import Linear, placed
from ordinalis.engine.program import Graph
from ordinalis.inference.curvature import Curvature, Differentiable, Structure

_REACH = 1.3  # sds from the centre at which a bend is measured
_WORTH_MENDING = 0.04  # the typical size, over the levels
_STRONGEST = 0.6
_MOST_TERMS = 3


def _bend(size: int, leading: Ints, led: Ints, widening: Floats, curve: Floats) -> Graph:
    """x[led] becomes x[led] * exp(widening * x[leading]) + curve * x[leading]**2."""
    x = Node(size)
    lead, own = x[leading], x[led]
    log_width = lead * widening
    change = own * exp(log_width) + ((lead * curve) * lead - own)
    return Graph(x, [log_width], output=Linear(size, entries=[placed(change, led)], base=x))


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
