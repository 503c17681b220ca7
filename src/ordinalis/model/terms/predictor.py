"""A linear predictor: a named list of terms, which share the variable `coef`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ordinalis.arrays import Bools, Floats, Ints
from ordinalis.engine.functions import exp
from ordinalis.engine.graph import ZERO, Constant, Node, concatenate, total
from ordinalis.formula.columns import Column, require_distinct
from ordinalis.formula.factors import CodedFactor, learn_factor
from ordinalis.formula.parser import Factor
from ordinalis.io.reduction.cells import Cells
from ordinalis.io.values import as_list
from ordinalis.model.density.summands import Summands
from ordinalis.model.density.target import Builder, coordinates_of, in_order
from ordinalis.model.part import Encoded, Part, PriorDraws
from ordinalis.model.priors.assignment import Element, Parameter, Priors
from ordinalis.model.priors.defaults import Defaults
from ordinalis.model.priors.scalars import (
    add_priors,
    draw_each,
    is_unbounded,
    log_density_at,
    supported,
)
from ordinalis.model.tables import ByName, Groups, Tables, Values
from ordinalis.model.terms.base import (
    TERMS,
    Assembly,
    Contribution,
    Role,
    SampledCoefficients,
    Term,
    Training,
)
from ordinalis.model.terms.fixed import FixedTerm
from ordinalis.model.terms.group import GroupTerm
from ordinalis.model.variables import Variable


class Units(NamedTuple):
    """The logs of the units in which a predictor's effects are best sampled."""

    log_coef: Node = ZERO
    log_effect: Node = ZERO


@dataclass(frozen=True)
class BuiltPredictor:
    """A predictor in a graph, with its means at the baseline as `Contribution` describes them."""

    summands: Summands
    removed: Node
    left: Node
    group_mean: Node

    @property
    def baseline(self) -> Node:
        return self.removed + self.left


