"""The posterior of a model of latent stages, with each child's stage summed out."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from ordinalis.arrays import Ints
from ordinalis.engine.functions import exp, log
from ordinalis.engine.graph import Constant, Node, concatenate
from ordinalis.engine.linear import matmul
from ordinalis.engine.program import Chunk, shard_count
from ordinalis.io.reduction.cells import group_rows
from ordinalis.model.assembly import add_parameters
from ordinalis.model.density.latent_graph import LatentGraph
from ordinalis.model.density.simplex import log_simplex
from ordinalis.model.density.summands import distinct_rows
from ordinalis.model.density.target import Builder, ModeHint, Target
from ordinalis.model.mode_hints import hint_at_either_sign
from ordinalis.model.priors.base import ScalarPrior
from ordinalis.model.priors.scalars import add_priors, supported
from ordinalis.tasks.stages.mixture import RUN, Mixture, TrialTallies
from ordinalis.tasks.stages.near_miss_density import add_near_misses, near_miss_terms
from ordinalis.tasks.stages.rules import StageRule
from ordinalis.tasks.stages.spec import StageSpec
from ordinalis.tasks.stages.stage_shares import regression_shares
from ordinalis.tasks.stages.trials.counts import StageCounts
from ordinalis.tasks.stages.trials.design import START_EVIDENCE, StageDesign

BOUNDED = ("evidence", "follower_aim")  # whose tails the checks need not judge

_PART = 512  # distinct children evaluated at a time
_SHARD, _NEAR_MISS_SHARD = 2048, 1024  # the fewest that repay waking a thread
# Answers may be put down to weak evidence and some stages, or to strong evidence and others. From
# random starts on 90 small studies, such pairs of modes had an evidence of 3 to 80, and about 500.
_WEAK_AND_STRONG_EVIDENCE = (3.0, 500.0)


def answer_logs(
    rules: Sequence[StageRule],
    questions: Sequence[Ints],
    base_rates: Sequence[Node],
    evidence: Node,
) -> Node:
    """Return each task's log evidence, then the log normaliser of each question at each stage.

    A normaliser is sum(base_rate * evidence ** entries), which is three sums of base rates.
    """
    log_evidence = log(evidence)
    inverse, pieces = exp(-log_evidence), [log_evidence]
    for task, (rule, asked) in enumerate(zip(rules, questions, strict=True)):
        if not len(asked):
            continue
        entries = rule.table[:, asked].swapaxes(0, 1).reshape(-1, len(rule.answers))
        kind, example = group_rows(list(entries.T.astype(int) + 1))
        members = np.vstack([entries[example] == entry for entry in (1, 0, -1)])
        subset, first = group_rows(list(members.T.astype(int)))
        mass = matmul(members[first].astype(float), base_rates[task])[subset]
        size = len(example)
        favoured, neutral, avoided = mass[:size], mass[size : 2 * size], mass[2 * size :]
        normalisers = favoured * evidence[task] + (avoided * inverse[task] + neutral)
        pieces.append(log(normalisers)[kind])
    return concatenate(pieces)


def stage_terms(
    spec: StageSpec,
    counts: StageCounts,
    base_rates: Sequence[Node],
    evidence: Node,
    near_misses: Mapping[str, Node],
) -> tuple[Node, TrialTallies]:
    """Return the `logs` and `tallies` of a `Mixture`.

    The published model needs only a few sums of a child's trials. Its terms leave out the base
    rate's share, which no stage affects.
    """
    logs = answer_logs(list(spec.rules.values()), counts.questions, base_rates, evidence)
    tallies = TrialTallies(counts.times, counts.net, counts.misses)
    if spec.near_misses:
        logs, tallies = near_miss_terms(spec, counts, logs, base_rates, near_misses)
    return concatenate([logs, np.zeros(RUN)]), tallies


def _regression_prior(latent: LatentGraph, cells: Ints) -> Node:
    assert latent.values.log_gaps is not None
    first = latent.standardised(cells, np.arange(len(cells)), np.zeros_like(cells))
    return regression_shares(latent.link, first, latent.values.log_gaps)


def _add_evidence(builder: Builder, prior: ScalarPrior) -> Node:
    """Return an evidence strength. A prior without bounds of its own is cut off at 1."""
    start = np.array([START_EVIDENCE])
    evidence = supported(builder, [prior], start, positive=True)
    has_bounds = np.isfinite(prior.bounds[1])
    if not has_bounds:
        evidence = evidence + 1.0
    add_priors(builder, [prior], evidence)
    if not prior.is_known:
        values = np.array(_WEAK_AND_STRONG_EVIDENCE)
        if has_bounds:  # at the same places in its range as in the default's
            values = np.interp(values, [1, 1000], prior.bounds)
        builder.mode_hints += [ModeHint(log(evidence), np.log(value)) for value in values]
    return evidence


def _add_answer_model(builder: Builder, design: StageDesign) -> tuple[Node, list[Node], Node]:
    """Return the log base rates of all tasks, each task's base rates, and the evidence."""
    spec, counts = design.spec, design.counts
    log_rates = concatenate(
        log_simplex(builder, spec.base_rate_alpha(task), spec.base_rate_alpha(task) + given)
        for task, given in zip(spec.rules, counts.answers, strict=True)
    )
    evidence = concatenate(_add_evidence(builder, spec.prior("evidence", t)) for t in spec.rules)
    rates, ends = exp(log_rates), np.cumsum([len(given) for given in counts.answers])
    runs = np.split(np.arange(rates.size), ends[:-1])
    by_task = [rates[run] for run in runs]

    source = np.full((len(runs), len(design.answers)), rates.size)
    for task, run in enumerate(runs):
        source[task, design.answer_positions(task)] = run
    builder.reported["base_rate"] = concatenate([rates, np.nan])[source.ravel()]
    builder.reported["evidence"] = evidence
    return log_rates, by_task, evidence


