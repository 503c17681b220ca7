"""Odds ratios, with their direction in words."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.arrays import Floats
from ordinalis.data.design import Design
from ordinalis.data.encoding import Encoding
from ordinalis.data.terms.factors import Categories
from ordinalis.data.terms.layout import Column
from ordinalis.data.values import text_of
from ordinalis.errors import OrdinalisError
from ordinalis.kernels.selection import TAIL
from ordinalis.posterior.answers.comparisons import (
    comparison_name,
    default_values,
    ordered_values,
    quantiles_of,
)
from ordinalis.posterior.core.cases import Cases
from ordinalis.posterior.core.parameters import Parameters
from ordinalis.spec.cuts import cut_group
from ordinalis.spec.expressions import Name

_AT_EVERY_CUT = {
    "cumulative": "a higher answer",
    "sequential": "going past a level once it is reached",
    "adjacent": "the higher of two neighbouring levels",
}
_AT_ONE_CUT = {
    "cumulative": "{1} or higher",
    "sequential": "going past {0} once it is reached",
    "adjacent": "{1} rather than {0}",
}
_COLUMNS = ("odds_ratio", "lower", "upper", "p_above_one", "meaning")


def odds_ratios(design: Design, parameters: Parameters) -> pd.DataFrame:
    """Return a ratio for each coefficient or, where that differs by cut, for each cut too."""
    spec, encoding = design.spec, design.encoding
    if spec.link != "logit":
        has_hazards = spec.link == "cloglog" and spec.family != "adjacent"
        analogue = " Without a scale, exp(-coef) is a hazard ratio." if has_hazards else ""
        raise OrdinalisError(
            f"The {spec.link} link has no constant odds ratio. Use contrast for differences in "
            f'probability, or refit with link="logit".{analogue}'
        )
    if encoding.scale or encoding.varying.columns:
        lines = dict(_at_each_cut(design, parameters))
        index = pd.MultiIndex.from_tuples(lines, names=["term", "boundary"]) if lines else None
    else:
        lines = dict(_of_coefficients(encoding, parameters))
        index = pd.Index(lines, name="term")
    if not lines:
        raise OrdinalisError(
            "The model has no fixed predictors, and so no odds ratios. To compare groups, use "
            "contrast."
        )
    return pd.DataFrame(list(lines.values()), index, list(_COLUMNS))


def _line(log_ratio: Floats, change: str, event: str) -> tuple[Any, ...]:
    with np.errstate(over="ignore"):
        median, lower, upper = np.exp(np.quantile(log_ratio, [0.5, TAIL, 1 - TAIL]).astype(float))
    direction = "higher" if lower > 1 else "lower" if upper < 1 else None
    verdict = f"it favours {direction} answers" if direction else "the direction is uncertain"
    # A ratio near 1, as for a predictor in small units, needs more digits to say anything.
    digits = 3 if max(upper - 1, 1 - lower) > 0.05 else 6
    meaning = f"{change} multiplies the odds of {event} by {median:.{digits}g}: {verdict}"
    return median, lower, upper, (log_ratio > 0).mean(), meaning


def _of_coefficients(encoding: Encoding, parameters: Parameters) -> Iterator[tuple[Any, Any]]:
    layout, event = encoding.location, _AT_EVERY_CUT[encoding.spec.family]
    if layout.groupings:
        event += " in a typical group"
    changes = {column.name: _change(encoding, column) for column in layout.columns}
    for term in layout.monotonic:
        changes[term.name] = f"{term.name}: {term.levels[-1]} in place of {term.levels[0]}"
    for position, (name, change) in enumerate(changes.items()):
        yield name, _line(parameters.coef("")[position], change, event)


def _change(encoding: Encoding, column: Column) -> str:
    """Say what a step of 1 in a column of the design is."""
    products = encoding.encoders[0].fixed.products
    parts = next(product.parts for product in products if product.term == column.term)
    if len(parts) > 1:
        return f"beyond its parts, the interaction {column.name}"
    own = parts[0].factor
    factor = encoding.encoders[0].fixed.factors[own]
    subject, change = "", f"one unit more of {column.name}"
    if isinstance(factor, Categories) and factor.contrast is None:
        level = column.name.removeprefix(f"{column.term}[T.").removesuffix("]")
        source = factor.expression
        subject = f"{source.column if isinstance(source, Name) else column.term}: "
        change = f"{level} in place of {factor.levels[factor.reference]}"
    joined = (p.parts for p in products if any(part.factor == own for part in p.parts))
    others = {part.factor.name: 0 for parts in joined for part in parts if part.factor != own}
    held = f"with {', '.join(others)} at 0 or the reference, " if others else ""
    return subject + held + change


def _at_each_cut(design: Design, parameters: Parameters) -> Iterator[tuple[Any, Any]]:
    """Compare two rows that differ in one column, and are typical in all the others."""
    encoding, spec = design.encoding, design.spec
    typical = {name: _typical(design, name) for name in encoding.needed_columns(ignore_groups=True)}
    for column in spec.predictors:
        if column == cut_group(spec.cuts):
            continue
        values, versus = default_values(design, column)
        cases = Cases.of_table(parameters, typical | {column: [versus, *values]}, "typical")
        scale, reference = cases.scale_of(np.arange(1)), _log_odds_above(cases, 0)
        held = ", ".join(f"{name} = {text_of(v)}" for name, v in typical.items() if name != column)
        at = f"at {held}, " if held else ""
        for row, value in enumerate(values, start=1):
            name = comparison_name(column, value, versus)
            change = f"{column}: {at}{value} in place of {versus}"
            log_ratios = _log_odds_above(cases, row) - reference
            if isinstance(value, float):
                log_ratios /= value - versus
                name, change = f"{column}: per unit", f"{at}one unit more of {column}"
            for k, boundary in enumerate(scale.boundaries):
                event = _AT_ONE_CUT[spec.family].format(*scale.labels[k : k + 2])
                yield (name, boundary), _line(log_ratios[k], change, event)


def _log_odds_above(cases: Cases, row: int) -> Floats:
    latent = cases.latent(np.array([row]))
    return ((latent.location - latent.cuts[0]) * latent.sharpness)[:, : latent.samples]


def _typical(design: Design, column: str) -> Any:
    """Return a column's commonest label, or its median."""
    if ordered_values(design, column) is None:
        return quantiles_of(design, column, [0.5])[0]
    counts = pd.Series(design.cells.count).groupby(design.cells.table[column], observed=True)
    return counts.sum().idxmax()
