"""Answers to questionnaires, simulated with none of the package's code."""

import numpy as np
import pandas as pd
from scipy.special import expit, softmax


def chances(location, cuts, family="cumulative"):
    """Return the chance of each level at each location, under the logit link."""
    beyond = np.asarray(location)[..., None] - cuts
    ends = [(0, 0)] * (beyond.ndim - 1)
    if family == "adjacent":
        return softmax(np.pad(beyond.cumsum(axis=-1), [*ends, (1, 0)]), axis=-1)
    return -np.diff(np.pad(expit(beyond), [*ends, (1, 1)], constant_values=(1, 0)))


def answers(rng, locations, cuts, family="cumulative"):
    """Return the columns q1, q2, ... of levels from 1, given (people, items) locations."""
    columns = {}
    for number, (location, own) in enumerate(zip(locations.T, cuts, strict=True), start=1):
        below = chances(location, own, family).cumsum(axis=1)[:, :-1]
        columns[f"q{number}"] = 1 + (rng.random((len(location), 1)) > below).sum(axis=1)
    return pd.DataFrame(columns)


def usual_items(rng, count, levels=5):
    """Return loadings and cuts like those of a published scale."""
    loadings = rng.uniform(1, 2.5, count)
    difficulties = np.linspace(-1.4, 1.4, levels + 1)[1:-1] * 1.5 + rng.normal(0, 0.4, (count, 1))
    return loadings, difficulties * np.sqrt(1 + loadings[:, None] ** 2 / 2)


def questionnaire(rng, people, count, levels=5):
    """Return the answers of people with one normal trait."""
    loadings, cuts = usual_items(rng, count, levels)
    return answers(rng, np.outer(rng.normal(size=people), loadings), cuts)
