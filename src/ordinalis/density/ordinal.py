"""The ordinal regression, assembled from its parts."""

from dataclasses import dataclass, replace

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.data.design import Design
from ordinalis.data.means import rows_of
from ordinalis.data.reduction.cells import Cells
from ordinalis.density.cut_sets import CutValues
from ordinalis.density.cuts import Frame, answer_counts, own_cuts, pinned_cuts
from ordinalis.density.families import FAMILIES, Family
from ordinalis.density.fixed import FixedEffects, FixedMeans
from ordinalis.density.groups import add_grouping
from ordinalis.density.likelihood import Latent, likelihood_shards
from ordinalis.density.mode_hints import hint_at_modes
from ordinalis.density.pooled import pooled_cuts
from ordinalis.density.summands import Summands, distinct_pairs
from ordinalis.density.target import FEW_LEVELS, Builder, Target
from ordinalis.density.varying import VariedCuts
from ordinalis.kernels.functions import exp
from ordinalis.kernels.graph import ZERO, Constant, Node, concatenate
from ordinalis.spec.cuts import PooledCuts, VaryingCuts

_LEVELS_PER_BEND = 5  # about 1 / (sd of location * sd of scale), as items on real ratings have them


@dataclass(frozen=True)
class _Predictor:
    summands: Summands
    fixed: FixedMeans
    group_mean: Node  # of the groupings whose mean is less well known than the cuts are


def _telling(cells: Cells, level: Ints) -> Floats:
    """Return the counts, lowered for groups that mostly give one answer and so tell little."""
    pair, example = distinct_pairs(level, cells.low)
    commonest = np.zeros(level.max() + 1)
    np.maximum.at(commonest, level[example], np.bincount(pair, cells.count))
    answers = np.bincount(level, cells.count)[level]
    return cells.count * (1 + answers - commonest[level]) / answers


def _answers_behind_cuts(design: Design) -> float:
    """Return how many answers fix a set of pooled cuts, or their base where sets are few."""
    sets = len(design.encoding.cut_groups)
    return float(design.cells.count.sum()) / (sets if sets > FEW_LEVELS else 1)


def _add_predictor(
    builder: Builder, design: Design, prefix: str, log_scale: Node = ZERO, log_stretch: Node = ZERO
) -> _Predictor:
    """Group effects are sampled in units of exp(log_scale), and fixed ones of exp(log_stretch)."""
    layout, rows = design.encoding.layout(prefix), rows_of(design, prefix)
    summands, count = Summands(), design.cells.count
    centre = not prefix and not design.spec.pinned
    effects, first = FixedEffects(builder, design, prefix), builder.point.size
    fixed = effects.add_to(summands, centre=centre, log_stretch=log_stretch)
    if prefix:
        builder.scales = np.arange(first, builder.point.size)
    group_mean: Node = ZERO
    centres_cuts = not prefix and isinstance(design.spec.cuts, PooledCuts)
    most_levels = max(FEW_LEVELS, centres_cuts * _answers_behind_cuts(design) / 2)
    if prefix:
        # The mean of L scale effects stretches the whole line, and bends the posterior by about
        # 1 / L, which matters once that nears the data's precision of 1 / sqrt(answers).
        most_levels = max(FEW_LEVELS, np.sqrt(count.sum()) / _LEVELS_PER_BEND)
    for grouping, level, values in zip(layout.groupings, rows.level, rows.slopes, strict=True):
        uncertain = len(grouping.levels) <= most_levels
        data = (level, values, _telling(design.cells, level) if uncertain else count)
        mean = add_grouping(builder, summands, prefix, grouping, design.priors, data, log_scale)
        if uncertain:
            group_mean += mean
    summands.join_small_tables()
    return _Predictor(summands, fixed, group_mean)


def _data_outweigh_priors(design: Design, family: Family, factor: int) -> bool:
    """Return whether the data, `factor` times more than the priors, fix the cuts and effects.

    Only then are those better sampled against the data's own centre and scale. Otherwise the priors
    would bend the posterior more than the likelihood does without.
    """
    sets, counts = answer_counts(design)
    pooled = isinstance(design.spec.cuts, PooledCuts)
    by_level = counts.reshape(sets.count, -1).sum(axis=0) if pooled else counts
    parameters = max(20, len(counts) + len(design.encoding.location.columns))
    return counts.sum() >= factor * parameters and (family.ordered or by_level.min() >= 3)


def _log_pinned_step(design: Design) -> Node:
    """Return the log of the mean gap between pinned cuts, the unit in which effects are sampled."""
    (first, last), levels = design.encoding.pins, len(design.encoding.levels)
    step = (last - first) / (levels - 2)
    return ZERO if step == 1 else Constant(np.log([step]))


def add_parameters(builder: Builder, design: Design) -> Latent:
    """Add every parameter of a design, with its prior, and return each cell's latent line."""
    spec = design.spec
    family = FAMILIES[spec.family](spec.link)
    scale = _add_predictor(builder, design, "scale_")
    log_scale = scale.fixed.whole + scale.group_mean
    if log_scale is not ZERO and not _data_outweigh_priors(design, family, 10):
        log_scale = ZERO
    log_stretch = ZERO if spec.pinned else log_scale
    log_unit = _log_pinned_step(design) if spec.pinned else log_stretch
    group_unit = log_unit if log_scale is ZERO else log_scale
    location = _add_predictor(builder, design, "", group_unit, log_unit)
    hint_at_modes(builder, design)
    pooled = isinstance(spec.cuts, PooledCuts)
    frame = Frame(
        log_stretch,
        centre=location.group_mean if pooled and _data_outweigh_priors(design, family, 1) else ZERO,
        baseline=location.fixed.left,
        log_baseline_scale=scale.fixed.whole if spec.pinned else ZERO,
        origin=location.fixed.removed,
    )
    add_cuts = pinned_cuts if spec.pinned else pooled_cuts if pooled else own_cuts
    values = add_cuts(builder, design, family, frame)
    _report_cuts(builder, design, family, frame, values)
    latent = Latent(family, location.summands, scale.summands, values, design.cut_group)
    if not isinstance(spec.cuts, VaryingCuts):
        return latent
    varied = VariedCuts(builder, design, values)
    if family.ordered and varied.are_seldom_shared:
        return replace(latent, varied=varied)
    return replace(latent, values=varied.whole_sets(), cut_set=varied.cut_set)


def _report_cuts(
    builder: Builder, design: Design, family: Family, frame: Frame, values: CutValues
) -> None:
    encoding = design.encoding
    cut = values.cuts + frame.origin
    baseline = exp(family.log_probabilities(frame.at_baseline(values)))
    for name, node, labels, positions_of in (
        ("cut", cut, encoding.boundaries, encoding.boundary_positions),
        ("baseline", baseline, encoding.levels, encoding.level_positions),
    ):
        if len(set(encoding.scales)) > 1:
            groups = range(values.sets.count)
            present = np.concatenate([positions_of(g) + g * len(labels) for g in groups])
            source = np.full(values.sets.count * len(labels), node.size)
            source[present] = np.arange(node.size)
            node = concatenate([node, np.nan])[source]
        builder.reported[name] = node


def ordinal_target(design: Design) -> Target:
    """Return the posterior of a design."""
    builder = Builder()
    latent = add_parameters(builder, design)
    return builder.finish(design.variables, likelihood_shards(latent, design.cells))
