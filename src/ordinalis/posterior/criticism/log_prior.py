"""The log density of the top-level priors at each draw, as they are written.

There is no Jacobian, and no term for what a population generates: group effects and pooled cuts.
A Dirichlet's concentration below 1 counts as 1.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.data.design import Design
from ordinalis.data.means import judged_at_mean, mean_effect
from ordinalis.data.variables import Variable
from ordinalis.density.scalars import add_priors
from ordinalis.density.target import Builder
from ordinalis.kernels.program import Program
from ordinalis.posterior.simulating.prior_draws import Values
from ordinalis.spec.cuts import PooledCuts, spacing
from ordinalis.spec.priors import InducedDirichlet, ScalarPrior

_ELEMENTS = 500  # evaluated at a time


def log_prior(design: Design, values: Values) -> Floats:
    """Return a value for each sample, up to a constant."""
    terms = [
        *_cut_terms(design, values),
        *_linear_terms(design, values, ""),
        *_linear_terms(design, values, "scale_"),
    ]
    return np.sum(terms, axis=0)


def _scalars(priors: Sequence[ScalarPrior], values: Floats, *, positive: bool = False) -> Floats:
    """Run the sampler's own graph of these priors on natural values. One prior serves all."""
    values, total = values.reshape(-1, values.shape[-1]), np.zeros(values.shape[-1])
    for start in range(0, len(values), _ELEMENTS):
        part, builder = values[start : start + _ELEMENTS].astype(float), Builder()
        node = builder.reported["values"] = builder.claim(np.zeros(len(part)))
        own = priors if len(priors) == 1 else priors[start : start + _ELEMENTS]
        add_priors(builder, own, node, positive=positive)
        density = builder.finish([Variable("values", (), ())], ()).density
        if density.terms:
            total += Program(density).evaluate(part.T)[0]
    return total


def _log_powers(powers: Floats, shares: Floats) -> Floats:
    # A concentration below 1 says less than a flat density does, yet a power barely above 1 makes
    # it improper. Scaling it would call every fit with many levels sensitive.
    logs = np.log(np.maximum(shares, np.finfo(shares.dtype).tiny), dtype=float)
    return np.maximum(powers, 0) @ logs


def _cut_terms(design: Design, values: Values) -> Iterator[Floats]:
    priors, encoding, samples = design.priors, design.encoding, values["cut"].shape[-1]
    if isinstance(design.spec.cuts, PooledCuts):
        yield _log_powers(priors.alpha("cut_base", len(encoding.levels)) - 1, values["cut_base"])
        yield _scalars(priors.of("cut_spread"), values["cut_spread"], positive=True)
        return
    if "gap_coef" in values:
        yield _scalars(priors.of("gap_coef"), values["gap_coef"])
    if not isinstance(priors.of("cut"), InducedDirichlet):
        cuts = values["cut"].reshape(-1, samples)
        yield _scalars([priors.of("cut")], cuts[~np.isnan(cuts[:, 0])])
        return
    groups, total = max(1, len(encoding.cut_groups)), np.zeros(samples)
    for group in range(groups):
        shares, cuts = (
            values[name].reshape(groups, -1, samples)[group, positions(group)]
            for name, positions in (
                ("baseline", encoding.level_positions),
                ("cut", encoding.boundary_positions),
            )
        )
        total += _induced_dirichlet(design, priors.alpha("cut", len(shares)), shares, cuts)
    yield total


def _induced_dirichlet(design: Design, alpha: Floats, shares: Floats, cuts: Floats) -> Floats:
    """Return the Dirichlet terms of one set of cuts; density/cuts.py describes the tied kinds."""
    spec, inner = design.spec, alpha[1:-1]
    if spec.pinned:
        return _log_powers(inner - 1, shares[1:-1] / shares[1:-1].sum(axis=0))
    if spacing(spec.cuts) == "free" or spec.family != "cumulative" or len(inner) < 2:
        return _log_powers(alpha - 1, shares)
    three = np.array([shares[0], shares[1:-1].sum(axis=0), shares[-1]])
    outer = _log_powers(np.array([alpha[0], inner.sum(), alpha[-1]]) - 1, three)
    if spacing(spec.cuts) == "equidistant":
        return outer
    copies = np.where(2 * np.arange(len(inner)) == len(inner) - 1, 1, 2)
    return outer + _log_powers(inner - 1 / copies, np.diff(cuts, axis=0) / (cuts[-1] - cuts[0]))


def _linear_terms(design: Design, values: Values, prefix: str) -> Iterator[Floats]:
    priors, layout = design.priors, design.encoding.layout(prefix)
    if f"{prefix}coef" in values:
        yield _scalars(priors.of(f"{prefix}coef"), _judged_coef(design, values, prefix))
    for term in layout.monotonic:
        name = f"{prefix}steps_{term.column}"
        yield _log_powers(priors.alpha(name, len(term.levels) - 1) - 1, values[name])
    for grouping in layout.groupings:
        sd, cor, effect = (f"{prefix}{kind}_{grouping.name}" for kind in ("sd", "cor", "effect"))
        for position, prior in enumerate(priors.of(effect) or ()):
            yield _scalars([prior], values[effect][:, position])
        if sd in priors:
            yield _scalars(priors.of(sd), values[sd], positive=True)
        if cor in priors:
            yield (priors.of(cor).eta - 1) * np.linalg.slogdet(values[cor].T.astype(float))[1]


def _judged_coef(design: Design, values: Values, prefix: str) -> Floats:
    """Return the coefficients as their priors see them."""
    coef, at_mean = values[f"{prefix}coef"], np.flatnonzero(judged_at_mean(design, prefix))
    if len(at_mean):
        coef = coef.copy()
        coef[at_mean] += mean_effect(design, prefix, values, with_level=False)
    return coef
