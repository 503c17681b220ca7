"""One linear predictor: learnt from the cells once, then applied to any rows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import pandas as pd

from ordinalis.arrays import Floats, Ints
from ordinalis.data.capacity import MAX_COLUMNS, MAX_SLOPES, require_columns, require_entries
from ordinalis.data.reduction.cells import group_rows
from ordinalis.data.terms.coding import Coding, code_terms
from ordinalis.data.terms.factors import CodedFactor, labelled, learn_factor
from ordinalis.data.terms.layout import Column, Grouping, Layout, Monotonic, Rows
from ordinalis.data.terms.monotonic import learn_monotonic, ranks
from ordinalis.data.terms.transforms import Table, Transforms, Values
from ordinalis.errors import FormulaError
from ordinalis.spec.formula import Factor, GroupTerm, Predictor


@dataclass(frozen=True)
class LinearEncoder:
    """Turns rows into the `Rows` of a `Layout`."""

    layout: Layout
    transforms: Transforms
    fixed: Coding
    centre: Floats | None  # subtracted from the non-indicator columns
    slopes: tuple[Coding, ...]  # for each grouping
    group_columns: tuple[tuple[str, ...], ...]  # for each grouping

    def values(self, table: Table) -> dict[Factor, Values]:
        """Return the value of each factor in each row."""
        return _evaluate(self.fixed.factors, self.transforms, table)

    def rows(self, table: Table, size: int, level: Sequence[Ints]) -> Rows:
        """Encode `table`, given each row's level in each grouping."""
        values = self.values(table)
        return Rows(
            self.fixed.matrix(values, size, self.centre),
            tuple(level),
            tuple(coding.matrix(values, size).toarray() for coding in self.slopes),
            _ranks(self.layout.monotonic, table),
        )


def learn_linear(
    predictor: Predictor,
    table: Table,
    count: Floats,
    *,
    pinned: bool,
    centred: bool,
    trim_baseline: bool = False,
) -> tuple[LinearEncoder, Rows]:
    """Return the encoder of `predictor`, and the rows of the cells that it learnt from.

    If `centred`, no value depends on the origin of a numeric predictor.
    """
    transforms, size = Transforms(), len(count)
    factors = {f: learn_factor(f, transforms, table, count) for f in predictor.factors}
    values = _evaluate(factors, transforms, table)

    # Unless they are pinned, the cuts are the intercept: it anchors factors, but gets no column.
    intercept = [()] if predictor.intercept or not pinned else []
    products = code_terms([*intercept, *predictor.terms], factors)
    fixed = Coding(products if pinned else products[1:], factors, 2 if centred else math.inf)
    require_columns(fixed.widths(), MAX_COLUMNS, "The model")
    matrix = fixed.matrix(values, size)
    columns = fixed.columns(matrix, values, count, trim_baseline=trim_baseline)
    # The default prior of an intercept applies at the mean of the other columns, not at 0.
    columns = tuple(
        replace(c, unit=1.0, sd_unit=1.0) if c.carries_level and not c.sd else c for c in columns
    )
    centre = np.array([column.mean for column in columns]) if centred else None
    if centred and not all(column.indicator for column in columns):
        matrix = fixed.matrix(values, size, centre)

    monotonic = tuple(
        learn_monotonic(term, table[term.column], count) for term in predictor.monotonic
    )
    _require_distinct([*columns, *monotonic])
    groups = list(predictor.groupings.values())
    learnt = [_learn_grouping(terms, factors, values, table, count, centred) for terms in groups]
    encoder = LinearEncoder(
        Layout(columns, tuple(each.grouping for each in learnt), monotonic),
        transforms,
        fixed,
        centre,
        tuple(each.coding for each in learnt),
        tuple(terms[0].columns for terms in groups),
    )
    level, slopes = tuple(each.level for each in learnt), tuple(each.slopes for each in learnt)
    return encoder, Rows(matrix, level, slopes, _ranks(monotonic, table))


def group_labels(table: Table, columns: Sequence[str]) -> pd.Categorical:
    """Return each row's group. The label of a combination joins its parts with colons."""
    parts = [labelled(table[column]) for column in columns]
    if len(parts) == 1:
        return parts[0]
    code, example = group_rows([part.codes for part in parts])
    # Escaped, so that ("a:b", "c") and ("a", "b:c") stay two groups.
    escapes = str.maketrans({":": "\\:", "\\": "\\\\"})
    texts = [
        np.array([label.translate(escapes) for label in part.categories.tolist()], dtype=object)
        for part in parts
    ]
    chosen = (text[part.codes[example]] for text, part in zip(texts, parts, strict=True))
    return pd.Categorical.from_codes(code, [":".join(row) for row in zip(*chosen, strict=True)])


def _evaluate(
    factors: Mapping[Factor, CodedFactor], transforms: Transforms, table: Table
) -> dict[Factor, Values]:
    return {f: transforms.evaluate(c.name, c.expression, table) for f, c in factors.items()}


def _ranks(monotonic: Sequence[Monotonic], table: Table) -> tuple[Ints, ...]:
    return tuple(ranks(table[term.column], term.levels, term.name) for term in monotonic)


def _require_distinct(columns: Sequence[Column | Monotonic]) -> None:
    seen = set()
    for column in columns:
        if column.name in seen:
            raise FormulaError(
                f"Two columns of the model would be called {column.name!r}. Drop one of their "
                "terms, or rename the column of the table."
            )
        seen.add(column.name)


class _LearntGrouping(NamedTuple):
    grouping: Grouping
    coding: Coding
    level: Ints
    slopes: Floats


def _learn_grouping(
    terms: Sequence[GroupTerm],
    factors: Mapping[Factor, CodedFactor],
    values: Mapping[Factor, Values],
    table: Table,
    count: Floats,
    centred: bool,
) -> _LearntGrouping:
    name = terms[0].name
    separate = [Coding(code_terms(term.terms, factors), factors) for term in terms]
    products = tuple(each for part in separate for each in part.products)
    coding = Coding(products, factors, 1 if centred else math.inf)
    require_columns(coding.widths(), MAX_SLOPES, f"The terms that vary by {name!r}")
    require_entries(len(count), coding.widths(), f"The terms that vary by {name!r}")
    matrix = coding.matrix(values, len(count))
    columns = coding.columns(matrix, values, count)
    _require_distinct(columns)

    ends = [0, *accumulate(sum(part.widths().values()) for part in separate)]
    blocks: list[tuple[int, ...]] = []
    for term, start, stop in zip(terms, ends, ends[1:], strict=False):
        members = range(start, stop)
        blocks += [tuple(members)] if term.correlated else [(member,) for member in members]
    labels = group_labels(table, terms[0].columns)
    grouping = Grouping(name, tuple(labels.categories.tolist()), columns, tuple(blocks))
    return _LearntGrouping(grouping, coding, labels.codes.astype(np.int32), matrix.toarray())
