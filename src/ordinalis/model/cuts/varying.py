"""Cuts whose gaps vary with predictors, for effects that differ from one cut to the next."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ordinalis.advice import kind_of_cuts
from ordinalis.arrays import Floats, Ints
from ordinalis.engine.functions import exp
from ordinalis.engine.graph import Node, concatenate
from ordinalis.engine.lanes import WIDTH
from ordinalis.engine.linear import Linear
from ordinalis.engine.tables import run
from ordinalis.errors import FormulaError
from ordinalis.formula.columns import Column
from ordinalis.formula.parser import RightHandSide, Syntax, parse_right_hand_side
from ordinalis.formula.transforms import Table
from ordinalis.io.reduction.cells import Cells
from ordinalis.model.cuts.base import CUTS, Cutpoints, CutRows, Cuts, CutTraining
from ordinalis.model.cuts.free import OwnCutpoints
from ordinalis.model.cuts.varying_kernel import vary_cuts
from ordinalis.model.density.cut_sets import (
    CellCuts,
    CutValues,
    Frame,
    Sets,
    middle_cut,
    positions_within,
)
from ordinalis.model.density.target import FEW_LEVELS, Builder
from ordinalis.model.findings import Evidence, Finding, named_levels
from ordinalis.model.part import PriorDraws
from ordinalis.model.priors.assignment import Element, Parameter, Priors
from ordinalis.model.priors.normal import Normal
from ordinalis.model.priors.scalars import draw_each, log_density_at, scalars
from ordinalis.model.tables import Groups, Tables, Values, add_sparse, padded
from ordinalis.model.terms.base import Role, Training
from ordinalis.model.terms.fixed import FixedTerm
from ordinalis.model.terms.predictor import Predictor
from ordinalis.model.variables import Variable

_GAPS = Role("gaps", "gap_", is_log=True)
_LEAST_SHARING = 3  # cells to a set of cuts, for whole sets to repay their cost


@CUTS.register
@dataclass(frozen=True)
class VaryingCuts(Cuts):
    """The predictors in `formula` act differently at each cut.

    They join the location, which moves every cut alike, and they change each gap between
    neighbouring cuts by `gap_coef`, with the middle cut held still. In the cumulative family a gap
    is multiplied by exp(x @ gap_coef), so cuts never cross; in the others x @ gap_coef is added.
    """

    formula: str

    keyword = "varying"
    least_levels = 3

    @property
    def method(self) -> str:
        return f"The effects of {self.formula} could differ between cut points."

    def predictors(self, syntax: Syntax) -> RightHandSide:
        side = parse_right_hand_side(self.formula, "formula of VaryingCuts", syntax)
        if side.groups or side.calls or not side.terms:
            raise FormulaError(
                f'VaryingCuts takes fixed predictors, such as "x + z", not {self.formula!r}. '
                f"For cuts that vary by group, use {kind_of_cuts('pooled')} or "
                f"{kind_of_cuts('separate')}."
            )
        return side

    def learn(self, training: CutTraining) -> tuple[Cutpoints, CutRows]:
        side, count = self.predictors(training.syntax), training.cells.count
        gaps, encoded = Predictor.learn(
            Training(_GAPS, side, training.table, count, training.location.defaults)
        )
        cuts, rows = _VaryingCutpoints.learn(self, training, design_matrix=gaps.fixed)
        return cuts, replace(rows, varying=encoded[gaps.fixed])


@dataclass(frozen=True, eq=False)
class _VaryingCutpoints(OwnCutpoints):
    design_matrix: FixedTerm

    @property
    def varying_columns(self) -> tuple[Column, ...]:
        return self.design_matrix.columns

    def encode(self, table: Table, size: int, *, ignore_groups: bool = False) -> CutRows:
        return replace(super().encode(table, size), varying=self.design_matrix.encode(table, size))

    def parameters(self) -> Iterator[Parameter]:
        yield from super().parameters()
        columns, gaps, defaults = self.varying_columns, self.answers.levels[1:-1], self.defaults
        # Ordered cuts change a gap's logarithm; the others add to the gap itself.
        width = 1.0 if self.family.ordered else 2.5 * defaults.width
        labels = tuple(column.name for column in columns), gaps
        yield Parameter(
            Variable("gap_coef", ("varying_column", "gap"), labels),
            ("number",),
            elements=tuple(
                Element(f"{c.name}, {gap}", (c.name, c.term), Normal(0, width * defaults.unit(c)))
                for c in columns
                for gap in gaps
            ),
        )

    def build(
        self, builder: Builder, rows: CutRows, priors: Priors, cells: Cells, frame: Frame
    ) -> CellCuts:
        shared, first = super().build(builder, rows, priors, cells, frame), builder.point.size
        units = [1 / (column.sd or 1.0) for column in self.varying_columns]
        coef = scalars(builder, priors.of("gap_coef"), np.repeat(units, shared.values.gaps.size))
        builder.reported["gap_coef"] = coef
        if builder.point.size - first > 5 * FEW_LEVELS:
            builder.by_level("gap_coef", np.arange(first, builder.point.size)[None])
        varied = _VariedCuts(shared.values, rows.varying, coef)
        cut_set, example = rows.alike
        if self.family.ordered and len(example) * _LEAST_SHARING > len(cut_set):
            return replace(shared, pairs=varied.pairs)
        return CellCuts(varied.whole_sets(example), cut_set)

    def matrix(self, rows: CutRows) -> csr_array:
        return rows.varying

    def keys(self, rows: CutRows, groups: Groups) -> Iterator[Any]:
        yield rows.alike[0]

    def evaluate(
        self, tables: Tables, rows: CutRows, block: Ints, groups: Groups
    ) -> tuple[Floats, Ints]:
        shared, middle = self.shared(tables), middle_cut(len(self.answers.levels))

        def at_outer_cuts() -> Floats:
            """Return each gap's coefficient at the cut on its outer end, as (columns, the rest)."""
            shape = len(self.varying_columns), len(self.answers.levels) - 2
            gaps = padded(tables.table("gap_coef", *shape).reshape(*shape, -1))
            return np.insert(gaps, middle, 0.0, axis=1).reshape(shape[0], -1)

        number, example = rows.alike
        used, cut_set = np.unique(number[block], return_inverse=True)
        cuts = np.zeros((len(used), shared.size))
        add_sparse(cuts, tables.once(self, at_outer_cuts), rows.varying, example[used])
        shape = tables.width // WIDTH, len(used), shared.shape[1]
        run(vary_cuts, *shape, middle, self.family.ordered, shared, cuts)
        return cuts.reshape(len(used), *shared.shape[1:]), cut_set

    def draw_prior(self, drawn: PriorDraws) -> None:
        priors = drawn.priors.of("gap_coef")
        drawn.values["gap_coef"] = draw_each(drawn.rng, "gap_coef", priors, drawn.samples)
        super().draw_prior(drawn)

    def log_prior(self, priors: Priors, values: Values) -> Iterator[Floats]:
        yield log_density_at(priors.of("gap_coef"), values["gap_coef"])
        yield from super().log_prior(priors, values)

    def findings(self, rows: CutRows, evidence: Evidence) -> Iterator[Finding]:
        """Find gaps under flat priors, in a category that never gives some answer."""
        is_flat = np.array([evidence.is_flat(prior) for prior in evidence.priors.of("gap_coef")])
        is_flat = is_flat.reshape(len(self.varying_columns), -1)
        for parts, columns in self.design_matrix.factors(evidence.table) if is_flat.any() else ():
            covered = evidence.covered(parts)
            absent = ~covered & covered.any(axis=0) & covered.any(axis=1, keepdims=True)
            if is_flat[columns].all() and absent.any():
                part = int(absent.any(axis=1).argmax())
                labels = [self.answers.levels[k] for k in np.flatnonzero(absent[part])]
                yield Finding(
                    f"Varying cuts: no answer is at {named_levels(labels)} where {parts.name!r} is "
                    f"{parts.labels[part]!r}, so a gap between cuts has no finite estimate. Merge "
                    f"levels, or {evidence.mend('gap_coef')}.",
                    True,
                )


class _VariedCuts:
    """The cuts that each cell's predictors imply, in a graph."""

    def __init__(self, shared: CutValues, matrix: Any, coef: Node) -> None:
        self.shared, self.matrix, self.coef = shared, matrix, coef
        self.levels = int(shared.sets.levels[0])
        self.middle = middle_cut(self.levels)

    def _changed(self, cells: Ints, gap: Ints) -> Node:
        """Return one gap of each of these cells, or its log where cuts are ordered."""
        base = self.shared.gaps if self.shared.log_gaps is None else self.shared.log_gaps
        found = self.matrix[cells].tocoo()
        row, column = found.coords
        entries = [(self.coef, row, column * (self.levels - 2) + gap[row], found.data)]
        return Linear(len(gap), gathers=[(base, gap)], entries=entries)

    def whole_sets(self, example: Ints) -> CutValues:
        """Return a set of cuts for each of these cells."""
        sets = Sets(np.full(len(example), self.levels))
        changed = self._changed(example[sets.set_of_gap], positions_within(sets.levels - 2))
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
