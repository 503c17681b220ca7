"""How each family turns cuts into the probabilities of levels, and back."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.functions import (
    link_functions,
    log,
    log_one_minus_decay,
    log_sum_exp,
    softplus,
)
from ordinalis.engine.graph import Constant, Node, Operand, total
from ordinalis.engine.linear import Linear, RunningSums, placed
from ordinalis.model.density.cut_sets import CutValues, Sets
from ordinalis.model.density.simplex import Sticks, stick_log_odds
from ordinalis.model.density.target import RARE, Builder, in_order
from ordinalis.model.density.unseen import share_coordinates

_WIDEST_LOG_ODDS = 600.0  # past this, some links' quantiles overflow


def log_tails(log_shares: Floats) -> tuple[Floats, Floats]:
    """Return the logs of the shares below and above each cut, given (..., levels, samples)."""
    below = np.logaddexp.accumulate(log_shares[..., :-1, :], axis=-2)
    return below, np.logaddexp.accumulate(log_shares[..., :0:-1, :], axis=-2)[..., ::-1, :]


class Family(ABC):
    """A family with its link. Probabilities are those at location 0 and scale 1."""

    ordered = False

    def __init__(self, link: str) -> None:
        self.link = link_functions(link)
        self.is_logit = link == "logit"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.link.link.name,)

    @abstractmethod
    def log_probabilities(self, values: CutValues) -> Node:
        """Return the log probability of each level of each set."""

    @abstractmethod
    def log_jacobian(self, values: CutValues, log_probabilities: Node) -> Node:
        """Return log |d probabilities / d cuts|, summed over the sets."""

    @abstractmethod
    def _log_odds(self, sets: Sets, sticks: Sticks) -> Node:
        """Return log(F / (1 - F)) at each cut."""

    @abstractmethod
    def _start_log_odds(self, weights: Floats) -> Floats:
        """Return the same for rows of known weights."""

    def start(self, weights: Floats) -> Floats:
        """Return the cuts that give each row of positive weights its shares."""
        log_odds = self._start_log_odds(weights)
        return log_odds if self.is_logit else self.link.quantile.of(log_odds)

    def quantile(self, log_odds: Floats) -> Floats:
        """Return the cuts at which F has these log odds."""
        if self.is_logit:
            return log_odds
        return self.link.quantile.of(log_odds.clip(-_WIDEST_LOG_ODDS, _WIDEST_LOG_ODDS))

    def cuts_of_log_shares(self, log_shares: Floats) -> Floats:
        """Return the cuts that give shares of shape (..., levels, samples), however tiny."""
        return self.quantile(self._drawn_log_odds(log_shares))

    @abstractmethod
    def _drawn_log_odds(self, log_shares: Floats) -> Floats:
        """Return log(F / (1 - F)) at each cut, given such log shares."""

    def claim_unordered(
        self, builder: Builder, sets: Sets, weights: Floats, start: Floats, mode: Ints
    ) -> Node:
        """Return new cuts that need no order, given the levels' weights and each set's mode."""
        # In the cuts' log odds the prior is alike for all links, and it shapes a rare level's.
        if self.is_logit or weights.min() >= RARE:
            return self._claim_about(builder, sets, weights, start, mode)
        log_odds = self._claim_about(builder, sets, weights, self.link.log_odds.of(start), mode)
        cuts = self.link.quantile(log_odds)
        builder.add(log_odds - 2.0 * softplus(log_odds), -self.link.log_density(cuts))
        return cuts

    def _claim_about(
        self, builder: Builder, sets: Sets, weights: Floats, start: Floats, mode: Ints
    ) -> Node:
        own, beyond = weights[sets.level_below], sets.either_side(weights)[1]
        return share_coordinates(builder, start, own, beyond, sure=False)

    def from_sticks(self, sets: Sets, sticks: Sticks) -> CutValues:
        """Return the cuts that give these probabilities."""
        log_odds = self._log_odds(sets, sticks)
        cuts = log_odds if self.is_logit else self.link.quantile(log_odds)
        gaps = cuts[sets.cut_below + 1] - cuts[sets.cut_below]
        return CutValues(sets, cuts, gaps, log(gaps) if self.ordered else None)

    def induced_dirichlet(self, values: CutValues, alpha: Operand) -> Node:
        """Return the log density of cuts whose probabilities are Dirichlet, less its normaliser."""
        log_probabilities = self.log_probabilities(values)
        jacobian = self.log_jacobian(values, log_probabilities)
        return total([log_probabilities.dot(alpha - 1.0), jacobian])


def _sum_before(sets: Sets, by_cut: Node) -> Node:
    """Return, for each level, the sum of the values of its set's cuts below it."""
    above = sets.level_below + 1
    entries = [placed(by_cut, above)]
    return RunningSums(Linear(len(sets.set_of_level), entries=entries), above, above - 1)


