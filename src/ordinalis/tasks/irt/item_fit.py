"""How well each item's answers follow its curves, at the posterior medians of the parameters.

Given a person's other answers, the model gives chances for their answer to an item. People are put
in bands by those other answers, and each band's answers are compared with the chances.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtri, softmax

from ordinalis.arrays import Floats, Ints
from ordinalis.tasks.irt.parameters import Measurement, Values
from ordinalis.tasks.irt.quadrature import Quadrature
from ordinalis.tasks.irt.questionnaire import SKIPPED, Patterns

FALSE_ALARM = 0.01  # of each kind of test, over all the items
LARGE_GAP = 0.05  # between observed and expected shares
LARGE_OVERLAP = 0.1  # a correlation that the trait does not explain
WEAK = 0.2  # the correlation of an answer with its trait
_MOST_ANSWERS = 1_000_000  # past which a sample of the people shows any misfit that matters
_MOST_BANDS, _BAND_SIZE = 8, 60
_LEAST_EXPECTED = 5.0  # answers in a cell, below which Pearson's statistic is damped


@dataclass(frozen=True)
class Bands:
    """The answers to one item, among people in bands of the trait."""

    trait: Floats  # each band's average, from the other items
    observed: Floats  # (bands, levels): counts
    expected: Floats

    @property
    def p_value(self) -> float:
        """Of Pearson's test. It errs on the side of fit."""
        squares = (self.observed - self.expected) ** 2 / np.maximum(self.expected, _LEAST_EXPECTED)
        cells = np.minimum(self.expected / _LEAST_EXPECTED, 1)
        freedom = cells.sum() - len(cells) - (cells.max(axis=0).sum() - 1)
        return float(chdtrc(max(freedom, 1), squares.sum()))

    @property
    def gap(self) -> float:
        """The root mean square of each band's worst error in a cumulative share, less its noise."""
        people = self.observed.sum(axis=1, keepdims=True)
        observed, expected = (
            each.cumsum(axis=1) / people for each in (self.observed, self.expected)
        )
        excess = (observed - expected) ** 2 - expected * (1 - expected) / people
        return float(np.sqrt(np.average(excess.max(axis=1).clip(0), weights=people[:, 0])))


