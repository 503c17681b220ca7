"""A maximum-likelihood fit as plots, and as sections of a page."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ordinalis import __version__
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
from ordinalis.words import listed, percentage


def plot_estimates(fit: Fitted) -> Figure:
    """Draw every parameter but the cuts, or the cuts if there is no other."""
    is_cut = element_table(fit.design)["variable"] == "cut"
    table = fit.estimates if is_cut.all() else fit.estimates[~is_cut]
    xlabel = f"Estimate and {percentage(fit.interval)} confidence interval"
    return forest(table, "Maximum-likelihood estimates", estimate="estimate", xlabel=xlabel)


def plot_groups(fit: Fitted, group: str) -> Figure:
    """Draw the effects of one grouping in order, term by term."""
    first, groupings = 0, fit.design.encoding.groupings
    for grouping in groupings:
        terms, size = len(grouping.terms), len(grouping.levels) * len(grouping.terms)
        if grouping.name == group:
            table = fit.group_effects.iloc[first : first + size]
            table.index = [
                level if terms == 1 else f"{level}: {term.name}"
                for level in grouping.levels
                for term in grouping.terms
            ]
            order = np.lexsort([-table["estimate"], np.arange(size) % terms])
            xlabel = f"Conditional mode and {percentage(fit.interval)} interval"
            title = f"Effects of {group}"
            return forest(table.iloc[order], title, estimate="estimate", xlabel=xlabel)
        first += size
    known = listed([repr(grouping.name) for grouping in groupings]) or "none"
    raise OrdinalisError(f"The model has no group terms for {group!r}. Its groupings: {known}.")


def report_sections(fit: Fitted, summary: pd.DataFrame, checks: Checks) -> Iterator[Section]:
    """Yield the estimates and the groups, then the checks, the data and the methods."""
    header, facts = estimate_header(fit), maximum_sections(fit)
    rows = [row + [""] * (len(header) - len(row)) for row in estimate_rows(fit, summary)]
    table = Table(pd.DataFrame(rows, columns=header))
    yield Section("Estimates", [*closing_lines(fit), table, Picture(plot_estimates(fit))])
    caption = "Each group's likeliest effect, with the parameters taken as known."
    pictures = [Picture(plot_groups(fit, g.name), caption) for g in fit.design.encoding.groupings]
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