class Cumulative(Family):
    """P(y <= k) = F(cut[k])."""

    ordered = True

    def log_probabilities(self, values: CutValues) -> Node:
        sets, cuts, below = values.sets, values.cuts, values.sets.cut_below
        pieces = [(sets.level_below[sets.first], self.link.log_below(cuts[sets.first]))]
        if len(below) and values.log_gaps is not None:
            inner = self.link.log_between(cuts[below], cuts[below + 1], values.log_gaps)
            pieces.append((sets.level_below[below] + 1, inner))
        pieces.append((sets.level_below[sets.last] + 1, self.link.log_above(cuts[sets.last])))
        return in_order(pieces)

    def log_jacobian(self, values: CutValues, log_probabilities: Node) -> Node:
        return self.link.log_density(values.cuts).sum()

    def _log_odds(self, sets: Sets, sticks: Sticks) -> Node:
        return log_one_minus_decay(sticks.hazard) + sticks.hazard

    def _start_log_odds(self, weights: Floats) -> Floats:
        below = np.cumsum(weights[..., :-1], axis=-1)
        return stick_log_odds(weights) + np.log(below / weights[..., :-1])

    def _drawn_log_odds(self, log_shares: Floats) -> Floats:
        below, above = log_tails(log_shares)
        return below - above


class Sequential(Family):
    """P(y = k | y >= k) = F(cut[k])."""

    def _log_reached(self, values: CutValues) -> Node:
        return _sum_before(values.sets, self.link.log_above(values.cuts))

    def log_probabilities(self, values: CutValues) -> Node:
        entries = [placed(self.link.log_below(values.cuts), values.sets.level_below)]
        reached = self._log_reached(values)
        return Linear(reached.size, entries=entries, base=reached)

    def log_jacobian(self, values: CutValues, log_probabilities: Node) -> Node:
        reached = self._log_reached(values)[values.sets.level_below]
        return total([self.link.log_density(values.cuts), reached])

    def _log_odds(self, sets: Sets, sticks: Sticks) -> Node:
        return sticks.log_odds

    def _start_log_odds(self, weights: Floats) -> Floats:
        return stick_log_odds(weights)

    def _drawn_log_odds(self, log_shares: Floats) -> Floats:
        return log_shares[..., :-1, :] - log_tails(log_shares)[1]


class Adjacent(Family):
    """P(y = k | y is k or k + 1) = F(cut[k])."""

    def log_probabilities(self, values: CutValues) -> Node:
        sets = values.sets
        log_ratios = values.cuts if self.is_logit else self.link.log_odds(values.cuts)
        mass = _sum_before(sets, -log_ratios)
        lowest = sets.level_below[sets.first]
        totals = []
        for levels in np.unique(sets.levels):
            alike = np.flatnonzero(sets.levels == levels)
            rows = mass[(np.arange(levels)[:, None] + lowest[alike]).ravel()]
            totals.append((alike, log_sum_exp(rows, len(alike))))
        return mass - in_order(totals)[sets.set_of_level]

    def log_jacobian(self, values: CutValues, log_probabilities: Node) -> Node:
        if self.is_logit:
            return log_probabilities.sum()
        link, cuts = self.link, values.cuts
        slopes = link.log_density(cuts) - link.log_below(cuts) - link.log_above(cuts)
        return total([log_probabilities, slopes])

    def _log_odds(self, sets: Sets, sticks: Sticks) -> Node:
        log_probabilities = sticks.log_probabilities
        return log_probabilities[sets.level_below] - log_probabilities[sets.level_below + 1]

    def _start_log_odds(self, weights: Floats) -> Floats:
        return np.log(weights[..., :-1] / weights[..., 1:])

    def _drawn_log_odds(self, log_shares: Floats) -> Floats:
        return log_shares[..., :-1, :] - log_shares[..., 1:, :]

    def _claim_about(
        self, builder: Builder, sets: Sets, weights: Floats, start: Floats, mode: Ints
    ) -> Node:
        """Return adjacent log ratios, sampled as each level's log odds against the commonest.

        A rare level then moves one coordinate, where it would move two ratios against each other.
        """
        own = np.arange(len(start))
        beyond = sets.position >= mode[sets.set_of_cut]
        ends = np.where(beyond, sets.first[sets.set_of_cut] + mode[sets.set_of_cut], -1)
        inner = np.where(beyond, own > ends, sets.position + 1 < mode[sets.set_of_cut])
        row = np.concatenate([own, own[inner]])
        column = np.concatenate([own, np.where(beyond, own - 1, own + 1)[inner]])
        sign = np.where(beyond, -1.0, 1.0)
        weight = np.concatenate([sign, -sign[inner]])
        common = weights[sets.level_below[sets.first] + mode][sets.set_of_cut]
        change = share_coordinates(
            builder, 0 * start, weights[sets.level_below + beyond], common, sure=False
        )
        return Linear(len(start), entries=[(change, row, column, weight)], base=Constant(start))


FAMILIES: dict[str, type[Family]] = {
    "cumulative": Cumulative,
    "sequential": Sequential,
    "adjacent": Adjacent,
}
