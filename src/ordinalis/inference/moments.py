"""What a stretch of warm-up has shown of the posterior, in bounded memory."""

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.compiler import compiled
from ordinalis.engine.lanes import WIDTH
from ordinalis.engine.program import from_lanes
from ordinalis.inference.nuts import Batch, Stat


def _power(matrix: Floats, exponent: float) -> Floats:
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * np.maximum(values, 1e-12) ** exponent) @ vectors.T


@compiled
def _add_powers(points: Floats, forces: Floats, sums: Floats, squares: Floats) -> None:
    for draw in range(len(points)):
        for i in range(points.shape[1]):
            for lane in range(WIDTH):
                point = points[draw, i, lane]
                gradient = forces[draw, i, lane] - point
                sums[0, i], squares[0, i] = sums[0, i] + point, squares[0, i] + point**2
                sums[1, i], squares[1, i] = sums[1, i] + gradient, squares[1, i] + gradient**2


class Moments:
    """The moments of every coordinate's draws and gradients, and the draws of the watched ones."""

    def __init__(self, size: int, watched: Ints) -> None:
        self.watched, self.count = watched, 0
        self._sums, self._squares = np.zeros((2, 2, size))
        self._kept: list[Floats] = []
        self._unturned = 0.0

    def add(self, batch: Batch) -> None:
        _add_powers(batch.points, batch.forces, self._sums, self._squares)
        points = batch.points[:, self.watched]
        self._kept.append(np.stack([points, batch.forces[:, self.watched] - points]))
        self._unturned += batch.stats[:, Stat.UNTURNED].sum()
        self.count += len(batch.points) * WIDTH

    @property
    def means(self) -> Floats:
        """Of the draws, then of the gradients."""
        return self._sums / self.count

    @property
    def variances(self) -> Floats:
        return np.maximum(self._squares / self.count - self.means**2, 0)

    @property
    def non_normality(self) -> Floats:
        """var(draws) * var(gradients), which is 1 for a normal and more for any other shape."""
        return np.nan_to_num(self.variances.prod(axis=0), nan=np.inf)

    @property
    def unturned(self) -> float:
        """The share of trajectories that were stopped before they turned back."""
        return self._unturned / self.count

    @property
    def autocorrelations(self) -> Floats:
        """Of the watched coordinates, at lag 1."""
        jumps = np.square(np.diff(np.concatenate(self._kept, axis=1)[0], axis=0)).mean(axis=(0, 2))
        return 1 - jumps / (2 * self.variances[0, self.watched])

    @property
    def separation(self) -> float:
        """The most that a watched coordinate varies between chains, over its variance in one."""
        draws = np.concatenate(self._kept, axis=1)[0]
        ratios = draws.mean(axis=0).var(axis=-1) / draws.var(axis=0).mean(axis=-1)
        return float(np.nan_to_num(ratios).max(initial=0))

    def standardising(self, *, full: bool) -> tuple[Floats, Floats]:
        """Return the shift, and the scales or their matrix, that would make the posterior standard.

        Matching the draws' covariance to the inverse of the gradients' (as nutpie does) is exact
        for a normal posterior however few the draws, so its noise is small near one.
        """
        mean, pull = self.means
        if not full:
            spread, bend = self.variances + 1e-3
            scale = np.clip((spread / bend) ** 0.25, 0.05, 20)
            return mean + np.clip(scale**2 * pull, -3, 3), scale
        ridge = 0.05 * np.eye(len(mean))
        spread, bend = (np.cov(from_lanes(x).T) + ridge for x in np.concatenate(self._kept, axis=1))
        half = _power(spread, 0.5)
        covariance = half @ _power(half @ bend @ half, -0.5) @ half
        return mean + covariance @ pull, _power(covariance, 0.5)
