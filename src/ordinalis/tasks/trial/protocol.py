"""The analysis that was asked for, checked as far as it can be without data."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from statistics import NormalDist
from typing import Any

from ordinalis.advice import argument
from ordinalis.errors import FormulaError, OrdinalisError
from ordinalis.io.values import as_list
from ordinalis.model.design import Design
from ordinalis.model.priors.assignment import unknown_key
from ordinalis.model.priors.base import Prior, checked_priors
from ordinalis.model.priors.normal import Normal
from ordinalis.model.spec import ModelSpec
from ordinalis.tasks.roles import require_columns
from ordinalis.words import quote

_USUAL_SCEPTIC = 2.0  # doubts that a treatment doubles or halves the odds


@dataclass(frozen=True)
class Protocol:
    """The columns' roles, and the priors."""

    outcome: str
    arm: str
    adjust: str = ""  # the right-hand side of a formula
    by: tuple[str, ...] = ()
    time: str | None = None
    patient: tuple[str, ...] = ()
    weights: str | None = None
    sceptical: float | None = None  # the odds ratio that the prior gives a 2.5% chance of passing
    priors: Mapping[str, Prior] = field(default_factory=dict)

    @classmethod
    def of(
        cls, *, adjust: Any, by: Any, patient: Any, sceptical: Any, priors: Any, **columns: Any
    ) -> "Protocol":
        """Read the user's arguments. `columns` are the roles that take one column each."""
        for role in ("outcome", "arm"):
            if columns[role] is None:
                raise FormulaError(f"Give {argument(role)}, the name of its column.")
        require_columns(**columns)
        for role, names in (("by", by), ("patient", patient)):
            for name in as_list(names):
                require_columns(**columns, **{role: name})
        protocol = cls(
            adjust=_formula_text(adjust),
            by=tuple(dict.fromkeys(as_list(by))),
            patient=tuple(dict.fromkeys(as_list(patient))),
            sceptical=sceptical_bound(sceptical),
            priors=checked_priors(priors or {}),
            **columns,
        )
        protocol._check()
        return protocol

    def _check(self) -> None:
        if (self.time is None) == bool(self.patient):
            raise FormulaError(
                f"Repeated visits need both {argument('time')} and {argument('patient')}. With one "
                "row for each patient, leave out both."
            )
        if self.time and self.weights:
            raise FormulaError(
                f"Repeated visits need a row for each visit, so drop {argument('weights')}."
            )
        spec = self.adjustment
        taken = {
            self.arm: f"{argument('arm')}",
            self.time: f"{argument('time')}",
            self.weights: f"{argument('weights')}",
        }
        if len(self.patient) == 1:
            taken[self.patient[0]] = f"{argument('patient')}"
        for column in (*spec.predictors, *spec.groups):
            if column in taken:
                raise FormulaError(
                    f"{argument('adjust')} takes baseline covariates only, and {column!r} is "
                    f"already the {taken[column]} column. For effects within subgroups, pass "
                    f"{argument('by')}."
                )

    @property
    def adjustment(self) -> ModelSpec:
        """The regression of the outcome on the covariates alone."""
        return ModelSpec(f"{quote(self.outcome)} ~ {self.adjust or 1}")

    @property
    def covariates(self) -> tuple[str, ...]:
        """The baseline columns that any model reads, subgroups included."""
        spec = self.adjustment
        return tuple(dict.fromkeys([*spec.predictors, *spec.groups, *self.by]))

    @property
    def sceptical_prior(self) -> Normal | None:
        """The prior on each arm's log odds ratio, if a sceptical one was asked for."""
        if self.sceptical is None:
            return None
        return Normal(0, round(math.log(self.sceptical) / NormalDist().inv_cdf(0.975), 6))

    @property
    def sceptical_range(self) -> str:
        """That prior in words."""
        assert self.sceptical is not None
        return f"95% of each odds ratio between {1 / self.sceptical:.3g} and {self.sceptical:.3g}"

    def require_priors_used(self, designs: Sequence[Design]) -> None:
        """Refuse a prior that none of the trial's models has a use for."""
        for key in self.priors:
            if not any(key in design.spec.priors for design in designs):
                names = (name for design in designs for name in design.priors.assigned)
                raise unknown_key(key, list(dict.fromkeys(names)))


def require_ratio(name: str, value: Any) -> float:
    """Return `value` if it can be an odds ratio."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise OrdinalisError(
            f"{argument(name)} must be an odds ratio above 0, such as 1.5, not {value!r}."
        )
    return float(value)


def _formula_text(adjust: Any) -> str:
    if isinstance(adjust, str):
        return adjust.strip().removeprefix("~").strip()
    if not all(isinstance(name, str) for name in as_list(adjust)) or hasattr(adjust, "keys"):
        raise FormulaError(
            f'{argument("adjust")} must be terms such as "age + sex", or a list of columns, '
            f"not {adjust!r:.80}."
        )
    return " + ".join(map(quote, as_list(adjust)))


def sceptical_bound(sceptical: Any) -> float | None:
    """Return the odds ratio above 1 that the argument stands for, if any."""
    if sceptical is None or isinstance(sceptical, bool):
        return _USUAL_SCEPTIC if sceptical else None
    ratio = require_ratio("sceptical", sceptical)
    if abs(math.log(ratio)) < 0.01:
        raise OrdinalisError(
            f"{argument('sceptical')} is the odds ratio that would surprise you, such as 2. At "
            f"{ratio:g} the prior would allow no effect at all."
        )
    return max(ratio, 1 / ratio)
