"""A fit with its rows: the answers and the criticism that need the data."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from ordinalis.errors import CheckWarning, OrdinalisError
from ordinalis.files import FilePath
from ordinalis.model.design import Design
from ordinalis.model.source import Source
from ordinalis.model.tables import Groups
from ordinalis.posterior.answering import Answering
from ordinalis.posterior.answers.averages import Average
from ordinalis.posterior.answers.curves import CurveAlong
from ordinalis.posterior.answers.odds import ratio_table
from ordinalis.posterior.answers.predictions import Prediction
from ordinalis.posterior.answers.tables import with_notes
from ordinalis.posterior.core.parameters import Parameters
from ordinalis.posterior.criticism.cut_effects import cut_effects
from ordinalis.posterior.criticism.datatree import to_datatree
from ordinalis.posterior.criticism.model_check import ModelCheck
from ordinalis.posterior.criticism.sensitivity import power_scale
from ordinalis.posterior.draws import Draws
from ordinalis.posterior.drivers import key_drivers
from ordinalis.posterior.saving.archive import texts
from ordinalis.posterior.saving.storage import Saved
from ordinalis.posterior.saving.stored_design import pack_design, unpack_design
from ordinalis.regression.criticism import Loo, PriorSensitivity, ProportionalOdds
from ordinalis.regression.predicting import Predicting
from ordinalis.regression.slim import DRAWS as SLIM_DRAWS, SlimFit
from ordinalis.report.progress import ProgressBar
from ordinalis.report.result import Checks, Result
from ordinalis.report.text import fit_sections, format_fit

if TYPE_CHECKING:
    import xarray as xr

    from ordinalis.regression.charts.plots import Plots
    from ordinalis.report.pages.report import Section


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Predicting):
    """A fitted model. Print it for the data as read, the priors, the estimates and the checks.

    A table's `interval` is the probability of its central intervals. By default it is the fit's
    own, which its printout, plots and report use too.
    """

    design: Design
    draws: Draws
    notes: tuple[str, ...] = ()  # what the prior alone determines
    _source: Source = field(default_factory=Source)
    _threads: int | None = None  # for refits

    @cached_property
    def _answering(self) -> Answering:
        # Identifiability leaves a note whenever some columns are redundant.
        progress = partial(ProgressBar, None)
        return Answering(
            self.design, self.draws, progress, self._threads, is_full_rank=not self.notes
        )

    @property
    def parameters(self) -> Parameters:
        """The draws in the form that predictions read."""
        return self._answering.parameters

    def _prediction(
        self, new: Any, groups: Groups, options: Mapping[str, Any]
    ) -> tuple[Prediction | Average, list[str]]:
        return self._answering.predict(new, groups, options)

    def check_model(self) -> ModelCheck:
        """Return whether the model reproduces the data, and whether the priors are driving it.

        It has `.ok`, `.reproduces_data`, `.misfits` and `.prior_driven`. Print it for the words.
        """
        return self._answering.check

    def contrast(
        self,
        column: str,
        value: Any = None,
        versus: Any = None,
        *,
        interval: float | None = None,
        **options: Any,
    ) -> pd.DataFrame:
        """Return how answers differ when `column` is `value` and not `versus`, in every row.

        The index names the comparison. The columns are `mean`, `lower`, `upper` and
        `p_positive`. By default each level of a category is compared with its reference level, and
        a number's upper quartile with its lower one; and each answer level gets a row.
        The notes below the table, also in `attrs["notes"]`, say what it averages over and rests on.

        Options:
            at_least, at_most, quantile, of="mean": another quantity, as in `predict`.
            of="superiority": P(A > B) + P(A = B) / 2 for independent answers; "higher": P(A > B).
            by: columns within whose values to average.
            population, weights: a table to average over in place of the data, and its weights.
            groups: as in `predict`. By default "population" if `column` has slopes that vary by
                group, and otherwise "fitted".
            proportional: by default, where the data doubt one effect of `column` at every cut, the
                answer is from a refit with its cuts freed. True keeps the fitted model's answer,
                and False frees them in any case.
        """
        interval = self._interval(interval)
        return self._answering.contrast(column, value, versus, **options).table(interval)

    def contrast_draws(
        self, column: str, value: Any = None, versus: Any = None, **options: Any
    ) -> "xr.DataArray":
        """Return the draws behind `contrast`, as `chain, draw, contrast, level`."""
        contrast = self._answering.contrast(column, value, versus, **options)
        return contrast.draws(self.draws.chains)

    def curve(
        self,
        column: str | None = None,
        by: str | None = None,
        *,
        at: Any = None,
        interval: float | None = None,
        **question: Any,
    ) -> pd.DataFrame:
        """Return a column's effect at its values, against its mean effect over the data.

        Args:
            column: any predictor. By default the only one, or the only one with a curve.
            by: a categorical predictor to draw a curve for each value of. By default that of
                `s(x, by=g)`. All other columns are at their medians or commonest values.
            at: the values. By default many across the data.
            **question: `of="scale"` for the effect on the log scale; or, in the answers' own
                terms, `of="mean"`, `at_least=`, `at_most=` or `quantile=`, as in `predict`.
        """
        curve = CurveAlong(self.design, column, by, question)
        return curve.table(self.parameters, at, self._interval(interval))

    def odds_ratios(self, *, interval: float | None = None) -> pd.DataFrame:
        """Return the odds ratios of a logit model. One above 1 favours the later levels.

        The columns are `odds_ratio` (the median), `lower`, `upper`, `p_above_one` and
        `meaning`, in words. With a scale or `VaryingCuts` there is a ratio at each cut.
        """
        ratios, notes = self._answering.odds_ratios(self._interval(interval))
        return with_notes(ratio_table(ratios), notes)

    def drivers(self, *, interval: float | None = None, **question: Any) -> pd.DataFrame:
        """Return the key drivers: a line for each predictor, the largest effect first.

        `mean`, `lower`, `upper` and `p_positive` are of the change in the mean answer as the
        predictor goes `from` one of its usual values `to` another: the two that differ most. With
        `at_least=` or `at_most=` a level, the change is in that share. `proportional` is as in
        `contrast`.
        """
        return key_drivers(self._answering, self._interval(interval), **question).table

    def loo(self) -> Loo:
        """Return PSIS-LOO for one answer left out: `.elpd`, `.se`, `.p_loo` and `.pareto_k`.

        A row with a count of n is n answers. It warns if any answer's estimate is unreliable.
        """
        if self._loo.unreliable:
            warnings.warn(self._loo.verdict, CheckWarning, stacklevel=2)
        return self._loo

    @cached_property
    def _loo(self) -> Loo:
        return Loo.of(self.design, self.draws, self.parameters)

    def prior_sensitivity(self) -> PriorSensitivity:
        """Return how much each parameter depends on the priors, by power-scaling these draws."""
        return PriorSensitivity(**vars(power_scale(self.design, self.draws)))

    def proportional_odds(
        self, column: str | None = None, *, interval: float | None = None
    ) -> ProportionalOdds:
        """Check that each fixed effect, or that of `column`, is the same at every cut."""
        draws = self.draws.with_interval(interval)
        return ProportionalOdds(**vars(cut_effects(self.design, draws, column)))

    @property
    def plot(self) -> "Plots":
        """The plots: `.retrodictive()`, `.bars()`, `.latent()`, `.cuts()`, `.effects()`,
        `.drivers()`, `.curve()`, `.trace()`, `.pairs()` and `.prior_posterior()`. Each is a
        Matplotlib figure.
        """
        from ordinalis.regression.charts.plots import Plots

        return Plots(self._answering, self._source)

    def to_datatree(self, log_likelihood: bool | None = None) -> "xr.DataTree":
        """Return the fit in the form that ArviZ reads.

        The groups `log_likelihood` and `observed_data` have an entry for each answer. By default
        they are there if they take up to 250 MB; `log_likelihood=True` allows 8 GB.
        """
        return to_datatree(self.design, self.draws, self.parameters, log_likelihood)

    def slim(self, draws: int = SLIM_DRAWS, *, forget: Any = None) -> SlimFit:
        """Return a fit that keeps this many draws and none of the rows, and still predicts.

        It keeps each group's label and effects, except for the columns in `forget`.
        """
        return SlimFit.of(self.design, self.draws, self.notes, draws, forget)

    def save(self, path: FilePath, *, slim: bool = False) -> None:
        """Write the fit and its rows to one file for `od.load`; or, if `slim`, only `slim()`."""
        if slim not in (True, False):
            raise OrdinalisError(
                "`slim` is True or False. To choose the draws, save fit.slim(draws)."
            )
        Result.save(self.slim() if slim else self, path)

    def text(self) -> str:
        return format_fit(self.design, self.draws, self.notes, self.check_model())

    def facts(self) -> dict[str, list[str]]:
        return fit_sections(self.design, self.draws, self.notes)

    def checks(self) -> Checks:
        return replace(Checks.of(self.draws.diagnosis), remarks=self.check_model().sentences)

    def json_fields(self) -> dict[str, Any]:
        check = self.check_model()
        model_check = {
            "ok": check.ok,
            "reproduces_data": check.reproduces_data,
            "misfits": [asdict(misfit) for misfit in check.misfits],
            "prior_driven": check.prior_driven,
            "verdict": " ".join(check.sentences),
        }
        return {"seed": self.draws.samples.seed, "model_check": model_check}

    def sections(self) -> Iterable["Section"]:
        from ordinalis.regression.page import report_sections

        return report_sections(self._answering, self.notes)

    def notebook_sections(self) -> Iterable["Section"]:
        from ordinalis.regression.notebook import notebook_sections

        return notebook_sections(self.design, self.draws, self.notes, self.check_model())

    def to_saved(self) -> Saved:
        details, arrays = pack_design(self.design)
        return Saved("fit", details | {"notes": self.notes}, arrays, self.draws)

    @classmethod
    def from_saved(cls, saved: Saved) -> "Fit":
        design = unpack_design(saved.details, saved.arrays, saved.draws.variables)
        return cls(design, saved.draws, texts(saved.details["notes"]))
