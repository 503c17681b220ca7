"""The Laplace, or double exponential, prior."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.engine.functions import log_add_exp
from ordinalis.engine.graph import Node
from ordinalis.model.priors.base import PRIORS, ScalarPrior

# The peak is rounded over this many scales, since the search for the mode needs a curvature there.
# That moves less than 1e-6 of the mass.
_ROUNDING = 1e-3


@PRIORS.register
@dataclass(frozen=True)
class Laplace(ScalarPrior):
    """A prior that falls as exp(-|x - mean| / scale). A positive parameter cuts it off at 0."""

    mean: float = 0.0
    scale: float = 1.0

    signed = ("mean",)

    @property
    def centre(self) -> float:
        return self.mean

    @property
    def width(self) -> float:
        return math.sqrt(2) * self.scale

    @staticmethod
    def log_density(x: Node, given: Mapping[str, Floats], positive: bool) -> Iterable[Node]:
        z = (x - given["mean"]) * (1 / (given["scale"] * _ROUNDING))
        yield log_add_exp(z, -z).dot(-_ROUNDING)

    def draw(
        self, rng: np.random.Generator, shape: tuple[int, ...], least: float, most: float
    ) -> Floats:
        from scipy.stats import laplace

        # Mirrored if need be, so that a far tail is the lower one, where the CDF keeps its digits.
        scale = -self.scale if least > self.mean else self.scale
        low, high = laplace.cdf(np.sort((np.array([least, most]) - self.mean) / scale))
        z = laplace.ppf(low + (1 - rng.random(shape)) * (high - low))
        return np.clip(self.mean + scale * z, least, most)
