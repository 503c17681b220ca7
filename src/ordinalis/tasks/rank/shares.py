"""Shares of their own for ratings that have their item, rater and prompt in common: a unit.

    shares[unit] ~ Dirichlet(concentration * the regression's shares)

They integrate out to a Dirichlet-multinomial. However many ratings a unit has, it then tells the
regression no more than `concentration` would, so misfit is never taken for precision.
"""

import math
from dataclasses import replace
from functools import partial
from itertools import zip_longest

import numpy as np

from ordinalis.arrays import Ints
from ordinalis.engine.functions import exp, log
from ordinalis.engine.graph import Node, as_node
from ordinalis.engine.program import Chunk, shard_count
from ordinalis.io.reduction.cells import Cells
from ordinalis.model.density.latent_graph import LatentGraph
from ordinalis.model.families.intervals import OPEN
from ordinalis.model.likelihood import likelihood_shards
from ordinalis.model.variables import Variable
from ordinalis.tasks.rank.departures import Departures
from ordinalis.tasks.rank.histograms import Histograms
from ordinalis.tasks.rank.roles import meetings

CONCENTRATION = "concentration"
# The regression is never trusted to give a share to better than about 0.005. Real ratings stay well
# below this, and beyond it the posterior is a thin curved ridge that no sampler can follow.
MOST_CONCENTRATION = 10_000
# 1 / concentration exceeds its least value by a lognormal: 95% of it lies from 2 to 3,500.
_PRIOR_MEDIAN, _PRIOR_LOG_SD = 100, 2
PRIOR = (
    f"1 / concentration ~ 1 / {MOST_CONCENTRATION:,} + "
    f"LogNormal(-log({_PRIOR_MEDIAN}), {_PRIOR_LOG_SD})"
)
_PART, _SHARD = 2048, 7_000  # cells, as in the likelihood of single ratings


def add_shares(departures: Departures, latent: LatentGraph) -> list[list[Chunk]]:
    """Return the likelihood of all the cells, in shards."""
    cells, family = departures.design.cells, departures.design.spec.likelihood
    unit = meetings(cells, *departures.roles.columns)[0]
    repeated = np.bincount(unit, cells.count)[unit] > 1 + 1e-9  # copies sum to 1, with rounding
    if not repeated.any():
        return likelihood_shards(family, latent, cells)
    singles: list[list[Chunk]] = []
    if not repeated.all():
        # A range over the whole scale has probability 1, so it takes a cell out.
        top = len(cells.scales[0].labels) - 1
        low, high = np.where(repeated, 0, cells.low), np.where(repeated, top, cells.high)
        singles = likelihood_shards(family, latent, replace(cells, low=low, high=high))

    order = np.flatnonzero(repeated)
    order = order[np.argsort(unit[order], kind="stable")]
    ends = np.unique(np.searchsorted(unit[order], unit[order][_PART::_PART]))
    build = partial(_histograms, latent, cells, unit, _concentration(departures))
    parts = [Chunk(partial(build, run)) for run in np.split(order, ends) if len(run)]
    count = shard_count(min(len(parts), len(order) // _SHARD))
    shards = [parts[i * len(parts) // count : (i + 1) * len(parts) // count] for i in range(count)]
    return [[*(some or ()), *(more or ())] for some, more in zip_longest(singles, shards)]


def _concentration(departures: Departures) -> Node:
    levels_used = len(np.unique(departures.design.cells.low))
    if levels_used <= 3 and len(departures.roles.columns) == 1:
        # A location and a scale fit any three shares, which leaves nothing to learn it from.
        value = as_node(MOST_CONCENTRATION)
        departures.report(Variable(CONCENTRATION, (), (), constant=np.array(True)), value)
        return value
    centre = -math.log(_PRIOR_MEDIAN)
    log_excess = departures.builder.claim([centre], hyper=True)
    standard = (log_excess - centre) * (1 / _PRIOR_LOG_SD)
    departures.builder.add(standard.dot(standard) * -0.5)
    value = exp(-log(exp(log_excess) + 1 / MOST_CONCENTRATION))
    departures.report(Variable(CONCENTRATION, (), ()), value)
    return value


def _histograms(
    latent: LatentGraph, cells: Cells, unit: Ints, concentration: Node, run: Ints
) -> Node:
    """Return the log likelihood of a run of cells, which are sorted by their unit."""
    _, starts, own = np.unique(unit[run], return_index=True, return_inverse=True)
    sets, low, high = latent.values.sets, cells.low[run], cells.high[run]
    first, top = sets.first[latent.cut_set[run]], sets.levels[0] - 1
    bounds = [np.where(low > 0, first + low - 1, OPEN), np.where(high < top, first + high, OPEN)]
    return Histograms(
        latent.link,
        own,
        np.column_stack(bounds),
        cells.count[run],
        location=latent.location.at(run[starts]),
        inverse_scale=exp(-latent.scale.at(run[starts])),
        cuts=latent.values.cuts,
        concentration=concentration,
    )
