"""Ranking rated items: a preset of the ordinal model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.data.design import Design, design_from_cells
from ordinalis.data.reading.data_file import with_encoding
from ordinalis.data.reading.tables import Tally, check_missing, tally
from ordinalis.data.reduction.cells import Cells, read_cells
from ordinalis.data.reduction.columns import as_labels
from ordinalis.data.reduction.count_tables import melt_counts
from ordinalis.data.values import as_list, listing
from ordinalis.errors import DataError, FormulaError
from ordinalis.model import SAMPLING, Model, require_known
from ordinalis.spec.cuts import FreeCuts, PooledCuts
from ordinalis.spec.expressions import quote
from ordinalis.spec.model import ModelSpec
from ordinalis.spec.priors import Prior
from ordinalis.tasks.rank.result import Ranking
from ordinalis.tasks.roles import require_columns, spare_name


def rank(
    data: Any,
    *,
    item: str = "item",
    rating: str | None = None,
    counts: Sequence[str] | None = None,
    rater: str | None = None,
    prompt: str | None = None,
    rater_cuts: bool = False,
    levels: Any = None,
    missing: Any = None,
    encoding: str | None = None,
    weights: str | None = None,
    link: str = "logit",
    priors: Mapping[str, Prior] | None = None,
    **sampling: Any,
) -> Ranking:
    """Rank items by their expected rating. Each has a quality and a polarisation, both pooled.

    Args:
        data: a table, a lazy table or the path of a file.
        item: the column that names what was rated.
        rating: the column of ratings, where each row is one rating.
        counts: in place of `rating`, the columns that count each level, from worst to best.
        rater: a column of raters, each of whom is more or less generous.
        prompt: a column of prompts, tasks or occasions, each of which is more or less easy.
        rater_cuts: give each rater their own pooled cuts, in place of a shift.
        levels: the ratings from worst to best.
        missing, encoding, weights, link, priors: as in `Model`.
        sampling: `chains`, `draws`, `seed`, `sampler`, `threads` and `progress`, as in `Model.fit`.
            Past about 65,000 items, `draws` defaults to fewer, so that they fit in memory.
    """
    require_known(rank, sampling, SAMPLING)
    require_columns(item=item, rating=rating, rater=rater, prompt=prompt, weights=weights)
    if (rating is None) == (counts is None):
        raise FormulaError(
            "Give either `rating`, the column of ratings, or `counts`, the columns that count "
            "each level."
        )
    if counts is not None and weights is not None:
        raise FormulaError("`counts` already says how often each rating was given: drop `weights`.")
    if rater_cuts and rater is None:
        raise FormulaError("`rater_cuts` needs `rater`, the column of raters.")

    data = with_encoding(data, encoding)
    groups = [name for name in (item, rater, prompt) if name is not None]
    if rating is None:
        rating, weights = spare_name("rating", groups), spare_name("count", groups)
        rows, cells = _read_counts(data, groups, as_list(counts), rating, weights, levels, missing)
    else:
        used = [rating, *groups, *filter(None, [weights])]
        check_missing(missing, used, data)
        rows = tally(data, used)
        options = {"weights": weights, "levels": levels, "missing": missing}
        cells = read_cells(rows, answer=rating, predictors=(), groups=groups, **options)
    rated = cells.table[item].cat.categories
    if len(rated) < 2:
        raise DataError(
            f"Only {listing(rated)} in {item!r} has ratings, and a ranking needs two items. Is "
            "that the column that names them?"
        )

    shifts = [name for name in groups if not (rater_cuts and name == rater)]
    formula = f"{quote(rating)} ~ " + " + ".join(f"(1 | {quote(name)})" for name in shifts)
    # One cut cannot tell a wider spread from a location nearer to it.
    scale = f"(1 | {quote(item)})" if len(cells.scales[0].labels) > 2 else None
    cuts = PooledCuts(rater) if rater_cuts and rater else FreeCuts()
    spec = ModelSpec(formula, scale, link, "cumulative", cuts, weights, priors or {})
    unrated: tuple[str, ...] = ()
    if cells.dropped:
        named = as_labels(rows.table[item], missing=missing, repeats=rows.repeats).categories
        unrated = tuple(named.difference(rated, sort=False))
    del rows  # the draws may need the memory
    design = design_from_cells(spec, cells)
    sampling.setdefault("draws", _default_draws(design))
    return Ranking(Model.from_design(design).fit(**sampling), item, unrated)


def _default_draws(design: Design) -> int:
    """Return 1,000 draws a chain, or down to 500 where four chains of them would pass 2 GB."""
    elements = sum(math.prod(variable.shape) for variable in design.variables)
    return int(np.clip(round(2e9 / (4 * 4 * elements), -2), 500, 1000))


def _read_counts(
    data: Any,
    groups: list[str],
    counts: list[Any],
    rating: str,
    count: str,
    levels: Any,
    missing: Any,
) -> tuple[Tally, Cells]:
    """Return the labels of a count table's rows, and its cells."""
    names = [str(name) for name in counts]
    check_missing(missing, [*groups, *names], data)
    labels = None if levels is None else as_list(levels)
    long = melt_counts(data, counts=names, keep=groups, levels=labels, answer=rating, count=count)
    wide = long.iloc[:: len(names)]
    keys = pd.DataFrame({name: as_labels(wide[name], missing=missing) for name in groups})
    named = keys.notna().all(axis=1).to_numpy()
    if len(repeated := keys[named & keys.duplicated()][groups[0]].unique()):
        raise DataError(
            f"The count table has more than one row for {listing(repeated, 5)} in {groups[0]!r}. "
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
    return Tally(wide, np.ones(len(wide)), skipped), cells
