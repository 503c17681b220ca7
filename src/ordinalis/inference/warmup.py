"""Warm-up: from overdispersed starts to coordinates and a parameters that suit the posterior."""

from collections.abc import Callable

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.inference.adaptation import AdaptiveChains
from ordinalis.inference.moments import Moments

_SLUGGISH = 0.5  # the lag-1 autocorrelation beyond which trajectories should be longer
_MISFIT = 2.5  # beyond which a coordinate's shape is wrong
_MOST_LESSONS = 3
_MOST_STRAIGHTENINGS = 3  # at most one for each run
_LEADERS = 2  # of ridges, in one straightening


class WarmUp:
    """Prepares a sampler for each run, and replaces it where other coordinates prove better."""

    def __init__(self, sampler: AdaptiveChains, tick: Callable[[int], None], done: int = 0) -> None:
        self.sampler, self._tick = sampler, tick
        self.iterations, self._straightenings = done, 0

    def _tune(self, sampler: AdaptiveChains, count: int, rounds: int) -> Moments:
        self.iterations += count
        return sampler.tune(count, rounds, self._tick)

    def _misfits(self, seen: Moments) -> Floats:
        return np.where(self.sampler.is_global, seen.non_normality, 0)

    def _straighten(self, seen: Moments, settling: int, learning: int) -> Moments:
        """Try following the ridges that the misfits suggest. Return what the better chains saw."""
        self._straightenings += 1
        sampler, misfits = self.sampler, self._misfits(seen)
        wrong = np.flatnonzero(misfits > _MISFIT)
        order = np.lexsort([-misfits[wrong], ~np.isin(wrong, sampler.whitening.target.leading)])
        rival = sampler.restarted(
            sampler.whitening.straightened(wrong[order[:_LEADERS]], sampler.rng)
        )
        self._tune(rival, settling, 5)
        found = self._tune(rival, learning, 3)
        if self._misfits(found).max() < misfits.max():
            self.sampler, seen = rival, found
        return seen

    def _is_sluggish(self, seen: Moments) -> bool:
        """Return whether longer trajectories might move some slow global coordinate further."""
        slow = (seen.autocorrelations > _SLUGGISH) & self.sampler.is_global[seen.watched]
        return seen.unturned > 0.3 and bool(slow.any())

    def take_more_care(self, *, smaller_steps: bool, slowness: float) -> None:
        """Answer a failed run. `slowness` is how many times too alike its draws were."""
        self.sampler.take_more_care(smaller_steps=smaller_steps, slowness=slowness)
        if slowness > 1 and self.sampler.whitening.may_warp:
            self.sampler = self.sampler.restarted(self.sampler.whitening.unwarped())

    def run(self, count: int) -> None:
        """Settle, learn the coordinates, then fix the parameters.

        That takes `count` iterations, or more where the user left the length to us and the
        posterior turns out to be far from what the mode suggested.
        """
        if count < 40:
            if count:
                self._tune(self.sampler, count, 5)
            return
        settling, learning = count // 6, count // 2
        self._tune(self.sampler, settling, 5)
        lessons = _MOST_LESSONS if self.sampler.settings.warmup is None else 1
        may_straighten = lessons > 1 and self._straightenings < _MOST_STRAIGHTENINGS
        for lesson in range(lessons):
            length = max(learning, 50 << lesson) if lesson else learning
            seen = self._tune(self.sampler, length, 3)
            if may_straighten and self._misfits(seen).max() > _MISFIT:
                seen, may_straighten = self._straighten(seen, settling, length), False
            self.sampler.standardise(seen)
            if self._misfits(seen).max() <= _MISFIT:
                break
        for remaining in reversed(range(lessons)):
            seen = self._tune(self.sampler, count - settling - learning, 4)
            if not (remaining and self._is_sluggish(seen)):
                break
            self.sampler.reach_further()
