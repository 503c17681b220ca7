import copy

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, strategies as st
from model_kinds import KINDS, design_of, design_of_kind, engine_values, fit_with, survey
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import ordinalis as od
from ordinalis.model.families.base import FAMILIES
from ordinalis.posterior import answering
from ordinalis.posterior.answers import contrasts, predictions
from ordinalis.posterior.core.cases import Cases
from ordinalis.posterior.criticism.model_check import ModelCheck

ESTIMATES = ["mean", "lower", "upper"]


@pytest.fixture(autouse=True)
def no_refits(monkeypatch):
    """Invented draws are no posterior, so their residuals say nothing of the model."""
    monkeypatch.setattr(answering, "DOUBT", 0)
    monkeypatch.setattr(answering, "check_model", lambda *_: ModelCheck((), ()))


@pytest.fixture(scope="module")
def fit():
    return fit_with(design_of("y ~ x * arm + mo(dose) + (1 | judge)", survey(), weights="n"))


def assumed(formula, table, values, **options):
    arrays = {name: np.array(value, float)[..., None] for name, value in values.items()}
    return fit_with(design_of(formula, pd.DataFrame(table), **options), arrays)


def shares(fit, table, weight, **options):
    """Return the mean probabilities of a table's rows, as (draw, level)."""
    return np.average(fit.predict_draws(table, **options).values[0], axis=1, weights=weight)


def test_mixed_models_predict_for_typical_groups_and_populations():
    values = {"cut": [1], "sd_g": [1], "effect_g": [[0], [0]]}
    fit = assumed("y ~ (1 | g)", {"y": [1, 2], "g": ["a", "b"]}, values, link="probit")
    assert fit.predict(groups="typical")["mean"][0] == pytest.approx(0.8413447, abs=1e-7)
    assert fit.predict(groups="population")["mean"][0] == pytest.approx(0.7602499, abs=1e-7)


def test_the_scale_is_used():
    table, values = {"y": [1, 2, 3], "g": list("aab")}, {"cut": [-1, 1], "scale_coef": [np.log(2)]}
    fit = assumed("y ~ 1", table, values, link="probit", scale="g")
    assert_allclose(fit.predict({"g": "b"})["mean"], [0.3085, 0.3829, 0.3085], atol=5e-5)


def test_a_range_has_its_probability():
    fit = assumed("y ~ 1", {"y": [1, 2, 3]}, {"cut": [-1, 1]})
    assert np.log(fit.predict(at_least=2, at_most=3)["mean"][0]) == pytest.approx(-0.313262, 1e-5)


def test_an_intercept_changes_no_prediction():
    fits = [od.fit(f"y ~ {rhs}", survey(), seed=1) for rhs in ("arm", "1 + arm", "0 + arm")]
    for other in fits[1:]:
        assert_frame_equal(other.predict(), fits[0].predict())


def test_the_table_summarises_the_draws(fit):
    table, draws = fit.predict(survey(9)), fit.predict_draws(survey(9))
    assert list(table) == ["row", "level", *ESTIMATES]
    assert draws.dims == ("chain", "draw", "row", "level")
    assert table.level.tolist() == list("12345") * 9 and table.row.tolist()[4:6] == [0, 1]
    flat = draws.values.reshape(50, -1)
    assert_allclose(table[ESTIMATES].T, [flat.mean(0), *np.quantile(flat, [0.025, 0.975], 0)])


@given(st.integers(0, 11), st.sampled_from(["fitted", "typical", "population"]))
def test_one_row_predicts_as_in_a_batch(fit, row, groups):
    new = survey(12).assign(judge=list("abpq") * 3)
    alone = fit.predict(pl.from_pandas(new[row : row + 1]), groups=groups)
    batch = fit.predict(new, groups=groups)
    assert_array_equal(alone[ESTIMATES], batch[batch.row == row][ESTIMATES])


def test_new_levels(fit):
    new = pd.DataFrame({"x": [0, 1, 0], "arm": "control", "dose": "lo", "judge": list("ppq")})
    lowest = fit.predict_draws(new).values[0, :, :, 0]
    effects = fit.draws["cut"][0][:, None] - np.log(lowest / (1 - lowest))
    assert_allclose(effects[:, 1] - effects[:, 0], fit.draws["coef"][0], atol=1e-9)
    assert not np.isclose(effects[:, 2], effects[:, 0]).any()
    with pytest.raises(od.DataError, match="no level 'placebo'"):
        fit.predict(new.assign(arm="placebo"))


