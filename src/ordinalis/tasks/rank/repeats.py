"""Items that meet the same rater, or the same prompt, more than once.

Such ratings are not independent, so the pair gets an effect of its own. Where they are all but
copies, as from judges who always agree, that effect would have to dwarf the noise, and its sd would
run away. The pair's ratings then count as one between them, which loses next to nothing.
"""

from dataclasses import replace

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.io.reduction.cells import Cells
from ordinalis.tasks.rank.roles import FEWEST_SAMPLED, Roles, codes, label_count, meetings

# The share of ratings that repeat a pair. Below it, too few pairs show the sd of their effects, and
# even exact copies would narrow an interval by only about as much.
_LEAST_REPEATED = 0.05
# From this correlation within pairs, to count each pair once widens an interval by 15% at most.
COPIES = 0.75
# The variance of an item's ratings by each rater, over their mean: 1 if raters are drawn at random.
# At this much, tastes with an sd of 0.5 bias a score by under half a standard error.
_MOST_DISPERSION = 3
_SWEEPS = 10  # of backfitting. One is exact in a balanced design.


def paired_columns(cells: Cells, roles: Roles) -> list[str]:
    """Return the columns whose pairs with the items need effects."""
    copied = copied_columns(cells, roles)
    paired = [name for name in roles.panel if _repeats(cells, roles, name) and name not in copied]
    return [name for name in paired if name != roles.rater or not _is_balanced(cells, roles, name)]


def copied_columns(cells: Cells, roles: Roles) -> list[str]:
    """Return the columns within whose pairs the ratings are all but copies."""
    sampled = (name for name in roles.panel if label_count(cells, name) >= FEWEST_SAMPLED)
    return [name for name in sampled if _repeats(cells, roles, name) and _agree(cells, roles, name)]


def without_copies(cells: Cells, roles: Roles) -> Cells:
    """Return the cells with counts in which each set of copies adds up to one rating."""
    count = cells.count
    for column in copied_columns(cells, roles):
        pair = meetings(cells, roles.item, column)[0]
        count = count / np.maximum(np.bincount(pair, count), 1)[pair]
    return replace(cells, count=count)


def _repeats(cells: Cells, roles: Roles, column: str) -> bool:
    if label_count(cells, column) < 2:
        return False  # the pairs would be the items
    ratings = np.bincount(meetings(cells, roles.item, column)[0], cells.count)
    return bool(np.maximum(ratings - 1, 0).sum() >= _LEAST_REPEATED * ratings.sum())


def _is_balanced(cells: Cells, roles: Roles, column: str) -> bool:
    """Return whether every item meets every rater about equally often.

    Raters' tastes then cancel from a score, which is averaged over those same raters. Effects for
    them would change nothing, and could not be told from the items' own.
    """
    pair, example = meetings(cells, roles.item, column)
    items, raters = label_count(cells, roles.item), label_count(cells, column)
    if len(example) < items * raters:
        return False
    ratings = np.bincount(pair, cells.count).reshape(items, raters)
    mean = ratings.mean(axis=1, keepdims=True)
    return bool((((ratings - mean) ** 2 / mean).mean(axis=1) <= _MOST_DISPERSION).all())


def _agree(cells: Cells, roles: Roles, column: str) -> bool:
    """Return whether the correlation within pairs is high, by analysis of variance of the levels.

    It is net of what the items and the column explain, since the model has effects for those.
    """
    pair, example = meetings(cells, roles.item, column)
    level, count = (cells.low + cells.high) / 2, cells.count
    ratings, pairs = count.sum(), len(example)
    # Judges who differ only in leniency are copies too. Very many would explain any noise away.
    others = [
        codes(cells, name)
        for name in roles.panel
        if name != column and 10 * label_count(cells, name) <= ratings - pairs
    ]
    within = residual_squares(level, count, [pair, *others])
    noise = within / (ratings - pairs)
    effects = [codes(cells, roles.item), codes(cells, column)]
    freedom = pairs - label_count(cells, roles.item) - label_count(cells, column) + 1
    if freedom < pairs / 4:  # most of the column's labels meet one item, and stand for the pair
        effects, freedom = effects[:1], pairs - label_count(cells, roles.item)
    between = residual_squares(level, count, [*effects, *others]) - within
    of_pairs = (between / max(freedom, 1) - noise) / (ratings / pairs)
    return bool(noise <= (1 - COPIES) * (of_pairs + noise) + 1e-12)


def residual_squares(values: Floats, count: Floats, factors: list[Ints]) -> float:
    """Return the sum of squares that additive effects of some factors leave."""
    for factor in factors * _SWEEPS:
        values = values - (np.bincount(factor, count * values) / np.bincount(factor, count))[factor]
    return float(count @ values**2)
