"""The graph of near misses: their parameters, and the chance of each kind of trial under them."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.sparse import csr_array, hstack

from ordinalis.arrays import Ints
from ordinalis.engine.functions import exp, log
from ordinalis.engine.graph import Constant, Node, concatenate
from ordinalis.engine.linear import Linear, matmul, sum_into
from ordinalis.model.density.target import Builder, ModeHint
from ordinalis.model.priors.scalars import add_priors, supported
from ordinalis.model.priors.uniform import Uniform
from ordinalis.tasks.stages.mixture import TrialTallies
from ordinalis.tasks.stages.near_misses import (
    GROWTH,
    SLIPS,
    follower_curve,
    knows,
    slip_shapes,
    slip_weights,
)
from ordinalis.tasks.stages.rules import StageRule
from ordinalis.tasks.stages.spec import StageSpec
from ordinalis.tasks.stages.trials.counts import StageCounts


def add_near_misses(builder: Builder, spec: StageSpec) -> dict[str, Node]:
    """Return each variable of the near misses, with its tasks end to end."""
    nodes = {}
    for parameter in spec.near_miss_parameters:
        start, pieces = np.full(len(parameter.kinds) or 1, parameter.start), []
        for task in spec.rules if parameter.by_task else [""]:
            prior = spec.prior(parameter.name, task)
            support = prior if prior.is_known else Uniform(*parameter.bounds(prior))
            pieces.append(supported(builder, [support] * len(start), start))
            add_priors(builder, [prior], pieces[-1], positive=True)
            lower, upper = support.bounds
            builder.mode_hints += [
                ModeHint(pieces[-1], x) for x in parameter.modes if lower < x < upper
            ]
        nodes[parameter.name] = builder.reported[parameter.name] = concatenate(pieces)
    return nodes


def near_miss_terms(
    spec: StageSpec,
    counts: StageCounts,
    published: Node,
    base_rates: Sequence[Node],
    nodes: Mapping[str, Node],
) -> tuple[Node, TrialTallies]:
    """Return the costs and tallies of a `Mixture`, given the result of `density.answer_logs`.

    A request costs minus the log chance of its right answer, and a miss costs the difference. One
    more request, made of every child, stands for the chance of being a follower or not.
    """
    (children, tasks, stages), states = counts.net.shape, len(spec.stage_of_state)
    of_requests, of_misses, first = [_class_costs(spec, nodes)], [], tasks
    for task, (rule, asked) in enumerate(zip(spec.rules.values(), counts.questions, strict=True)):
        if not len(asked):
            continue
        own = {
            each.name: nodes[each.name][np.arange(nodes[each.name].size).reshape(tasks, -1)[task]]
            for each in spec.near_miss_parameters
            if each.by_task
        }
        normalisers = published[first : (first := first + len(asked) * stages)]
        own |= {"base_rate": base_rates[task], "log_evidence": published[task]}
        column, answer = counts.kinds_of_miss[task]
        cells = np.r_[np.arange(len(asked)), column], np.r_[asked, answer]
        logs = _log_chances(spec, rule, asked, cells, normalisers, own)
        right = logs[: len(asked) * states]
        of_requests.append(-right)
        if len(column):
            at = (column[:, None] * states + np.arange(states)).ravel()
            of_misses.append(right[at] - logs[right.size :])
    times = csr_array(hstack([csr_array(np.ones((children, 1))), counts.times]))
    tallies = TrialTallies(times, np.zeros((children, 0, states)), counts.misses)
    return concatenate([*of_requests, *of_misses]), tallies


def _class_costs(spec: StageSpec, nodes: Mapping[str, Node]) -> Node:
    """Return -log P(state | stage)."""
    subset_knowers = len(spec.stages) - 1
    if GROWTH not in spec.near_misses:
        return Constant(np.zeros(len(spec.stages)))
    share = nodes["follower_share"]
    chances = concatenate([1.0 - share, 1.0, share]) + 1e-100  # a fixed share may be 0 or 1
    return -log(chances)[np.repeat([0, 1, 2], [subset_knowers, 1, subset_knowers])]


def _log_chances(
    spec: StageSpec,
    rule: StageRule,
    asked: Ints,
    cells: tuple[Ints, Ints],
    normalisers: Node,
    own: Mapping[str, Node],
) -> Node:
    """Return log P(answer) as (cells, states). A cell is a place in `asked`, and an answer."""
    stages = len(rule.stages)
    cell, stage = np.divmod(np.arange(len(cells[0]) * stages), stages)
    trial = _, column, answer = stage, cells[0][cell], cells[1][cell]
    logs = own["log_evidence"] * rule.table[:, asked][trial].astype(float)
    logs = logs + log(own["base_rate"])[answer] - normalisers[column * stages + stage]

    # A known number may be miscounted, and an unknown one followed. Each revises some of the logs.
    is_known = knows(rule, asked)[stage, column]
    known, unknown = np.flatnonzero(is_known), np.flatnonzero(~is_known)
    parts, place = [logs], np.arange(logs.size)
    if SLIPS in spec.near_misses:
        place[known] = logs.size + np.arange(len(known))
        chosen = [each[known] for each in trial]
        parts.append(_slipped(rule, asked, chosen, logs[known], own["slip"], own["far_slip"]))
    source = place.reshape(-1, stages).copy()
    if GROWTH in spec.near_misses:
        place[unknown] = sum(part.size for part in parts) + np.arange(len(unknown))
        chosen = [each[unknown] for each in trial]
        parts.append(_followed(rule, asked, chosen, own))
        source = np.hstack([source, place.reshape(-1, stages)[:, :-1]])
    return concatenate(parts)[source.ravel()]


def _slipped(
    rule: StageRule, asked: Ints, trial: Sequence[Ints], logs: Node, slip: Node, far: Node
) -> Node:
    """Return the log chances of some (stage, column of `asked`, answer), given the published."""
    stage, column, answer = trial
    by_one, by_more = (shape[column, answer] for shape in slip_shapes(rule, asked))
    chance, unslipped = matmul(slip_weights(rule, asked)[stage, column], slip), exp(logs)
    return log(chance * (far * (by_more - by_one) + by_one - unslipped) + unslipped)


def _followed(rule: StageRule, asked: Ints, trial: Sequence[Ints], own: Mapping[str, Node]) -> Node:
    """Return a follower's log chances of some (stage, column of `asked`, answer)."""
    stage, column, answer = trial
    constant, slope, at_request = follower_curve(rule, asked)
    log_weights = exp(log(own["follower_spread"]) * -2.0) * slope.ravel() + constant.ravel()
    log_weights, log_evidence = (
        own["follower_aim"] * at_request.ravel() + log_weights,
        own["log_evidence"],
    )
    weights, (columns, answers) = exp(log_weights), slope.shape
    # Against an unknown request no answer is favoured, and the known ones are avoided.
    is_avoided = (rule.table[:, asked] == -1) & ~knows(rule, asked)[..., None]
    z, q, k = np.nonzero(is_avoided)
    size = len(rule.stages) * columns
    avoided = Linear(size, entries=[(weights, z * columns + q, q * answers + k, np.ones(len(z)))])
    whole = sum_into(columns, np.arange(weights.size) // answers, weights)
    normalisers = avoided * (exp(-log_evidence) - 1.0) + whole[np.arange(size) % columns]
    avoidance = log_evidence * -is_avoided[stage, column, answer].astype(float)
    numerators = avoidance + log_weights[column * answers + answer]
    return numerators - log(normalisers)[stage * columns + column]
