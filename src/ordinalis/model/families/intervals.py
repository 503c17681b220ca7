"""The log likelihood of many answers, with its derivatives, in one pass.

These nodes are fused (see `Node.is_fused`), so they are terms of a log density and nothing else.
They are quickest where answers with the same cuts are neighbours.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.compiler import variant
from ordinalis.engine.elementary import LEAST_PRODUCT, accumulate_log, exp, log
from ordinalis.engine.graph import Addresses, Instructions, Node, is_constant
from ordinalis.engine.instructions import Kernel
from ordinalis.engine.lanes import (
    Doubles,
    Indices,
    Vector,
    any_lane,
    prefetch,
    rarely,
    splat,
)
from ordinalis.engine.memory import viewed_node
from ordinalis.engine.operands import Data, checked_indices, index_data, require_shape
from ordinalis.model.links.base import Link
from ordinalis.model.links.logit import LOGIT

OPEN = 2**32 - 1  # in place of the index of a cut: the interval has no end on that side

_CACHED = 16_000  # entries of the tables, past which reading them waits for memory
_AHEAD = 16  # answers that take about as long as that wait

_logit_below = LOGIT.distribution.below


@cache
def interval_kernel(link: Link) -> Kernel:
    distribution = link.distribution
    below, above, between = distribution.below, distribution.above, distribution.between

    def intervals(
        size: int,
        runs: Indices,
        weight: Doubles,
        location: Vector,
        d_location: Vector,
        cuts: Vector,
        d_cuts: Vector,
        gaps: Vector,
        d_gaps: Vector,
        inverse_scale: Vector,
        d_inverse_scale: Vector,
        places: Indices,
        out: Vector,
    ) -> None:
        total, factors = splat(0.0), out + 1
        scaled, run, start = runs[0], 1, 0
        while start < size:
            end, low, high, own = int(runs[run]), runs[run + 1], runs[run + 2], runs[run + 3]
            d_low, d_high, d_own = splat(0.0), splat(0.0), splat(0.0)
            if low == OPEN or high == OPEN:
                cut = high if low == OPEN else low
                for i in range(start, end):
                    j, k = places[2 * i], places[2 * i + 1]
                    distance = cuts[cut] - location[j]
                    x = distance * inverse_scale[k]
                    shift, factors[i], slope = below(x) if low == OPEN else above(x)
                    slope *= weight[i]
                    if scaled:
                        d_inverse_scale[k] += slope * distance
                        slope *= inverse_scale[k]
                    d_own += slope
                    d_location[j] -= slope
                    total += weight[i] * shift
                d_cuts[cut] += d_own
            else:
                for i in range(start, end):
                    j, k, multiplier = places[2 * i], places[2 * i + 1], splat(weight[i])
                    lower, upper, gap = cuts[low] - location[j], cuts[high] - location[j], gaps[own]
                    per_scale = inverse_scale[k]
                    shift, factors[i], d_lower, d_upper, d_gap = between(
                        lower * per_scale, upper * per_scale, gap * per_scale
                    )
                    total += multiplier * shift
                    if scaled:
                        d_inverse_scale[k] += multiplier * (
                            d_lower * lower + d_upper * upper + d_gap * gap
                        )
                        multiplier *= per_scale
                    d_low += multiplier * d_lower
                    d_high += multiplier * d_upper
                    d_own += multiplier * d_gap
                    d_location[j] -= multiplier * (d_lower + d_upper)
                d_cuts[low] += d_low
                d_cuts[high] += d_high
                d_gaps[own] += d_own
            run, start = run + 4, end
        # A loop of its own, since the processor overlaps only so many long chains of arithmetic.
        product = splat(1.0)
        for i in range(size):
            total, product = accumulate_log(total, product, weight[i], factors[i])
        out[0] = total + log(product)

    return Kernel(variant(intervals, link.name))


@Kernel
def _logit_intervals(
    size: int,
    runs: Indices,
    weight: Doubles,
    cuts: Vector,
    d_cuts: Vector,
    cut_odds: Vector,
    x: Vector,
    d_x: Vector,
    x_odds: Vector,
    x_index: Indices,
    y: Vector,
    d_y: Vector,
    y_odds: Vector,
    y_index: Indices,
    out: Vector,
) -> None:
    paired, is_large = runs[0], runs[1]
    total, product = splat(0.0), splat(1.0)
    run, start = 2, 0
    while start < size:
        end, low, high = int(runs[run]), runs[run + 1], runs[run + 2]
        lower = splat(0.0) if low == OPEN else cut_odds[low]
        upper = splat(1.0) if high == OPEN else cut_odds[high]
        closed = splat(0.0 if high == OPEN else 1.0)
        d_lower, d_upper = splat(0.0), splat(0.0)
        for i in range(start, end):
            if is_large:
                ahead = min(i + _AHEAD, size - 1)
                j, k = x_index[ahead], y_index[ahead]
                prefetch(x_odds + j)
                prefetch(d_x + j)
                prefetch(y_odds + k)
                prefetch(d_y + k)
            j, k, count = x_index[i], y_index[i], weight[i]
            odds = x_odds[j] * y_odds[k] if paired else x_odds[j]
            beyond = odds * closed
            to_lower, to_upper = lower + odds, upper + beyond
            inverse = 1.0 / (to_lower * to_upper)
            factor = odds * upper * inverse
            under, over = lower * to_upper * inverse, beyond * to_lower * inverse
            if rarely(any_lane(~((factor > LEAST_PRODUCT) & (inverse < 1 / LEAST_PRODUCT)))):
                # The odds have overflowed or underflowed.
                location = x[j] + y[k] if paired else x[j]
                below = _logit_below(splat(np.inf) if high == OPEN else cuts[high] - location)
                above = _logit_below(splat(np.inf) if low == OPEN else location - cuts[low])
                total += count * (below[0] + above[0])
                factor, over, under = below[1] * above[1], below[2], above[2]
            d_lower -= count * under
            d_upper += count * over
            slope = count * (under - over)
            d_x[j] += slope
            if paired:
                d_y[k] += slope
            total, product = accumulate_log(total, product, count, factor)
        if low != OPEN:
            d_cuts[low] += d_lower
        if high != OPEN:
            d_cuts[high] += d_upper
        run, start = run + 4, end
    out[0] = total + log(product)


def _require_bounds(bounds: Ints, answers: int, cuts: int) -> None:
    """Refuse bounds that are not a row for each answer, with at least one end at a cut."""
    require_shape("the table of bounds", bounds.shape, (answers, 3))
    ends = bounds[:, :2]
    checked_indices(ends[ends != OPEN], cuts)
    if (ends == OPEN).all(axis=1).any():
        raise ValueError("an interval must have at least one end")


def _runs(bounds: Ints, *flags: bool) -> Ints:
    """Return flags for the kernel, then the end and the bounds of each run of equal bounds.

    The flags travel here because `_logit_intervals` has no argument to spare.
    """
    last = np.flatnonzero(np.r_[np.diff(bounds, axis=0).any(axis=1), True])
    return np.r_[np.array(flags, int), np.column_stack([last + 1, bounds[last]]).ravel()]


class FusedLikelihood(Node):
    """A weighted sum over answers, whose kernel reads their `bounds`."""

    is_fused = True

    def __init__(self, inputs: list[Node], bounds: Ints, weight: Floats, work: int) -> None:
        super().__init__(1, inputs)
        self._bounds, self._weight = Data(bounds, np.uint32), Data(weight, float)
        self.work = work

    def _arguments(self, at: Addresses, differentiated: int) -> list[int]:
        """Return the size, bounds and weights, then the first inputs' values and adjoints."""
        nodes = self.inputs[:differentiated]
        places = (address for x in nodes for address in (at.value(x), at.adjoint(x)))
        return [self._weight.array.size, self._bounds.address, self._weight.address, *places]


