"""Models as people often write them: with columns computed by hand, and with unlike groups."""

import numpy as np
from scipy.special import expit

import ordinalis as od
from truths import Intervals, Setting
from truths.answers import FIVE, drawn


def above(location):
    return expit(np.asarray(location)[:, None] - FIVE)


def square_as_a_column(rng, sampling):
    age = rng.integers(20, 81, 600)
    data = {"y": drawn(rng, above(1 - ((age - 50) / 20) ** 2)), "age": age, "age2": age**2 / 100}
    fit = od.fit("y ~ age + age2", data, **sampling)
    return Intervals.of(fit, 0, fit.contrast("age", 60, versus=40, at_least=4))


def product_as_a_column(rng, sampling):
    x, arm = rng.normal(2, 1, 600), np.arange(600) % 2
    data = {"y": drawn(rng, above(0.5 * arm * x - 1)), "arm": arm, "x": x, "both": arm * x}
    fit = od.fit("y ~ arm + x + both", data, **sampling)
    truth = (above(0.5 * x - 1) - above([-1]))[:, 2].mean()
    return Intervals.of(fit, truth, fit.contrast("arm", at_least=4))


def indicators_as_columns(rng, sampling):
    arm, chances = np.arange(900) % 3, above([-1, 0.5, 2])
    data = {"y": drawn(rng, chances[arm]), "b": 1 * (arm == 1), "c": 1 * (arm == 2)}
    fit = od.fit("y ~ b + c", data, **sampling)
    return Intervals.of(fit, (chances[1] - chances[0])[1], fit.contrast("b", at_least=3))


def threshold_as_a_column(rng, sampling):
    age = rng.integers(20, 81, 600)
    y = drawn(rng, above((age - 50) / 40 + (age >= 65)))
    fit = od.fit("y ~ age + retired", {"y": y, "age": age, "retired": age >= 65}, **sampling)
    truth = np.diff(above([-0.25, 1.5])[:, 2])
    return Intervals.of(fit, truth, fit.contrast("age", 70, versus=40, at_least=4))


def countries_of_unlike_spread(rng, sampling):
    country, widths = np.arange(1800) % 6, np.array([1, 0.5, 1.6, 1, 0.7, 1.3])
    chances = expit(np.linspace(-0.3, 0.3, 6)[:, None] - FIVE * widths[:, None])
    data = {"y": drawn(rng, chances[country]), "country": country}
    fit = od.fit("y ~ (1 | country)", data, **sampling)
    return Intervals.of(fit, chances[1:, 3] - chances[0, 3], fit.contrast("country", at_least=5))


def response_styles_between_arms(rng, sampling):
    """The arms are alike, but some people favour the ends of the scale, and each answers often."""
    person = np.repeat(np.arange(24), 50)
    level, width = rng.normal(0, 0.3, 24), rng.lognormal(0, 0.45, 24)
    y = drawn(rng, expit(level[person, None] - FIVE * width[person, None]))
    fit = od.fit("y ~ arm + (1 | id)", {"y": y, "arm": person % 2, "id": person}, **sampling)
    return Intervals.of(fit, 0, fit.contrast("arm", at_least=[2, 5]))


SETTINGS = {
    "habits: a square as a column": Setting(square_as_a_column, own_model=True, replicates=60),
    "habits: a product as a column": Setting(product_as_a_column, own_model=True, replicates=60),
    "habits: indicators as columns": Setting(indicators_as_columns, own_model=True),
    "habits: a threshold as a column": Setting(threshold_as_a_column, True, replicates=60),
    "habits: countries of unlike spread": Setting(countries_of_unlike_spread, replicates=60),
    "habits: response styles by person": Setting(response_styles_between_arms, replicates=40),
}
