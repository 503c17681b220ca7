"""Maps from standard normals to skewed coordinates, one coordinate at a time.

Most get a warp, with one measure of skew. A group sd near 0, or a spread that the data bound on one
side only, has a shoulder or a long tail that no such measure describes, so a few are profiled.
"""

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.functions import log, warp, warp_log_slope
from ordinalis.engine.graph import Node
from ordinalis.engine.linear import Affine, Linear, placed
from ordinalis.engine.program import Graph
from ordinalis.inference.curvature import Differentiable, Structure
from ordinalis.inference.reparameterisations import splines

_SKEW_REACH = 1.5  # sds from the centre at which skew is measured
_LEAST_SKEW, _MOST_SKEW = 0.1, 6.0
_GRID = np.sinh(np.linspace(-3.9, 3.9, 36))


def measured_skew(program: Differentiable, structure: Structure) -> Floats:
    """Return each coordinate's skew, as that of the log-gamma with the same slopes either side."""
    directions, each = _SKEW_REACH * structure.directions, np.arange(structure.size)
    gradients = program.evaluate(np.vstack([0 * directions[:1], directions, -directions]))[1]
    forth, back = (
        gradients[start + structure.probe, each] - gradients[0]
        for start in (1, 1 + structure.probes)
    )
    right, left = (
        np.clip(np.nan_to_num(np.where(structure.sign > 0, a, b), nan=1e9), 0.02, 1e9)
        for a, b in ((-forth, -back), (back, forth))
    )
    skew = np.clip(np.log(right / left) / _SKEW_REACH, -_MOST_SKEW, _MOST_SKEW)
    return skew * ((np.abs(skew) > _LEAST_SKEW) & (structure.probe >= 0))


def measured_profiles(program: Differentiable, size: int, axes: Ints) -> Floats:
    """Return a column for each axis: the quantiles of the density along it, at the knots."""
    quantiles = np.empty((len(splines.KNOTS), len(axes)))
    for column, axis in zip(quantiles.T, axes, strict=True):
        points = np.zeros((len(_GRID), size))
        points[:, axis] = _GRID
        values = np.nan_to_num(program.evaluate(points)[0], nan=-1e300, posinf=-1e300)
        column[:] = splines.at_knots(_GRID, values, _GRID)[:, 0]
    return quantiles


def marginal_map(skew: Floats, profiled: Ints, quantiles: Floats) -> Graph:
    """Return the map that warps and profiles. A positive skew lengthens the left tail."""
    x, kept, entries, terms = Node(len(skew)), skew == 0, [], []
    if (warped := np.flatnonzero(skew)).size:
        angle = x[warped] * skew[warped]
        entries.append(placed(warp(angle) * (1 / skew[warped]), warped))
        terms.append(warp_log_slope(angle))
    if profiled.size:
        weights, constant = splines.coefficients(quantiles)
        each = np.arange(weights.size)
        mapped, slopes = (
            Linear(len(profiled), entries=[(node, each % len(profiled), each, weights.ravel())])
            for node in splines.basis(x[profiled])
        )
        entries.append(placed(mapped + constant, profiled))
        terms.append(log(slopes))
        kept[profiled] = False
    others = Affine(x, kept, np.zeros(x.size))
    return Graph(x, terms, output=Linear(x.size, entries=entries, base=others))
