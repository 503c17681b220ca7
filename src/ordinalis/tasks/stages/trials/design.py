"""A model of latent stages joined with its trials."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ordinalis.arrays import Ints
from ordinalis.io.levels.scales import Scale
from ordinalis.io.reduction.cells import Cells
from ordinalis.io.values import number_of
from ordinalis.model.design import Design, design_from_cells
from ordinalis.model.priors.assignment import assign_priors
from ordinalis.model.priors.induced_dirichlet import InducedDirichlet
from ordinalis.model.variables import Variable
from ordinalis.tasks.stages.rules import StageRule
from ordinalis.tasks.stages.spec import StageSpec
from ordinalis.tasks.stages.trials.counts import ChildTrials, StageCounts, count_trials

START_EVIDENCE = 30.0


@dataclass(frozen=True)
class StageDesign:
    """All that the density needs."""

    spec: StageSpec
    responses: ChildTrials
    counts: StageCounts
    rough_stage: Ints  # of each child, for starting values only
    regression: Design | None  # its cells are the children
    answers: tuple[str, ...]  # of all tasks together
    variables: tuple[Variable, ...]

    @property
    def rules(self) -> list[StageRule]:
        return list(self.spec.rules.values())

    def answer_positions(self, task: int) -> Ints:
        """Return where one task's answers lie within `answers`."""
        return _positions(self.answers, self.rules[task])


def design_stages(spec: StageSpec, responses: ChildTrials) -> StageDesign:
    """Encode the trials. The result depends on nothing else, so a saved fit stores only these."""
    rules = list(spec.rules.values())
    counts = count_trials(responses, spec)
    rough = _rough_stages(rules, counts)
    answers = list(dict.fromkeys(answer for rule in rules for answer in rule.answers))
    if len(rules) > 1 and None not in map(number_of, answers):
        answers.sort(key=lambda answer: number_of(answer) or 0.0)
    variables = (*_answer_variables(spec, tuple(answers)), *_near_miss_variables(spec))
    regression = None
    if spec.stage == "estimated":
        variables += (Variable("stage_share", ("stage",), (spec.stages,), domain="simplex"),)
    elif spec.regression is not None:
        scale = Scale(spec.stages, tuple(k + 1.0 for k in range(len(spec.stages))), "the rule")
        ones = np.ones(len(rough))
        cells = Cells(responses.covariates, rough, rough, ones, (scale,), len(rough), {})
        regression = _with_every_stage_possible(design_from_cells(spec.regression, cells))
        variables += regression.variables
    return StageDesign(spec, responses, counts, rough, regression, tuple(answers), variables)


def _with_every_stage_possible(regression: Design) -> Design:
    """Default to equal chances for all shares of the stages, as `stage="estimated"` does.

    The prior for observed answers favours levels that are next to empty. Data that show a level
    overrule it, but no trial shows a stage for certain. The posterior would keep a long, thin
    branch for each stage that might be empty, which takes ten times as long to sample.
    """
    priors = {"cut": InducedDirichlet(1), **regression.spec.priors}
    parameters = list(regression.encoding.parameters.values())
    return replace(regression, priors=assign_priors(parameters, priors))


def _rough_stages(rules: list[StageRule], counts: StageCounts) -> Ints:
    """Return each child's most likely stage if answers had equal base rates."""
    normalisers = [
        (START_EVIDENCE ** rule.table[:, asked].astype(float)).mean(axis=2).T
        for rule, asked in zip(rules, counts.questions, strict=True)
    ]
    terms = counts.net.sum(axis=1) * np.log(START_EVIDENCE)
    return (terms - counts.times @ np.log(np.vstack(normalisers))).argmax(axis=1)


def _positions(answers: tuple[str, ...], rule: StageRule) -> Ints:
    place = {answer: k for k, answer in enumerate(answers)}
    return np.array([place[answer] for answer in rule.answers])


def _answer_variables(spec: StageSpec, answers: tuple[str, ...]) -> tuple[Variable, ...]:
    tasks = tuple(spec.rules)
    absent = np.ones((len(tasks), len(answers)), dtype=bool)
    for row, rule in zip(absent, spec.rules.values(), strict=True):
        row[_positions(answers, rule)] = False
    fixed = np.array([spec.prior("evidence", task).is_known for task in tasks])
    dims, labels = (("task",), (tasks,)) if spec.has_tasks else ((), ())
    fixed = fixed.reshape(tuple(map(len, labels)))
    return (
        Variable(
            "base_rate",
            (*dims, "answer"),
            (*labels, answers),
            constant=absent if absent.any() else None,
            domain="simplex",
        ),
        Variable(
            "evidence", dims, labels, constant=fixed if fixed.any() else None, domain="positive"
        ),
    )


def _near_miss_variables(spec: StageSpec) -> Iterator[Variable]:
    for parameter in spec.near_miss_parameters:
        tasks = tuple(spec.rules) if parameter.by_task else ("",)
        axes = {"task": tasks} if len(tasks) > 1 else {}
        axes |= {"slip_kind": parameter.kinds} if parameter.kinds else {}
        is_known = [spec.prior(parameter.name, task).is_known for task in tasks]
        fixed = np.repeat(is_known, len(parameter.kinds) or 1).reshape([*map(len, axes.values())])
        constant = fixed if fixed.any() else None
        yield Variable(
            parameter.name, tuple(axes), tuple(axes.values()), constant=constant, domain="positive"
        )
