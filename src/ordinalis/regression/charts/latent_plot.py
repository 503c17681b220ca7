"""The latent line in each stratum, sliced into answers by the cuts."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ordinalis.arrays import Floats, Ints
from ordinalis.formula.spreads import sample_rows
from ordinalis.model.families.base import Family
from ordinalis.model.links.base import Link
from ordinalis.model.tables import padded
from ordinalis.posterior.answers.strata import Bands, Strata
from ordinalis.posterior.core.cases import Cases
from ordinalis.posterior.core.latent import Latent
from ordinalis.posterior.core.parameters import Parameters
from ordinalis.report.charts.bars import add_level_key
from ordinalis.report.charts.figures import (
    GREY,
    INK,
    add_title,
    label,
    level_colours,
    new_parts,
    wrapped,
)

MOST_CURVES = 12
_ROWS = 300  # that stand for a stratum
_POINTS = 400
_HEIGHT = 0.88  # of the tallest curve, where rows are 1 apart


class Line(NamedTuple):
    """The posterior means of some rows, and the cuts averaged over them."""

    location: Floats
    scale: Floats
    weight: Floats
    cuts: Floats


def latent_figure(strata: Strata, parameters: Parameters, most: int = MOST_CURVES) -> Figure:
    """Draw each stratum's latent density or, in a family without one, its level probabilities."""
    spec, total = parameters.encoding.spec, len(strata.values)
    strata = strata.only(strata.largest(most))
    cases, names = Cases(parameters, strata.encoded), strata.names
    lines = [_line(cases, strata, stratum) for stratum in range(len(names))]
    members = {
        bands: [k for k, own in enumerate(strata.bands) if own is bands] for bands in strata.bands
    }
    each = max(0.5, 1.8 / len(names))
    figure, parts = new_parts(7.5, [1.3 + each * len(rows) for rows in members.values()])
    grid = _grid(lines, spec.likelihood.link)
    for (bands, rows), (part, axes) in zip(members.items(), parts, strict=True):
        own = [lines[k] for k in rows]
        if spec.likelihood.ordered:
            _draw_densities(axes, own, bands, grid, spec.likelihood.link)
            axes.set_xlabel(f"latent {label(spec.answer)}, sliced by the cuts")
        else:
            _draw_chances(axes, own, bands, grid, spec.likelihood)
            axes.set_xlabel("location; the mark shows the mean and middle 90% of the rows")
        axes.set_yticks(0.4 - np.arange(len(rows)), [wrapped(names[k], 26) for k in rows])
        axes.set(xlim=grid[[0, -1]], ylim=(1 - len(rows), 1))
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
        add_level_key(part, [axes], bands.labels, spec.answer)
    subject = "The latent line" if spec.likelihood.ordered else "The chance of each answer"
    some = f": the {most} with the most answers, of {total:,}" if total > most else ""
    add_title(figure, f"{subject}{f', by {strata.column}' if strata.column else ''}{some}")
    return figure


def _line(cases: Cases, strata: Strata, stratum: int) -> Line:
    cells = np.flatnonzero(strata.of_cell == stratum)
    chosen, weight = sample_rows(strata.cells.count[cells], _ROWS)

    def means(rows: Ints, latent: Latent) -> tuple[Floats, ...]:
        location, log_inverse_scale, cuts = (
            values[..., : latent.samples].mean(axis=-1)
            for values in (latent.location, np.log(latent.inverse_scale), latent.cuts)
        )
        return location, np.exp(-log_inverse_scale) * np.ones(len(rows)), cuts[latent.cut_set]

    blocks = [found for _, found in cases.map(means, cells[chosen])]
    location, scale, cuts = map(np.concatenate, zip(*blocks, strict=True))
    return Line(location, scale, weight, weight @ cuts)


def _grid(lines: list[Line], link: Link) -> Floats:
    # Cauchy tails would leave no room for the middle.
    noise = link.quantile.of(np.array([-4.6, 4.6])).clip(-8, 8)
    ends = [
        np.quantile(line.location + side * line.scale, share)
        for line in lines
        for side, share in zip(noise, (0.1, 0.9), strict=True)
    ]
    return np.linspace(min(ends), max(ends), _POINTS)


def _draw_densities(axes: Axes, lines: list[Line], bands: Bands, grid: Floats, link: Link) -> None:
    curves = []
    for line in lines:
        z = ((grid - line.location[:, None]) / line.scale[:, None]).clip(-40, 40)
        curves.append(line.weight / line.scale @ np.exp(link.log_density.of(z)))
    colours, tallest = level_colours(len(bands.labels), diverging=True), np.max(curves)
    for row, (line, curve) in enumerate(zip(lines, curves, strict=True)):
        height, cuts = curve * (_HEIGHT / tallest) - row, line.cuts[bands.starts[1:] - 1]
        edges = np.r_[grid[0], cuts, grid[-1]].clip(grid[0], grid[-1])
        for low, high, colour in zip(edges, edges[1:], colours, strict=False):
            x = np.r_[low, grid[(low < grid) & (grid < high)], high]
            axes.fill_between(x, -row, np.interp(x, grid, height), color=colour, linewidth=0)
        axes.plot(grid, height, color=INK, linewidth=0.9)
        axes.vlines(cuts, -row, 0.95 - row, color=GREY, linewidth=0.7)


def _draw_chances(
    axes: Axes, lines: list[Line], bands: Bands, grid: Floats, family: Family
) -> None:
    colours = level_colours(len(bands.labels), diverging=True)
    for row, line in enumerate(lines):
        location, inverse_scale, cuts = (
            padded(values[..., None])
            for values in (grid, 1 / (line.weight @ line.scale)[None], line.cuts[None])
        )
        latent = Latent(family, 1, location, inverse_scale, cuts, np.zeros(len(grid), int))
        chances = np.add.reduceat(latent.probabilities()[..., 0], bands.starts, axis=1)
        tops = _HEIGHT * chances.cumsum(axis=1).T - row
        for bottom, top, colour in zip([-row, *tops], tops, colours, strict=False):
            axes.fill_between(grid, bottom, top, color=colour, linewidth=0.5, edgecolor="white")
        span = np.quantile(line.location, [0.05, 0.95], weights=line.weight, method="inverted_cdf")
        middle = np.full(2, _HEIGHT / 2 - row)
        axes.plot(span, middle, color=INK, linewidth=2)
        axes.plot(line.weight @ line.location, middle[0], "o", color="white", mec=INK, mew=1.5)
