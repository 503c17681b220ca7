"""Ratings as cells, from a row for each rating or from a table of counts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.advice import argument
from ordinalis.arrays import Bools, Floats
from ordinalis.errors import DataError
from ordinalis.io.reading.tables import Tally, check_missing, column_names, tally
from ordinalis.io.reduction.cells import Cells, read_cells
from ordinalis.io.reduction.columns import as_labels
from ordinalis.io.reduction.count_tables import melt_counts
from ordinalis.io.values import as_list, listing
from ordinalis.tasks.rank import verdicts
from ordinalis.tasks.rank.roles import Roles, label_count, regrouped
from ordinalis.tasks.roles import spare_name

_WIDEST_SCALE, _WIDEST_NAMED = 1_001, 11  # scores out of 1,000; and out of 10, in a column "x_id"
_FEWEST_SERIALS = 30
_IDENTIFIER = re.compile(r"(?i:(.*[\W_])?id)|.*[a-z](Id|ID)")


@dataclass(frozen=True)
class Ratings:
    """The data of a ranking. The cells may have a column of categories too."""

    cells: Cells
    roles: Roles
    rating: str  # the column, or a spare name for the levels of a count table
    weights: str | None
    unrated: tuple[str, ...]  # items that the table names, but gives no rating

    def part(self, kept: Bools | None = None) -> "Ratings":
        """Return some of the cells, or all, as the model takes them."""
        cells, roles = self.cells, self.roles
        if kept is not None or len(cells.table.columns) > len(roles.columns):
            cells = regrouped(cells, roles.columns, kept)
            used = {
                name: cells.table[name].cat.remove_unused_categories() for name in roles.columns
            }
            cells = replace(cells, table=pd.DataFrame(used))
        if roles.opponent is not None:
            cells = verdicts.with_shared_labels(cells, roles)
            even = verdicts.without_sides(cells, roles)
            cells, roles = even or cells, replace(roles, has_advantage=even is None)
        if kept is None:
            return replace(self, cells=cells, roles=roles)
        cells = replace(cells, rows_read=round(cells.count.sum()), dropped={})
        return replace(self, cells=cells, roles=roles, unrated=())

    @property
    def has_two_items(self) -> bool:
        return label_count(self.cells, self.roles.item) > 1


def read_rows(
    data: Any,
    roles: Roles,
    rating: str | None,
    weights: str | None,
    levels: Any,
    missing: Any,
    extra: Sequence[str] = (),
) -> Ratings:
    """Read a table with a row for each rating, or for `weights` equal ones.

    Comparisons with no `rating` were all won by the first item.
    """
    groups = [*roles.columns, *extra]
    used = [name for name in (rating, *groups, weights) if name is not None]
    check_missing(missing, used, data)
    rows = tally(data, used)
    points: Floats | None = None
    if rating is None:
        verdicts.question_absent_rating(
            [n for n in column_names(data, used) if n not in used], roles
        )
        rating, points = spare_name("won", used), np.ones(len(rows.table))
    elif roles.opponent is not None and levels is None:
        points = verdicts.points_of_winners(rows.table, roles, rating, missing)
    if points is not None:
        rows = replace(rows, table=rows.table.assign(**{rating: points}))
        levels = verdicts.points_scale(points)
    options = {"weights": weights, "levels": levels, "missing": missing}
    cells = read_cells(rows, answer=rating, predictors=(), groups=groups, **options)
    if levels is None:
        _question_identifier(cells, rating)
    if points is not None:
        scale = replace(cells.scales[0], source=f"the points of {roles.item}")
        note = "A win counts 1, a tie 0.5 and a loss 0, so a score is a rate of winning."
        cells = replace(cells, scales=(scale,), notes=(*cells.notes, note))
    elif roles.opponent is not None:
        cells = verdicts.with_mirrored_scale(cells)
    return Ratings(cells, roles, rating, weights, _unrated(rows, cells, roles, missing))


def read_counts(
    data: Any, roles: Roles, counts: list[Any], levels: Any, missing: Any, extra: Sequence[str] = ()
) -> Ratings:
    """Read a table with a column of counts for each level."""
    groups, names = [*roles.columns, *extra], [str(name) for name in counts]
    rating, count = spare_name("rating", groups), spare_name("count", groups)
    check_missing(missing, [*groups, *names], data)
    labels = None if levels is None else as_list(levels)
    long = melt_counts(
        data, counts=names, keep=groups, levels=labels, missing=missing, answer=rating, count=count
    )
    wide = long.iloc[:: len(names)]
    keys = pd.DataFrame({name: as_labels(wide[name], missing=missing) for name in groups})
    named = keys.notna().all(axis=1).to_numpy()
    repeated = keys[named & keys.duplicated()][roles.item].unique()
    if len(repeated) and roles.opponent is None:
        raise DataError(
            f"The count table has more than one row for {listing(repeated, 5)} in {roles.item!r}. "
            "If they are different items, rename them or give a column of identifiers as "
            f"{argument('item')}. If they are one item, add up its rows, or give the column that "
            f"tells them apart as {argument('prompt')}."
        )
    cells = read_cells(
        long, answer=rating, predictors=(), groups=groups, weights=count, missing=missing
    )
    # Users count the rows of their own table, not those of the long one.
    empty = long[count].to_numpy().reshape(len(wide), -1).sum(axis=1) == 0
    skipped = long.attrs.get("dropped", {})
    reasons = {f"{' or '.join(groups)} is missing": ~named, "every count is 0": named & empty}
    dropped = skipped | {reason: int(rows.sum()) for reason, rows in reasons.items() if rows.any()}
    cells = replace(cells, rows_read=len(wide) + sum(skipped.values()), dropped=dropped)
    rows = Tally(wide, np.ones(len(wide)), skipped)
    return Ratings(cells, roles, rating, count, _unrated(rows, cells, roles, missing))


def _question_identifier(cells: Cells, rating: str) -> None:
    """Refuse whole numbers that look like names: their fit would be slow, and mean nothing."""
    scale = cells.scales[0]
    seen = np.array(scale.scores)[np.unique(cells.low)]
    if scale.source != "numeric order" or (seen % 1).any():
        return
    is_run = len(seen) >= max(_FEWEST_SERIALS, 0.9 * np.ptp(seen))
    is_serial = is_run and len(seen) >= 0.95 * cells.count.sum()
    widest = _WIDEST_NAMED if _IDENTIFIER.fullmatch(rating) else _WIDEST_SCALE
    if is_serial or len(seen) > widest:
        raise DataError(
            f"{rating!r} holds {len(seen):,} different whole numbers, from {seen[0]:.0f} to "
            f"{seen[-1]:.0f}. Is it an identifier? {argument('rating')} is the column of scores, "
            "such as stars. If these are scores, round them to fewer levels, or list them in "
            f"{argument('levels')}."
        )


def _unrated(rows: Tally, cells: Cells, roles: Roles, missing: Any) -> tuple[str, ...]:
    """Return the items without ratings, and refuse a table in which fewer than two have any."""
    if roles.opponent is not None:
        cells = verdicts.with_shared_labels(cells, roles)
    rated = cells.table[roles.item].cat.categories
    if len(rated) < 2:
        raise DataError(
            f"Only {listing(rated)} in {roles.item!r} has ratings, and a ranking needs two items. "
            "Is that the column that names them?"
        )
    if not cells.dropped or roles.opponent is not None:
        return ()
    named = as_labels(rows.table[roles.item], missing=missing, repeats=rows.repeats).categories
    return tuple(named.difference(rated, sort=False))
