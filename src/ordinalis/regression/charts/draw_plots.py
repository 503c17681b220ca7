"""Plots of the draws themselves: traces, pairs, and the prior against the posterior."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from ordinalis.arrays import Bools, Floats
from ordinalis.errors import OrdinalisError
from ordinalis.io.values import as_list, listing
from ordinalis.model.design import Design, design_from_cells
from ordinalis.model.variables import Variable
from ordinalis.posterior.core.thinning import evenly_spaced
from ordinalis.posterior.draws import Draws
from ordinalis.posterior.simulating.prior_draws import draw_prior
from ordinalis.report.charts.figures import (
    GREY,
    INK,
    PALE,
    PALETTE,
    add_title,
    density,
    label,
    new_figure,
    new_grid,
)

_CHAIN_COLOURS = PALETTE[:-1]  # black is kept for divergences
_CHAIN_MARKERS = "osD^v<>"
_MOST_POINTS = 1000  # of each chain
_PRIOR_VALUES = 2e7  # drawn in all, since every group's effects come with them


class Element(NamedTuple):
    """One number of the posterior, with its draws as (chains, draws)."""

    name: str
    variable: str
    position: int
    values: Floats

    def title(self, width: int) -> str:
        """Return the name, over two lines if it is long."""
        if len(self.name) <= width or self.name == self.variable:
            return label(self.name, width)
        within = self.name.removeprefix(self.variable)
        return f"{label(self.variable, width)}\n{label(within, width + 2)}"


class _Candidate(NamedTuple):
    """An element that could be shown. Those that sort first are."""

    turn: int  # its rank by ESS within its variable
    ess: float
    order: int  # in which they were asked for
    variable: Variable
    position: int


def _choose_elements(draws: Draws, names: Any, most: int) -> tuple[list[Element], str]:
    """Return the named variables and elements, or else structural ones, and a note if not all.

    Where there are over `most`, variables take turns to give their element of lowest ESS.
    Elements that are named one by one are all kept.
    """
    moving = [v for v in draws.variables if v.free.any()]
    wanted = as_list(names) or [v.name for v in moving if v.role == "structural"]
    wanted = wanted or [v.name for v in moving if v.role == "effect"] or ["cut"]
    found: list[_Candidate] = []
    singles = skipped = 0
    for name in dict.fromkeys(map(str, wanted)):
        variable, positions = _elements(draws, name)
        singles += name != variable.name
        ess = np.nan_to_num(draws.statistics(variable.name).ess_bulk[positions])
        if name == "cut" and len(positions) > most:
            # The slowest cuts are neighbours, and alike: show the worst, and a spread of others.
            some = np.unique([ess.argmin(), *evenly_spaced(len(positions), 4)])
            skipped += len(positions) - len(some)
            positions, ess = [positions[k] for k in some], ess[some]
        turns, first = ess.argsort(kind="stable").argsort(), len(found)
        found += [
            _Candidate(turns[k], ess[k], first + k, variable, p) for k, p in enumerate(positions)
        ]
    if not found:
        raise OrdinalisError(f"{listing(wanted)} never moves, so there is nothing to plot.")
    kept = sorted(sorted(found)[: max(most, singles)], key=lambda each: each.order)
    elements = []
    for *_, variable, position in kept:
        values = draws[variable.name].reshape(-1, draws.chains, draws.draws)[position]
        elements.append(
            Element(variable.element_names()[position], variable.name, position, values)
        )
    total = len(found) + skipped
    return elements, f": {len(kept)} of {total:,} parameters" * (len(kept) < total)


def _elements(draws: Draws, name: str) -> tuple[Variable, list[int]]:
    """Return the variable that a name refers to, and the positions within it that can move."""
    owners = (v for v in draws.variables if name.startswith(f"{v.name}["))
    variable = next(owners, None) or draws.variable(name)
    if name != variable.name:
        if name not in (known := variable.element_names()):
            raise OrdinalisError(f"There is no {name!r}. {variable.name} has {listing(known)}.")
        return variable, [known.index(name)]
    return variable, variable.distinct_free().tolist()


def _diverging(draws: Draws) -> Bools:
    record = draws.samples.trajectories
    return np.zeros((draws.chains, draws.draws), bool) if record is None else record.diverging


def _colour(chain: int) -> str:
    return _CHAIN_COLOURS[chain % len(_CHAIN_COLOURS)]


def _draw_chain_densities(axes: Axes, values: Floats, *, sideways: bool = False) -> None:
    for chain, own in enumerate(values):
        axes.plot(*density(own)[:: -1 if sideways else 1], color=_colour(chain), linewidth=1)


def _add_chain_key(figure: Figure, draws: Draws, *, markers: bool = False) -> None:
    keys = [
        Line2D([], [], color=_colour(k), marker=_CHAIN_MARKERS[k] * markers, label=f"chain {k + 1}")
        for k in range(min(draws.chains, len(_CHAIN_COLOURS)))
    ]
    if draws.samples.trajectories is not None:
        count = f"{_diverging(draws).sum():,} divergent"
        keys.append(Line2D([], [], color="black", marker="x", linewidth=0, label=count))
    figure.legend(handles=keys, loc="outside lower center", ncols=5, frameon=False, fontsize=9)


def trace_figure(draws: Draws, names: Any = None, most: int = 8) -> Figure:
    """Draw each chain's path and its density, and mark the divergent draws."""
    elements, some = _choose_elements(draws, names, most)
    size = len(elements)
    figure, panels = new_figure(7.5, 1.1 + 1.05 * size, size, 2, width_ratios=[7, 1], sharey="row")
    shown, diverging = evenly_spaced(draws.draws, _MOST_POINTS), _diverging(draws)
    for element, path, spread in zip(elements, panels[::2], panels[1::2], strict=True):
        for chain, own in enumerate(element.values):
            path.plot(shown, own[shown], color=_colour(chain), lw=0.4, alpha=0.7, rasterized=True)
        path.plot(diverging.nonzero()[1], element.values[diverging], "kx", markersize=4)
        path.set_title(label(element.name, 70), fontsize=9, loc="left", y=1, pad=2)
        path.yaxis.set_major_locator(MaxNLocator(3))
        path.set_xmargin(0)
        if element is not elements[-1]:
            path.set_xticks([])
        _draw_chain_densities(spread, element.values, sideways=True)
        spread.set_axis_off()
    panels[-2].set_xlabel("draw")
    add_title(figure, f"Traces by chain{some}")
    _add_chain_key(figure, draws)
    return figure


