"""A design as the sampler holds it: one state vector, every part of it linear in the parameters.

The state is the parameters (coefficients, scale coefficients, cuts), the argument of each one's
prior, each cell's location and each cell's log scale. The induced Dirichlet is a few more cells, of
the baseline respondent, after the observed ones. Levels and cuts are those of `MergedLevels`.

A concentration below 1 on a level that nobody chose brings its two cuts far closer than rounding
can tell apart. Such a gap is "closing", and each chain holds its log beside the state.
"""

from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import block_diag, csr_array, eye_array, hstack, vstack

from ordinalis.arrays import Bools, Floats, Ints
from ordinalis.inference.gibbs.scope import require_scope, require_size
from ordinalis.inference.gibbs.unused import MergedLevels
from ordinalis.model.cuts.free import is_induced_dirichlet
from ordinalis.model.design import Design
from ordinalis.model.priors.base import ConjugateForm
from ordinalis.model.terms.predictor import Predictor


class Sparse(NamedTuple):
    """A matrix by rows: those of row r are the entries from start[r] to start[r + 1]."""

    start: Ints
    column: Ints
    value: Floats

    @classmethod
    def of(cls, matrix: Any) -> "Sparse":
        rows = csr_array(matrix)
        rows.eliminate_zeros()
        return cls(rows.indptr.astype(np.int64), rows.indices.astype(np.uint32), rows.data * 1.0)


class Density(NamedTuple):
    """The posterior, as a function of the state."""

    size: int  # of the parameters; the arguments of their priors follow them
    first_cut: int
    locations: int  # where they start in the state
    log_scales: int
    observed: int  # the number of cells with answers
    low: Ints
    high: Ints
    weight: Floats
    # The log prior of an argument a is -precision (a - mean)^2 / 2 - 2 shape a - rate exp(-2 a).
    mean: Floats
    precision: Floats
    shape: Floats
    rate: Floats
    # A Student t is a normal whose precision is drawn afresh in each sweep.
    student_df: Floats  # 0 for the other priors
    student_scale: Floats
    induced: Ints  # the cuts that have the induced Dirichlet
    closing: Ints  # for each cut, the baseline's cell of the level below if that is closing, or -1


class Regression(NamedTuple):
    """The rows of the conjugate update: the observed cells, then the normal priors."""

    level: Ints  # in the largest factor; one past the last where the row has none
    value: Floats
    others: Floats  # (rows, the other columns)
    factor_columns: Ints
    other_columns: Ints
    priors: Ints  # the parameters whose priors are rows
    left_out: Ints  # the rest, which a Metropolis test makes up for


@dataclass(frozen=True)
class ProbitModel:
    """What all chains share."""

    density: Density
    regression: Regression
    to_state: csr_array
    to_natural: csr_array  # undoes the centring of the columns
    spreads: Ints  # the scale coefficients
    factor_spreads: Ints  # those of the scale's largest factor
    free_cuts: Ints
    merged: MergedLevels

    @property
    def closing_levels(self) -> Ints:
        """The levels whose gaps are closing. Level k lies below cut k."""
        return np.flatnonzero(self.density.closing >= 0)

    @property
    def unused_cells(self) -> Ints:
        """The baseline's cells of the levels that nobody chose."""
        density, cells = self.density, np.arange(self.density.observed, len(self.density.low))
        # With pinned cuts, the last cell is the total of the inner levels.
        cells = cells[np.unique(density.low[cells], return_index=True)[1]]
        return cells[self.merged.is_unused[density.low[cells]]]

    def from_natural(self, natural: Floats) -> Floats:
        """Invert `to_natural` on columns. What it adds is untouched by the addition."""
        return natural - (self.to_natural @ natural - natural)


def _largest_factor(predictor: Predictor, matrix: csr_array) -> Ints:
    """Return the most columns of one term of categories, of which no row has two."""
    columns = predictor.columns
    runs = groupby(range(len(columns)), lambda position: columns[position].term)
    for term in sorted((list(run) for _, run in runs), key=len, reverse=True):
        if columns[term[0]].indicator and (matrix[:, term] != 0).sum(axis=1).max() <= 1:
            return np.array(term, dtype=np.int64)
    return np.zeros(0, dtype=np.int64)


def _outer(column: Any, row: Floats) -> csr_array:
    return csr_array(column[:, None] * 1.0) @ csr_array(row[None])


def _baseline_row(predictor: Predictor) -> Floats:
    return np.array([column.baseline for column in predictor.columns], dtype=float)


def _prior_arguments(design: Design, predictor: Predictor) -> csr_array:
    """Return the matrix that turns coefficients into what their priors are on."""
    others = _baseline_row(predictor) * ~predictor.is_intercept
    return eye_array(len(others)) + _outer(predictor.judged_at_baseline(design.priors), others)


