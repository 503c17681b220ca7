import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import ordinalis as od


def simulated(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"x": rng.normal(size=rows), "z": rng.normal(size=rows)})
    table["g"], table["dose"] = rng.choice(list("abc"), rows), rng.integers(0, 4, rows)
    latent = table["x"] + (table["g"] == "b") + 0.5 * table["dose"] + rng.logistic(size=rows)
    return table.assign(y=np.digitize(latent, [-0.5, 0.5, 1.5, 2.5]) + 1)


def counted(counts):
    return pd.DataFrame({"y": np.arange(len(counts)) + 1, "n": counts})


def test_cuts_are_reported_in_natural_terms():
    fit = od.mle("y ~ 1", counted([20, 50, 30]), weights="n")
    assert list(fit.estimates.index) == ["cut[1|2]", "cut[2|3]"]
    assert list(fit.estimates.columns) == ["estimate", "se", "lower", "upper"]
    assert_allclose(fit.estimates["estimate"], [-1.3863, 0.8473], atol=5e-5)
    assert_allclose(fit.estimates["se"], [16**-0.5, 21**-0.5], rtol=1e-6)
    assert_allclose(fit.estimates["upper"].iloc[0], np.log(0.25) + 1.959964 / 4, rtol=1e-6)
    assert fit.aic == pytest.approx(4 - 2 * np.log([0.2, 0.5, 0.3]) @ [20, 50, 30])


@given(
    st.lists(st.integers(1, 10**6), min_size=2, max_size=8),
    st.sampled_from(["logit", "probit", "cauchit"]),
    st.sampled_from(["cumulative", "sequential", "adjacent"]),
)
def test_a_saturated_model_reaches_the_observed_shares(counts, link, family):
    fit = od.mle("y ~ 1", counted(counts), weights="n", link=link, family=family)
    assert fit.log_likelihood == pytest.approx(np.log(np.divide(counts, sum(counts))) @ counts)


def test_units_and_origin_change_nothing_else():
    table = simulated()
    plain = od.mle("y ~ x + g", table, scale="z")
    far = od.mle("y ~ x + g", table.assign(x=table["x"] * 1e3 + 1e9), scale="z")
    assert far.log_likelihood == pytest.approx(plain.log_likelihood, abs=1e-6)
    assert_allclose(far.estimates.loc["coef[x]"] * 1e3, plain.estimates.loc["coef[x]"], rtol=1e-5)


def test_pinned_cuts_are_free_cuts_in_other_units():
    free, pinned = (od.mle("y ~ x", simulated(), cuts=cuts) for cuts in (None, od.PinnedCuts()))
    assert pinned.log_likelihood == pytest.approx(free.log_likelihood, abs=1e-8)
    assert pinned.n_parameters == free.n_parameters
    assert pinned.estimates.loc["cut[4|5]"].tolist() == [4.5, 0, 4.5, 4.5]
    stretch = np.exp(pinned.estimates["estimate"]["scale_coef[Intercept]"])
    slopes = [fit.estimates["estimate"]["coef[x]"] for fit in (free, pinned)]
    assert slopes[1] == pytest.approx(slopes[0] * stretch)


def test_separate_cuts_on_different_scales_are_separate_fits():
    parts = {"a": counted([5, 9, 7]), "b": counted([8, 3])}
    table = pd.concat(part.assign(g=name) for name, part in parts.items())
    levels = {"a": [1, 2, 3], "b": [1, 2]}
    fit = od.mle("y ~ 1", table, weights="n", cuts=od.SeparateCuts("g"), levels=levels)
    apart = [od.mle("y ~ 1", part, weights="n").estimates for part in parts.values()]
    assert list(fit.estimates.index) == ["cut[a, 1|2]", "cut[a, 2|3]", "cut[b, 1|2]"]
    assert_allclose(fit.estimates, pd.concat(apart), rtol=1e-6)


def test_ranges_count_as_the_sum_of_their_levels():
    table = pd.DataFrame({"y": ["1", "2", "3", "2 or 3"], "n": [20, 10, 30, 40]})
    fit = od.mle("y ~ 1", table, weights="n", levels=[1, 2, 3])
    assert_allclose(special.expit(fit.estimates["estimate"]), [0.2, 0.4], rtol=1e-6)
    assert not fit.notes


