"""A trial's answer in sentences, and its measures as a reader wants them."""

import math
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ordinalis.io.levels.scales import Scale
from ordinalis.io.values import number_of, text_of
from ordinalis.posterior.core.thinning import evenly_spaced
from ordinalis.posterior.diagnosis import Diagnosis
from ordinalis.posterior.wording import level_name, level_span
from ordinalis.report.typesetting import format_number, format_sections, format_table
from ordinalis.tasks.trial.account import Account
from ordinalis.tasks.trial.measures import RATIOS
from ordinalis.tasks.trial.schedule import UNITS
from ordinalis.words import listed, percentage, printable

NAMES = {
    "odds_ratio": "Odds ratio",
    "win_odds": "Win odds",
    "utility_difference": "Utility gained",
    "time_difference": "Time gained",
    "risk": "Risk",
    "risk_difference": "Risk difference",
    "risk_ratio": "Risk ratio",
    "nnt": "Number needed to treat",
}
_MOST_THRESHOLDS = 11  # shown; the table has them all
# The chance of an effect against the odds ratio's, for the answer to mention it. Among the many
# thresholds of a long scale, one would pass the first limit by luck.
_LIKELY, _LIKELY_AMONG_MANY = 0.95, 0.995


@dataclass(frozen=True)
class Findings:
    """A trial's table, with all that is needed to put it into words."""

    table: pd.DataFrame
    arms: tuple[str, ...]  # the control first
    outcome: str
    scale: Scale  # from worst to best
    last_time: float | None
    account: Account

    @property
    def title(self) -> str:
        control, *treated = map(self.name, self.arms)
        return f"{self.outcome}: {listed(treated)} against {control}"

    def name(self, arm: str) -> str:
        """Return an arm as it stands in a sentence, where a bare code would not do."""
        is_code = number_of(arm) is not None or arm in ("True", "False")
        return f"{self.account.arm} {arm}" if is_code else arm

    @property
    def width(self) -> str:
        return f"{percentage(self.account.interval)} interval"

    @property
    def at_the_end(self) -> str:
        """Such as " at day 28", or nothing with one visit."""
        time = self.account.time
        return f" at {time} {text_of(self.last_time)}" if time else ""

    @property
    def thresholds(self) -> list[str]:
        """The levels to show, from the best down."""
        levels = self.scale.labels[:0:-1]
        return [levels[k] for k in evenly_spaced(len(levels), _MOST_THRESHOLDS)]

    def span(self, level: str) -> str:
        """Name a level and those that are better, as in "0 to 2"."""
        place, best = self.scale.labels.index(level), len(self.scale.labels) - 1
        if place < best and number_of(level) is None:
            return f"{level_name(self.scale, place)} or better"
        return level_span(self.scale, place, best)

    def rows(self, measure: str, arm: str, *, subgroups: bool = False) -> pd.DataFrame:
        """Return a measure's rows by level, for the whole trial or else for its subgroups."""
        table = self.table
        chosen = (table["measure"] == measure) & (table["arm"] == arm)
        chosen &= (table["by"] != "" if "by" in table else False) == subgroups
        return table[chosen].set_index("level", drop=False)

    def sentences(self, arm: str) -> Iterator[str]:
        """Yield the answer for one treated arm."""
        ratio, control = self.rows("odds_ratio", arm).iloc[0], self.name(self.arms[0])
        good = f"{self.outcome} nearer {level_name(self.scale, -1)}"
        each_visit = " at each visit, given the one before," if self.account.time else ""
        yield (
            f"On {self.name(arm)}, the odds of a better outcome ({good}){each_visit} were "
            f"{self._in_a_sentence(ratio, ' times')} those on {control}. The probability of "
            f"benefit is {chance(ratio['p_benefit'])}."
        )
        if self.account.above is not None:
            yield (
                f"The probability that the odds ratio exceeds {self.account.above:g} is "
                f"{chance(ratio['p_above'])}."
            )
        yield from self._exceptions(arm, ratio["p_benefit"] >= 0.5)
        if len(gained := self.rows("time_difference", arm)):
            best, unit = gained.iloc[0], str(self.account.time).lower().removesuffix("s")
            amount = f"{self._in_a_sentence(best)}, in the units of {self.account.time}"
            if unit in UNITS:
                amount = self._in_a_sentence(best, f" {unit}s")
            yield (
                f"Up to {self.account.time} {text_of(self.last_time)}, the time gained at "
                f"{self.outcome} {self.span(best['level'])} was {amount}."
            )

    def _in_a_sentence(self, row: pd.Series, unit: str = "") -> str:
        mean, lower, upper = numbers(row)
        return f"{mean}{unit} ({self.width} {lower} to {upper})"

    def _exceptions(self, arm: str, helps: bool) -> Iterator[str]:
        """Tell of a threshold at which the effect probably runs against the odds ratio."""
        differences = self.rows("risk_difference", arm)
        against = 1 - differences["p_benefit"] if helps else differences["p_benefit"]
        if against.max() >= (_LIKELY if len(against) <= _MOST_THRESHOLDS else _LIKELY_AMONG_MANY):
            row = differences.loc[against.idxmax()]
            worse = level_span(self.scale, 0, self.scale.labels.index(row["level"]) - 1)
            yield (
                f"One odds ratio does not tell the whole story: there is a "
                f"{chance(against.max())} probability of {'HARM' if helps else 'benefit'} at one "
                f"threshold. On {self.name(arm)}, {100 * abs(row['mean']):.1f} "
                f"{'more' if helps else 'fewer'} patients in 100 had {self.outcome} {worse}"
                f"{self.at_the_end}."
            )

    def summary(self, arm: str) -> pd.DataFrame:
        """Return the measures of the whole scale, then the time gained and the subgroups."""
        lines = []
        for measure in ("odds_ratio", "win_odds", "utility_difference"):
            when = self.at_the_end * (measure != "odds_ratio")
            lines += [(NAMES[measure] + when, r) for _, r in self.rows(measure, arm).iterrows()]
        gained = self.rows("time_difference", arm)
        for level in self.thresholds if len(gained) else ():
            lines.append((f"Time gained at {self.span(level)}", gained.loc[level]))
        for _, row in self.rows("odds_ratio", arm, subgroups=True).iterrows():
            lines.append((f"Odds ratio, {row['by']}: {row['subgroup']}", row))
        cells = [(name, estimate(row), chance(row["p_benefit"])) for name, row in lines]
        return pd.DataFrame(cells, columns=["measure", f"estimate ({self.width})", "P(benefit)"])

    def risks(self, arm: str, infinity: str = "inf") -> pd.DataFrame:
        """Return a row for each threshold."""
        levels, control = self.thresholds, self.arms[0]

        def column(measure: str, of: str) -> list[pd.Series]:
            return [row for _, row in self.rows(measure, of).loc[levels].iterrows()]

        differences = column("risk_difference", arm)
        columns = [
            (self.outcome + self.at_the_end, [self.span(level) for level in levels]),
            *(
                (f"on {self.name(a)}", [f"{r['mean']:.1%}" for r in column("risk", a)])
                for a in (control, arm)
            ),
            ("difference, points", [estimate(row) for row in differences]),
            ("ratio", [estimate(row) for row in column("risk_ratio", arm)]),
            ("number needed to treat", [needed(row, infinity) for row in differences]),
            ("P(benefit)", [chance(row["p_benefit"]) for row in differences]),
        ]
        headings, cells = zip(*columns, strict=True)
        return pd.DataFrame(zip(*cells, strict=True), columns=headings)

    @property
    def risks_caption(self) -> str:
        return (
            f"Each row is the chance of those levels, with {self.width}s. Where a difference may "
            "be 0, the number needed to treat runs through infinity, from benefit to harm."
        )


