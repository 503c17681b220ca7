"""A few weighted points that stand for many shifts, in every draw."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.lanes import WIDTH
from ordinalis.engine.tables import run
from ordinalis.model.families.chances import TILE
from ordinalis.model.links.base import Link
from ordinalis.model.tables import padded
from ordinalis.posterior.core.latent import Latent
from ordinalis.tasks.rank.shifted_means import shifted_means_kernel

_BLOCK = 250_000  # values worked on at a time
_SIZES = np.array([2, 3, 4, 6, 8, 12, 16, 24, 32])
# Each further point of Gauss's rule divides its error by about 1 + this / (sd / scale)**2. The
# logistic is the smoothest of the links. A test compares the result with the plain sum.
_SMOOTH, _STEEP = 6.0, 1.0
_TOLERANCE = 0.01  # of a share, over the root of the item's ratings: a fiftieth of a standard error
_LOG_SCALE_STEP = 0.4  # each further sd of this size among log scales takes another point


def rule_sizes(link: Link, variance: ArrayLike, ratings: ArrayLike) -> Ints:
    """Return the points that items with so many ratings need, for shifts of this variance."""
    smoothness = _SMOOTH if link.gives_log_odds else _STEEP
    gain = np.log1p(smoothness / np.clip(variance, 1e-12, 1e12))
    needed = np.log(np.sqrt(np.maximum(ratings, 1)) / _TOLERANCE) / gain
    return _SIZES[np.searchsorted(_SIZES[:-1], needed)]


@dataclass(frozen=True)
class Rule:
    """A distribution of shifts for each row and draw.

    Both arrays are (points, rows, draws), where an axis of length 1 after the first stands for all.
    """

    points: Floats
    weights: Floats

    def __len__(self) -> int:
        return len(self.points)

    @classmethod
    def equal(cls, points: Floats) -> "Rule":
        """Return the distribution that counts each point once."""
        return cls(points, np.full((len(points), 1, 1), 1 / len(points)))

    @classmethod
    def normal(cls, sd: Floats, size: int) -> "Rule":
        """Return Gauss's rule for a normal with mean 0, given its sd in each draw."""
        points, weights = np.polynomial.hermite_e.hermegauss(size)
        return cls(points[:, None, None] * sd, weights[:, None, None] / weights.sum())

    def plus(self, other: "Rule") -> "Rule":
        """Return the distribution of the sum of two independent shifts."""
        points, weights = self.points[:, None] + other.points, self.weights[:, None] * other.weights
        return Rule(points.reshape(-1, *points.shape[2:]), weights.reshape(-1, *weights.shape[2:]))

    def moments(self, latent: Latent, shortfalls: Floats) -> Floats:
        """Return the means of the shortfall and of its square, as (2, rows, padded draws).

        They are over the answers and over these shifts of the location. The top level's is 0.
        """
        rows, width = latent.location.shape
        shape = (*self.points.shape[:2], width)
        out, steps = np.zeros((2, rows, width)), -np.diff([shortfalls, shortfalls**2]).T.copy()
        run(
            shifted_means_kernel(latent.family.link),
            *(width // WIDTH, rows, len(steps), *shape[:2]),
            *(_filled(each, (rows, width)) for each in (latent.location, latent.inverse_scale)),
            *(latent.cuts, latent.cut_set.astype(np.uint32)),
            *(_filled(self.points, shape), _filled(self.weights, shape), steps, out),
            np.empty((len(steps) + 1, TILE, WIDTH)),
        )
        return out

    def reduced(self, size: int) -> "Rule":
        """Return Gauss's rule of this size: it keeps the first 2 * size - 1 moments."""
        if len(self) <= size:
            return self
        points = self.points.reshape(len(self), -1)
        weights = np.broadcast_to(self.weights, self.points.shape).reshape(points.shape)
        out, step = np.empty((2, size, points.shape[1])), max(1, _BLOCK // len(self))
        for start in range(0, points.shape[1], step):
            part = slice(start, start + step)
            out[:, :, part] = _gauss(points[:, part].astype(float), weights[:, part], size)
        return Rule(*out.reshape(2, size, *self.points.shape[1:]))


NO_SHIFT = Rule.equal(np.zeros((1, 1, 1)))


class Stratum(NamedTuple):
    """Raters who are equally noisy, and their shifts."""

    shifts: Rule
    inverse_scale: Floats | float = 1.0  # in each draw
    share: Floats | float = 1.0

    def widened(self, sd: Floats, size: int) -> "Stratum":
        """Return it with a further normal shift."""
        return self._replace(shifts=self.shifts.plus(Rule.normal(sd, size)).reduced(size))


def strata(shifts: Floats, log_scales: Floats | None, size: int, *, exact: bool) -> list[Stratum]:
    """Return a few strata of up to `size` shifts, which stand for some raters, in padded draws.

    `shifts` is (raters, rows, draws) and `log_scales` is (raters, draws). If `exact`, or if they
    are few, noisy raters each get their own. Otherwise the strata keep the moments of the scales
    and of the shifts, and their covariance.
    """
    if log_scales is None:
        return [Stratum(_in_lanes(Rule.equal(shifts).reduced(size)))]
    if exact or len(shifts) <= 2 * size:
        return [
            Stratum(Rule.equal(padded(own[None])), np.exp(-padded(log_scale)), 1 / len(shifts))
            for own, log_scale in zip(shifts, log_scales, strict=True)
        ]
    mean = log_scales.mean(axis=0)
    centred = (log_scales - mean)[:, None]
    squares = np.einsum("pis,pis->is", centred, centred).clip(min=1e-30)
    slope = np.einsum("pis,ps->is", shifts, centred[:, 0]) / squares
    rest = _in_lanes(Rule.equal(shifts - slope * centred).reduced(size))
    count = 2 + int(math.sqrt(squares.mean() / len(shifts)) / _LOG_SCALE_STEP)
    scales, slope, mean = _in_lanes(Rule.equal(centred).reduced(count)), padded(slope), padded(mean)
    return [
        Stratum(Rule(rest.points + slope * point, rest.weights), np.exp(-mean - point), share)
        for point, share in zip(scales.points, scales.weights, strict=True)
    ]


def _in_lanes(rule: Rule) -> Rule:
    weights = rule.weights if rule.weights.shape[-1] == 1 else padded(rule.weights)
    return Rule(padded(rule.points), weights)


def _filled(values: Floats, shape: tuple[int, ...]) -> Floats:
    return np.ascontiguousarray(np.broadcast_to(values, shape), dtype=float)


def _gauss(points: Floats, weights: Floats, size: int) -> tuple[Floats, Floats]:
    """Return the rule of each column, from its Jacobi matrix (Golub and Welsch, 1969)."""
    jacobi = np.zeros((points.shape[1], size + 1, size + 1))
    previous, vector = np.zeros_like(points), np.sqrt(weights)
    for k in range(size):  # Lanczos's recurrence
        following = points * vector - jacobi[:, k, k - 1] * previous
        jacobi[:, k, k] = np.einsum("pc,pc->c", following, vector)
        following -= jacobi[:, k, k] * vector
        jacobi[:, k + 1, k] = length = np.sqrt(np.einsum("pc,pc->c", following, following))
        # With fewer distinct points than `size`, the rest get no weight.
        previous, vector = vector, following / np.maximum(length, 1e-300)
    nodes, vectors = np.linalg.eigh(jacobi[:, :size, :size], UPLO="L")
    return nodes.T, vectors[:, 0].T ** 2
