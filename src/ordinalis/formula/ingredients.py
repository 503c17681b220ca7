"""What each column of a design is a product of, so that nothing need be read from its name."""

from dataclasses import dataclass
from itertools import product

from ordinalis.formula.coding import Coding
from ordinalis.formula.expressions import Name, columns_in
from ordinalis.formula.factors import Categories, CodedFactor


@dataclass(frozen=True)
class Ingredient:
    """One factor's part in one column."""

    name: str  # the table's column or, for a transform, the formula's text
    columns: tuple[str, ...]  # of the table
    position: int  # among the factor's own columns
    is_transformed: bool
    is_indicator: bool  # categories, or a number that is only ever 0 or 1
    is_basis: bool = False  # one function of a polynomial, spline or contrast, with no own meaning
    level: str | None = None  # the category that it indicates
    reference: str | None = None  # the factor's reference category
    is_condition: bool = False  # it picks out its level, and does not compare it with the reference


def ingredients(coding: Coding) -> list[tuple[Ingredient, ...]]:
    """Return those of each column, in the columns' order. An intercept has none."""
    found = []
    for each in coding.products:
        choices = [_of_factor(coding.factors[factor], reduced) for factor, reduced in each.parts]
        found += [backwards[::-1] for backwards in product(*reversed(choices))]
    return found


def _of_factor(factor: CodedFactor, reduced: bool) -> list[Ingredient]:
    source, width = factor.expression, len(factor.labels(reduced))
    name = source.column if isinstance(source, Name) else factor.name
    columns, is_transformed = tuple(dict.fromkeys(columns_in(source))), not isinstance(source, Name)
    kinds: list[tuple[bool, str | None, str | None, bool]]
    if not isinstance(factor, Categories):
        kinds = [(factor.fields != ("",), None, None, False)] * width
    elif reduced and factor.contrast is not None:
        kinds = [(True, None, None, False)] * width
    else:
        reference = factor.levels[factor.reference]
        levels = [level for level in factor.levels if level != reference or not reduced]
        kinds = [(False, level, reference, not reduced) for level in levels]
    return [
        Ingredient(name, columns, position, is_transformed, factor.indicator, *kind)
        for position, kind in enumerate(kinds)
    ]
