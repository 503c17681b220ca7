"""The items of a ranking, numbered as in its fit and then those without ratings."""

from functools import cached_property
from typing import Any

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.model.tables import padded
from ordinalis.model.terms.base import LOCATION, SCALE, Role
from ordinalis.posterior.core.latent import Latent
from ordinalis.posterior.draws import Draws
from ordinalis.regression.result import Fit
from ordinalis.tasks.rank import own_cuts
from ordinalis.tasks.rank.roles import Roles, codes


class Items:
    """Their ratings in sum, and their latent lines before any rater or prompt shifts them."""

    def __init__(
        self, fit: Fit, roles: Roles, unrated: tuple[str, ...], departures: Draws | None
    ) -> None:
        self._fit, encoding, cells = fit, fit.design.encoding, fit.design.cells
        # Each is a grouping, or a comparison. The design matrix comes before them.
        terms = (term for predictor in encoding.predictors for term in predictor.terms[1:])
        self._terms: dict[Role, Any] = {t.role: t for t in terms if t.name == roles.name}
        labels: tuple[str, ...] = self._terms[LOCATION].levels
        self.rated, self.have_scales = len(labels), SCALE in self._terms
        may_be_new = bool(unrated) and all(term.has_population for term in self._terms.values())
        self.labels = labels + unrated * may_be_new
        self.scores = np.array(encoding.scales[0].scores)
        self.sign = 1 if self.scores[-1] > self.scores[0] else -1  # -1 where lower is better
        self.shortfalls = np.abs(self.scores[-1] - self.scores)  # of each level, from the best

        self.ratings, total = np.zeros((2, len(self.labels)))
        for side, scores in zip(roles.sides, (self.scores, self.scores[::-1]), strict=False):
            item, middle = codes(cells, side), (scores[cells.low] + scores[cells.high]) / 2
            self.ratings += np.bincount(item, cells.count, len(self.labels))
            total += np.bincount(item, cells.count * middle, len(self.labels))
        with np.errstate(invalid="ignore"):  # a range counts as its middle
            self.average = total / self.ratings

        self._own_cuts: Floats | None = None
        self._own_row = np.full(len(self.labels), -1)
        if departures is not None and own_cuts.CUTS in departures:
            self._own_cuts = departures[own_cuts.CUTS]
            number = {label: position for position, label in enumerate(labels)}
            owners = [number[label] for label in departures.variable(own_cuts.CUTS).labels[0]]
            self._own_row[owners] = np.arange(len(owners))

    def score_of(self, shortfall: Floats) -> Floats:
        return self.scores[-1] - self.sign * shortfall

    def effects(self, role: Role, items: Ints) -> Floats:
        """Return the items' locations, or their log scales, as (items, padded draws)."""
        parameters, term = self._fit.parameters, self._terms[role]
        is_new = items >= self.rated
        out = padded(term.weights(parameters)[items * ~is_new])
        if labels := [self.labels[item] for item in items[is_new]]:
            out[is_new] = padded(term.new_effects(parameters, labels))
        return out

    def _means(self, role: Role) -> Floats:
        new = self.effects(role, np.arange(self.rated, len(self.labels)))
        rated = self._fit.draws.statistics(self._terms[role].effect).mean
        return np.r_[rated, new[:, : self._fit.parameters.samples].mean(axis=1)]

    @cached_property
    def quality(self) -> Floats:
        return self._means(LOCATION)

    @cached_property
    def polarisation(self) -> Floats:
        """The geometric mean of each scale: 1 where the model has none."""
        return np.exp(self._means(SCALE)) if self.have_scales else np.ones(len(self.labels))

    def latent(self, items: Ints) -> Latent:
        """Return a row for each item. Where raters have cuts, it meets those of a typical one."""
        parameters, spec = self._fit.parameters, self._fit.design.spec
        location = self.effects(LOCATION, items)
        log_scale = self.effects(SCALE, items) if self.have_scales else 0 * location[:1]
        inverse_scale = np.exp(-log_scale.clip(-300, 300))
        cuts = parameters.encoding.cuts.typical(parameters)
        rows, cut_set = self._own_row[items], np.zeros_like(items)
        if self._own_cuts is not None and (has_own := rows >= 0).any():
            rows, position = np.unique(rows[has_own], return_inverse=True)
            cuts, cut_set[has_own] = np.vstack([cuts, padded(self._own_cuts[rows])]), 1 + position
        return Latent(spec.likelihood, parameters.samples, location, inverse_scale, cuts, cut_set)
