"""The graph of an ordinal regression, assembled from its parts."""

from ordinalis.engine.graph import ZERO
from ordinalis.model.density.cut_sets import Frame
from ordinalis.model.density.latent_graph import LatentGraph
from ordinalis.model.density.target import FEW_LEVELS, Builder, Target
from ordinalis.model.design import Design
from ordinalis.model.likelihood import likelihood_shards
from ordinalis.model.mode_hints import hint_at_either_sign
from ordinalis.model.terms.predictor import Units

_LEVELS_PER_BEND = 5  # about 1 / (sd of location * sd of scale), as items on real ratings have them
_LEAST_PARAMETERS = 20  # counted for any model, since even a small one needs some answers
_LEAST_AT_A_LEVEL = 3  # answers, for a cut that nothing orders to be fixed by them


def _data_outweigh_priors(design: Design, factor: int) -> bool:
    """Return whether the data, `factor` times more than the priors, fix the cuts and effects.

    Only then are those better sampled against the data's own centre and scale. Otherwise the priors
    would bend the posterior more than the likelihood does without.
    """
    cuts = design.encoding.cuts
    sets, counts = cuts.answer_counts(design.rows[cuts], design.cells)
    by_level = counts.reshape(sets.count, -1).sum(axis=0) if cuts.has_population else counts
    parameters = max(_LEAST_PARAMETERS, len(counts) + len(design.encoding.location.columns))
    are_fixed = cuts.family.ordered or by_level.min() >= _LEAST_AT_A_LEVEL
    return bool(counts.sum() >= factor * parameters and are_fixed)


def add_parameters(builder: Builder, design: Design, *, ample: int = 10) -> LatentGraph:
    """Add every parameter of a design, with its prior, and return each cell's latent line.

    From `ample` answers for each parameter, they are sampled in units of the mean scale.
    """
    encoding, cuts, sets_units = design.encoding, design.encoding.cuts, design.spec.cuts.sets_units
    shared = builder, design.rows, design.priors, design.cells
    answers = float(design.cells.count.sum())
    # The mean of L scale effects stretches the whole line, and bends the posterior by about 1 / L,
    # which matters once that nears the data's precision of 1 / sqrt(answers).
    few_scales = max(FEW_LEVELS, answers**0.5 / _LEVELS_PER_BEND)
    scale = encoding.scale.build(
        *shared, cuts_take_mean=False, units=Units(), few_groups=few_scales
    )
    log_scale = scale.baseline + scale.group_mean
    if log_scale is not ZERO and not _data_outweigh_priors(design, ample):
        log_scale = ZERO

    log_stretch = ZERO if sets_units else log_scale
    log_unit = cuts.log_unit if sets_units else log_scale
    location = encoding.location.build(
        *shared,
        cuts_take_mean=not sets_units,
        units=Units(log_unit, log_unit if log_scale is ZERO else log_scale),
        few_groups=cuts.few_groups(answers),
    )
    if cuts.family.link.has_heavy_tails:
        hint_at_either_sign(builder, design)

    follows_groups = cuts.has_population and _data_outweigh_priors(design, 1)
    frame = Frame(
        log_stretch,
        centre=location.group_mean if follows_groups else ZERO,
        baseline=location.left,
        log_baseline_scale=scale.baseline if sets_units else ZERO,
        origin=location.removed,
    )
    built = cuts.build(builder, design.rows[cuts], design.priors, design.cells, frame)
    summands = location.summands, scale.summands
    return LatentGraph(cuts.family.link, *summands, built.values, built.cut_set, built.pairs)


def ordinal_target(design: Design) -> Target:
    """Return the posterior of a design."""
    builder = Builder()
    latent = add_parameters(builder, design)
    shards = likelihood_shards(design.spec.likelihood, latent, design.cells)
    return builder.finish(design.variables, shards)
