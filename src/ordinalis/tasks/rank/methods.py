"""What a ranking's model holds and what its scores mean, in words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ordinalis.posterior.draws import Draws
from ordinalis.regression.result import Fit
from ordinalis.report.text import fit_sections
from ordinalis.tasks.rank import choices, own_cuts, shares
from ordinalis.tasks.rank.panel import answers_are_fresh
from ordinalis.tasks.rank.repeats import copied_columns
from ordinalis.tasks.rank.roles import Roles, label_count
from ordinalis.words import counted, listed


@dataclass(frozen=True)
class Allowance:
    """One departure from the regression, and the prior of its size."""

    description: str
    prior: str = ""


@dataclass(frozen=True)
class Methods:
    fit: Fit
    roles: Roles
    departures: Draws | None

    def facts(self, notes: Sequence[str]) -> dict[str, list[str]]:
        """Return the model and the data as read, as lines under headings."""
        sections = fit_sections(self.fit.design, self.fit.draws, notes)
        for allowance in self.allowances():
            sections["Model"].append(allowance.description)
            sections["Priors"] += filter(None, [allowance.prior])
        return sections

    def allowances(self) -> Iterator[Allowance]:
        for column in copied_columns(self.fit.design.cells, self.roles):
            pair = f"{self.roles.item} and {column}"
            yield Allowance(f"ratings of one {pair} nearly always agree, so they count as one")
        if (draws := self.departures) is None:
            return
        if shares.CONCENTRATION in draws:
            is_learnt = draws.variable(shares.CONCENTRATION).free.all()
            prior = shares.PRIOR if is_learnt else f"concentration = {shares.MOST_CONCENTRATION:,}"
            units = listed(self.roles.columns)
            yield Allowance(f"a histogram of its own for each {units}", prior)
        if own_cuts.CUTS in draws:
            owners = counted(draws.variable(own_cuts.CUTS).shape[0], "well-rated item")
            yield Allowance(f"own cuts for {owners}", f"{own_cuts.SD} ~ {own_cuts.SD_PRIOR}")
        for column in self.roles.panel:
            if (name := choices.sd_name(column)) in draws:
                description = f"each {column}'s shift depends on which items they met"
                yield Allowance(description, f"{name} ~ {choices.SD_PRIOR}")

    def meanings(self) -> Iterator[str]:
        """Yield what the expected score is for, and how to read polarisation."""
        design, roles = self.fit.design, self.roles
        if roles.panel:
            sizes = [f"{name} ({label_count(design.cells, name):,})" for name in roles.panel]
            what = "a fresh answer" if answers_are_fresh(self.fit, roles) else "a further rating"
            yield (
                f"Expected scores are for {what}, averaged over every {listed(sizes)} in the "
                "data, each counted once."
            )
        if others := sorted(set(design.spec.groups) - set(roles.columns)):
            yield f"Expected scores are for a typical {' and '.join(others)}."
        if design.encoding.scale.groupings:
            yield "Polarisation above 1 means more divided ratings than a typical item's."
