"""Pairs of items that the plain average and the model put in different orders."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from ordinalis.arrays import Floats, Ints
from ordinalis.model.terms.base import LOCATION
from ordinalis.posterior.draws import Draws
from ordinalis.tasks.rank.items import Items
from ordinalis.tasks.rank.standings import Scored, in_blocks

SURE = 0.95  # the probability from which an order is stated
_EVERY_PAIR = 1_000  # items, up to which each pair is a candidate for a reversal
_CANDIDATES = 2_000


def misordered(
    table: pd.DataFrame, items: Items, scores: Scored, draws: Draws, effect: str, most: int
) -> pd.DataFrame:
    """Return `Ranking.misordered`, given the table in the order of the items' numbers."""
    rated, samples, found = table.iloc[: items.rated], draws.total, draws.statistics(effect)
    average = items.sign * rated["raw_mean"].to_numpy()
    kinds = {
        "expected": _reversals(
            average,
            items.sign * rated["expected"].to_numpy(),
            (rated["upper"] - rated["lower"]).to_numpy(),
            lambda some: -scores.shortfall(some),
            samples * scores.rows_per_item,
            most,
        ),
        "quality": _reversals(
            average,
            found.mean,
            found.upper - found.lower,
            lambda some: items.effects(LOCATION, some)[:, :samples],
            samples,
            most,
        ),
    }
    parts = []
    for by, (better, worse, probability) in kinds.items():
        sides = {"better": table.iloc[better], "worse": table.iloc[worse]}
        columns = {"by": by} | {side: rows["item"].array for side, rows in sides.items()}
        columns["probability"] = probability
        for name in ("n", "raw_mean", "expected", "quality"):
            columns |= {f"{side}_{name}": rows[name].array for side, rows in sides.items()}
        parts.append(pd.DataFrame(columns | {"sure": probability >= SURE}))
    return pd.concat(parts, ignore_index=True)


def _reversals(
    average: Floats,
    merit: Floats,
    width: Floats,
    draws_of: Callable[[Ints], Floats],
    depth: int,
    most: int,
) -> tuple[Ints, Ints, Floats]:
    """Return the surest pairs whose item of more merit has the worse average, and how sure each is.

    `merit` is each item's estimate and `width` that of its interval. `draws_of` gives the merit of
    some items in every draw, and needs `depth` values of memory for each.
    """
    # Rounded, so that equal averages of different ratings are ties.
    better, worse = _candidates(average.round(10), merit, width)
    gap = (merit[better] - merit[worse]) / np.hypot(width[better], width[worse]).clip(1e-12)
    surest = np.argsort(-gap, kind="stable")[: max(_CANDIDATES, 2 * most)]
    better, worse = better[surest], worse[surest]
    involved, position = np.unique([better, worse], return_inverse=True)
    blocks = in_blocks(lambda part: draws_of(involved[part]), len(involved), depth)
    draws = [row for block in blocks for row in block]
    pairs = position.reshape(2, -1).T
    probability = np.array([np.mean(draws[a] > draws[b]) for a, b in pairs], dtype=float)
    order = np.argsort(-probability, kind="stable")[:most]
    order = order[probability[order] > 0.5]
    return better[order], worse[order], probability[order]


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