@dataclass(frozen=True, eq=False)
class Predictor(Part):
    """The location, or the log of the scale."""

    role: Role
    terms: tuple[Term[Any], ...]
    coefficients: tuple[Column, ...]  # the entries of `coef`, of all terms together
    factors: Mapping[Factor, CodedFactor]  # of its fixed terms and slopes
    defaults: Defaults

    @classmethod
    def learn(cls, training: Training) -> tuple["Predictor", dict[Part, Any]]:
        """Return the predictor of a formula, and its encoding of the cells."""
        for factor in training.formula.factors:
            learnt = learn_factor(factor, training.transforms, training.table, training.count)
            training.factors[factor] = learnt
        learnt_terms = [pair for kind in TERMS.values() for pair in kind.learn(training)]
        require_distinct(training.coefficients)
        terms, coefficients = tuple(term for term, _ in learnt_terms), tuple(training.coefficients)
        predictor = cls(training.role, terms, coefficients, training.factors, training.defaults)
        return predictor, dict(learnt_terms)

    def __bool__(self) -> bool:
        """Whether it can be anything but 0."""
        return bool(self.columns) or len(self.terms) > 1

    @property
    def fixed(self) -> FixedTerm:
        """The design matrix."""
        assert isinstance(self.terms[0], FixedTerm)
        return self.terms[0]

    @property
    def columns(self) -> tuple[Column, ...]:
        """Those of the design matrix, whose coefficients come first in `coef`."""
        return self.fixed.columns

    @cached_property
    def groupings(self) -> tuple[GroupTerm, ...]:
        """The terms that give each of some groups effects of its own."""
        return tuple(term for term in self.terms if isinstance(term, GroupTerm))

    @property
    def ordered_columns(self) -> dict[str, tuple[str, ...]]:
        """Those of all its terms."""
        return {name: levels for t in self.terms for name, levels in t.ordered_columns.items()}

    @property
    def curves(self) -> dict[str, list[str]]:
        """Each column that a curve runs along, with those whose groups each have their own."""
        found: dict[str, list[str]] = {}
        for curve in filter(None, (term.curve for term in self.terms)):
            for column in curve.columns:
                found[column] = list(dict.fromkeys(found.get(column, []) + as_list(curve.by)))
        return found

    @property
    def coef(self) -> str:
        """The name of the variable that holds its coefficients."""
        return self.role.variable("coef")

    @cached_property
    def is_intercept(self) -> Bools:
        """Which coefficients carry the level of the whole predictor."""
        return np.array([column.carries_level for column in self.coefficients], dtype=bool)

    def judged_at_baseline(self, priors: Priors) -> Bools:
        """Return the coefficients whose prior is on themselves plus the other terms' mean effect.

        A default prior on an intercept holds at the baseline, and a given one at 0.
        """
        each = range(len(self.coefficients))
        return self.is_intercept & np.array([priors.is_default(self.coef, j) for j in each], bool)

    def parameters(self) -> Iterator[Parameter]:
        if self.coefficients:
            labels = tuple(column.name for column in self.coefficients)
            yield Parameter(
                Variable(self.coef, (self.role.variable("column"),), (labels,)),
                ("number", "spread") if self.role.is_log else ("number",),
                elements=tuple(
                    Element(c.name, (c.term,), self.defaults.coef(c)) for c in self.coefficients
                ),
            )
        for term in self.terms:
            yield from term.parameters()

    def build(
        self,
        builder: Builder,
        rows: Encoded,
        priors: Priors,
        cells: Cells,
        *,
        cuts_take_mean: bool,
        units: Units,
        few_groups: float,
    ) -> BuiltPredictor:
        """Add every parameter to the builder, with its prior."""
        first, coef_priors = builder.point.size, priors.each(self.coef)
        sampled, coordinates = self._claim_coefficients(builder, coef_priors, units.log_coef)
        has_intercept = self.is_intercept.any()
        intercept_takes_mean = has_intercept and (coordinates[self.is_intercept] >= 0).all()
        centres, summands = bool(cuts_take_mean or intercept_takes_mean), Summands()
        assembly = Assembly(builder, summands, priors, cells, centres, units.log_effect, few_groups)

        def build(term: Term[Any]) -> Contribution:
            own = term.coefficients
            coef = SampledCoefficients(sampled[own], coordinates[own], coef_priors[own])
            return term.build(assembly, rows[term], coef)

        built = [build(term) for term in self.terms if term not in self.groupings]
        if self.role.is_log:
            builder.scales = np.arange(first, builder.point.size)
        removed = _sum([each.removed for each in built])
        if self.coefficients:
            natural = concatenate([each.coef for each in built if each.coef is not None])
            if intercept_takes_mean and removed is not ZERO:
                natural, removed = natural - removed * self.is_intercept.astype(float), ZERO
            builder.reported[self.coef] = judged = natural
            if has_intercept and (others := _sum([each.slopes for each in built])) is not ZERO:
                judged = natural + others * self.judged_at_baseline(priors).astype(float)
            add_priors(builder, coef_priors, judged)
        # Group effects are 0 at the baseline, so nothing above depends on them.
        group_mean = sum((build(term).group_mean for term in self.groupings), ZERO)
        summands.join_small_tables()
        return BuiltPredictor(summands, removed, _sum([each.left for each in built]), group_mean)

    def _claim_coefficients(
        self, builder: Builder, priors: Any, log_unit: Node
    ) -> tuple[Node, Ints]:
        """Return a value for each coefficient, and its coordinate or -1 where it has bounds."""
        coordinates = np.full(len(priors), -1)
        if not priors:
            return Constant(np.zeros(0)), coordinates
        is_free = is_unbounded(priors)
        free, bounded = np.flatnonzero(is_free), np.flatnonzero(~is_free)
        start = np.array([prior.centre for prior in priors]) * self.is_intercept
        if isinstance(log_unit, Constant):
            start /= np.exp(log_unit.storage[0, 0])
        claimed = builder.claim(start[free])
        coordinates[free] = coordinates_of(claimed)
        unit = np.ones(len(priors))
        for term in self.terms:
            unit[term.coefficients] = term.sampling_units()
        values = claimed * unit[free] if (unit != 1).any() else claimed
        if log_unit is not ZERO:
            values = values * exp(log_unit)
            builder.add(log_unit * len(free))
        pieces = [(free, values)]
        if len(bounded):
            expected = 0.5 * np.array([self.coefficients[j].typical_effect for j in bounded])
            pieces.append((bounded, supported(builder, [priors[j] for j in bounded], expected)))
        return in_order(pieces), coordinates

    def evaluate(self, tables: Tables, rows: Encoded, block: Ints, groups: Groups) -> Floats:
        """Return its value in some of the rows, as (block, padded samples)."""
        out = np.zeros((len(block), tables.width))
        for term in self.terms:
            term.add_values(out, tables, rows[term], block, groups)
        return out

    def sd_between_groups(self, tables: Tables, rows: Encoded, block: Ints) -> Floats:
        """Return the sd of that value between new groups. Rows that all share it get one row."""
        slopes = [rows[term].slopes[block] for term in self.groupings]
        block = block[:1] if all((each == each[0]).all() for each in slopes) else block
        variance = np.zeros((len(block), tables.width))
        for term in self.groupings:
            term.add_variance(variance, tables, rows[term], block)
        return np.sqrt(variance.clip(min=0))

    def slopes_in(self, places: list[int], values: Values, rows: Encoded) -> Floats:
        """Return what multiplies some coefficients in each row, as (rows, places).

        `values` has one sample of the terms' other parameters.
        """
        # In the last sample every coefficient is 0, which leaves what the terms add without them.
        values = {name: np.repeat(each, len(places) + 1, axis=-1) for name, each in values.items()}
        values[self.coef] = 1.0 * (np.arange(len(self.coefficients))[:, None] == [*places, -1])
        tables = Tables(values, len(places) + 1, seed=0)
        owners = [term for term in self.terms if values[self.coef][term.coefficients].any()]
        added = np.sum([term.matrix(rows[term]) @ term.weights(tables) for term in owners], axis=0)
        return np.asarray(added[:, :-1] - added[:, -1:])

    def span(self, rows: Encoded) -> list[csr_array]:
        """Return matrices whose columns together span all that its parameters can add."""
        return [term.matrix(rows[term]) for term in self.terms if not self._is_known(term)]

    def known_part(self, rows: Encoded) -> Floats:
        """Return what the terms that have no parameters add in each row."""
        value, nothing = np.zeros(len(rows.cut_group)), Tables({}, 1, seed=0)
        for term in filter(self._is_known, self.terms):
            value += term.matrix(rows[term]) @ term.weights(nothing)[:, 0]
        return value

    def _is_known(self, term: Term[Any]) -> bool:
        has_parameters = self.coefficients[term.coefficients] or list(term.parameters())
        return term is not self.fixed and not has_parameters

    def at_baseline(self, values: ByName, samples: int) -> Floats:
        """Return the baseline respondent's value in each sample."""
        tables, value = Tables(values, samples, seed=0), np.zeros(samples)
        for term in self.terms:
            if (means := term.column_means()) is not None:
                value += np.einsum("i,is->s", means, term.weights(tables))
        return value

    def _without_intercepts(self, values: Values) -> Floats:
        """Return the baseline respondent's value if every intercept were 0."""
        coef = values[self.coef] * ~self.is_intercept[:, None]
        return self.at_baseline(values | {self.coef: coef}, coef.shape[-1])

    def draw_prior(self, drawn: PriorDraws) -> None:
        for term in self.terms:
            term.draw_prior(drawn)
        if self.coefficients:
            coef = draw_each(drawn.rng, self.coef, drawn.priors.of(self.coef), drawn.samples)
            drawn.values[self.coef] = coef
            coef[self.judged_at_baseline(drawn.priors)] -= self._without_intercepts(drawn.values)

    def log_prior(self, priors: Priors, values: Values) -> Iterator[Floats]:
        if self.coefficients:
            judged = values[self.coef]
            if (at_baseline := self.judged_at_baseline(priors)).any():
                judged = judged + at_baseline[:, None] * self._without_intercepts(values)
            yield log_density_at(priors.of(self.coef), judged)
        for term in self.terms:
            yield from term.log_prior(priors, values)


def _sum(nodes: list[Node]) -> Node:
    """Return the sum of scalars: ZERO itself if they all are, so that work can be skipped."""
    present = [node for node in nodes if node is not ZERO]
    return total(present) if present else ZERO
