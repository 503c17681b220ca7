"""How well raters agree on one thing: an item on a prompt, or a comparison on a prompt.

Krippendorff's ordinal alpha is an intraclass correlation of the ratings' midranks. The latent one
is the correlation of normal opinions that, cut into the same shares, would give that alpha. Neither
rests on the ranking's model, so both hold where it counts copies once.
"""

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from ordinalis.arrays import Floats
from ordinalis.io.reduction.cells import Cells
from ordinalis.tasks.rank.roles import Roles, meetings
from ordinalis.tasks.rank.verdicts import in_one_order

MEASURES = {"latent_icc": "latent intraclass correlation", "alpha": "Krippendorff's ordinal alpha"}
_MOST_CUTS, _ANGLES = 60, 800


def agreement(cells: Cells, roles: Roles, interval: float) -> pd.DataFrame:
    """Return a row for each measure. They are NaN unless raters share at least two things."""
    found = np.full((2, 3), np.nan)
    if roles.opponent is not None:
        cells = in_one_order(cells, roles)
    unit = meetings(cells, *roles.sides, *filter(None, [roles.prompt]))[0]
    count = cells.count * (cells.low == cells.high)  # a range has no rank
    size = np.bincount(unit, count)
    # Each rater's ratings of one thing. They are not paired with each other.
    own, example = meetings(cells, *roles.columns)
    own_size = np.bincount(own, count)
    alike = np.bincount(unit[example], own_size**2) if roles.rater else size
    paired = size**2 - alike > 1e-9
    shares = np.bincount(cells.low, count * paired[unit], len(cells.scales[0].labels))
    if roles.opponent is not None:  # which of two items comes first is arbitrary
        shares = shares + shares[::-1]

    if paired.sum() > 1 and np.count_nonzero(shares) > 1:
        shares = shares / shares.sum()
        rank = _midranks(shares)[cells.low]
        total, squares = (np.bincount(unit, count * rank**power) for power in (1, 2))
        apart = size * squares - total**2
        if roles.rater:
            sums = [np.bincount(own, count * rank**power) for power in (1, 2)]
            apart -= np.bincount(unit[example], own_size * sums[1] - sums[0] ** 2)
        observed = (size * apart)[paired] / (size**2 - alike)[paired]
        total = total * (roles.opponent is None)
        found[1] = _alpha(
            np.array([observed, *(x[paired] for x in (size, total, squares))]), interval
        )
        found[0] = _latent(shares, found[1])
    return pd.DataFrame(found, pd.Index(MEASURES, name="measure"), ["mean", "lower", "upper"])


def _midranks(shares: Floats) -> Floats:
    return np.cumsum(shares) - shares / 2 - 0.5


def _alpha(by_unit: Floats, interval: float) -> Floats:
    """Return alpha and its interval, by the jackknife over units of the log of 1 - alpha."""

    def disagreement(observed: Floats, size: Floats, total: Floats, squares: Floats) -> Floats:
        return observed * (size - 1) / np.maximum(size * squares - total**2, 1e-12)

    units, sums = by_unit.shape[1], by_unit.sum(axis=1, keepdims=True)
    whole, without = max(disagreement(*sums).item(), 1e-12), disagreement(*(sums - by_unit))
    reach = stdtrit(units - 1, (1 + interval) / 2) * np.sqrt((units - 1) * without.var()) / whole
    return (1 - whole * np.exp(min(reach, 50) * np.array([0, 1, -1]))).clip(-1, 1)


def _latent(shares: Floats, alpha: Floats) -> Floats:
    """Return the latent correlations that give these alphas.

    The covariance of two normals' indicators is the integral of their joint density at the cuts,
    over the correlation (Plackett, 1954). It is smooth in the angle whose sine that is.
    """
    below = np.cumsum(shares[shares > 0])[:-1]
    below = below[:: -(-len(below) // _MOST_CUTS)]
    cuts, steps = ndtri(below), np.diff(_midranks(np.diff(below, prepend=0, append=1)))
    edges = np.linspace(-np.pi / 2, np.pi / 2, _ANGLES + 1)
    angle = (edges[1:] + edges[:-1])[:, None, None] / 2
    distance = np.add.outer(cuts**2, cuts**2) - 2 * np.outer(cuts, cuts) * np.sin(angle)
    slope = np.exp(-distance / (2 * np.cos(angle) ** 2)) @ steps @ steps
    covariance = np.r_[0, np.cumsum(slope)]
    covariance -= covariance[_ANGLES // 2]
    return np.sin(np.interp(alpha, covariance / covariance[-1], edges))
