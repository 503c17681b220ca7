"""Rankings: do the scores, the ranks and P(best) hold what they claim?"""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

import ordinalis as od

from . import Claims, Intervals, Setting

CUTS = np.array([-2.2, -1.2, 0.0, 1.3])


@dataclass(frozen=True)
class World:
    """A table, the arguments that read it, and the true expected score of items 0, 1, ..."""

    table: object
    truth: np.ndarray
    roles: dict = field(default_factory=dict)

    def ranked(self, sampling):
        """Return the ranking, and its table in the order of the truths."""
        ranking = od.rank(self.table, **self.roles, **sampling)
        table = ranking.table.set_index("item")
        return ranking, table.loc[[str(item) for item in range(len(self.truth))]]


def rows(truth, item, rating, levels=5, **panel):
    roles = {"rating": "y", "levels": list(range(1, levels + 1))} | {role: role for role in panel}
    return World({"item": item, "y": rating, **panel}, truth, roles)


def logistic_rating(rng, location, cuts=CUTS):
    return 1 + (location[:, None] + rng.logistic(size=(len(location), 1)) > cuts).sum(axis=1)


def logistic_score(location, cuts=CUTS):
    return 1 + expit(location[..., None] - cuts).sum(axis=-1)


def crossed(*sizes):
    return np.indices(sizes).reshape(len(sizes), -1)


# Counts alone.


def histograms(rng, shares, ratings):
    columns = [f"n{level + 1}" for level in range(shares.shape[1])]
    table = pd.DataFrame(rng.multinomial(ratings, shares), columns=columns)
    truth = shares @ np.arange(1, len(columns) + 1)
    return World(table.assign(item=table.index), truth, {"counts": columns})


def fans_and_bombers(rng, items=30, levels=10, fewest=5, most=3e6):
    """A hump of ordinary viewers, with spikes at both ends, as on film sites."""
    place = np.linspace(0, 1, levels)
    hump = np.exp(-0.5 * ((place - rng.beta(7, 4, (items, 1))) / 0.17) ** 2)
    parts = rng.dirichlet([1, 18, 2], items)
    shares = parts[:, [1]] * hump / hump.sum(axis=1, keepdims=True)
    shares[:, [0, -1]] += parts[:, [0, 2]]
    return histograms(rng, shares, rng.permutation(np.geomspace(fewest, most, items).astype(int)))


def close_race(rng, items=15):
    """Shapes differ, and the means differ by about their standard errors."""
    shares = rng.dirichlet(400 * np.array([0.08, 0.04, 0.1, 0.28, 0.5]), items)
    return histograms(rng, shares, rng.integers(50, 2000, items))


def long_tail(rng, items=150):
    """Most items have a handful of ratings."""
    shares = rng.dirichlet([1.2, 0.6, 1, 2.5, 6], items)
    return histograms(rng, shares, np.ceil(rng.lognormal(1.2, 1.6, items)).astype(int))


def rated_once(rng, items=400):
    """All but a few items have one rating."""
    shares = rng.dirichlet([1.2, 0.6, 1, 2.5, 6], items)
    return histograms(rng, shares, 1 + (np.arange(items) < 15))


def thumbs(rng, items=25):
    up = rng.beta(8, 1.5, (items, 1))
    return histograms(rng, np.hstack([1 - up, up]), np.geomspace(3, 1e6, items).astype(int))


# Raters.


def crowd(rng, items=6, raters=1500):
    """Everyone rates everything once, and each item has cuts of its own."""
    cuts = np.cumsum(rng.gamma(4, 0.3, (items, 4)), axis=1) - 3.5
    shift = rng.gamma(3, 0.5, raters) - 1.5
    item, rater = crossed(items, raters)
    truth = logistic_score(shift + np.zeros((items, 1)), cuts[:, None]).mean(axis=1)
    return rows(truth, item, logistic_rating(rng, shift[rater], cuts[item]), rater=rater)


def picky(rng, items=30, raters=700, taste=1.0, most=6):
    """Raters choose from one to `most` items, popular ones first, and the generous choose alike."""
    quality, shift = rng.normal(0, 0.6, items), rng.normal(0, 1.1, raters)
    liking = rng.normal(0, 0.7, items) + taste * shift[:, None] * rng.normal(size=items)
    place = np.argsort(np.argsort(-liking - rng.gumbel(size=liking.shape)))
    rater, item = np.nonzero(place < rng.integers(1, most + 1, (raters, 1)))
    truth = logistic_score(quality[:, None] + shift).mean(axis=1)
    return rows(truth, item, logistic_rating(rng, quality[item] + shift[rater]), rater=rater)


def judges_with_tastes(rng, items=8, judges=3):
    """A few judges with their own scales and favourites, who score very unequal amounts."""
    liking = rng.normal(0, 0.7, (items, 1)) + rng.normal(0, 0.4, (items, judges))
    cuts = np.sort(0.6 * CUTS + rng.normal(0, 0.3, (judges, 4))) + rng.normal(0, 0.6, (judges, 1))
    times = np.ceil(rng.lognormal(4, 1.5, items * judges)).astype(int)
    item, judge = crossed(items, judges).repeat(times, axis=1)
    latent = liking[item, judge] + rng.normal(size=len(item))
    truth = 1 + ndtr(liking[..., None] - cuts).sum(axis=-1).mean(axis=1)
    return rows(truth, item, 1 + (latent[:, None] > cuts[judge]).sum(axis=1), rater=judge)


# Language models.


def normal_luck(rng, shape):
    return rng.normal(0, 1.5, shape)


