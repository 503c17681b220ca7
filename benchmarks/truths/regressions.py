"""Regressions whose default priors must yield to the data, and still hold small data together."""

import numpy as np
import pandas as pd
from scipy.special import expit

import ordinalis as od
from truths import Intervals, Setting

CUTS = np.array([-2.0, -0.6, 0.4, 1.7])
FIVE = [1, 2, 3, 4, 5]


def answers(rng, location, cuts=CUTS):
    return 1 + np.searchsorted(cuts, location + rng.logistic(size=np.shape(location)))


def expected(location, cuts=CUTS):
    return 1 + expit(np.subtract.outer(location, cuts)).sum(axis=-1)


def coefficient(formula, name, truth, simulate, **options):
    """`simulate(rng)` returns the predictors, and each row's location."""

    def replicate(rng, sampling):
        table, location = simulate(rng)
        table = {**table, "y": answers(rng, location)}
        fit = od.fit(formula, table, levels=FIVE, **options, **sampling)
        return Intervals.of(fit, truth, fit.summary("coef").loc[[f"coef[{name}]"]])

    return replicate


def bend(rng):
    age = rng.uniform(55, 85, 400)
    return {"age": age}, 1 - 0.01 * (age - 70) ** 2


def cubic_years(rng):
    year = rng.integers(1990, 2021, 600)
    return {"year": year}, 0.001 * (year - 2005) ** 3 - 0.15 * (year - 2005)


def weight_change(rng):
    before = rng.normal(75, 14, 300)
    change = rng.laplace(0, 1.2, 300)
    return {"before": before, "after": before + change}, 0.6 * change


def incomes(rng):
    income = rng.pareto(0.8, 300)
    return {"income": income}, 0.8 * (income - 1.4)


def spending(rng):
    spent = (rng.random(500) < 0.25) * rng.lognormal(0, 2, 500)
    return {"spent": spent}, spent - 0.5


def typo(rng):
    dose, other = rng.normal(size=(2, 250))
    dose[0] = 9999
    return {"dose": dose, "other": other}, dose + 0.5 * other


def trend_by_arm(rng):
    year, treated = rng.integers(2000, 2020, 500), rng.integers(0, 2, 500)
    return {"year": year, "treated": treated}, (0.05 - 0.25 * treated) * (year - 2010)


def strong(rng):
    x = rng.normal(size=500)
    return {"x": x}, 8 * x


def crowded(rng):
    columns = rng.normal(size=(8, 60))
    return {f"x{j}": x for j, x in enumerate(columns)}, 0.5 * columns[0]


def two_small_groups(rng):
    treated = np.arange(24) % 2
    return {"treated": treated}, treated - 0.5


def twin_units(rng, sampling):
    """One height in centimetres and in inches, both rounded."""
    height = rng.normal(170, 9, 150)
    table = {"cm": height.round(1), "inches": (height / 2.54).round(1)}
    table["y"] = answers(rng, (height - 170) / 9)
    fit = od.fit("y ~ cm + inches", table, levels=FIVE, **sampling)
    found = fit.predict({"cm": [177.8], "inches": [70.0]}, of="mean")
    return Intervals.of(fit, expected(7.8 / 9), found)


def days_absent(rng, sampling):
    """Counts from a zero-inflated geometric distribution, on a scale of 61 levels."""
    arm = np.arange(120) % 2
    days = (rng.random(120) < 0.35 + 0.15 * arm) * rng.geometric(0.25, 120).clip(max=60)
    fit = od.fit("days ~ arm", {"days": days, "arm": arm}, levels=range(61), **sampling)
    found = fit.predict({"arm": [0, 1]}, of="mean", groups="typical")
    return Intervals.of(fit, np.array([0.35, 0.5]) * 4, found)


def piled_by_site(rng, sampling):
    """Nearly everyone answers 9 or 10 of 0 to 10, in every site alike."""
    shares = np.array([0, 0, 0, 0, 0, 0.01, 0.01, 0.03, 0.1, 0.25, 0.6])
    table = {"y": rng.choice(11, 160, p=shares), "site": np.arange(160) % 8}
    fit = od.fit("y ~ 1", table, levels=range(11), cuts=od.PooledCuts("site"), **sampling)
    found = fit.predict({"site": [0]}, of="mean")
    return Intervals.of(fit, shares @ np.arange(11), found)


def persistent_states(rng, sampling):
    """Each day's state is nearly always that of the day before."""
    cuts, before = 5.0 * np.arange(6) + 2.5, rng.integers(0, 7, 700)
    table = {"y": answers(rng, 5.0 * before, cuts), "before": before}
    fit = od.fit("y ~ C(before)", table, **sampling)
    found = fit.predict({"before": [3]}, at_least=4, at_most=4)
    return Intervals.of(fit, 2 * expit(2.5) - 1, found)


