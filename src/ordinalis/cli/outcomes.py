"""The results of all commands in one shape."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ordinalis.posterior.criticism.model_check import ModelCheck
from ordinalis.posterior.diagnostics import Diagnosis
from ordinalis.report.text import fit_sections


@dataclass(frozen=True)
class Outcome:
    """What the command line prints of a result, beside its own printed form."""

    table: Callable[[], pd.DataFrame]  # made only for CSV and JSON
    facts: dict[str, list[str]]  # the model and the data as read
    seed: int
    verdict: str
    checks: Mapping[str, Any]
    model_check: ModelCheck | None = None  # has no bearing on the exit status
    estimates: Callable[[], pd.DataFrame] | None = None  # where the table has no parameters

    @property
    def ok(self) -> bool:
        """Whether the checks passed."""
        return bool(self.checks["ok"])


def outcome_of(command: str, result: Any) -> Outcome:
    """Return the outcome of a command's result."""
    if command == "power":
        return _of_power(result)
    if command == "fit":
        facts, draws = fit_sections(result.design, result.draws, result.notes), result.draws
    elif command == "rank":
        draws = result.fit.draws
        facts = fit_sections(result.fit.design, draws, result.notes)
    elif command == "survey":
        facts, draws = result.view.facts(), result.view.draws[0]
    else:
        from ordinalis.tasks.stages.text import stage_sections

        draws = result.draws
        facts = stage_sections(result.design, draws, result.convention, result.notes)

    def table() -> pd.DataFrame:
        return result.summary().reset_index() if command == "fit" else result.table

    def estimates() -> pd.DataFrame:
        return draws.summary().reset_index()

    diagnosis = result.diagnose()
    model = result.check_model() if command == "fit" else None
    return Outcome(
        table,
        facts,
        draws.samples.seed,
        str(diagnosis),
        _checks(diagnosis),
        model,
        estimates if command == "give-n" else None,
    )


def _checks(diagnosis: Diagnosis) -> dict[str, Any]:
    return {
        "ok": diagnosis.ok,
        "problems": [problem.finding for problem in diagnosis.problems],
        "divergences": diagnosis.divergences,
        "r_hat": diagnosis.r_hat,
        "ess": diagnosis.ess,
    }


def _of_power(power: Any) -> Outcome:
    failed, fits = power.table["failed"].sum(), power.fits * len(power.table)
    finding = f"{failed:,} of {fits:,} simulated fits failed their checks."
    verdict = finding if power.ok else f"Checks FAILED: {finding} Ask for more --draws."
    checks = {"ok": power.ok, "problems": [] if power.ok else [finding]}
    return Outcome(lambda: power.table, dict(power.assumptions), power.seed, verdict, checks)
