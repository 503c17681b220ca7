"""The plot of the check of proportional odds."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, StrMethodFormatter

from ordinalis.errors import OrdinalisError
from ordinalis.posterior.criticism.cut_effects import CutEffects
from ordinalis.report.charts.figures import (
    GREY,
    INK,
    PALE,
    PALETTE,
    label,
    label_positions,
    new_figure,
)
from ordinalis.words import percentage

_MOST_PANELS = 12


def plot_cut_effects(found: CutEffects) -> Figure:
    """Draw a panel for each column, or for those with the smallest p-values."""
    if found.reason:
        raise OrdinalisError(f"There is nothing to plot. {found.reason}")
    tests = found.table.groupby("column", sort=False).first()
    worst = tests.sort_values(["differs", "p_value"], ascending=[False, True]).index[:_MOST_PANELS]
    names = [name for name in tests.index if name in worst]
    across = 2 if len(names) == 4 else min(len(names), 3)
    down, is_ratio = -(-len(names) // across), found.quantity == "odds ratio"
    figure, panels = new_figure(max(5.6, 3.2 * across), 2.3 * down + 0.9, down, across)
    for axes in panels[len(names) :]:
        axes.remove()
    for axes, name in zip(panels, names, strict=False):
        rows, test = found.table.xs(name, level="column"), tests.loc[name]
        colour, x = PALETTE[int(test.differs)], np.arange(len(rows))
        band = axes.axhspan(test.common_lower, test.common_upper, color=PALE, linewidth=0)
        line = axes.axhline(test.common, color=GREY, linewidth=1.2)
        axes.vlines(x, rows.lower, rows.upper, color=colour, linewidth=1.6)
        axes.plot(x, rows.estimate, "D" if test.differs else "o", color=colour, markersize=5)
        axes.set_title(f"{label(name, 26)}{': differs' if test.differs else ''}", fontsize=10)
        axes.set_xlim(-0.5, len(rows) - 0.5)
        label_positions(axes.xaxis, list(rows.index), length=22)
        if sum(map(len, rows.index)) > 24:
            for text in axes.get_xticklabels():
                text.set(rotation=35, rotation_mode="anchor", horizontalalignment="right")
        if is_ratio:
            axes.set_yscale("log")
            low, high = axes.get_ylim()
            wide = LogLocator(subs=(1, 2, 5) if high < 200 * low else (1,), numticks=8)
            axes.yaxis.set_major_locator(wide if high > 6 * low else MaxNLocator(5))
            axes.yaxis.set_minor_locator(NullLocator())
            axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    width = percentage(found.interval)
    title = f"The {found.quantity} at each cut, with its {width} interval"
    if len(names) < len(tests):
        title += f": the {len(names)} most uneven of {len(tests)} columns"
    figure.suptitle(title, color=INK, fontsize=11)
    figure.supylabel(found.quantity, fontsize=10)
    common = [f"the model's common {found.quantity}, with its {width} interval"]
    handles: list[Any] = [(band, line)]
    figure.legend(handles, common, loc="outside lower center", frameon=False, fontsize=9)
    return figure
