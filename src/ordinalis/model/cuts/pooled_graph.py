"""The graph of pooled cuts, in coordinates that suit groups with few answers or with many."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.engine.functions import exp, inverse_root, log, log_add_exp, log_gamma, softplus
from ordinalis.engine.graph import ZERO, Node, View
from ordinalis.engine.linear import RunningSums
from ordinalis.model.density.cut_sets import CutValues, Frame, Sets
from ordinalis.model.density.simplex import break_sticks, stick_log_odds, weight_beyond
from ordinalis.model.density.target import FEW_LEVELS, Builder, Shares, coordinates_of
from ordinalis.model.density.unseen import UNSEEN, share_coordinates
from ordinalis.model.families.base import Family
from ordinalis.model.priors.base import ScalarPrior
from ordinalis.model.priors.scalars import scalars

_START_SPREAD = 0.1
# Groups this alike are identical to any data, and beyond it rounding would swamp the density.
_LEAST_SPREAD = 1e-9
_LEAST_SHARE = 1e-100  # keeps the log of a share finite
_LEAST_GAP = 1e-8  # the root of rounding error, which balances that against the change it makes


def _centred_cuts(
    builder: Builder, family: Family, frame: Frame, sets: Sets, log_odds: Node, *, sparse: bool
) -> tuple[CutValues, Node]:
    """Return cuts from sticks broken at the centre of the data, and their baseline's log shares.

    The data fix the probabilities at their own centre well, wherever the baseline lies. This adds
    the Jacobian from the sticks to the baseline probabilities, less the log shares themselves.
    `sparse` shares may be too small for the difference of two cuts to hold.
    """
    sticks = break_sticks(log_odds, int(sets.levels[0]))
    centred = family.from_sticks(sets, sticks)
    if frame.log_stretch is frame.centre is frame.baseline is ZERO:
        return centred, sticks.log_probabilities
    lost = ZERO
    if sparse and family.ordered:
        # Moving the line multiplies a tiny share by the same factor as a merely small one.
        centred = replace(centred, log_gaps=log(centred.gaps + _LEAST_GAP))
        lost = sticks.log_probabilities - family.log_probabilities(centred)
    values = centred.stretched(frame.log_stretch).shifted(frame.centre)
    met = frame.at_baseline(values)
    log_probabilities = family.log_probabilities(met) + lost
    builder.add(sticks.log_probabilities, -family.log_jacobian(centred, sticks.log_probabilities))
    builder.add(frame.log_stretch * log_odds.size)
    builder.add(family.log_jacobian(met, log_probabilities), -log_probabilities.sum())
    return values, log_probabilities


def _stick_weight(weights: Floats) -> Floats:
    """Return roughly the precision of each stick's log odds under Dirichlet(weights)."""
    return weights[:-1] / (1 + np.exp(stick_log_odds(weights)))


def _base_sd(shares: Floats, alpha: Floats, answers: Floats, log_spread: Node) -> Node:
    """Return roughly the posterior sd of the base's sticks, given the spread.

    Alike groups fix the base as well as their answers fix them; a few unlike ones say little.
    """
    strength = exp(-log_spread) * _stick_weight(shares)
    noise = 1 / np.median(answers) / _stick_weight(shares)
    variance = exp(-log(strength + 1.0))  # of a group about the base, which moves it by the rest
    followed = 1.0 - variance
    information = followed * followed * exp(-log(variance + noise)) * len(answers)
    return inverse_root(information + _stick_weight(alpha))


def _log_sides(alpha: Node) -> tuple[Node, Node]:
    """Return the logs of each stick's own concentration, and of the sum of those beyond it."""
    downwards = np.arange(alpha.size - 1, 0, -1)
    return log(alpha[:-1]), log(RunningSums(alpha, downwards - 1, downwards)[1:])


def _stick_shapes(family: Family, frame: Frame, alpha: Node) -> tuple[Node, Node]:
    """Return the beta that each stick nearly follows at the centre, under Dirichlet(alpha).

    From the baseline to the centre a stick's log odds move, but keep about their spread.
    """
    own, beyond = _log_sides(alpha)
    sticks = break_sticks(own - beyond, alpha.size)
    typical = family.from_sticks(Sets(np.array([alpha.size])), sticks)
    centred = typical.shifted(frame.baseline - frame.centre).stretched(ZERO - frame.log_stretch)
    here, past = _log_sides(exp(family.log_probabilities(centred)) + _LEAST_SHARE)
    log_precision = -log_add_exp(-own, -beyond)
    return exp(log_precision + softplus(here - past)), exp(log_precision + softplus(past - here))


def add_pooled_cuts(
    builder: Builder,
    family: Family,
    frame: Frame,
    sets: Sets,
    counts: Floats,
    base_alpha: Floats,
    spread_priors: Sequence[ScalarPrior],
) -> CutValues:
    """Return each group's cuts, and add their prior and that of their population."""
    levels = int(sets.levels[0])
    counts = counts.reshape(-1, levels)
    shares = (counts.sum(axis=0) + base_alpha) / (counts.sum() + base_alpha.sum())

    first, weights = builder.point.size, counts.sum(axis=0) + base_alpha
    # Unlike groups say little of their base, so the answers put no sure wall in its way.
    base_odds = share_coordinates(
        builder,
        stick_log_odds(shares),
        weights[:-1],
        weight_beyond(weights),
        sure=False,
        hyper=True,
    )
    base = View(builder.point, first, levels - 1)
    one_set, sparse = Sets(sets.levels[:1]), bool(base_alpha.min() < 1)
    log_base = _centred_cuts(builder, family, frame, one_set, base_odds, sparse=sparse)[1]
    unit = np.array([_START_SPREAD])
    spread = scalars(builder, spread_priors, unit, positive=True, hyper=True)
    log_spread = log(spread + _LEAST_SPREAD)
    builder.reported |= {"cut_base": exp(log_base), "cut_spread": spread}

    log_odds = builder.claim(stick_log_odds(counts + shares / _START_SPREAD + 1))
    values, log_probabilities = _centred_cuts(builder, family, frame, sets, log_odds, sparse=False)
    alpha = exp(log_base - log_spread) + 1.0
    builder.add(log_base.dot(base_alpha))
    builder.add(log_probabilities.dot(alpha[np.tile(np.arange(levels), sets.count)]))
    builder.add(log_gamma(alpha.sum()) * sets.count, log_gamma(alpha).dot(-sets.count))

    index, stick = coordinates_of(log_odds), np.tile(np.arange(levels - 1), sets.count)
    own, other = _stick_shapes(family, frame, alpha)
    base_sd = _base_sd(shares, base_alpha, counts.sum(axis=1), log_spread)
    if (unseen := np.minimum(weights[:-1], weight_beyond(weights)) < UNSEEN).any():
        base_sd = base_sd * (1.0 * ~unseen) + 1.0 * unseen  # the prior alone sets their width
    builder.shares = Shares(log_odds, own[stick], other[stick], base, base_sd)
    if len(index) > FEW_LEVELS:
        builder.by_level("cuts", index.reshape(sets.count, -1).T)
    return values
