"""Probability vectors from the log odds of splits, in which a Dirichlet has independent parts."""

from dataclasses import dataclass

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.functions import softplus
from ordinalis.engine.graph import ZERO, Node
from ordinalis.engine.linear import Linear, cumsum
from ordinalis.model.density.target import Builder
from ordinalis.model.density.unseen import against_few, share_coordinates

_TRACE = 1e-9  # of the answers, at every level, so that a run of unused ones splits in its middle


@dataclass(frozen=True)
class Sticks:
    """Simplexes of one size, one after another."""

    log_odds: Node  # of stopping at each element, having come that far
    hazard: Node  # minus the log of the probability that lies past each element but the last
    log_probabilities: Node  # their sum is also the log Jacobian from `log_odds`


def weight_beyond(weights: Floats) -> Floats:
    return np.cumsum(weights[..., :0:-1], axis=-1)[..., ::-1]


def stick_log_odds(weights: Floats) -> Floats:
    """Return the stick-breaking log odds of positive weights, along the last axis."""
    return np.log(weights[..., :-1] / weight_beyond(weights))


def break_sticks(log_odds: Node, elements: int) -> Sticks:
    """Read `log_odds` as rows of `elements - 1`, and return a simplex for each."""
    breaks = elements - 1
    hazard = cumsum(softplus(log_odds), breaks)
    rows, each = log_odds.size // breaks, np.arange(log_odds.size)
    passed = (
        np.arange(rows)[:, None] * breaks + np.minimum(np.arange(elements), breaks - 1)
    ).ravel()
    entries = [
        (log_odds, each + each // breaks, each, np.ones(log_odds.size)),
        (hazard, np.arange(len(passed)), passed, -np.ones(len(passed))),
    ]
    return Sticks(log_odds, hazard, Linear(len(passed), entries=entries))


def _splits(answers: Floats) -> Ints:
    """Return the start, middle and stop of runs of steps, each split at its median answer."""
    found, waiting = [], [(0, len(answers) - 1)]
    while waiting:
        start, stop = waiting.pop()
        if stop - start > 1:
            below = np.cumsum(answers[start + 1 : stop] + _TRACE)
            middle = start + 1 + int(np.searchsorted(below, below[-1] / 2))
            found.append((start, middle, stop))
            waiting += [(middle, stop), (start, middle)]
    return np.array(found)


def log_steps(builder: Builder, alpha: Floats, answers: Floats) -> Node:
    """Return the logs of new Dirichlet(alpha) steps, between levels with these shares of answers.

    The data fix the height of a common level, and say little of a rare one. So common levels are
    placed first, and each rarer one between its neighbours, which leaves no ridge between them.
    """
    if len(alpha) == 1:
        return ZERO
    start, middle, stop = _splits(answers).T
    summed = np.r_[0, np.cumsum(alpha)]
    own, other = summed[middle] - summed[start], summed[stop] - summed[middle]
    if alpha.min() >= 1:
        log_odds = share_coordinates(builder, np.log(own / other), own, other)
    else:  # any share may prove large
        z = builder.claim(np.zeros(len(own)))
        log_odds = against_few(builder, z, own, other) + np.log(own / other)
    split = np.repeat(np.arange(len(own)), stop - start)
    step = np.concatenate([np.arange(*run) for run in zip(start, stop, strict=True)])
    lower = step < middle[split]
    entries = [
        (log_odds, step[lower], split[lower], np.ones(lower.sum())),
        (softplus(log_odds), step, split, -np.ones(len(step))),
    ]
    logs = Linear(len(alpha), entries=entries)
    builder.add(logs.dot(alpha))  # with the Jacobian
    return logs


def log_simplex(
    builder: Builder, alpha: Floats, weights: Floats | None = None, start: Floats | None = None
) -> Node:
    """Return the logs of a new Dirichlet(alpha) simplex.

    `weights` are about its posterior's concentrations, and `start` its shares if those differ.
    """
    if len(alpha) == 1:
        return ZERO
    weights = alpha if weights is None else weights
    centre = stick_log_odds(weights if start is None else start)
    log_odds = share_coordinates(builder, centre, weights[:-1], weight_beyond(weights))
    log_probabilities = break_sticks(log_odds, len(alpha)).log_probabilities
    builder.add(log_probabilities.dot(alpha))
    return log_probabilities
