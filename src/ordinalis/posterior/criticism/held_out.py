"""Proper scores of a model's predictions for answers that it was not fitted to."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.arrays import Floats, Ints
from ordinalis.io.survey_design import DesignColumns
from ordinalis.model.source import Source
from ordinalis.model.tables import Groups
from ordinalis.posterior.core.cases import Cases
from ordinalis.posterior.core.latent import Latent
from ordinalis.posterior.core.parameters import Parameters
from ordinalis.posterior.criticism.pointwise import total_and_error
from ordinalis.words import counted, printable


def ranked_probability_scores(probabilities: Floats, low: Ints, high: Ints) -> Floats:
    """Return each row's mean squared error in P(answer <= level), over its cuts (Epstein, 1969).

    `probabilities` is (rows, levels). An answer known only as a range, from `low` to `high`, is
    scored at the cuts outside that range.
    """
    below, cut = probabilities.cumsum(axis=1)[:, :-1], np.arange(probabilities.shape[1] - 1)
    is_known = (cut < low[:, None]) | (cut >= high[:, None])
    errors = (below - (cut >= high[:, None])) ** 2 * is_known
    return np.asarray(errors.sum(axis=1) / np.maximum(is_known.sum(axis=1), 1))


@dataclass(frozen=True, eq=False, repr=False)
class HeldOutScore:
    """How well a model predicts some answers. Scores are means over the answers."""

    log_score: float  # the log of the chance given to the answer; higher is better
    log_score_se: float
    rps: float  # the ranked probability score, from 0 to 1; lower is better
    rps_se: float
    answers: float
    pointwise: pd.DataFrame  # for one answer of each cell: count, log_score, rps
    cells: pd.DataFrame  # the predictors of those cells, row for row
    dropped: Mapping[str, int]  # rows that were not scored, by reason

    @property
    def elpd(self) -> float:
        """The sum of the log scores, which is what `loo` estimates."""
        return self.log_score * self.answers

    def __repr__(self) -> str:
        lines = [
            f"Scores of {counted(round(self.answers), 'answer')}",
            f"log score  {self.log_score:.4f} (se {self.log_score_se:.4f}); higher is better",
            f"RPS        {self.rps:.4f} (se {self.rps_se:.4f}); lower is better",
            *(f"{rows:,} dropped: {reason}" for reason, rows in self.dropped.items()),
        ]
        return "\n".join(map(printable, lines))


def held_out_score(
    parameters: Parameters, data: Any, groups: Groups, missing: Any, source: Source
) -> HeldOutScore:
    """Score the predictive distribution, which is the mean over the draws, on a table."""
    encoding = parameters.encoding
    # Labels are matched to those that the model knows, so their order need not be found again.
    uses: Any = {c: "labels" if c in encoding.categories else "numbers" for c in encoding.spec.uses}
    spec = replace(encoding.spec, survey=DesignColumns())
    cells = source.read(spec, encoding, data, source.missing if missing is None else missing, uses)
    cases = Cases.of_table(parameters, cells.table, groups)

    def work(rows: Ints, latent: Latent) -> Floats:
        low, high = cells.low[rows], cells.high[rows]
        by_draw = latent.log_probability(low, high)
        top = by_draw.max(axis=1).clip(min=np.finfo(float).min)
        with np.errstate(divide="ignore"):
            log_scores = top + np.log(np.exp(by_draw - top[:, None]).mean(axis=1))
        ranked = ranked_probability_scores(latent.probabilities().mean(axis=2), low, high)
        return np.column_stack([log_scores, ranked])

    scores, count = np.empty((cases.size, 2)), cells.count
    for rows, found in cases.map(work):
        scores[rows] = found
    means = [each / count.sum() for own in scores.T for each in total_and_error(own, count)]
    pointwise = pd.DataFrame({"count": count, "log_score": scores[:, 0], "rps": scores[:, 1]})
    log_score, log_score_se, rps, rps_se = map(float, means)
    summary = log_score, log_score_se, rps, rps_se, float(count.sum())
    return HeldOutScore(*summary, pointwise, cells.table, cells.dropped)
