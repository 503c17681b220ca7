"""The prior of a parameter that is known."""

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
class Fixed(ScalarPrior):
    """The parameter is known."""

    value: float

    suits = ("number",)
    signed = ("value",)
    is_known = True

    @property
    def bounds(self) -> tuple[float, float]:
        return self.value, self.value

    @staticmethod
    def log_density(x: Node, given: Mapping[str, Floats], positive: bool) -> Iterable[Node]:
        return ()

    def draw(
        self, rng: np.random.Generator, shape: tuple[int, ...], least: float, most: float
    ) -> Floats:
        return np.full(shape, self.value)
