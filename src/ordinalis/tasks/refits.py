"""Many small fits of simulated data, run here or on an executor, with the same results."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from ordinalis.errors import OrdinalisError
from ordinalis.inference.sampling import blas
from ordinalis.inference.settings import NUTS, Gibbs
from ordinalis.model.assembly import ordinal_target
from ordinalis.model.design import Design
from ordinalis.posterior.draws import Draws
from ordinalis.posterior.fitting import Plan, draw_posterior
from ordinalis.regression.model import Model, chosen_sampler
from ordinalis.report.progress import ProgressBar

Result = TypeVar("Result")

_MOST_BATCHES = 200  # each sends its own copy of the data to a worker
_LEAST_BATCH = 5


@dataclass(frozen=True)
class Refitting:
    """How each simulated data set is fitted."""

    chains: int
    draws: int
    sampler: NUTS | Gibbs
    threads: int

    @classmethod
    def of(cls, plan: Plan, sampler: Any, executor: Any) -> "Refitting":
        """On an executor each fit keeps to one thread, since the workers fill the cores."""
        if not isinstance(executor, Executor | None):
            raise OrdinalisError(
                "executor must be a concurrent.futures.Executor, such as ProcessPoolExecutor() or "
                f"a Dask client's get_executor(), not {executor!r}."
            )
        threads = plan.threads if executor is None else 1
        return cls(plan.chains, plan.draws, chosen_sampler(sampler), threads)

    def plan(self, rng: np.random.Generator) -> Plan:
        return Plan(self.chains, self.draws, next_seed(rng), self.threads)

    def fit(self, design: Design, rng: np.random.Generator, *, check: bool) -> Draws:
        """Sample and check, as `Model.fit` does but without its warning."""
        sampler, plan = self.sampler, self.plan(rng)
        # New answers can make a posterior improper only where a prior is flat.
        is_flat = any(not prior.is_proper for prior in design.spec.priors.values())
        if isinstance(sampler, NUTS) and not (check and is_flat):
            return draw_posterior(ordinal_target(design), sampler, plan, silent)
        return Model.from_design(design, check=check).sample(plan, sampler, silent)


def silent(stage: str, done: int, total: int, why_slow: Callable[[], str] | None = None) -> None:
    """Show no progress."""


def next_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**62))


def _run_batch(jobs: Sequence[Callable[[], Result]]) -> list[Result]:
    return [job() for job in jobs]


def run_all(
    jobs: Sequence[Callable[[], Result]], executor: Executor | None, progress: bool | None
) -> list[Result]:
    """Return the result of each job, in order. An error or Ctrl-C cancels those still waiting."""
    size = 1 if executor is None else max(_LEAST_BATCH, -(-len(jobs) // _MOST_BATCHES))
    batches = [jobs[start : start + size] for start in range(1, len(jobs), size)]
    # Held throughout, since fits on several threads would restore each other's limits.
    with blas().limit(limits=1, user_api="blas"), ProgressBar(progress) as bar:
        # The first runs here: it meets any bad argument, and compiles once for all workers.
        results = _run_batch(jobs[:1])
        futures = [] if executor is None else [executor.submit(_run_batch, b) for b in batches]
        try:
            for done in (f.result() for f in futures) if futures else map(_run_batch, batches):
                results += done
                bar("Fitting simulated data", len(results), len(jobs))
        finally:
            for future in futures:
                future.cancel()
    return results
