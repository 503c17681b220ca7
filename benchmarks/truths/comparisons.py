"""Rankings from comparisons of two items, and what rankings say of their judges."""

from functools import partial

import numpy as np
from scipy.special import expit, ndtr

import ordinalis as od

from . import Intervals, Setting
from .rankings import World, best, crossed, no_difference, ranks, rows, scores, setting

GRADED, TIES = np.array([-2.0, -0.6, 0.6, 2.0]), np.array([-0.5, 0.5])


def meetings(rng, items, count, popularity=None):
    """Return the two sides of each comparison, never the same item."""
    first, second = rng.choice(items, (2, 3 * count), p=popularity)
    return np.array([first, second])[:, first != second][:, :count]


def against_the_field(by_pair):
    """Return each item's mean over the others, given (items, items) in either position."""
    return (by_pair.sum(axis=1) - by_pair.diagonal()) / (len(by_pair) - 1)


def compared(truth, first, second, verdict, levels, **panel):
    roles = {"item": ["a", "b"], "rating": "y", "levels": range(levels)} | {k: k for k in panel}
    return World({"a": first, "b": second, "y": verdict, **panel}, truth, roles)


def verdicts(rng, lead, cuts):
    return ((lead + rng.logistic(size=len(lead)))[:, None] > cuts).sum(axis=1)


def mean_verdict(lead, advantage, cuts):
    return sum(expit(lead[..., None] + side - cuts).sum(-1) for side in (advantage, -advantage)) / 2


def league(rng, items=18, count=300, cycles=0.0, skew=0.0):
    """With `cycles`, styles beat each other as rock, paper and scissors do."""
    quality, style = rng.gamma(2, 0.5, items), rng.uniform(0, 2 * np.pi, items)
    lead = np.subtract.outer(quality, quality) + cycles * np.sin(np.subtract.outer(style, style))
    popularity = rng.lognormal(0, skew, items)
    a, b = meetings(rng, items, count, popularity / popularity.sum())
    truth = against_the_field(mean_verdict(lead, 0.4, GRADED))
    return compared(truth, a, b, verdicts(rng, lead[a, b] + 0.4, GRADED), 5)


def own_verdicts(rng, items=3, count=30_000):
    """Each ordered pair has shares of its own, which no quality and advantage reproduce."""
    shares = rng.dirichlet([6, 3, 8, 5, 9], (items, items))
    a, b = meetings(rng, items, count)
    verdict = (rng.random((len(a), 1)) > shares[a, b].cumsum(axis=1)[:, :-1]).sum(axis=1)
    first = shares @ np.arange(5)
    return compared(against_the_field((first + 4 - first.T) / 2), a, b, verdict, 5)


def arena(rng, items=5, prompts=40, count=600, judges=1, spread=0.6, copies=0):
    """Each model answers a prompt once, now and then disastrously, and is compared many times."""

    def luck(shape):
        return np.where(rng.random(shape) < 0.15, -3.0, 0.0) + rng.normal(0, 0.8, shape)

    quality, answers = rng.normal(0, spread, items), luck((items, prompts))
    leaning, noise = rng.normal(0.3, 0.4, judges), np.geomspace(0.8, 2.5, judges)
    (a, b), prompt = meetings(rng, items, count), rng.integers(prompts, size=count)
    judge = rng.integers(judges, size=count)
    if copies:  # each prompt's two answers meet once, and every copy agrees
        prompt = np.arange(count)
        answers = luck((items, count))
    lead = quality[a] - quality[b] + answers[a, prompt] - answers[b, prompt] + leaning[judge]
    verdict = ((lead + noise[judge] * rng.logistic(size=count))[:, None] > TIES).sum(axis=1)
    fresh = np.subtract.outer(quality, quality)[..., None] + luck(20_000) - luck(20_000)
    fresh = np.concatenate([fresh, -fresh.swapaxes(0, 1)], axis=-1)
    by_judge = [
        mean_verdict(fresh / s, x / s, TIES / s) for x, s in zip(leaning, noise, strict=True)
    ]
    truth = against_the_field(np.mean(by_judge, axis=(0, 3)))
    kept = np.arange(count).repeat(copies or 1)
    panel = {"prompt": prompt[kept]} | ({"rater": judge[kept]} if judges > 1 else {})
    return compared(truth, a[kept], b[kept], verdict[kept], 3, **panel)


# Judges.

