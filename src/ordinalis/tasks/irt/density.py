"""The posterior of a questionnaire's model, as a target for the sampler."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import helmert

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.functions import exp, inverse_root, log
from ordinalis.engine.graph import ONE, Constant, Node, concatenate, total
from ordinalis.engine.linear import matmul, sum_into
from ordinalis.engine.program import Chunk, shard_count
from ordinalis.errors import FormulaError
from ordinalis.model.cuts.free import claim_cuts
from ordinalis.model.density.cut_sets import CutValues
from ordinalis.model.density.target import Builder, Target
from ordinalis.model.priors import LKJ, InducedDirichlet, Normal
from ordinalis.model.priors.assignment import unknown_key
from ordinalis.model.priors.base import Quantity, ScalarPrior, require_suited
from ordinalis.model.priors.defaults import Defaults
from ordinalis.model.priors.scalars import add_priors
from ordinalis.model.variables import Variable
from ordinalis.tasks.irt.likelihood import Grid, Mode, Rule, TraitSums
from ordinalis.tasks.irt.parameters import Measurement, Parameters
from ordinalis.tasks.irt.questionnaire import Patterns, Questionnaire

_SUITS: dict[str, Quantity] = {
    "loading": "any number",
    "cut": "cuts",
    "correlation": "correlations",
}
GROUP_MEAN, GROUP_LOG_SD = Normal(0, 2), Normal(0, 0.5)  # before they are centred
SHIFT_SD, LOG_RATIO_SD = 1.0, 0.5  # of an item's departures in a group; shifts are in logits
LOGISTIC_VARIANCE = 1.7**2  # of the normal whose distribution function is nearest the logistic
# Priors that treated the items as unrelated would all pull the trait's origin and unit one way, and
# in a long test would outweigh the people. So the prior on cuts describes a baseline respondent
# whose trait is learnt, and a trait's loadings are normal with an sd that is learnt. Its square is
# scaled inverse chi-squared, which makes them jointly Student's t.
BASELINE = Normal(0, 1)
LOADING_DF, LOADING_SCALE = 5, 1.75  # in logits: most published loadings lie from 0.7 to 3


@dataclass(frozen=True)
class TraitPriors:
    """The priors that a user may set."""

    loading: ScalarPrior | None = None  # None for a population of loadings
    cut: InducedDirichlet | None = None  # None for the default of each item's scale
    correlation: LKJ = field(default_factory=LKJ)

    @classmethod
    def of(cls, given: Mapping[str, Any], form: Questionnaire) -> "TraitPriors":
        for key, prior in given.items():
            if key not in _SUITS:
                raise unknown_key(key, list(_SUITS))
            require_suited(key, prior, [_SUITS[key]])
        priors = cls(**given)
        loading, cut = priors.loading, priors.cut
        if loading and not (loading.centre == 0 and loading.is_proper):
            raise FormulaError(
                "The prior on 'loading' must be proper and centred on 0, as od.Normal(0, 2) is, "
                f"since any item may be worded in reverse. {loading} is not."
            )
        if cut and np.ndim(cut.alpha) and set(form.sets.levels) != {np.size(cut.alpha)}:
            raise FormulaError(f"{cut} needs one number, or one for every item's levels.")
        return priors

    def alpha(self, levels: int) -> Floats:
        """Return the concentrations of an item's levels."""
        return np.broadcast_to((self.cut or Defaults().cut(levels)).alpha, levels)


