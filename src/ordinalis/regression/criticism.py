"""The results of criticising a fit: its predictions, its priors and its proportional odds."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from ordinalis.arrays import Floats
from ordinalis.model.design import Design
from ordinalis.posterior.core.parameters import Parameters
from ordinalis.posterior.criticism.cut_effects import ALARM_RATE, LEAST_SPREAD, CutEffects
from ordinalis.posterior.criticism.pointwise import (
    answer_labels,
    cells_left_out,
    relative_efficiency,
    total_and_error,
)
from ordinalis.posterior.criticism.sensitivity import THRESHOLD, Sensitivities
from ordinalis.posterior.draws import Draws
from ordinalis.report.typesetting import format_number, format_table
from ordinalis.words import counted, interval_ends, listed, printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_ROWS, _MOST_COLUMNS = 25, 8  # that are printed
INSTEAD_OF_LOO = "To judge a term, look at its interval, or at fit.check_model()."


@dataclass(frozen=True, eq=False, repr=False)
class Loo:
    """How well a model predicts one answer from all the others, by PSIS-LOO."""

    elpd: float  # the log predictive density, summed over answers; higher is better
    se: float
    p_loo: float  # the effective number of parameters
    pointwise: pd.DataFrame  # for one answer of each cell: count, elpd, p_loo, pareto_k
    cells: pd.DataFrame  # the answer and predictors of those cells, row for row
    good_k: float  # the largest Pareto k at which this many draws suffice
    r_eff: float  # the effective share of the draws

    @classmethod
    def of(cls, design: Design, draws: Draws, parameters: Parameters) -> "Loo":
        """Leave out one answer of each cell."""
        design.require_simple_sample("Leave-one-out", INSTEAD_OF_LOO)
        efficiency, count = relative_efficiency(draws), design.cells.count
        elpd, p_loo, shape = cells_left_out(design, parameters, efficiency)
        pointwise = pd.DataFrame({"count": count, "elpd": elpd, "p_loo": p_loo, "pareto_k": shape})
        cells = design.cells.table.copy()
        cells.insert(0, design.spec.answer, answer_labels(design)[0])
        good_k = min(1 - 1 / math.log10(max(parameters.samples, 10)), 0.7)
        totals = *total_and_error(elpd, count), float(count @ p_loo)
        return cls(*totals, pointwise, cells, good_k, efficiency)

    @property
    def pareto_k(self) -> Floats:
        """Each cell's Pareto k. Above `good_k`, its estimate is unreliable."""
        return self.pointwise["pareto_k"].to_numpy()

    @property
    def unreliable(self) -> int:
        """The number of answers whose Pareto k is too high."""
        return int(self.pointwise["count"][~(self.pareto_k <= self.good_k)].sum())

    @property
    def table(self) -> pd.DataFrame:
        """One row: `elpd`, `se`, `p_loo`, `answers` and `unreliable`."""
        answers = int(self.pointwise["count"].sum())
        row = {"elpd": self.elpd, "se": self.se, "p_loo": self.p_loo, "answers": answers}
        return pd.DataFrame(row | {"unreliable": self.unreliable}, ["loo"])

    @property
    def verdict(self) -> str:
        """Whether the estimate can be trusted, in words."""
        if not self.unreliable:
            return f"The estimate is reliable: every Pareto k is at most {self.good_k:.2f}."
        return (
            f"Leave-one-out is unreliable for {self.unreliable:,} of "
            f"{counted(self.pointwise['count'].sum(), 'answer')} (Pareto k above "
            f"{self.good_k:.2f}), so elpd is probably too high. Such an answer sways the fit by "
            "itself, as in a rare level or a small group; .pointwise and .cells show which. "
            "Tighter priors help, and so do more draws where k is below 1."
        )

    def __repr__(self) -> str:
        return (
            f"Leave-one-out over {counted(self.pointwise['count'].sum(), 'answer')}\n"
            f"elpd   {self.elpd:,.1f} (se {self.se:,.1f}); higher is better\n"
            f"p_loo  {self.p_loo:,.1f} effective parameters\n{self.verdict}"
        )


