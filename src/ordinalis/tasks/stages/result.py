"""The result of fitting latent stages."""

import warnings
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ordinalis.advice import setting
from ordinalis.arrays import Floats
from ordinalis.io.values import as_list
from ordinalis.posterior.criticism.datatree import posterior_for_arviz
from ordinalis.posterior.diagnosis import Diagnosis
from ordinalis.posterior.draws import Draws, warn_if_failed
from ordinalis.posterior.saving.archive import texts
from ordinalis.posterior.saving.storage import Saved
from ordinalis.report.result import Checks, Result
from ordinalis.tasks.stages.near_miss_choice import NearMissChoice
from ordinalis.tasks.stages.near_misses import GROWTH
from ordinalis.tasks.stages.posterior.child_fit import child_fit
from ordinalis.tasks.stages.posterior.child_stages import ChildStages
from ordinalis.tasks.stages.posterior.stage_check import StageCheck, find_misfits
from ordinalis.tasks.stages.saving import pack_stages, unpack_stages
from ordinalis.tasks.stages.text import (
    format_stages,
    stage_sections,
    unscored_lines,
)
from ordinalis.tasks.stages.trials.contrasts import child_notes, design_notes, usual_requests
from ordinalis.tasks.stages.trials.counts import ChildTrials
from ordinalis.tasks.stages.trials.design import StageDesign
from ordinalis.tasks.stages.trials.knower_levels import UNKNOWN, Convention
from ordinalis.tasks.stages.trials.reading import TrialColumns, find_requests
from ordinalis.tasks.stages.wording import children_counted

if TYPE_CHECKING:
    import xarray as xr

    from ordinalis.report.pages.report import Section
    from ordinalis.tasks.stages.plots import StagePlots

_PLANNING_DRAWS = 1000
_UNEQUAL = (
    "The stages are far from equally common, as their prior has them. Learn their shares with {}."
)
_UNSETTLED = (
    "The checks may have failed because the trials leave open which children are followers. Ask "
    "for more draws, or turn near misses off."
)


