"""The lines along which the collapsed update moves.

A cut that moves alone is held back by the coefficients, and latent values at an open end of the
scale hold back their own mean and spread. So the lines are conjugate under a normal approximation:
each parameter takes along the ones that depend on it. Any lines would leave the posterior exact.
"""

from typing import Any

import numpy as np
from scipy.linalg import solve_triangular
from scipy.sparse import csc_array, csr_array, diags_array, eye_array, hstack, vstack
from scipy.sparse.linalg import splu

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.lanes import WIDTH
from ordinalis.inference.gibbs.density import Lines, log_intervals
from ordinalis.inference.gibbs.layout import Density, ProbitModel, Sparse

_STEP = 1e-6
_TINY_RIDGE = 1e-6  # for cuts beside closing gaps, which must follow their neighbours freely
_FIRST_LENGTH = 2.3  # in sds; the best for a normal


def work_space(density: Density) -> Floats:
    """Return room for `log_intervals` to take every cell."""
    return np.zeros((3, len(density.weight) + WIDTH))


def _cuts_around(density: Density) -> tuple[csr_array, csr_array]:
    """Return the matrices that pick the cut below each cell, and the cut above, if any."""
    cuts = density.size - density.first_cut
    picks = csr_array(eye_array(cuts, density.size, k=density.first_cut))
    none = csr_array((1, density.size))
    padded = csr_array(vstack([none, picks, none]))
    return padded[density.low], padded[density.high + 1]


def _lines(model: ProbitModel, directions: Any) -> Lines:
    """Return the lines whose directions are the columns of a (parameters, lines) matrix."""
    density = model.density
    change = csr_array(model.to_state @ directions)
    below, above = _cuts_around(density)
    touched = (below + above) @ abs(directions) + abs(change[density.log_scales :])
    touched += abs(change[density.locations : density.log_scales])
    parts = (change, csr_array(touched)[: density.observed], change[density.size :][: density.size])
    state, cells, priors = (Sparse.of(part.T) for part in parts)
    count = directions.shape[1]
    return Lines(state, cells, priors, np.zeros(count, np.int64), np.zeros(count))


def axes(model: ProbitModel, parameters: Ints) -> Lines:
    """Return a line for each of these parameters alone. Its first entry is that parameter."""
    return _lines(model, csc_array(eye_array(model.density.size))[:, parameters])


def cut_axes(model: ProbitModel) -> Lines:
    """Return a line for each free cut, or for each run of free cuts that closing gaps join."""
    density = model.density
    run = np.cumsum(density.closing < 0)
    members = np.zeros((density.size, run[-1]))
    members[density.first_cut + np.arange(len(run)), run - 1] = 1.0
    is_free = members[model.free_cuts].sum(axis=0) == members.sum(axis=0)
    return _lines(model, csc_array(members[:, is_free]))


def _information(model: ProbitModel, point: Floats) -> csr_array:
    """Return the summed outer products of the answers' scores, plus the priors' curvature."""
    density, to_state = model.density, model.to_state
    count, (below, above) = len(density.weight), _cuts_around(density)
    location = to_state[density.locations : density.log_scales]
    inputs = [below - location, above - location, to_state[density.log_scales :]]
    values = work_space(density)
    values[:, :count] = [matrix @ point for matrix in inputs]
    values[0, :count][density.low == 0] = -np.inf
    values[1, :count][density.high == density.size - density.first_cut] = np.inf
    closing = density.closing[model.closing_levels]

    def moved(row: int, by: float) -> Floats:
        work = values.copy()
        work[row] += by
        log_intervals(count, work)
        work[0, closing] = 0.0  # no line but its own changes such a gap
        return work[0, :count]

    scores = csr_array((count, density.size))
    for row, matrix in enumerate(inputs):
        slopes = np.nan_to_num(moved(row, _STEP) - moved(row, -_STEP)) / (2 * _STEP)
        scores = scores + diags_array(slopes) @ matrix
    # A level with concentration alpha weighs as much as alpha answers.
    weight = np.maximum(density.weight + (np.arange(count) >= density.observed), 0)
    rows = csr_array(vstack([scores, to_state[density.size : density.locations]]))
    weight = np.r_[weight, density.precision + 4 * density.shape]
    information = rows.T @ diags_array(weight) @ rows
    ridge = np.where(information.diagonal() > 0, 1e-9 * information.diagonal(), 1.0)
    ridge[density.first_cut + np.r_[model.closing_levels - 1, model.closing_levels]] = _TINY_RIDGE
    return csr_array(information + diags_array(ridge))


