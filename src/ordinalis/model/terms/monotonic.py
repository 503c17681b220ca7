"""`mo(x)`: an effect that moves one way through ordered levels (Bürkner and Charpentier, 2020)."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ordinalis.advice import argument
from ordinalis.arrays import Floats, Ints
from ordinalis.engine.functions import exp, inverse_root, log
from ordinalis.engine.graph import ZERO, concatenate
from ordinalis.engine.linear import cumsum
from ordinalis.errors import DataError, FormulaError
from ordinalis.formula.columns import Column
from ordinalis.formula.expressions import Special
from ordinalis.formula.factors import labelled, require_variation
from ordinalis.formula.limits import MAX_COLUMNS, require_columns
from ordinalis.formula.parser import RightHandSide
from ordinalis.formula.transforms import Table, Values as ColumnValues
from ordinalis.io.levels.answers import read_answers, read_scale
from ordinalis.io.levels.numeric_scales import far_codes
from ordinalis.io.levels.scales import infer_scale
from ordinalis.io.reduction.predictors import Use
from ordinalis.io.values import listing, number_of
from ordinalis.model.density.simplex import log_steps
from ordinalis.model.density.summands import indicators
from ordinalis.model.density.target import ModeHint
from ordinalis.model.findings import Evidence, Finding, identifier_findings
from ordinalis.model.part import PriorDraws
from ordinalis.model.priors.assignment import Parameter, Priors
from ordinalis.model.priors.defaults import Defaults
from ordinalis.model.priors.dirichlet import draw_simplex, log_powers
from ordinalis.model.tables import Groups, Tables, Values, add_groups
from ordinalis.model.terms.base import (
    TERMS,
    Assembly,
    Contribution,
    SampledCoefficients,
    Term,
    Training,
)
from ordinalis.model.variables import Variable
from ordinalis.words import quote

# Over the square root of the answers. Between two halves of them, a logit coefficient has a
# standard error of about 3.6 over that root, so this is about three: enough to choose the steps.
_JUST_EVIDENT = 10.0
_PRIOR_ANSWERS = 2.0  # the default prior is worth about these, each a unit of height from the mean


@TERMS.register
@dataclass(frozen=True, eq=False)
class MonotonicTerm(Term[Ints]):
    """Its effect at level j is coef * sum(steps[:j]). Its rows are their levels, from 0."""

    column: str
    levels: tuple[str, ...]
    shares: Floats  # of the answers at each level
    position: slice
    defaults: Defaults

    special = Special("mo", options=("levels",), takes_expression=False)
    noun = "ordered predictors"

    @classmethod
    def uses(cls, formula: RightHandSide) -> Iterator[tuple[str, Use]]:
        columns = [call.column for call in formula.calls_of("mo")]
        for call in formula.calls_of("mo"):
            if columns.count(call.column) > 1:
                raise FormulaError(f"mo({quote(call.column)}) appears twice in the formula.")
            yield call.column, "labels" if "levels" in call.options else "order"

    @classmethod
    def learn(cls, training: Training) -> Iterator[tuple["MonotonicTerm", Ints]]:
        for call in training.formula.calls_of("mo"):
            name, values = f"mo({quote(call.column)})", training.table[call.column]
            levels = _read_order(name, call.column, values, call.options.get("levels"))
            rank = _ranks(values, levels, name)
            shares = np.bincount(rank, training.count, len(levels)) / training.count.sum()
            # Like an indicator's, its coefficient is the whole effect from one end to the other.
            whole = Column(
                name, name, True, False, mean=0, sd=0.5, baseline=0, sources=(call.column,)
            )
            position = training.claim_coefficients([whole])
            term = cls(
                training.role, name, call.column, levels, shares, position, training.defaults
            )
            yield term, rank

    def encode(self, table: Table, size: int, *, ignore_groups: bool = False) -> Ints:
        return _ranks(table[self.column], self.levels, self.name)

    @property
    def coefficients(self) -> slice:
        return self.position

    @property
    def steps(self) -> str:
        """The name of the variable that holds each step's share of the effect."""
        return self.role.variable(f"steps_{self.column}")

    def parameters(self) -> Iterator[Parameter]:
        labels = tuple(f"{a}|{b}" for a, b in pairwise(self.levels))
        dims = (self.role.variable(f"{self.column}_step"),)
        constant = np.ones(1, dtype=bool) if len(labels) == 1 else None
        variable = Variable(self.steps, dims, (labels,), constant=constant, domain="simplex")
        default = {len(labels): self.defaults.shares(len(labels))}
        yield Parameter(variable, ("shares",), default_by_size=default)

    def _alpha(self, priors: Priors) -> Floats:
        return priors.alpha(self.steps, len(self.levels) - 1)

    def build(self, assembly: Assembly, rows: Ints, coef: SampledCoefficients) -> Contribution:
        builder = assembly.builder
        steps = exp(log_steps(builder, self._alpha(assembly.priors), self.shares))
        builder.reported[self.steps] = steps
        heights, answers = concatenate([0.0, cumsum(steps)]), assembly.cells.count.sum()
        whole = coef.values
        if steps.size > 1 and coef.coordinates[0] >= 0:
            # The data fix how far the effect spreads the answers, whichever steps it takes. Where
            # an end level is rare, the whole effect is that times anything.
            centred = heights - heights.dot(self.shares)
            variance = (centred * centred).dot(self.shares) + _PRIOR_ANSWERS / answers
            per_spread = inverse_root(variance * (1 / (0.25 + _PRIOR_ANSWERS / answers)))
            whole = whole * per_spread
            builder.add(log(per_spread))
        effects = heights * whole
        mean = effects.dot(self.shares)
        assembly.summands.lookups.append((effects - mean if assembly.centres else effects, rows))
        # An effect that rises and then falls is fitted by its rise, or by its fall.
        size = min(1.0, _JUST_EVIDENT / np.sqrt(answers))
        builder.mode_hints += [ModeHint(whole, size), ModeHint(whole, -size)]
        removed, left = (mean, ZERO) if assembly.centres else (ZERO, mean)
        return Contribution(whole, removed, left, slopes=mean)

    def matrix(self, rows: Ints) -> csr_array:
        return indicators(rows, len(self.levels))

    def weights(self, tables: Tables) -> Floats:
        def effects() -> Floats:
            steps = tables.table(self.steps, len(self.levels) - 1)
            climbed = np.vstack([np.zeros(tables.samples), steps.cumsum(axis=0, dtype=float)])
            return climbed * self.coef_draws(tables.values)

        return tables.once(self, effects)

    def column_means(self) -> Floats:
        return self.shares

    def keys(self, rows: Ints, groups: Groups) -> Iterable[Any]:
        return [rows]

    def add_values(
        self, out: Floats, tables: Tables, rows: Ints, block: Ints, groups: Groups
    ) -> None:
        add_groups(out, self.weights(tables), rows[block], np.ones(len(block)))

    def coefficient_matrix(self, rows: Ints, table: Table) -> csr_array:
        return csr_array(rows[:, None].astype(float))  # as equal steps

    @property
    def ordered_columns(self) -> dict[str, tuple[str, ...]]:
        return {self.column: self.levels}

    @property
    def has_two_directions(self) -> bool:
        return True

    def findings(self, rows: Ints, evidence: Evidence) -> Iterator[Finding]:
        remedy = "Write an identifier as (1 | id), and a measurement as x or s(x)."
        size = len(self.levels), evidence.cells.count.sum()
        return identifier_findings("mo()", self.column, *size, remedy)

    def draw_prior(self, drawn: PriorDraws) -> None:
        drawn.values[self.steps] = draw_simplex(drawn.rng, self._alpha(drawn.priors), drawn.samples)

    def log_prior(self, priors: Priors, values: Values) -> Iterator[Floats]:
        yield log_powers(self._alpha(priors) - 1, values[self.steps])