def blunders(rng, shape):
    """Most answers are alike, and one in eight is a disaster."""
    return np.where(rng.random(shape) < 0.125, -6.0, 0.8) + rng.normal(0, 0.4, shape)


def erratic(rng, shape):
    """The first axis runs from a steady model to an erratic one."""
    return (rng.normal(size=shape).T * np.linspace(0.5, 2.5, shape[0])).T


def evaluation(
    rng, models=4, prompts=40, judges=3, luck=normal_luck, spread=0.5, met=1.0, copies=False
):
    """Each model answers a share `met` of the prompts once, and every judge scores that answer."""
    quality, ease = rng.normal(0.3, spread, models), rng.normal(size=prompts)
    leniency = rng.normal(0, 0.5, judges) * (not copies)
    model, prompt, judge = crossed(models, prompts, judges)
    fortune = luck(rng, (models, prompts))[model, prompt]
    rating = logistic_rating(rng, quality[model] + ease[prompt] + leniency[judge] + fortune)
    if copies:
        rating = rating[judge == 0].repeat(judges)
    kept = (rng.random((models, prompts)) < met)[model, prompt]
    fresh = luck(rng, (models, 200_000))
    panel = rng.choice(ease, fresh.shape[1]) + rng.choice(leniency, fresh.shape[1])
    truth = logistic_score(quality[:, None] + panel + fresh).mean(axis=1)
    panel = {"prompt": prompt[kept]} | ({"rater": judge[kept]} if judges > 1 else {})
    return rows(truth, model[kept], rating[kept], **panel)


# What a ranking says about a world.


def scores(make, rng, sampling):
    """Each item's interval, in units that make well and thinly rated items count alike."""
    ranking, table = (world := make(rng)).ranked(sampling)
    columns = [world.truth, *(table[name].to_numpy() for name in ("expected", "lower", "upper"))]
    return Intervals(ranking.diagnose().ok, *(np.sqrt(table["n"].to_numpy()) * columns))


def ranks(make, rng, sampling):
    ranking, table = (world := make(rng)).ranked(sampling)
    true = 1 + np.argsort(np.argsort(-world.truth))
    return Intervals.of(
        ranking,
        true,
        table.assign(mean=table["expected"].rank(ascending=False)).assign(
            lower=table["rank_lower"], upper=table["rank_upper"]
        ),
    )


def best(make, rng, sampling):
    """The claim that the likeliest item is the best."""
    ranking, table = (world := make(rng)).ranked(sampling)
    chosen = table["p_best"].argmax()
    return Claims(ranking.diagnose().ok, table["p_best"].max(), chosen == world.truth.argmax())


def no_difference(make, rng, sampling):
    """The claim that the interval of the difference between two equal items holds 0."""
    ranking = make(rng).ranked(sampling)[0]
    found = ranking.compare(0, 1).iloc[0]
    return Claims(ranking.diagnose().ok, 0.95, found["lower"] <= 0 <= found["upper"])


def reversals(make, rng, sampling):
    """Every claim that two plain averages are in the wrong order."""
    ranking = (world := make(rng)).ranked(sampling)[0]
    pairs = ranking.misordered(1000).query("by == 'expected' and probability >= 0.95")
    better, worse = (world.truth[pairs[side].to_numpy(int)] for side in ("better", "worse"))
    return Claims(ranking.diagnose().ok, pairs["probability"].to_numpy(), better > worse)


def setting(question, make, replicates, *, quick=0, own_model=False, **world):
    replicate = partial(question, partial(make, **world))
    return Setting(replicate, own_model, replicates, quick, judge_width=question is not ranks)


SETTINGS = {
    "rank: fans and bombers": setting(scores, fans_and_bombers, 20, quick=6),
    "rank: 101 levels": setting(scores, fans_and_bombers, 10, levels=101, items=20),
    "rank: three levels": setting(scores, fans_and_bombers, 20, levels=3),
    "rank: thumbs": setting(scores, thumbs, 20),
    "rank: long tail": setting(scores, long_tail, 10),
    "rank: rated once": setting(scores, rated_once, 20),
    "rank: crowd, own shapes": setting(scores, crowd, 5),
    "rank: picky raters": setting(scores, picky, 10),
    "rank: sparse raters": setting(scores, picky, 10, own_model=True, taste=0, most=2),
    "rank: judges with tastes": setting(scores, judges_with_tastes, 20),
    "rank: judges and prompts": setting(scores, evaluation, 25, own_model=True),
    "rank: some prompts each": setting(scores, evaluation, 15, own_model=True, models=8, met=0.4),
    "rank: blunders": setting(scores, evaluation, 10, prompts=200, luck=blunders),
    "rank: erratic models": setting(scores, evaluation, 10, prompts=200, luck=erratic),
    "rank: identical judges": setting(scores, evaluation, 25, copies=True),
    "rank: two models, 30 prompts": setting(
        scores, evaluation, 100, models=2, prompts=30, judges=1
    ),
    "rank: equal models": setting(no_difference, evaluation, 40, models=2, spread=0, judges=5),
    "rank: ranks in a close race": setting(ranks, close_race, 30),
    "rank: ranks in a long tail": setting(ranks, long_tail, 10),
    "rank: ranks of models": setting(ranks, evaluation, 16, models=8, luck=blunders),
    "rank: best in a close race": setting(best, close_race, 200),
    "rank: best of models": setting(best, evaluation, 100, spread=0.3, prompts=25, luck=erratic),
    "rank: wrong order, picky raters": setting(reversals, picky, 10),
    "rank: wrong order, long tail": setting(reversals, long_tail, 10),
}
