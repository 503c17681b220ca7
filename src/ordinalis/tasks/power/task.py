"""Power by simulation: how often a planned study's interval would exclude no effect."""

import math
import warnings
from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.arguments import require_whole
from ordinalis.arrays import Floats
from ordinalis.errors import CheckWarning, IdentifiabilityError, OrdinalisError
from ordinalis.inference.settings import NUTS, Gibbs
from ordinalis.io.values import as_list
from ordinalis.model.design import Design, design_from_cells
from ordinalis.posterior.fitting import Plan
from ordinalis.posterior.simulating.assumed import with_effects
from ordinalis.posterior.simulating.simulation import simulated_cells
from ordinalis.tasks.power import studies
from ordinalis.tasks.power.result import Power
from ordinalis.tasks.power.studies import Study, TwoArms
from ordinalis.tasks.power.text import shares_in_words
from ordinalis.tasks.refits import Refitting, next_seed, run_all
from ordinalis.words import counted


def power(
    *,
    control: Any = None,
    odds_ratio: float | None = None,
    lower_is_better: bool = False,
    allocation: float = 0.5,
    model: Any = None,
    parameters: Any = None,
    effect: str | None = None,
    unit: str | None = None,
    n: int | Sequence[int] | None = None,
    simulations: int = 1000,
    alpha: float = 0.05,
    seed: int | None = None,
    executor: Executor | None = None,
    chains: int = 4,
    draws: int = 500,
    sampler: NUTS | Gibbs | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Power:
    """Simulate a study and fit it, many times at each size, with the effect and without.

    Give either `control` and `odds_ratio`, for two arms, or `model` and `parameters`.

    Args:
        control: the control arm's shares, percentages or counts, from lowest level to highest.
        odds_ratio: the treated arm's odds of a better answer, over the control arm's.
        lower_is_better: whether better answers are the lower ones.
        allocation: the share of n that is treated.
        model: an `od.Model` or a fit. Its rows give the mix of predictors; its answers are unused.
        parameters: assumed values, as `Model.simulate` takes them.
        effect: the coefficient to detect, such as "coef[dose]". Needless if there is only one.
        unit: a column of groups, such as patients, that n counts. By default n counts answers.
        n: one total size, or several. By default the model's own.
        simulations: studies at each size with the effect, and as many again without it.
        alpha: an effect is detected if the central 1 - alpha interval excludes 0.
        seed: gives the same results with any executor, or with none.
        executor: a `concurrent.futures.Executor` to spread the fits over.
        chains, draws, sampler, threads, progress: as in `Model.fit`.
    """
    plan = Plan.of(chains, draws, seed, threads)
    refitting = Refitting.of(plan, sampler, executor)
    require_whole("simulations", simulations, 2)
    alpha = studies.require_between("alpha", alpha, 0, 1)
    by_arms = control is not None or odds_ratio is not None or lower_is_better or allocation != 0.5
    if by_arms == any(each is not None for each in (model, parameters, effect, unit)):
        raise OrdinalisError(
            "Give either control and odds_ratio (with lower_is_better or allocation), for two "
            "arms, or model and parameters (with effect or unit)."
        )
    if by_arms:
        arms = TwoArms.of(control, odds_ratio, lower_is_better, allocation)
        planned = {size: arms.study(size) for size in _sizes(n)}
        noun = "participants, both arms together"
        assumptions = _arms_in_words(arms, lower_is_better)
    else:
        if not isinstance(design := getattr(model, "design", None), Design):
            raise OrdinalisError(f"model must be an od.Model or a fit, not {type(model).__name__}.")
        study = studies.assumed_study(design, parameters, effect)
        own = studies.own_size(design, unit)
        sizes = _sizes(own if n is None else n)
        planned = {size: studies.resized(study, size, unit) for size in sizes}
        noun = f"groups of {unit}" if unit else "answers"
        noun += ", within the same groups" if design.spec.groups and not unit else ""
        assumptions = {
            "Model": [design.spec.formula],
            "Effect": [f"{study.effect_name} = {study.effect:.4g}"],
        }

    jobs = [
        partial(_interval, each, refitting, alpha, (plan.seed, size, null, number))
        for size, study in planned.items()
        for null, each in enumerate((study, study.without_effect()))
        for number in range(simulations)
    ]
    results = np.array(run_all(jobs, executor, progress)).reshape(len(planned), 2, simulations, 3)
    table = _tabulate(list(planned), results, next(iter(planned.values())).effect)
    if by_arms:
        z = NormalDist().inv_cdf(1 - alpha / 2)
        table["whitehead"] = [arms.whitehead(size, z) for size in planned]
    assumptions |= {
        "n": [noun],
        "Detected": [f"when the central {100 * (1 - alpha):.6g}% interval excludes no effect"],
        "Simulated": [
            f"{simulations:,} studies at each n with the effect, and {simulations:,} without",
            f"{counted(plan.chains, 'chain')} of {counted(plan.draws, 'draw')} each; "
            f"seed {plan.seed}",
        ],
    }
    result = Power(table, alpha, plan.seed, 2 * simulations, assumptions, noun)
    if not result.ok:
        warnings.warn(
            f"{table['failed'].sum():,} of {len(jobs):,} fits failed their checks, so do not rely "
            "on these figures. Ask for more draws, or fit one simulated table to see the cause.",
            CheckWarning,
            stacklevel=2,
        )
    return result


def _sizes(n: Any) -> list[int]:
    sizes = [] if n is None else as_list(n)
    if not sizes:
        raise OrdinalisError("n must give one total size or several, as in n=[100, 200, 400].")
    for size in sizes:
        require_whole("Each n", size, 2)
    return sorted(set(map(int, sizes)))


def _arms_in_words(arms: TwoArms, lower_is_better: bool) -> dict[str, list[str]]:
    ratio = math.exp(-arms.log_odds if lower_is_better else arms.log_odds)
    better = "lower" if lower_is_better else "higher"
    return {
        "Control": [f"{shares_in_words(arms.shares)} (lowest level first)"],
        "Treated": [f"{shares_in_words(arms.treated_shares)} ({arms.allocation:.0%} of n)"],
        "Effect": [f"odds ratio {ratio:.4g} for a {better} answer"],
    }


def _interval(
    study: Study, refitting: Refitting, alpha: float, seed: tuple[int, ...]
) -> tuple[float, float, bool]:
    """Simulate and fit one study. Return the effect's interval, and whether the checks failed."""
    rng, design = np.random.default_rng(seed), study.design
    cells = simulated_cells(design, with_effects(design, study.values, rng), next_seed(rng))
    try:
        drawn = refitting.fit(design_from_cells(design.spec, cells), rng, check=True)
    except IdentifiabilityError:
        return math.nan, math.nan, True
    lower, upper = np.quantile(drawn[study.variable][study.position], [alpha / 2, 1 - alpha / 2])
    return lower, upper, not drawn.diagnosis.ok


def _tabulate(sizes: list[int], results: Floats, effect: float) -> pd.DataFrame:
    """Summarise (sizes, with and without the effect, simulations, the results of `_interval`)."""
    lower, upper, failed = np.moveaxis(results, -1, 0)
    above, below = lower > 0, upper < 0
    # An interval on the wrong side of 0 has not found the effect.
    found = (above & (effect >= 0)) | (below & (effect <= 0))
    table = pd.DataFrame({"n": sizes})
    for name, hits in {"power": found[:, 0], "false_positive": (above | below)[:, 1]}.items():
        # Two hits and two misses more keep the error above 0 at a rate of 0 or 1.
        smoothed = (hits.sum(axis=1) + 2) / (hits.shape[1] + 4)
        table[name] = hits.mean(axis=1)
        table[f"{name}_se"] = np.sqrt(smoothed * (1 - smoothed) / hits.shape[1])
    widths = pd.DataFrame((upper - lower)[:, 0].T)
    failures = failed.sum(axis=(1, 2)).astype(int)
    return table.assign(width=widths.mean(), width_se=widths.sem(), failed=failures)