def pairs_figure(draws: Draws, names: Any = None, most: int = 4) -> Figure:
    """Draw each pair of elements against each other, with every divergent draw on top."""
    elements, some = _choose_elements(draws, names, most)
    size, side = len(elements), max(4.5, 1.7 * len(elements))
    figure, panels = new_figure(side + 0.7, side + 0.7, size, size, sharex="col")
    shown, diverging = evenly_spaced(draws.draws, _MOST_POINTS // 2), _diverging(draws)
    for place, axes in enumerate(panels):
        row, column = divmod(place, size)
        if column > row:
            axes.remove()
            continue
        x, y = elements[column], elements[row]
        axes.xaxis.set_major_locator(MaxNLocator(3))
        if row == size - 1:
            axes.set_xlabel(x.title(20), fontsize=9)
        if row == column:
            _draw_chain_densities(axes, x.values)
            axes.set_yticks([])
            axes.spines["left"].set_visible(False)
            continue
        for chain in range(draws.chains):
            marker = _CHAIN_MARKERS[chain % len(_CHAIN_MARKERS)]
            style: Any = {"color": _colour(chain), "ms": 2, "mew": 0, "rasterized": True}
            axes.plot(x.values[chain, shown], y.values[chain, shown], marker, alpha=0.5, **style)
        axes.plot(x.values[diverging], y.values[diverging], "kx", markersize=5)
        axes.yaxis.set_major_locator(MaxNLocator(3))
        axes.tick_params(labelleft=column == 0)
        if column == 0:
            axes.set_ylabel(y.title(20), fontsize=9)
    add_title(figure, f"Pairs by chain{some}")
    _add_chain_key(figure, draws, markers=True)
    return figure


def prior_posterior_figure(
    design: Design, draws: Draws, names: Any = None, most: int = 12
) -> Figure:
    """Draw each element's prior under its posterior. An improper prior gets a note instead."""
    elements, some = _choose_elements(draws, names, most)
    prior = _proper_prior_draws(design, draws.samples.seed)
    figure, panels = new_grid(
        len(elements),
        3,
        1.5 if len(elements) > 3 else 2.2,
        gridspec_kw={"hspace": 0.1, "wspace": 0.08},
    )
    for axes, element in zip(panels, elements, strict=True):
        x, height = density(element.values.ravel())
        axes.fill_between(x, height, color=PALETTE[0], alpha=0.75, linewidth=0, zorder=2)
        low, high = x[0], x[-1]
        if _is_improper(design, element.variable, element.position):
            axes.set_xlabel("improper prior: no curve", fontsize=8, color=GREY)
        else:
            values = prior[element.variable]
            values = values.reshape(-1, values.shape[-1])[element.position]
            curve = density(values)
            axes.fill_between(*curve, color=PALE, linewidth=0)
            axes.plot(*curve, color=INK, linewidth=1, linestyle="--", zorder=3)
            # A vague prior is cropped, or it would shrink the posterior to a line.
            reach = 2 * (high - low)
            ends = np.nanquantile(values, [0.02, 0.98]).clip(low - reach, high + reach)
            low, high = min(low, ends[0]), max(high, ends[1])
        if low < high:
            axes.set_xlim(low, high)
        axes.set_title(element.title(28), fontsize=9, y=1)
        axes.set(yticks=[], ylim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.spines["left"].set_visible(False)
    keys = [
        Patch(facecolor=PALE, edgecolor=INK, linestyle="--", label="prior"),
        Patch(color=PALETTE[0], alpha=0.75, label="posterior"),
    ]
    figure.legend(handles=keys, loc="outside lower center", ncols=2, frameon=False, fontsize=9)
    add_title(figure, f"Prior and posterior{some}")
    return figure


def _proper_prior_draws(design: Design, seed: int) -> Mapping[str, Floats]:
    """Draw the prior with defaults in place of improper priors, whose elements are not shown."""
    # The cuts between two pins are bounded, so even a flat prior on them is proper.
    kept = {
        key: prior
        for key, prior in design.spec.priors.items()
        if prior.is_proper or (key == "cut" and design.encoding.cuts.pins)
    }
    proper = design
    if len(kept) < len(design.spec.priors):
        proper = design_from_cells(replace(design.spec, priors=kept), design.cells)
    size = sum(int(np.prod(variable.shape)) for variable in proper.variables)
    return draw_prior(proper, int(np.clip(_PRIOR_VALUES / size, 200, 8000)), seed)


def _is_improper(design: Design, name: str, position: int) -> bool:
    """Whether an element's prior is flat, or rests on one that is."""
    priors, encoding = design.priors, design.encoding

    def flat(*keys: str) -> list[bool]:
        return [not prior.is_proper for key in keys for prior in priors.each(key)]

    population = encoding.parameters[name].drawn_from
    if name in ("cut", "baseline"):
        if encoding.cuts.pins:
            on_location = name == "baseline" or not any(flat("cut"))
            return on_location and any(flat("coef", "scale_coef"))
        shifts = ["coef"] if name == "cut" else []
        return any(flat("cut", *encoding.parameters["cut"].drawn_from, *shifts))
    if population:
        return any(flat(*population))
    own = flat(name)
    for predictor in encoding.predictors:
        if name == predictor.coef and predictor.judged_at_baseline(priors)[position]:
            return any(own)
    return own[position % len(own)]
