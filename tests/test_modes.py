"""Ordinal posteriors with several modes, against symmetry, quadrature and importance sampling."""

import numpy as np
import pandas as pd
import pytest
from monte_carlo import assert_clean, assert_mean
from scipy import special, stats

import ordinalis as od

UP_THEN_DOWN = pd.DataFrame(
    {
        "dose": np.repeat([0, 1, 2], 3),
        "y": [1, 2, 3] * 3,
        "n": [150, 90, 60, 60, 90, 150, 150, 90, 60],
    }
)


def coef_of(fit, name="coef"):
    return fit.draws.samples.values[name][-1]


@pytest.mark.parametrize(("times", "seed"), [(1, 1), (1, 2), (1000, 3)])
def test_an_effect_that_rises_as_far_as_it_falls_has_either_sign_equally(times, seed):
    table = UP_THEN_DOWN.assign(n=UP_THEN_DOWN.n * times)
    fit = od.fit("y ~ mo(dose)", table, weights="n", seed=seed)
    assert_clean(fit)
    assert_mean(coef_of(fit) > 0, 0.5)
    assert "2 modes" in str(fit)


def test_so_it_has_among_many_groups():
    table = pd.concat(UP_THEN_DOWN.assign(g=g, n=UP_THEN_DOWN.n // 30) for g in range(120))
    table["n"] += 3 * (table.y == 1 + table.g % 3)
    fit = od.fit("y ~ mo(dose) + (1 | g)", table, weights="n", seed=1)
    assert_clean(fit)
    assert_mean(coef_of(fit) > 0, 0.5)


def test_both_signs_are_found_on_the_scale_too():
    table = UP_THEN_DOWN.assign(n=[150, 100, 150, 60, 280, 60, 150, 100, 150])
    fit = od.fit("y ~ 1", table, scale="mo(dose)", weights="n", seed=1)
    assert_clean(fit)
    # Not a half, since the cuts are in units of the first level's scale, which the modes differ on.
    assert 0.1 < np.mean(coef_of(fit, "scale_coef") > 0) < 0.9


def test_modes_and_attempts_are_saved(tmp_path):
    fit = od.fit("y ~ mo(dose)", UP_THEN_DOWN, weights="n", seed=1)
    fit.save(tmp_path / "fit")
    before, after = fit.diagnose(), od.load(tmp_path / "fit").diagnose()
    assert (len(after.modes), after.attempts[-1].modes) == (2, 2)
    assert (after.modes, after.attempts, str(after)) == (before.modes, before.attempts, str(before))


def test_a_steep_rise_and_a_slow_fall_are_weighed_as_importance_sampling_weighs_them():
    cuts = np.array([-0.6, 1.2])
    shares = od.probabilities_from_cuts(cuts, np.array([0, 1.2, 1, 0.6, 0.4, 0.2]))
    counts = np.round(shares * 2000 / 6)
    table = {"x": np.repeat(np.arange(6), 3), "y": [1, 2, 3] * 6, "n": counts.ravel()}
    priors = {"coef": od.Normal(0, 2), "cut": od.Normal(0, 5), "steps_x": od.Dirichlet(1)}
    fit = od.fit("y ~ mo(x)", table, weights="n", priors=priors, seed=1, draws=2000)
    assert_clean(fit)

    def log_posterior(points, sign):
        """In the cuts and the logs of the five increments, all of one sign."""
        increments = np.exp(points[:, 2:])
        size = increments.sum(axis=1)
        effects = sign * np.c_[0 * size, increments.cumsum(axis=1)]
        below = special.expit(points[:, None, :2] - effects[..., None])
        likelihood = np.log(np.diff(below, prepend=0, append=1).clip(1e-300)) * counts
        prior = -(size**2) / 8 - (points[:, :2] ** 2).sum(axis=1) / 50 - 4 * np.log(size)
        return likelihood.sum(axis=(1, 2)) + prior + points[:, 2:].sum(axis=1)

    rng, log_masses = np.random.default_rng(0), []
    for sign in (1, -1):
        mean, spread = np.r_[-1, 1, np.full(5, -2.5)], np.diag([0.1, 0.1, 2, 2, 2, 2, 2])
        for _ in range(6):
            proposal = stats.multivariate_t(mean, spread, df=5, seed=rng)
            points = proposal.rvs(40_000)
            log_weights = log_posterior(points, sign) - proposal.logpdf(points)
            weights = special.softmax(log_weights)
            mean, spread = weights @ points, np.cov(points.T, aweights=weights) + 1e-4 * np.eye(7)
        log_masses.append(special.logsumexp(log_weights))
    rising = special.softmax(log_masses)[0]
    assert 0.02 < rising < 0.98
    assert_mean(coef_of(fit) > 0, rising, errors=5)


@pytest.mark.parametrize("outliers", [30, 32, 33])
def test_outliers_under_the_cauchit_match_quadrature(outliers):
    x = np.linspace(-2, 2, 300)
    # Noise of sd 0.6, evenly spread rather than drawn, so that both modes keep their mass.
    noise = stats.norm.ppf((np.arange(1, 301) * 0.6180339887) % 1, scale=0.6)
    y, x = np.r_[x + noise > 0, np.zeros(outliers)].astype(int), np.r_[x, np.full(outliers, 10)]
    priors = {"coef": od.Normal(0, 1), "cut": od.Normal(0, 5)}
    fit = od.fit("y ~ x", {"x": x, "y": y}, link="cauchit", priors=priors, seed=1)
    assert_clean(fit)

    cut, coef = np.meshgrid(np.linspace(-1.2, 1.2, 41), np.arange(-0.3, 5, 0.01))
    above = 0.5 + np.arctan(coef[..., None] * x - cut[..., None]) / np.pi
    log_density = np.log(np.where(y, above, 1 - above)).sum(axis=-1) - coef**2 / 2 - cut**2 / 50
    mass = special.softmax(log_density)
    assert len(fit.diagnose().modes) == 2
    assert_mean(coef_of(fit), (mass * coef).sum())


def test_stages_that_weak_and_strong_evidence_both_explain_match_quadrature():
    firsts = np.repeat([6, 4, 1], [10, 14, 16])  # of each child's six answers
    rows = [(child, 1, 1 + (k >= own)) for child, own in enumerate(firsts) for k in range(6)]
    rule = np.array([[[0, 0]], [[1, 0]]])  # the second stage favours the first answer
    fit = od.fit_stages(pd.DataFrame(rows, columns=["child", "asked", "given"]), rule, seed=1)
    assert_clean(fit)
    assert len(fit.diagnose().modes) == 2

    rate, evidence = np.meshgrid(np.arange(0.002, 1, 0.004), np.arange(1.25, 1000, 0.5))
    chances = rate, rate * evidence / (rate * evidence + 1 - rate)
    log_density = sum(
        children * np.log(sum(chance**k * (1 - chance) ** (6 - k) for chance in chances))
        for k, children in zip(*np.unique(firsts, return_counts=True), strict=True)
    )
    mass = special.softmax(log_density)
    assert_mean(fit.draws.samples.values["evidence"], (mass * evidence).sum())


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_a_log_concave_model_is_not_searched(link):
    assert not od.Model("y ~ dose", UP_THEN_DOWN, weights="n", link=link)._target.mode_hints
