"""The cells as a family sees them when it builds its log likelihood."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.functions import exp
from ordinalis.engine.graph import Node
from ordinalis.engine.program import Chunk
from ordinalis.model.density.latent_graph import LatentGraph
from ordinalis.model.density.summands import Summands, reached
from ordinalis.model.families.intervals import OPEN, Intervals, LogitIntervals, Odds

_Lookup = tuple[Node, Ints]  # a table, and indices in it
# The relative cost of each cell, and a function that returns the log likelihood of some cells.
LogLikelihood = tuple[Ints, Callable[[Ints], Node]]


def _looked_up(summands: Summands, cells: Ints, own: Ints) -> _Lookup:
    """Return a table that holds the value of each of cells[own], and their indices in it."""
    if summands.is_one_table:
        table, index = summands.lookups[0]
        return reached(table, index[cells][own])
    return summands.at(cells), own


class CellGraph:
    """Cell i holds count[i] answers that lie from level low[i] to high[i], on a scale to top[i].

    Its cuts start at first[i] in `latent.values.cuts`. The methods take positions of cells.
    """

    def __init__(self, latent: LatentGraph, low: Ints, high: Ints, count: Floats) -> None:
        self.latent, self.count = latent, count
        self.low, self.high = low.astype(np.intp), high.astype(np.intp)
        sets = latent.values.sets
        self.first, self.top = sets.first[latent.cut_set], sets.levels[latent.cut_set] - 1
        self.is_quick = latent.link.gives_log_odds and not latent.scale  # `LogitIntervals` serves
        self.gaps = latent.values.gaps  # a family may append those that ranges span
        self.extra: list[Chunk] = []  # terms that a family adds once for all cells
        self.cuts = latent.values.cuts, Odds(latent.values.cuts)
        is_table = latent.scale.is_one_table
        self.table_inverse_scale = exp(-latent.scale.lookups[0][0]) if is_table else None
        # The quick kernel reads two tables. All that does not fit is summed into one of them.
        location = latent.location
        direct = 1 if location.slopes or location.dense or len(location.lookups) > 2 else 2
        self.tables = [(table, Odds(table), index) for table, index in location.lookups[:direct]]
        self.rest = replace(location, lookups=location.lookups[direct:])

    def location_and_inverse_scale(self, cells: Ints, own: Ints) -> tuple[_Lookup, _Lookup]:
        """Return where to look up the location, and 1 / scale, of each of cells[own]."""
        location, scale = _looked_up(self.latent.location, cells, own), self.latent.scale
        if self.table_inverse_scale is None:
            return location, (self.latent.inverse_scale(cells), own * bool(scale))
        return location, reached(self.table_inverse_scale, scale.lookups[0][1][cells][own])

    def intervals(self, cells: Ints, own: Ints, bounds: Ints) -> Node:
        """Return the log likelihood of intervals, each of which belongs to cells[own].

        `bounds` is as in `Intervals`. If `is_quick`, the family adds each log(1 - exp(-gap)).
        """
        order = _quickest_order(bounds, self.count[cells][own])
        own, bounds, latent = own[order], bounds[order], self.latent
        if len(own) == len(cells) and np.bincount(own).max() == 1:
            cells, own = cells[own], np.arange(len(own))
        weight = self.count[cells][own]
        if not self.is_quick:
            location, inverse_scale = self.location_and_inverse_scale(cells, own)
            return Intervals(
                latent.link, bounds, weight, location, self.cuts[0], self.gaps, inverse_scale
            )
        lookups = []
        for table, odds, index in self.tables:
            read = index[cells][own]
            lookups.append((reached(table, read)[0], *reached(odds, read)))
        if self.rest or not lookups:
            rest = self.rest.at(cells)
            lookups.append((rest, Odds(rest), own))
        return LogitIntervals(bounds, weight, self.cuts, lookups)


def scrambled(size: int) -> Floats:
    """Return keys in no order, with no random numbers: multiples of the golden ratio, modulo 1."""
    return np.arange(size) * 0.6180339887498949 % 1


def _quickest_order(bounds: Ints, weight: Floats) -> Ints:
    """Return an order in which the kernels' branches are predictable and their cuts repeat.

    Within a run it is scrambled, since neighbours that add to the same derivative must queue.
    """
    lower, upper = bounds[:, 0], bounds[:, 1]
    kind = (lower == OPEN) + 2 * (upper == OPEN) + 3 * (weight == 1)
    cut = np.minimum(lower, upper)
    return np.argsort(kind * (cut.max() + 1.0) + cut + scrambled(len(weight)))
