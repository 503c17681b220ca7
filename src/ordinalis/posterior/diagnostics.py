"""The checks that run on every fit, and what to tell the user when one fails."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from ordinalis.advice import setting
from ordinalis.arrays import Bools, Floats
from ordinalis.inference.convergence import Statistics, compute_statistics
from ordinalis.inference.samples import Attempt, Mode, Samples, Trajectories
from ordinalis.model.variables import Variable
from ordinalis.posterior import limits
from ordinalis.posterior.sampling_history import describe_attempts, describe_modes, poorly_weighed
from ordinalis.words import counted, listed, printable

Kind = Literal[
    "divergences",
    "tree_depth",
    "energy",
    "acceptance",
    "not_finite",
    "frozen",
    "r_hat",
    "ess",
    "few_draws",
    "slow_cuts",
    "heavy_tails",
    "modes",
    "work_limit",
    "integration",
]
_MOST_NAMES = 100
_PROPER_PRIORS = "give the parameters concerned proper, tighter priors"
_CAUSE_AND_REMEDY: dict[Kind, tuple[str, str]] = {
    "divergences": (
        "The posterior curves too sharply somewhere for the sampler's step, as it does where the "
        "data say little about a group sd or a cut. That region may be missing from the draws.",
        "Use tighter priors on group sds and cuts, or sampler=od.NUTS(target_accept=0.95).",
    ),
    "tree_depth": (
        "The posterior is very long in some direction that the data and priors barely constrain.",
        "Replace flat or very wide priors, or raise max_depth in od.NUTS.",
    ),
    "energy": (
        "The posterior has a funnel or heavy tails, which the sampler explores slowly.",
        "Use tighter priors on group sds and scales, or drop a term that the data cannot estimate.",
    ),
    "acceptance": (
        "The step found in warm-up does not suit the region that the chain went on to visit.",
        "Warm up for longer: sampler=od.NUTS(warmup=1000).",
    ),
    "not_finite": (
        "The parameter ran away, so the posterior is probably improper.",
        f"Check that the model is identified, and {_PROPER_PRIORS}.",
    ),
    "frozen": (
        "Every proposed move was rejected, or was too small to change the value.",
        f"Warm up for longer, and {_PROPER_PRIORS}.",
    ),
    "r_hat": (
        "The chains have not settled on one distribution: warm-up was too short, the posterior "
        "has several modes, or the data and priors leave a direction free.",
        f"Ask for more draws and a longer warm-up. If it persists, {_PROPER_PRIORS}.",
    ),
    "ess": (
        "Successive draws are so alike that means and intervals are imprecise.",
        f"Ask for more draws. If the ESS does not grow in proportion, {_PROPER_PRIORS}.",
    ),
    "few_draws": (
        "The run is too short for precise estimates, or to show that the chains agree.",
        "Ask for more draws, such as the default {default_draws}.",
    ),
    "slow_cuts": (
        "The uniform cut update moves a cut by about 1/n a sweep, where n is the number of "
        "answers. The cuts stay near their start, which biases every other estimate.",
        'Use od.Gibbs(cut_update="collapsed"), or the default sampler, od.NUTS().',
    ),
    "heavy_tails": (
        "The data bound the parameter on one side at most, and its prior or the link has heavy "
        "tails. Its mean and sd cannot be trusted.",
        "Report its interval in place of its mean, or give it a lighter-tailed prior.",
    ),
    "modes": (
        "The data have several quite different explanations, and the draws do not weigh them "
        "reliably. A rise and a fall do that to mo(), as outliers do to the cauchit.",
        "Make a mo() term a factor, use a lighter-tailed link, or give priors that rule out all "
        "but one explanation.",
    ),
    "work_limit": (
        "The posterior is so far from normal that sampling it well would take very long. That is "
        "usual where the data say little about a group sd or a scale.",
        "Drop such a term, or give it a tighter prior. A warm-up of your own, as in "
        "sampler=od.NUTS(warmup=1000), lifts the limit.",
    ),
    "integration": (
        "The sum over each person's traits is too rough, as it is where an item all but copies "
        "another, or where two traits are nearly one.",
        "Leave out such an item, join such traits, or give the loadings a tighter prior.",
    ),
}


@dataclass(frozen=True)
class Problem:
    """One failed check."""

    kind: Kind
    finding: str
    parameters: tuple[str, ...] = ()  # the worst first; at most 100

    @property
    def cause(self) -> str:
        """The likely cause."""
        return _CAUSE_AND_REMEDY[self.kind][0]

    @property
    def remedy(self) -> str:
        """What to change."""
        return _CAUSE_AND_REMEDY[self.kind][1].format(default_draws=setting("draws", 1000))

    def __str__(self) -> str:
        return f"{printable(self.finding)}\n  Likely cause: {self.cause}\n  Remedy: {self.remedy}"


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """The verdict on a fit. Print it for one line of checks, or for the problems."""

    problems: tuple[Problem, ...]
    divergences: int
    r_hat: float  # the worst among free structural parameters; NaN if there is none
    ess: float  # likewise, of bulk and tail
    statistics: Mapping[str, Statistics] = field(compare=False)  # of all but derived variables
    modes: tuple[Mode, ...] = ()  # the heaviest first; empty if only one was found
    attempts: tuple[Attempt, ...] = field(default=(), compare=False)  # the last is the one kept
    without_mean: tuple[str, ...] = ()  # elements that are summarised by their median instead

    @property
    def failed(self) -> tuple[Kind, ...]:
        """The kinds of check that failed."""
        return tuple(dict.fromkeys(problem.kind for problem in self.problems))

    @property
    def ok(self) -> bool:
        """Whether every check passed."""
        return not self.problems

    def __repr__(self) -> str:
        lines = [self._verdict()]
        if "modes" not in self.failed and sum(mode.share > 0 for mode in self.modes) > 1:
            lines.append(describe_modes(self.modes))
        if self.without_mean:
            lines.append(
                "The link's tails are too heavy for a mean and sd of "
                f"{printable(listed(self.without_mean))}. In their place are the median, and the "
                "sd of a normal with the same quartiles."
            )
        if len(self.attempts) > 1:
            lines.append(describe_attempts(self.attempts))
        return "\n".join(lines)

    def _verdict(self) -> str:
        if self.problems:
            heading = "Checks FAILED, so do not rely on these estimates."
            return "\n".join([heading, *(f"- {problem}" for problem in self.problems)])
        if np.isnan(self.r_hat):
            return "Checks passed."
        return (
            f"Checks passed: R-hat at most {self.r_hat:.3f} and ESS at least {self.ess:,.0f} "
            "on structural parameters."
        )


def joint_diagnosis(each: Mapping[str, Diagnosis]) -> Diagnosis:
    """Return the verdict on several fits together. Each problem starts with its fit's name."""
    problems = tuple(
        replace(problem, finding=f"{name}: {problem.finding}")
        for name, diagnosis in each.items()
        for problem in diagnosis.problems
    )
    divergences = sum(diagnosis.divergences for diagnosis in each.values())
    r_hat, ess = np.array([(found.r_hat, found.ess) for found in each.values()]).T
    return Diagnosis(problems, divergences, float(r_hat.max()), float(ess.min()), {})


def diagnose(
    variables: Sequence[Variable],
    samples: Samples,
    threads: int = 1,
    bounded: Collection[str] = (),
) -> Diagnosis:
    """Run every check.

    A bounded variable has a mean and a variance however skewed it is, so its tails are not judged.
    Probabilities and correlations are recognised; name any others in `bounded`.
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
