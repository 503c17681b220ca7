"""A printed fit of latent stages: who is at which stage, then how that was found."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ordinalis.advice import either, whole_table
from ordinalis.io.values import text_of
from ordinalis.posterior.draws import Draws
from ordinalis.report.text import format_estimates, format_sampling, prior_lines
from ordinalis.report.typesetting import format_sections, format_table
from ordinalis.tasks.stages.near_miss_choice import NearMissChoice
from ordinalis.tasks.stages.posterior.child_fit import GOOD
from ordinalis.tasks.stages.posterior.stage_check import StageCheck
from ordinalis.tasks.stages.trials.counts import ChildTrials
from ordinalis.tasks.stages.trials.design import StageDesign
from ordinalis.tasks.stages.trials.knower_levels import UNKNOWN, Convention
from ordinalis.tasks.stages.wording import children_counted
from ordinalis.words import counted, listed, printable

_MOST_CHILDREN = 40
_FIRST_CHILDREN = 20


def unscored_lines(responses: ChildTrials) -> list[str]:
    """Return a line for each reason that children were left out."""
    return [
        f"{children_counted(len(names))} dropped, {reason}: {listed(names, most=8)}"
        for reason, names in responses.unscored.items()
    ]


def stage_sections(
    design: StageDesign,
    draws: Draws,
    convention: Convention | None,
    choice: NearMissChoice | None,
    notes: Sequence[str],
) -> dict[str, list[str]]:
    """Return the model and the data as read, as lines under headings."""
    spec = design.spec
    return {
        "Stages": [" < ".join(spec.stages)],
        "Data": _data_lines(design),
        "Conventional": [] if convention is None else convention.describe(spec.has_tasks),
        "Near misses": [] if choice is None else choice.describe(spec),
        "Priors": _prior_lines(design),
        "Sampler": [format_sampling(draws)],
        "Notes": list(notes),
    }


def format_stages(
    design: StageDesign,
    draws: Draws,
    sections: dict[str, list[str]],
    table: pd.DataFrame,
    check: StageCheck,
) -> str:
    """Return the sections, the children's stages, the estimates and the checks."""
    stages = design.spec.stages
    shown = shown_variables(draws)
    hidden = [variable.name for variable in draws.variables if variable.name not in shown]
    fuller = either("estimates", "summary()", "--format csv --estimates")
    closing = [f"{fuller} also has {listed([*hidden, 'stage_prob'], most=8)}."]
    closing[:0] = near_miss_legend(draws)
    if "coef" in draws:
        closing.insert(0, f'A positive coef means a later stage (towards "{stages[-1]}").')
    parts = [
        format_sections(sections),
        _format_children(table, stages),
        "\n".join(map(printable, stage_findings(table, stages))),
        repr(check),
        format_estimates(draws, shown),
        "\n".join([*map(printable, closing), str(draws.diagnosis)]),
    ]
    return "\n\n".join(parts)


def shown_variables(draws: Draws) -> list[str]:
    """Return the variables that an overview lists."""
    return [v.name for v in draws.variables if v.role == "structural" and v.name != "base_rate"]


def near_miss_legend(draws: Draws) -> list[str]:
    """Return what the variables of the near misses mean."""
    meanings = {
        "slip": "slip is the chance of miscounting: 1 or 2 (small), a larger known number before "
        "the cardinal stage (subset), or a number at that stage (count).",
        "far_slip": "far_slip is the share of slips that are by more than one.",
        "follower_share": "follower_share is the share of children, before the cardinal stage, "
        "whose wrong answers grow with the request.",
        "follower_spread": "follower_spread is the sd of their log(answer / request).",
        "follower_aim": "follower_aim is above 0 if they favour the request over the next number.",
    }
    return [meaning for name, meaning in meanings.items() if name in draws]


