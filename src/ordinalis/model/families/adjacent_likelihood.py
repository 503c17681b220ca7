"""The log likelihood of many answers in the adjacent family, with its derivatives, in one pass."""

from functools import cache

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.compiler import inner, outlined, variant
from ordinalis.engine.elementary import LEAST_PRODUCT, accumulate_log, exp, log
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
    rarely,
    splat,
    where,
)
from ordinalis.engine.operands import checked_indices, require_shape
from ordinalis.model.families.intervals import FusedLikelihood
from ordinalis.model.links.base import Link

_LEAST_MASS = 1e-280  # well clear of 1e-308, where doubles start to lose digits


@outlined
def _log_masses(ratios: Vector, first: int, last: int, out: Vector) -> None:
    """Write the log mass of each of a run of levels, less the greatest.

    Each is measured from the peak on either side, since a huge ratio would swamp a running sum.
    """
    drop = out[first] = splat(0.0)
    for k in range(first, last):
        drop = out[k + 1] = at_most(drop - ratios[k], 0.0)
    drop = splat(0.0)
    for k in range(last - 1, first - 1, -1):
        drop = at_most(drop + ratios[k], 0.0)
        out[k] = at_most(out[k], drop)


@inner
def _masses_from_logs(
    ratios: Vector, count: int, low: int, high: int, mass: Vector, share: Vector
) -> tuple[Lanes, Lanes, Lanes]:
    """Write the masses of all levels and of the answer's, each over the greatest of its kind.

    Return the log of the ratio of those two maxima, the answer's sum, and the sum of all levels.
    """
    _log_masses(ratios, np.int64(0), count, mass)
    _log_masses(ratios, low, high, share)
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
    odds, log_odds = link.distribution.odds, link.distribution.log_odds

    def adjacent(
        size: int,
        rows: Indices,
        weight: Doubles,
        location: Vector,
        d_location: Vector,
        cuts: Vector,
        d_cuts: Vector,
        inverse_scale: Vector,
        d_inverse_scale: Vector,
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
            centre, per_scale = location[place], inverse_scale[scale]
            for k in range(count):
                x[k] = (cuts[first + k] - centre) * per_scale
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
                shift, own, whole = _masses_from_logs(spare, count, low, high, mass, share)
                total += weight[i] * shift
            total, product = accumulate_log(total, product, weight[i], own / whole)

            # The derivative in each log ratio, summed from the end where masses cannot cancel.
            per_whole, derivative = weight[i] / whole, splat(0.0)
            for k in range(high):
                derivative -= mass[k] * per_whole
                if k >= low:
                    derivative += share[k] * weight[i] / own
                spare[k] = derivative
            above = derivative = splat(0.0)
            for k in range(count, low, -1):
                above += mass[k] * per_whole
                if k > high:
                    spare[k - 1] = above
                else:
                    derivative -= share[k] * weight[i] / own
                    spare[k - 1] = where(above < 0.5 * weight[i], above + derivative, spare[k - 1])
            d_centre, d_log_inverse_scale = splat(0.0), splat(0.0)
            for k in range(count):
                derivative = spare[k] * slope[k]
                d_cuts[first + k] += derivative * per_scale
                d_centre, d_log_inverse_scale = (
                    d_centre + derivative,
                    d_log_inverse_scale + derivative * x[k],
                )
            d_location[place] -= d_centre * per_scale
            d_inverse_scale[scale] += d_log_inverse_scale / per_scale
        out[0] = total + log(product)

    return Kernel(variant(adjacent, link.name))


class AdjacentRanges(FusedLikelihood):
    """sum(weight * log P(low <= y <= high)), where P(k) / P(k + 1) is the link's odds at cut k.

    A row of `bounds` holds low, high, the number of cuts and the index of the first. The location
    and 1 / scale are as in `Intervals`.
    """

    def __init__(
        self,
        link: Link,
        bounds: Ints,
        weight: Floats,
        location: tuple[Node, Ints],
        cuts: Node,
        inverse_scale: tuple[Node, Ints],
    ) -> None:
        require_shape("the table of bounds", bounds.shape, (len(weight), 4))
        low, high, count, first = bounds.T
        if not ((low >= 0) & (low <= high) & (high <= count)).all():
            raise IndexError("a range must run upwards within its scale")
        checked_indices(np.r_[first, first + count], cuts.size + 1)
        places = [checked_indices(i, x.size, len(weight)) for x, i in (location, inverse_scale)]
        rows, work = np.column_stack([bounds, *places]), int(count.sum())
        super().__init__([location[0], cuts, inverse_scale[0]], rows, weight, 10 * work)
        self._kernel, self._room = adjacent_kernel(link), int(count.max()) + 1
        self.spare = 5 * self._room

    def forward(self, at: Addresses) -> Instructions:
        yield self._kernel(*self._arguments(at, 3), self._room, at.value(self))
