"""The result of fitting a questionnaire."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ordinalis.data.values import listing, text_of
from ordinalis.errors import DataError
from ordinalis.files import FilePath
from ordinalis.posterior.diagnostics import Diagnosis
from ordinalis.posterior.draws import Draws
from ordinalis.posterior.saving.archive import expect, require, texts
from ordinalis.posterior.saving.storage import Saved, bundle, unbundle, write_saved
from ordinalis.result import Fit
from ordinalis.tasks.survey.item_shares import COLUMNS, ItemShares
from ordinalis.tasks.survey.text import SurveyView, format_survey

if TYPE_CHECKING:
    from ordinalis.tasks.survey.plots import SurveyPlots


@dataclass(frozen=True, eq=False, repr=False)
class SurveyFit:
    """Every item's shares, and the differences between groups. Print it for an overview."""

    fits: Mapping[str, Fit]  # by item
    top: int | None = None
    reference: str | None = None
    borrowed: tuple[str, ...] = ()  # notes on levels that only other items show

    def __repr__(self) -> str:
        return format_survey(self.view)

    def _repr_html_(self) -> str:
        from ordinalis.present.pages.report import notebook_html
        from ordinalis.tasks.survey.page import notebook_sections

        return notebook_html(notebook_sections(self.view))

    @cached_property
    def view(self) -> SurveyView:
        """What the printed form, the plots and the report are made from."""
        fits = self.fits.items()
        notes = [*self.borrowed, *(f"{item}: {note}" for item, fit in fits for note in fit.notes)]
        designs = {item: fit.design for item, fit in fits}
        draws: dict[str, Draws] = {}
        for _, fit in fits:
            draws.setdefault(fit.draws.samples.method, fit.draws)
        return SurveyView(designs, tuple(draws.values()), self.table, self.diagnose(), tuple(notes))

    def _items(self) -> Iterable[ItemShares]:
        return (ItemShares(fit, self.top) for fit in self.fits.values())

    @cached_property
    def _table(self) -> pd.DataFrame:
        rows: list[tuple[Any, ...]] = []
        for item in self._items():
            rows += item.estimates()
            # A question may have been put to only some of the groups.
            versus = self.reference if self.reference in item.groups else item.groups[0]
            for group in item.groups:
                rows += item.differences(group, str(versus)) if group != versus else ()
        return pd.DataFrame(rows, columns=COLUMNS)

    @property
    def table(self) -> pd.DataFrame:
        """Every result, one a row: `item`, `group`, `versus`, `measure`, `level`, `n`, `observed`,
        `mean`, `lower`, `upper` (95%) and `p_positive`.

        `measure` is the "share" of `level`, the "top_box" share of `level` and above, or the
        "expected" score. With `versus`, a row is the difference from that group, or compares an
        answer from each: "higher" is P(A > B), and "superiority" adds half of P(A = B). For those
        two, `p_positive` is the probability that A > B is likelier than B > A.
        """
        return self._table.copy()

    @property
    def shares(self) -> pd.DataFrame:
        """The rows of `table` that give each group's share of each level."""
        return self.view.estimates("share")

    @property
    def top_box(self) -> pd.DataFrame:
        """The rows of `table` that give each group's share of answers at `level` or above."""
        return self.view.estimates("top_box")

    @property
    def differences(self) -> pd.DataFrame:
        """The rows of `table` that compare a group with the reference."""
        return self._table[self._table["versus"].notna()].reset_index(drop=True)

    def compare(self, a: Any, b: Any) -> pd.DataFrame:
        """Return `differences` for any two groups, on the items that both answered."""
        pair = text_of(a), text_of(b)
        items = (item for item in self._items() if set(pair) <= set(item.groups))
        if not (rows := [row for item in items for row in item.differences(*pair)]):
            groups = listing(self._table["group"].unique())
            raise DataError(f"No item has both {listing(pair)}. The groups are {groups}.")
        return pd.DataFrame(rows, columns=COLUMNS)

    def diagnose(self) -> Diagnosis:
        """Return the checks of all the items together. Each problem names its item."""
        each = {item: fit.diagnose() for item, fit in self.fits.items()}
        problems = tuple(
            replace(problem, finding=f"{item}: {problem.finding}")
            for item, diagnosis in each.items()
            for problem in diagnosis.problems
        )
        divergences = sum(diagnosis.divergences for diagnosis in each.values())
        r_hat, ess = np.array([(found.r_hat, found.ess) for found in each.values()]).T
        return Diagnosis(problems, divergences, float(r_hat.max()), float(ess.min()), {})

    @property
    def plot(self) -> "SurveyPlots":
        """The plots: `.bars()`, `.top_box()` and `.differences()`."""
        from ordinalis.tasks.survey.plots import SurveyPlots

        return SurveyPlots(self.view)

    def report(self, path: FilePath) -> None:
        """Write the results, their plots, the checks and the methods as one offline HTML page."""
        from ordinalis.present.pages.report import write_report
        from ordinalis.tasks.survey.page import survey_sections

        title = "Survey results" + (f" by {self.view.by}" if self.view.by else "")
        write_report(path, title, survey_sections(self.view, self.plot))

    def save(self, path: FilePath) -> None:
        """Write every item's model, counts and draws to one file, for `od.load`."""
        details = {"top": self.top, "reference": self.reference, "borrowed": self.borrowed}
        write_saved(path, bundle("survey", details, [fit.to_saved() for fit in self.fits.values()]))

    @classmethod
    def from_saved(cls, saved: Saved) -> "SurveyFit":
        """Rebuild what `save` wrote."""
        fits, details = [Fit.from_saved(part) for part in unbundle(saved)], saved.details
        top = expect(details["top"], int | None)
        reference = expect(details["reference"], str | None)
        require(fits and (top is None or top > 0), "it holds no survey")
        by_item = {fit.design.spec.answer: fit for fit in fits}
        return cls(by_item, top, reference, texts(details["borrowed"]))
