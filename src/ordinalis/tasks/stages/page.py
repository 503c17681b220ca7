"""The report of a fit of latent stages, for a reader who tests children and may not program."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ordinalis.io.values import text_of
from ordinalis.posterior.core.quantiles import mean_and_interval
from ordinalis.posterior.draws import Draws
from ordinalis.report.pages.closing import checks_section, estimates_table, sampling_sentences
from ordinalis.report.pages.report import (
    Facts,
    Format,
    Part,
    Picture,
    Points,
    Section,
    Table,
    percent,
    short_number,
)
from ordinalis.tasks.stages.posterior.stage_check import StageCheck
from ordinalis.tasks.stages.text import near_miss_legend, shown_variables, stage_findings
from ordinalis.tasks.stages.trials.design import StageDesign
from ordinalis.tasks.stages.trials.knower_levels import UNKNOWN
from ordinalis.tasks.stages.wording import children_counted
from ordinalis.words import counted, listed, percentage

if TYPE_CHECKING:
    from ordinalis.tasks.stages.plots import StagePlots

_SURE = 0.8  # the probability from which a child counts as placed
_IN_REPORT, _IN_NOTEBOOK = 5000, 20  # children
_MOST_PLOTS = 2  # of one kind: for tasks, or for predictors
_MOST_EFFECTS = 12


def report_sections(
    design: StageDesign,
    draws: Draws,
    lines: dict[str, list[str]],
    table: pd.DataFrame,
    check: StageCheck,
    plots: "StagePlots",
) -> Iterator[Section]:
    """Yield the report. `lines` are the printed sections, and `table` has a row for each child."""
    is_give_n, stages = "conventional" in table, design.spec.stages
    yield Section("The answer", list(_answer(table, stages, plots)))
    yield Section("Does the model fit?", [Points(check.sentences)])
    yield Section("What goes with stage", list(_predictors(design, draws, plots)))
    caption = "The probability of each stage, and the most likely one."
    caption += " A star marks a conventional score that differs." * is_give_n
    yield Section("Each child", [_children_table(table, stages, caption, _IN_REPORT)])
    yield Section("How the children answer", list(_answering(design, draws, plots)))
    yield checks_section(draws.diagnosis, lines["Notes"])
    rule = [" ".join(lines["Conventional"][:2]), *lines["Conventional"][2:]] * is_give_n
    read = {"Stages": lines["Stages"], "Trials": lines["Data"], "Conventional": rule}
    read["Near misses"] = lines["Near misses"]
    yield Section("The data as read", [Facts(read)])
    yield Section("Priors", [Points(lines["Priors"])])
    yield Section("Methods", [_methods(design, draws, lines, rule)])


def notebook_sections(
    design: StageDesign,
    draws: Draws,
    lines: dict[str, list[str]],
    table: pd.DataFrame,
    check: StageCheck,
) -> list[Section]:
    """Return for a notebook the data as read, the first children, the estimates and the checks."""
    stages = design.spec.stages
    children = _children_table(table, stages, " ".join(stage_findings(table, stages)), _IN_NOTEBOOK)
    overview = Section(
        "",
        [
            Facts(lines),
            children,
            Points(check.sentences),
            *estimates_table(draws, shown_variables(draws)),
        ],
    )
    return [overview, checks_section(draws.diagnosis)]


def _children_table(table: pd.DataFrame, stages: Sequence[str], caption: str, most: int) -> Table:
    """Return the children's stages, with a star where the conventional score differs."""
    if "disagree" in table:
        starred = table["conventional"].where(~table["disagree"], "*" + table["conventional"])
        table = table.assign(conventional=starred).drop(columns="disagree")
    # The user's own columns are shown as they were written.
    formats: dict[str, Format] = dict.fromkeys(table, text_of)
    return Table(table, caption, formats | dict.fromkeys(stages, ".2f"), most)


