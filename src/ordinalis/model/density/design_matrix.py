"""A design matrix times its coefficients, in coordinates free of the columns' units and origins."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ordinalis.arrays import Bools, Floats, Ints
from ordinalis.engine.graph import ZERO, Node, concatenate
from ordinalis.engine.linear import Linear, matmul
from ordinalis.formula.columns import Column
from ordinalis.model.density.summands import Summands, distinct_pairs, distinct_rows

_INFORMATION = 0.3  # that one answer carries about its location, roughly
_LEAST_STRENGTH = 1e-7  # keeps collinear columns under flat priors invertible


class WideTerm(NamedTuple):
    """Many columns, of which each row has one at most. They are looked up, and never centred."""

    positions: Ints
    factor: str  # whose levels they belong to


class DesignMatrix:
    """With `centres`, columns lose their baseline value, for an intercept or the cuts to add."""

    def __init__(
        self,
        matrix: csr_array,
        columns: Sequence[Column],
        wide: Sequence[WideTerm],
        count: Floats,
        *,
        centres: bool,
    ) -> None:
        self.matrix, self.count, self.wide = matrix.tocsc(), count, wide
        self.mean = np.array([column.baseline for column in columns])
        self.unit = np.array([column.typical_effect for column in columns])
        self.is_level = np.array([column.carries_level for column in columns])
        self.is_indicator = np.array([column.indicator for column in columns])
        is_wide = np.zeros(len(columns), dtype=bool)
        for term in wide:
            is_wide[term.positions] = True
        self.centred = centres & ~self.is_level & ~is_wide
        narrow = groupby(np.flatnonzero(~is_wide).tolist(), lambda position: columns[position].term)
        self.narrow = [np.array(list(run)) for _, run in narrow]

    def add_to(self, summands: Summands, sampled: Node, is_free: Bools, widths: Floats) -> Node:
        """Add the product, and return the coefficients that `sampled` stands for.

        Those that are free of bounds are mixed, by a map that allows for their priors' `widths`.
        """
        coef = self._add_narrow(summands, sampled, is_free, widths)
        for term in self.wide:
            self._add_wide(summands, sampled[term.positions], term.positions)
        return coef

    def mean_effect(self, coef: Node, chosen: Bools) -> Node:
        """Return the effect of the chosen columns at the baseline."""
        weights = self.mean * chosen
        return coef.dot(weights) if weights.any() else ZERO

    def _add_wide(self, summands: Summands, coef: Node, term: Ints) -> None:
        entries = self.matrix[:, term].tocoo()
        index, value = np.full(len(self.count), len(term)), np.zeros(len(self.count))
        index[entries.row], value[entries.row] = entries.col, entries.data
        table = coef if entries.nnz == len(index) else concatenate([coef, 0.0])
        if (entries.data == 1).all():
            summands.lookups.append((table, index))
        else:
            summands.slopes.append((table, index, value))

    def _columns(self, positions: Ints, cells: Ints | None = None) -> Floats:
        block = self.matrix[:, positions]
        values = (block if cells is None else block.tocsr()[cells]).toarray()
        return values - self.mean[positions] * self.centred[positions]

    def _add_narrow(
        self, summands: Summands, sampled: Node, is_free: Bools, widths: Floats
    ) -> Node:
        """Add the terms with few columns, and return the coefficients that `sampled` stands for."""
        mixed = [t[is_free[t]] for t in self.narrow if not self.is_indicator[t[0]]]
        numeric = np.concatenate([np.zeros(0, np.intp), *mixed])
        plain = [t if self.is_indicator[t[0]] else t[~is_free[t]] for t in self.narrow]
        plain = [term for term in plain if len(term)]
        tables = [_Table(distinct_rows(self.matrix[:, term]), [term]) for term in plain]
        coef = sampled
        whitened: Floats = np.zeros((len(self.count), 0))
        if len(numeric):
            indicators = [t[is_free[t]] for t in plain]
            positions = np.concatenate([*indicators, numeric])
            whitened, to_coef = self._decorrelate(positions[: -len(numeric)], numeric, widths)
            row, column = np.repeat(positions, len(numeric)), np.tile(numeric, len(positions))
            kept = np.ones(sampled.size)
            kept[numeric] = 0
            entries = [(sampled, row, column, to_coef.ravel())]
            coef = Linear(sampled.size, entries=entries, base=sampled * kept)
            tables.append(_Table(distinct_rows(self.matrix[:, positions]), [numeric]))

        for table in _joined(tables):
            positions = np.concatenate(table.terms)
            index, example = table.patterns
            cells = example if table.is_worthwhile else None
            blocks = [
                whitened[example if table.is_worthwhile else slice(None)]
                if term is numeric
                else self._columns(term, cells)
                for term in table.terms
            ]
            if table.is_worthwhile:
                summands.lookups.append((matmul(np.hstack(blocks), sampled[positions]), index))
            else:
                summands.dense.append((sampled[positions], np.hstack(blocks)))
        return coef

    def _decorrelate(
        self, indicators: Ints, numeric: Ints, widths: Floats
    ) -> tuple[Floats, Floats]:
        """Return numeric columns made orthogonal to the indicators and each other, prior included.

        The second matrix maps their weights to the changes in the indicators' coefficients, then to
        the numeric coefficients.
        """
        weight = self.count / self.count.sum()
        strength = 1 / widths / np.sqrt(_INFORMATION * self.count.sum())
        strength = np.hypot(strength * ~self.is_level, _LEAST_STRENGTH / self.unit)
        columns = self._columns(numeric)
        sparse = self.matrix[:, indicators]
        mean = self.mean[indicators] * self.centred[indicators]
        gram = (sparse.T @ (sparse * weight[:, None])).toarray() + np.diag(
            strength[indicators] ** 2
        )
        shares = weight @ sparse
        gram += np.outer(mean, mean) - np.outer(mean, shares) - np.outer(shares, mean)
        cross = sparse.T @ (columns * weight[:, None]) - np.outer(mean, weight @ columns)
        slopes = np.linalg.solve(gram, cross)
        columns -= sparse @ slopes - mean @ slopes
        priors = [slopes * strength[indicators, None], np.diag(strength[numeric])]
        stacked = np.vstack([columns * np.sqrt(weight)[:, None], *priors]) * self.unit[numeric]
        to_coef = np.linalg.inv(np.linalg.qr(stacked, mode="r")) * self.unit[numeric, None]
        return columns @ to_coef, np.vstack([-slopes @ to_coef, to_coef])


@dataclass(frozen=True)
class _Table:
    """Terms whose sum is computed once for each distinct row, and then looked up."""

    patterns: tuple[Ints, Ints]
    terms: list[Any]

    @property
    def is_worthwhile(self) -> bool:
        cells, distinct = map(len, self.patterns)
        columns = sum(map(len, self.terms))
        return distinct * columns <= cells or 2 * distinct <= cells


def _joined(tables: list[_Table]) -> list[_Table]:
    """Join neighbouring tables while that saves work, and all those that are not worthwhile."""
    joined: list[_Table] = []
    for table in sorted(tables, key=lambda table: not table.is_worthwhile):
        if joined:
            last = joined[-1]
            both = _Table(
                distinct_pairs(last.patterns[0], table.patterns[0]), last.terms + table.terms
            )
            cells, distinct = map(len, both.patterns)
            if not last.is_worthwhile or distinct * sum(map(len, both.terms)) <= 2 * cells:
                joined[-1] = both
                continue
        joined.append(table)
    return joined
