"""The estimates as values of the model's variables, and draws from their normal approximation."""

import math
from dataclasses import dataclass

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.engine.program import Program
from ordinalis.model.assembly import ordinal_target
from ordinalis.model.density.target import Target, split_variables
from ordinalis.model.design import Design
from ordinalis.model.tables import Values
from ordinalis.posterior.core.cases import Cases
from ordinalis.posterior.core.parameters import Parameters
from ordinalis.tasks.mle.groups.effects import Effects
from ordinalis.tasks.mle.groups.marginal import Marginal

_DRAWS = ((1000, 4000), (50_000, 1000), (math.inf, 250))  # up to so many parameters and effects
_STEP = 1e-4  # of central differences, in standard errors


def values_at(target: Target, points: Floats) -> Values:
    """Return a target's parameters at each row of `points`."""
    values = split_variables(target.variables, Program(target.report).output(points).T)
    return {v.name: values[v.name].copy() for v in target.variables if v.role != "derived"}


def values_with_groups(marginal: Marginal, at: Floats, points: Floats, standard: Floats) -> Values:
    """Return the same with groups, whose `standard` effects are scaled by the factor at `at`."""
    effects, size = marginal.effects, marginal.size
    values = values_at(marginal.target, points[:, :size]) | effects.populations(points[:, size:])
    return values | effects.natural(at[size:], standard)


def effect_errors(marginal: Marginal, point: Floats) -> Floats:
    """Return the sd of each group effect given the data and the parameters, in their order."""
    marginal.at(point)
    effects = marginal.effects
    variances = np.empty(effects.size)
    for term, row in enumerate(effects.mixing @ effects.factor(point[marginal.size :])):
        rows = np.tile(row, (len(effects.index), 1))
        variances[effects.index[:, term]] = marginal.precision.inverse_times(rows) @ row
    return np.sqrt(variances.clip(min=0))


def sandwich_root(design: Design, target: Target, point: Floats, root: Floats) -> Floats:
    """Return a root of the covariance under a survey's design (Binder, 1983).

    `root` is that of the inverse information, in whose coordinates only the scores' part remains.
    """
    cells = design.cells
    assert cells.sample is not None

    def log_probabilities(steps: Floats) -> Floats:
        parameters = Parameters(design.encoding, values_at(target, point + steps), 0)
        return Cases(parameters, design.rows).log_probabilities(cells.low, cells.high)

    scores = (log_probabilities(_STEP * root.T) - log_probabilities(-_STEP * root.T)) / (2 * _STEP)
    variances, axes = np.linalg.eigh(cells.sample.covariance(scores))
    return root @ axes * np.sqrt(variances.clip(min=0))


@dataclass(frozen=True, eq=False)
class NormalApproximation:
    """The estimates' distribution in the unconstrained coordinates, where cuts cannot cross."""

    design: Design
    point: Floats
    root: Floats  # of the covariance
    effects: Effects | None
    modes: Floats  # of the standard group effects

    def draw(self) -> Values:
        """Return the same draws at every call. Group effects follow the other parameters."""
        design, rng = self.design, np.random.default_rng(0)
        samples = next(draws for most, draws in _DRAWS if len(self.point) + len(self.modes) <= most)
        steps = self.root @ rng.standard_normal((self.root.shape[1], samples))
        if (sample := design.cells.sample) is not None:
            df = sample.degrees_of_freedom
            steps *= np.sqrt(df / rng.chisquare(df, samples))
        points = self.point + steps.T
        if self.effects is None:
            return values_at(ordinal_target(design), points)
        marginal = Marginal(design, self.effects)
        marginal.modes, precision = self.modes, marginal.precision
        pull = marginal.second_derivatives(self.point)[1] @ steps[: marginal.size]
        standard = self.modes[:, None] + precision.solve(pull + precision.draw(rng, samples))
        values = values_with_groups(marginal, self.point, points, standard)
        return values | {
            grouping.effect: values[grouping.effect].astype(np.float32)
            for grouping in design.encoding.groupings
        }
