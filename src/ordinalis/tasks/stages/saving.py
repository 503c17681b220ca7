"""A design of latent stages in a saved file. Only its spec and trials are stored."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.model.priors.base import priors_from_json, priors_to_json
from ordinalis.model.variables import Variable
from ordinalis.posterior.saving.archive import expect, require, texts
from ordinalis.posterior.saving.stored_design import (
    pack_design,
    pack_tally,
    unpack_design,
    unpack_tally,
)
from ordinalis.tasks.stages.near_misses import PARTS
from ordinalis.tasks.stages.rules import StageRule
from ordinalis.tasks.stages.spec import StageSpec
from ordinalis.tasks.stages.trials.counts import ChildTrials
from ordinalis.tasks.stages.trials.design import StageDesign, design_stages

_POSITIONS = ("child", "task", "question", "answer")


def pack_stages(design: StageDesign) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return JSON and arrays."""
    spec, responses = design.spec, design.responses
    regression, arrays = pack_design(design.regression) if design.regression else (None, {})
    arrays |= {f"trials/{name}": getattr(responses, name) for name in (*_POSITIONS, "count")}
    arrays |= {f"rule/{number}": rule.table for number, rule in enumerate(design.rules)}
    details = {
        "stages": spec.stages,
        "tasks": [[task, rule.questions, rule.answers] for task, rule in spec.rules.items()],
        "stage": spec.stage,
        "link": spec.link,
        "near_misses": spec.near_misses,
        "priors": priors_to_json(spec.priors),
        "regression": regression,
        "children": responses.children,
        **pack_tally(responses.rows_read, responses.dropped),
        "unscored": responses.unscored,
        "kept": responses.kept,
        "reading_notes": responses.notes,
    }
    return details, arrays


def unpack_stages(
    details: Mapping[str, Any], arrays: Mapping[str, Any], variables: Sequence[Variable]
) -> StageDesign:
    """Rebuild a design, and verify that it is the one that `variables` were drawn from."""
    stages, children = texts(details["stages"]), texts(details["children"])
    rules = {
        expect(task, str): StageRule(stages, texts(asked), texts(given), arrays[f"rule/{number}"])
        for number, (task, asked, given) in enumerate(details["tasks"])
    }
    priors = priors_from_json(details["priors"])
    conventions = details["regression"]["spec"]["conventions"] if details["regression"] else 2
    near_misses = texts(details.get("near_misses", []))
    require(set(near_misses) <= set(PARTS), "its near misses are unknown")
    spec = StageSpec(rules, details["stage"], details["link"], priors, conventions, near_misses)
    covariates, regression = pd.DataFrame(index=pd.RangeIndex(len(children))), None
    if spec.regression is not None:
        of_answers = 2 + len(spec.near_miss_parameters)  # the variables that come first
        regression = unpack_design(details["regression"], arrays, variables[of_answers:])
        covariates = regression.cells.table
    child, task, question, answer = positions = [arrays[f"trials/{name}"] for name in _POSITIONS]
    count = arrays["trials/count"]
    require(
        all(a.shape == (len(count),) and a.dtype.kind == "i" and a.min() >= 0 for a in positions)
        and task.max() < len(rules)
        and len(covariates) == len(children) == child.max() + 1
        and ((count > 0) & np.isfinite(count)).all(),
        "its trials are impossible",
    )
    read, dropped = unpack_tally(details)
    kept = {
        name: expect(values, list) for name, values in expect(details.get("kept", {}), dict).items()
    }
    require(
        all(len(values) == len(children) for values in kept.values())
        and all(
            isinstance(v, str | int | float | None) for values in kept.values() for v in values
        ),
        "its kept columns are impossible",
    )
    responses = ChildTrials(
        children,
        child,
        task,
        question,
        answer,
        count,
        covariates,
        read,
        dropped,
        unscored={
            why: texts(who) for why, who in expect(details.get("unscored", {}), dict).items()
        },
        kept=kept,
        notes=texts(details.get("reading_notes", [])),
    )
    design = replace(design_stages(spec, responses), regression=regression)
    require(
        [(v.name, v.labels) for v in design.variables] == [(v.name, v.labels) for v in variables],
        "its draws do not belong to its model and data",
    )
    return design
