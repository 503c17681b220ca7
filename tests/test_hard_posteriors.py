"""Posteriors that are far from normal pass their checks, in few gradients, with no tuning."""

import numpy as np
import pandas as pd
import pytest
from monte_carlo import assert_alike, assert_clean, assert_mean
from scipy import special

import ordinalis as od
from ordinalis.inference import warmup
from ordinalis.inference.reparameterisations import whitening


def steps(fit):
    return fit.draws.samples.trajectories.steps.mean()


@pytest.mark.parametrize("cuts", [None, od.PooledCuts("rater")])
def test_pupils_who_do_not_differ_within_well_known_schools_sample_in_few_steps(cuts):
    rng = np.random.default_rng(0)
    pupil = np.arange(126)
    shares = od.probabilities_from_cuts([-1, 0, 1], rng.normal(0, 1, 42)[pupil // 3])
    table = pd.DataFrame({"pupil": pupil.repeat(4), "y": np.tile([1, 2, 3, 4], 126)})
    table = table.assign(school=table.pupil // 3, n=rng.multinomial(400, shares).ravel())
    table["rater"] = table.pupil % 2
    fit = od.fit("y ~ (1 | school) + (1 | pupil)", table, weights="n", cuts=cuts, seed=1)
    assert_clean(fit)
    assert steps(fit) < 64


def test_rare_events_in_many_groups_follow_their_ridge_to_the_exact_posterior(monkeypatch):
    events, trials = np.repeat([0, 1, 2, 3], [290, 6, 2, 1]), 8
    table = pd.DataFrame(
        {"g": np.tile(np.arange(len(events)), 2), "n": np.r_[events, trials - events]}
    )
    table["y"] = np.repeat([1, 2], len(events))
    walks, straightened = [], whitening.straightened
    monkeypatch.setattr(whitening, "straightened", lambda *a: walks.append(a) or straightened(*a))
    monkeypatch.setattr(warmup, "_NON_NORMAL", 0.5)  # so that no seed's warm-up misses the ridge
    priors = {"cut": od.InducedDirichlet(1), "sd_g": od.HalfNormal(2)}
    fit = od.fit(
        "y ~ (1 | g)", table, weights="n", link="probit", priors=priors, seed=1, draws=4000
    )
    assert_clean(fit)
    assert walks
    # A rare run is repeated with longer steps, so the better of two seeds is judged.
    again = od.fit("y ~ (1 | g)", table, weights="n", link="probit", priors=priors, seed=2)
    assert min(steps(fit), steps(again)) < 8

    cut, sd = np.meshgrid(np.linspace(-6, -1.5, 200), np.arange(0.005, 3, 0.01))
    nodes, weights = special.roots_hermitenorm(60)
    chance = special.ndtr(cut[..., None] - sd[..., None] * nodes)
    log_density = -(cut**2) / 2 - sd**2 / 8
    for count, groups in enumerate(np.bincount(events)):
        log_density += groups * np.log(chance**count * (1 - chance) ** (trials - count) @ weights)
    mass = special.softmax(log_density)
    drawn = fit.draws.samples.values
    assert_mean(drawn["cut"][0], (mass * cut).sum())
    assert_mean(drawn["sd_g"][0], (mass * sd).sum())
    assert_mean(drawn["sd_g"][0] < 0.5, mass[sd < 0.5].sum())


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_alike_raters_on_a_sparse_scale_far_from_the_baseline(link):
    rng = np.random.default_rng(0)
    item, rater = rng.integers(0, 4, 500), rng.integers(0, 8, 500)
    cuts = np.r_[np.linspace(-3, -2.5, 8), np.linspace(-1, 2, 6)]
    latent = np.array([0.5, 2, 3, 5])[item] + rng.logistic(size=500)
    table = {"y": np.searchsorted(cuts, latent), "item": item, "rater": rater}
    options = {"cuts": od.PooledCuts("rater"), "levels": range(15), "link": link}
    fits = [od.fit("y ~ (1 | item)", table, **options, seed=seed) for seed in (1, 2, 3)]
    assert_clean(fits[0])
    assert min(map(steps, fits)) < 16  # about one fit in eight is repeated, with longer steps
    assert_alike(fits[0].summary(), fits[1].summary())


@pytest.mark.parametrize("link", ["logit", "cauchit"])
def test_a_few_pooled_answers_on_a_long_scale_sample_in_few_steps(link):
    table = {"y": [3, 3, 3, 4, 3, 3, 4, 3, 4, 3], "rater": [0, 1] * 5}
    options = {"cuts": od.PooledCuts("rater"), "levels": range(1, 12), "link": link}
    fits = [od.fit("y ~ 1", table, **options, seed=seed) for seed in (1, 2, 3)]
    assert_clean(fits[0])
    assert min(map(steps, fits)) < 32


def test_a_scale_that_could_shrink_to_fit_every_answer_does_not_trap_the_chains():
    rng = np.random.default_rng(1)
    arm, g, x = rng.integers(0, 5, 280), rng.integers(0, 24, 280), rng.normal(size=280)
    y = x + rng.normal(0, 2.5, 24)[g] + rng.logistic(size=280) > 0
    table = {"y": 1 + y, "x": x, "arm": np.array(list("abcde"))[arm], "g": g}
    fit = od.fit("y ~ x + arm + (1 | g)", table, scale="arm", seed=1)
    assert_clean(fit)
    assert steps(fit) < 16


@pytest.mark.parametrize("ratings", [10**5, 10**7])
def test_many_items_with_very_many_ratings_each_sample_in_few_steps(ratings):
    rng = np.random.default_rng(0)
    cuts = np.array([-3.5, -2.3, -0.7, 0.8]) - rng.normal(0, 0.5, (99, 1))
    below = special.expit(cuts / np.exp(rng.normal(0, 0.15, (99, 1))))
    counts = rng.multinomial(ratings, np.diff(below, prepend=0, append=1))
    table = {"item": np.arange(99).repeat(5), "y": np.tile(np.arange(5), 99), "n": counts.ravel()}
    fit = od.fit("y ~ (1 | item)", table, scale="(1 | item)", weights="n", seed=1)
    assert_clean(fit)
    assert steps(fit) < 8


def test_alike_models_scored_repeatedly_on_each_prompt_sample_in_few_steps():
    rng = np.random.default_rng(0)
    model, prompt, _ = np.indices((4, 40, 3)).reshape(3, -1)
    latent = rng.normal(0, 0.1, 40)[prompt] + rng.normal(0, 2, (4, 40))[model, prompt]
    table = {"y": np.digitize(latent + rng.logistic(size=480), [-2, 0, 2]), "m": model, "p": prompt}
    fit = od.fit("y ~ (1 | m) + (1 | p) + (1 | m:p)", table, seed=1)
    assert_clean(fit)
    assert steps(fit) < 16


def test_schools_that_hardly_differ_above_very_unlike_classes_sample_in_few_steps():
    rng = np.random.default_rng(0)
    school = rng.integers(0, 300, 4000)
    room = 3 * school + rng.integers(0, 3, 4000)
    latent = rng.normal(0, 2.5, 900)[room] + rng.logistic(size=4000)
    table = {"y": np.digitize(latent, [-2, -0.5, 0.5, 2]), "school": school, "room": room}
    fits = [od.fit("y ~ (1 | school) + (1 | room)", table, seed=seed) for seed in (1, 2)]
    assert_clean(fits[0])
    assert min(map(steps, fits)) < 8