class ItemFit:
    """The checks of every item."""

    def __init__(self, model: Measurement, patterns: Patterns, centre: Values) -> None:
        self._model, form = model, model.questionnaire
        if (share := _MOST_ANSWERS / patterns.answers.size) < 1:
            count = np.random.default_rng(0).binomial(patterns.count.astype(np.int64), share)
            patterns = replace(patterns, count=count.astype(float)).take(np.flatnonzero(count))
        self._patterns, rule = patterns, Quadrature(model, patterns, centre).covering()
        self._nodes = rule.step * np.arange(*rule.extent)
        self._chances = model.chances(centre, self._nodes)[0].clip(1e-300)
        self._group_mean, self._group_sd = (each[..., 0] for each in model.group_moments(centre))
        self.bands: list[Bands] = []
        rows = [row for trait in range(len(form.traits)) for row in self._check_trait(trait)]
        self.table = pd.DataFrame(rows)

    def _check_trait(self, trait: int) -> Iterator[dict[str, object]]:
        form, patterns = self._model.questionnaire, self._patterns
        items, logs = form.items_of(trait), np.log(self._chances)
        logs = np.vstack([logs, np.zeros(len(self._nodes))])
        first = self._model.first_row[self._model.curve_of[items[:, None], patterns.group]]
        rows = np.where(patterns.answers[items] == SKIPPED, -1, first + patterns.answers[items])
        mean, sd = self._group_mean[:, trait, None], self._group_sd[:, trait, None]
        log_priors = -0.5 * ((self._nodes - mean) / sd) ** 2
        log_posterior = log_priors[patterns.group] + sum(logs[own] for own in rows)
        overlap, is_sure = self._overlaps(items, softmax(log_posterior, axis=1))
        for number, item in enumerate(items):
            answered = np.flatnonzero(rows[number] >= 0)
            others = softmax(log_posterior[answered] - logs[rows[number, answered]], axis=1)
            bands = self._bands(item, patterns.take(answered), others)
            self.bands.append(bands)
            strength = self._strength(item, softmax(log_priors[-1]))
            partner = int((overlap[number] * is_sure[number]).argmax())
            overlaps = is_sure[number, partner] and overlap[number, partner] > LARGE_OVERLAP
            yield {
                "item": form.names[item],
                "verdict": _verdict(bands, strength, overlaps, len(form.items)),
                "gap": bands.gap if len(answered) else np.nan,
                "p_value": bands.p_value,
                "trait_correlation": strength,
                "overlaps_with": form.names[items[partner]] if overlaps else None,
                "overlap": overlap[number, partner] if overlaps else np.nan,
            }

    def _curve(self, curve: int) -> Floats:
        """Return a curve's (levels, nodes) chances."""
        return self._chances[slice(*self._model.first_row[curve : curve + 2])]

    def _bands(self, item: int, patterns: Patterns, posterior: Floats) -> Bands:
        """Return the bands of people who answered an item, given their posteriors without it."""
        curves, levels = self._model.curve_of[item, patterns.group], len(self._curve(item))
        if not len(patterns):  # a sample of the people may miss a rare item
            return Bands(np.zeros(1), np.ones((1, levels)), np.ones((1, levels)))
        chances = np.empty((len(patterns), levels))
        for curve in np.unique(curves):
            chances[curves == curve] = posterior[curves == curve] @ self._curve(curve).T
        trait, count = posterior @ self._nodes, patterns.count
        shares = np.linspace(0, 1, int(np.clip(count.sum() / _BAND_SIZE, 2, _MOST_BANDS)) + 1)
        # Rounded, so that people with the same other answers are never parted by their own.
        rounded = trait.round(6)
        edges = np.quantile(rounded, shares[1:-1], weights=count, method="inverted_cdf")
        band = np.unique(np.searchsorted(edges, rounded), return_inverse=True)[1]
        members = (band == np.arange(band.max() + 1)[:, None]) * count
        observed = members @ np.eye(levels)[patterns.answers[item]]
        return Bands(members @ trait / members.sum(axis=1), observed, members @ chances)

    def _strength(self, item: int, population: Floats) -> float:
        """Return the correlation between an item's level and its trait that the model implies."""
        joint = self._curve(item) * population
        level, node = np.indices(joint.shape).reshape(2, -1)
        covariance = np.cov(level, node, aweights=joint.ravel(), ddof=0)
        return float(covariance[0, 1] / np.sqrt(covariance.diagonal().prod()))

    def _overlaps(self, items: Ints, posterior: Floats) -> tuple[Floats, Floats]:
        """Return the correlations between residuals, and which lie clearly above 0.

        Residuals are averaged over each person's posterior, so under the model their products have
        mean 0. Those at a point estimate would be negatively correlated.
        """
        patterns, curves = self._patterns, range(len(self._model.item_of_curve))
        expected = np.array([np.arange(len(self._curve(c))) @ self._curve(c) for c in curves])
        curve = self._model.curve_of[items[:, None], patterns.group]
        answers = patterns.answers[items]
        answered = (answers != SKIPPED).astype(float)
        products, squares = np.zeros((len(items),) * 2), np.zeros(answers.shape)
        for node, weight in enumerate(posterior.T):
            near = np.flatnonzero(weight > 1e-6)
            residual = (answers[:, near] - expected[curve[:, near], node]) * answered[:, near]
            products += (residual * (weight * patterns.count)[near]) @ residual.T
            squares[:, near] += residual**2 * weight[near]
        spread = (squares * patterns.count) @ answered.T
        correlation = products / np.sqrt(spread * spread.T).clip(1e-300)
        np.fill_diagonal(correlation, 0)
        # Sharp items have heavy-tailed residuals, so the products' variance is estimated too.
        error = np.sqrt((squares * patterns.count) @ squares.T)
        pairs = len(self._model.questionnaire.items) * len(items) / 2
        return correlation, products * (correlation > 0) > -ndtri(FALSE_ALARM / pairs) * error


def _verdict(bands: Bands, strength: float, overlaps: bool, items: int) -> str:
    departs = bands.p_value < FALSE_ALARM / items
    if departs and bands.gap > LARGE_GAP:
        return "misfits"
    if abs(strength) < WEAK:
        return "weak"
    if overlaps:
        return "overlaps"
    return "slight misfit" if departs else "fits"
