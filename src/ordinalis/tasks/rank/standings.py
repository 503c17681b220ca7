"""Items' expected scores and ranks, worked out from the draws in blocks of bounded memory."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.arrays import Floats, Ints
from ordinalis.kernels.selection import TAIL, mean_and_interval
from ordinalis.posterior.core.blocks import map_blocks
from ordinalis.posterior.core.latent import Latent, padded
from ordinalis.posterior.core.thinning import kept_draws
from ordinalis.result import Fit
from ordinalis.spec.cuts import PooledCuts

_BLOCK = 250_000  # values in one block
_MOST_RANKS = 40_000_000  # items x draws that are ranked: 160 MB
_FEWEST_RANKED_DRAWS = 100
_EVERY_PAIR = 1_000  # items, up to which each pair is a candidate for a reversal
_CANDIDATES = 2_000


class Standings:
    """The items of a fit, numbered as in the fit and then those without ratings."""

    def __init__(self, fit: Fit, item: str, unrated: tuple[str, ...]) -> None:
        self.parameters, encoding = fit.parameters, fit.design.encoding
        self._fit, self._design, self._item = fit, fit.design, item
        self._position = [grouping.name for grouping in encoding.location.groupings].index(item)
        self._rated = encoding.location.groupings[self._position].levels
        self._prefixes = ("", "scale_") if encoding.scale.groupings else ("",)
        has_population = all(f"{prefix}sd_{item}" in fit.draws for prefix in self._prefixes)
        self.labels = self._rated + unrated * has_population
        self.scores = np.array(encoding.scales[0].scores)
        self.sign = 1 if self.scores[-1] > self.scores[0] else -1  # -1 where lower is better
        size, samples = len(self.labels), self.parameters.samples
        self.ranked_draws = min(samples, max(_MOST_RANKS // size, _FEWEST_RANKED_DRAWS))

    def _effects(self, prefix: str, items: Ints) -> Floats:
        position = 0 if prefix else self._position
        grouping = self.parameters.encoding.layout(prefix).groupings[position]
        is_new = items >= len(self._rated)
        out = padded(self.parameters.effects(prefix, grouping)[items * ~is_new])
        if labels := [self.labels[item] for item in items[is_new]]:
            drawn = self.parameters.new_effects(prefix, position, labels)
            out[is_new] = padded(drawn)
        return out

    def _draws(self, items: Ints) -> tuple[Floats, Floats, Floats]:
        """Return the shortfall from the best score, the location and the log scale, by draw.

        A shortfall keeps its digits among the best items, where the score itself would not.
        """
        parameters, spec = self.parameters, self._design.spec
        location = self._effects("", items)
        has_scale = len(self._prefixes) > 1
        log_scale = self._effects("scale_", items) if has_scale else np.zeros_like(location[:1])
        pooled = isinstance(spec.cuts, PooledCuts)
        cuts = parameters.typical_cuts if pooled else parameters.shared_cuts
        sharpness = np.exp(-log_scale.clip(-300, 300))
        samples, cut_set = parameters.samples, np.zeros_like(items)
        latent = Latent(spec.family, spec.link, samples, location, sharpness, cuts, cut_set)
        shortfall = latent.expectation(np.abs(self.scores[-1] - self.scores))
        return shortfall, location[:, :samples], log_scale[:, :samples]

    def expected(self, items: Ints) -> Floats:
        """Return the expected score from a typical rater and prompt, as (items, samples)."""
        return self.scores[-1] - self.sign * self._draws(items)[0]

    def table(self) -> pd.DataFrame:
        """Return a row for each item, in the order of their numbers."""
        size, samples = len(self.labels), self.parameters.samples
        rated = len(self._rated)
        chosen = kept_draws(self._fit.draws, self.ranked_draws)
        kept = np.empty((self.ranked_draws, size), np.float32)
        interval, (quality, spread) = np.empty((size, 3)), np.empty((2, size))

        def summarise(part: slice) -> tuple[Floats, Ints]:
            items = np.arange(*part.indices(size))
            shortfall, location, log_scale = self._draws(items)
            interval[part] = mean_and_interval(shortfall)
            # A footnote reads as an item without ratings, so these must not move the others.
            shortfall[items >= rated] = np.inf
            kept[:, part] = shortfall.take(chosen, axis=1).T
            quality[part], spread[part] = location.mean(axis=1), np.exp(log_scale.mean(axis=1))
            return shortfall.min(axis=0), part.start + shortfall.argmin(axis=0)

        least, winner = np.full(samples, np.inf), np.zeros(samples, int)
        for shortfall, best in _in_blocks(summarise, size, samples):
            least, winner = np.minimum(least, shortfall), np.where(shortfall < least, best, winner)
        expected, *ends = (self.scores[-1] - self.sign * interval).T
        count, raw_mean = self._averages()
        rank_lower, rank_upper = _rank_intervals(kept)
        rank_lower[rated:], rank_upper[rated:] = 1, size
        columns = {
            "item": list(self.labels),
            "n": count,
            "raw_mean": raw_mean,
            "expected": expected,
            "lower": np.minimum(*ends),
            "upper": np.maximum(*ends),
            "quality": quality,
            "polarisation": spread if len(self._prefixes) > 1 else np.nan,
            "rank_lower": rank_lower,
            "rank_upper": rank_upper,
            "p_best": np.bincount(winner, minlength=size) / samples,
        }
        return pd.DataFrame(columns)

    def _averages(self) -> tuple[Ints, Floats]:
        """Return each item's number of ratings and their mean. A range counts as its middle."""
        cells, item = self._design.cells, self._design.location.level[self._position]
        score = (self.scores[cells.low] + self.scores[cells.high]) / 2
        count = np.bincount(item, cells.count, len(self.labels))
        total = np.bincount(item, cells.count * score, len(count))
        with np.errstate(invalid="ignore"):
            return count.astype(np.int64), total / count

    def reversals(self, table: pd.DataFrame, by: str, most: int) -> tuple[Ints, Ints, Floats]:
        """Return the surest pairs whose better item has the worse average, and how sure each is.

        The better item is the one with the better "expected" score, or the higher "quality".
        """
        rated = table.iloc[: len(self._rated)]
        # Rounded, so that equal averages of different ratings are ties.
        average = self.sign * rated["raw_mean"].to_numpy().round(10)
        if by == "quality":
            found = self._fit.draws.statistics(f"effect_{self._item}")
            merit, width = found.mean, found.upper - found.lower
        else:
            merit = self.sign * rated["expected"].to_numpy()
            width = (rated["upper"] - rated["lower"]).to_numpy()
        better, worse = _candidates(average, merit, width)
        gap = (merit[better] - merit[worse]) / np.hypot(width[better], width[worse]).clip(1e-12)
        surest = np.argsort(-gap, kind="stable")[: max(_CANDIDATES, 2 * most)]
        better, worse = better[surest], worse[surest]
        probability, samples = np.empty(len(better)), self.parameters.samples

        def merits(items: Ints) -> Floats:
            if by == "quality":
                return self._effects("", items)[:, :samples]
            return -self._draws(items)[0]

        def count(part: slice) -> None:
            probability[part] = (merits(better[part]) > merits(worse[part])).mean(axis=1)

        list(_in_blocks(count, len(better), samples))
        order = np.argsort(-probability, kind="stable")[:most]
        order = order[probability[order] > 0.5]
        return better[order], worse[order], probability[order]


