"""The prior on cuts that a Dirichlet on the levels' probabilities induces (Betancourt)."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ordinalis.errors import FormulaError
from ordinalis.model.priors.base import (
    PRIORS,
    Prior,
    checked_number,
    is_list,
    shown,
)


@PRIORS.register
@dataclass(frozen=True)
class InducedDirichlet(Prior):
    """The prior on cuts under which the baseline probabilities are Dirichlet(alpha)."""

    alpha: float | Sequence[float] = 1.0

    suits = ("cuts",)
    listed = ("alpha",)

    @classmethod
    def around(cls, probabilities: Iterable[float], tau: float) -> "InducedDirichlet":
        """Return the prior with its mode at `probabilities`: alpha = probabilities / tau + 1.

        It weighs as much as 1 / tau answers, so it tightens as `tau` shrinks.
        """
        tau = checked_number("tau", tau, positive=True)
        given = list(probabilities) if is_list(probabilities) else [probabilities]
        shares = [checked_number("Each probability", share, positive=False) for share in given]
        # Probabilities are usually typed to two decimals, as in [0.33, 0.33, 0.33].
        if len(shares) < 2 or min(shares) < 0 or abs(sum(shares) - 1) > 0.021:
            raise FormulaError(
                "InducedDirichlet.around needs a probability for each level, none negative and "
                f"summing to 1, not {shown(tuple(shares))}."
            )
        total = math.fsum(shares)
        return cls(tuple(share / total / tau + 1 for share in shares))
