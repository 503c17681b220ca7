"""A ranking as sections of a page."""

from collections.abc import Iterator
from dataclasses import astuple
from typing import TYPE_CHECKING

import pandas as pd

from ordinalis.report.pages.closing import checks_section, model_sections
from ordinalis.report.pages.report import Part, Picture, Points, Section, Table, percent
from ordinalis.tasks.rank.methods import Methods
from ordinalis.tasks.rank.reversals import SURE
from ordinalis.tasks.rank.text import REVERSALS, RankView, rank_range, shown_raters
from ordinalis.words import interval_ends, percentage

if TYPE_CHECKING:
    from ordinalis.tasks.rank.plots import RankPlots

_PLOTTED, _IN_REPORT, _IN_NOTEBOOK = 25, 200, 20  # items
_HEADINGS = {
    "expected": ("better", "worse", "probability"),
    "quality": ("would be higher", "would be lower", "probability, if so"),
}


def rank_sections(view: RankView, plots: "RankPlots") -> Iterator[Section]:
    """Yield the report: the ranking first."""
    fit = view.methods.fit
    pooling = "An item with few ratings is drawn towards the typical item, and has a wide interval."
    lead = " ".join(
        [view.headline, *view.methods.caveats(), *view.methods.meanings(), *view.advantage]
    )
    yield Section("The ranking", [lead, Picture(plots.ranking(_PLOTTED), pooling)])
    if view.methods.roles.opponent is not None:
        reading = "The chance that the row's item beats the column's, with a tie as half a win."
        yield Section("Who beats whom", [Picture(plots.head_to_head(), reading)])
    if view.methods.has_polarisation:
        reading = (
            "The model takes each rating to come from a latent opinion. Quality is the middle of "
            "those opinions, and polarisation is their spread. Items high up divide their raters "
            "most. Larger points have more ratings."
        )
        yield Section("Quality and polarisation", [Picture(plots.polarisation(), reading)])
    yield Section("Where averages mislead", _reversals(view))
    yield Section("The table", [_ranking(view, view.table, _IN_REPORT)])
    tables: list[Part] = []
    for name, table in view.categories:
        tables += [name, _ranking(view, table, _PLOTTED)]
    if tables:
        reading = "Each category is ranked from its own ratings alone."
        yield Section(f"By {view.by}", [Picture(plots.categories(), reading), *tables])
    if "raters" in view.tables:
        parts: list[Part] = [" ".join(view.on_raters), Table(shown_raters(view), most=_IN_REPORT)]
        if view.tables["raters"].iloc[:, 3:].notna().any(axis=None):
            parts.insert(1, Picture(plots.raters()))
        yield Section("The raters", parts)
    yield checks_section(view.diagnosis, view.notes)
    yield from model_sections(fit.design, fit.draws)
    yield Section("Allowances for misfit", _allowances(view.methods))


def notebook_sections(view: RankView) -> list[Section]:
    """Return the top of the ranking, and the checks."""
    parts: list[Part] = [view.headline, _ranking(view, view.table, _IN_NOTEBOOK)]
    checks = checks_section(view.diagnosis, view.notes)
    return [Section("The ranking", parts), checks]


def _ranking(view: RankView, table: pd.DataFrame, most: int) -> Table:
    lower, upper = interval_ends(view.interval)
    shown = table.rename(columns={"raw_mean": "average", "lower": lower, "upper": upper})
    shown["rank_lower"] = list(map(rank_range, table["rank_lower"], table["rank_upper"]))
    # The plot of polarisation shows quality, and the names need its room.
    hidden = ["rank_upper", "quality" if view.methods.has_polarisation else "polarisation"]
    shown, ranks = shown.drop(columns=hidden), f"rank ({percentage(view.interval)})"
    shown = shown.rename(columns={"rank_lower": ranks, "p_best": "P(best)"})
    scores = dict.fromkeys(["average", "expected", lower, upper], f"z.{view.decimals}f")
    formats = {**scores, "quality": "z.2f", "polarisation": ".2f"}
    return Table(shown, "", {**formats, "P(best)": percent}, most)


def _reversals(view: RankView) -> list[Part]:
    parts: list[Part] = []
    for by, heading in REVERSALS.items():
        if pairs := view.pairs(by).to_dict("records"):
            better, worse, probability = _HEADINGS[by]
            rows = [
                {
                    better: pair["better"],
                    "its average": view.averages(pair)["better"],
                    worse: pair["worse"],
                    "the other's average": view.averages(pair)["worse"],
                    probability: pair["probability"],
                }
                for pair in pairs
            ]
            parts += [heading, Table(pd.DataFrame(rows), formats={probability: percent})]
        elif by == "expected":
            parts.append(
                f"No pair of plain averages is {SURE:.0%} likely to be in the wrong order."
            )
    return parts


def _allowances(methods: Methods) -> list[Part]:
    lines = ["; ".join(filter(None, astuple(each))) for each in methods.allowances()]
    return ["The model went beyond that regression in these ways:", Points(lines)] if lines else []
