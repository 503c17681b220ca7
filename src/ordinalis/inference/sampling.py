"""Runs NUTS on a target: its set-up, its threads and the storage of its draws."""

import threading
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor, wait
from contextlib import ExitStack
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from ordinalis.density.target import Target, split_variables
from ordinalis.inference.coordinates.centre import rescale
from ordinalis.inference.coordinates.whitening import whiten
from ordinalis.inference.nuts import Stat
from ordinalis.inference.samples import Samples, Trajectories
from ordinalis.inference.tuning import Sampler
from ordinalis.inference.warmup import WarmUp
from ordinalis.kernels.lanes import WIDTH
from ordinalis.kernels.program import Program
from ordinalis.spec.samplers import NUTS

Progress = Callable[[str, int, int], None]  # a stage in words, iterations done, and its total

_FIRST_WARMUP, _LATER_WARMUP = 100, 300
_MOST_DOUBLES = 2**27  # a gigabyte

blas = cache(ThreadpoolController)


class _Stopped(Exception):
    """Unwinds a worker after Ctrl-C, or after another worker's error."""


class _Group:
    """Up to four chains, on one thread, with their own memory and random numbers."""

    def __init__(self, run: "Run", chains: slice, seed: np.random.SeedSequence) -> None:
        self.run, self.chains, self.rng = run, chains, np.random.default_rng(seed)
        self.warm_up: WarmUp | None = None
        self.report = Program(run.target.report)

    def _prepare(self) -> WarmUp:
        target = self.run.target
        density = Program(target.density, pool=self.run.shard_pool, poll=self.run.poll)
        whitening = whiten(target, *rescale(target, density, self.rng), self.rng)
        return WarmUp(Sampler(whitening, self.run.settings, self.rng), self.run.tick)

    def sample(self, stop_at_divergence: bool) -> bool:
        """Warm up and fill this group's share of the draws. Return whether it got to the end."""
        run, lanes = self.run, self.chains.stop - self.chains.start
        self.warm_up = self.warm_up or self._prepare()
        self.warm_up.run(run.warmup)
        sampler, done = self.warm_up.sampler, 0
        for batch in sampler.batches(run.draws):
            if stop_at_divergence and batch.stats[:, Stat.DIVERGED].any():
                return False
            kept = slice(done, done := done + len(batch.stats))
            elements = self.report.output_of_lanes(sampler.chains.program.innermost(batch.points))
            run.elements[:, self.chains, kept] = elements.transpose(1, 2, 0)[:, :lanes]
            run.stats[:, self.chains, kept] = batch.stats.transpose(1, 2, 0)[:, :lanes]
            run.tick(len(batch.stats))
        return True


class Run:
    """The chains of one fit. They may be asked to sample again, with more care.

    Each four chains share the lanes of one thread, and large data are spread over further threads.
    No result depends on the number of threads.
    """

    def __init__(
        self, target: Target, settings: NUTS, chains: int, draws: int, seed: int, threads: int
    ) -> None:
        self.target, self.settings, self.draws = target, settings, draws
        self.seed, self.threads = seed, threads
        starts = range(0, chains, WIDTH)
        seeds = np.random.SeedSequence(seed).spawn(len(starts))
        self._groups = [
            _Group(self, slice(start, min(start + WIDTH, chains)), own)
            for start, own in zip(starts, seeds, strict=True)
        ]
        assert target.report.output is not None
        shape = (target.report.output.size, chains, draws)
        self.elements = np.empty(
            shape, np.float64 if np.prod(shape) <= _MOST_DOUBLES else np.float32
        )
        self.stats = np.empty((len(Stat), chains, draws))
        self.warmup = _FIRST_WARMUP if settings.warmup is None else settings.warmup
        self.shard_pool: Executor | None = None
        self._stop, self._ticks, self._exits = threading.Event(), [0], ExitStack()

    def __enter__(self) -> "Run":
        # BLAS's own threads would spin between our small calls, and could change the last bits.
        self._exits.enter_context(blas().limit(limits=1, user_api="blas"))
        if self.threads > len(self._groups) and len(self.target.density.shards) > 1:
            self.shard_pool = self._exits.enter_context(ThreadPoolExecutor(self.threads))
        self._pool = self._exits.enter_context(ThreadPoolExecutor(self.threads))
        self._exits.callback(self._stop.set)
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()
        self._groups.clear()  # they point back here, which would keep the draws alive

    @property
    def _warm_ups(self) -> list[WarmUp]:
        return [group.warm_up for group in self._groups if group.warm_up is not None]

    @property
    def samplers(self) -> list[Sampler]:
        return [warm_up.sampler for warm_up in self._warm_ups]

    def poll(self) -> None:
        if self._stop.is_set():
            raise _Stopped

    def tick(self, iterations: int) -> None:
        self._ticks.append(iterations)
        self.poll()

    def sample(self, progress: Progress, *, stop_at_divergence: bool) -> Samples | None:
        """Warm up and draw. Return None if a divergence stopped it."""
        stage = "Sampling again, with more care" if self.samplers else "Sampling"
        self._ticks.clear()
        total = len(self._groups) * (self.warmup + self.draws)

        def quietly(group: _Group) -> bool:
            with np.errstate(all="ignore"):
                return group.sample(stop_at_divergence)

        # This thread only waits, so it is free to draw progress and to hear Ctrl-C.
        futures = [self._pool.submit(quietly, group) for group in self._groups]
        while wait(futures, timeout=0.1).not_done:
            progress(stage, sum(self._ticks), total)
        finished = all([future.result() for future in futures])
        return self._samples() if finished else None

    def take_more_care(self, *, smaller_steps: bool, slowness: float) -> None:
        """Count the last run as warm-up, and prepare a more careful one."""
        self.warmup = _LATER_WARMUP
        for warm_up in self._warm_ups:
            warm_up.take_more_care(smaller_steps=smaller_steps, slowness=slowness)

    def _samples(self) -> Samples:
        stats, paces = self.stats, [sampler.pace for sampler in self.samplers]
        at_limit = np.repeat([pace.at_limit for pace in paces], WIDTH)[: stats.shape[1], None]
        record = Trajectories(
            log_density=stats[Stat.LOG_DENSITY],
            energy=stats[Stat.ENERGY],
            acceptance=stats[Stat.ACCEPTANCE],
            steps=stats[Stat.STEPS].astype(np.int64),
            diverging=stats[Stat.DIVERGED] > 0,
            saturated=(stats[Stat.UNTURNED] > 0) & at_limit,
            step_size=min(pace.step_size for pace in paces),
            target_accept=self.settings.target_accept,
        )
        values = split_variables(self.target.variables, self.elements)
        warmed = max(warm_up.iterations for warm_up in self._warm_ups)
        return Samples(values, "NUTS", self.seed, warmed, record)
