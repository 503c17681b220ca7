import json
import pickle

import clmm
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import optimize, special, stats

import ordinalis as od
from ordinalis.tasks.mle.groups.effects import Effects
from ordinalis.tasks.mle.groups.marginal import Marginal
from ordinalis.tasks.mle.groups.precision import Precision


def simulated(groups=30, size=12, sd=1.2, slope_sd=0.0, seed=0):
    rng, rows = np.random.default_rng(seed), groups * size
    g = np.repeat(np.arange(groups), size)
    table = pd.DataFrame({"g": g, "h": rng.integers(9, size=rows), "k": rng.integers(2, size=rows)})
    table["x"], table["z"] = rng.normal(size=(2, rows))
    effects = rng.normal(size=(2, groups))[:, g]
    latent = sd * effects[0] + table["x"] * (0.8 + slope_sd * effects[1]) + 0.2 * (table["h"] - 4)
    return table.assign(y=np.digitize(latent + rng.logistic(size=rows), [-1.2, 0, 1.2]) + 1)


@pytest.mark.parametrize("name", clmm.CASES)
def test_agrees_with_clmm(name):
    case, theirs = clmm.CASES[name], json.loads(clmm.REFERENCE.read_text())[name]
    if case.link == "cauchit":
        # clmm ends the scale at 1e5, past which this link still has some probability.
        del theirs["log_likelihood"]
    differences = clmm.differences(clmm.ours(case, clmm.table(case.data)), theirs)
    assert max(differences.values()) < 1e-3, differences


@pytest.mark.parametrize(("name", "nodes"), [("wine_laplace", 1), ("wine_quadrature", None)])
def test_wine(shared, name, nodes):
    theirs = json.loads((shared / "reference" / "classical.json").read_text())[name]
    fit = od.mle(theirs["formula"], shared / "data" / "wine.csv", nodes=nodes)
    expected = pd.DataFrame(theirs["estimates"]).T[["estimate", "se"]]
    assert_allclose(fit.estimates[["estimate", "se"]][:-1], expected, atol=1e-3)
    sd = fit.estimates.loc["sd_judge[Intercept]", "estimate"]
    expected = [theirs["sd"]["judge"], theirs["log_likelihood"]]
    assert_allclose([sd, fit.log_likelihood], expected, rtol=0, atol=1e-3)


@pytest.mark.parametrize(
    ("link", "noise"), [("cloglog", stats.gumbel_l), ("cauchit", stats.cauchy)]
)
def test_the_likelihood_is_the_integral_or_its_expansion(link, noise):
    table, grid = simulated(groups=8, size=40), np.linspace(-8, 8, 1601)
    for nodes in (1, 60):
        fit = od.mle("y ~ x + (1 | g)", table, link=link, nodes=nodes)
        *cuts, coef, sd = fit.estimates["estimate"]
        edges, expected = np.r_[-np.inf, cuts, np.inf], 0.0
        for _, own in table.groupby("g"):
            upper, lower = (edges[own["y"] - i] - coef * own["x"].to_numpy() for i in (0, 1))

            def density(u, upper=upper, lower=lower, sd=sd):
                shift = sd * np.reshape(u, (-1, 1))
                chance = noise.cdf(upper - shift) - noise.cdf(lower - shift)
                return np.log(chance.clip(1e-300)).sum(axis=1) + stats.norm.logpdf(u)

            if nodes > 1:
                expected += special.logsumexp(density(grid)) + np.log(grid[1] - grid[0])
                continue
            near = grid[density(grid).argmax()] + np.array([-0.01, 0.01])
            mode = optimize.brentq(lambda u: np.diff(density([u - 1e-5, u + 1e-5]))[0], *near)
            heights = density(mode + np.array([-1e-3, 0, 1e-3]))
            expected += heights[1] + np.log(2 * np.pi / (-np.diff(heights, 2)[0] / 1e-6)) / 2
        assert fit.log_likelihood == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("groups", "nodes"),
    [("(1 | g)", 3), ("(0 + x | g)", 6), ("(1 + x | g) + (1 + z || h)", 1)],
)
@pytest.mark.parametrize(
    "options",
    [
        {"scale": "z", "link": "probit"},
        {"family": "sequential"},
        {"family": "adjacent", "cuts": od.SeparateCuts("k")},
        {"cuts": od.VaryingCuts("z")},
        {"cuts": od.PinnedCuts()},
    ],
)
def test_the_gradient_matches_differences(groups, nodes, options):
    table = simulated(10, 8).astype({"y": str})
    table.loc[::9, "y"] = "2 or 3"
    design = od.Model(f"y ~ x + {groups}", table, levels=[1, 2, 3, 4], **options).design
    marginal, rng = Marginal(design, Effects(design)), np.random.default_rng(1)
    marginal.nodes = nodes
    start = np.r_[marginal.target.start, marginal.effects.start]
    point, direction = start + rng.normal(0, 0.1, len(start)), rng.normal(size=len(start))
    behind, ahead = marginal.evaluate(point + np.outer([-1e-5, 1e-5], direction))[0]
    assert marginal.at(point)[1] @ direction == pytest.approx((ahead - behind) / 2e-5, abs=1e-3)


