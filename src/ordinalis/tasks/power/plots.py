"""The plot of a power analysis."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ordinalis.report.charts.figures import GREY, INK, PALE, PALETTE, label, new_figure
from ordinalis.words import percentage


def plot_power(table: pd.DataFrame, alpha: float, unit: str, measure: str) -> Figure:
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
    widths.set(ylim=(0, None), ylabel=f"Width of the {percentage(1 - alpha)} interval ({measure})")
    for axes in (rates, widths):
        axes.grid(axis="y", color=PALE)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure
