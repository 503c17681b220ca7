"""Warm-up, in Stan's three phases: settle, learn the metric in windows, then fix the step.

Constants with no source beside them were set by trial on benchmarks/robustness.py.
"""

from collections.abc import Callable

import numpy as np

from ordinalis.arrays import Bools, Floats
from ordinalis.inference.adaptation import AdaptiveChains
from ordinalis.inference.moments import Moments
from ordinalis.inference.reparameterisations.ridges import walk_gradients

_SHORTEST = 40  # iterations in which a metric can be learnt; fewer only tune the step
_SETTLING_ROUNDS, _WINDOW_ROUNDS, _FINAL_ROUNDS = 5, 3, 4  # changes of the step in each phase
_FIRST_WINDOW, _MOST_WINDOWS = 50, 3  # later windows double, as Stan's do
_NON_NORMAL = 2.5  # beyond which a coordinate's shape is wrong; a Laplace distribution has 2
_MISSHAPEN = 15.0  # beyond which warps fitted at the mode do more harm than good
_SEPARATED = 4.0  # the chains' means have twice the sd of one chain's draws
_SLUGGISH = 0.5  # the lag-1 autocorrelation at which a draw is worth a third of one
_OFTEN_UNTURNED = 0.3  # the share of trajectories cut short, at which longer ones might help
_MOST_STRAIGHTENINGS = 3  # at most one for each run
_LEADERS = 2  # of ridges, in one straightening
_DEAREST_TRIAL = 5  # of new chains, over the work of the window that called for it
_DEAR_WALK = 2e9  # the work of a walk along a ridge that takes some seconds


class WarmUp:
    """Prepares chains for each run, and replaces them where other coordinates prove better."""

    def __init__(self, sampler: AdaptiveChains, tick: Callable[[int], None], done: int = 0) -> None:
        self.sampler, self._tick = sampler, tick
        self.iterations, self._straightenings, self._has_failed = done, 0, False
        self.least_normal: int | None = None  # the global coordinate that was last seen to be
        self._last_work = 0.0  # of the last window

    def run(self, count: int) -> None:
        """Warm up for `count` iterations, or more if the user left the length to us."""
        if count < _SHORTEST:
            if count:
                self._tune(self.sampler, count, _SETTLING_ROUNDS)
            return
        settling, window = count // 6, count // 2
        self._tune(self.sampler, settling, _SETTLING_ROUNDS)
        self._learn_metric(settling, window)
        self._fix_trajectories(count - settling - window)

    def take_more_care(self, *, smaller_steps: bool, slowness: float) -> None:
        """Answer a failed run. `slowness` is how many times too alike its draws were."""
        if self._may_unwarp:
            self._unwarp()
        self._has_failed = True
        if smaller_steps:
            self.sampler.shorten_steps()
        if slowness > 1:
            self.sampler.lengthen_trajectories(slowness)

    @property
    def _may_extend(self) -> bool:
        return self.sampler.settings.warmup is None and not self.sampler.budget.is_spent

    @property
    def _may_unwarp(self) -> bool:
        """Chains that can take one long step have shown that their warps fit."""
        return self.sampler.whitening.plain is not None and not self.sampler.near_normal

    def _unwarp(self) -> None:
        """Go on from the same points, in linear coordinates.

        A warp is measured through the mode. Where the shape changes away from there, its short
        side becomes a wall in front of mass that the chains must reach.
        """
        if (plain := self.sampler.whitening.plain) is not None:
            points = self.sampler.points_in(plain.program)
            self.sampler = self.sampler.restarted(plain)
            self.sampler.move_to(points)

    @property
    def _walk_work(self) -> int:
        whitening = self.sampler.whitening
        return walk_gradients(whitening.structure) * whitening.linear.program.work

    @property
    def _repays_walk(self) -> bool:
        """A dear walk waits until the chains have shown that they cannot do without it."""
        return self._walk_work < _DEAR_WALK or self._has_failed or not self.sampler.near_normal

    def _tune(self, sampler: AdaptiveChains, count: int, rounds: int) -> Moments:
        self.iterations += count
        before = sampler.budget.used
        seen = sampler.tune(count, rounds, self._tick)
        self._last_work = sampler.budget.used - before
        self.least_normal = int(self._non_normality(seen).argmax())
        return seen

    def _non_normality(self, seen: Moments) -> Floats:
        return np.where(self.sampler.is_global, seen.non_normality, 0)

    def _is_misshapen(self, seen: Moments) -> bool:
        is_far = bool(self._non_normality(seen).max() > _MISSHAPEN)
        return is_far and self._may_extend and self._may_unwarp

    def _learn_metric(self, settling: int, window: int) -> None:
        """Standardise after each window, until the global coordinates look normal."""
        may_straighten = self._may_extend and self._straightenings < _MOST_STRAIGHTENINGS
        for number in range(_MOST_WINDOWS):
            length = max(window, _FIRST_WINDOW << number) if number else window
            seen = self._tune(self.sampler, length, _WINDOW_ROUNDS)
            if not number and self._is_misshapen(seen):
                self._unwarp()
                self._tune(self.sampler, settling, _SETTLING_ROUNDS)
                seen = self._tune(self.sampler, length, _WINDOW_ROUNDS)
            # Chains far apart may be in different modes, which new chains would lose.
            may_straighten = may_straighten and seen.separation < _SEPARATED and self._repays_walk
            if may_straighten and self._non_normality(seen).max() > _NON_NORMAL:
                seen, may_straighten = self._straighten(seen, settling, length), False
            self.sampler.standardise(seen)
            if self._non_normality(seen).max() <= _NON_NORMAL or not self._may_extend:
                return

    def _straighten(self, seen: Moments, settling: int, window: int) -> Moments:
        """Try new chains that follow the worst coordinates' ridges. Return what the better saw."""
        self._straightenings += 1
        whitening, before = self.sampler.whitening, self._non_normality(seen)
        wrong = np.flatnonzero(before > _NON_NORMAL)
        order = np.lexsort([-before[wrong], ~np.isin(wrong, whitening.target.leading)])
        leaders = wrong[order[:_LEADERS]]
        budget = self.sampler.budget
        budget.used += len(leaders) * self._walk_work
        trial = self.sampler.restarted(whitening.straightened(leaders, self.sampler.rng))
        own = trial.budget = budget.for_trial(_DEAREST_TRIAL * self._last_work)
        found = self._tune(trial, settling, _SETTLING_ROUNDS)
        if not own.is_spent:
            found = self._tune(trial, window, _WINDOW_ROUNDS)
        budget.used, trial.budget = budget.used + own.used, budget
        if not own.is_spent and self._non_normality(found).max() < before.max():
            self.sampler, seen = trial, found
        return seen

    def _fix_trajectories(self, count: int) -> None:
        """Tune the step, and lengthen trajectories while some global coordinate moves slowly."""
        for remaining in reversed(range(_MOST_WINDOWS)):
            slow = self._sluggish(count)
            if not (remaining and slow.any() and self._may_extend):
                return
            # Giving up the one long step triples the cost, and so short a window is noisy.
            if self.sampler.near_normal and not (slow & self._sluggish(2 * count)).any():
                return
            self.sampler.lengthen_trajectories()

    def _sluggish(self, count: int) -> Bools:
        """Tune the step, and return which watched coordinates longer trajectories might help."""
        seen = self._tune(self.sampler, count, _FINAL_ROUNDS)
        slow = (seen.autocorrelations > _SLUGGISH) & self.sampler.is_global[seen.watched]
        return slow & (seen.unturned > _OFTEN_UNTURNED)
