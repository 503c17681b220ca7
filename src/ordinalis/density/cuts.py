"""Cuts that are parameters in their own right: free, structured, separate or pinned."""

from dataclasses import dataclass

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.data.design import Design
from ordinalis.density.cut_sets import CutValues, Sets, positions_within
from ordinalis.density.families import Adjacent, Family
from ordinalis.density.scalars import add_priors
from ordinalis.density.simplex import log_simplex
from ordinalis.density.target import FEW_LEVELS, RARE, Builder
from ordinalis.density.unseen import share_coordinates
from ordinalis.kernels.functions import exp, log, softplus
from ordinalis.kernels.graph import ZERO, Constant, Node, as_node
from ordinalis.kernels.linear import Linear, sum_into
from ordinalis.spec.cuts import Spacing, spacing
from ordinalis.spec.priors import InducedDirichlet

_LARGEST_BLOCK = 12
_MOST_DENSE_GAPS = 200


@dataclass(frozen=True)
class Frame:
    """Where the rest of the model puts the latent line, against the cuts that the likelihood uses.

    Cuts are sampled in units of exp(log_stretch), the typical scale. Otherwise a scale that is
    poorly known would bend the posterior into a curved ridge.
    """

    log_stretch: Node = ZERO
    centre: Node = ZERO  # the mean location of the data, where few parameters can move it far
    baseline: Node = ZERO  # the baseline respondent's location
    log_baseline_scale: Node = ZERO
    origin: Node = ZERO  # added to the cuts to undo the centring of the predictors

    def at_baseline(self, values: CutValues) -> CutValues:
        """Return the cuts as the baseline respondent meets them."""
        sharpness = ZERO - self.log_baseline_scale
        return values.shifted(ZERO - self.baseline).stretched(sharpness)


def answer_counts(design: Design) -> tuple[Sets, Floats]:
    """Return the sets of cuts, and the answers at each level. A range is spread evenly."""
    encoding, cells = design.encoding, design.cells
    groups = range(max(1, len(encoding.cut_groups)))
    sets = Sets(np.array([len(encoding.scale_of(group).labels) for group in groups]))
    lowest, size = sets.level_below[sets.first][design.cut_group], len(sets.set_of_level) + 1
    share = cells.count / (cells.high - cells.low + 1)
    change = np.bincount(lowest + cells.low, share, size)
    change -= np.bincount(lowest + cells.high + 1, share, size)
    return sets, np.maximum(np.cumsum(change)[:-1], 0)


def _concentrations(design: Design, sets: Sets) -> Floats | None:
    if not isinstance(design.priors.of("cut"), InducedDirichlet):
        return None
    alpha = {levels: design.priors.alpha("cut", levels) for levels in set(sets.levels.tolist())}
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


def _ties(sets: Sets, kind: Spacing) -> tuple[Ints, Ints]:
    """Return the parameter behind each gap, and the set of each such parameter."""
    gaps = sets.levels - 2
    position = positions_within(gaps)
    if kind == "equidistant":
        position, gaps = 0 * position, np.minimum(gaps, 1)
    elif kind == "symmetric":
        position, gaps = np.minimum(position, gaps[sets.set_of_gap] - 1 - position), (gaps + 1) // 2
    tie = (np.cumsum(gaps) - gaps)[sets.set_of_gap] + position
    return tie, np.repeat(np.arange(sets.count), gaps)


def _declare_blocks(builder: Builder, index: Ints, owner: Ints) -> None:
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


def own_cuts(builder: Builder, design: Design, family: Family, frame: Frame) -> CutValues:
    """Return cuts that no population ties together, and add their prior."""
    sets, counts = answer_counts(design)
    alpha, kind = _concentrations(design, sets), spacing(design.spec.cuts)
    weights = counts + (0.5 if alpha is None else alpha)
    start, median, mode = _by_set(sets, family, weights)
    tie, owner = _ties(sets, kind)
    first = builder.point.size
    if family.ordered or kind != "free":
        anchors = builder.claim(start[sets.first + median])
        widths = np.bincount(tie, np.diff(start)[sets.cut_below]) / np.bincount(tie)
        if family.ordered:
            inner = sets.level_below[sets.cut_below] + 1
            rises = sets.position[sets.cut_below] >= median[sets.set_of_gap]
            below, above = sets.either_side(weights)
            outer = np.where(rises, above[sets.cut_below + 1], below[sets.cut_below])
            own, other = (np.bincount(tie, each).astype(float) for each in (weights[inner], outer))
            free = share_coordinates(builder, np.log(widths), own, other, gaps=True)
        else:
            free = builder.claim(widths)
        log_gaps = free[tie] if family.ordered else None
        gaps = free[tie] if log_gaps is None else exp(log_gaps)
        values = CutValues(sets, sets.spread(anchors, median, gaps), gaps, log_gaps)
        if family.ordered:
            builder.add(free)
        owner = np.concatenate([np.arange(sets.count), owner])
    else:
        cuts = _unordered(builder, family, sets, weights, start, mode)
        values = CutValues(sets, cuts, cuts[sets.cut_below + 1] - cuts[sets.cut_below])
        owner = sets.set_of_cut
    _declare_blocks(builder, np.arange(first, builder.point.size), owner)
    values = values.stretched(frame.log_stretch)
    if frame.log_stretch is not ZERO:
        builder.add(frame.log_stretch * len(owner))

    if alpha is None:
        add_priors(builder, [design.priors.of("cut")], values.cuts + frame.origin)
    elif family.ordered and tie.size and tie.max() + 1 < tie.size:
        _add_structured_prior(builder, family, frame.at_baseline(values), alpha, tie)
    else:
        builder.add(family.induced_dirichlet(frame.at_baseline(values), alpha))
    return values


