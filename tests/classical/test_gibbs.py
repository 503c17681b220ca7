from dataclasses import replace

import numba
import numpy as np
import pandas as pd
import pytest
from monte_carlo import FALSE_ALARM, assert_mean, assert_same_distribution
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from workloads import MODELS

import ordinalis as od
from ordinalis.inference.gibbs.chains import GibbsChains
from ordinalis.inference.gibbs.truncated import truncated_normal

UPDATES = ["collapsed", "uniform"]
MOVIES = MODELS["movies"][2]


def simulated(rows=40, seed=0):
    rng = np.random.default_rng(seed)
    x, group = rng.normal(size=rows), rng.integers(0, 3, rows)
    latent = 0.6 * x + 0.4 * group + rng.normal(size=rows)
    columns = {"x": x + 5, "g": np.array(list("abc"))[group], "n": 1}
    return pd.DataFrame(columns).assign(y=np.digitize(latent, [-0.5, 0.3, 0.8, 1.5]) + 1)


def movies(shared, divisor):
    wide = pd.read_csv(shared / "data" / "movies.csv").rename(columns={"Descrip": "movie"})
    table = wide.melt("movie", [f"n{k}" for k in range(1, 6)], "stars", "n")
    return table.assign(stars=table["stars"].str[1].astype(int), n=(table["n"] / divisor).round())


def assert_same_posterior(model, sampler, draws=2000):
    gibbs, nuts = (model.fit(sampler=each, seed=1, draws=draws) for each in (sampler, od.NUTS()))
    assert gibbs.diagnose().ok
    assert gibbs.draws.variables == nuts.draws.variables
    assert_same_distribution(gibbs.draws.samples.values, nuts.draws.samples.values)


@pytest.fixture(scope="module")
def truncated_draws():
    @numba.njit
    def fill(rng, lower, upper, out):
        for i in range(len(out)):
            out[i] = truncated_normal(rng, lower, upper)
        return out

    return lambda *bounds: fill(np.random.default_rng(1), *map(float, bounds), np.empty(40_000))


@pytest.mark.parametrize(
    "bounds",
    [
        (-np.inf, np.inf),
        (-0.5, 1.2),
        (-1, 3),
        (0.2, np.inf),
        (0.1, 1.9),
        (1, 1.5),
        (-3, -1),
        (40, 40.01),
        (-np.inf, -40),
        (1e3, np.inf),
    ],
)
def test_truncated_normals_are_exact(truncated_draws, bounds):
    draws = truncated_draws(*bounds)
    assert bounds[0] <= draws.min() and draws.max() <= bounds[1]
    assert stats.kstest(draws, stats.truncnorm(*bounds).cdf).pvalue > FALSE_ALARM


@pytest.mark.parametrize("update", UPDATES)
@pytest.mark.parametrize("counts", [(5, 0, 3, 2), (0, 4, 3, 2)])
def test_shares_are_exactly_dirichlet(update, counts):
    table = pd.DataFrame({"y": [1, 2, 3, 4], "n": counts})
    options = {"weights": "n", "levels": [1, 2, 3, 4], "link": "probit", "seed": 1}
    options["priors"] = {"cut": od.InducedDirichlet(1)}
    fit = od.fit("y ~ 1", table, sampler=od.Gibbs(update), draws=2000, **options)
    alpha = np.add(counts, 1)
    exact = stats.beta(alpha, alpha.sum() - alpha)
    for power in (1, 2):
        for values, moment in zip(
            fit.draws.samples.values["baseline"], exact.moment(power), strict=True
        ):
            assert_mean(values**power, moment)


# Few answers and strong priors, so that a prior applied wrongly would show.
MODELS = {
    "defaults": ("y ~ x + g", {}),
    "induced": ("y ~ x + g", {"priors": {"cut": od.InducedDirichlet([9, 2, 1, 3, 5])}}),
    "normal cuts": ("y ~ x", {"priors": {"cut": od.Normal(1, 0.7), "coef": od.Flat()}}),
    "free with scales": ("y ~ x + g", {"scale": "g"}),
    "intercepts": ("y ~ x + g", {"scale": "g", "cuts": od.PinnedCuts()}),
    "levels": ("y ~ 0 + g + x", {"scale": "0 + g", "cuts": od.PinnedCuts()}),
    "pinned with priors": (
        "y ~ 0 + g + x",
        {
            "scale": "0 + g",
            "cuts": od.PinnedCuts(),
            "priors": {
                "cut": od.InducedDirichlet([1, 6, 2, 3, 1]),
                "coef": od.Normal(1, 0.5),
                "scale_coef": od.GammaPrecision(3, 2),
            },
        },
    ),
}


@pytest.mark.parametrize("update", UPDATES)
@pytest.mark.parametrize("name", MODELS)
def test_agrees_with_nuts(name, update):
    formula, options = MODELS[name]
    model = od.Model(formula, simulated(), link="probit", **options)
    assert_same_posterior(model, od.Gibbs(update))


@pytest.mark.parametrize("update", UPDATES)
def test_ranges_agree_with_nuts(update):
    table = simulated().astype({"y": str})
    table.loc[::3, "y"] = table["y"][::3].replace({"2": "2 or 3", "3": "2 or 3", "5": "4 or 5"})
    model = od.Model("y ~ x", table, link="probit", levels=[1, 2, 3, 4, 5])
    assert_same_posterior(model, od.Gibbs(update))


@pytest.mark.parametrize("cuts", [od.FreeCuts(), od.PinnedCuts()])
def test_a_sparse_scale_agrees_with_nuts(cuts):
    table = simulated().assign(y=lambda t: 2 * t["y"])
    model = od.Model("y ~ x", table, link="probit", levels=list(range(1, 12)), cuts=cuts)
    assert_same_posterior(model, od.Gibbs())


