"""Situations with known truths, run with every option left alone.

Each module here has a dict `SETTINGS`, from names such as "fit: age squared" to `Setting`s.
"""

import pkgutil
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module

import numpy as np

LEAST_PASSED = 0.95  # of the fits, by their own checks
_FEWEST_REPLICATES = 4  # however long they take
WIDEST = 1.7  # the intervals, against those that the errors call for
MOST_OVERCLAIMED = 0.07  # so 95% intervals must hold the truth 88% of the time


@dataclass(frozen=True)
class Intervals:
    """One replicate's 95% intervals: numbers, or arrays of them."""

    passed: bool
    truth: object
    estimate: object
    lower: object
    upper: object

    @classmethod
    def of(cls, result, truth, table, estimate="mean"):
        columns = (table[name].to_numpy(float) for name in (estimate, "lower", "upper"))
        return cls(result.diagnose().ok, truth, *columns)


@dataclass(frozen=True)
class Claims:
    """One replicate's statements, such as "a is best": their stated chances, and their truth."""

    passed: bool
    chance: object
    true: object


@dataclass(frozen=True)
class Setting:
    """`replicate(rng, sampling)` simulates data, analyses it, and gives `Intervals` or `Claims`.

    `sampling` holds `seed` and `threads`, to pass on.
    """

    replicate: Callable
    own_model: bool = False  # whether the fitted model generated the data
    replicates: int = 100
    quick: int = 0  # replicates to run among the tests, where they should take about a second
    judge_width: bool = True  # not for ranks, or where most estimates have no error at all
    least_covered: float = 0.0  # a stricter limit than the usual one


@dataclass(frozen=True)
class Score:
    replicates: int
    passed: float
    seconds: float  # of CPU, for each replicate
    covered: float = np.nan  # for claims, the share that are true
    stated: float = 0.95
    bias: float = np.nan  # in units of the root mean squared error
    width: float = np.nan  # 1 is just wide enough
    least_covered: float = 0.0

    @property
    def holds(self):
        honest = self.covered >= max(self.stated - MOST_OVERCLAIMED, self.least_covered)
        return self.passed >= LEAST_PASSED and honest and not self.width > WIDEST


def all_settings():
    modules = (
        import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)
    )
    return {name: each for m in modules for name, each in getattr(m, "SETTINGS", {}).items()}


def score(setting, replicates, seed, most_seconds=np.inf):
    start = time.process_time()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        outcomes = []
        for each in range(seed, seed + replicates):
            sampling = {"seed": each, "threads": 1}
            outcomes.append(setting.replicate(np.random.default_rng(each), sampling))
            if len(outcomes) >= _FEWEST_REPLICATES and time.process_time() - start > most_seconds:
                break
    replicates = len(outcomes)
    passed = np.mean([outcome.passed for outcome in outcomes])
    seconds = (time.process_time() - start) / replicates
    if isinstance(outcomes[0], Claims):
        chance, true = _joined(outcomes, "chance", "true")
        return Score(replicates, passed, seconds, true.mean(), chance.mean())
    truth, estimate, lower, upper = _joined(outcomes, "truth", "estimate", "lower", "upper")
    error = np.sqrt(np.mean((estimate - truth) ** 2))
    width = np.sqrt(np.mean((upper - lower) ** 2)) / (2 * 1.96 * error)
    return Score(
        replicates,
        passed,
        seconds,
        np.mean((lower <= truth) & (truth <= upper)),
        bias=np.mean(estimate - truth) / error,
        width=width if setting.judge_width else np.nan,
        least_covered=setting.least_covered,
    )


def _joined(outcomes, *fields):
    """Return each field over all replicates, as one array of numbers."""
    by_replicate = [
        np.broadcast_arrays(*(np.ravel(getattr(outcome, field)) for field in fields))
        for outcome in outcomes
    ]
    return np.concatenate(by_replicate, axis=1).astype(float)
