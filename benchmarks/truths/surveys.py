"""Surveys: small groups, panels that lose people, and samples with a design.

`od.survey` assumes no form for the answers, so none of these data come from its model.
"""

from functools import cache

import numpy as np
import pandas as pd

import ordinalis as od

from . import Intervals, Setting

CONTENT = np.array([0.02, 0.03, 0.07, 0.28, 0.60])
DELIGHTED = np.array([0.002, 0.003, 0.015, 0.08, 0.90])
RECOMMENDING = np.array([0.01, 0.005, 0.005, 0.01, 0.01, 0.04, 0.04, 0.08, 0.17, 0.18, 0.45])
DIVIDED = np.array([0.38, 0.08, 0.06, 0.08, 0.40])


def measured(shares, measure):
    """Return a measure of (..., levels) shares, whose levels are numbered from 0."""
    levels = np.arange(np.shape(shares)[-1])
    values = {
        "share": np.eye(len(levels)),
        "top_box": levels >= len(levels) - 2,
        "bottom_box": levels < 2,
        "expected": levels,
        "nps": 100.0 * (levels >= 9) - 100.0 * (levels <= 6),
    }
    return shares @ values[measure]


def answered(data, levels, sampling, measure, differences, **roles):
    result = od.survey(data, items=["q"], levels=range(levels), **roles, **sampling)
    rows = result.table.query("measure == @measure")
    return result, rows[rows["versus"].notna() == differences]


def groups(shares, sizes, measure, differences=True):
    """Independent groups. `shares` has a row for each, or one for all."""
    shares = np.broadcast_to(shares, (len(sizes), np.shape(shares)[-1]))
    truth = measured(shares, measure)

    def replicate(rng, sampling):
        answers = [rng.choice(len(p), n, p=p) for p, n in zip(shares, sizes, strict=True)]
        data = {"q": np.concatenate(answers), "g": np.repeat(range(len(sizes)), sizes)}
        result, rows = answered(data, shares.shape[1], sampling, measure, differences, by="g")
        return Intervals.of(result, truth[1:] - truth[0] if differences else truth, rows)

    return replicate


def opinions(rng, people, drift, levels, memory=0.0):
    """Return (waves, people) answers: a skewed leaning, a mood that lingers, and noise."""
    leaning, mood, waves = rng.gamma(4, 0.9, people) - 3.6, rng.normal(size=people), []
    for shift in drift:
        mood = memory * mood + np.sqrt(1 - memory**2) * rng.normal(size=people)
        latent = leaning + shift + mood + 0.5 * rng.logistic(size=people)
        waves.append(np.digitize(latent, np.linspace(-3, 2, levels - 1)))
    return np.array(waves)


@cache
def panel_shares(drift, levels, memory):
    answers = opinions(np.random.default_rng(0), 1_000_000, drift, levels, memory)
    return np.array([np.bincount(wave, minlength=levels) / len(wave) for wave in answers])


def leaving_after(history):
    """People leave for good, the likelier the lower `history` makes their answers so far."""

    def attendance(rng, scores):
        present = np.ones(scores.shape, bool)
        for wave in range(1, len(scores)):
            stays = rng.random(scores.shape[1]) < 0.35 + 0.6 * history(scores[:wave])
            present[wave] = present[wave - 1] & stays
        return present

    return attendance


LATEST, AVERAGE = leaving_after(lambda s: s[-1]), leaving_after(lambda s: s.mean(axis=0))
LUKEWARM = leaving_after(lambda s: 2 * np.abs(s[-1] - 0.5))


def with_gaps(rng, scores):
    """A third join late, and anybody may skip a wave after a low answer, and then come back."""
    people = scores.shape[1]
    start = np.where(rng.random(people) < 1 / 3, rng.integers(1, len(scores), people), 0)
    present, latest = np.zeros(scores.shape, bool), np.zeros(people)
    for wave, own in enumerate(scores):
        present[wave] = (start == wave) | (start < wave) & (
            rng.random(people) < 0.3 + 0.65 * latest
        )
        latest = np.where(present[wave], own, latest)
    return present


def happy_newcomers(rng, scores):
    """Some of the happier people miss the first wave only."""
    present = np.ones(scores.shape, bool)
    present[0] = rng.random(scores.shape[1]) > 0.5 * scores.mean(axis=0)
    return present


def fresh_samples(rng, scores):
    """Each wave is a new sample, which happens to hold a few of the same people."""
    return rng.random(scores.shape) < 0.1


def panel(people, drift, attendance, measure, levels=5, memory=0.0, differences=True):
    def replicate(rng, sampling):
        answers = opinions(rng, people, drift, levels, memory)
        wave, person = np.nonzero(attendance(rng, answers / (levels - 1)))
        data = {"q": answers[wave, person], "wave": wave, "id": person}
        roles = {"by": "wave", "respondent": "id"}
        result, rows = answered(data, levels, sampling, measure, differences, **roles)
        truth = measured(panel_shares(drift, levels, memory), measure)
        return Intervals.of(result, truth[1:] - truth[0] if differences else truth, rows)

    return replicate


