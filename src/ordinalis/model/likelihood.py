"""The likelihood of the cells, in pieces that fit the processor's cache and spread over threads."""

from functools import partial

import numpy as np

from ordinalis.engine.program import Chunk, shard_count
from ordinalis.io.reduction.cells import Cells
from ordinalis.model.density.latent_graph import LatentGraph
from ordinalis.model.families.base import Family
from ordinalis.model.families.cell_graph import CellGraph, scrambled

_CHUNK = 2048  # intervals evaluated at a time
_SHARD = 140_000  # the least work that repays waking a thread
_CACHED = 256  # entries of a table


def likelihood_shards(family: Family, latent: LatentGraph, cells: Cells) -> list[list[Chunk]]:
    """Return the log likelihood, split into shards of chunks."""
    graph = CellGraph(latent, cells.low, cells.high, cells.count)
    cost, of_cells = family.log_likelihood(graph)
    # A range that covers the whole scale has probability 1.
    order = np.flatnonzero((graph.low > 0) | (graph.high < graph.top))
    lookups = [
        *latent.location.lookups,
        *latent.scale.lookups,
        (latent.values.cuts, latent.cut_set),
    ]
    table, largest = max(lookups, key=lambda lookup: lookup[0].size)
    # Sorting keeps a long table's reads in the cache. Short ones are there anyway.
    keys = largest[order] if table.size > _CACHED else scrambled(len(order))
    order = order[np.argsort(keys, kind="stable" if table.size > _CACHED else None)]
    work = int(cost[order].sum())
    ends = np.searchsorted(np.cumsum(cost[order]), np.arange(_CHUNK, work, _CHUNK), side="right")
    chunks = [Chunk(partial(of_cells, run)) for run in np.split(order, ends) if len(run)]
    # Each shard keeps its own derivatives of the tables that the cells are not sorted by.
    unsorted = sum(table.size for table, index in lookups if not np.array_equal(index, largest))
    effort = sum(node.work for each in chunks for node in each.own)
    count = shard_count(min(len(chunks), effort // max(_SHARD, 40 * unsorted)))
    shards = [
        chunks[i * len(chunks) // count : (i + 1) * len(chunks) // count] for i in range(count)
    ]
    shards[0] += graph.extra
    return [shard for shard in shards if shard]
