"""Trials, at one visit and at many. The data never come from the models that are fitted."""

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

import ordinalis as od
from truths import Intervals, Setting
from truths.answers import NORMAL, drawn, shares

DISABILITY = np.array([-2.0, -1.2, -0.4, 0.4, 1.2, 2.0])  # cuts of a scale whose top is death
VISITS = {"outcome": "state", "arm": "arm", "time": "day", "patient": "patient"}


def rows_of(result, measure):
    return result.table[result.table["measure"] == measure]


def stroke_trial(rng, size, shift, slope=0.7):
    """Return patients scored 1 to 7, and the true gain at each threshold from the best down."""
    arm, age = rng.permutation(size) % 2, rng.normal(size=size)
    above = [ndtr((slope * age[:, None] + each * shift - DISABILITY) / 1.7) for each in (0, 1)]
    score = drawn(rng, np.where(arm[:, None], above[1], above[0]))
    return pd.DataFrame({"score": score, "arm": arm, "age": age}), (above[0] - above[1]).mean(0)


def analysed(patients, sampling, **options):
    roles = {"outcome": "score", "arm": "arm", "better": "lower", "levels": range(1, 8)}
    return od.trial(patients, adjust="age", **roles, **options, **sampling)


def harm_at_one_end(thresholds, size):
    """More patients recover, and more die."""

    def replicate(rng, sampling):
        patients, gains = stroke_trial(rng, size, np.array([-0.6, -0.6, -0.5, -0.4, -0.1, 0.4]))
        result = analysed(patients, sampling)
        return Intervals.of(
            result, gains[thresholds], rows_of(result, "risk_difference")[thresholds]
        )

    return replicate


def no_effect(rng, sampling):
    result = analysed(stroke_trial(rng, 200, 0.0)[0], sampling | {"draws": 500})
    ratios = result.table[result.table["measure"].isin(["odds_ratio", "win_odds"])]
    return Intervals.of(result, 0.0, np.log(ratios[["mean", "lower", "upper"]]))


def missing_by_outcome(rng, sampling):
    """Age goes unrecorded in those who fare badly, and most of all on treatment."""
    patients, gains = stroke_trial(rng, 500, -0.5, slope=1.2)
    chance = np.where(patients["score"] >= 5, 0.3 + 0.4 * patients["arm"], 0.05)
    patients["age"] = patients["age"].mask(rng.random(len(patients)) < chance)
    result = analysed(patients, sampling | {"draws": 400})
    return Intervals.of(result, gains, rows_of(result, "risk_difference"))


def one_subgroup_gains(rng, sampling):
    parts = [stroke_trial(rng, 200, shift) for shift in (-0.9, 0.0, 0.0)]
    patients = pd.concat(part.assign(region=k) for k, (part, _) in enumerate(parts))
    result = analysed(patients, sampling | {"draws": 500}, by="region")
    rows = rows_of(result, "risk_difference").query("by == 'region' and level == '3'")
    return Intervals.of(result, [gains[2] for _, gains in parts], rows)


# From and to: dead, ventilated, in hospital, at home. No odds ratio links the two arms.
WARD = np.array(
    [
        [[1, 0, 0, 0], [0.07, 0.8, 0.13, 0], [0.015, 0.06, 0.825, 0.1], [0.002, 0, 0.028, 0.97]],
        [[1, 0, 0, 0], [0.09, 0.76, 0.15, 0], [0.015, 0.03, 0.805, 0.15], [0.002, 0, 0.048, 0.95]],
    ]
)


def ward(day, arm, frailty):
    return np.broadcast_to(WARD[arm], (len(frailty), 4, 4))


def with_frailty(effect, memory):
    """Return a chain that each patient follows with log odds of their own."""

    def matrices(day, arm, frailty):
        location = frailty[:, None] + memory * (np.arange(4) - 2) + effect * arm + 0.03 * day
        cuts = np.array([-5.5, -1.0, 1.0]) - np.array([0.5, 0.3, -0.3]) * memory
        moves = shares(expit(location[..., None] - cuts))
        moves[:, 0] = [1, 0, 0, 0]
        return moves

    return matrices


