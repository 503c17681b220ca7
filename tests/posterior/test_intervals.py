"""`interval=` sets the width of every interval of a fit, and the words that state it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import beta

import ordinalis as od

TAILS = [0.1, 0.9]


@pytest.fixture(scope="module")
def fit():
    rng = np.random.default_rng(1)
    x = rng.integers(0, 2, 300)
    data = pd.DataFrame({"x": x, "y": np.digitize(x + rng.logistic(size=300), [-1, 0, 1])})
    return od.fit("y ~ x", data, seed=1, interval=0.8)


def limits(table):
    return table[["lower", "upper"]].to_numpy().T


@pytest.mark.parametrize("interval, tails", [(None, TAILS), (0.5, [0.25, 0.75])])
def test_tables_hold_the_quantiles_of_their_draws(fit, interval, tails):
    def of(draws):
        return draws.quantile(tails, ["chain", "draw"]).to_numpy().reshape(2, -1)

    for name in ("coef", "cut", "baseline"):
        assert_allclose(limits(fit.summary(name, interval=interval)), of(fit.posterior[name]))
    assert_allclose(limits(fit.predict(interval=interval)), of(fit.predict_draws()))
    assert_allclose(limits(fit.contrast("x", interval=interval)), of(fit.contrast_draws("x")))
    coef = of(fit.posterior["coef"])
    assert_allclose(np.log(limits(fit.odds_ratios(interval=interval))), coef)
    by_cut = fit.proportional_odds(interval=interval).table
    assert_allclose(np.log(by_cut[["common_lower", "common_upper"]].iloc[0]), coef[:, 0])


def test_words_state_the_width_and_a_saved_fit_keeps_it(fit, tmp_path):
    fit.save(tmp_path / "a.fit")
    loaded = od.load(tmp_path / "a.fit")
    assert_allclose(limits(loaded.summary()), limits(fit.summary()))
    assert "10%" in str(loaded) and "97.5%" not in str(loaded)
    loaded.report(tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text()
    assert "80% interval" in page and "95% interval" not in page


@pytest.mark.parametrize("interval", [95, 0, "0.9", True])
def test_an_impossible_width_is_refused(fit, interval):
    with pytest.raises(od.OrdinalisError, match="between 0 and 1"):
        fit.predict(interval=interval)


def test_a_survey_takes_the_width_too(tmp_path):
    data = {"q": np.repeat([1, 2, 1, 2], [30, 10, 20, 20]), "g": np.repeat(["a", "b"], 40)}
    od.survey(data, items=["q"], by="g", interval=0.8, draws=10_000, seed=1).save(tmp_path / "a")
    survey = od.load(tmp_path / "a")
    assert_allclose(limits(survey.top_box)[:, 0], beta.ppf(TAILS, 10.5, 30.5), atol=0.004)
    assert_allclose(limits(survey.compare("b", "a")), limits(survey.differences))
    assert "Intervals are 80%" in str(survey)
    usual = od.survey(data, items=["q"], by="g", draws=10_000, seed=1)
    assert_allclose(limits(usual.compare("b", "a", interval=0.8)), limits(survey.differences))
