"""Regressions on samples with a design, and post-stratification of samples with none.

A coefficient's truth is its value in a census of the population, where the model does not hold.
"""

from functools import cache

import numpy as np
import pandas as pd

import ordinalis as od

from . import Intervals, Setting
from .surveys import country

FORMULA, DISTRICTS, REGIONS = "q ~ female + coastal + income", 2000, 24


@cache
def population(strata):
    """Return `country`, with a trait of districts and a rough measure of wealth."""
    people, rng = country(strata, DISTRICTS // strata), np.random.default_rng(1)
    coastal = (rng.random(DISTRICTS) < 0.4)[people["district"]]
    income = np.rint(people["wealth"] + rng.normal(size=len(people))).clip(-2, 2)
    return people.assign(coastal=coastal, income=income, region=people["stratum"])


@cache
def census(strata):
    return od.mle(FORMULA, population(strata)).estimates["estimate"]


def sampled(rng, strata, clusters):
    """Sample `clusters` districts in each stratum, or none; the rich are likelier to answer."""
    people = population(strata)
    chance = 1 / (1 + np.exp(1 - people["wealth"].to_numpy()))
    roles = {"survey_weights": "weight", "strata": "stratum" if strata > 1 else None}
    if clusters:
        chosen = rng.random((strata, DISTRICTS // strata)).argsort(axis=1) < clusters
        chance, roles["clusters"] = chance * chosen.ravel()[people["district"]], "district"
    else:
        chance = chance / 80
    drawn = rng.random(len(people)) < chance
    return people[drawn].assign(weight=1 / chance[drawn]), roles


def coefficients(strata, clusters):
    def replicate(rng, sampling):
        sample, roles = sampled(rng, strata, clusters)
        while sample["coastal"].nunique() == 1:
            sample, roles = sampled(rng, strata, clusters)
        fit, truth = od.fit(FORMULA, sample, **roles, **sampling), census(strata)
        return Intervals.of(fit, truth, fit.summary().loc[truth.index])

    return replicate


def gender_gap(strata, clusters):
    """Gender is independent of all else, so its contrast is the gap in the population."""

    def replicate(rng, sampling):
        (sample, roles), people = sampled(rng, strata, clusters), population(strata)
        fit = od.fit("q ~ female", sample, **roles, **sampling)
        men, women = pd.crosstab(people["female"], people["q"], normalize="index").to_numpy()
        return Intervals.of(fit, women - men, fit.contrast("female"))

    return replicate


def regional_shares(clusters, by):
    """Weights, with an effect for each region: the shares of the regions, or of the nation."""

    def replicate(rng, sampling):
        (sample, roles), people = sampled(rng, 20, clusters), population(20)
        fit = od.fit("q ~ female + (1 | region)", sample, **roles, **sampling)
        table = people.value_counts(["region", "female"]).reset_index(name="n")
        found = fit.predict(population=table, weights="n", by=by, at_least=3)
        high = people["q"] >= 3
        return Intervals.of(fit, high.groupby(people[by]).mean() if by else high.mean(), found)

    return replicate


def spread_of_groups(rng, sampling):
    """Weights that have nothing to do with the answers must not pass for differences of groups."""
    group = np.repeat(range(60), 15)
    latent = rng.normal(0, 0.5, 60)[group] + rng.logistic(size=len(group))
    data = {
        "q": np.digitize(latent, [-1, 0, 1]),
        "g": group,
        "w": rng.lognormal(0, 0.7, len(group)),
    }
    fit = od.fit("q ~ (1 | g)", data, survey_weights="w", **sampling)
    return Intervals.of(fit, 0.5, fit.summary("sd_g"))


def post_stratified(by):
    """The old and the educated answer far more often. Regions differ in skewed ways."""
    cells = pd.MultiIndex.from_product([range(REGIONS), range(4), range(3)])
    cells = cells.to_frame(index=False, name=["region", "age", "education"])

    def replicate(rng, sampling):
        region, age, education = cells.to_numpy().T
        n = rng.lognormal(0, 0.6, REGIONS)[region] * rng.gamma(8, 1000, len(cells))
        location = rng.gamma(4, 0.25, REGIONS)[region] + np.array([0, 0.2, 0.7, 0.8])[age]
        location += -0.5 * education + rng.normal(0, 0.1, len(cells))
        below = 1 / (1 + np.exp(location[:, None] - [-0.5, 0.6, 1.2, 2.5]))
        shares = np.diff(below, prepend=0, append=1)
        answering = n * np.exp(0.5 * age + 0.6 * education)
        cell = rng.choice(len(cells), 1500, p=answering / answering.sum())
        sample = cells.iloc[cell].assign(q=(rng.random((1500, 1)) > below[cell]).sum(axis=1))
        fit = od.fit("q ~ C(age) + C(education) + (1 | region)", sample, **sampling)
        part = region if by else np.zeros_like(region)
        truth = [np.bincount(part, n * own) / np.bincount(part, n) for own in shares.T]
        found = fit.predict(population=cells.assign(n=n), weights="n", by=by)
        return Intervals.of(fit, np.transpose(truth), found)

    return replicate


SETTINGS = {
    "design: informative weights": Setting(coefficients(1, None), quick=5),
    "design: 30 clusters": Setting(coefficients(1, 30)),
    "design: two clusters in each of 20 strata": Setting(coefficients(20, 2)),
    "design: two clusters in each of 5 strata": Setting(coefficients(5, 2)),
    "design: a contrast, two clusters a stratum": Setting(gender_gap(10, 2)),
    "design: weights and regions, the nation": Setting(regional_shares(None, None), replicates=80),
    "design: weights and regions, each": Setting(regional_shares(None, "region"), replicates=40),
    "design: clusters within regions, each": Setting(regional_shares(4, "region"), replicates=40),
    "design: weights, the sd of groups": Setting(spread_of_groups, own_model=True),
    "post-stratification: the nation": Setting(post_stratified(None), replicates=80),
    "post-stratification: each region": Setting(post_stratified("region"), replicates=40),
}
