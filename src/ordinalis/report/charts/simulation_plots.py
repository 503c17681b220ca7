"""The plots of a power analysis and of a calibration."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ordinalis.arrays import Floats
from ordinalis.report.charts.figures import GREY, INK, PALE, PALETTE, label, new_figure

_COLUMNS = 4


def plot_power(table: pd.DataFrame, alpha: float, unit: str) -> Figure:
    """Return rates and widths against the size, with bars of two Monte Carlo errors."""
    figure, (rates, widths) = new_figure(9, 4, 1, 2, width_ratios=[3, 2])
    for axes, name, title, colour, marker in (
        (rates, "power", "Power", PALETTE[0], "o"),
        (rates, "false_positive", "False positives", PALETTE[1], "s"),
        (widths, "width", None, PALETTE[0], "o"),
    ):
        errors = 2 * table[f"{name}_se"]
        axes.errorbar(
            table["n"], table[name], errors, color=colour, marker=marker, ms=4, label=title
        )
        axes.set_xlabel(f"n: {label(unit, 48)}")
    if "whitehead" in table:
        rates.plot(table["n"], table["whitehead"], "x", color=INK, label="Whitehead's formula")
    rates.axhline(alpha, color=GREY, linewidth=0.8, linestyle=":")
    rates.set(ylim=(0, 1.02), ylabel="Studies that detect an effect")
    rates.yaxis.set_major_formatter(PercentFormatter(1))
    units = "log odds ratio" if "whitehead" in table else "coefficient"
    widths.set(ylim=(0, None), ylabel=f"Width of the {100 * (1 - alpha):.6g}% interval ({units})")
    for axes in (rates, widths):
        axes.grid(axis="y", color=PALE)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure


def plot_ranks(shares: Floats, curves: Mapping[str, Floats], low: Floats, high: Floats) -> Figure:
    """Return a panel for each curve, over the band that a calibrated one stays within."""
    columns = min(_COLUMNS, len(curves))
    rows = -(-len(curves) // columns)
    size = max(6.0, 2.5 * columns), 1.8 * rows + 1.2
    figure, panels = new_figure(*size, rows, columns, sharey=True)
    x = np.r_[0, shares, 1]
    for axes, (name, curve) in zip(panels, curves.items(), strict=False):
        strays = ((curve < low) | (curve > high)).any()
        axes.fill_between(x, np.pad(low, 1), np.pad(high, 1), color=PALE, linewidth=0)
        axes.axhline(0, color=GREY, linewidth=0.6)
        axes.plot(x, np.pad(curve, 1), color=PALETTE[int(strays)])
        axes.set_title(label(name, 28) + " (fails)" * bool(strays), fontsize=9)
        axes.set_xticks([0, 0.5, 1])
    for axes in panels[len(curves) :]:
        axes.set_visible(False)
    figure.suptitle("Calibrated ranks stay within the grey band", fontsize=11)
    figure.supxlabel("Rank of the true value among the draws", fontsize=10)
    figure.supylabel("Cumulative share, less uniform", fontsize=10)
    return figure
