"""The plot of a calibration."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from ordinalis.arrays import Floats
from ordinalis.report.charts.figures import GREY, PALE, PALETTE, label, new_figure

_COLUMNS = 4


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
