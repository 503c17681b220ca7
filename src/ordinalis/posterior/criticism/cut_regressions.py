"""Binary regressions at the cuts, which measure how far each effect departs from the common one.

The fitted model is the offset of every regression, one posterior draw at a time, so group effects,
scales and cuts of any kind are allowed for. If the model holds, the residuals at a posterior draw
are distributed as at the truth. Their covariance is then known, and the mean over draws can only
vary less. Without such terms, this is close to Brant's (1990) test.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.formula.columns import Column
from ordinalis.io.reduction.sample import Sample
from ordinalis.io.survey_design import critical_value
from ordinalis.model.design import Design
from ordinalis.model.links.base import Link
from ordinalis.posterior.core.cases import Cases
from ordinalis.posterior.core.latent import Latent
from ordinalis.posterior.core.quantiles import mean_and_interval
from ordinalis.posterior.core.thinning import kept_draws, thinned
from ordinalis.posterior.draws import Draws

MOST_COLUMNS, _MOST_BANDS, FEWEST_ANSWERS = 50, 6, 5
_WORK, _DRAWS = 1_000_000, (8, 64)  # cells times cuts times draws, and the limits on draws
_PRIOR_SD = 5.0  # of a departure, in log odds: only keeps a cut with no events finite
_MOST_STEPS = 60


def regressed_places(columns: list[Column], asked: list[int]) -> list[int]:
    """Return the columns that are asked for, and the best observed of the rest to adjust for."""
    wanted, usable = set(asked), [i for i, column in enumerate(columns) if column.sd]
    ranked = sorted(usable, key=lambda i: (i not in wanted, -columns[i].sd * columns[i].unit))
    return sorted(ranked[:MOST_COLUMNS])


def cut_bands(design: Design, *, with_ends: bool = False) -> tuple[list[Ints], list[str]]:
    """Return a handful of cuts, or runs of cuts, that split the answers evenly, and their names.

    `with_ends` adds the outermost cuts of a cumulative model that have enough answers beyond them.
    """
    names, family = design.cells.scales[0].boundaries, design.spec.likelihood
    counts = design.answers_by_level().reshape(-1, len(names) + 1).sum(axis=0)
    below = counts.cumsum()[:-1]
    good = np.minimum(below, counts.sum() - below) >= FEWEST_ANSWERS
    # An empty level repeats a cumulative split, and leaves the other families no comparison.
    good &= (counts[:-1] > 0) & ((counts[1:] > 0) | family.pools_higher_levels)
    cuts = np.flatnonzero(good)
    if len(cuts) <= _MOST_BANDS:
        bands = list(cuts[:, None])
    elif family.ordered:
        targets = counts.sum() * np.arange(1, _MOST_BANDS + 1) / (_MOST_BANDS + 1)
        nearest: list[int] = []
        for target in targets:
            distance = np.abs(below[cuts] - target)
            distance[nearest] = np.inf
            nearest.append(int(distance.argmin()))
        ends = [0, -1] if with_ends else []
        bands = list(np.unique(cuts[nearest + ends])[:, None])
    else:
        # In these families one cut among many meets few answers, so neighbours are pooled.
        cuts = cuts[:: max(1, len(cuts) // max(_MOST_BANDS, _WORK // len(design.cells.count)))]
        before = counts[cuts].cumsum() - counts[cuts]
        band = (before * _MOST_BANDS / counts[cuts].sum()).astype(int)
        bands = np.split(cuts, np.flatnonzero(np.diff(band)) + 1)
    return bands, [" to ".join(dict.fromkeys([names[b[0]], names[b[-1]]])) for b in bands]


def _hazards(link: Link, x: Floats) -> tuple[Floats, Floats]:
    """Return f / F and f / (1 - F): the scores of an answer below a cut, and minus that above."""
    x = x.clip(-30, 30)
    density = link.log_density.of(x)
    return np.exp(density - link.log_below.of(x)), np.exp(density - link.log_above.of(x))


@dataclass(frozen=True)
class _Trials:
    """Each cell's binary outcome at some cuts. Arrays broadcast to (cells, cuts, draws)."""

    x: Floats  # (cut - location) / scale
    inverse_scale: Floats
    lower: Floats  # how many answers fall on the lower side
    upper: Floats


def _trials(design: Design, cuts: Ints, rows: Ints, latent: Latent) -> _Trials:
    cells, samples = design.cells, latent.samples
    low, high, count = (a[rows, None, None] for a in (cells.low, cells.high, cells.count))
    edges = cuts + np.array([-1, 0, 1])[:, None]
    shares = (high <= edges[:, None, :, None]).astype(float)  # of answers at or below each edge
    if (vague := np.flatnonzero(low < high)).size:
        shares = np.repeat(shares, samples, axis=-1)
        chances = latent.given_range(cells.low[rows], cells.high[rows])[vague]
        below = np.pad(chances.cumsum(axis=1), [(0, 0), (1, 0), (0, 0)])
        shares[:, vague] = below[:, edges + 1].swapaxes(0, 1)
    start = 0 if latent.family.pools_lower_levels else shares[0]
    end = 1 if latent.family.pools_higher_levels else shares[2]
    inverse_scale = np.broadcast_to(latent.inverse_scale, latent.location.shape)[:, None, :samples]
    x = (latent.cuts[:, cuts][latent.cut_set] - latent.location[:, None])[..., :samples]
    return _Trials(
        x * inverse_scale, inverse_scale, count * (shares[1] - start), count * (end - shares[1])
    )


