"""What a fit answers from its draws alone, so that a slim fit answers it too."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from ordinalis.model.source import Source
from ordinalis.model.tables import Groups
from ordinalis.posterior.answers.averages import Average
from ordinalis.posterior.answers.predictions import Prediction
from ordinalis.posterior.answers.tables import with_notes
from ordinalis.posterior.core.parameters import Parameters
from ordinalis.posterior.criticism.held_out import HeldOutScore, held_out_score
from ordinalis.posterior.diagnosis import Diagnosis
from ordinalis.posterior.draws import Draws
from ordinalis.report.result import Result

if TYPE_CHECKING:
    import xarray as xr


class Predicting(Result):
    """A regression's estimates, predictions and held-out scores."""

    draws: Draws
    _source: Source

    @property
    @abstractmethod
    def parameters(self) -> Parameters:
        """The draws in the form that predictions read."""

    @abstractmethod
    def _prediction(
        self, new: Any, groups: Groups, options: Mapping[str, Any]
    ) -> tuple[Prediction | Average, list[str]]:
        """Return the question that `predict` is asked, and notes on what it rests on."""

    @property
    def posterior(self) -> "xr.Dataset":
        """The draws, read-only. Every variable starts with `chain, draw`; labels are text."""
        return self.draws.posterior

    def _interval(self, interval: float | None) -> float:
        return self.draws.with_interval(interval).interval

    def summary(
        self, variables: str | Iterable[str] | None = None, *, interval: float | None = None
    ) -> pd.DataFrame:
        """Return a row, such as `coef[age]`, for each element of `variables` (by default all).

        The columns are `mean`, `sd`, `lower`, `upper`, `ess_bulk`, `ess_tail` and `r_hat`.
        A pinned or fixed element has sd 0 and no R-hat.
        """
        return self.draws.with_interval(interval).summary(variables)

    def diagnose(self) -> Diagnosis:
        """Return the checks: `.ok`, `.divergences` and `.problems`. Print it for the remedies."""
        return self.draws.diagnosis

    def predict(
        self,
        new: Any = None,
        groups: Groups = "fitted",
        *,
        interval: float | None = None,
        **options: Any,
    ) -> pd.DataFrame:
        """Return each row's chance of each level: `row`, `level`, `mean`, `lower`, `upper`.

        Args:
            new: a table, whose rows are numbered from 0. By default the distinct rows of the
                data's predictors, which the result then shows too.
            groups: "fitted" (an unseen group is drawn from the population), "typical" (effects 0)
                or "population" (averaged over new groups).

        Options:
            at_least, at_most, quantile, of="mean": another quantity in place of the levels. The
                first three also take lists.
            population, weights: a table to average over (post-stratification), and its column of
                counts or shares. The result then has no `row`.
            by: columns within whose values to average, over `population` or else over the data.
                An empty list averages over all the data.
        """
        interval = self._interval(interval)
        prediction, notes = self._prediction(new, groups, options)
        table = prediction.table(interval)
        return with_notes(table, notes) if notes else table

    def predict_draws(
        self, new: Any = None, groups: Groups = "fitted", **options: Any
    ) -> "xr.DataArray":
        """Return the draws behind `predict`, as `chain, draw, row, level`: up to 2 GB of them."""
        prediction, notes = self._prediction(new, groups, options)
        draws = prediction.draws(self.draws.chains)
        return draws.assign_attrs(notes=notes) if notes else draws

    def score(self, data: Any, groups: Groups = "fitted", *, missing: Any = None) -> HeldOutScore:
        """Return how well the fit predicts the answers in a table that it has not seen.

        The result has `.log_score` and `.rps`, the ranked probability score, with their standard
        errors. `groups` is as in `predict`, and `missing` is by default that of the fit.
        """
        return held_out_score(self.parameters, data, groups, missing, self._source)

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"table": self.summary().reset_index()}

    def heading(self) -> str:
        return " ".join(self.parameters.encoding.spec.formula.split())
