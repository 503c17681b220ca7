"""What the units' own shares add to an expected score. `shares.py` integrated them out.

Given the regression, a unit's shares are Dirichlet(concentration * its shares + the counts). So an
item with plenty of ratings scores its plain average, however badly the regression fits it.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.io.reduction.cells import Cells
from ordinalis.model.density.cut_sets import positions_within
from ordinalis.model.tables import padded
from ordinalis.posterior.core.latent import Latent
from ordinalis.regression.result import Fit
from ordinalis.tasks.rank.items import Items
from ordinalis.tasks.rank.panel import Pairs, item_generator, log_scales
from ordinalis.tasks.rank.quadrature import NO_SHIFT
from ordinalis.tasks.rank.roles import Roles, codes, label_count, meetings, totals

_BLOCK = 250_000  # values worked on at a time
_SMOOTH_SHAPE = 25  # where both shapes of a beta exceed this, its skewness is below 0.4
_TINY = 1e-300

Moments = tuple[Floats, Floats, Floats]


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
        sums = power_sums(cells, unit, items.shortfalls)
        # A lone rating hardly moves the mean of a panel, and there may be millions of them.
        kept = (sums[0, :, 0] > 1) | (not roles.panel)
        self._sums, self._cell = sums[:, kept], example[kept]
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
            if (noise := log_scales(fit, column)) is not None:
                inverse_scale = latent.inverse_scale * np.exp(-padded(noise[member[cell]]))
                latent = replace(latent, inverse_scale=inverse_scale)
        for pairs in self._pairs.values():
            latent.location[:] += padded(pairs.effects[pairs.of_cell[cell]])
        return latent

    def _moments(self, units: Ints) -> Moments:
        latent, shortfalls = self._latent(units), self._items.shortfalls
        return own_moments(latent, shortfalls, self._sums[:, units], self._concentration)

    def _drawn(self, items: Ints, mean: Floats, variance: Floats) -> Floats:
        """Return draws from betas on the whole scale that have these moments."""
        span = self._items.shortfalls[0]
        middle, typical = mean.mean(axis=1) / span, variance.mean(axis=1) / span**2
        room = (middle * (1 - middle)).clip(min=_TINY)
        is_smooth = np.minimum(middle, 1 - middle) * room >= _SMOOTH_SHAPE * typical
        noise, skew = np.zeros_like(mean), 2 * (1 - 2 * middle) * np.sqrt(typical.clip(0)) / room
        for row in np.flatnonzero(typical > 0):
            rng = item_generator(self._fit, items[row], purpose=0)
            if is_smooth[row]:
                rng.standard_normal(out=noise[row])
                continue
            share = np.clip(mean[row] / span, _TINY, 1 - 1e-16)
            size = share * (1 - share) * span**2 / variance[row].clip(min=_TINY) - 1
            size = size.clip(1e-3, 1e15)
            mean[row] = span * rng.beta(share * size, (1 - share) * size)
        # Cornish and Fisher's expansion gives a normal the beta's skew, for a sixth of the time.
        bend = (skew * is_smooth / 6)[:, None]
        noise *= 1 + bend * noise
        noise -= bend
        noise *= np.sqrt(variance.clip(min=0))
        return mean + noise


def power_sums(cells: Cells, unit: Ints, shortfalls: Floats) -> Floats:
    """Return (3, units, 1): each unit's ratings, and the sums of their shortfalls and squares."""
    # A range says too little about the shares within it, and has informed the regression.
    count, shortfall = cells.count * (cells.low == cells.high), shortfalls[cells.low]
    return np.array([totals(unit, count * shortfall**power) for power in range(3)])[..., None]


def own_moments(latent: Latent, shortfalls: Floats, sums: Floats, concentration: Floats) -> Moments:
    """Return each unit's mean shortfall by the regression, then its own mean and variance."""
    first, second = NO_SHIFT.moments(latent, shortfalls)[..., : len(concentration)]
    count, total, squares = sums
    size = concentration + count
    mean = (concentration * first + total) / size
    return first, mean, ((concentration * second + squares) / size - mean * mean) / (size + 1)
