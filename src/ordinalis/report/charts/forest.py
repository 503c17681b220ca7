"""Forest plots: an estimate and its interval on each row."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ordinalis.arrays import Floats
from ordinalis.errors import DataError
from ordinalis.posterior.core.thinning import evenly_spaced
from ordinalis.report.charts.figures import (
    GREY,
    INK,
    PALE,
    PALETTE,
    add_title,
    label,
    name_rows,
    new_figure,
    row_height,
    row_names,
    wrapped,
)

MOST_NAMED = 50  # rows
_ENDS = 10  # rows named at each end of a longer table
_MOST_LINES = 600  # intervals in the panel that shows every row


def forest(
    table: pd.DataFrame,
    title: str = "",
    *,
    estimate: str = "mean",
    xlabel: str = "",
    reference: float | None = 0.0,
    percent: bool = False,
    pooled: Floats | None = None,
) -> Figure:
    """Draw the columns `estimate`, `lower` and `upper` of each row, named by the index.

    Rows run from the top. Past 50 rows, one panel names the ten highest and ten lowest, and
    another shows all of them in order. `reference` places a vertical line, and `pooled`, an
    estimate with its interval, a band behind the rows and a last row of its own.
    """
    if table.empty:
        raise DataError("There are no estimates to plot.")
    if len(table) <= MOST_NAMED:
        table = _with_pooled(table, estimate, pooled)
        height = 1.3 + row_height(row_names(table.index)) * len(table)
        figure, panels = new_figure(7.5, height)
        draw_forest(panels[0], table, estimate=estimate, reference=reference)
    else:
        table = table.sort_values(estimate, ascending=False, kind="stable")
        ends = pd.concat([table.iloc[:_ENDS], table.iloc[-_ENDS:]])
        ends = _with_pooled(ends, estimate, pooled)
        heights = [row_height(row_names(ends.index)) * len(ends), 2.0]
        figure, panels = new_figure(7.5, 1.6 + sum(heights), 2, sharex=True, height_ratios=heights)
        draw_forest(panels[0], ends, estimate=estimate, reference=reference)
        panels[0].axhline(_ENDS - 0.5, color=GREY, linewidth=0.8, linestyle=":")
        panels[0].set_title(f"the {_ENDS} highest and the {_ENDS} lowest", fontsize=9)
        _draw_all(panels[1], table, estimate, reference)
    if pooled is not None:
        for axes in panels:
            axes.axvspan(*pooled[1:], color=PALETTE[1], alpha=0.18, linewidth=0, zorder=0)
            axes.axvline(pooled[0], color=PALETTE[1], linewidth=1, linestyle="--", zorder=1)
    if percent:
        panels[-1].xaxis.set_major_formatter(PercentFormatter(1))
    panels[-1].set_xlabel(wrapped(xlabel, 56))
    add_title(figure, title)
    return figure


def _with_pooled(table: pd.DataFrame, estimate: str, pooled: Floats | None) -> pd.DataFrame:
    if pooled is None:
        return table
    return pd.concat([table, pd.DataFrame([pooled], ["pooled"], [estimate, "lower", "upper"])])


def draw_forest(
    axes: Axes, table: pd.DataFrame, *, estimate: str = "mean", reference: float | None = 0.0
) -> None:
    """Draw and name every row of `table` in one panel."""
    rows = np.arange(len(table))
    axes.hlines(rows, table["lower"], table["upper"], color=PALETTE[0], linewidth=1.8)
    axes.plot(table[estimate].to_numpy(), rows, "o", color=INK, markersize=4)
    name_rows(axes, row_names(table.index))
    _rule(axes, reference)


def _draw_all(axes: Axes, table: pd.DataFrame, estimate: str, reference: float | None) -> None:
    rows = evenly_spaced(len(table), _MOST_LINES)
    some, width = table.iloc[rows], np.clip(100 / len(rows), 0.25, 1.2)
    axes.hlines(rows + 1, some["lower"], some["upper"], color=PALETTE[5], linewidth=width)
    axes.plot(some[estimate].to_numpy(), rows + 1, color=INK, linewidth=1.4)
    which = "all" if len(rows) == len(table) else f"{len(rows)}, evenly spaced, of all"
    of = f"{label(table.index.name)}: " if table.index.name else ""
    axes.set_title(f"{of}{which} {len(table):,}", fontsize=9)
    axes.set(ylim=(len(table) + 1, 0), ylabel="rank")
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    _rule(axes, reference)


def _rule(axes: Axes, reference: float | None) -> None:
    if reference is not None:
        axes.axvline(reference, color=GREY, linewidth=0.9, zorder=1)
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.grid(axis="x", color=PALE, linewidth=0.6)
    axes.spines["left"].set_visible(False)
