"""The flat prior."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.engine.graph import Node
from ordinalis.model.priors.base import (
    PRIORS,
    ConjugateForm,
    ScalarPrior,
)


@PRIORS.register
@dataclass(frozen=True)
class Flat(ScalarPrior):
    """An improper prior that is constant over every value the parameter can take."""

    is_proper = False

    @property
    def conjugate_form(self) -> ConjugateForm:
        return ConjugateForm()

    @staticmethod
    def log_density(x: Node, given: Mapping[str, Floats], positive: bool) -> Iterable[Node]:
        return ()

    def draw(
        self, rng: np.random.Generator, shape: tuple[int, ...], least: float, most: float
    ) -> Floats:
        return rng.uniform(least, most, shape)
