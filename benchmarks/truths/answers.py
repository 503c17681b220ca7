"""Contrasts, predictions and odds ratios, mostly of data whose odds are not proportional."""

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

import ordinalis as od
from truths import Intervals, Setting

FIVE = np.array([-1.5, -0.5, 0.5, 1.5])
SEVEN = np.array([-2.3, -1.3, -0.5, 0.3, 1.15, 2.2])
NORMAL = ndtri((np.arange(400) + 0.5) / 400)  # stands for a standard normal in exact averages


def drawn(rng, above):
    """Return an answer from 1 up for each row of `above`, which holds P(y > k) at each cut."""
    return 1 + (rng.random((len(above), 1)) < above).sum(axis=1)


def shares(above):
    return -np.diff(above, prepend=1, append=0)


def two_arms(rng, sampling, control, treated, each):
    arm = np.arange(2 * each) % 2
    data = {"y": drawn(rng, np.array([control, treated])[arm]), "arm": np.array(["a", "b"])[arm]}
    return od.fit("y ~ arm", data, levels=list(range(1, len(control) + 2)), **sampling)


def fanning_odds(fan):
    """Return P(y > k) in two arms whose log odds ratio runs from 0.3 - fan to 0.3 + fan."""
    return expit(-SEVEN), expit(0.3 + np.linspace(-fan, fan, len(SEVEN)) - SEVEN)


def every_threshold(fan):
    control, treated = fanning_odds(fan)

    def replicate(rng, sampling):
        fit = two_arms(rng, sampling, control, treated, 300)
        return Intervals.of(
            fit, treated - control, fit.contrast("arm", at_least=[2, 3, 4, 5, 6, 7])
        )

    return replicate


def harm_at_the_top(rng, sampling):
    """A treatment helps most patients and kills a few more. Age and centre matter too."""
    shift, centres = np.array([-0.6, -0.6, -0.5, 0.5]), rng.normal(0, 0.5, 12)
    arm, age, centre = np.arange(900) % 2, rng.normal(size=900), rng.integers(0, 12, 900)
    cuts, frailty = np.array([-1.5, -0.5, 0.5, 2.5]), 0.7 * age + centres[centre]
    y = drawn(rng, expit(frailty[:, None] + arm[:, None] * shift - cuts))
    data = {"y": y, "arm": arm, "age": age, "centre": centre}
    fit = od.fit("y ~ arm + age + (1 | centre)", data, **sampling)
    truth = np.mean(expit(frailty + shift[-1] - cuts[-1]) - expit(frailty - cuts[-1]))
    return Intervals.of(fit, truth, fit.contrast("arm", at_least=5))


def polarising_number(rng, sampling):
    """Answers spread out as x grows, and their middle stays where it is."""

    def above(x):
        return expit(-FIVE / np.exp(0.35 * np.asarray(x))[:, None])

    x = rng.uniform(-2, 2, 600)
    fit = od.fit("y ~ x", {"y": drawn(rng, above(x)), "x": x}, **sampling)
    high, low = shares(above([1, -1]))
    return Intervals.of(fit, high - low, fit.contrast("x", 1, versus=-1))


def confounded_violation(rng, sampling):
    """The treatment does nothing, but it goes with a covariate that polarises."""
    z = rng.integers(0, 2, 1000)
    arm = 1 * (rng.random(1000) < 0.2 + 0.6 * z)
    data = {"y": drawn(rng, expit(-FIVE / (1 + z[:, None]))), "arm": arm, "z": z}
    fit = od.fit("y ~ arm + z", data, **sampling)
    return Intervals.of(fit, 0, fit.contrast("arm", at_least=[2, 5]))


def one_odd_arm(rng, sampling):
    """Of four arms, one is drawn to the middle of the scale."""
    above = expit(np.array([-FIVE, 0.3 - FIVE, -2 * FIVE, 0.6 - FIVE]))
    arm = np.arange(800) % 4
    fit = od.fit("y ~ C(arm)", {"y": drawn(rng, above[arm]), "arm": arm}, **sampling)
    return Intervals.of(fit, above[1:, -1] - above[0, -1], fit.contrast("arm", at_least=5))


