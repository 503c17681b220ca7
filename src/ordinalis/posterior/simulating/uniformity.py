"""An exact test that ranks are uniform, by their cumulative counts.

The statistic is the smallest two-sided binomial p-value among the counts of ranks below each of
`EDGES`, as Säilynoja, Bürkner and Vehtari (2022) propose.
"""

import numpy as np
from scipy import stats

from ordinalis.arrays import Floats, Ints

RANKS = 100  # a true value is ranked among 99 draws
EDGES = np.array([1, *range(5, RANKS, 5), RANKS - 1])
_NEGLIGIBLE = 1e-9  # below this, 1 - P(inside) has lost its digits


def counts_below(ranks: Ints) -> Ints:
    """Return how many of the ranks lie below each edge."""
    return np.bincount(ranks, minlength=RANKS).cumsum()[EDGES - 1]


class Uniformity:
    """The test for a given number of ranks."""

    def __init__(self, size: int) -> None:
        counts, shares = np.arange(size + 1), EDGES[:, None] / RANKS
        tails = stats.binom.cdf(counts, size, shares), stats.binom.sf(counts - 1, size, shares)
        self._pointwise: Floats = 2 * np.minimum(*tails)
        # Independent Poisson counts between the edges are multinomial, given their total.
        means = size * np.diff(EDGES, prepend=0, append=RANKS) / RANKS
        self._steps = [np.trim_zeros(stats.poisson.pmf(counts, mean), "b") for mean in means]
        self._size, self._total = size, stats.poisson.pmf(size, size)

    def p_value(self, ranks: Ints) -> float:
        """Return the chance that uniform ranks stray as far as these."""
        return self._chance(self._pointwise[np.arange(len(EDGES)), counts_below(ranks)].min())

    def _chance(self, least: float) -> float:
        """Return the chance that any pointwise p-value is `least` or less."""
        if least < _NEGLIGIBLE:
            return float(len(EDGES) * least)
        paths = np.zeros(self._size + 1)
        paths[0] = 1
        for step, pointwise in zip(self._steps, self._pointwise, strict=False):
            paths = np.convolve(paths, step)[: len(paths)] * (pointwise > least * (1 + 1e-9))
        return float(
            np.clip(1 - np.convolve(paths, self._steps[-1])[self._size] / self._total, 0, 1)
        )

    def band(self, level: float) -> tuple[Ints, Ints]:
        """Return the fewest and most ranks below each edge that give a p-value above `level`."""
        low, high = level / len(EDGES), 1.0
        for _ in range(20):
            middle = (low * high) ** 0.5
            low, high = (middle, high) if self._chance(middle) <= level else (low, middle)
        allowed = self._pointwise > low
        return allowed.argmax(axis=1), self._size - allowed[:, ::-1].argmax(axis=1)