def _in_blocks(work: Callable[[slice], Any], size: int, depth: int) -> Iterator[Any]:
    """Yield `work` of each stretch of `size` rows, in order. A row holds `depth` values."""
    length = max(1, _BLOCK // depth)
    return map_blocks(work, [slice(start, start + length) for start in range(0, size, length)])


def _rank_intervals(values: Floats) -> Ints:
    """Replace (draws, items) by ranks, least first. Return the ends of each item's interval."""
    draws, size = values.shape
    places, ends = np.arange(1, size + 1), np.empty((2, size), np.int64)
    outside = int(TAIL * draws)

    def by_draw(part: slice) -> None:
        np.put_along_axis(values[part], values[part].argsort(axis=1), places, axis=1)

    def by_item(part: slice) -> None:
        ranks = np.sort(np.ascontiguousarray(values[:, part].T), axis=1)
        ends[:, part] = ranks[:, [outside, -1 - outside]].T

    list(_in_blocks(by_draw, draws, size))
    list(_in_blocks(by_item, size, draws))
    return ends


def _candidates(average: Floats, merit: Floats, width: Floats) -> tuple[Ints, Ints]:
    """Return pairs that the two scores order differently: all, or each item's clearest rivals."""
    if len(average) <= _EVERY_PAIR:
        better, worse = np.nonzero((average[:, None] < average) & (merit[:, None] > merit))
        return better, worse
    own = np.arange(len(average))
    pairs: list[Iterable[Ints]] = []
    for caution in (0.0, 0.25, 0.5, 1.0):
        pairs.append((_best_below(average, merit - caution * width), own))
        pairs.append((own, _best_below(-average, -merit - caution * width)))
    better, worse = np.divmod(np.unique([a * len(own) + b for a, b in pairs]), len(own))
    crossed = (average[better] < average[worse]) & (merit[better] > merit[worse])
    return better[crossed], worse[crossed]


def _best_below(key: Floats, merit: Floats) -> Ints:
    """Return, for each item, the one of most merit among those with a lower key, if any."""
    order = np.argsort(key, kind="stable")
    is_record = merit[order] == np.maximum.accumulate(merit[order])
    holder = np.maximum.accumulate(np.arange(len(key)) * is_record)
    return order[holder[np.searchsorted(key[order], key).clip(min=1) - 1]]