def test_a_level_seen_only_within_ranges_is_a_stated_boundary():
    table = pd.DataFrame({"y": ["1", "3", "2 or 3"], "n": [20, 40, 40]})
    fit = od.mle("y ~ 1", table, weights="n", levels=[1, 2, 3])
    assert_allclose(fit.estimates["estimate"], np.log([0.25, 0.25]), rtol=1e-5)
    assert "cut[2|3] meets the cut below" in fit.notes[0]


def best_monotonic(table, sign):
    above = table[["dose"]].to_numpy() > np.arange(table["dose"].max())

    def loss(point):
        cuts = np.array([-np.inf, point[0], point[0] + np.exp(point[1]), np.inf])
        location, y = sign * above @ point[2:], table["y"].to_numpy()
        upper, lower = special.expit(cuts[y] - location), special.expit(cuts[y - 1] - location)
        return -table["n"].to_numpy() @ np.log(np.maximum(upper - lower, 1e-300))

    bounds = [(-9, 9)] * 2 + [(0, 9)] * above.shape[1]
    return -optimize.minimize(loss, np.zeros(len(bounds)), bounds=bounds, tol=1e-13).fun


@given(st.integers(0, 10**6), st.integers(3, 7))
def test_ordered_predictors_reach_the_constrained_maximum(seed, doses):
    table = pd.DataFrame({"dose": np.repeat(np.arange(doses), 3), "y": [1, 2, 3] * doses})
    table["n"] = np.random.default_rng(seed).integers(2, 40, len(table))
    fit = od.mle("y ~ mo(dose)", table, weights="n")
    best = max(best_monotonic(table, sign) for sign in (1, -1))
    assert fit.log_likelihood == pytest.approx(best, abs=1e-5)


def test_a_step_of_zero_is_a_stated_boundary_and_merges_its_levels():
    table = pd.DataFrame({"dose": np.repeat(np.arange(4), 2), "y": [1, 2] * 4})
    table["n"] = [30, 10, 18, 22, 22, 18, 10, 30]
    fit = od.mle("y ~ mo(dose)", table, weights="n")
    merged = od.mle("y ~ C(dose)", table.replace({"dose": {2: 1}}), weights="n")
    step = fit.estimates.loc["steps_dose[1|2]"]
    assert step["estimate"] == 0 and np.isnan(step["se"])
    assert "boundary: steps_dose[1|2] is 0" in str(fit)
    assert_allclose(fit.estimates.loc["coef[mo(dose)]"], merged.estimates.iloc[-1], rtol=1e-5)


def test_hundreds_of_levels_give_the_empirical_distribution():
    fit = od.mle("y ~ 1", counted(np.full(300, 2)), weights="n")
    below = np.arange(1, 300) / 300
    assert_allclose(fit.estimates["estimate"], special.logit(below), atol=1e-7)
    assert_allclose(fit.estimates["se"], (600 * below * (1 - below)) ** -0.5, rtol=1e-5)


def test_a_factor_with_hundreds_of_levels_gives_each_its_log_odds():
    counts = np.random.default_rng(1).integers(1, 30, (300, 2))
    labels = np.repeat([f"g{i:03}" for i in range(300)], 2)
    table = pd.DataFrame({"g": labels, "y": [1, 2] * 300, "n": counts.ravel()})
    fit, log_odds = od.mle("y ~ g", table, weights="n"), np.log(counts[:, 1] / counts[:, 0])
    variance = (1 / counts).sum(axis=1)
    assert_allclose(fit.estimates["estimate"][1:], log_odds[1:] - log_odds[0], atol=1e-6)
    assert_allclose(fit.estimates["se"][1:], np.sqrt(variance[1:] + variance[0]), rtol=1e-5)
    assert "287 more of coef in summary()" in str(fit)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ s(x)", {}, r"s\(x\)\. Use od\.fit"),
        ("y ~ x", {"scale": "(1 | g)"}, r"'g'\. Use od\.fit"),
        ("y ~ x", {"cuts": od.PooledCuts("g")}, r"pooled cuts\. Use od\.fit"),
        ("y ~ x", {"levels": [0, 1, 2, 3, 4, 5]}, "Tail"),
        ("y ~ x + I(2 * x)", {}, "Collinear"),
        ("y ~ " + " + ".join(f"mo(x{i})" for i in range(9)), {}, "limit of 8"),
    ],
)
def test_refusals(formula, options, message):
    table = simulated().assign(**{f"x{i}": simulated(seed=i)["dose"] for i in range(9)})
    with pytest.raises(od.OrdinalisError, match=message):
        od.mle(formula, table, **options)


