"""A long run of warmed-up chains, cut into branches that different threads can draw at once.

NUTS is reversible. So two runs from one point, the first of them read backwards, are together
distributed exactly as one run through that point. Where draws are nearly independent, several such
pairs are laid end to end. The branches are set by the model and never by the threads, so the draws
are the same on any number of those.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from queue import SimpleQueue
from typing import NamedTuple

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.lanes import WIDTH
from ordinalis.engine.program import Program
from ordinalis.engine.shards import Helpers
from ordinalis.inference.adaptation import AdaptiveChains
from ordinalis.inference.budget import Budget
from ordinalis.inference.nuts import Stat

_LEAST_WORK = 1e8  # of a branch, which then far outweighs laying out a copy of the program
_LEAST_DRAWS = 50  # in a branch
# Pairs share their middle, which adds about 1.4% to a mean's variance for each unit of its
# autocorrelation time. Near a normal that time is 1 to 3.
_MOST_NEAR_NORMAL = 8
_MOST_COORDINATES = 1_000_000  # on all threads together; each takes about 2 kB
# An element's draws are stored side by side, so keeping fewer at once would waste cache lines.
_LEAST_KEPT, _KEPT_VALUES = 8, 1 << 18


class Drawn(NamedTuple):
    """Some consecutive draws of four chains."""

    elements: Floats  # of the reported variables: (draws, elements, WIDTH)
    stats: Floats  # (draws, Stat, WIDTH)
    modes: Ints  # (draws, WIDTH)


@dataclass(frozen=True)
class Request:
    """The draws that are wanted, and the means of making them."""

    draws: int
    keep: Callable[[range, Drawn], None]  # takes the draws' places; any thread may call it
    # Keeps one in so many, with this share of the room before them, and returns their new places.
    thin_out: Callable[[int, float], range]
    tick: Callable[[int], None]  # hears how many more are made, and may raise to stop the run
    stop_at_divergence: bool
    threads: int
    helpers: Helpers | None

    def is_stopped_by(self, stats: Floats, budget: Budget) -> bool:
        """Return whether these draws show that the work is better spent on another run."""
        may_stop = self.stop_at_divergence and budget.allows_another_run
        return bool(may_stop and stats[:, Stat.DIVERGED].any())


def branch_count(sampler: AdaptiveChains, draws: int) -> int:
    """Return 1, or an even number of branches that each repay a thread."""
    affordable = min(draws * sampler.work_per_draw / _LEAST_WORK, draws / _LEAST_DRAWS)
    most = min(int(affordable), _MOST_NEAR_NORMAL if sampler.near_normal else 2)
    return 2 ** (max(most, 1).bit_length() - 1)


class Run:
    """The draws of one sampler, which may later be extended at both of their ends."""

    def __init__(self, sampler: AdaptiveChains, report: Program) -> None:
        self._sampler, self._report, self._first = sampler, report, sampler.chains.points

    def draw(self, request: Request) -> bool:
        """Make the draws, and move the chains to their end. False if a divergence stops it."""
        count = branch_count(self._sampler, request.draws)
        if count == 1:
            return _draw(self._sampler, self._report, request, range(request.draws), lambda: False)
        edges = np.linspace(0, request.draws, count + 1).astype(int)
        places = [range(edges[k], edges[k + 1])[:: 1 if k % 2 else -1] for k in range(count)]
        return self._in_branches([self._first] * count, places, request)

    def extend(self, times: int, request: Request) -> bool:
        """Keep one draw in `times`, and fill the room that this leaves on either side of them."""
        kept = request.thin_out(times, 0.5)
        places = [range(kept.start)[::-1], range(kept.stop, request.draws)]
        return self._in_branches([self._first, self._sampler.chains.points], places, request)

    def _in_branches(self, starts: list[Floats], places: list[range], request: Request) -> bool:
        sampler, count = self._sampler, len(places)
        program = sampler.chains.program
        workers = min(request.threads, count, max(2, _MOST_COORDINATES // program.size))
        idle: SimpleQueue[tuple[Program, Program]] = SimpleQueue()
        if workers == 1:
            idle.put((program, self._report))
        else:
            spare, helpers = request.threads // workers - 1, request.helpers
            helpers = helpers._replace(threads=spare) if helpers and spare else None
            for _ in range(workers):
                idle.put((program.copy(helpers), self._report.copy()))
        rngs, diverged = sampler.rng.spawn(count), [False] * count
        budgets = [sampler.budget.of_one_among(count) for _ in range(count)]

        def draw_branch(k: int) -> Floats:
            own_program, own_report = programs = idle.get()
            try:
                with np.errstate(all="ignore"):
                    branch = sampler.branch(own_program, starts[k], rngs[k], budgets[k])
                    # Only an earlier branch may stop this one, just as if they had run in turn.
                    diverged[k] = not _draw(
                        branch, own_report, request, places[k], lambda: any(diverged[:k])
                    )
                return branch.chains.points
            finally:
                idle.put(programs)

        with ThreadPoolExecutor(workers) as pool:
            ends = list(pool.map(draw_branch, range(count)))
        last = diverged.index(True) if any(diverged) else count - 1
        sampler.budget.absorb(budgets[: last + 1])
        sampler.move_to(ends[last])
        self._first = ends[0]
        return not any(diverged)


def _draw(
    sampler: AdaptiveChains,
    report: Program,
    request: Request,
    places: range,
    is_abandoned: Callable[[], bool],
) -> bool:
    """Fill some places, in their order. Return whether it got to the end."""
    assert report.graph.output is not None
    size = report.graph.output.size
    room = min(len(places), max(_LEAST_KEPT, _KEPT_VALUES // size))
    elements, stats = np.empty((room, size, WIDTH)), np.empty((room, len(Stat), WIDTH))
    modes, held = np.zeros((room, WIDTH), np.intp), 0
    for batch in sampler.batches(len(places)):
        if is_abandoned() or request.is_stopped_by(batch.stats, sampler.budget):
            return False
        points, done = sampler.chains.program.innermost(batch.points), 0
        while count := min(room - held, len(points) - done):
            report.output_of_lanes(points[done : done + count], elements[held : held + count])
            stats[held : held + count] = batch.stats[done : done + count]
            held, done = held + count, done + count
            if held in (room, len(places)):
                request.keep(places[:held], Drawn(elements[:held], stats[:held], modes[:held]))
                places, held = places[held:], 0
        request.tick(len(points))
    return True
