"""The checks that run on every fit."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from ordinalis.arrays import Bools, Floats
from ordinalis.inference.convergence import Statistics, compute_statistics
from ordinalis.inference.samples import Samples, Trajectories
from ordinalis.model.variables import Variable
from ordinalis.posterior import limits
from ordinalis.posterior.diagnosis import Diagnosis, Kind, Problem
from ordinalis.posterior.sampling_history import describe_modes, poorly_weighed
from ordinalis.words import counted, listed

_MOST_NAMES = 100


def diagnose(
    variables: Sequence[Variable],
    samples: Samples,
    threads: int = 1,
    bounded: Collection[str] = (),
) -> Diagnosis:
    """Run every check.

    A bounded variable has a mean and a variance however skewed it is, so its tails are not judged.
    Probabilities and correlations are recognised; name in `bounded` any others, and those whose
    priors ensure a variance.
    """
    checked = [variable for variable in variables if variable.role != "derived"]
    statistics = {v.name: compute_statistics(samples.values[v.name], threads) for v in checked}
    free = _FreeElements(checked, statistics)
    record = samples.trajectories
    problems = [] if record is None else list(_trajectory_problems(record))
    if free.variable.size:
        problems += _element_problems(free, samples, bounded)
    problems = [*_mode_problems(samples, problems), *problems]
    if samples.out_of_work and any(problem.kind != "heavy_tails" for problem in problems):
        problems.append(Problem("work_limit", "The sampler stopped at its limit on work."))
    structural = free.where([variable.role == "structural" for variable in checked])
    return Diagnosis(
        tuple(problems),
        divergences=0 if record is None else int(record.diverging.sum()),
        r_hat=float(np.fmax.reduce(free.statistics.r_hat[structural], initial=np.nan)),
        ess=float(np.fmin.reduce(limits.smaller_ess(free.statistics)[structural], initial=np.nan)),
        statistics=statistics,
        modes=samples.modes,
        without_mean=tuple(
            _element_name(variable, int(position))
            for variable in checked
            if variable.may_lack_mean
            for position in np.flatnonzero(limits.lacks_variance(statistics[variable.name]))
        ),
    )


class _FreeElements:
    """The elements that should move, of all variables end to end."""

    def __init__(self, variables: Sequence[Variable], statistics: Mapping[str, Statistics]) -> None:
        self.variables = variables
        tables: list[Floats] = [np.empty((len(Statistics._fields), 0))]
        self.positions = []
        for variable in variables:
            table = np.array(statistics[variable.name])
            position = np.flatnonzero(variable.free)
            self.positions.append(position)
            tables.append(table[:, position])
        self.table = np.concatenate(tables, axis=1)
        self.statistics = Statistics(*self.table)
        self.variable = np.repeat(np.arange(len(variables)), [len(p) for p in self.positions])

    def where(self, chosen: Sequence[bool]) -> Bools:
        """Spread a choice of variables over their elements."""
        return np.array(chosen, bool)[self.variable]

    def among(self, chosen: Bools) -> Statistics:
        return Statistics(*self.table[:, chosen])

    def problem(self, kind: Kind, finding: str, failed: Bools, badness: Floats) -> Problem:
        """Name the failed elements, worst first, in place of the {} in `finding`."""
        found = np.flatnonzero(failed)
        worst = found[np.argsort(-badness[found], kind="stable")[:_MOST_NAMES]]
        positions = np.concatenate(self.positions)[worst]
        names = tuple(
            _element_name(self.variables[variable], position)
            for variable, position in zip(self.variable[worst], positions, strict=True)
        )
        return Problem(kind, finding.format(listed(names, len(found))), names)


def _element_name(variable: Variable, position: int) -> str:
    index = np.unravel_index(position, variable.shape)
    labels = tuple((labels[i],) for labels, i in zip(variable.labels, index, strict=True))
    return Variable(variable.name, variable.dims, labels).element_names()[0]


def _mode_problems(samples: Samples, others: Sequence[Problem]) -> Iterator[Problem]:
    if samples.modes and samples.trajectories is not None:
        has_mixed = not any(problem.kind in ("r_hat", "ess") for problem in others)
        if poorly_weighed(samples.modes, samples.trajectories.energy.size, has_mixed=has_mixed):
            names = tuple(samples.modes[0].values)
            yield Problem("modes", describe_modes(samples.modes, weighed=False), names)
    if names := samples.abandoned[:_MOST_NAMES]:
        where = listed(names, len(samples.abandoned))
        finding = f"A chain of an earlier run stayed where the last run never went, in {where}."
        yield Problem("modes", finding, names)


def _trajectory_problems(record: Trajectories) -> Iterator[Problem]:
    total = counted(record.diverging.size, "draw")
    if diverged := record.diverging.sum():
        yield Problem("divergences", f"{diverged:,} of {total} ended in a divergent transition.")
    if saturated := record.saturated.sum():
        yield Problem("tree_depth", f"{saturated:,} of {total} hit the maximum tree depth.")
    if record.energy.shape[1] < 4:
        return
    with np.errstate(all="ignore"):
        jumps = np.square(np.diff(record.energy)).mean(axis=1)
        e_fmi = np.fmin.reduce(jumps / record.energy.var(axis=1, ddof=1))
    if e_fmi < limits.E_FMI:
        yield Problem("energy", f"E-FMI is {e_fmi:.2f} in the worst chain, below {limits.E_FMI}.")
    acceptance = record.acceptance.mean(axis=1).min()
    if not acceptance >= limits.ACCEPTANCE_SHARE * record.target_accept:
        yield Problem(
            "acceptance",
            f"Mean acceptance is {acceptance:.2f} in the worst chain, "
            f"against a target of {record.target_accept:g}.",
        )


def _element_problems(
    free: _FreeElements, samples: Samples, bounded: Collection[str]
) -> Iterator[Problem]:
    chains, draws = samples.values[free.variables[0].name].shape[-2:]
    found = free.statistics
    if (broken := np.isnan(found.mean)).any():
        finding = "Some draws are infinite or not a number: {}."
        yield free.problem("not_finite", finding, broken, found.mean)
    if draws < 4:
        yield Problem("few_draws", "R-hat and ESS need at least 4 draws a chain.")
        return
    if found.frozen.any():
        finding = "A free parameter never moves in at least one chain: {}."
        yield free.problem("frozen", finding, found.frozen, found.frozen_chains)
    moving = ~broken & ~found.frozen

    high, low = np.zeros((2, len(moving)), bool)
    for index, variable in enumerate(free.variables):
        own = moving & (free.variable == index)
        effects = variable.role == "effect"
        high[own], low[own] = limits.poorly_mixed(free.among(own), chains, effects)
    short = (high | low).any() and limits.merely_short(free.among(moving), chains, draws)
    ess = limits.smaller_ess(found)
    # This comes before the general findings, whose remedies would not help.
    if samples.creeping_cuts:
        cuts = free.where([variable.name == "cut" for variable in free.variables])
        if (slow := cuts & (found.frozen | ((high | low) & (not short)))).any():
            yield free.problem("slow_cuts", "The cuts barely move: {}.", slow, -ess)
    if short:
        finding = f"R-hat or ESS falls short after only {draws} draws a chain: {{}}."
        yield free.problem("few_draws", finding, high | low, -ess)
    if high.any() and not short:
        finding = f"R-hat is up to {found.r_hat[high].max():.3f}, above {limits.R_HAT}: {{}}."
        yield free.problem("r_hat", finding, high, found.r_hat)
    if low.any() and not short:
        finding = (
            f"The effective sample size (ESS) is as low as {int(ess[low].min())}, "
            f"below {limits.ESS_PER_CHAIN * chains} ({limits.ESS_PER_CHAIN} a chain): {{}}."
        )
        yield free.problem("ess", finding, low, -ess)

    heavy = moving & limits.heavy_tailed(found, chains * draws, len(moving))
    if heavy.any():
        heavy &= ~free.where([v.name in bounded or v.may_lack_mean for v in free.variables])
        heavy &= (found.extent > 1 + 1e-6) | free.where([_has_units(v) for v in free.variables])
    if heavy.any() and samples.in_main_mode is not None:
        # A light mode far from the rest would pass for a heavy tail.
        main = {
            v.name: samples.values[v.name][..., None, samples.in_main_mode] for v in free.variables
        }
        within = _FreeElements(free.variables, {k: compute_statistics(v) for k, v in main.items()})
        heavy &= limits.heavy_tailed(within.statistics, samples.in_main_mode.sum(), len(moving))
    if heavy.any():
        finding = f"Tails are heavy, with Pareto shape up to {found.tail_shape[heavy].max():.2f}"
        yield free.problem("heavy_tails", finding + ": {}.", heavy, found.tail_shape)


def _has_units(variable: Variable) -> bool:
    """Whether draws within [-1, 1] could be due to a predictor's units, and not to a bound."""
    return variable.domain in ("real", "positive") and variable.dims[-1:] not in ((), ("boundary",))