def unlike_groups(rng, sampling):
    """Group effects are uniform, not normal, with an sd of 6."""
    group = np.repeat(np.arange(50), 5)
    y = answers(rng, rng.uniform(-1, 1, 50)[group] * 6 * np.sqrt(3), 4 * CUTS)
    fit = od.fit("y ~ (1 | group)", {"y": y, "group": group}, levels=FIVE, **sampling)
    return Intervals.of(fit, 6, fit.summary("sd_group"))


def trends_by_country(rng, sampling):
    """Each of 25 countries has its own trend over the years, with an sd of 0.05 a year."""
    country, year = np.repeat(np.arange(25), 60), rng.integers(1990, 2021, 1500)
    level, trend = rng.laplace(0, 0.6, 25), rng.uniform(-1, 1, 25) * 0.05 * np.sqrt(3)
    y = answers(rng, level[country] + trend[country] * (year - 2005))
    table = {"y": y, "year": year, "country": country}
    fit = od.fit("y ~ year + (year | country)", table, levels=FIVE, **sampling)
    return Intervals.of(fit, 0.05, fit.summary("sd_country").tail(1))


def dose_response(effects, versus, value):
    effects = np.array(effects)
    truth = expit(effects[value] - CUTS[2]) - expit(effects[versus] - CUTS[2])

    def replicate(rng, sampling):
        dose = np.arange(300) % len(effects)
        table = {"y": answers(rng, effects[dose]), "dose": dose}
        fit = od.fit("y ~ mo(dose)", table, levels=FIVE, **sampling)
        found = fit.contrast("dose", value, versus, at_least=4)
        return Intervals.of(fit, truth, found)

    return replicate


def percent_scale(rng, sampling):
    """Normal scores, rounded to tens, in two groups 20 apart."""
    group = np.arange(300) % 2
    y = (rng.normal(40 + 20 * group, 18) / 10).round().clip(0, 10) * 10
    table = pd.DataFrame({"y": y, "group": group})
    options = {"link": "probit", "cuts": od.PinnedCuts(), "levels": range(0, 101, 10)}
    fit = od.fit("y ~ group", table, **options, **sampling)
    return Intervals.of(fit, 20, fit.summary("coef").tail(1))


def _own(replicate, quick=0):
    return Setting(replicate, own_model=True, quick=quick)


MANY = " + ".join(f"x{j}" for j in range(8))
CUBIC = "y ~ year + I(year**2) + I(year**3)"
SETTINGS = {
    "fit: age and its square": _own(
        coefficient("y ~ age + I(age**2)", "I(age ** 2)", -0.01, bend), 12
    ),
    "fit: a cubic in raw years": _own(coefficient(CUBIC, "I(year ** 3)", 0.001, cubic_years)),
    "fit: weight before and after": _own(
        coefficient("y ~ before + after", "after", 0.6, weight_change)
    ),
    "fit: incomes with no mean": _own(coefficient("y ~ income", "income", 0.8, incomes), 12),
    "fit: spending, mostly 0": _own(coefficient("y ~ spent", "spent", 1, spending)),
    "fit: a dose typed as 9999": _own(coefficient("y ~ dose + other", "dose", 1, typo)),
    "fit: a trend for each arm": _own(
        coefficient("y ~ year * treated", "year:treated", -0.25, trend_by_arm)
    ),
    "fit: a nearly perfect predictor": _own(coefficient("y ~ x", "x", 8, strong)),
    "fit: 8 predictors on 60 rows": _own(coefficient(f"y ~ {MANY}", "x0", 0.5, crowded)),
    "fit: 12 against 12": _own(coefficient("y ~ treated", "treated", 1, two_small_groups)),
    "fit: one height in two units": Setting(twin_units),
    "fit: days absent, mostly 0": Setting(days_absent, quick=12),
    "fit: pooled cuts, piled at 10": Setting(piled_by_site),
    "fit: persistent states": _own(persistent_states),
    "fit: very unlike groups": Setting(unlike_groups),
    "fit: a trend for each country": Setting(trends_by_country),
    "fit: mo() with one step": Setting(dose_response([0, 0, 0, 0, 1.2, 1.2, 1.2, 1.2], 3, 4)),
    "fit: mo() with even steps": _own(dose_response(np.linspace(0, 2, 8), 2, 4)),
    "fit: mo() that levels off": Setting(dose_response([0, 1, 1.3, 1.4, 1.45], 0, 1)),
    "fit: pinned cuts on 0 to 100": Setting(percent_scale),
}
