"""Each group's whole effect of a term: its own deviation plus all that it shares with others."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from ordinalis.arrays import Floats
from ordinalis.formula.ingredients import ingredients
from ordinalis.model.design import Design
from ordinalis.model.terms.group import GroupTerm
from ordinalis.posterior.draws import Draws


@dataclass(frozen=True)
class WholeEffects:
    """The draws of one slope."""

    by_group: Floats  # (groups, samples)
    pooled: Floats  # (samples,): what the fixed terms give, on average over the data


def whole_effects(
    design: Design, draws: Draws, grouping: GroupTerm, term: int
) -> WholeEffects | None:
    """Return the slopes of one term of a grouping, by position.

    In `x * kind + (x | trial)`, a trial's slope takes in the coefficient of `x`, and that of
    `x:kind` as far as the trial's rows are of that kind. None for an intercept, or for a slope that
    is coded otherwise than its fixed term, since its deviations then add to no one coefficient.
    """
    predictor, rows = design.encoding.predictor(grouping.role), design.rows
    own, fixed = set(ingredients(grouping.coding)[term]), ingredients(predictor.fixed.coding)
    holding = [j for j, parts in enumerate(fixed) if own <= set(parts)]
    sources = {column for part in own for column in part.columns}
    is_fixed_too = any(sources.intersection(part.columns) for parts in fixed for part in parts)
    if not own or (is_fixed_too and not holding):
        return None

    # The least-squares slope of any column on this one, within each group, is `within @ column`.
    slope, level = rows[grouping].slopes[:, term], rows[grouping].level
    weight = design.cells.count * slope
    squares = np.bincount(level, weight * slope)
    has_slope = squares > 0
    entries = weight / np.where(has_slope, squares, 1)[level]
    within = csr_array((entries, (level, np.arange(len(level)))))
    shares = (within @ rows[predictor.fixed][:, holding]).toarray()
    shares[~has_slope] = overall = squares @ shares / squares.sum()
    coef = draws[predictor.coef][holding] if holding else np.zeros((0, draws.total))
    by_group = shares @ coef
    for other in predictor.groupings:
        for place, parts in enumerate(ingredients(other.coding)):
            if set(parts) == own:
                effects = draws[other.effect][:, place]
                members = csr_array((slope, (np.arange(len(level)), rows[other].level)))
                by_group += effects if other is grouping else within @ members @ effects
    return WholeEffects(by_group, overall @ coef)
