"""One step of a trajectory, for four chains.

The integrator solves a standard normal exactly (split HMC: Shahbaba and others, 2014), so only the
posterior's departure from one limits the step. That departure acts through kicks, placed at the
nodes of Lobatto's quadrature (Laskar and Robutel, 2001): near a normal, a few of them are as
accurate as many evenly spaced ones. Where a step fails in some sharply curved corner, it is retaken
in halves, quarters and so on (as in WALNUTS: Bou-Rabee and others, 2025), so that the corner is
explored and sets no limit on the step elsewhere.

A state is three vectors: position, momentum, and force, which is the gradient less the normal's.
"""

from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Legendre

from ordinalis.arrays import Floats
from ordinalis.engine.compiler import inner, outlined
from ordinalis.engine.instructions import execute
from ordinalis.engine.lanes import (
    WIDTH,
    Lanes,
    Mask,
    Vector,
    any_lane,
    at_least,
    at_most,
    splat,
    vector_at,
    where,
)

TOLERANCE = 3.0  # the most that the energy may vary within a step
_MOST_HALVINGS = 16
_LEAST_HALVINGS = 10
_RETAKING_WORK = 2e8  # the most that a step may cost in pieces, if that allows more than the least


class Dynamics(NamedTuple):
    """The addresses and sizes of a program, and of the `schedule` of a step."""

    code: int
    length: int
    size: int
    point: int
    result: int
    schedule: int
    stages: int
    halvings: int  # the most


def affordable_halvings(work: int) -> int:
    """Return how often a step of this much work may be halved before it counts as divergent."""
    return int(np.clip(np.log2(_RETAKING_WORK / work), _LEAST_HALVINGS, _MOST_HALVINGS))


@cache
def _lobatto(stages: int) -> tuple[Floats, Floats]:
    """Return the nodes on [-1, 1] and their relative weights."""
    basis = Legendre.basis(stages)
    nodes = np.r_[-1, np.sort(basis.deriv().roots().real), 1]
    nodes = (nodes - nodes[::-1]) / 2  # exactly symmetric, so that a step is reversible
    return nodes, basis(np.abs(nodes)) ** -2


@lru_cache(maxsize=64)
def schedule(angle: float, stages: int) -> Floats:
    """Return each node's kick and the cosine and sine of the turn after it, by halving."""
    nodes, weights = _lobatto(stages)
    half = angle / 2 ** np.arange(1, _MOST_HALVINGS + 2)[:, None]
    # Scaled so that a constant force, which only shifts the normal, is integrated exactly.
    kicks = weights * 2 * np.sin(half) / (weights * np.cos(half * nodes)).sum(axis=1, keepdims=True)
    turns = half * np.diff(nodes, append=1)
    return np.repeat(np.stack([kicks, np.cos(turns), np.sin(turns)], axis=-1)[..., None], WIDTH, -1)


@inner
def take(size: int, mask: Mask, source: Vector, target: Vector) -> None:
    for i in range(size):
        target[i] = where(mask, source[i], target[i])


@outlined
def integrate(
    dynamics: Dynamics,
    source: Vector,
    target: Vector,
    energy: Lanes,
    wanted: Mask,
    direction: float,
    halvings: int,
) -> tuple[Mask, Lanes, Lanes, int]:
    """Take one step in 2**halvings pieces, giving up once every wanted lane has failed.

    Return the lanes that kept to the tolerance, the energy, the log density and the pieces taken.
    """
    size, point, result = dynamics.size, vector_at(dynamics.point), vector_at(dynamics.result)
    lowest, highest, used = energy, energy, 0
    while used < 1 << halvings and any_lane(wanted):
        node = vector_at(dynamics.schedule) + 3 * (dynamics.stages + 1) * halvings
        kick, cosine, sine = direction * node[0], node[1], direction * node[2]
        for i in range(size):
            position, momentum = source[i], source[size + i] + kick * source[2 * size + i]
            point[i] = cosine * position + sine * momentum
            target[size + i] = cosine * momentum - sine * position
        for _ in range(dynamics.stages - 1):
            execute(dynamics.code, dynamics.length)
            node = node + 3
            kick, cosine, sine = direction * node[0], node[1], direction * node[2]
            for i in range(size):
                position = point[i]
                momentum = target[size + i] + kick * (result[1 + i] + position)
                point[i] = cosine * position + sine * momentum
                target[size + i] = cosine * momentum - sine * position
        execute(dynamics.code, dynamics.length)
        kick, kinetic = direction * node[3], splat(0.0)
        for i in range(size):
            target[i] = point[i]
            force = target[2 * size + i] = result[1 + i] + point[i]
            momentum = target[size + i] = target[size + i] + kick * force
            kinetic += momentum * momentum
        energy = 0.5 * kinetic - result[0]
        lowest, highest = at_most(energy, lowest), at_least(energy, highest)
        wanted = wanted & (highest - lowest < TOLERANCE)
        source, used = target, used + 1
    return wanted, energy, result[0], used


@inner
def refine(
    dynamics: Dynamics,
    source: Vector,
    target: Vector,
    scratch: Vector,
    energy: Lanes,
    failed: Mask,
) -> tuple[Mask, Mask, Lanes, Lanes, int]:
    """Retake the failed lanes' step in the fewest pieces that keep to the tolerance.

    Return the lanes that now have a valid step, those that diverged however small the pieces, the
    energy, the log density and the pieces taken.
    """
    reached, log_density, needed = energy, splat(0.0), splat(0.0)
    pending, used = failed, 0
    for halvings in range(1, dynamics.halvings + 1):
        fine, found, value, more = integrate(
            dynamics, source, scratch, energy, pending, 1.0, halvings
        )
        take(3 * dynamics.size, fine, scratch, target)
        reached, log_density = where(fine, found, reached), where(fine, value, log_density)
        needed, pending, used = where(fine, halvings, needed), pending & ~fine, used + more
        if not any_lane(pending):
            break
    # The step is reversible only if the way back would have needed as many pieces.
    valid = failed & ~pending
    for halvings in range(dynamics.halvings):
        fine, _, _, more = integrate(
            dynamics, target, scratch, reached, valid & (needed > halvings), -1.0, halvings
        )
        valid, used = valid & ~fine, used + more
    return valid, pending, reached, log_density, used
