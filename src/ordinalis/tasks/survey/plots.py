"""The plots of a survey."""

from dataclasses import dataclass
from itertools import takewhile
from operator import eq

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ordinalis.data.values import listing
from ordinalis.errors import OrdinalisError
from ordinalis.present.charts.bars import diverging_bars
from ordinalis.present.charts.forest import forest
from ordinalis.spec.arguments import require_choice
from ordinalis.tasks.survey.text import SurveyView

_LONGEST_NAME, _WORDS_OF_CONTEXT = 55, 2
_MEASURES = {
    "top_box": ("difference in the top-box share", 0.0),
    "expected": ("difference in the mean score", 0.0),
    "superiority": ("P(A > B), counting ties as half", 0.5),
}


@dataclass(frozen=True, repr=False)
class SurveyPlots:
    """Each method returns a Matplotlib figure. Calling this itself draws the bars."""

    view: SurveyView

    def __repr__(self) -> str:
        return "<plots: .bars(), .top_box(), .differences()>"

    def __call__(self) -> Figure:
        return self.bars()

    def bars(self, item: str | None = None) -> Figure:
        """Draw diverging bars for all the items on the scale of `item`, or on the commonest."""
        view = self.view
        items = next((items for items in view.scales if item is None or item in items), None)
        if items is None:
            raise OrdinalisError(f"There is no item {item!r}. There are {listing(view.designs)}.")
        levels = view.designs[items[0]].cells.scales[0].labels
        rows = view.estimates("share")
        rows = self._named(rows[rows["item"].isin(items)])
        shares = rows["mean"].to_numpy().reshape(-1, len(levels))
        title = f"Answers by {view.by}" if view.by else "Answers"
        if len(view.scales) > 1:
            title += f": {len(items)} of the {len(view.designs)} items"
        table = pd.DataFrame(shares, rows.index[:: len(levels)], levels)
        return diverging_bars(table, title, xlabel="estimated share of answers")

    def top_box(self) -> Figure:
        """Draw each item's top-box share in each group, with its 95% interval."""
        table, xlabel = self._named(self.view.estimates("top_box")), "share, with its 95% interval"
        return forest(table, "Answers in the top box", xlabel=xlabel, reference=None, percent=True)

    def differences(self, measure: str = "top_box") -> Figure:
        """Draw how groups differ on each item, in "top_box", "expected" or "superiority"."""
        require_choice("measure", measure, tuple(_MEASURES))
        rows, (meaning, none) = self.view.differences(measure), _MEASURES[measure]
        if rows.empty:
            raise OrdinalisError("There are no groups to compare. Give `by`, a column of groups.")
        pairs = rows["group"].unique()
        table = self._named(rows).droplevel("group") if len(pairs) == 1 else self._named(rows)
        title = (
            f"{self.view.by}: {pairs[0]}" if len(pairs) == 1 else f"Differences by {self.view.by}"
        )
        xlabel = f"{meaning}, with its 95% interval"
        return forest(table, title, xlabel=xlabel, reference=none, percent=measure == "top_box")

    def _named(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Index the rows for a plot, with each item's reference group first."""
        compared = pd.MultiIndex.from_frame(self.view.table[["item", "versus"]].dropna())
        is_reference = pd.MultiIndex.from_frame(rows[["item", "group"]]).isin(compared)
        rows = rows.iloc[np.lexsort((~is_reference, rows["item"].factorize()[0]))]
        rows = rows.assign(item=rows["item"].map(_distinctive(list(self.view.designs))))
        return rows.set_index(["item", "group"] if self.view.by else "item")


def _distinctive(items: list[str]) -> dict[str, str]:
    """Drop the opening words that long questions share, as those of one grid do."""
    words = {item: item.split() for item in items}
    names = {}
    for item, own in words.items():
        others = (other for name, other in words.items() if name != item)
        shared = max((sum(takewhile(bool, map(eq, own, other))) for other in others), default=0)
        start = shared - _WORDS_OF_CONTEXT
        is_cut = len(item) > _LONGEST_NAME and start > _WORDS_OF_CONTEXT
        names[item] = " ".join(["\u2026", *own[start:]]) if is_cut else item
    return names if len(set(names.values())) == len(items) else {item: item for item in items}
