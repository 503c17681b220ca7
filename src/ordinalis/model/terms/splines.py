"""Natural cubic splines, and the normal priors that their penalties stand for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from ordinalis.arrays import Floats, Ints
from ordinalis.formula.factors import Block
from ordinalis.formula.transforms import moments
from ordinalis.model.terms.knots import locate, overshoot


@dataclass(frozen=True, eq=False)
class Spline:
    """Natural cubic splines, by their values at the knots."""

    knots: Floats

    # The penalty on a gap between knots grows as this power of its length. With 0, the classical
    # penalty, a skewed column's long tail smooths away what happens in its bulk.
    stiffening = 2

    @property
    def label(self) -> str:
        return f"a natural cubic spline with {len(self.knots)} knots"

    @cached_property
    def gaps(self) -> Floats:
        """In units of the median gap, as are all the derivatives here."""
        return np.asarray(np.diff(self.knots) / np.median(np.diff(self.knots)))

    @cached_property
    def to_weights(self) -> Floats:
        """The map from the values to the weights: the values, then the second derivatives."""
        values = np.eye(len(self.knots))
        slope_changes = np.diff(np.diff(values, axis=0) / self.gaps[:, None], axis=0)
        inner = np.linalg.solve(_integrated_products(self.gaps), slope_changes)
        return np.vstack([values, np.pad(inner, [(1, 1), (0, 0)])])

    def basis(self, x: Floats) -> Block:
        """Return the four weights that each value reads. Beyond the knots, the curve is a line."""
        gap, along = locate(self.knots, x)
        linear = np.column_stack([1 - along, along])
        inside = linear.clip(0, 1)
        cubic = inside**3 - inside + (3 * inside**2 - 1) * (linear - inside)
        columns = gap[:, None] + np.array([0, 1, len(self.knots), len(self.knots) + 1])
        return Block(columns, np.hstack([linear, cubic * self.gaps[gap, None] ** 2 / 6]))

    def root(self) -> Floats:
        """Return R, such that R @ standard normals are values whose penalty is their squares."""
        penalty = _integrated_products(self.gaps ** (1 + self.stiffening))
        second_derivatives = np.linalg.inv(np.linalg.cholesky(penalty)).T
        slope_changes = _integrated_products(self.gaps) @ second_derivatives
        slopes = np.pad(slope_changes.cumsum(axis=0), [(1, 0), (0, 0)])
        # Measured from the middle, so that a far knot costs the others no digits.
        rises = (slopes - slopes[len(slopes) // 2]) * self.gaps[:, None]
        values = np.pad(rises.cumsum(axis=0), [(1, 0), (0, 0)])
        return np.asarray(values - values[len(values) // 2])

    def bends(self, x: Floats, count: Floats) -> tuple[Floats, float]:
        """Return `root` less its least-squares lines over these data, and its size over them."""
        x, which = np.unique(x, return_inverse=True)
        share, (column, value) = np.bincount(which, count) / count.sum(), self.basis(x)
        starts = np.arange(0, value.size + 1, value.shape[1])
        matrix = csr_array((value.ravel(), column.ravel(), starts), (len(x), 2 * len(self.knots)))
        (centre, sd), root = moments(x, share), self.root()
        means, covariances = np.array([share, share * (x - centre)]) @ matrix @ self.to_weights
        slopes = covariances @ root / sd**2 if sd else 0 * root[0]
        root = root - means @ root - np.outer(self.knots - centre, slopes)
        weights, products = self.to_weights @ root, matrix.T @ (matrix * share[:, None])
        return root, float(np.sqrt(abs(np.sum(weights * (products @ weights)))))

    def spread_beyond(self, x: Floats) -> tuple[Ints, Floats]:
        """Return which end each value is beyond, and the sd by which it strays from the line there.

        The slope goes on as a random walk, as in the last gap. This is the sd of its integral.
        """
        distance = overshoot(self.knots, x) / np.median(np.diff(self.knots))
        side = (x > self.knots[0]).astype(np.int32)
        return side, np.sqrt(distance**3 / 3 / self.gaps[-side] ** self.stiffening)


@dataclass(frozen=True, eq=False)
class ThinPlate(Spline):
    """The classical penalty, on the `rank` smoothest functions: Wood's (2003), as in mgcv."""

    rank: int

    stiffening = 0

    @property
    def label(self) -> str:
        return f"a thin plate regression spline of rank {self.rank}"

    def root(self) -> Floats:
        places = np.r_[0, self.gaps.cumsum()]
        sizes, vectors = np.linalg.eigh(np.abs(places[:, None] - places) ** 3 / 12)
        kept = np.argsort(-np.abs(sizes))[: self.rank]
        sizes, vectors = sizes[kept], vectors[:, kept]
        # Weights that are orthogonal to every line give a curve that is straight beyond its ends.
        lines = vectors.T @ np.column_stack([np.ones(len(places)), places - places.mean()])
        free = np.linalg.qr(lines, mode="complete")[0][:, 2:]
        penalties, axes = np.linalg.eigh(free.T * sizes @ free)
        penalties = np.maximum(penalties, 1e-14 * penalties[-1])  # rounding may leave one below 0
        return np.asarray(vectors * sizes @ free @ axes / np.sqrt(penalties))


def _integrated_products(gaps: Floats) -> Floats:
    """Return the integrals of the products of the hat functions at the inner knots."""
    beside = np.diag(gaps[1:-1] / 6, 1)
    return np.diag((gaps[:-1] + gaps[1:]) / 3) + beside + beside.T
