"""Design matrices in a form fit for tests of rank and separation."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, hstack

from ordinalis.arrays import Bools, Ints
from ordinalis.data.identifiability.subject import Partition, Side, Subject
from ordinalis.data.terms.factors import Numbers
from ordinalis.spec.formula import Factor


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


def indicators(parts: Partition) -> csr_array:
    """Return the (cells, parts) matrix of 0 and 1."""
    size = len(parts.code)
    return csr_array((np.ones(size), parts.code, np.arange(size + 1)), (size, len(parts.labels)))


def fixed_columns(subject: Subject, side: Side) -> Columns:
    """Return the fixed columns, then each monotonic term as equal steps.

    Numeric factors are centred wherever that leaves the span unchanged. Without this, a predictor
    around 1e9 would look like a constant, and its interaction with a factor like that factor.
    """
    layout, coding = side.layout, side.encoder.fixed
    terms = {frozenset(part.factor for part in each.parts) for each in coding.products}
    if not subject.design.spec.pinned or any(c.carries_level for c in layout.columns):
        terms.add(frozenset())
    movable: dict[Factor, Numbers] = {
        factor: coded
        for factor, coded in coding.factors.items()
        if isinstance(coded, Numbers)
        and not coded.indicator
        and all(term - {factor} in terms for term in terms)
    }
    matrix = side.rows.fixed
    # Centring costs a second encoding, and matters only when an offset dwarfs the variation.
    is_far = any((np.abs(c.mean) > 100 * np.array(c.sd)).any() for c in movable.values())
    if is_far and side.encoder.centre is None:
        values = side.encoder.values(subject.table)
        values |= {factor: values[factor] - np.array(c.mean) for factor, c in movable.items()}
        matrix = coding.matrix(values, matrix.shape[0])
    if layout.monotonic:
        ranks = csr_array(np.column_stack(side.rows.rank).astype(float))
        matrix = hstack([matrix, ranks], format="csr")
    names = list(layout.coefficients)
    return Columns(matrix, names, [f"{side.prefix}coef"] * len(names))


def effect_columns(side: Side, grouping: int, chosen: Bools) -> Columns:
    """Return a column for each group and each chosen term of a grouping."""
    found, code = side.layout.groupings[grouping], side.rows.level[grouping]
    terms = [term.name for term, wanted in zip(found.terms, chosen, strict=True) if wanted]
    index = code[:, None].astype(np.int64) * len(terms) + np.arange(len(terms))
    values = side.rows.slopes[grouping][:, chosen]
    starts = np.arange(len(code) + 1) * len(terms)
    key = f"{side.prefix}effect_{found.name}"
    names = [f"{key}[{level}, {term}]" for level in found.levels for term in terms]
    matrix = csr_array((values.ravel(), index.ravel(), starts), (len(code), len(names)))
    return Columns(matrix, names, [key] * len(names))
