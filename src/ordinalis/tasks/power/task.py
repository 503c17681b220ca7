"""Power by simulation: how often a planned study's interval would exclude no effect."""

import warnings
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.advice import argument, spelt
from ordinalis.arguments import require_whole
from ordinalis.arrays import Floats
from ordinalis.errors import CheckWarning, OrdinalisError
from ordinalis.inference.settings import NUTS, Gibbs
from ordinalis.io.values import as_list
from ordinalis.model.priors.base import Prior, checked_priors
from ordinalis.posterior.fitting import Plan
from ordinalis.tasks.power import plans, studies
from ordinalis.tasks.power.chains import TwoChains
from ordinalis.tasks.power.result import Power
from ordinalis.tasks.power.studies import TwoArms
from ordinalis.tasks.refits import Refitting, run_all
from ordinalis.tasks.trial.protocol import Protocol, sceptical_bound
from ordinalis.words import counted


def power(
    *,
    control: Any = None,
    odds_ratio: float | None = None,
    lower_is_better: bool = False,
    allocation: float = 0.5,
    visits: int | Sequence[float] | None = None,
    baseline: Any = None,
    level: Any = None,
    sceptical: float | bool | None = None,
    model: Any = None,
    parameters: Any = None,
    effect: str | None = None,
    unit: str | None = None,
    priors: Mapping[str, Prior] | None = None,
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
            With `visits`, a square table: a row of these for each level at the visit before.
        odds_ratio: the treated arm's odds of a better answer, over the control arm's.
        lower_is_better: whether better answers are the lower ones.
        allocation: the share of n that is treated.
        visits: the number of visits after the baseline, or their times. The effect to detect is
            then the time gained, as `od.trial` estimates it.
        baseline: with `visits`, the share of patients who start at each level.
        level: with `visits`, time counts at this level or better. By default the best.
        sceptical: for two arms, a sceptical prior as in `od.trial`.
        model: an `od.Model` or a fit. Its rows give the mix of predictors; its answers are unused.
        parameters: assumed values, as `Model.simulate` takes them.
        effect: the coefficient to detect, such as "coef[dose]". Needless if there is only one.
        unit: a column of groups, such as patients, that n counts. By default n counts answers.
        priors: those of the analysis, as in `Model`. Two arms' coefficient is "coef[treated]", and
            their levels run from worst to best.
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
    of_arms = control, odds_ratio, visits, baseline, level, sceptical
    by_arms = any(each is not None for each in of_arms) or lower_is_better or allocation != 0.5
    if by_arms == any(each is not None for each in (model, parameters, effect, unit)):
        raise OrdinalisError(
            "Give either control and odds_ratio (with lower_is_better, allocation, visits or "
            "sceptical), for two arms, or model and parameters (with effect or unit)."
        )
    if (visits is None) != (baseline is None) or (visits is None and level is not None):
        raise OrdinalisError(
            f"A trial with repeated visits needs both {argument('visits')} and "
            f"{argument('baseline')}."
        )
    given, bound = checked_priors(priors or {}), sceptical_bound(sceptical)
    protocol = Protocol("answer", "treated", sceptical=bound, priors=given)
    if visits is not None:
        moves = TwoChains.of(
            control, baseline, visits, level, odds_ratio, lower_is_better, allocation
        )
        planned = plans.repeated_visits(moves, _sizes(n), protocol)
    elif by_arms:
        arms = TwoArms.of(control, odds_ratio, lower_is_better, allocation)
        planned = plans.two_arms(arms, _sizes(n), protocol, lower_is_better, alpha)
    else:
        sizes = None if n is None else _sizes(n)
        planned = plans.any_model(model, parameters, effect, unit, sizes, given)

    jobs = [
        partial(each, refitting, alpha, (plan.seed, size, null, number))
        for size, pair in planned.simulators.items()
        for null, each in enumerate(pair)
        for number in range(simulations)
    ]
    results = np.array(run_all(jobs, executor, progress)).reshape(-1, 2, simulations, 3)
    table = _tabulate(list(planned.simulators), results, planned.effect)
    if planned.whitehead is not None:
        table["whitehead"] = planned.whitehead
    stated = [f"{key} ~ {prior}" for key, prior in given.items()]
    stated += [f"sceptical: {protocol.sceptical_range}"] if bound else []
    assumptions = planned.assumptions | ({"Priors": stated} if stated else {})
    assumptions |= {
        "n": [planned.unit],
        "Detected": [f"when the central {100 * (1 - alpha):.6g}% interval excludes no effect"],
        "Simulated": [
            f"{simulations:,} studies at each n with the effect, and {simulations:,} without",
            f"{counted(plan.chains, 'chain')} of {counted(plan.draws, 'draw')} each; "
            f"seed {plan.seed}",
        ],
    }
    result = Power(
        table, alpha, plan.seed, 2 * simulations, assumptions, planned.unit, planned.measure
    )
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
        raise OrdinalisError(
            f"{spelt('n')} must give one total size or several, as in n=[100, 200, 400]."
        )
    for size in sizes:
        require_whole("Each n", size, 2)
    return sorted(set(map(int, sizes)))


def _tabulate(sizes: list[int], results: Floats, effect: float) -> pd.DataFrame:
    """Summarise (sizes, with and without the effect, simulations, the results of a `Simulator`)."""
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
