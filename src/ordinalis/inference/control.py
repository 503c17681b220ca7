"""What the sampler does next: one state machine, from the first run to the draws that are kept.

    SAMPLE -> CHECK    the run got to its end
           -> ADAPT    it diverged, and another run is allowed
    CHECK  -> SEARCH   the chains disagree
           -> ADAPT    a failure that tuning can mend, and another run is allowed
           -> DONE     otherwise
    SEARCH -> RESTART  a chain is in a mode not meant for it, and another run is allowed
           -> ADAPT or DONE, as from CHECK
    ADAPT, RESTART -> SAMPLE

Only the last run's draws are kept, but every run is recorded, and the last answers for what the
earlier ones saw.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from enum import Enum, auto
from typing import Generic, Protocol, TypeVar

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.inference.samples import Attempt, Samples
from ordinalis.inference.sampling import ChainPool, Progress

# Chains start in nearly the right coordinates, so a tenth of Stan's 1,000 will do for most.
_FIRST_WARMUP, _LATER_WARMUP = 100, 300
_MOST_RUNS = 5  # each at least doubles the work, so the budget seldom allows more
_FEWEST_DRAWS = 200  # below which R-hat and ESS are more the run's length than its fault
_DISAGREEMENT = 1.1  # Gelman and Rubin's limit on R-hat, which slow mixing alone seldom passes
_SOUND_ESS = 0.4  # a draw, at which R-hat seldom fails by chance
_NEARLY_ESS, _NEARLY_R_HAT = 0.04, 1.03  # thinning by 3 then passes; a little over the limit
_LEAST_SLOWNESS, _MOST_SLOWNESS = 1.5, 8.0  # an ESS that fails is too noisy to say more

_NEEDS_SMALLER_STEPS = {"divergences", "acceptance", "frozen"}
_NEEDS_LONGER_MOVES = {"r_hat", "ess", "energy", "modes"}
_BEYOND_TUNING = {"tree_depth", "not_finite"}


class Verdict(Protocol):
    """What the checks make of a run."""

    @property
    def failed(self) -> tuple[str, ...]: ...

    @property
    def r_hat(self) -> float: ...

    @property
    def ess(self) -> float: ...


_Verdict = TypeVar("_Verdict", bound=Verdict)


class State(Enum):
    SAMPLE = auto()
    CHECK = auto()
    SEARCH = auto()
    ADAPT = auto()
    RESTART = auto()
    DONE = auto()


class Controller(Generic[_Verdict]):
    """Runs a pool's chains until they pass `check`, or until no more can be done.

    Without `persist`, or with a warm-up of the user's, there is one run.
    """

    samples: Samples
    verdict: _Verdict

    def __init__(
        self,
        pool: ChainPool,
        check: Callable[[Samples], _Verdict],
        progress: Progress,
        *,
        persist: bool,
    ) -> None:
        self.pool, self.check, self.progress, self.persist = pool, check, progress, persist
        self.attempts: list[Attempt] = []
        self._runs_left = _MOST_RUNS if persist and pool.settings.warmup is None else 1
        self._next_warmup = _FIRST_WARMUP
        self._structural = [v for v in pool.target.variables if v.role == "structural"]
        # The medians of chains that disagreed for no known reason: by variable, (*shape, chains).
        self._unexplained: list[dict[str, Floats]] = []

    def run(self) -> None:
        """Leave the last run in `samples` and `verdict`, and every run in `attempts`."""
        steps = {
            State.SAMPLE: self._sample,
            State.CHECK: self._check,
            State.SEARCH: self._search,
            State.ADAPT: self._adapt,
            State.RESTART: self._restart,
        }
        state = State.SAMPLE
        while state is not State.DONE:
            state = steps[state]()

    def _sample(self) -> State:
        pool, warmup = self.pool, self.pool.settings.warmup
        self._runs_left -= 1
        warmup = self._next_warmup if warmup is None else warmup
        self._next_warmup = _LATER_WARMUP
        stage = "Sampling again, with more care" if self.attempts else "Sampling"
        samples = pool.sample(warmup, self.progress, stage, stop_at_divergence=self._runs_left > 0)
        if samples is None:
            self._record(("divergences",), math.nan, math.nan)
            return State.ADAPT
        self.samples = samples
        return State.CHECK

    def _check(self) -> State:
        self.progress("Checking", 1, 1)
        self._judge(self.samples)
        if self.samples.out_of_work:
            self._runs_left = min(self._runs_left, 1 if self._should_only_thin() else 0)
        if self.persist and "r_hat" in self.verdict.failed and self.verdict.r_hat > _DISAGREEMENT:
            return State.SEARCH
        return State.ADAPT if self._is_worth_repeating() else State.DONE

    def _search(self) -> State:
        if self.pool.look_for_modes():
            self.attempts.pop()
            self._judge(self.pool.samples())  # again, so as to name the modes
            return State.RESTART if self._runs_left else State.DONE
        values = self.samples.values
        medians = {v.name: np.median(values[v.name], axis=-1) for v in self._structural}
        self._unexplained.append(medians)
        return State.ADAPT if self._is_worth_repeating() else State.DONE

    def _adapt(self) -> State:
        """Count the last run as warm-up, and prepare a more careful one."""
        last, slowness = self.attempts[-1], 0.0
        if self._is_slow(last):
            shortfall = _SOUND_ESS * self.pool.chains * self.pool.draws / last.ess
            slowness = min(max(_LEAST_SLOWNESS, shortfall), _MOST_SLOWNESS)
        if "heavy_tails" in last.failed:
            self._runs_left = 1  # those would fail the fit however well it mixed
        smaller_steps = bool(_NEEDS_SMALLER_STEPS.intersection(last.failed))
        if self._should_only_thin():
            self._next_warmup = 0
            for group in self.pool.groups:
                group.thin_more(slowness)
        else:
            for warm_up in (each for group in self.pool.groups for each in group.warm_ups):
                warm_up.take_more_care(smaller_steps=smaller_steps, slowness=slowness)
        return State.SAMPLE

    def _should_only_thin(self) -> bool:
        """Whether the last run's draws were merely a few times too alike, and thinning is next.

        Thinning gains in proportion to its cost, where new tuning may gain much or nothing. So it
        is tried first, and last when the work runs out.
        """
        last, pool = self.attempts[-1], self.pool
        return (
            set(last.failed) <= {"r_hat", "ess", "work_limit"}
            and last.ess >= _NEARLY_ESS * pool.chains * pool.draws
            and last.r_hat < _NEARLY_R_HAT
            and (len(self.attempts) == 1 or self.samples.out_of_work)
            and all(group.may_thin_more for group in pool.groups)
        )

    def _restart(self) -> State:
        self.pool.start_afresh()
        return State.SAMPLE

    def _judge(self, samples: Samples) -> None:
        self.samples = replace(samples, abandoned=self._abandoned(samples))
        self.verdict = self.check(self.samples)
        self._record(self.verdict.failed, self.verdict.r_hat, self.verdict.ess)

    def _record(self, failed: tuple[str, ...], r_hat: float, ess: float) -> None:
        modes = max(len(group.samplers) for group in self.pool.groups)
        self.attempts.append(Attempt(failed, r_hat, ess, modes))

    def _abandoned(self, samples: Samples) -> tuple[str, ...]:
        """Return the parameters in which an earlier chain stayed where these draws never go."""
        names: list[str] = []
        for variable in self._structural if self._unexplained else ():
            values = samples.values[variable.name]
            medians = np.concatenate([each[variable.name] for each in self._unexplained], axis=-1)
            below = medians.min(axis=-1) < values.min(axis=(-2, -1))
            above = medians.max(axis=-1) > values.max(axis=(-2, -1))
            outside = np.ravel(below | above) & variable.free
            names += np.array(variable.element_names(), object)[outside].tolist()
        return tuple(names)

    def _is_slow(self, attempt: Attempt) -> bool:
        failed = _NEEDS_LONGER_MOVES.intersection(attempt.failed)
        return bool(failed) and self.pool.draws >= _FEWEST_DRAWS

    def _is_worth_repeating(self) -> bool:
        last = self.attempts[-1]
        if not self._runs_left or _BEYOND_TUNING.intersection(last.failed):
            return False
        return self._is_slow(last) or bool(_NEEDS_SMALLER_STEPS.intersection(last.failed))
