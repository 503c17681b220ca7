"""Replicate weights: how a stratified sample of clusters could have come out otherwise."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.sparse import csr_array

from ordinalis.arrays import Bools, Floats, Ints
from ordinalis.io.reduction.cells import group_rows


@dataclass(frozen=True)
class Units:
    """The units that are resampled. Each is a cluster, or several merged at random."""

    of_row: Ints
    stratum: Ints  # of each unit, in ascending order

    @classmethod
    def of(cls, stratum: Ints, cluster: Ints, most: int, rng: np.random.Generator) -> "Units":
        """Return about `most` units at most, given each row's stratum and cluster.

        Merging clusters at random within a stratum, or strata side by side, leaves a variance
        unbiased and costs only degrees of freedom (the method of random groups).
        """
        cluster, example = group_rows([cluster])
        stratum = stratum[example]
        place = np.arange(len(example))
        if len(example) > most:
            sizes = np.bincount(stratum)
            kept = np.maximum(sizes * most // len(example), 2)
            order = np.lexsort((rng.random(len(example)), stratum))
            place[order] = np.arange(len(example)) % kept[stratum[order]]
            # A great many small strata would each still keep two units.
            pairs = kept == 2
            merged = len(sizes) + np.cumsum(pairs) % (most // 2)
            stratum = np.where(pairs, merged, np.arange(len(sizes)))[stratum]
        unit, example = group_rows([stratum, place])
        return cls(unit[cluster], group_rows([stratum[example]])[0])

    def __len__(self) -> int:
        return len(self.stratum)

    @property
    def peers(self) -> Floats:
        """The number of units in each unit's stratum, taken as at least 2."""
        return np.maximum(np.bincount(self.stratum), 2.0)[self.stratum]

    def degrees_of_freedom(self, present: Bools) -> int:
        """Return those of an estimate that rests on some units: in all, units less strata."""
        by_stratum = np.minimum(np.bincount(self.stratum, present), np.bincount(self.stratum) - 1)
        return int(min(by_stratum.sum(), present.sum() - 1))

    def centred(self, values: Floats) -> Floats:
        """Return (units, ...) values less their stratum's mean, times sqrt(n / (n - 1)).

        If they are the units' contributions to an estimate, the squares then sum to its variance.
        """
        starts = np.flatnonzero(np.diff(self.stratum, prepend=-1))
        peers = self.peers.reshape(-1, *[1] * (values.ndim - 1))
        means = np.add.reduceat(values, starts)[self.stratum] / peers
        return (values - means) * np.sqrt(peers / (peers - 1))

    def bootstrap(self, draws: int, rng: np.random.Generator) -> Floats:
        """Return (units, draws): how far each unit's weight moves, as a multiple of itself.

        These are the Bayesian bootstrap's weights (Rubin, 1981), rescaled as by Rao and Wu (1988)
        to give the design's variance even with two units in a stratum.
        """
        return self.centred(rng.standard_exponential((len(self), draws))).astype(np.float32)

    def jackknife(self, totals: csr_array, rows: int) -> Iterator[Floats]:
        """Yield, `rows` units at a time, the column sums of (units, columns) without each unit.

        The other units of its stratum take over its weight.
        """
        by_stratum = csr_array((np.ones(len(self)), (self.stratum, np.arange(len(self))))) @ totals
        whole, peers = totals.sum(axis=0), self.peers[:, None]
        for start in range(0, len(self), rows):
            part = slice(start, start + rows)
            own, stratum = totals[part].toarray(), by_stratum[self.stratum[part]].toarray()
            yield np.maximum(whole + (stratum - peers[part] * own) / (peers[part] - 1), 0)


@lru_cache(maxsize=256)
def student_scales(freedom: int, draws: int, seed: int) -> Floats:
    """Return the scales that widen normal errors into Student's: a few units only hint at a spread.

    All groups take theirs at the same quantiles, so that the errors which they share still cancel.
    """
    from scipy.special import gammaincinv

    half = max(freedom, 1) / 2
    return np.sqrt(half / gammaincinv(half, np.random.default_rng([seed, 1]).random(draws)))
