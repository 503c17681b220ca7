"""Is there a direction d with A d >= 0 and A d != 0?

Newton's method on sum(exp(-A d)) proves the answer either way, usually within a few steps. With
weights w = exp(-A d), its step s makes A' (w * (1 - A s)) = 0. So once every A s < 1, positive
weights balance the rows, and no such direction exists (Stiemke's lemma). If one does exist, the
steps turn towards it. A linear program settles the rare cases that show neither.
"""

import numpy as np
from scipy.sparse import csr_array, diags_array

from ordinalis.arrays import Floats

_STEPS = 30
_DENSE_ENTRIES = 500_000
_DENSE_COLUMNS = 500
_SMALLEST_PIVOT = 1e-11  # below this a step has too few digits to prove anything
_SLACK = 1e-8  # of the largest margin, by which rounding may leave another below zero


def is_bounded(conditions: csr_array) -> bool:
    """Return True only with proof that every direction lowers some row."""
    return _newton(_normalised(conditions)[0])[0]


def rising_direction(conditions: csr_array, *, exhaustive: bool) -> Floats | None:
    """Return a direction that raises some rows and lowers none, if there is one.

    Unless `exhaustive`, give up where Newton's method proves nothing.
    """
    matrix, size = _normalised(conditions)
    if not matrix.nnz:
        return None
    bounded, direction = _newton(matrix)
    if not bounded and direction is None and exhaustive:
        direction = _linear_program(matrix)
    return None if direction is None else direction / size


def _normalised(matrix: csr_array) -> tuple[csr_array, Floats]:
    size = np.zeros(matrix.shape[1])
    np.maximum.at(size, matrix.indices, np.abs(matrix.data))
    size[size == 0] = 1.0
    scaled = (matrix.data / size[matrix.indices], matrix.indices, matrix.indptr)
    return csr_array(scaled, shape=matrix.shape), size


def _rises(margin: Floats) -> bool:
    return bool(margin.max() > 1e-6 and margin.min() >= -_SLACK * margin.max())


def _newton(conditions: csr_array) -> tuple[bool, Floats | None]:
    rows, columns = conditions.shape
    if rows < columns:
        return False, None
    matrix = conditions.toarray() if rows * columns <= _DENSE_ENTRIES else conditions
    point, margin = np.zeros(columns), np.zeros(rows)
    for _ in range(_STEPS):
        weight = np.exp(-margin)
        step = _solve(matrix.T @ (matrix * weight[:, None]), matrix.T @ weight)
        if step is None:
            break
        change = matrix @ step
        if change.max() < 0.9:
            return True, None
        if _rises(change):
            return False, step
        length = 1.0
        while (
            length > 1e-6 and np.exp(np.minimum(-margin - length * change, 50)).sum() > weight.sum()
        ):
            length /= 2
        point, margin = point + length * step, margin + length * change
        if _rises(margin):
            return False, point
    return False, None


def _solve(curvature: Floats | csr_array, slope: Floats) -> Floats | None:
    """Solve a positive definite system, or return None if it is singular to working precision."""
    if curvature.diagonal().min() <= 0:
        return None
    scale = 1 / np.sqrt(curvature.diagonal())
    try:
        if isinstance(curvature, np.ndarray) or len(slope) <= _DENSE_COLUMNS:
            dense = curvature if isinstance(curvature, np.ndarray) else curvature.toarray()
            unit = dense * scale * scale[:, None]
            pivots = np.linalg.cholesky(unit).diagonal() ** 2
            step = np.linalg.solve(unit, slope * scale)
        else:
            from scipy.sparse.linalg import splu

            scaled = (diags_array(scale) @ curvature @ diags_array(scale)).tocsc()
            sparse = splu(scaled, permc_spec="COLAMD", diag_pivot_thresh=0.0)
            pivots, step = np.abs(sparse.U.diagonal()), sparse.solve(slope * scale)
    except (np.linalg.LinAlgError, RuntimeError):
        return None
    return step * scale if pivots.min() > _SMALLEST_PIVOT else None


def _linear_program(matrix: csr_array) -> Floats | None:
    from scipy.optimize import linprog

    gain = matrix.sum(axis=0)
    solved = linprog(-gain, A_ub=-matrix, b_ub=np.zeros(matrix.shape[0]), bounds=(-1, 1))
    # The solver's own tolerance is 1e-7, so a smaller gain may be no gain at all.
    return solved.x if solved.success and (matrix @ solved.x).max() > 1e-5 else None
