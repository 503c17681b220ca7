"""The plots of a ranking."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from ordinalis.arguments import require_whole
from ordinalis.errors import OrdinalisError
from ordinalis.report.charts.figures import GREY, INK, PALETTE, add_title, label, new_figure
from ordinalis.report.charts.forest import MOST_NAMED, forest
from ordinalis.report.charts.labelling import name_points

_MOST_POINTS = 5_000
_MOST_NAMES = 14
_MOST_AVOIDED = 100  # points that no name may cover
_AXES = ["quality", "polarisation"]
_SIDES = [((8, 0), "left"), ((-8, 0), "right"), ((0, 11), "center"), ((0, -12), "center")]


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
        names = (label(name, 26) for name in notable["item"])
        avoided = (some if len(some) <= _MOST_AVOIDED else notable)[_AXES].to_numpy()
        name_points(axes, zip(names, notable[_AXES].to_numpy(), strict=True), _SIDES, avoided)
        return figure


def _notable(table: pd.DataFrame) -> pd.DataFrame:
    """Return the items at either end of the ranking and of each axis, the most extreme first."""
    ranks = table[["expected", "quality", "polarisation"]].rank(method="first").to_numpy()
    from_end = np.minimum(ranks, len(table) + 1 - ranks).min(axis=1)
    return table.iloc[np.argsort(from_end, kind="stable")[:_MOST_NAMES]]
