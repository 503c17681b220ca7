"""The loops that find the chances of answers, for some rows in every draw. Lanes hold four draws.

A family supplies the arithmetic of one row. Arrays are as in `engine/tables.py`: there are `size`
lanes of draws, and each row has `count` cuts.
"""

from typing import Any

import numpy as np

from ordinalis.engine.compiler import inner, variant
from ordinalis.engine.elementary import exp, log, softplus
from ordinalis.engine.instructions import Kernel
from ordinalis.engine.lanes import Doubles, Indices, Lanes, Vector, at_least, at_most
from ordinalis.model.links.base import Link

TILE = 64  # lanes of draws taken through all rows at a time, so that they stay in the cache
WIDEST_ODDS = 300.0  # the farthest that a cut may lie from the origin of its odds
_LOG_ZERO = -1e300


def log_of(tail: Any) -> Any:
    """Return the compiled log of a tail of a `Distribution`. It is always finite."""

    @inner
    def log_tail(x: Lanes) -> Lanes:
        shift, factor, _ = tail(x)
        return at_least(shift + log(factor), _LOG_ZERO)

    return log_tail


@inner
def log_add(x: Lanes, y: Lanes) -> Lanes:
    """Return log(exp(x) + exp(y))."""
    return at_least(x, y) + softplus(-abs(x - y))[0]


def levels_kernel(add_row: Any, name: str) -> Kernel:
    """Return the kernel that adds weight[row] * score[k] * P(k) to out[target[row], k * apart].

    `indices` holds each row's set of cuts and its target. `apart` is 1 to keep the levels apart, or
    0 to sum them. `add_row` does the work for one row in one tile of draws: see `cut_by_cut`. It
    may use count + 3 tiles of `scratch`.
    """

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
        for start in range(0, size, TILE):
            width = min(TILE, size - start)
            for row in range(rows):
                centre = location + (row * size + start)
                per_scale = inverse_scale + (row * scale_step * size + start)
                own = cuts + (int(indices[2 * row]) * count * size + start)
                target = out + (int(indices[2 * row + 1]) * (count * apart + 1) * size + start)
                line, sums = (own, centre, per_scale), (target, apart * size, weight[row], score)
                add_row(width, size, count, line, sums, scratch)

    return Kernel(variant(levels, name))


Line = tuple[Vector, Vector, Vector]  # a row's cuts, `size` apart, its location and 1 / scale
Sums = tuple[Vector, int, float, Doubles]  # where to add, the step between levels, weight, scores


def cut_by_cut(link: Link, next_level: Any, by_odds: bool) -> Any:
    """Return `add_row` for a family whose chances follow in one pass up the cuts.

    `next_level` takes F and 1 - F at a cut, and P(y < k) and P(y >= k) for the level k below it. It
    returns P(k) and those two for the next level.

    With `by_odds`, for a link that gives log odds at scale 1, the cuts are exp(cut - origin) and
    the origin stands in place of 1 / scale, which saves an exp at each cut.
    """
    tails = link.distribution.tails

    @inner
    def add_row(width: int, size: int, count: int, line: Line, sums: Sums, scratch: Vector) -> None:
        cuts, centre, per_scale = line
        target, step, weight, score = sums
        under, over, row_odds = scratch, scratch + TILE, scratch + 2 * TILE
        for i in range(width):
            under[i], over[i] = 0.0, 1.0
            if by_odds:
                row_odds[i] = exp(at_most(per_scale[i] - centre[i], 700.0 - WIDEST_ODDS))
        for k in range(count):
            total, factor = target + k * step, weight * score[k]
            for i in range(width):
                if by_odds:
                    odds = cuts[k * size + i] * row_odds[i]
                    above = 1.0 / (1.0 + odds)
                    below = odds * above
                else:
                    below, above = tails((cuts[k * size + i] - centre[i]) * per_scale[i])
                chance, under[i], over[i] = next_level(below, above, under[i], over[i])
                total[i] += factor * chance
        total, factor = target + count * step, weight * score[count]
        for i in range(width):
            total[i] += factor * over[i]

    return add_row


def range_kernel(log_range: Any, name: str) -> Kernel:
    """Return the kernel of log P(low <= y <= high). `indices` has a row's set, low and high.

    `log_range` gives it for one row in one lane of draws. The range is never the whole scale.
    """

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
                out[row * size + i] = log_range(own + i, size, count, low, high, centre, per_scale)

    return Kernel(variant(ranges, name))
