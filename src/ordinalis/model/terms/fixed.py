"""Fixed effects: the design matrix of a formula's plain terms and their interactions."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
from scipy.sparse import csr_array

from ordinalis.arrays import Floats, Ints
from ordinalis.formula.coding import Coding, code_terms
from ordinalis.formula.columns import Column
from ordinalis.formula.factors import Categories, Numbers, positions
from ordinalis.formula.limits import MAX_COLUMNS, require_columns
from ordinalis.formula.parser import RightHandSide
from ordinalis.formula.transforms import Table
from ordinalis.formula.uses import factor_uses
from ordinalis.io.reduction.predictors import Use
from ordinalis.model.density.design_matrix import DesignMatrix, WideTerm
from ordinalis.model.density.target import FEW_LEVELS
from ordinalis.model.findings import Partition
from ordinalis.model.priors.scalars import prior_widths
from ordinalis.model.tables import Tables
from ordinalis.model.terms.base import (
    TERMS,
    Assembly,
    Contribution,
    SampledCoefficients,
    Term,
    Training,
)

_FAR_ORIGIN = 100  # sds from 0 to a predictor's mean, past which tests of rank lose their digits


@TERMS.register
@dataclass(frozen=True, eq=False)
class FixedTerm(Term[csr_array]):
    """All the fixed columns of one predictor. Every predictor has one, if need be with none."""

    coding: Coding
    columns: tuple[Column, ...]
    centre: Floats | None  # subtracted from the non-indicator columns
    wide: tuple[WideTerm, ...]
    spans_constant: bool  # with the cuts, if those play the part of an intercept

    @classmethod
    def uses(cls, formula: RightHandSide) -> Iterable[tuple[str, Use]]:
        return factor_uses(factor for term in formula.terms for factor in term)

    @classmethod
    def learn(cls, training: Training) -> Iterator[tuple["FixedTerm", csr_array]]:
        formula, count, centred = training.formula, training.count, training.role.is_log
        # Where the cuts are the intercept, it still anchors the factors, but gets no column.
        intercept = [()] if formula.intercept or not training.needs_intercept else []
        products = code_terms([*intercept, *formula.terms], training.factors)
        products = products if training.needs_intercept else products[1:]
        coding = Coding(products, training.factors, training.transforms, 2 if centred else math.inf)
        require_columns(coding.widths(), MAX_COLUMNS, "The model")
        values = coding.evaluate(training.table)
        matrix = coding.matrix(values, len(count))
        columns = coding.columns(matrix, values, count, trim_baseline=training.trims_baseline)
        # The default prior of an intercept applies at the mean of the other columns, not at 0.
        columns = tuple(
            replace(c, unit=1.0, sd_unit=1.0) if c.carries_level and not c.sd else c
            for c in columns
        )
        centre = None
        if centred and not all(column.indicator for column in columns):
            centre = np.array([column.mean for column in columns])
            matrix = coding.matrix(values, len(count), centre)
            columns = tuple(c if c.indicator else replace(c, baseline=0.0) for c in columns)
        training.claim_coefficients(columns)
        wide = tuple(_wide_terms(coding, columns, matrix))
        spans = not training.needs_intercept or any(c.carries_level for c in columns)
        yield cls(training.role, "fixed", coding, columns, centre, wide, spans), matrix

    def encode(self, table: Table, size: int, *, ignore_groups: bool = False) -> csr_array:
        return self.coding.matrix(self.coding.evaluate(table), size, self.centre)

    @property
    def coefficients(self) -> slice:
        return slice(0, len(self.columns))

    def sampling_units(self) -> Floats:
        units = np.ones(len(self.columns))
        for term in self.wide:
            units[term.positions] = [self.columns[j].typical_effect for j in term.positions]
        return units

    def build(self, assembly: Assembly, rows: csr_array, coef: SampledCoefficients) -> Contribution:
        if not self.columns:
            return Contribution()
        is_free = coef.coordinates >= 0
        for term in self.wide:
            index = coef.coordinates[term.positions[is_free[term.positions]]]
            assembly.builder.by_level(("fixed", term.factor), index[None])
        matrix = DesignMatrix(
            rows, self.columns, self.wide, assembly.cells.count, centres=assembly.centres
        )
        natural = matrix.add_to(assembly.summands, coef.values, is_free, prior_widths(coef.priors))
        return Contribution(
            natural,
            removed=matrix.mean_effect(natural, matrix.centred),
            left=matrix.mean_effect(natural, ~matrix.centred),
            slopes=matrix.mean_effect(natural, ~matrix.is_level),
        )

    def matrix(self, rows: csr_array) -> csr_array:
        return rows

    def weights(self, tables: Tables) -> Floats:
        return tables.table(self.role.variable("coef"))[self.coefficients]

    def column_means(self) -> Floats | None:
        return np.array([column.baseline for column in self.columns]) if self.columns else None

    def coefficient_matrix(self, rows: csr_array, table: Table) -> csr_array:
        """Numeric factors far from 0 are centred wherever that leaves the span unchanged.

        Otherwise a predictor around 1e9 would look like a constant, and its interaction with a
        factor like that factor.
        """
        terms = {frozenset(part.factor for part in each.parts) for each in self.coding.products}
        if self.spans_constant:
            terms.add(frozenset())
        movable = {
            factor: coded
            for factor, coded in self.coding.used_factors.items()
            if isinstance(coded, Numbers)
            and not coded.indicator
            and all(term - {factor} in terms for term in terms)
        }
        is_far = any(
            (np.abs(c.mean) > _FAR_ORIGIN * np.array(c.sd)).any() for c in movable.values()
        )
        if not is_far or self.role.is_log:
            return rows
        values = self.coding.evaluate(table)
        values |= {factor: values[factor] - np.array(c.mean) for factor, c in movable.items()}
        return self.coding.matrix(values, rows.shape[0])

    def factors(self, table: Table) -> Iterator[tuple[Partition, Ints]]:
        terms = np.array([column.term for column in self.columns])
        for product in self.coding.products:
            if len(product.parts) != 1:
                continue
            coded = self.coding.factors[product.parts[0].factor]
            if not coded.indicator or coded.stored(False) > 1:
                continue
            values = self.coding.transforms.evaluate(coded.name, coded.expression, table)
            if isinstance(coded, Categories):
                labels, code = coded.levels, positions(values, coded.levels, coded.name)
            else:
                labels, code = ("0", "1"), coded.block(values, False).value.astype(np.int32).ravel()
            yield Partition(product.term, labels, code), np.flatnonzero(terms == product.term)


def _wide_terms(coding: Coding, columns: tuple[Column, ...], rows: csr_array) -> Iterator[WideTerm]:
    """Yield each factor with many levels, and each set of slopes for those levels."""
    parts = {product.term: product.parts for product in coding.products}
    for name, run in groupby(range(len(columns)), lambda position: columns[position].term):
        own = np.array(list(run))
        if len(own) > FEW_LEVELS and np.diff(rows[:, own].indptr).max() == 1:
            factors = sorted((coding.factors[f] for f, _ in parts[name]), key=lambda f: f.indicator)
            yield WideTerm(own, factors[-1].name)
