"""The structured Hessian of a log density, from differences of its gradient."""

from collections.abc import Sequence
from functools import cached_property
from typing import Protocol

import numpy as np

from ordinalis.arrays import Floats, Ints

# Up to this many coordinates, a full matrix costs less than it gains.
DENSE_SIZE = 100
_STEP = 1e-6
# A log density is about as large as its curvature in the best-known direction, and one-sided
# differences are wrong by _STEP times that. Past this size, the error would swamp the directions
# that only a prior fixes.
_ILL_CONDITIONED = 1 / _STEP
# Log density for each coordinate, about its answers. With more, the directions that only a prior
# fixes are so much wider than the rest that a loose solution would not move along them at all.
_WELL_INFORMED = 100
_LEAST_EIGENVALUE = 1e-10


class Differentiable(Protocol):
    def evaluate(self, points: Floats) -> tuple[Floats, Floats]:
        """Return the log density and the gradient at each row."""


class Structure:
    """Coordinates in one dense set and in blocks, whose levels are all probed at once."""

    def __init__(self, size: int, dense: Ints, blocks: Sequence[Ints] = ()) -> None:
        self.size, self.dense, self.blocks = size, dense, tuple(blocks)
        self.probe, self.sign = np.full(size, -1), np.ones(size)
        self.probe[dense] = np.arange(len(dense))
        self.probes = len(dense)
        for row in (row for block in self.blocks for row in block):
            self.probe[row] = self.probes
            self.probes += 1
            # Signs alternate so that weak ties between the levels cancel.
            self.sign[row[1::2]] = -1.0

    @classmethod
    def of(cls, size: int, blocks: Sequence[Ints], *without: Ints) -> "Structure":
        """Return the structure of all coordinates, or of all but some that are in no block."""
        blocks = blocks if size > DENSE_SIZE else ()
        is_dense = np.ones(size, dtype=bool)
        for index in (*blocks, *without):
            is_dense[index] = False
        return cls(size, np.flatnonzero(is_dense), blocks)

    @cached_property
    def directions(self) -> Floats:
        """One row for each probe."""
        return (self.probe == np.arange(self.probes)[:, None]) * self.sign


def covariance_root(precision: Floats) -> Floats:
    """Return R with R @ R.T the inverse of each matrix, its eigenvalues made positive first."""
    precision = np.nan_to_num(precision, posinf=1e30, neginf=1e30)
    scale = np.sqrt(np.maximum(np.abs(np.diagonal(precision, axis1=-2, axis2=-1)), 1e-8))
    if precision.shape[-1] == 1:
        return 1 / scale[..., None]
    values, vectors = np.linalg.eigh(precision / scale[..., None] / scale[..., None, :])
    # Where a level's density curves upwards the matrix says little, and a wide guess does harm.
    least = (
        np.where(values[..., :1] < -1e-3, 0.1, _LEAST_EIGENVALUE)
        if precision.ndim > 2
        else _LEAST_EIGENVALUE
    )
    spread = np.maximum(np.abs(values), least) ** -0.5
    return vectors * spread[..., None, :] / scale[..., None]


class Curvature:
    """Minus the Hessian at a point, within the dense set and within each level of each block."""

    def __init__(self, program: Differentiable, point: Floats, structure: Structure) -> None:
        self.program, self.point, self.structure = program, point, structure
        values, gradients = program.evaluate(
            np.vstack([point, point + _STEP * structure.directions])
        )
        self.value, self.gradient = float(values[0]), gradients[0]
        steps, central = _STEP * structure.directions, abs(self.value) > _ILL_CONDITIONED
        self.response = self._differences(gradients[1:], steps, central=central) / _STEP

    @property
    def information(self) -> float:
        """About the answers for each coordinate, in units of those that make it well informed."""
        return abs(self.value) / self.structure.size / _WELL_INFORMED

    def _differences(self, ahead: Floats, steps: Floats, *, central: bool) -> Floats:
        """Return the gradient's fall over each small step, given the gradients at their ends."""
        if central and len(steps):
            return (self.program.evaluate(self.point - steps)[1] - ahead) / 2
        return self.gradient - ahead

    def between(self, rows: Ints, columns: Ints) -> Floats:
        """Return entries for the coordinates in the last axes of `rows` and `columns`.

        They are right where each row's coordinate meets only one level of each column's block.
        """
        probe, sign = self.structure.probe[columns], self.structure.sign[columns]
        return self.response[probe[..., None, :], rows[..., None]] * sign[..., None, :]

    def among(self, index: Ints) -> Floats:
        """Return the matrix among the coordinates in the last axis of `index`."""
        matrix = self.between(index, index)
        return (matrix + matrix.swapaxes(-1, -2)) / 2

    def times(self, rows: Floats) -> Floats:
        """Return the whole matrix, with nothing left out, times each row."""
        step = _STEP / np.maximum(np.abs(rows).max(axis=1, keepdims=True), 1e-100)
        ahead = self.program.evaluate(self.point + step * rows)[1]
        central = abs(self.value) > _ILL_CONDITIONED and self.information > 1
        return self._differences(ahead, step * rows, central=central) / step


class Root:
    """A block-diagonal square root of the covariance that a curvature implies."""

    def __init__(self, curvature: Curvature, structure: Structure | None = None) -> None:
        self.curvature, self.structure = curvature, structure or curvature.structure
        self.dense = covariance_root(curvature.among(self.structure.dense))
        self.blocks = [covariance_root(curvature.among(b.T)) for b in self.structure.blocks]

    def times(self, rows: Floats, *, transposed: bool = False) -> Floats:
        """Return the root, or its transpose, times each row. Other coordinates give 0."""
        out, dense = np.zeros_like(rows), self.structure.dense
        out[:, dense] = rows[:, dense] @ (self.dense if transposed else self.dense.T)
        for index, roots in zip(self.structure.blocks, self.blocks, strict=True):
            out[:, index] = np.einsum(
                "jba,rbj->raj" if transposed else "jab,rbj->raj", roots, rows[:, index]
            )
        return out

    def whitened_curvature(self, rows: Floats) -> Floats:
        """Return R.T @ curvature @ R times each row, which is the row itself where R is exact."""
        return self.times(self.curvature.times(self.times(rows)), transposed=True)

    def solve(self, rows: Floats, tolerance: float, most_steps: int = 100) -> Floats:
        """Return the inverse curvature times each row, by conjugate gradients with blocks."""
        residual = self.times(rows, transposed=True)
        if not self.structure.blocks:
            return self.times(residual)
        tolerance /= np.sqrt(max(1, self.curvature.information))
        solution, direction = np.zeros_like(rows), residual.copy()
        size = np.einsum("ri,ri->r", residual, residual)[:, None]
        enough = tolerance**2 * size
        active = size > 0
        for step in range(most_steps):
            bent = self.whitened_curvature(direction)
            bend = np.einsum("ri,ri->r", direction, bent)[:, None]
            if step == 0:
                solution += direction * ~(bend > 0)
            active &= bend > 0
            length = np.where(active, size / np.where(active, bend, 1), 0)
            solution += length * direction
            residual -= length * np.nan_to_num(bent)
            last, size = size, np.einsum("ri,ri->r", residual, residual)[:, None]
            active &= size > enough
            if not active.any():
                break
            direction = residual + size / np.maximum(last, 1e-300) * direction
        return self.times(solution)
