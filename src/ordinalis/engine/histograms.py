"""The Dirichlet-multinomial log likelihood of many histograms, with its derivatives, in one pass.

Like the nodes of `answers.py`, this is a term of a log density: it takes its own adjoint to be 1.
"""

from functools import cache
from typing import Any

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.answers import OPEN
from ordinalis.engine.compiler import inner, variant
from ordinalis.engine.elementary import exp, log, stirling
from ordinalis.engine.functions import log_gamma
from ordinalis.engine.graph import Addresses, Instructions, Node
from ordinalis.engine.instructions import Kernel
from ordinalis.engine.lanes import (
    Doubles,
    Indices,
    Lanes,
    Vector,
    any_lane,
    at_least,
    at_most,
    splat,
    where,
)
from ordinalis.engine.links import Link
from ordinalis.engine.operands import Data

_STIRLING = 8  # from here up, five terms of Stirling's series are good to 1e-12
_FARTHEST = 300.0  # on the standardised latent line, so that no link's slope overflows
_LEAST_SHARE = 1e-30  # keeps the log finite where a level's probability rounds to 0


@inner
def _product(x: Lanes, factors: int) -> tuple[Lanes, Lanes]:
    """Return the log of x (x + 1) ... (x + factors - 1), and its slope."""
    product, slope = x, splat(1.0)
    for _ in range(1, factors):
        x += 1.0
        product, slope = product * x, slope * x + product
    return log(product), slope / product


@inner
def _log_gamma(x: Lanes) -> tuple[Lanes, Lanes]:
    if not any_lane(x < float(_STIRLING)):
        return stirling(x)
    whole, first = stirling(x + float(_STIRLING)), _product(x, _STIRLING)
    return whole[0] - first[0], whole[1] - first[1]


@inner
def _log_rising(x: Lanes, count: float) -> tuple[Lanes, Lanes]:
    """Return log(Gamma(x + count) / Gamma(x)), and its slope in x."""
    if count <= _STIRLING and count == int(count):
        return _product(x, int(count))
    end, start = _log_gamma(x + count), _log_gamma(x)
    return end[0] - start[0], end[1] - start[1]


def _tails_and_density(link: Link) -> Any:
    below, above = link.below, link.above

    @inner
    def logistic(x: Lanes) -> tuple[Lanes, Lanes, Lanes]:
        odds = exp(at_most(x, _FARTHEST))
        over = 1.0 / (1.0 + odds)
        return odds * over, over, odds * over * over

    @inner
    def general(x: Lanes) -> tuple[Lanes, Lanes, Lanes]:
        x = at_least(at_most(x, _FARTHEST), -_FARTHEST)
        low, high = below(x), above(x)
        under, over = low[1] * exp(low[0]), high[1] * exp(high[0])
        return under, over, where(x < 0.0, under * low[2], -over * high[2])

    return logistic if link.name == "logit" else general


@cache
def _kernel(link: Link) -> Kernel:
    tails = _tails_and_density(link)

    def histograms(
        size: int,
        ends: Indices,
        totals: Doubles,
        bounds: Indices,
        counts: Doubles,
        location: Vector,
        d_location: Vector,
        sharpness: Vector,
        d_sharpness: Vector,
        cuts: Vector,
        d_cuts: Vector,
        concentration: Vector,
        d_concentration: Vector,
        out: Vector,
    ) -> None:
        zero, one, kappa = splat(0.0), splat(1.0), concentration[0]
        of_kappa = _log_gamma(kappa)
        total, d_kappa, start = zero, zero, 0
        for unit in range(size):
            centre, sharp = location[unit], sharpness[unit]
            whole = _log_gamma(kappa + totals[2 * unit])
            own = of_kappa[0] - whole[0] + totals[2 * unit + 1]
            d_kappa += of_kappa[1] - whole[1]
            d_centre, d_sharp = zero, zero
            # A level starts where the one before it ended, so each cut's tails are found once.
            known, distance, upper = OPEN, zero, (zero, one, zero)
            for i in range(start, int(ends[unit])):
                low, high = int(bounds[2 * i]), int(bounds[2 * i + 1])
                if low == OPEN:
                    distance, upper = zero, (zero, one, zero)
                elif low != known:
                    distance = cuts[low] - centre
                    upper = tails(distance * sharp)
                lower, lower_distance, known = upper, distance, high
                if high == OPEN:
                    distance, upper = zero, (one, zero, zero)
                else:
                    distance = cuts[high] - centre
                    upper = tails(distance * sharp)
                # The smaller tails keep their digits.
                share = where(lower[0] > 0.5, lower[1] - upper[1], upper[0] - lower[0])
                share = at_least(share, _LEAST_SHARE)
                value, slope = _log_rising(kappa * share, counts[i])
                own += value
                d_kappa += slope * share
                d_lower, d_upper = -slope * kappa * lower[2], slope * kappa * upper[2]
                d_centre -= d_lower + d_upper
                d_sharp += d_lower * lower_distance + d_upper * distance
                if low != OPEN:
                    d_cuts[low] += d_lower * sharp
                if high != OPEN:
                    d_cuts[high] += d_upper * sharp
            d_location[unit] += d_centre * sharp
            d_sharpness[unit] += d_sharp
            total += own
            start = int(ends[unit])
        d_concentration[0] += d_kappa
        out[0] = total

    return Kernel(variant(histograms, link.name))


class Histograms(Node):
    """The log probability of each unit's counts, where its shares are Dirichlet(concentration * p).

    p is F((upper cut - location) * sharpness) less the same at the lower cut. `location` and
    `sharpness` have an element for each unit. `unit` numbers the cells' units from 0, in order, and
    a row of `bounds` holds the indices of a cell's two cuts, or `OPEN`.
    """

    def __init__(
        self,
        link: Link,
        unit: Ints,
        bounds: Ints,
        counts: Floats,
        *,
        location: Node,
        sharpness: Node,
        cuts: Node,
        concentration: Node,
    ) -> None:
        super().__init__(1, [location, sharpness, cuts, concentration])
        totals = np.bincount(unit, counts)
        # With the multinomial coefficient the sum stays small, and so keeps its digits.
        orderings = log_gamma.of(totals + 1) - np.bincount(unit, log_gamma.of(counts + 1))
        self._data = [
            Data(np.cumsum(np.bincount(unit)), np.uint32),
            Data(np.column_stack([totals, orderings]), float),
            Data(bounds, np.uint32),
            Data(counts, float),
        ]
        self._kernel, self.work = _kernel(link), 20 * len(counts)

    def forward(self, at: Addresses) -> Instructions:
        data = (each.address for each in self._data)
        nodes = (address for x in self.inputs for address in (at.value(x), at.adjoint(x)))
        yield self._kernel(self.inputs[0].size, *data, *nodes, at.value(self))
