"""A ranking as sections of a page."""

from collections.abc import Iterator
from dataclasses import astuple
from typing import TYPE_CHECKING

import pandas as pd

from ordinalis.report.pages.closing import checks_section, closing_sections
from ordinalis.report.pages.report import Part, Picture, Points, Section, Table, percent
from ordinalis.tasks.rank.methods import Methods
from ordinalis.tasks.rank.text import REVERSALS, SURE, RankView, averages, rank_range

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
    lead = " ".join([view.headline, *view.methods.meanings()])
    yield Section("The ranking", [lead, Picture(plots.ranking(_PLOTTED), pooling)])
    if fit.design.encoding.scale.groupings:
        reading = (
            "The model takes each rating to come from a latent opinion. Quality is the middle of "
            "those opinions, and polarisation is their spread. Items high up divide their raters "
            "most. Larger points have more ratings."
        )
        yield Section("Quality and polarisation", [Picture(plots.polarisation(), reading)])
    yield Section("Where averages mislead", _reversals(view))
    yield Section("The table", [_ranking(view, _IN_REPORT)])
    yield from closing_sections(fit.design, fit.draws, view.notes)
    yield Section("Allowances for misfit", _allowances(view.methods))


def notebook_sections(view: RankView) -> list[Section]:
    """Return the top of the ranking, and the checks."""
    parts: list[Part] = [view.headline, _ranking(view, _IN_NOTEBOOK)]
    checks = checks_section(view.methods.fit.draws.diagnosis, view.notes)
    return [Section("The ranking", parts), checks]


def _ranking(view: RankView, most: int) -> Table:
    table = view.table
    shown = table.rename(columns={"raw_mean": "average", "lower": "2.5%", "upper": "97.5%"})
    shown["rank_lower"] = list(map(rank_range, table["rank_lower"], table["rank_upper"]))
    # The plot shows quality, and the names need its room.
    shown = shown.drop(columns=["rank_upper", "quality"]).dropna(axis=1, how="all")
    shown = shown.rename(columns={"rank_lower": "rank (95%)", "p_best": "P(best)"})
    scores = dict.fromkeys(["average", "expected", "2.5%", "97.5%"], f"z.{view.decimals}f")
    return Table(shown, formats={**scores, "polarisation": ".2f", "P(best)": percent}, most=most)


def _reversals(view: RankView) -> list[Part]:
    parts: list[Part] = []
    for by, heading in REVERSALS.items():
        if pairs := view.pairs(by).to_dict("records"):
            better, worse, probability = _HEADINGS[by]
            rows = [
                {
                    better: pair["better"],
                    "its average": averages(pair)["better"],
                    worse: pair["worse"],
                    "the other's average": averages(pair)["worse"],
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
