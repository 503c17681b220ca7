"""Raters who choose what they rate (Mundlak, 1978).

A pooled shift assumes that generous and harsh raters pick items alike. Where they do not, the part
of a rater's shift that pooling shrinks away is credited to the items. So each item gets a pull, and
a rater's shift centres on the mean pull of the items that they rated. The same goes for prompts.
"""

from dataclasses import replace

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.graph import Node
from ordinalis.engine.linear import Linear
from ordinalis.model.density.latent_graph import LatentGraph
from ordinalis.model.priors.normal import HalfNormal
from ordinalis.tasks.rank.departures import Departures
from ordinalis.tasks.rank.roles import codes, label_count, meetings, totals

SD_PRIOR = HalfNormal(1)
# The variance of the logistic over that of raters' shifts, whose sd is 1.0 in MovieLens. Pooling
# shrinks a shift as if the rater had given this many more ratings, all typical.
_PRIOR_RATINGS = 3.3


def sd_name(column: str) -> str:
    return f"pull_sd_{column}"


def add_choices(departures: Departures, latent: LatentGraph) -> LatentGraph:
    """Let shifts depend on the items met, where that could otherwise bias an item."""
    for column in departures.roles.panel:
        if (shift := _chosen_shift(departures, column)) is None:
            continue
        design, reported = departures.design, departures.builder.reported
        lookups = [*latent.location.lookups, (shift, codes(design.cells, column))]
        latent = replace(latent, location=replace(latent.location, lookups=lookups))
        latent.location.join_small_tables()
        # The fit reports each shift whole, so that its predictions hold.
        if column == design.spec.cuts.group_column:
            owner = np.repeat(np.arange(shift.size), reported["cut"].size // shift.size)
            reported["cut"] = reported["cut"] - shift[owner]
        else:
            reported[f"effect_{column}"] = reported[f"effect_{column}"] + shift
    return latent


def _chosen_shift(departures: Departures, column: str) -> Node | None:
    """Return the part of each member's shift that the items predict. It sums to 0."""
    cells, item_column = departures.design.cells, departures.roles.item
    pair, example = meetings(cells, item_column, column)
    item, member = codes(cells, item_column)[example], codes(cells, column)[example]
    items = _exposed(item, member, totals(pair, cells.count))
    if not len(items):
        return None
    pull = departures.item_effects(sd_name(column), SD_PRIOR, items, terms=1)
    position = departures.positions(items)[example] - 1
    kept, members = position >= 0, label_count(cells, column)
    weight = 1 / np.bincount(member)[member[kept]]
    mean_pull = Linear(members, entries=[(pull, member[kept], position[kept], weight)])
    return mean_pull - mean_pull.sum() * (1 / members)


def _exposed(item: Ints, member: Ints, ratings: Floats) -> Ints:
    """Return the items that choosy members could bias by half a standard error or more.

    The arguments have an element for each pair that met. The bias is that from members who are one
    sd more generous than the rest.
    """
    items_met, members_met = np.bincount(member), np.bincount(item)
    shrunk = _PRIOR_RATINGS / (_PRIOR_RATINGS + np.bincount(member, ratings))
    # Someone who rated everything chose nothing, and one item alone cannot show who is generous.
    chose = (items_met > 1) & (items_met < len(members_met))
    total = np.bincount(item, ratings)
    bias = np.bincount(item, ratings * (shrunk * chose)[member]) / total
    exposed = bias > 0.5 * np.sqrt(_PRIOR_RATINGS / total)
    # Effects that cover every item are sampled more quickly, together with the items' others.
    return np.flatnonzero(exposed | (exposed.mean() > 0.5))
