"""Group effects: intercepts and slopes, with their spreads and correlations."""

import math
from collections.abc import Sequence

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.data.priors import Priors
from ordinalis.data.terms.layout import Grouping
from ordinalis.density.scalars import add_priors, supported
from ordinalis.density.summands import Summands
from ordinalis.density.target import FEW_LEVELS, Builder, Population, coordinates_of
from ordinalis.kernels.functions import exp, log, softplus
from ordinalis.kernels.graph import ONE, ZERO, Node, concatenate, total
from ordinalis.spec.priors import Fixed, Uniform

Triangle = Sequence[Sequence[Node]]


def _correlation_factor(builder: Builder, size: int, eta: float) -> Triangle:
    """Return the Cholesky factor of an LKJ(eta) matrix, from independent partial correlations."""
    factor: list[list[Node]] = []
    for row in range(size):
        entries, left = [], ONE
        for column in range(row):
            log_odds = builder.claim([0.0], hyper=True)  # of (1 + partial) / 2
            log_below = -softplus(log_odds)
            log_rest = log_odds + 2.0 * log_below + math.log(4)  # log(1 - partial**2)
            builder.add(log_rest * (eta + (size - 2 - column) / 2))
            entries.append(left * (1.0 - 2.0 * exp(log_below)))
            left = left * exp(0.5 * log_rest)
        factor.append([*entries, left])
    return factor


def _add_normal(builder: Builder, factor: Triangle, effects: Sequence[Node]) -> None:
    """Add the log density of effects that are `factor` times standard normals."""
    standard: list[Node] = []
    for row, effect in zip(factor, effects, strict=True):
        for entry, earlier in zip(row, standard, strict=False):
            effect = (-entry) * earlier + effect
        log_spread = log(row[-1])
        inverse = exp(-log_spread)
        builder.add(effect.dot(effect) * (inverse * inverse * -0.5), log_spread * -effect.size)
        standard.append(effect * inverse)


def _correlations(size: int, factors: dict[tuple[int, ...], Triangle]) -> Node:
    matrix: list[list[Node]] = [[ONE if i == j else ZERO for j in range(size)] for i in range(size)]
    for block, factor in factors.items():
        for row, i in enumerate(block):
            for column, j in enumerate(block[:row]):
                pairs = zip(factor[row], factor[column], strict=False)
                matrix[i][j] = matrix[j][i] = total(a.dot(b) for a, b in pairs)
    return concatenate(entry for row in matrix for entry in row)


def _units(grouping: Grouping) -> Floats:
    return np.array([c.typical_effect for c in grouping.terms])


def _population_effects(
    builder: Builder, prefix: str, grouping: Grouping, priors: Priors, level: Ints, stretch: Node
) -> tuple[list[Node], list[Ints]]:
    """Return each term's effects and coordinates, where they are drawn from a population."""
    name, levels, unit = grouping.name, len(grouping.levels), _units(grouping)
    sd_priors = priors.of(f"{prefix}sd_{name}")
    if any(isinstance(prior, Fixed | Uniform) for prior in sd_priors):
        stretch = ZERO
    factor_of_stretch = ONE if stretch is ZERO else exp(stretch)
    sd = supported(builder, sd_priors, unit, positive=True, hyper=True)
    builder.reported[f"{prefix}sd_{name}"] = natural = sd * factor_of_stretch
    add_priors(builder, sd_priors, natural, positive=True)
    if stretch is not ZERO:
        builder.add(stretch * sd.size)

    effects: dict[int, tuple[Node, Ints]] = {}
    factors: dict[tuple[int, ...], Triangle] = {}
    for block in grouping.blocks:
        eta = priors.of(f"{prefix}cor_{name}").eta if len(block) > 1 else 1.0
        factors[block] = _correlation_factor(builder, len(block), eta)
        # Slopes are sampled in units of their predictor's sd.
        factor = [
            [entry * (sd[term] * (1 / unit[term])) for entry in row]
            for term, row in zip(block, factors[block], strict=True)
        ]
        claimed = [builder.claim(np.zeros(levels)) for _ in block]
        _add_normal(builder, factor, claimed)
        if len(block) > 1 or not isinstance(sd_priors[block[0]], Fixed):
            index = np.array([coordinates_of(each) for each in claimed])
            builder.populations.append(
                Population(index, factor, level=level, on_scale=bool(prefix))
            )
        for term, each in zip(block, claimed, strict=True):
            effects[term] = each * (factor_of_stretch * unit[term]), coordinates_of(each)
    if f"{prefix}cor_{name}" in priors:
        builder.reported[f"{prefix}cor_{name}"] = _correlations(sd.size, factors)
    ordered = [effects[term] for term in range(sd.size)]
    return [node for node, _ in ordered], [index for _, index in ordered]


def add_grouping(
    builder: Builder,
    summands: Summands,
    prefix: str,
    grouping: Grouping,
    priors: Priors,
    data: tuple[Ints, Floats, Floats],
    log_stretch: Node,
) -> Node:
    """Add the effects of one grouping, given each cell's level, slope values and weight.

    Return their weighted mean.
    """
    level, values, count = data
    levels, name = len(grouping.levels), f"{prefix}effect_{grouping.name}"
    if (given := priors.of(name)) is None:
        effects, index = _population_effects(builder, prefix, grouping, priors, level, log_stretch)
    else:
        claimed = [builder.claim(np.zeros(levels)) for _ in given]
        effects = [each * size for each, size in zip(claimed, _units(grouping), strict=True)]
        index = [coordinates_of(each) for each in claimed]
        for prior, effect in zip(given, effects, strict=True):
            add_priors(builder, [prior], effect)

    by_level = np.arange(levels * len(effects)).reshape(-1, levels).T.ravel()
    builder.reported[name] = concatenate(effects)[by_level]
    for effect, value in zip(effects, values.T, strict=True):
        if (value == 1).all():
            summands.lookups.append((effect, level))
        else:
            summands.slopes.append((effect, level, value))
    if levels > FEW_LEVELS:
        builder.by_level(("group", grouping.name), np.array(index))
    shares = (np.bincount(level, value * count, levels) / count.sum() for value in values.T)
    return total(effect.dot(share) for effect, share in zip(effects, shares, strict=True))
