"""The plots of a survey."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ordinalis.advice import argument
from ordinalis.arguments import require_choice
from ordinalis.errors import OrdinalisError
from ordinalis.io.values import as_list, listing
from ordinalis.report.charts import forest as forests
from ordinalis.report.charts.bars import MOST_NAMED, diverging_bars
from ordinalis.report.charts.figures import GREY
from ordinalis.tasks.survey.chart_rows import distinctive, with_named_rows
from ordinalis.tasks.survey.measures import DESCRIPTIONS
from ordinalis.tasks.survey.responses import Item
from ordinalis.tasks.survey.trend_plot import MOST_LINES, MOST_PANELS, trend_lines
from ordinalis.tasks.survey.view import SurveyView
from ordinalis.words import listed

_SHARES = "estimated share of answers"


@dataclass(frozen=True, repr=False)
class SurveyPlots:
    """Each method returns a Matplotlib figure. Calling this itself draws the bars.

    In a banner, `by` chooses one column; without it a plot shows all respondents together.
    """

    view: SurveyView

    def __repr__(self) -> str:
        return "<plots: .bars(), .groups(item), .top_box(), .differences(), .trend()>"

    def __call__(self) -> Figure:
        return self.bars()

    def bars(self, item: str | None = None, *, by: str | None = None) -> Figure:
        """Draw diverging bars for the items on the scale of `item`, or on the commonest scale.

        The item with the largest top box comes first.
        """
        view = self.view
        items = view.scales[0]
        if item is not None:
            items = next(items for items in view.scales if self._item(item) in items)
        boxes = self._within(view.rows("top_box"), by)
        boxes = boxes.assign(chosen=boxes["mean"] * boxes["n"]).groupby("item", sort=False)
        boxes = (boxes["chosen"].sum() / boxes["n"].sum()).reindex([each.name for each in items])
        order = boxes.sort_values(ascending=False, kind="stable").index.tolist()
        rows = self._named(self._within(view.rows("share"), by), order)
        title = "Answers" + self._split(by)
        if len(view.scales) > 1:
            labels = items[0].scale.labels
            title += f": {len(labels)} levels, from {labels[0]} to {labels[-1]}"
            if sum(_ends(other[0]) == _ends(items[0]) for other in view.scales) > 1:
                title += f" (scale {view.scales.index(items) + 1})"
        return _bars(rows, items[0], title)

    def groups(self, item: str) -> Figure:
        """Draw diverging bars of one item in every group, under its question."""
        found = self._item(item)
        rows = self.view.rows("share", item=item)
        figure = _bars(rows.set_index("name"), found, self.view.texts[item])
        if len(columns := rows["by"].factorize()[0][:: len(found.scale.labels)]) <= MOST_NAMED:
            for row in np.flatnonzero(np.diff(columns)):
                figure.axes[0].axhline(row + 0.5, color=GREY, linewidth=0.5)
        return figure

    def top_box(self, *, by: str | None = None) -> Figure:
        """Draw each item's top-box share in each group, with its interval."""
        table = self._named(self._within(self.view.rows("top_box"), by))
        title = "Answers in the top box" + self._split(by)
        xlabel = f"share, with its {self.view.width} interval"
        return _forest(table, title, xlabel=xlabel, reference=None, percent=True)

    def differences(self, measure: str = "top_box", *, by: str | None = None) -> Figure:
        """Draw how groups or waves differ on each item, in any `measure` but a level's share."""
        require_choice("measure", measure, tuple(DESCRIPTIONS))
        view = self.view
        by = view.by[0] if by is None and view.by and not view.wave else by
        if not any(block.pairs for block in view.blocks):
            raise OrdinalisError(
                f"There are no groups to compare. Give {argument('by')}, a column of groups."
            )
        rows = _present(self._within(view.rows(measure, differences=True), by), measure)
        pairs = rows["short"].unique()
        title = (
            f"{view.wave or by}: {pairs[0]}" if len(pairs) == 1 else "Differences" + self._split(by)
        )
        meaning, is_share = DESCRIPTIONS[measure]
        is_chance = measure == "superiority"
        xlabel = (
            f"{'' if is_chance else 'difference in the '}{meaning}, with its {view.width} interval"
        )
        table = self._named(rows)
        return _forest(table, title, xlabel=xlabel, reference=0.5 * is_chance, percent=is_share)

    def trend(
        self, measure: str = "top_box", *, by: str | None = None, items: Sequence[str] | None = None
    ) -> Figure:
        """Draw a measure from wave to wave: a panel for each of `items`, by default the first 12.

        With `by`, each of its groups gets a line; of more than eight, the largest do.
        """
        view = self.view
        require_choice("measure", measure, tuple(k for k in DESCRIPTIONS if k != "superiority"))
        if view.wave is None:
            raise OrdinalisError(
                f"There are no waves to follow. Give {argument('wave')}, a column of times."
            )
        rows = _present(self._within(view.rows(measure), by), measure)
        there = rows["item"].unique().tolist()
        names = [self._item(item).name for item in as_list(items)] or there[:MOST_PANELS]
        sizes = rows.groupby("group")["n"].sum()
        rows = rows[rows["item"].isin(names) & rows["group"].isin(sizes.nlargest(MOST_LINES).index)]
        meaning, is_share = DESCRIPTIONS[measure]
        title = meaning[0].upper() + meaning[1:] + self._split(by)
        title += f": the {MOST_LINES} largest groups" * (len(sizes) > MOST_LINES)
        places = [there.index(name) + 1 for name in _present(rows, measure)["item"].unique()]
        if len(places) < len(there):
            is_run = len(places) > 1 and places[-1] - places[0] == len(places) - 1
            which = f"{places[0]} to {places[-1]}" if is_run else listed(list(map(str, places)))
            title += f" ({'item' if len(places) == 1 else 'items'} {which} of {len(there)})"
        rows = rows.assign(item=rows["item"].map(distinctive(view.texts)))
        return trend_lines(rows, view.waves, title, view.width, percent=is_share, legend=by)

    def _item(self, name: str) -> Item:
        if (found := next((item for item in self.view.items if item.name == name), None)) is None:
            raise OrdinalisError(
                f"There is no item {name!r}. There are {listing(self.view.texts)}."
            )
        return found

    def _within(self, rows: pd.DataFrame, by: str | None) -> pd.DataFrame:
        """Return the rows of one column of groups, or those of the total."""
        if by is not None and by not in self.view.by:
            known = listing(self.view.by) or "none"
            raise OrdinalisError(
                f"{by!r} is not a column of {argument('by')}. This survey has {known}."
            )
        if self.view.has_total:
            return rows[rows["by"].isna() if by is None else rows["by"] == by]
        return rows

    def _split(self, by: str | None) -> str:
        """Return " by region and month"."""
        columns = [by if self.view.has_total else self.view.by[0], self.view.wave]
        return f" by {listed(named)}" if (named := [name for name in columns if name]) else ""

    def _named(self, rows: pd.DataFrame, order: Sequence[str] | None = None) -> pd.DataFrame:
        """Index the rows of some items for a plot, with each item's reference group first."""
        rank = pd.Index(order or list(self.view.texts)).get_indexer(rows["item"])
        compared = {
            (block.item, block.by, block.groups[block.pairs[0][1]])
            for block in self.view.blocks
            if block.pairs and block.segment is None
        }
        keys = zip(rows["item"], rows["by"], rows["group"], strict=True)
        follows = [key not in compared for key in keys]
        rows = rows.iloc[np.lexsort((follows, rank))[np.count_nonzero(rank < 0) :]]
        names = distinctive(self.view.texts)
        if rows["short"].nunique() == 1:
            return rows.set_index(rows["item"].map(names))
        return rows.set_index([rows["item"].map(names), "short"])


def _bars(rows: pd.DataFrame, item: Item, title: str) -> Figure:
    """Draw rows that hold each level's share in turn, with each bar's `n` beside it."""
    levels = item.scale.labels
    shares = rows["mean"].to_numpy().reshape(-1, len(levels))
    table = pd.DataFrame(shares, rows.index[:: len(levels)], levels)
    sizes = [f"n = {n:,}" for n in rows["n"][:: len(levels)]]
    draw = partial(diverging_bars, title=title, xlabel=_SHARES)
    return with_named_rows(draw, table, MOST_NAMED, sizes)


def _forest(rows: pd.DataFrame, title: str, **options: Any) -> Figure:
    draw = partial(forests.forest, title=title, **options)
    return with_named_rows(draw, rows[["mean", "lower", "upper"]], forests.MOST_NAMED)


def _ends(item: Item) -> tuple[int, str, str]:
    return len(item.scale.labels), item.scale.labels[0], item.scale.labels[-1]


def _present(rows: pd.DataFrame, measure: str) -> pd.DataFrame:
    if rows.empty:
        raise OrdinalisError(f"These items and groups have no {measure!r} to draw.")
    return rows
