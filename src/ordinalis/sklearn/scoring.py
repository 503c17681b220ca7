"""Proper scores for ordered classes, which also hold where a fold lacks a class."""

from typing import Any

import numpy as np
import pandas as pd

from ordinalis.arrays import Floats
from ordinalis.errors import DataError
from ordinalis.posterior.criticism.held_out import ranked_probability_scores
from ordinalis.sklearn.classes import declared_levels, ordered_levels, places_in


def ranked_probability_score(
    y_true: Any, y_proba: Any, *, labels: Any = None, levels: Any = None, sample_weight: Any = None
) -> float:
    """Return the mean squared error of P(y <= level), over the cuts and the rows. 0 is perfect.

    Args:
        labels: the class of each column of `y_proba`, such as `classes_`. By default the sorted
            levels, as everywhere in scikit-learn.
        levels: the classes from lowest to highest, if they are not numbers, an ordered categorical
            or a standard wording. One with no column has probability 0.
    """
    declared, y, given = (
        declared_levels(y_true, levels),
        np.ravel(y_true),
        np.asarray(y_proba, float),
    )
    order = ordered_levels(y if labels is None else np.concatenate([y, labels]), declared)
    labels = np.sort(order) if labels is None else labels
    if given.shape != (len(y), len(labels)):
        raise DataError(
            f"y_proba has the shape {given.shape}, but there are {len(y):,} rows and "
            f"{len(labels)} classes. Pass `labels`: the class of each column."
        )
    probabilities, place = np.zeros((len(y), len(order))), places_in(order, y)
    probabilities[:, places_in(order, labels)] = given
    scores = ranked_probability_scores(probabilities, place, place)
    return float(np.average(scores, weights=sample_weight))


def rps_scorer(estimator: Any, X: Any, y: Any) -> float:
    """Return minus the ranked probability score of any classifier, for `scoring=`."""
    last = estimator
    while not hasattr(last, "levels_") and (inner := _inner(last)) is not None:
        last = inner
    levels = getattr(last, "levels_", None)
    if levels is not None and not np.isin(y, levels).all():
        levels = None  # the fold lacked a class, whose place must be read from its name
    probabilities = estimator.predict_proba(X)
    return -ranked_probability_score(y, probabilities, labels=estimator.classes_, levels=levels)


def _inner(estimator: Any) -> Any:
    """Return the last step of a pipeline, or the best of a search."""
    if hasattr(estimator, "steps"):
        return estimator.steps[-1][1]
    return getattr(estimator, "best_estimator_", None)


def log_scorer(estimator: Any, X: Any, y: Any) -> float:
    """Return the mean log of the chance that any classifier gave to the answer, for `scoring=`."""
    probabilities: Floats = estimator.predict_proba(X)
    column = pd.Index(estimator.classes_).get_indexer(pd.Index(np.ravel(y)))
    chances = probabilities[np.arange(len(column)), column] * (column >= 0)
    # The floor is that of scikit-learn's own log loss.
    return float(np.log(chances.clip(min=np.finfo(float).eps)).mean())
