"""What a fold of the data may lack: variation in a column, or some of a factor's levels."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from ordinalis.arrays import Floats, Ints
from ordinalis.formula.expressions import Call, Expression, columns_in
from ordinalis.formula.parser import Interaction, RightHandSide
from ordinalis.formula.transforms import Table, Transforms
from ordinalis.formula.writing import side_text
from ordinalis.io.reduction.cells import Cells
from ordinalis.io.reduction.spellings import spelt_as_known
from ordinalis.io.values import text_of
from ordinalis.model.design import Design
from ordinalis.model.encoding import as_table
from ordinalis.model.spec import ModelSpec
from ordinalis.posterior.answers.comparisons import ordered_values
from ordinalis.words import quote

_MOST_STAND_INS = 20


def without_constants(spec: ModelSpec, cells: Cells) -> ModelSpec:
    """Return the model without the factors that are the same in all these cells."""
    table = as_table(cells.table)
    if (location := _varying(spec.location_terms, table, cells.count)) is not None:
        spec = replace(spec, formula=f"{quote(spec.answer)} ~ {location}")
    if (scale := _varying(spec.scale_terms, table, cells.count)) is not None:
        spec = replace(spec, scale=scale)
    return spec


def _varying(side: RightHandSide, table: Table, count: Floats) -> str | None:
    """Return a right-hand side without its constants, or None if it has none."""
    constant = {f for f in side.factors if _is_constant(f.expression, table, count)}
    calls = tuple(call for call in side.calls if not _is_constant(call.argument, table, count))
    if not constant and len(calls) == len(side.calls):
        return None

    def without(terms: Iterable[Interaction]) -> tuple[Interaction, ...]:
        kept = ((term, tuple(f for f in term if f not in constant)) for term in terms)
        return tuple(rest for term, rest in kept if rest or not term)

    groups = (replace(group, terms=without(group.terms)) for group in side.groups)
    kept_groups = tuple(group for group in groups if group.terms)
    return side_text(replace(side, terms=without(side.terms), groups=kept_groups, calls=calls))


def _is_constant(expression: Expression, table: Table, count: Floats) -> bool:
    if all(len(pd.unique(table[column])) == 1 for column in columns_in(expression)):
        return True
    if isinstance(expression, Call) and expression.function == "C":
        expression = expression.arguments[0]
    values = np.asarray(Transforms().evaluate("a term", expression, table, count))
    return bool((values == values[0]).all())


def with_known_levels(design: Design, table: pd.DataFrame) -> tuple[pd.DataFrame, Ints, Floats]:
    """Replace each row at an unseen level of a factor by one at each of the commonest levels.

    Return the new rows, the row that each stands for, and its share of that row.
    """
    origin, share, cells = np.arange(len(table)), np.ones(len(table)), design.cells
    for column in design.spec.predictors:
        if (labels := ordered_values(design, column)) is None:
            continue
        known = [*labels, *design.encoding.categories.get(column, ())]
        which, values = pd.factorize(table[column])
        texts = spelt_as_known([text_of(value) for value in values], tuple(known))
        is_unseen = ~pd.Index(texts).isin(known)[which]
        if not is_unseen.any():
            continue
        counts = pd.Series(cells.count).groupby(cells.table[column], observed=True).sum()
        counts = counts.nlargest(_MOST_STAND_INS)
        repeats = np.where(is_unseen, len(counts), 1)
        rows, filled = np.repeat(np.arange(len(table)), repeats), is_unseen.repeat(repeats)
        table, origin, share = table.iloc[rows].astype({column: object}), origin[rows], share[rows]
        table.loc[filled, column] = np.tile(np.asarray(counts.index, object), is_unseen.sum())
        share[filled] *= np.tile(counts / counts.sum(), is_unseen.sum())
    return table, origin, share
