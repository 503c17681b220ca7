"""Draws from a model's prior.

They follow the priors' definitions and share no code with the densities, which is what lets
calibration test those. Only tied cuts that have no direct sampler are drawn by NUTS.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.data.design import Design, design_from_cells
from ordinalis.data.means import judged_at_mean, mean_effect
from ordinalis.data.terms.layout import Grouping
from ordinalis.density.ordinal import ordinal_target
from ordinalis.errors import OrdinalisError
from ordinalis.posterior.core.baseline import baseline_line, baseline_shares, groups_by_scale
from ordinalis.posterior.draws import warn_if_failed
from ordinalis.posterior.fitting import Plan, draw_posterior
from ordinalis.posterior.simulating import prior_cuts
from ordinalis.posterior.simulating.prior_cuts import cuts_of_shares, log_dirichlet, separated
from ordinalis.spec import priors as p
from ordinalis.spec.cuts import PooledCuts, spacing
from ordinalis.spec.expressions import quote
from ordinalis.spec.model import ModelSpec
from ordinalis.spec.samplers import NUTS

Values = dict[str, Floats]  # each (*shape, samples)

_THINNING = 8  # of NUTS's draws of tied cuts
_TIGHTEST_SPREAD = 1e-12  # below this a population of cuts is one point


def draw_prior(design: Design, samples: int, seed: int) -> Values:
    """Return independent draws of every variable of the posterior, as (*shape, samples)."""
    rng, values = np.random.default_rng(seed), Values()
    for prefix in ("", "scale_"):
        _draw_fixed(rng, design, prefix, samples, values)
        for grouping in design.encoding.layout(prefix).groupings:
            _draw_grouping(rng, design, prefix, grouping, samples, values)
    if design.encoding.varying.columns:
        values["gap_coef"] = _draw_each(rng, "gap_coef", design.priors.of("gap_coef"), samples)

    location, scale = baseline_line(design, values, samples)
    if design.spec.pinned:
        values["cut"] = _pinned_cuts(rng, design, location, scale)
    elif isinstance(design.spec.cuts, PooledCuts):
        alpha = design.priors.alpha("cut_base", len(design.encoding.levels))
        values["cut_base"] = draw_simplex(rng, alpha, samples)
        priors = design.priors.of("cut_spread")
        values["cut_spread"] = _draw_each(rng, "cut_spread", priors, samples, least=0)[0]
        values["cut"] = draw_pooled_cuts(rng, design, values)
    else:
        values["cut"] = _own_cuts(rng, design, location)
    values["baseline"] = baseline_shares(design, values)
    return {v.name: values[v.name].reshape(*v.shape, samples) for v in design.variables}


def draw_scalar(
    rng: np.random.Generator,
    name: str,
    prior: p.ScalarPrior,
    shape: tuple[int, ...],
    least: float = -math.inf,
    most: float = math.inf,
) -> Floats:
    """Draw from one prior. `least` and `most` cut off those that have no bounds of their own."""
    match prior:
        case p.Fixed():
            return np.full(shape, prior.value)
        case p.Uniform():
            return rng.uniform(prior.lower, prior.upper, shape)
        case p.Exponential():
            return max(least, 0) + rng.exponential(1 / prior.rate, shape)
        case p.GammaPrecision():
            # By logarithms, since the vague Gamma(0.001, 0.001) underflows.
            log_gamma = prior_cuts.log_gamma_variates(rng, np.full(shape, prior.shape))
            log_sd = (math.log(prior.rate) - log_gamma) / 2
            return np.exp(log_sd.clip(max=300)) if least == 0 else log_sd
        case p.HalfNormal():
            return _truncated(rng, math.inf, 0, prior.scale, shape, max(least, 0), most)
        case p.Normal():
            return _truncated(rng, math.inf, prior.mean, prior.sd, shape, least, most)
        case p.StudentT():
            return _truncated(rng, prior.df, prior.mean, prior.scale, shape, least, most)
    if math.isfinite(most - least):
        return rng.uniform(least, most, shape)
    raise OrdinalisError(
        f"The prior on {name!r} is {prior}, which is improper, so nothing can be drawn from it. "
        f"Give {name!r} a proper prior, or leave it to the default."
    )


def _truncated(
    rng: np.random.Generator,
    df: float,
    centre: float,
    width: float,
    shape: tuple[int, ...],
    least: float,
    most: float,
) -> Floats:
    """Draw a Student t between two bounds. With infinite `df` it is a normal."""
    if math.isinf(most) and least in (-math.inf, centre):
        z = rng.standard_normal(shape) if math.isinf(df) else rng.standard_t(df, shape)
        return centre + width * (np.abs(z) if least == centre else z)
    from scipy import special

    # Mirrored if need be, so that a far tail is the lower one, where the CDF keeps its digits.
    width = -width if least > centre else width
    ends, share = np.sort((np.array([least, most]) - centre) / width), 1 - rng.random(shape)
    if math.isinf(df):
        low, high = special.log_ndtr(ends)
        z = special.ndtri_exp(np.logaddexp(low + np.log1p(-share), high + np.log(share)))
    else:
        low, high = special.stdtr(df, ends)
        z = special.stdtrit(df, low + share * (high - low))
    return np.clip(centre + width * z, least, most)


def _draw_each(
    rng: np.random.Generator,
    name: str,
    priors: Sequence[p.ScalarPrior],
    samples: int,
    least: float = -math.inf,
) -> Floats:
    rows = [draw_scalar(rng, name, prior, (samples,), least) for prior in priors]
    return np.array(rows).reshape(-1, samples)


def draw_simplex(rng: np.random.Generator, alpha: Floats, samples: int) -> Floats:
    """Return Dirichlet draws as (elements, samples)."""
    return np.exp(log_dirichlet(rng, np.tile(alpha[:, None], samples)))


def _draw_fixed(
    rng: np.random.Generator, design: Design, prefix: str, samples: int, values: Values
) -> None:
    name = f"{prefix}coef"
    for term in design.encoding.layout(prefix).monotonic:
        steps = f"{prefix}steps_{term.column}"
        values[steps] = draw_simplex(rng, design.priors.alpha(steps, len(term.levels) - 1), samples)
    values[name] = _draw_each(rng, name, design.priors.of(name), samples)
    others = mean_effect(design, prefix, values, with_level=False)
    values[name][np.flatnonzero(judged_at_mean(design, prefix))] -= others


def _correlations(rng: np.random.Generator, size: int, eta: float, samples: int) -> Floats:
    """Return LKJ matrices: those of a Wishart with 2 eta + size - 1 degrees of freedom."""
    factor, each = np.tril(rng.standard_normal((samples, size, size))), np.arange(size)
    factor[:, each, each] = np.sqrt(rng.chisquare(2 * eta + size - 1 - each, (samples, size)))
    factor /= np.linalg.norm(factor, axis=2, keepdims=True)
    matrices = factor @ factor.mT
    matrices[:, each, each] = 1
    return matrices.T


def _draw_grouping(
    rng: np.random.Generator,
    design: Design,
    prefix: str,
    grouping: Grouping,
    samples: int,
    values: Values,
) -> None:
    sd, cor, effect = (f"{prefix}{kind}_{grouping.name}" for kind in ("sd", "cor", "effect"))
    if design.priors.of(effect) is not None:
        shape = len(grouping.levels), samples
        drawn = [draw_scalar(rng, effect, prior, shape) for prior in design.priors.of(effect)]
        values[effect] = np.stack(drawn, axis=1)
        return
    values[sd] = _draw_each(rng, sd, design.priors.of(sd), samples, least=0)
    if cor in design.priors:
        values[cor] = np.zeros((len(grouping.terms), len(grouping.terms), samples))
        for block in grouping.blocks:
            own = _correlations(rng, len(block), design.priors.of(cor).eta, samples)
            values[cor][np.ix_(block, block)] = own
    values[effect] = draw_effects(rng, len(grouping.levels), values[sd], values.get(cor))


def draw_effects(rng: np.random.Generator, levels: int, sd: Floats, cor: Floats | None) -> Floats:
    """Return the effects of new groups, as (levels, terms, samples)."""
    standard: Floats = rng.standard_normal((levels, *sd.shape))
    if cor is not None:
        # Unlike a Cholesky factor, this root exists where a correlation is 1.
        variances, axes = np.linalg.eigh(cor.T)
        root = axes * np.sqrt(variances.clip(min=0))[:, None]
        standard = np.einsum("sij,ljs->lis", root, standard)
    return standard * sd


def _placed(spec: ModelSpec, cuts: Floats, location: Floats) -> Floats:
    """Return cuts in natural terms, given those that are met at `location`."""
    return separated(cuts + location) if spec.family == "cumulative" else cuts + location


def draw_pooled_cuts(rng: np.random.Generator, design: Design, values: Values) -> Floats:
    """Return every group's cuts, given `cut_base`, `cut_spread` and the coefficients."""
    alpha = values["cut_base"] / np.maximum(values["cut_spread"], _TIGHTEST_SPREAD) + 1
    alpha = np.broadcast_to(alpha, (len(design.encoding.cut_groups), *alpha.shape))
    cuts = cuts_of_shares(design.spec, log_dirichlet(rng, alpha))
    return _placed(design.spec, cuts, mean_effect(design, "", values))


