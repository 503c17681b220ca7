"""Four chains that tune their step, their trajectories and their scales."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from ordinalis.arrays import Bools, Floats
from ordinalis.inference.coordinates.whitening import Whitening
from ordinalis.inference.moments import Moments
from ordinalis.inference.nuts import Batch, NutsChains, NutsParameters, Stat
from ordinalis.kernels.graph import Node
from ordinalis.kernels.lanes import WIDTH
from ordinalis.kernels.linear import matmul
from ordinalis.kernels.program import Graph, Program
from ordinalis.spec.samplers import NUTS

# The mean angle between successive draws of a standard normal. A quarter turn makes them
# independent; much more would buy bulk ESS with tail ESS.
_LEAST_TURN, _MOST_TURN = 0.44 * math.pi, 0.56 * math.pi
_LEAST_STEP = 1e-6
_LEAST_REJECTION = 2e-3  # below which rare walls, not the step, set the rate
_OVERDISPERSION = 2.0
_MOST_RETAKEN = 1.0  # gradients spent on retaken steps, for each step
_WALLED, _TELLING_ROUND = 3.0, 10  # the same, and the draws that must show it
_MOST_FULL = 200  # coordinates whose whole covariance may be learnt
_FEW_STAGES = 2  # times 1 + size**0.25, as the need for stages grows near a normal
_BATCH_WORK = 1e8  # about a tenth of a second, between chances to report progress and to stop
_BATCH_VALUES = 1 << 19
_CHEAP = 5000  # below this work for a gradient, the rest of a fit costs more than a few steps


def _overdispersed(program: Program, is_global: Bools, rng: np.random.Generator) -> Floats:
    """Return a start for each chain, wider than the posterior but not where it is negligible."""
    # Thousands of effects that are each a little too wide are together far outside the posterior.
    excess = np.where(is_global, 1, min(1, 30 / math.sqrt(program.size)))
    points = (1 + (_OVERDISPERSION - 1) * excess) * rng.standard_normal((WIDTH, program.size))
    peak = program.evaluate(0 * points[:1])[0]
    for _ in range(50):
        values, gradients = program.evaluate(points)
        fall = peak - values + 0 * gradients.sum(axis=1)
        if (fine := fall < 20 + _OVERDISPERSION**2 * program.size).all():
            break
        points[~fine] *= 0.8
    return points


def _typical(steps: Floats) -> float:
    return float(np.exp(np.log(steps).mean()))


def _retaken(stats: Floats) -> float:
    return float(stats[:, Stat.RETAKEN, 0].sum() / stats[:, Stat.STEPS].max(axis=1).sum())


class AdaptiveChains:
    """Four chains, with the scales and the parameters that they have learnt."""

    def __init__(self, whitening: Whitening, settings: NUTS, rng: np.random.Generator) -> None:
        self.whitening, self.settings, self.rng = whitening, settings, rng
        program = whitening.program
        self.is_global = whitening.structure.probe < len(whitening.structure.dense)
        self.shift, self.scale = np.zeros(program.size), np.ones(program.size)  # or a matrix
        self.chains = NutsChains(program, _overdispersed(program, self.is_global, rng), rng)
        self.rejection = 0.85 * (1 - settings.target_accept)  # a margin for warm-up's own noise
        if program.work < _CHEAP:
            self.rejection /= 3
        # The angle for each gradient that keeps to the target, as far as we know.
        self.largest_step = _MOST_TURN / max(2, round(program.size**0.25 / 3.5))
        self.near_normal = settings.max_depth > 1
        self.reach = 0  # doublings allowed beyond half a turn
        self.thin = 1

    def restarted(self, whitening: Whitening) -> "AdaptiveChains":
        """Return new chains in other coordinates, which take as much care as these do."""
        rival = AdaptiveChains(whitening, self.settings, self.rng)
        rival.rejection, rival.reach, rival.thin = self.rejection, self.reach, self.thin
        rival.near_normal = self.reach == 0 and rival.near_normal
        return rival

    @property
    def parameters(self) -> NutsParameters:
        """Near a normal, one step of a quarter turn, in as many stages as it needs.

        Otherwise short steps, doubled until they turn back or span half a turn and `reach` more
        doublings. Near a normal those would cost twice as much, since half of them lead backwards.
        """
        if self.near_normal:
            stages = math.ceil(_MOST_TURN / self.largest_step - 1e-9)
            return NutsParameters(_MOST_TURN, stages, 1, False, self.thin)
        halvings = max(0, math.ceil(math.log2(_LEAST_TURN / self.largest_step)))
        step_size = min(self.largest_step, _MOST_TURN / 2**halvings)
        depth, limit = 1 + halvings + self.reach, self.settings.max_depth
        return NutsParameters(step_size, 1, min(depth, limit), depth >= limit, self.thin)

    @property
    def log_volume(self) -> float:
        """The constant that makes the chains' log density integrate to the posterior's mass."""
        own = np.log(self.scale).sum() if self.scale.ndim == 1 else np.linalg.slogdet(self.scale)[1]
        return self.whitening.log_volume + float(own)

    @property
    def work(self) -> float:
        """The most that one draw can cost, unless steps are retaken."""
        parameters = self.parameters
        return float(
            self.chains.program.work
            * parameters.thin
            * parameters.stages
            * (2**parameters.depth - 1)
        )

    def batches(self, count: int) -> Iterator[Batch]:
        """Make `count` draws, a little at a time."""
        size = max(1, int(min(_BATCH_WORK / self.work, _BATCH_VALUES / self.chains.program.size)))
        for start in range(0, count, size):
            yield self.chains.advance(min(size, count - start), self.parameters)

    def _suggested_step(self, stats: Floats) -> float:
        """Return the angle for each gradient that draws made at the present parameters call for."""
        rejected = 1 - stats[:, Stat.ACCEPTANCE].mean(axis=0)
        slack = self.rejection / max(rejected.mean(), rejected.max() / 2, self.rejection / 100)
        # Rejections grow as the square of a short step, and faster with a step in stages.
        change = slack ** (1 / 3 if self.near_normal else 1 / 2)
        most = 0.7 if _retaken(stats) > _MOST_RETAKEN else 2.0
        return max(_LEAST_STEP, self.parameters.angle * min(max(change, 0.3), most))

    def tune(self, count: int, rounds: int, tick: Callable[[int], None]) -> Moments:
        """Make `count` draws, moving the step towards its target after each of some rounds."""
        size = self.chains.program.size
        moments = Moments(size, np.flatnonzero(self.is_global | (size <= _MOST_FULL)))
        tried: list[tuple[float, float]] = []  # each round's angle, and the one that it suggested
        for length in filter(None, np.diff(np.linspace(0, count, rounds + 1).astype(int))):
            stats = []
            for batch in self.batches(length):
                moments.add(batch)
                stats.append(batch.stats)
                tick(len(batch.stats))
            record = np.concatenate(stats)
            tried.append((self.parameters.angle, self._suggested_step(record)))
            angles, suggested = np.array(tried[len(tried) // 3 :]).T
            self.largest_step = _typical(suggested)
            if self.near_normal and (same := angles == self.parameters.angle).any():
                # What a parameters has shown outweighs what others imply of it.
                self.largest_step = min(self.largest_step, _typical(suggested[same]))
            if suggested[-1] < angles[-1] / 2:
                self.largest_step = min(self.largest_step, float(suggested[-1]))
            # At a wall a long step is retaken whole, where a short one is retaken alone.
            is_walled = length >= _TELLING_ROUND and _retaken(record) > _WALLED
            if is_walled or self.parameters.stages > _FEW_STAGES * (
                1 + self.chains.program.size**0.25
            ):
                self.near_normal = False
        if self.near_normal:
            self.largest_step = min(self.largest_step, float(angles.max()))
        return moments

    def standardise(self, seen: Moments) -> None:
        """Shift and scale the coordinates to suit some draws that were made in them."""
        if not np.isfinite(seen.variances).all():
            return
        size = self.chains.program.size
        full = seen.count >= max(400, 8 * size) and size <= _MOST_FULL
        shift, scale = seen.standardising(full=full)
        moved = self.chains.points - shift
        points = np.linalg.solve(scale, moved.T).T if full else moved / scale
        q = Node(size)
        if self.scale.ndim == 1:
            self.shift, self.scale = self.shift + self.scale * shift, (self.scale * scale.T).T
        else:
            self.shift = self.shift + self.scale @ shift
            self.scale = self.scale @ scale if full else self.scale * scale
        x = (q * self.scale if self.scale.ndim == 1 else matmul(self.scale, q)) + self.shift
        program = Program(Graph(q, output=x), then=self.whitening.program)
        self.chains = NutsChains(program, points, self.rng)

    def reach_further(self) -> None:
        """Allow trajectories twice as long."""
        self.largest_step, self.near_normal = self.parameters.angle, False
        self.reach += 1

    def take_more_care(self, *, smaller_steps: bool, slowness: float) -> None:
        """Answer a failed run. `slowness` is how many times too alike its draws were."""
        self.largest_step, self.near_normal = self.parameters.angle, False
        if smaller_steps:
            self.rejection = min(self.rejection, max(self.rejection / 4, _LEAST_REJECTION))
            self.largest_step /= 2
        if slowness > 1:
            self.reach_further()
            self.thin = min(8, self.thin * math.ceil(slowness / 2))
