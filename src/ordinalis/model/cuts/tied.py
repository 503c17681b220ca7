"""Cuts whose gaps are tied: all equal, or mirrored around the middle of the scale.

Where cuts are ordered, the outer two keep the induced Dirichlet that free cuts would give them, and
the tied gaps share the span between those as a Dirichlet. The free prior, merely restricted, can be
improper at gaps of zero.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.functions import log
from ordinalis.engine.linear import sum_into
from ordinalis.model.cuts.base import CUTS, Cutpoints, CutRows, Cuts, CutTraining
from ordinalis.model.cuts.free import OwnCutpoints, is_induced_dirichlet
from ordinalis.model.density.cut_sets import CutValues, Sets, positions_within
from ordinalis.model.density.target import Builder
from ordinalis.model.families.base import log_tails
from ordinalis.model.part import PriorDraws
from ordinalis.model.priors.dirichlet import log_dirichlet, log_powers

Spacing = Literal["free", "equidistant", "symmetric"]


@CUTS.register
@dataclass(frozen=True)
class EquidistantCuts(Cuts):
    """Equally spaced cuts."""

    keyword = "equidistant"

    @property
    def method(self) -> str:
        return "The cut points were equally spaced."

    def learn(self, training: CutTraining) -> tuple[Cutpoints, CutRows]:
        return SpacedCutpoints.learn(self, training, spacing="equidistant")


@CUTS.register
@dataclass(frozen=True)
class SymmetricCuts(Cuts):
    """Cuts whose gaps mirror each other around the middle of the scale."""

    keyword = "symmetric"

    @property
    def method(self) -> str:
        return "The cut points were symmetric about the middle of the scale."

    def learn(self, training: CutTraining) -> tuple[Cutpoints, CutRows]:
        return SpacedCutpoints.learn(self, training, spacing="symmetric")


@dataclass(frozen=True, eq=False)
class SpacedCutpoints(OwnCutpoints):
    spacing: Spacing

    @property
    def has_tied_gaps(self) -> bool:
        return self.spacing != "free"

    def gap_classes(self, levels: int) -> Ints:
        gaps = np.arange(levels - 2)
        if self.spacing == "symmetric":
            return np.minimum(gaps, gaps[::-1])
        return np.zeros_like(gaps) if self.spacing == "equidistant" else gaps

    def _repeats_a_gap(self, levels: int) -> bool:
        return len(np.unique(self.gap_classes(levels))) < levels - 2

    def add_induced_prior(self, builder: Builder, values: CutValues, alpha: Floats) -> None:
        sets = values.sets
        if values.log_gaps is None or not self._repeats_a_gap(int(sets.levels.max())):
            super().add_induced_prior(builder, values, alpha)
            return
        wide = np.flatnonzero(sets.levels > 2)
        span = sum_into(len(wide), np.searchsorted(wide, sets.set_of_gap), values.gaps)
        log_span = log(span)
        outer = Sets(np.minimum(sets.levels, 3))
        ends = values.cuts[np.union1d(sets.first, sets.last)]
        # Each level's place among three: the lowest, all the inner ones, and the highest.
        position, levels = positions_within(sets.levels), sets.levels[sets.set_of_level]
        place = np.where(position == levels - 1, np.minimum(levels - 1, 2), np.minimum(position, 1))
        place += outer.level_below[outer.first][sets.set_of_level]
        three = CutValues(outer, ends, span, log_span)
        builder.add(self.family.induced_dirichlet(three, np.bincount(place, alpha)))

        tie, inner = self.ties(sets)[0], alpha[sets.level_below[sets.cut_below] + 1]
        builder.add(values.log_gaps.dot(inner - 1 / np.bincount(tie)[tie]))
        builder.add(log_span.dot(1 - np.bincount(sets.set_of_gap, inner)[wide]))

    def draw_sets(self, drawn: PriorDraws, where: tuple[Ints, ...]) -> Floats:
        groups, levels, rng = where[0].size, where[1].size + 1, drawn.rng
        if not self._repeats_a_gap(levels) or not drawn.priors.of("cut").is_proper:
            return super().draw_sets(drawn, where)
        if not (self.family.ordered and is_induced_dirichlet(drawn.priors)):
            return drawn.cuts_by_nuts().reshape(self.answers.cut_sets, -1, drawn.samples)[where]
        alpha = np.tile(drawn.priors.alpha("cut", levels)[:, None], (groups, 1, drawn.samples))
        classes = self.gap_classes(levels)
        outer = self.family.cuts_of_log_shares(log_dirichlet(rng, _in_three(alpha)))
        first, last = np.split(outer, 2, axis=-2)
        by_class = (np.unique(classes)[:, None] == classes) @ alpha[..., 1:-1, :]
        log_gaps = log_dirichlet(rng, by_class) - np.log(np.bincount(classes))[:, None]
        below, above = np.exp(log_tails(log_gaps[..., classes, :]))
        return np.concatenate([first, first * above + last * below, last], axis=-2)

    def log_induced_prior(self, alpha: Floats, shares: Floats, cuts: Floats) -> Floats:
        if not (self.family.ordered and self._repeats_a_gap(len(alpha))):
            return super().log_induced_prior(alpha, shares, cuts)
        outer = log_powers(_in_three(alpha[:, None])[:, 0] - 1, _in_three(shares))
        classes, spans = self.gap_classes(len(alpha)), np.diff(cuts, axis=0) / (cuts[-1] - cuts[0])
        return outer + log_powers(alpha[1:-1] - 1 / np.bincount(classes)[classes], spans)


def _in_three(values: Floats) -> Floats:
    """Return (..., levels, samples) with the inner levels added together."""
    inner = values[..., 1:-1, :].sum(axis=-2)
    return np.stack([values[..., 0, :], inner, values[..., -1, :]], axis=-2)
