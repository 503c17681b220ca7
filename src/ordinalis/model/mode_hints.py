"""Where the posterior of a regression may have other modes, for the sampler to look."""

from collections import Counter

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.model.density.target import FEW_LEVELS, Builder, ModeHint
from ordinalis.model.design import Design

_STRONG_EFFECT = 3.0  # across a column's bulk: under the cauchit, from 19% to 81%


def hint_at_either_sign(builder: Builder, design: Design) -> None:
    """Hint at a strong effect of each column, either way.

    With heavy tails, or in a mixture, a few rows may be fitted or else written off as outliers.
    """
    columns, matrix = design.encoding.location.columns, design.matrix.tocsc()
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