@dataclass(frozen=True, eq=False, repr=False)
class StageFit(Result):
    """Children's stages, and a calibration that scores new children. Print it for an overview."""

    design: StageDesign
    draws: Draws  # of the sampled variables; `stage_prob` follows from them
    columns: TrialColumns
    convention: Convention | None = None  # Give-N only
    findings: tuple[str, ...] = ()  # what the prior alone determines in a stage regression
    near_miss_choice: NearMissChoice | None = None  # Give-N only

    @cached_property
    def _children(self) -> ChildStages:
        return ChildStages.of(self.design, self.draws)

    @cached_property
    def _child_fit(self) -> pd.DataFrame:
        return child_fit(self._children, self.design.responses)

    @property
    def near_misses(self) -> tuple[str, ...]:
        """Those in the model: "slips", "growth", both or neither."""
        return self.design.spec.near_misses

    @property
    def table(self) -> pd.DataFrame:
        """A row for each child: `child`, `trials`, each stage's probability, and the likeliest
        `stage`. Give-N adds the `conventional` score, and whether the two `disagree`. Then
        `model_fit` says whether any stage explains the answers. The columns of `keep` come last.
        """
        return self._tabulate(self.design.responses, self._children.probabilities, self._child_fit)

    def _tabulate(
        self, responses: ChildTrials, probabilities: Floats, fit: pd.DataFrame
    ) -> pd.DataFrame:
        stages = self.design.spec.stages
        columns: dict[str, Any] = {"child": list(responses.children), "trials": responses.trials}
        columns |= dict(zip(stages, probabilities.T, strict=True))
        likeliest = np.array(stages, dtype=object)[probabilities.argmax(axis=1)]
        columns["stage"] = likeliest
        if self.convention is not None:
            conventional = self.convention.score(responses, self.design.rules)
            disagree = (conventional != likeliest) & (conventional != UNKNOWN)
            columns |= {"conventional": conventional, "disagree": disagree}
        columns["model_fit"] = fit["model_fit"]
        reserved = {*columns, "conventional", "disagree"}
        for name, values in responses.kept.items():
            columns[f"{name} (kept)" if name in reserved else name] = values
        return pd.DataFrame(columns)

    @property
    def notes(self) -> tuple[str, ...]:
        """What the data leave to the prior, such as two stages that no request tells apart."""
        likeliest = self._children.probabilities.argmax(axis=1)
        unclear = (*design_notes(self.design), *child_notes(self.design, likeliest))
        unsettled = [_UNSETTLED] * (GROWTH in self.near_misses and not self.diagnose().ok)
        return (*self.design.responses.notes, *unclear, *self.findings, *unsettled)

    @cached_property
    def posterior(self) -> "xr.Dataset":
        """The draws: `base_rate`, `evidence`, `stage_prob`, and those of the prior on stages.

        With many children, `stage_prob` is computed when read, and only for those selected.
        """
        from ordinalis.tasks.stages.posterior.draws import with_stage_probabilities

        return with_stage_probabilities(self._children)

    def summary(
        self, variables: str | Iterable[str] | None = None, *, interval: float | None = None
    ) -> pd.DataFrame:
        """Return a row, such as `coef[age]`, for each element of `variables` (by default all).

        The columns are `mean`, `sd`, `lower` and `upper` (the central `interval`, by default the
        fit's), `ess_bulk`, `ess_tail` and `r_hat`.
        """
        draws = self.draws.with_interval(interval)
        if variables is None:
            variables = [*(variable.name for variable in draws.variables), "stage_prob"]
        tables = [
            self._children.summary(draws.interval) if name == "stage_prob" else draws.summary(name)
            for name in as_list(variables)
        ]
        return pd.concat(tables) if tables else draws.summary([])

    def check_model(self) -> StageCheck:
        """Return whether the model fits: `.ok`, `.misfits`, `.children`. Print it for the words."""
        return self._check

    @cached_property
    def _check(self) -> StageCheck:
        is_give_n, choice = self.convention is not None, self.near_miss_choice
        misfits = tuple(find_misfits(self._children, self._child_fit, is_give_n))
        has_tried = choice is not None and (choice.gain is not None or choice.asked)
        remedies = ["Allowing near misses may mend this."] * (is_give_n and not has_tried)
        shares = self._children.probabilities.mean(axis=0)
        if self.design.spec.stage == "equal" and shares.max() > 3 / len(shares):
            remedies.append(_UNEQUAL.format(setting("stage", "estimated")))
        return StageCheck(misfits, self._child_fit.copy(), " ".join(remedies))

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

        return StagePlots(self._children)

    def score(self, new: Any = None, /, **columns: Any) -> pd.DataFrame:
        """Return `table` for new children, at once: the fit's draws serve as a calibration.

        `new` is a table or file like the one fitted, or a list of (request, answer) pairs. With no
        column for the child it is one child. Keywords supply columns, as in
        `score(asked=[1, 2, 3], given=[1, 2, 5], age=40)`.
        """
        responses = self._read_new(new, columns)
        warn_if_failed(self.diagnose())  # whoever loads a calibration never saw its first warning
        children = ChildStages.of(self.design, self.draws, responses)
        return self._tabulate(responses, children.probabilities, child_fit(children, responses))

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
        return format_stages(self.design, self.draws, self.facts(), self.table, self._check)

    def facts(self) -> dict[str, list[str]]:
        return stage_sections(
            self.design, self.draws, self.convention, self.near_miss_choice, self.notes
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"table": self.table, "estimates": self.draws.summary().reset_index()}

    def checks(self) -> Checks:
        return replace(Checks.of(self.draws.diagnosis), remarks=self._check.sentences)

    def json_fields(self) -> dict[str, Any]:
        check = self._check
        return {
            "seed": self.draws.samples.seed,
            "interval": self.draws.interval,
            "near_misses": self.near_misses,
            "model_check": {"ok": check.ok, "misfits": check.misfits, "verdict": check.sentences},
        }

    def heading(self) -> str:
        subject = "Stages" if self.convention is None else "Knower levels"
        return f"{subject} of {children_counted(len(self.design.responses.children))}"

    def sections(self) -> Iterable["Section"]:
        from ordinalis.tasks.stages.page import report_sections

        return report_sections(
            self.design, self.draws, self.facts(), self.table, self._check, self.plot
        )

    def notebook_sections(self) -> Iterable["Section"]:
        from ordinalis.tasks.stages.page import notebook_sections

        return notebook_sections(self.design, self.draws, self.facts(), self.table, self._check)

    def to_saved(self) -> Saved:
        details, arrays = pack_stages(self.design)
        details |= {
            "columns": self.columns.to_json(),
            "convention": None if self.convention is None else asdict(self.convention),
            "findings": self.findings,
            "near_miss_choice": self.near_miss_choice and asdict(self.near_miss_choice),
        }
        return Saved("stages", details, arrays, self.draws)

    @classmethod
    def from_saved(cls, saved: Saved) -> "StageFit":
        details, choice = saved.details, saved.details.get("near_miss_choice")
        return cls(
            unpack_stages(details, saved.arrays, saved.draws.variables),
            saved.draws,
            TrialColumns.from_json(details["columns"]),
            details["convention"] and Convention(**details["convention"]),
            texts(details["findings"]),
            None if choice is None else NearMissChoice.from_json(choice),
        )
