"""Four chains that adapt their step size, their trajectories and their metric.

Constants with no source beside them were set by trial on benchmarks/robustness.py.
"""

import copy
import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from ordinalis.arrays import Bools, Floats
from ordinalis.engine.graph import Node
from ordinalis.engine.lanes import WIDTH
from ordinalis.engine.linear import Affine, matmul
from ordinalis.engine.program import Graph, Program
from ordinalis.inference.budget import Budget
from ordinalis.inference.moments import Moments
from ordinalis.inference.nuts import Batch, NutsChains, NutsParameters, Stat
from ordinalis.inference.reparameterisations.whitening import Whitening
from ordinalis.inference.settings import NUTS

# The mean angle between successive draws of a standard normal. A quarter turn makes them
# independent; much more would buy bulk ESS with tail ESS.
_LEAST_TURN, _MOST_TURN = 0.44 * math.pi, 0.56 * math.pi
# At a fixed acceptance, the gradients in a trajectory grow as size**0.25 (Beskos and others, 2013).
# These many of them, for each unit of that, are the first guess and the most for a single step.
_FIRST_STAGES, _MOST_STAGES = 1 / 3.5, 2
_LEAST_STEP = 1e-6
_LEAST_CHANGE, _MOST_CHANGE = 0.3, 2.0  # of the step, after one round of a few draws
_REJECTION_MARGIN = 0.85  # of the rejection rate allowed, for warm-up's own noise
_LEAST_REJECTION = 2e-3  # below which rare walls, not the step, set the rate
_CHEAP = 5000  # below this work for a gradient, the rest of a fit costs more than a few steps
_OVERDISPERSION = 2.0  # of the starts, which R-hat needs (Gelman and Rubin, 1992)
_MOST_DISPERSED = 900  # effects: more, each a little too wide, are together far outside
_DEEPEST_START = 20  # in log density, below what overdispersion explains in a normal
_MOST_RETAKEN, _RETAKEN_CHANGE = 1.0, 0.7  # gradients on retaking, for each step; the step's change
_WALLED, _LEAST_ROUND = 3.0, 10  # the retaking that shows a wall, and the draws that must show it
_MOST_FULL = 200  # coordinates whose whole covariance may be learnt
_LEAST_DRAWS_FOR_FULL, _DRAWS_PER_COORDINATE = 400, 8
_MOST_THINNING, _MOST_WARM_UP_THINNING = 8, 2
_BATCH_WORK = 1e8  # about a tenth of a second, between chances to report progress and to stop
_FIRST_BATCH, _BATCH_GROWTH = 50, 4
_FIRST_CAUTION = 30  # times its planned work that a draw is taken to cost, until some are seen
_BATCH_VALUES = 1 << 19  # 32 MB of draws and gradients


def _overdispersed(program: Program, is_global: Bools, rng: np.random.Generator) -> Floats:
    """Return a start for each chain, wider than the posterior but not where it is negligible."""
    excess = np.where(is_global, 1, min(1, math.sqrt(_MOST_DISPERSED) / math.sqrt(program.size)))
    points = (1 + (_OVERDISPERSION - 1) * excess) * rng.standard_normal((WIDTH, program.size))
    peak = program.evaluate(0 * points[:1])[0]
    for _ in range(50):
        values, gradients = program.evaluate(points)
        is_high = peak - values < _DEEPEST_START + _OVERDISPERSION**2 * program.size
        if (fine := is_high & np.isfinite(gradients).all(axis=1)).all():
            break
        points[~fine] *= 0.8
    return points


def _geometric_mean(steps: Floats) -> float:
    return float(np.exp(np.log(steps).mean()))


def _retaken(stats: Floats) -> float:
    """Return the gradients spent on retaking steps, for each one along a trajectory."""
    return float(stats[:, Stat.RETAKEN, 0].sum() / stats[:, Stat.STEPS].max(axis=1).sum())


