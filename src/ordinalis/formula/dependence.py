"""Which columns can be computed from the others."""

from typing import NamedTuple

import numpy as np

from ordinalis.arrays import Floats, Ints

_FEW_COLUMNS = 200  # whose eigenvalues cost less than importing SciPy's linear algebra


class Dependence(NamedTuple):
    """A split of some columns: columns[redundant] = columns[kept] @ weights."""

    kept: Ints
    redundant: Ints
    weights: Floats


def dependence(gram: Floats, tolerance: float) -> Dependence:
    """Split columns by a pivoted Cholesky factorisation of their scaled cross products.

    A column is redundant if no more than `tolerance` of its sum of squares is its own.
    """
    every, none = np.arange(len(gram)), np.zeros(0, np.intp)
    # LAPACK takes its first pivot without comparing it with the tolerance.
    if not gram.diagonal().max() > tolerance:
        return Dependence(none, every, np.empty((0, len(gram))))
    if len(gram) <= _FEW_COLUMNS and np.linalg.eigvalsh(gram)[0] > tolerance:
        return Dependence(every, none, np.empty((len(gram), 0)))
    from scipy.linalg import lapack, solve_triangular

    factor, order, rank, _ = lapack.dpstrf(gram, tol=tolerance)
    weights = solve_triangular(factor[:rank, :rank], factor[:rank, rank:])
    return Dependence(order[:rank] - 1, order[rank:] - 1, weights)