def _answer(table: pd.DataFrame, stages: tuple[str, ...], plots: "StagePlots") -> Iterator[Part]:
    chances = table[list(stages)]
    unsure = table["child"][chances.max(axis=1) < _SURE].tolist()
    placed = f"Every child is placed at one stage with a probability of {_SURE:.0%} or more."
    if unsure:
        placed = (
            f"For {children_counted(len(unsure))} no stage has a probability of {_SURE:.0%}: "
            f"{listed(unsure, most=6)}. Report their probabilities, or test them further."
        )
    findings = [line.replace(" (*)", "", 1) for line in stage_findings(table, stages)]
    yield Points([*findings, placed])
    totals = {"most likely": table["stage"].value_counts().reindex(stages, fill_value=0)}
    totals["expected"] = chances.sum()
    caption = "Numbers of children. The expected number adds up each child's probability."
    if "conventional" in table:
        totals["conventional"] = table["conventional"].value_counts()
    order = dict.fromkeys([*stages[:-1], *table.get("conventional", ())])
    order.pop(stages[-1], None)  # a conventional score may lie between the last two stages
    rows = sorted([*order, stages[-1]], key=lambda row: row == UNKNOWN)
    counts = pd.DataFrame(totals).reindex(rows).fillna(0).rename_axis("stage")
    yield Table(counts, caption, dict.fromkeys(totals, ",.0f") | {"expected": ",.1f"})
    yield Picture(plots.stages(), "A bar of one colour is a child whose stage is clear.")


def _predictors(design: StageDesign, draws: Draws, plots: "StagePlots") -> Iterator[Part]:
    if "coef" in draws:
        names, sentences = draws.variable("coef").labels[0], []
        for name, coef in zip(names[:_MOST_EFFECTS], draws["coef"], strict=False):
            mean, lower, upper = map(short_number, mean_and_interval(coef, interval=draws.interval))
            later = float(np.mean(coef > 0))
            sentences.append(
                f"{name} goes with {'a later' if later > 0.5 else 'an earlier'} stage, with "
                f"probability {percent(max(later, 1 - later))}. Its coefficient is {mean} "
                f"({percentage(draws.interval)} interval {lower} to {upper}) on the "
                f"{design.spec.link} scale."
            )
        yield Points(sentences)
        yield "These allow for the uncertainty about each child's stage."
    for column in design.responses.covariates.columns[:_MOST_PLOTS]:
        yield Picture(plots.stage_by(column), f"The stages that the model expects, by {column}.")


def _answering(design: StageDesign, draws: Draws, plots: "StagePlots") -> Iterator[Part]:
    for task in list(design.spec.rules)[:_MOST_PLOTS]:
        yield Picture(
            plots.answers(task=task),
            "Children are grouped by their most likely stage. A large circle on a pale square is "
            "an answer that the model does not expect.",
        )
    yield Picture(plots.base_rate(), "What a child tends to answer when knowledge is no guide.")
    meaning = "The evidence is how many times likelier knowledge makes the right answer."
    meaning = " ".join([meaning, *near_miss_legend(draws)])
    yield from estimates_table(draws, shown_variables(draws), meaning)


def _methods(
    design: StageDesign, draws: Draws, lines: dict[str, list[str]], rule: list[str]
) -> str:
    trials, stages = design.responses.trials, design.spec.stages
    conventional = f"The conventional score followed the {'; '.join(rule)}. " if rule else ""
    near_misses = ""
    if design.spec.near_misses:
        why, *parts = lines["Near misses"]
        near_misses = f"Near misses were {why}. They were {'; and '.join(parts)}. "
    return (
        f"We analysed {counted(trials.sum(), 'trial')} of {children_counted(len(trials))} with a "
        f"Bayesian model of ordered latent stages ({', '.join(stages)}), after Lee and Sarnecka "
        f"(2010, 2011). {near_misses}Each child's stage was summed out of the likelihood, and its "
        "probabilities were averaged over the posterior. The priors were: "
        f"{'; '.join(lines['Priors'])}. {conventional}{sampling_sentences(draws)}"
    )
