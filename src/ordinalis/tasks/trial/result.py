"""The result of analysing a trial."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ordinalis.arrays import Floats
from ordinalis.model.design import Design
from ordinalis.posterior.diagnosis import Diagnosis, Problem
from ordinalis.posterior.saving.archive import expect, texts
from ordinalis.posterior.saving.storage import Saved, bundle, unbundle
from ordinalis.regression.result import Fit
from ordinalis.report.result import Checks, Result
from ordinalis.tasks.trial.account import Account
from ordinalis.tasks.trial.protocol import require_ratio
from ordinalis.tasks.trial.text import Findings, format_trial

if TYPE_CHECKING:
    from ordinalis.report.pages.report import Section
    from ordinalis.tasks.trial.plots import TrialPlots

_TABLES = ("table", "occupancy", "arms", "observed")


@dataclass(frozen=True, eq=False, repr=False)
class Trial(Result):
    """The results of `od.trial`. Print it for the answer in words.

    `table` has `measure`, `arm`, `level`, `mean`, `lower`, `upper` and `p_benefit`. A risk is that
    of `level` or better, and a ratio's mean is geometric. Subgroups follow the whole trial, under
    `by` and `subgroup`. With repeated visits, `occupancy` has each level's chance by arm and time.
    """

    table: pd.DataFrame
    occupancy: pd.DataFrame | None
    arms: pd.DataFrame  # each arm's patients and what they lack; the control comes first
    observed: pd.DataFrame  # patients by arm and level; with repeated visits, at the last
    fit: Fit  # the proportional odds model, on the first imputation
    free_fit: Fit  # the model behind every measure but the odds ratio
    account: Account
    _log_odds: Mapping[str, Floats]  # by treated arm
    _diagnosis: Diagnosis

    @property
    def design(self) -> Design:
        """That of `free_fit`, for `od.calibrate`."""
        return self.free_fit.design

    def diagnose(self) -> Diagnosis:
        """Return the checks of all the trial's fits together. Each problem names its fit."""
        return self._diagnosis

    def p_odds_ratio_above(self, ratio: float) -> pd.Series:
        """Return the chance that each treated arm's odds ratio exceeds `ratio`."""
        least = np.log(require_ratio("ratio", ratio))
        chances = {arm: np.mean(draws > least) for arm, draws in self._log_odds.items()}
        return pd.Series(chances, name="p_above").rename_axis("arm")

    @property
    def plot(self) -> "TrialPlots":
        """The plots: `.bars()`, `.forest()` and `.occupancy()`. `plot()` draws the main one."""
        from ordinalis.tasks.trial.plots import TrialPlots

        return TrialPlots(self._findings, self.observed, self.occupancy)

    @property
    def _findings(self) -> Findings:
        design, arms = self.fit.design, tuple(self.arms["arm"])
        last = None if self.occupancy is None else self.occupancy["time"].max()
        return Findings(
            self.table, arms, design.spec.answer, design.cells.scales[0], last, self.account
        )

    def text(self) -> str:
        return format_trial(self._findings, self._diagnosis)

    def facts(self) -> dict[str, list[str]]:
        return dict(self.account.facts)

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"table": self.table, "arms": self.arms}
        return tables if self.occupancy is None else tables | {"occupancy": self.occupancy}

    def checks(self) -> Checks:
        return Checks.of(self._diagnosis)

    def json_fields(self) -> dict[str, Any]:
        return {"seed": self.fit.draws.samples.seed, "interval": self.account.interval}

    def heading(self) -> str:
        return self._findings.title

    def sections(self) -> Iterable["Section"]:
        from ordinalis.tasks.trial.page import trial_sections

        return trial_sections(self.plot, self.arms, self.design, self._diagnosis)

    def notebook_sections(self) -> Iterable["Section"]:
        from ordinalis.tasks.trial.page import notebook_sections

        return notebook_sections(self._findings, self._diagnosis)

    def to_saved(self) -> Saved:
        tables = {name: getattr(self, name) for name in _TABLES}
        details = {
            "tables": {k: t.to_dict("split") for k, t in tables.items() if t is not None},
            "account": asdict(self.account),
            "checks": asdict(self._diagnosis),
        }
        saved = bundle("trial", details, [self.fit.to_saved(), self.free_fit.to_saved()])
        log_odds = np.array(list(self._log_odds.values()))
        return Saved(saved.kind, saved.details, {**saved.arrays, "log_odds": log_odds}, saved.draws)

    @classmethod
    def from_saved(cls, saved: Saved) -> "Trial":
        details = saved.details
        tables = {name: pd.DataFrame(**parts) for name, parts in details["tables"].items()}
        fit, free_fit = map(Fit.from_saved, unbundle(saved))
        treated = tables["arms"]["arm"][1:]
        return cls(
            tables["table"],
            tables.get("occupancy"),
            tables["arms"],
            tables["observed"],
            fit,
            free_fit,
            Account.from_json(details["account"]),
            dict(zip(treated, saved.arrays["log_odds"], strict=True)),
            _restored_checks(details["checks"]),
        )


def _restored_checks(stored: Mapping[str, Any]) -> Diagnosis:
    problems = tuple(
        Problem(each["kind"], expect(each["finding"], str), texts(each["parameters"]))
        for each in stored["problems"]
    )
    mixing = float(stored["r_hat"]), float(stored["ess"])
    return Diagnosis(problems, expect(stored["divergences"], int), *mixing, {})
