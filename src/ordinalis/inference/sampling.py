"""All the chains of a fit: their threads, and the storage of their draws."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from functools import cache, partial
from typing import Protocol, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from ordinalis.arrays import Floats
from ordinalis.engine.compiler import compiled
from ordinalis.engine.lanes import WIDTH
from ordinalis.engine.program import Program
from ordinalis.engine.shards import Helpers
from ordinalis.inference.branches import Drawn, Request
from ordinalis.inference.budget import Budget
from ordinalis.inference.chain_group import ChainGroup
from ordinalis.inference.nuts import SUMMED, Stat
from ordinalis.inference.samples import Samples, Trajectories
from ordinalis.inference.settings import NUTS
from ordinalis.inference.slowness import why_slow
from ordinalis.model.density.target import Target, split_variables

_Result = TypeVar("_Result")

_MOST_DOUBLES = 2**27  # a gigabyte

blas = cache(ThreadpoolController)


class Progress(Protocol):
    def __call__(
        self, stage: str, done: int, total: int, why_slow: Callable[[], str] | None = None, /
    ) -> None:
        """Hear of a stage in words, the work done and its total, and how to explain a long wait."""


@compiled
def _store(values: Floats, table: Floats, start: int, stop: int, first: int, step: int) -> None:
    """Put (draws, elements, lanes) in (elements, chains, draws), from the draw `first` on."""
    for element in range(len(table)):
        for lane in range(stop - start):
            row = table[element, start + lane]
            for draw in range(len(values)):
                row[np.uint64(first + step * draw)] = values[draw, element, lane]


class _Stopped(Exception):
    """Unwinds a worker after Ctrl-C, or after another worker's error."""


