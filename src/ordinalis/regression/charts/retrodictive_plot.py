"""The retrodictive check: observed histograms over bands of those that the posterior simulates."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from ordinalis.arrays import Floats
from ordinalis.posterior.answers.retrodiction import observed_counts, simulated_counts
from ordinalis.posterior.answers.strata import Strata
from ordinalis.posterior.core.parameters import Parameters
from ordinalis.report.charts.figures import (
    INK,
    add_panels,
    add_title,
    label,
    label_x,
    needs_slant,
    new_figure,
    new_grid,
    wrapped,
)
from ordinalis.words import counted

MOST_PANELS = 40
MOST_STRATA = 200  # in the overview that takes the place of so many panels
_MOST_NAMED = 20  # strata in that overview
_SAMPLE_PANELS = 6  # below an overview
_QUANTILES = np.arange(1, 10) / 10
_SHADES = ("#CFE3F2", "#A6CBE6", "#78B0D8", "#4B94C8")
_MEDIAN = "#0B5C91"


def retrodictive_figure(
    answer: str, strata: Strata, parameters: Parameters, most_panels: int = MOST_PANELS
) -> Figure:
    """Draw a histogram for each stratum or, for many, each one's mean and a few histograms."""
    total = len(strata.values)
    strata = strata.only(strata.largest(max(MOST_STRATA, most_panels)))
    answers = strata.answers
    observed = observed_counts(strata, parameters) / answers[:, None]
    simulated = simulated_counts(strata, parameters) / answers[:, None, None]
    shown = np.arange(total) if total <= most_panels else strata.largest(_SAMPLE_PANELS)
    columns = 3 if total > most_panels else 4 if total > 12 else 2 if total in (1, 2, 4) else 3
    one_scale, names = len(set(strata.bands)) == 1, strata.names
    slant = 1.3 * any(needs_slant(b.labels, 84 // min(columns, total)) for b in set(strata.bands))
    if total <= most_panels:
        height = 2.6 if total <= 2 else 1.7 + slant * (not one_scale)
        figure, panels = new_grid(total, columns, height, sharey=True)
        figure.set_figheight(figure.get_figheight() + slant)
    else:
        figure, (placeholder,) = new_figure(7.5, 7 + slant)
        placeholder.remove()
        above, below = figure.subfigures(2, height_ratios=[2.8, 4.2 + slant])  # type: ignore[misc]
        _draw_means(add_panels(above)[0], answer, strata, observed, simulated, total)
        panels = add_panels(below, 2, 3, sharey=True)
        below.suptitle(f"the {len(shown)} with the most answers", fontsize=10)
    columns = panels[0].get_gridspec().ncols  # type: ignore[union-attr]
    for place, (axes, k) in enumerate(zip(panels, shown, strict=True)):
        labels = strata.bands[k].labels
        _draw_bands(axes, observed[k, : len(labels)], simulated[k, : len(labels)])
        if one_scale and place < len(panels) - columns:
            axes.set_xticks([])
        else:
            label_x(axes, labels, 84 // columns)
        name = wrapped(names[k], 84 // columns)
        size = f"{'weighted ' * (strata.cells.sample is not None)}n = {answers[k]:,.0f}"
        joint = ", " if len(name.split("\n")[-1]) + len(size) < 84 // columns else "\n"
        axes.set_title(f"{name}{joint}{size}" if name else size, fontsize=9, y=1, pad=3)
    top = max(observed[shown].max(), np.quantile(simulated[shown], 0.9, axis=-1).max())
    panels[0].set_ylim(-0.03 * top, 1.06 * top)
    panels[0].yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    panels[0].yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    panels[len(panels) // columns // 2 * columns].set_ylabel("share of answers")
    by = f", by {strata.column}" if strata.column else ""
    add_title(figure, f"Observed and simulated {answer}{by}")
    _add_key(figure, strata, parameters.samples)
    return figure


def _draw_bands(axes: Axes, observed: Floats, simulated: Floats, size: float = 4) -> None:
    quantiles = np.quantile(simulated, _QUANTILES, axis=-1).repeat(2, axis=1)
    x = (np.arange(len(observed))[:, None] + [-0.5, 0.5]).ravel()
    outlines = [
        np.column_stack([np.r_[x, x[::-1]], np.r_[quantiles[k], quantiles[-1 - k, ::-1]]])
        for k in range(len(_SHADES))
    ]
    axes.add_collection(PolyCollection(outlines, facecolors=_SHADES, linewidths=0))
    gaps = np.arange(2, len(x), 2)
    median = np.insert(x, gaps, np.nan), np.insert(quantiles[4], gaps, np.nan)
    axes.plot(*median, color=_MEDIAN, linewidth=1, solid_capstyle="butt")
    axes.plot(observed, "o", color=INK, markersize=size, mec="white", mew=size / 8)
    axes.set_xlim(x[0], x[-1])


def _draw_means(
    axes: Axes, answer: str, strata: Strata, observed: Floats, simulated: Floats, total: int
) -> None:
    scores = np.zeros_like(observed)
    for row, bands in zip(scores, strata.bands, strict=True):
        row[: len(bands.labels)] = bands.scores
    means = np.einsum("sb,sbd->sd", scores, simulated)
    order = np.argsort(means.mean(axis=1))
    _draw_bands(axes, (scores * observed).sum(axis=1)[order], means[order], 3 + (total < 60))
    which = f"all {total:,}"
    if len(order) < total:
        which = f"the {len(order)} with the most answers, of {total:,}"
    axes.set(xticks=[], ylabel=f"mean {label(answer, 20)}")
    names = [strata.values[k] for k in order]
    if not needs_slant(names, 84) and len(names) <= _MOST_NAMED:
        label_x(axes, names, 84)
    axes.set_xlabel(f"{label(strata.column, 24)}: {which}, in order of simulated mean", size=9)


def _add_key(figure: Figure, strata: Strata, draws: int) -> None:
    keys: Sequence[Any] = [
        Line2D([], [], color=INK, marker="o", markersize=4, linewidth=0, label="observed"),
        Line2D([], [], color=_MEDIAN, linewidth=1, label="simulated: median"),
        Patch(color=_SHADES[-1], label="40% to 60%"),
        Patch(color=_SHADES[0], label=f"10% to 90% of {draws:,} draws"),
    ]
    notes = []
    if (strata.cells.low < strata.cells.high).any():
        notes.append("ranges are shared out as the model expects")
    if strata.left_out:
        notes.append(f"{counted(strata.left_out, 'row')} with no {label(strata.column)} left out")
    figure.legend(
        handles=keys,
        title="; ".join(notes),
        loc="outside lower center",
        ncols=len(keys),
        frameon=False,
        fontsize=9,
        title_fontsize=9,
    )
