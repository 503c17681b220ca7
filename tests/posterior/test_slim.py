"""Slim fits, and the scores of answers that were held out."""

import copy
import json
import zipfile

import numpy as np
import pytest
from model_kinds import KINDS, design_of, design_of_kind, fit_with, survey
from numpy.testing import assert_allclose

import ordinalis as od
from ordinalis.posterior.core.cases import Cases
from ordinalis.posterior.core.parameters import Parameters
from ordinalis.posterior.saving.stored_encoding import pack_encoding, unpack_encoding

LEARNERS = (
    "y ~ poly(x, 2) * arm + bs(n, df=4) + C(dose, contr.poly) + offset(center(x)) + s(x, bs='tp')",
    "y ~ cr(x, df=3, constraints='center') + scale(n) + I(site == 'east') + (x || judge:site)",
)


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(1)
    rows = survey(600).assign(income=rng.lognormal(10, 1, 600))
    return rows.assign(person=[f"Person-{number}" for number in rng.integers(50, size=600)])


@pytest.fixture(scope="module")
def fit(table):
    return od.fit("y ~ arm + s(income) + (1 | site) + (1 | person)", table, seed=1)


def through_json(encoding):
    details, arrays = pack_encoding(encoding)
    return json.loads(json.dumps(details, default=np.generic.item)), arrays


@pytest.mark.parametrize("kind", [*KINDS, *LEARNERS])
def test_a_stored_encoding_predicts_exactly_as_it_did(kind):
    fit = fit_with(design_of_kind(kind) if kind in KINDS else design_of(kind, survey()))
    restored = Parameters(unpack_encoding(*through_json(fit.design.encoding)), fit.draws, 1)
    new = survey()[::9].assign(judge="new")
    for groups in ("fitted", "population"):
        found, expected = (Cases.of_table(p, new, groups) for p in (restored, fit.parameters))
        assert np.array_equal(found.probabilities(), expected.probabilities())


def test_a_file_can_name_no_other_class(fit):
    details, arrays = through_json(fit.design.encoding)
    details["learnt"][0]["class"] = "Call"
    with pytest.raises(ValueError, match="unknown part"):
        unpack_encoding(details, arrays)


def test_a_slim_file_is_small_and_predicts_within_its_monte_carlo_error(fit, table, tmp_path):
    fit.save(tmp_path / "full.fit")
    fit.save(tmp_path / "slim.fit", slim=True)
    assert (tmp_path / "slim.fit").stat().st_size < (tmp_path / "full.fit").stat().st_size / 8
    slim = od.load(tmp_path / "slim.fit")
    found, full = (each.predict_draws(table[:5], of="mean") for each in (slim, fit))
    error = full.std(["chain", "draw"]) / 400**0.5
    assert (abs(found.mean(["chain", "draw"]) - full.mean(["chain", "draw"])) < 5 * error).all()
    sampled = [variable.name for variable in fit.draws.variables if variable.role != "derived"]
    assert slim.summary(sampled).equals(fit.summary(sampled)) and slim.diagnose().ok
    assert "every person are kept (50 in all)" in str(slim)
    assert copy.deepcopy(slim).predict(table[:5]).equals(slim.predict(table[:5]))


def test_no_row_is_left_in_the_file(fit, table, tmp_path):
    def traces(result):
        result.save(path := tmp_path / "a.fit")
        held = path.read_bytes()
        incomes = [v for v in table.income if np.float64(v).tobytes() in held or b"%r" % v in held]
        return len(incomes), b"Person-" in held

    assert traces(fit) == (len(table), True)
    assert traces(fit.slim()) == (0, True)
    assert traces(fit.slim(forget="person")) == (0, False)
    with zipfile.ZipFile(tmp_path / "a.fit") as archive:
        assert not any("count" in name or "column" in name for name in archive.namelist())


