"""What every result answers, so that a terminal, a page, a notebook or a file can hold any."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from ordinalis.files import FilePath
from ordinalis.posterior.diagnosis import Diagnosis
from ordinalis.posterior.saving.storage import Saved, write_saved

if TYPE_CHECKING:
    from ordinalis.report.pages.report import Section


@dataclass(frozen=True)
class Checks:
    """Whether a result can be relied on. A failure sets the command's exit status."""

    verdict: str  # its first line is enough to warn a reader
    problems: Sequence[str] = ()  # one finding for each check that failed
    figures: Mapping[str, float] = field(default_factory=dict)  # such as the worst R-hat
    remarks: Sequence[str] = ()  # verdicts with no bearing on `ok`, such as a model's misfit

    @property
    def ok(self) -> bool:
        """Whether every check passed."""
        return not self.problems

    @classmethod
    def of(cls, diagnosis: Diagnosis) -> "Checks":
        """Return the checks of a posterior's draws."""
        figures = {name: getattr(diagnosis, name) for name in ("divergences", "r_hat", "ess")}
        return cls(repr(diagnosis), [problem.finding for problem in diagnosis.problems], figures)


class Result(ABC):
    """The outcome of a task. Front ends call these methods, and never ask which kind it is.

    A subclass that is a dataclass needs `repr=False`. It imports its pages and plots inside the
    methods that use them, since Jinja and Matplotlib are slow to load.
    """

    @abstractmethod
    def text(self) -> str:
        """Return what printing shows."""

    @abstractmethod
    def facts(self) -> dict[str, list[str]]:
        """Return the model and the data as read, as lines under headings."""

    @abstractmethod
    def tables(self) -> dict[str, pd.DataFrame]:
        """Return the tables of CSV and JSON, without an index. The main one is called "table"."""

    @abstractmethod
    def checks(self) -> Checks:
        """Return whether the result can be relied on."""

    @abstractmethod
    def json_fields(self) -> dict[str, Any]:
        """Return the `seed`, and whatever else JSON gives beside the facts, checks and tables."""

    @abstractmethod
    def heading(self) -> str:
        """Return the title of the report."""

    @abstractmethod
    def sections(self) -> Iterable["Section"]:
        """Return the report, the answer first. A generator runs only once the file is open."""

    def notebook_sections(self) -> Iterable["Section"]:
        """Return what a notebook shows, with no figure: by default facts, table and checks."""
        from ordinalis.report.pages.report import Facts, Section, Table

        checks = self.checks()
        parts = Facts(self.facts()), Table(self.tables()["table"], most=20), checks.verdict
        return [Section("", parts, alert="" if checks.ok else checks.verdict.splitlines()[0])]

    @abstractmethod
    def to_saved(self) -> Saved:
        """Return what `save` writes. Its `kind` is one that the task registers."""

    @classmethod
    @abstractmethod
    def from_saved(cls, saved: Saved) -> Self:
        """Invert `to_saved`. Any exception here is reported as damage to the file."""

    def __repr__(self) -> str:
        return str(self.text())

    def _repr_html_(self) -> str:
        from ordinalis.report.pages.report import notebook_html

        return notebook_html(self.notebook_sections())

    def report(self, path: FilePath) -> None:
        """Write one offline HTML page: the answer in words, then plots, checks and methods."""
        from ordinalis.report.pages.report import write_report

        write_report(path, self.heading(), self.sections())

    def save(self, path: FilePath) -> None:
        """Write the result, with the data that it needs, to one file for `od.load`."""
        write_saved(path, self.to_saved())
