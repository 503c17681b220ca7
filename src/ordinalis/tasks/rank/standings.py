"""Items' expected scores and ranks, summed up from the draws in blocks of bounded memory."""

from collections.abc import Callable, Iterator
from typing import Any, Protocol

import numpy as np
import pandas as pd

from ordinalis.arrays import Floats, Ints
from ordinalis.posterior.core.blocks import map_blocks
from ordinalis.posterior.core.quantiles import mean_and_interval
from ordinalis.posterior.core.thinning import kept_draws
from ordinalis.posterior.draws import Draws
from ordinalis.tasks.rank.items import Items

_BLOCK = 100_000  # values in one block
_MOST_RANKS = 40_000_000  # items x draws that are ranked: 160 MB
_FEWEST_RANKED_DRAWS = 100


class Scored(Protocol):
    """The expected scores of items that were rated, or compared."""

    @property
    def rows_per_item(self) -> int:
        """How many rows of draws one item takes while its score is worked out."""

    def shortfall(self, items: Ints) -> Floats:
        """Return how far each lies from the best level's score, as (items, samples)."""


def ranked_draws(items: Items, draws: Draws) -> int:
    """Return how many of the draws the rank intervals use."""
    return min(draws.total, max(_MOST_RANKS // len(items.labels), _FEWEST_RANKED_DRAWS))


def standings(items: Items, scores: Scored, draws: Draws) -> pd.DataFrame:
    """Return a row for each item, in the order of their numbers."""
    size, samples = len(items.labels), draws.total
    chosen = kept_draws(draws, ranked_draws(items, draws))
    kept, interval = np.empty((len(chosen), size), np.float32), np.empty((size, 3))

    def summarise(part: slice) -> tuple[Floats, Ints]:
        numbers = np.arange(*part.indices(size))
        shortfall = scores.shortfall(numbers)
        interval[part] = mean_and_interval(shortfall, interval=draws.interval)
        # A footnote reads as an item without ratings, so these must not move the others.
        shortfall[numbers >= items.rated] = np.inf
        kept[:, part] = shortfall.take(chosen, axis=1).T
        return shortfall.min(axis=0), part.start + shortfall.argmin(axis=0)

    least, winner = np.full(samples, np.inf), np.zeros(samples, int)
    for shortfall, best in in_blocks(summarise, size, samples * scores.rows_per_item):
        least, winner = np.minimum(least, shortfall), np.where(shortfall < least, best, winner)
    expected, *ends = items.score_of(interval).T
    rank_lower, rank_upper = _rank_intervals(kept, draws.interval)
    rank_lower[items.rated :], rank_upper[items.rated :] = 1, size
    columns = {
        "item": list(items.labels),
        "n": items.ratings.round().astype(np.int64),
        "raw_mean": items.average,
        "expected": expected,
        "lower": np.minimum(*ends),
        "upper": np.maximum(*ends),
        "quality": items.quality,
        "polarisation": items.polarisation if items.have_scales else np.nan,
        "rank_lower": rank_lower,
        "rank_upper": rank_upper,
        "p_best": np.bincount(winner, minlength=size) / samples,
    }
    return pd.DataFrame(columns)


def in_blocks(work: Callable[[slice], Any], size: int, depth: int) -> Iterator[Any]:
    """Yield `work` of each stretch of `size` rows, in order. A row holds `depth` values."""
    length = max(1, _BLOCK // depth)
    return map_blocks(work, [slice(start, start + length) for start in range(0, size, length)])


def _rank_intervals(values: Floats, interval: float) -> Ints:
    """Replace (draws, items) by ranks, least first. Return the ends of each item's interval."""
    draws, size = values.shape
    places, ends = np.arange(1, size + 1), np.empty((2, size), np.int64)
    outside = int(round((1 - interval) / 2 * draws, 6))

    def by_draw(part: slice) -> None:
        np.put_along_axis(values[part], values[part].argsort(axis=1), places, axis=1)

    def by_item(part: slice) -> None:
        ranks = np.sort(np.ascontiguousarray(values[:, part].T), axis=1)
        ends[:, part] = ranks[:, [outside, -1 - outside]].T

    list(in_blocks(by_draw, draws, size))
    list(in_blocks(by_item, size, draws))
    return ends
