"""A trial as sections of a page, in the order of a journal's results."""

from collections.abc import Iterator

import pandas as pd

from ordinalis.model.design import Design
from ordinalis.posterior.diagnosis import Diagnosis
from ordinalis.report.pages.closing import checks_section
from ordinalis.report.pages.report import Facts, Part, Picture, Section, Table
from ordinalis.tasks.trial.plots import TrialPlots
from ordinalis.tasks.trial.text import Findings

_HEADINGS = {
    "patients": "randomised",
    "missing_outcome": "outcome missing",
    "missing_covariate": "a covariate imputed",
    "missed_visits": "visits missed",
}


def trial_sections(
    plots: TrialPlots, arms: pd.DataFrame, design: Design, diagnosis: Diagnosis
) -> Iterator[Section]:
    """Yield the answer, the patients, the outcomes and the effects, then checks and methods."""
    findings, facts = plots.findings, dict(plots.findings.account.facts)
    treated, control = findings.arms[1:], findings.name(findings.arms[0])
    yield Section("The answer", [" ".join(findings.sentences(arm)) for arm in treated])
    caption = f"The control arm is {control}. Every randomised patient is in the analysis."
    yield Section("Patients", [Table(arms.rename(columns=_HEADINGS), caption)])
    counts = plots.observed.T.rename_axis(findings.outcome)
    caption = "Unadjusted. The best outcomes are blue, and on the right."
    if plots.chances is not None and arms["missing_outcome"].any():
        caption += (
            " Patients who missed this visit are left out, which overstates the share in any "
            "absorbing state. The chances below allow for them."
        )
    outcomes: list[Part] = [
        Picture(plots.bars(), caption),
        Table(counts.rename(columns=findings.name), "Patients at each level, from worst to best."),
    ]
    if plots.chances is not None:
        caption = "Every patient is given each arm in turn, from their own baseline."
        outcomes.append(Picture(plots.occupancy(), caption))
    yield Section("Outcomes", outcomes)
    yield Section("Effects", [Picture(plots.forest(), "Benefit is to the right of the line.")])
    for arm in treated:
        yield Section(f"{findings.name(arm)} against {control}", _tables(findings, arm))
    yield checks_section(diagnosis, facts.pop("Notes"))
    yield Section("The data as read", [Facts(facts)])
    priors = pd.DataFrame(design.priors.describe(), columns=["parameter", "prior"])
    model = f"Priors of the model behind the risks: {design.spec.formula}."
    yield Section("Methods", [findings.account.methods, Table(priors, model)])


def notebook_sections(findings: Findings, diagnosis: Diagnosis) -> Iterator[Section]:
    """Yield what printing shows, as tables."""
    yield Section("", [Facts(findings.account.facts)])
    for arm in findings.arms[1:]:
        yield Section("", [" ".join(findings.sentences(arm)), *_tables(findings, arm)])
    yield checks_section(diagnosis)


def _tables(findings: Findings, arm: str) -> list[Part]:
    caption = "Win odds are the odds that a treated patient fares better, with ties split evenly."
    risks = findings.risks(arm, "\u221e")  # too wide for a page, so in two parts
    return [
        Table(findings.summary(arm), caption),
        Table(risks.iloc[:, [0, 1, 2, 3, 6]], "The chance of those levels in each arm."),
        Table(risks.iloc[:, [0, 4, 5]], findings.risks_caption),
    ]