@settings(max_examples=12)
@given(st.lists(st.integers(1, 60), min_size=1, max_size=3), st.integers(60, 900))
def test_the_selected_inverse_is_that_of_the_dense_matrix(sizes, cells):
    rng, size = np.random.default_rng(cells), sum(sizes)
    levels = np.column_stack([rng.permutation(cells) % each for each in sizes])
    index = levels + np.cumsum(sizes) - sizes
    rows, weight, dense = rng.normal(size=index.shape), rng.random(cells), np.zeros((cells, size))
    np.put_along_axis(dense, index, rows, axis=1)
    matrix, precision = np.eye(size) + dense.T * weight @ dense, Precision(index, size)
    assert precision.factorise(rows, weight)
    assert precision.log_determinant == pytest.approx(np.linalg.slogdet(matrix)[1])
    expected = np.take_along_axis(dense @ np.linalg.inv(matrix), index, axis=1)
    assert_allclose(precision.inverse_times(rows), expected, atol=1e-10)


def test_the_default_takes_as_many_nodes_as_small_groups_need():
    table = simulated(groups=300, size=2, sd=4)
    default, exact, few = (od.mle("y ~ x + (1 | g)", table, nodes=n) for n in (None, 128, 3))
    allowed = 0.005 * exact.estimates["se"]
    assert ((default.estimates - exact.estimates)["estimate"].abs() < allowed).all()
    assert ((few.estimates - exact.estimates)["estimate"].abs() > allowed).any()


def test_counts_equal_repeated_rows():
    table = simulated().assign(n=lambda t: 1 + t["h"] % 3)
    weighted = od.mle("y ~ x + (1 | g)", table, weights="n")
    repeated = od.mle("y ~ x + (1 | g)", table.loc[table.index.repeat(table["n"])])
    assert_frame_equal(weighted.estimates, repeated.estimates, rtol=1e-4)


def test_a_slope_on_years_is_the_same_model():
    table = simulated(size=20, slope_sd=1).assign(year=lambda t: 2000 + 5 * t["x"])
    plain, years = (od.mle(f"y ~ {x} + (1 + {x} | g)", table) for x in ("x", "year"))
    assert years.log_likelihood == pytest.approx(plain.log_likelihood, abs=1e-6)
    assert_allclose(5 * years.estimates.loc["sd_g[year]"], plain.estimates.loc["sd_g[x]"], 1e-3)


