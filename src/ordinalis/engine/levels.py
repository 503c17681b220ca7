"""The chances of answers, for some rows in every draw. Here the lanes hold four draws.

Arrays are C-ordered doubles whose last axis, the draws, is padded to a whole number of lanes.
"""

from functools import cache
from typing import Any

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.compiler import compiled, inner, variant
from ordinalis.engine.elementary import exp, log, softplus
from ordinalis.engine.instructions import Kernel
from ordinalis.engine.lanes import (
    Doubles,
    Indices,
    Lanes,
    Vector,
    at_least,
    at_most,
    splat,
    where,
)
from ordinalis.engine.links import LINKS, Link

TILE = 64  # lanes of draws taken through all rows at a time, so that they stay in the cache
WIDEST_ODDS = 300.0  # the farthest that a cut may lie from the origin of its odds
_LOG_ZERO = -1e300
_SYMMETRIC = ("logit", "probit", "cauchit")


def run(kernel: Kernel, *arguments: int | Floats | Ints) -> None:
    """Call a kernel on whole numbers and contiguous arrays."""
    kernel.run(*(x.ctypes.data if isinstance(x, np.ndarray) else int(x) for x in arguments))


@compiled
def add_products(
    out: Floats, table: Floats, starts: Ints, stops: Ints, index: Ints, weight: Floats
) -> None:
    """Add a sparse matrix times `table` to `out`. A row's sum never depends on other rows."""
    for row in range(len(starts)):
        total = out[row]
        for entry in range(starts[row], stops[row]):
            factor, values = weight[entry], table[index[entry]]
            if factor != 0.0:
                for i in range(len(values)):
                    total[i] += factor * values[i]


@compiled
def count_below(edges: Floats, edge_set: Ints, values: Floats, out: Ints) -> None:
    """Count the ordered edges[edge_set[row], :, draw] that lie below values[row, draw]."""
    for row in range(values.shape[0]):
        own = edges[edge_set[row]]
        for i in range(values.shape[1]):
            first, size = 0, len(own)
            while size > 1:
                half = size >> 1
                first += half * (own[first + half - 1, i] < values[row, i])
                size -= half
            out[row, i] = first + (own[first, i] < values[row, i])


@Kernel
def vary_cuts(
    size: int, sets: int, cuts: int, middle: int, ordered: int, shared: Vector, out: Vector
) -> None:
    """Build each set's cuts from the `shared` ones, working outwards from the `middle` cut.

    On entry, `out` holds at each cut the change to the gap on its inner side: to its log if the
    cuts are `ordered`, and otherwise to the gap itself.
    """
    for own in range(sets):
        varied = out + own * cuts * size
        for i in range(middle * size, (middle + 1) * size):
            varied[i] = shared[i]
        for step in range(1, cuts):
            k = middle - step if step <= middle else step
            inwards, sign = (size, -1.0) if k < middle else (-size, 1.0)
            for i in range(k * size, (k + 1) * size):
                gap = shared[i] - shared[i + inwards]
                # The bound only keeps a sum of gaps finite.
                gap = gap * exp(at_most(varied[i], 300.0)) if ordered else gap + sign * varied[i]
                varied[i] = varied[i + inwards] + gap


def _tails(link: Link) -> Any:
    """Return the compiled function x -> (F(x), 1 - F(x))."""
    below, above = link.below, link.above

    @inner
    def mirrored(x: Lanes) -> tuple[Lanes, Lanes]:
        shift, factor, _ = below(-abs(x))
        tail = factor * exp(shift)
        return where(x < 0.0, tail, 1.0 - tail), where(x < 0.0, 1.0 - tail, tail)

    @inner
    def separate(x: Lanes) -> tuple[Lanes, Lanes]:
        low, high = below(x), above(x)
        return low[1] * exp(low[0]), high[1] * exp(high[0])

    return mirrored if link.name in _SYMMETRIC else separate


def _log_of(tail: Any) -> Any:
    @inner
    def log_tail(x: Lanes) -> Lanes:
        shift, factor, _ = tail(x)
        return at_least(shift + log(factor), _LOG_ZERO)

    return log_tail


def _log_odds(link: Link) -> Any:
    if link.name == "logit":
        return link.quantile
    log_odds = link.log_odds
    return inner(lambda x: log_odds(x)[0])


@inner
def _between(below: Lanes, above: Lanes, last_below: Lanes, last_above: Lanes) -> Lanes:
    # The smaller tails keep their digits.
    return at_least(where(last_below > 0.5, last_above - above, below - last_below), 0.0)


@inner
def _log_add(x: Lanes, y: Lanes) -> Lanes:
    return at_least(x, y) + softplus(-abs(x - y))[0]