class ChainPool:
    """The chains of one fit, which may be asked to sample several times.

    Each four chains share the lanes of one thread. Further threads take branches of a long run, and
    shards of large data. No result depends on the number of threads.
    """

    def __init__(
        self, target: Target, settings: NUTS, chains: int, draws: int, seed: int, threads: int
    ) -> None:
        self.target, self.settings, self.seed, self.threads = target, settings, seed, threads
        self.chains, self.draws = chains, draws
        self._rows = [slice(first, min(first + WIDTH, chains)) for first in range(0, chains, WIDTH)]
        self._seeds = np.random.SeedSequence(seed).spawn(len(self._rows))
        self._groups: dict[int, ChainGroup] = {}
        assert target.report.output is not None
        shape = (target.report.output.size, chains, draws)
        precision = np.float64 if np.prod(shape) <= _MOST_DOUBLES else np.float32
        self._elements = np.empty(shape, precision)
        self._stats = np.empty((len(Stat), chains, draws))
        self._visited = np.empty((chains, draws), np.intp)  # the mode of each draw
        self._helpers: Helpers | None = None
        self._stop, self._ticks, self._exits = threading.Event(), [0], ExitStack()

    def __enter__(self) -> "ChainPool":
        # BLAS's own threads would spin between our small calls, and could change the last bits.
        self._exits.enter_context(blas().limit(limits=1, user_api="blas"))
        if self.threads > len(self._rows) and len(self.target.density.shards) > 1:
            spare = self.threads - len(self._rows)
            self._helpers = Helpers(self._exits.enter_context(ThreadPoolExecutor(spare)), spare)
        self._pool = self._exits.enter_context(ThreadPoolExecutor(self.threads))
        self._exits.callback(self._stop.set)
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()
        self._groups.clear()  # they point back here, which would keep the draws alive

    @property
    def groups(self) -> list[ChainGroup]:
        """The groups of four chains. There are none before the first run."""
        return [group for _, group in sorted(self._groups.items())]

    def sample(
        self, warmup: int, progress: Progress, stage: str, *, stop_at_divergence: bool
    ) -> Samples | None:
        """Warm up and draw, in place of any earlier draws. None if a divergence stopped it."""

        def fill(number: int) -> bool:
            return self._group(number).run(warmup, self._request(number, stop_at_divergence))

        return self._filled(fill, self._warm_up_weight * warmup + self.draws, progress, stage)

    def extend(
        self, times: int, progress: Progress, stage: str, *, stop_at_divergence: bool
    ) -> Samples | None:
        """Make the last run so many times as long, and keep as many draws as before."""

        def fill(number: int) -> bool:
            return self._group(number).extend(times, self._request(number, stop_at_divergence))

        return self._filled(fill, self.draws - self.draws // times, progress, stage)

    def _filled(
        self, fill: Callable[[int], bool], ticks: int, progress: Progress, stage: str
    ) -> Samples | None:
        self._ticks.clear()
        total = len(self._rows) * ticks
        finished = self._in_threads(
            fill, lambda: progress(stage, min(sum(self._ticks), total), total, self._why_slow)
        )
        return self.samples() if all(finished) else None

    def look_for_modes(self) -> bool:
        """Climb from where the chains are. Return whether any is in a mode not meant for it."""
        groups = self.groups
        found = any(self._in_threads(lambda number: groups[number].look_for_modes()))
        if found and len(groups) > 1:
            # Groups' coordinates are so alike that one's peaks are good starts for another.
            peaks = np.array([peak.point for group in groups for peak in group.search.heavy])
            self._in_threads(lambda number: groups[number].search.look_from(peaks))
        return found

    def start_afresh(self) -> None:
        """Start new chains in every known mode that has any mass."""
        self._in_threads(lambda number: self._groups[number].start_afresh())

    def _in_threads(
        self, job: Callable[[int], _Result], while_waiting: Callable[[], None] = lambda: None
    ) -> list[_Result]:
        """Do a job for each group. This thread only waits, so it can hear Ctrl-C."""

        def quietly(number: int) -> _Result:
            with np.errstate(all="ignore"):
                return job(number)

        futures = [self._pool.submit(quietly, number) for number in range(len(self._rows))]
        while wait(futures, timeout=0.1).not_done:
            while_waiting()
        return [future.result() for future in futures]

    def _poll(self) -> None:
        if self._stop.is_set():
            raise _Stopped

    def _tick(self, iterations: int) -> None:
        self._ticks.append(iterations)
        self._poll()

    @property
    def _warm_up_weight(self) -> int:
        """How many draws take as long as an iteration of warm-up, which has no branches."""
        return 2 if self.threads > len(self._rows) else 1

    def _tick_warm_up(self, iterations: int) -> None:
        self._tick(self._warm_up_weight * iterations)

    def _why_slow(self) -> str:
        return why_slow(self.target, self.groups[0].warm_ups[0]) if self._groups else ""

    def _group(self, number: int) -> ChainGroup:
        if number not in self._groups:
            density = Program(self.target.density, helpers=self._helpers, poll=self._poll)
            rng = np.random.default_rng(self._seeds[number])
            is_limited = self.settings.warmup is None
            budget = Budget.for_draws(self.draws, density.work) if is_limited else Budget()
            self._groups[number] = ChainGroup(
                self.target, density, self.settings, rng, budget, self._tick_warm_up
            )
        return self._groups[number]

    def _request(self, number: int, stop_at_divergence: bool) -> Request:
        rows, threads = self._rows[number], max(self.threads // len(self._rows), 1)
        keep, thin_out = partial(self._keep, rows), partial(self._thin_out, rows)
        return Request(
            self.draws, keep, thin_out, self._tick, stop_at_divergence, threads, self._helpers
        )

    def _thin_out(self, chains: slice, times: int, room_before: float) -> range:
        chosen = np.arange(self.draws - 1, -1, -times)[::-1]
        first = int(room_before * (self.draws - len(chosen)))
        places = slice(first, first + len(chosen))
        for chain in range(chains.start, chains.stop):  # one at a time, which bounds the copy
            summed = np.add.reduceat(self._stats[SUMMED, chain], np.r_[0, chosen[:-1] + 1], axis=1)
            for table in (self._elements, self._stats, self._visited):
                table[..., chain, places] = table[..., chain, chosen]
            self._stats[SUMMED, chain, places] = summed
        return range(places.start, places.stop)

    def _keep(self, chains: slice, places: range, drawn: Drawn) -> None:
        for values, table in ((drawn.elements, self._elements), (drawn.stats, self._stats)):
            _store(values, table, chains.start, chains.stop, places.start, places.step)
        self._visited[chains, places] = drawn.modes.T[: chains.stop - chains.start]

    def samples(self) -> Samples:
        """Return the last run's draws, with the modes that are known now."""
        stats, groups = self._stats, self.groups
        used = [[sampler.parameters for sampler in group.samplers] for group in groups]
        at_limit = np.empty(self._visited.shape, bool)
        for rows, own in zip(self._rows, used, strict=True):
            at_limit[rows] = np.array([each.at_limit for each in own])[self._visited[rows]]
        record = Trajectories(
            log_density=stats[Stat.LOG_DENSITY],
            energy=stats[Stat.ENERGY],
            acceptance=stats[Stat.ACCEPTANCE],
            steps=stats[Stat.STEPS].astype(np.int64),
            diverging=stats[Stat.DIVERGED] > 0,
            saturated=(stats[Stat.UNTURNED] > 0) & at_limit,
            step_size=min(each.step_size for own in used for each in own),
            target_accept=self.settings.target_accept,
        )
        # Groups search apart. If one has missed a mode with any mass, R-hat says so.
        most = max(range(len(groups)), key=lambda number: len(groups[number].search.peaks))
        with np.errstate(all="ignore"):
            modes = groups[most].modes(self._visited[self._rows[most]])
        in_main_mode = self._visited == 0 if self._visited.any() else None
        values = split_variables(self.target.variables, self._elements)
        warmup = max(group.warmup_iterations for group in groups)
        out_of_work = not all(group.budget.allows_another_run for group in groups)
        return Samples(values, "NUTS", self.seed, warmup, record, modes, in_main_mode, out_of_work)
