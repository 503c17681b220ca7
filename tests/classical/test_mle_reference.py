"""Maximum likelihood against R's ordinal, MASS and VGAM."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from workloads import REFERENCE

import ordinalis as od

WINE = "rating ~ temp + contact"


@pytest.fixture(scope="module")
def reference():
    return json.loads((REFERENCE / "mle.json").read_text())


@pytest.fixture(scope="module")
def wine(shared):
    return pd.read_csv(shared / "data" / "wine.csv")


def close(actual, expected):
    assert_allclose(actual, expected, rtol=0, atol=1e-4)


def by_r_name(fit):
    def r_name(name):
        variable, _, label = name[:-1].partition("[")
        label = label.replace("[T.", "").removesuffix("]")
        return f"scale:{label}" if variable == "scale_coef" else label

    return fit.estimates.rename(index=r_name)


def assert_matches(fit, entry, names=None):
    names = names or list(entry["estimate"])
    table = by_r_name(fit).loc[names]
    close(fit.log_likelihood, entry["log_likelihood"])
    close(table["estimate"], [entry["estimate"][name] for name in names])
    close(table["se"], [entry["standard_error"][name] for name in names])
    assert fit.n_parameters == len(entry["estimate"])


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "loglog"])
def test_links(reference, wine, link):
    assert_matches(od.mle(WINE, wine, link=link), reference[f"wine_clm_{link}"])


def test_cauchit_has_the_exact_tails_that_clm_lacks(reference, wine):
    fit, entry = od.mle(WINE, wine, link="cauchit"), reference["wine_clm_cauchit"]
    assert fit.log_likelihood == pytest.approx(-92.515554, abs=1e-6)
    # The reference states that its own estimates are off by up to 1.2e-4.
    assert_allclose(fit.estimates["estimate"], list(entry["estimate"].values()), 0, 1.25e-4)


def test_scale(reference, wine):
    assert_matches(od.mle(WINE, wine, scale="temp"), reference["wine_clm_scale"])


@pytest.mark.parametrize(
    ("kind", "cuts", "anchor"),
    [
        ("equidistant", od.EquidistantCuts(), {"threshold.1": "1|2"}),
        ("symmetric", od.SymmetricCuts(), {"central.1": "2|3", "central.2": "3|4"}),
    ],
)
def test_structured_cuts(reference, wine, kind, cuts, anchor):
    fit, entry = od.mle(WINE, wine, cuts=cuts), reference[f"wine_clm_{kind}"]
    assert_matches(fit, entry, ["tempwarm", "contactyes"])
    table = by_r_name(fit)
    close(table["estimate"][list(entry["cut"])], list(entry["cut"].values()))
    close(table["se"][list(anchor.values())], [entry["standard_error"][name] for name in anchor])


def test_nominal_effects_are_varying_cuts(reference, wine):
    fit = od.mle("rating ~ temp", wine, cuts=od.VaryingCuts("contact"))
    entry, estimate = reference["wine_clm_nominal"], fit.estimates["estimate"]
    assert_matches(fit, entry, ["tempwarm"])
    base, added = np.reshape(list(entry["estimate"].values())[:8], (2, 4))
    cuts, changes = estimate.filter(like="cut[").to_numpy(), estimate.filter(like="gap_coef")
    gaps = np.r_[0, np.cumsum(np.diff(cuts) * np.exp(changes))]
    close(cuts, base)
    close(cuts[1] + gaps - gaps[1] - estimate["coef[contact[T.yes]]"], base + added)


@pytest.mark.parametrize(("method", "link"), [("probit", "probit"), ("logistic", "logit")])
def test_movies(reference, shared, method, link):
    wide = pd.read_csv(shared / "data" / "movies.csv").rename(columns={"Descrip": "movie"})
    movies = wide.melt("movie", [f"n{k}" for k in range(1, 6)], "stars", "n")
    movies["stars"] = movies["stars"].str[1].astype(int)
    fit = od.mle("stars ~ movie", movies, weights="n", link=link)
    assert_matches(fit, reference[f"movies_polr_{method}"])


def test_diamonds(reference, shared):
    formula = "grade ~ carat + depth + table + log_price + color + clarity"
    assert_matches(od.mle(formula, shared / "data" / "diamonds.csv"), reference["diamonds_clm"])


def test_sequential(reference, wine):
    fit, entry = od.mle(WINE, wine, family="sequential"), reference["wine_vglm_sratio"]
    close(fit.log_likelihood, entry["log_likelihood"])
    close(fit.estimates["estimate"] * [1, 1, 1, 1, -1, -1], list(entry["estimate"].values()))
    # VGAM's standard errors are from the expected information, and ours from the observed.
    estimate = fit.estimates["estimate"].to_numpy()
    x = np.column_stack([wine["temp"] == "warm", wine["contact"] == "yes"]).astype(float)
    stop = 1 / (1 + np.exp((x @ estimate[4:])[:, None] - estimate[:4]))
    slopes = np.dstack([np.tile(np.eye(4), (len(x), 1, 1)), -np.repeat(x[:, None], 4, axis=1)])

    def errors(reached):
        weight = reached * stop * (1 - stop)
        return np.linalg.inv(np.einsum("nk,nki,nkj", weight, slopes, slopes)).diagonal() ** 0.5

    expected = np.cumprod(np.c_[np.ones(len(x)), 1 - stop[:, :-1]], axis=1)
    close(errors(expected), list(entry["standard_error"].values()))
    close(fit.estimates["se"], errors(wine[["rating"]].to_numpy() > np.arange(4)))


def test_adjacent(reference, wine):
    fit, entry = od.mle(WINE, wine, family="adjacent"), reference["wine_vglm_acat"]
    close(fit.log_likelihood, entry["log_likelihood"])
    close(fit.estimates["estimate"] * [-1, -1, -1, -1, 1, 1], list(entry["estimate"].values()))
    close(fit.estimates["se"], list(entry["standard_error"].values()))