def test_effects_without_a_population_cannot_be_drawn():
    fit = fit_with(design_of("y ~ (1 | judge)", survey(), priors={"effect_judge": od.Normal(0, 1)}))
    assert len(fit.predict()) == 30
    for options in ({"new": {"judge": "p"}}, {"groups": "population"}):
        with pytest.raises(od.OrdinalisError, match="A new 'judge' cannot be drawn"):
            fit.predict(**options)


def test_a_loaded_fit_predicts_exactly_as_the_original(tmp_path):
    fit = od.fit("y ~ x + (1 | judge)", survey())
    fit.save(tmp_path / "fit")
    again, new = od.load(tmp_path / "fit"), {"x": [0, 1], "judge": ["a", "new"]}
    assert again.predict_draws(new).identical(fit.predict_draws(new))
    assert again.contrast("x").equals(fit.contrast("x"))
    assert copy.deepcopy(fit).predict(new).equals(fit.predict(new))


@pytest.mark.parametrize("x", [-1e6, -300, 300, 1e6])
def test_varying_cuts_never_cross(x):
    fit = fit_with(design_of_kind("varying"))
    draws = fit.predict_draws({"x": x, "arm": "treated", "dose": "lo"})
    assert_allclose(draws.sum("level"), 1, rtol=1e-12)
    cases = Cases.of_table(fit.parameters, {"x": x, "arm": "treated", "dose": "lo"})
    assert (np.diff(cases.latent(np.arange(1)).cuts, axis=1) >= 0).all()


def test_by_default_the_distinct_rows_are_predicted_and_shown():
    fit = fit_with(design_of("y ~ level + (1 | judge)", survey().rename(columns={"arm": "level"})))
    assert list(fit.predict()) == ["row", "level_", "judge", "level", *ESTIMATES]
    assert fit.predict().row.max() == 11
    assert fit.predict_draws(groups="typical").level_.values.tolist() == ["control", "treated"]


@pytest.mark.parametrize("groups", ["fitted", "population"])
@pytest.mark.parametrize("family", FAMILIES)
def test_other_quantities_follow_from_the_levels(family, groups):
    fit, new = fit_with(design_of_kind("slopes", family=family)), survey(6)
    p = fit.predict_draws(new, groups).values

    def ask(**question):
        return fit.predict_draws(new, groups, **question).values

    assert_allclose(ask(of="mean")[..., 0], p @ np.arange(1, 6))
    assert_allclose(ask(at_least=[1, "2", 3, 3.5, 5]), p[..., ::-1].cumsum(-1)[..., ::-1])
    assert_allclose(ask(at_most=[1, 2.5, 3, 4, 5]), p.cumsum(-1))
    assert_allclose(ask(at_least=2, at_most=4)[..., 0], p[..., 1:4].sum(-1))
    expected = 1 + (p.cumsum(-1)[..., None] < [0.1, 0.5]).sum(-2)
    assert_array_equal(ask(quantile=[0.1, 0.5]), expected)


def test_levels_are_named_by_label_or_number():
    words = ["Never", "Rarely", "Sometimes", "Often", "Always"]
    table = survey().assign(y=lambda t: np.array(words)[t.y - 1])
    fit = fit_with(design_of("y ~ arm", table, levels=words))
    found = fit.contrast("arm", at_least=["Often", "often", 4]).to_numpy()
    assert_array_equal(found, found[[0, 0, 0]])
    assert fit.contrast("arm").index.get_level_values("level").tolist() == words


def test_rows_keep_their_own_scale():
    fit = fit_with(design_of_kind("scales"))
    table = fit.predict({"x": 0, "judge": "a", "form": ["short", "long"]})
    assert table.level.tolist() == ["no", "yes", *"12345"]
    assert_allclose(table.groupby("row")["mean"].sum(), 1)
    assert len(fit.contrast("x", by="form")) == 7
    with pytest.raises(od.DataError, match="Add by='form'"):
        fit.contrast("x")
    with pytest.raises(od.DataError, match="different answer scales"):
        fit.contrast("form")


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in ("plain", "scales")])
def test_a_contrast_is_the_difference_of_mean_predictions(kind):
    fit, table = fit_with(design_of_kind(kind)), survey()
    draws = fit.contrast_draws("x", 2, versus=0.5, groups="fitted")
    high, low = (shares(fit, table.assign(x=x), table.n) for x in (2, 0.5))
    assert draws.level.values.tolist() == list("12345")
    assert_allclose(draws.values[0, :, 0], high - low, atol=1e-14)
    assert_allclose(draws.sum("level"), 0, atol=1e-14)