@dataclass(frozen=True, eq=False, repr=False)
class PriorSensitivity(Sensitivities):
    """How much each structural parameter depends on the strength of the priors and of the data.

    `table` has `prior`, `likelihood` and `diagnosis`. A value from 0.05 up is a sensitivity, unless
    it lies below `prior_noise` or `likelihood_noise`. `likelihood` is NaN where noise swamps it.
    """

    @property
    def sensitive(self) -> list[str]:
        """The parameters that are sensitive to the priors, the most first."""
        prior = self.table["prior"].sort_values(ascending=False, kind="stable")
        return list(prior.index[prior >= max(THRESHOLD, self.prior_noise)])

    @property
    def ok(self) -> bool:
        """Whether no parameter is found sensitive to the priors."""
        return not self.sensitive

    @property
    def verdict(self) -> str:
        """The finding, in words."""
        if not self.ok:
            return (
                f"The priors matter for {listed(self.sensitive)}. Check that they say what you "
                "believe, and refit with others to see whether your conclusions change."
            )
        if self.prior_noise > THRESHOLD:
            return "No parameter is more sensitive to the priors than these draws can resolve."
        return "No parameter is sensitive to the strength of the priors."

    @property
    def notes(self) -> tuple[str, ...]:
        """What was abridged, and what is lost in Monte Carlo noise."""
        notes = []
        if len(self.table) < self.parameters:
            notes.append(
                f"The table has {len(self.table):,} of {self.parameters:,} parameters: of a long "
                "variable, those that vary most with the log prior."
            )
        if self.likelihood_draws < self.draws:
            notes.append(f"The likelihood uses {self.likelihood_draws:,} of {self.draws:,} draws.")
        for name, noise in (("prior", self.prior_noise), ("likelihood", self.likelihood_noise)):
            if noise > THRESHOLD:
                notes.append(f"A {name} sensitivity below {noise:.2f} may be Monte Carlo noise.")
        return tuple(notes)

    def __repr__(self) -> str:
        shown = self.table
        if len(shown) > _MOST_ROWS:
            shown = shown.nlargest(_MOST_ROWS // 2, "prior")
        rows = [
            [name, f"{p:.3f}", f"{d:.3f}".replace("nan", "unknown")]
            for name, p, d, _ in shown.itertuples()
        ]
        lines = format_table(["", "prior", "likelihood"], rows).splitlines() if rows else [""]
        words = ["diagnosis", *shown["diagnosis"]]
        lines = [f"{line}  {word}" for line, word in zip(lines, words, strict=True)]
        if rest := len(self.table) - len(shown):
            lines.append(f"... {rest:,} less sensitive in .table")
        title = f"Sensitivity to power-scaling ({THRESHOLD} or more counts)"
        return "\n".join([title, *lines, *self.notes, printable(self.verdict)])


@dataclass(frozen=True, eq=False, repr=False)
class ProportionalOdds(CutEffects):
    """Each fixed effect at each cut, beside the common one that the model assumes.

    `table`, by column and boundary, has `estimate`, `lower` and `upper`; `common`,
    `common_lower` and `common_upper`; and the column's `p_value` and `differs`. `quantity` says
    whether those are odds ratios or coefficients. It is empty if `reason` says why.
    """

    @property
    def differing(self) -> list[str]:
        """The columns whose effect differs between cuts."""
        return list(self.table.index[self.table["differs"]].unique("column"))

    @property
    def ok(self) -> bool:
        """Whether no column is found to differ."""
        return not self.differing

    @property
    def verdict(self) -> str:
        """The finding, in words."""
        if self.reason:
            return f"There is nothing to check. {self.reason}"
        if self.ok:
            return f"No column's {self.quantity} differs clearly between cuts."
        return (
            f"The {self.quantity} differs between cuts for {listed(self.differing)}, so the common "
            "one is only an average. Try od.VaryingCuts or a scale formula, and od.compare."
        )

    @property
    def rule(self) -> str:
        """When a column is said to differ, in words."""
        columns = max(1, len(self.table.index.unique("column")))
        return (
            f"A column differs if p is below {ALARM_RATE / columns:.2g} ({ALARM_RATE} for all "
            f"together) and its effects span over {LEAST_SPREAD} in log odds, or the link's "
            "equivalent, for a category or for one sd of a number."
        )

    def plot(self) -> "Figure":
        """Draw each column's effect at each cut, against the common one."""
        from ordinalis.regression.charts.cut_effects_plot import plot_cut_effects

        return plot_cut_effects(self)

    def __repr__(self) -> str:
        if self.reason:
            return self.verdict
        tests, rows = self.table.groupby("column", sort=False).first(), []
        if len(tests) > _MOST_COLUMNS:
            tests = tests.sort_values(["differs", "p_value"], ascending=[False, True])
        for name, test in tests[:_MOST_COLUMNS].iterrows():
            chance = "p < 0.0001" if test.p_value < 1e-4 else f"p = {test.p_value:.2g}"
            rows.append([f"{name} ({chance}{'; differs' if test.differs else ''})"])
            lines = dict(self.table.xs(name, level="column").iloc[:, :3].iterrows())
            for where, values in (*lines.items(), ("common", test.iloc[3:6])):
                middle, lower, _ = values
                sd = abs(middle - lower) / 2
                if self.quantity == "odds ratio":  # whose limits may be decades apart
                    sd = min(sd, 0.5)
                rows.append([f"  {where}", *(format_number(v, sd) for v in values)])
        if len(tests) > _MOST_COLUMNS:
            rows.append([f"... {len(tests) - _MOST_COLUMNS} more columns in .table"])
        table = format_table(["", self.quantity, *interval_ends(self.interval)], rows)
        return "\n".join([table, *self.notes, self.rule, printable(self.verdict)])
