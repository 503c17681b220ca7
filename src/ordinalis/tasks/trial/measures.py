"""A trial's measures of effect: their draws, and the table that summarises them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ordinalis.arrays import Floats
from ordinalis.posterior.answers.questions import chance_higher
from ordinalis.posterior.core.quantiles import mean_and_interval
from ordinalis.tasks.trial.patients import Patients

MEASURES = (
    *("odds_ratio", "win_odds", "risk", "risk_difference", "risk_ratio", "nnt"),
    *("utility_difference", "time_difference"),
)
RATIOS = ("odds_ratio", "win_odds", "risk_ratio")  # their draws are logs
_TINY = 1e-300


class Line(NamedTuple):
    """One quantity. Its `level` is "" unless it concerns a level or better."""

    measure: str
    arm: str
    level: str = ""
    by: str = ""
    subgroup: str = ""


def share_measures(
    shares: Floats, patients: Patients, utilities: Floats | None
) -> Iterator[tuple[Line, Floats]]:
    """Yield the draws of each measure that follows from (arms, times, levels, samples).

    With repeated visits, all but the time gained are at the last.
    """
    arms, thresholds = patients.arms, list(enumerate(patients.scale.labels))[:0:-1]
    last = shares[:, -1]
    risks = last[:, ::-1].cumsum(axis=1)[:, ::-1]
    logs = np.log(risks.clip(min=_TINY))
    for number, arm in enumerate(arms):
        for place, level in thresholds:
            yield Line("risk", arm, level), risks[number, place]
        if not number:
            continue
        lead = chance_higher(last[number], last[0]) - chance_higher(last[0], last[number])
        yield Line("win_odds", arm), np.log((1 + lead).clip(_TINY) / (1 - lead).clip(_TINY))
        if utilities is not None:
            yield Line("utility_difference", arm), utilities @ (last[number] - last[0])
        for place, level in thresholds:
            gain = risks[number, place] - risks[0, place]
            yield Line("risk_difference", arm, level), gain
            yield Line("risk_ratio", arm, level), logs[number, place] - logs[0, place]
            if patients.visits is not None:
                gained = time_gained(shares[number], shares[0], patients.visits.times, place)
                yield Line("time_difference", arm, level), gained


def time_gained(treated: Floats, control: Floats, times: Floats, level: int) -> Floats:
    """Return the time gained at a level or better, from each arm's (times, levels, ...).

    Each visit after the baseline stands for the time since the one before.
    """
    return np.diff(times) @ (treated[1:, level:] - control[1:, level:]).sum(axis=1)


def measure_table(
    draws: Mapping[Line, Floats], arms: Sequence[str], interval: float, above: float | None
) -> pd.DataFrame:
    """Return a row for each line: the whole trial first, and then each subgroup."""
    rows: list[dict[str, Any]] = []
    for line, values in draws.items():
        estimates, chance = mean_and_interval(values, interval=interval), float(np.mean(values > 0))
        more = {}
        if line.measure in RATIOS:
            estimates = np.exp(estimates)
        if line.measure == "odds_ratio" and above is not None:
            more["p_above"] = np.mean(values > np.log(above))
        elif line.measure == "risk":
            gain = draws.get(line._replace(measure="risk_difference"))
            estimates = estimates.clip(0, 1)
            chance = np.nan if gain is None else float(np.mean(gain > 0))
        elif line.measure == "risk_difference":
            estimates = estimates.clip(-1, 1)
            rows.append(_row(line._replace(measure="nnt"), number_needed(*estimates), chance))
        rows.append(_row(line, estimates, chance) | more)
    groups = {key: k for k, key in enumerate(dict.fromkeys((n.by, n.subgroup) for n in draws))}
    rows.sort(
        key=lambda row: (
            groups[row["by"], row["subgroup"]],
            MEASURES.index(row["measure"]),
            arms.index(row["arm"]),
        )
    )
    table = pd.DataFrame(rows)
    return table if len(groups) > 1 else table.drop(columns=["by", "subgroup"])


def _row(line: Line, estimates: Any, chance: Any) -> dict[str, Any]:
    numbers = dict(zip(("mean", "lower", "upper"), estimates, strict=True))
    return line._asdict() | numbers | {"p_benefit": chance}


def number_needed(mean: float, lower: float, upper: float) -> tuple[float, float, float]:
    """Return the number needed to treat, from a risk difference. A negative one is to harm.

    Where the difference may be 0, the interval runs to infinity and returns from the other side
    (Altman, 1998). The limit on that side is then infinite.
    """
    with np.errstate(divide="ignore"):
        needed, least, most = 1 / np.array([mean, upper, lower])
    if lower <= 0 <= upper:
        return (needed, least, np.inf) if mean >= 0 else (needed, -np.inf, most)
    return needed, least, most


def occupancy_table(shares: Floats, patients: Patients, interval: float) -> pd.DataFrame:
    """Summarise (arms, times, levels, samples)."""
    assert patients.visits is not None
    times = patients.visits.times
    keys = patients.arms, times if (times % 1).any() else times.astype(int), patients.scale.labels
    index = pd.MultiIndex.from_product(keys, names=["arm", "time", "level"])
    estimates = mean_and_interval(shares, interval=interval).reshape(-1, 3).clip(0, 1)
    return pd.DataFrame(estimates, index, ["mean", "lower", "upper"]).reset_index()
