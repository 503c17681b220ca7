from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from model_kinds import KINDS, design_of_kind, survey
from monte_carlo import FALSE_ALARM
from numpy.testing import assert_allclose
from scipy import special, stats

import ordinalis as od
from ordinalis.model.assembly import ordinal_target
from ordinalis.model.families.base import FAMILIES
from ordinalis.model.links.base import LINKS
from ordinalis.posterior.fitting import Plan, draw_posterior
from ordinalis.posterior.simulating.prior_draws import draw_prior

TABLE = survey()
CUTS = [-2, -1, 0.5, 2]
MIXED = od.Model("y ~ x + arm + (1 + x | judge)", TABLE)
TRUTH = {"cut": CUTS, "coef": [0.3, 1], "sd_judge": [1, 0.5], "cor_judge[Intercept, x]": 0.4}


def model_of(kind, **options):
    formula, own = KINDS[kind]
    return od.Model(formula, TABLE, **own | options)


def test_prior_cuts_are_ordered_and_give_the_dirichlet_means():
    priors = {"cut": od.InducedDirichlet([1, 2, 7])}
    model = od.Model("y ~ 1", pd.DataFrame({"y": [1, 2, 3] * 10}), priors=priors)
    prior = model.prior_predictive(draws=12_000, seed=1)
    assert prior["cut"].dims == ("chain", "draw", "boundary")
    assert (prior["cut"].diff("boundary") > 0).all()
    shares = np.diff(special.expit(prior["cut"].values[0]), prepend=0, append=1)
    assert_allclose(shares, prior["baseline"][0], atol=1e-12)
    assert_allclose(shares.mean(axis=0), [0.1, 0.2, 0.7], atol=0.008)
    assert (prior["answers"].sum("level") == 30).all()
    for level, alpha in enumerate([1, 2, 7]):
        exact = stats.betabinom(30, alpha, 10 - alpha)
        assert prior["answers"][0, :, level].mean() == pytest.approx(exact.mean(), abs=0.3)
        assert prior["answers"][0, :, level].std() == pytest.approx(exact.std(), rel=0.06)
    assert prior.equals(model.prior_predictive(draws=12_000, seed=1))


UNUSUAL = {
    "coef": od.StudentT(5, 1, 0.5),
    "sd_judge[Intercept]": od.Normal(-1, 1),
    "sd_judge[x]": od.GammaPrecision(4, 3),
    "sd_site": od.StudentT(6, 1, 0.5),
    "cor_judge": od.LKJ(1.5),
    "cut": od.Normal(1, 2),
}


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *((kind, {}) for kind in KINDS if kind not in ("plain", "repeats", "ranges")),
        ("slopes", {"priors": UNUSUAL}),
        ("fixed", {"family": "adjacent", "link": "probit"}),
        ("separate", {"family": "sequential", "link": "cloglog"}),
        ("symmetric", {"family": "adjacent"}),
        ("pinned", {"priors": {"cut": od.InducedDirichlet([1, 2, 3, 1, 1])}, "link": "probit"}),
        ("pinned", {"priors": {"cut": od.Normal(2, 1), "coef": od.Normal(3, 1)}}),
    ],
)
def test_direct_draws_agree_with_the_density_of_the_prior(kind, options):
    design = design_of_kind(kind, **options)
    target = ordinal_target(design)
    target = replace(target, density=replace(target.density, shards=()))
    chains = draw_posterior(target, od.NUTS(), Plan.of(4, 1000, 1, 1), lambda *_: None)
    direct = draw_prior(design, 20_000, 2)
    assert list(direct) == [variable.name for variable in design.variables]
    for name, values in direct.items():
        assert values.shape[:-1] == chains[name].shape[:-1]
        pairs = zip(values.reshape(-1, 20_000), chains[name].reshape(-1, 4000), strict=True)
        for ours, theirs in pairs:
            if np.ptp(theirs) > 0:
                quartiles = np.quantile(ours, [0.1, 0.5, 0.9])
                assert_allclose((theirs[:, None] < quartiles).mean(0), [0.1, 0.5, 0.9], atol=0.06)
            else:
                assert_allclose(ours[:4000], theirs)


