"""The result of a survey."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from ordinalis.arguments import require_interval
from ordinalis.errors import DataError
from ordinalis.files import FilePath
from ordinalis.io.values import listing, text_of
from ordinalis.posterior.diagnosis import Diagnosis
from ordinalis.posterior.saving.storage import Saved
from ordinalis.regression.result import Fit
from ordinalis.report.result import Checks, Result
from ordinalis.tasks.survey.blocks import Block, table_of
from ordinalis.tasks.survey.bootstrapped import Bootstrapped
from ordinalis.tasks.survey.fitted import Fitted
from ordinalis.tasks.survey.storage import pack_survey, unpack_survey
from ordinalis.tasks.survey.text import format_survey
from ordinalis.tasks.survey.view import SurveyView
from ordinalis.words import listed

if TYPE_CHECKING:
    from ordinalis.report.pages.report import Section
    from ordinalis.tasks.survey.plots import SurveyPlots


@dataclass(frozen=True, eq=False, repr=False)
class SurveyFit(Result):
    """Every item's shares, and the differences between groups. Print it for an overview."""

    analysis: Bootstrapped | Fitted
    title: str | None = None

    @property
    def view(self) -> SurveyView:
        """What the printed form, the plots and the reports are made from."""
        return self.analysis.view

    @property
    def table(self) -> pd.DataFrame:
        """Every result, one a row: `item`, `group`, `versus`, `measure`, `level`, `n`, `observed`,
        `mean`, `lower`, `upper` and `p_positive`; and `by`, `wave` and `effective_n` where
        the survey has a banner, waves or a design.

        `measure` is the "share" of `level`, the "top_box" from `level` up, the "bottom_box" from
        `level` down, their difference ("net"), the "expected" score, the "nps" of a scale from 0
        to 10, or the share with "no_answer". With `versus`, a row is the difference from that
        group or wave, or compares an answer from each: "higher" is P(A > B), and "superiority"
        adds half of P(A = B). For those two, `p_positive` is the probability that A > B is
        likelier than B > A.
        """
        return table_of(self.view.blocks)[self.view.columns]

    @property
    def shares(self) -> pd.DataFrame:
        """The rows of `table` that give each group's share of each level."""
        return self._estimates("share")

    @property
    def top_box(self) -> pd.DataFrame:
        """The rows of `table` that give each group's share of answers at `level` or above."""
        return self._estimates("top_box")

    @property
    def differences(self) -> pd.DataFrame:
        """The rows of `table` that compare a group with the reference, or a wave with the last."""
        return self._differences(self.view.blocks)

    def _estimates(self, measure: str) -> pd.DataFrame:
        rows = table_of(self.view.blocks, [measure], differences=False)[self.view.columns]
        return rows.drop(columns=["versus", "measure", "p_positive"])

    def _differences(self, blocks: Iterable[Block]) -> pd.DataFrame:
        return table_of(blocks, differences=True)[self.view.columns]

    def compare(
        self, a: Any, b: Any, *, by: str | None = None, interval: float | None = None
    ) -> pd.DataFrame:
        """Return `differences` for any two groups or waves, on the items that both answered.

        `by` keeps to one column of a banner. `interval` is by default the survey's.
        """
        interval = self.view.draws[0].interval if interval is None else interval
        require_interval(interval)
        pair = text_of(a), text_of(b)
        if not (blocks := list(self.analysis.compare(*pair, by, interval))):
            groups = dict.fromkeys(group for block in self.view.blocks for group in block.groups)
            raise DataError(
                f"No item has both {listing(pair)}{f' in {by!r}' if by else ''}. The "
                f"{'waves' if self.view.wave else 'groups'} are {listing(groups)}."
            )
        return self._differences(blocks)

    @property
    def fits(self) -> Mapping[str, Fit]:
        """Each item's fit of `item ~ 1`, with separate cuts for each group or wave."""
        return self.analysis.fits

    def diagnose(self) -> Diagnosis:
        """Return the checks of all the items together. Each problem names its item."""
        return self.view.diagnosis

    @property
    def plot(self) -> "SurveyPlots":
        """The plots: `.bars()`, `.top_box()`, `.differences()` and `.trend()`."""
        from ordinalis.tasks.survey.plots import SurveyPlots

        return SurveyPlots(self.view)

    def to_excel(self, path: FilePath) -> None:
        """Write an .xlsx workbook: the banner, the estimates, the differences and the methods."""
        from ordinalis.tasks.survey.workbook import write_workbook

        write_workbook(path, self.heading(), self.view)

    def text(self) -> str:
        return format_survey(self.view)

    def facts(self) -> dict[str, list[str]]:
        return self.view.facts()

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"table": self.table}

    def checks(self) -> Checks:
        return Checks.of(self.view.diagnosis)

    def json_fields(self) -> dict[str, Any]:
        return {"seed": self.view.draws[0].samples.seed}

    def heading(self) -> str:
        groups = [name for name in (*self.view.by, self.view.wave) if name]
        return self.title or "Survey results" + (f" by {listed(groups)}" if groups else "")

    def sections(self) -> Iterable["Section"]:
        from ordinalis.tasks.survey.page import survey_sections

        return survey_sections(self.view, self.plot)

    def notebook_sections(self) -> Iterable["Section"]:
        from ordinalis.tasks.survey.page import notebook_sections

        return notebook_sections(self.view)

    def to_saved(self) -> Saved:
        return pack_survey(self.analysis, self.title)

    @classmethod
    def from_saved(cls, saved: Saved) -> "SurveyFit":
        return cls(*unpack_survey(saved))
