"""Each group's whole effect of a term: its own deviation plus all that it shares with others."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from ordinalis.arrays import Floats
from ordinalis.data.design import Design
from ordinalis.data.means import rows_of
from ordinalis.data.terms.ingredients import ingredients
from ordinalis.posterior.draws import Draws


@dataclass(frozen=True)
class WholeEffects:
    """The draws of one slope."""

    by_group: Floats  # (groups, samples)
    pooled: Floats  # (samples,): what the fixed terms give, on average over the data


def whole_effects(
    design: Design, draws: Draws, prefix: str, grouping: int, term: int
) -> WholeEffects | None:
    """Return the slopes of one term of one grouping, by position.

    In `x * kind + (x | trial)`, a trial's slope takes in the coefficient of `x`, and that of
    `x:kind` as far as the trial's rows are of that kind. None for an intercept, or for a slope that
    is coded otherwise than its fixed term, since its deviations then add to no one coefficient.
    """
    encoder, rows = design.encoding.encoders[bool(prefix)], rows_of(design, prefix)
    own, fixed = set(ingredients(encoder.slopes[grouping])[term]), ingredients(encoder.fixed)
    holding = [j for j, parts in enumerate(fixed) if own <= set(parts)]
    sources = {column for part in own for column in part.columns}
    is_fixed_too = any(sources.intersection(part.columns) for parts in fixed for part in parts)
    if not own or (is_fixed_too and not holding):
        return None

    # The least-squares slope of any column on this one, within each group, is `within @ column`.
    slope, level = rows.slopes[grouping][:, term], rows.level[grouping]
    weight = design.cells.count * slope
    squares = np.bincount(level, weight * slope)
    has_slope = squares > 0
    entries = weight / np.where(has_slope, squares, 1)[level]
    within = csr_array((entries, (level, np.arange(len(level)))))
    shares = (within @ rows.fixed[:, holding]).toarray()
    shares[~has_slope] = overall = squares @ shares / squares.sum()
    coef = draws[f"{prefix}coef"][holding] if holding else np.zeros((0, draws.total))
    by_group = shares @ coef
    for index, other in enumerate(encoder.layout.groupings):
        for place, parts in enumerate(ingredients(encoder.slopes[index])):
            if set(parts) == own:
                effects = draws[f"{prefix}effect_{other.name}"][:, place]
                members = csr_array((slope, (np.arange(len(level)), rows.level[index])))
                by_group += effects if index == grouping else within @ members @ effects
    return WholeEffects(by_group, overall @ coef)
