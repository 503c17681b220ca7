"""A ranking as sections of a page."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pandas as pd

from ordinalis.data.design import Design
from ordinalis.posterior.draws import Draws
from ordinalis.present.pages.closing import checks_section, closing_sections
from ordinalis.present.pages.report import Part, Picture, Section, Table, percent
from ordinalis.tasks.rank.text import REVERSALS, RankView, headline, meanings, rank_range

if TYPE_CHECKING:
    from ordinalis.tasks.rank.plots import RankPlots

_PLOTTED, _IN_REPORT, _IN_NOTEBOOK = 25, 200, 20  # items


def rank_sections(
    design: Design, draws: Draws, view: RankView, plots: "RankPlots"
) -> Iterator[Section]:
    """Yield the report: the ranking first."""
    pooling = "An item with few ratings is drawn towards the typical item, and has a wide interval."
    lead = " ".join([headline(view.table), *meanings(design, view.item)])
    yield Section("The ranking", [lead, Picture(plots.ranking(_PLOTTED), pooling)])
    if design.encoding.scale.groupings:
        reading = (
            "Quality is the middle of raters' latent opinions, and polarisation is their spread. "
            "Items high up are both loved and hated. Larger points have more ratings."
        )
        yield Section("Quality and polarisation", [Picture(plots.polarisation(), reading)])
    yield Section("Where averages mislead", _reversals(view))
    yield Section("The table", [_ranking(view, _IN_REPORT)])
    yield from closing_sections(design, draws, view.notes)


def notebook_sections(draws: Draws, view: RankView) -> list[Section]:
    """Return the top of the ranking, and the checks."""
    parts: list[Part] = [headline(view.table), _ranking(view, _IN_NOTEBOOK)]
    return [Section("The ranking", parts), checks_section(draws.diagnosis, view.notes)]


def _ranking(view: RankView, most: int) -> Table:
    table = view.table
    shown = table.rename(columns={"raw_mean": "average", "lower": "2.5%", "upper": "97.5%"})
    shown["rank_lower"] = list(map(rank_range, table["rank_lower"], table["rank_upper"]))
    # The plot shows quality, and the names need its room.
    shown = shown.drop(columns=["rank_upper", "quality"]).dropna(axis=1, how="all")
    shown = shown.rename(columns={"rank_lower": "rank (95%)", "p_best": "P(best)"})
    decimals = {name: "z.2f" for name in shown.select_dtypes(float)}
    return Table(shown, formats={**decimals, "P(best)": percent}, most=most)


def _reversals(view: RankView) -> list[Part]:
    parts: list[Part] = []
    for by, heading in REVERSALS.items():
        if len(pairs := view.pairs(by)):
            columns = {}
            for side in ("better", "worse"):
                averages = zip(pairs[f"{side}_raw_mean"], pairs[f"{side}_n"], strict=True)
                columns[side] = list(pairs[side])
                columns[f"average of the {side}"] = [f"{a:.2f} of {n:,}" for a, n in averages]
            columns["probability"] = list(pairs["probability"])
            parts += [heading, Table(pd.DataFrame(columns), formats={"probability": percent})]
    return parts or ["No pair is clearly in the wrong order by its plain averages."]
