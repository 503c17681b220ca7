"""Give-N: is a child at their likeliest stage as often as its probability says?

The children here are simulated without the package. Only `PUBLISHED` follows its model exactly.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

import ordinalis as od

from . import Claims, Intervals, Setting

STAGES = ["pre", "one", "two", "three", "four", "cardinal"]
CARDINAL = 5
AGE_EFFECT = 0.2  # log odds a month


@dataclass(frozen=True)
class Children:
    """How the children of a study answer."""

    toys: int = 10
    evidence: float = 60.0
    slips: float = 0.0  # counters' chance of missing a request from 3 up by one
    skips: float = 0.0  # their chance of skipping or repeating each toy as they count
    estimators: float = 0.0  # the share who answer an unknown number with a noisy estimate of it
    pull: float = 0.0  # how strongly everyone's guesses are drawn towards the request
    own_habits: float = np.inf  # the weight of the common base rate in each child's own

    def one(self, rng, stage):
        """Return a child: a function from a request to an answer."""
        amounts = np.arange(1, self.toys + 1)
        habits = 1 / amounts + 0.5 * (amounts == self.toys)
        if np.isfinite(self.own_habits):
            habits = rng.dirichlet(self.own_habits * habits / habits.sum()) + 0.01
        is_known = (amounts <= stage) | (stage == CARDINAL)
        estimates = rng.random() < self.estimators

        def answer(request):
            if stage == CARDINAL and request >= 3:
                error = rng.choice([-1, 1]) * (rng.random() < self.slips)
                error += rng.choice([-1, 1], rng.binomial(request, self.skips)).sum()
                if error:
                    return int(np.clip(request + error, 1, self.toys))
            weights = habits * self.evidence ** (is_known * (2.0 * (amounts == request) - 1))
            if not is_known[request - 1]:
                if estimates and stage > 0:
                    guess = round((request + 0.5) * rng.lognormal(0, 0.4))
                    return int(np.clip(guess, stage + 1, self.toys))
                weights = weights * np.exp(-self.pull * np.abs(np.log(amounts / request)))
            return int(amounts[weights.cumsum().searchsorted(rng.random() * weights.sum())])

        return answer


def fixed_session(child, requests=(1, 2, 3, 4, 5, 6)):
    return [(request, child(request)) for request in requests * 3]


def long_session(child):
    return fixed_session(child, (1, 2, 3, 4, 6, 9))


def titrated_session(child, top=6, most_trials=25):
    """Ask for one more after a right answer, and one fewer after a wrong one.

    Stop at two successes on a number and two failures on the next, or two successes on `top`.
    """
    trials, request = [], 1
    right, wrong = np.zeros((2, top + 1))
    right[0] = 2  # so that failing 1 ends the session
    while len(trials) < most_trials:
        trials.append((request, given := child(request)))
        (right if given == request else wrong)[request] += 1
        passed, failed = (right >= 2) & (right >= 2 * wrong), (wrong >= 2) & (right < 2 * wrong)
        if passed[top] or (passed[:-1] & failed[1:]).any():
            break
        request = int(np.clip(request + (1 if given == request else -1), 1, top))
    return trials


def study(rng, children, session, stages):
    """Return the trials of children at these stages, who are named 0, 1, ..."""
    rows = [
        (number, *trial)
        for number, stage in enumerate(stages)
        for trial in session(children.one(rng, stage))
    ]
    return pd.DataFrame(rows, columns=["child", "asked", "given"])


def scored(rng, children, session, size, shares=None, **options):
    """Return a fit, its table in the order of the children, and their true stages."""
    stages = rng.choice(len(STAGES), size, p=shares)
    fit = od.give_n(study(rng, children, session, stages), toys=children.toys, **options)
    return fit, fit.table.set_index("child").loc[list(map(str, range(size)))], stages


def likeliest(children, session, size, shares, rng, sampling):
    """The claim that each child is at their likeliest stage."""
    fit, table, stages = scored(rng, children, session, size, shares, **sampling)
    chances = table[STAGES].to_numpy()
    return Claims(fit.diagnose().ok, chances.max(axis=1), chances.argmax(axis=1) == stages)


def study_by_age(rng, children, session, size):
    age = rng.uniform(24, 54, size)
    latent = AGE_EFFECT * (age - 39) + rng.logistic(size=size)
    trials = study(rng, children, session, np.searchsorted([-2.2, -1.1, 0, 0.8, 1.4], latent))
    return trials.assign(age=age[trials["child"]])


def age_effect(children, session, size, rng, sampling):
    trials = study_by_age(rng, children, session, size)
    fit = od.give_n(trials, toys=children.toys, stage="age", **sampling)
    return Intervals.of(fit, AGE_EFFECT, fit.summary("coef"))


PUBLISHED, SLIPPING = Children(), Children(slips=0.3)
UNRULY = Children(skips=0.04, estimators=0.4, own_habits=3)
MOSTLY_COUNTERS = [0.05, 0.15, 0.2, 0.1, 0.05, 0.45]


def _setting(children, session, size=60, shares=None, replicates=25, quick=0):
    replicate = partial(likeliest, children, session, size, shares)
    return Setting(replicate, children == PUBLISHED and shares is None, replicates, quick)


SETTINGS = {
    "give_n: published model": _setting(PUBLISHED, fixed_session),
    "give_n: titrated": _setting(PUBLISHED, titrated_session),
    "give_n: slips": _setting(SLIPPING, fixed_session),
    "give_n: slips, titrated": _setting(SLIPPING, titrated_session, quick=6),
    "give_n: slips, 15 children": _setting(SLIPPING, fixed_session, 15, replicates=50),
    "give_n: skipped toys": _setting(Children(toys=15, skips=0.04), long_session),
    "give_n: estimators": _setting(Children(toys=15, estimators=0.5), long_session),
    "give_n: guesses drawn to the request": _setting(Children(pull=1.5), fixed_session),
    "give_n: habits of their own": _setting(Children(own_habits=2), fixed_session),
    "give_n: all at once": _setting(UNRULY, long_session, shares=MOSTLY_COUNTERS),
    "give_n: all at once, titrated": _setting(UNRULY, titrated_session, shares=MOSTLY_COUNTERS),
    "give_n: age effect, slips, titrated": Setting(
        partial(age_effect, SLIPPING, titrated_session, 60), replicates=40
    ),
}