def _baseline_cells(alpha: Floats, pinned: bool) -> tuple[Floats, Ints]:
    """Return the induced Dirichlet as rows of low, high and weight, and the cuts that it covers."""
    if not len(alpha):
        return np.zeros((0, 3)), np.arange(0)
    each, levels = np.arange(len(alpha)), len(alpha)
    cells = np.column_stack([each, each, alpha - 1])
    if not pinned:
        return cells, each[:-1]
    # Given the outer cuts, it is a Dirichlet on the inner levels' shares of their total.
    return np.vstack([cells[1:-1], [1, levels - 2, 1 - alpha[1:-1].sum()]]), each[1:-2]


def _closing_cells(merged: MergedLevels, baseline: Floats, first: int, pinned: bool) -> Ints:
    """Return `Density.closing`, given the baseline's cells and the position of the first."""
    closing = np.full(merged.of_level[-1], -1)
    for cell, (low, high, _) in enumerate(baseline.astype(int)):
        if 0 < low == high < len(closing) and merged.is_unused[low] and merged.alpha[low] < 1:
            closing[low] = first + cell
    if pinned and (closing[1:] >= 0).all():
        closing[1] = -1  # between pinned cuts, one gap is whatever the others leave
    return closing


def _regression(cells: csr_array, priors: csr_array, is_normal: Bools, factor: Ints) -> Regression:
    fits = is_normal & ((priors[:, factor] != 0).sum(axis=1) <= 1)
    fits &= (priors != 0).sum(axis=1) > 0
    rows = csr_array(vstack([cells, priors[np.flatnonzero(fits)]]))
    entries = rows[:, factor].tocoo()
    entries.eliminate_zeros()
    level, value = np.full(rows.shape[0], len(factor)), np.zeros(rows.shape[0])
    level[entries.row], value[entries.row] = entries.col, entries.data
    others = np.setdiff1d(np.arange(cells.shape[1]), factor)
    dense = np.ascontiguousarray(rows[:, others].toarray())
    return Regression(
        level, value, dense, factor, others, np.flatnonzero(fits), np.flatnonzero(~fits)
    )


def lay_out(design: Design) -> ProbitModel:
    """Return the sampler's form of a design, or raise if it is out of scope."""
    require_scope(design)
    cells, pinned, merged = design.cells, design.spec.cuts.sets_units, MergedLevels.of(design)
    cuts = int(merged.kept.sum())
    location, scale = design.encoding.predictors
    x, z = design.rows[location.fixed], design.rows[scale.fixed]
    x_mean, z_mean = _baseline_row(location), _baseline_row(scale)
    x_level = location.is_intercept
    factor, scale_factor = _largest_factor(location, x), _largest_factor(scale, z)
    observed, coefs, first_cut = len(cells.count), len(x_mean), len(x_mean) + len(z_mean)
    size = first_cut + cuts
    require_size(observed, size - len(factor) - len(scale_factor))

    # Columns lose their mean, which the cuts make up, or with pinned cuts the level columns.
    removed = x_mean * ~x_level * (x_level.any() or not pinned)
    removed[factor] = 0
    x = x - _outer(np.ones(observed), removed)
    makes_up = np.r_[-1.0 * x_level, 0 * z_mean, np.full(cuts, not pinned)]
    to_natural = eye_array(size) + _outer(makes_up, np.r_[removed, np.zeros(size - coefs)])
    judged = [_prior_arguments(design, location), _prior_arguments(design, scale), eye_array(cuts)]
    arguments = csr_array(block_diag(judged) @ to_natural)

    baseline, induced = _baseline_cells(merged.alpha, pinned)
    each = np.ones(len(baseline))
    locations = vstack([x, _outer(each, x_mean - removed)])
    log_scales = vstack([z, _outer(each, z_mean * pinned)])
    count = observed + len(baseline)
    predictors = hstack([block_diag([locations, log_scales]), csr_array((2 * count, cuts))])

    forms = [p.conjugate_form for name in ("coef", "scale_coef") for p in design.priors.each(name)]
    is_induced = is_induced_dirichlet(design.priors)
    forms += [ConjugateForm() if is_induced else design.priors.of("cut").conjugate_form] * cuts
    mean, sd, df, shape, rate = np.array(forms, dtype=float).T.copy()

    density = Density(
        size=size,
        first_cut=first_cut,
        locations=2 * size,
        log_scales=2 * size + count,
        observed=observed,
        low=np.r_[merged.of_level[cells.low], baseline[:, 0]].astype(np.int64),
        high=np.r_[merged.of_level[cells.high], baseline[:, 1]].astype(np.int64),
        weight=np.r_[cells.count, baseline[:, 2]],
        mean=mean,
        precision=sd**-2,
        shape=shape,
        rate=rate,
        student_df=df,
        student_scale=sd,
        induced=first_cut + induced,
        closing=_closing_cells(merged, baseline, observed, pinned),
    )
    return ProbitModel(
        density,
        _regression(x, arguments[:, :coefs], density.precision > 0, factor),
        csr_array(vstack([eye_array(size), arguments, predictors])),
        csr_array(to_natural),
        spreads=np.arange(coefs, first_cut),
        factor_spreads=coefs + scale_factor,
        free_cuts=np.arange(first_cut + pinned, size - pinned),
        merged=merged,
    )
