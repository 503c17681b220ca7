"""Diverging stacked bars: low answers to the left of a common line, and high ones to the right."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import ListedColormap, Normalize, to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from ordinalis.arrays import Floats
from ordinalis.errors import DataError
from ordinalis.report.charts.figures import (
    GREY,
    INK,
    add_title,
    label,
    label_positions,
    level_colours,
    name_rows,
    new_parts,
    row_height,
    row_names,
    wrapped,
)

MOST_NAMED = 100  # rows; any more are drawn as thin strips
_MOST_STRIPS = 400
_MOST_KEYS = 12  # levels in a legend; any more get a colour bar
_MOST_FIGURES = 200  # segments that can each carry their percentage


def diverging_bars(
    shares: pd.DataFrame | Sequence[pd.DataFrame],
    title: str = "",
    *,
    legend: str = "",
    xlabel: str = "share of answers",
    centred: bool = True,
) -> Figure:
    """Draw a bar for each row of `shares`, whose columns are the levels from lowest to highest.

    Rows may hold counts; each is scaled to 100%. The middle of the scale lies on the central line.
    The index names the rows, from the top; a MultiIndex is set in blocks by its first part. Past
    100 rows the bars become unnamed strips, sorted from the highest answers down. Answers on
    several scales come as a list of tables, and each gets its own panel and key. Unless
    `centred`, every bar runs from 0% to 100%.
    """
    tables = [shares] if isinstance(shares, pd.DataFrame) else list(shares)
    if not tables or any(table.empty for table in tables):
        raise DataError("There are no shares to plot.")
    heights = [
        1.5 + max(row_height(row_names(t.index)), 0.24) * len(t) if len(t) <= MOST_NAMED else 4.8
        for t in tables
    ]
    figure, parts = new_parts(7.5, heights)
    for table, (part, axes) in zip(tables, parts, strict=True):
        _draw_bars(axes, table, centred)
        axes.set_xlabel(label(xlabel, 60))
        add_level_key(part, [axes], [str(level) for level in table.columns], legend)
    add_title(figure, title)
    return figure


def _draw_bars(axes: Axes, shares: pd.DataFrame, centred: bool) -> None:
    values = np.nan_to_num(shares.to_numpy(dtype=float))
    totals = values.sum(axis=1, keepdims=True)
    values = values / np.where(totals > 0, totals, 1)
    names, levels = row_names(shares.index), shares.columns
    colours = level_colours(len(levels), diverging=True)
    if len(names) <= MOST_NAMED:
        _stack(axes, values, colours, np.arange(len(names), dtype=float), 0.8, centred)
        name_rows(axes, names)
        if shares.index.nlevels > 1:
            block = pd.factorize(shares.index.get_level_values(0))[0]
            for row in np.flatnonzero(np.diff(block)):
                axes.axhline(row + 0.5, color=GREY, linewidth=0.5)
    else:
        ordered = values[np.argsort(-values @ np.arange(len(levels)), kind="stable")]
        strips = np.array_split(ordered, min(len(names), _MOST_STRIPS))
        step = len(names) / len(strips)
        means = np.array([strip.mean(axis=0) for strip in strips])
        _stack(
            axes, means, colours, (np.arange(len(strips)) + 0.5) * step, step, centred, thin=True
        )
        rows = f"each {label(shares.index.name or 'row')} ({len(names):,})"
        axes.set(ylim=(len(names), 0), ylabel=f"{rows}, highest answers first")
    if centred:
        axes.axvline(0, color=INK, linewidth=0.8, zorder=0.9)
    axes.xaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 2.5, 5, 10]))
    axes.xaxis.set_major_formatter(lambda share, _: f"{abs(share):.0%}")
    axes.spines["left"].set_visible(False)


def _stack(
    axes: Axes,
    shares: Floats,
    colours: list[str],
    y: Floats,
    height: float,
    centred: bool,
    thin: bool = False,
) -> None:
    count = shares.shape[1]
    centre = (shares[:, : count // 2].sum(axis=1) + shares[:, : (count + 1) // 2].sum(axis=1)) / 2
    right = shares.cumsum(axis=1) - centred * centre[:, None]
    left = right - shares
    top, bottom = (np.broadcast_to(y[:, None] + d * height, shares.shape) for d in (-0.5, 0.5))
    corners = np.stack([[left, top], [right, top], [right, bottom], [left, bottom]])
    seams = not thin and count <= _MOST_KEYS
    boxes = PolyCollection(
        list(corners.transpose(2, 3, 0, 1).reshape(-1, 4, 2)),
        facecolors=colours,
        edgecolors="white",
        linewidths=0.6 * seams,
        antialiaseds=seams,
        rasterized=not seams,
    )
    axes.add_collection(boxes, autolim=False)
    axes.set_xlim(left.min() - 0.02, right.max() + 0.02)
    if seams and shares.size <= _MOST_FIGURES:
        for row, level in np.argwhere(shares >= 0.06 * (right.max() - left.min())):
            ink = "white" if np.dot(to_rgb(colours[level]), [0.3, 0.59, 0.11]) < 0.5 else INK
            at, text = (left + right)[row, level] / 2, f"{100 * shares[row, level]:.0f}"
            axes.text(
                at, y[row], text, color=ink, size=8, ha="center", va="center", in_layout=False
            )


def add_level_key(figure: Any, panels: list[Axes], levels: Sequence[str], title: str) -> None:
    """Say which colour is which level: by a legend below, or for many levels by a colour bar."""
    colours = level_colours(len(levels), diverging=True)
    if len(levels) > _MOST_KEYS:
        scheme = ScalarMappable(Normalize(-0.5, len(levels) - 0.5), ListedColormap(colours))
        bar = figure.colorbar(scheme, ax=panels, label=label(title), aspect=15)
        label_positions(bar.ax.yaxis, levels, 6, 16)
        bar.ax.tick_params(labelsize=9)
        return
    # Only a single row of keys reads in the order of the scale, so long labels wrap to fit it.
    room = max(int(11.5 * figure.bbox.width / figure.dpi / len(levels)) - 4, 4)
    in_row = all(len(word) <= room for level in levels for word in level.split())
    in_row &= max(map(len, levels)) <= 2 * room
    names = [wrapped(level, room, 3) if in_row else wrapped(level, 24) for level in levels]
    figure.legend(
        handles=[Patch(color=c, label=name) for name, c in zip(names, colours, strict=True)],
        title=label(title, 40),
        loc="outside lower center",
        ncols=len(levels) if in_row else 3,
        frameon=False,
        fontsize=9,
        title_fontsize=9,
        handlelength=1.0,
        handletextpad=0.4,
        columnspacing=1.2,
    )
