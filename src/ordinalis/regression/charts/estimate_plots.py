"""Plots of the estimates: the cuts, and the effects."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ordinalis.arrays import Floats, Ints
from ordinalis.errors import OrdinalisError
from ordinalis.io.levels.scales import Scale
from ordinalis.io.values import as_list, listing
from ordinalis.model.design import Design
from ordinalis.model.terms.base import SCALE
from ordinalis.posterior.answers.group_effects import whole_effects
from ordinalis.posterior.core.quantiles import mean_and_interval
from ordinalis.posterior.core.thinning import evenly_spaced
from ordinalis.posterior.draws import Draws
from ordinalis.posterior.wording import direction
from ordinalis.report.charts.figures import (
    INK,
    PALE,
    PALETTE,
    add_title,
    density,
    label,
    label_positions,
    level_colours,
    new_figure,
    position_of,
    wrapped,
)
from ordinalis.report.charts.forest import forest
from ordinalis.words import percentage

_MOST_DENSITIES = 12  # cuts in one panel; any more are drawn as one curve
_MOST_PANELS = 6
_MOST_NAMED = 30
_MOST_GROUPS = 200
_MOST_UNSORTED = 12  # levels of one term
_MOST_STEPS = 200
_MARKERS = "osD^v<>Ph*Xp"


def cuts_figure(design: Design, draws: Draws, only: Any = None) -> Figure:
    """Draw the posterior of each cut: a panel for each of a few groups, or a row each for many."""
    encoding, names = design.encoding, design.encoding.cut_groups
    cuts = draws["cut"].reshape(max(1, len(names)), len(encoding.boundaries), -1)
    groups = np.arange(len(cuts))
    if only is not None:
        groups = np.array(
            [position_of(value, names, "cut group") for value in as_list(only) or [""]]
        )
    title = "The cuts" + (f" of each {design.spec.cuts.group_column}" if names else "")
    if len(groups) > _MOST_PANELS:
        figure, (axes,) = new_figure(7.5, 1.7 + 0.16 * min(max(len(groups), 12), _MOST_NAMED))
        _draw_groups(figure, axes, design, cuts, groups, draws.interval)
    else:
        height = 3 if len(groups) == 1 else 0.8 + 1.5 * len(groups)
        figure, panels = new_figure(7.5, height, len(groups), sharex=True)
        for axes, group in zip(panels, groups.tolist(), strict=True):
            own = cuts[group, encoding.boundary_positions(group)]
            if len(own) <= _MOST_DENSITIES:
                _draw_densities(axes, own, encoding.scale_of(group))
            else:
                _draw_curve(axes, own, encoding.scale_of(group), draws.interval)
            if names:
                axes.set_title(label(names[group], 70), fontsize=9, loc="left")
    axes.set_xlabel(f"position on the {design.spec.link} scale")
    varying = ", before predictors change their gaps" if encoding.cuts.varying_columns else ""
    add_title(figure, title + varying)
    return figure


def _draw_densities(axes: Axes, cuts: Floats, scale: Scale) -> None:
    curves = [density(cut) for cut in cuts]
    tallest = max(height.max() for _, height in curves) or 1.0
    room, names, step = max(8, 160 // (len(cuts) + 2)), list(map(label, scale.boundaries)), 0.16
    if max(map(len, scale.boundaries)) > min(room, 14):
        pairs = pairwise(label(level, room) for level in scale.labels)
        names, step = [f"{lower} |\n{upper}" for lower, upper in pairs], 0.32
    for k, ((x, height), colour) in enumerate(zip(curves, level_colours(len(cuts)), strict=True)):
        at, name = x[height.argmax()], names[k]
        if height.any():
            axes.fill_between(x, height / tallest, color=colour, alpha=0.5, linewidth=0)
            axes.plot(x, height / tallest, color=colour, linewidth=1.2)
        else:
            axes.vlines(at, 0, 1, color=INK, linestyle="--", linewidth=1.2)
            name += " (fixed)"
        # Neighbours' names alternate in height, so that close cuts can still be told apart.
        above = at, 1.06 + step * (k % 2)
        line = {"arrowstyle": "-", "color": PALE, "shrinkA": 0}
        peak = at, height.max() / tallest or 1
        axes.annotate(name, peak, above, ha="center", fontsize=8, color=INK, arrowprops=line)
    axes.set(yticks=[], ylim=(0, 1.06 + 2 * step), xmargin=0.08)
    axes.spines["left"].set_visible(False)


def _draw_curve(axes: Axes, cuts: Floats, scale: Scale, interval: float) -> None:
    some = evenly_spaced(len(cuts), _MOST_STEPS)
    mean, lower, upper = mean_and_interval(cuts[some], interval=interval).T
    key = f"{percentage(interval)} interval"
    axes.fill_betweenx(some, lower, upper, color=PALETTE[5], alpha=0.6, label=key)
    axes.plot(mean, some, color=INK, linewidth=1.2, label=f"mean of each of {len(cuts):,} cuts")
    label_positions(axes.yaxis, scale.boundaries, 6, 24)
    axes.legend(frameon=False, fontsize=9, loc="upper left")


def _draw_groups(
    figure: Figure, axes: Axes, design: Design, cuts: Floats, groups: Ints, interval: float
) -> None:
    means, boundaries = cuts.mean(axis=2)[groups], design.encoding.boundaries
    order = np.argsort(np.nanmean(means, axis=1))[evenly_spaced(len(groups), _MOST_GROUPS)]
    some, rows = evenly_spaced(len(boundaries), _MOST_DENSITIES), np.arange(len(order))
    named = len(order) <= _MOST_NAMED
    for k, colour, marker in zip(some, level_colours(len(some)), _MARKERS, strict=False):
        _, lower, upper = mean_and_interval(cuts[groups[order], k], interval=interval).T
        axes.hlines(rows, lower, upper, color=colour, alpha=0.3 + 0.3 * named, linewidth=1)
        style: Any = {"color": colour, "markersize": 5 if named else 3, "mec": INK, "mew": 0.3}
        axes.plot(means[order, k], rows, marker, label=wrapped(boundaries[k], 20), **style)
    if named:
        label_positions(axes.yaxis, [design.encoding.cut_groups[g] for g in groups[order]], 30)
    else:
        which = "all" if len(order) == len(groups) else f"{len(order)}, evenly spaced, of"
        axes.set(yticks=[], ylabel=f"{which} {len(groups):,}, by their mean cut")
    axes.set_ylim(len(order), -1)
    axes.xaxis.set_major_locator(MaxNLocator(7))
    key = f"mean and\n{percentage(interval)} interval"
    figure.legend(
        loc="outside right center", frameon=False, fontsize=9, title=key, title_fontsize=9
    )


def effects_figure(design: Design, draws: Draws, of: Any = None, term: Any = None) -> Figure:
    """Draw a variable, a grouping's effects, or the coefficients of one term of the formula."""
    encoding, known = design.encoding, [variable.name for variable in draws.variables]
    effects = {grouping.effect: grouping for grouping in encoding.groupings}
    if of is None:
        of = next(name for name in ("coef", *effects, "scale_coef", "cut") if name in known)
    choices = [name for name, grouping in effects.items() if grouping.name == of]
    choices += [of] if of in known else []
    own = [k for k, column in enumerate(encoding.location.columns) if column.term == of]
    terms = dict.fromkeys(column.term for column in encoding.location.columns)
    if not (choices or own):
        groupings = [grouping.name for grouping in encoding.location.groupings]
        valid = listing([*groupings, *terms, *known], 20)
        raise OrdinalisError(f"There are no effects of {of!r}. Name one of {valid}.")
    name = choices[0] if choices else "coef"
    variable, found = draws.variable(name), draws.statistics(name)
    index = pd.MultiIndex.from_product(variable.labels or [[name]])
    table = pd.DataFrame({"mean": found.mean, "lower": found.lower, "upper": found.upper}, index)
    title = {"coef": "Coefficients", "scale_coef": "Coefficients of the scale"}.get(name, name)
    pooled: Floats = np.zeros(1)
    if name in effects:
        terms_of = variable.labels[1]
        chosen = 0 if term is None else position_of(term, terms_of, "term")
        grouping = effects[name].name
        table = table.iloc[chosen :: len(terms_of)].droplevel(1).rename_axis(grouping)
        slope = f" in {terms_of[chosen]}" if len(terms_of) > 1 else ""
        title = f"How far each {grouping} deviates from a typical one{slope}"
        if whole := whole_effects(design, draws, effects[name], chosen):
            table[:] = mean_and_interval(whole.by_group, interval=draws.interval)
            pooled = whole.pooled
            title = f"The effect of {terms_of[chosen]} in each {grouping}"
        table = table.sort_values("mean", ascending=False, kind="stable")
        title += ", on the scale" * (effects[name].role == SCALE)
    elif term is not None:
        raise OrdinalisError(f"term= picks among a grouping's effects, and {of!r} is no grouping.")
    elif not choices:
        table = table.iloc[own]
    elif name == "coef":
        # A smooth's trend is only a part of it, and `curve` draws the whole.
        is_trend = np.zeros(len(table), bool)
        for each in encoding.location.terms:
            is_trend[each.coefficients] = bool(each.curve)
        table = table if is_trend.all() else table[~is_trend]
    if name == "coef" and len(table) > _MOST_UNSORTED and (not choices or len(terms) == 1):
        table = table.sort_values("mean", ascending=False, kind="stable")
    meaning, reference, answer = "", None, design.spec.answer
    if name in effects or name in ("coef", "scale_coef"):
        on_scale = any(name == each.name for each in encoding.scale.parameters())
        favoured = "more varied answers" if on_scale else direction(encoding.scales, answer)
        meaning = f"; right means {favoured}"
        # With pinned cuts, coefficients are in the answers' units, where 0 is nothing special.
        reference = None if design.spec.cuts.sets_units and name not in effects else 0.0
    table = table[table["mean"].notna()] if table["mean"].notna().any() else table
    xlabel = f"mean and {percentage(draws.interval)} interval{meaning}"
    band = mean_and_interval(pooled, interval=draws.interval) if pooled.any() else None
    return forest(table, title, xlabel=xlabel, reference=reference, pooled=band)
