"""The adjacent-category family: P(y = k | y is k or k + 1) = F(cut[k]).

The kernel of its likelihood is long, so it lies beside this, in `adjacent_likelihood.py`.
"""

from functools import cache
from typing import Any

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.engine import elementary
from ordinalis.engine.compiler import inner
from ordinalis.engine.functions import log_sum_exp
from ordinalis.engine.graph import Constant, Node, total
from ordinalis.engine.instructions import Kernel
from ordinalis.engine.lanes import Lanes, Vector, at_least, at_most, splat
from ordinalis.engine.linear import Linear
from ordinalis.model.density.cut_sets import CutValues, Sets
from ordinalis.model.density.simplex import Sticks
from ordinalis.model.density.target import Builder, in_order
from ordinalis.model.density.unseen import share_coordinates
from ordinalis.model.families.adjacent_likelihood import AdjacentRanges
from ordinalis.model.families.base import Family, register, sum_before
from ordinalis.model.families.cell_graph import CellGraph, LogLikelihood
from ordinalis.model.families.chances import TILE, Line, Sums, levels_kernel, log_add, range_kernel
from ordinalis.model.links.base import Link


@register
class Adjacent(Family):
    name = "adjacent"
    pools_lower_levels = pools_higher_levels = False
    label = "adjacent-category"
    item_model = "generalised partial credit"
    event = "the higher of two neighbouring levels"
    event_counting_down = "the one nearer {end} of two neighbouring levels"
    event_at_cut = "{above} rather than {below}"

    def log_likelihood(self, graph: CellGraph) -> LogLikelihood:
        bounds, latent = (
            np.column_stack([graph.low, graph.high, graph.top, graph.first]),
            graph.latent,
        )

        def of_cells(cells: Ints) -> Node:
            cells = cells[np.lexsort([graph.low[cells], graph.count[cells] == 1])]
            link, own = latent.link, np.arange(len(cells))
            location, inverse_scale = graph.location_and_inverse_scale(cells, own)
            return AdjacentRanges(
                link, bounds[cells], graph.count[cells], location, latent.values.cuts, inverse_scale
            )

        return graph.top, of_cells

    def levels_kernel(self, by_odds: bool) -> Kernel:
        return _levels_kernel(self.link)

    def range_kernel(self) -> Kernel:
        return _range_kernel(self.link)

    def steepness(self, levels: int) -> float:
        return 0.6 * levels  # the log odds of two levels add up those of every cut between them

    def log_probabilities(self, values: CutValues) -> Node:
        sets = values.sets
        log_ratios = values.cuts if self.link.gives_log_odds else self.link.log_odds(values.cuts)
        mass = sum_before(sets, -log_ratios)
        lowest = sets.level_below[sets.first]
        totals = []
        for levels in np.unique(sets.levels):
            alike = np.flatnonzero(sets.levels == levels)
            rows = mass[(np.arange(levels)[:, None] + lowest[alike]).ravel()]
            totals.append((alike, log_sum_exp(rows, len(alike))))
        return mass - in_order(totals)[sets.set_of_level]

    def log_jacobian(self, values: CutValues, log_probabilities: Node) -> Node:
        if self.link.gives_log_odds:
            return log_probabilities.sum()
        link, cuts = self.link, values.cuts
        slopes = link.log_density(cuts) - link.log_below(cuts) - link.log_above(cuts)
        return total([log_probabilities, slopes])

    def _log_odds(self, sets: Sets, sticks: Sticks) -> Node:
        log_probabilities = sticks.log_probabilities
        return log_probabilities[sets.level_below] - log_probabilities[sets.level_below + 1]

    def _start_log_odds(self, weights: Floats) -> Floats:
        return np.log(weights[..., :-1] / weights[..., 1:])

    def _drawn_log_odds(self, log_shares: Floats) -> Floats:
        return log_shares[..., :-1, :] - log_shares[..., 1:, :]

    def _claim_about(
        self, builder: Builder, sets: Sets, weights: Floats, start: Floats, mode: Ints
    ) -> Node:
        """Return adjacent log ratios, sampled as each level's log odds against the commonest.

        A rare level then moves one coordinate, where it would move two ratios against each other.
        """
        own = np.arange(len(start))
        beyond = sets.position >= mode[sets.set_of_cut]
        ends = np.where(beyond, sets.first[sets.set_of_cut] + mode[sets.set_of_cut], -1)
        inner = np.where(beyond, own > ends, sets.position + 1 < mode[sets.set_of_cut])
        row = np.concatenate([own, own[inner]])
        column = np.concatenate([own, np.where(beyond, own - 1, own + 1)[inner]])
        sign = np.where(beyond, -1.0, 1.0)
        weight = np.concatenate([sign, -sign[inner]])
        common = weights[sets.level_below[sets.first] + mode][sets.set_of_cut]
        change = share_coordinates(
            builder, 0 * start, weights[sets.level_below + beyond], common, sure=False
        )
        return Linear(len(start), entries=[(change, row, column, weight)], base=Constant(start))


def _log_ratio(link: Link) -> Any:
    """Return the compiled function x -> log(F / (1 - F)), without its slope."""
    if link.gives_log_odds:
        return link.distribution.quantile  # the identity
    log_odds = link.distribution.log_odds
    return inner(lambda x: log_odds(x)[0])


@cache
def _levels_kernel(link: Link) -> Kernel:
    log_odds = _log_ratio(link)

    @inner
    def add_row(width: int, size: int, count: int, line: Line, sums: Sums, scratch: Vector) -> None:
        cuts, centre, per_scale = line
        target, step, weight, score = sums
        whole, peak, mass = scratch, scratch + TILE, scratch + 2 * TILE
        for i in range(width):
            mass[i] = whole[i] = peak[i] = splat(0.0)
        for k in range(count):
            for i in range(width):
                ratio = log_odds((cuts[k * size + i] - centre[i]) * per_scale[i])
                # Past this a level has no probability, and would swamp later digits.
                log_mass = mass[k * TILE + i] - at_most(at_least(ratio, -1e4), 1e4)
                mass[(k + 1) * TILE + i], peak[i] = log_mass, at_least(peak[i], log_mass)
        for k in range(count + 1):
            for i in range(width):
                mass[k * TILE + i] = elementary.exp(mass[k * TILE + i] - peak[i])
                whole[i] += mass[k * TILE + i]
        for k in range(count + 1):
            total, factor = target + k * step, weight * score[k]
            for i in range(width):
                total[i] += factor * mass[k * TILE + i] / whole[i]

    return levels_kernel(add_row, f"adjacent_{link.name}")


@cache
def _range_kernel(link: Link) -> Kernel:
    log_odds = _log_ratio(link)

    @inner
    def log_range(
        cuts: Vector, size: int, count: int, low: int, high: int, centre: Lanes, per_scale: Lanes
    ) -> Lanes:
        # Masses are relative to the lowest level of the range.
        mass = whole = own = splat(0.0)
        for k in range(low, count):
            mass -= log_odds((cuts[k * size] - centre) * per_scale)
            whole = log_add(whole, mass)
            if k < high:
                own = whole
        mass = splat(0.0)
        for k in range(low - 1, -1, -1):
            mass += log_odds((cuts[k * size] - centre) * per_scale)
            whole = log_add(whole, mass)
        return own - whole

    return range_kernel(log_range, f"adjacent_{link.name}")
