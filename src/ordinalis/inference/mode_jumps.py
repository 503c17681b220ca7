"""Exact sampling of several modes, in proportion to their mass.

The posterior is split into one part for each mode by smooth weights that sum to 1, and each part
gets coordinates in which it is nearly a standard normal. A chain's state is a part and a point in
standard coordinates. NUTS moves the point, and a Gibbs step then draws the part given the point,
which carries the chain to the matching place in another mode.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.functions import log_sum_exp, softplus
from ordinalis.engine.graph import Node
from ordinalis.engine.lanes import WIDTH
from ordinalis.engine.linear import matmul
from ordinalis.engine.program import Graph, Program
from ordinalis.inference.adaptation import AdaptiveChains
from ordinalis.inference.branches import Drawn, Request
from ordinalis.inference.curvature import Root
from ordinalis.inference.modes import Peak, heights_between
from ordinalis.inference.nuts import SUMMED, Stat
from ordinalis.inference.reparameterisations.smoothing import Smoothed

_LEAST_LOG_ODDS = 6.0  # for its own part, at each mode: the other parts take under 0.3% of it
_BATCH = 25  # draws between chances to report progress and to stop


def _dense_covariance(peak: Peak) -> Floats:
    structure = peak.curvature.structure
    units = structure.directions[: len(structure.dense)]
    return Root(peak.curvature).solve(units, tolerance=0.01)[:, structure.dense]


def split_density(density: Smoothed, peaks: Sequence[Peak]) -> list[Smoothed]:
    """Return a part of a density for each peak. The parts sum to the whole, everywhere.

    Each pair is told apart by Fisher's linear discriminant, with even odds in their valley.
    """
    count, dense = len(peaks), peaks[0].curvature.structure.dense
    covariances = [_dense_covariance(peak) for peak in peaks]
    # The log odds of part j against part k are slopes[k, j] @ x + intercepts[k, j].
    slopes, intercepts = np.zeros((count, count, len(dense))), np.zeros((count, count))
    for j, k in combinations(range(count), 2):
        start, span = peaks[k].point[dense], (peaks[j].point - peaks[k].point)[dense]
        heights = heights_between(density.roughly(), peaks[k].point, peaks[j].point)
        valley = (1 + int(heights[1:-1].argmin())) / (len(heights) - 1)
        slope = np.linalg.lstsq((covariances[j] + covariances[k]) / 2, span)[0]
        nearer = abs(float(slope @ span)) * min(valley, 1 - valley)
        slope *= max(1.0, _LEAST_LOG_ODDS / max(nearer, 1.0))
        slopes[k, j], intercepts[k, j] = slope, -slope @ (start + valley * span)
        slopes[j, k], intercepts[j, k] = -slopes[k, j], -intercepts[k, j]

    x = Node(len(peaks[0].point))
    log_odds = matmul(slopes.reshape(count**2, -1), x[dense]) + intercepts.ravel()
    scores = matmul(np.tile(-np.eye(count), count), softplus(-log_odds))
    log_weights = scores - log_sum_exp(scores, 1)
    return [density.through(Graph(x, [log_weights[j]], output=x)) for j in range(count)]


class JumpingRun:
    """Four chains that jump between parts. Each part has warmed-up chains to move them with."""

    def __init__(
        self, parts: Sequence[AdaptiveChains], report: Program, rng: np.random.Generator
    ) -> None:
        self.parts, self._report, self.rng = parts, report, rng
        self._log_volumes = np.array([part.log_volume for part in parts])
        self._parameters = [replace(part.parameters, thin=1) for part in parts]
        self._budget = parts[0].budget
        # Starting apart lets R-hat see it if they cannot jump.
        self.part: Ints = np.arange(WIDTH) % len(parts)
        self._points = np.array(
            [parts[k].chains.points[lane] for lane, k in enumerate(self.part.tolist())]
        )
        for _ in range(_BATCH):
            self._transition()

    def _transition(self) -> Floats:
        """Jump, then move by NUTS. Return the statistics, as (Stat, WIDTH)."""
        evaluated = [part.chains.program.evaluate(self._points) for part in self.parts]
        log_density = np.array([values for values, _ in evaluated]) + self._log_volumes[:, None]
        log_density[np.isnan(log_density)] = -np.inf
        self.part = (log_density + self.rng.gumbel(size=log_density.shape)).argmax(axis=0)
        stats = np.empty((len(Stat), WIDTH))
        for k in set(self.part.tolist()):
            lanes, chains = self.part == k, self.parts[k].chains
            chains.place(lanes, self._points, *evaluated[k])
            batch = chains.advance(1, self._budget.affordable(self._parameters[k]))
            self._budget.charge(batch.stats, chains.program.work)
            np.copyto(self._points.T, batch.points[0], where=lanes)
            np.copyto(stats, batch.stats[0], where=lanes)
        stats[Stat.LOG_DENSITY] += self._log_volumes[self.part]
        stats[Stat.ENERGY] -= self._log_volumes[self.part]
        return stats

    def draw(self, request: Request, done: int = 0) -> bool:
        """Make the draws that follow those done. Return False if a divergence stops it."""
        for points, stats, parts in self._batches(request.draws - done):
            if request.is_stopped_by(stats, self._budget):
                return False
            drawn = Drawn(self._report.output_of_lanes(points), stats, parts)
            request.keep(range(done, done := done + len(stats)), drawn)
            request.tick(len(stats))
        return True

    def extend(self, times: int, request: Request) -> bool:
        """Keep one draw in `times`, and go on from the last."""
        return self.draw(request, request.thin_out(times, 0).stop)

    def _batches(self, count: int) -> Iterator[tuple[Floats, Floats, Ints]]:
        """Yield the draws in the model's coordinates, their statistics and their parts."""
        for start in range(0, count, _BATCH):
            thin = 1 if self._budget.is_spent else max(part.thin for part in self.parts)
            size = min(_BATCH, count - start)
            points = np.empty((size, *self._points.T.shape))
            stats, parts = np.empty((size, len(Stat), WIDTH)), np.empty((size, WIDTH), np.intp)
            for draw in range(size):
                each = [self._transition() for _ in range(thin)]
                points[draw], parts[draw], stats[draw] = self._points.T, self.part, each[-1]
                for earlier in each[:-1]:
                    stats[draw, SUMMED] += earlier[SUMMED]
            drawn = np.empty_like(points)
            for k in np.unique(parts):
                in_model = self.parts[k].chains.program.innermost(points)
                np.copyto(drawn, in_model, where=(parts == k)[:, None])
            yield drawn, stats, parts
