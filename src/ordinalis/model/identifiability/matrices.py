"""Design matrices in a form fit for tests of rank and separation."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, hstack

from ordinalis.arrays import Bools, Ints
from ordinalis.model.identifiability.audit import Audit, Side
from ordinalis.model.terms.group import GroupTerm


@dataclass(frozen=True)
class Columns:
    """Some columns of a linear predictor, with the name and the prior's key of each."""

    matrix: csr_array
    names: list[str]
    keys: list[str]

    def take(self, chosen: Ints) -> "Columns":
        if len(chosen) == len(self.names):
            return self
        names, keys = [self.names[j] for j in chosen], [self.keys[j] for j in chosen]
        return Columns(self.matrix[:, chosen], names, keys)

    def beside(self, other: "Columns") -> "Columns":
        matrix = hstack([self.matrix, other.matrix], format="csr")
        return Columns(matrix, self.names + other.names, self.keys + other.keys)


def fixed_columns(audit: Audit, side: Side) -> Columns:
    """Return a column for each coefficient of a predictor."""
    predictor, rows, table = side.predictor, audit.design.rows, audit.evidence.table
    by_term = [term.coefficient_matrix(rows[term], table) for term in predictor.terms]
    matrices = [matrix for matrix in by_term if matrix is not None]
    matrix = matrices[0] if len(matrices) == 1 else hstack(matrices, format="csr")
    names = [column.name for column in predictor.coefficients]
    return Columns(matrix, names, [predictor.coef] * len(names))


def effect_columns(audit: Audit, grouping: GroupTerm, chosen: Bools) -> Columns:
    """Return a column for each group and each chosen term of a grouping."""
    names = audit.design.encoding.parameters[grouping.effect].variable.element_names()
    matrix = grouping.matrix(audit.design.rows[grouping])
    every = Columns(matrix, names, [grouping.effect] * len(names))
    return every.take(np.flatnonzero(np.tile(chosen, len(grouping.levels))))
