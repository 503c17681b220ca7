"""Which values of a column are compared: those that the user names, or else the usual ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.formula.expressions import Name
from ordinalis.formula.factors import Categories, labelled
from ordinalis.io.values import fold, text_of
from ordinalis.model.design import Design


def match_label(value: Any, labels: Sequence[str]) -> str | None:
    """Return the label that a value spells: exactly, or as the only one alike but for case."""
    if (text := text_of(value)) in labels:
        return text
    alike = [label for label in labels if fold(label) == fold(text)]
    return alike[0] if len(alike) == 1 else None


def ordered_values(design: Design, column: str) -> list[Any] | None:
    """Return the values of a column that the model reads as labels, reference first."""
    values, encoding = design.cells.table[column], design.encoding
    for predictor in encoding.predictors:
        if column in predictor.ordered_columns:
            return list(predictor.ordered_columns[column])
        for factor in predictor.factors.values():
            if isinstance(factor, Categories) and factor.expression == Name(column):
                others = list(factor.levels)
                return [others.pop(factor.reference), *others]
    if isinstance(values.dtype, pd.CategoricalDtype):
        return list(labelled(values.array).categories)
    return None


def quantiles_of(design: Design, column: str, shares: list[float]) -> list[float]:
    """Return values of a numeric column that occur in the data, respecting counts."""
    values, count = design.cells.table[column].to_numpy(), design.cells.count
    return np.quantile(values, shares, weights=count, method="inverted_cdf").tolist()


def typical_value(design: Design, column: str) -> Any:
    """Return a column's commonest label, or its median."""
    if ordered_values(design, column) is None:
        return quantiles_of(design, column, [0.5])[0]
    counts = pd.Series(design.cells.count).groupby(design.cells.table[column], observed=True)
    return counts.sum().idxmax()


def default_values(design: Design, column: str) -> tuple[list[Any], Any]:
    """Return values and their reference: other levels and the first, or the outer quartiles."""
    if (labels := ordered_values(design, column)) is not None:
        return labels[1:], labels[0]
    least, lower, upper, most = quantiles_of(design, column, [0, 0.25, 0.75, 1])
    return ([upper], lower) if upper > lower else ([most], least)


def comparison_name(design: Design, column: str, value: Any, versus: Any) -> str:
    """Return a name such as "temp: warm vs cold"."""
    return "{}: {} vs {}".format(column, *value_names(design, column, [value, versus], digits=6))


def value_names(design: Design, column: str, values: Sequence[Any], digits: int = 4) -> list[str]:
    """Write a column's values with few digits, unless that would hide their differences."""
    whole = [design.cells.label(column, value) for value in values]
    if column in design.cells.times:
        return whole
    short = [
        text_of(float(f"{value:.{digits}g}")) if isinstance(value, float) and value % 1 else text
        for value, text in zip(values, whole, strict=True)
    ]
    numbers = [value for value in values if isinstance(value, float)]
    is_close = len(numbers) > 1 and np.ptp(numbers) < 1e-3 * abs(numbers[0])
    return whole if is_close or len(set(short)) < len(set(whole)) else short
