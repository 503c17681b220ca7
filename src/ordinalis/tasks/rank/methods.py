"""What a ranking's model holds and what its scores mean, in words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ordinalis.io.values import listing
from ordinalis.model.priors.repeats import further_answers, repeats_among
from ordinalis.posterior.draws import Draws
from ordinalis.regression.result import Fit
from ordinalis.report.text import fit_sections
from ordinalis.tasks.rank import choices, own_cuts, shares
from ordinalis.tasks.rank.items import Items
from ordinalis.tasks.rank.matchups import are_copies
from ordinalis.tasks.rank.panel import answers_are_fresh
from ordinalis.tasks.rank.repeats import copied_columns
from ordinalis.tasks.rank.roles import FEWEST_SAMPLED, Roles, codes, label_count
from ordinalis.tasks.rank.standings import ranked_draws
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
        cells, is_compared = self.fit.design.cells, self.roles.opponent is not None
        if is_compared and are_copies(cells, self.roles):
            yield Allowance("verdicts on the same two answers nearly always agree, so count as one")
        for column in () if is_compared else copied_columns(cells, self.roles):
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
        if roles.opponent is not None:
            yield from self._verdict_meanings()
        elif roles.panel:
            sizes = [f"{name} ({label_count(design.cells, name):,})" for name in roles.panel]
            what = "a fresh answer" if answers_are_fresh(self.fit, roles) else "a further rating"
            yield (
                f"Expected scores are for {what}, averaged over every {listed(sizes)} in the "
                "data, each counted once."
            )
        if others := sorted(set(design.spec.groups) - set(roles.columns)):
            yield f"Expected scores are for a typical {' and '.join(others)}."
        if self.has_polarisation:
            yield "Polarisation above 1 means more divided ratings than a typical item's."

    def caveats(self) -> Iterator[str]:
        """Yield what every score rests on, or is limited to."""
        cells = self.fit.design.cells
        if self.roles.opponent is None:
            further = further_answers(codes(cells, self.roles.item), cells.count)
            if repeats_among(further) == "none" or further.mean() < 0.1:
                yield "Hardly any item has two ratings, so how much they differ rests on the prior."
        if (prompt := self.roles.prompt) and label_count(cells, prompt) < FEWEST_SAMPLED:
            yield f"With so few values of {prompt}, the ranking holds for these alone."

    @property
    def has_polarisation(self) -> bool:
        return f"scale_effect_{self.roles.name}" in self.fit.draws

    def _verdict_meanings(self) -> Iterator[str]:
        roles, scale = self.roles, self.fit.design.cells.scales[0]
        fresh = f", on a fresh {roles.prompt}" if roles.prompt else ""
        panel = f", averaged over every {roles.rater}" if roles.rater else ""
        yield (
            "Expected scores are the mean verdict against a random other item, in either "
            f"position{fresh}{panel}."
        )
        levels = len(scale.labels)
        middle = scale.labels[(levels - 1) // 2 : levels // 2 + 1]
        even = f"is {middle[0]}" if levels % 2 else f"lies between {listed(middle)}"
        yield f"A verdict of {scale.labels[-1]} favours {roles.item}, and an even one {even}."


def ranking_notes(methods: Methods, items: Items, unrated: tuple[str, ...]) -> Iterator[str]:
    """Yield what the reader of a ranking should know, beyond the notes of its fit."""
    fit, roles = methods.fit, methods.roles
    if unrated:
        treatment = (
            "They are scored as any new item would be, and take no rank from the others."
            if unrated[-1] in items.labels
            else "They are left out, since the priors describe no population of items."
        )
        yield f"Items with no ratings: {listing(unrated, 4)}. {treatment}"
    yield from methods.caveats()
    if roles.opponent is None and not methods.has_polarisation:
        yield "With two levels, polarisation cannot be told apart from quality."
    for end, verb in ((-1, "won"), (0, "lost")) if roles.opponent is not None else ():
        if (always := np.abs(items.average - items.scores[end]) < 1e-9).any():
            names = listing(np.array(items.labels, object)[always], 4)
            yield f"Only pooling bounds the quality of items that always {verb}: {names}."
    if (ranked := ranked_draws(items, fit.draws)) < fit.draws.total:
        yield f"With so many items, rank intervals use {counted(ranked, 'evenly spaced draw')}."