def test_the_quantities_of_a_contrast(fit):
    table = survey()
    a, b = (shares(fit, table.assign(arm=arm), table.n) for arm in ("treated", "control"))
    joint = a[:, :, None] * b[:, None, :]
    higher, lower = np.tril(joint, -1).sum((1, 2)), np.triu(joint, 1).sum((1, 2))
    score, top = (a - b) @ np.arange(1, 6), (a - b)[:, 3:].sum(1)
    medians = (a.cumsum(1) < 0.5).sum(1) - (b.cumsum(1) < 0.5).sum(1)
    for question, draws, signed in [
        ({"at_least": 4}, top, top),
        ({"at_most": "3"}, -top, -top),
        ({"of": "mean"}, score, score),
        ({"quantile": 0.5}, medians, medians),
        ({"of": "higher"}, higher, higher - lower),
        ({"of": "superiority"}, higher + np.trace(joint, axis1=1, axis2=2) / 2, higher - lower),
    ]:
        found = fit.contrast("arm", **question)
        expected = [draws.mean(), *np.quantile(draws, [0.025, 0.975]), (signed > 0).mean()]
        assert list(found) == [*ESTIMATES, "p_positive"]
        assert_allclose(found, [expected], atol=1e-13)


def test_the_compared_values_are_stated(fit):
    def names(*arguments, **options):
        return fit.contrast(*arguments, **options).index.unique("contrast").tolist()

    lower, upper = np.quantile(survey().x.repeat(survey().n), [0.25, 0.75], method="inverted_cdf")
    assert names("x") == [f"x: {upper:g} vs {lower:g}"]
    assert names("arm") == ["arm: treated vs control"]
    assert names("arm", "Control") == names("arm", versus="treated") == ["arm: control vs treated"]
    assert names("dose") == ["dose: mid vs lo", "dose: hi vs lo"]
    assert names("judge", versus="c")[1:3] == ["judge: b vs c", "judge: d vs c"]


@pytest.mark.parametrize(
    ("term", "column", "names"),
    [
        ("flag", "flag", [(True, False)]),
        ("rare", "rare", [(1, 0)]),
        ("C(n, contr.treatment(3))", "n", [(1, 3), (2, 3), (4, 3)]),
        ("mo(n)", "n", [(2, 1), (3, 1), (4, 1)]),
        ("(1 | n)", "n", [(2, 1), (3, 1), (4, 1)]),
        ("(1 | arm/judge)", "arm", [("treated", "control")]),
    ],
)
def test_columns_of_every_type_are_compared(term, column, names):
    table = survey().assign(flag=lambda t: t.x > 1, rare=lambda t: 1 * (t.x > 2.3))
    fit = fit_with(design_of(f"y ~ {term}", table))
    draws = fit.contrast_draws(column)
    for a, b in names:
        high, low = (shares(fit, table.assign(**{column: value}), None) for value in (a, b))
        assert_allclose(draws.sel(contrast=f"{column}: {a} vs {b}")[0], high - low, atol=1e-14)


def test_contrasts_within_groups_and_over_a_population(fit):
    table = survey()
    split = fit.contrast("arm", by=["dose", "judge"], of="mean").droplevel(["contrast", "quantity"])
    own = table[(table.dose == "hi") & (table.judge == "b")].drop(columns="arm")
    alone = fit.contrast("arm", population=own, weights="n", of="mean")
    assert_allclose(split.loc["hi", "b"], alone.iloc[0])

    census = pd.DataFrame({"x": [0, 1, 2], "dose": "lo", "share": [0.25, 0.75, 0]})
    options = {"groups": "population"}
    draws = fit.contrast_draws("arm", population=census, weights="share", **options)
    a, b = (
        shares(fit, census.assign(arm=v), census.share, **options) for v in ("treated", "control")
    )
    assert_allclose(draws.values[0, :, 0], a - b, atol=1e-14)
    assert fit.contrast_draws("arm", by="dose").dims == (
        "chain",
        "draw",
        "contrast",
        "dose",
        "level",
    )


