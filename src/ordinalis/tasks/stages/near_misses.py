"""Two ways in which children depart from Lee and Sarnecka's model of Give-N.

Slips: a child who knows the number asked for miscounts with some chance, most often by one.

Growth: some children, the followers, give more when asked for more. Asked for a number that they
do not know, they have a lognormal curve about the request in place of the base rate.

With no slips and no followers, this is the published model.
"""

from dataclasses import dataclass

import numpy as np

from ordinalis.arrays import Bools, Floats, Ints
from ordinalis.model.priors.base import ScalarPrior
from ordinalis.model.priors.normal import HalfNormal
from ordinalis.model.priors.uniform import Uniform
from ordinalis.tasks.stages.rules import StageRule

SLIPS, GROWTH = PARTS = ("slips", "growth")

_SEEN_AT_A_GLANCE = 2  # the largest set that nobody counts
_COUNTS = (3, 6, 10)  # a counter's chance of a slip runs straight from each of these to the next


@dataclass(frozen=True)
class NearMissParameter:
    """A variable that a part adds. A prior with no bounds of its own is cut off at `limits`."""

    name: str
    part: str
    prior: ScalarPrior
    limits: tuple[float, float]
    start: float
    by_task: bool = True
    kinds: tuple[str, ...] = ()  # its elements within a task, if it has several
    modes: tuple[float, ...] = ()  # values near which the sampler should look for one

    def bounds(self, prior: ScalarPrior) -> tuple[float, float]:
        return prior.bounds if np.isfinite(prior.bounds[1]) else self.limits


_KINDS_OF_SLIP = ("small", "subset", *(f"count {n}" for n in _COUNTS))
NEAR_MISS_PARAMETERS = {
    each.name: each
    for each in (
        # A child who misses a number more often than not does not know it.
        NearMissParameter("slip", SLIPS, HalfNormal(0.2), (0, 0.5), 0.08, kinds=_KINDS_OF_SLIP),
        NearMissParameter("far_slip", SLIPS, HalfNormal(0.2), (0, 0.5), 0.1),
        NearMissParameter("follower_share", GROWTH, Uniform(0, 1), (0, 1), 0.3, by_task=False),
        # A wider curve would hardly follow the request, and could swap roles with the base rate.
        NearMissParameter(
            "follower_spread", GROWTH, Uniform(0.1, 1), (0.1, 1), 0.6, modes=(0.25, 0.9)
        ),
        NearMissParameter("follower_aim", GROWTH, HalfNormal(1.5), (0, 3), 0.8),
    )
}


def amounts_in(rule: StageRule) -> Ints:
    """Return the numbers of a Give-N rule, which are both its requests and its answers."""
    return np.array(rule.answers, dtype=int)


def knows(rule: StageRule, asked: Ints) -> Bools:
    """Return whether each stage knows each number asked for, as (stages, asked)."""
    return rule.table[:, asked, asked] == 1


def slip_weights(rule: StageRule, asked: Ints) -> Floats:
    """Return (stages, asked, kinds of slip), whose product with `slip` is the chance of one."""
    request = amounts_in(rule)[asked]
    is_counted = request > _SEEN_AT_A_GLANCE
    weights = np.zeros((len(rule.stages), len(asked), len(_KINDS_OF_SLIP)))
    weights[:, :, 0] = ~is_counted
    weights[:-1, :, 1] = is_counted
    for kind, knot in enumerate(np.eye(len(_COUNTS)), start=2):
        weights[-1, :, kind] = is_counted * np.interp(request, _COUNTS, knot)
    return weights * knows(rule, asked)[..., None]


def slip_shapes(rule: StageRule, asked: Ints) -> tuple[Floats, Floats]:
    """Return where a slip by one lands, and where a far one does, each as (asked, answers).

    Each further step is half as likely. A slip past either end stops there, and so may be right.
    """
    answers, rows = len(rule.answers), np.arange(len(asked))[:, None]
    far_steps = np.arange(2, answers + 2)
    shapes = []
    for steps, weights in ((np.array([1]), np.ones(1)), (far_steps, 0.5**far_steps)):
        shape, landing = np.zeros((len(asked), answers)), asked[:, None] + np.r_[-steps, steps]
        np.add.at(shape, (rows, landing.clip(0, answers - 1)), np.tile(weights, 2))
        shapes.append(shape / (2 * weights.sum()))
    return shapes[0], shapes[1]


def follower_curve(rule: StageRule, asked: Ints) -> tuple[Floats, Floats, Floats]:
    """Return (a, b, c), each (asked, answers), for log weights of a + b / spread**2 + c * aim.

    The curve is lognormal, except at the request q. That gets the weight of the next number times
    (1 + 1 / q) ** aim, since the peak of a narrow curve would pass for knowing the number.
    """
    amounts, rows = amounts_in(rule), np.arange(len(asked))
    stand_in = np.tile(np.arange(len(amounts)), (len(asked), 1))
    stand_in[rows, asked] = np.where(asked < len(amounts) - 1, asked + 1, asked - 1)
    squares = np.log(amounts[stand_in] / amounts[asked, None]) ** 2
    at_request = (amounts == amounts[asked, None]) * np.log1p(1 / amounts)
    return -np.log(amounts[stand_in]), (squares.min(axis=1)[:, None] - squares) / 2, at_request
