"""Each item's mean verdict in every draw: against a random other item, in either position."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from ordinalis.arrays import Floats, Ints
from ordinalis.model.tables import padded
from ordinalis.model.terms.base import LOCATION
from ordinalis.posterior.core.latent import Latent
from ordinalis.posterior.draws import Draws
from ordinalis.regression.result import Fit
from ordinalis.tasks.rank.items import Items
from ordinalis.tasks.rank.panel import item_generator, log_scales
from ordinalis.tasks.rank.quadrature import Rule, Stratum, rule_sizes, strata
from ordinalis.tasks.rank.roles import Roles, codes, label_count, meetings
from ordinalis.tasks.rank.shares import CONCENTRATION
from ordinalis.tasks.rank.units import own_moments, power_sums

# Up to these numbers, a score sums over the actual raters' tastes and the actual matchups. Past
# them their populations stand in, which gives wider intervals.
_FEW_RATERS, _MOST_MATCHUPS = 10, 100_000
_FEWEST_OWN = 20  # comparisons in a unit, below which its own shares hardly move a score
_BLOCK = 32  # rows of draws worked on at a time


@dataclass(frozen=True)
class _Judges:
    """Raters who see the same qualities."""

    quality: Floats  # (items, padded draws)
    strata: list[Stratum]  # their shifts hold the advantage, with either sign, and all luck


def leanings(fit: Fit, roles: Roles) -> Floats:
    """Return the advantage of coming first, as (raters, draws). One row may stand for all."""
    advantage, name = -fit.draws["cut"].mean(axis=0, keepdims=True), f"effect_{roles.rater}"
    return advantage + fit.draws[name][:, 0] if roles.rater and name in fit.draws else advantage


class MeanVerdicts:
    """The counterpart of `Scores` for comparisons, with the same shortfalls."""

    rows_per_item = 1

    def __init__(self, fit: Fit, roles: Roles, departures: Draws | None, items: Items) -> None:
        self._fit, self._roles, self._departures, self._items = fit, roles, departures, items
        cuts = padded(fit.draws["cut"])
        self._cuts = (cuts - cuts.mean(axis=0))[None]
        self._raters = label_count(fit.design.cells, roles.rater) if roles.rater else 1
        self._tastes, self._answers = (
            roles.pair(name or "") for name in (roles.rater, roles.prompt)
        )
        self._sums_tastes = self._sd(self._tastes) is not None and self._raters <= _FEW_RATERS
        work = items.rated**2 * (self._raters if self._sums_tastes else 1)
        self._sums_matchups = self._sd(roles.matchups) is not None and work <= _MOST_MATCHUPS
        self._by_item: dict[int, Floats] = {}  # those summed over matchups, which are slow

    def _sd(self, term: str) -> Floats | None:
        """Return the sd of a term's effects, if the model has that term."""
        name = f"sd_{term}"
        return padded(self._fit.draws[name][0]) if name in self._fit.draws else None

    def _effects(self, name: str) -> tuple[Floats, Ints]:
        """Return those effects, and which of them each cell meets: (effects in a cell, cells)."""
        design = self._fit.design
        term = next(each for each in design.encoding.location.terms if each.name == name)
        return term.weights(self._fit.parameters), design.rows[term].level

    @cached_property
    def _luck(self) -> Floats:
        """The sd of all that is new in a fresh comparison, apart from the rater's noise."""
        roles, variance = self._roles, np.zeros(self._fit.parameters.width)
        tastes, matchups = 2 * (not self._sums_tastes), not self._sums_matchups
        for term, times in ((self._answers, 2), (self._tastes, tastes), (roles.matchups, matchups)):
            if (sd := self._sd(term)) is not None:
                variance += times * sd**2
        return np.sqrt(variance)

    def _rule_size(self, variance: float) -> int:
        fit, rater = self._fit, self._roles.rater
        if rater is not None and (noise := log_scales(fit, rater)) is not None:
            variance *= np.mean(np.exp(-2 * noise[:, ::20]))
        return int(rule_sizes(fit.design.spec.likelihood.link, variance, self._items.ratings.max()))

    @cached_property
    def _judges(self) -> list[_Judges]:
        fit, roles, items = self._fit, self._roles, self._items
        quality = items.effects(LOCATION, np.arange(items.rated))
        noise = log_scales(fit, roles.rater) if roles.rater else None
        leaning = np.broadcast_to(leanings(fit, roles), (self._raters, fit.draws.total))
        size = self._rule_size(float(np.mean(leaning[:, ::20] ** 2) + np.mean(self._luck**2)))

        def of(raters: slice, share: float) -> list[Stratum]:
            shifts = np.concatenate([leaning[raters], -leaning[raters]])[:, None]
            scales = None if noise is None else np.tile(noise[raters], (2, 1))
            found = strata(shifts, scales, size, exact=self._raters <= _FEW_RATERS)
            if self._luck.any():
                found = [each.widened(self._luck, size) for each in found]
            return [each._replace(share=each.share * share) for each in found]

        if roles.rater is None or not self._sums_tastes:
            return [_Judges(quality, of(slice(None), 1))]
        return [
            _Judges(quality + self._liking(roles.rater, r), of(slice(r, r + 1), 1 / self._raters))
            for r in range(self._raters)
        ]

    def _liking(self, column: str, rater: int) -> Floats:
        """Return (items, padded draws). For items that a rater never saw, the population speaks."""
        fit, (effects, level) = self._fit, self._effects(self._tastes)
        shape, cells = (self._items.rated, fit.parameters.width), fit.design.cells
        sd = padded(fit.draws[f"sd_{self._tastes}"][0])
        out = item_generator(fit, rater, purpose=1).standard_normal(shape) * sd
        own = codes(cells, column) == rater
        for side, levels in zip(self._roles.sides, level, strict=True):
            seen, example = np.unique(codes(cells, side)[own], return_index=True)
            out[seen] = padded(effects[levels[own][example]])
        return out

    @cached_property
    def _matchups(self) -> csr_array:
        """For each two items that met, 1 + the number of their effect, with its sign."""
        cells, size = self._fit.design.cells, self._items.rated
        level, example = np.unique(self._effects(self._roles.matchups)[1][0], return_index=True)
        ends = np.sort([codes(cells, side)[example] for side in self._roles.sides], axis=0)
        above = csr_array((1 + level, tuple(ends)), (size, size))
        return above - above.T

    def _matchup_effects(self, item: int, opponents: Ints) -> Floats:
        number = self._matchups[[item]].toarray()[0, opponents]
        out = (
            padded(self._effects(self._roles.matchups)[0][np.abs(number) - 1])
            * np.sign(number)[:, None]
        )
        sd = padded(self._fit.draws[f"sd_{self._roles.matchups}"][0])
        for row in np.flatnonzero(number == 0):
            earlier, later = sorted([item, opponents[row]])
            rng = item_generator(self._fit, earlier, purpose=3 + later)
            sign = 1 if item == earlier else -1
            out[row] = sign * sd * rng.standard_normal(len(sd))
        return out

    def _mean(self, lead: Floats, stratum: Stratum, shortfalls: Floats) -> Floats:
        """Return a stratum's part of the shortfall of items that lead by so much in quality."""
        family, sets = self._fit.design.spec.likelihood, np.zeros(len(lead), np.intp)
        inverse_scale = np.atleast_2d(stratum.inverse_scale)
        latent = Latent(family, self._fit.draws.total, lead, inverse_scale, self._cuts, sets)
        return stratum.shifts.moments(latent, shortfalls)[0] * stratum.share

    def against(self, item: int, opponents: Ints, shortfalls: Floats) -> Floats:
        """Return an item's shortfall against each opponent, as (opponents, padded draws)."""
        total = np.zeros((len(opponents), self._fit.parameters.width))
        matchup = self._matchup_effects(item, opponents) if self._sums_matchups else 0
        for judges in self._judges:
            lead = judges.quality[item] - judges.quality[opponents] + matchup
            for stratum in judges.strata:
                total += self._mean(lead, stratum, shortfalls)
        return total

    @cached_property
    def _fields(self) -> list[list[Stratum]]:
        """For each of `_judges`, its strata with the opponent's quality among their shifts."""
        fields = []
        for judges in self._judges:
            variance = judges.quality[:, ::20].var(axis=0).mean() + np.mean(self._luck**2)
            size = self._rule_size(float(variance))
            everyone = Rule.equal(-judges.quality[:, None]).reduced(size)
            fields.append([s._replace(shifts=s.shifts.plus(everyone)) for s in judges.strata])
        return fields

    def _against_the_field(self, items: Ints) -> Floats:
        count, shortfalls = self._items.rated, self._items.shortfalls
        total = np.zeros((len(items), self._fit.parameters.width))
        for judges, field in zip(self._judges, self._fields, strict=True):
            for alone, stratum in zip(judges.strata, field, strict=True):
                total += count * self._mean(judges.quality[items], stratum, shortfalls)
                total -= self._mean(0 * total[:1], alone, shortfalls)  # the field holds the item
        return total / (count - 1)

    def _against_each(self, item: int) -> Floats:
        if item not in self._by_item:
            others = np.delete(np.arange(self._items.rated), item)
            blocks = np.array_split(others, -(-len(others) // _BLOCK))
            sums = [self.against(item, each, self._items.shortfalls).sum(axis=0) for each in blocks]
            self._by_item[item] = np.sum(sums, axis=0) / len(others)
        return self._by_item[item]

    @cached_property
    def _own_shares(self) -> Floats:
        """What the units' own shares add, as (items, samples). `units.py` explains them."""
        assert self._departures is not None
        fit, roles, shortfalls = self._fit, self._roles, self._items.shortfalls
        cells, concentration = fit.design.cells, self._departures[CONCENTRATION].astype(float)
        unit, example = meetings(cells, *roles.columns)
        sides = [codes(cells, side)[example] for side in roles.sides]
        kept = np.flatnonzero(
            (np.bincount(unit, cells.count) >= _FEWEST_OWN) & (sides[0] != sides[1])
        )
        # The second item's verdict is the mirror of the first's, so their noise is opposite.
        views = [(shortfalls, 1), (shortfalls[::-1] - shortfalls[0], -1)]
        sums = [power_sums(cells, unit, own) for own, _ in views]
        out, rng = np.zeros((self._items.rated, fit.draws.total)), item_generator(fit, 0, purpose=2)
        for start in range(0, len(kept), _BLOCK):
            units = kept[start : start + _BLOCK]
            latent = self._of_cells(example[units])
            noise = rng.standard_normal((len(units), fit.draws.total))
            for item, (own, sign), each in zip(sides, views, sums, strict=True):
                before, after, variance = own_moments(latent, own, each[:, units], concentration)
                change = after - before + sign * noise * np.sqrt(variance.clip(min=0))
                for number, row in zip(item[units], change, strict=True):
                    out[number] += row
        return out / (2 * (self._items.rated - 1) * self._raters)

    def _of_cells(self, cells: Ints) -> Latent:
        fit, design = self._fit, self._fit.design
        location, log_scale = (
            each.evaluate(fit.parameters, design.rows, cells, "fitted")
            for each in design.encoding.predictors
        )
        cuts, sets = padded(fit.draws["cut"])[None], np.zeros_like(cells)
        family = design.spec.likelihood
        return Latent(family, fit.draws.total, location, np.exp(-log_scale), cuts, sets)

    def shortfall(self, items: Ints) -> Floats:
        """Return (items, samples)."""
        if self._sums_matchups:
            out = np.array([self._against_each(item) for item in items.tolist()])
        else:
            out = self._against_the_field(items)
        out = out[:, : self._fit.draws.total]
        if self._departures is not None:
            out = out + self._own_shares[items]
        return out.clip(0, self._items.shortfalls[0])

    def chances(self, items: Ints) -> Floats:
        """Return the chance that each item beats each other, with a tie as half a win."""
        levels = len(self._items.scores)
        losses = (1 - np.sign(2 * np.arange(levels) + 1 - levels)) / 2
        found = [self.against(item, items, losses) for item in items.tolist()]
        chances = 1 - np.array([each[:, : self._fit.draws.total].mean(axis=1) for each in found])
        np.fill_diagonal(chances, np.nan)
        return chances
