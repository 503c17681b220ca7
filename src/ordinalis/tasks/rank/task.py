"""Ranking rated items: from a table to a `Ranking`."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ordinalis.errors import FormulaError
from ordinalis.io.reading.data_file import with_encoding
from ordinalis.io.values import as_list
from ordinalis.model.design import Design
from ordinalis.model.priors.base import Prior
from ordinalis.regression.model import SAMPLING, require_known
from ordinalis.tasks.rank.model import fit_ranking, ranking_design
from ordinalis.tasks.rank.reading import read_counts, read_rows
from ordinalis.tasks.rank.result import Ranking
from ordinalis.tasks.rank.roles import Roles
from ordinalis.tasks.roles import require_columns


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
    """Rank items by the rating to expect next, averaged over the raters and prompts in the data.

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

    data, roles = with_encoding(data, encoding), Roles(item, rater, prompt)
    if rating is None:
        ratings = read_counts(data, roles, as_list(counts), levels, missing)
    else:
        ratings = read_rows(data, roles, rating, weights, levels, missing)
    design = ranking_design(ratings, link, rater_cuts, priors or {})
    sampling.setdefault("draws", _default_draws(design))
    fit, departures = fit_ranking(design, roles, sampling)
    return Ranking(fit, item, ratings.unrated, rater, prompt, departures)


def _default_draws(design: Design) -> int:
    """Return 1,000 draws a chain, or down to 500 where four chains of them would pass 2 GB."""
    elements = sum(math.prod(variable.shape) for variable in design.variables)
    return int(np.clip(round(2e9 / (4 * 4 * elements), -2), 500, 1000))
