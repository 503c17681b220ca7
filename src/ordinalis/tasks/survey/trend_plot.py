"""A measure from wave to wave, with its intervals as bands."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ordinalis.report.charts.figures import (
    PALE,
    PALETTE,
    add_title,
    label,
    label_x,
    new_grid,
    wrapped,
)

MOST_PANELS, MOST_LINES = 12, len(PALETTE)
_MOST_MARKED = 16  # waves that each get a dot
_APART = 0.1  # of an interval's width, past which the observed figures are drawn too
_WIDTH = 90  # characters across the figure


def trend_lines(
    rows: pd.DataFrame,
    waves: Sequence[str],
    title: str,
    width: str,
    *,
    percent: bool,
    legend: str | None,
) -> Figure:
    """Draw a panel for each `item`, and in it a line for each `group` across its `wave`s."""
    items, groups = rows.groupby("item", sort=False), rows["group"].unique()
    columns = 1 if len(items) == 1 else 2 if len(items) <= 6 else 3
    figure, panels = new_grid(len(items), columns, 2.1, sharey=percent)
    colours, marker = dict(zip(groups, PALETTE, strict=False)), "o" * (len(waves) <= _MOST_MARKED)
    apart = (rows["observed"] - rows["mean"]).abs() / (rows["upper"] - rows["lower"])
    is_adjusted = (apart > _APART).any()
    for axes, (item, own) in zip(panels, items, strict=True):
        for group, line in own.groupby("group", sort=False):
            x, colour = pd.Index(waves).get_indexer(line["wave"]), colours[group]
            axes.fill_between(x, line["lower"], line["upper"], color=colour, alpha=0.15, lw=0)
            axes.plot(x, line["mean"].to_numpy(), color=colour, marker=marker, markersize=3.5)
            if is_adjusted:
                axes.plot(x, line["observed"].to_numpy(), color=colour, linestyle=":", lw=1.2)
        axes.set_title(wrapped(item, _WIDTH // columns), fontsize=9)
        axes.set_xlim(-0.4, len(waves) - 0.6)
        label_x(axes, waves, _WIDTH // columns - 6)
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        if percent:
            axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:zg}%")
        axes.grid(axis="y", color=PALE, linewidth=0.6)
    key = f"Bands are {width} intervals." + " Dotted lines are as observed." * int(is_adjusted)
    if legend is None:
        figure.supxlabel(key, fontsize=9)
    else:
        figure.legend(
            handles=[Line2D([], [], color=c, label=label(group)) for group, c in colours.items()],
            title=f"By {label(legend, 30)}. {key}",
            loc="outside lower center",
            ncols=min(len(groups), 4),
            frameon=False,
            fontsize=9,
            title_fontsize=9,
        )
    add_title(figure, title)
    return figure
