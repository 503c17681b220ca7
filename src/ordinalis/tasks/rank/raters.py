"""Each rater's severity and noise, against those of the average rater."""

import numpy as np
import pandas as pd

from ordinalis.arrays import Floats
from ordinalis.posterior.core.quantiles import mean_and_interval
from ordinalis.regression.result import Fit
from ordinalis.tasks.rank.opponents import leanings
from ordinalis.tasks.rank.panel import log_scales
from ordinalis.tasks.rank.roles import Roles, codes
from ordinalis.tasks.rank.standings import in_blocks


def rater_table(fit: Fit, roles: Roles, rater: str) -> pd.DataFrame:
    """Return a row for each rater. What the model does not give them is NaN."""
    cells, draws = fit.design.cells, fit.draws
    scores, code = np.array(cells.scales[0].scores), codes(cells, rater)
    ratings = np.bincount(code, cells.count)
    total = np.bincount(code, cells.count * (scores[cells.low] + scores[cells.high]) / 2)
    columns = {
        "rater": cells.table[rater].cat.categories.tolist(),
        "n": ratings.round().astype(np.int64),
        "raw_mean": total / ratings,
    }

    def summary(values: Floats | None, *, centred: bool = True) -> Floats:
        if values is None:
            return np.full((len(ratings), 3), np.nan)
        origin = values.mean(axis=0) * centred
        blocks = in_blocks(
            lambda part: mean_and_interval(values[part] - origin, interval=draws.interval),
            *values.shape,
        )
        return np.broadcast_to(np.concatenate(list(blocks)), (len(ratings), 3))

    if roles.opponent is not None:
        leaning = leanings(fit, roles) if roles.has_advantage else None
        habits = {"advantage": summary(leaning, centred=False)}
    elif fit.design.spec.cuts.group_column == rater:
        habits = {"severity": summary(_middles(fit))}
    else:
        habits = {"severity": -summary(draws[f"effect_{rater}"][:, 0])[:, [0, 2, 1]]}
    habits["noise"] = np.exp(summary(log_scales(fit, rater)))
    for name, found in habits.items():
        columns |= dict(zip((name, f"{name}_lower", f"{name}_upper"), found.T, strict=True))
    return pd.DataFrame(columns)


def _middles(fit: Fit) -> Floats:
    """Return the mean of each rater's own cuts, weighted by the ratings beside each."""
    cells = fit.design.cells
    shares = np.bincount(cells.low, cells.count, len(cells.scales[0].labels)) + 0.5
    weight = shares[1:] + shares[:-1]
    return np.einsum("k,rks->rs", weight / weight.sum(), fit.draws["cut"])
