"""The cumulative family: P(y <= k) = F(cut[k])."""

from functools import cache, partial

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.engine import elementary
from ordinalis.engine.compiler import inner
from ordinalis.engine.functions import log_one_minus_decay
from ordinalis.engine.graph import Node, concatenate
from ordinalis.engine.instructions import Kernel
from ordinalis.engine.lanes import Lanes, Vector, at_least, where
from ordinalis.engine.program import Chunk
from ordinalis.model.density.cut_sets import CutValues, Sets, middle_cut
from ordinalis.model.density.simplex import Sticks, stick_log_odds
from ordinalis.model.density.summands import distinct_pairs
from ordinalis.model.density.target import in_order
from ordinalis.model.families.base import Family, log_tails, register
from ordinalis.model.families.cell_graph import CellGraph, LogLikelihood
from ordinalis.model.families.chances import cut_by_cut, levels_kernel, log_of, range_kernel
from ordinalis.model.families.intervals import OPEN, Intervals
from ordinalis.model.links.base import Link


@register
class Cumulative(Family):
    name = "cumulative"
    ordered = pools_lower_levels = pools_higher_levels = True
    label = "cumulative"
    item_model = "graded response"
    event = "a higher answer"
    event_counting_down = "an answer nearer {end}"
    event_at_cut = "{all_above}"

    @property
    def predicts_by_odds(self) -> bool:
        return self.link.gives_log_odds

    def log_likelihood(self, graph: CellGraph) -> LogLikelihood:
        """An answer is the interval between the cuts on either side of it."""
        if graph.latent.pairs is not None:
            # A cell's own cuts are built outwards from the middle one.
            cost = 2 + np.abs(graph.low - middle_cut(int(graph.top[0]) + 1))
            return cost, partial(_with_own_cuts, graph)
        lower = np.where(graph.low > 0, graph.first + graph.low - 1, OPEN)
        upper = np.where(graph.high < graph.top, graph.first + graph.high, OPEN)
        closed = (lower != OPEN) & (upper != OPEN)
        gap = np.where(closed, lower - graph.latent.cut_set, 0)
        if (ranges := np.flatnonzero(closed & (graph.high > graph.low))).size:
            kind, example = distinct_pairs(lower[ranges], upper[ranges])
            gap[ranges] = graph.gaps.size + kind
            cuts, ends = graph.latent.values.cuts, ranges[example]
            graph.gaps = concatenate([graph.gaps, cuts[upper[ends]] - cuts[lower[ends]]])
        if graph.is_quick and closed.any():
            answers = np.bincount(gap[closed], graph.count[closed], graph.gaps.size)
            seen = np.flatnonzero(answers)
            graph.extra.append(
                Chunk(lambda: log_one_minus_decay(graph.gaps[seen]).dot(answers[seen]))
            )
        bounds = np.column_stack([lower, upper, gap])

        def of_cells(cells: Ints) -> Node:
            return graph.intervals(cells, np.arange(len(cells)), bounds[cells])

        return np.ones(len(lower), dtype=np.intp), of_cells

    def levels_kernel(self, by_odds: bool) -> Kernel:
        return _levels_kernel(self.link, by_odds)

    def range_kernel(self) -> Kernel:
        return _range_kernel(self.link)

    def steepness(self, levels: int) -> float:
        return 1.0

    def log_probabilities(self, values: CutValues) -> Node:
        sets, cuts, below = values.sets, values.cuts, values.sets.cut_below
        pieces = [(sets.level_below[sets.first], self.link.log_below(cuts[sets.first]))]
        if len(below) and values.log_gaps is not None:
            inner = self.link.log_between(cuts[below], cuts[below + 1], values.log_gaps)
            pieces.append((sets.level_below[below] + 1, inner))
        pieces.append((sets.level_below[sets.last] + 1, self.link.log_above(cuts[sets.last])))
        return in_order(pieces)

    def log_jacobian(self, values: CutValues, log_probabilities: Node) -> Node:
        return self.link.log_density(values.cuts).sum()

    def _log_odds(self, sets: Sets, sticks: Sticks) -> Node:
        return log_one_minus_decay(sticks.hazard) + sticks.hazard

    def _start_log_odds(self, weights: Floats) -> Floats:
        below = np.cumsum(weights[..., :-1], axis=-1)
        return stick_log_odds(weights) + np.log(below / weights[..., :-1])

    def _drawn_log_odds(self, log_shares: Floats) -> Floats:
        below, above = log_tails(log_shares)
        return below - above


def _with_own_cuts(graph: CellGraph, cells: Ints) -> Node:
    """Return the log likelihood of cells that share no cuts."""
    cells = cells[np.lexsort([graph.low[cells], graph.count[cells] == 1])]
    low, high, top, own = (
        graph.low[cells],
        graph.high[cells],
        graph.top[cells],
        np.arange(len(cells)),
    )
    lower = np.where(low > 0, low - 1, high)
    cuts, gaps = graph.latent.pairs(cells, lower, np.where(high < top, high, lower))
    sides = [np.where(low > 0, own, OPEN), np.where(high < top, own + len(own), OPEN), own]
    location, inverse_scale = graph.location_and_inverse_scale(cells, own)
    link, weight = graph.latent.link, graph.count[cells]
    return Intervals(link, np.column_stack(sides), weight, location, cuts, gaps, inverse_scale)


@inner
def _next_level(below: Lanes, above: Lanes, under: Lanes, over: Lanes) -> tuple[Lanes, ...]:
    # The smaller tails keep their digits.
    return at_least(where(under > 0.5, over - above, below - under), 0.0), below, above


@cache
def _levels_kernel(link: Link, by_odds: bool) -> Kernel:
    return levels_kernel(
        cut_by_cut(link, _next_level, by_odds), f"cumulative_{link.name}_{by_odds}"
    )


@cache
def _range_kernel(link: Link) -> Kernel:
    log_below, log_above = log_of(link.distribution.below), log_of(link.distribution.above)
    between = link.distribution.between

    @inner
    def log_range(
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
        return parts[0] + elementary.log(parts[1])

    return range_kernel(log_range, f"cumulative_{link.name}")
