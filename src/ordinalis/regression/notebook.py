"""A fit as a notebook shows it: what printing gives, as tables. No figure is drawn."""

from collections.abc import Sequence

from ordinalis.model.design import Design
from ordinalis.posterior.criticism.model_check import ModelCheck
from ordinalis.posterior.draws import Draws
from ordinalis.report.pages.closing import checks_section, curve_parts, estimates_table
from ordinalis.report.pages.report import Facts, Section
from ordinalis.report.text import directions, fit_sections, shown_variables


def notebook_sections(
    design: Design, draws: Draws, notes: Sequence[str], check: ModelCheck
) -> list[Section]:
    """Return the model and data as read, the estimates and the checks."""
    meaning = " ".join(directions(design, draws))
    estimates = estimates_table(draws, shown_variables(design, draws), meaning)
    estimates += curve_parts(design, draws)
    overview = Section("", [Facts(fit_sections(design, draws, notes)), *estimates])
    return [overview, checks_section(draws.diagnosis, model=check)]
