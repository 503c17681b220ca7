"""The imaginary answers that are added to each group's, and the posterior that results.

For a measure's interval the default is one answer, spread evenly over the values that the measure
can take: for a share, that is Jeffreys's prior. No single Dirichlet prior would do. Half an answer
at every level of a long scale drags the mean score to the middle, and much less rules out any
level that a small group missed by luck.
"""

from dataclasses import dataclass

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.tasks.survey.measures import Measures

# Even one answer would pull the estimates of a group of ten by a good part of their error. This
# much keeps every level possible, and pulls no group away from a larger one with the same opinions.
_ESTIMATES_PRIOR = 0.1
_MOST_STEPS, _SETTLED = 500, 1e-6  # in sharing out ranges


@dataclass(frozen=True)
class GroupDraws:
    """One group's posterior."""

    measures: Floats  # (measures, draws)
    shares: Floats  # (levels, draws)
    # The estimated shares, and others that the intervals must hold; None for the draws' own mean.
    estimates: tuple[Floats, Floats] | None = None


class SharePrior:
    """Draws of the prior for some measures. `alpha` is the user's Dirichlet prior, if any.

    The groups read one long series from different starts, so in any one draw they are independent.
    """

    def __init__(
        self, measures: Measures, alpha: Floats | None, groups: int, draws: int, seed: int
    ) -> None:
        self.measures, self._is_default, self._draws = measures, alpha is None, draws
        rng, levels = np.random.default_rng([seed, 2]), measures.values.shape[1]

        def gammas(shapes: Floats) -> Floats:
            return rng.standard_gamma(shapes[:, None], (len(shapes), draws + groups)).clip(1e-200)

        self.alpha = np.full(levels, 1 / levels) if alpha is None else alpha
        self._levels = gammas(self.alpha)
        self._added = measures.values @ self._levels
        self._weight = np.tile(self._levels.sum(axis=0), (len(measures.names), 1))
        even: dict[int, Floats] = {}
        for row, values in enumerate(map(np.unique, measures.values) if alpha is None else ()):
            if len(values) not in even:
                even[len(values)] = gammas(np.full(len(values), 1 / len(values)))
            self._added[row] = values @ even[len(values)]
            self._weight[row] = even[len(values)].sum(axis=0)

    def posterior(
        self, group: int, drawn: Floats, counts: Floats, covers: Floats, effects: Floats
    ) -> GroupDraws:
        """Join the prior with a group's effective `counts` of each answer, and draws of them.

        `effects` scales the default prior, so that it is one effective answer of each measure.
        """
        own = slice(group, group + self._draws)
        values, prior = self.measures.values, self._levels[:, own]
        drawn = shared_out(drawn, covers, prior)
        total = drawn.sum(axis=0)
        added, weight = self._added[:, own], self._weight[:, own]
        if self._is_default and (effects != 1).any():
            added, weight = added * effects[:, None], weight * effects[:, None]
        measures = (values @ drawn + added) / (total + weight)
        if drawn.min() < 0:
            measures = measures.clip(values.min(axis=1)[:, None], values.max(axis=1)[:, None])
        shares = (drawn + prior) / (total + prior.sum(axis=0))
        alpha = self.alpha * (_ESTIMATES_PRIOR if self._is_default else 1)
        counts = shared_out(counts[:, None], covers, alpha[:, None])[:, 0]
        mean = (counts + alpha) / (counts.sum() + alpha.sum())
        held = counts / counts.sum() if self._is_default else mean
        return GroupDraws(measures, shares, (mean, held))


def shared_out(counts: Floats, covers: Floats, prior: Floats) -> Floats:
    """Turn (answers, draws) into (levels, draws), dividing each range by the shares, as in EM."""
    levels = covers.shape[1]
    if len(covers) == levels:
        return counts
    counts, ranges = np.maximum(counts, 0), covers[levels:]
    filled = counts[:levels]
    for _ in range(_MOST_STEPS):
        last, current = filled, filled + prior
        filled = counts[:levels] + current * (ranges.T @ (counts[levels:] / (ranges @ current)))
        if np.abs(filled - last).max() < _SETTLED * counts.sum(axis=0).max():
            break
    return filled
