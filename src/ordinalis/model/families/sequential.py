"""The sequential, or stopping ratio, family: P(y = k | y >= k) = F(cut[k])."""

from functools import cache

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.compiler import inner
from ordinalis.engine.functions import log_one_minus_decay
from ordinalis.engine.graph import Node, total
from ordinalis.engine.instructions import Kernel
from ordinalis.engine.lanes import Lanes, Vector, splat
from ordinalis.engine.linear import Linear, placed, sum_into
from ordinalis.model.density.cut_sets import CutValues, Sets, positions_within
from ordinalis.model.density.simplex import Sticks, stick_log_odds
from ordinalis.model.families.base import Family, log_tails, register, sum_before
from ordinalis.model.families.cell_graph import CellGraph, LogLikelihood
from ordinalis.model.families.chances import (
    cut_by_cut,
    levels_kernel,
    log_add,
    log_of,
    range_kernel,
)
from ordinalis.model.families.intervals import OPEN
from ordinalis.model.links.base import Link


@register
class Sequential(Family):
    name = "sequential"
    pools_lower_levels, pools_higher_levels = False, True
    label = "sequential (stopping ratio)"
    item_model = "sequential"
    event = "going past a level once it is reached"
    event_counting_down = "going on to an answer nearer {end} once a level is reached"
    event_at_cut = "going past {below} once it is reached"

    @property
    def predicts_by_odds(self) -> bool:
        return self.link.gives_log_odds

    def log_likelihood(self, graph: CellGraph) -> LogLikelihood:
        """An answer is one yes-or-no trial at each cut that it reaches."""
        trials = graph.low + ((graph.low == graph.high) & (graph.low < graph.top))

        def of_cells(cells: Ints) -> Node:
            terms = []
            if (own := np.repeat(np.arange(len(cells)), trials[cells])).size:
                position = positions_within(trials[cells])
                cut, stopped = graph.first[cells][own] + position, position == graph.low[cells][own]
                sides = [np.where(stopped, OPEN, cut), np.where(stopped, cut, OPEN), 0 * cut]
                terms.append(graph.intervals(cells, own, np.column_stack(sides)))
            ranges = cells[(graph.low < graph.high)[cells] & (graph.high < graph.top)[cells]]
            if ranges.size:
                widths = (graph.high - graph.low + 1)[ranges]
                own = np.repeat(np.arange(len(ranges)), widths)
                cuts = (graph.first + graph.low)[ranges][own] + positions_within(widths)
                passed = graph.latent.link.log_above(graph.latent.standardised(ranges, own, cuts))
                stopped_within = log_one_minus_decay(-sum_into(len(ranges), own, passed))
                terms.append(stopped_within.dot(graph.count[ranges]))
            return total(terms)

        return graph.high + 1, of_cells

    def levels_kernel(self, by_odds: bool) -> Kernel:
        return _levels_kernel(self.link, by_odds)

    def range_kernel(self) -> Kernel:
        return _range_kernel(self.link)

    def steepness(self, levels: int) -> float:
        return min(levels / 2, 2.5)  # a level's chance is a product over the cuts below it

    def _log_reached(self, values: CutValues) -> Node:
        return sum_before(values.sets, self.link.log_above(values.cuts))

    def log_probabilities(self, values: CutValues) -> Node:
        entries = [placed(self.link.log_below(values.cuts), values.sets.level_below)]
        reached = self._log_reached(values)
        return Linear(reached.size, entries=entries, base=reached)

    def log_jacobian(self, values: CutValues, log_probabilities: Node) -> Node:
        reached = self._log_reached(values)[values.sets.level_below]
        return total([self.link.log_density(values.cuts), reached])

    def _log_odds(self, sets: Sets, sticks: Sticks) -> Node:
        return sticks.log_odds

    def _start_log_odds(self, weights: Floats) -> Floats:
        return stick_log_odds(weights)

    def _drawn_log_odds(self, log_shares: Floats) -> Floats:
        return log_shares[..., :-1, :] - log_tails(log_shares)[1]


@inner
def _next_level(below: Lanes, above: Lanes, under: Lanes, over: Lanes) -> tuple[Lanes, ...]:
    return over * below, under, over * above  # `under` is never needed


@cache
def _levels_kernel(link: Link, by_odds: bool) -> Kernel:
    return levels_kernel(
        cut_by_cut(link, _next_level, by_odds), f"sequential_{link.name}_{by_odds}"
    )


@cache
def _range_kernel(link: Link) -> Kernel:
    log_below, log_above = log_of(link.distribution.below), log_of(link.distribution.above)

    @inner
    def log_range(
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
            own = log_add(log_below(x), log_above(x) + own)
        return reached + own

    return range_kernel(log_range, f"sequential_{link.name}")
