"""Levels that nobody chose, under the induced Dirichlet.

No answer depends on a cut between two such levels. So the chains treat a run of them as one level,
whose concentration is their sum, and its parts are drawn afterwards from their exact Dirichlet.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr

from ordinalis.arrays import Bools, Floats, Ints
from ordinalis.model.cuts.free import is_induced_dirichlet
from ordinalis.model.design import Design
from ordinalis.model.families.base import log_tails
from ordinalis.model.priors.dirichlet import log_dirichlet
from ordinalis.model.tables import Values


@dataclass(frozen=True)
class MergedLevels:
    """The answer scale that the chains see."""

    kept: Bools  # for each cut
    of_level: Ints  # the merged level that holds each level
    alpha: Floats  # of each merged level; empty without an induced Dirichlet
    is_unused: Bools  # for each merged level: no answer is at it alone

    @classmethod
    def of(cls, design: Design) -> "MergedLevels":
        cells, levels = design.cells, len(design.encoding.levels)
        is_induced = is_induced_dirichlet(design.priors)
        edges = np.full(levels + 1, not is_induced)
        edges[cells.low] = edges[cells.high + 1] = True
        kept = edges[1:-1]
        if design.spec.cuts.sets_units or not kept.any():
            kept[[0, -1]] = True
        of_level = np.r_[0, np.cumsum(kept)]
        alpha: Floats = np.zeros(0)
        if is_induced:
            alpha = np.bincount(of_level, design.priors.alpha("cut", levels)).astype(float)
        used = of_level[cells.low[cells.low == cells.high]]
        return cls(kept, of_level, alpha, np.bincount(used, minlength=of_level[-1] + 1) == 0)

    def split(
        self, design: Design, values: Values, log_shares: dict[int, Floats], seed: int
    ) -> tuple[Floats, dict[int, Floats]]:
        """Return all the cuts, and the baseline's shares of the unused levels, by level.

        `values` has only the kept cuts, and `log_shares` are those of the unused merged levels.
        """
        rng, (count, samples) = np.random.default_rng([seed, 1]), values["cut"].shape
        shares: dict[int, Floats] = {}
        cuts = np.empty((len(self.kept), samples))
        cuts[self.kept] = values["cut"]
        location, scale = design.encoding.cuts.baseline_line(values, samples)
        for merged, log_total in log_shares.items():
            levels = np.flatnonzero(self.of_level == merged)
            alpha = design.priors.alpha("cut", len(self.of_level))[levels]
            parts = log_total + log_dirichlet(rng, np.tile(alpha[:, None], (1, 1, samples)))[0]
            shares |= dict(zip(levels.tolist(), np.exp(parts), strict=True))
            lower = values["cut"][merged - 1] if merged else -np.inf
            upper = values["cut"][merged] if merged < count else np.inf
            below, above = log_tails(parts)
            below = np.logaddexp(below, log_ndtr((lower - location) / scale))
            above = np.logaddexp(above, log_ndtr((location - upper) / scale))
            if len(levels) > 1:
                inner = location + scale * design.spec.likelihood.quantile(below - above)
                # Rounding must not reverse their order.
                cuts[levels[:-1]] = np.maximum.accumulate(inner).clip(lower, upper)
        return cuts, shares
