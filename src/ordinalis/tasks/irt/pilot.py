"""The mode of a questionnaire's posterior, and the normal approximation around it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ordinalis.arrays import Bools, Floats
from ordinalis.engine.program import Program
from ordinalis.inference.curvature import Root, Structure
from ordinalis.inference.newton import maximise
from ordinalis.model.density.target import Target, split_variables
from ordinalis.tasks.irt.density import LOGISTIC_VARIANCE, Density
from ordinalis.tasks.irt.parameters import Values
from ordinalis.tasks.irt.quadrature import Quadrature
from ordinalis.tasks.irt.questionnaire import Patterns, Questionnaire

_TOLERANCE = 0.3  # posterior sds
_MOST_ROUNDS = 4
_COARSE = 0.85  # a pilot's fineness, which allows a relative error of 1e-3 or so
_OUTGROWN = 1.3  # how much finer or wider a rule must need to be, for another round
_SPREAD, _SAMPLES, _FARTHEST = 1.5, 12, 2.0  # of the samples for which a rule is made
_CLEAR = 2.0  # sds from 0, at which a loading has a say in the direction of its trait
_FACTORING_ROUNDS = 10


def rough_loadings(form: Questionnaire, patterns: Patterns) -> Floats:
    """Return loadings from the principal axis of each trait's correlations between answers."""
    loadings = np.empty(len(form.items))
    for trait in range(len(form.traits)):
        items = form.items_of(trait)
        correlation, standard = patterns.correlations(items)[0], np.full(len(items), 0.7)
        for _ in range(_FACTORING_ROUNDS):
            np.fill_diagonal(correlation, standard**2)
            values, vectors = np.linalg.eigh(correlation)
            standard = np.clip(vectors[:, -1] * np.sqrt(values[-1]), -0.9, 0.9)
        # Every loading 0 is a saddle, from which Newton's method would not move.
        standard = np.copysign(np.maximum(np.abs(standard), 0.2), standard)
        loadings[items] = standard / np.sqrt(1 - standard**2)
    steepness = np.array([form.family.steepness(levels) for levels in form.sets.levels])
    loadings *= np.sqrt(LOGISTIC_VARIANCE) * form.family.link.width / steepness
    return _pointed(form, loadings, np.ones(len(loadings), bool))


def _pointed(form: Questionnaire, loadings: Floats, clear: Bools) -> Floats:
    """Turn each trait the way of most of its clear items, or in a tie the way of the first."""
    loadings = loadings.copy()
    for trait in range(len(form.traits)):
        items = form.items_of(trait)
        signs = np.sign(loadings[items[clear[items]] if clear[items].any() else items])
        loadings[items] *= np.sign(signs.sum()) or signs[0] or 1
    return loadings


@dataclass(frozen=True, eq=False)
class Pilot:
    """A posterior's mode, and a square root of the covariance that its curvature implies."""

    density: Density
    mode: Floats
    root: Floats

    @classmethod
    def of(cls, density: Density) -> "Pilot":
        """Climb to the mode, and again on a finer or wider grid if the mode calls for one."""
        prior = density.prior()[0]
        point, used = prior.start, (np.inf, 0.0)
        for _ in range(_MOST_ROUNDS):
            values = values_at(prior, point[None])
            rule = Quadrature(density.model, density.patterns, values).covering(_COARSE)
            step, reach = rule.step, rule.step * rule.reach.max()
            if step * _OUTGROWN > used[0] and reach < used[1] * _OUTGROWN:
                break
            structure = Structure.of(len(point), (), prior.standard)
            curvature = maximise(
                Program(density.target(rule).density), point, structure, _TOLERANCE
            )
            point, used = curvature.point, (step, reach)
        root = np.eye(len(point))
        root[np.ix_(structure.dense, structure.dense)] = Root(curvature).dense

        form = density.model.questionnaire
        loadings, own = values_at(prior, point[None])["loading"][:, 0], slice(len(form.items))
        clear = np.abs(point[own]) > _CLEAR * np.linalg.norm(root[own], axis=1)
        return cls(replace(density, direction=_pointed(form, loadings, clear)), point, root)

    @cached_property
    def _prior(self) -> Target:
        return self.density.prior()[0]

    def at(self, points: Floats) -> Quadrature:
        """Return the sums over the traits at some points, one in each row."""
        return Quadrature(self.density.model, self.density.patterns, values_at(self._prior, points))

    def around(self) -> Quadrature:
        """Return the sums at points that lie wider than the posterior's draws will."""
        noise = np.random.default_rng(0).standard_normal((_SAMPLES // 2, len(self.mode)))
        offsets = np.clip(_SPREAD * noise @ self.root.T, -_FARTHEST, _FARTHEST)
        return self.at(self.mode + np.vstack([offsets, -offsets]))


def values_at(target: Target, points: Floats) -> Values:
    """Return the variables at each row of `points`."""
    return split_variables(target.variables, Program(target.report).output(points).T)