class Intervals(FusedLikelihood):
    """sum(weight * log(F(upper) - F(lower))), with ends at (cut - location) / scale.

    A row of `bounds` holds the indices of the lower cut, the upper cut and the gap between them.
    The location and 1 / scale are each a table, with every interval's index in it.
    """

    def __init__(
        self,
        link: Link,
        bounds: Ints,
        weight: Floats,
        location: tuple[Node, Ints],
        cuts: Node,
        gaps: Node,
        inverse_scale: tuple[Node, Ints],
    ) -> None:
        _require_bounds(bounds, len(weight), cuts.size)
        checked_indices(bounds[(bounds[:, :2] != OPEN).all(axis=1), 2], gaps.size)
        runs = _runs(bounds, not is_constant(inverse_scale[0]))
        super().__init__(
            [location[0], cuts, gaps, inverse_scale[0]], runs, weight, 20 * len(weight)
        )
        places = [checked_indices(i, x.size, len(weight)) for x, i in (location, inverse_scale)]
        self._places = Data(np.column_stack(places), np.uint32)
        self._kernel, self.spare = interval_kernel(link), len(weight)

    def forward(self, at: Addresses) -> Instructions:
        yield self._kernel(*self._arguments(at, 4), self._places.address, at.value(self))


@Kernel
def _odds(size: int, x: Vector, out: Vector) -> None:
    for i in range(size):
        out[i] = exp(x[i])


class Odds(Node):
    """exp(x), for `LogitIntervals`, which passes its derivative straight to x."""

    differentiated = False

    def __init__(self, x: Node) -> None:
        super().__init__(x.size, [x])
        self.work = 3 * x.size

    def forward(self, at: Addresses) -> Instructions:
        yield _odds(self.size, at.value(self.inputs[0]), at.value(self))


class LogitIntervals(FusedLikelihood):
    """`Intervals` for the logit link at scale 1, less each interval's log(1 - exp(-gap)).

    What is left is sigmoid(upper) * sigmoid(-lower). The location is the sum of one or two
    look-ups (table, its odds, index), so an answer needs one division and no exp.
    """

    def __init__(
        self,
        bounds: Ints,
        weight: Floats,
        cuts: tuple[Node, Node],
        lookups: Sequence[tuple[Node, Node, Ints]],
    ) -> None:
        _require_bounds(bounds, len(weight), cuts[0].size)
        if len(lookups) not in (1, 2):
            raise ValueError(f"the location is the sum of one or two look-ups, not {len(lookups)}")
        for table, odds in (cuts, *(lookup[:2] for lookup in lookups)):
            require_shape("a table's odds", odds.size, table.size)
        is_large = sum(viewed_node(odds).size for _, odds, _ in lookups) > _CACHED
        runs = _runs(bounds, len(lookups) > 1, is_large)
        tables = [node for lookup in (lookups[0], lookups[-1]) for node in lookup[:2]]
        super().__init__([*cuts, *tables], runs, weight, 4 * len(weight))
        self._indices = [index_data(index, x.size, len(weight)) for x, _, index in lookups]

    def forward(self, at: Addresses) -> Instructions:
        words = [*self._arguments(at, 1), at.value(self.inputs[1])]
        for position, index in ((2, self._indices[0]), (4, self._indices[-1])):
            table, odds = self.inputs[position : position + 2]
            words += [at.value(table), at.adjoint(table), at.value(odds), index.address]
        yield _logit_intervals(*words, at.value(self))
