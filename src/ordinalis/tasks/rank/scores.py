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
from ordinalis.tasks.rank.panel import Pairs, Panel, answers_are_fresh, log_scales
from ordinalis.tasks.rank.quadrature import NO_SHIFT, Stratum, rule_sizes
from ordinalis.tasks.rank.roles import Roles
from ordinalis.tasks.rank.shares import CONCENTRATION
from ordinalis.tasks.rank.units import Units

# Noisy raters are summed one by one for an item with this many ratings for each, if they are few.
_PLENTY, _MOST_SUMMED = 10, 2_000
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
            column: Panel(
                fit.draws[f"effect_{column}"][:, 0],
                self._pairs.get(column),
                log_scales(fit, column),
            )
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
    def _plans(self) -> Ints:
        """For each item: the points that stand for the panel, and whether to sum over raters."""
        fit, items, rater = self._fit, self._items, self._roles.rater
        variance = self._shift_variance / items.polarisation**2
        exact = np.zeros(len(items.labels), bool)
        if rater is not None and (noise := log_scales(fit, rater)) is not None:
            variance = variance * np.mean(np.exp(-2 * noise[:, ::20]))
            exact[:] = (items.ratings >= _PLENTY * len(noise)) & (len(noise) <= _MOST_SUMMED)
        sizes = rule_sizes(fit.design.spec.likelihood.link, variance, items.ratings)
        return np.column_stack([sizes, exact]).astype(int)

    def shortfall(self, items: Ints) -> Floats:
        """Return (items, samples)."""
        if self._units is not None and not self._roles.panel and items.max() < self._items.rated:
            return self._units.shortfall_of_whole_items(items)
        out, plans = np.zeros((len(items), self._fit.parameters.samples)), self._plans[items]
        for size, exact in np.unique(plans, axis=0).tolist():
            alike = (plans == (size, exact)).all(axis=1)
            latent = self._items.latent(items[alike])
            for line in self._lines:
                out[alike] += self._mean(line, latent, items[alike], size, exact=bool(exact))
        return out if self._units is None else self._units.shortfall(items, out)

    def _mean(self, line: _Line, latent: Latent, items: Ints, size: int, *, exact: bool) -> Floats:
        """Return the shortfall along one line, averaged over its panels."""
        found = [
            panel.own(items, size, self._leverage(column, panel, latent), exact=exact)
            if panel.own_points
            else panel.shared(size, exact=exact)
            for column, panel in line.panels.items()
        ]
        # Only raters, who come first, have several strata.
        raters, (prompts,) = [*found, [Stratum(NO_SHIFT)], [Stratum(NO_SHIFT)]][:2]
        points, other = sum(len(each.shifts) for each in raters), prompts.shifts
        if len(found) > 1 and points * len(other) > _MOST_POINTS:
            raters = [each._replace(shifts=each.shifts.reduced(size)) for each in raters]
            other = other.reduced(size)
        if line.cuts is not None:
            latent = replace(latent, cuts=line.cuts, cut_set=np.zeros_like(items))
        total = np.zeros_like(latent.location)
        for stratum in raters:
            shorter, longer = sorted([stratum.shifts, other], key=len)
            inverse_scale = latent.inverse_scale * stratum.inverse_scale
            for shift, weight in zip(shorter.points, shorter.weights, strict=True):
                moved = replace(
                    latent, location=latent.location + shift, inverse_scale=inverse_scale
                )
                total += longer.moments(moved, line.shortfalls)[0] * (weight * stratum.share)
        return total[:, : latent.samples]

    def _leverage(self, column: str, prompts: Panel, latent: Latent) -> Floats | None:
        """Return (prompts, items): roughly, how far luck on each prompt moves an item's score.

        None where the column's effects are not luck.
        """
        if not (self._fresh and column == self._roles.prompt):
            return None
        cuts = latent.cuts.mean(axis=2)[latent.cut_set]
        shifts = prompts.shifts.mean(axis=1)
        distance = cuts - (shifts[:, None] + latent.location.mean(axis=1))[..., None]
        noise = _LOGISTIC_VARIANCE / latent.inverse_scale.mean(axis=1, keepdims=True) ** 2
        variance = noise + max(self._shift_variance - shifts.var(), 0)
        return np.exp(-0.5 * distance**2 / variance) @ -np.diff(self._items.shortfalls) + 1e-12
