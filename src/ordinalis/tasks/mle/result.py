"""The result of a maximum-likelihood fit."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtr

from ordinalis.arguments import require_interval
from ordinalis.errors import DataError, OrdinalisError
from ordinalis.io.reading.tables import column_names
from ordinalis.model.source import Source
from ordinalis.model.tables import Groups, Values
from ordinalis.posterior.answers.averages import rows_or_average
from ordinalis.posterior.answers.tables import with_notes
from ordinalis.posterior.core.parameters import Parameters
from ordinalis.posterior.criticism.held_out import HeldOutScore, held_out_score
from ordinalis.posterior.saving.archive import expect, require, texts
from ordinalis.posterior.saving.storage import Saved
from ordinalis.posterior.saving.stored_design import pack_design, unpack_design
from ordinalis.report.result import Checks, Result
from ordinalis.tasks.mle.comparison import LikelihoodRatio, likelihood_ratio
from ordinalis.tasks.mle.estimates import element_table, limits, wald_table
from ordinalis.tasks.mle.fitting import Fitted
from ordinalis.tasks.mle.text import format_maximum, maximum_sections

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ordinalis.report.pages.report import Section


@dataclass(frozen=True, eq=False, repr=False)
class MaximumLikelihood(Fitted, Result):
    """The result of `mle`.

    `estimates` has a row for each parameter, such as `coef[age]` or `sd_judge[Intercept]`, and the
    columns `estimate`, `se`, `lower` and `upper`. On a boundary the last three are NaN.
    """

    _source: Source = field(default_factory=Source)

    @property
    def aic(self) -> float:
        """Akaike's information criterion. Among fits to the same answers, lower is better."""
        self.design.require_simple_sample("AIC", "Use the estimates' intervals.")
        return 2 * (self.n_parameters - self.log_likelihood)

    def compare(self, other: "MaximumLikelihood") -> LikelihoodRatio:
        """Return the likelihood-ratio test between two nested fits, given in either order."""
        if not isinstance(other, MaximumLikelihood):
            raise OrdinalisError(f"compare takes a result of od.mle, not {type(other).__name__}.")
        return likelihood_ratio(self, other)

    def summary(self, *, interval: float | None = None) -> pd.DataFrame:
        """Return `estimates` with each coefficient's Wald test against 0: `z` and `p_value`."""
        table, sample = self.estimates, self.design.cells.sample
        elements = element_table(self.design)
        if interval is not None:
            require_interval(interval)
            estimate, error = table[["estimate", "se"]].to_numpy().T
            with np.errstate(all="ignore"):  # on a boundary the limits are NaN
                lower, upper = limits(self.design, elements, estimate, error, interval)
            table = table.assign(lower=lower, upper=upper)
        is_tested = elements["variable"].isin(["coef", "scale_coef", "gap_coef"])
        z = (table["estimate"] / table["se"]).where(is_tested & (table["se"] > 0))
        tail = ndtr(-z.abs()) if sample is None else stdtr(sample.degrees_of_freedom, -z.abs())
        return table.assign(z=z, p_value=2 * tail)

    def predict(
        self,
        new: Any = None,
        groups: Groups = "fitted",
        *,
        interval: float | None = None,
        **question: Any,
    ) -> pd.DataFrame:
        """Return the table of `Fit.predict`, which describes the arguments.

        `mean` is the prediction at the estimates. `lower` and `upper` are from draws of the
        estimates' normal approximation, with the uncertainty of the group effects.
        """
        require_interval(interval := self.interval if interval is None else interval)
        try:
            drawn, notes = rows_or_average(self.design, self._parameters, new, groups, question)
        except DataError as error:
            names = self.design.spec.groups if groups == "fitted" and new is not None else ()
            if not names or set(names) <= set(column_names(new)):
                raise
            raise DataError(
                f'{error} To predict without naming the groups, pass groups="population" for the '
                'average over them, or "typical" for effects of 0.'
            ) from None
        has_new_groups = groups == "fitted" and any(
            drawn.cases.encoded[each].groups.unseen for each in self.design.encoding.groupings
        )
        estimates = self._at_estimates(has_new_groups)
        best, _ = rows_or_average(self.design, estimates, new, groups, question)
        table = drawn.table(interval).assign(mean=best.table(interval)["mean"])
        return with_notes(table, notes) if notes else table

    def score(self, data: Any, groups: Groups = "fitted", *, missing: Any = None) -> HeldOutScore:
        """Return the held-out scores of `Fit.score`, for the predictions at the estimates."""
        may_be_new = groups == "fitted" and bool(self.design.encoding.groupings)
        return held_out_score(self._at_estimates(may_be_new), data, groups, missing, self._source)

    def _at_estimates(self, for_new_groups: bool) -> Parameters:
        """Return the estimates, repeated if new groups must be averaged over their population."""
        samples = self._parameters.samples if for_new_groups else 1
        values = {name: each.repeat(samples, axis=-1) for name, each in self._values.items()}
        return Parameters(self.design.encoding, values, 0)

    @cached_property
    def _parameters(self) -> Parameters:
        return Parameters(self.design.encoding, self._draw(), 0)

    def plot(self, group: str | None = None, term: str | None = None) -> "Figure":
        """Return a figure of the estimates, or of one term's effects in each of some groups."""
        from ordinalis.tasks.mle.page import plot_estimates, plot_groups

        return plot_estimates(self) if group is None else plot_groups(self, group, term)

    def diagnose(self) -> Checks:
        """Return the checks: `.ok`, `.problems` and `.verdict`."""
        return self.checks()

    def text(self) -> str:
        return format_maximum(self, self.summary(), self.checks())

    def facts(self) -> dict[str, list[str]]:
        return maximum_sections(self)

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"table": self.summary().reset_index()}
        return tables | ({"group_effects": self.group_effects.reset_index()} if self.nodes else {})

    def checks(self) -> Checks:
        if self._problems:
            verdict = f"Checks FAILED: {' '.join(self._problems)} Use od.fit."
            return Checks(verdict, self._problems)
        return Checks("Checks passed: the estimates have settled at a maximum of the likelihood.")

    def json_fields(self) -> dict[str, Any]:
        names = ("log_likelihood", "n_parameters", "nodes", "interval")
        aic = self.aic if self.design.cells.sample is None else None
        return {"seed": None, **{name: getattr(self, name) for name in names}, "aic": aic}

    def heading(self) -> str:
        return " ".join(self.design.spec.formula.split())

    def sections(self) -> Iterable["Section"]:
        from ordinalis.tasks.mle.page import report_sections

        return report_sections(self, self.summary(), self.checks())

    def to_saved(self) -> Saved:
        details, arrays = pack_design(self.design)
        details |= {"notes": self.notes, "problems": self._problems, **self.json_fields()}
        details["parameters"] = self.estimates.index.tolist()
        arrays |= {"estimates": self.estimates.to_numpy(), "effect_errors": self._effect_errors}
        # The draws are kept, since the coordinates that they came from are no part of the format.
        for number, variable in enumerate(self.design.variables):
            if variable.role != "derived":
                arrays[f"values/{number}"] = self._values[variable.name]
                arrays[f"drawn/{number}"] = self._parameters.values[variable.name]
        return Saved("mle", details, arrays)

    @classmethod
    def from_saved(cls, saved: Saved) -> "MaximumLikelihood":
        details, arrays = saved.details, saved.arrays
        design = unpack_design(details, arrays, None)
        index, fault = element_table(design).index, "its estimates do not belong to its model"
        require(index.tolist() == details["parameters"], fault)
        values: Values = {}
        drawn: Values = {}
        for number, variable in enumerate(design.variables):
            if variable.role != "derived":
                one, many = arrays[f"values/{number}"], arrays[f"drawn/{number}"]
                require(one.shape == (*many.shape[:-1], 1) == (*variable.shape, 1), fault)
                values[variable.name], drawn[variable.name] = one, many
        effects = sum(math.prod(v.shape) for v in design.variables if v.role == "effect")
        require(arrays["effect_errors"].shape == (effects,), fault)
        estimate, error, *ends = arrays["estimates"].T
        return cls(
            design,
            wald_table(estimate, error, np.array(ends), index),
            float(details["log_likelihood"]),
            expect(details["n_parameters"], int),
            texts(details["notes"]),
            expect(details["nodes"], int | None),
            float(details["interval"]),
            texts(details["problems"]),
            values,
            arrays["effect_errors"],
            partial(dict, drawn),
        )
