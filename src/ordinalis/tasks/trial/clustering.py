"""Intervals that allow for each patient's visits being more alike than the model says.

A patient's influence on a posterior mean is the posterior covariance of that quantity with the
patient's log likelihood. The influences' sum of squares estimates the mean's variance over repeated
trials, whether or not the model is true: the infinitesimal jackknife (Giordano and Broderick).
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csc_array

from ordinalis.arrays import Floats, Ints
from ordinalis.io.reduction.cells import group_rows
from ordinalis.model.design import Design
from ordinalis.posterior.core.cases import Cases
from ordinalis.posterior.core.latent import Latent
from ordinalis.posterior.core.thinning import kept_draws, thinned
from ordinalis.posterior.draws import Draws

_MOST_CLUSTERS = 2000  # independent patients can share one, which bounds the memory
_LOST_PATIENTS = 4  # from the sample size, since a variance from few patients runs low
_ROUNDING = 1e-12  # a quantity that varies less is a constant, such as a share at baseline
_LEAST_DRAWS, _WORK = 1000, 20_000_000  # more draws are used while cells x draws allow


@dataclass(frozen=True)
class Clustering:
    """Each patient's log likelihood in some of the draws."""

    kept: Ints  # the positions of those draws
    log_likelihoods: Floats  # (patients, kept), less each patient's mean

    @classmethod
    def of(
        cls, design: Design, draws: Draws, rows: pd.DataFrame, patient: Ints, low: Ints, high: Ints
    ) -> "Clustering":
        """Sum over each patient's rows, whose answers run from `low` to `high`."""
        most = max(_LEAST_DRAWS, _WORK // len(design.cells.count))
        cases = Cases.of_table(thinned(design, draws, most), rows)
        cell, example = group_rows([cases.distinct[0], low, high])
        counts = csc_array((np.ones(len(cell)), (patient % _MOST_CLUSTERS, cell)))

        def work(block: Ints, line: Latent) -> tuple[Ints, Floats]:
            own = counts[:, cell[block]].tocsr()
            present = np.flatnonzero(np.diff(own.indptr))
            return present, own[present] @ line.log_probability(low[block], high[block])

        total = np.zeros((counts.shape[0], cases.parameters.samples))
        for _, (present, part) in cases.map(work, example, depth=1):
            total[present] += part
        return cls(kept_draws(draws, most), total - total.mean(axis=1, keepdims=True))

    def widened(self, draws: Floats) -> Floats:
        """Stretch each quantity's draws to its variance between patients, if that is larger."""
        (patients, samples), mean = self.log_likelihoods.shape, draws.mean(axis=-1, keepdims=True)
        centred = draws - mean
        some = centred[..., self.kept]
        influence = some @ self.log_likelihoods.T / samples
        variance = patients * influence.var(axis=-1) * patients / max(patients - _LOST_PATIENTS, 1)
        ratio = variance / some.var(axis=-1).clip(min=_ROUNDING**2)
        return mean + centred * np.sqrt(ratio.clip(min=1))[..., None]
