"""The sparse precision of all group effects: I + A' W A, where each cell is a row of A.

QDLDL orders and factorises it. The entries of the inverse on the matrix's own pattern then follow
from Takahashi's recurrence (Takahashi, Fagan and Chen, 1973), at about the cost of the factor.
"""

import numpy as np
import qdldl
from scipy.linalg import lapack
from scipy.sparse import csc_array

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.compiler import compiled

# Crossed groups leave a nearly dense corner in the factor, which LAPACK inverts far faster.
_DENSE_SHARE = 0.6
_LEAST_CORNER = 32


@compiled
def _add_products(rows: Floats, weight: Floats, place: Ints, out: Floats) -> None:
    for cell in range(len(weight)):
        pair = 0
        for i in range(rows.shape[1]):
            for j in range(i + 1):
                out[place[cell, pair]] += weight[cell] * rows[cell, i] * rows[cell, j]
                pair += 1


@compiled
def _times_entries(rows: Floats, entries: Floats, place: Ints, out: Floats) -> None:
    for cell in range(len(rows)):
        pair = 0
        for i in range(rows.shape[1]):
            for j in range(i + 1):
                out[cell, i] += entries[place[cell, pair]] * rows[cell, j]
                if j < i:
                    out[cell, j] += entries[place[cell, pair]] * rows[cell, i]
                pair += 1


@compiled
def _invert(
    start: Ints, row: Ints, factor: Floats, pivots: Floats, corner: Floats, out: Floats
) -> None:
    """Fill `out` with the inverse at each entry of the factor, and then on the diagonal.

    `corner` holds the upper triangle of the inverse among the last columns.
    """
    first, diagonal = len(pivots) - len(corner), len(factor)
    for j in range(len(pivots) - 1, -1, -1):
        if j >= first:
            out[diagonal + j] = corner[j - first, j - first]
            for a in range(start[j], start[j + 1]):
                out[a] = corner[j - first, row[a] - first]
            continue
        out[diagonal + j] = 1 / pivots[j]
        for a in range(start[j], start[j + 1]):
            k = row[a]
            total, found = out[diagonal + k] * factor[a], start[k]
            for b in range(a + 1, start[j + 1]):
                if k >= first:
                    entry = corner[k - first, row[b] - first]
                else:
                    # Column k has every later row of column j, in the same order.
                    while row[found] != row[b]:
                        found += 1
                    entry = out[found]
                total += entry * factor[b]
                out[b] -= entry * factor[a]
            out[a] -= total
            out[diagonal + j] -= out[a] * factor[a]


class Precision:
    """Cell i has entries in the columns `index[i]` of A, which rise. Only their values change."""

    def __init__(self, index: Ints, size: int) -> None:
        later, earlier = np.tril_indices(index.shape[1])
        keys, place = np.unique(index[:, later] * size + index[:, earlier], return_inverse=True)
        self._place = np.ascontiguousarray(place.reshape(len(index), -1), dtype=np.int32)
        column, row = np.divmod(keys, size)
        self._diagonal, self._identity = np.flatnonzero(row == column), 1.0 * (row == column)
        starts = np.searchsorted(column, np.arange(size + 1))
        self._upper = csc_array((self._identity.copy(), row, starts), (size, size))
        self._solver = qdldl.Solver(self._upper, upper=True)
        self._factor, self._pivots, order = self._solver.factors()
        self._rank = np.argsort(order)

        lengths, entries = np.diff(self._factor.indptr), self._factor.nnz
        self.work = float(lengths @ lengths.astype(float))  # of one factorisation
        low, high = np.sort([self._rank[row], self._rank[column]], axis=0)
        own = np.repeat(np.arange(size), lengths) * size + self._factor.indices
        self._source = np.where(low == high, entries + low, np.searchsorted(own, low * size + high))
        widths = np.arange(size, 0, -1)
        filled = entries - self._factor.indptr[:-1] >= _DENSE_SHARE * widths * (widths - 1) / 2
        self._corner = int(widths[filled & (widths >= _LEAST_CORNER)].max(initial=0))
        self._inverse: Floats | None = None

    def factorise(self, rows: Floats, weight: Floats) -> bool:
        """Take new entries of A and W, and return whether the matrix is positive definite."""
        self._upper.data[:] = self._identity
        _add_products(rows, weight, self._place, self._upper.data)
        self._solver.update(self._upper, upper=True)
        self._factor, self._pivots, _ = self._solver.factors()
        self._inverse = None
        return bool((self._pivots > 0).all())

    @property
    def log_determinant(self) -> float:
        return float(np.log(self._pivots).sum())

    @property
    def diagonal(self) -> Floats:
        return self._upper.data[self._diagonal]

    def solve(self, right: Floats) -> Floats:
        """Return the inverse times a vector, or times each column of a matrix."""
        if right.ndim == 1:
            return self._solver.solve(right)
        return np.array([self._solver.solve(column) for column in right.T.copy()]).T

    def draw(self, rng: np.random.Generator, samples: int) -> Floats:
        """Return normal vectors whose covariance is this matrix, as columns."""
        noise = rng.standard_normal((len(self._pivots), samples)) * np.sqrt(self._pivots)[:, None]
        return (noise + self._factor @ noise)[self._rank]

    def inverse_times(self, rows: Floats) -> Floats:
        """Return each row times the inverse, in that cell's own columns."""
        if self._inverse is None:
            self._inverse = self._selected_inverse()
        out = np.zeros(rows.shape)
        _times_entries(rows, self._inverse, self._place, out)
        return out

    def _selected_inverse(self) -> Floats:
        factor, pivots, corner = self._factor, self._pivots, np.zeros((0, 0))
        if width := self._corner:
            root = (factor[-width:, -width:].toarray() + np.eye(width)) * np.sqrt(pivots[-width:])
            corner = np.ascontiguousarray(lapack.dpotri(root, lower=True)[0].T)
        out = np.zeros(factor.nnz + len(pivots))
        _invert(factor.indptr, factor.indices, factor.data, pivots, corner, out)
        return out[self._source]
