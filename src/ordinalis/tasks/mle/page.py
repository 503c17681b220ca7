"""A maximum-likelihood fit as plots, and as sections of a page."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.figure import Figure

from ordinalis import __version__
from ordinalis.arguments import require_choice
from ordinalis.errors import OrdinalisError
from ordinalis.report.charts.forest import forest
from ordinalis.report.pages.closing import model_sentences
from ordinalis.report.pages.report import Facts, Part, Picture, Points, Section, Table
from ordinalis.report.result import Checks
from ordinalis.tasks.mle.estimates import element_table
from ordinalis.tasks.mle.fitting import Fitted
from ordinalis.tasks.mle.text import (
    closing_lines,
    estimate_header,
    estimate_rows,
    integration,
    maximum_sections,
)
from ordinalis.words import percentage


def plot_estimates(fit: Fitted) -> Figure:
    """Draw every parameter but the cuts, or the cuts if there is no other."""
    is_cut = element_table(fit.design)["variable"] == "cut"
    table = fit.estimates if is_cut.all() else fit.estimates[~is_cut]
    xlabel = f"Estimate and {percentage(fit.interval)} confidence interval"
    return forest(table, "Maximum-likelihood estimates", estimate="estimate", xlabel=xlabel)


def plot_groups(fit: Fitted, group: str, term: str | None) -> Figure:
    """Draw each group's effect of one term, by default the first, from the highest down."""
    groupings = {grouping.name: grouping for grouping in fit.design.encoding.groupings}
    if not groupings:
        raise OrdinalisError("The model has no group terms. Call plot() without arguments.")
    require_choice("group", group, groupings)
    grouping = groupings[group]
    terms = [each.name for each in grouping.terms]
    require_choice("term", term := terms[0] if term is None else term, terms)
    variable = next(each for each in fit.design.variables if each.name == grouping.effect)
    table = fit.group_effects.loc[variable.element_names()[terms.index(term) :: len(terms)]]
    table = table.set_axis(grouping.levels).sort_values("estimate", ascending=False, kind="stable")
    xlabel = f"Conditional mode and {percentage(fit.interval)} interval"
    return forest(table, f"Effects of {group}: {term}", estimate="estimate", xlabel=xlabel)


def report_sections(fit: Fitted, summary: pd.DataFrame, checks: Checks) -> Iterator[Section]:
    """Yield the estimates and the groups, then the checks, the data and the methods."""
    header, facts = estimate_header(fit), maximum_sections(fit)
    rows = [row + [""] * (len(header) - len(row)) for row in estimate_rows(fit, summary)]
    table = Table(pd.DataFrame(rows, columns=header))
    yield Section("Estimates", [*closing_lines(fit), table, Picture(plot_estimates(fit))])
    caption = "Each group's likeliest effect, with the parameters taken as known."
    pictures = [
        Picture(plot_groups(fit, grouping.name, term.name), caption)
        for grouping in fit.design.encoding.groupings
        for term in grouping.terms
    ]
    yield Section("Groups", pictures)
    parts: list[Part] = [checks.verdict]
    if notes := facts.pop("Notes"):
        parts += ["Bear in mind:", Points(notes)]
    yield Section("Checks", parts, "" if checks.ok else checks.verdict)
    yield Section("The model and the data as read", [Facts(facts)])
    yield Section("Methods", [" ".join(_methods(fit))])


def _methods(fit: Fitted) -> Iterator[str]:
    yield from model_sentences(fit.design, "the")
    yield f"It was fitted by maximum likelihood with Ordinalis {__version__}."
    if fit.nodes:
        yield f"Normal group effects were integrated out by {integration(fit.nodes)}."
    is_simple = fit.design.cells.sample is None
    source = "the observed information" if is_simple else "the design's sandwich covariance"
    yield f"Standard errors are from {source}."
    others = "; those of sds are chi-squared intervals, and those of correlations use Fisher's z"
    yield f"Intervals are {percentage(fit.interval)} Wald intervals{others * bool(fit.nodes)}."
