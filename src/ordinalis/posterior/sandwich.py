"""A regression's draws under a survey's design.

The sampler draws from the weighted likelihood, whose centre is right and whose spread is not. A
linear map of its unconstrained coordinates then gives the draws the design's sandwich covariance
(Williams and Savitsky, 2021). No derivative is needed: an answer's influence on the posterior mean
is the posterior covariance of its log likelihood with the parameters (Giordano and Broderick's
infinitesimal jackknife).

The sandwich measures only what another sample would change. What the data leave open keeps its
posterior variance. Group effects get no sandwich, which would make them far too narrow: they keep
their posterior, widened as far as their weights and the mean effect of the clusters call for. Their
sds stay as sampled: near 0 the logarithm has so long a tail that no linear map suits it.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from ordinalis.arrays import Bools, Floats, Ints
from ordinalis.engine.graph import concatenate
from ordinalis.engine.program import Program
from ordinalis.inference.convergence import compute_statistics
from ordinalis.inference.sampling import Progress, blas
from ordinalis.inference.settings import NUTS
from ordinalis.io.reduction.sample import Sample
from ordinalis.io.replicates import student_scales
from ordinalis.model.density.target import Target, split_variables
from ordinalis.model.design import Design
from ordinalis.model.variables import Variable
from ordinalis.posterior.core.cases import Cases
from ordinalis.posterior.core.latent import Latent
from ordinalis.posterior.core.parameters import Parameters
from ordinalis.posterior.draws import Draws
from ordinalis.posterior.fitting import Plan, draw_posterior
from ordinalis.posterior.simulating.prior_draws import log_prior

_POINT = "sampled point"
# Monte Carlo error widens the intervals by about half of directions / draws.
_DRAWS_TO_A_DIRECTION, _MOST_DIRECTIONS = 10, 200
_MOST_INFLUENCES = 100_000_000  # cells x directions: 0.8 GB
_WIDEST_SCALE = 10.0  # of Student's t, whose tail on a few degrees of freedom would overflow
_UNSEEN = 0.9  # of a variance: with more absorbed, an estimate rests on one cluster
_FEW_DEGREES = 10  # of freedom: too few to show that a design beats a simple sample
_BLOCK = 4_000_000  # values that are copied at a time


def as_sampled(design: Design) -> Design:
    """Return the design whose likelihood is sampled.

    With group effects the weights sum to Kish's effective size. At the full size, the noise that
    unequal weights add would pass for variation between groups (Pfeffermann and others, 1998).
    """
    sample = design.cells.sample
    if sample is None or all(variable.role != "effect" for variable in design.variables):
        return design
    share = sample.by_cell(1).sum() / sample.by_cell(2).sum()
    sample = replace(sample, weight=share * sample.weight)
    return replace(design, cells=replace(design.cells, count=sample.by_cell(1), sample=sample))


def draw_regression(
    design: Design,
    target: Target,
    settings: NUTS,
    plan: Plan,
    progress: Progress,
    *,
    persist: bool = True,
) -> Draws:
    """Return `draw_posterior` of the target, adjusted to the survey's design if there is one.

    `target` is that of `as_sampled(design)`. The checks are those of the sampler's own draws.
    """
    bounded = design.priors.ensuring_variance(design.encoding.parameters.values())
    draw = partial(draw_posterior, persist=persist, bounded=bounded)
    if design.cells.sample is None:
        return draw(target, settings, plan, progress)
    drawn = draw(_reporting_point(target), settings, plan, progress)
    values = dict(drawn.samples.values)
    points = values.pop(_POINT).reshape(-1, drawn.total)
    drawn = replace(
        drawn, variables=target.variables, samples=replace(drawn.samples, values=values)
    )
    if "not_finite" in drawn.diagnosis.failed or drawn.total < 2:
        return drawn
    with np.errstate(all="ignore"), blas().limit(limits=1, user_api="blas"):
        density = log_prior(design, {v.name: drawn[v.name] for v in drawn.variables})
        _adjust(points, as_sampled(design), target, Parameters(design.encoding, drawn, plan.seed))
        values = _reported(target, points, plan)
    statistics = {
        n: compute_statistics(values[n], plan.threads) for n in drawn.diagnosis.statistics
    }
    samples = replace(drawn.samples, values=values, sampled_log_prior=density)
    return Draws(target.variables, samples, replace(drawn.diagnosis, statistics=statistics))


def _reporting_point(target: Target) -> Target:
    """Return the same target, with its coordinates as a last variable that nothing checks."""
    report = target.report
    assert report.output is not None
    labels = tuple(map(str, range(report.point.size)))
    return replace(
        target,
        report=replace(report, output=concatenate([report.output, report.point])),
        variables=(*target.variables, Variable(_POINT, ("coordinate",), (labels,), "derived")),
    )


def _reported(target: Target, points: Floats, plan: Plan) -> dict[str, Floats]:
    """Return the variables at (coordinates, samples)."""
    assert target.report.output is not None
    program, size = Program(target.report), target.report.output.size
    elements, step = np.empty((size, points.shape[1]), points.dtype), max(4, _BLOCK // size)
    for start in range(0, points.shape[1], step):
        elements[:, start : start + step] = program.output(points[:, start : start + step].T).T
    by_chain = elements.reshape(size, plan.chains, plan.draws)
    return dict(split_variables(target.variables, by_chain))


def _adjust(points: Floats, design: Design, target: Target, parameters: Parameters) -> None:
    """Give (coordinates, samples) the design's spread, in place."""
    sample, samples = design.cells.sample, parameters.samples
    assert sample is not None
    room = _MOST_INFLUENCES // len(design.cells.count)
    most = max(1, min(_MOST_DIRECTIONS, samples // _DRAWS_TO_A_DIRECTION, room))
    summaries, is_effect = _summaries(points, target, most)
    fixed = _whitened(summaries[~is_effect])
    effects = summaries[is_effect]
    z = np.vstack([fixed, _whitened(effects - effects @ fixed.T @ fixed / samples)])
    influences = _influences(design, parameters, z)
    designed, left_open, effect = _variances(sample, influences, len(fixed))
    variances, axes = np.linalg.eigh(designed + left_open)
    least = 1.0 if is_effect.any() else min(1.0, _FEW_DEGREES / sample.degrees_of_freedom)
    sd = np.sqrt(variances.clip(min=least))
    root, inverse = (axes * sd) @ axes.T, (axes / sd) @ axes.T

    # A few clusters only hint at the variance, so the part that rests on them has Student's tails.
    shares, axes = np.linalg.eigh(inverse @ designed @ inverse)
    scales = student_scales(sample.degrees_of_freedom, samples, parameters.seed)
    excess = np.minimum(scales, _WIDEST_SCALE) ** 2 - 1
    adjusted = root @ axes @ (np.sqrt(1 + shares.clip(0, 1)[:, None] * excess) * (axes.T @ z))

    # Past `most`, coordinates follow the summaries, and fixed ones take the mean design effect.
    widening = np.where(target.effects, 1.0, np.sqrt(effect))[:, None]
    step, spreads = max(1, _BLOCK // samples), points[target.hyper]
    for part in (slice(start, start + step) for start in range(0, len(points), step)):
        mean = points[part].mean(axis=1, keepdims=True, dtype=float)
        slopes = (points[part] - mean) @ z.T / samples
        rest = points[part] - mean - slopes @ z
        points[part] = mean + slopes @ adjusted + widening[part] * rest
    points[target.hyper] = spreads


def _summaries(points: Floats, target: Target, most: int) -> tuple[Floats, Bools]:
    """Return the coordinates to adjust, and which are group effects.

    Of too many, each long factor gives only its mean, and fixed coordinates come first.
    """
    is_effect, is_left_out = target.effects, np.zeros(len(points), bool)
    is_left_out[target.hyper] = True
    blocks = target.blocks if np.count_nonzero(~is_left_out) > most else ()
    rows = [row for block in blocks for row in block][: most // 2]
    for row in rows:
        is_left_out[row] = True
    others = np.flatnonzero(~is_left_out)
    others = others[np.argsort(is_effect[others], kind="stable")][: most - len(rows)]
    summaries = np.vstack(
        [points[others], *(points[row].mean(axis=0) for row in rows)], dtype=float
    )
    return summaries, is_effect[[*others, *(row[0] for row in rows)]]


def _whitened(values: Floats) -> Floats:
    """Return combinations of the rows with mean 0 and the identity as their covariance."""
    centred = values - values.mean(axis=1, keepdims=True)
    centred /= centred.std(axis=1, keepdims=True).clip(min=1e-300)
    variances, axes = np.linalg.eigh(centred @ centred.T / centred.shape[1])
    kept = variances > 1e-12
    return (axes[:, kept] / np.sqrt(variances[kept])).T @ centred


def _influences(design: Design, parameters: Parameters, z: Floats) -> Floats:
    """Return (cells, directions): how far one more answer of each cell moves the mean of `z`."""
    cells, out = design.cells, np.empty((len(design.cells.count), len(z)))
    averaging = np.ascontiguousarray(z.T) / parameters.samples

    def work(rows: Ints, latent: Latent) -> Floats:
        return latent.log_probability(cells.low[rows], cells.high[rows]) @ averaging

    for rows, values in Cases(parameters, design.rows).map(work, depth=1):
        out[rows] = values
    return out


def _variances(sample: Sample, influences: Floats, fixed: int) -> tuple[Floats, Floats, float]:
    """Return the design's variance, that which the data leave open, and the mean design effect.

    The posterior's own covariance is the identity. Group effects follow the first `fixed` columns.
    """
    explained = influences.T * sample.by_cell(1) @ influences
    seen, absorbed = sample.covariance(influences), sample.absorbed(influences)
    # The share of each direction's variance that the clusters can show.
    visible = 1 - (absorbed.diagonal() / explained.diagonal().clip(min=1e-300)).clip(0, _UNSEEN)
    effect = max(1.0, seen.trace() / (visible @ explained.diagonal()))
    # What the fit absorbs is put back as if independent or, if nothing is seen, as on average.
    shares, axes = np.linalg.eigh(absorbed)
    designed = seen + (axes * shares * np.where(shares > _UNSEEN, effect, 1.0)) @ axes.T
    if fixed < len(designed):
        pooled = influences.T * sample.by_cell(2) @ influences
        pooled *= max(
            1.0, seen.diagonal()[fixed:].sum() / (visible * pooled.diagonal())[fixed:].sum()
        )
        pooled[:fixed, :fixed] = designed[:fixed, :fixed]
        designed = pooled
    shares, axes = np.linalg.eigh(explained)
    return designed, (axes * (1 - shares).clip(min=0)) @ axes.T, effect
