"""What the sampler does next: one state machine, from the first run to the draws that are kept.

    SAMPLE -> CHECK    the run got to its end
           -> ADAPT    it diverged, and another run is allowed
    CHECK  -> SEARCH   the chains disagree
           -> EXTEND   the draws are too alike, and a longer run should mend that
           -> ADAPT    a failure that tuning can mend, and another run is allowed
           -> DONE     otherwise
    SEARCH -> RESTART  a chain is in a mode not meant for it, and another run is allowed
           -> EXTEND, ADAPT or DONE, as from CHECK
    EXTEND -> CHECK or ADAPT, as from SAMPLE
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
_EXTENDED_ESS, _PASSING_ESS = (
    0.25,
    0.1,
)  # the aim of an extension, which another may follow; the limit
_NEARLY_ESS, _NEARLY_R_HAT = 0.04, 1.03  # three times as long then passes; a little over the limit
_EXTENSIONS_BEFORE_TUNING = 2  # if those fail, the run is not as near to passing as it seemed
_LEAST_SLOWNESS, _MOST_SLOWNESS = 1.5, 8.0  # an ESS that fails is too noisy to say more

_NEEDS_SMALLER_STEPS = {"divergences", "acceptance", "frozen"}
_NEEDS_LONGER_MOVES = {"r_hat", "ess", "energy", "modes"}
_MENDED_BY_LENGTH = {"r_hat", "ess", "work_limit"}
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
    EXTEND = auto()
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
        self._may_repeat = persist and pool.settings.warmup is None
        self._runs_left = _MOST_RUNS if self._may_repeat else 1
        self._extensions = 0  # of the last run
        self._structural = [v for v in pool.target.variables if v.role == "structural"]
        # The medians of chains that disagreed for no known reason: by variable, (*shape, chains).
        self._unexplained: list[dict[str, Floats]] = []

    def run(self) -> None:
        """Leave the last run in `samples` and `verdict`, and every run in `attempts`."""
        steps = {
            State.SAMPLE: self._sample,
            State.CHECK: self._check,
            State.SEARCH: self._search,
            State.EXTEND: self._extend,
            State.ADAPT: self._adapt,
            State.RESTART: self._restart,
        }
        state = State.SAMPLE
        while state is not State.DONE:
            state = steps[state]()

    def _sample(self) -> State:
        pool, warmup = self.pool, self.pool.settings.warmup
        self._runs_left, self._extensions = self._runs_left - 1, 0
        if warmup is None:
            warmup = _LATER_WARMUP if self.attempts else _FIRST_WARMUP
        stage = "Sampling again, with more care" if self.attempts else "Sampling"
        may_stop = self._runs_left > 0
        return self._drawn(pool.sample(warmup, self.progress, stage, stop_at_divergence=may_stop))

    def _drawn(self, samples: Samples | None) -> State:
        if samples is None:
            self._record(("divergences",), math.nan, math.nan)
            return State.ADAPT
        self.samples = samples
        return State.CHECK

    def _check(self) -> State:
        self.progress("Checking", 1, 1)
        self._judge(self.samples)
        if self.samples.out_of_work:
            self._runs_left = 0
        if self.persist and "r_hat" in self.verdict.failed and self.verdict.r_hat > _DISAGREEMENT:
            return State.SEARCH
        return self._after_checks()

    def _search(self) -> State:
        if self.pool.look_for_modes():
            self.attempts.pop()
            self._judge(self.pool.samples())  # again, so as to name the modes
            return State.RESTART if self._runs_left else State.DONE
        values = self.samples.values
        medians = {v.name: np.median(values[v.name], axis=-1) for v in self._structural}
        self._unexplained.append(medians)
        return self._after_checks()

    def _adapt(self) -> State:
        """Count the last run as warm-up, and prepare a more careful one."""
        last = self.attempts[-1]
        slowness = self._slowness(_SOUND_ESS) if self._is_slow(last) else 0.0
        if "heavy_tails" in last.failed:
            self._runs_left = 1  # those would fail the fit however well it mixed
        smaller_steps = bool(_NEEDS_SMALLER_STEPS.intersection(last.failed))
        for warm_up in (each for group in self.pool.groups for each in group.warm_ups):
            warm_up.take_more_care(smaller_steps=smaller_steps, slowness=slowness)
        return State.SAMPLE

    def _after_checks(self) -> State:
        if self._should_extend():
            return State.EXTEND
        return State.ADAPT if self._is_worth_repeating() else State.DONE

    @property
    def _most_extension(self) -> int:
        return int(min(group.most_extension for group in self.pool.groups))

    def _should_extend(self) -> bool:
        """Whether the last run's draws were merely too alike, and more of them are the best cure.

        A longer run gains in proportion to its cost, where new tuning may gain much or nothing. So
        it serves a near miss, and any run that it could mend once new tuning has had its turn.
        """
        last, most = self.attempts[-1], self._most_extension
        is_only_slow = self._is_slow(last) and set(last.failed) <= _MENDED_BY_LENGTH
        if not (self._may_repeat and is_only_slow and most > 1):
            return False
        share = last.ess / (self.pool.chains * self.pool.draws)
        if self._runs_left and self._extensions >= _EXTENSIONS_BEFORE_TUNING:
            return False
        if share >= _NEARLY_ESS and last.r_hat < _NEARLY_R_HAT:
            return True
        was_tuned_again = len(self.attempts) > 1 + self._extensions
        is_due = not self._runs_left or (was_tuned_again and last.r_hat < _DISAGREEMENT)
        return is_due and share * most >= _PASSING_ESS

    def _extend(self) -> State:
        self._extensions += 1
        times = min(max(2, math.ceil(self._slowness(_EXTENDED_ESS))), self._most_extension)
        stage, may_stop = "Sampling for longer", self._runs_left > 0
        return self._drawn(
            self.pool.extend(times, self.progress, stage, stop_at_divergence=may_stop)
        )

    def _slowness(self, wanted_ess: float) -> float:
        """Return how many times too alike the last run's draws were, for this ESS a draw."""
        shortfall = wanted_ess * self.pool.chains * self.pool.draws / self.attempts[-1].ess
        return min(max(_LEAST_SLOWNESS, shortfall), _MOST_SLOWNESS)

    def _restart(self) -> State:
        self.pool.start_afresh()
        return State.SAMPLE

    def _judge(self, samples: Samples) -> None:
        self.samples = replace(samples, abandoned=self._abandoned(samples))
        self.verdict = self.check(self.samples)
        self._record(self.verdict.failed, self.verdict.r_hat, self.verdict.ess)

    def _record(self, failed: tuple[str, ...], r_hat: float, ess: float) -> None:
        modes = max(len(group.samplers) for group in self.pool.groups)
        self.attempts.append(Attempt(failed, r_hat, ess, modes, self._extensions > 0))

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
