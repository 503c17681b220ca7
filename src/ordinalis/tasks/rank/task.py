"""Ranking rated items: from a table to a `Ranking`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ordinalis.advice import argument
from ordinalis.arguments import require_interval
from ordinalis.errors import DataError, FormulaError
from ordinalis.io.reading.data_file import with_encoding
from ordinalis.io.values import as_list, listing
from ordinalis.model.design import Design
from ordinalis.model.priors.base import Prior
from ordinalis.regression.model import SAMPLING, require_known
from ordinalis.tasks.rank.model import fit_ranking, ranking_design
from ordinalis.tasks.rank.reading import Ratings, read_counts, read_rows
from ordinalis.tasks.rank.result import Ranking
from ordinalis.tasks.rank.roles import Roles, codes, label_count
from ordinalis.tasks.roles import require_columns

MOST_CATEGORIES = 100  # each is a fit of its own


def rank(
    data: Any,
    *,
    item: str | Sequence[str] = "item",
    rating: str | None = None,
    counts: Sequence[str] | None = None,
    rater: str | None = None,
    prompt: str | None = None,
    by: str | None = None,
    rater_cuts: bool = False,
    levels: Any = None,
    missing: Any = None,
    encoding: str | None = None,
    weights: str | None = None,
    link: str = "logit",
    priors: Mapping[str, Prior] | None = None,
    interval: float = 0.95,
    **sampling: Any,
) -> Ranking:
    """Rank items by the rating to expect next, averaged over the raters and prompts in the data.

    Args:
        data: a table, a lazy table or the path of a file.
        item: the column that names what was rated, or the two that name what was compared.
        rating: the column of ratings, where each row is one rating. Of two items, a higher one
            favours the first, and it may instead name the winner. Without it, the first won.
        counts: in place of `rating`, the columns that count each level, from worst to best.
        rater: a column of raters, each of whom is more or less severe, and more or less noisy.
        prompt: a column of prompts, tasks or occasions, each of which is more or less easy.
        by: a column of categories, within each of which the items are ranked as well.
        rater_cuts: give each rater their own pooled cuts, in place of a shift and a noise.
        levels: the ratings from worst to best.
        missing, encoding, weights, link, priors: as in `Model`.
        interval: the probability that each interval holds.
        sampling: `chains`, `draws`, `seed`, `sampler`, `threads` and `progress`, as in `Model.fit`.
            Past about 65,000 items, `draws` defaults to fewer, so that they fit in memory.
    """
    require_known(rank, sampling, SAMPLING)
    require_interval(interval)
    others = {"rating": rating, "rater": rater, "prompt": prompt, "by": by, "weights": weights}
    first, second = _sides(item, others)
    is_implied = rating is None and counts is None and second is not None
    if (rating is None) == (counts is None) and not is_implied:
        raise FormulaError(
            f"Give either {argument('rating')}, the column of ratings, or {argument('counts')}, "
            "the columns that count each level."
        )
    if counts is not None and weights is not None:
        raise FormulaError(
            f"{argument('counts')} already says how often each rating was given: drop "
            f"{argument('weights')}."
        )
    if rater_cuts and (rater is None or second is not None):
        raise FormulaError(
            f"{argument('rater_cuts')} needs {argument('rater')}, the column of raters, and one "
            f"{argument('item')}."
        )

    data, roles = with_encoding(data, encoding), Roles(first, rater, prompt, second)
    if counts is not None:
        ratings = read_counts(data, roles, as_list(counts), levels, missing, as_list(by))
    else:
        ratings = read_rows(data, roles, rating, weights, levels, missing, as_list(by))
    parts = {} if by is None else _categories(ratings, by)

    def ranked(part: Ratings) -> Ranking:
        design = ranking_design(part, link, rater_cuts, priors or {})
        options = {**sampling, "interval": interval}
        if options.get("draws") is None:
            options["draws"] = _default_draws(design)
        fit, departures = fit_ranking(design, part.roles, options)
        sampling["seed"] = fit.draws.samples.seed  # so that one seed repeats every category
        return Ranking(fit, part.roles, part.unrated, departures)

    whole = ratings.part()
    if lone := [label for label, part in parts.items() if not part.has_two_items]:
        note = f"Only one item has ratings in {by} {listing(lone, 4)}, so nothing is ranked there."
        whole = replace(whole, cells=replace(whole.cells, notes=(*whole.cells.notes, note)))
    ranking = ranked(whole)
    within = {label: ranked(part) for label, part in parts.items() if part.has_two_items}
    return replace(ranking, by=by, within=within)


def _sides(item: Any, others: Mapping[str, Any]) -> tuple[str, str | None]:
    """Return the column of items, and that of their opponents."""
    sides = list(item) if isinstance(item, list | tuple) else [item]
    if len(sides) not in (1, 2) or None in sides or sides[:1] == sides[1:]:
        raise FormulaError(
            f"{argument('item')} must name one column, or the two different columns of a "
            f"comparison, not {item!r:.80}."
        )
    for side in sides:
        require_columns(item=side, **others)
    return sides[0], sides[1] if len(sides) > 1 else None


def _categories(ratings: Ratings, by: str) -> dict[str, Ratings]:
    if (count := label_count(ratings.cells, by)) > MOST_CATEGORIES:
        raise DataError(
            f"{by!r} has {count:,} categories, and the limit is {MOST_CATEGORIES}. "
            f"{argument('by')} is for kinds of prompt or of item. If these are the prompts "
            f"themselves, pass it as {argument('prompt')}."
        )
    category, labels = codes(ratings.cells, by), ratings.cells.table[by].cat.categories
    return {label: ratings.part(category == number) for number, label in enumerate(labels)}


def _default_draws(design: Design) -> int:
    """Return 1,000 draws a chain, or down to 500 where four chains of them would pass 2 GB."""
    elements = sum(math.prod(variable.shape) for variable in design.variables)
    return int(np.clip(round(2e9 / (4 * 4 * elements), -2), 500, 1000))