class CutRegressions:
    """The departures from the common coefficients, at each band of cuts and in some draws."""

    def __init__(self, design: Design, draws: Draws, bands: list[Ints], places: list[int]) -> None:
        """Take one step from the fitted model. `places` count among `coefficient_columns`."""
        every = list(design.encoding.location.coefficients)
        columns = [every[place] for place in places]
        self.design, self.link, self.columns = design, design.spec.likelihood.link, columns
        self.cuts, size = np.concatenate(bands), len(design.cells.count)
        self.ends = np.cumsum([0, *map(len, bands)])
        most = int(np.clip(_WORK // (size * len(self.cuts)), *_DRAWS))
        few, self.kept = thinned(design, draws, most), kept_draws(draws, most)
        cases = Cases(few, design.rows)
        blocks = list(cases.map(lambda rows, latent: _trials(design, self.cuts, rows, latent)))
        self.matrix = self._matrix(draws, places)
        # With pinned cuts the latent line has the units of the answers, not those of the link.
        inverse_scale = np.mean([trials.inverse_scale.mean() for _, trials in blocks])
        self.unit = self.link.width / inverse_scale
        self.ridge = np.eye(self.matrix.shape[1]) / (_PRIOR_SD * self.unit) ** 2
        self.ridge[len(columns) :] /= 100  # the intercept only takes up what is left
        self.blocks = [(self.matrix[rows], trials) for rows, trials in blocks]

        self.departures = np.zeros((len(bands), self.matrix.shape[1], few.samples))
        scores, information, covariance = self._sums(with_covariance=True)
        self.inverse = np.linalg.inv(information + self.ridge)
        self.covariance = self.inverse[:, None] @ covariance @ self.inverse[None]
        self.first_step = self.inverse @ scores
        self._first_scores = scores
        self._design_effects = np.ones(self.matrix.shape[1])  # of each column's estimate at a cut
        if design.cells.sample is not None:
            self._allow_for(design.cells.sample, np.concatenate([rows for rows, _ in blocks]))

    def _allow_for(self, sample: Sample, order: Ints) -> None:
        """Scale each column's variances by their mean design effect (Rao and Scott, 1981).

        The whole sandwich would need far more clusters than cuts. `order` is that of the blocks.
        """
        residuals, bands = np.empty((len(order), len(self.inverse))), len(self.inverse)
        residuals[order] = np.vstack([self._mean_residuals(trials) for _, trials in self.blocks])
        residuals /= self.design.cells.count[:, None]
        contrasts, between = np.diff(np.eye(bands), axis=0), np.ones(self.matrix.shape[1])
        for place in range(len(self.columns)):
            designed = sample.covariance(residuals * (self.matrix @ self.inverse[:, place].T))
            simple = self.covariance[:, :, place, place]
            self._design_effects[place] = max(1.0, designed.trace() / max(simple.trace(), 1e-300))
            precision = np.linalg.pinv(contrasts @ simple @ contrasts.T, hermitian=True)
            between[place] = np.trace(precision @ contrasts @ designed @ contrasts.T) / (bands - 1)
        # A column that varies in few clusters shows too little variance, so it takes the usual one.
        for effects in (between, self._design_effects):
            effects.clip(min=max(1.0, np.median(effects[: len(self.columns)])), out=effects)
        self.covariance *= np.sqrt(np.outer(between, between))

    def _mean_residuals(self, trials: _Trials) -> Floats:
        """Return the (cells, bands) scores at the fitted model, averaged over draws."""
        below, above = _hazards(self.link, trials.x)
        residuals = (trials.upper * above - trials.lower * below) * trials.inverse_scale
        return np.add.reduceat(residuals.mean(axis=2), self.ends[:-1], axis=1)

    def climb(self) -> bool:
        """Move the departures to their best values by scoring. Return whether they got there."""
        step, gradient = self.first_step, self._first_scores
        for _ in range(_MOST_STEPS):
            step = step / np.maximum(np.abs(step).max(axis=1, keepdims=True) / (2 * self.unit), 1)
            self.departures += step
            errors = np.sqrt(self.inverse.diagonal(axis1=1, axis2=2))[..., None]
            if (np.abs(self.inverse @ gradient) < 0.05 * errors).all():
                return True
            scores, information, _ = self._sums()
            last, gradient = gradient, scores - self.ridge @ self.departures
            self.inverse = np.linalg.inv(information + self.ridge)
            # The draws share one information matrix, so each corrects it by the curvature it met.
            met = (step * (last - gradient)).sum(axis=1, keepdims=True)
            assumed = (step * ((information + self.ridge) @ step)).sum(axis=1, keepdims=True)
            step = self.inverse @ gradient / np.clip(met / (assumed + 1e-300), 0.2, 50)
        return False

    def _matrix(self, draws: Draws, places: list[int]) -> Floats:
        """Return the columns in the units of their default priors, then an intercept if needed."""
        location, count = self.design.encoding.location, self.design.cells.count
        owners = [term for term in location.terms if term.coefficients.stop]
        means = {
            parameter.name: draws[parameter.name].mean(axis=-1, keepdims=True)
            for term in owners
            for parameter in term.parameters()
        }
        matrix = location.slopes_in(places, means, self.design.rows)
        is_level = np.array([column.carries_level for column in self.columns])
        matrix -= count @ matrix / count.sum() * ~is_level
        matrix *= [column.unit for column in self.columns]
        return matrix if is_level.any() else np.column_stack([matrix, np.ones(len(matrix))])

    def _sums(self, *, with_covariance: bool = False) -> tuple[Floats, Floats, Floats]:
        """Return the scores in each draw and, averaged over draws, their slope and covariance."""
        bands, width, samples = self.departures.shape
        scores, information = np.zeros_like(self.departures), np.zeros((bands, width, width))
        covariance = np.zeros((bands, bands, width, width))
        band = np.repeat(np.arange(bands), np.diff(self.ends))
        for matrix, trials in self.blocks:
            shift = (matrix @ self.departures).transpose(1, 0, 2)[:, band]
            below, above = _hazards(self.link, trials.x - shift * trials.inverse_scale)
            below, above = below * trials.inverse_scale, above * trials.inverse_scale
            residual = trials.upper * above - trials.lower * below
            weight = (
                np.einsum("iks,iks->ik", (trials.lower + trials.upper) * below, above) / samples
            )
            for b, own in enumerate(map(slice, self.ends, self.ends[1:])):
                scores[b] += matrix.T @ residual[:, own].sum(axis=1)
                information[b] += matrix.T * weight[:, own].sum(axis=1) @ matrix
            if with_covariance:
                for (a, b), shared in self._shared(trials, below, above, band).items():
                    covariance[a, b] += matrix.T * shared @ matrix
        covariance += covariance.transpose(1, 0, 2, 3).copy()
        covariance[np.diag_indices(bands)] += information
        return scores, information, covariance

    def _shared(
        self, trials: _Trials, below: Floats, above: Floats, band: Ints
    ) -> dict[tuple[int, int], Floats]:
        """Return each cell's covariance between the scores of a cut and a higher one, by band."""
        family = self.design.spec.likelihood
        shared: dict[tuple[int, int], Floats] = {}
        if family.ordered:
            weighted = (trials.lower + trials.upper) * above
            for a, b in combinations(range(len(band)), 2):
                shared[a, b] = (weighted[:, a] * below[:, b]).mean(axis=1)
        elif not (family.pools_lower_levels or family.pools_higher_levels):
            # An answer between two cuts counts at both.
            for k in np.flatnonzero(np.diff(self.cuts) == 1):
                both = (trials.upper[:, k] * above[:, k] * below[:, k + 1]).mean(axis=1)
                shared[band[k], band[k + 1]] = shared.get((band[k], band[k + 1]), 0) - both
        return shared

    def of_column(self, place: int, coef: Floats, interval: float) -> tuple[Floats, float, float]:
        """Return NUMBERS for each band, the p-value of their equality, and their spread."""
        from scipy.special import chdtrc

        unit, departures = self.columns[place].unit, self.departures[:, place]
        contrasts = np.diff(np.eye(len(departures)), axis=0)
        covariance = contrasts @ self.covariance[:, :, place, place] @ contrasts.T
        precision = np.linalg.pinv(covariance, hermitian=True)
        # Where events are rare, one step overshoots a surplus and the converged fit a shortfall.
        gaps = [contrasts @ d.mean(axis=1) for d in (self.first_step[:, place], departures)]
        statistic = max(0.0, min(gap @ precision @ gap for gap in gaps))

        # Rubin's rules, with the few draws calibrated to the coefficient's whole posterior.
        coef = coef.astype(float)
        own = coef[self.kept] - coef[self.kept].mean()
        effects = coef[self.kept] + unit * departures
        slope = effects @ own / max(own @ own, 1e-300)
        estimate = effects.mean(axis=1) + slope * (coef.mean() - coef[self.kept].mean())
        between = slope**2 * coef.var() + (effects - slope[:, None] * own).var(axis=1)
        variance = self.inverse[:, place, place] * self._design_effects[place]
        z = critical_value(self.design.cells, (1 - interval) / 2)
        reach = z * np.sqrt(between + unit**2 * variance)
        common = np.tile(mean_and_interval(coef, interval=interval), (len(estimate), 1))
        numbers = np.column_stack([estimate, estimate - reach, estimate + reach, common])
        spread = np.ptp(departures.mean(axis=1)) / self.unit
        return numbers, float(chdtrc(len(contrasts), statistic)), float(spread)
