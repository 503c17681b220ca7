"""What every family answers: how cuts give the probabilities of levels, and back."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, TypeVar

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.functions import log, softplus
from ordinalis.engine.graph import Node, Operand, total
from ordinalis.engine.instructions import Kernel
from ordinalis.engine.linear import Linear, RunningSums, placed
from ordinalis.model.density.cut_sets import CutValues, Sets
from ordinalis.model.density.simplex import Sticks
from ordinalis.model.density.target import RARE, Builder
from ordinalis.model.density.unseen import share_coordinates
from ordinalis.model.families.cell_graph import CellGraph, LogLikelihood
from ordinalis.model.links.base import Link

_WIDEST_LOG_ODDS = 600.0  # past this, some links' quantiles overflow


def log_tails(log_shares: Floats) -> tuple[Floats, Floats]:
    """Return the logs of the shares below and above each cut, given (..., levels, samples)."""
    below = np.logaddexp.accumulate(log_shares[..., :-1, :], axis=-2)
    return below, np.logaddexp.accumulate(log_shares[..., :0:-1, :], axis=-2)[..., ::-1, :]


@dataclass(frozen=True)
class Family(ABC):
    """A family with its link. F(cut[k]) is the chance of the lower side of a comparison at cut k.

    Where cuts and probabilities are converted, the location is 0 and the scale is 1.
    """

    link: Link

    name: ClassVar[str]
    # Whether the cuts slice one latent line, P(y <= k) = F(cut[k]), and so must be in order.
    ordered: ClassVar[bool] = False
    # Whether each side of the comparison holds all the levels beyond the cut, or only the nearest.
    pools_lower_levels: ClassVar[bool]
    pools_higher_levels: ClassVar[bool]

    label: ClassVar[str]  # in a methods section: "a ... ordinal model"
    item_model: ClassVar[str]  # its name in item response theory
    # The event whose odds an effect multiplies: at any cut; the same on a scale that counts down
    # to its {end}; and at the cut between the levels {below} and {above}, with {all_above} beyond.
    event: ClassVar[str]
    event_counting_down: ClassVar[str]
    event_at_cut: ClassVar[str]

    @property
    def has_proportional_odds(self) -> bool:
        """Whether an effect multiplies the odds of exceeding every level alike."""
        return self.ordered and self.link.gives_log_odds

    @property
    def has_proportional_hazards(self) -> bool:
        """Whether exp(-effect) is a hazard ratio, in a model without a scale."""
        return self.pools_higher_levels and self.link.gives_log_hazard

    @property
    def predicts_by_odds(self) -> bool:
        """Whether `levels_kernel` has the short cut `by_odds`."""
        return False

    @abstractmethod
    def log_likelihood(self, graph: CellGraph) -> LogLikelihood:
        """Return the cost of each cell, and what builds the log likelihood of a chunk of them."""

    @abstractmethod
    def levels_kernel(self, by_odds: bool) -> Kernel:
        """Return `chances.levels_kernel`, filled in. Cache it, so that it is compiled once."""

    @abstractmethod
    def range_kernel(self) -> Kernel:
        """Return `chances.range_kernel`, likewise."""

    @abstractmethod
    def steepness(self, levels: int) -> float:
        """Return how many times faster than F the chances can turn as the location moves."""

    @abstractmethod
    def log_probabilities(self, values: CutValues) -> Node:
        """Return the log probability of each level of each set."""

    @abstractmethod
    def log_jacobian(self, values: CutValues, log_probabilities: Node) -> Node:
        """Return log |d probabilities / d cuts|, summed over the sets."""

    @abstractmethod
    def _log_odds(self, sets: Sets, sticks: Sticks) -> Node:
        """Return log(F / (1 - F)) at each cut, given the levels' probabilities as nodes."""

    @abstractmethod
    def _start_log_odds(self, weights: Floats) -> Floats:
        """Return log(F / (1 - F)) at each cut, given rows of positive weights for the levels."""

    def start(self, weights: Floats) -> Floats:
        """Return the cuts that give each row of positive weights its shares."""
        log_odds = self._start_log_odds(weights)
        return log_odds if self.link.gives_log_odds else self.link.quantile.of(log_odds)

    def quantile(self, log_odds: Floats) -> Floats:
        """Return the cuts at which F has these log odds."""
        if self.link.gives_log_odds:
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
        if self.link.gives_log_odds or weights.min() >= RARE:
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
        cuts = log_odds if self.link.gives_log_odds else self.link.quantile(log_odds)
        gaps = cuts[sets.cut_below + 1] - cuts[sets.cut_below]
        return CutValues(sets, cuts, gaps, log(gaps) if self.ordered else None)

    def induced_dirichlet(self, values: CutValues, alpha: Operand) -> Node:
        """Return the log density of cuts whose probabilities are Dirichlet, less its normaliser."""
        log_probabilities = self.log_probabilities(values)
        jacobian = self.log_jacobian(values, log_probabilities)
        return total([log_probabilities.dot(alpha - 1.0), jacobian])


def sum_before(sets: Sets, by_cut: Node) -> Node:
    """Return, for each level, the sum of the values of its set's cuts below it."""
    above = sets.level_below + 1
    entries = [placed(by_cut, above)]
    return RunningSums(Linear(len(sets.set_of_level), entries=entries), above, above - 1)


FAMILIES: dict[str, type[Family]] = {}
Kind = TypeVar("Kind", bound=type[Family])


def register(kind: Kind) -> Kind:
    """Make a family available by its name. Use it as a decorator."""
    FAMILIES[kind.name] = kind
    return kind
