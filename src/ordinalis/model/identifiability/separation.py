"""Separation: predictors that sort the answers perfectly, so the likelihood rises for ever.

Move the coefficients and cuts along a direction d. No cell's probability falls, in any family,
if its location gains nothing on the cut above it and loses nothing to the cut below. Each of
these conditions is a row of a matrix A, and separation is a d with A d >= 0 and A d != 0.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import block_diag, csr_array, hstack, vstack

from ordinalis.arrays import Floats, Ints
from ordinalis.io.values import listing
from ordinalis.model.findings import Finding, Partition
from ordinalis.model.identifiability.audit import Audit
from ordinalis.model.identifiability.matrices import Columns, effect_columns, fixed_columns
from ordinalis.model.identifiability.recession import is_bounded, rising_direction

_SAMPLE = 1_500  # cells tried first: if they are not separated, nor is the whole
_NOTE_ENTRIES = 500_000  # under proper priors, a search of every cell is worth only this many


def separation(audit: Audit) -> Iterator[Finding]:
    """Find separation: fatal by columns with flat priors, and otherwise a note."""
    side = audit.location
    divisions = [*side.factors, *(groups for groups in side.intercepts if groups.flat)]
    found = [finding for parts in divisions for finding in _one_sided_levels(audit, parts)]
    yield from found
    if any(finding.fatal for finding in found):
        return
    columns = fixed_columns(audit, side)
    flat = columns.take(np.flatnonzero(side.flat))
    for grouping in side.predictor.groupings:
        if (chosen := audit.flat_effects(grouping)).any():
            flat = flat.beside(effect_columns(audit, grouping, chosen))
    if culprits := _separating(audit, flat, exhaustive=True):
        mend = audit.mend(flat.keys[flat.names.index(culprits[0])])
        yield Finding(
            f"Separation: {_sorts(culprits)}, so the estimate runs to infinity. Drop "
            f"{listing(culprits[:1])}, or {mend}.",
            True,
        )
    elif not found and (side.estimated & ~side.flat).any():
        estimated = columns.take(np.flatnonzero(side.estimated))
        if culprits := _separating(audit, estimated, exhaustive=False):
            yield Finding(
                f"Separation: {_sorts(culprits)}, so the data give the effect's direction and the "
                "prior sets its size.",
                False,
            )


def _sorts(culprits: list[str]) -> str:
    verb = "sorts" if len(culprits) == 1 else "together sort"
    return f"{listing(culprits)} {verb} some or all of the answers without overlap"


def _one_sided_levels(audit: Audit, parts: Partition) -> Iterator[Finding]:
    """Find levels of a factor that give only the highest answer, or only the lowest."""
    cells, sets = audit.design.cells, audit.cut_sets.code
    if parts.key != "coef":
        # These effects move against cuts that stay, so only the ends of the scale are open.
        lowest, highest = np.zeros_like(audit.sizes), audit.sizes - 1
    else:
        lowest, highest = audit.open_ends
    varies = (lowest < highest)[sets]
    ends = {
        "highest": parts.where_all(varies & (cells.high >= highest[sets])),
        "lowest": parts.where_all(varies & (cells.low <= lowest[sets])),
    }
    causes = [
        f"every answer is the {end} where {parts.name!r} is {listing(parts.named(chosen))}"
        for end, chosen in ends.items()
        if chosen.any()
    ]
    if causes:
        result = "so the data give the effect's direction and the prior sets its size"
        if parts.flat:
            result = f"so the estimate runs to infinity. Merge levels, or {audit.mend(parts.key)}"
        yield Finding(f"Separation: {', and '.join(causes)}, {result}.", parts.flat)


@dataclass(frozen=True)
class _Cuts:
    """The ways in which the cuts can move."""

    moves: csr_array  # (all cuts of all sets, directions)
    order: csr_array  # (gaps, directions): the change in each gap, which must not be negative
    start: Ints  # for each set, the position of its first cut
    lowest: Ints  # for each set, the cuts from `lowest` to before `highest` count
    highest: Ints


def _cut_moves(audit: Audit, *, shift_is_taken: bool) -> _Cuts:
    sizes = audit.sizes
    start = np.cumsum(sizes - 1) - (sizes - 1)
    if audit.cuts_set_units or shift_is_taken:
        still = csr_array((int((sizes - 1).sum()), 0))
        return _Cuts(still, csr_array((0, 0)), start, np.zeros_like(sizes), sizes - 1)
    lowest, highest = audit.open_ends
    blocks, gaps = [], []
    for index, size in enumerate(sizes):
        if audit.design.encoding.cuts.has_tied_gaps and not audit.has_tail(index):
            classes = audit.gap_classes(size)
            widths = np.vstack(
                [np.zeros(len(set(classes))), classes[:, None] == np.unique(classes)]
            )
            blocks.append(csr_array(np.column_stack([np.ones(size - 1), widths.cumsum(axis=0)])))
        else:
            kept = max(highest[index] - lowest[index], 0)
            rows = (np.ones(kept), (np.arange(kept) + lowest[index], np.arange(kept)))
            blocks.append(csr_array(rows, shape=(size - 1, kept)))
        gaps.append(start[index] + np.arange(lowest[index], highest[index] - 1))
    moves = blocks[0] if len(blocks) == 1 else csr_array(block_diag(blocks))
    below = np.concatenate(gaps)
    return _Cuts(moves, moves[below + 1] - moves[below], start, lowest, highest)


def _conditions(audit: Audit, matrix: csr_array, cuts: _Cuts, chosen: Ints) -> csr_array:
    """Return the matrix A for the chosen cells: the columns of `matrix`, then those of the cuts."""
    cells, sets = audit.design.cells, audit.cut_sets.code[chosen]
    cut = np.concatenate([cells.low[chosen].astype(np.int64) - 1, cells.high[chosen]])
    sign, cell, sets = np.repeat([1.0, -1.0], len(chosen)), np.tile(chosen, 2), np.tile(sets, 2)
    counts = (cuts.lowest[sets] <= cut) & (cut < cuts.highest[sets])
    rows = hstack([matrix[cell[counts]], -cuts.moves[(cuts.start[sets] + cut)[counts]]], "csr")
    rows.data *= np.repeat(sign[counts], np.diff(rows.indptr))
    order = hstack([csr_array((cuts.order.shape[0], matrix.shape[1])), cuts.order], "csr")
    return csr_array(vstack([rows, order], "csr"))


def _separating(audit: Audit, columns: Columns, *, exhaustive: bool) -> list[str]:
    """Return the names of columns that together separate the answers, most important first."""
    cells, width = columns.matrix.shape
    if not width:
        return []
    effects = {groups.key for groups in audit.location.intercepts}
    cuts = _cut_moves(audit, shift_is_taken=not effects.isdisjoint(columns.keys))
    if cells > 2 * _SAMPLE and width < _SAMPLE / 10:
        sample = np.random.default_rng(0).choice(cells, _SAMPLE, replace=False)
        if is_bounded(_conditions(audit, columns.matrix, cuts, sample)):
            return []
    if not exhaustive and cells * width > _NOTE_ENTRIES:
        return []
    conditions = _conditions(audit, columns.matrix, cuts, np.arange(cells))
    direction = rising_direction(conditions, exhaustive=exhaustive)
    if direction is None:
        return []
    size: Floats = np.abs(direction[:width]) * _spread(columns.matrix)
    ranked = np.argsort(-size, kind="stable")[: (size > 1e-4 * size.max()).sum()]
    # A direction that separates completely has room to spare, and so names bystanders too.
    for few in range(1, min(len(ranked), 4)):
        kept = np.concatenate([ranked[:few], np.arange(width, conditions.shape[1])])
        if rising_direction(conditions[:, kept], exhaustive=False) is not None:
            ranked = ranked[:few]
            break
    return [columns.names[j] for j in ranked]


def _spread(matrix: csr_array) -> Floats:
    """Return each column's range, which for a constant is its size."""
    least, most = (each.toarray().ravel() for each in (matrix.min(axis=0), matrix.max(axis=0)))
    return np.where(most > least, most - least, np.abs(most))
