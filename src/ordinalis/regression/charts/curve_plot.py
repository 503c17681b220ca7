"""The plot of a model along one column."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ordinalis.errors import OrdinalisError
from ordinalis.io.reduction.columns import as_predictor
from ordinalis.io.values import text_of
from ordinalis.posterior.answers.curves import CurveAlong
from ordinalis.posterior.core.thinning import evenly_spaced
from ordinalis.report.charts.figures import (
    GREY,
    PALETTE,
    add_title,
    label,
    label_positions,
    level_colours,
    new_figure,
    new_grid,
    wrapped,
)
from ordinalis.words import percentage

_MOST_OVERLAID, _MOST_HUES, _MOST_LINES, _MOST_PANELS = 3, 5, 12, 40
_MOST_TICKS = 300  # in the rug


def curve_figure(curve: CurveAlong, table: pd.DataFrame, interval: float) -> Figure:
    """Draw the lines of `curve.table`, with a panel for each group unless they are few."""
    table = pd.DataFrame(table)
    along, *others = table.columns[:-3]
    by, quantity = others[0] if curve.by else None, others[-1] if curve.predictor is None else None
    groups = [("", table)] if by is None else list(table.groupby(by, sort=False))
    lines = 1 if quantity is None else table[quantity].nunique()
    if lines > _MOST_LINES or len(groups) > _MOST_PANELS:
        raise OrdinalisError(
            f"{lines} lines for each of {len(groups)} groups are too many to draw. Ask for fewer, "
            "or take the numbers from curve()."
        )
    if len(groups) == 1 or (lines == 1 and len(groups) <= _MOST_OVERLAID):
        figure, (axes,) = new_figure(7.5, 4.2)
        panels = [axes] * len(groups)
    else:
        figure, panels = new_grid(len(groups), 3, 1.9, sharex=True, sharey=True)
    is_overlaid = len(set(panels)) < len(groups)
    x = _Positions(curve)
    for number, (axes, (group, own)) in enumerate(zip(panels, groups, strict=True)):
        parts = [(group, own)] if lines == 1 else list(own.groupby(quantity, observed=True))
        colours = PALETTE[number * is_overlaid :] if lines <= _MOST_HUES else level_colours(lines)
        for (name, part), colour in zip(parts, colours, strict=False):
            part = part.iloc[np.argsort(x.of(part[along]))]
            at = x.of(part[along])
            axes.fill_between(at, part["lower"], part["upper"], color=colour, alpha=0.2, lw=0)
            axes.plot(at, part["mean"], color=colour, linewidth=1.6, label=label(text_of(name)))
        if by and not is_overlaid:
            axes.set_title(label(text_of(group), 28), fontsize=9, loc="left")
        x.mark_data(axes, group, colours[0] if is_overlaid else GREY)
    for axes in dict.fromkeys(panels):
        x.format(axes, few_ticks=len(set(panels)) > 1)
        if curve.predictor is not None:
            axes.axhline(0, color=GREY, linewidth=0.8, zorder=0)
        elif curve.question.keys() & {"at_least", "at_most"}:
            axes.yaxis.set_major_formatter(PercentFormatter(1))
    if is_overlaid or lines > 1:
        key = label(curve.by) if is_overlaid else None
        entries = panels[0].get_legend_handles_labels()
        figure.legend(*entries, loc="outside right center", frameon=False, fontsize=9, title=key)

    subject = "The effect on the scale" if curve.question.get("of") == "scale" else "The effect"
    if quantity is not None:
        named = f"{table[quantity].iloc[0]}" if lines == 1 else "shares"
        subject = f"{curve.design.spec.answer}: {named}"
    add_title(figure, f"{subject} along {curve.column}" + (f", by {curve.by}" if by else ""))
    figure.supylabel(f"mean and {percentage(interval)} interval", fontsize=9)
    figure.supxlabel(f"{label(curve.column, 80)}\n{wrapped(curve.meaning, 105)}", fontsize=9)
    return figure


class _Positions:
    """Numbers, dates or labels along the horizontal axis."""

    def __init__(self, curve: CurveAlong) -> None:
        self.curve, cells = curve, curve.design.cells
        self.data, self.time = cells.table[curve.column], cells.times.get(curve.column)
        is_labelled = isinstance(self.data.dtype, pd.CategoricalDtype)
        self.labels = list(self.data.cat.categories) if is_labelled else []

    def of(self, values: pd.Series) -> Any:
        """Dates are days from 1970, for the model as for Matplotlib."""
        if self.labels:
            return pd.Index(self.labels).get_indexer(values.map(text_of))
        return as_predictor(values).to_numpy(float)

    def mark_data(self, axes: Axes, group: Any, colour: str) -> None:
        by, table = self.curve.by, self.curve.design.cells.table
        own = self.data if by is None else self.data[table[by] == group]
        ticks = np.sort(self.of(own))[evenly_spaced(len(own), _MOST_TICKS)]
        style: Any = {"color": colour, "alpha": 0.4, "markersize": 6, "markeredgewidth": 0.7}
        axes.plot(
            ticks,
            0 * ticks + 0.015,
            "|",
            transform=axes.get_xaxis_transform(),
            scaley=False,
            **style,
        )

    def format(self, axes: Axes, *, few_ticks: bool) -> None:
        if self.labels:
            label_positions(axes.xaxis, self.labels, 3 if few_ticks else 8, 12)
        elif self.time == "date":
            locator = AutoDateLocator(minticks=2, maxticks=4 if few_ticks else 9)
            axes.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