def test_correlations_of_three_terms_have_the_lkj_marginal():
    model = od.Model("y ~ 1 + (1 + x + arm | judge)", TABLE, priors={"cor_judge": od.LKJ(0.7)})
    drawn = draw_prior(model.design, 6000, 1)["cor_judge"]
    for i, j in [(1, 0), (2, 0), (1, 2)]:
        assert stats.kstest(drawn[i, j], stats.beta(1.2, 1.2, -1, 2).cdf).pvalue > FALSE_ALARM


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("kind", ["fixed", "symmetric", "pinned"])
def test_tiny_concentrations_give_finite_ordered_cuts(kind, link):
    design = design_of_kind(kind, link=link, priors={"cut": od.InducedDirichlet(0.005)})
    drawn = draw_prior(design, 2000, 1)
    assert np.isfinite(drawn["cut"]).all() and (np.diff(drawn["cut"], axis=0) > 0).all()
    assert_allclose(drawn["baseline"].sum(axis=0), 1)


@pytest.mark.parametrize("family", list(FAMILIES)[1:])
def test_tiny_concentrations_keep_their_means_in_other_families(family):
    model = model_of("fixed", family=family, priors={"cut": od.InducedDirichlet(0.005)})
    prior = model.prior_predictive(2000, seed=1)
    assert_allclose(prior["baseline"].mean(["chain", "draw"]), 0.2, atol=0.04)
    assert (prior["answers"].sum("level") == len(TABLE)).all()


@pytest.mark.parametrize("name", ["cut", "coef", "effect_judge"])
def test_improper_priors_cannot_be_drawn(name):
    model = od.Model("y ~ x + (1 | judge)", TABLE, priors={name: od.Flat()}, check=False)
    with pytest.raises(od.OrdinalisError, match=f"{name}.*improper"):
        model.prior_predictive()


