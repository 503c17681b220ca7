"""The path of a fit of latent stages, and Give-N as a preset of it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ordinalis.advice import argument, spelt
from ordinalis.arguments import require_interval
from ordinalis.errors import FormulaError, IdentifiabilityError, OrdinalisError
from ordinalis.inference.settings import NUTS
from ordinalis.io.reading.data_file import with_encoding
from ordinalis.io.values import as_list, text_of
from ordinalis.model.identifiability import check_identifiability
from ordinalis.model.priors.base import Prior
from ordinalis.model.variables import require_memory
from ordinalis.posterior.draws import warn_if_failed
from ordinalis.posterior.fitting import Plan, draw_posterior
from ordinalis.regression.model import SAMPLING, require_known
from ordinalis.report.progress import ProgressBar
from ordinalis.tasks.stages.density import BOUNDED, stage_target
from ordinalis.tasks.stages.near_miss_choice import NearMissChoice, choose_near_misses
from ordinalis.tasks.stages.near_misses import PARTS
from ordinalis.tasks.stages.result import StageFit
from ordinalis.tasks.stages.rules import StageRule, as_rule, give_n_rule
from ordinalis.tasks.stages.spec import StageSpec, regression_spec
from ordinalis.tasks.stages.trials.design import StageDesign, design_stages
from ordinalis.tasks.stages.trials.exclusions import marks_by_column
from ordinalis.tasks.stages.trials.knower_levels import Convention
from ordinalis.tasks.stages.trials.reading import TrialColumns, amounts_of


def give_n(
    data: Any,
    *,
    child: str | Sequence[str] = "child",
    asked: str | None = None,
    given: str | None = None,
    toys: Any = None,
    task: str | None = None,
    stage: str = "equal",
    five_knower: bool = False,
    near_misses: bool | None = None,
    rule: str = "ratio",
    cardinal: int | None = None,
    missing: Any = None,
    whole_bowl: Any = None,
    exclude: Any = None,
    keep: str | Sequence[str] | None = None,
    merge_sessions: bool = False,
    encoding: str | None = None,
    link: str = "logit",
    priors: Mapping[str, Prior] | None = None,
    interval: float = 0.95,
    **sampling: Any,
) -> StageFit:
    """Score children's number knowledge from Give-N trials (Lee and Sarnecka, 2010).

    Args:
        data: a table or the path of a file, with a row for each trial. Without `asked` and
            `given` it may instead have a row for each child, and a column for each trial.
        child: the column that names the child, or several, such as `["id", "session"]`.
        asked: the column of the numbers asked for.
        given: the column of the numbers handed over. "all" means the whole bowl.
        toys: how many the bowl holds, or a list of every possible answer. With `task`, it may be
            a dict of either by task.
        task: a column of tasks. They share each child's stage, and each has its own base rate and
            evidence.
        stage: the prior on stages: "equal", "estimated", or predictors such as "age + (1 | site)".
        five_knower: whether to put a stage between four and cardinal.
        near_misses: whether children may miscount a number that they know, and give more for a
            larger one that they do not. By default each is allowed if the trials call for it.
            False is the published model.
        rule: the conventional score's test of false gives. "ratio" wants a number to be right 2/3
            of the times that it is given; "once" allows it once for another request.
        cardinal: the number from which the conventional score is cardinal: by default 5, or 6
            with `five_knower`.
        missing: answers that mean no valid trial, such as `["DNF", 0]`.
        whole_bowl: the laboratory's own words for every toy, such as "tous".
        exclude: a column in which a yes or a 1 marks a row to leave out, or a dict of such marks by
            column, as in `{"status": ["pilot", "fussy"]}`.
        keep: columns to carry into `.table`, such as the age or the laboratory's own score.
        merge_sessions: whether to give one score to a child with several ages, dates, sessions or
            languages. By default that stops the fit, so that you can add the column to `child`.
        encoding: that of a text file, such as "cp1251", if it is not Unicode.
        link: that of the regression on stage.
        priors: for `base_rate`, `evidence`, `stage_share`, or the variables of the near misses or
            of the regression.
        interval: the probability of the intervals in tables, words and plots.
        sampling: `chains`, `draws`, `seed`, `sampler`, `threads` and `progress`, as in `Model.fit`.
    """
    require_known(give_n, sampling, SAMPLING)
    if not isinstance(near_misses, bool | np.bool_ | None):
        raise OrdinalisError(
            f"{spelt('near_misses')} must be True, False or None, not {near_misses!r:.80}."
        )
    cardinal = 5 + bool(five_knower) if cardinal is None else cardinal
    columns = TrialColumns(
        _names(child),
        asked,
        given,
        task,
        missing,
        counts_toys=True,
        whole_bowl=tuple(map(text_of, as_list(whole_bowl))),
        exclude=marks_by_column(exclude),
        keep=_names(keep),
        merge_sessions=bool(merge_sessions),
    )
    rules = _by_task("toys", toys, task, lambda each: give_n_rule(amounts_of(each), five_knower))
    convention = Convention(rule, cardinal, pooled=len(rules) == 1)
    near_misses = None if near_misses is None else bool(near_misses)
    request = _Request(columns, rules, stage, link, priors, interval, convention, near_misses)
    return _fit(with_encoding(data, encoding), request, **sampling)


def fit_stages(
    data: Any,
    rule: Any,
    *,
    child: str | Sequence[str] = "child",
    asked: str = "asked",
    given: str = "given",
    task: str | None = None,
    stage: str = "equal",
    missing: Any = None,
    exclude: Any = None,
    keep: str | Sequence[str] | None = None,
    merge_sessions: bool = False,
    encoding: str | None = None,
    link: str = "logit",
    priors: Mapping[str, Prior] | None = None,
    interval: float = 0.95,
    **sampling: Any,
) -> StageFit:
    """Find each person's stage, among any ordered stages, from a row for each trial.

    `rule` is an `od.StageRule`, or a bare table of -1, 0 and 1 by stage, question and answer, each
    numbered from 1. With `task` it may be a dict of rules by task. `asked` and `given` are the
    columns of questions and answers. The other arguments are those of `give_n`.
    """
    require_known(fit_stages, sampling, SAMPLING)
    columns = TrialColumns(
        _names(child),
        asked,
        given,
        task,
        missing,
        counts_toys=False,
        exclude=marks_by_column(exclude),
        keep=_names(keep),
        merge_sessions=bool(merge_sessions),
    )
    rules = _by_task("rule", rule, task, as_rule)
    request = _Request(columns, rules, stage, link, priors, interval)
    return _fit(with_encoding(data, encoding), request, **sampling)


def _names(columns: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(str, as_list(columns))))


def _by_task(
    name: str, given: Any, task: str | None, to_rule: Callable[[Any], StageRule]
) -> dict[str, StageRule]:
    """Return the rule of each task. One under "" serves them all."""
    if not isinstance(given, Mapping):
        return {"": to_rule(given)}
    if task is None or not given:
        raise FormulaError(
            f"{name} is a dict by task, so it needs an entry for each task, and {argument('task')} "
            "must name the column of tasks."
        )
    return {text_of(key): to_rule(value) for key, value in given.items()}


class _Request(NamedTuple):
    """The arguments that describe the trials and the model."""

    columns: TrialColumns
    rules: dict[str, StageRule]
    stage: str | None
    link: str
    priors: Mapping[str, Prior] | None
    interval: float
    convention: Convention | None = None  # Give-N only
    near_misses: bool | None = False


def _design(data: Any, request: _Request) -> tuple[StageDesign, NearMissChoice | None]:
    if not isinstance(request.priors, Mapping | None):
        raise FormulaError(
            f'{spelt("priors")} must be a dict, such as {{"evidence": od.Uniform(1, 100)}}.'
        )
    stage, link = "equal" if request.stage is None else request.stage, request.link
    rules, trials = request.columns.read(data, request.rules, regression_spec(stage, link))
    parts = () if request.near_misses is False else PARTS
    spec, choice = (
        StageSpec(rules, stage, link, dict(request.priors or {}), near_misses=parts),
        None,
    )
    if request.convention is not None:
        spec, choice = choose_near_misses(spec, trials, request.near_misses)
    return design_stages(spec, trials), choice


def _fit(
    data: Any,
    request: _Request,
    *,
    chains: int = 4,
    draws: int = 1000,
    seed: int | None = None,
    sampler: NUTS | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> StageFit:
    plan, sampler = Plan.of(chains, draws, seed, threads), NUTS() if sampler is None else sampler
    if not isinstance(sampler, NUTS):
        raise OrdinalisError(f"Stages are sampled by od.NUTS(), not by {sampler!r}.")
    require_interval(request.interval)
    design, choice = _design(data, request)
    findings = check_identifiability(design.regression) if design.regression else ()
    if fatal := [finding.text for finding in findings if finding.fatal]:
        raise IdentifiabilityError("\n".join(fatal))
    require_memory(design.variables, plan.chains, plan.draws)
    with ProgressBar(progress) as bar:
        drawn = draw_posterior(stage_target(design), sampler, plan, bar, bounded=BOUNDED)
    warn_if_failed(drawn.diagnosis)
    notes = (f"{each.text} (An answer here is a child's likeliest stage.)" for each in findings)
    drawn = drawn.with_interval(request.interval)
    return StageFit(design, drawn, request.columns, request.convention, tuple(notes), choice)
