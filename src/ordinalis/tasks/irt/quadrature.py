"""Choosing the nodes over which traits are summed, and summing them in given samples.

The trapezoid rule converges geometrically, at a rate that the narrowest posterior of a person and
the steepest curve of an item set. So its step follows those, however long or sharp the test.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.graph import Node
from ordinalis.engine.program import Graph, Program
from ordinalis.tasks.irt.likelihood import Grid, Mode, Rule, TraitSums
from ordinalis.tasks.irt.parameters import Measurement, Values
from ordinalis.tasks.irt.propagation import KEPT
from ordinalis.tasks.irt.questionnaire import Patterns

# The relative error allowed in a person's chance: for any answers; and in sampling, for a thousand
# people. The posterior narrows as the root of their number, and so does that allowance.
_ERROR, _SAMPLING_ERROR = 1e-5, 3e-4
_LINK_ERROR = 1e-5  # at a link's `quadrature_step`
_LEAST_STEP = 0.01
_RANGE = 6.5  # of the whole grid, in the sds of a group
_MOST_INFORMATION = 1 / 3  # in one logistic answer, about its location
_COLD_PASSES, _WARM_PASSES = 5, 2  # of expectation propagation, without sites and with them


@dataclass(frozen=True)
class Quadrature:
    """Sums over the traits of some patterns, in some samples of the parameters."""

    model: Measurement
    patterns: Patterns
    values: Values

    def _steepness(self) -> Floats:
        """Return how fast each item's chances can turn with its trait, in any sample or group."""
        values = self.values
        ratio = np.ones((len(self.model.item_of_curve), values["loading"].shape[-1]))
        ratio[self.model.freed_curves(1)] = values.get("loading_ratio", 1)
        slopes = np.abs(values["loading"][self.model.item_of_curve] * ratio).max(axis=1)
        return slopes[self.model.curve_of].max(axis=1)

    def _step(self, least_sd: float, error: float) -> float:
        """Return the step with this relative error, for the narrowest normal and steepest curve."""
        form = self.model.questionnaire
        turning = self._steepness() * [form.family.steepness(k) for k in form.sets.levels]
        for_curves = form.family.link.quadrature_step / max(turning.max(), 1e-3)
        for_normal = np.pi * least_sd * np.sqrt(2 / np.log(2 / error))
        return float(min(for_normal, for_curves * np.log(_LINK_ERROR) / np.log(error)))

    def covering(self, fineness: float = 1.0) -> Rule:
        """Return a rule that suits any answers. It depends on the parameters alone."""
        form, (mean, sd) = self.model.questionnaire, self.model.group_moments(self.values)
        spans = np.array([form.family.steepness(k) for k in form.sets.levels])
        information = _MOST_INFORMATION * spans * (self._steepness() / form.family.link.width) ** 2
        correlation = self.values.get("correlation", np.ones((1, 1, 1)))
        # Through their correlations, other traits add at most this, and at most what they know.
        prior = np.linalg.inv(correlation.T).diagonal(axis1=1, axis2=2).max(axis=0)
        prior = np.minimum(prior, 1 + information.sum()) / sd.min(axis=(0, 2)) ** 2
        least_sd = (np.bincount(form.trait_of, information) + prior).max() ** -0.5
        step = max(self._step(least_sd, _ERROR) / fineness, _LEAST_STEP)
        reach = int(np.ceil((np.abs(mean) + _RANGE * sd).max() / step))
        shape = (len(self.patterns), len(form.traits))
        passes = _COLD_PASSES if shape[1] > 1 else 1
        return Rule(
            step, np.zeros(shape, int), np.full(shape, reach), np.zeros((*shape, 2)), passes
        )

    def suited(self, fineness: float = 1.0) -> Rule:
        """Return a quick rule, with each pattern's nodes around its posterior in these samples."""
        shape = (len(self.patterns), len(self.model.questionnaire.traits))
        low, high, sites, least_sd = np.empty(shape), np.empty(shape), np.empty((*shape, 2)), 1e3
        error = _SAMPLING_ERROR / np.sqrt(max(self.patterns.count.sum() / 1000, 1))
        for chosen, kept in self.moments(self.covering()):
            mean, sd = kept[..., 0], np.sqrt(kept[..., 1])
            reach = np.sqrt(-2 * np.log(error) * fineness) * sd
            low[chosen], high[chosen] = (mean - reach).min(axis=0), (mean + reach).max(axis=0)
            sites[chosen], least_sd = kept[..., 2:].mean(axis=0), min(least_sd, sd.min())
        step = max(self._step(least_sd, error) / fineness, _LEAST_STEP)
        middle = np.round((low + high) / (2 * step)).astype(int)
        # A node stands for half a step on either side.
        reach = np.ceil(np.maximum(high / step - middle, middle - low / step) - 0.5).astype(int)
        passes = round(_WARM_PASSES * fineness) if shape[1] > 1 else 1
        return Rule(step, middle, np.maximum(reach, 1), sites, passes)

    def _chunks(self, rule: Rule, mode: Mode, whole: bool) -> Iterator[tuple[Ints, Floats]]:
        point, parameters, points = self.model.given(self.values)
        grid = Grid(self.model, parameters, rule)
        for chosen in rule.chunks():
            patterns = self.patterns.take(chosen)
            sums: Node = TraitSums(grid, patterns, rule.take(chosen), mode)
            output = sums[1:] if whole else sums[0] - grid.normaliser(patterns)
            yield chosen, Program(Graph(point, output=output)).output(points)

    def moments(self, rule: Rule) -> Iterator[tuple[Ints, Floats]]:
        """Yield some patterns at a time, with (samples, patterns, traits, KEPT) figures."""
        for chosen, kept in self._chunks(rule, Mode.MOMENTS, whole=True):
            yield chosen, kept.reshape(len(kept), len(chosen), -1, KEPT)

    def log_likelihood(self, rule: Rule, *, corrected: bool) -> Floats:
        """Return the log likelihood in each sample."""
        mode = Mode.CORRECTED if corrected else Mode.MOMENTS
        return np.sum([sums[:, 0] for _, sums in self._chunks(rule, mode, whole=False)], axis=0)

    def scores(self) -> tuple[Floats, Floats]:
        """Return the mean and sd of each (pattern, trait), over all the samples together."""
        mean, variance = np.empty((2, len(self.patterns), len(self.model.questionnaire.traits)))
        for chosen, kept in self.moments(self.covering(1.25)):
            mean[chosen] = kept[..., 0].mean(axis=0)
            variance[chosen] = kept[..., 1].mean(axis=0) + kept[..., 0].var(axis=0)
        return mean, np.sqrt(variance)
