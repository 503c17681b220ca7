"""The exponential prior."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.engine.graph import Node
from ordinalis.model.priors.base import (
    PRIORS,
    ScalarPrior,
)


@PRIORS.register
@dataclass(frozen=True)
class Exponential(ScalarPrior):
    """An exponential prior with mean 1 / rate."""

    rate: float = 1.0

    suits = ("number",)

    @property
    def bounds(self) -> tuple[float, float]:
        return 0.0, math.inf

    @staticmethod
    def log_density(x: Node, given: Mapping[str, Floats], positive: bool) -> Iterable[Node]:
        yield x.dot(-given["rate"])

    def draw(
        self, rng: np.random.Generator, shape: tuple[int, ...], least: float, most: float
    ) -> Floats:
        return max(least, 0) + rng.exponential(1 / self.rate, shape)
