"""Confidence intervals and tests of od.mle with group terms."""

import numpy as np

import ordinalis as od
from truths import Claims, Intervals, Setting
from truths.regressions import answers

EFFECT = 0.7


def intervals(formula, truths, simulate):
    """`simulate(rng)` returns the predictors, and each row's location."""

    def replicate(rng, sampling):
        table, location = simulate(rng)
        fit = od.mle(formula, {**table, "y": answers(rng, location)})
        return Intervals.of(fit, list(truths.values()), fit.estimates.loc[list(truths)], "estimate")

    return replicate


def clustered(groups, size, sd):
    def simulate(rng):
        g, x = np.repeat(np.arange(groups), size), rng.normal(size=groups * size)
        return {"g": g, "x": x}, EFFECT * x + rng.normal(0, sd, groups)[g]

    return simulate


def skewed_clinics(rng):
    """Clinics of very unequal size are treated whole, and their effects are far from normal."""
    g = np.repeat(np.arange(50), 2 + rng.geometric(0.1, 50))
    return {"g": g, "x": g % 2}, EFFECT * (g % 2 - 0.5) + rng.exponential(size=50)[g] - 1


def responders(rng):
    """Each person responds to the condition either strongly or not at all."""
    g, x = np.repeat(np.arange(40), 16), np.tile([-0.5, 0.5], 320)
    slopes = 2 * EFFECT * rng.integers(2, size=40)
    return {"g": g, "x": x}, slopes[g] * x + rng.normal(size=40)[g]


def people_and_items(rng):
    """The condition is a property of the items, whose effects have heavy tails."""
    g, item = np.divmod(rng.choice(1600, 900, replace=False), 40)
    effects = rng.normal(size=40)[g] + 0.5 * rng.standard_t(4, 40)[item]
    return {"g": g, "item": item, "x": item % 2}, EFFECT * (item % 2 - 0.5) + effects


def no_slopes(rng, sampling):
    table, location = clustered(25, 12, 1)(rng)
    table["y"] = answers(rng, location)
    larger, smaller = (od.mle(f"y ~ x + ({terms} | g)", table) for terms in ("1 + x", "1"))
    return Claims(larger.diagnose().ok, 0.95, larger.compare(smaller).p_value > 0.05)


def fitted_groups(rng, sampling):
    g, effects = np.repeat(np.arange(30), 10), rng.normal(size=30)
    cuts = np.array([-1.0, 0.0, 1.0])
    fit = od.mle("y ~ (1 | g)", {"g": g, "y": answers(rng, effects[g], cuts)})
    table = fit.predict({"g": np.arange(30)}, at_least=3)
    return Intervals.of(fit, 1 / (1 + np.exp(-effects)), table)


COEF, SD = {"coef[x]": EFFECT}, "sd_g[Intercept]"
SETTINGS = {
    "mle: skewed clinics": Setting(intervals("y ~ x + (1 | g)", COEF, skewed_clinics), quick=15),
    "mle: responders": Setting(intervals("y ~ x + (1 + x | g)", COEF, responders)),
    "mle: people and items": Setting(
        intervals("y ~ x + (1 | g) + (1 | item)", COEF, people_and_items)
    ),
    "mle: sd of ten groups": Setting(
        intervals("y ~ x + (1 | g)", {SD: 1.5}, clustered(10, 20, 1.5)), own_model=True
    ),
    "mle: pairs with a large sd": Setting(
        intervals("y ~ x + (1 | g)", COEF | {SD: 3}, clustered(200, 2, 3)), own_model=True
    ),
    "mle: test of absent slopes": Setting(no_slopes, own_model=True, replicates=80),
    "mle: chances of fitted groups": Setting(fitted_groups, own_model=True, replicates=60),
}
