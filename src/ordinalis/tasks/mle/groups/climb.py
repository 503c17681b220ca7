"""The maximum of the marginal likelihood, and the number of nodes that it needs."""

import numpy as np

from ordinalis.arrays import Bools, Floats, Ints
from ordinalis.engine.program import Program
from ordinalis.inference.curvature import covariance_root
from ordinalis.inference.mle import Likelihood, Maximum
from ordinalis.tasks.mle.groups.marginal import Marginal
from ordinalis.tasks.mle.scope import MAX_NODES

_FIRST_NODES = 8
_ENOUGH_NODES = 1e-3  # twice as many move the log likelihood, and the estimates in ses, by less
_MOST_STEPS = 300
_ROUGH_STEPS = 4  # the most that use a fresh approximation of the information
_NEAR = 1e-2  # the next step's length, in standard errors, at which the nodes are checked
_TOLERANCE = 1e-6  # the same, at the end
_LONGEST = 2.0  # step in any coordinate
_STEP = 1e-4  # of the differences for the Hessian, in standard errors
_MOST_INFLATION = 1e4  # of a variance in the factor, given how exact those differences are


class MarginalLikelihood(Likelihood):
    """Reports the variables of the design without groups, then the sds and correlations."""

    def __init__(self, marginal: Marginal) -> None:
        self.marginal, effects, size = marginal, marginal.effects, marginal.size
        program = Program(marginal.target.report)

        def report(points: Floats) -> Floats:
            spreads = effects.populations(points[:, size:]).values()
            columns = (each.reshape(-1, len(points)).T for each in spreads)
            return np.hstack([program.output(points[:, :size]), *columns])

        super().__init__(marginal, report, np.r_[marginal.target.start, effects.start])
        self.most_inflation[size:] = _MOST_INFLATION
        self._covariance = np.eye(len(self.start))  # as the climb has learnt it
        self.has_enough_nodes = True

    def hessian(self, point: Floats, live: Bools) -> Floats:
        # Each gradient costs a factorisation, so the differences are one-sided.
        gradient = self.marginal.at(point)[1]
        curvature = np.abs(np.linalg.pinv(self._covariance, hermitian=True).diagonal())
        lengths = _STEP / np.sqrt(np.maximum(curvature, 1.0))
        ahead = self.marginal.evaluate(point + np.diag(lengths)[live])[1]
        return (ahead - gradient)[:, live] / lengths[live, None]

    def maximise(self, nodes: int | None, elements: Ints, signed: Ints) -> Maximum:
        """Return the maximum with so many nodes, or with as many as prove to be needed."""
        marginal, size, starts = self.marginal, self.marginal.size, [self.start]
        marginal.nodes = nodes or _FIRST_NODES
        if len(signed):
            summits = Likelihood.of(marginal.target).summits(marginal.target.blocks, signed, 0.3)
            starts = [np.r_[summit, marginal.effects.start] for summit in summits]
        ends = []
        for start in starts:
            point = self._climb(start, _NEAR, _ROUGH_STEPS)
            ends.append((marginal.at(point)[0], point, self._covariance))
        _, point, self._covariance = max(ends, key=lambda end: end[0])
        while nodes is None and not self._suffices(point):
            if marginal.nodes == MAX_NODES:
                self.has_enough_nodes = False
                break
            marginal.nodes *= 2
            point = self._climb(point, _NEAR, 0)
        if marginal.effects.blocks:
            point = self._climb(marginal.align(point), _NEAR, 1)
        point = self._climb(point, _TOLERANCE, 0)
        return self.polish(np.r_[point[:size], marginal.effects.snapped(point[size:])], elements)

    def _suffices(self, point: Floats) -> bool:
        marginal = self.marginal
        value, gradient = marginal.at(point)
        marginal.nodes *= 2
        finer, finer_gradient = marginal.at(point)
        marginal.nodes //= 2
        change = finer_gradient - gradient
        moved = np.sqrt(change @ self._covariance @ change)
        return bool(abs(finer - value) < _ENOUGH_NODES and moved < _ENOUGH_NODES)

    def _climb(self, point: Floats, tolerance: float, rough_steps: int) -> Floats:
        """Take steps by the rough information while far away, and then by BFGS's updates of it."""
        value, gradient = self.marginal.at(point)
        for taken in range(_MOST_STEPS if np.isfinite(value) else 0):
            if taken < rough_steps:
                root = covariance_root(self.marginal.rough_information(point))
                self._covariance = root @ root.T
            step = self._covariance @ gradient
            if not (remaining := step @ gradient) > tolerance**2:
                break
            if remaining <= len(point):
                rough_steps = 0
            step *= min(1.0, _LONGEST / np.abs(step).max())
            for _ in range(12):
                height, ahead = self.marginal.at(point + step)
                if height >= value + 1e-4 * step @ gradient - 1e-12 * (1 + abs(value)):
                    break
                step /= 3
            else:
                break
            self._learn(step, gradient - ahead)
            point, value, gradient = point + step, height, ahead
        return point

    def _learn(self, step: Floats, fall: Floats) -> None:
        """Update the covariance, given the fall in the gradient over a step."""
        if (bend := step @ fall) > 0:
            known = self._covariance @ fall
            both = np.outer(step, (1 + fall @ known / bend) / 2 * step - known) / bend
            self._covariance = self._covariance + both + both.T
        else:
            # The likelihood curves upwards along the step, so a longer one would gain more.
            self._covariance = 2 * self._covariance
