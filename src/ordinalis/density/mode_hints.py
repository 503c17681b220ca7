"""Where the posterior of a regression may have other modes, for the sampler to look."""

from collections import Counter

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.data.design import Design
from ordinalis.density.target import FEW_LEVELS, Builder, ModeHint

# Over the square root of the answers. Between two halves of them, a logit coefficient has a
# standard error of about 3.6 over that root, so this is about three: enough to choose the steps.
_JUST_EVIDENT = 10.0
_STRONG_EFFECT = 3.0  # across a column's bulk: under the cauchit, from 19% to 81%


def hint_at_modes(builder: Builder, design: Design) -> None:
    """Declare the hints of every part of a regression whose likelihood is not log-concave."""
    _hint_at_monotonic_signs(builder, design)
    if design.spec.link == "cauchit":
        hint_at_either_sign(builder, design)


def _hint_at_monotonic_signs(builder: Builder, design: Design) -> None:
    """An effect that rises and then falls is fitted by its rise, or by its fall."""
    size = min(1.0, _JUST_EVIDENT / np.sqrt(design.cells.count.sum()))
    for prefix in ("", "scale_"):
        layout = design.encoding.layout(prefix)
        for position in range(len(layout.columns), len(layout.coefficients)):
            coef = builder.reported[f"{prefix}coef"][position]
            builder.mode_hints += [ModeHint(coef, size), ModeHint(coef, -size)]


def hint_at_either_sign(builder: Builder, design: Design) -> None:
    """Hint at a strong effect of each column, either way.

    With heavy tails, or in a mixture, a few rows may be fitted or else written off as outliers.
    """
    columns, matrix = design.encoding.location.columns, design.location.fixed.tocsc()
    widths = Counter(column.term for column in columns)
    for position, column in enumerate(columns):
        if widths[column.term] <= FEW_LEVELS:
            bulk = _interquartile_range(matrix[:, [position]].toarray()[:, 0], design.cells.count)
            size = _STRONG_EFFECT * (1 / bulk if bulk else column.typical_effect)
            coef = builder.reported["coef"][position]
            builder.mode_hints += [ModeHint(coef, size), ModeHint(coef, -size)]


def _interquartile_range(values: Floats, counts: Floats) -> float:
    lower, upper = np.quantile(values, [0.25, 0.75], weights=counts, method="inverted_cdf")
    return float(upper - lower)
