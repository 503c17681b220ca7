"""The log likelihood of many answers in the adjacent family, with its derivatives, in one pass."""

from functools import cache

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.kernels.answers import Answers
from ordinalis.kernels.compiler import inner, outlined, variant
from ordinalis.kernels.elementary import LEAST_PRODUCT, accumulate_log, exp, log
from ordinalis.kernels.graph import Addresses, Instructions, Node
from ordinalis.kernels.instructions import Kernel
from ordinalis.kernels.lanes import (
    Doubles,
    Indices,
    Lanes,
    Vector,
    any_lane,
    at_least,
    at_most,
    rarely,
    splat,
    where,
)
from ordinalis.kernels.links import Link

_LEAST_MASS = 1e-280


@outlined
def _below_peak(ratios: Vector, first: int, last: int, out: Vector) -> None:
    """Write the log mass of each of a run of levels, less the greatest.

    Each is measured from the peak on either side, since a huge ratio would swamp a running sum.
    """
    fall = out[first] = splat(0.0)
    for k in range(first, last):
        fall = out[k + 1] = at_most(fall - ratios[k], 0.0)
    fall = splat(0.0)
    for k in range(last - 1, first - 1, -1):
        fall = at_most(fall + ratios[k], 0.0)
        out[k] = at_most(out[k], fall)


@inner
def _by_logs(
    ratios: Vector, count: int, low: int, high: int, mass: Vector, share: Vector
) -> tuple[Lanes, Lanes, Lanes]:
    """Scale the answer's masses apart from the rest. Return the log of that, and both sums."""
    _below_peak(ratios, np.int64(0), count, mass)
    _below_peak(ratios, low, high, share)
    shift, own, whole = mass[low], splat(0.0), splat(0.0)
    for k in range(low, high + 1):
        shift, share[k] = at_least(shift, mass[k]), exp(share[k])
        own += share[k]
    for k in range(count + 1):
        mass[k] = exp(mass[k])
        whole += mass[k]
    return shift, own, whole


@cache
def adjacent_kernel(link: Link) -> Kernel:
    odds, log_odds = link.odds, link.log_odds

    def adjacent(
        size: int,
        rows: Indices,
        weight: Doubles,
        location: Vector,
        d_location: Vector,
        cuts: Vector,
        d_cuts: Vector,
        sharpness: Vector,
        d_sharpness: Vector,
        room: int,
        out: Vector,
    ) -> None:
        x, slope, spare, mass = (
            out + 1,
            out + (1 + room),
            out + (1 + 2 * room),
            out + (1 + 3 * room),
        )
        total, product = splat(0.0), splat(1.0)
        for i in range(size):
            low, high = np.int64(rows[6 * i]), np.int64(rows[6 * i + 1])
            count, first = np.int64(rows[6 * i + 2]), np.int64(rows[6 * i + 3])
            place, scale = rows[6 * i + 4], rows[6 * i + 5]
            centre, sharp = location[place], sharpness[scale]
            for k in range(count):
                x[k] = (cuts[first + k] - centre) * sharp
                mass[k], slope[k] = odds(x[k])
            level = least = whole = mass[count] = splat(1.0)
            for k in range(count - 1, -1, -1):
                level = mass[k] = level * mass[k]
                least, whole = at_most(least, level), whole + level
            own, share = splat(0.0), mass
            for k in range(low, high + 1):
                own += mass[k]
            in_range = (least > _LEAST_MASS) & (whole < 1 / _LEAST_MASS)
            if rarely(any_lane(~(in_range & (own > LEAST_PRODUCT * whole)))):
                for k in range(count):
                    spare[k], slope[k] = log_odds(x[k])
                share = mass + room
                shift, own, whole = _by_logs(spare, count, low, high, mass, share)
                total += weight[i] * shift
            total, product = accumulate_log(total, product, weight[i], own / whole)

            # The derivative in each log ratio, summed from the end where masses cannot cancel.
            per_whole, pull = weight[i] / whole, splat(0.0)
            for k in range(high):
                pull -= mass[k] * per_whole
                if k >= low:
                    pull += share[k] * weight[i] / own
                spare[k] = pull
            above = pull = splat(0.0)
            for k in range(count, low, -1):
                above += mass[k] * per_whole
                if k > high:
                    spare[k - 1] = above
                else:
                    pull -= share[k] * weight[i] / own
                    spare[k - 1] = where(above < 0.5 * weight[i], above + pull, spare[k - 1])
            d_centre, d_stretch = splat(0.0), splat(0.0)
            for k in range(count):
                pull = spare[k] * slope[k]
                d_cuts[first + k] += pull * sharp
                d_centre, d_stretch = d_centre + pull, d_stretch + pull * x[k]
            d_location[place] -= d_centre * sharp
            d_sharpness[scale] += d_stretch / sharp
        out[0] = total + log(product)

    return Kernel(variant(adjacent, link.name))


class AdjacentRanges(Answers):
    """sum(weight * log P(low <= y <= high)), where P(k) / P(k + 1) is the link's odds at cut k.

    A row of `bounds` holds low, high, the number of cuts and the index of the first. The location
    and the sharpness are as in `Intervals`.
    """

    def __init__(
        self,
        link: Link,
        bounds: Ints,
        weight: Floats,
        location: tuple[Node, Ints],
        cuts: Node,
        sharpness: tuple[Node, Ints],
    ) -> None:
        rows, work = np.column_stack([bounds, location[1], sharpness[1]]), int(bounds[:, 2].sum())
        super().__init__([location[0], cuts, sharpness[0]], rows, weight, 10 * work)
        self._kernel, self._room = adjacent_kernel(link), int(bounds[:, 2].max()) + 1
        self.spare = 5 * self._room

    def forward(self, at: Addresses) -> Instructions:
        yield self._kernel(*self._arguments(at, 3), self._room, at.value(self))
