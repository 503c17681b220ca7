"""Cuts whose gaps vary with predictors."""

import numpy as np

from ordinalis.arrays import Ints
from ordinalis.data.design import Design
from ordinalis.density.cut_sets import CutValues, Sets, positions_within
from ordinalis.density.scalars import scalars
from ordinalis.density.summands import distinct_rows
from ordinalis.density.target import FEW_LEVELS, Builder
from ordinalis.kernels.functions import exp
from ordinalis.kernels.graph import Node, concatenate
from ordinalis.kernels.linear import Linear
from ordinalis.spec.cuts import middle_cut

_LEAST_SHARING = 3  # cells to a set of cuts, for whole sets to repay their cost


class VariedCuts:
    """Adds `gap_coef` to a builder, and gives each cell the cuts that its predictors imply."""

    def __init__(self, builder: Builder, design: Design, shared: CutValues) -> None:
        self.shared, self.matrix, self.levels = (
            shared,
            design.varying.fixed,
            int(shared.sets.levels[0]),
        )
        self.middle = middle_cut(self.levels)
        self.cut_set, self._example = distinct_rows(self.matrix)
        units = [1 / (column.sd or 1.0) for column in design.encoding.varying.columns]
        first = builder.point.size
        self.coef = scalars(
            builder, design.priors.of("gap_coef"), np.repeat(units, self.levels - 2)
        )
        builder.reported["gap_coef"] = self.coef
        if builder.point.size - first > 5 * FEW_LEVELS:
            builder.by_level("gap_coef", np.arange(first, builder.point.size)[None])

    @property
    def are_seldom_shared(self) -> bool:
        return len(self._example) * _LEAST_SHARING > len(self.cut_set)

    def _changed(self, cells: Ints, gap: Ints) -> Node:
        """Return one gap of each of these cells, or its log where cuts are ordered."""
        base = self.shared.gaps if self.shared.log_gaps is None else self.shared.log_gaps
        found = self.matrix[cells].tocoo()
        row, column = found.coords
        entries = [(self.coef, row, column * (self.levels - 2) + gap[row], found.data)]
        return Linear(len(gap), gathers=[(base, gap)], entries=entries)

    def whole_sets(self) -> CutValues:
        """Return the sets that `cut_set` numbers: one for each distinct row of the predictors."""
        sets = Sets(np.full(len(self._example), self.levels))
        changed = self._changed(self._example[sets.set_of_gap], positions_within(sets.levels - 2))
        gaps, log_gaps = (
            (changed, None) if self.shared.log_gaps is None else (exp(changed), changed)
        )
        middle = np.full(sets.count, self.middle)
        return CutValues(sets, sets.spread(self.shared.cuts[middle], middle, gaps), gaps, log_gaps)

    def pairs(self, cells: Ints, lower: Ints, upper: Ints) -> tuple[Node, Node]:
        """Return an ordered cut of each cell, then another of each; and the distances between them.

        Only the gaps between those and the middle cut are computed.
        """
        start = np.minimum(lower, self.middle)
        needed = np.maximum(upper, self.middle) - start
        own = np.repeat(np.arange(len(cells)), needed)
        gap = start[own] + positions_within(needed)
        gaps = exp(self._changed(cells[own], gap))

        def distances(origin: Ints | int, end: Ints) -> Node:
            sign = (gap < end[own]) * 1.0 - (gap < np.broadcast_to(origin, end.shape)[own])
            used = np.flatnonzero(sign)
            return Linear(len(cells), entries=[(gaps, own[used], used, sign[used])])

        ends = concatenate(distances(self.middle, end) for end in (lower, upper))
        return ends + self.shared.cuts[self.middle], distances(lower, upper)
