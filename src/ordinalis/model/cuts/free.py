"""Cuts that are parameters in their own right, which no population ties together."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.functions import exp, log, log_add_exp, log_one_minus_decay
from ordinalis.engine.graph import ZERO, Constant, Node
from ordinalis.model.cuts.base import CUTS, Cutpoints, CutRows, Cuts, CutTraining
from ordinalis.model.cuts.placing import placed
from ordinalis.model.density.cut_sets import CutValues, Frame, Sets
from ordinalis.model.density.target import FEW_LEVELS, Builder
from ordinalis.model.density.unseen import share_coordinates
from ordinalis.model.families.base import Family
from ordinalis.model.part import PriorDraws
from ordinalis.model.priors.assignment import Parameter, Priors
from ordinalis.model.priors.dirichlet import log_dirichlet, log_powers
from ordinalis.model.priors.scalars import add_priors, draw_scalar, log_density_at
from ordinalis.model.tables import Values

_LARGEST_BLOCK = 12  # cuts of one set that are whitened together
_MOST_DENSE_GAPS = 200
_TAIL_UNIT = 2 / np.pi  # Cauchy's quantile tends to this times sinh(log odds)
_LEAST_STEP = 1e-100


@CUTS.register
@dataclass(frozen=True)
class FreeCuts(Cuts):
    """One set of cuts, constrained only by their order. The default."""

    keyword = "free"

    @property
    def label(self) -> str:
        return "free cuts"

    def learn(self, training: CutTraining) -> tuple[Cutpoints, CutRows]:
        return OwnCutpoints.learn(self, training)


@dataclass(frozen=True, eq=False)
class OwnCutpoints(Cutpoints):
    """Each set has an induced Dirichlet prior, or one scalar prior on each of its cuts."""

    def parameters(self) -> Iterator[Parameter]:
        sizes = sorted({len(scale.labels) for scale in self.answers.scales})
        defaults = {levels: self.defaults.cut(levels) for levels in sizes}
        yield Parameter(self.cut_variable(), ("cuts", "any number"), default_by_size=defaults)
        yield self.baseline_parameter()

    def add_cuts(
        self, builder: Builder, priors: Priors, frame: Frame, sets: Sets, counts: Floats
    ) -> CutValues:
        alpha, first = concentrations(priors, sets), builder.point.size
        weights = counts + (0.5 if alpha is None else alpha)
        ties = self.ties(sets) if self.has_tied_gaps else None
        values, owner = claim_cuts(builder, self.family, sets, weights, ties)
        declare_blocks(builder, np.arange(first, builder.point.size), owner)
        values = values.stretched(frame.log_stretch)
        if frame.log_stretch is not ZERO:
            builder.add(frame.log_stretch * len(owner))
        if alpha is None:
            add_priors(builder, [priors.of("cut")], values.cuts + frame.origin)
        else:
            self.add_induced_prior(builder, frame.at_baseline(values), alpha)
        return values

    def ties(self, sets: Sets) -> tuple[Ints, Ints]:
        """Return the parameter behind each gap, and the set of each such parameter."""
        by_size = {levels: self.gap_classes(levels) for levels in set(sets.levels.tolist())}
        classes = [by_size[levels] for levels in sets.levels.tolist()]
        distinct = np.array([each.max(initial=-1) + 1 for each in classes])
        tie = (np.cumsum(distinct) - distinct)[sets.set_of_gap] + np.concatenate(classes)
        return tie, np.repeat(np.arange(sets.count), distinct)

    def add_induced_prior(self, builder: Builder, values: CutValues, alpha: Floats) -> None:
        """Add the induced Dirichlet of cuts as the baseline respondent meets them."""
        builder.add(self.family.induced_dirichlet(values, alpha))

    def draw_prior(self, drawn: PriorDraws) -> None:
        answers, is_induced = self.answers, is_induced_dirichlet(drawn.priors)
        location = self.location.at_baseline(drawn.values, drawn.samples) * is_induced
        out = np.full((answers.cut_sets, len(answers.boundaries), drawn.samples), np.nan)
        for groups in answers.groups_by_scale():
            where = np.ix_(groups, answers.boundary_positions(groups[0]))
            out[where] = placed(self.family, self.draw_sets(drawn, where), location)
        drawn.values["cut"] = out

    def draw_sets(self, drawn: PriorDraws, where: tuple[Ints, ...]) -> Floats:
        """Return the cuts at `where` in (sets, boundaries), which share one scale."""
        groups, cuts = (each.size for each in where)
        if is_induced_dirichlet(drawn.priors):
            alpha = drawn.priors.alpha("cut", cuts + 1)[:, None]
            shares = log_dirichlet(drawn.rng, np.tile(alpha, (groups, 1, drawn.samples)))
            return self.family.cuts_of_log_shares(shares)
        each = draw_scalar(drawn.rng, "cut", drawn.priors.of("cut"), (groups, cuts, drawn.samples))
        return np.sort(each, axis=1) if self.family.ordered else each

    def log_prior(self, priors: Priors, values: Values) -> Iterator[Floats]:
        answers, samples = self.answers, values["cut"].shape[-1]
        if not is_induced_dirichlet(priors):
            cuts = values["cut"].reshape(-1, samples)
            yield log_density_at([priors.of("cut")], cuts[~np.isnan(cuts[:, 0])])
            return
        shares = values["baseline"].reshape(answers.cut_sets, -1, samples)
        by_set, total = values["cut"].reshape(answers.cut_sets, -1, samples), np.zeros(samples)
        for group in range(answers.cut_sets):
            own = shares[group, answers.level_positions(group)]
            alpha = priors.alpha("cut", len(own))
            total += self.log_induced_prior(
                alpha, own, by_set[group, answers.boundary_positions(group)]
            )
        yield total

    def log_induced_prior(self, alpha: Floats, shares: Floats, cuts: Floats) -> Floats:
        """Return the Dirichlet's terms for one set of cuts, given its baseline's shares."""
        return log_powers(alpha - 1, shares)


def claim_cuts(
    builder: Builder,
    family: Family,
    sets: Sets,
    weights: Floats,
    ties: tuple[Ints, Ints] | None = None,
) -> tuple[CutValues, Ints]:
    """Return new cuts, and the set of each of their coordinates. Only the Jacobian is added.

    `weights` are the answers at each level, the prior's included. Cuts that are ordered, or that
    have `OwnCutpoints.ties`, are made of an anchor and gaps.
    """
    start, median, mode = _by_set(sets, family, weights)
    if ties is None and not family.ordered:
        cuts = family.claim_unordered(builder, sets, weights, start, mode)
        gaps = cuts[sets.cut_below + 1] - cuts[sets.cut_below]
        return CutValues(sets, cuts, gaps), sets.set_of_cut
    tie, owner = ties or (np.arange(len(sets.set_of_gap)), sets.set_of_gap)
    anchors = builder.claim(start[sets.first + median])
    is_stretched = family.ordered and family.link.has_heavy_tails and ties is None
    is_stretched &= len(tie) > 0
    if is_stretched:
        start = np.arcsinh((start - start[sets.first + median][sets.set_of_cut]) / _TAIL_UNIT)
    widths = np.bincount(tie, np.diff(start)[sets.cut_below]) / np.bincount(tie)
    if family.ordered:
        inner = sets.level_below[sets.cut_below] + 1
        rises = sets.position[sets.cut_below] >= median[sets.set_of_gap]
        below, above = sets.either_side(weights)
        outer = np.where(rises, above[sets.cut_below + 1], below[sets.cut_below])
        own, other = (np.bincount(tie, each).astype(float) for each in (weights[inner], outer))
        free = share_coordinates(builder, np.log(widths), own, other, gaps=True)
        log_gaps = free[tie]
        gaps = exp(log_gaps)
        builder.add(free)  # the Jacobian of the gaps
    else:
        gaps, log_gaps = builder.claim(widths)[tie], None
    if is_stretched:
        values = _with_long_tails(builder, sets, median, free).shifted(anchors[sets.set_of_cut])
    else:
        values = CutValues(sets, sets.spread(anchors, median, gaps), gaps, log_gaps)
    return values, np.concatenate([np.arange(sets.count), owner])


def _with_long_tails(builder: Builder, sets: Sets, median: Ints, log_steps: Node) -> CutValues:
    """Return cuts at sinh of some steps outwards from the median, and add the Jacobian.

    Under a heavy-tailed link a cut grows as its odds do. The steps then behave as a logit's gaps.
    """
    steps, zeros = exp(log_steps), Constant(np.zeros(sets.count))
    place = sets.spread(zeros, median, steps)
    builder.add(log_add_exp(place, -place))
    # sinh(b) - sinh(a) = 2 cosh((a + b) / 2) sinh((b - a) / 2), in logs that keep a tiny step.
    middle, floored = place[sets.cut_below] + 0.5 * steps, steps + _LEAST_STEP
    log_sinh = 0.5 * steps + log_one_minus_decay(floored) - log(floored) + log_steps
    log_gaps = log_add_exp(middle, -middle) + log_sinh + np.log(_TAIL_UNIT / 2)
    gaps = exp(log_gaps)
    return CutValues(sets, sets.spread(zeros, median, gaps), gaps, log_gaps)


def is_induced_dirichlet(priors: Priors) -> bool:
    """Return whether the prior on `cut` is about the set as a whole, and not about each cut."""
    return "cuts" in priors.of("cut").suits


def concentrations(priors: Priors, sets: Sets) -> Floats | None:
    """Return those of every level of every set, or None under a scalar prior."""
    if not is_induced_dirichlet(priors):
        return None
    alpha = {levels: priors.alpha("cut", levels) for levels in set(sets.levels.tolist())}
    return np.concatenate([alpha[levels] for levels in sets.levels.tolist()])


def _by_set(sets: Sets, family: Family, weights: Floats) -> tuple[Floats, Ints, Ints]:
    """Return the starting cuts, and each set's best-known cut and most common level."""
    cuts = np.empty(len(sets.set_of_cut))
    median, mode = np.empty((2, sets.count), dtype=np.intp)
    for levels in np.unique(sets.levels):
        alike = sets.levels == levels
        rows = weights[alike[sets.set_of_level]].reshape(-1, levels)
        cuts[alike[sets.set_of_cut]] = family.start(rows).ravel()
        below = np.cumsum(rows, axis=1)
        median[alike] = np.abs(2 * below[:, :-1] - below[:, -1:]).argmin(axis=1)
        mode[alike] = rows.argmax(axis=1)
    return cuts, median, mode


def declare_blocks(builder: Builder, index: Ints, owner: Ints) -> None:
    """Tell the builder which of many cut coordinates, each with its set, can be taken apart."""
    if len(index) <= FEW_LEVELS:
        return
    sizes = np.bincount(owner)
    by_set = index[np.argsort(owner, kind="stable")]
    for size in np.unique(sizes):
        rows = by_set[np.repeat(sizes == size, sizes)].reshape(-1, size)
        if size <= _LARGEST_BLOCK:
            builder.by_level(("cuts", size), rows.T)
        elif rows.size > _MOST_DENSE_GAPS:
            # The Hessian of many cuts is banded, and that of their gaps is nearly diagonal.
            builder.by_level(("gaps", size), rows[:, 1:].reshape(1, -1))
