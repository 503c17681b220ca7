"""The normal prior, and its positive half."""

import math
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
class Normal(ScalarPrior):
    """A normal prior. On a positive parameter it is truncated at 0."""

    mean: float = 0.0
    sd: float = 1.0

    signed = ("mean",)

    @property
    def centre(self) -> float:
        return self.mean

    @property
    def width(self) -> float:
        return self.sd

    @property
    def conjugate_form(self) -> ConjugateForm:
        return ConjugateForm(self.mean, self.sd)

    @staticmethod
    def log_density(x: Node, given: Mapping[str, Floats], positive: bool) -> Iterable[Node]:
        z = x * (1 / given["sd"]) - given["mean"] / given["sd"]
        yield z.dot(z) * -0.5

    def draw(
        self, rng: np.random.Generator, shape: tuple[int, ...], least: float, most: float
    ) -> Floats:
        if math.isinf(most) and least in (-math.inf, self.mean):
            z = rng.standard_normal(shape)
            return self.mean + self.sd * (np.abs(z) if least == self.mean else z)
        from scipy import special

        # Mirrored if need be, so that a far tail is the lower one, where the CDF keeps its digits.
        sd = -self.sd if least > self.mean else self.sd
        low, high = special.log_ndtr(np.sort((np.array([least, most]) - self.mean) / sd))
        share = 1 - rng.random(shape)
        z = special.ndtri_exp(np.logaddexp(low + np.log1p(-share), high + np.log(share)))
        return np.clip(self.mean + sd * z, least, most)


@PRIORS.register
@dataclass(frozen=True)
class HalfNormal(ScalarPrior):
    """The positive half of Normal(0, scale)."""

    scale: float = 1.0

    suits = ("number",)

    @property
    def bounds(self) -> tuple[float, float]:
        return 0.0, math.inf

    @property
    def width(self) -> float:
        return self.scale

    @staticmethod
    def log_density(x: Node, given: Mapping[str, Floats], positive: bool) -> Iterable[Node]:
        return Normal.log_density(x, {"mean": np.zeros(1), "sd": given["scale"]}, positive)

    def draw(
        self, rng: np.random.Generator, shape: tuple[int, ...], least: float, most: float
    ) -> Floats:
        return Normal(0, self.scale).draw(rng, shape, max(least, 0), most)
