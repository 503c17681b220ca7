"""The default priors. docs/priors.md gives the reasons."""

import math
from dataclasses import dataclass

from ordinalis.data.encoding import Encoding
from ordinalis.data.terms.layout import Column
from ordinalis.spec.priors import Dirichlet, HalfNormal, InducedDirichlet, Normal, Prior, StudentT

# Each link's interquartile range over the logit's, to one decimal.
LINK_WIDTH = {"logit": 1.0, "probit": 0.6, "cloglog": 0.7, "loglog": 0.7, "cauchit": 0.9}
_LOGISTIC_PER_NORMAL = 1.7  # a logistic of scale 1 is close to a normal with this sd
_LEAST_CONCENTRATION = 0.1  # below it, shares that the data barely fix are very slow to sample


@dataclass(frozen=True)
class Defaults:
    """The defaults of one model. `on_scale` tells the log scale from the location."""

    encoding: Encoding

    @property
    def width(self) -> float:
        """A large effect on the location is 2.5 times this."""
        if not self.encoding.spec.pinned:
            return LINK_WIDTH[self.encoding.spec.link]
        # Pinned cuts set the units: answers commonly spread over about a quarter of their scale.
        (first, last), levels = self.encoding.pins, len(self.encoding.levels)
        return (last - first) / (levels - 2) * levels / 4

    def level(self, on_scale: bool) -> float:
        """Return the prior mean of a column that plays the part of an intercept."""
        if not self.encoding.spec.pinned:
            return 0.0
        noise = _LOGISTIC_PER_NORMAL * LINK_WIDTH[self.encoding.spec.link]
        return math.log(self.width / noise) if on_scale else sum(self.encoding.pins) / 2

    def unit(self, column: Column) -> float:
        return column.unit

    def coef(self, on_scale: bool, mean: float, unit: float) -> Prior:
        return Normal(mean, unit) if on_scale else StudentT(3, mean, 2.5 * self.width * unit)

    def sd(self, on_scale: bool, unit: float) -> Prior:
        return HalfNormal(0.5 * unit) if on_scale else StudentT(3, 0, 2.5 * self.width * unit)

    def cut(self, levels: int) -> InducedDirichlet:
        return InducedDirichlet(1 / levels)

    def cut_base(self, levels: int) -> Dirichlet:
        return Dirichlet(max(1 / levels, _LEAST_CONCENTRATION))

    def steps(self, steps: int) -> Dirichlet:
        return Dirichlet(max(1 / steps, _LEAST_CONCENTRATION))


class Format1Defaults(Defaults):
    """The defaults of fits saved in format 1, whose files hold only the priors that were given."""

    def unit(self, column: Column) -> float:
        return column.sd_unit

    def coef(self, on_scale: bool, mean: float, unit: float) -> Prior:
        return Normal(mean, unit if on_scale else 2.5 * self.width * unit)

    def sd(self, on_scale: bool, unit: float) -> Prior:
        return HalfNormal((0.5 if on_scale else 2 * self.width) * unit)

    def cut(self, levels: int) -> InducedDirichlet:
        return InducedDirichlet(min(1, 5 / levels))

    def cut_base(self, levels: int) -> Dirichlet:
        return Dirichlet(1)

    def steps(self, steps: int) -> Dirichlet:
        return Dirichlet(1)


def defaults_of(encoding: Encoding) -> Defaults:
    return (Format1Defaults if encoding.spec.conventions == 1 else Defaults)(encoding)
