"""The plots of a ranking."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter

from ordinalis.arguments import require_whole
from ordinalis.errors import OrdinalisError
from ordinalis.report.charts.figures import (
    GREY,
    INK,
    PALETTE,
    add_title,
    label,
    new_figure,
    new_grid,
    row_height,
)
from ordinalis.report.charts.forest import MOST_NAMED, draw_forest, forest
from ordinalis.report.charts.labelling import name_points
from ordinalis.tasks.rank.roles import Roles
from ordinalis.words import percentage

_MOST_POINTS = 5_000
_MOST_NAMES = 14
_MOST_OPPONENTS, _MOST_WRITTEN = 40, 22  # that are named; whose chances are written out
_MOST_PANELS, _RATERS_AT_AN_END = 12, 15
_MOST_AVOIDED = 100  # points that no name may cover
_AXES = ["quality", "polarisation"]
_SIDES = [((8, 0), "left"), ((-8, 0), "right"), ((0, 11), "center"), ((0, -12), "center")]


class Ranked(Protocol):
    """What the plots read of a `Ranking`."""

    @property
    def roles(self) -> Roles: ...
    @property
    def interval(self) -> float: ...
    @property
    def table(self) -> pd.DataFrame: ...
    @property
    def raters(self) -> pd.DataFrame: ...
    @property
    def categories(self) -> pd.DataFrame: ...
    def head_to_head(self, top: int) -> pd.DataFrame: ...


@dataclass(frozen=True, repr=False)
class RankPlots:
    """Each method returns a Matplotlib figure."""

    _of: Ranked

    def __repr__(self) -> str:
        return "<plots: .ranking(), .polarisation(), .head_to_head(), .categories(), .raters()>"

    @property
    def _axis(self) -> str:
        return f"expected score, with its {percentage(self._of.interval)} interval"

    def ranking(self, top: int | None = None) -> Figure:
        """Draw the expected score of each item, or of the `top` ones, with its interval."""
        if top is not None:
            require_whole("top", top, 1)
        whole, roles = self._of.table, self._of.roles
        table = whole.iloc[:top].set_index("item").rename_axis(roles.noun)
        title = f"Ranking of {' against '.join(roles.sides)}"
        if len(table) < len(whole):
            title += f": the best {len(table):,} of {len(whole):,}"
        figure = forest(table, title, estimate="expected", xlabel=self._axis, reference=None)
        if len(table) <= MOST_NAMED:
            averages = table["raw_mean"].to_numpy(), np.arange(len(table))
            figure.axes[0].plot(*averages, "x", color=PALETTE[1], label="plain average", zorder=1.9)
            figure.legend(loc="outside lower right", frameon=False, fontsize=9)
        return figure

    def polarisation(self) -> Figure:
        """Draw quality against polarisation, and name the items that stand out."""
        table = self._of.table.query("n > 0")
        if table["polarisation"].isna().all():
            raise OrdinalisError(
                "Comparisons, and ratings on two levels, show no polarisation. Plot .ranking()."
            )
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
        add_title(figure, f"Quality and polarisation of {self._of.roles.item}{shown}")
        names = (label(name, 26) for name in notable["item"])
        avoided = (some if len(some) <= _MOST_AVOIDED else notable)[_AXES].to_numpy()
        name_points(axes, zip(names, notable[_AXES].to_numpy(), strict=True), _SIDES, avoided)
        return figure

    def head_to_head(self, top: int = 20) -> Figure:
        """Draw who beats whom among the `top` items of some comparisons."""
        chances = self._of.head_to_head(top)
        size, names = len(chances), [label(name, 24) for name in chances.index]
        figure, (axes,) = new_figure(7.5, min(7.0, 2.6 + 0.4 * size))
        image = axes.imshow(chances, "coolwarm_r", vmin=0, vmax=1, aspect="auto")
        figure.colorbar(
            image, ax=axes, label="chance that the row wins", format=PercentFormatter(1)
        )
        named = range(0, size, -(-size // _MOST_OPPONENTS))
        axes.set_yticks(named, [names[k] for k in named])
        axes.set_xticks(
            named, [names[k] for k in named], rotation=55, ha="right", rotation_mode="anchor"
        )
        axes.spines[:].set_visible(False)
        axes.tick_params(length=0)
        for (row, column), chance in np.ndenumerate(chances.to_numpy()):
            if row != column and size <= _MOST_WRITTEN:
                colour = "white" if abs(chance - 0.5) > 0.38 else INK
                written = f"{np.clip(100 * chance, 1, 99):.0f}"
                axes.text(column, row, written, ha="center", va="center", color=colour, size=7.5)
        add_title(figure, "Who beats whom, in either position")
        return figure

    def categories(self, top: int = 8) -> Figure:
        """Draw the `top` items of each category, for up to 12 categories."""
        require_whole("top", top, 1)
        parts = list(self._of.categories.groupby("category", sort=False))
        if not parts:
            raise OrdinalisError("No category has two items to rank.")
        shown, rows = parts[:_MOST_PANELS], min(top, max(len(table) for _, table in parts))
        figure, panels = new_grid(len(shown), 2, 0.6 + 0.3 * rows, sharex=True)
        for axes, (name, table) in zip(panels, shown, strict=True):
            draw_forest(
                axes, table.iloc[:top].set_index("item"), estimate="expected", reference=None
            )
            axes.set_title(label(name), fontsize=9)
            axes.tick_params(labelbottom=True)
        figure.supxlabel(self._axis, fontsize=10)
        which = (
            "each category"
            if len(shown) == len(parts)
            else f"{len(shown)} of {len(parts)} categories"
        )
        add_title(figure, f"The best in {which}")
        return figure

    def raters(self) -> Figure:
        """Draw each rater's severity and noise. Of many, the noisiest and the steadiest."""
        table = self._of.raters.set_index("rater").dropna(axis=1, how="all")
        if not (habits := list(table.columns[2::3])):
            raise OrdinalisError("These comparisons show no habits of raters. See .raters.")
        count, table = len(table), table.sort_values(habits[-1], ascending=False, kind="stable")
        if count > 2 * _RATERS_AT_AN_END:
            table = pd.concat([table.iloc[:_RATERS_AT_AN_END], table.iloc[-_RATERS_AT_AN_END:]])
        height = 1.4 + row_height(list(table.index)) * len(table)
        figure, panels = new_figure(7.5, height, 1, len(habits), sharey=True)
        for axes, name in zip(panels, habits, strict=True):
            ends = table.rename(columns={f"{name}_lower": "lower", f"{name}_upper": "upper"})
            draw_forest(axes, ends, estimate=name, reference=float(name == "noise"))
            axes.set_xlabel(f"{name}, with its {percentage(self._of.interval)} interval")
        shown = "" if len(table) == count else f": the extremes of {habits[-1]} among {count:,}"
        add_title(figure, f"Habits of each {self._of.roles.rater}{shown}")
        return figure


def _notable(table: pd.DataFrame) -> pd.DataFrame:
    """Return the items at either end of the ranking and of each axis, the most extreme first."""
    ranks = table[["expected", "quality", "polarisation"]].rank(method="first").to_numpy()
    from_end = np.minimum(ranks, len(table) + 1 - ranks).min(axis=1)
    return table.iloc[np.argsort(from_end, kind="stable")[:_MOST_NAMES]]