def frequent_raters(people, each):
    """A few people in each group answer many times, each in their own way."""

    def replicate(rng, sampling):
        answers = [rng.choice(5, each, p=own) for own in rng.dirichlet(8 * DIVIDED, people)]
        person = np.repeat(range(people), each)
        data = {"q": np.ravel(answers), "id": person, "g": person % 2}
        result, rows = answered(data, 5, sampling, "expected", True, by="g", respondent="id")
        return Intervals.of(result, 0, rows)

    return replicate


@cache
def country(strata, districts):
    """Return a population in districts of unequal size. The rich and the urban answer higher."""
    rng = np.random.default_rng(0)
    sizes = 30 + np.rint(rng.lognormal(3.6, 0.7, strata * districts)).astype(int)
    district = np.repeat(range(len(sizes)), sizes)
    stratum, wealth = district // districts, rng.normal(size=len(district))
    local = rng.normal(0, 0.7, len(sizes)) + 0.5 * np.log(sizes / 70)
    female = rng.random(len(district)) < 0.5
    latent = rng.normal(size=strata)[stratum] + local[district] + wealth + 0.4 * female
    q = np.digitize(latent + rng.logistic(size=len(district)), [-2, -0.7, 0.5, 2])
    columns = {"stratum": stratum, "district": district, "wealth": wealth, "female": female}
    return pd.DataFrame({**columns, "q": q})


def poll(strata, clusters, measure, by=None):
    """Sample `clusters` districts in each stratum, or none; the rich are likelier to answer."""

    def replicate(rng, sampling):
        people, districts = country(strata, 2000 // strata), 2000 // strata
        chance = 1 / (1 + np.exp(1 - people["wealth"].to_numpy()))
        roles = {"survey_weights": "weight", "strata": "stratum" if strata > 1 else None}
        if clusters:
            chosen = rng.random((strata, districts)).argsort(axis=1) < clusters
            chance, roles["clusters"] = chance * chosen.ravel()[people["district"]], "district"
        else:
            chance = chance / 80
        drawn = rng.random(len(people)) < chance
        sample = people[drawn].assign(weight=1 / chance[drawn])
        result, rows = answered(sample, 5, sampling, measure, bool(by), by=by, **roles)
        shares = pd.crosstab(people[by] if by else 0, people["q"], normalize="index").to_numpy()
        truth = measured(shares, measure)
        return Intervals.of(result, truth[1] - truth[0] if by else truth, rows)

    return replicate


STEADY, RISING = (0, 0, 0, 0), (0, 0.3, 0.6, 0.3, 0.9)
_REPLICATES = {
    "12 against 600, top box": groups(CONTENT, [600, 12], "top_box"),
    "15 against 600, each level": groups(RECOMMENDING, [600, 15], "share"),
    "15 against 600, NPS": groups(RECOMMENDING, [600, 15], "nps"),
    "groups of 5, mean": groups(CONTENT, [300, *[5] * 8], "expected"),
    "groups of 20, each level": groups(DIVIDED, [20] * 4, "share", differences=False),
    "groups of 10, bottom box": groups(CONTENT, [10] * 8, "bottom_box", differences=False),
    "10 at the other end": groups([CONTENT, CONTENT[::-1]], [600, 10], "expected"),
    "dropout, top box": panel(200, (0, 0), LATEST, "top_box"),
    "dropout, each level": panel(300, (0, 0.5), LATEST, "share", differences=False),
    "dropout of the lukewarm": panel(1000, (0, 0.5), LUKEWARM, "top_box"),
    "dropout over five waves": panel(400, RISING, LATEST, "expected"),
    "dropout by the whole history": panel(1500, STEADY, AVERAGE, "expected", memory=0.6),
    "dropout, 40 people on 0 to 10": panel(40, (0, 0.5), LATEST, "expected", levels=11),
    "dropout, 30 people on 0 to 100": panel(30, (0, 0, 0), LATEST, "expected", levels=101),
    "gaps and late joiners": panel(600, RISING, with_gaps, "expected", memory=0.5),
    "happy newcomers": panel(600, (0, 0, 0), happy_newcomers, "expected"),
    "fresh samples": panel(2000, (0, 0.5, 0), fresh_samples, "top_box"),
    "few people who answer often": frequent_raters(12, 30),
    "informative weights": poll(1, None, "share"),
    "weights and strata, a difference": poll(20, None, "top_box", by="female"),
    "20 clusters": poll(1, 20, "share"),
    "two clusters in each of 20 strata": poll(20, 2, "expected"),
    "two clusters in each of 5 strata": poll(5, 2, "share"),
    "two clusters a stratum, a difference": poll(10, 2, "expected", by="female"),
}
SETTINGS = {f"survey: {name}": Setting(replicate) for name, replicate in _REPLICATES.items()}
# Where most such groups give one answer, an honest interval is far wider than the usual error.
SETTINGS["survey: groups of 8 all at one end"] = Setting(
    groups(DELIGHTED, [400, *[8] * 6], "expected"), quick=20, judge_width=False
)
SETTINGS["survey: dropout, mean"] = Setting(panel(300, (0, 0, 0), LATEST, "expected"), quick=10)