def chance(p: float) -> str:
    """Write a probability, which is never rounded to impossible or to certain."""
    return "<0.1%" if p < 0.001 else ">99.9%" if p > 0.999 else f"{p:.1%}"


def numbers(row: Any) -> list[str]:
    """Write a row's mean and limits. Differences of risks are in percentage points."""
    values = [row[name] for name in ("mean", "lower", "upper")]
    if row["measure"] in RATIOS:
        return [f"{value:.2f}" if 0.1 <= value < 100 else f"{value:.3g}" for value in values]
    if row["measure"] == "risk_difference":
        return [f"{100 * value:z.1f}" for value in values]
    return [format_number(value, (values[2] - values[1]) / 2) for value in values]


def estimate(row: Any) -> str:
    """Return "1.70 (1.21 to 2.40)"."""
    return "{} ({} to {})".format(*numbers(row))


def needed(difference: Any, infinity: str) -> str:
    """Write the number needed to treat from a risk difference, with both sides of infinity."""

    def patients(gain: float) -> str:
        if abs(gain) < 1e-4:
            return infinity
        return f"{'harm ' * bool(gain < 0)}{math.ceil(1 / abs(gain) - 1e-9):,}"

    mean, lower, upper = (difference[name] for name in ("mean", "lower", "upper"))
    near, far = (upper, lower) if mean >= 0 else (lower, upper)
    limits = [patients(near), *[infinity] * bool(lower < 0 < upper), patients(far)]
    return f"{patients(mean)} ({' to '.join(dict.fromkeys(limits))})"


def format_trial(findings: Findings, diagnosis: Diagnosis) -> str:
    """Return the data as read, each treated arm's answer and tables, and the checks."""
    parts = [format_sections(dict(findings.account.facts))]
    for arm in findings.arms[1:]:
        parts.append(textwrap.fill(printable(" ".join(findings.sentences(arm))), 100))
        parts += [_as_text(findings.summary(arm)), _as_text(findings.risks(arm))]
    return "\n\n".join([*parts, f"{textwrap.fill(findings.risks_caption, 100)}\n{diagnosis}"])


def _as_text(table: pd.DataFrame) -> str:
    headings = [printable(heading) for heading in table.columns]
    return format_table(headings, table.to_numpy().tolist())
