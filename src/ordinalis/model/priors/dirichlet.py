"""The Dirichlet prior on shares. Arrays have samples along their last axis."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.model.priors.base import (
    PRIORS,
    Prior,
)


@PRIORS.register
@dataclass(frozen=True)
class Dirichlet(Prior):
    """A Dirichlet prior on a simplex: one concentration for all elements, or one for each."""

    alpha: float | Sequence[float] = 1.0

    suits = ("shares",)
    listed = ("alpha",)


def log_gamma_variates(rng: np.random.Generator, shape: Floats) -> Floats:
    """Return the logs of gamma variables, which are exact even where those would underflow."""
    return np.log(rng.standard_gamma(shape + 1)) - rng.standard_exponential(shape.shape) / shape


def log_dirichlet(rng: np.random.Generator, alpha: Floats) -> Floats:
    """Return the logs of Dirichlet shares, for `alpha` of shape (..., levels, samples)."""
    logs = log_gamma_variates(rng, alpha)
    return logs - np.logaddexp.reduce(logs, axis=-2, keepdims=True)


def draw_simplex(rng: np.random.Generator, alpha: Floats, samples: int) -> Floats:
    """Return Dirichlet draws as (elements, samples)."""
    return np.exp(log_dirichlet(rng, np.tile(alpha[:, None], samples)))


def log_powers(powers: Floats, shares: Floats) -> Floats:
    """Return the log of prod(shares ** powers), for power-scaling. Negative powers count as 0.

    A concentration below 1 says less than a flat density does, yet a power barely above 1 makes it
    improper. Scaling it would call every fit with many levels sensitive.
    """
    logs = np.log(np.maximum(shares, np.finfo(shares.dtype).tiny), dtype=float)
    return np.maximum(powers, 0) @ logs
