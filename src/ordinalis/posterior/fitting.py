"""From a target to checked draws: a run that fails its checks is repeated with more care."""

import os
import secrets
from collections.abc import Collection
from dataclasses import dataclass

from ordinalis.density.target import Target
from ordinalis.inference.sampling import Progress, Run
from ordinalis.posterior.diagnostics import Diagnosis, diagnose
from ordinalis.posterior.draws import Draws
from ordinalis.spec.arguments import require_whole
from ordinalis.spec.samplers import NUTS

_MOST_RUNS = 5
_MOST_WORK = 3e11  # of a repeated run: roughly a quarter of an hour
_FEWEST_DRAWS = 200  # below which R-hat and ESS are more the run's length than its fault
_NEEDS_SMALLER_STEPS = {"divergences", "acceptance", "frozen"}
_NEEDS_LONGER_MOVES = {"r_hat", "ess", "energy"}
_SOUND_ESS = 0.4  # a draw, at which R-hat seldom fails by chance


@dataclass(frozen=True)
class Plan:
    """How much to sample, checked."""

    chains: int
    draws: int
    seed: int
    threads: int

    @classmethod
    def of(cls, chains: int, draws: int, seed: int | None, threads: int | None) -> "Plan":
        """Without a seed one is drawn, so that the fit can record it."""
        seed = secrets.randbits(31) if seed is None else seed
        threads = available_threads() if threads is None else threads
        for name, value in {"chains": chains, "draws": draws, "threads": threads}.items():
            require_whole(name, value, 1)
        require_whole("seed", seed, 0)
        return cls(int(chains), int(draws), int(seed), int(threads))


def available_threads() -> int:
    """Return the number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _slowness(diagnosis: Diagnosis, plan: Plan) -> float:
    shortfall = _SOUND_ESS * plan.chains * plan.draws / diagnosis.ess
    return min(max(1.5, shortfall), 8.0)


def draw_posterior(
    target: Target,
    settings: NUTS,
    plan: Plan,
    progress: Progress,
    *,
    persist: bool = True,
    bounded: Collection[str] = (),
) -> Draws:
    """Sample and check. With `persist`, failures that tuning can mend lead to another run."""
    runs = _MOST_RUNS if persist and settings.warmup is None else 1
    with Run(target, settings, plan.chains, plan.draws, plan.seed, plan.threads) as run:
        while True:
            runs -= 1
            if any(4 * sampler.work * plan.draws > _MOST_WORK for sampler in run.samplers):
                runs = 0
            samples = run.sample(progress, stop_at_divergence=runs > 0)
            if samples is None:
                run.take_more_care(smaller_steps=True, slowness=0)
                continue
            progress("Checking", 1, 1)
            diagnosis = diagnose(target.variables, samples, plan.threads, bounded)
            kinds = {problem.kind for problem in diagnosis.problems}
            rough, slow = bool(kinds & _NEEDS_SMALLER_STEPS), bool(kinds & _NEEDS_LONGER_MOVES)
            slow &= plan.draws >= _FEWEST_DRAWS
            if runs <= 0 or not (rough or slow) or kinds & {"tree_depth", "not_finite"}:
                return Draws(target.variables, samples, diagnosis)
            if "heavy_tails" in kinds:
                runs = min(runs, 1)  # those would fail the fit however well it mixed
            run.take_more_care(smaller_steps=rough, slowness=slow * _slowness(diagnosis, plan))
