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
        units: int,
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
        value, slope = _log_gamma(kappa)
        total, d_kappa = value * float(units), slope * float(units)
        for i in range(size, size + units):
            value, slope = _log_gamma(kappa + counts[2 * i])
            total -= value - counts[2 * i + 1]
            d_kappa -= slope
        for i in range(size):
            value, slopes[i] = _log_gamma(kappa * shares[i] + counts[2 * i])
            total += value - counts[2 * i + 1]
        for i in range(size):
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
        # An edge is a cut as one unit meets it. Neighbouring levels share one.
        closed, keys = bounds != OPEN, unit[:, None] * cuts.size + bounds
        distinct, number = np.unique(keys[closed], return_inverse=True)
        cell_edges = np.tile([_BOTTOM, _TOP], (len(unit), 1))
        cell_edges[closed] = 2 + number
        # The places of the two open ends hold the number of edges.
        edges = np.r_[np.full((2, 2), 2 + len(distinct)), np.c_[np.divmod(distinct, cuts.size)]]
        # The cells' counts, then the units'. Less these constants, the sum keeps its digits.
        sizes = np.r_[counts, np.bincount(unit, counts)]
        with_constants = Data(np.c_[sizes, log_gamma.of(sizes)], float)
        self._data = Data(edges, np.uint32), Data(cell_edges, np.uint32), with_constants
        self._kernel, self._cells = _kernel(link), len(counts)
        self.work, self.spare = 20 * len(counts), 4 * len(edges) + 2 * len(counts)

    def forward(self, at: Addresses) -> Instructions:
        data = (each.address for each in self._data)
        nodes = (address for x in self.inputs for address in (at.value(x), at.adjoint(x)))
        yield self._kernel(self._cells, self.inputs[0].size, *data, *nodes, at.value(self))