def test_forgotten_groups_are_predicted_as_new_ones(fit, table, tmp_path):
    fit.slim(4000, forget="person").save(tmp_path / "a.fit")
    slim, new = od.load(tmp_path / "a.fit"), table[:4].assign(person="someone else")
    assert_allclose(slim.predict(new)["mean"], fit.predict(new)["mean"], atol=1e-6)
    assert slim.posterior["effect_person"].size == 0 and "nothing is kept of any person" in str(
        slim
    )
    with pytest.raises(od.OrdinalisError, match="Cannot forget 'arm'"):
        fit.slim(forget="arm")


def test_what_needs_the_rows_says_so(fit, tmp_path):
    slim = fit.slim()
    lacking = [name for name in dir(fit) if name[0] != "_" and not hasattr(slim, name)]
    calls = [
        lambda name=name: getattr(slim, name)
        for name in lacking
        if name not in ("slim", "notes", "parameters")
    ]
    for call in (*calls, slim.predict, lambda: slim.report(tmp_path / "a.html")):
        with pytest.raises(od.OrdinalisError, match="needs the rows"):
            call()
    assert {"loo", "contrast", "plot"} < set(lacking) and not list(tmp_path.iterdir())


def test_scores_follow_from_the_predictions(fit, table):
    new = table[:40].assign(person="new", y=table.y[:40].mask(np.arange(40) == 0))
    chances = fit.predict(new[1:])["mean"].to_numpy().reshape(-1, 5)
    answered = new.y[1:].to_numpy()[:, None] == np.arange(1, 6)
    logs, found = np.log(chances[answered]), fit.score(new)
    assert found.log_score == pytest.approx(logs.mean()) and found.dropped == {"y is empty": 1}
    assert found.log_score_se == pytest.approx(logs.std(ddof=1) / 39**0.5, rel=0.02)
    assert found.rps == pytest.approx(((chances - answered).cumsum(axis=1)[:, :4] ** 2).mean())
    assert fit.slim(4000).score(new).log_score == pytest.approx(found.log_score)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_model_scores_a_few_rows_with_their_counts(kind):
    fit, rows = fit_with(design_of_kind(kind)), survey()[:3]
    counted, repeated = fit.score(rows), fit.score(rows.loc[rows.index.repeat(rows.n)].assign(n=1))
    assert counted.answers == rows.n.sum() and counted.log_score < 0 < counted.rps < 1
    assert counted.elpd == pytest.approx(repeated.elpd)


def test_a_slim_fit_averages_over_a_population(fit, table):
    slim, census = fit.slim(), table[:6].assign(people=[1, 2, 3, 4, 5, 6])
    rows = slim.predict(census, of="mean")["mean"]
    average = slim.predict(population=census, weights="people", of="mean")
    assert_allclose(average["mean"], np.average(rows, weights=census.people), rtol=1e-5)
    assert "each row counting once" in slim.predict(population=census).attrs["notes"][0]
    with pytest.warns(od.CheckWarning, match="No site of the population is in the data"):
        slim.predict(population=census.assign(site="elsewhere"))


def test_a_number_of_draws_is_not_taken_for_true(fit, tmp_path):
    with pytest.raises(od.OrdinalisError, match="True or False"):
        fit.save(tmp_path / "fit", slim=100)


@pytest.mark.parametrize("formula", ["y ~ x + arm", "y ~ x + (1 | site)"])
def test_a_maximum_likelihood_fit_scores_its_own_predictions(formula):
    rng = np.random.default_rng(2)
    rows = survey(300).assign(y=rng.integers(3, size=300), site=rng.integers(10, size=300))
    rows["y"] += rows.site % 2
    best = od.mle(formula, rows[rows.site > 1], missing=[99])
    new = rows[:40].assign(y=[99, *rows.y[1:40]])
    chances = best.predict(new[1:])["mean"].to_numpy().reshape(39, -1)
    score = best.score(new)
    assert_allclose(score.log_score, np.log(chances[range(39), new.y[1:]]).mean(), rtol=1e-5)
    assert score.answers == 39
    rows = best.predict(new, of="mean")["mean"]
    average = best.predict(population=new.assign(people=range(40)), weights="people", of="mean")
    assert_allclose(average["mean"], np.average(rows, weights=range(40)), rtol=1e-5)
