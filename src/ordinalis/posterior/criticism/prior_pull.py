"""Whether the priors drive an estimate, from how its draws vary with their log density.

Raising the priors to a power changes the mean of any function of the parameters at the rate of its
covariance with the log prior. So, to first order, dropping the priors would move an estimate by
one covariance, and would take from its precision a share that is another.
"""

from dataclasses import dataclass, replace
from functools import cache
from statistics import NormalDist

import numpy as np

from ordinalis.arrays import Bools, Floats
from ordinalis.model.design import Design
from ordinalis.posterior.core.thinning import kept_draws
from ordinalis.posterior.draws import Draws
from ordinalis.posterior.simulating.prior_draws import log_prior

MOST_SHIFT = 0.5  # in posterior sds: past this, a 95% interval holds the truth under 92% of times
MOST_SHARE = 0.5  # of the precision: past this, the priors say more than the data
_DRAWS = 1000
_NOISE = 3.0  # standard errors of a covariance


@dataclass(frozen=True)
class PriorPull:
    """The log prior in each of a fit's draws, less its mean."""

    draws: Draws
    centred: Floats

    @classmethod
    def of(cls, design: Design, draws: Draws) -> "PriorPull":
        with np.errstate(all="ignore"):
            # Draws that were widened to a survey's design would overstate the priors' pull.
            if (density := draws.samples.sampled_log_prior) is None:
                density = log_prior(design, {v.name: draws[v.name] for v in draws.variables})
            return cls(draws, density - density.mean())

    def thinned(self, most: int) -> "PriorPull":
        """Return the same for estimates that are made from `kept_draws`."""
        return replace(self, centred=self.centred[kept_draws(self.draws, most)])

    def drives(self, values: Floats) -> Bools:
        """Return whether the priors drive each estimate. The last axis holds all the draws."""
        rows, every = values.reshape(-1, values.shape[-1]), max(1, len(self.centred) // _DRAWS)
        # Sorting is dear, so some of the draws first rule out most estimates.
        driven = _is_pulled(rows[:, ::every], self.centred[::every], -_NOISE)
        driven[driven] = _is_pulled(rows[driven], self.centred, _NOISE)
        return driven.reshape(values.shape[:-1])

    def driven_parameters(self) -> tuple[str, ...]:
        """Return the names of the structural parameters that the priors drive."""
        names: list[str] = []
        # Cuts come last, since they mostly follow the other parameters.
        variables = sorted(self.draws.variables, key=lambda variable: variable.name == "cut")
        for variable in variables if self.centred.any() else ():
            # Few studies can estimate a correlation, and few answers depend on one.
            if variable.role == "structural" and variable.domain != "correlation":
                values = self.draws[variable.name].reshape(-1, self.draws.total)
                if (driven := self.drives(values) & variable.free).any():
                    names += np.array(variable.element_names(), object)[driven].tolist()
        return tuple(names)


@cache
def _normal_scores(size: int) -> Floats:
    return np.array([*map(NormalDist().inv_cdf, ((np.arange(size) + 0.5) / size).tolist())])


def _is_pulled(rows: Floats, log_priors: Floats, margin: float) -> Bools:
    """Return whether each row's shift or share passes its limit by `margin` standard errors."""
    # Normal scores of the ranks, since a heavy tail would swamp a covariance with noise.
    z, ranked = _normal_scores(len(log_priors)), log_priors[rows.argsort(axis=-1)]
    shifted = _least_mean(ranked * z, margin) > MOST_SHIFT
    return shifted | (_least_mean(ranked * (z * z - 1), margin) > MOST_SHARE)


def _least_mean(products: Floats, margin: float) -> Floats:
    """Return the size of each row's mean, less so many standard errors."""
    with np.errstate(all="ignore"):
        error = products.std(axis=-1) / np.sqrt(products.shape[-1])
        return np.abs(products.mean(axis=-1)) - margin * error