def _unordered(
    builder: Builder, family: Family, sets: Sets, weights: Floats, start: Floats, mode: Ints
) -> Node:
    """Return the cuts of a family that does not order them."""
    # The prior is alike for all links in the log odds of the cuts, and it shapes a rare level's.
    by_log_odds = not family.is_logit and weights.min() < RARE
    link = family.link
    if by_log_odds:
        start = link.log_odds.of(start)
    if isinstance(family, Adjacent):
        values = _against_reference(builder, sets, weights, start, mode)
    else:
        own, beyond = weights[sets.level_below], sets.either_side(weights)[1]
        values = share_coordinates(builder, start, own, beyond, sure=False)
    if not by_log_odds:
        return values
    cuts = link.quantile(values)
    builder.add(values - 2.0 * softplus(values), -link.log_density(cuts))
    return cuts


def _against_reference(
    builder: Builder, sets: Sets, weights: Floats, start: Floats, reference: Ints
) -> Node:
    """Return adjacent log ratios, sampled as each level's log odds against a reference level.

    A rare level then moves one coordinate, where it would move two ratios against each other.
    """
    own = np.arange(len(start))
    beyond = sets.position >= reference[sets.set_of_cut]
    ends = np.where(beyond, sets.first[sets.set_of_cut] + reference[sets.set_of_cut], -1)
    inner = np.where(beyond, own > ends, sets.position + 1 < reference[sets.set_of_cut])
    row = np.concatenate([own, own[inner]])
    column = np.concatenate([own, np.where(beyond, own - 1, own + 1)[inner]])
    sign = np.where(beyond, -1.0, 1.0)
    weight = np.concatenate([sign, -sign[inner]])
    common = weights[sets.level_below[sets.first] + reference][sets.set_of_cut]
    change = share_coordinates(
        builder, 0 * start, weights[sets.level_below + beyond], common, sure=False
    )
    return Linear(len(start), entries=[(change, row, column, weight)], base=Constant(start))


def _add_structured_prior(
    builder: Builder, family: Family, values: CutValues, alpha: Floats, tie: Ints
) -> None:
    """Add the induced Dirichlet for cuts whose gaps are tied.

    The outer cuts keep the prior that free cuts would give them, and the tied gaps share the span
    between those as a Dirichlet. The free prior, merely restricted, can be improper at zero gaps.
    """
    sets = values.sets
    wide = np.flatnonzero(sets.levels > 2)
    span = sum_into(len(wide), np.searchsorted(wide, sets.set_of_gap), values.gaps)
    log_span = log(span)
    outer = Sets(np.minimum(sets.levels, 3))
    ends = values.cuts[np.union1d(sets.first, sets.last)]
    position, levels = positions_within(sets.levels), sets.levels[sets.set_of_level]
    merged = np.where(position == levels - 1, np.minimum(levels - 1, 2), np.minimum(position, 1))
    merged += outer.level_below[outer.first][sets.set_of_level]
    three = CutValues(outer, ends, span, log_span)
    builder.add(family.induced_dirichlet(three, np.bincount(merged, alpha)))

    inner = alpha[sets.level_below[sets.cut_below] + 1]
    assert values.log_gaps is not None
    builder.add(values.log_gaps.dot(inner - 1 / np.bincount(tie)[tie]))
    builder.add(log_span.dot(1 - np.bincount(sets.set_of_gap, inner)[wide]))


def pinned_cuts(builder: Builder, design: Design, family: Family, frame: Frame) -> CutValues:
    """Return cuts that run from one pin to the other, and add the prior of the inner ones."""
    sets, counts = answer_counts(design)
    inner, first = int(sets.levels[0]) - 2, builder.point.size
    lowest, highest = design.encoding.pins
    widths = np.diff(family.start(counts + 0.5))
    log_shares = log_simplex(builder, np.ones(inner), counts[1:-1] + 1, widths)
    log_gaps = log_shares + np.log(highest - lowest)
    _declare_blocks(builder, np.arange(first, builder.point.size), np.zeros(inner - 1, np.intp))
    gaps = exp(log_gaps)
    rising = sets.spread(as_node(lowest), np.zeros(1, np.intp), gaps)
    # The last cut is set, not summed, so that it is exact.
    keep = np.r_[np.ones(inner), 0]
    values = CutValues(sets, rising * keep + (1 - keep) * highest, gaps, log_gaps)
    alpha = _concentrations(design, sets)
    if alpha is None:
        add_priors(builder, [design.priors.of("cut")], values.cuts)
    elif inner > 1:
        # The induced Dirichlet's distribution of the inner cuts, given the outer two.
        met = frame.at_baseline(values)
        log_inner = family.log_probabilities(met)[1:-1]
        builder.add(log_inner.dot(alpha[1:-1] - 1), family.link.log_density(met.cuts[1:-1]))
        inside = family.link.log_between(met.cuts[0], met.cuts[-1], log(met.gaps.sum()))
        builder.add(inside * (1 - alpha[1:-1].sum()), frame.log_baseline_scale * (1 - inner))
    return values
