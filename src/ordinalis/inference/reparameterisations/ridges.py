"""Maps that straighten a curved ridge.

With rare answers the cuts grow with a group sd that is large, and ignore one that is small. No
linear map follows that. So we walk along the ridge, and let every other coordinate's centre and
width follow the leading one, which gets its marginal shape from Laplace's approximation.
"""

from typing import NamedTuple

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.functions import exp, log
from ordinalis.engine.graph import Node
from ordinalis.engine.linear import matmul
from ordinalis.engine.program import Graph
from ordinalis.inference.curvature import Structure
from ordinalis.inference.newton import maximise
from ordinalis.inference.reparameterisations import splines
from ordinalis.inference.reparameterisations.smoothing import Smoothed

_DEPTH = 9.0  # the fall in log density at which a walk ends
_GENTLE, _STEEP = 1.5, 5.0  # changes in one stride that lengthen the next, or have it retaken
_MOST_STRIDES = 16
_TOLERANCE, _MOST_STEPS = 0.7, 4  # of the climb back to the crest after each stride
_SOLVING_GRADIENTS = 20  # for each of its steps, beside those of the curvature


class _Station(NamedTuple):
    """A point on the crest."""

    log_mass: float  # with the followers integrated out
    point: Floats
    log_widths: Floats


def _station(density: Smoothed, guess: Floats, followers: Structure) -> _Station:
    mode = maximise(density, guess, followers, _TOLERANCE, _MOST_STEPS)
    log_widths = np.zeros(len(guess))
    for index in (followers.dense[None], *(block.T for block in followers.blocks)):
        precisions = np.abs(np.einsum("jaa->ja", mode.among(index)))
        log_widths[index] = -0.5 * np.log(precisions.clip(1e-6, 1e6))
    log_mass = density.log_mass(mode) if np.isfinite(log_widths).all() else np.nan
    return _Station(log_mass, mode.point, log_widths)


def walk_gradients(structure: Structure) -> int:
    """Return about how many gradients one walk takes."""
    return _MOST_STRIDES * _MOST_STEPS * (structure.probes // 2 + _SOLVING_GRADIENTS)


def _walk(density: Smoothed, leader: int, followers: Structure) -> list[_Station]:
    """Return stations in order along the ridge, as far as it has any mass."""
    stations = [first := _station(density, np.zeros(followers.size), followers)]
    for side in (1, -1):
        last, heading, stride = first, np.eye(1, followers.size, leader)[0], float(side)
        for _ in range(_MOST_STRIDES):
            new = _station(density, last.point + stride * heading, followers)
            if not last.log_mass - new.log_mass < _STEEP:
                stride /= 2.5
                continue
            stations.append(new)
            if new.log_mass < max(each.log_mass for each in stations) - _DEPTH:
                break
            heading = (new.point - last.point) / stride
            stride *= 1.7 if abs(new.log_mass - last.log_mass) < _GENTLE else 1
            last = new
    return sorted(stations, key=lambda station: station.point[leader])


def _following(table: Floats, leader: int) -> Graph:
    """Return the map with these centres, then log widths, at each of the leader's knots."""
    weights, constant = splines.coefficients(table)
    x = Node(table.shape[1] // 2)
    basis, slopes = splines.basis(x[leader])
    both = matmul(weights.T, basis) + constant
    centre, log_width = both[: x.size], both[x.size :]
    output = exp(log_width) * (x * (np.arange(x.size) != leader)) + centre
    return Graph(x, [log_width, log(slopes.dot(weights[:, leader]))], output=output)


def straightened(density: Smoothed, structure: Structure, leaders: Ints) -> Smoothed:
    """Return a density, whitened already, in coordinates that follow each leader in turn."""
    for count, leader in enumerate(leaders, start=1):
        rest = np.setdiff1d(structure.dense, leaders[:count])
        stations = _walk(
            density.roughly(), leader, Structure(structure.size, rest, structure.blocks)
        )
        if len(stations) > 2:
            log_mass, points, log_widths = map(np.array, zip(*stations, strict=True))
            table = splines.at_knots(points[:, leader], log_mass, np.hstack([points, log_widths]))
            density = density.through(_following(table, int(leader)))
    return density