class AdaptiveChains:
    """Four chains, with the metric and the parameters of NUTS that they have learnt."""

    def __init__(
        self, whitening: Whitening, settings: NUTS, rng: np.random.Generator, budget: Budget
    ) -> None:
        self.whitening, self.settings, self.rng, self.budget = whitening, settings, rng, budget
        program = whitening.program
        self.is_global = whitening.structure.probe < len(whitening.structure.dense)
        self.shift, self.scale = np.zeros(program.size), np.ones(program.size)  # or a matrix
        self.chains = NutsChains(program, _overdispersed(program, self.is_global, rng), rng)
        self.rejection = _REJECTION_MARGIN * (1 - settings.target_accept)
        if program.work < _CHEAP:
            self.rejection /= 3
        # The angle for each gradient that keeps to the target, as far as we know.
        self.largest_step = _MOST_TURN / max(2, round(_FIRST_STAGES * program.size**0.25))
        self.near_normal = settings.max_depth > 1
        self.extra_depth = 0  # doublings allowed beyond half a turn
        self.thin = 1
        self._transition_work = 0.0  # as last seen in warm-up

    def restarted(self, whitening: Whitening) -> "AdaptiveChains":
        """Return new chains in other coordinates, which take as much care as these do."""
        new = AdaptiveChains(whitening, self.settings, self.rng, self.budget)
        new.rejection, new.extra_depth, new.thin = self.rejection, self.extra_depth, self.thin
        new.near_normal = self.extra_depth == 0 and new.near_normal
        return new

    def branch(
        self, program: Program, points: Floats, rng: np.random.Generator, budget: Budget
    ) -> "AdaptiveChains":
        """Return chains that go on from some points by themselves, on a copy of the program."""
        new = copy.copy(self)
        new.rng, new.budget, new.chains = rng, budget, NutsChains(program, points, rng)
        return new

    def points_in(self, inner: Program) -> Floats:
        """Return each chain's position in the coordinates of a program that theirs leads to."""
        program, points = self.chains.program, self.chains.points
        while program is not inner and program.then is not None:
            program, points = program.then, program.output(points)
        return points

    def move_to(self, points: Floats) -> None:
        """Put each chain at a row of `points`."""
        self.chains = NutsChains(self.chains.program, points, self.rng)

    @property
    def parameters(self) -> NutsParameters:
        """Near a normal, one step of a quarter turn, in as many stages as it needs.

        Otherwise short steps, doubled until they turn back or span half a turn, and `extra_depth`
        more times. Near a normal those would cost twice as much, since half of them lead backwards.
        """
        if self.near_normal:
            stages = math.ceil(_MOST_TURN / self.largest_step - 1e-9)
            return self.budget.affordable(NutsParameters(_MOST_TURN, stages, 1, False, self.thin))
        halvings = max(0, math.ceil(math.log2(_LEAST_TURN / self.largest_step)))
        step_size = min(self.largest_step, _MOST_TURN / 2**halvings)
        depth, limit = 1 + halvings + self.extra_depth, self.settings.max_depth
        wanted = NutsParameters(step_size, 1, min(depth, limit), depth >= limit, self.thin)
        return self.budget.affordable(wanted)

    @property
    def log_volume(self) -> float:
        """The constant that makes the chains' log density integrate to the posterior's mass."""
        own = np.log(self.scale).sum() if self.scale.ndim == 1 else np.linalg.slogdet(self.scale)[1]
        return self.whitening.log_volume + float(own)

    @property
    def work_per_draw(self) -> int:
        """That of a trajectory which does not turn back early, in the units of `Program.work`."""
        return self.chains.program.work * self.parameters.most_gradients

    def thin_within_budget(self, draws: int) -> None:
        """Thin no more than lets all these draws be made alike, before the budget is spent."""
        affordable = self.budget.affordable_runs(draws * self._transition_work)
        self.thin = max(1, int(min(self.thin, affordable)))

    def batches(self, count: int, *, warming: bool = False) -> Iterator[Batch]:
        """Make `count` draws, a little at a time."""
        program, size = self.chains.program, _FIRST_BATCH
        work = float(_FIRST_CAUTION * self.work_per_draw)
        while count:
            size = max(1, int(min(size, count, _BATCH_WORK / work, _BATCH_VALUES / program.size)))
            parameters = self.parameters
            if warming:
                parameters = replace(parameters, thin=min(parameters.thin, _MOST_WARM_UP_THINNING))
            batch = self.chains.advance(size, parameters, forces=warming)
            charged = self.budget.charge(batch.stats, program.work)
            self._transition_work = charged / (size * parameters.thin)
            yield batch
            # Retaken steps can make draws thousands of times as dear, which only trying shows.
            retaking = program.work * batch.stats[:, Stat.RETAKEN, 0].mean()
            count, size, work = count - size, _BATCH_GROWTH * size, self.work_per_draw + retaking

    def _suggested_step(self, stats: Floats) -> float:
        """Return the angle for each gradient that some draws at the present angle call for."""
        rejected = 1 - stats[:, Stat.ACCEPTANCE].mean(axis=0)
        slack = self.rejection / max(rejected.mean(), rejected.max() / 2, self.rejection / 100)
        # Rejections grow as the square of a short step, and faster with a step in stages.
        change = slack ** (1 / 3 if self.near_normal else 1 / 2)
        most = _RETAKEN_CHANGE if _retaken(stats) > _MOST_RETAKEN else _MOST_CHANGE
        return max(_LEAST_STEP, self.parameters.angle * min(max(change, _LEAST_CHANGE), most))

    def tune(self, count: int, rounds: int, tick: Callable[[int], None]) -> Moments:
        """Make `count` draws, moving the step towards its target after each of some rounds."""
        size = self.chains.program.size
        moments = Moments(size, np.flatnonzero(self.is_global | (size <= _MOST_FULL)))
        tried: list[tuple[float, float]] = []  # each round's angle, and the one that it suggested
        for length in filter(None, np.diff(np.linspace(0, count, rounds + 1).astype(int))):
            stats = []
            for batch in self.batches(length, warming=True):
                moments.add(batch)
                stats.append(batch.stats)
                tick(len(batch.stats))
            record = np.concatenate(stats)
            tried.append((self.parameters.angle, self._suggested_step(record)))
            angles, suggested = np.array(tried[len(tried) // 3 :]).T
            self.largest_step = _geometric_mean(suggested)
            if self.near_normal and (same := angles == self.parameters.angle).any():
                # What an angle has shown outweighs what others imply of it.
                self.largest_step = min(self.largest_step, _geometric_mean(suggested[same]))
            if suggested[-1] < angles[-1] / 2:
                self.largest_step = min(self.largest_step, float(suggested[-1]))
            # At a wall a long step is retaken whole, where a short one is retaken alone.
            is_walled = length >= _LEAST_ROUND and _retaken(record) > _WALLED
            if is_walled or self.parameters.stages > _MOST_STAGES * (1 + size**0.25):
                self.near_normal = False
        if self.near_normal:
            self.largest_step = min(self.largest_step, float(angles.max()))
        return moments

    def standardise(self, seen: Moments) -> None:
        """Shift and scale the coordinates to suit some draws that were made in them."""
        if not np.isfinite(seen.variances).all():
            return
        size = self.chains.program.size
        enough = max(_LEAST_DRAWS_FOR_FULL, _DRAWS_PER_COORDINATE * size)
        full = seen.count >= enough and size <= _MOST_FULL
        shift, scale = seen.standardising(full=full)
        moved = self.chains.points - shift
        points = np.linalg.solve(scale, moved.T).T if full else moved / scale
        q = Node(size)
        if self.scale.ndim == 1:
            self.shift, self.scale = self.shift + self.scale * shift, (self.scale * scale.T).T
        else:
            self.shift = self.shift + self.scale @ shift
            self.scale = self.scale @ scale if full else self.scale * scale
        if self.scale.ndim == 1:
            x: Node = Affine(q, self.scale, self.shift)
        else:
            x = matmul(self.scale, q) + self.shift
        program = Program(Graph(q, output=x), then=self.whitening.program)
        self.chains = NutsChains(program, points, self.rng)

    def _take_short_steps(self) -> None:
        self.largest_step, self.near_normal = self.parameters.angle, False

    def shorten_steps(self) -> None:
        """Halve the step, and aim at the quarter of the rejections that this should bring."""
        self._take_short_steps()
        self.rejection = min(self.rejection, max(self.rejection / 4, _LEAST_REJECTION))
        self.largest_step /= 2

    def lengthen_trajectories(self, slowness: float = 1.0) -> None:
        """Allow trajectories twice as long, and thin the draws for any further `slowness`."""
        self._take_short_steps()
        self.extra_depth += 1
        self.thin = min(_MOST_THINNING, self.thin * math.ceil(slowness / 4))
