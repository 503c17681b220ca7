"""The verdict on the model, as opposed to the sampler: its misfit, and the pull of its priors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ordinalis.advice import kind_of_cuts
from ordinalis.model.design import Design
from ordinalis.posterior.answers.comparisons import ordered_values
from ordinalis.posterior.criticism.misfit import Miss, find_misses
from ordinalis.posterior.criticism.prior_pull import PriorPull
from ordinalis.posterior.draws import Draws
from ordinalis.posterior.wording import level_span
from ordinalis.words import counted, listed, printable, quote

_MOST_MISSES = 3  # that are printed


@dataclass(frozen=True)
class Misfit:
    """A share of the answers that the model gets wrong, by enough to matter."""

    where: dict[str, str]  # each column's value or range; empty for all the answers together
    levels: tuple[str, ...]
    answers: float
    observed: float
    expected: float
    finding: str
    remedy: str


@dataclass(frozen=True, repr=False)
class ModelCheck:
    """Whether the model reproduces the data, and whether the priors are driving it."""

    misfits: tuple[Misfit, ...]
    prior_driven: tuple[str, ...]  # parameters, such as "coef[dose]"
    is_checked: bool = True  # not if some draws are infinite

    @property
    def reproduces_data(self) -> bool:
        """Whether no misfit that matters was found."""
        return self.is_checked and not self.misfits

    @property
    def ok(self) -> bool:
        """Whether neither check found anything."""
        return self.reproduces_data and not self.prior_driven

    @property
    def sentences(self) -> list[str]:
        """The verdict, a line at a time."""
        if not self.is_checked:
            return ["The model cannot be checked against the data, since some draws ran away."]
        if self.ok:
            return ["The model reproduces the data, and the priors are not driving it."]
        return [*self._of_data(), self._of_priors()]

    def _of_data(self) -> Iterator[str]:
        if not self.misfits:
            yield "The model reproduces the data."
        for misfit in self.misfits[:_MOST_MISSES]:
            yield f"Misfit: {misfit.finding} {misfit.remedy}"
        if rest := [" with ".join(misfit.where) for misfit in self.misfits[_MOST_MISSES:]]:
            yield f"The model does not reproduce the data by {listed(rest)} either."

    def _of_priors(self) -> str:
        if not self.prior_driven:
            return "The priors are not driving the estimates."
        return (
            f"The priors are driving {listed(self.prior_driven)}: other priors would give other "
            "estimates."
        )

    def __repr__(self) -> str:
        return "\n".join(map(printable, self.sentences))


def check_model(
    design: Design, draws: Draws, pull: PriorPull, unfixed: Sequence[str]
) -> ModelCheck:
    """Run both checks. `unfixed` are parameters of which the data are known to say nothing."""
    if any(problem.kind == "not_finite" for problem in draws.diagnosis.problems):
        return ModelCheck((), (), is_checked=False)
    misfits = tuple(_described(design, miss) for miss in find_misses(design, draws))
    return ModelCheck(misfits, tuple(dict.fromkeys([*unfixed, *pull.driven_parameters()])))


def _described(design: Design, miss: Miss) -> Misfit:
    where = " and ".join(f"{column} is {value}" for column, value in miss.where.items())
    digits = int(min(miss.observed, miss.expected, 1 - miss.observed, 1 - miss.expected) < 0.05)
    finding = (
        f"{f'where {where}' if where else 'overall'}, {design.spec.answer} is "
        f"{level_span(miss.scale, miss.first, miss.last)} in {miss.observed:.{digits}%} of "
        f"{counted(round(miss.answers), 'answer')}, but the model expects "
        f"{miss.expected:.{digits}%}."
    )
    levels = miss.scale.labels[miss.first : miss.last + 1]
    shares = miss.answers, miss.observed, miss.expected
    return Misfit(miss.where, levels, *shares, finding, _remedy(design, miss))


def _remedy(design: Design, miss: Miss) -> str:
    columns = list(miss.where)
    if not columns:
        return "Try free cuts, or wider priors on them."
    if columns[0] not in design.spec.predictors:
        return f"Try cuts for each {columns[0]} ({kind_of_cuts('pooled')})."
    if not miss.is_shift:
        return f"Try cuts that vary with {listed(columns)} ({kind_of_cuts('varying')})."
    if len(columns) > 1:
        return f"Try the interaction {' * '.join(map(quote, columns))}."
    if columns[0] in design.encoding.location.curves:
        return f"Try more knots (k) along {columns[0]}, or rw() if its effect may jump."
    if ordered_values(design, columns[0]) is None:
        return f"Try a curve in {columns[0]}, as s({quote(columns[0])}) gives."
    return f"Try {columns[0]} as plain categories, with a wide prior."
