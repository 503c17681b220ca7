"""Multiple imputation of baseline covariates, by predictive mean matching (Little, 1988).

Each missing value is borrowed from a patient who is alike in arm, outcome and other covariates. So
the answer holds even where those who fare badly are the ones with gaps. An indicator of missingness
would then adjust for an effect of the treatment, and a mean would unbalance the arms.
"""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from ordinalis.arrays import Bools, Floats, Ints
from ordinalis.tasks.trial.patients import MISSED, Patients

_LEAST, _MOST = 2, 8  # imputations
_SHARE_FOR_EACH = 0.04  # of the patients that are incomplete, for one more imputation
_DONORS = 5
_ROUNDS = 4  # through the incomplete columns, where each helps to predict the others
_MOST_LABELS = 30  # the commonest of a column; its others are not told apart
_MOST_DIRECTIONS = 3  # in which the predictions of a column of labels are matched
_RIDGE = 1.0  # in patients


def imputations(patients: Patients) -> int:
    """Return how many completed tables to analyse: 1 if nothing is missing."""
    share = patients.table.isna().any(axis=1).mean()
    return min(max(math.ceil(share / _SHARE_FOR_EACH), _LEAST), _MOST) if share else 1


def completed_tables(patients: Patients, seed: int) -> Iterator[pd.DataFrame]:
    """Yield the patients' table, filled in anew each time."""
    table, rng = patients.table, np.random.default_rng(seed)
    absent = {name: gaps.to_numpy() for name, gaps in table.isna().items() if gaps.any()}
    if not absent:
        yield table
        return
    outcomes = _outcomes_by_arm(patients)
    for _ in range(imputations(patients)):
        filled = table.copy()
        for name, gaps in absent.items():
            filled[name] = _borrowed(
                table[name], gaps, rng.choice(np.flatnonzero(~gaps), gaps.sum())
            )
        for name in list(absent) * (_ROUNDS if len(absent) > 1 else 1):
            others = [_as_numbers(filled[other]) for other in table if other != name]
            predictors = np.hstack([outcomes, *others])
            donors = _donors(predictors, _as_numbers(filled[name]), absent[name], rng)
            filled[name] = _borrowed(table[name], absent[name], donors)
        yield filled


def _borrowed(column: pd.Series, absent: Bools, donors: Ints) -> pd.Series:
    rows = np.arange(len(column))
    rows[absent] = donors
    return column.take(rows).reset_index(drop=True)


def _as_numbers(column: pd.Series) -> Floats:
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return column.to_numpy(float)[:, None]
    codes = column.cat.codes.to_numpy()
    return 1.0 * (codes[:, None] == np.argsort(-np.bincount(codes), kind="stable")[:_MOST_LABELS])


def _outcomes_by_arm(patients: Patients) -> Floats:
    """Return summaries of each patient's outcomes: for all arms, and within each."""
    summaries = [np.where(patients.has_outcome, (patients.low + patients.high) / 2, np.nan)]
    if (visits := patients.visits) is not None:
        states = pd.DataFrame(visits.states).where(visits.states != MISSED)
        summaries += [states[0].to_numpy(), states.iloc[:, 1:].mean(axis=1).to_numpy()]
    ranks = pd.DataFrame(np.transpose(summaries)).rank(pct=True) - 0.5
    # The cube lets the ends of the scale stand further out than their ranks do.
    scores = np.hstack([ranks.fillna(0), ranks.fillna(0) ** 3, ranks.isna()]).astype(float)
    treated = [patients.arm.codes == arm for arm in range(1, len(patients.arms))]
    return np.hstack([scores, *(ranks.fillna(0).to_numpy() * each[:, None] for each in treated)])


def _donors(predictors: Floats, values: Floats, absent: Bools, rng: np.random.Generator) -> Ints:
    """Return a row that has a value for each row that lacks one."""
    from scipy.spatial import KDTree

    known = np.flatnonzero(~absent)
    # Resampling the donors carries the regression's own uncertainty into the imputations.
    pool = rng.choice(known, len(known))
    x = (predictors - predictors[pool].mean(axis=0)) / predictors.std(axis=0).clip(min=1e-12)
    y = values[pool] - values[pool].mean(axis=0)
    slopes = np.linalg.solve(x[pool].T @ x[pool] + _RIDGE * np.eye(x.shape[1]), x[pool].T @ y)
    predicted = x @ slopes
    predicted = predicted @ np.linalg.eigh(predicted.T @ predicted)[1][:, -_MOST_DIRECTIONS:]
    # Without noise, patients who tie would all share the same few donors.
    predicted += rng.normal(size=predicted.shape) * (0.01 * predicted.std() + 1e-12)
    choices = min(_DONORS, len(pool))
    _, nearest = KDTree(predicted[pool]).query(predicted[absent], list(range(1, choices + 1)))
    return pool[nearest[np.arange(len(nearest)), rng.integers(choices, size=len(nearest))]]
