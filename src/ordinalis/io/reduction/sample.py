"""The respondents behind a survey's cells, and the variance of any weighted sum over them.

Variances are those of sampling clusters, or else respondents, with replacement within strata
(Binder, 1983). Respondents whose rows were dropped stay in the design, and add 0 to every sum.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ordinalis.arrays import Floats, Ints

_BLOCK = 4_000_000  # totals that are held at a time
_FEW_CLUSTERS = 10  # too few for their own variance to be trusted


def effective_size(total: Any, squares: Any) -> Any:
    """Return Kish's effective sample size, from the sum of the weights and of their squares."""
    return total**2 / squares


@dataclass(frozen=True)
class Sample:
    """Each entry is some respondents who share a cell, a weight, a stratum and a cluster."""

    cell: Ints  # -1 for those whose rows were dropped
    count: Floats
    weight: Floats  # of each of them: 1 on average over those in cells, and 0 for the others
    stratum: Ints  # from 0
    cluster: Ints | None  # from 0 across all strata; None if people were sampled one by one

    def by_cell(self, power: int) -> Floats:
        """Return each cell's sum of a power of the weights: for 0, its respondents."""
        return np.bincount(self.cell + 1, self.count * self.weight**power)[1:] + 0.0

    @cached_property
    def totals(self) -> csr_array:
        """The (units, cells) matrix that sums a value of each cell over each sampled unit.

        A unit is a cluster. Without clusters it is one of the respondents of an entry.
        """
        used = self.cell >= 0
        unit = np.arange(len(used)) if self.cluster is None else self.cluster
        weight = self.weight if self.cluster is None else self.weight * self.count
        shape = int(unit.max()) + 1, int(self.cell.max()) + 1
        return csr_array((weight[used], (unit[used], self.cell[used])), shape)

    @cached_property
    def _units(self) -> tuple[Ints, Floats]:
        """The stratum of each row of `totals`, and how many units that row stands for."""
        if self.cluster is None:
            return self.stratum, self.count
        stratum = np.zeros(self.totals.shape[0], np.int64)
        stratum[self.cluster] = self.stratum
        return stratum, np.ones(len(stratum))

    @cached_property
    def _strata(self) -> tuple[csr_array, Floats]:
        """The (strata, rows of `totals`) matrix that sums over each stratum, and its units."""
        stratum, copies = self._units
        summing = csr_array((copies, (stratum, np.arange(len(stratum)))))
        return summing, np.maximum(np.bincount(stratum, copies), 2)

    @cached_property
    def degrees_of_freedom(self) -> int:
        """The units that have answers, less the strata."""
        stratum, copies = self._units
        present = np.bincount(stratum, copies * (np.diff(self.totals.indptr) > 0))
        within = np.minimum(present, self._strata[1] - 1).sum()
        return int(max(1, min(within, present.sum() - 1)))

    def _deviations(self, scores: Floats) -> Iterator[Floats]:
        """Yield blocks of units' totals about their stratum's mean, scaled for `covariance`."""
        (stratum, copies), (summing, sizes) = self._units, self._strata
        means = summing @ self.totals @ scores / sizes[:, None]
        scale = np.sqrt(copies * (sizes / (sizes - 1))[stratum])
        step = max(1, _BLOCK // max(1, scores.shape[1]))
        for start in range(0, len(stratum), step):
            part = slice(start, start + step)
            yield (self.totals[part] @ scores - means[stratum[part]]) * scale[part, None]

    def covariance(self, scores: Floats) -> Floats:
        """Return that of the weighted sum of `scores`, given as (cells, p) for one answer each.

        With the scores of a likelihood, this is the filling of the sandwich.
        """
        return np.sum([block.T @ block for block in self._deviations(scores)], axis=0)

    def absorbed(self, scores: Floats) -> Floats:
        """Return what `covariance` misses of whitened scores, if the answers are independent.

        A fit follows a cluster that holds much of its information, and so hides that cluster's
        error (Bell and McCaffrey, 2002): all of it, for a category found in one cluster only.
        """
        if self.cluster is None:
            return np.zeros((scores.shape[1],) * 2)
        (stratum, _), (summing, sizes) = self._units, self._strata
        of_clusters = _squared_information(self.totals, (sizes / (sizes - 1))[stratum], scores)
        return of_clusters - _squared_information(summing @ self.totals, 1 / (sizes - 1), scores)

    def design_effects(self, values: Floats, part: Ints) -> Floats:
        """Return how many times less the means of some values are known than in a simple sample.

        There is one figure for each part of the cells, pooled over the columns of `values`, which
        are (cells, columns). It is NaN where nothing varies.
        """
        (stratum, copies), (summing, sizes) = self._units, self._strata
        weight, places = self.by_cell(1), (np.arange(len(part)), part)
        designed, simple = np.zeros((2, int(part.max()) + 1))
        with np.errstate(invalid="ignore", divide="ignore"):
            for column in values.T:
                means = np.bincount(part, weight * column) / np.bincount(part, weight)
                centred = column - means[part]
                totals = self.totals @ csr_array((centred, places))
                designed += (copies * (sizes / (sizes - 1))[stratum]) @ totals.power(2)
                designed -= 1 / (sizes - 1) @ (summing @ totals).power(2)
                simple += np.bincount(part, weight * centred**2)
            return np.where(simple > 1e-12, designed.clip(min=0) / simple, np.nan)

    def cautious_effects(self, residuals: Floats, part: Ints, parts: int) -> Floats:
        """Return `design_effects` that do not let a small part seem well known by chance.

        Each is at least that of its weights alone. For a part within a few clusters, whose own
        variance cannot be seen, it is at least that of all the parts together.
        """
        own = self.design_effects(residuals, part)
        overall = self.design_effects(residuals, np.zeros_like(part))[0]
        weight = np.bincount(part, self.by_cell(1))
        of_weights = np.bincount(part, self.by_cell(2)) / np.maximum(weight, 1e-300)
        clusters = np.inf if self.cluster is None else self._clusters_in(part)
        unseen = np.where(clusters < _FEW_CLUSTERS, overall, np.nan)
        effects = np.fmax(np.fmax(own, of_weights), unseen)
        return np.pad(effects, (0, parts - len(effects)), constant_values=1.0)

    def _clusters_in(self, part: Ints) -> Floats:
        """Return the effective number of clusters in each part of the cells."""
        shares = self.totals @ csr_array((np.ones(len(part)), (np.arange(len(part)), part)))
        return effective_size(shares.sum(axis=0), np.maximum(shares.power(2).sum(axis=0), 1e-300))


def _squared_information(totals: csr_array, factors: Floats, scores: Floats) -> Floats:
    """Return the sum of factor * H @ H over the rows of `totals`, each with its information H."""
    out = np.zeros((scores.shape[1],) * 2)
    for factor, start, stop in zip(factors, totals.indptr, totals.indptr[1:], strict=False):
        root = scores[totals.indices[start:stop]] * np.sqrt(totals.data[start:stop, None])
        if len(root) < len(out):
            out += factor * (root.T @ (root @ root.T) @ root)
        else:
            information = root.T @ root
            out += factor * (information @ information)
    return out
