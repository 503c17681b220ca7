"""Whether a model reproduces the shares of the answers, wherever the model's columns split them.

The answers are split by each column, and by pairs of predictors. In each part, the observed share
of some levels is compared with the expected one. A gap is a miss if chance cannot explain it and
it is large enough to matter. One pass over the cells, with a few draws, gives all of them.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.sparse import csc_array

from ordinalis.arrays import Floats, Ints
from ordinalis.io.levels.scales import Scale
from ordinalis.io.survey_design import critical_value
from ordinalis.model.design import Design
from ordinalis.posterior.answers.strata import classes_of, equal_shares
from ordinalis.posterior.core.cases import Cases
from ordinalis.posterior.core.latent import Latent
from ordinalis.posterior.core.thinning import thinned
from ordinalis.posterior.draws import Draws

ALARM_RATE = 0.05  # for all gaps together, by Bonferroni's bound, which is far from tight here
LEAST_GAP = 0.1  # Cohen's h: 5 points at a share of 50%, 3 points at 10%, and 1 point at 1%
_LEAST_MISSED = 0.05  # of a split's parts or answers: one odd rater among thousands is no misfit
_WORK, _DRAWS = 100_000, (8, 256)  # cells x levels x draws, about 1 ms; and the limits on draws
_MOST_BANDS = 11  # so that a scale from 0 to 10 is read level by level
_MOST_PAIRED, _MOST_PAIR_PARTS = 4, 100  # predictors that are crossed, and parts of one crossing
_LEAST_VARIANCE = 0.25  # of a count's own, since what the fit absorbs is only estimated
_ONE_WAY = 0.7  # of the gaps at the cuts, by size, that share a sign if the answers are shifted


@dataclass(frozen=True)
class Miss:
    """The clearest gap in one split of the answers."""

    where: dict[str, str]  # each column's value or range; empty for all the answers together
    scale: Scale
    first: int  # the levels whose share is missed, by position
    last: int
    answers: float
    observed: float
    expected: float
    is_shift: bool  # the answers lie higher or lower than expected; otherwise their shape differs
    z: float


@dataclass(frozen=True)
class _Split:
    columns: tuple[str, ...]
    labels: tuple[list[str], ...]  # of each column's classes
    part: Ints  # of each cell

    @property
    def size(self) -> int:
        return math.prod(map(len, self.labels))

    def where(self, part: int) -> dict[str, str]:
        places = np.unravel_index(part, [len(labels) for labels in self.labels])
        return {
            c: labels[i] for c, labels, i in zip(self.columns, self.labels, places, strict=True)
        }


def find_misses(design: Design, draws: Draws) -> tuple[Miss, ...]:
    """Return a miss for each split that has one: single columns first, the clearest first."""
    size = len(design.cells.count)
    most = int(np.clip(_WORK // (size * len(design.encoding.levels)), *_DRAWS))
    cases, splits = Cases(thinned(design, draws, most), design.rows), _splits(design)
    by_scale = cases.by_scale(np.arange(size))
    rate = ALARM_RATE / len(by_scale) / len(splits)
    with np.errstate(all="ignore"):
        misses = [m for rows in by_scale for m in _Gaps(design, cases, rows, splits).misses(rate)]
    misses.sort(key=lambda miss: (len(miss.where), -miss.z))
    # A column that is missed by itself is missed within every other column too.
    alone = {column for miss in misses if len(miss.where) == 1 for column in miss.where}
    return tuple(miss for miss in misses if len(miss.where) < 2 or alone.isdisjoint(miss.where))


def _splits(design: Design) -> list[_Split]:
    cells, single = design.cells, {}
    for column in design.encoding.needed_columns():
        part, labels = classes_of(cells, column)
        single[column] = _Split((column,), (labels,), part)
    pairs = [
        _Split(a.columns + b.columns, a.labels + b.labels, a.part * b.size + b.part)
        for a, b in combinations([single[c] for c in design.spec.predictors[:_MOST_PAIRED]], 2)
        if a.size * b.size <= _MOST_PAIR_PARTS
    ]
    return [_Split((), (), np.zeros(len(cells.count), np.int64)), *single.values(), *pairs]


def _spans(bands: int) -> list[tuple[int, int]]:
    """Return the runs of bands to compare: one side of each cut, each inner band, and all those."""
    sides = [(0, k) if 2 * (k + 1) < bands else (k + 1, bands - 1) for k in range(bands - 1)]
    inner = [(k, k) for k in range(1, bands - 1)]
    return sides + inner + [(1, bands - 2)] * (bands > 3)


class _Gaps:
    """Observed and expected counts, as (parts of all splits, spans), for cells on one scale."""

    def __init__(self, design: Design, cases: Cases, rows: Ints, splits: list[_Split]) -> None:
        self.cells, self.splits, self.scale = design.cells, splits, cases.scale_of(rows)
        self.rows = rows
        self.ends = np.cumsum([0, *(split.size for split in splits)])
        levels = len(self.scale.labels)
        self.band: Ints = np.arange(levels)
        if levels > _MOST_BANDS:
            by_level = np.bincount(self.cells.low[rows], self.cells.count[rows], levels)
            self.band = equal_shares(by_level + 1e-9, _MOST_BANDS)
        self.bands = bands = int(self.band[-1]) + 1
        self.starts, self.spans = np.searchsorted(self.band, np.arange(bands)), _spans(bands)
        self.within = np.array([[a <= k <= b for k in range(bands)] for a, b in self.spans], float)

        sample, sums = self.cells.sample, np.zeros(1)
        residuals = np.zeros((len(self.cells.count) if sample else 0, len(self.spans)))
        for block, (found, own) in cases.map(self._sums, rows):
            sums = sums + found
            if sample:
                residuals[block] = own @ self.within.T
        counts, own, drawn = np.split(sums, [bands, bands + len(self.spans)], axis=1)
        drawn = drawn.reshape(len(sums), bands, -1)
        self.answers, self.observed = counts.sum(axis=1, keepdims=True), counts @ self.within.T
        self.above_cuts = (drawn.mean(axis=2) - counts).cumsum(axis=1)[:, :-1]
        drawn, samples = self.within @ drawn, drawn.shape[2]
        self.expected, between = drawn.mean(axis=2), drawn.var(axis=2)
        # The fit has absorbed as much of a count's variance as the posterior has of its mean. That
        # is taken two standard errors low, and the error of a mean of few draws is added.
        absorbed = between * max(0.0, 1 - 2 * math.sqrt(2 / samples))
        self.variance = np.maximum(own - absorbed, _LEAST_VARIANCE * own) + between / samples
        if sample:
            effects = np.concatenate(
                [sample.cautious_effects(residuals, s.part, s.size) for s in splits]
            )
            self.variance = own * effects[:, None] + between / samples

    def _sums(self, rows: Ints, latent: Latent) -> tuple[Floats, Floats]:
        """Return, for each part: each band's count, each span's variance, each band's draws.

        Then return the (cells, bands) residuals of one answer.
        """
        low, high = self.cells.low[rows], self.cells.high[rows]
        chances, seen = latent.probabilities(), np.eye(self.bands)[self.band[low]]
        if self.bands < latent.levels:
            chances = np.add.reduceat(chances, self.starts, axis=1)
        if (is_range := low < high).any():
            shared_out = latent.given_range(low, high)[is_range].mean(axis=2)
            seen[is_range] = np.add.reduceat(shared_out, self.starts, axis=1)
        expected = np.einsum("iks->ik", chances) / latent.samples
        share = expected @ self.within.T
        values = np.hstack([seen, share * (1 - share), chances.reshape(len(rows), -1)])
        parts = np.column_stack([split.part[rows] for split in self.splits]) + self.ends[:-1]
        weight, starts = self.cells.count[rows], np.arange(len(rows) + 1) * len(self.splits)
        entries = weight.repeat(len(self.splits)), parts.ravel(), starts
        return csc_array(entries, shape=(self.ends[-1], len(rows))) @ values, seen - expected

    def _z(self) -> Floats:
        """Return the root of the binomial deviance, which stays near normal for rare levels."""
        total, expected = self.answers, self.expected.clip(1e-9, self.answers - 1e-9)
        observed = self.observed - (self.observed - expected).clip(-0.5, 0.5)  # Yates's correction
        sides = (observed, expected), (total - observed, total - expected)
        deviance = 2 * sum(o * np.log(np.maximum(o, 1e-300) / e) for o, e in sides)
        binomial = expected * (1 - expected / total)
        return np.nan_to_num(np.sqrt(deviance * binomial / self.variance))

    def misses(self, rate: float) -> Iterator[Miss]:
        """Yield the clearest gap of each split that misfits. `rate` is for one split."""
        observed, expected = self.observed / self.answers, self.expected / self.answers
        angles = np.arcsin(np.sqrt(np.clip([observed, expected], 0, 1)))
        z = np.where(2 * np.abs(angles[0] - angles[1]) >= LEAST_GAP, self._z(), 0.0)
        for split, start, stop in zip(self.splits, self.ends, self.ends[1:], strict=False):
            own, answers = z[start:stop], self.answers[start:stop, 0]
            parts = np.count_nonzero(answers)
            missed = own.max(axis=1) > critical_value(
                self.cells, rate / (2 * parts * len(self.spans))
            )
            if max(missed.sum() / parts, missed @ answers / answers.sum()) < _LEAST_MISSED:
                continue
            part, span = divmod(int(own.argmax()), len(self.spans))
            at, above = (start + part, span), self.above_cuts[start + part]
            first, last = self.spans[span]
            yield Miss(
                split.where(part) if split.columns else {},
                self.scale,
                int(self.starts[first]),
                int(np.searchsorted(self.band, last, side="right")) - 1,
                float(self.cells.people[self.rows][split.part[self.rows] == part].sum()),
                float(observed[at]),
                float(expected[at]),
                bool(abs(above.sum()) > _ONE_WAY * np.abs(above).sum()),
                float(z[at]),
            )