def mean_of_a_skewed_score(rng, sampling):
    """Days in hospital: a treatment shortens most stays, and adds a few very long ones."""
    days = np.array([0, 1, 2, 4, 7, 14, 30])
    control = np.array([0.1, 0.2, 0.3, 0.2, 0.1, 0.07, 0.03])
    treated = np.array([0.25, 0.3, 0.2, 0.08, 0.04, 0.04, 0.09])
    y = np.r_[rng.choice(days, 300, p=control), rng.choice(days, 300, p=treated)]
    data = {"y": y, "arm": np.repeat(["a", "b"], 300)}
    fit = od.fit("y ~ arm", data, levels=days.tolist(), **sampling)
    return Intervals.of(fit, (treated - control) @ days, fit.contrast("arm", of="mean"))


def quantiles_of_a_measurement(rng, sampling):
    """Nearly every answer has a level of its own, and one arm's are twice as spread."""
    arm = np.arange(200) % 2
    y = (rng.normal(0.3 * arm, 1 + arm)).round(2)
    fit = od.fit("y ~ arm", {"y": y, "arm": arm}, **sampling)
    quantiles = np.array([0.1, 0.5, 0.9])
    return Intervals.of(fit, 0.3 + ndtri(quantiles), fit.contrast("arm", quantile=list(quantiles)))


def heaped_percentages(rng, sampling):
    """On a scale from 0 to 100, a treatment raises most scores and sends more people to 0."""
    arm, zeros = np.arange(400) % 2, np.array([0.1, 0.25])
    score = rng.normal(50 + 15 * arm, 15).round().clip(1, 100)
    data = {"y": score * (rng.random(400) > zeros[arm]), "arm": arm}
    fit = od.fit("y ~ arm", data, levels=list(range(101)), **sampling)
    control, treated = (1 - zeros[:, None]) * ndtr((np.array([[50], [65]]) - [0.5, 59.5]) / 15)
    return Intervals.of(fit, treated - control, fit.contrast("arm", at_least=[1, 60]))


def polarised_recommendations(rng, sampling):
    """On a scale from 0 to 10, a redesign empties the middle."""
    control = np.array([2, 1, 2, 3, 4, 10, 12, 20, 22, 13, 11]) / 100
    treated = np.array([12, 3, 3, 2, 2, 5, 3, 6, 12, 17, 35]) / 100
    above = [1 - each.cumsum()[:-1] for each in (control, treated)]
    fit = two_arms(rng, sampling, *above, 100)
    return Intervals.of(fit, treated - control, fit.contrast("arm"))


def superiority(rng, sampling):
    control, treated = fanning_odds(0.7)
    fit = two_arms(rng, sampling, control, treated, 150)
    joint = np.outer(shares(treated), shares(control))
    truth = np.tril(joint, -1).sum() + joint.trace() / 2
    return Intervals.of(fit, truth, fit.contrast("arm", of="superiority"))


def violation_in_one_subgroup(rng, sampling):
    """The treatment shifts the answers of one sex, and polarises those of the other."""
    above = expit(np.array([[-FIVE, 0.5 - FIVE], [0.3 - FIVE, 0.3 - FIVE / 2.2]]))
    sex, arm = np.arange(1000) % 2, np.arange(1000) // 2 % 2
    data = {"y": drawn(rng, above[sex, arm]), "sex": np.array(["f", "m"])[sex], "arm": arm}
    fit = od.fit("y ~ arm * sex", data, **sampling)
    truth = above[:, 1, -1] - above[:, 0, -1]
    return Intervals.of(fit, truth, fit.contrast("arm", at_least=5, by="sex"))