@dataclass(frozen=True, eq=False)
class Density:
    """A posterior, whose graph can be built for any rule. Its coordinates are the same for all."""

    model: Measurement
    patterns: Patterns
    priors: TraitPriors
    # Loadings near the answer. Each trait is turned to agree with them, in every sample.
    direction: Floats

    def prior(self) -> tuple[Target, Ints]:
        """Return the prior alone, and the coordinates of the free shifts and log ratios."""
        builder = Builder()
        departures = self._claim(builder)[1]
        return builder.finish(self.model.variables, ()), departures

    def target(self, rule: Rule, correction: Floats | None = None) -> Target:
        """Return the posterior. `correction` adds a slope in each coordinate, and is reported."""
        builder, variables = Builder(), self.model.variables
        grid = Grid(self.model, self._claim(builder)[0], rule)
        builder.add(-grid.normaliser(self.patterns))
        if correction is not None:
            builder.reported["correction"] = builder.point.dot(correction)
            builder.add(builder.reported["correction"])
            variables += (Variable("correction", (), (), "derived"),)
        chunks = [
            Chunk(partial(TraitSums, grid, self.patterns.take(c), rule.take(c), Mode.DERIVATIVES))
            for c in rule.chunks()
        ]
        shards = shard_count(len(chunks))
        target = builder.finish(variables, [chunks[first::shards] for first in range(shards)])
        # With the traits summed out, no coordinate's spread depends on the correlations.
        return replace(target, hyper=target.hyper[:0])

    def _claim(self, builder: Builder) -> tuple[Parameters, Ints]:
        form, reported = self.model.questionnaire, builder.reported
        size, groups = len(form.traits), len(form.groups)
        loading = self._claim_loadings(builder)
        # Mirroring a trait changes no density, so a chain may as well be on either side.
        agreement = sum_into(size, form.trait_of, loading * self.direction)
        sign = agreement * inverse_root(agreement * agreement)
        reported["loading"] = loading * sign[form.trait_of]
        baseline = builder.claim(np.zeros(size))
        add_priors(builder, [BASELINE], baseline)
        reported["baseline_trait"] = baseline * sign
        cuts = self._claim_cuts(builder, loading, loading * baseline[form.trait_of])
        reported["cut"] = cuts.cuts

        lower = self.priors.correlation.claim_factor(builder, size)
        factor = [[x * sign[i] * sign[j] for j, x in enumerate(row)] for i, row in enumerate(lower)]
        reported["correlation"] = concatenate(
            ONE if i == j else total(a * b for a, b in zip(factor[i], factor[j], strict=False))
            for i, j in np.ndindex(size, size)
        )
        mean = self._claim_groups(builder, GROUP_MEAN) * sign[np.tile(np.arange(size), groups)]
        log_sd = self._claim_groups(builder, GROUP_LOG_SD)
        reported["trait_mean"], reported["trait_sd"] = mean, exp(log_sd)

        first = builder.point.size
        shift = self._claim_departures(builder, 0, SHIFT_SD * form.family.link.width)
        ratio = exp(self._claim_departures(builder, 1, LOG_RATIO_SD))
        reported["shift"] = shift[self.model.freed_curves(0)]
        reported["loading_ratio"] = ratio[self.model.freed_curves(1)]
        parameters = Parameters(reported["loading"], cuts, shift, ratio, mean, log_sd, factor)
        return parameters, np.arange(first, builder.point.size)

    def _claim_loadings(self, builder: Builder) -> Node:
        """Return loadings as sinh of their coordinates: the data seldom bound a large one well."""
        form = self.model.questionnaire
        unit = form.family.link.width
        x = builder.claim(np.arcsinh(self.direction / unit))
        rising, falling = exp(x), exp(-x)
        loading = (rising - falling) * (unit / 2)
        builder.add(log(rising + falling))
        if self.priors.loading is not None:
            add_priors(builder, [self.priors.loading], loading)
        else:
            squares = sum_into(len(form.traits), form.trait_of, loading * loading)
            excess = squares * (1 / (LOADING_DF * (LOADING_SCALE * unit) ** 2))
            builder.add(log(excess + 1.0) * (-(LOADING_DF + np.bincount(form.trait_of)) / 2))
        return loading

    def _claim_cuts(self, builder: Builder, loading: Node, baseline: Node) -> CutValues:
        """Return each item's cuts, with the induced Dirichlet prior at its `baseline` location."""
        family, sets = self.model.questionnaire.family, self.model.questionnaire.sets
        alpha = np.concatenate([self.priors.alpha(levels) for levels in sets.levels])
        counts = [self.patterns.level_counts(*each) for each in enumerate(sets.levels)]
        values = claim_cuts(builder, family, sets, np.concatenate(counts) + alpha)[0]
        if values.log_gaps is not None:
            # In units of the whole latent spread, the shares of the levels fix the cuts whatever
            # the loading is. Otherwise the two would form a curved ridge.
            noise = LOGISTIC_VARIANCE * family.link.width**2
            log_spread = log(loading * loading * (1 / noise) + 1.0) * 0.5
            builder.add(log_spread.dot(sets.levels - 1.0))
            log_gaps = values.log_gaps + log_spread[sets.set_of_gap]
            cuts = values.cuts * exp(log_spread)[sets.set_of_cut]
            values = CutValues(sets, cuts, exp(log_gaps), log_gaps)
        builder.add(family.induced_dirichlet(values.shifted(-baseline[sets.set_of_cut]), alpha))
        return values

    def _claim_groups(self, builder: Builder, prior: Normal) -> Node:
        """Return (groups, traits) values with this prior, less their average over the people."""
        shares, size = self.model.group_shares, len(self.model.questionnaire.traits)
        if len(shares) == 1:
            return Constant(np.zeros(size))
        contrasts = helmert(len(shares)).T
        free = builder.claim(np.zeros((len(shares) - 1) * size))
        add_priors(builder, [prior], free)
        return matmul(np.kron(contrasts - shares @ contrasts, np.eye(size)), free)

    def _claim_departures(self, builder: Builder, kind: int, sd: float) -> Node:
        """Return each curve's shift (kind 0) or log ratio (kind 1), which is 0 unless freed."""
        curves, freed = len(self.model.item_of_curve), self.model.freed_curves(kind)
        if not len(freed):
            return Constant(np.zeros(curves))
        free = builder.claim(np.zeros(len(freed)))
        add_priors(builder, [Normal(0, sd)], free)
        return sum_into(curves, freed, free)
