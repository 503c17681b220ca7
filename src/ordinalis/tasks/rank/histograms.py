"""The Dirichlet-multinomial log likelihood of many histograms, with its derivatives, in one pass.

Like the nodes of `intervals.py`, this is a term of a log density: it takes its own adjoint to be 1.
"""

from functools import cache
from typing import Any

import numpy as np

from ordinalis.arrays import Floats, Ints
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
from ordinalis.engine.operands import Data
from ordinalis.model.families.intervals import OPEN
from ordinalis.model.links.base import Link

_STIRLING = 5  # from here up, five terms of Stirling's series are good to 1e-10
_BOTTOM, _TOP = 0, 1  # the edges at the open ends of the latent line
_FARTHEST = 300.0  # on the standardised latent line, so that no link's slope overflows
# Counts up to this are multiplied out. With a concentration up to 10,000, each product lies within
# 1e-48 to 1e48, so several can share one logarithm.
_FEW, _PRODUCTS = 12, 5
_LEAST_SHARE = 1e-30  # keeps the log finite where a level's probability rounds to 0


@inner
def _log_gamma(x: Lanes) -> tuple[Lanes, Lanes]:
    """Return log(Gamma(x)) and its slope. It is quick where no lane is small."""
    if not any_lane(x < float(_STIRLING)):
        return stirling(x)
    product, d_product = x, splat(1.0)
    for _ in range(1, _STIRLING):
        x += 1.0
        product, d_product = product * x, d_product * x + product
    value, slope = stirling(x + 1.0)
    return value - log(product), slope - d_product / product


def tails_and_density(link: Link) -> Any:
    """Return the compiled function from x to F(x), 1 - F(x) and F'(x)."""
    below, above = link.distribution.below, link.distribution.above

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

    return logistic if link.gives_log_odds else general


@cache
def _kernel(link: Link) -> Kernel:
    tails = tails_and_density(link)

    def histograms(
        size: int,
        few: int,
        totals: int,
        edges: Indices,
        cells: Indices,
        counts: Doubles,
        location: Vector,
        d_location: Vector,
        inverse_scale: Vector,
        d_inverse_scale: Vector,
        cuts: Vector,
        d_cuts: Vector,
        concentration: Vector,
        d_concentration: Vector,
        out: Vector,
    ) -> None:
        # Several short loops, since the processor overlaps only so many long chains of arithmetic.
        edge_count, kappa = int(edges[0]), concentration[0]
        under, over = out + 1, out + (1 + edge_count)
        density, d_edge = out + (1 + 2 * edge_count), out + (1 + 3 * edge_count)
        shares = out + (1 + 4 * edge_count)
        slopes = shares + size
        under[_BOTTOM], over[_BOTTOM], under[_TOP], over[_TOP] = 0.0, 1.0, 1.0, 0.0
        d_edge[_BOTTOM], d_edge[_TOP] = 0.0, 0.0
        for j in range(2, edge_count):
            unit, cut = edges[2 * j], edges[2 * j + 1]
            under[j], over[j], density[j] = tails(
                (cuts[cut] - location[unit]) * inverse_scale[unit]
            )
            d_edge[j] = 0.0
        for i in range(size):
            low, high = cells[2 * i], cells[2 * i + 1]
            # The smaller tails keep their digits.
            share = where(under[low] > 0.5, over[low] - over[high], under[high] - under[low])
            shares[i] = at_least(share, _LEAST_SHARE)
        base, base_slope = _log_gamma(kappa)
        total, d_kappa, pending = splat(0.0), splat(0.0), splat(1.0)
        for i in range(2 * size, 2 * size + 3 * totals, 3):
            value, slope = _log_gamma(kappa + counts[i])
            total += counts[i + 2] * (base - (value - counts[i + 1]))
            d_kappa += counts[i + 2] * (base_slope - slope)
        for i in range(few):  # Gamma(x + n) / Gamma(x) is a short product
            x = kappa * shares[i]
            product, d_product = x, splat(1.0)
            for _ in range(1, int(counts[2 * i])):
                x += 1.0
                product, d_product = product * x, d_product * x + product
            slopes[i], pending = d_product / product, pending * product
            if i % _PRODUCTS == 0:
                total, pending = total + log(pending), splat(1.0)
        total += log(pending)
        for i in range(few, size):
            value, slopes[i] = _log_gamma(kappa * shares[i] + counts[2 * i])
            total += value - counts[2 * i + 1]
        for i in range(few, size):
            value, slope = _log_gamma(kappa * shares[i])
            total -= value
            slopes[i] -= slope
        for i in range(size):
            d_kappa += slopes[i] * shares[i]
            d_edge[cells[2 * i]] -= slopes[i]
            d_edge[cells[2 * i + 1]] += slopes[i]
        for j in range(2, edge_count):
            unit, cut = edges[2 * j], edges[2 * j + 1]
            slope = kappa * d_edge[j] * density[j]
            d_inverse_scale[unit] += slope * (cuts[cut] - location[unit])
            d_location[unit] -= slope * inverse_scale[unit]
            d_cuts[cut] += slope * inverse_scale[unit]
        d_concentration[0] += d_kappa
        out[0] = total

    return Kernel(variant(histograms, link.name))


class Histograms(Node):
    """The log likelihood of each unit's counts, where its shares are Dirichlet(concentration * p).

    p is F((upper cut - location) * inverse_scale) less the same at the lower cut. `location` and
    `inverse_scale` have an element for each unit, and `unit` gives each cell's. A row of `bounds`
    holds the indices of a cell's two cuts, or `OPEN`.
    """

    is_fused = True

    def __init__(
        self,
        link: Link,
        unit: Ints,
        bounds: Ints,
        counts: Floats,
        *,
        location: Node,
        inverse_scale: Node,
        cuts: Node,
        concentration: Node,
    ) -> None:
        super().__init__(1, [location, inverse_scale, cuts, concentration])
        totals, units = np.unique(np.bincount(unit, counts), return_counts=True)
        is_few = (counts <= _FEW) & (counts % 1 == 0)
        order = np.argsort(np.where(is_few, counts, np.inf), kind="stable")
        unit, bounds, counts = unit[order], bounds[order], counts[order]
        # An edge is a cut as one unit meets it. Neighbouring levels share one.
        closed, keys = bounds != OPEN, unit[:, None] * cuts.size + bounds
        distinct, number = np.unique(keys[closed], return_inverse=True)
        cell_edges = np.tile([_BOTTOM, _TOP], (len(unit), 1))
        cell_edges[closed] = 2 + number
        # The places of the two open ends hold the number of edges.
        edges = np.r_[np.full((2, 2), 2 + len(distinct)), np.c_[np.divmod(distinct, cuts.size)]]
        # The cells' counts; then the units' distinct totals, with how many have each. Less the
        # constants beside them, the sum keeps its digits.
        sizes = np.c_[counts, log_gamma.of(counts)], np.c_[totals, log_gamma.of(totals), units]
        flat = Data(np.concatenate(sizes, axis=None), float)
        self._data = Data(edges, np.uint32), Data(cell_edges, np.uint32), flat
        self._kernel, self._sizes = _kernel(link), (len(counts), int(is_few.sum()), len(totals))
        self.work, self.spare = 20 * len(counts), 4 * len(edges) + 2 * len(counts)

    def forward(self, at: Addresses) -> Instructions:
        data = (each.address for each in self._data)
        nodes = (address for x in self.inputs for address in (at.value(x), at.adjoint(x)))
        yield self._kernel(*self._sizes, *data, *nodes, at.value(self))