def skewed_effects_across_sites(rng, sampling):
    """The effect varies between sites, by an exponential and not a normal distribution."""
    site, arm = np.repeat(np.arange(25), 30), np.arange(750) % 2
    location = rng.normal(0, 0.7, 25)[site] + arm * rng.exponential(0.9, 25)[site]
    data = {"y": drawn(rng, expit(location[:, None] - FIVE)), "arm": arm, "site": site}
    fit = od.fit("y ~ arm + (arm | site)", data, **sampling)
    control, effects = 0.7 * NORMAL[:, None, None] - FIVE, -0.9 * np.log(ndtr(NORMAL))[:, None]
    truth = (expit(control + effects) - expit(control)).sum(axis=2).mean()
    return Intervals.of(fit, truth, fit.contrast("arm", of="mean"))


def trials_within_kinds(rng, sampling):
    """Each trial is of one kind, so a comparison of two trials takes in their kinds."""
    location = rng.normal(0, 0.5, 12) + 1.5 * (np.arange(12) % 2)
    trial = np.repeat(np.arange(12), 40)
    data = {"y": drawn(rng, expit(location[trial, None] - FIVE)), "trial": trial, "kind": trial % 2}
    fit = od.fit("y ~ kind + (1 | trial)", data, **sampling)
    means = expit(location[:, None] - FIVE).sum(axis=1)
    return Intervals.of(fit, means[1:] - means[0], fit.contrast("trial", of="mean"))


def predictions_under_another_link(rng, sampling):
    """The noise is normal, and the model takes it for logistic."""
    x, new = rng.normal(size=300), np.array([-1.0, 0.0, 1.0])
    y = drawn(rng, ndtr(0.6 * (x[:, None] - FIVE)))
    fit = od.fit("y ~ x", {"y": y, "x": x}, **sampling)
    return Intervals.of(fit, shares(ndtr(0.6 * (new[:, None] - FIVE))), fit.predict({"x": new}))


def odds_ratios_along_a_curve(rng, sampling):
    """A spline follows a sine wave. Each ratio compares a quantile of age with its median."""
    age = rng.uniform(20, 80, 600)
    y = drawn(rng, expit(np.sin(age / 12)[:, None] - FIVE))
    fit = od.fit("y ~ bs(age, df=5)", {"y": y, "age": age}, **sampling)
    at = np.sin(np.quantile(age, [0.5, 0.1, 0.25, 0.75, 0.9], method="inverted_cdf") / 12)
    logs = np.log(fit.odds_ratios()[["odds_ratio", "lower", "upper"]])
    return Intervals.of(fit, at[1:] - at[0], logs, "odds_ratio")


def odds_ratio_of_a_rare_answer(rng, sampling):
    control, treated = np.array([0.04]), expit(logit(np.array([0.04])) + 1)
    fit = two_arms(rng, sampling, control, treated, 150)
    logs = np.log(fit.odds_ratios()[["odds_ratio", "lower", "upper"]])
    return Intervals.of(fit, 1, logs, "odds_ratio")


SETTINGS = {
    "answers: proportional odds": Setting(every_threshold(0), own_model=True),
    "answers: weak violation": Setting(every_threshold(0.15)),
    "answers: moderate violation": Setting(every_threshold(0.35)),
    "answers: strong violation": Setting(every_threshold(0.7), quick=15),
    "answers: harm at the top": Setting(harm_at_the_top),
    "answers: a number polarises": Setting(polarising_number),
    "answers: confounded violation": Setting(confounded_violation),
    "answers: one odd arm": Setting(one_odd_arm),
    "answers: mean of a skewed score": Setting(mean_of_a_skewed_score),
    "answers: quantiles": Setting(quantiles_of_a_measurement, replicates=40),
    "answers: heaped at 0 of 100": Setting(heaped_percentages, replicates=40),
    "answers: polarised 0 to 10": Setting(polarised_recommendations),
    "answers: superiority": Setting(superiority),
    "answers: by subgroup": Setting(violation_in_one_subgroup),
    "answers: skewed site effects": Setting(skewed_effects_across_sites),
    "answers: trials within kinds": Setting(trials_within_kinds, own_model=True),
    "answers: predictions, other link": Setting(predictions_under_another_link),
    "answers: odds along a curve": Setting(odds_ratios_along_a_curve),
    "answers: odds of a rare answer": Setting(odds_ratio_of_a_rare_answer, own_model=True),
}
