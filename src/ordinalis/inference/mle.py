"""The maximum of a target's likelihood, and the standard errors of what the target reports."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.linalg import LinAlgError, cholesky, lapack

from ordinalis.arrays import Bools, Floats, Ints
from ordinalis.engine.program import Graph, Program
from ordinalis.inference.curvature import Differentiable, Structure, covariance_root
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

Function = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Maximum:
    """Where the climb ended. Elements are the chosen ones of the report."""

    log_likelihood: float
    point: Floats
    root: Floats  # root @ root.T is the covariance of the point
    estimate: Floats
    slopes: Floats  # (coordinates, elements)
    unsettled: Ints  # the elements that have no finite, unique estimate, the worst first

    @property
    def standard_error(self) -> Floats:
        """That of each element, by the delta method."""
        return np.linalg.norm(self.root.T @ self.slopes, axis=0)


def _slopes(function: Function, point: Floats) -> Floats:
    """Return the derivative of each output in each coordinate, as (coordinates, outputs)."""
    blocks = []
    for first in range(0, len(point), _ROWS):
        steps = _STEP * np.eye(min(_ROWS, len(point) - first), len(point), first)
        ahead, behind = np.split(function(np.vstack([point + steps, point - steps])), 2)
        blocks.append((ahead - behind) / (2 * _STEP))
    return np.vstack(blocks)


def _covariance_root(information: Floats, most_inflation: Floats) -> tuple[Floats, bool]:
    """Return R with R @ R.T the inverse, and whether the matrix is soundly positive definite."""
    try:
        root = lapack.dtrtri(cholesky(np.nan_to_num(information), check_finite=False))[0]
    except LinAlgError:
        return covariance_root(information), False
    inflation = np.einsum("ij,ij->i", root, root) * information.diagonal()
    return root, bool((inflation < most_inflation).all())


class Likelihood:
    """A log likelihood over unconstrained coordinates, and the `report` that is made of them."""

    def __init__(self, function: Differentiable, report: Function, start: Floats) -> None:
        self.function, self._report, self.start = function, report, start
        self.most_inflation = np.full(len(start), _MOST_INFLATION)
        # Coordinates are free of the predictors' units, so they give each element a unit.
        slopes = _slopes(self.report, start)
        self.unit = np.linalg.norm(slopes, axis=0)
        self.unit[self.unit == 0] = 1.0
        self.coordinate_of = np.abs(slopes).argmax(axis=0)

    @classmethod
    def of(cls, target: Target) -> "Likelihood":
        """Return that of a target, without its priors."""
        function = Program(Graph(target.density.point, shards=target.density.shards))
        return cls(function, Program(target.report).output, target.start)

    def report(self, points: Floats) -> Floats:
        """Return every element at each row of `points`, with 0 for those that have no value."""
        return np.nan_to_num(self._report(points))

    def hessian(self, point: Floats, live: Bools) -> Floats:
        """Return the second derivatives among some coordinates."""
        return _slopes(lambda rows: self.function.evaluate(rows)[1], point)[live][:, live]

    def summits(self, blocks: Sequence[Ints], signed: Ints, tolerance: float) -> Iterator[Floats]:
        """Yield a local maximum for each choice of signs for the `signed` elements."""
        held = self.coordinate_of[signed]

        def climb(start: Floats, tolerance: float, *held: Ints) -> Floats:
            structure = Structure.of(len(start), blocks, *held)
            return maximise(self.function, start, structure, tolerance, _CLIMBING_STEPS).point

        for signs in product((1, -1), repeat=len(held)):
            start = self.start.copy()
            if len(held):
                start[held] = _TRIAL_SIZE * np.array(signs)
                start = climb(start, 0.1, held)
            yield (summit := climb(start, tolerance))
            # A share that passes near 0 loses its gradient, and stays there though it should not.
            if len(held) and (stuck := ~self._live(summit)).any():
                yield climb(np.where(stuck, self.start, summit), tolerance)

    def _live(self, point: Floats) -> Bools:
        """Return which coordinates still move some element."""
        return np.asarray(np.abs(_slopes(self.report, point) / self.unit).max(axis=1) > _NO_EFFECT)

    def polish(self, point: Floats, elements: Ints) -> Maximum:
        """Take full Newton steps until the estimates of these elements settle.

        A vanishing gain is not enough: it also vanishes as an estimate runs to infinity. A
        coordinate may do just that, if it takes what is reported to a boundary.
        """
        for _ in range(_POLISHING_STEPS):
            (value,), (gradient,) = self.function.evaluate(point[None])
            slopes = _slopes(self.report, point) / self.unit
            live: Bools = np.abs(slopes).max(axis=1) > _NO_EFFECT
            slopes, hessian = slopes[:, elements], self.hessian(point, live)
            root = np.zeros((len(point), len(hessian)))
            information = -0.5 * (hessian + hessian.T)
            root[live], is_sound = _covariance_root(information, self.most_inflation[live])
            whitened = gradient[live] @ root[live]
            step = root @ whitened
            change, errors = np.abs(step @ slopes), np.linalg.norm(root.T @ slopes, axis=0)
            moves = np.linalg.norm(whitened) > _TOLERANCE or change.max() > _SETTLED

            step /= max(1.0, np.abs(step).max())
            # So near the top, a gain is smaller than the rounding of the sum.
            least = value - 1e-12 * (1 + abs(value))
            for trial in point + np.outer([1, 0.3, 0.03], step):
                if (height := self.function.evaluate(trial[None])[0][0]) >= least:
                    point, value = trial, height
                    break
            if not moves or not height >= least:
                break
        unsettled = np.arange(0)
        if moves or not (is_sound and errors.max() < _MOST_ERROR and np.isfinite(value)):
            badness = np.nan_to_num(errors, nan=np.inf)
            unsettled = np.argsort(-badness, kind="stable")[: (badness >= badness.max() / 10).sum()]
        estimate, slopes = self.report(point[None])[0, elements], slopes * self.unit[elements]
        return Maximum(float(value), point, root, estimate, slopes, unsettled)


def find_maximum(target: Target, elements: Ints, signed: Ints) -> Maximum:
    """Maximise a target's likelihood, and estimate these elements of its report.

    The `signed` elements are coefficients with a maximum on each side of 0.
    """
    likelihood = Likelihood.of(target)
    summits = np.array(list(likelihood.summits(target.blocks, signed, _TOLERANCE / 100)))
    heights = np.nan_to_num(likelihood.function.evaluate(summits)[0], nan=-np.inf)
    return likelihood.polish(summits[heights.argmax()], elements)
