"""Each item's expected score in every draw: for a fresh answer, averaged over the panel."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.posterior.core.latent import Latent
from ordinalis.posterior.draws import Draws
from ordinalis.regression.result import Fit
from ordinalis.tasks.rank.items import Items
from ordinalis.tasks.rank.panel import Pairs, Panel, answers_are_fresh
from ordinalis.tasks.rank.quadrature import NO_SHIFT
from ordinalis.tasks.rank.roles import Roles
from ordinalis.tasks.rank.shares import CONCENTRATION
from ordinalis.tasks.rank.units import Units

_RULE_SIZES = np.array([2, 3, 4, 6, 8, 12, 16, 24, 32])
# Each further point of Gauss's rule divides its error by about 1 + this / (sd / scale)**2. The
# logistic is the smoothest of the links. A test compares the result with the plain sum.
_SMOOTH, _STEEP = 6.0, 1.0
_TOLERANCE = 0.01  # of a share, over the root of the item's ratings: a fiftieth of a standard error
_MOST_POINTS = 1_000  # for one item, beyond which it is quicker to reduce them first
_LOGISTIC_VARIANCE = math.pi**2 / 3


@dataclass(frozen=True)
class _Line:
    """Some of the cuts, the panel's shifts against them, and the shortfall of each level."""

    cuts: Floats | None  # (1, cuts, padded draws), or None for the items' own
    panels: dict[str, Panel]
    shortfalls: Floats


class Scores:
    """Scores as shortfalls from the best one, which keep their digits among the best items."""

    def __init__(self, fit: Fit, roles: Roles, departures: Draws | None, items: Items) -> None:
        self._fit, self._roles, self._items = fit, roles, items
        self._fresh = answers_are_fresh(fit, roles)
        self._pairs = {
            column: Pairs(fit, roles, column)
            for column in roles.panel
            if f"effect_{roles.pair(column)}" in fit.draws
        }
        self._units = None
        if departures is not None and CONCENTRATION in departures and not self._fresh:
            self._units = Units(fit, roles, items, self._pairs, departures[CONCENTRATION])

    @cached_property
    def _lines(self) -> list[_Line]:
        fit, shortfalls = self._fit, self._items.shortfalls
        with_cuts = fit.design.spec.cuts.group_column
        panels = {
            column: Panel(fit.draws[f"effect_{column}"][:, 0], self._pairs.get(column))
            for column in self._roles.panel
            if column != with_cuts
        }
        if with_cuts not in self._roles.panel:
            return [_Line(None, panels, shortfalls)]
        # The chance of passing a cut depends on that cut alone, so each is a shift of its own.
        origin, lines = np.zeros((1, 1, fit.parameters.width)), []
        for cut, step in enumerate(-np.diff(shortfalls)):
            raters = Panel(-fit.draws["cut"][:, cut], self._pairs.get(with_cuts))
            lines.append(_Line(origin, {with_cuts: raters, **panels}, np.array([step, 0.0])))
        return lines

    @property
    def rows_per_item(self) -> int:
        """How many rows of draws one item takes while its score is worked out."""
        return max([1, *(panel.own_points for panel in self._lines[0].panels.values())])

    @cached_property
    def _shift_variance(self) -> float:
        """That of all the panel's shifts together, in a typical draw."""
        shifts = (panel.shifts[:, ::20] for panel in self._lines[0].panels.values())
        of_pairs = sum(float(np.mean(pairs.sd**2)) for pairs in self._pairs.values())
        return of_pairs + sum(float(each.var(axis=0).mean()) for each in shifts)

    @cached_property
    def _rule_sizes(self) -> Ints:
        """How many points each item needs to stand for the panel."""
        items = self._items
        smoothness = _SMOOTH if self._fit.design.spec.likelihood.link.gives_log_odds else _STEEP
        gain = np.log1p(smoothness * items.polarisation**2 / max(self._shift_variance, 1e-12))
        needed = np.log(np.sqrt(items.ratings.clip(min=1)) / _TOLERANCE) / gain
        return _RULE_SIZES[np.searchsorted(_RULE_SIZES[:-1], needed)]

    def shortfall(self, items: Ints) -> Floats:
        """Return (items, samples)."""
        if self._units is not None and not self._roles.panel and items.max() < self._items.rated:
            return self._units.shortfall_of_whole_items(items)
        out, sizes = np.zeros((len(items), self._fit.parameters.samples)), self._rule_sizes[items]
        for size in np.unique(sizes):
            alike = items[sizes == size]
            latent = self._items.latent(alike)
            out[sizes == size] = sum(self._mean(each, latent, alike, size) for each in self._lines)
        return out if self._units is None else self._units.shortfall(items, out)

    def _mean(self, line: _Line, latent: Latent, items: Ints, size: int) -> Floats:
        """Return the shortfall along one line, averaged over its panels."""
        rules = [
            panel.own(items, self._leverage(panel, latent) if self._is_luck(column) else None)
            if panel.own_points
            else panel.shared(size)
            for column, panel in line.panels.items()
        ]
        if len(rules) > 1 and len(rules[0]) * len(rules[1]) > _MOST_POINTS:
            rules = [rule.reduced(size) for rule in rules]
        longer, shorter = sorted([*rules, NO_SHIFT, NO_SHIFT], key=len, reverse=True)[:2]
        if line.cuts is not None:
            latent = replace(latent, cuts=line.cuts, cut_set=np.zeros_like(items))
        total = np.zeros_like(latent.location)
        for shift, weight in zip(shorter.points, shorter.weights, strict=True):
            moved = replace(latent, location=latent.location + shift)
            total += longer.moments(moved, line.shortfalls)[0] * weight
        return total[:, : latent.samples]

    def _is_luck(self, column: str) -> bool:
        return self._fresh and column == self._roles.prompt

    def _leverage(self, prompts: Panel, latent: Latent) -> Floats:
        """Return (prompts, items): roughly, how far luck on each prompt moves an item's score."""
        cuts = latent.cuts.mean(axis=2)[latent.cut_set]
        shifts = prompts.shifts.mean(axis=1)
        distance = cuts - (shifts[:, None] + latent.location.mean(axis=1))[..., None]
        noise = _LOGISTIC_VARIANCE / latent.inverse_scale.mean(axis=1, keepdims=True) ** 2
        variance = noise + max(self._shift_variance - shifts.var(), 0)
        return np.exp(-0.5 * distance**2 / variance) @ -np.diff(self._items.shortfalls) + 1e-12
