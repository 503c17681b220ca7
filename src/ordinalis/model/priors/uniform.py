"""The uniform prior."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.engine.graph import Node
from ordinalis.errors import FormulaError
from ordinalis.model.priors.base import (
    PRIORS,
    ScalarPrior,
)


@PRIORS.register
@dataclass(frozen=True)
class Uniform(ScalarPrior):
    """A uniform prior between two finite bounds."""

    lower: float
    upper: float

    suits = ("number",)
    signed = ("lower", "upper")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.lower >= self.upper:
            raise FormulaError(f"{self} needs its lower bound below its upper bound.")

    @property
    def bounds(self) -> tuple[float, float]:
        return self.lower, self.upper

    @staticmethod
    def log_density(x: Node, given: Mapping[str, Floats], positive: bool) -> Iterable[Node]:
        return ()

    def draw(
        self, rng: np.random.Generator, shape: tuple[int, ...], least: float, most: float
    ) -> Floats:
        return rng.uniform(self.lower, self.upper, shape)