def test_an_ordered_predictor_finds_its_direction():
    fit = od.mle("y ~ x + mo(o) + (1 | g)", simulated().assign(o=lambda t: 2 - t["h"] // 3))
    assert fit.summary().filter(like="mo(o)", axis=0)["z"].min() < -1


@pytest.mark.parametrize("groups", ["(1 | g)", "(1 + x | g)"])
def test_identical_groups_have_an_sd_of_zero(groups):
    table = pd.concat([simulated(1, 60).assign(g=g) for g in range(6)])
    fit, plain = od.mle(f"y ~ x + {groups}", table), od.mle("y ~ x", table)
    sd = fit.estimates.loc["sd_g[Intercept]"]
    assert sd["estimate"] == 0 and sd[1:].isna().all() and fit.diagnose().ok
    assert "boundary" in fit.notes[0] and (fit.group_effects["estimate"] == 0).all()
    assert_frame_equal(fit.estimates[:4], plain.estimates, rtol=1e-3, atol=1e-4)
    assert fit.compare(plain).p_value == 1
    assert_allclose(fit.predict(table[:2])["mean"], plain.predict(table[:2])["mean"], atol=1e-5)


def test_likelihood_ratios_allow_for_the_boundary():
    table = simulated(slope_sd=0.8)
    terms = ("", "+ (1 | g)", "+ (1 + x | g)", "+ z + (1 | g)")
    none, intercepts, slopes, wider = (od.mle(f"y ~ x {each}", table) for each in terms)
    test = intercepts.compare(none)
    assert test.p_value == pytest.approx(stats.chi2.sf(test.statistic, 1) / 2, abs=0)
    test, laplace = slopes.compare(intercepts), od.mle("y ~ x + (1 | g)", table, nodes=1)
    assert test.statistic == pytest.approx(2 * (slopes.log_likelihood - laplace.log_likelihood))
    assert test.p_value == pytest.approx(stats.chi2.sf(test.statistic, [1, 2]).mean(), abs=0)
    test = wider.compare(intercepts)
    assert test.p_value == pytest.approx(stats.chi2.sf(test.statistic, 1))
    for other in ("y ~ x + z + k + (1 | h)", "y ~ x + z + (0 + x | g)"):
        with pytest.raises(od.OrdinalisError, match="special case"):
            intercepts.compare(od.mle(other, table))


def test_predictions():
    fit = od.mle("y ~ x + (1 | g)", simulated(), interval=0.8)
    *cuts, coef, sd = fit.estimates["estimate"]
    effect = fit.group_effects.loc["effect_g[3, Intercept]"]

    def chance(g, groups, **options):
        return fit.predict({"x": [0.5], "g": [g]}, groups, at_least=3, **options).iloc[0]

    location = 0.5 * coef - cuts[1]
    averaged = stats.norm(location, sd).expect(special.expit)
    assert chance(3, "typical")["mean"] == pytest.approx(special.expit(location))
    assert chance(3, "fitted")["mean"] == pytest.approx(special.expit(location + effect.iloc[0]))
    assert chance(3, "population")["mean"] == pytest.approx(averaged, abs=1e-4)
    assert chance(99, "fitted")["mean"] == pytest.approx(averaged, abs=0.02)
    # At x = 0 the log odds are minus a cut, whose interval is known.
    ends = fit.predict({"x": [0.0]}, "typical", at_most=2).iloc[0][["lower", "upper"]]
    cut = fit.estimates.iloc[1]
    assert_allclose(special.logit(ends.to_numpy(float)), cut[2:], atol=0.15 * cut["se"])
    width = np.ptp(special.logit(chance(3, "fitted")[["lower", "upper"]].to_numpy(float)))
    assert width == pytest.approx(effect["upper"] - effect["lower"], rel=0.25)


def test_a_fit_is_saved_copied_and_reported(tmp_path):
    table = simulated(slope_sd=1).assign(g=lambda t: "<b>$" + t["g"].astype(str))
    fit = od.mle("y ~ x + (1 + x | g) + (1 | h)", table, interval=0.9)
    fit.save(tmp_path / "saved")
    for copy in (od.load(tmp_path / "saved"), pickle.loads(pickle.dumps(fit))):
        assert str(copy) == str(fit) and "5%" in str(copy) and "97.5%" not in str(copy)
        assert_frame_equal(copy.group_effects, fit.group_effects)
        assert_frame_equal(copy.predict(table[:3]), fit.predict(table[:3]))
    fit.report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "90% Wald" in page and "Laplace" in page and "Bayesian" not in page


@pytest.mark.parametrize(
    ("groups", "options", "message"),
    [
        ("(1 + x | g)", {"nodes": 5}, "Leave out `nodes`"),
        ("(1 | g)", {"nodes": 0}, "nodes must be"),
        ("(1 | g)", {"nodes": 500}, "at most 128"),
        ("(1 | g)", {"interval": 95}, "interval must be"),
        ("(1 | g)", {"clusters": "h"}, "survey's design"),
        ("(1 | row)", {}, "each group has one answer"),
        ("(1 | one)", {}, "only one group"),
        ("(1 | answer)", {}, "no group gives two different answers"),
        ("(1 + x + I(2 * x) | g)", {}, "Collinear"),
        ("(1 + odd | g)", {}, "varies within groups"),
        ("(1 | g) + (1 | copy)", {}, "flat"),
    ],
)
def test_refusals(groups, options, message):
    table = simulated(sd=2).assign(row=lambda t: t.index, one="a", answer=lambda t: t["y"])
    table = table.assign(odd=table["g"] % 2, copy=table["g"])
    with pytest.raises(od.OrdinalisError, match=message):
        od.mle(f"y ~ x + {groups}", table, **options)


def test_too_many_crossed_effects_are_refused():
    rng = np.random.default_rng(1)
    table = {name: rng.integers(size, size=30_000) for name, size in (("g", 4500), ("h", 4400))}
    with pytest.raises(od.DataError, match="limit of 4,000"):
        od.mle("y ~ (1 | g) + (1 | h)", table | {"y": rng.integers(3, size=30_000)})


@pytest.mark.parametrize(
    ("name", "design"),
    [
        ("schools", {"clusters": "district"}),
        ("election", {"strata": "province", "levels": ["not", "notvery", "somewhat", "very"]}),
    ],
)
def test_a_survey_agrees_with_svyolr(shared, name, design):
    theirs = json.loads((shared / "reference" / "classical.json").read_text())[name]
    path = shared / "data" / f"{name}.csv"
    fit = od.mle(theirs["formula"], path, survey_weights="weight", **design)
    expected = pd.DataFrame(theirs["regression"]).T[["estimate", "se"]]
    expected = expected.sort_index(key=lambda names: ~names.str.contains(r"\|"), kind="stable")
    assert_allclose(fit.estimates[["estimate", "se"]], expected, rtol=1e-3)
    assert "t with" in str(fit) and fit.json_fields()["aic"] is None


def test_the_sandwich_of_one_share_is_that_of_its_clusters():
    table = simulated().assign(y=lambda t: t["y"] > 2)
    fit, shares = od.mle("y ~ 1", table, clusters="g"), table.groupby("g")["y"].mean()
    se = shares.sem() / (shares.mean() * (1 - shares.mean()))
    estimate, found, _, upper = fit.estimates.iloc[0]
    assert_allclose([found, upper - estimate], [se, stats.t.ppf(0.975, 29) * se], rtol=1e-5)
    with pytest.raises(od.OrdinalisError, match="survey"):
        fit.compare(fit)


def test_another_interval_can_be_asked_for_afterwards():
    formula, table = "y ~ x + (1 + x | g)", simulated(slope_sd=0.7)
    fit = od.mle(formula, table)
    assert_frame_equal(fit.summary(interval=0.8), od.mle(formula, table, interval=0.8).summary())
    with pytest.raises(od.DataError, match=r"no column 'g'.*groups=.population"):
        fit.predict({"x": [0.0]})


def test_a_vague_correlation_is_not_printed_as_a_perfect_one(shared):
    fit = od.mle("rating ~ temp + contact + (1 + temp | judge)", shared / "data" / "wine.csv")
    line = next(line for line in str(fit).splitlines() if line.startswith("cor_judge"))
    assert fit.estimates["se"].iloc[-1] > 10 and " 0.65 " in line
