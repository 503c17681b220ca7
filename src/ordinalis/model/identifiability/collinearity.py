"""Columns that repeat what other columns, or the cuts, already say."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from ordinalis.arrays import Floats
from ordinalis.formula.dependence import dependence
from ordinalis.formula.limits import MAX_COLUMNS
from ordinalis.formula.spreads import COLLINEAR
from ordinalis.io.values import listing
from ordinalis.model.density.summands import indicators
from ordinalis.model.findings import Finding, Partition
from ordinalis.model.identifiability.audit import Audit, Side
from ordinalis.model.identifiability.matrices import Columns, effect_columns, fixed_columns

_DENSE_ENTRIES = 4_000_000


def collinearity(audit: Audit) -> Iterator[Finding]:
    """Find redundant columns: fatal among those with flat priors, and otherwise a note."""
    for side in (audit.location, audit.scale):
        base = _free_constants(audit, side)
        columns = fixed_columns(audit, side)
        flat, flat_base = columns.take(np.flatnonzero(side.flat)), base
        for grouping in side.predictor.groupings:
            chosen = audit.flat_effects(grouping)
            if len(chosen) == 1 and chosen[0] and grouping.terms[0].carries_level:
                flat_base = next(each for each in side.intercepts if each.name == grouping.name)
            elif 0 < chosen.sum() * len(grouping.levels) <= MAX_COLUMNS:
                flat = flat.beside(effect_columns(audit, grouping, chosen))
                if any(each.flat and each.name == grouping.name for each in side.intercepts):
                    flat_base = None
        found = _redundancy(audit, side, flat, flat_base, fatal=True)
        if found is None and (side.estimated & ~side.flat).any():
            estimated = columns.take(np.flatnonzero(side.estimated))
            found = _redundancy(audit, side, estimated, base, fatal=False)
        if found is not None:
            yield found


def _free_constants(audit: Audit, side: Side) -> Partition | None:
    """Return the parts of the data within which the cuts can stand in for a constant."""
    if audit.cuts_set_units:
        return None
    # Predictors of the location are shared by all cut groups, and so give their scales a yardstick.
    has_yardstick = side is audit.scale and audit.location.predictor
    return audit.everyone if has_yardstick else audit.cut_sets


def _redundancy(
    audit: Audit, side: Side, columns: Columns, base: Partition | None, *, fatal: bool
) -> Finding | None:
    if not columns.names:
        return None
    kept, redundant, weights = dependence(_gram(columns.matrix, base), COLLINEAR)
    if not len(redundant):
        return None
    involved = sorted([redundant[0], *kept[np.abs(weights[:, 0]) > 1e-6]])
    *others, culprit = (columns.names[j] for j in involved)
    if others:
        cause = f"{culprit!r} can be computed from {listing(others)}"
    elif base is not None and base.name and columns.matrix[:, involved].nnz:
        owner = "effect" if base.key else "cuts"
        cause = f"{culprit!r} is constant within each {base.name!r}, which has its own {owner}"
    else:
        cause = f"{culprit!r} is constant, as when a level or a combination never occurs"
    extra = len(redundant) - 1
    cause += f" (and {extra:,} more of the columns are redundant)" * (extra > 0)
    where = " in the scale formula" * (side is audit.scale)
    # One level of a factor cannot be dropped by itself.
    drop = f"Drop the term of {culprit!r}" if "[T." in culprit else f"Drop {culprit!r}"
    if fatal:
        mend = audit.mend(columns.keys[involved[-1]])
        text = f"so no one estimate is best. {drop}, or {mend}"
    else:
        text = f"so the prior alone sets its own effect. {drop} if that matters"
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
        sums = (matrix.T @ indicators(base.code, len(base.labels))).tocsr()
        sizes = np.bincount(base.code, minlength=len(base.labels))
        gram -= (sums.multiply(1 / sizes).tocsr() @ sums.T).toarray()
    return gram / norm / norm[:, None]


def too_few_patterns(audit: Audit) -> Iterator[Finding]:
    """Find a scale formula that asks more of the answers than their shares can tell.

    Each distinct row of predictors gives K - 1 free shares. Two levels thus give one number, which
    cannot be both a group's location and its scale.
    """
    design, sides = audit.design, (audit.location, audit.scale)
    has_groups = any(side.predictor.groupings for side in sides) or audit.cut_groups
    if has_groups or not sides[1].estimated.any():
        return
    levels = int(audit.sizes[0])
    cuts = 1 + len(set(audit.gap_classes(levels))) - 2 * audit.cuts_set_units
    estimated = cuts + sum(int(side.estimated.sum()) for side in sides)
    flat = cuts * audit.flat_cuts + sum(int(side.flat.sum()) for side in sides)
    if len(design.cells.count) / levels * (levels - 1) >= estimated:
        return
    table = design.cells.table
    shares = (len(table.drop_duplicates()) if len(table.columns) else 1) * (levels - 1)
    if shares < estimated:
        fatal = shares < flat
        text = f"Drop the scale formula, or {audit.mend('scale_coef')}"
        yield Finding(
            f"Location and scale: the model has {estimated:,} parameters, but {levels} answer "
            f"levels give only {shares:,} free shares, so the data cannot tell a location from a "
            f"scale. {text if fatal else 'The priors alone divide them'}.",
            fatal,
        )
