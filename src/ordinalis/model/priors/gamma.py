"""The gamma prior."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.engine.functions import log
from ordinalis.engine.graph import Node
from ordinalis.model.priors.base import PRIORS, ScalarPrior


@PRIORS.register
@dataclass(frozen=True)
class Gamma(ScalarPrior):
    """A gamma prior with mean shape / rate."""

    shape: float
    rate: float

    suits = ("number",)

    @property
    def bounds(self) -> tuple[float, float]:
        return 0.0, math.inf

    @staticmethod
    def log_density(x: Node, given: Mapping[str, Floats], positive: bool) -> Iterable[Node]:
        yield log(x).dot(given["shape"] - 1)
        yield x.dot(-given["rate"])

    def draw(
        self, rng: np.random.Generator, shape: tuple[int, ...], least: float, most: float
    ) -> Floats:
        from scipy.special import gammaincc, gammainccinv

        beyond = gammaincc(self.shape, self.rate * max(least, 0))
        return np.asarray(gammainccinv(self.shape, beyond * (1 - rng.random(shape))) / self.rate)
