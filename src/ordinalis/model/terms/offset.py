"""`offset(x)`: a column whose coefficient is known to be 1, such as the log of a length of time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ordinalis.arrays import Floats
from ordinalis.engine.graph import ZERO, Constant
from ordinalis.errors import DataError
from ordinalis.formula.expressions import Expression, Special
from ordinalis.formula.parser import RightHandSide
from ordinalis.formula.transforms import Table, Transforms, as_numbers
from ordinalis.formula.uses import uses_in
from ordinalis.io.reduction.predictors import Use
from ordinalis.model.density.summands import distinct
from ordinalis.model.tables import Tables
from ordinalis.model.terms.base import (
    TERMS,
    Assembly,
    Contribution,
    SampledCoefficients,
    Term,
    Training,
)


@TERMS.register
@dataclass(frozen=True, eq=False)
class OffsetTerm(Term[csr_array]):
    """Its rows are one column of values."""

    expression: Expression
    transforms: Transforms
    mean: float  # over the answers

    special = Special("offset")
    noun = "offsets"

    @classmethod
    def uses(cls, formula: RightHandSide) -> Iterator[tuple[str, Use]]:
        for call in formula.calls_of("offset"):
            yield from uses_in(call.argument, "numbers")

    @classmethod
    def learn(cls, training: Training) -> Iterator[tuple["OffsetTerm", csr_array]]:
        transforms, count = training.transforms, training.count
        for call in training.formula.calls_of("offset"):
            values = transforms.evaluate(call.name, call.argument, training.table, count)
            rows = _as_column(call.name, values)
            mean = float((count @ rows)[0] / count.sum())
            yield cls(training.role, call.name, call.argument, transforms, mean), rows

    def encode(self, table: Table, size: int, *, ignore_groups: bool = False) -> csr_array:
        return _as_column(self.name, self.transforms.evaluate(self.name, self.expression, table))

    def build(self, assembly: Assembly, rows: csr_array, coef: SampledCoefficients) -> Contribution:
        values, mean = rows.toarray()[:, 0], Constant(self.mean)
        index, example = distinct(values)
        table = values[example] - self.mean if assembly.centres else values[example]
        assembly.summands.lookups.append((Constant(table), index))
        removed, left = (mean, ZERO) if assembly.centres else (ZERO, mean)
        return Contribution(removed=removed, left=left, slopes=mean)

    def matrix(self, rows: csr_array) -> csr_array:
        return rows

    def weights(self, tables: Tables) -> Floats:
        return np.ones((1, tables.samples))

    def column_means(self) -> Floats:
        return np.array([self.mean])


def _as_column(name: str, values: Floats | pd.Categorical) -> csr_array:
    numbers = as_numbers(values)
    if isinstance(numbers, pd.Categorical) or numbers.ndim > 1:
        raise DataError(f"{name} needs one column of numbers.")
    return csr_array(numbers[:, None])
