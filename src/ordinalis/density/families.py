"""How each family turns cuts into the probabilities of levels, and back."""

from abc import ABC, abstractmethod

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.density.cut_sets import CutValues, Sets
from ordinalis.density.simplex import Sticks, stick_log_odds
from ordinalis.density.target import in_order
from ordinalis.kernels.functions import (
    link_functions,
    log,
    log_one_minus_decay,
    log_sum_exp,
)
from ordinalis.kernels.graph import Node, Operand, total
from ordinalis.kernels.linear import Linear, RunningSums, placed


class Family(ABC):
    """A family with its link. Probabilities are those at location 0 and scale 1."""

    ordered = False

    def __init__(self, link: str) -> None:
        self.link = link_functions(link)
        self.is_logit = link == "logit"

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


FAMILIES: dict[str, type[Family]] = {
    "cumulative": Cumulative,
    "sequential": Sequential,
    "adjacent": Adjacent,
}
