"""A survey as sections of a page."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import pandas as pd

from ordinalis.present.pages.closing import checks_section, sampling_sentences
from ordinalis.present.pages.report import Facts, Part, Picture, Section, Table
from ordinalis.tasks.survey.text import DIFFERENCES, SurveyView

if TYPE_CHECKING:
    from ordinalis.tasks.survey.plots import SurveyPlots

_MOST_ROWS = 2_000


def survey_sections(view: SurveyView, plots: "SurveyPlots") -> Iterator[Section]:
    """Yield the report: the answers first."""
    reading = "Lower answers lie to the left of the line, and higher ones to the right."
    bars = [Picture(plots.bars(items[0]), reading) for items in view.scales]
    yield Section("The answers", [*bars, _overview(view)])
    if comparisons := _comparisons(view):
        yield Section("Differences between groups", [Picture(plots.differences()), *comparisons])
    yield checks_section(view.diagnosis, view.notes)
    facts = view.facts()
    yield Section("The data as read", [Facts({"Scales": facts["Answers"], "Rows": facts["Data"]})])
    yield Section("Priors", [Facts({"Priors": facts["Priors"]})])
    model = f"We fitted Bayesian ordinal models, {'; with '.join(facts['Model'])}."
    sampling = [sampling_sentences(replace(each, diagnosis=view.diagnosis)) for each in view.draws]
    yield Section("Methods", [" ".join([model, *sampling])])


def notebook_sections(view: SurveyView) -> list[Section]:
    """Return the tables and the checks."""
    return [
        Section("The answers", [_overview(view)]),
        Section("Differences between groups", _comparisons(view)),
        checks_section(view.diagnosis, view.notes),
    ]


def _overview(view: SurveyView) -> Table:
    table = view.overview()
    return _table(table if view.by else table.drop(columns="group"))


def _comparisons(view: SurveyView) -> list[Part]:
    table = view.comparisons()
    if len(pairs := table["group"].unique()) == 1:
        return [_table(table.drop(columns="group")), f"Each row is {pairs[0]}. {DIFFERENCES}"]
    return [_table(table), DIFFERENCES] if len(table) else []


def _table(table: pd.DataFrame) -> Table:
    once = table["item"].mask(table["item"].duplicated(), "")
    return Table(table.assign(item=once), "Estimates with their 95% intervals.", most=_MOST_ROWS)
