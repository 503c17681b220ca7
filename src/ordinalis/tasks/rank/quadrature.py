"""A few weighted points that stand for many shifts, in every draw."""

from dataclasses import dataclass

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.engine.lanes import WIDTH
from ordinalis.engine.tables import run
from ordinalis.posterior.core.latent import Latent
from ordinalis.tasks.rank.shifted_means import shifted_means_kernel

_BLOCK = 250_000  # values worked on at a time


@dataclass(frozen=True)
class Rule:
    """A distribution of shifts for each row and draw.

    Both arrays are (points, rows, draws), where an axis of length 1 after the first stands for all.
    """

    points: Floats
    weights: Floats

    def __len__(self) -> int:
        return len(self.points)

    @classmethod
    def equal(cls, points: Floats) -> "Rule":
        """Return the distribution that counts each point once."""
        return cls(points, np.full((len(points), 1, 1), 1 / len(points)))

    @classmethod
    def normal(cls, sd: Floats, size: int) -> "Rule":
        """Return Gauss's rule for a normal with mean 0, given its sd in each draw."""
        points, weights = np.polynomial.hermite_e.hermegauss(size)
        return cls(points[:, None, None] * sd, weights[:, None, None] / weights.sum())

    def plus(self, other: "Rule") -> "Rule":
        """Return the distribution of the sum of two independent shifts."""
        points, weights = self.points[:, None] + other.points, self.weights[:, None] * other.weights
        return Rule(points.reshape(-1, *points.shape[2:]), weights.reshape(-1, *weights.shape[2:]))

    def moments(self, latent: Latent, shortfalls: Floats) -> Floats:
        """Return the means of the shortfall and of its square, as (2, rows, padded draws).

        They are over the answers and over these shifts of the location. The top level's is 0.
        """
        rows, width = latent.location.shape
        shape = (*self.points.shape[:2], width)
        out, steps = np.zeros((2, rows, width)), -np.diff([shortfalls, shortfalls**2]).T.copy()
        run(
            shifted_means_kernel(latent.family.link),
            *(width // WIDTH, rows, len(steps), *shape[:2]),
            *(_filled(each, (rows, width)) for each in (latent.location, latent.inverse_scale)),
            *(latent.cuts, latent.cut_set.astype(np.uint32)),
            *(_filled(self.points, shape), _filled(self.weights, shape), steps, out),
        )
        return out

    def reduced(self, size: int) -> "Rule":
        """Return Gauss's rule of this size: it keeps the first 2 * size - 1 moments."""
        if len(self) <= size:
            return self
        points = self.points.reshape(len(self), -1)
        weights = np.broadcast_to(self.weights, self.points.shape).reshape(points.shape)
        out, step = np.empty((2, size, points.shape[1])), max(1, _BLOCK // len(self))
        for start in range(0, points.shape[1], step):
            part = slice(start, start + step)
            out[:, :, part] = _gauss(points[:, part].astype(float), weights[:, part], size)
        return Rule(*out.reshape(2, size, *self.points.shape[1:]))


NO_SHIFT = Rule.equal(np.zeros((1, 1, 1)))


def _filled(values: Floats, shape: tuple[int, ...]) -> Floats:
    return np.ascontiguousarray(np.broadcast_to(values, shape), dtype=float)


def _gauss(points: Floats, weights: Floats, size: int) -> tuple[Floats, Floats]:
    """Return the rule of each column, from its Jacobi matrix (Golub and Welsch, 1969)."""
    jacobi = np.zeros((points.shape[1], size + 1, size + 1))
    previous, vector = np.zeros_like(points), np.sqrt(weights)
    for k in range(size):  # Lanczos's recurrence
        following = points * vector - jacobi[:, k, k - 1] * previous
        jacobi[:, k, k] = np.einsum("pc,pc->c", following, vector)
        following -= jacobi[:, k, k] * vector
        jacobi[:, k + 1, k] = length = np.sqrt(np.einsum("pc,pc->c", following, following))
        # With fewer distinct points than `size`, the rest get no weight.
        previous, vector = vector, following / np.maximum(length, 1e-300)
    nodes, vectors = np.linalg.eigh(jacobi[:, :size, :size], UPLO="L")
    return nodes.T, vectors[:, 0].T ** 2
