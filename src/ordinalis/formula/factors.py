"""One factor of a formula as columns: numbers as they are, and categories by their coding."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ordinalis.arrays import Floats, Ints
from ordinalis.errors import DataError
from ordinalis.formula.expressions import Call, Expression
from ordinalis.formula.limits import MAX_COLUMNS, require_columns
from ordinalis.formula.parser import Factor
from ordinalis.formula.transforms import Table, Transforms, Values, as_numbers, moments
from ordinalis.formula.wilkinson import contrast_matrix
from ordinalis.io.levels.rounding import without_noise
from ordinalis.io.reduction.columns import as_labels
from ordinalis.io.values import listing, text_of

_EXTREME = 1e40  # the square of a product of three such numbers is still finite


class Block(NamedTuple):
    """Columns with equally many stored values in each row. A factor of any size stores one."""

    column: Ints  # (rows, stored)
    value: Floats  # (rows, stored)

    @classmethod
    def dense(cls, value: Floats) -> "Block":
        return cls(np.broadcast_to(np.arange(value.shape[1], dtype=np.int32), value.shape), value)


def labelled(values: Values) -> pd.Categorical:
    """Return `values` as categories of text, all of which occur."""
    is_labelled = isinstance(values, pd.Categorical)
    labels: Any = values if is_labelled else as_labels(pd.Series(values), exact=True)
    occurs = np.bincount(labels.codes, minlength=len(labels.categories)) > 0
    return labels if occurs.all() else labels.remove_categories(labels.categories[~occurs])


def positions(values: Values, levels: tuple[str, ...], name: str) -> Ints:
    """Return each row's position in `levels`. A value that is not among them is an error."""
    labels = labelled(values)
    found = pd.Index(levels).get_indexer(labels.categories)
    if (found < 0).any():
        clean = without_noise(labels.categories.tolist())
        found = pd.Index(levels).get_indexer([clean.get(text, text) for text in labels.categories])
    if (found < 0).any():
        raise DataError(
            f"{name} has no level {listing(labels.categories[found < 0])}: the model knows only "
            f"{listing(levels)}. Correct the value, or leave those rows out."
        )
    return found.astype(np.int32)[labels.codes]


@dataclass(frozen=True)
class Numbers:
    """A numeric factor: one column, or the basis of a polynomial or spline."""

    name: str
    expression: Expression
    fields: tuple[str, ...]  # each column's label in brackets; ("",) for a lone column
    mean: tuple[float, ...]
    sd: tuple[float, ...]
    indicator: bool

    def labels(self, reduced: bool) -> Sequence[str]:
        return self.fields

    def stored(self, reduced: bool) -> int:
        return len(self.fields)

    def block(self, values: Values, reduced: bool, centred: bool = False) -> Block:
        numbers = as_numbers(values)
        if isinstance(numbers, pd.Categorical):
            raise DataError(
                f"{self.name} must be True or False, not {listing(numbers.categories)}."
            )
        matrix = numbers.reshape(len(numbers), len(self.fields))
        return Block.dense(matrix - self.mean if centred and not self.indicator else matrix)


@dataclass(frozen=True)
class Categories:
    """A categorical factor. Reduced, it has one column fewer than levels."""

    name: str
    expression: Expression
    levels: tuple[str, ...]
    reference: int = 0
    contrast: tuple[Floats, list[str]] | None = None  # None for treatment coding
    indicator: bool = True

    def labels(self, reduced: bool) -> Sequence[str]:
        if not reduced:
            return self.levels
        if self.contrast is not None:
            return self.contrast[1]
        return [f"T.{level}" for i, level in enumerate(self.levels) if i != self.reference]

    def stored(self, reduced: bool) -> int:
        return len(self.levels) - 1 if reduced and self.contrast is not None else 1

    def block(self, values: Values, reduced: bool, centred: bool = False) -> Block:
        code = positions(values, self.levels, self.name)[:, None]
        if not reduced:
            return Block(code, np.ones(code.shape))
        if self.contrast is not None:
            return Block.dense(self.contrast[0][code[:, 0]])
        return Block((code - (code >= self.reference)).clip(min=0), 1.0 * (code != self.reference))


CodedFactor = Numbers | Categories


def learn_factor(
    factor: Factor, transforms: Transforms, table: Table, count: Floats
) -> CodedFactor:
    """Find a factor's kind, and its levels or its moments."""
    expression, options = factor.expression, None
    if isinstance(expression, Call) and expression.function == "C":
        options = dict(expression.options)
        expression = expression.arguments[0]
    values = transforms.evaluate(factor.name, expression, table, count)
    values = as_numbers(values) if options is None else values
    if options is not None or isinstance(values, pd.Categorical):
        if np.ndim(values) > 1:
            raise DataError(f"In {factor.name}, C() needs one column, not a polynomial or spline.")
        return _learn_categories(factor.name, expression, values, options or {})
    matrix = values.reshape(len(values), -1)
    if (matrix == matrix[0]).all():
        raise _constant(factor.name, f"{matrix[0, 0]:g}")
    if not 1 / _EXTREME < np.ptp(matrix) < _EXTREME:
        raise DataError(
            f"{factor.name!r} spans {np.ptp(matrix):.3g}, too extreme to compute with. Change its "
            "units, or take its log."
        )
    mean, sd = moments(matrix, count)
    # formulaic counts the columns of a basis from 1, except those of raw powers.
    first = 0 if ("raw", True) in getattr(expression, "options", ()) else 1
    fields = [str(first + i) for i in range(matrix.shape[1])] if values.ndim > 1 else [""]
    indicator = bool(((matrix == 0) | (matrix == 1)).all())
    return Numbers(
        factor.name, expression, tuple(fields), tuple(mean.tolist()), tuple(sd.tolist()), indicator
    )


def require_variation(name: str, labels: pd.Categorical) -> None:
    """Refuse a categorical predictor that has one level only."""
    if len(labels.categories) < 2:
        raise _constant(name, repr(labels.categories[0]))


def _constant(name: str, value: str) -> DataError:
    return DataError(
        f"{name!r} is constant: it is {value} in every row that is used, so its effect cannot be "
        "told from the cuts. Remove it from the formula."
    )


def _learn_categories(
    name: str, expression: Expression, values: Values, options: dict[str, Any]
) -> Categories:
    labels = labelled(values)
    require_variation(name, labels)
    levels = tuple(labels.categories.tolist())
    if "levels" in options:
        levels = tuple(map(text_of, options["levels"]))
        if len(set(levels)) < len(levels):
            raise DataError(f"In {name}, a level is listed twice.")
    kind, reference = options.get("contrasts", ("treatment", None))
    if kind != "treatment":
        # A trend leaves room for the declared levels that no row has.
        whole = pd.Index(levels)
        if kind == "poly" and "levels" not in options and isinstance(values, pd.Categorical):
            whole = values.categories
        require_columns({name: len(whole) - 1}, MAX_COLUMNS, "The model")
        matrix, names = contrast_matrix(kind, tuple(whole))
        width = len(levels) - 1
        contrast = matrix[whole.get_indexer(levels), :width], names[:width]
        return Categories(name, expression, levels, contrast=contrast)
    if reference is None:
        return Categories(name, expression, levels)
    anchor = positions(pd.Categorical([text_of(reference)]), levels, name)[0]
    return Categories(name, expression, levels, int(anchor))