def _cut_moves(model: ProbitModel) -> tuple[Floats, Ints]:
    """Return columns that each widen one inner level, and the cut above each.

    The commonest level is first, and closing gaps are last. Free cuts also shift together.
    Between pinned cuts, the commonest level gives way.
    """
    density = model.density
    cuts, seen = density.size - density.first_cut, slice(density.observed)
    answers = np.bincount(density.low[seen], density.weight[seen], cuts + 1)[1:-1]
    answers = np.where(density.closing[1:] >= 0, -1, answers)
    above = density.first_cut + 1 + np.argsort(-answers, kind="stable")
    moves = 1.0 * (np.arange(density.size)[:, None] >= np.r_[density.first_cut, above])
    if len(model.free_cuts) == cuts:
        return moves, above
    return moves[:, 2:] - moves[:, 1:2], above[1:]


def conjugate_lines(model: ProbitModel, point: Floats, *, only_closing: bool) -> Lines:
    """Return a line for each free parameter, one sd long near `point`, or for each closing gap."""
    information, density = _information(model, point), model.density
    means, spreads = model.regression.factor_columns, model.factor_spreads
    local, unit = np.r_[means, spreads], csc_array(eye_array(density.size))
    cut_moves, above = _cut_moves(model)
    others = np.setdiff1d(np.arange(density.first_cut), local)
    shared = np.hstack([unit[:, others].toarray(), cut_moves])

    # A level's spread takes its mean along, and a shared parameter takes every level along.
    slopes = diags_array(1 / information.diagonal()[means]) @ information[means][:, spreads]
    if len(local) and shared.size:
        rows = information[local]
        shared[local] = -splu(csc_array(rows[:, local])).solve(rows @ shared)
    shared, closing = np.hsplit(shared, [shared.shape[1] - len(model.closing_levels)])
    if shared.size:
        # Each takes only earlier ones along, so a narrow gap blocks no line but its own.
        root = np.linalg.cholesky(shared.T @ (information @ shared))
        shared = solve_triangular(root, shared.T, lower=True).T
        closing = closing - shared @ (shared.T @ (information @ closing))
    parts = [unit[:, means], unit[:, spreads] - unit[:, means] @ slopes, csc_array(shared)]
    directions = csc_array(hstack(parts))
    curvature = (directions * (information @ directions)).sum(axis=0)
    directions = directions @ diags_array(np.abs(curvature) ** -0.5)
    if only_closing:
        directions, above = directions[:, :0], above[len(above) - closing.shape[1] :]
    directions = csc_array(hstack([directions, csc_array(closing)]))
    lines = _lines(model, directions)

    first = directions.shape[1] - len(above)
    of_gaps, own = directions[:, first:].toarray(), np.arange(len(above))
    lines.cut[first:] = above
    lines.widening[first:] = of_gaps[above, own] - of_gaps[above - 1, own]
    return lines


def first_lengths(lines: Lines, point: Floats) -> Floats:
    """Return the steps with which tuning starts. That of a gap is a change in its logarithm."""
    gaps = np.maximum(point[lines.cut] - point[lines.cut - 1], lines.widening)
    shares = np.divide(lines.widening, gaps, out=np.ones(len(gaps)), where=lines.cut > 0)
    return _FIRST_LENGTH * shares
