"""From a design to checked Gibbs draws, thinned as much as the chains' mixing needs."""

import math

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.inference.convergence import compute_statistics
from ordinalis.inference.gibbs.chains import SAMPLED, GibbsChains
from ordinalis.inference.gibbs.layout import ProbitModel
from ordinalis.inference.samples import Samples
from ordinalis.inference.sampling import Progress
from ordinalis.inference.settings import Gibbs
from ordinalis.model.density.target import Target, split_variables
from ordinalis.model.design import Design
from ordinalis.posterior.core.baseline import baseline_shares
from ordinalis.posterior.diagnostics import diagnose
from ordinalis.posterior.draws import Draws
from ordinalis.posterior.fitting import Plan
from ordinalis.posterior.limits import smaller_ess

_WANTED_ESS = 0.3  # a draw
_SHORTEST_PILOT = 20
_MOST_RUNS = 3
_MOST_THINNING = 200
# Latent values for one kept draw. The uniform update needs sweeps in proportion to the answers, so
# on all but small data no patience would mend it.
_MOST_WORK = {"collapsed": 5_000_000, "uniform": 100_000}


def _by_variable(design: Design, model: ProbitModel, rows: Floats, seed: int) -> dict[str, Floats]:
    """Return the draws of every variable, given the rows of `GibbsChains.advance`."""
    density, run = model.density, rows.shape[1:]
    ends = [density.first_cut, density.size]
    coefficients, cuts, log_shares = np.split(rows.reshape(len(rows), -1), ends)
    values = {"cut": cuts}
    if sampled := [v for name in SAMPLED[:-1] for v in design.variables if v.name == name]:
        values |= split_variables(sampled, coefficients)
    unused = dict(zip(density.low[model.unused_cells].tolist(), log_shares, strict=True))
    with np.errstate(all="ignore"):
        values["cut"], shares = model.merged.split(design, values, unused, seed)
        values["baseline"] = baseline_shares(design, values)
    for level, share in shares.items():
        values["baseline"][0, level] = share  # its two cuts may have rounded to one number
    return {v.name: values[v.name].reshape(*v.shape, *run) for v in design.variables}


def _slowness(parameters: Floats, threads: int) -> float:
    """Return how many times too few effective draws the slowest parameters have."""
    ess = smaller_ess(compute_statistics(parameters, threads))
    ess = ess[ess > 0]
    # The very least of many noisy estimates would be far too low.
    slowest = np.quantile(ess, 0.02) if len(ess) else math.inf
    return float(_WANTED_ESS * parameters[0].size / slowest)


def draw_by_gibbs(
    design: Design,
    target: Target,
    settings: Gibbs,
    plan: Plan,
    progress: Progress,
    *,
    persist: bool = True,
) -> Draws:
    """Sample and check. With `persist`, slow mixing leads to thinning, within a limit on work."""
    chains = GibbsChains(design, target, settings, plan.chains, plan.seed)
    most = min(_MOST_THINNING, _MOST_WORK[settings.cut_update] // chains.work) if persist else 1
    warmed, thin, runs, stage = settings.warmup, 1, _MOST_RUNS, "Sampling"
    pilot = chains.advance(warmed, 1, plan.threads, progress, "Warming up", tune=True)
    if warmed >= 2 * _SHORTEST_PILOT:
        thin = max(1, min(most, math.ceil(_slowness(pilot[..., warmed // 2 :], plan.threads))))
    while True:
        runs -= 1
        parameters = chains.advance(plan.draws, thin, plan.threads, progress, stage, tune=False)
        method = f"Gibbs, {settings.cut_update} cut update" + f", thinned by {thin}" * (thin > 1)
        samples = Samples(
            _by_variable(design, chains.model, parameters, plan.seed),
            method,
            plan.seed,
            warmed,
            creeping_cuts=settings.cut_update == "uniform",
        )
        progress("Checking", 1, 1)
        diagnosis = diagnose(design.variables, samples, plan.threads)
        kinds = {problem.kind for problem in diagnosis.problems}
        if not runs or 2 * thin > most or not kinds & {"r_hat", "ess"}:
            return Draws(design.variables, samples, diagnosis)
        # The failed run counts as warm-up.
        warmed, stage = warmed + thin * plan.draws, "Sampling again, with more thinning"
        thin = min(most, math.ceil(thin * max(2, _slowness(parameters, plan.threads))))
