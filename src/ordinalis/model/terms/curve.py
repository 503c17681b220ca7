"""What smooths and random walks share: a curve through normal values at some knots.

The values are `root @ effects`, where the effects are independent normals with one unknown sd. So
the sampler treats them as it does the effects of groups. With `by=`, each group has its own curve
and its own sd.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import csr_array

from ordinalis.arrays import Bools, Floats, Ints
from ordinalis.engine.graph import Node, concatenate
from ordinalis.engine.linear import Linear, matmul
from ordinalis.formula.factors import Block
from ordinalis.formula.parser import Interaction, RightHandSide
from ordinalis.formula.transforms import Table
from ordinalis.io.reduction.predictors import Use
from ordinalis.model.density.summands import Summands, distinct, distinct_pairs
from ordinalis.model.findings import Evidence, Finding
from ordinalis.model.part import PriorDraws
from ordinalis.model.priors.assignment import Parameter, Priors
from ordinalis.model.tables import Groups, Tables, Values
from ordinalis.model.terms.axis import Axis, axis_uses, main_effects
from ordinalis.model.terms.base import Assembly, Curve, Term
from ordinalis.model.terms.knots import overshoot
from ordinalis.model.terms.population import NormalPopulation
from ordinalis.model.variables import Variable

_LEAST_EFFECTS = 4  # for an sd with a flat prior to have a posterior with a variance


@dataclass(frozen=True)
class CurveRows:
    x: Floats
    group: Ints
    matrix: csr_array  # every row stores equally many entries


@dataclass(frozen=True, eq=False)
class CurveTerm(Term[CurveRows]):
    """A kind of curve gives `basis`, `roots` and `unexplored`, besides what every term does."""

    axis: Axis
    population: NormalPopulation

    use: ClassVar[Use]  # how the first argument is read
    stem: ClassVar[str]  # of the name of the variable that holds its values

    @classmethod
    def uses(cls, formula: RightHandSide) -> Iterator[tuple[str, Use]]:
        assert cls.special is not None
        return axis_uses(formula.calls_of(cls.special.function), cls.use)

    @classmethod
    def implied_terms(cls, formula: RightHandSide) -> Iterator[Interaction]:
        assert cls.special is not None
        return main_effects(formula, formula.calls_of(cls.special.function))

    @property
    def curve(self) -> Curve:
        return Curve(self.axis.columns, self.axis.by)

    @property
    def width(self) -> int:
        """The number of weights of one group's curve."""
        return len(self.axis.knots)

    def basis(self, x: Floats) -> Block:
        """Return the columns among one curve's weights that each value reads, and their factors."""
        raise NotImplementedError

    @cached_property
    def roots(self) -> Floats:
        """The map from a group's effects to its values at the knots: (groups, knots, effects)."""
        raise NotImplementedError

    def unexplored(self, x: Floats) -> tuple[Ints, Floats]:
        """Return what the knots leave open at each value, which is drawn from the prior.

        That is the stretch of the axis that it lies in, and its loadings on that stretch's
        standard normals, for an sd of 1.
        """
        raise NotImplementedError

    def rows_at(self, x: Floats, group: Ints) -> CurveRows:
        column, value = self.basis(x)
        index = (column + self.width * group[:, None]).astype(np.int32)
        entries = value.ravel(), index.ravel(), np.arange(len(x) + 1, dtype=np.int32) * len(value.T)
        return CurveRows(x, group, csr_array(entries, (len(x), self.width * len(self.axis.groups))))

    def encode(self, table: Table, size: int, *, ignore_groups: bool = False) -> CurveRows:
        return self.rows_at(*self.axis.read(table))

    @property
    def values(self) -> str:
        """The name of the variable that holds the values at the knots."""
        return self.role.variable(f"{self.stem}_{self.name}")

    @property
    def _shape(self) -> tuple[int, ...]:
        knots = len(self.axis.knots)
        return (knots,) if self.axis.by is None else (len(self.axis.groups), knots)

    def parameters(self) -> Iterator[Parameter]:
        yield from self.population.parameters()
        dims, labels = [self.role.variable(f"{self.name}_at")], [self.axis.labels]
        if self.axis.by is not None:
            dims, labels = [self.population.dimension, *dims], [self.axis.groups, *labels]
        variable = Variable(self.values, tuple(dims), tuple(labels), "effect")
        yield Parameter(variable, drawn_from=(self.population.sd,))

    def claim_values(self, assembly: Assembly) -> list[Node]:
        """Return each group's values at the knots, with their prior added."""
        effects, _ = self.population.build(assembly, self.roots.shape[2], level=None)
        values = [matmul(root, own) for root, own in zip(self.roots, effects, strict=True)]
        assembly.builder.reported[self.values] = concatenate(values)
        return values

    def add_to(self, summands: Summands, weights: Sequence[Node], rows: CurveRows) -> None:
        """Add the curves that have these weights: by one look-up, if many cells share a value."""
        joined = concatenate(weights)
        index, example = distinct_pairs(distinct(rows.x)[0], rows.group)
        if 2 * len(example) <= len(index):
            found = rows.matrix[example].tocoo()
            entries = [(joined, found.row, found.col, found.data)]
            summands.lookups.append((Linear(len(example), entries=entries), index))
            return
        columns, factors = (
            each.reshape(len(index), -1).T for each in (rows.matrix.indices, rows.matrix.data)
        )
        for column, factor in zip(columns, factors, strict=True):
            if factor.any():
                summands.slopes.append((joined, column.copy(), factor.copy()))

    def matrix(self, rows: CurveRows) -> csr_array:
        return rows.matrix

    def at_knots(self, tables: Tables) -> Floats:
        """Return the variable `values`, as (groups, knots, samples)."""
        table = tables.table(self.values, *self._shape)
        return table.reshape(len(self.axis.groups), -1, tables.samples)

    def keys(self, rows: CurveRows, groups: Groups) -> Iterable[Any]:
        return [rows.x, rows.group]

    def add_values(
        self, out: Floats, tables: Tables, rows: CurveRows, block: Ints, groups: Groups
    ) -> None:
        super().add_values(out, tables, rows, block, groups)
        stretch, loadings = self.unexplored(rows.x[block])
        group, is_open, size = rows.group[block], loadings.any(axis=1), loadings.shape[1]
        for own, part in set(zip(group[is_open].tolist(), stretch[is_open].tolist(), strict=True)):
            normals = tables.new_group(
                self.values,
                f"{own} {part}",
                size,
                lambda rng: rng.standard_normal((size, tables.samples)),
            )
            sd = tables.table(self.population.sd, len(self.axis.groups))[own]
            chosen = is_open & (group == own) & (stretch == part)
            out[chosen, : tables.samples] += loadings[chosen] @ normals * sd

    def is_extrapolated(self, rows: CurveRows) -> Bools:
        return overshoot(self.axis.knots, rows.x) > 0

    def draw_prior(self, drawn: PriorDraws) -> None:
        self.population.draw_prior(drawn)
        drawn.values.update(self.draw_groups(drawn.rng, drawn.values))

    def draw_groups(self, rng: np.random.Generator, values: Values) -> Values:
        effects = self.population.draw_effects(rng, self.roots.shape[2], values)
        return {self.values: (self.roots @ effects.swapaxes(0, 1)).reshape(*self._shape, -1)}

    def log_prior(self, priors: Priors, values: Values) -> Iterator[Floats]:
        return self.population.log_prior(priors, values)

    def findings(self, rows: CurveRows, evidence: Evidence) -> Iterator[Finding]:
        sd = self.population.sd
        is_flat = not all(prior.is_proper for prior in evidence.priors.of(sd))
        if is_flat and self.roots.shape[2] < _LEAST_EFFECTS:
            yield Finding(
                f"Too few values: {self.name} has {len(self.axis.knots)} knots, which cannot bound "
                f"{sd!r} under a flat prior. Give it a proper prior, such as the default.",
                True,
            )
