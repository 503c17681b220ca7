"""From a target to checked draws."""

import os
import secrets
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial

from ordinalis.arguments import require_whole
from ordinalis.inference.control import Controller
from ordinalis.inference.sampling import ChainPool, Progress
from ordinalis.inference.settings import NUTS
from ordinalis.model.density.target import Target
from ordinalis.posterior.diagnostics import diagnose
from ordinalis.posterior.draws import Draws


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
    check = partial(diagnose, target.variables, threads=plan.threads, bounded=bounded)
    with ChainPool(target, settings, plan.chains, plan.draws, plan.seed, plan.threads) as pool:
        controller = Controller(pool, check, progress, persist=persist)
        controller.run()
    diagnosis = replace(controller.verdict, attempts=tuple(controller.attempts))
    return Draws(target.variables, controller.samples, diagnosis)
