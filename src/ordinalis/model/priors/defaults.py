"""The shapes of the default priors. docs/priors.md gives the reasons."""

from dataclasses import dataclass

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.formula.columns import Column
from ordinalis.model.priors.base import ScalarPrior
from ordinalis.model.priors.dirichlet import Dirichlet
from ordinalis.model.priors.fixed import Fixed
from ordinalis.model.priors.induced_dirichlet import InducedDirichlet
from ordinalis.model.priors.normal import HalfNormal, Normal
from ordinalis.model.priors.repeats import NEAR_USUAL_SCALE_SD, USUAL_SCALE_SD, USUAL_SD, Repeats
from ordinalis.model.priors.student_t import StudentT

_LEAST_CONCENTRATION = 0.1  # below it, shares that the data barely fix are very slow to sample
_FEW_STEPS = 4
_HARMLESS_PULL = 0.5  # standard errors
_SHORT_SCALE = 5  # levels, up to which the uniform prior does little harm


@dataclass(frozen=True)
class Defaults:
    """The defaults of one linear predictor."""

    width: float = 1.0  # of the latent noise, against the standard logistic's
    intercept: float = 0.0  # the prior mean of a column that plays the part of one
    # The predictor is the log of a scale or of a gap, where a heavy tail would reach absurd values.
    is_log: bool = False
    repeats: Repeats = "enough"  # among the groups whose sd is asked for

    def unit(self, column: Column) -> float:
        return column.unit

    def coef(self, column: Column) -> ScalarPrior:
        mean, unit = self.intercept if column.carries_level else 0.0, self.unit(column)
        return Normal(mean, unit) if self.is_log else self._large_effect(mean, unit)

    def _large_effect(self, mean: float, unit: float) -> ScalarPrior:
        return StudentT(3, mean, 2.5 * self.width * unit)

    def sd(self, unit: float) -> ScalarPrior:
        if self.repeats == "none":
            return Fixed(USUAL_SCALE_SD if self.is_log else round(USUAL_SD * self.width, 2))
        if self.repeats == "few" and self.is_log:
            return NEAR_USUAL_SCALE_SD
        return HalfNormal(0.5 * unit) if self.is_log else self._large_effect(0, unit)

    def cut(self, levels: int) -> InducedDirichlet:
        return InducedDirichlet(1 / levels)

    def shares(self, size: int) -> Dirichlet:
        # With many steps, the data place a large one poorly, and 1 / size spreads it too thin.
        return Dirichlet(max(min(1, _FEW_STEPS / size) / size, _LEAST_CONCENTRATION))

    def base_concentration(self, counts: Floats) -> float:
        """Return 1 for the base of pooled cuts, unless that would move the mean of these answers.

        Each group's own prior keeps its shares from 0 whatever the base. So the data cannot rule
        out a base share of 0, and a needlessly sparse prior puts the posterior on that plateau.
        """
        levels, answers = len(counts), counts.sum()
        if levels <= _SHORT_SCALE:
            return 1.0
        places = np.arange(levels) - (levels - 1) / 2
        mean = counts @ places / answers
        error = np.sqrt(counts @ (places - mean) ** 2) / answers
        # How far one answer at each level would move the mean.
        pull = max(levels * abs(mean) / answers, 1e-12)
        harmless = _HARMLESS_PULL * error / pull
        return round(float(np.clip(harmless, _LEAST_CONCENTRATION, 1)), 1)


class Format1Defaults(Defaults):
    """The defaults of fits saved in format 1, whose files hold only the priors that were given."""

    def unit(self, column: Column) -> float:
        return column.sd_unit

    def _large_effect(self, mean: float, unit: float) -> ScalarPrior:
        return Normal(mean, 2.5 * self.width * unit)

    def sd(self, unit: float) -> ScalarPrior:
        return HalfNormal((0.5 if self.is_log else 2 * self.width) * unit)

    def cut(self, levels: int) -> InducedDirichlet:
        return InducedDirichlet(min(1, 5 / levels))

    def shares(self, size: int) -> Dirichlet:
        return Dirichlet(1)

    def base_concentration(self, counts: Floats) -> float:
        return 1.0
