"""The result of fitting a questionnaire."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from ordinalis.advice import argument
from ordinalis.errors import OrdinalisError
from ordinalis.files import FilePath, atomic_write
from ordinalis.io.reading.data_file import with_encoding
from ordinalis.posterior.diagnosis import Diagnosis
from ordinalis.posterior.draws import Draws
from ordinalis.posterior.saving.storage import Saved
from ordinalis.report.result import Checks, Result
from ordinalis.tasks.irt import storage, tables, text
from ordinalis.tasks.irt.analysis import Analysis
from ordinalis.tasks.irt.reading import read_new_rows

if TYPE_CHECKING:
    import xarray as xr

    from ordinalis.report.pages.report import Section
    from ordinalis.tasks.irt.plots import TraitPlots


@dataclass(frozen=True, eq=False, repr=False)
class TraitFit(Result):
    """The items of a questionnaire, and the traits of those who answered it."""

    _analysis: Analysis

    @property
    def items(self) -> pd.DataFrame:
        """A row for each item: its `trait`, and its `loading` from `lower` to `upper`.

        An item is `reversed` if its loading is negative with a probability of 97.5% or more.
        """
        return self._analysis.items.copy()

    @property
    def thresholds(self) -> pd.DataFrame:
        """A row for each `boundary` between two levels of an item.

        Its `cut`, from `lower` to `upper`, is on the latent line. Its `difficulty` is the cut over
        the loading: the value of the trait at which the two sides are equally likely.
        """
        return tables.threshold_table(self._analysis.form, self._analysis.draws)

    @property
    def scores(self) -> pd.DataFrame:
        """The posterior `mean` and `sd` of each `trait`, for each `row` of the data from 0."""
        analysis = self._analysis
        return tables.score_table(analysis.form, analysis.rows, *analysis.scores)

    def score(self, new: Any, *, missing: Any = None, encoding: str | None = None) -> pd.DataFrame:
        """Return the `scores` of new rows, with the items as they were calibrated.

        `new` is a table or a file with a column for each item, in which any cell may be empty.
        A row is scored within its group if that is known, and otherwise as one of everybody.
        `missing` adds to the values that meant no answer in the calibration.
        """
        analysis, data = self._analysis, with_encoding(new, encoding)
        rows = read_new_rows(data, analysis.form, analysis.reading, missing)
        return tables.score_table(analysis.form, rows, *analysis.scores_of(rows.patterns))

    def write_scores(self, path: FilePath) -> None:
        """Write `scores` as CSV."""
        from ordinalis.cli.formats import as_csv

        with atomic_write(path) as stream:
            stream.write(as_csv(self.scores).encode(errors="backslashreplace"))

    @property
    def reliability(self) -> pd.Series:
        """For each trait, var(score) / (var(score) + the mean of the scores' squared sds)."""
        return self._analysis.reliability.copy()

    @property
    def correlations(self) -> pd.DataFrame:
        """The posterior means of the traits' correlations. `summary` has their intervals."""
        return self._analysis.correlations.copy()

    @property
    def item_fit(self) -> pd.DataFrame:
        """A `verdict` on each item: "fits", "slight misfit", "overlaps", "weak" or "misfits".

        `gap` is the typical error in the shares of its answers, and `p_value` tests it.
        `trait_correlation` says how closely the answer follows the trait. `overlap` is the
        correlation with the item that it `overlaps_with`, beyond what the trait explains.
        """
        return self._analysis.item_fit.table.copy()

    @property
    def differences(self) -> pd.DataFrame:
        """With `by`: how far each `group` lies above the `reference`, in sds within a group.

        `sd_ratio` compares their spreads. Both allow for the items that function differently.
        """
        return self._grouped("differences").differences.copy()

    @property
    def dif(self) -> pd.DataFrame:
        """With `by`: how each item functions in each group, against the reference group.

        At the same trait, a positive `shift` means higher answers, and a `loading_ratio` above 1 a
        closer tie to the trait. `p_dif` is the probability that either departs, and the item
        `differs` where that is 90% or more. The fit holds each `anchor` alike in the two groups.
        """
        return self._grouped("dif").dif.copy()

    def _grouped(self, name: str) -> Analysis:
        if self._analysis.form.by is None:
            raise OrdinalisError(f".{name} compares groups, so fit with {argument('by')}.")
        return self._analysis

    @property
    def draws(self) -> Draws:
        """The draws of the items' and groups' parameters, as arrays by name."""
        return self._analysis.draws

    @property
    def posterior(self) -> "xr.Dataset":
        """The same draws, labelled."""
        return self.draws.posterior

    def summary(self, variables: str | Iterable[str] | None = None) -> pd.DataFrame:
        """Return a row for each parameter, with its interval, ESS and R-hat."""
        return self.draws.summary(variables)

    @property
    def plot(self) -> "TraitPlots":
        """The plots: `.loadings()`, `.curves()`, `.information()`, `.item_fit()` and `.dif()`."""
        from ordinalis.tasks.irt.plots import TraitPlots

        return TraitPlots(self._analysis)

    def diagnose(self) -> Diagnosis:
        """Return the checks: `.ok`, `.divergences` and `.problems`. Print it for the remedies."""
        return self.draws.diagnosis

    def text(self) -> str:
        return text.format_analysis(self._analysis)

    def facts(self) -> dict[str, list[str]]:
        return text.facts(self._analysis)

    def tables(self) -> dict[str, pd.DataFrame]:
        pairs = self.correlations.rename_axis(columns="other_trait").stack()
        found = {
            "table": self.items.merge(self.item_fit, on="item"),
            "thresholds": self.thresholds,
            "reliability": self.reliability.reset_index(),
            "correlations": pairs.rename("correlation").reset_index(),
        }
        if self._analysis.form.by is not None:
            found |= {"differences": self.differences, "dif": self.dif}
        return found

    def checks(self) -> Checks:
        checks = Checks.of(self.diagnose())
        return Checks(
            checks.verdict, checks.problems, checks.figures, text.findings(self._analysis)
        )

    def json_fields(self) -> dict[str, Any]:
        return {"seed": self.draws.samples.seed, "interval": self.draws.interval}

    def heading(self) -> str:
        return text.heading(self._analysis.form)

    def sections(self) -> Iterable["Section"]:
        from ordinalis.tasks.irt.page import report_sections

        return report_sections(self._analysis, self.plot)

    def notebook_sections(self) -> Iterable["Section"]:
        from ordinalis.tasks.irt.page import notebook_sections

        return notebook_sections(self._analysis)

    def to_saved(self) -> Saved:
        return storage.pack(self._analysis)

    @classmethod
    def from_saved(cls, saved: Saved) -> "TraitFit":
        return cls(storage.unpack(saved))
