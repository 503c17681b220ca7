"""A planned trial with repeated visits: a chain for each arm, analysed as `od.trial` would."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from ordinalis.advice import argument
from ordinalis.arguments import require_whole
from ordinalis.arrays import Bools, Floats
from ordinalis.errors import DataError, OrdinalisError
from ordinalis.io.levels.scales import Scale, ranked_scale
from ordinalis.io.values import text_of
from ordinalis.posterior.core.parameters import Parameters
from ordinalis.tasks.power.studies import arm_sizes, read_shares, require_between
from ordinalis.tasks.refits import Refitting
from ordinalis.tasks.trial.measures import time_gained
from ordinalis.tasks.trial.outcomes import level_place
from ordinalis.tasks.trial.patients import Patients, Visits
from ordinalis.tasks.trial.protocol import Protocol
from ordinalis.tasks.trial.schedule import given_schedule
from ordinalis.tasks.trial.transitions import TransitionRegression
from ordinalis.tasks.trial.visits import require_size


@dataclass(frozen=True)
class TwoChains:
    """Levels run from worst to best. The treatment multiplies the odds of every move upwards."""

    scale: Scale
    control: Floats  # (from, to)
    baseline: Floats  # shares
    times: Floats  # the first is the baseline's
    level: int  # time is gained at this level or better
    log_odds: float
    allocation: float

    @classmethod
    def of(
        cls,
        control: Any,
        baseline: Any,
        visits: Any,
        level: Any,
        odds_ratio: Any,
        lower_is_better: bool,
        allocation: Any,
    ) -> "TwoChains":
        """Read the user's assumptions, whose levels run from lowest to highest."""
        matrix, labels = _read_matrix(control)
        if isinstance(baseline, Mapping | pd.Series):
            named = {text_of(label): share for label, share in baseline.items()}
            if named.keys() <= set(labels):
                baseline = [named.get(label, 0) for label in labels]
        start = read_shares("baseline", baseline, least_used=1)
        if len(start) != len(labels):
            raise OrdinalisError(
                f"{argument('baseline')} has {len(start)} shares, but {argument('control')} has "
                f"{len(labels)} levels."
            )
        if start[np.diag(matrix) < 1].sum() == 0:
            raise OrdinalisError(
                f"{argument('baseline')} puts every patient in a state that they never leave."
            )
        if isinstance(visits, Integral):
            require_whole("visits", visits, 1)
            require_size(int(visits), len(labels))
            visits = range(1, int(visits) + 1)
        times = given_schedule(visits, 0.0, "visits")
        require_size(len(times) - 1, len(labels))
        if lower_is_better:
            matrix, start, labels = matrix[::-1, ::-1], start[::-1], labels[::-1]
        scale = ranked_scale(labels, "as given")
        place = len(labels) - 1 if level is None else level_place(scale, level, "level")
        if not place:
            raise OrdinalisError(
                f"Everyone is at {argument('level')} {labels[0]} or better. Name a better one."
            )
        log_odds = math.log(require_between("odds_ratio", odds_ratio, 0, math.inf))
        allocation = require_between("allocation", allocation, 0, 1)
        return cls(scale, matrix, start, times, place, log_odds, allocation)

    @property
    def absorbing(self) -> Bools:
        return np.diag(self.control) == 1

    @property
    def at_most(self) -> Floats:
        """The chance of moving to each level or a worse one, as (arms, from, to)."""
        control = self.control.cumsum(axis=1)
        control /= control[:, -1:]
        return np.array([control, expit(logit(control) - self.log_odds)])

    @property
    def effect(self) -> float:
        """The time that the treated truly gain."""
        matrices, shares = np.diff(self.at_most, prepend=0), [np.tile(self.baseline, (2, 1))]
        for _ in self.times[1:]:
            shares.append(np.einsum("aj,ajk->ak", shares[-1], matrices))
        control, treated = np.swapaxes(shares, 0, 1)
        return float(time_gained(treated, control, self.times, self.level))

    def without_effect(self) -> "TwoChains":
        return replace(self, log_odds=0.0)

    def simulate(self, n: int, rng: np.random.Generator) -> Patients:
        """Return n patients, who attend every visit."""
        arm, at_most = np.repeat([0, 1], arm_sizes(n, self.allocation)), self.at_most
        states = [rng.choice(len(self.baseline), n, p=self.baseline / self.baseline.sum())]
        for _ in self.times[1:]:
            states.append((rng.random((n, 1)) >= at_most[arm, states[-1]]).sum(axis=1))
        table = pd.DataFrame({"treated": pd.Categorical.from_codes(arm, ["no", "yes"])})
        visits = Visits(self.times, np.transpose(states), self.absorbing)
        return Patients.followed(table, self.scale, visits)


def _read_matrix(control: Any) -> tuple[Floats, list[str]]:
    """Return the chances of moving, and the levels: a DataFrame's columns, or else 1, 2, ..."""
    try:
        rows = np.array(control, dtype=float)
    except (TypeError, ValueError):
        rows = np.zeros(0)
    if rows.ndim != 2 or not 2 <= len(rows) == rows.shape[1]:
        raise OrdinalisError(
            f"With {argument('visits')}, {argument('control')} must be a square table. Each row "
            "gives the chances of moving from one level to each level, lowest first, as in [[1, "
            "0], [0.1, 0.9]]."
        )
    labels = list(map(text_of, getattr(control, "columns", range(1, len(rows) + 1))))
    shares = [
        read_shares(f"Row {label} of {argument('control')}", row.tolist(), least_used=1)
        for label, row in zip(labels, rows, strict=True)
    ]
    return np.array(shares), labels


def gained_interval(
    chains: TwoChains,
    n: int,
    protocol: Protocol,
    refitting: Refitting,
    alpha: float,
    seed: tuple[int, ...],
) -> tuple[float, float, bool]:
    """Simulate and fit one trial. Return the time gained's interval, and whether checks failed."""
    rng = np.random.default_rng(seed)
    patients = chains.simulate(n, rng)
    regression = TransitionRegression(protocol, patients, patients.table)
    try:
        design = regression.design(free=True)
    except DataError:  # every record had ended before the last visit
        return math.nan, math.nan, True
    protocol.require_priors_used([design])
    draws = refitting.fit(design, rng, check=False)
    control, treated = regression.shares(Parameters(design.encoding, draws, 0), np.arange(n))
    gained = time_gained(treated, control, chains.times, chains.level)
    widened = regression.clustering(design, draws).widened(gained)
    lower, upper = np.quantile(widened, [alpha / 2, 1 - alpha / 2])
    return lower, upper, not draws.diagnosis.ok
