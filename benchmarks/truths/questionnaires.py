"""Questionnaires: traits that are not normal, people who do not read, and groups."""

import numpy as np
from simulated_items import answers, usual_items

import ordinalis as od

from . import Claims, Intervals, Setting

PEOPLE, ITEMS = 300, 6
DIFFERENCE = 0.6  # between two groups, in sds


def normal(rng):
    return rng.normal(size=PEOPLE)


def skewed(rng):
    """A gamma variable with skewness 1, as of symptoms in the general population."""
    return (rng.gamma(4, size=PEOPLE) - 4) / 2


def fitted(data, sampling, items=None, **options):
    items = items or [name for name in data if name != "group"]
    return od.irt(data, items, levels=range(1, 6), **options, **sampling)


def one_trait(draw, asked, careless=0.0, family="cumulative"):
    """Two items are reversed. The careless answer at random, or give one answer throughout."""

    def replicate(rng, sampling):
        trait, (loadings, cuts) = draw(rng), usual_items(rng, ITEMS)
        loadings[[0, 3]] *= -1
        data = answers(rng, np.outer(trait, loadings), cuts, family)
        half = round(careless * PEOPLE / 2)
        data.iloc[:half] = rng.integers(1, 6, (half, ITEMS))
        data.iloc[half : 2 * half] = rng.integers(1, 6, (half, 1)).repeat(ITEMS, axis=1)
        fit = fitted(data.mask(rng.random(data.shape) < 0.05), sampling)
        if asked == "loadings":
            return Intervals.of(fit, loadings, fit.items, "loading")
        if asked == "reversed":
            return Claims(fit.diagnose().ok, 0.975, fit.items["reversed"] == (loadings < 0))
        if asked == "fit":
            return Claims(fit.diagnose().ok, 0.98, (fit.item_fit["verdict"] == "fits").all())
        mean, sd = fit.scores[["mean", "sd"]][2 * half :].to_numpy().T
        return Intervals(
            fit.diagnose().ok, trait[2 * half :], mean, mean - 1.96 * sd, mean + 1.96 * sd
        )

    return replicate


def two_groups(asked, draw=normal, shift=0.0, ratio=1.0, spreads=(1, 1)):
    """In the second group, the first item is shifted, and the second has another loading."""

    def replicate(rng, sampling):
        loadings, cuts = usual_items(rng, ITEMS)
        first, second = (spread * draw(rng) for spread in spreads)
        locations = np.outer(np.r_[first - DIFFERENCE / 2, second + DIFFERENCE / 2], loadings)
        locations[PEOPLE:, 0] += shift
        locations[PEOPLE:, 1] *= ratio
        data = answers(rng, locations, cuts).assign(group=np.repeat(["a", "b"], PEOPLE))
        fit = fitted(data, sampling, by="group", reference="a")
        if asked == "difference":
            return Intervals.of(fit, DIFFERENCE, fit.differences)
        differs = np.r_[shift != 0, ratio != 1, np.zeros(ITEMS - 2, bool)]
        judged = differs if differs.any() else ~differs
        return Claims(fit.diagnose().ok, 0.95, (fit.dif["differs"] == differs)[judged])

    return replicate


def two_skewed_traits(rng, sampling):
    """Each is a shared gamma variable plus one of its own, so they correlate at 0.6."""
    traits = (rng.gamma(2.4, size=(PEOPLE, 1)) + rng.gamma(1.6, size=(PEOPLE, 2)) - 4) / 2
    loadings, cuts = usual_items(rng, ITEMS)
    data = answers(rng, traits.repeat(ITEMS // 2, axis=1) * loadings, cuts)
    fit = fitted(data, sampling, {"a": list(data)[:3], "b": list(data)[3:]})
    return Intervals.of(fit, 0.6, fit.summary("correlation").loc[["correlation[a, b]"]])


def long_symptom_scale(rng, sampling):
    """Few people, and many items that most of them deny: here the priors could move the scale."""
    trait, loadings = rng.normal(size=150), rng.uniform(1, 2.5, 30)
    data = answers(rng, np.outer(trait, loadings), np.outer(loadings, [0.4, 1.3]))
    fit = od.irt(data, list(data), levels=[1, 2, 3], **sampling)
    first_cuts = fit.thresholds[::2]
    return Intervals.of(fit, 0.4 * loadings, first_cuts, "cut")


def setting(replicate, replicates=55, **options):
    return Setting(replicate, replicates=replicates, **options)


SETTINGS = {
    "irt: loadings, two reversed": setting(one_trait(normal, "loadings"), own_model=True),
    "irt: a long symptom scale, cuts": setting(long_symptom_scale, 10, own_model=True),
    "irt: sound items fit": setting(one_trait(normal, "fit"), own_model=True),
    "irt: skewed trait, loadings": setting(one_trait(skewed, "loadings")),
    "irt: skewed trait, scores": setting(one_trait(skewed, "scores"), quick=5),
    "irt: skewed traits, correlation": setting(two_skewed_traits, 30),
    "irt: partial credit answers, scores": setting(one_trait(normal, "scores", family="adjacent")),
    "irt: 10% careless, the others' scores": setting(one_trait(normal, "scores", 0.1)),
    "irt: 10% careless, reversed items": setting(one_trait(normal, "reversed", 0.1)),
    "irt: groups with no DIF, difference": setting(
        two_groups("difference", spreads=(0.8, 1.25)), 40, own_model=True
    ),
    "irt: skewed groups with no DIF, items cleared": setting(
        two_groups("dif", skewed, spreads=(0.8, 1.25)), 40, quick=5
    ),
    "irt: groups with DIF, difference": setting(
        two_groups("difference", shift=1, ratio=0.4), 40, own_model=True
    ),
    "irt: groups with DIF, shift found": setting(two_groups("dif", shift=1), 40, own_model=True),
}
