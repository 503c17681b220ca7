"""The verdict on a fit, and what to tell the user when a check fails."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from ordinalis.advice import setting
from ordinalis.inference.convergence import Statistics
from ordinalis.inference.samples import Attempt, Mode
from ordinalis.posterior.sampling_history import describe_attempts, describe_modes
from ordinalis.words import listed, printable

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
