"""The plots of a ranking."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter
from matplotlib.transforms import Bbox

from ordinalis.arguments import require_whole
from ordinalis.errors import OrdinalisError
from ordinalis.report.charts.figures import GREY, INK, PALETTE, add_title, label, new_figure
from ordinalis.report.charts.forest import MOST_NAMED, forest

_MOST_POINTS = 5_000
_MOST_NAMES = 14
_MOST_AVOIDED = 100  # points that no name may cover


@dataclass(frozen=True, repr=False)
class RankPlots:
    """Each method returns a Matplotlib figure."""

    table: pd.DataFrame
    item: str

    def __repr__(self) -> str:
        return "<plots: .ranking(), .polarisation()>"

    def ranking(self, top: int | None = None) -> Figure:
        """Draw the expected score of each item, or of the `top` ones, with its 95% interval."""
        if top is not None:
            require_whole("top", top, 1)
        table = self.table.iloc[:top].set_index("item").rename_axis(self.item)
        which = f"The best {len(table):,}" if len(table) < len(self.table) else "Ranking"
        xlabel = "expected score, with its 95% interval"
        title = f"{which} of {self.item}"
        figure = forest(table, title, estimate="expected", xlabel=xlabel, reference=None)
        if len(table) <= MOST_NAMED:
            averages = table["raw_mean"].to_numpy(), np.arange(len(table))
            figure.axes[0].plot(*averages, "x", color=PALETTE[1], label="plain average", zorder=1.9)
            figure.legend(loc="outside lower right", frameon=False, fontsize=9)
        return figure

    def polarisation(self) -> Figure:
        """Draw quality against polarisation, and name the items that stand out."""
        table = self.table[self.table["n"] > 0]
        if table["polarisation"].isna().all():
            raise OrdinalisError("Ratings on two levels show no polarisation. Plot .ranking().")
        notable = _notable(table)
        some = pd.concat([table.iloc[:: -(-len(table) // _MOST_POINTS)], notable])
        some = some[~some.index.duplicated()].sort_values("n", ascending=False)
        figure, (axes,) = new_figure(7.5, 5)
        room = np.clip(40 / np.sqrt(len(some)), 0.8, 7)
        area = room * (3 + 17 * np.sqrt(some["n"] / some["n"].max()))
        points = axes.scatter(
            some["quality"],
            some["polarisation"],
            area,
            some["expected"],
            edgecolors=INK,
            linewidths=0.3 * (len(some) < 500),
            rasterized=len(some) > 500,
        )
        figure.colorbar(points, ax=axes, label="expected score", aspect=30)
        axes.axhline(1, color=GREY, linewidth=0.7, zorder=0)
        axes.axvline(0, color=GREY, linewidth=0.7, zorder=0)
        axes.set_yscale("log")
        axes.margins(0.08)
        # Items that barely differ must not be spread over the whole plot.
        axes.update_datalim([(-0.5, 0.7), (0.5, 1.5)])
        axes.autoscale_view()
        ticks = (1, 1.5, 2, 3, 5, 7) if np.ptp(np.log10(axes.get_ylim())) < 1.5 else (1, 2, 5)
        axes.yaxis.set_major_locator(LogLocator(subs=ticks))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter(NullFormatter())
        axes.set(xlabel="quality (0 is typical)", ylabel="polarisation (1 is typical)")
        shown = "" if len(some) == len(table) else f", {len(some):,} of {len(table):,}"
        add_title(figure, f"Quality and polarisation of {self.item}{shown}")
        _name_points(figure, axes, notable, some if len(some) <= _MOST_AVOIDED else notable)
        return figure


def _notable(table: pd.DataFrame) -> pd.DataFrame:
    """Return the items at either end of the ranking and of each axis, the most extreme first."""
    ranks = table[["expected", "quality", "polarisation"]].rank(method="first").to_numpy()
    from_end = np.minimum(ranks, len(table) + 1 - ranks).min(axis=1)
    return table.iloc[np.argsort(from_end, kind="stable")[:_MOST_NAMES]]


def _name_points(figure: Figure, axes: Axes, table: pd.DataFrame, avoided: pd.DataFrame) -> None:
    """Put each name on the first side of its point that is free, or leave it out."""
    figure.draw_without_rendering()
    places, points = (rows[["quality", "polarisation"]].to_numpy() for rows in (table, avoided))
    taken = [Bbox([xy - 4, xy + 4]) for xy in axes.transData.transform(points)]
    sides = [((8, 0), "left"), ((-8, 0), "right"), ((0, 11), "center"), ((0, -12), "center")]
    for name, place in zip(table["item"], places, strict=True):
        for offset, side in sides:
            style: dict[str, Any] = {"ha": side, "va": "center", "size": 8, "in_layout": False}
            text = axes.annotate(label(name, 26), place, offset, "data", "offset points", **style)
            # A letter that the font lacks is measured as a box, which is near enough.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                box = text.get_window_extent()
            if axes.bbox.count_contains(box.corners()) == 4 and not box.count_overlaps(taken):
                taken.append(box)
                break
            text.remove()
