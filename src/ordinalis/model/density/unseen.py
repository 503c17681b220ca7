"""Coordinates for levels that nobody chose.

Such a level's share is a beta variable with a shape below 1. Its log odds have a tail that may be
hundreds of units long, and then a wall one unit wide, which no step size suits. So they are made
from a standard normal, by nearly their own quantile function.
"""

import numpy as np

from ordinalis.arrays import Bools, Floats
from ordinalis.engine.functions import log_add_exp, log_one_minus_decay, softplus
from ordinalis.engine.graph import Node
from ordinalis.model.density.target import Builder, in_order
from ordinalis.model.links.cloglog import CLOGLOG
from ordinalis.model.links.probit import PROBIT

UNSEEN = 0.9  # the most answers at a level, the prior's included


def _against_many(builder: Builder, z: Node, own: Floats) -> Node:
    """Return about log(Gamma(own) / own), by the generalised exponential distribution."""
    log_share = -softplus(-PROBIT.log_odds(z))  # exact near 0 too
    power = log_share * (1 / own)
    log_odds = power - log_one_minus_decay(-power)
    value = CLOGLOG.quantile(log_odds)  # log(-log(1 - exp(power)))
    builder.add(log_odds - value, PROBIT.log_density(z) - log_share)
    return value - np.log(own)


def against_few(builder: Builder, z: Node, own: Floats, other: Floats) -> Node:
    """Return about logit(Beta(own, other)) - log(own / other): two exponential tails."""
    below, above = PROBIT.log_below(z), PROBIT.log_above(z)
    builder.add(log_add_exp(-below - np.log(own), -above - np.log(other)), PROBIT.log_density(z))
    meeting = np.log(other / (own + other)) / own - np.log(own / (own + other)) / other
    return below * (1 / own) - above * (1 / other) - meeting


def share_coordinates(
    builder: Builder,
    start: Floats,
    own: Floats,
    other: Floats,
    *,
    gaps: bool = False,
    sure: bool = True,
    hyper: bool = False,
) -> Node:
    """Return new values that vary about `start` as the log odds of Beta(own, other) do.

    With `gaps` they are the logs of gaps between cuts, which grow only as the log of long odds.
    Unless `sure`, predictors may move the wall far from where the shares put it.
    """
    if not gaps:
        sign = np.where(other < own, -1.0, 1.0)
        own, other = np.minimum(own, other), np.maximum(own, other)
    if not sure:
        other = np.minimum(other, UNSEEN)
    unseen: Bools = own < UNSEEN
    # Where the wall may lie anywhere, the data may touch even an unseen level.
    answers = own if sure else np.maximum(own, UNSEEN)
    z = builder.claim(np.where(unseen, 0.0, start), hyper=hyper, answers=answers)
    pieces = [(np.flatnonzero(~unseen), z[np.flatnonzero(~unseen)])]
    for few in (False, True):
        if not (index := np.flatnonzero(unseen & ((other < 1) == few))).size:
            continue
        a, b = own[index], other[index]
        change = (
            against_few(builder, z[index], a, b) if few else _against_many(builder, z[index], a)
        )
        if not gaps:
            change = change * sign[index]
        elif few:
            log_odds = change + np.log(a / b)
            log_gap = CLOGLOG.quantile(log_odds)  # log(softplus(log_odds))
            builder.add(-softplus(-log_odds) - log_gap)
            change = log_gap - np.log(np.log1p(a / b))
        pieces.append((index, change + start[index]))
    return in_order(pieces)
