"""Broken lines with rounded corners, as functions of a standard normal."""

from statistics import NormalDist

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.engine.functions import exp, softplus
from ordinalis.engine.graph import Node, concatenate

KNOTS = np.arange(-4.0, 5.0)
_SHARES = np.array([NormalDist().cdf(knot) for knot in KNOTS])
_ROUNDING = 0.3
_PIECES = 12  # of each interval, for integrating
_FASTEST_SHRINKING = 0.7  # of the slope, from one knot to the next outwards


def basis(x: Node) -> tuple[Node, Node]:
    """Return x and then its ramp at each inner knot, end to end, and their slopes."""
    inner = np.repeat(KNOTS[1:-1], x.size)
    past = x[np.arange(len(inner)) % x.size] * (1 / _ROUNDING) - inner / _ROUNDING
    ramps = softplus(past)
    return concatenate([x, ramps * _ROUNDING]), concatenate([np.ones(x.size), exp(past - ramps)])


def coefficients(values: Floats) -> tuple[Floats, Floats]:
    """Return the weights of the basis, and the constant, for a row of values at each knot."""
    slopes = np.diff(values, axis=0)
    weights = np.diff(slopes, axis=0, prepend=0)
    at_zero = _ROUNDING * np.logaddexp(0, -KNOTS[1:-1] / _ROUNDING)
    return weights, values[len(KNOTS) // 2] - at_zero @ weights[1:]


def at_knots(places: Floats, log_density: Floats, rows: Floats) -> Floats:
    """Return the rows at the knots' quantiles of a density, from both at some increasing places.

    A measured tail tends to be too short, which costs more than one too long, so it is drawn out.
    """
    each = np.arange(len(places))
    fine = np.linspace(0, each[-1], _PIECES * each[-1] + 1)
    heights = np.exp(np.interp(fine, each, np.maximum(log_density - log_density.max(), -60)))
    widths = np.diff(np.interp(fine, each, places))
    mass = np.r_[0, np.cumsum((heights[1:] + heights[:-1]) * widths)]
    found = np.interp(_SHARES * mass[-1], mass, fine)
    table = np.maximum(0, 1 - np.abs(found[:, None] - each)) @ np.column_stack([places, rows])
    middle = len(KNOTS) // 2
    for side in (table[middle:], table[middle::-1]):
        steps = np.diff(side, axis=0)
        for k in range(1, len(steps)):
            steps[k] *= max(1, _FASTEST_SHRINKING * steps[k - 1, 0] / steps[k, 0])
        side[1:] = side[0] + np.cumsum(steps, axis=0)
    return table[:, 1:]