@pytest.mark.parametrize("weights", [None, "n"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_simulated_table_makes_the_same_model(kind, weights):
    model = model_of(kind, weights=weights)
    table = model.simulate(model.prior_predictive(3, seed=1).isel(chain=0, draw=2), seed=1)
    assert table["n"].sum() == TABLE["n"].sum() if weights else len(table) == len(TABLE)
    formula, options = KINDS[kind]
    again = od.Model(formula, table, weights=weights, **options).design
    assert [v.labels for v in again.variables] == [v.labels for v in model.design.variables]
    assert again.priors.describe() == model.design.priors.describe()


@given(st.lists(st.sampled_from([1, 2, 4, 5, 10**9]), min_size=3, max_size=6))
def test_every_row_keeps_its_count(weights):
    table = pd.DataFrame({"y": 1, "x": range(len(weights)), "w": weights})
    model = od.Model("y ~ x", table, levels=[1, 2, 3], weights="w")
    simulated = model.simulate({"cut": [-1, 1], "coef": 0.1}, seed=1)
    assert_allclose(simulated.groupby("x")["w"].sum(), weights)


@pytest.mark.parametrize("each", [1, 15_000])
def test_answers_follow_the_model_in_the_users_labels(each):
    levels, rows = ["poor", "fair", "good"], 15_000 // each
    table = pd.DataFrame({"y": "fair", "arm": ["a", "b"] * rows, "id": range(2 * rows), "n": each})
    model = od.Model("y ~ arm + (1 | id)", table, levels=levels, weights="n", link="probit")
    simulated = model.simulate({"cut": [0, 1], "coef[arm[T.b]]": 0.7, "sd_id": 0}, seed=3)
    assert simulated["y"].cat.categories.tolist() == levels and simulated["id"].dtype == np.int64
    shares = simulated.pivot_table("n", "arm", "y", "sum", observed=False) / 15_000
    assert_allclose(
        shares.cumsum(axis=1).iloc[:, :2], special.ndtr([[0, 1], [-0.7, 0.3]]), atol=0.02
    )


def test_effects_left_out_come_from_their_population():
    table = pd.DataFrame({"y": [0, 1] * 1500, "g": np.repeat(range(1500), 2), "n": 15_000})
    model = od.Model("y ~ (1 | g)", table, weights="n")
    simulated = model.simulate({"cut": [0], "sd_g": 0.8, "effect_g": {7: 3.0}}, seed=1)
    effects = special.logit(simulated.query("y == 1").set_index("g")["n"] / 30_000)
    assert effects[7] == pytest.approx(3, abs=0.15)
    assert effects.drop(7).std() == pytest.approx(0.8, abs=0.07)


def test_pooled_cuts_and_mixed_scales_take_short_forms():
    pooled = od.Model("y ~ 1", TABLE, cuts=od.PooledCuts("judge"))
    table = pooled.simulate({"cut_base": [0, 0, 1, 0, 0], "cut_spread": 1e-6}, seed=1)
    assert (table["y"] == 3).all() and table["y"].cat.categories.tolist() == [1, 2, 3, 4, 5]
    cuts = {"long": [-50, 50, 51, 52], "short": [-50]}
    table = model_of("scales").simulate({"cut": cuts, "coef": 0, "sd_judge": 1}, seed=1)
    assert set(zip(table["form"], table["mixed"], strict=True)) == {("long", "2"), ("short", "yes")}


def test_every_form_of_the_same_parameters_gives_the_same_table():
    draw = MIXED.prior_predictive(2, seed=1).isel(draw=[1])
    expected, one = MIXED.simulate(draw, seed=5), draw.squeeze()
    names = [name for v in MIXED.design.variables for name in v.element_names()]
    numbers = np.concatenate([one[v.name].values.ravel() for v in MIXED.design.variables])
    for form in (
        {name: array.values.tolist() for name, array in one.items()},
        one.isel(column=[1, 0], judge_level=slice(None, None, -1)),
        pd.Series(numbers, names),
        one.drop_vars(["sd_judge", "cor_judge"]),
    ):
        assert MIXED.simulate(form, seed=5).equals(expected)
    assert not MIXED.simulate(draw, seed=6).equals(expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cut": [0, 1]}, "'cut' must be 4 numbers"),
        ({"cut": [0, 2, 1, 3]}, "must increase"),
        ({"cut": [0, 1, 2, np.nan]}, "finite"),
        ({"coef": {"x": 1}}, r"no value for .*coef\[arm\[T.treated\]\]"),
        ({"coef": {"dose": 1}}, "no element 'dose'"),
        ({"coef": 1}, "must be 2 numbers"),
        ({"coef": "big"}, "must be 2 numbers"),
        ({"coefs": 1}, "Did you mean 'coef'"),
        ({"coef[z]": 1}, r"no parameter 'coef\[z\]'"),
        ({"sd_judge": [1, -1]}, "negative"),
        ({"sd_judge": {}}, "no value for .*sd_judge"),
        ({"cor_judge[Intercept, x]": 1.2}, "correlation matrix"),
        ({"effect_judge[a, x]": 1}, r"effect_judge\[a, Intercept\]"),
    ],
)
def test_wrong_parameters_are_named(change, message):
    assert len(MIXED.simulate(TRUTH)) == len(TABLE)
    with pytest.raises(od.OrdinalisError, match=message):
        MIXED.simulate(TRUTH | change)


def test_many_draws_are_refused():
    with pytest.raises(od.OrdinalisError, match="many draws"):
        MIXED.simulate(MIXED.prior_predictive(2))
    with pytest.raises(od.OrdinalisError, match="must be a dict"):
        MIXED.simulate([1, 2])
