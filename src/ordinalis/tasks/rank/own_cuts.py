"""Cuts of their own for items that many raters or prompts have scored.

A location and a scale cannot reproduce an item's histogram, and with many ratings that misfit
outweighs the noise. `shares.py` allows for it within one rater and prompt. Across them, the log of
each gap between an item's cuts departs from the shared one, by an sd that is learnt from all items.
"""

from dataclasses import replace

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.engine.functions import exp
from ordinalis.engine.linear import Linear
from ordinalis.model.density.cut_sets import CutValues, Sets, middle_cut
from ordinalis.model.density.latent_graph import LatentGraph
from ordinalis.model.priors.normal import HalfNormal
from ordinalis.model.variables import Variable
from ordinalis.tasks.rank.departures import Departures
from ordinalis.tasks.rank.roles import codes, meetings

CUTS, SD = "own_cut", "own_cut_sd"
SD_PRIOR = HalfNormal(0.5)
# Misfit adds about ratings / concentration / 30 to the variance of an item's mean, where the
# concentration is that of `shares.py`. So 200 ratings widen an interval by a tenth at 30, which is
# very misshapen, and 1,000 do at 150. Books on Goodreads are near 1,000. A few items of middling
# size in a long tail would slow the whole fit for next to nothing, so there the higher bar holds.
_MIDDLING, _PLENTY, _LEAST_MIDDLING_SHARE = 200, 1_000, 0.1
# The units' own shares take up the misfit where units are few, or where each has over 200 times as
# many ratings as there are units. By the same reckoning they leave under a quarter of the variance.
_FEWEST_UNITS, _LARGE_UNITS = 20, 200
_MOST_WAVES = 6  # faster ones barely move an item's mean


def add_own_cuts(departures: Departures, latent: LatentGraph) -> LatentGraph:
    """Give each well-rated item its own cuts."""
    design, roles, shared = departures.design, departures.roles, latent.values
    cells, gaps = design.cells, shared.gaps.size
    # Up to three levels, a location and a scale fit any histogram.
    if gaps < 2 or shared.sets.count > 1 or design.encoding.cut_groups:
        return latent
    item = codes(cells, roles.item)
    units = np.bincount(item[meetings(cells, *roles.columns)[1]])
    ratings = np.bincount(item, cells.count)
    fewest = _MIDDLING if np.mean(ratings >= _MIDDLING) >= _LEAST_MIDDLING_SHARE else _PLENTY
    spread_thin = (units >= _FEWEST_UNITS) & (ratings / units < _LARGE_UNITS * units)
    if not len(items := np.flatnonzero((ratings >= fewest) & spread_thin)):
        return latent

    waves = _waves(gaps)
    heights = departures.item_effects(SD, SD_PRIOR, items, len(waves))
    # Set 0 is the shared one.
    sets = Sets(np.full(1 + len(items), gaps + 2))
    wave, own, gap = np.indices((len(waves), len(items), gaps)).reshape(3, -1)
    entries = (heights, (1 + own) * gaps + gap, wave * len(items) + own, waves[wave, gap])
    assert shared.log_gaps is not None
    tiled = shared.log_gaps[np.tile(np.arange(gaps), sets.count)]
    log_gaps = Linear(tiled.size, entries=[entries], base=tiled)
    middle, widths = np.full(sets.count, middle_cut(gaps + 2)), exp(log_gaps)
    cuts = sets.spread(shared.cuts[middle], middle, widths)

    labels = tuple(cells.table[roles.item].cat.categories[items])
    variable = Variable(CUTS, ("item", "boundary"), (labels, design.encoding.boundaries), "effect")
    departures.report(variable, cuts[gaps + 1 :])
    values = CutValues(sets, cuts, widths, log_gaps)
    return replace(latent, values=values, cut_set=departures.positions(items))


def _waves(gaps: int) -> Floats:
    """Return (waves, gaps): cosines that give each log gap a variance of about 1.

    Each sums to 0, since to widen all gaps alike is the job of the item's scale.
    """
    speeds = np.arange(1, 1 + min(gaps - 1, _MOST_WAVES))
    phases = np.pi * np.outer(speeds, np.arange(gaps) + 0.5) / gaps
    return np.sqrt(2 / len(speeds)) * np.cos(phases)