def stage_findings(table: pd.DataFrame, stages: Sequence[str]) -> list[str]:
    """Return how many children are at each stage, and where the conventional score differs."""
    totals = table["stage"].value_counts()
    lines = [f"Most likely stage: {', '.join(f'{totals.get(z, 0):,} {z}' for z in stages)}."]
    if "disagree" in table:
        names = table["child"][table["disagree"]].tolist()
        unknown = table["child"][table["conventional"] == UNKNOWN].tolist()
        lines.append(
            f"The conventional score differs (*) for {children_counted(len(names))}: "
            f"{listed(names, most=6)}."
            if names
            else f"The conventional score agrees for every child{' who has one' * bool(unknown)}."
        )
        if unknown:
            lines.append(
                f"It is unknown for {children_counted(len(unknown))} who failed their lowest "
                f"request and had none for 1: {listed(unknown, most=6)}."
            )
    return lines


def _format_children(table: pd.DataFrame, stages: Sequence[str]) -> str:
    some = table if len(table) <= _MOST_CHILDREN else table.iloc[:_FIRST_CHILDREN]
    header = ["child", "trials", *stages, "stage", *["conventional"] * ("conventional" in table)]
    kept = [name for name in table if name not in (*header, "disagree")]
    if (some["model_fit"] == GOOD).all():
        kept.remove("model_fit")
    rows = [
        [
            row["child"],
            str(row["trials"]),
            *(f"{row[stage]:.2f}" for stage in stages),
            printable(row["stage"]),
            *([f"{'*' * row['disagree']}{row['conventional']}"] if "disagree" in row else []),
            *(printable(text_of(row[name])) for name in kept),
        ]
        for row in some.to_dict("records")
    ]
    if rest := len(table) - len(some):
        rows.append([f"... {rest:,} more {whole_table('.table')}"])
    return format_table(list(map(printable, header + kept)), rows)


def _data_lines(design: StageDesign) -> list[str]:
    responses = design.responses
    trials, dropped = responses.trials, {why: n for why, n in responses.dropped.items() if n}
    each = f"{trials.min():,}" + (f" to {trials.max():,}" if trials.min() < trials.max() else "")
    first = f"{counted(trials.sum(), 'trial')} of {children_counted(len(trials))}, {each} each"
    lines = [first if dropped or responses.unscored else f"{first}; none dropped"]
    lines += [f"{count:,} dropped: {reason}" for reason, count in dropped.items()]
    lines += unscored_lines(responses)
    for (task, rule), asked in zip(design.spec.rules.items(), design.counts.questions, strict=True):
        requests = listed([rule.questions[q] for q in asked], most=12) or "none"
        answers = listed(rule.answers, most=13)
        if rule.answers == tuple(str(k + 1) for k in range(len(rule.answers))):
            answers = f"1 to {rule.answers[-1]}"
        lines.append(f"{f'{task}: ' if task else ''}requests {requests}; answers {answers}")
    return lines


def _prior_lines(design: StageDesign) -> list[str]:
    spec, lines = design.spec, []
    near_misses = {each.name: each for each in spec.near_miss_parameters}
    for name in ("base_rate", "evidence", *near_misses):
        priors = {f"{name}[{task}]": spec.prior(name, task) for task in spec.rules}
        if len(distinct := set(priors.values())) == 1:
            priors = {name: distinct.pop()}
        for key, prior in priors.items():
            cut = ""
            if name != "base_rate" and prior.bounds[1] == np.inf:
                cut = ", above 1"
                if name in near_misses:
                    cut = ", from {} to {}".format(*near_misses[name].limits)
            lines.append(f"{key} ~ {prior}{cut}")
    if (regression := design.regression) is not None:
        lines.append(f"{' '.join(regression.spec.formula.split())} (cumulative, {spec.link} link)")
        return lines + prior_lines(regression)
    if spec.stage == "estimated":
        return [*lines, f"stage_share ~ {spec.prior('stage_share')}"]
    return [*lines, "every stage equally likely"]
