"""The result of a power analysis."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from ordinalis.advice import argument
from ordinalis.posterior.saving.archive import expect, texts
from ordinalis.posterior.saving.storage import Saved
from ordinalis.report.result import Checks, Result
from ordinalis.tasks.power.text import format_power

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ordinalis.report.pages.report import Section

_TOLERATED_FAILURES = 0.02  # of the fits at one size


@dataclass(frozen=True, eq=False, repr=False)
class Power(Result):
    """The results of `od.power`.

    `table` has a row for each `n`: `power`, `false_positive` and `width` (the interval's mean, in
    the effect's units), each with its Monte Carlo error, as `power_se` and so on; `failed`,
    the fits that failed their checks; and for two arms `whitehead`, the power by formula.
    """

    table: pd.DataFrame
    alpha: float
    seed: int
    fits: int  # at each size
    assumptions: Mapping[str, list[str]]  # lines of text, by heading
    unit: str  # what n counts, in words
    measure: str  # whose intervals these are, such as "log odds ratio"

    @property
    def ok(self) -> bool:
        """Whether at least 98% of the fits at every size passed their checks."""
        return bool((self.table["failed"] <= _TOLERATED_FAILURES * self.fits).all())

    def plot(self) -> "Figure":
        """Return a figure of power, false positives and the interval's width against n."""
        from ordinalis.tasks.power.plots import plot_power

        return plot_power(self.table, self.alpha, self.unit, self.measure)

    def text(self) -> str:
        return format_power(self.table, self.assumptions, self.measure)

    def facts(self) -> dict[str, list[str]]:
        return dict(self.assumptions)

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"table": self.table}

    def checks(self) -> Checks:
        failed, fits = self.table["failed"].sum(), self.fits * len(self.table)
        finding = f"{failed:,} of {fits:,} simulated fits failed their checks."
        if self.ok:
            return Checks(finding)
        return Checks(f"Checks FAILED: {finding} Ask for more {argument('draws')}.", [finding])

    def json_fields(self) -> dict[str, Any]:
        return {"seed": self.seed}

    def heading(self) -> str:
        return "Power by sample size"

    def sections(self) -> Iterable["Section"]:
        from ordinalis.tasks.power.page import power_sections

        return power_sections(self.table, self.plot(), self.assumptions, self.measure, self.ok)

    def to_saved(self) -> Saved:
        return Saved("power", vars(self) | {"table": self.table.to_dict("list")}, {})

    @classmethod
    def from_saved(cls, saved: Saved) -> "Power":
        details = saved.details
        lines = {heading: list(texts(own)) for heading, own in details["assumptions"].items()}
        table = pd.DataFrame(details["table"]).apply(pd.to_numeric)
        seed, fits = expect(details["seed"], int), expect(details["fits"], int)
        # Format 1 knew two measures, and stored neither.
        measure = details.get(
            "measure", "log odds ratio" if "whitehead" in table else "coefficient"
        )
        words = expect(details["unit"], str), expect(measure, str)
        return cls(table, float(details["alpha"]), seed, fits, lines, *words)
