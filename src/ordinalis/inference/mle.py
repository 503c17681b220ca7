"""The maximum of a target's likelihood, and the standard errors of what the target reports."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.linalg import LinAlgError, cholesky, lapack

from ordinalis.arrays import Bools, Floats, Ints
from ordinalis.engine.program import Graph, Program
from ordinalis.inference.curvature import Structure, covariance_root
from ordinalis.inference.newton import maximise
from ordinalis.model.density.target import Target

_STEP = 1e-5  # of central differences
_ROWS = 256  # differenced at a time
_TOLERANCE = 1e-5  # the last step's length, in standard errors
_SETTLED = 1e-5  # the same, in units of each reported element
_CLIMBING_STEPS = 200
_POLISHING_STEPS = 12
_NO_EFFECT = 1e-6  # a coordinate that moves every element less has reached a boundary
_MOST_INFLATION = 1e8  # of a variance by other coordinates; past it the Hessian is rounding error
_MOST_ERROR = 1e5  # in units of each element
_TRIAL_SIZE = 0.3  # at which a signed element is held while the others find their way


@dataclass(frozen=True)
class Maximum:
    """Where the climb ended. Arrays run over the chosen elements of the report."""

    log_likelihood: float
    estimate: Floats
    standard_error: Floats
    unsettled: Ints  # the elements that have no finite, unique estimate, the worst first


def _slopes(function: Callable[[Floats], Floats], point: Floats) -> Floats:
    """Return the derivative of each output in each coordinate, as (coordinates, outputs)."""
    blocks = []
    for first in range(0, len(point), _ROWS):
        steps = _STEP * np.eye(min(_ROWS, len(point) - first), len(point), first)
        ahead, behind = np.split(function(np.vstack([point + steps, point - steps])), 2)
        blocks.append((ahead - behind) / (2 * _STEP))
    return np.vstack(blocks)


def _covariance_root(information: Floats) -> tuple[Floats, bool]:
    """Return R with R @ R.T the inverse, and whether the matrix is soundly positive definite."""
    try:
        root = lapack.dtrtri(cholesky(np.nan_to_num(information), check_finite=False))[0]
    except LinAlgError:
        return covariance_root(information), False
    inflation = np.einsum("ij,ij->i", root, root) * information.diagonal()
    return root, bool((inflation < _MOST_INFLATION).all())


class _Climb:
    def __init__(self, target: Target, elements: Ints) -> None:
        self.target, self.elements = target, elements
        self.likelihood = Program(Graph(target.density.point, shards=target.density.shards))
        self._report = Program(target.report)
        # Coordinates are free of the predictors' units, so they give each element a unit.
        slopes = _slopes(self.report, target.start)
        self.unit = np.linalg.norm(slopes, axis=0)
        self.unit[self.unit == 0] = 1.0
        self.coordinate_of = np.abs(slopes).argmax(axis=0)[elements]

    def report(self, points: Floats) -> Floats:
        return np.nan_to_num(self._report.output(points))

    def _from(self, start: Floats, tolerance: float, *held: Ints) -> Floats:
        structure = Structure.of(len(start), self.target.blocks, *held)
        return maximise(self.likelihood, start, structure, tolerance, _CLIMBING_STEPS).point

    def summits(self, signed: Ints) -> Iterator[Floats]:
        """Yield a local maximum for each choice of signs."""
        held = self.coordinate_of[signed]
        for signs in product((1, -1), repeat=len(held)):
            start = self.target.start.copy()
            if len(held):
                start[held] = _TRIAL_SIZE * np.array(signs)
                start = self._from(start, 0.1, held)
            yield self._from(start, _TOLERANCE / 100)

    def polish(self, point: Floats) -> Maximum:
        """Take full Newton steps until the estimates settle.

        A vanishing gain is not enough: it also vanishes as an estimate runs to infinity. A
        coordinate may do just that, if it takes what is reported to a boundary.
        """
        for _ in range(_POLISHING_STEPS):
            (value,), (gradient,) = self.likelihood.evaluate(point[None])
            slopes = _slopes(self.report, point) / self.unit
            live: Bools = np.abs(slopes).max(axis=1) > _NO_EFFECT
            slopes = slopes[:, self.elements]
            hessian = _slopes(lambda rows: self.likelihood.evaluate(rows)[1], point)[live][:, live]
            root, is_sound = _covariance_root(-0.5 * (hessian + hessian.T))
            whitened, step = gradient[live] @ root, np.zeros(len(point))
            step[live] = root @ whitened
            change, errors = np.abs(step @ slopes), np.linalg.norm(root.T @ slopes[live], axis=0)
            moves = np.linalg.norm(whitened) > _TOLERANCE or change.max() > _SETTLED

            step /= max(1.0, np.abs(step).max())
            trials = point + np.array([1, 0.3, 0.03, 0])[:, None] * step
            values = self.likelihood.evaluate(trials)[0]
            # So near the top, a gain is smaller than the rounding of the sum.
            taken = int((values >= value - 1e-12 * (1 + abs(value))).argmax())
            point, value = trials[taken], values[taken]
            if not moves or taken == len(trials) - 1:
                break
        unsettled = np.arange(0)
        if moves or not (is_sound and errors.max() < _MOST_ERROR and np.isfinite(value)):
            badness = np.nan_to_num(errors, nan=np.inf)
            unsettled = np.argsort(-badness, kind="stable")[: (badness >= badness.max() / 10).sum()]
        estimate = self.report(point[None])[0, self.elements]
        return Maximum(float(value), estimate, errors * self.unit[self.elements], unsettled)


def find_maximum(target: Target, elements: Ints, signed: Ints) -> Maximum:
    """Maximise the likelihood, and estimate these elements of the report by the delta method.

    `signed` are positions in `elements` of coefficients with a maximum on each side of 0.
    """
    with np.errstate(all="ignore"):
        climb = _Climb(target, elements)
        summits = np.array(list(climb.summits(signed)))
        heights = np.nan_to_num(climb.likelihood.evaluate(summits)[0], nan=-np.inf)
        return climb.polish(summits[heights.argmax()])
