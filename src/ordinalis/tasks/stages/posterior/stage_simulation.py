"""Latent stages simulated from their prior, in plain NumPy and apart from their density."""

from dataclasses import replace

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.io.reduction.cells import group_rows
from ordinalis.model.priors.dirichlet import draw_simplex
from ordinalis.model.priors.scalars import draw_scalar
from ordinalis.model.tables import Values
from ordinalis.posterior.core.cases import Cases
from ordinalis.posterior.core.parameters import Parameters
from ordinalis.posterior.simulating.prior_draws import draw_prior
from ordinalis.tasks.stages.posterior.chances import answer_chances, state_chances
from ordinalis.tasks.stages.trials.counts import ChildTrials
from ordinalis.tasks.stages.trials.design import StageDesign


def draw_stage_prior(design: StageDesign, samples: int, seed: int) -> Values:
    """Return independent draws of every sampled variable, as (*shape, samples)."""
    spec, rng, values = design.spec, np.random.default_rng([seed, 1]), Values()
    values["base_rate"] = np.full((len(spec.rules), len(design.answers), samples), np.nan)
    values["evidence"] = np.empty((len(spec.rules), samples))
    for number, task in enumerate(spec.rules):
        rates = draw_simplex(rng, spec.base_rate_alpha(task), samples)
        values["base_rate"][number, design.answer_positions(number)] = rates
        prior = spec.prior("evidence", task)
        values["evidence"][number] = draw_scalar(rng, "evidence", prior, (samples,), least=1)
    for parameter in spec.near_miss_parameters:
        name, shape = parameter.name, (len(parameter.kinds) or 1, samples)
        priors = [spec.prior(name, task) for task in (spec.rules if parameter.by_task else [""])]
        values[name] = np.array(
            [draw_scalar(rng, name, prior, shape, *parameter.limits) for prior in priors]
        )
    if spec.stage == "estimated":
        values["stage_share"] = draw_simplex(rng, spec.share_alpha(), samples)
    if design.regression is not None:
        values |= draw_prior(design.regression, samples, seed)
    return {v.name: values[v.name].reshape(*v.shape, samples) for v in design.variables}


def stage_shares(design: StageDesign, values: Values) -> Floats:
    """Return each child's chance of each stage before any trial: (children, stages, samples)."""
    if (regression := design.regression) is not None:
        parameters = Parameters(regression.encoding, values, 0)
        return Cases(parameters, regression.rows).probabilities()
    shape = len(design.responses.children), len(design.spec.stages), values["evidence"].shape[-1]
    return np.broadcast_to(values.get("stage_share", 1 / shape[1]), shape)


def draw_stages(rng: np.random.Generator, shares: Floats) -> Ints:
    """Return (children, samples), given their chances as (children, stages, samples)."""
    return (shares.cumsum(axis=1)[:, :-1] < rng.random(shares[:, :1].shape)).sum(axis=1)


def simulated_responses(
    rng: np.random.Generator, design: StageDesign, values: Values, stage: Ints
) -> ChildTrials:
    """Return the same trials with new answers, given one sample and each child's stage."""
    old, parts, stages = design.responses, [], np.arange(len(design.spec.stages))
    state = draw_stages(rng, state_chances((stage[:, None] == stages)[..., None], values))[:, 0]
    for task in range(len(design.rules)):
        own = np.flatnonzero(old.task == task)
        asked, column = np.unique(old.question[own], return_inverse=True)
        shares = answer_chances(design, values, task, asked)[state[old.child[own]], column, :, 0]
        drawn = rng.multinomial(old.count[own].astype(np.int64), shares)
        row, answer = np.nonzero(drawn)
        parts.append((own[row], answer, drawn[row, answer]))
    row, answer, count = map(np.concatenate, zip(*parts, strict=True))
    keys = {"child": old.child[row], "task": old.task[row], "question": old.question[row]}
    trial, example = group_rows([*keys.values(), answer])
    child, tasks, question = (key[example] for key in keys.values())
    merged = np.bincount(trial, count).astype(float)
    return replace(
        old, child=child, task=tasks, question=question, answer=answer[example], count=merged
    )


def stage_log_likelihood(design: StageDesign, values: Values) -> Floats:
    """Return that of all the trials in each sample, with the stages summed out."""
    trials = design.responses
    with np.errstate(divide="ignore"):
        joint = np.log(state_chances(stage_shares(design, values), values))
        for task in range(len(design.rules)):
            own = trials.task == task
            asked, column = np.unique(trials.question[own], return_inverse=True)
            shares = answer_chances(design, values, task, asked)[:, column, trials.answer[own]]
            terms = np.log(shares).swapaxes(0, 1) * trials.count[own, None, None]
            np.add.at(joint, trials.child[own], terms)
    return np.logaddexp.reduce(joint, axis=1).sum(axis=0)
