"""A fit laid out for ArviZ, with each answer's log likelihood and replicates."""

from typing import TYPE_CHECKING

import numpy as np

from ordinalis.arrays import Ints
from ordinalis.errors import OrdinalisError
from ordinalis.model.design import Design
from ordinalis.posterior.core.cases import Cases
from ordinalis.posterior.core.latent import Latent
from ordinalis.posterior.core.parameters import Parameters
from ordinalis.posterior.criticism.pointwise import answer_labels
from ordinalis.posterior.draws import Draws

if TYPE_CHECKING:
    import xarray as xr

_BYTES_UNASKED, _MOST_BYTES = 250e6, 8e9  # of the log likelihood
_SIMULATED = 1 << 21  # probabilities in memory at a time, for each thread


def posterior_for_arviz(posterior: "xr.Dataset") -> "xr.Dataset":
    """Rename the dimension `column`, which ArviZ's plots use for the columns of their own grid."""
    return posterior.rename({"column": "coef_column"}) if "column" in posterior.dims else posterior


def to_datatree(
    design: Design, draws: Draws, parameters: Parameters, wanted: bool | None
) -> "xr.DataTree":
    """Return the draws with an entry for each answer, or with none: never one for each cell."""
    import xarray as xr

    cells, groups = design.cells, {"posterior": posterior_for_arviz(draws.posterior)}
    if wanted:
        design.require_simple_sample("A pointwise log likelihood", "Leave out `log_likelihood`.")
    if design.spec.survey:
        return draws.to_datatree(groups)
    answers = int(cells.count.sum())
    size = 8.0 * answers * parameters.samples
    need = f"The log likelihood of {answers:,} answers takes {size / 1e9:,.2f} GB"
    if wanted and size > _MOST_BYTES:
        raise OrdinalisError(
            f"{need}, and the limit is {_MOST_BYTES / 1e9:.0f} GB. Use fit.loo() and od.compare, "
            "which need no such array."
        )
    if not (size <= _BYTES_UNASKED if wanted is None else wanted):
        tree = draws.to_datatree(groups)
        tree.attrs["note"] = f"{need}. Use fit.loo(), or to_datatree(log_likelihood=True)."
        return tree

    cell = np.repeat(np.arange(len(cells.count)), cells.count.astype(np.int64))
    cases = Cases(parameters, design.rows)
    values = cases.log_probabilities(cells.low, cells.high)
    values = values if answers == len(values) else values[cell]
    dims, name = ("chain", "draw", "observation"), design.spec.answer.replace("/", "_")
    name += "_" * (name in (*dims, "cell", "label"))  # a tree reserves the slash, and these names
    by_draw = values.T.reshape(draws.chains, draws.draws, answers)
    numbers = {dim: np.arange(length) for dim, length in zip(dims, by_draw.shape, strict=True)}
    words, scores = answer_labels(design)
    about = {dims[2]: numbers[dims[2]], "cell": (dims[2], cell), "label": (dims[2], words[cell])}
    replicates = _replicates(design, cases, draws.samples.seed).T.reshape(by_draw.shape)
    if replicates.dtype.kind == "i" and not np.isnan(scores).any():
        scores = scores.astype(replicates.dtype)
    groups |= {
        "posterior_predictive": xr.Dataset({name: (dims, replicates)}, numbers),
        "log_likelihood": xr.Dataset({name: (dims, by_draw)}, numbers),
        "observed_data": xr.Dataset({name: (dims[2], scores[cell])}, about),
    }
    return draws.to_datatree(groups)


def _replicates(design: Design, cases: Cases, seed: int) -> np.ndarray:
    """Return the score of a simulated answer in place of each real one, as (answers, draws).

    Whole scores are integers, which is how ArviZ knows to plot them as discrete.
    """
    scales, count = design.cells.scales, design.cells.count.astype(np.int64)
    scores = np.concatenate([scale.scores for scale in scales])
    if (scores == scores.round()).all() and np.abs(scores).max() < 2**31:
        scores = scores.astype(np.int32)
    first_score = np.cumsum([0, *(len(scale.labels) for scale in scales)])
    first_answer = np.cumsum(count) - count
    out = np.empty((count.sum(), cases.parameters.samples), scores.dtype)

    def fill(rows: Ints, latent: Latent) -> None:
        """The rows of a block share a scale, and no other block writes their answers."""
        rng = np.random.default_rng([seed, rows[0]])
        own_scores = scores[first_score[design.cut_group[rows[0]] if len(scales) > 1 else 0] :]
        row = np.repeat(np.arange(len(rows)), count[rows])
        answer = first_answer[rows][row] + np.arange(len(row)) - np.searchsorted(row, row)
        step = max(1, _SIMULATED // (latent.levels * latent.samples))
        for start in range(0, len(row), step):
            some = slice(start, start + step)
            out[answer[some]] = own_scores[latent.only(row[some]).simulate(rng)]

    list(cases.map(fill))
    return out
