"""Cuts whose ends are known, which put estimates in the answers' units (Liddell and Kruschke)."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from ordinalis.advice import argument
from ordinalis.arrays import Floats
from ordinalis.engine.functions import exp, log
from ordinalis.engine.graph import ZERO, Constant, Node, as_node
from ordinalis.errors import FormulaError
from ordinalis.io.levels.scales import Scale
from ordinalis.model.cuts.base import CUTS, Cutpoints, CutRows, Cuts, CutTraining, LatentUnits
from ordinalis.model.cuts.free import (
    OwnCutpoints,
    concentrations,
    declare_blocks,
    is_induced_dirichlet,
)
from ordinalis.model.cuts.placing import separated
from ordinalis.model.density.cut_sets import CutValues, Frame, Sets
from ordinalis.model.density.simplex import log_simplex
from ordinalis.model.density.target import Builder
from ordinalis.model.families.base import Family, log_tails
from ordinalis.model.part import PriorDraws
from ordinalis.model.priors.assignment import Parameter, Priors
from ordinalis.model.priors.dirichlet import log_dirichlet, log_powers
from ordinalis.model.priors.flat import Flat
from ordinalis.model.priors.scalars import add_priors, draw_scalar
from ordinalis.model.tables import ByName

_LOGISTIC_PER_NORMAL = 1.7  # a logistic of scale 1 is close to a normal with this sd


@CUTS.register
@dataclass(frozen=True)
class PinnedCuts(Cuts):
    """The first and last cuts are known, so estimates are in the units of the answers.

    By default each lies midway between its two levels: 1.5 and 4.5 for answers from 1 to 5, or 5
    and 95 for 0, 10, ..., 100. The location and the log scale then each have an intercept. Needs
    three levels or more.
    """

    first: float | None = None
    last: float | None = None

    keyword = "pinned"
    least_levels = 3
    sets_units = True

    def __post_init__(self) -> None:
        ends: Any = (self.first, self.last)
        if ends == (None, None):
            return
        if not all(isinstance(end, Real) and math.isfinite(end) for end in ends) or (
            ends[0] >= ends[1]
        ):
            raise FormulaError(f"PinnedCuts takes no numbers, or two that increase, not {ends}.")

    def ends(self, scores: Sequence[float]) -> tuple[float, float]:
        """Return the two cuts, given each level's number."""
        if self.first is not None and self.last is not None:
            return float(self.first), float(self.last)
        if scores[0] > scores[-1]:  # cuts must increase, so a reversed scale is mirrored
            scores = [scores[0] + scores[-1] - score for score in scores]
        return (scores[0] + scores[1]) / 2, (scores[-2] + scores[-1]) / 2

    @property
    def label(self) -> str:
        return "PinnedCuts()" if self.first is None else repr(self)

    @property
    def method(self) -> str:
        return "The first and last cut points were pinned."

    def check(self, family: Family) -> None:
        if not family.ordered:
            raise FormulaError(
                f"Pinned cuts need the cumulative family: the cuts of the {family.name} family do "
                f"not lie on one latent line. Leave out either {argument('cuts')} or "
                f"{argument('family')}."
            )

    def latent_units(self, scale: Scale, link_width: float) -> LatentUnits:
        (first, last), levels = self.ends(scale.scores), len(scale.labels)
        # Answers commonly spread over about a quarter of their scale.
        spread = (last - first) / (levels - 2) * levels / 4
        log_scale = math.log(spread / (_LOGISTIC_PER_NORMAL * link_width))
        return LatentUnits(spread, (first + last) / 2, log_scale)

    def learn(self, training: CutTraining) -> tuple[Cutpoints, CutRows]:
        return _PinnedCutpoints.learn(self, training)


