"""The likelihood of the cells, in pieces that fit the processor's cache and spread over threads."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.adjacent import AdjacentRanges
from ordinalis.engine.answers import OPEN, Intervals, LogitIntervals, Odds
from ordinalis.engine.functions import exp, log_one_minus_decay
from ordinalis.engine.graph import ONE, Node, concatenate, total
from ordinalis.engine.linear import Linear, sum_into
from ordinalis.engine.program import Part, shard_count
from ordinalis.io.reduction.cells import Cells
from ordinalis.model.density.cut_sets import CutValues, middle_cut, positions_within
from ordinalis.model.density.summands import Summands, distinct_pairs, reached
from ordinalis.model.families import Adjacent, Cumulative, Family, Sequential

_PART = 2048  # intervals evaluated at a time
_SHARD = 140_000  # the least work that repays waking a thread
_CACHED = 256  # entries of a table

_Lookup = tuple[Node, Ints]  # a table, and indices in it


@dataclass(frozen=True)
class LatentGraph:
    """The latent line of each cell: its location, its log scale, and its set of cuts."""

    family: Family
    location: Summands
    scale: Summands
    values: CutValues
    cut_set: Ints
    pairs: Any = None  # as in `CellCuts`

    def inverse_scale(self, cells: Ints) -> Node:
        """Return 1 / scale in some cells."""
        return exp(-self.scale.at(cells)) if self.scale else ONE

    def standardised(self, cells: Ints, own: Ints, cuts: Ints) -> Node:
        """Return (cut - location) / scale, for pairs of a position in `cells` and a cut."""
        gathers = [(self.values.cuts, cuts), (-self.location.at(cells), own)]
        distance = Linear(len(own), gathers)
        return distance * self.inverse_scale(cells)[own] if self.scale else distance


def _looked_up(summands: Summands, cells: Ints, own: Ints) -> _Lookup:
    """Return a table that holds the value of each of cells[own], and their indices in it."""
    if summands.is_one_table:
        table, index = summands.lookups[0]
        return reached(table, index[cells][own])
    return summands.at(cells), own


class _Likelihood:
    def __init__(self, latent: LatentGraph, cells: Cells) -> None:
        self.latent, self.count = latent, cells.count
        self.low, self.high = cells.low.astype(np.intp), cells.high.astype(np.intp)
        sets = latent.values.sets
        self.first, self.top = sets.first[latent.cut_set], sets.levels[latent.cut_set] - 1
        self.is_quick = latent.family.is_logit and not latent.scale
        self.gaps = latent.values.gaps
        self.extra: list[Part] = []
        self.cuts = latent.values.cuts, Odds(latent.values.cuts)
        is_table = latent.scale.is_one_table
        self.table_inverse_scale = exp(-latent.scale.lookups[0][0]) if is_table else None
        # The quick kernel reads two tables. All that does not fit is summed into one of them.
        location = latent.location
        direct = 1 if location.slopes or location.dense or len(location.lookups) > 2 else 2
        self.tables = [(table, Odds(table), index) for table, index in location.lookups[:direct]]
        self.rest = replace(location, lookups=location.lookups[direct:])

    def _location_and_inverse_scale(self, cells: Ints, own: Ints) -> tuple[_Lookup, _Lookup]:
        """Return where to look up the location, and 1 / scale, of each of cells[own]."""
        location, scale = _looked_up(self.latent.location, cells, own), self.latent.scale
        if self.table_inverse_scale is None:
            return location, (self.latent.inverse_scale(cells), own * bool(scale))
        return location, reached(self.table_inverse_scale, scale.lookups[0][1][cells][own])

    def intervals(self, cells: Ints, own: Ints, bounds: Ints) -> Node:
        """Return the log likelihood of intervals, each of which belongs to cells[own]."""
        order = _quickest_order(bounds, self.count[cells][own])
        own, bounds, latent = own[order], bounds[order], self.latent
        if len(own) == len(cells) and np.bincount(own).max() == 1:
            cells, own = cells[own], np.arange(len(own))
        weight = self.count[cells][own]
        if not self.is_quick:
            location, inverse_scale = self._location_and_inverse_scale(cells, own)
            link = latent.family.link.link
            return Intervals(link, bounds, weight, location, self.cuts[0], self.gaps, inverse_scale)
        lookups = []
        for table, odds, index in self.tables:
            read = index[cells][own]
            lookups.append((reached(table, read)[0], *reached(odds, read)))
        if self.rest or not lookups:
            rest = self.rest.at(cells)
            lookups.append((rest, Odds(rest), own))
        return LogitIntervals(bounds, weight, self.cuts, lookups)

    def _each_its_own(self, cells: Ints) -> Node:
        """Return the cumulative log likelihood of cells that share no cuts."""
        cells = cells[np.lexsort([self.low[cells], self.count[cells] == 1])]
        low, high, top, own = (
            self.low[cells],
            self.high[cells],
            self.top[cells],
            np.arange(len(cells)),
        )
        lower = np.where(low > 0, low - 1, high)
        cuts, gaps = self.latent.pairs(cells, lower, np.where(high < top, high, lower))
        sides = [np.where(low > 0, own, OPEN), np.where(high < top, own + len(own), OPEN), own]
        location, inverse_scale = self._location_and_inverse_scale(cells, own)
        link, weight = self.latent.family.link.link, self.count[cells]
        return Intervals(link, np.column_stack(sides), weight, location, cuts, gaps, inverse_scale)

    def cumulative(self) -> tuple[Ints, Callable[[Ints], Node]]:
        if self.latent.pairs is not None:
            return 2 + np.abs(self.low - middle_cut(int(self.top[0]) + 1)), self._each_its_own
        lower = np.where(self.low > 0, self.first + self.low - 1, OPEN)
        upper = np.where(self.high < self.top, self.first + self.high, OPEN)
        closed = (lower != OPEN) & (upper != OPEN)
        gap = np.where(closed, lower - self.latent.cut_set, 0)
        if (ranges := np.flatnonzero(closed & (self.high > self.low))).size:
            kind, example = distinct_pairs(lower[ranges], upper[ranges])
            gap[ranges] = self.gaps.size + kind
            cuts, ends = self.latent.values.cuts, ranges[example]
            self.gaps = concatenate([self.gaps, cuts[upper[ends]] - cuts[lower[ends]]])
        if self.is_quick and closed.any():
            answers = np.bincount(gap[closed], self.count[closed], self.gaps.size)
            seen = np.flatnonzero(answers)
            self.extra.append(Part(lambda: log_one_minus_decay(self.gaps[seen]).dot(answers[seen])))
        bounds = np.column_stack([lower, upper, gap])

        def part(cells: Ints) -> Node:
            return self.intervals(cells, np.arange(len(cells)), bounds[cells])

        return np.ones(len(lower), dtype=np.intp), part

    def sequential(self) -> tuple[Ints, Callable[[Ints], Node]]:
        """An answer is one yes-or-no trial at each cut that it reaches."""
        trials = self.low + ((self.low == self.high) & (self.low < self.top))

        def part(cells: Ints) -> Node:
            terms = []
            if (own := np.repeat(np.arange(len(cells)), trials[cells])).size:
                position = positions_within(trials[cells])
                cut, stopped = self.first[cells][own] + position, position == self.low[cells][own]
                sides = [np.where(stopped, OPEN, cut), np.where(stopped, cut, OPEN), 0 * cut]
                terms.append(self.intervals(cells, own, np.column_stack(sides)))
            ranges = cells[(self.low < self.high)[cells] & (self.high < self.top)[cells]]
            if ranges.size:
                widths = (self.high - self.low + 1)[ranges]
                own = np.repeat(np.arange(len(ranges)), widths)
                cuts = (self.first + self.low)[ranges][own] + positions_within(widths)
                passed = self.latent.family.link.log_above(
                    self.latent.standardised(ranges, own, cuts)
                )
                stopped_within = log_one_minus_decay(-sum_into(len(ranges), own, passed))
                terms.append(stopped_within.dot(self.count[ranges]))
            return total(terms)

        return self.high + 1, part

    def adjacent(self) -> tuple[Ints, Callable[[Ints], Node]]:
        bounds, latent = np.column_stack([self.low, self.high, self.top, self.first]), self.latent

        def part(cells: Ints) -> Node:
            cells = cells[np.lexsort([self.low[cells], self.count[cells] == 1])]
            link, own = latent.family.link.link, np.arange(len(cells))
            location, inverse_scale = self._location_and_inverse_scale(cells, own)
            return AdjacentRanges(
                link, bounds[cells], self.count[cells], location, latent.values.cuts, inverse_scale
            )

        return self.top, part


def _scrambled(size: int) -> Floats:
    return np.arange(size) * 0.6180339887498949 % 1


def _quickest_order(bounds: Ints, weight: Floats) -> Ints:
    """Return an order in which the kernels' branches are predictable and their cuts repeat.

    Within a run it is scrambled, since neighbours that add to the same derivative must queue.
    """
    lower, upper = bounds[:, 0], bounds[:, 1]
    kind = (lower == OPEN) + 2 * (upper == OPEN) + 3 * (weight == 1)
    cut = np.minimum(lower, upper)
    return np.argsort(kind * (cut.max() + 1.0) + cut + _scrambled(len(weight)))


def likelihood_shards(latent: LatentGraph, cells: Cells) -> list[list[Part]]:
    """Return the log likelihood, split into shards of parts."""
    likelihood = _Likelihood(latent, cells)
    ways = {
        Cumulative: likelihood.cumulative,
        Sequential: likelihood.sequential,
        Adjacent: likelihood.adjacent,
    }
    cost, part = ways[type(latent.family)]()
    # A range that covers the whole scale has probability 1.
    order = np.flatnonzero((likelihood.low > 0) | (likelihood.high < likelihood.top))
    lookups = [
        *latent.location.lookups,
        *latent.scale.lookups,
        (latent.values.cuts, latent.cut_set),
    ]
    table, largest = max(lookups, key=lambda lookup: lookup[0].size)
    # Sorting keeps a long table's reads in the cache. Short ones are there anyway.
    keys = largest[order] if table.size > _CACHED else _scrambled(len(order))
    order = order[np.argsort(keys, kind="stable" if table.size > _CACHED else None)]
    work = int(cost[order].sum())
    ends = np.searchsorted(np.cumsum(cost[order]), np.arange(_PART, work, _PART), side="right")
    parts = [Part(partial(part, run)) for run in np.split(order, ends) if len(run)]
    # Each shard keeps its own derivatives of the tables that the cells are not sorted by.
    unsorted = sum(table.size for table, index in lookups if not np.array_equal(index, largest))
    effort = sum(node.work for each in parts for node in each.own)
    count = shard_count(min(len(parts), effort // max(_SHARD, 40 * unsorted)))
    shards = [parts[i * len(parts) // count : (i + 1) * len(parts) // count] for i in range(count)]
    shards[0] += likelihood.extra
    return [shard for shard in shards if shard]
