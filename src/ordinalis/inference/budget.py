"""The limit on a fit's work. It counts operations, not seconds, so a seed still fixes the draws."""

import math
from collections.abc import Iterable
from dataclasses import replace

from ordinalis.arrays import Floats
from ordinalis.inference.nuts import NutsParameters, Stat

# For each draw asked for, the larger of these. The first, in `Program.work`, comes to about half a
# minute for 1,000 draws. The second is for large data, where sound fits take 2 to 16 gradients.
_WORK, _GRADIENTS = 2.5e7, 40
_FEWEST_DRAWS = 1000  # fewer need as much warm-up
_REPEATING_SHARE = 1 / 3  # a more careful run costs at least twice as much as the last
_MARGIN = 1.4  # on a run's work, which is foretold only roughly
_OVERTIME = 1.3  # times the limit, for a near miss: stopping there would waste all the work so far
_TRIAL_SHARE = 0.03  # of the limit, which a trial of new chains may always use
# Past the limit, a draw may still cost what it does in a sound fit: up to 15 short steps.
_FRUGAL_DEPTH, _FRUGAL_HALVINGS = 4, 2


class Budget:
    """The work that four chains may do in all their runs, warm-up included."""

    def __init__(self, limit: float = math.inf) -> None:
        self.limit, self.used, self._first_limit = limit, 0.0, limit
        self._branches = 1  # that spend side by side, each taken to spend as much as this one

    @classmethod
    def for_draws(cls, draws: int, gradient_work: int) -> "Budget":
        return cls(max(draws, _FEWEST_DRAWS) * max(_WORK, _GRADIENTS * gradient_work))

    @property
    def is_spent(self) -> bool:
        return self.used > self.limit

    @property
    def allows_another_run(self) -> bool:
        return self.used < _REPEATING_SHARE * self.limit

    def affordable_runs(self, run_work: float) -> float:
        """Return how many times this work can safely be done."""
        return (self.limit - self.used) / max(_MARGIN * run_work, 1)

    def affordable_extensions(self, run_work: float) -> float:
        """Return how many times a run's work can be added to it. A spent run was not sound."""
        left = 0.0 if self.is_spent else _OVERTIME * self._first_limit - self.used
        return left / max(run_work, 1)

    def make_room(self, work: float) -> None:
        """Raise the limit if need be, so that an extension ends as it began."""
        self.limit = max(self.limit, self.used + _MARGIN * work)

    def for_trial(self, work: float) -> "Budget":
        """Return a budget for new chains, which are given up if they need more than this."""
        return Budget(max(work, _TRIAL_SHARE * self.limit))

    def charge(self, stats: Floats, gradient_work: int) -> float:
        """Count and return the work of some draws. Chains move in step, at the longest's cost."""
        gradients = stats[:, Stat.STEPS].max(axis=1).sum() + stats[:, Stat.RETAKEN, 0].sum()
        self.used += self._branches * gradients * gradient_work
        return float(gradients * gradient_work)

    def of_one_among(self, branches: int) -> "Budget":
        """Return a budget for one branch of a run, which no other branch's timing can affect."""
        own = Budget(self.limit)
        own.used, own._branches = self.used, branches
        return own

    def absorb(self, branches: Iterable["Budget"]) -> None:
        """Count what some branches have spent."""
        self.used += sum((each.used - self.used) / each._branches for each in branches)

    def affordable(self, wanted: NutsParameters) -> NutsParameters:
        """Return the wanted parameters or, once spent, cheap ones with which to finish the run."""
        if not self.is_spent:
            return wanted
        at_limit = wanted.at_limit and wanted.depth <= _FRUGAL_DEPTH
        depth = min(wanted.depth, _FRUGAL_DEPTH)
        return replace(wanted, depth=depth, at_limit=at_limit, thin=1, halvings=_FRUGAL_HALVINGS)
