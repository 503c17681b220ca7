"""Columns that repeat what other columns, or the cuts, already say."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import lapack, solve_triangular
from scipy.sparse import csr_array

from ordinalis.arrays import Floats
from ordinalis.data.capacity import MAX_COLUMNS
from ordinalis.data.identifiability.matrices import (
    Columns,
    effect_columns,
    fixed_columns,
    indicators,
)
from ordinalis.data.identifiability.subject import Finding, Partition, Side, Subject
from ordinalis.data.terms.spreads import COLLINEAR
from ordinalis.data.values import listing

_DENSE_ENTRIES = 4_000_000


def collinearity(subject: Subject) -> Iterator[Finding]:
    """Find redundant columns: fatal among those with flat priors, and otherwise a note."""
    for side in (subject.location, subject.scale):
        base = _free_constants(subject, side)
        columns = fixed_columns(subject, side)
        flat, flat_base = columns.take(np.flatnonzero(side.flat)), base
        for index, grouping in enumerate(side.layout.groupings):
            chosen = subject.flat_effects(side, index)
            if len(chosen) == 1 and chosen[0] and grouping.terms[0].carries_level:
                flat_base = next(each for each in side.intercepts if each.name == grouping.name)
            elif 0 < chosen.sum() * len(grouping.levels) <= MAX_COLUMNS:
                flat = flat.beside(effect_columns(side, index, chosen))
                if any(each.flat and each.name == grouping.name for each in side.intercepts):
                    flat_base = None
        found = _redundancy(subject, side, flat, flat_base, fatal=True)
        if found is None and (side.estimated & ~side.flat).any():
            estimated = columns.take(np.flatnonzero(side.estimated))
            found = _redundancy(subject, side, estimated, base, fatal=False)
        if found is not None:
            yield found


def _free_constants(subject: Subject, side: Side) -> Partition | None:
    """Return the parts of the data within which the cuts can stand in for a constant."""
    if subject.design.spec.pinned:
        return None
    # Predictors of the location are shared by all cut groups, and so give their scales a yardstick.
    return subject.everyone if side.prefix and subject.location.layout else subject.cut_sets


def _redundancy(
    subject: Subject, side: Side, columns: Columns, base: Partition | None, *, fatal: bool
) -> Finding | None:
    if not columns.names:
        return None
    gram = _gram(columns.matrix, base)
    factor, order, rank, _ = lapack.dpstrf(gram, tol=COLLINEAR)
    # LAPACK takes its first pivot without comparing it with the tolerance.
    rank = rank if gram.diagonal().max() > COLLINEAR else 0
    if rank == len(gram):
        return None
    # Row and column `rank` of the factor write the first redundant column in the kept ones.
    order = order - 1
    weights = solve_triangular(factor[:rank, :rank], factor[:rank, rank]) if rank else np.empty(0)
    involved = sorted([order[rank], *order[:rank][np.abs(weights) > 1e-6]])
    *others, culprit = (columns.names[j] for j in involved)
    if others:
        cause = f"{culprit!r} can be computed from {listing(others)}"
    elif base is not None and base.name and columns.matrix[:, involved].nnz:
        owner = "effect" if base.key else "cuts"
        cause = f"{culprit!r} is constant within each {base.name!r}, which has its own {owner}"
    else:
        cause = f"{culprit!r} is constant, as when a level or a combination never occurs"
    extra = len(gram) - rank - 1
    cause += f" (and {extra:,} more of the columns are redundant)" * (extra > 0)
    where = " in the scale formula" * bool(side.prefix)
    if fatal:
        mend = subject.mend(columns.keys[involved[-1]])
        text = f"so no one estimate is best. Drop {culprit!r}, or {mend}"
    else:
        text = f"so the prior alone sets its own effect. Drop {culprit!r} if that matters"
    return Finding(f"Collinear columns{where}: {cause}, {text}.", fatal)


def _gram(matrix: csr_array, base: Partition | None) -> Floats:
    """Return the cross products within the parts of `base`, over the columns' whole norms.

    Counts cannot change a rank, and without them the sums over indicators are exact.
    """
    if matrix.shape[0] * matrix.shape[1] <= _DENSE_ENTRIES:
        dense = matrix.toarray()
        gram = dense.T @ dense
    else:
        gram = (matrix.T @ matrix).toarray()
    norm = np.sqrt(gram.diagonal())
    norm[norm == 0] = 1.0
    if base is not None:
        sums = (matrix.T @ indicators(base)).tocsr()
        sizes = np.bincount(base.code, minlength=len(base.labels))
        gram -= (sums.multiply(1 / sizes).tocsr() @ sums.T).toarray()
    return gram / norm / norm[:, None]


def too_few_patterns(subject: Subject) -> Iterator[Finding]:
    """Find a scale formula that asks more of the answers than their shares can tell.

    Each distinct row of predictors gives K - 1 free shares. Two levels thus give one number, which
    cannot be both a group's location and its scale.
    """
    design, sides = subject.design, (subject.location, subject.scale)
    has_groups = any(side.layout.groupings for side in sides) or subject.cut_groups
    if has_groups or not sides[1].estimated.any():
        return
    levels = int(subject.sizes[0])
    cuts = 1 + len(set(subject.gap_classes(levels))) - 2 * design.spec.pinned
    estimated = cuts + sum(int(side.estimated.sum()) for side in sides)
    flat = cuts * subject.flat_cuts + sum(int(side.flat.sum()) for side in sides)
    if len(design.cells.count) / levels * (levels - 1) >= estimated:
        return
    table = design.cells.table
    shares = (len(table.drop_duplicates()) if len(table.columns) else 1) * (levels - 1)
    if shares < estimated:
        fatal = shares < flat
        text = f"Drop the scale formula, or {subject.mend('scale_coef')}"
        yield Finding(
            f"Location and scale: the model has {estimated:,} parameters, but {levels} answer "
            f"levels give only {shares:,} free shares, so the data cannot tell a location from a "
            f"scale. {text if fatal else 'The priors alone divide them'}.",
            fatal,
        )
