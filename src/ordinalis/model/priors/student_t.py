"""The Student t prior."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.engine.functions import log
from ordinalis.engine.graph import Node
from ordinalis.model.priors.base import (
    PRIORS,
    ConjugateForm,
    ScalarPrior,
)


@PRIORS.register
@dataclass(frozen=True)
class StudentT(ScalarPrior):
    """A Student t prior. On a positive parameter it is truncated at 0."""

    df: float
    mean: float = 0.0
    scale: float = 1.0

    signed = ("mean",)

    @property
    def centre(self) -> float:
        return self.mean

    @property
    def width(self) -> float:
        return self.scale

    @property
    def conjugate_form(self) -> ConjugateForm:
        return ConjugateForm(self.mean, self.scale, self.df)

    @staticmethod
    def log_density(x: Node, given: Mapping[str, Floats], positive: bool) -> Iterable[Node]:
        z = x * (1 / given["scale"]) - given["mean"] / given["scale"]
        yield log(z * z + given["df"]).dot(-(given["df"] + 1) / 2)

    def draw(
        self, rng: np.random.Generator, shape: tuple[int, ...], least: float, most: float
    ) -> Floats:
        if math.isinf(most) and least in (-math.inf, self.mean):
            z = rng.standard_t(self.df, shape)
            return self.mean + self.scale * (np.abs(z) if least == self.mean else z)
        from scipy import special

        # Mirrored if need be, so that a far tail is the lower one, where the CDF keeps its digits.
        scale = -self.scale if least > self.mean else self.scale
        low, high = special.stdtr(self.df, np.sort((np.array([least, most]) - self.mean) / scale))
        z = special.stdtrit(self.df, low + (1 - rng.random(shape)) * (high - low))
        return np.clip(self.mean + scale * z, least, most)
