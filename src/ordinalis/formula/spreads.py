"""How far numeric columns vary in the bulk of the data, which sets the units of default priors.

A column's sd is a poor unit where a few far values make most of it, or where other columns explain
most of it: the coefficient can then be many times 1 / sd with no large effect on any answer.
"""

import numpy as np
from scipy.sparse import csr_array

from ordinalis.arrays import Bools, Floats, Ints
from ordinalis.formula.dependence import dependence

COLLINEAR = 1e-12  # the share of a column's sum of squares that rounding alone can leave
_MEDIAN_DEVIATION = 0.6745  # of a standard normal
_FAR = 5.0  # robust sds from the median, which a normal value passes once in two million
_SAMPLED_ROWS = 2000  # give a median to about 3% of an sd
_LEAST_ROWS = 10  # for a median to say more than the sd does
_DENSE_ENTRIES = 4_000_000


def sample_rows(count: Floats, most: int) -> tuple[Ints, Floats]:
    """Return at most this many rows that stand for all, and their shares, which sum to 1."""
    if len(count) <= most:
        return np.arange(len(count)), count / count.sum()
    # One from each slice of equal count. Even steps could fall in step with the order of the rows.
    points = (np.arange(most) + np.random.default_rng(0).random(most)) / most
    ends = count.cumsum()
    rows, times = np.unique(np.searchsorted(ends, points * ends[-1]), return_counts=True)
    return rows, times / most


def _median(values: Floats, weight: Floats) -> float:
    order = np.argsort(values)
    reached = np.cumsum(weight[order]) / weight.sum()
    # Where a value ends at exactly one half, this is midway to the next.
    either_side = np.searchsorted(reached, [0.5 - 1e-9, 0.5 + 1e-9])
    return float(values[order[either_side]].mean())


def _robust_sd(deviations: Floats, weight: Floats) -> float:
    if not len(deviations):
        return np.inf
    return _median(np.abs(deviations), weight) / _MEDIAN_DEVIATION or np.inf


def median_and_spread(values: Floats, count: Floats) -> tuple[float, float]:
    """Return one column's median over the answers, and an sd that far values do not inflate.

    Values equal to the median are left out of the spread, so a column that is mostly 0 gets the
    size of its other values. The spread is infinite if there are none.
    """
    rows, share = sample_rows(count, _SAMPLED_ROWS)
    median = _median(values[rows], share)
    differs = values[rows] != median
    return median, _robust_sd(values[rows][differs] - median, share[differs])


def nearness(values: Floats, count: Floats) -> Floats:
    """Return 1 for each row, or for a far value the factor that would bring it within reach."""
    median, spread = median_and_spread(values, count)
    return 1 / np.maximum(np.abs(values - median) / (_FAR * spread), 1)


def residual_spreads(
    matrix: csr_array, count: Floats, mean: Floats, numeric: Bools, *, robust: bool
) -> Floats:
    """Return the spread that is left in each numeric column once the others are allowed for.

    It is infinite for the other columns, and where nothing but rounding is left.
    """
    spreads, answers = np.full(len(mean), np.inf), count.sum()
    if not numeric.any() or len(mean) < 2:
        return spreads
    shifted, offset = _without_large_offsets(matrix, mean)
    share = count / answers
    if shifted.shape[0] * shifted.shape[1] <= _DENSE_ENTRIES:
        dense = shifted.toarray()
        products = dense.T @ (dense * share[:, None])
    else:
        products = (shifted.T @ (shifted * share[:, None])).toarray()
    size = np.sqrt(products.diagonal())
    size[size == 0] = 1.0
    covariance = (products - np.outer(offset, offset)) / size / size[:, None]
    kept = dependence(covariance, COLLINEAR).kept
    if (rank := len(kept)) < 2 or answers <= rank:
        return spreads
    wanted = np.flatnonzero(numeric[kept])
    # Column j of the inverse covariance, over its own entry, turns the columns into j's residual.
    inverse = np.linalg.solve(covariance[np.ix_(kept, kept)], np.eye(rank)[:, wanted])
    own = inverse[wanted, np.arange(len(wanted))]
    columns = kept[wanted]
    recipes = np.zeros((len(mean), len(wanted)))
    recipes[kept] = inverse / own / size[kept, None] * size[columns]

    # The regression uses up degrees of freedom; uncorrected, few rows would get the widest priors.
    correction = np.sqrt(answers / (answers - rank))
    rows, weight = sample_rows(count, _SAMPLED_ROWS)
    residuals = shifted[rows] @ recipes - offset @ recipes
    values = matrix[rows][:, columns].toarray()
    for position, column in enumerate(columns):
        # A slope for one level of a factor is judged by that level's rows.
        active = values[:, position] != _median(values[:, position], weight)
        if not active.any():
            continue
        spread = size[column] / np.sqrt(own[position] * weight[active].sum())
        if robust and weight[active].sum() * answers >= _LEAST_ROWS:
            left = residuals[:, position] - _median(residuals[:, position], weight)
            spread = min(spread, _robust_sd(left[active], weight[active]))
        if spread > np.sqrt(COLLINEAR) * size[column]:
            spreads[column] = spread * correction
    return spreads


def _without_large_offsets(matrix: csr_array, mean: Floats) -> tuple[csr_array, Floats]:
    """Centre the columns that have no zeros, whose offset could cost digits. Return all means."""
    is_full = np.bincount(matrix.indices, minlength=len(mean)) == matrix.shape[0]
    values = matrix.data - (mean * is_full)[matrix.indices]
    return csr_array((values, matrix.indices, matrix.indptr), matrix.shape), mean * ~is_full