@pytest.mark.parametrize("update", UPDATES)
@pytest.mark.parametrize("used", [(0, 9, 10, 24), (3, 4, 12, 15)])
def test_the_shares_of_many_unused_levels_are_exactly_dirichlet(update, used):
    table = pd.DataFrame({"y": used, "n": [4, 2, 6, 3]})
    options = {"weights": "n", "levels": list(range(25)), "link": "probit", "seed": 1}
    fit = od.fit("y ~ 1", table, sampler=od.Gibbs(update), **options)
    assert fit.diagnose().ok
    assert (np.diff(fit.draws["cut"], axis=0) >= 0).all()
    alpha = np.bincount(used, table["n"], 25) + 1 / 25
    exact = np.random.default_rng(2).dirichlet(alpha, (4, 1000)).transpose(2, 0, 1)
    assert np.median(exact[1]) < 1e-8  # and a third of its draws are below 1e-12
    assert_same_distribution({"p": fit.draws.samples.values["baseline"]}, {"p": exact})


def test_unused_levels_within_ranges_agree_with_nuts():
    labels = {1: "1", 2: "3 or 4", 3: "4 or 5", 4: "8", 5: "9"}
    table = simulated().assign(y=lambda t: t["y"].map(labels))
    model = od.Model("y ~ x", table, link="probit", levels=list(range(1, 12)))
    assert_same_posterior(model, od.Gibbs(), draws=1000)


def test_a_predictor_far_from_zero_agrees_with_nuts():
    table = simulated(200).assign(x=lambda t: t["x"] + 1e9)
    assert_same_posterior(od.Model("y ~ x + g", table, link="probit"), od.Gibbs())


def test_movies_agree_with_nuts(shared):
    assert_same_posterior(od.Model("stars ~ 0 + movie", movies(shared, 50), **MOVIES), od.Gibbs())


def test_only_the_collapsed_update_moves_the_cuts_of_all_movies(shared):
    model = od.Model("stars ~ 0 + movie", movies(shared, 1), **MOVIES)
    for update, cuts, within in (
        ("uniform", [2.5, 3.5], 0.05),
        ("collapsed", [2.248, 3.096], 0.02),
    ):
        with pytest.warns(od.CheckWarning):
            fit = model.fit(sampler=od.Gibbs(update, warmup=10), chains=2, draws=30, seed=1)
        assert_allclose(fit.draws["cut"][1:3].mean(axis=1), cuts, atol=within)
        kinds = [problem.kind for problem in fit.diagnose().problems]
        assert ("slow_cuts" in kinds) == (update == "uniform")


def test_slow_cuts_are_caught_even_in_one_chain_that_starts_near_the_answer():
    table = pd.DataFrame({"y": [1, 2, 3], "n": [6000, 9000, 5000]})
    with pytest.warns(od.CheckWarning, match="The cuts barely move"):
        od.fit(
            "y ~ 1",
            table,
            weights="n",
            link="probit",
            sampler=od.Gibbs("uniform"),
            chains=1,
            seed=1,
        )


def test_threads_and_batches_change_no_draw(monkeypatch):
    model = od.Model("y ~ x + g", simulated(), link="probit", scale="g")
    first = model.fit(sampler=od.Gibbs(), seed=3, threads=1).draws["coef"]
    monkeypatch.setattr("ordinalis.inference.gibbs.chains._BATCH_WORK", 50_000)
    assert_array_equal(model.fit(sampler=od.Gibbs(), seed=3, threads=3).draws["coef"], first)


def test_an_interrupt_stops_the_chains():
    def interrupt(*_):
        raise KeyboardInterrupt

    model = od.Model("y ~ x", simulated().assign(n=1000), weights="n", link="probit")
    chains = GibbsChains(model.design, model._target, od.Gibbs(), count=4, seed=1)
    # Left to run, this would take an hour.
    with pytest.raises(KeyboardInterrupt):
        chains.advance(10**6, 1, 2, interrupt, "Sampling", tune=False)


def test_an_improper_posterior_fails_its_checks():
    options = {"levels": [0, 1, 2, 3, 4, 5], "priors": {"cut": od.Flat()}, "check": False}
    with pytest.warns(od.CheckWarning, match=r"cut\[0\|1\]"):
        od.fit("y ~ 1", simulated(), link="probit", sampler=od.Gibbs(), seed=1, **options)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x", {"link": "logit"}, "probit"),
        ("y ~ x", {"family": "adjacent"}, "cumulative"),
        ("y ~ x", {"cuts": od.EquidistantCuts()}, "EquidistantCuts"),
        ("y ~ (1 | g)", {}, "group terms"),
        ("y ~ mo(rank)", {}, "ordered predictors"),
        ("y ~ g", {"scale": "x"}, "only categories"),
        ("y ~ x", {"priors": {"coef": od.Laplace(0, 1)}}, "Laplace"),
        ("y ~ x", {"weights": "many"}, "limit of 2,000,000"),
        ("row ~ x", {}, "limit of 200"),
    ],
)
def test_other_models_are_sent_to_nuts(formula, options, message):
    table = simulated(250).assign(many=10_000, row=range(250), rank=lambda t: t["row"] % 3)
    with pytest.raises(od.OrdinalisError, match=f"{message}.*od.NUTS"):
        od.fit(formula, table, sampler=od.Gibbs(), **{"link": "probit", **options})


def test_a_fractional_count_is_not_rounded():
    design = od.Model("y ~ x", simulated(), link="probit").design
    halved = replace(design, cells=replace(design.cells, count=design.cells.count / 2))
    with pytest.raises(od.OrdinalisError, match=r"cannot be 0\.5"):
        od.Model.from_design(halved).fit(sampler=od.Gibbs())
