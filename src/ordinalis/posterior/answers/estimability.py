"""Which rows the data can answer for: not, say, a combination of levels that never occurs.

A row's prediction is estimable if its fixed columns are a linear combination of the data's.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, hstack

from ordinalis.arrays import Bools, Floats
from ordinalis.formula.coding import Coding
from ordinalis.formula.dependence import dependence
from ordinalis.formula.ingredients import ingredients
from ordinalis.model.design import Design
from ordinalis.model.part import Encoded

_TOLERANCE = 1e-12  # of a column's sum of squares, left after removing the other columns
_LEAST_REACH = 1e-4  # along a free direction, in columns' root mean squares: far above rounding


@dataclass(frozen=True)
class _FreeDirections:
    """The combinations of an intercept and some coefficients that change no row of the data."""

    centre: Floats
    directions: Floats  # (1 + columns, directions)
    involved: Bools  # the coefficients that they move
    sources: frozenset[str]  # the table's columns behind those

    @classmethod
    def of(cls, matrix: csr_array, coding: Coding) -> "_FreeDirections":
        rows, width = matrix.shape
        # Centring the columns that have no zeros keeps their digits, and the matrix sparse.
        is_full = np.bincount(matrix.indices, minlength=width) == rows
        centre = np.r_[0, is_full * matrix.mean(axis=0)]
        whole = _centred(matrix, centre)
        gram = (whole.T @ whole).toarray() / rows
        size = np.sqrt(gram.diagonal())
        size[size == 0] = 1.0
        kept, redundant, weights = dependence(gram / size / size[:, None], _TOLERANCE)
        directions = np.empty((width + 1, len(redundant)))
        directions[kept], directions[redundant] = weights, -np.eye(len(redundant))
        involved = np.abs(directions[1:]).max(axis=1, initial=0) > _LEAST_REACH
        parts = (
            part
            for own, used in zip(ingredients(coding), involved, strict=True)
            if used
            for part in own
        )
        sources = frozenset(column for part in parts for column in part.columns)
        return cls(centre, directions / size[:, None], involved, sources)

    def move(self, matrix: csr_array) -> Bools:
        """Return the rows that some direction changes."""
        # A generic combination of the directions changes every row that any of them does.
        mixed = self.directions @ np.random.default_rng(0).normal(
            size=(self.directions.shape[1], 2)
        )
        reach = _centred(matrix, self.centre) @ mixed
        return np.asarray(np.abs(reach).max(axis=1) > _LEAST_REACH)


def _centred(matrix: csr_array, centre: Floats) -> csr_array:
    """Return an intercept and the columns, less `centre`."""
    ones = csr_array(np.ones((matrix.shape[0], 1)))
    return csr_array(hstack([ones, matrix], format="csr") - ones @ csr_array(centre[None]))


class Estimability:
    """What the fixed columns of a design's location and scale leave undetermined."""

    def __init__(self, design: Design) -> None:
        self._terms = [predictor.fixed for predictor in design.encoding.predictors]
        self._free = [_FreeDirections.of(design.rows[term], term.coding) for term in self._terms]
        columns, involved = design.encoding.location.columns, self._free[0].involved
        self.unfixed_coefficients = [columns[j].name for j in np.flatnonzero(involved)]
        self._label = design.cells.label
        self._columns = [
            column
            for column in design.spec.predictors
            if any(column in free.sources for free in self._free)
        ]

    def unfixed(self, rows: Encoded) -> Bools:
        """Return the rows whose predictions the data do not fix."""
        location, scale = (f.move(rows[t]) for f, t in zip(self._free, self._terms, strict=True))
        return location | scale

    def example(self, row: pd.Series) -> str:
        """Return "a = m with b = y", for a row that is not fixed."""
        return " with ".join(
            f"{name} = {self._label(name, row[name])}" for name in self._columns if name in row
        )