def test_too_many_estimates_are_refused():
    table = pd.DataFrame({"y": np.tile(np.arange(5), 1600), "g": np.arange(8000) // 5})
    with pytest.raises(od.DataError, match="6,400 estimates, past its limit of 6,000"):
        od.mle("y ~ 1", table, cuts=od.SeparateCuts("g"))


def test_separation_raises():
    with pytest.raises(od.IdentifiabilityError, match="Separation"):
        od.mle("y ~ x", pd.DataFrame({"x": [0, 0, 1, 1], "y": [1, 1, 3, 3]}))


@pytest.mark.parametrize("link", ["logit", "probit", "cauchit"])
def test_a_runaway_that_only_the_climb_can_find_raises(link):
    # Within one group x sorts the answers perfectly, so that group's scale runs to 0.
    table = simulated().assign(y=lambda t: np.digitize(t["x"] + t["z"] * (t["g"] != "c"), [-1, 1]))
    with pytest.raises(od.IdentifiabilityError, match=r"no single, finite .*scale_coef\[g\[T.c"):
        od.mle("y ~ x", table, scale="g", link=link)


def test_the_printed_fit():
    table = simulated()
    table.loc[0, "x"] = np.nan
    fit = od.mle("y ~ x", table)
    for part in ("1 < 2 < 3", "1 dropped: x is missing", f"AIC {fit.aic:.2f}", "coef[x]"):
        assert part in str(fit)


def test_the_likelihood_ratio_of_a_saturated_table_is_the_g_test():
    counts = np.array([[10, 20, 15], [22, 12, 9], [7, 7, 19]])
    table = pd.DataFrame({"g": np.repeat(list("abc"), 3), "y": [1, 2, 3] * 3, "n": counts.ravel()})
    null = od.mle("y ~ 1", table, weights="n")
    expected = stats.chi2_contingency(counts, lambda_="log-likelihood")
    for cuts in (od.SeparateCuts("g"), od.VaryingCuts("g")):
        full = od.mle("y ~ 1", table, weights="n", cuts=cuts)
        test = null.compare(full)
        assert test == full.compare(null)
        assert_allclose([test.statistic, test.p_value, test.df], expected[:3], rtol=1e-7)


@pytest.mark.parametrize(
    ("smaller", "larger", "df"),
    [
        (("y ~ x", {}), ("y ~ x * g", {}), 4),
        (("y ~ dose", {}), ("y ~ C(dose)", {}), 2),
        (("y ~ dose", {}), ("y ~ mo(dose)", {}), 2),
        (("y ~ x", {}), ("y ~ x", {"scale": "g"}), 2),
        (("y ~ x + g", {}), ("y ~ x", {"cuts": od.SeparateCuts("g")}), 6),
        (("y ~ x + dose", {}), ("y ~ x", {"cuts": od.SeparateCuts("dose")}), 11),
        (
            ("y ~ x", {"cuts": od.SeparateCuts("dose")}),
            ("y ~ x + z", {"cuts": od.SeparateCuts("dose")}),
            1,
        ),
        (("y ~ x", {"cuts": od.EquidistantCuts()}), ("y ~ x", {}), 2),
    ],
)
def test_nested_fits_compare(smaller, larger, df):
    small, large = (od.mle(formula, simulated(), **more) for formula, more in (smaller, larger))
    assert small.compare(large).df == df


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ z + g", {}, "only the smaller model uses 'x'"),
        ("y ~ I(x * x) + g", {}, "cannot form the smaller one's location"),
        ("y ~ x + g", {"link": "probit"}, "own link"),
        ("y ~ x * g", {"cuts": od.EquidistantCuts()}, "spaced more freely"),
        ("y ~ z", {}, "same number of parameters"),
    ],
)
def test_other_fits_do_not(formula, options, message):
    with pytest.raises(od.OrdinalisError, match=message):
        od.mle("y ~ x", simulated()).compare(od.mle(formula, simulated(), **options))


def test_different_data_do_not_compare():
    table = simulated()
    for other in (table.iloc[1:], table.assign(x=table["z"])):
        with pytest.raises(od.DataError, match="different data"):
            od.mle("y ~ x", table).compare(od.mle("y ~ x + g", other))
