"""The raters, or the prompts, that an expected score is averaged over: each counted once."""

from dataclasses import dataclass, field

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.model.tables import padded
from ordinalis.regression.result import Fit
from ordinalis.tasks.rank.quadrature import Rule, Stratum, strata
from ordinalis.tasks.rank.roles import FEWEST_SAMPLED, Roles, codes, label_count, meetings

# Where an item has met less than this share of the members, its own effects with them say little
# about the whole panel, and the population of effects stands in for them.
_LEAST_MET = 0.25


def answers_are_fresh(fit: Fit, roles: Roles) -> bool:
    """Return whether the score is for new answers, which share no luck with those in the data."""
    if roles.prompt is None:
        return False
    return label_count(fit.design.cells, roles.prompt) >= FEWEST_SAMPLED


def item_generator(fit: Fit, item: int, purpose: int) -> np.random.Generator:
    """Return random numbers that depend on the item alone, so that it scores alike in any block."""
    return np.random.default_rng([fit.draws.samples.seed, item, purpose])


def log_scales(fit: Fit, column: str) -> Floats | None:
    """Return those of a column's members as (members, draws), if the model gives them any."""
    name = f"scale_effect_{column}"
    return fit.draws[name][:, 0] if name in fit.draws else None


class Pairs:
    """The effects of items with the members of one column, where such pairs repeat."""

    def __init__(self, fit: Fit, roles: Roles, column: str) -> None:
        cells, name = fit.design.cells, roles.pair(column)
        self._fit, self._purpose = fit, 1 + roles.panel.index(column)
        self.of_cell, example = meetings(cells, roles.item, column)
        self._item, self._member = codes(cells, roles.item)[example], codes(cells, column)[example]
        self._members = label_count(cells, column)
        self.effects = fit.draws[f"effect_{name}"][:, 0]
        if f"sd_{name}" in fit.draws:
            self.sd = padded(fit.draws[f"sd_{name}"][0])
        else:  # a prior on the effects has replaced their population
            self.sd = padded(np.sqrt(np.mean(np.square(self.effects), axis=0)))
        possible = self._members * label_count(cells, roles.item)
        self.are_mostly_known = len(example) >= _LEAST_MET * possible

    def of(self, items: Ints) -> Floats:
        """Return (members, items, padded draws). Pairs that never met come from the population."""
        out = np.empty((self._members, len(items), len(self.sd)))
        for own, item in zip(out.swapaxes(0, 1), items, strict=True):
            met = slice(*np.searchsorted(self._item, [item, item + 1]))
            if met.stop - met.start < self._members:
                own[:] = item_generator(self._fit, item, self._purpose).standard_normal(own.shape)
                own *= self.sd
            own[self._member[met]] = padded(self.effects[met])
        return out


@dataclass
class Panel:
    """The shifts that the members of one column give an item."""

    shifts: Floats  # (members, draws)
    pairs: Pairs | None
    log_scales: Floats | None = None  # (members, draws), where some are noisier than others
    _shared: dict[tuple[int, bool], list[Stratum]] = field(default_factory=dict)

    @property
    def own_points(self) -> int:
        """The number of shifts that each item needs to itself, or 0 if all share them."""
        return len(self.shifts) if self.pairs and self.pairs.are_mostly_known else 0

    def shared(self, size: int, *, exact: bool) -> list[Stratum]:
        """Return what stands for the members, for an item that met none of them."""
        if (size, exact) not in self._shared:
            found = strata(self.shifts[:, None], self.log_scales, size, exact=exact)
            if self.pairs is not None:
                found = [each.widened(self.pairs.sd, size) for each in found]
            self._shared[size, exact] = found
        return self._shared[size, exact]

    def own(self, items: Ints, size: int, leverage: Floats | None, *, exact: bool) -> list[Stratum]:
        """Return each item's shift with every member, the pair's effect included.

        With the `leverage` of each (member, item) on the score, the effects are luck. A fresh
        answer then keeps the spread and the skew of the item's luck, but not how lucky it was on
        the whole. An item whose luck varies more than most is as much less sure of that.
        """
        assert self.pairs is not None
        effects = self.pairs.of(items)
        if leverage is not None:
            luck = np.einsum("mi,mis->is", leverage / leverage.sum(axis=0), effects)
            spread = np.sqrt(np.einsum("mis,mis->is", effects, effects) / len(effects))
            effects -= luck * spread / self.pairs.sd
        effects += padded(self.shifts)[:, None]
        if self.log_scales is None:
            return [Stratum(Rule.equal(effects))]
        return strata(effects, padded(self.log_scales), size, exact=exact)
