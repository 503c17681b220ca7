"""The gamma prior on a precision."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.engine.functions import exp, log
from ordinalis.engine.graph import Node
from ordinalis.model.priors.base import (
    PRIORS,
    ConjugateForm,
    ScalarPrior,
)
from ordinalis.model.priors.dirichlet import log_gamma_variates


@PRIORS.register
@dataclass(frozen=True)
class GammaPrecision(ScalarPrior):
    """1 / s**2 ~ Gamma(shape, rate), where s is a group sd, or exp of a `scale_coef`."""

    shape: float
    rate: float

    suits = ("spread",)

    @property
    def conjugate_form(self) -> ConjugateForm:
        return ConjugateForm(shape=self.shape, rate=self.rate)

    @staticmethod
    def log_density(x: Node, given: Mapping[str, Floats], positive: bool) -> Iterable[Node]:
        log_spread = log(x) if positive else x
        jacobian = 1 if positive else 0  # from the log of an sd to the sd
        yield log_spread.dot(-2 * given["shape"] - jacobian)
        yield exp(-2.0 * log_spread).dot(-given["rate"])

    def draw(
        self, rng: np.random.Generator, shape: tuple[int, ...], least: float, most: float
    ) -> Floats:
        # By logarithms, since the vague Gamma(0.001, 0.001) underflows.
        log_sd = (math.log(self.rate) - log_gamma_variates(rng, np.full(shape, self.shape))) / 2
        return np.exp(log_sd.clip(max=300)) if least == 0 else log_sd
