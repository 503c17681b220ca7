"""Key drivers: one ranked line for each predictor, in the terms of the answers."""

import numpy as np
import pandas as pd
import pytest

import ordinalis as od

WORDS = ["poor", "fair", "good", "excellent"]


@pytest.fixture(scope="module")
def fit():
    rng = np.random.default_rng(1)
    service, plan = rng.integers(0, 4, 3000), rng.choice(list("abcz"), 3000, p=[0.33] * 3 + [0.01])
    age, price = rng.integers(20, 81, 3000), rng.normal(50, 10, 3000)
    latent = 1.0 * service - 0.07 * price + 0.5 * (plan == "c") + 5 * (plan == "z")
    latent += -1.8 * ((age - 50) / 30) ** 2 + rng.logistic(size=3000)
    data = {
        "rating": np.digitize(latent, [-4, -3, -2, -1]) + 1,
        "service": pd.Categorical.from_codes(service, WORDS, ordered=True),
        **{"price": price, "plan": plan, "age": age, "coin": rng.integers(0, 2, 3000)},
    }
    formula = "rating ~ coin + plan + poly(age, 2) + log(price) + mo(service)"
    return od.fit(formula, pd.DataFrame(data), draws=250, seed=1)


def test_every_kind_of_predictor_is_ranked_under_its_own_name(fit):
    table = fit.drivers()
    assert list(table.index) == ["service", "price", "age", "plan", "coin"]
    assert table.loc["service", ["from", "to"]].tolist() == ["poor", "excellent"]
    assert table.loc["plan", "to"] == "c"  # not the rare "z"
    assert table.loc["price", "upper"] < 0
    # The peak against an end, where the two ends alone would show nothing.
    assert abs(table.loc["age", "mean"]) > 0.4


@pytest.mark.parametrize("question", [{"of": "mean"}, {"at_least": 4}])
def test_a_line_is_that_contrast(fit, question):
    options = {**question, "interval": 0.8, "proportional": True}
    line = fit.drivers(**options).loc["service"]
    exact = fit.contrast("service", "excellent", "poor", **options).iloc[0]
    for column in ("mean", "lower", "upper"):
        assert line[column] == pytest.approx(exact[column], abs=(exact.upper - exact.lower) / 20)


def test_the_plot_has_no_internal_names(fit):
    axes = fit.plot.drivers().axes[0]
    assert [name.get_text() for name in axes.get_yticklabels()] == list(fit.drivers().index)
    assert axes.child_axes[0].get_yticklabels()[0].get_text() == "from poor to excellent"


def test_what_cannot_be_ranked_is_refused(fit):
    with pytest.raises(od.OrdinalisError, match="one range"):
        fit.drivers(at_least=[3, 4])
    with pytest.raises(od.OrdinalisError, match="no predictors"):
        od.fit("y ~ 1", {"y": [1, 2, 3, 2]}, seed=1).drivers()