def _add_stage_prior(builder: Builder, design: StageDesign) -> tuple[Ints, Callable[[Ints], Node]]:
    """Return each child's kind of prior, and the function that gives children's priors."""
    spec, alike = design.spec, np.zeros(len(design.rough_stage), dtype=np.intp)
    if design.regression is not None:
        columns = [column for _, column in design.regression.cells.table.items()]
        keys = [c.cat.codes.to_numpy() if hasattr(c, "cat") else c.to_numpy() for c in columns]
        latent = add_parameters(builder, design.regression)
        if not latent.link.has_heavy_tails:  # or else the regression has given these hints
            hint_at_either_sign(builder, design.regression)
        return group_rows([alike, *keys])[0], partial(_regression_prior, latent)
    stages = len(spec.stages)
    shares: Node = Constant(np.full(stages, 1 / stages))
    if spec.stage == "estimated":
        alpha = spec.share_alpha()
        weights = alpha + np.bincount(design.rough_stage, None, stages)
        shares = builder.reported["stage_share"] = exp(log_simplex(builder, alpha, weights))
    return alike, lambda _: shares


def stage_target(design: StageDesign) -> Target:
    """Return the posterior of a design. Its shards sum to the exact log likelihood."""
    builder, spec, counts = Builder(), design.spec, design.counts
    log_rates, base_rates, evidence = _add_answer_model(builder, design)
    near_misses = add_near_misses(builder, spec)
    logs, tallies = stage_terms(spec, counts, base_rates, evidence, near_misses)
    prior_kind, prior_of = _add_stage_prior(builder, design)
    # Children with the same tallies and the same prior are one, sorted by schedule.
    net = (counts.net - counts.net.min()).reshape(len(prior_kind), -1).astype(np.int64)
    schedule, misses = distinct_rows(counts.times)[0], distinct_rows(counts.misses)[0]
    profile, example = group_rows([schedule, misses, prior_kind, *net.T])
    weight = np.bincount(profile).astype(float)

    def mixture(run: Ints) -> Node:
        children = example[run]
        _, first, row = np.unique(prior_kind[children], return_index=True, return_inverse=True)
        prior = prior_of(children[first])
        return Mixture(logs, prior, spec.stage_of_state, row, tallies.of(children), weight[run])

    count = shard_count(len(example) // (_NEAR_MISS_SHARD if near_misses else _SHARD))
    shards = [
        [Chunk(partial(mixture, run)) for run in np.array_split(share, -(-len(share) // _PART))]
        for share in np.array_split(np.arange(len(example)), count)
    ]
    if not near_misses:
        shards[0].append(Chunk(lambda: log_rates.dot(np.concatenate(counts.answers))))
    return builder.finish(design.variables, shards)
