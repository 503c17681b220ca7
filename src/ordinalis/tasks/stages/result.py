"""The result of fitting latent stages."""

import warnings
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ordinalis.arrays import Floats
from ordinalis.inference.convergence import compute_statistics
from ordinalis.io.values import as_list
from ordinalis.model.variables import Variable
from ordinalis.posterior.criticism.datatree import posterior_for_arviz
from ordinalis.posterior.diagnostics import Diagnosis
from ordinalis.posterior.draws import SUMMARY_COLUMNS, Draws, warn_if_failed
from ordinalis.posterior.saving.archive import texts
from ordinalis.posterior.saving.storage import Saved
from ordinalis.report.result import Checks, Result
from ordinalis.tasks.stages.posterior.child_stages import ChildStages
from ordinalis.tasks.stages.saving import pack_stages, unpack_stages
from ordinalis.tasks.stages.text import (
    children_counted,
    format_stages,
    stage_sections,
    unscored_lines,
)
from ordinalis.tasks.stages.trials.contrasts import child_notes, design_notes, usual_requests
from ordinalis.tasks.stages.trials.counts import ChildTrials
from ordinalis.tasks.stages.trials.design import StageDesign
from ordinalis.tasks.stages.trials.knower_levels import UNKNOWN, Convention
from ordinalis.tasks.stages.trials.reading import TrialColumns, find_requests

if TYPE_CHECKING:
    import xarray as xr

    from ordinalis.report.pages.report import Section
    from ordinalis.tasks.stages.plots import StagePlots

_PLANNING_DRAWS = 1000


