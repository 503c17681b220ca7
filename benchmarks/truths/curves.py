"""Curves that no spline or random walk generated. Intervals are judged at random rows of the data.

So their coverage is an average along the curve, except in the setting that looks at a bend itself.
"""

import numpy as np
import pandas as pd

import ordinalis as od
from truths import Intervals, Setting
from truths.regressions import FIVE, answers, expected

ROWS, JUDGED = 600, 20


def curve(formula, simulate, choose=None):
    """`simulate(rng)` returns the predictors and each row's location. `choose` picks the rows."""

    def replicate(rng, sampling):
        columns, location = simulate(rng)
        table = pd.DataFrame(columns)
        fit = od.fit(formula, table.assign(y=answers(rng, location)), levels=FIVE, **sampling)
        rows = rng.choice(len(table), JUDGED) if choose is None else choose(table)
        return Intervals.of(fit, expected(location[rows]), fit.predict(table.iloc[rows], of="mean"))

    return replicate


def line(rng):
    x = rng.normal(50, 10, ROWS)
    return {"x": x}, 0.08 * (x - 50)


def sharp_bend(rng):
    x = rng.uniform(0, 10, ROWS)
    return {"x": x}, 1.2 * np.maximum(x - 6, 0) - 1


def near_the_bend(table):
    return np.flatnonzero(np.abs(table.x - 6) < 1)[:JUDGED]


def skewed(rng):
    x = rng.lognormal(10, 1.3, ROWS)
    return {"x": x}, np.log(x) - 10


def mostly_zero(rng):
    x = (rng.random(ROWS) < 0.4) * rng.exponential(5, ROWS)
    return {"x": x}, 2 * (1 - np.exp(-x / 3)) - 0.5


def typo(rng):
    x = rng.uniform(20, 80, ROWS)
    location = 1 - 0.003 * (x - 45) ** 2
    return {"x": np.r_[9999, x[1:]]}, location


def two_shapes(rng):
    x, arm = rng.uniform(-2, 2, ROWS), rng.choice(["a", "b"], ROWS)
    return {"x": x, "arm": arm}, np.where(arm == "a", 0.3 * x - 0.5, 1 + np.cos(2.5 * x))


def uneven_times(rng):
    days = rng.choice(np.cumsum(np.ceil(rng.lognormal(2, 1.2, 30))), ROWS)
    season = np.sin(2 * np.pi * days / 365)
    return {"day": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")}, season


def sudden_change(rng):
    week = rng.integers(40, size=ROWS)
    return {"week": week}, 1.5 * (week >= 25) - 0.5


def forecast(rng, sampling):
    """A walk with heavy-tailed steps, predicted at times that have no data, and after its end."""
    times = np.cumsum(rng.integers(1, 8, 36))
    path = np.cumsum(0.12 * np.sqrt(np.diff(times, prepend=0)) * rng.laplace(0, 0.5**0.5, 36))
    unseen = np.r_[5, 12, 13, 20, 30:36]
    rows = rng.choice(np.setdiff1d(np.arange(36), unseen), 2 * ROWS)
    table = {"t": times[rows], "y": answers(rng, path[rows])}
    fit = od.fit("y ~ rw(t)", table, levels=FIVE, **sampling)
    return Intervals.of(fit, expected(path[unseen]), fit.predict({"t": times[unseen]}, of="mean"))


def beyond_the_data(rng, sampling):
    x, ahead = rng.uniform(0, 4, ROWS), np.array([-1, -0.5, 4.5, 5])
    table = {"x": x, "y": answers(rng, 1.5 * np.sin(1.5 * x))}
    fit = od.fit("y ~ s(x)", table, levels=FIVE, **sampling)
    truth = expected(1.5 * np.sin(1.5 * ahead))
    return Intervals.of(fit, truth, fit.predict({"x": ahead}, of="mean"))


SETTINGS = {
    "curve: a straight line": Setting(curve("y ~ s(x)", line)),
    "curve: a sharp bend": Setting(curve("y ~ s(x)", sharp_bend), quick=8),
    "curve: a sharp bend, at the bend": Setting(curve("y ~ s(x)", sharp_bend, near_the_bend)),
    "curve: the log of a skewed column": Setting(curve("y ~ s(x)", skewed)),
    "curve: a column that is mostly 0": Setting(curve("y ~ s(x)", mostly_zero)),
    "curve: one value mistyped as 9999": Setting(curve("y ~ s(x)", typo)),
    "curve: a shape for each arm": Setting(curve("y ~ s(x, by=arm)", two_shapes), replicates=60),
    "curve: beyond the data": Setting(beyond_the_data),
    "walk: seasons at uneven dates": Setting(curve("y ~ rw(day)", uneven_times)),
    "walk: a sudden change": Setting(curve("y ~ rw(week)", sudden_change)),
    "walk: gaps and forecasts": Setting(forecast),
}
