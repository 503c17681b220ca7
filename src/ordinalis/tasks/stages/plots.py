"""The plots of a fit of latent stages."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from ordinalis.arrays import Floats, Ints
from ordinalis.errors import DataError, OrdinalisError
from ordinalis.posterior.core.quantiles import mean_and_interval
from ordinalis.report.charts.figures import (
    INK,
    PALE,
    PALETTE,
    label,
    label_positions,
    label_x,
    level_colours,
    new_figure,
    position_of,
)
from ordinalis.report.charts.labelling import name_points
from ordinalis.tasks.stages.posterior.child_stages import ChildStages
from ordinalis.tasks.stages.wording import children_counted
from ordinalis.words import percentage

_MOST_NAMED = 60  # children, each with a labelled bar
_MOST_STRIPS = 1000  # beyond this, neighbouring children share a strip
_DRAWS = 400
_GRID = 40  # values of a predictor at which to predict
_AVERAGED = 50  # children over whose other predictors a curve is averaged
_MOST_CATEGORIES = 30
_MOST_QUESTIONS = 60
_BY_PEAK = [((0, up), side) for up in (7, -8) for side in ("center", "left", "right")]


@dataclass(frozen=True, repr=False)
class StagePlots:
    """Each method returns a Matplotlib figure. A notebook shows it, and `.savefig` saves it."""

    _children: ChildStages

    def __repr__(self) -> str:
        return "<Plots: stages(), base_rate(), answers(), stage_by()>"

    @property
    def _stages(self) -> tuple[str, ...]:
        return self._children.design.spec.stages

    @property
    def _probabilities(self) -> Floats:
        return self._children.probabilities

    def _limits(self, drawn: Floats) -> Floats:
        """Return the lower and upper ends of the fit's interval, for each row of draws."""
        return mean_and_interval(drawn, interval=self._children.draws.interval)[:, 1:].T

    def _stack(self, figure: Figure, axes: Axes, shares: Floats, names: list[str] | None) -> None:
        """Draw each row of `shares` as a bar, or without `names` as a thin strip."""
        colours, ends = level_colours(len(self._stages)), shares.cumsum(axis=1)
        rows = np.arange(len(shares))
        for end, share, colour in zip(ends.T, shares.T, colours, strict=True):
            if names is None:
                edges = np.linspace(0, len(self._probabilities), len(shares) + 1)
                left, right = (np.append(side, side[-1]) for side in (end - share, end))
                axes.fill_betweenx(edges, left, right, step="post", color=colour, linewidth=0)
            else:
                axes.barh(rows, share, 0.82, end - share, color=colour)
        if names is None:
            axes.set_ylim(len(self._probabilities), 0)
        else:
            label_positions(axes.yaxis, names, len(names))
            axes.set_ylim(len(names) - 0.5, -0.5)
        axes.set_xlim(0, 1)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        keys = [Patch(color=c, label=label(s)) for s, c in zip(self._stages, colours, strict=True)]
        figure.legend(handles=keys, title="stage", loc="outside right upper", frameon=False)

    def stages(self) -> Figure:
        """Each child's stage probabilities, from the earliest stage to the latest."""
        shares, children = self._probabilities, self._children.design.responses.children
        order = np.lexsort([shares @ np.arange(shares.shape[1]), shares.argmax(axis=1)])
        named = len(order) <= _MOST_NAMED
        figure, (axes,) = new_figure(7.5, max(2.6, 1.2 + 0.22 * len(order)) if named else 5.5)
        if named:
            self._stack(figure, axes, shares[order], [children[i] for i in order])
        else:
            strips = np.array_split(shares[order], min(len(order), _MOST_STRIPS))
            self._stack(figure, axes, np.array([strip.mean(axis=0) for strip in strips]), None)
            axes.set_ylabel(f"{len(order):,} children, in order of stage")
        axes.set(xlabel="probability of each stage", title="Stage of each child")
        return figure

    def base_rate(self) -> Figure:
        """How likely each answer is from a child who knows nothing, with its interval."""
        rules, width = self._children.design.spec.rules, percentage(self._children.draws.interval)
        figure, panels = new_figure(7, 1 + 2.5 * len(rules), len(rules))
        for axes, (task, rule), rates in zip(
            panels, rules.items(), self._children.base_rates, strict=True
        ):
            positions = np.arange(len(rates))
            axes.bar(positions, rates.mean(axis=1), color=PALETTE[5])
            lower, upper = self._limits(rates)
            axes.vlines(positions, lower, upper, color=INK, linewidth=min(1.2, 40 / len(rates)))
            label_x(axes, rule.answers, 60)
            axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
            title = f"Base rate{f' in {label(task)}' if task else ''}, with {width} intervals"
            axes.set(xlabel="answer", ylabel="probability", title=title)
        return figure

    def answers(self, child: Any = None, *, task: Any = None) -> Figure:
        """The answers to each request (circles) over the model's predictions (shading).

        There is a panel for each stage, with the children who are most likely in it, or else one
        panel for `child`. With several tasks, `task` defaults to the first.
        """
        model, design = self._children.thinned(_DRAWS), self._children.design
        number = 0 if task is None else position_of(task, tuple(design.spec.rules), "task")
        own = design.responses.task == number
        frequency = np.bincount(design.responses.question[own], design.responses.count[own])
        asked = np.sort(np.argsort(-frequency, kind="stable")[:_MOST_QUESTIONS])
        asked = asked[frequency[asked] > 0]
        by_state, states = model.answer_probabilities(number, asked), self._children.states
        likeliest = self._probabilities.argmax(axis=1)
        if child is None:
            members = [np.flatnonzero(likeliest == z) for z in range(len(self._stages))]
            # A stage's states are mixed as they are among all the children.
            in_stage = design.spec.stage_of_state == np.arange(len(self._stages))[:, None]
            mixes = in_stage * (states.sum(axis=0) + 1e-9)
            titles = [
                f"{label(stage, 20)} ({children_counted(len(each))})"
                for stage, each in zip(self._stages, members, strict=True)
            ]
        else:
            one = position_of(child, design.responses.children, "child")
            shares, members = self._probabilities[one], [np.array([one])]
            mixes = states[[one]]
            best = f"{label(self._stages[likeliest[one]], 20)} ({shares.max():.0%})"
            titles = [f"{label(design.responses.children[one])}: {best}"]

        predicted = np.einsum("ps,sqk->pkq", mixes / mixes.sum(axis=1, keepdims=True), by_state)
        columns = len(members) if len(members) < 4 else 2 if len(members) == 4 else 3
        rows, rule = -(-len(members) // columns), design.rules[number]
        size = (5.5, 4.8) if child is not None else (1.2 + 2.9 * columns, 0.8 + 3.1 * rows)
        figure, panels = new_figure(*size, rows, columns)
        for axes, shading, each, title in zip(panels, predicted, members, titles, strict=False):
            norm = PowerNorm(0.5, 0, 1)
            image = axes.imshow(shading, "Blues", norm, aspect="auto", origin="lower")
            self._circle(axes, number, asked, each)
            label_x(axes, [rule.questions[q] for q in asked], 26)
            label_positions(axes.yaxis, rule.answers, 16, 16)
            axes.set_title(title, fontsize=10)
        for axes in panels[len(members) :]:
            axes.set_visible(False)
        bar = figure.colorbar(image, ax=panels, shrink=0.7, format=PercentFormatter(1))
        bar.set_label("predicted probability")
        bar.set_ticks([0, 0.05, 0.25, 0.5, 1])
        name = f" in {label(list(design.spec.rules)[number])}" if design.spec.has_tasks else ""
        figure.suptitle(f"Answers{name}: circles show observed shares")
        figure.supxlabel("request", fontsize=10)
        figure.supylabel("answer", fontsize=10)
        return figure

    def _circle(self, axes: Axes, task: int, asked: Ints, children: Ints) -> None:
        trials, rule = self._children.design.responses, self._children.design.rules[task]
        own = (trials.task == task) & np.isin(trials.child, children)
        own &= np.isin(trials.question, asked)
        counts = np.zeros((len(asked), len(rule.answers)))
        column = np.searchsorted(asked, trials.question[own])
        np.add.at(counts, (column, trials.answer[own]), trials.count[own])
        x, y = counts.nonzero()
        area = np.clip(170 / max(counts.shape), 5, 20) ** 2 * counts[x, y] / counts.sum(axis=1)[x]
        axes.scatter(x, y, area, PALETTE[4], edgecolors=INK, linewidths=np.minimum(0.5, area / 20))

    def stage_by(self, column: str | None = None) -> Figure:
        """The probability of each stage along a predictor of `stage=`, by default the first.

        Curves have bands of the fit's interval, and are averaged over the children's other
        predictors. Below them is each child's expected stage. A predictor with categories gets a
        bar for each.
        """
        table = self._children.design.responses.covariates
        if table.columns.empty:
            raise OrdinalisError('This plot needs a predictor of stage. Fit with stage="age".')
        column = table.columns[0 if column is None else position_of(column, (*table,), "predictor")]
        values = table[column]
        if isinstance(values.dtype, pd.CategoricalDtype):
            grid = values.value_counts().iloc[:_MOST_CATEGORIES].sort_index().index.tolist()
            figure, (axes,) = new_figure(7.5, max(2.6, 1.4 + 0.35 * len(grid)))
            self._stack(figure, axes, self._predicted(column, grid).mean(axis=2), grid)
            axes.set(xlabel="predicted share of children", title=f"Stage by {label(column)}")
            return figure
        try:
            grid = np.linspace(values.min(), values.max(), _GRID)
            predicted = self._predicted(column, grid)
        except DataError:  # the formula reads the column as levels, so nothing lies between them
            grid = np.unique(np.quantile(values, np.linspace(0, 1, _GRID), method="nearest"))
            predicted = self._predicted(column, grid)
        figure, (above, below) = new_figure(7.5, 6, 2, sharex=True, height_ratios=[3, 2])
        colours = level_colours(len(self._stages))
        for stage, drawn, colour in zip(
            self._stages, predicted.swapaxes(0, 1), colours, strict=True
        ):
            lower, upper = self._limits(drawn)
            above.fill_between(grid, lower, upper, color=colour, alpha=0.14, linewidth=0)
            above.plot(grid, drawn.mean(axis=1), color=colour, linewidth=2.2, label=label(stage))
        title = f"Stage by {label(column)}, with {percentage(self._children.draws.interval)} bands"
        above.set(ylim=(0, 1), ylabel="probability of stage", title=title)
        above.yaxis.set_major_formatter(PercentFormatter(1))
        figure.legend(title="stage", loc="outside right upper", frameon=False, reverse=True)
        height = self._probabilities @ np.arange(len(self._stages))
        height += np.random.default_rng(0).uniform(-0.18, 0.18, len(height)) * (len(height) > 40)
        fills = np.array(colours)[self._probabilities.argmax(axis=1)]
        area = np.clip(6000 / len(height), 2, 30)
        below.scatter(values, height, area, fills, edgecolors=INK, linewidths=0.4 * (area > 10))
        label_positions(below.yaxis, self._stages, length=16)
        below.grid(axis="y", color=PALE)
        below.set(xlabel=label(column), ylabel="each child's expected stage")
        # Neighbouring stages have similar colours, so each curve is named where it is highest.
        curves = predicted.mean(axis=2).T
        peaks = [
            (label(self._stages[z], 16), (grid[curves[z].argmax()], curves[z].max()))
            for z in np.argsort(-curves.max(axis=1))
        ]
        name_points(above, peaks, _BY_PEAK, color=INK)
        return figure

    def _predicted(self, column: str, grid: Any) -> Floats:
        """Return the shares of the stages at each value, as (values, stages, draws)."""
        model, table = self._children, self._children.design.responses.covariates
        size = min(len(table), _AVERAGED) if table.shape[1] > 1 else 1
        some = np.random.default_rng(0).choice(len(table), size, replace=False)
        rows = table.iloc[np.tile(some, len(grid))].assign(**{column: np.repeat(grid, size)})
        prior = ChildStages.untested(model.design, model.draws, rows).thinned(_DRAWS)
        shares = np.concatenate([prior.by_draw(block) for block in prior.blocks()])
        return shares.reshape(len(grid), size, *shares.shape[1:]).mean(axis=1)
