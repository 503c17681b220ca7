"""Probability vectors from stick-breaking log odds, in which a Dirichlet has independent parts."""

from dataclasses import dataclass

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.engine.functions import softplus
from ordinalis.engine.graph import ZERO, Node
from ordinalis.engine.linear import Linear, cumsum
from ordinalis.model.density.target import Builder
from ordinalis.model.density.unseen import against_few, share_coordinates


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


def sparse_log_simplex(builder: Builder, alpha: Floats) -> Node:
    """Return the logs of a new Dirichlet(alpha) simplex, any share of which may prove large."""
    if alpha.min() >= 1 or len(alpha) == 1:
        return log_simplex(builder, alpha)
    own, other = alpha[:-1], weight_beyond(alpha)
    z = builder.claim(np.zeros(len(own)))
    return _dirichlet(builder, against_few(builder, z, own, other) + np.log(own / other), alpha)


def _dirichlet(builder: Builder, log_odds: Node, alpha: Floats) -> Node:
    log_probabilities = break_sticks(log_odds, len(alpha)).log_probabilities
    builder.add(log_probabilities.dot(alpha))
    return log_probabilities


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
    return _dirichlet(builder, log_odds, alpha)
