"""What the units' own shares add to an expected score. `shares.py` integrated them out.

Given the regression, a unit's shares are Dirichlet(concentration * its shares + the counts). So an
item with plenty of ratings scores its plain average, however badly the regression fits it.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.model.density.cut_sets import positions_within
from ordinalis.model.tables import padded
from ordinalis.posterior.core.latent import Latent
from ordinalis.regression.result import Fit
from ordinalis.tasks.rank.items import Items
from ordinalis.tasks.rank.panel import Pairs, item_generator
from ordinalis.tasks.rank.quadrature import NO_SHIFT
from ordinalis.tasks.rank.roles import Roles, codes, label_count, meetings

_BLOCK = 250_000  # values worked on at a time
_NORMAL_SHAPE = 400  # where both shapes of a beta exceed this, its skewness is below 0.1
_TINY = 1e-300


class Units:
    """The units that have ratings, in the order of their items."""

    def __init__(
        self,
        fit: Fit,
        roles: Roles,
        items: Items,
        pairs: Mapping[str, Pairs],
        concentration: Floats,
    ) -> None:
        cells = fit.design.cells
        self._fit, self._items, self._pairs = fit, items, pairs
        self._concentration = concentration.astype(float)
        self._members = {column: codes(cells, column) for column in roles.panel}
        self._panel_size = math.prod(label_count(cells, column) for column in roles.panel)
        unit, example = meetings(cells, *roles.columns)
        # A range says too little about the shares within it, and has informed the regression.
        count, shortfall = cells.count * (cells.low == cells.high), items.shortfalls[cells.low]
        sums = np.array([np.bincount(unit, count * shortfall**power) for power in range(3)])
        # A lone rating hardly moves the mean of a panel, and there may be millions of them.
        kept = (sums[0] > 1) | (not roles.panel)
        self._sums, self._cell = sums[:, kept, None], example[kept]
        self._item = codes(cells, roles.item)[self._cell]

    def shortfall(self, items: Ints, by_regression: Floats) -> Floats:
        """Return (items, samples), given the regression's mean over the panel."""
        mean, variance = by_regression.copy(), np.zeros_like(by_regression)
        first, end = np.searchsorted(self._item, [items, items + 1])
        rows = np.repeat(np.arange(len(items)), end - first)
        units, step = first[rows] + positions_within(end - first), max(1, _BLOCK // mean.shape[1])
        for start in range(0, len(units), step):
            own, row = units[start : start + step], rows[start : start + step]
            before, after, spread = self._moments(own)
            for position, change, added in zip(row, after - before, spread, strict=True):
                mean[position] += change / self._panel_size
                variance[position] += added / self._panel_size**2
        return self._drawn(items, mean, variance)

    def shortfall_of_whole_items(self, items: Ints) -> Floats:
        """Return the same more quickly where there is no panel, so that each item is one unit."""
        return self._drawn(items, *self._moments(items)[1:])

    def _latent(self, units: Ints) -> Latent:
        fit, cell = self._fit, self._cell[units]
        latent = self._items.latent(self._item[units])
        for column, member in self._members.items():
            if column == fit.design.spec.cuts.group_column:
                cuts = fit.design.encoding.cuts.of_groups(fit.parameters, member[cell])
                latent = replace(latent, cuts=cuts, cut_set=np.arange(len(cell)))
            else:
                latent.location[:] += padded(fit.draws[f"effect_{column}"][member[cell], 0])
        for pairs in self._pairs.values():
            latent.location[:] += padded(pairs.effects[pairs.of_cell[cell]])
        return latent

    def _moments(self, units: Ints) -> tuple[Floats, Floats, Floats]:
        """Return each unit's shortfall by the regression, then its own mean and variance."""
        moments = NO_SHIFT.moments(self._latent(units), self._items.shortfalls)
        first, second = moments[..., : len(self._concentration)]
        (count, total, squares), weight = self._sums[:, units], self._concentration
        size = weight + count
        mean = (weight * first + total) / size
        return first, mean, ((weight * second + squares) / size - mean * mean) / (size + 1)

    def _drawn(self, items: Ints, mean: Floats, variance: Floats) -> Floats:
        """Return draws from betas on the whole scale that have these moments."""
        span = self._items.shortfalls[0]
        for item, own, spread in zip(items, mean, variance, strict=True):
            if not spread.any():
                continue
            rng = item_generator(self._fit, item, purpose=0)
            middle = own.mean() / span
            shapes = middle * (1 - middle) * span**2 / max(spread.mean(), _TINY)
            if min(middle, 1 - middle) * shapes > _NORMAL_SHAPE:
                own += np.sqrt(spread.clip(min=0)) * rng.standard_normal(len(own))
            else:
                share = np.clip(own / span, _TINY, 1 - 1e-16)
                size = (share * (1 - share) * span**2 / spread.clip(min=_TINY) - 1).clip(1e-3, 1e15)
                own[:] = span * rng.beta(share * size, (1 - share) * size)
        return mean