@dataclass(frozen=True, eq=False, repr=False)
class StageFit(Result):
    """Children's stages, and a calibration that scores new children. Print it for an overview."""

    design: StageDesign
    draws: Draws  # of the sampled variables; `stage_prob` follows from them
    columns: TrialColumns
    convention: Convention | None = None  # Give-N only
    findings: tuple[str, ...] = ()  # what the prior alone determines in a stage regression

    @cached_property
    def _children(self) -> ChildStages:
        return ChildStages.of(self.design, self.draws)

    @cached_property
    def _probabilities(self) -> Floats:
        return self._children.mean()

    @property
    def table(self) -> pd.DataFrame:
        """A row for each child: `child`, `trials`, each stage's probability, and the likeliest
        `stage`. Give-N adds the `conventional` score, and whether the two `disagree`. The
        columns of `keep` come last.
        """
        return self._tabulate(self.design.responses, self._probabilities)

    def _tabulate(self, responses: ChildTrials, probabilities: Floats) -> pd.DataFrame:
        stages = self.design.spec.stages
        columns: dict[str, Any] = {"child": list(responses.children), "trials": responses.trials}
        columns |= dict(zip(stages, probabilities.T, strict=True))
        likeliest = np.array(stages, dtype=object)[probabilities.argmax(axis=1)]
        columns["stage"] = likeliest
        if self.convention is not None:
            conventional = self.convention.score(responses, self.design.rules)
            disagree = (conventional != likeliest) & (conventional != UNKNOWN)
            columns |= {"conventional": conventional, "disagree": disagree}
        reserved = {*columns, "conventional", "disagree"}
        for name, values in responses.kept.items():
            columns[f"{name} (kept)" if name in reserved else name] = values
        return pd.DataFrame(columns)

    @property
    def notes(self) -> tuple[str, ...]:
        """What the data leave to the prior, such as two stages that no request tells apart."""
        likeliest = self._probabilities.argmax(axis=1)
        unclear = (*design_notes(self.design), *child_notes(self.design, likeliest))
        return (*self.design.responses.notes, *unclear, *self.findings)

    @cached_property
    def posterior(self) -> "xr.Dataset":
        """The draws: `base_rate`, `evidence`, `stage_prob`, and those of the prior on stages.

        With many children, `stage_prob` is computed when read, and only for those selected.
        """
        from ordinalis.tasks.stages.posterior.draws import with_stage_probabilities

        return with_stage_probabilities(self._children)

    def summary(self, variables: str | Iterable[str] | None = None) -> pd.DataFrame:
        """Return a row, such as `coef[age]`, for each element of `variables` (by default all).

        The columns are `mean`, `sd`, `lower` and `upper` (the central 95% interval), `ess_bulk`,
        `ess_tail` and `r_hat`.
        """
        if variables is None:
            variables = [*(variable.name for variable in self.draws.variables), "stage_prob"]
        tables = [
            self._stage_summary if name == "stage_prob" else self.draws.summary(name)
            for name in as_list(variables)
        ]
        return pd.concat(tables) if tables else self.draws.summary([])

    @cached_property
    def _stage_summary(self) -> pd.DataFrame:
        parts = []
        for block in self._children.blocks():
            values = self._children.by_draw(block).reshape(-1, self.draws.chains, self.draws.draws)
            found = compute_statistics(values)
            parts.append(np.column_stack([getattr(found, name) for name in SUMMARY_COLUMNS]))
        labels = self.design.responses.children, self.design.spec.stages
        names = Variable("stage_prob", ("child", "stage"), labels).element_names()
        return pd.DataFrame(np.vstack(parts), pd.Index(names, name="parameter"), SUMMARY_COLUMNS)

    def diagnose(self) -> Diagnosis:
        """Return the checks: `.ok`, `.divergences` and `.problems`. Print it for the remedies."""
        return self.draws.diagnosis

    def to_datatree(self) -> "xr.DataTree":
        """Return the fit in the form that ArviZ reads."""
        return self.draws.to_datatree({"posterior": posterior_for_arviz(self.posterior)})

    @property
    def plot(self) -> "StagePlots":
        """The plots: `.stages()`, `.base_rate()`, `.answers()` and `.stage_by()`."""
        from ordinalis.tasks.stages.plots import StagePlots

        return StagePlots(self._children, self._probabilities)

    def score(self, new: Any = None, /, **columns: Any) -> pd.DataFrame:
        """Return `table` for new children, at once: the fit's draws serve as a calibration.

        `new` is a table or file like the one fitted, or a list of (request, answer) pairs. With no
        column for the child it is one child. Keywords supply columns, as in
        `score(asked=[1, 2, 3], given=[1, 2, 5], age=40)`.
        """
        responses = self._read_new(new, columns)
        warn_if_failed(self.diagnose())  # whoever loads a calibration never saw its first warning
        return self._tabulate(responses, ChildStages.of(self.design, self.draws, responses).mean())

    def _read_new(self, new: Any, columns: dict[str, Any]) -> ChildTrials:
        responses = self.columns.read_new(new, columns, self.design.spec)
        if lines := unscored_lines(responses):  # a bare table has nowhere to say so
            warnings.warn("; ".join(lines), stacklevel=3)
        return responses

    def next_request(
        self, new: Any = None, /, *, among: Any = None, **columns: Any
    ) -> pd.DataFrame:
        """Return the `request` that would tell most about each new child's stage.

        `information` is the uncertainty that its answer is expected to remove, in bits. The trials
        so far are given as to `score`; give none for a first request. `among` lists the requests to
        choose from, or is a dict of such lists by task. By default they are those that were fitted,
        and any other that is needed to tell two stages apart.
        """
        design, spec = self.design, self.design.spec
        candidates = usual_requests(design) if among is None else find_requests(among, spec)
        if (covariates := self.columns.untested(new, columns, spec)) is not None:
            children = [str(columns.get("child", "new"))]
            posterior = ChildStages.untested(design, self.draws, covariates)
        else:
            responses = self._read_new(new, columns)
            children = list(responses.children)
            posterior = ChildStages.of(design, self.draws, responses)
        bits = posterior.thinned(_PLANNING_DRAWS).information(candidates)
        tasks, requests = zip(
            *((list(spec.rules)[t], design.rules[t].questions[q]) for t, q in candidates),
            strict=True,
        )
        if all(request.isdecimal() and str(int(request)) == request for request in requests):
            requests = tuple(map(int, requests))
        table = pd.DataFrame({"task": tasks, "request": requests}).iloc[bits.argmax(axis=1)]
        table = table.assign(child=children, information=bits.max(axis=1)).reset_index(drop=True)
        return table[["child", *["task"] * spec.has_tasks, "request", "information"]]

    def text(self) -> str:
        return format_stages(self.design, self.draws, self.facts(), self.table)

    def facts(self) -> dict[str, list[str]]:
        return stage_sections(self.design, self.draws, self.convention, self.notes)

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"table": self.table, "estimates": self.draws.summary().reset_index()}

    def checks(self) -> Checks:
        return Checks.of(self.draws.diagnosis)

    def json_fields(self) -> dict[str, Any]:
        return {"seed": self.draws.samples.seed}

    def heading(self) -> str:
        subject = "Stages" if self.convention is None else "Knower levels"
        return f"{subject} of {children_counted(len(self.design.responses.children))}"

    def sections(self) -> Iterable["Section"]:
        from ordinalis.tasks.stages.page import report_sections

        return report_sections(self.design, self.draws, self.facts(), self.table, self.plot)

    def notebook_sections(self) -> Iterable["Section"]:
        from ordinalis.tasks.stages.page import notebook_sections

        return notebook_sections(self.design, self.draws, self.facts(), self.table)

    def to_saved(self) -> Saved:
        details, arrays = pack_stages(self.design)
        details |= {
            "columns": self.columns.to_json(),
            "convention": None if self.convention is None else asdict(self.convention),
            "findings": self.findings,
        }
        return Saved("stages", details, arrays, self.draws)

    @classmethod
    def from_saved(cls, saved: Saved) -> "StageFit":
        details = saved.details
        return cls(
            unpack_stages(details, saved.arrays, saved.draws.variables),
            saved.draws,
            TrialColumns.from_json(details["columns"]),
            details["convention"] and Convention(**details["convention"]),
            texts(details["findings"]),
        )
