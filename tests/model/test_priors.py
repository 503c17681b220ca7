"""Each scalar prior's density and draws, against SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import ordinalis as od
from ordinalis.model.priors.scalars import draw_scalar, log_density_at

LAWS = {
    od.Normal(1, 2): stats.norm(1, 2),
    od.StudentT(3, -1, 2): stats.t(3, -1, 2),
    od.HalfNormal(2): stats.halfnorm(0, 2),
    od.Exponential(2): stats.expon(0, 0.5),
    od.Laplace(0.5, 2): stats.laplace(0.5, 2),
    od.Gamma(0.5, 2): stats.gamma(0.5, scale=0.5),
}


@pytest.mark.parametrize("prior", LAWS, ids=str)
def test_the_density(prior):
    x = np.array([0.1, 0.7, 3.0, 11.0])
    assert_allclose(np.diff(log_density_at([prior], x)), np.diff(LAWS[prior].logpdf(x)), atol=1e-9)


@pytest.mark.parametrize("least", [-np.inf, 0, 6])
@pytest.mark.parametrize("prior", LAWS, ids=str)
def test_the_draws(prior, least):
    drawn, law = draw_scalar(np.random.default_rng(1), "x", prior, (4000,), least), LAWS[prior]
    assert stats.kstest(law.sf(drawn) / law.sf(least), "uniform").pvalue > 1e-5


def test_a_laplace_posterior_that_peaks_at_the_kink_matches_quadrature():
    table = {"y": [0, 1, 0, 1], "x": [0, 0, 1, 1], "n": [10, 10, 9, 11]}
    priors = {"coef": od.Laplace(0, 0.3), "cut": od.Normal(0, 1)}
    fit = od.fit("y ~ x", table, weights="n", priors=priors, seed=1)
    cut, coef = np.meshgrid(*[np.linspace(-4, 4, 801)] * 2)
    log_density = -np.abs(coef) / 0.3 - cut**2 / 2
    for y, x, n in zip(*table.values(), strict=True):
        log_density += n * stats.logistic.logcdf((coef * x - cut) * (2 * y - 1))
    weight = np.exp(log_density) / np.exp(log_density).sum()
    found = fit.summary("coef").iloc[0]
    mean = (weight * coef).sum()
    assert fit.diagnose().ok
    assert abs(found["mean"] - mean) < 4.5 * found["sd"] / np.sqrt(found["ess_bulk"])
    assert found["sd"] == pytest.approx(np.sqrt((weight * (coef - mean) ** 2).sum()), rel=0.12)
