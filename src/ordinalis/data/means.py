"""The mean of the fixed columns, where the baseline respondent stands and some priors hold.

`prefix` is "" for the location and "scale_" for the log scale.
"""

from collections.abc import Mapping

import numpy as np

from ordinalis.arrays import Bools, Floats
from ordinalis.data.design import Design
from ordinalis.data.terms.layout import Rows


def rows_of(design: Design, prefix: str) -> Rows:
    return design.scale if prefix else design.location


def column_means(design: Design, prefix: str) -> Floats:
    """Return the baseline respondent's value of each fixed column."""
    return np.array([column.baseline for column in design.encoding.layout(prefix).columns], float)


def level_columns(design: Design, prefix: str) -> Bools:
    """Return which fixed columns carry the level, as an intercept does."""
    return np.array(
        [column.carries_level for column in design.encoding.layout(prefix).columns], bool
    )


def judged_at_mean(design: Design, prefix: str) -> Bools:
    """Return the columns whose prior is on their coefficient plus the others' mean effect.

    A default prior on the level holds at the mean of the other columns, and a given one at 0.
    """
    is_level = level_columns(design, prefix)
    is_default = [design.priors.is_default(f"{prefix}coef", i) for i in range(len(is_level))]
    return is_level & np.array(is_default, bool)


def mean_effect(
    design: Design, prefix: str, values: Mapping[str, Floats], *, with_level: bool = True
) -> Floats:
    """Return the mean of the fixed and monotonic effects in each sample, or a single 0."""
    means = column_means(design, prefix) * (with_level | ~level_columns(design, prefix))
    coef = values.get(f"{prefix}coef", np.zeros((0, 1)))
    total = np.einsum("i,is->s", means, coef[: len(means)])
    for term, own in zip(design.encoding.layout(prefix).monotonic, coef[len(means) :], strict=True):
        climbed = values[f"{prefix}steps_{term.column}"].cumsum(axis=0)
        total += own * (np.array(term.shares[1:]) @ climbed)
    return total
