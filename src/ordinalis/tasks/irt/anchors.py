"""Which items function differently, and which anchor the groups to one scale.

A pilot fit frees every item's shift and loading in every group. In its normal approximation, fixing
any of those at 0 is conditioning, and the Bayes factor for freeing one is a ratio of two normal
densities (Savage and Dickey's).
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from ordinalis.arrays import Bools, Floats, Ints

PRIOR_CHANCE = 0.2  # that a given shift or loading differs in a given group


@dataclass(frozen=True)
class Evidence:
    """On each departure, given which of the others are free."""

    mean: Floats  # if it were free
    sd: Floats
    chance: Floats  # that it is not 0


def choose_free(
    mean: Floats, covariance: Floats, prior_sd: Floats, team: Ints
) -> tuple[Bools, Evidence]:
    """Free the departure with the most evidence, or fix the one with the least, until none gains.

    Those of a `team` can all trade off against one group's mean or sd of one trait. So most of them
    must stay fixed, and the explanation with the fewest departures is the one that is found.
    """
    precision = np.linalg.inv(covariance)
    weighted, free = precision @ mean, np.zeros(len(mean), bool)
    for _ in range(2 * len(mean)):
        centre, variance = _each_freed(precision, weighted, free)
        log_odds = (centre**2 / variance + np.log(variance / prior_sd**2)) / 2 + logit(PRIOR_CHANCE)
        has_room = (2 * (np.bincount(team, free) + 1) < np.bincount(team))[team]
        gain = np.where(free, -log_odds, log_odds * has_room)
        if not gain.max() > 0:
            break
        free[gain.argmax()] ^= True
    return free, Evidence(centre, np.sqrt(variance), expit(log_odds))


def _each_freed(precision: Floats, weighted: Floats, free: Bools) -> tuple[Floats, Floats]:
    """Return the mean and variance of each, when it and those in `free` are not fixed at 0."""
    covariance = np.linalg.inv(precision[np.ix_(free, free)])
    mean, ties = covariance @ weighted[free], precision[:, free]
    left = np.diagonal(precision) - ((ties @ covariance) * ties).sum(axis=1)
    variance = 1 / np.where(free, 1, left)
    centre = (weighted - ties @ mean) * variance
    centre[free], variance[free] = mean, np.diagonal(covariance)
    return centre, variance