def _pinned_cuts(
    rng: np.random.Generator, design: Design, location: Floats, scale: Floats
) -> Floats:
    levels, samples, prior = len(design.encoding.levels), len(location), design.priors.of("cut")
    first, last = (np.full(samples, pin) for pin in design.encoding.pins)
    if isinstance(prior, p.InducedDirichlet):
        alpha = np.tile(design.priors.alpha("cut", levels)[:, None], samples)
        ends = (first - location) / scale, (last - location) / scale
        met = prior_cuts.cuts_between(rng, design.spec.link, alpha, *ends)
        inner: Floats = location + scale * met
    else:
        inner = draw_scalar(rng, "cut", prior, (levels - 3, samples), first[0], last[0])
        inner.sort(axis=0)
    return separated(np.vstack([first, inner.clip(first, last), last]), keep_last=True)


def _own_cuts(rng: np.random.Generator, design: Design, location: Floats) -> Floats:
    spec, encoding, prior = design.spec, design.encoding, design.priors.of("cut")
    induced, ordered = isinstance(prior, p.InducedDirichlet), spec.family == "cumulative"
    samples, by_chains = len(location), None
    out = np.full((max(1, len(encoding.cut_groups)), len(encoding.boundaries), samples), np.nan)
    for groups in groups_by_scale(encoding):
        positions = encoding.boundary_positions(groups[0])
        levels, where = len(positions) + 1, np.ix_(groups, positions)
        classes = prior_cuts.gap_classes(levels, spacing(spec.cuts))
        tied = len(set(classes)) < len(classes)
        if tied and not (induced and ordered) and not isinstance(prior, p.Flat):
            by_chains = _cuts_by_nuts(rng, design, samples) if by_chains is None else by_chains
            cuts = by_chains.reshape(out.shape)[where]
        elif induced:
            alpha = np.tile(design.priors.alpha("cut", levels)[:, None], (len(groups), 1, samples))
            if tied:
                cuts = prior_cuts.tied_cuts(rng, spec, alpha, classes)
            else:
                cuts = cuts_of_shares(spec, log_dirichlet(rng, alpha))
        else:
            cuts = draw_scalar(rng, "cut", prior, (len(groups), levels - 1, samples))
            cuts = np.sort(cuts, axis=1) if ordered else cuts
        out[where] = _placed(spec, cuts, location * induced)
    return out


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
