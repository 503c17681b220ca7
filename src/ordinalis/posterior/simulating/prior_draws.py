"""A model's prior as a whole: draws from it, and its density at given values."""

from dataclasses import replace
from functools import cache

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.inference.settings import NUTS
from ordinalis.model.assembly import ordinal_target
from ordinalis.model.design import Design, design_from_cells
from ordinalis.model.part import PriorDraws
from ordinalis.model.tables import Values
from ordinalis.posterior.core.baseline import baseline_shares
from ordinalis.posterior.draws import warn_if_failed
from ordinalis.posterior.fitting import Plan, draw_posterior
from ordinalis.words import quote

_THINNING = 8  # of NUTS's draws of tied cuts


def draw_prior(design: Design, samples: int, seed: int) -> Values:
    """Return independent draws of every variable of the posterior, as (*shape, samples).

    They share no code with the densities, which is what lets calibration test those. Only tied cuts
    that have no direct sampler are drawn by NUTS.
    """
    rng, values, encoding = np.random.default_rng(seed), Values(), design.encoding
    by_nuts = cache(lambda: _cuts_by_nuts(rng, design, samples))
    drawn = PriorDraws(rng, design.priors, samples, values, by_nuts)
    for part in (*encoding.predictors, encoding.cuts):
        part.draw_prior(drawn)
    values["baseline"] = baseline_shares(design, values)
    return {v.name: values[v.name].reshape(*v.shape, samples) for v in design.variables}


def log_prior(design: Design, values: Values) -> Floats:
    """Return the log density of the top-level priors in each sample, as they are written."""
    parts = (design.encoding.cuts, *design.encoding.predictors)
    return np.sum(
        [term for part in parts for term in part.log_prior(design.priors, values)], axis=0
    )


def _cuts_by_nuts(rng: np.random.Generator, design: Design, samples: int) -> Floats:
    """Sample the prior of a model that has these cuts and nothing else."""
    spec = design.spec
    priors = {key: prior for key, prior in spec.priors.items() if key == "cut"}
    alone = replace(spec, formula=f"{quote(spec.answer)} ~ 1", scale=None, priors=priors)
    target = ordinal_target(design_from_cells(alone, design.cells))
    target = replace(target, density=replace(target.density, shards=()))
    plan = Plan.of(4, max(1000, -(-samples * _THINNING // 4)), int(rng.integers(2**31)), 1)
    drawn = draw_posterior(target, NUTS(), plan, lambda *_: None)
    warn_if_failed(drawn.diagnosis)
    return drawn["cut"][..., :: plan.chains * plan.draws // samples][..., :samples]
