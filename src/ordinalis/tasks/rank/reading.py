"""Ratings as cells, from a row for each rating or from a table of counts."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.errors import DataError
from ordinalis.io.reading.tables import Tally, check_missing, tally
from ordinalis.io.reduction.cells import Cells, read_cells
from ordinalis.io.reduction.columns import as_labels
from ordinalis.io.reduction.count_tables import melt_counts
from ordinalis.io.values import as_list, listing
from ordinalis.tasks.rank.roles import Roles
from ordinalis.tasks.roles import spare_name


@dataclass(frozen=True)
class Ratings:
    """The data of a ranking."""

    cells: Cells
    roles: Roles
    rating: str  # the column, or a spare name for the levels of a count table
    weights: str | None
    unrated: tuple[str, ...]  # items that the table names, but gives no rating


def read_rows(
    data: Any, roles: Roles, rating: str, weights: str | None, levels: Any, missing: Any
) -> Ratings:
    """Read a table with a row for each rating, or for `weights` equal ones."""
    used = [rating, *roles.columns, *filter(None, [weights])]
    check_missing(missing, used, data)
    rows = tally(data, used)
    options = {"weights": weights, "levels": levels, "missing": missing}
    cells = read_cells(rows, answer=rating, predictors=(), groups=roles.columns, **options)
    return Ratings(cells, roles, rating, weights, _unrated(rows, cells, roles.item, missing))


def read_counts(data: Any, roles: Roles, counts: list[Any], levels: Any, missing: Any) -> Ratings:
    """Read a table with a column of counts for each level."""
    groups, names = list(roles.columns), [str(name) for name in counts]
    rating, count = spare_name("rating", groups), spare_name("count", groups)
    check_missing(missing, [*groups, *names], data)
    labels = None if levels is None else as_list(levels)
    long = melt_counts(data, counts=names, keep=groups, levels=labels, answer=rating, count=count)
    wide = long.iloc[:: len(names)]
    keys = pd.DataFrame({name: as_labels(wide[name], missing=missing) for name in groups})
    named = keys.notna().all(axis=1).to_numpy()
    if len(repeated := keys[named & keys.duplicated()][roles.item].unique()):
        raise DataError(
            f"The count table has more than one row for {listing(repeated, 5)} in {roles.item!r}. "
            "If they are different items, rename them or give a column of identifiers as `item`. "
            "If they are one item, add up its rows, or give the column that tells them apart as "
            "`prompt`."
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
    return Ratings(cells, roles, rating, count, _unrated(rows, cells, roles.item, missing))


def _unrated(rows: Tally, cells: Cells, item: str, missing: Any) -> tuple[str, ...]:
    """Return the items without ratings, and refuse a table in which fewer than two have any."""
    rated = cells.table[item].cat.categories
    if len(rated) < 2:
        raise DataError(
            f"Only {listing(rated)} in {item!r} has ratings, and a ranking needs two items. Is "
            "that the column that names them?"
        )
    if not cells.dropped:
        return ()
    named = as_labels(rows.table[item], missing=missing, repeats=rows.repeats).categories
    return tuple(named.difference(rated, sort=False))
