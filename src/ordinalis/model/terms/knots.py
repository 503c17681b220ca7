"""Where along a predictor a curve's values are parameters."""

import math
from typing import Any

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.formula.spreads import median_and_spread
from ordinalis.io.levels.rounding import denoised

_BULK = 2.0  # robust sds from the median, beyond which distance counts by its log


def distinct_values(x: Floats, count: Floats) -> tuple[Floats, Floats]:
    """Return the values in order, less their rounding noise, with the answers at each."""
    exact, which = np.unique(x, return_inverse=True)
    values, merged = np.unique(denoised(exact), return_inverse=True)
    return values, np.bincount(merged[which], count).astype(float)


def place_knots(values: Floats, count: Floats, most: int) -> Floats:
    """Return all the distinct values or, if they are too many, `most` round ones that span them.

    Those lie midway between even steps, which would starve the bulk of a skewed column, and
    quantiles, which would starve the tails.
    """
    if len(values) <= most:
        return values
    median, spread = median_and_spread(values, count)
    distance = np.arcsinh((values - median) / (_BULK * spread))
    # However common a value is, it has use for only one knot.
    share = np.minimum(count / count.sum(), 1 / most)
    progress = _from_0_to_1(distance) + _from_0_to_1(share.cumsum() - share / 2)
    return _rounded(np.interp(np.linspace(0, 2, most), progress, values))


def _from_0_to_1(rising: Floats) -> Floats:
    return np.asarray((rising - rising[0]) / (rising[-1] - rising[0]))


def _rounded(knots: Floats) -> Floats:
    """Move each knot by under a quarter of the way to its neighbours, and the two ends outwards."""
    gaps = np.diff(knots)
    nearest = np.minimum(np.r_[gaps[0], gaps], np.r_[gaps, gaps[-1]])
    digits = -np.floor(np.log10(nearest / 4)).astype(int)
    ways: list[Any] = [math.floor, *[round] * (len(knots) - 2), math.ceil]
    each = zip(ways, knots.tolist(), digits.tolist(), strict=True)
    return np.unique([round(way(knot * 10.0**n) / 10.0**n, n) for way, knot, n in each])


def locate(knots: Floats, x: Floats) -> tuple[Ints, Floats]:
    """Return the nearest gap between knots, and how far along it each value is.

    That is from 0 to 1, except beyond the outer knots.
    """
    gap = (np.searchsorted(knots, x, side="right") - 1).clip(0, len(knots) - 2)
    return gap, (x - knots[gap]) / np.diff(knots)[gap]


def overshoot(knots: Floats, x: Floats) -> Floats:
    """Return how far each value lies beyond the outer knots: 0 if only by rounding."""
    distance = np.abs(x - x.clip(knots[0], knots[-1]))
    return np.asarray(distance * (distance > 1e-6 * np.diff(knots).min()))
