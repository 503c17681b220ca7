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
from ordinalis.model.likelihood import LatentGraph
from ordinalis.model.priors.normal import HalfNormal
from ordinalis.model.variables import Variable
from ordinalis.tasks.rank.departures import Departures
from ordinalis.tasks.rank.roles import codes, meetings

CUTS, SD = "own_cut", "own_cut_sd"
SD_PRIOR = HalfNormal(0.5)
# Misfit adds about ratings / concentration / 30 to the variance of an item's mean. So this many
# widen an interval by a tenth at a concentration of 30; real ones are in the hundreds.
_FEWEST_RATINGS = 200
_FEWEST_UNITS = 5  # raters x prompts. With fewer, each has shares of its own, which is enough.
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
    well_rated = (np.bincount(item, cells.count) >= _FEWEST_RATINGS) & (units >= _FEWEST_UNITS)
    if not len(items := np.flatnonzero(well_rated)):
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