def _read_order(name: str, column: str, values: ColumnValues, given: Any) -> tuple[str, ...]:
    """Return a predictor's levels, whose order is read as that of an answer is."""
    labels = labelled(values)
    require_variation(column, labels)
    require_columns({name: len(labels.categories) - 1}, MAX_COLUMNS, "The model")
    if given is not None:
        return read_scale(pd.Series([], name=column), levels=given).labels
    # Words were put in order when their table was read, and keep their unused levels. What is
    # left is read by its codes alone, as it was for fits saved in format 1.
    if isinstance(values, pd.Categorical) and values.ordered:
        return tuple(values.categories)
    texts = labels.categories.tolist()
    try:
        if stray := far_codes([n for text in texts if (n := number_of(text)) is not None]):
            raise DataError(f"{listing(stray)} may mean no answer.")
        return infer_scale(texts, column).labels
    except DataError as error:
        raise DataError(
            f"The order of {column!r} is not clear from its values, "
            f"{listing(labels.categories)}. List them from lowest to highest, as in "
            f"mo({quote(column)}, levels=[...]), and put any code for no answer in "
            f"{argument('missing')}."
        ) from error


def _ranks(values: ColumnValues, levels: tuple[str, ...], name: str) -> Ints:
    """Return each row's level, from 0. A value that is none of `levels` is an error."""
    labels = labelled(values)
    found = pd.Index(levels).get_indexer(labels.categories)
    for index in np.flatnonzero(found < 0):  # another spelling, such as "1" for "1 - Never"
        label = labels.categories[index]
        try:
            read = read_answers(pd.Series([label], name=name), levels=levels)
        except DataError:
            read = None
        if read is None or not 0 <= read.low[0] == read.high[0]:
            raise DataError(
                f"{name} has no level {label!r}: the model knows only {listing(levels)}. Correct "
                "the value, or list it in the levels of mo()."
            )
        found[index] = read.low[0]
    return found.astype(np.int32)[labels.codes]