@dataclass(frozen=True, eq=False)
class _PinnedCutpoints(OwnCutpoints):
    """An induced Dirichlet here is the free prior of the inner cuts, given the outer two."""

    request: PinnedCuts

    @property
    def pins(self) -> tuple[float, float]:
        return self.request.ends(self.answers.scales[0].scores)

    @property
    def log_unit(self) -> Node:
        step = (self.pins[1] - self.pins[0]) / (len(self.answers.levels) - 2)
        return ZERO if step == 1 else Constant(np.log([step]))

    def parameters(self) -> Iterator[Parameter]:
        is_end = np.zeros(len(self.answers.boundaries), dtype=bool)
        is_end[[0, -1]] = True
        default = {len(self.answers.levels): Flat()}
        variable = self.cut_variable(constant=is_end)
        yield Parameter(variable, ("cuts", "any number"), default_by_size=default)
        yield self.baseline_parameter()

    def add_cuts(
        self, builder: Builder, priors: Priors, frame: Frame, sets: Sets, counts: Floats
    ) -> CutValues:
        inner, first, family = int(sets.levels[0]) - 2, builder.point.size, self.family
        lowest, highest = self.pins
        widths = np.diff(family.start(counts + 0.5))
        log_shares = log_simplex(builder, np.ones(inner), counts[1:-1] + 1, widths)
        log_gaps = log_shares + np.log(highest - lowest)
        declare_blocks(builder, np.arange(first, builder.point.size), np.zeros(inner - 1, np.intp))
        gaps = exp(log_gaps)
        rising = sets.spread(as_node(lowest), np.zeros(1, np.intp), gaps)
        # The last cut is set, not summed, so that it is exact.
        keep = np.r_[np.ones(inner), 0]
        values = CutValues(sets, rising * keep + (1 - keep) * highest, gaps, log_gaps)
        alpha = concentrations(priors, sets)
        if alpha is None:
            add_priors(builder, [priors.of("cut")], values.cuts)
        elif inner > 1:
            met = frame.at_baseline(values)
            log_inner = family.log_probabilities(met)[1:-1]
            builder.add(log_inner.dot(alpha[1:-1] - 1), family.link.log_density(met.cuts[1:-1]))
            inside = family.link.log_between(met.cuts[0], met.cuts[-1], log(met.gaps.sum()))
            builder.add(inside * (1 - alpha[1:-1].sum()), frame.log_baseline_scale * (1 - inner))
        return values

    def baseline_line(self, values: ByName, samples: int) -> tuple[Floats, Floats]:
        log_scale = self.scale.at_baseline(values, samples)
        return self.location.at_baseline(values, samples), np.exp(log_scale)

    def draw_prior(self, drawn: PriorDraws) -> None:
        (lowest, highest), levels = self.pins, len(self.answers.levels)
        if is_induced_dirichlet(drawn.priors):
            inner = self._draw_between(drawn)
        else:
            shape, prior = (levels - 3, drawn.samples), drawn.priors.of("cut")
            inner = np.sort(draw_scalar(drawn.rng, "cut", prior, shape, lowest, highest), axis=0)
        ends = np.full((2, drawn.samples), [[lowest], [highest]])
        cuts = separated(np.vstack([ends[0], inner.clip(lowest, highest), ends[1]]))
        # Parting them upwards may have moved the last, so they are parted downwards from it too.
        cuts[-1] = highest
        drawn.values["cut"] = -separated(-cuts[::-1])[::-1]

    def _draw_between(self, drawn: PriorDraws) -> Floats:
        link, (location, scale) = self.family.link, self.baseline_line(drawn.values, drawn.samples)
        first, last = ((pin - location) / scale for pin in self.pins)
        alpha = drawn.priors.alpha("cut", len(self.answers.levels))[1:-1, None]
        inside = link.log_between.of(first, last, np.log(last - first))
        below, above = log_tails(log_dirichlet(drawn.rng, np.tile(alpha, drawn.samples)) + inside)
        below = np.logaddexp(below, link.log_below.of(first))
        above = np.logaddexp(above, link.log_above.of(last))
        return location + scale * self.family.quantile(below - above)

    def log_induced_prior(self, alpha: Floats, shares: Floats, cuts: Floats) -> Floats:
        return log_powers(alpha[1:-1] - 1, shares[1:-1] / shares[1:-1].sum(axis=0))