def log_odds(family, p):
    """Return the log odds that each family models, from probabilities along the last axis."""
    above = p[..., :0:-1].cumsum(-1)[..., ::-1]
    odds = {
        "cumulative": above / (1 - above),
        "sequential": above / p[..., :-1],
        "adjacent": p[..., 1:] / p[..., :-1],
    }
    return np.log(odds[family])


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("options", [{}, {"scale": "arm"}, {"cuts": od.VaryingCuts("arm")}])
def test_odds_ratios_are_those_of_the_predictions(family, options):
    design = design_of("y ~ arm + x", survey(), family=family, **options)
    fit, x = fit_with(design), np.quantile(survey().x, 0.5, method="inverted_cdf")
    p = fit.predict_draws({"arm": ["control", "treated"], "x": x}).values[0]
    expected = np.exp(np.median(np.diff(log_odds(family, p), axis=1)[:, 0], axis=0))
    found = fit.odds_ratios().odds_ratio["arm: treated vs control" if options else "arm[T.treated]"]
    assert_allclose(np.broadcast_to(found, 4), expected, rtol=1e-9)


def test_odds_ratios_say_their_direction():
    design = design_of("y ~ arm + x + mo(dose)", survey())
    values = engine_values(design, 3)[0] | {"coef": np.log([[2, 2, 2], [0.5] * 3, [0.5, 1, 2]])}
    assert fit_with(design, values).odds_ratios().meaning.tolist() == [
        "arm: treated in place of control multiplies the odds of a higher answer by 2: "
        "it favours higher answers",
        "one unit more of x multiplies the odds of a higher answer by 0.5: "
        "it favours lower answers",
        "dose: hi in place of lo multiplies the odds of a higher answer by 1: "
        "the direction is uncertain",
    ]
    with pytest.raises(od.OrdinalisError, match="probit link has no constant odds ratio"):
        fit_with(design_of("y ~ x", survey(), link="probit")).odds_ratios()
    with pytest.raises(od.OrdinalisError, match="no fixed predictors"):
        fit_with(design_of_kind("plain")).odds_ratios()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.predict(groups="all"), "groups must be one of"),
        (lambda fit: fit.predict(survey()[:0]), "empty"),
        (lambda fit: fit.predict({"x": 1}), "no column 'arm'"),
        (lambda fit: fit.predict(at_least=6), "no level '6'"),
        (lambda fit: fit.predict(at_least=4, at_most=2), "No answer is at least 4"),
        (lambda fit: fit.predict(quantile=50), "between 0 and 1"),
        (lambda fit: fit.predict(of="mean", quantile=0.5), "one thing at a time"),
        (lambda fit: fit.predict(atleast=2), "no option 'atleast'"),
        (lambda fit: fit.contrast("site"), "no column 'site' to compare"),
        (lambda fit: fit.contrast("arm", by="site"), "no column 'site' to split by"),
        (lambda fit: fit.contrast("judge", "z"), "judge has no level 'z'"),
        (lambda fit: fit.contrast("judge", groups="typical"), "every 'judge' is alike"),
        (lambda fit: fit.contrast("dose", "lo"), "nothing to compare"),
        (lambda fit: fit.contrast("x", "much"), "Give finite numbers"),
        (lambda fit: fit.contrast("arm", weights="n"), "needs population"),
        (lambda fit: fit.contrast("arm", population=survey(), weights="x"), "0 or more"),
        (lambda fit: fit.contrast("arm", population=survey().assign(n=0), weights="n"), "nobody"),
    ],
)
def test_bad_requests_are_named(fit, call, message):
    with pytest.raises(od.OrdinalisError, match=message):
        call(fit)


def test_outputs_past_the_limits_are_refused(fit, monkeypatch):
    monkeypatch.setattr(predictions, "MAX_DRAWN", 1000)
    monkeypatch.setattr(predictions, "MAX_LINES", 25)
    monkeypatch.setattr(contrasts, "MAX_WORK", 1000)
    assert fit.predict_draws(survey(4)).size == 1000
    with pytest.raises(od.OrdinalisError, match="at most 4 rows"):
        fit.predict_draws(survey(5))
    with pytest.raises(od.OrdinalisError, match="limit of 25 lines"):
        fit.predict(survey(6))
    with pytest.raises(od.OrdinalisError, match="past the limit"):
        fit.contrast("judge")


@pytest.mark.parametrize(("width", "shown"), [(0.5, "by 1.03:"), (0.001, "by 1.03045:")])
def test_a_ratio_near_one_has_more_digits_only_if_its_interval_is_near_too(width, shown):
    design = design_of("y ~ x", survey())
    values = dict(fit_with(design).draws.samples.values)
    shape = values["coef"].shape
    values["coef"] = 0.03 + np.linspace(-width, width, np.prod(shape)).reshape(shape)
    assert shown in fit_with(design, values).odds_ratios().meaning.iloc[0]
