"""`od.fit` under a survey's design, and predictions averaged over a population."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import ordinalis as od

DESIGN = {"survey_weights": "w", "strata": "h", "clusters": "c"}
REFERENCE = Path(__file__).parents[2] / "benchmarks" / "reference" / "survey_designs.json"


@pytest.fixture(scope="module")
def poll():
    rng = np.random.default_rng(1)
    cluster = np.repeat(range(200), 12)
    x, region = rng.integers(0, 2, len(cluster)), cluster % 8
    latent = x + 0.3 * region + rng.normal(size=200)[cluster] + rng.logistic(size=len(x))
    weight = rng.uniform(0.5, 1.5, len(x)) * (1 + x)
    columns = {"x": x, "region": region, "c": cluster, "h": cluster % 4, "w": weight}
    return pd.DataFrame(columns).assign(y=np.digitize(latent, [0, 1.5, 3]))


@pytest.fixture(scope="module")
def fit(poll):
    return od.fit("y ~ x + (1 | region)", poll, **DESIGN, seed=1)


def test_a_share_has_the_mean_and_error_of_its_ratio_estimate(poll):
    shares = od.fit("y ~ 1", poll, **DESIGN, draws=4000, seed=1).summary("baseline")
    chosen, weight = pd.get_dummies(poll.y).astype(float), poll.w / poll.w.sum()
    estimate = weight @ chosen
    totals = (chosen - estimate).mul(weight, axis=0).groupby([poll.h, poll.c]).sum()
    error = np.sqrt(50 * totals.groupby(level=0).var().sum())
    assert (np.abs(shares["mean"].to_numpy() - estimate) < error / 5).all()
    assert_allclose(shares["sd"], error, rtol=0.1)


@pytest.mark.parametrize("name", ["election", "schools"])
def test_real_surveys_match_the_survey_package(shared, name):
    known = json.loads(REFERENCE.read_text())[name]
    path, options = shared / "data" / f"{name}.csv", {**known["options"], "seed": 1, "draws": 8000}
    answer = known["formula"].split()[0]
    shares = od.survey(path, items=[answer], **options).shares
    found = {
        "regression": od.fit(known["formula"], path, **options).summary(["coef", "cut"]),
        "share": shares.assign(sd=(shares.upper - shares.lower) / 3.92),
    }
    for kind, table in found.items():
        estimate, error = np.transpose(known[kind])
        assert (np.abs(table["mean"] - estimate) < error / 3).all()
        assert_allclose(table["sd"], error, rtol=0.2)


def test_copies_of_a_respondent_in_one_cluster_add_nothing():
    rng = np.random.default_rng(2)
    x = rng.normal(size=400)
    once = pd.DataFrame({"x": x, "y": np.digitize(x + rng.logistic(size=400), [-1, 1]), "c": x})
    copied = od.fit("y ~ x", pd.concat([once] * 9), clusters="c", draws=4000, seed=1)
    single = od.fit("y ~ x", once.assign(w=1), survey_weights="w", draws=4000, seed=1)
    # The single fit keeps the model's variance where its scores vary less than the model expects.
    assert_allclose(copied.summary()["sd"], single.summary()["sd"], rtol=0.1)
    assert "effective sample size 399 of 3,600 answers; design effect 9.02" in str(copied)


def test_clusters_are_not_taken_for_misfit_or_for_unequal_odds():
    rng = np.random.default_rng(3)
    x = np.arange(300) % 2
    once = pd.DataFrame({"x": x, "y": np.digitize(x + rng.logistic(size=300), [-1, 0, 1, 2])})
    copied = pd.concat([once.assign(c=range(300))] * 100)
    single, clustered = od.fit("y ~ x", once, seed=1), od.fit("y ~ x", copied, clusters="c", seed=1)
    assert clustered.check_model().ok
    first, second = (each.proportional_odds().table for each in (single, clustered))
    assert_allclose(np.log(second.p_value), np.log(first.p_value), rtol=0.4, atol=0.1)
    assert_allclose(*(np.log(t.upper / t.lower) for t in (first, second)), rtol=0.25)


def test_freed_cuts_keep_the_design(poll):
    fit = od.fit("y ~ x", poll.assign(x=poll.c % 2), clusters="c", draws=2000, seed=1)
    found = fit.contrast_draws("x", at_least=3, proportional=False)
    by_cluster = (poll.y == 3).groupby(poll.c).mean()
    error = np.sqrt(by_cluster.groupby(by_cluster.index % 2).var().sum() / 100)
    assert found.std() == pytest.approx(error, rel=0.15)


def test_group_effects_are_never_narrower_than_without_a_design(poll):
    small = poll[poll.c < 60]
    plain = od.fit("y ~ x + (1 | c)", small, seed=1).summary("effect_c")
    designed = od.fit("y ~ x + (1 | c)", small, clusters="c", seed=1).summary("effect_c")
    # Sixty clusters give the design's variance to about a fifth, so the effects may widen by that.
    assert 0.95 < (designed.sd / plain.sd).mean() < 1.5


def test_a_saved_fit_keeps_its_design(fit, tmp_path):
    fit.save(tmp_path / "a.fit")
    loaded = od.load(tmp_path / "a.fit")
    assert str(loaded) == str(fit) and "4 strata of h; 200 clusters of c" in str(loaded)
    assert loaded.contrast("x").equals(fit.contrast("x"))
    assert "weighted by w" in str(loaded.contrast("x"))


def test_what_needs_independent_answers_is_refused(fit, poll):
    for call in (
        fit.loo,
        fit.prior_sensitivity,
        lambda: fit.to_datatree(log_likelihood=True),
        lambda: od.compare({"a": fit, "b": fit}),
        lambda: od.Model("y ~ 1", poll, **DESIGN).simulate({"cut": [0, 1, 2]}),
    ):
        with pytest.raises(od.OrdinalisError, match="independent and equally weighted"):
            call()
    with pytest.raises(od.OrdinalisError, match="takes no survey weights"):
        od.fit("y ~ 1", poll, link="probit", sampler=od.Gibbs(), **DESIGN)
    with pytest.raises(od.DataError, match="as `survey_weights`"):
        od.fit("y ~ 1", poll, weights="w")
    assert "log_likelihood" not in fit.to_datatree()


def test_a_population_is_averaged_within_each_draw(fit):
    table = pd.DataFrame({"x": [0, 1, 0, 1], "region": [1, 1, 5, 5], "n": [10, 30, 0, 60]})
    table["half"], drawn = ["north", "north", "south", "south"], fit.posterior
    effect = drawn["effect_region"].sel(region_level=["1", "1", "5", "5"]).to_numpy()[..., 0]
    location = effect + drawn["coef"].to_numpy() * table.x.to_numpy()
    top = expit(location - drawn["cut"].to_numpy()[..., -1:]).reshape(-1, 4)
    for by, weights in [(None, [[0.1, 0.3, 0, 0.6]]), ("half", [[0.25, 0.75, 0, 0], [0, 0, 0, 1]])]:
        expected, asked = top @ np.transpose(weights), {"population": table, "weights": "n"}
        found = fit.predict(**asked, by=by, at_least=3)
        assert_allclose(found["mean"], expected.mean(axis=0))
        assert_allclose(found[["lower", "upper"]].T, np.quantile(expected, [0.025, 0.975], axis=0))
        levels = fit.predict_draws(**asked, by=by)
        assert_allclose(levels.sel(level="3").to_numpy().reshape(expected.shape), expected)
    assert list(found) == ["half", "quantity", "mean", "lower", "upper"]


def test_without_a_population_the_data_are_averaged_with_their_weights(fit, poll):
    for by in ([], "x"):
        assert_allclose(
            fit.predict(by=by)["mean"], fit.predict(population=poll, weights="w", by=by)["mean"]
        )


def test_new_groups_of_a_population_are_named(fit):
    found = fit.predict(population={"x": [0, 1], "region": [1, "Atlantis"]})
    assert "1 value of region (Atlantis)" in str(found)
    with pytest.raises(od.OrdinalisError, match="as `population` alone"):
        fit.predict({"x": [0], "region": [1]}, by="x")
