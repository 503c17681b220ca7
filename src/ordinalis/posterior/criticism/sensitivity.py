"""How far raising the prior or the likelihood to a power moves each parameter's posterior.

The measure is that of Kallioinen, Paananen, Bürkner and Vehtari (2024): the cumulative
Jensen-Shannon distance for each doubling of the power. Here it is the exact slope at power 1,
which needs no importance weights, and so holds however widely the log density varies.
"""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ordinalis.arrays import Floats, Ints
from ordinalis.errors import OrdinalisError
from ordinalis.model.design import Design
from ordinalis.posterior.core.thinning import kept_draws, thinned
from ordinalis.posterior.criticism.pointwise import total_log_likelihood
from ordinalis.posterior.draws import Draws
from ordinalis.posterior.simulating.prior_draws import log_prior

THRESHOLD = 0.05
_HOPELESS = 0.25  # noise; a parameter that the data alone determine has a sensitivity near 0.1
_MOST_ELEMENTS = 200  # of one variable
_LIKELIHOOD_WORK = 30_000_000  # cells times draws
_FEWEST_DRAWS = 100
_SHIFTS, _SHIFTED_ELEMENTS = 8, 16


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivities:
    """The sensitivity of the structural parameters, and how far it can be trusted."""

    table: pd.DataFrame  # by parameter: prior, likelihood, diagnosis
    prior_noise: float  # Monte Carlo error alone seldom gives any parameter more than this
    likelihood_noise: float
    parameters: int  # how many there are, of which the table may hold only the likeliest to move
    draws: int
    likelihood_draws: int


def power_scale(design: Design, draws: Draws) -> Sensitivities:
    """Return the sensitivity of every free structural parameter."""
    remedy = "fit.check_model() still says whether the priors are driving the estimates."
    design.require_simple_sample("Power-scaling", remedy)
    if draws.total < 20:
        raise OrdinalisError("Prior sensitivity needs at least 20 draws. Refit with more.")
    prior = log_prior(design, {v.name: draws[v.name] for v in draws.variables})
    names, values, total = _elements(draws, prior)
    work = len(design.cells.count)
    if not design.spec.likelihood.ordered or design.encoding.cuts.varying_columns:
        work *= len(design.encoding.levels) // 2
    most = max(_FEWEST_DRAWS, _LIKELIHOOD_WORK // work)
    few, kept = thinned(design, draws, most), kept_draws(draws, most)
    by_prior, prior_noise = _with_noise(values, prior, total)
    by_data, data_noise = _with_noise(values[:, kept], total_log_likelihood(design, few), total)

    diagnosis = np.select(
        [
            by_prior < THRESHOLD,
            by_prior < prior_noise,
            by_data >= max(THRESHOLD, data_noise),
            (by_data < THRESHOLD) & (data_noise <= _HOPELESS),
        ],
        ["not sensitive", "within noise", "prior and data may conflict", "strong prior, weak data"],
        "sensitive to the prior",
    )
    if data_noise > _HOPELESS:
        by_data[by_data < data_noise] = np.nan
    columns = {"prior": by_prior, "likelihood": by_data, "diagnosis": diagnosis}
    table = pd.DataFrame(columns, pd.Index(names, name="parameter"))
    return Sensitivities(table, prior_noise, data_noise, total, draws.total, len(kept))


def _elements(draws: Draws, prior: Floats) -> tuple[list[str], Floats, int]:
    """Return the names and draws of the elements to examine, and how many are free in all."""
    names, rows, total = [], [], 0
    for variable in (v for v in draws.variables if v.role == "structural"):
        values = draws[variable.name].reshape(-1, len(prior))
        chosen = variable.distinct_free()
        total += len(chosen)
        if len(chosen) > _MOST_ELEMENTS:
            parts = np.array_split(chosen, len(chosen) // 32)
            ties = np.concatenate([_dependence(values[part], prior) for part in parts])
            chosen = np.sort(chosen[np.argsort(-ties, kind="stable")[:_MOST_ELEMENTS]])
        names += np.array(variable.element_names(), object)[chosen].tolist()
        rows.append(values[chosen])
    return names, np.concatenate(rows, dtype=float), total


def _dependence(values: Floats, log_density: Floats) -> Floats:
    """Return how fast power-scaling changes each row's mean and variance, as one number."""
    centred = (log_density - log_density.mean()).astype(values.dtype)
    values = values - values.mean(axis=1, keepdims=True)
    squares = values * values
    variance = np.maximum(squares.mean(axis=1), 1e-30)
    return (values @ centred) ** 2 / variance + (squares @ centred / variance) ** 2 / 2


def _with_noise(values: Floats, log_density: Floats, total: int) -> tuple[Floats, float]:
    """Return the slopes, and a bound on those of `total` parameters that do not move at all."""
    if not len(values):
        return np.zeros(0), 0.0
    order = values.argsort(axis=1)
    widths = np.diff(np.take_along_axis(values, order, axis=1), axis=1)
    # Shifting the log density along the chains keeps its autocorrelation, and cuts every tie.
    some = slice(None, None, -(-len(values) // _SHIFTED_ELEMENTS))
    shifts = np.arange(1, _SHIFTS + 1) * len(log_density) // (_SHIFTS + 1)
    idle = [_slopes(order[some], widths[some], np.roll(log_density, by)) for by in shifts]
    # An idle slope is the norm of a Brownian bridge, whose spread is about 0.4 of its size.
    noise = math.sqrt(np.mean(np.square(idle))) * (1 + 0.4 * math.sqrt(2 * math.log(20 * total)))
    return _slopes(order, widths, log_density), noise


def _slopes(order: Ints, widths: Floats, log_density: Floats) -> Floats:
    """Return the larger of the slopes that the distribution and survival functions give.

    Where a distribution function P changes by a small D, the squared distance is the integral of
    D**2 / (4 P log 2) over that of 2 P.
    """
    size = len(log_density)
    change = ((log_density - log_density.mean()) / size)[order[:, :-1]].cumsum(axis=1)
    change *= change
    change *= widths
    below = np.arange(1, size) / size
    sides = np.column_stack([below, 1 - below])
    squares = change @ (1 / sides) / np.maximum(widths @ sides, 1e-300)
    return np.sqrt(squares.max(axis=1) * math.log(2) / 8)
