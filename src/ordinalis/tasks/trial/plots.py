"""The plots of a trial. Blue is always the good end of the scale."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator, PercentFormatter

from ordinalis.advice import argument
from ordinalis.errors import OrdinalisError
from ordinalis.report.charts.bars import add_level_key, diverging_bars
from ordinalis.report.charts.figures import (
    PALE,
    PALETTE,
    add_title,
    label,
    level_colours,
    new_figure,
    new_grid,
    wrapped,
)
from ordinalis.report.charts.forest import draw_forest
from ordinalis.tasks.trial.text import NAMES, Findings, estimate

_MOST_PANELS = 12


@dataclass(frozen=True, repr=False)
class TrialPlots:
    """Each method returns a Matplotlib figure."""

    findings: Findings
    observed: pd.DataFrame
    chances: pd.DataFrame | None  # the occupancy

    def __repr__(self) -> str:
        return "<Plots of a trial: bars(), forest(), occupancy()>"

    def __call__(self) -> Figure:
        """Return the occupancy if there are repeated visits, and otherwise the bars."""
        return self.bars() if self.chances is None else self.occupancy()

    def bars(self) -> Figure:
        """Return each arm's observed outcomes as a stacked bar, with the best on the right."""
        findings, totals = self.findings, self.observed.sum(axis=1)
        return diverging_bars(
            self.observed.set_axis(
                [f"{findings.name(arm)} (n = {n:,})" for arm, n in totals.items()]
            ),
            f"Observed {findings.outcome}{findings.at_the_end}",
            legend=f"{findings.outcome}, from worst to best",
            xlabel="share of patients",
            centred=False,
        )

    def forest(self) -> Figure:
        """Return the odds ratios, overall and by subgroup, and the gain at each threshold."""
        findings = self.findings
        gain = "risk_difference" if self.chances is None else "time_difference"
        ratios, gains = [], []
        for arm in findings.arms[1:]:
            prefix = f"{findings.name(arm)}, " * (len(findings.arms) > 2)
            ratios.append(findings.rows("odds_ratio", arm).set_axis([f"{prefix}all patients"]))
            if len(rows := findings.rows("odds_ratio", arm, subgroups=True)):
                ratios.append(rows.set_axis(prefix + rows["by"] + ": " + rows["subgroup"]))
            names = [f"{prefix}{findings.span(k)}" for k in findings.thresholds]
            gains.append(findings.rows(gain, arm).loc[findings.thresholds].set_axis(names))
        tables = pd.concat(ratios), pd.concat(gains)
        rows = [len(table) for table in tables]
        figure, panels = new_figure(7.5, 1.8 + 0.32 * sum(rows), 2, height_ratios=rows)
        for axes, table, reference in zip(panels, tables, (1, 0), strict=True):
            draw_forest(axes, table, reference=reference)
            beside = axes.secondary_yaxis("right")
            beside.set_yticks(range(len(table)), [estimate(row) for _, row in table.iterrows()])
            beside.tick_params(length=0, labelsize=9)
            beside.spines["right"].set_visible(False)
        _as_ratios(panels[0])
        unit = "points" if self.chances is None else findings.account.time
        panels[0].set_xlabel("Odds ratio for a better outcome")
        panels[1].set_xlabel(f"{NAMES[gain]} ({label(unit)}) at these levels")
        if self.chances is None:
            panels[1].xaxis.set_major_formatter(lambda share, _: f"{100 * share:z.3g}")
        add_title(figure, f"{findings.title} ({findings.width}s)")
        return figure

    def occupancy(self, *, stacked: bool = False) -> Figure:
        """Return the chance of each level over time: a panel for each level, with intervals.

        If `stacked`, or on a long scale, each arm has a panel with the levels piled up.
        """
        if self.chances is None:
            raise OrdinalisError(
                f"This plot needs repeated visits: pass {argument('time')} and "
                f"{argument('patient')}."
            )
        findings, levels = self.findings, self.findings.scale.labels
        if stacked or len(levels) > _MOST_PANELS:
            figure, panels = new_grid(len(findings.arms), 3, 2.8, sharey=True)
            for axes, arm in zip(panels, findings.arms, strict=True):
                _draw_stack(axes, self.chances[self.chances["arm"] == arm], len(levels))
                axes.set_title(wrapped(findings.name(arm), 28), fontsize=10)
            add_level_key(figure, panels, levels, f"{findings.outcome}, from worst to best")
            title = f"The chance of each {findings.outcome} over time"
        else:
            figure, panels = new_grid(len(levels), 3, 2.0, sharey=True)
            for axes, level in zip(panels, levels[::-1], strict=True):
                _draw_arms(axes, self.chances[self.chances["level"] == level])
                end = {levels[-1]: " (best)", levels[0]: " (worst)"}.get(level, "")
                axes.set_title(wrapped(level + end, 28), fontsize=10)
            panels[0].set_ylim(bottom=0)
            keys = panels[0].get_lines(), [label(findings.name(arm)) for arm in findings.arms]
            figure.legend(*keys, loc="outside lower center", ncols=4, frameon=False)
            title = f"The chance of each {findings.outcome} over time, with {findings.width}s"
        for axes in panels:
            axes.set_xlabel(label(findings.account.time), fontsize=9)
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 7, 10]))
            axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        add_title(figure, title)
        return figure


def _as_ratios(axes: Axes) -> None:
    """Make the horizontal axis logarithmic, with a few round ratios on it."""
    axes.set_xscale("log")
    low, high = np.log2(axes.get_xlim())
    ticks = 2.0 ** (np.arange(-20, 21) * math.ceil((high - low) / 6))
    if high - low < 2.5:
        ticks = np.array([0.2, 0.3, 0.5, 0.67, 0.8, 1, 1.25, 1.5, 2, 3, 5])
    ticks = ticks[(2**low <= ticks) & (ticks <= 2**high)]
    axes.set_xticks(ticks, [f"{tick:.3g}" for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())


def _draw_arms(axes: Axes, chances: pd.DataFrame) -> None:
    for number, (_, own) in enumerate(chances.groupby("arm", sort=False)):
        # The control is black and dashed.
        colour, style = PALETTE[(number - 1) % len(PALETTE)], "-" if number else "--"
        axes.fill_between(own["time"], own["lower"], own["upper"], color=colour, alpha=0.16, lw=0)
        axes.plot(own["time"], own["mean"], style, color=colour, linewidth=1.4)
    axes.grid(axis="y", color=PALE, linewidth=0.6)


def _draw_stack(axes: Axes, chances: pd.DataFrame, levels: int) -> None:
    times, shares = chances["time"].unique(), chances["mean"].to_numpy().reshape(-1, levels)
    colours = level_colours(levels, diverging=True)
    axes.stackplot(times, shares.T, colors=colours, edgecolor="white", linewidth=0.4)
    axes.set(xlim=(times[0], times[-1]), ylim=(0, 1))
