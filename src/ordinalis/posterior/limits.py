"""Where each convergence statistic becomes a complaint, allowing for chance among many elements.

A few structural parameters are held to the usual limits. Among thousands of elements some pass
those by chance alone. There the median is held to them, and the worst element to what chance could
do to elements that all mix well enough.
"""

import math
from statistics import NormalDist

import numpy as np

from ordinalis.arrays import Bools, Floats
from ordinalis.inference.convergence import Statistics

R_HAT = 1.01
ESS_PER_CHAIN = 100
E_FMI = 0.2
ACCEPTANCE_SHARE = 0.9
FEW_ELEMENTS = 50  # a structural variable with no more than these gets no allowance

_FALSE_ALARM = 0.001  # for one check of one fit
_HARMLESS_SHAPE = 1 / 3  # a log-normal's, or a Student t's with 3 degrees of freedom
_NO_VARIANCE = 0.5


def _extreme_z(elements: int) -> float:
    """Return what the largest of this many standard normals hardly ever exceeds."""
    return -NormalDist().inv_cdf(_FALSE_ALARM / elements)


def chance_r_hat(elements: int, chains: int, ess: float) -> float:
    """Return the largest R-hat that chance gives converged elements, each with this ESS.

    R-hat squared, less 1, is at most the variance between the half chains' standardised means,
    which is chi-squared. Its quantile is Wilson and Hilferty's.
    """
    halves = 2 * chains
    spread = 2 / (9 * (halves - 1))
    variance_ratio = (1 - spread + _extreme_z(2 * elements) * math.sqrt(spread)) ** 3
    return max(R_HAT, math.sqrt(1 + variance_ratio * halves / ess))


def chance_ess(elements: int, chains: int, ess: float) -> float:
    """Return the smallest estimate that chance gives elements whose true ESS is `ess`."""
    # The lower tail of log(estimate), in simulated autoregressive chains of about 100 ESS each.
    spread = max(0.15, 0.8 / chains)
    return ess * math.exp(-spread * _extreme_z(2 * elements))


def smaller_ess(statistics: Statistics) -> Floats:
    """Return the lesser of the bulk and tail ESS."""
    return np.minimum(statistics.ess_bulk, statistics.ess_tail)


def poorly_mixed(statistics: Statistics, chains: int, effects: bool) -> tuple[Bools, Bools]:
    """Return which of one variable's free elements fail on R-hat, and which on ESS."""
    enough = ESS_PER_CHAIN * chains
    ess, elements = smaller_ess(statistics), len(statistics.r_hat)
    high, low = statistics.r_hat > R_HAT, ess < enough
    few = elements <= FEW_ELEMENTS
    # One chain's R-hat compares just two halves, so even a few elements need the allowance.
    if not (high.any() or low.any()) or (few and not effects and chains > 1):
        return high, low
    # Effects mix at very different rates, as their groups differ in size. Structural elements are
    # more alike, so well-mixed neighbours tighten the limits.
    assumed = enough if effects else max(enough, float(np.median(ess)) / 3)
    if high.mean() <= 0.5 or (few and chains == 1):
        high &= statistics.r_hat > chance_r_hat(elements, chains, assumed)
    if low.mean() <= 0.5 and not few:
        low &= ess < chance_ess(elements, chains, assumed)
    return high, low


def merely_short(statistics: Statistics, chains: int, draws: int) -> bool:
    """Whether a run is too short to pass, though its chains mix as well as one could ask."""
    efficient = chains * draws / 4
    if efficient >= ESS_PER_CHAIN * chains:
        return False
    ess, elements = smaller_ess(statistics), len(statistics.r_hat)
    return bool(
        statistics.r_hat.max() <= chance_r_hat(elements, chains, efficient)
        and ess.min() >= chance_ess(elements, chains, efficient)
    )


def lacks_variance(statistics: Statistics) -> Bools:
    """Return which shapes imply no finite variance, with no allowance for their noise."""
    return statistics.tail_shape > _NO_VARIANCE


def heavy_tailed(statistics: Statistics, total_draws: int, elements: int) -> Bools:
    """Return which shapes imply no finite variance, and are beyond a harmless tail's noise."""
    # An estimate of the shape k from m independent draws has standard error (1 + k) / sqrt(m).
    independent = statistics.tail_size * np.minimum(1, statistics.ess_tail / total_draws)
    noise = _extreme_z(2 * elements) * (1 + _HARMLESS_SHAPE) / np.sqrt(independent)
    return statistics.tail_shape > np.maximum(_NO_VARIANCE, _HARMLESS_SHAPE + noise)
