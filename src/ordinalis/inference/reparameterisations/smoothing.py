"""A log density averaged over the uncertainty of many effects.

With few answers for each level, the joint mode is far from typical: it understates group sds, and
with effects on the scale it may be a spike. The maximum of the average is the centre of a
variational normal approximation instead.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.program import Graph, Program
from ordinalis.inference.curvature import Curvature, covariance_root

_MOST_VALUES = 1 << 22  # evaluated at once


def standard_offsets(size: int, index: Ints, pairs: int, rng: np.random.Generator) -> Floats:
    """Return pairs of rows that give each of some coordinates evenly spaced normal quantiles."""
    if not len(index):
        return np.zeros((1, size))
    sizes = np.array([NormalDist().inv_cdf(0.5 + (k + 0.5) / (2 * pairs)) for k in range(pairs)])
    sizes /= np.sqrt(np.mean(sizes**2))
    half = np.zeros((pairs, size))
    signs = rng.choice([-1.0, 1.0], (pairs, len(index)))
    half[:, index] = rng.permuted(signs * sizes[:, None], axis=0)
    return np.vstack([half, -half])


@dataclass(frozen=True)
class Smoothed:
    """A program averaged over rows of offsets. One row of zeros leaves it as it is."""

    program: Program
    offsets: Floats

    def through(self, change: Graph) -> "Smoothed":
        """Return the density in the coordinates that a graph maps to these."""
        return Smoothed(Program(change, then=self.program), self.offsets)

    def roughly(self) -> "Smoothed":
        """Return the density averaged over one pair of points, an sd either side. It is quicker."""
        signs = np.sign(self.offsets[:1])
        return Smoothed(self.program, np.vstack([signs, -signs])) if signs.any() else self

    def log_mass(self, mode: Curvature) -> float:
        """Return Laplace's estimate of the mass around a mode, up to a constant."""
        # An average over some coordinates has already allowed for their width.
        is_exact, log_mass = np.all(self.offsets == 0, axis=0), mode.value
        for index in (mode.structure.dense[None], *(block.T for block in mode.structure.blocks)):
            if (exact := np.flatnonzero(np.take(is_exact, index[0]))).size:
                root = covariance_root(mode.among(index)[:, exact][..., exact])
                log_mass += np.linalg.slogdet(root)[1].sum()
        return log_mass

    def evaluate(self, points: Floats) -> tuple[Floats, Floats]:
        count, size = self.offsets.shape
        if count == 1:
            return self.program.evaluate(points)
        values, gradients = np.empty(len(points)), np.empty_like(points)
        step = max(1, _MOST_VALUES // self.offsets.size)
        for start in range(0, len(points), step):
            rows = slice(start, start + step)
            each = self.program.evaluate((points[rows, None] + self.offsets).reshape(-1, size))
            values[rows] = each[0].reshape(-1, count).mean(axis=1)
            gradients[rows] = each[1].reshape(-1, count, size).mean(axis=1)
        return values, gradients
