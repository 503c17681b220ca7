"""A survey as sections of a page."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING

import pandas as pd

from ordinalis import __version__
from ordinalis.report.pages.closing import checks_section, sampling_sentences
from ordinalis.report.pages.report import Facts, Heading, Part, Picture, Points, Section, Table
from ordinalis.tasks.survey.item_fits import METHOD
from ordinalis.tasks.survey.text import MOST_ROWS, POINTS, comparisons, overview, topline
from ordinalis.tasks.survey.view import SurveyView, named
from ordinalis.words import listed

if TYPE_CHECKING:
    from ordinalis.tasks.survey.plots import SurveyPlots

_MOST_CHARTS = 40  # in one section
_MOST_BARS = 60  # in a chart of one question; the workbook has any more
_PROMOTERS = "The Net Promoter Score (NPS) is the percentage at 9 or 10, less that from 0 to 6."
_READING = "Lower answers lie to the left of the line, and higher ones to the right."


def survey_sections(view: SurveyView, plots: "SurveyPlots") -> Iterator[Section]:
    """Yield the report: the answers first."""
    bars = [Picture(plots.bars(items[0].name), _READING) for items in view.scales[:_MOST_CHARTS]]
    yield Section("The answers", [*bars, *_topline(view), _boxes(view)])
    yield Section("Trends", list(_trends(view, plots)))
    yield Section("Question by question", [*_questions(view, plots), *_overview(view)])
    if tables := _comparisons(view):
        compared = dict.fromkeys(block.by for block in view.blocks if block.pairs)
        columns = [None] if view.wave else list(compared)
        charts = [Picture(plots.differences(by=by)) for by in columns]
        yield Section(_differences_title(view), [*charts, *tables])
    facts = view.facts()
    yield checks_section(view.diagnosis, facts["Notes"])
    read = {"Scales": facts["Answers"], "Rows": facts["Data"], "Sample": facts.get("Sample")}
    yield Section("The data as read", [Facts({key: lines for key, lines in read.items() if lines})])
    yield Section("Priors", [Facts({"Priors": facts["Priors"]})])
    yield Section("Methods", [methods(view)])


def notebook_sections(view: SurveyView) -> list[Section]:
    """Return the tables and the checks."""
    return [
        Section("The answers", _overview(view)),
        Section(_differences_title(view), _comparisons(view)),
        checks_section(view.diagnosis, view.account["Notes"]),
    ]


def methods(view: SurveyView) -> str:
    """Return a paragraph on how the estimates were made."""
    model, first = "; with ".join(view.account["Model"]), view.draws[0]
    if first.samples.method != METHOD:
        runs = [sampling_sentences(replace(each, diagnosis=view.diagnosis)) for each in view.draws]
        return " ".join([f"We fitted Bayesian ordinal models, {model}.", *runs])
    sample = view.account.get("Sample")
    design = f"They allow for the sample's design ({'; '.join(sample[:2])}). " if sample else ""
    prior, seed = " ".join(view.account["Priors"]), first.samples.seed
    return (
        f"We assumed no form for the answers: {model}. The estimates and their {view.width} "
        f"intervals come from the Bayesian bootstrap, with this prior: {prior}. {design}"
        f"Ordinalis {__version__} made {first.total:,} independent draws (seed {seed})."
    )


def _differences_title(view: SurveyView) -> str:
    return "Changes between waves" if view.wave else "Differences between groups"


def _topline(view: SurveyView) -> list[Part]:
    whom = f"everyone in {view.waves[-1]}" if view.wave else "everyone"
    caption = (
        f"Percentages of {whom}, with {view.width} intervals. The boxes count only those who "
        "answered, and net is the top box less the bottom box."
    )
    table = topline(view)
    caption += f" {_PROMOTERS}" * ("NPS" in table)
    return [Table(table, caption, most=MOST_ROWS)] if len(table) else []


def _boxes(view: SurveyView) -> Points:
    """Say which levels make each box."""
    lines = []
    for items in view.scales:
        top, *bottom = (
            listed([f'"{level}"' for level in view.box(items[0], measure)], most=6)
            for measure in ("top_box", "bottom_box")
            if measure in dict(view.blocks[0].measures)
        )
        levels = top + "".join(f", and the bottom box {each}" for each in bottom)
        own = named([view.texts[item.name] for item in items], list(view.texts))
        lines.append(f"The top box is {levels}{f', in {own}' if len(view.scales) > 1 else ''}.")
    return Points(lines)


def _trends(view: SurveyView, plots: "SurveyPlots") -> Iterator[Part]:
    from ordinalis.tasks.survey.trend_plot import MOST_PANELS

    charts = []
    for by, measure in product((None, *view.by) if len(view.waves) > 1 else (), ("top_box", "nps")):
        blocks = [each for each in view.blocks if each.by == by and measure in dict(each.measures)]
        items = list(dict.fromkeys(block.item for block in blocks))
        pages = (items[k : k + MOST_PANELS] for k in range(0, len(items), MOST_PANELS))
        charts += [(measure, by, own) for own in pages]
    for measure, by, own in charts[:_MOST_CHARTS]:
        yield Picture(plots.trend(measure, by=by, items=own))
    yield from _left_out(len(charts))


def _questions(view: SurveyView, plots: "SurveyPlots") -> Iterator[Part]:
    """Yield a chart of each question, where one chart of them all does not name every group."""
    from ordinalis.report.charts.bars import MOST_NAMED

    bars = len(view.rows("top_box"))
    is_needed = view.by and not view.wave and (view.has_total or bars > MOST_NAMED)
    if is_needed and bars <= _MOST_BARS * len(view.items):
        yield from (Picture(plots.groups(item.name)) for item in view.items[:_MOST_CHARTS])
        yield from _left_out(len(view.items))


def _left_out(charts: int) -> list[str]:
    note = f"These are the first {_MOST_CHARTS} of {charts:,} charts."
    return [note] if charts > _MOST_CHARTS else []


def _overview(view: SurveyView) -> list[Part]:
    return _tables(overview(view), view.width)


def _comparisons(view: SurveyView) -> list[Part]:
    table = comparisons(view).drop(columns="superiority")  # the page has no room for it
    if len(pairs := table["group"].unique()) == 1:
        return [*_tables(table, view.width), f"Each row is {pairs[0]}. {POINTS}"]
    return [*_tables(table, view.width), POINTS] if len(table) else []


def _tables(table: pd.DataFrame, width: str) -> list[Part]:
    """Return a table of the items, or one under each question where it has several rows."""
    rest, table = len(table) - MOST_ROWS, table[:MOST_ROWS]
    if table["group"].nunique() == 1:
        headed = [("", table.drop(columns="group"))]
    else:
        by_item = table.groupby("item", sort=False)
        headed = [(str(item), own.drop(columns="item")) for item, own in by_item]
    parts: list[Part] = []
    for question, own in headed:
        parts += [Heading(question)] if question else []
        parts.append(Table(own.drop(columns="NPS", errors="ignore"), most=MOST_ROWS))
        if "NPS" in own and len(promoters := own.loc[own["NPS"] != "", [own.columns[0], "NPS"]]):
            parts += [_PROMOTERS, Table(promoters, most=MOST_ROWS)]
    more = f" The workbook and the full table have {rest:,} more rows." if rest > 0 else ""
    return [*parts, f"Brackets hold {width} intervals. The observed figure is the top box's.{more}"]