@cache
def levels_kernel(family: str, link: str, by_odds: bool = False) -> Kernel:
    """Return the kernel that adds weight[row] * score[k] * P(k) to out[target[row], k * apart].

    `indices` holds each row's set of cuts and its target. `apart` is 1 to keep the levels apart, or
    0 to sum them. With `by_odds`, for the logit link at scale 1, `cuts` holds exp(cut - origin) and
    `inverse_scale` holds the origin, which saves an exp at each cut.
    """
    tails, log_odds = _tails(LINKS[link]), _log_odds(LINKS[link])
    cumulative, adjacent = family == "cumulative", family == "adjacent"

    def levels(
        size: int,
        rows: int,
        count: int,
        location: Vector,
        inverse_scale: Vector,
        scale_step: int,
        cuts: Vector,
        indices: Indices,
        weight: Doubles,
        score: Doubles,
        apart: int,
        scratch: Vector,
        out: Vector,
    ) -> None:
        under, over, spare = scratch, scratch + TILE, scratch + 2 * TILE
        for start in range(0, size, TILE):
            width = min(TILE, size - start)
            for row in range(rows):
                centre = location + (row * size + start)
                per_scale = inverse_scale + (row * scale_step * size + start)
                own = cuts + (int(indices[2 * row]) * count * size + start)
                target = out + (int(indices[2 * row + 1]) * (count * apart + 1) * size + start)
                if adjacent:
                    for i in range(width):
                        spare[i] = under[i] = over[i] = splat(0.0)
                    for k in range(count):
                        for i in range(width):
                            ratio = log_odds((own[k * size + i] - centre[i]) * per_scale[i])
                            # Past this a level has no probability, and would swamp later digits.
                            mass = spare[k * TILE + i] - at_most(at_least(ratio, -1e4), 1e4)
                            spare[(k + 1) * TILE + i], over[i] = mass, at_least(over[i], mass)
                    for k in range(count + 1):
                        for i in range(width):
                            spare[k * TILE + i] = exp(spare[k * TILE + i] - over[i])
                            under[i] += spare[k * TILE + i]
                    for k in range(count + 1):
                        total, factor = target + k * apart * size, weight[row] * score[k]
                        for i in range(width):
                            total[i] += factor * spare[k * TILE + i] / under[i]
                    continue
                for i in range(width):
                    under[i], over[i] = 0.0, 1.0
                    if by_odds:
                        spare[i] = exp(at_most(per_scale[i] - centre[i], 700.0 - WIDEST_ODDS))
                for k in range(count):
                    total, factor = target + k * apart * size, weight[row] * score[k]
                    for i in range(width):
                        if by_odds:
                            odds = own[k * size + i] * spare[i]
                            above = 1.0 / (1.0 + odds)
                            below = odds * above
                        else:
                            below, above = tails((own[k * size + i] - centre[i]) * per_scale[i])
                        if cumulative:
                            total[i] += factor * _between(below, above, under[i], over[i])
                            under[i], over[i] = below, above
                        else:
                            total[i] += factor * (over[i] * below)
                            over[i] *= above
                total, factor = target + count * apart * size, weight[row] * score[count]
                for i in range(width):
                    total[i] += factor * over[i]

    return Kernel(variant(levels, f"{family}_{link}_{by_odds}"))


@cache
def range_kernel(family: str, link: str) -> Kernel:
    """Return the kernel of log P(low <= y <= high). `indices` has a row's set, low, high."""
    functions = LINKS[link]
    log_below, log_above = _log_of(functions.below), _log_of(functions.above)
    between, log_odds = functions.between, _log_odds(functions)

    @inner
    def cumulative(
        cuts: Vector, size: int, count: int, low: int, high: int, centre: Lanes, per_scale: Lanes
    ) -> Lanes:
        if high == count:
            return log_above((cuts[(low - 1) * size] - centre) * per_scale)
        upper = cuts[high * size]
        if low == 0:
            return log_below((upper - centre) * per_scale)
        lower = cuts[(low - 1) * size]
        gap = at_least((upper - lower) * per_scale, 1e-80)
        parts = between((lower - centre) * per_scale, (upper - centre) * per_scale, gap)
        return parts[0] + log(parts[1])

    @inner
    def sequential(
        cuts: Vector, size: int, count: int, low: int, high: int, centre: Lanes, per_scale: Lanes
    ) -> Lanes:
        reached = splat(0.0)
        for k in range(low):
            reached += log_above((cuts[k * size] - centre) * per_scale)
        if high == count:
            return reached
        own = log_below((cuts[high * size] - centre) * per_scale)
        for k in range(high - 1, low - 1, -1):
            x = (cuts[k * size] - centre) * per_scale
            own = _log_add(log_below(x), log_above(x) + own)
        return reached + own

    @inner
    def adjacent(
        cuts: Vector, size: int, count: int, low: int, high: int, centre: Lanes, per_scale: Lanes
    ) -> Lanes:
        # Masses are relative to the lowest level of the range.
        mass = whole = own = splat(0.0)
        for k in range(low, count):
            mass -= log_odds((cuts[k * size] - centre) * per_scale)
            whole = _log_add(whole, mass)
            if k < high:
                own = whole
        mass = splat(0.0)
        for k in range(low - 1, -1, -1):
            mass += log_odds((cuts[k * size] - centre) * per_scale)
            whole = _log_add(whole, mass)
        return own - whole

    within = {"cumulative": cumulative, "sequential": sequential, "adjacent": adjacent}[family]

    def ranges(
        size: int,
        rows: int,
        count: int,
        location: Vector,
        inverse_scale: Vector,
        scale_step: int,
        cuts: Vector,
        indices: Indices,
        out: Vector,
    ) -> None:
        for row in range(rows):
            own = cuts + int(indices[3 * row]) * count * size
            low, high = np.int64(indices[3 * row + 1]), np.int64(indices[3 * row + 2])
            if low == 0 and high == count:
                continue
            for i in range(size):
                centre, per_scale = (
                    location[row * size + i],
                    inverse_scale[row * scale_step * size + i],
                )
                out[row * size + i] = within(own + i, size, count, low, high, centre, per_scale)

    return Kernel(variant(ranges, f"{family}_{link}"))
