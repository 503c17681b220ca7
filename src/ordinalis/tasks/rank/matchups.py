"""Comparisons that are not independent: of the same two items, on one prompt, or by one rater."""

from dataclasses import replace

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.io.reduction.cells import Cells, group_rows
from ordinalis.tasks.rank.repeats import COPIES, residual_squares
from ordinalis.tasks.rank.roles import FEWEST_SAMPLED, Roles, codes, label_count, meetings, totals
from ordinalis.tasks.rank.verdicts import in_one_order

# How many others a typical comparison must share an effect with. To ignore the effect multiplies a
# variance by 1 + others * their correlation, which is up to 0.5 through an item's answer to one
# prompt, and about 0.03 through a matchup. So these widen an interval by 6% at most.
_FEWEST_ALIKE, _FEWEST_REMATCHES = 0.25, 4
_FEWEST_FOR_SHARES = 200  # as for an item's own cuts: with fewer, noise outweighs misfit


def repeated_columns(cells: Cells, roles: Roles) -> list[str]:
    """Return the columns within which an item is compared again and again."""
    items, found = np.concatenate([codes(cells, side) for side in roles.sides]), []
    count = np.tile(counted_once(cells, roles).count, 2)
    for column in roles.panel:
        pair = group_rows([items, np.tile(codes(cells, column), 2)])[0]
        if label_count(cells, column) > 1 and _others(totals(pair, count)) >= _FEWEST_ALIKE:
            found.append(column)
    return found


def has_rematches(cells: Cells, roles: Roles) -> bool:
    """Return whether the data could show that some items do oddly well against certain others."""
    matchup, example = meetings(in_one_order(cells, roles), *roles.sides)
    has_cycles = len(example) >= label_count(cells, roles.item)
    sizes = totals(matchup, counted_once(cells, roles).count)
    return has_cycles and _others(sizes) >= _FEWEST_REMATCHES


def needs_shares(cells: Cells, roles: Roles) -> bool:
    """Return whether so many comparisons are alike that their verdicts need their own shares."""
    sizes = totals(meetings(cells, *roles.columns)[0], cells.count)
    return roles.prompt is None and _others(sizes) >= _FEWEST_FOR_SHARES


def are_copies(cells: Cells, roles: Roles) -> bool:
    """Return whether verdicts on the same two answers nearly always agree, as in `repeats.py`."""
    if roles.prompt is None or label_count(cells, roles.prompt) < FEWEST_SAMPLED:
        return False
    cells = in_one_order(cells, roles)
    answers, example = meetings(cells, *roles.sides, roles.prompt)
    if _others(totals(answers, cells.count)) < _FEWEST_ALIKE:
        return False
    level, total = (cells.low + cells.high) / 2, cells.count.sum()
    noise = residual_squares(level, cells.count, [answers]) / (total - len(example))
    matchup, matchups = meetings(cells, *roles.sides)
    if 2 * len(matchups) > len(example):  # most meet on one prompt, and stand for its answers
        matchup, matchups = np.zeros_like(matchup), matchups[:1]
    variance = residual_squares(level, cells.count, [matchup]) / (total - len(matchups))
    return bool(noise <= (1 - COPIES) * variance + 1e-12)


def counted_once(cells: Cells, roles: Roles) -> Cells:
    """Return the cells with counts in which each set of copies adds up to one comparison."""
    if roles.prompt is None or not are_copies(cells, roles):
        return cells
    answers = meetings(in_one_order(cells, roles), *roles.sides, roles.prompt)[0]
    copies = np.maximum(totals(answers, cells.count), 1)
    return replace(cells, count=cells.count / copies[answers])


def _others(sizes: Floats) -> float:
    """Return how many others the average member of some sets has in its own."""
    return float(sizes @ np.maximum(sizes - 1, 0) / sizes.sum())
