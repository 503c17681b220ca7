"""The data of a trial, with one row for each randomised patient."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ordinalis.arrays import Bools, Floats, Ints
from ordinalis.io.levels.scales import Scale

MISSED = -1


@dataclass(frozen=True)
class Visits:
    """Each patient's level at each scheduled time. An absorbing state is carried forward."""

    times: Floats  # the first is the baseline
    states: Ints  # (patients, times), or MISSED
    absorbing: Bools  # for each level
    unit: str | None = None  # such as "day", where the times were dates or labels


@dataclass(frozen=True)
class Patients:
    """Levels are numbered from the worst. A missing outcome is a range over the whole scale."""

    table: pd.DataFrame  # the arm, with control first; and covariates, which may hold NaN
    scale: Scale
    low: Ints  # the outcome; with repeated visits, that at the last
    high: Ints
    visits: Visits | None = None
    dropped: Mapping[str, int] = field(default_factory=dict)  # rows of the data, by reason
    notes: tuple[str, ...] = ()
    question: str | None = None  # the outcome's, where the file has its text

    @classmethod
    def followed(cls, table: pd.DataFrame, scale: Scale, visits: Visits) -> "Patients":
        """Return patients with repeated visits."""
        last, top = visits.states[:, -1], len(scale.labels) - 1
        return cls(table, scale, last.clip(min=0), np.where(last == MISSED, top, last), visits)

    @property
    def arm(self) -> pd.Categorical:
        return self.table.iloc[:, 0].array

    @property
    def arms(self) -> list[str]:
        return list(self.arm.categories)

    @property
    def has_outcome(self) -> Bools:
        return self.high - self.low < len(self.scale.labels) - 1

    def by_arm(self) -> pd.DataFrame:
        """Count each arm's patients, and what they lack."""
        counted = {
            "patients": np.ones(len(self.table)),
            "missing_outcome": ~self.has_outcome,
            "missing_covariate": self.table.isna().any(axis=1),
        }
        if self.visits is not None:
            counted["missed_visits"] = (self.visits.states == MISSED).sum(axis=1)
        totals = {name: np.bincount(self.arm.codes, each) for name, each in counted.items()}
        return pd.DataFrame({"arm": self.arms} | {k: v.astype(int) for k, v in totals.items()})

    def observed(self) -> pd.DataFrame:
        """Count the outcomes that are known exactly, as arms by levels."""
        exact, counts = self.low == self.high, np.zeros((len(self.arms), len(self.scale.labels)))
        np.add.at(counts, (self.arm.codes[exact], self.low[exact]), 1)
        return pd.DataFrame(counts.astype(int), self.arms, list(self.scale.labels))