def follow(rng, matrices, size, days, spread):
    """Return every day's visit, and each arm's true chances as (arms, days, levels)."""
    arm, frailty = np.arange(size) % 2, spread * rng.normal(size=size)
    states, everyone = [rng.integers(1, 3, size)], np.arange(size)
    chances = [np.tile(np.bincount(states[0], minlength=4) / size, (2, len(NORMAL), 1))]
    for day in range(1, days + 1):
        moves = np.array([matrices(day, each, frailty) for each in (0, 1)])
        states.append(drawn(rng, 1 - moves[arm, everyone, states[-1]].cumsum(axis=1)[:, :-1]) - 1)
        moves = np.array([matrices(day, each, spread * NORMAL) for each in (0, 1)])
        chances.append(np.einsum("anj,anjk->ank", chances[-1], moves))
    day, patient = np.indices((days + 1, size)).reshape(2, -1)
    visits = pd.DataFrame({"patient": patient, "day": day, "arm": arm[patient]})
    return visits.assign(state=np.ravel(states)), np.array(chances).mean(axis=2).swapaxes(0, 1)


def until_death(visits):
    return visits[(visits["state"] == 0).groupby(visits["patient"]).cumsum() <= 1]


def chain(matrices, judged, *, size=300, days=10, spread=0.0, recorded=lambda rng, v: v):
    """`recorded` keeps some of the visits. `judged` is "time" gained, or the "chances"."""

    def replicate(rng, sampling):
        visits, chances = follow(rng, matrices, size, days, spread)
        visits = until_death(recorded(rng, visits))
        options = {"absorbing": 0, "levels": range(4), "draws": 500}
        result = od.trial(visits, **VISITS, **options, **sampling)
        times = result.occupancy["time"].unique()
        if judged == "chances":
            later = result.occupancy[result.occupancy["time"] > 0]
            return Intervals.of(result, chances[:, times[1:]], later)
        gains = np.diff(times) @ (chances[1] - chances[0])[times[1:], :0:-1].cumsum(axis=1)
        return Intervals.of(result, gains, rows_of(result, "time_difference"))

    return replicate


def missing_visits(deaths_too):
    def recorded(rng, visits):
        may_miss = (visits["day"] > 0) & (deaths_too | (visits["state"] > 0))
        # A last visit that only the living can miss would not be missing at random.
        may_miss &= deaths_too | (visits["day"] < visits["day"].max())
        return visits[~(may_miss & (rng.random(len(visits)) < 0.3))]

    return recorded


def uneven_visits(rng, visits):
    """Visits grow rarer, and a death is recorded on its own day."""
    return visits[visits["day"].isin([0, 1, 3, 7, 14]) | (visits["state"] == 0)]


def differing_patients(effect, memory, judged="time"):
    return Setting(chain(with_frailty(effect, memory), judged, spread=1.5), replicates=40)


SETTINGS = {
    "trial: harm at one end, every threshold": Setting(
        harm_at_one_end(slice(None), 600), replicates=50, quick=8
    ),
    "trial: harm at one end, that end": Setting(
        harm_at_one_end(slice(-1, None), 600), replicates=60
    ),
    "trial: no effect": Setting(no_effect, replicates=250, least_covered=0.93),
    "trial: covariates missing by outcome": Setting(missing_by_outcome, replicates=20),
    "trial: one subgroup gains": Setting(one_subgroup_gains, replicates=40),
    "trial: a known chain, chances": Setting(chain(ward, "chances"), replicates=40),
    "trial: a known chain, time gained": Setting(chain(ward, "time"), replicates=40),
    "trial: patients differ, time gained": differing_patients(0.4, 1.5),
    "trial: patients differ, chances": differing_patients(0.4, 1.5, "chances"),
    "trial: patients differ, no effect": differing_patients(0.0, 1.5),
    "trial: patients differ, and have no memory": differing_patients(0.6, 0.0),
    "trial: visits missed, but no death": Setting(
        chain(ward, "chances", size=600, recorded=missing_visits(False)), replicates=40
    ),
    "trial: visits missed, and deaths seen late": Setting(
        chain(ward, "chances", size=600, recorded=missing_visits(True)), replicates=40
    ),
    "trial: uneven visits": Setting(
        chain(ward, "chances", days=14, recorded=uneven_visits), replicates=40
    ),
}
