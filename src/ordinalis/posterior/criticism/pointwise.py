"""The log likelihood of single answers: left out in turn, or summed."""

from collections.abc import Callable, Iterator

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.inference.pareto import leave_one_out
from ordinalis.model.design import Design
from ordinalis.posterior.core.cases import Cases
from ordinalis.posterior.core.latent import Latent
from ordinalis.posterior.core.parameters import Parameters
from ordinalis.posterior.draws import Draws


def _reduced(
    design: Design, parameters: Parameters, reduce: Callable[[Ints, Floats], Floats]
) -> Iterator[tuple[Ints, Floats]]:
    """Yield blocks of cells, each with reduce(block, the log likelihood of one answer of each)."""
    cells = design.cells

    def work(rows: Ints, latent: Latent) -> Floats:
        return reduce(rows, latent.log_probability(cells.low[rows], cells.high[rows]))

    return Cases(parameters, design.rows).map(work, depth=1)


def total_log_likelihood(design: Design, parameters: Parameters) -> Floats:
    """Return the log likelihood of all the answers, for each sample."""
    count = design.cells.count
    # einsum, because a threaded BLAS would contend with the blocks' own threads.
    blocks = _reduced(design, parameters, lambda rows, x: np.einsum("i,is->s", count[rows], x))
    return sum((part for _, part in blocks), np.zeros(parameters.samples))


def relative_efficiency(draws: Draws) -> float:
    """Return the mean effective sample size of the parameters, as a share of the draws."""
    if draws.chains == 1:  # as in ArviZ
        return 1.0
    names = [variable.name for variable in draws.variables if variable.role != "derived"]
    found = [draws.statistics(name) for name in names]
    sizes = np.concatenate([each.ess_bulk[(each.sd > 0) & (each.ess_bulk > 0)] for each in found])
    return float(sizes.mean()) / draws.total if len(sizes) else 1.0


def cells_left_out(design: Design, parameters: Parameters, efficiency: float) -> Floats:
    """Return (3, cells), for one answer of each cell: elpd, p_loo and Pareto k."""
    out = np.empty((len(design.cells.count), 3))
    for rows, values in _reduced(design, parameters, lambda _, x: leave_one_out(x, efficiency)):
        out[rows] = values
    out[:, 1] -= out[:, 0]
    return out.T


def total_and_error(values: Floats, count: Floats) -> tuple[float, float]:
    """Return the sum over answers, `count` of which have each value, and its standard error."""
    total, answers = float(count @ values), count.sum()
    variance = count @ (values - total / answers) ** 2 / max(answers - 1, 1)
    return total, float(np.sqrt(answers * variance))


def answer_labels(design: Design) -> tuple[np.ndarray, Floats]:
    """Return each cell's answer in words, and its level's score, which is NaN for a range."""
    cells = design.cells
    sizes = np.array([len(scale.labels) for scale in cells.scales])
    first = (np.cumsum(sizes) - sizes)[design.cut_group] if len(sizes) > 1 else 0
    labels = np.array([label for scale in cells.scales for label in scale.labels], object)
    scores = np.concatenate([scale.scores for scale in cells.scales])
    words, vague = labels[first + cells.low], cells.low < cells.high
    words[vague] += " to " + labels[first + cells.high][vague]
    return words, np.where(vague, np.nan, scores[first + cells.low])
