"""The LKJ prior on correlation matrices."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.engine.functions import exp, softplus
from ordinalis.engine.graph import ONE, Node
from ordinalis.model.density.target import Builder
from ordinalis.model.priors.base import (
    PRIORS,
    Prior,
)

Triangle = Sequence[Sequence[Node]]  # the rows of a lower triangular matrix


@PRIORS.register
@dataclass(frozen=True)
class LKJ(Prior):
    """The prior of Lewandowski, Kurowicka and Joe on a correlation matrix; 1 is uniform."""

    eta: float = 2.0

    suits = ("correlations",)

    def claim_factor(self, builder: Builder, size: int) -> Triangle:
        """Return the Cholesky factor of a new matrix, from independent partial correlations."""
        factor: list[list[Node]] = []
        for row in range(size):
            entries, left = [], ONE
            for column in range(row):
                log_odds = builder.claim([0.0], hyper=True)  # of (1 + partial) / 2
                log_below = -softplus(log_odds)
                log_rest = log_odds + 2.0 * log_below + math.log(4)  # log(1 - partial**2)
                builder.add(log_rest * (self.eta + (size - 2 - column) / 2))
                entries.append(left * (1.0 - 2.0 * exp(log_below)))
                left = left * exp(0.5 * log_rest)
            factor.append([*entries, left])
        return factor

    def log_density_at(self, matrices: Floats) -> Floats:
        """Return the log density of (size, size, samples), up to a constant."""
        return (self.eta - 1) * np.linalg.slogdet(matrices.T.astype(float))[1]

    def draw(self, rng: np.random.Generator, size: int, samples: int) -> Floats:
        """Return the correlations of a Wishart with 2 eta + size - 1 degrees of freedom."""
        factor, each = np.tril(rng.standard_normal((samples, size, size))), np.arange(size)
        freedom = 2 * self.eta + size - 1 - each
        factor[:, each, each] = np.sqrt(rng.chisquare(freedom, (samples, size)))
        factor /= np.linalg.norm(factor, axis=2, keepdims=True)
        matrices = factor @ factor.mT
        matrices[:, each, each] = 1
        return matrices.T