CUTS = np.array([-1.6, -0.6, 0.4, 1.5])


def careless_judges(rng, items=30, judges=6):
    """Judges with normal errors, one of whom answers at random."""
    quality, shift = rng.normal(size=items), rng.normal(0, 0.4, judges)
    item, judge = crossed(items, judges)
    rating = 1 + np.digitize(quality[item] + shift[judge] + rng.normal(0, 0.6, len(item)), CUTS)
    rating[judge == 0] = rng.integers(1, 6, items)
    by_judge = 1 + ndtr((quality[:, None, None] + shift[:, None] - CUTS) / 0.6).sum(axis=-1)
    by_judge[:, 0] = 3
    return rows(by_judge.mean(axis=1), item, rating, rater=judge)


def habits(name, rng, sampling, items=40, judges=10):
    quality, severity = rng.normal(0, 1.5, items), rng.normal(0, 0.7, judges)
    log_noise = rng.normal(0, 0.4, judges)
    log_noise -= log_noise.mean()
    item, judge = crossed(items, judges)
    latent = (
        quality[item] - severity[judge] + np.exp(log_noise[judge]) * rng.logistic(size=len(item))
    )
    table = {"item": item, "judge": judge, "y": np.digitize(latent, 1.5 * CUTS)}
    ranking = od.rank(table, rating="y", rater="judge", **sampling)
    truth = severity - severity.mean() if name == "severity" else np.exp(log_noise)
    found = (ranking.raters[name + end] for end in ("", "_lower", "_upper"))
    return Intervals(ranking.diagnose().ok, truth, *found)


def correlation(rng, sampling, items=60, raters=200, each=3):
    """A few raters from a crowd see each item."""
    item, rater = np.arange(items).repeat(each), rng.integers(raters, size=items * each)
    latent = rng.normal(size=items)[item] + rng.normal(0, 0.8, len(item))
    table = {"item": item, "rater": rater, "y": np.digitize(latent, CUTS - 0.7)}
    ranking = od.rank(table, rating="y", rater="rater", **sampling)
    return Intervals.of(ranking, 1 / 1.64, ranking.agreement.loc[["latent_icc"]])


def advantage(rng, sampling):
    ranking = league(rng).ranked(sampling)[0]
    return Intervals(ranking.diagnose().ok, 0.4, *ranking.advantage[["mean", "lower", "upper"]])


def specialists(rng, sampling, models=5, prompts=30):
    """Models that are good at one kind of prompt and poor at another."""
    quality, ease = rng.normal(0, 0.8, (2, models)), rng.normal(size=(2, prompts))
    kind, model, prompt = crossed(2, models, prompts)
    y = verdicts(rng, quality[kind, model] + ease[kind, prompt], CUTS)
    table = {"item": model, "kind": kind, "prompt": prompt + prompts * kind, "y": y}
    ranking = od.rank(table, rating="y", prompt="prompt", by="kind", levels=range(5), **sampling)
    truth = mean_verdict(quality[..., None] + ease[:, None], 0, CUTS).mean(axis=-1)
    found = ranking.categories.sort_values(["category", "item"])
    return Intervals.of(ranking, truth.ravel(), found, "expected")


SETTINGS = {
    "pairs: a league": setting(scores, league, 30, quick=6, own_model=True),
    "pairs: advantage": Setting(advantage, own_model=True, replicates=150),
    "pairs: cycles, uneven fixtures": setting(
        scores, league, 10, items=10, count=5000, cycles=0.7, skew=1
    ),
    "pairs: own shares": setting(scores, own_verdicts, 60),
    "pairs: repeated on one prompt": setting(scores, arena, 20),
    "pairs: judges on one prompt": setting(scores, arena, 12, judges=3),
    "pairs: copied verdicts": setting(scores, arena, 30, count=150, copies=4),
    "pairs: equal models": setting(no_difference, arena, 50, items=2, count=200, spread=0),
    "pairs: ranks": setting(ranks, league, 30),
    "pairs: best": setting(best, league, 180, items=6, count=80),
    "judges: one careless": setting(scores, careless_judges, 30),
    "judges: severity": Setting(partial(habits, "severity"), own_model=True, replicates=12),
    "judges: noise": Setting(partial(habits, "noise"), own_model=True, replicates=12),
    "judges: latent correlation": Setting(correlation, replicates=25),
    "judges: categories": Setting(specialists, replicates=12),
}
